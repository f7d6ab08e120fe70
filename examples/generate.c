/* Continues a text greedily, with the key-value cache on the device. It takes and prints token ids:
 *
 *     generate MODEL COUNT TOKEN...
 *
 * The model has the usual names of Hugging Face's and ONNX Runtime's exports, and logits in f32. */
#include <clfuse.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST = 4096 };

static int64_t tokens[LONGEST], positions[LONGEST], mask[LONGEST];

static void check(clf_status status) {
    if (status != CLF_OK) {
        fprintf(stderr, "%s\n", clf_last_error());
        exit(1);
    }
}

/* Binds one row of numbers, if the model has such an input. */
static void bind(const clf_model *model, clf_runner *runner, const char *name, int64_t *row, int64_t length) {
    for (int32_t i = 0; i < clf_model_count(model, CLF_INPUT); i++) {
        if (strcmp(clf_model_name(model, CLF_INPUT, i), name) != 0)
            continue;
        clf_tensor *tensor = NULL;
        check(clf_tensor_wrap(CLF_I64, 2, (const int64_t[]){1, length}, NULL, row, &tensor));
        check(clf_runner_set_input(runner, name, tensor));
        clf_tensor_release(tensor);
    }
}

static int64_t likeliest_next(clf_runner *runner) {
    const clf_tensor *logits = NULL;
    check(clf_runner_output(runner, "logits", &logits));
    int64_t vocabulary = clf_tensor_shape(logits)[clf_tensor_rank(logits) - 1], best = 0;
    const float *last = (const float *)clf_tensor_data(logits) + clf_tensor_count(logits) - vocabulary;
    for (int64_t token = 1; token < vocabulary; token++)
        best = last[token] > last[best] ? token : best;
    return best;
}

int main(int argc, char **argv) {
    int64_t length = argc - 3, count = argc > 3 ? strtoll(argv[2], NULL, 10) : 0;
    if (count < 1 || count > LONGEST - length) {
        fprintf(stderr, "usage: generate MODEL COUNT TOKEN..., with at most %d tokens in all\n", LONGEST);
        return 2;
    }
    for (int i = 0; i < LONGEST; i++) {
        tokens[i] = i < length ? strtoll(argv[3 + i], NULL, 10) : 0;
        positions[i] = i;
        mask[i] = 1;
    }

    clf_options *options = NULL;
    clf_context *context = NULL;
    clf_model *model = NULL;
    clf_runner *runner = NULL;
    check(clf_options_create(&options));
    check(clf_options_set(options, "state", "present.*=past_key_values.*"));
    check(clf_context_create(options, &context));
    check(clf_model_load(argv[1], &model));
    check(clf_runner_create(context, model, options, &runner));

    /* The cache starts empty. The first run takes the whole prompt, and each later one the latest token. */
    for (int64_t cached = 0; count > 0; count--) {
        bind(model, runner, "input_ids", tokens + cached, length - cached);
        bind(model, runner, "position_ids", positions + cached, length - cached);
        bind(model, runner, "attention_mask", mask, length);
        check(clf_runner_run(runner));
        cached = length;
        tokens[length++] = likeliest_next(runner);
        printf("%lld%c", (long long)tokens[cached], count > 1 ? ' ' : '\n');
        fflush(stdout);
    }

    clf_runner_release(runner);
    clf_model_release(model);
    clf_context_release(context);
    clf_options_release(options);
    return 0;
}
