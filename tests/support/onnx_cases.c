#include "tests/support/onnx_cases.h"

#include <dirent.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fusion/eval/evaluate.h"
#include "fusion/lower/lower.h"
#include "graph_json/load.h"
#include "graph_json/tensor_file.h"
#include "tests/support/node_cases.h"

/* Those of ONNX's own test runner. */
#define RELATIVE_TOLERANCE 1e-3
#define ABSOLUTE_TOLERANCE 1e-7

typedef struct Case {
    OnnxCompute compute;
    void *user;
    Arena *arena;
    const char *folder;
    bool computing; /* Only a failure of loading the model or of computing is a refusal. */
} Case;

const char *onnx_cases_folder(void) {
    const char *chosen = getenv("CLF_ONNX_TESTDATA");
    return chosen ? chosen : "/usr/share/libonnx-testdata/data/node";
}

static bool element_matches(const Tensor *got, const Tensor *expected, int64_t at) {
    if (!dtype_is_float(expected->dtype))
        return element_integer(got->dtype, got->data, at) ==
               element_integer(expected->dtype, expected->data, at);
    double rounded = 0; /* Holds an element of any float dtype. */
    element_set_real(expected->dtype, &rounded, 0, element_real(got->dtype, got->data, at));
    double a = element_real(expected->dtype, &rounded, 0),
           b = element_real(expected->dtype, expected->data, at);
    if (!isfinite(b))
        return a == b || (isnan(a) && isnan(b));
    return fabs(a - b) <= ABSOLUTE_TOLERANCE + RELATIVE_TOLERANCE * fabs(b);
}

/* The values of a random case come from NumPy's generator, which ONNX does not require. */
static void compare(Arena *arena, int index, const Tensor *got, const Tensor *expected, bool is_random) {
    /* Older test data hold bfloat16 as uint16, and truncate to it where Cast must round. */
    bool is_old_bfloat = expected->dtype == U16 && dtype_is_float(got->dtype);
    bool same_dtype = is_old_bfloat || got->dtype == expected->dtype ||
                      (got->dtype == F64 && dtype_is_float(expected->dtype));
    if (!same_dtype || !shape_equal(&got->shape, &expected->shape))
        fail(STATUS_BAD_INPUT, "output %d is %s%s, not %s%s", index, dtype_name(got->dtype),
             shape_text(arena, &got->shape), dtype_name(expected->dtype),
             shape_text(arena, &expected->shape));
    int64_t count = is_random || is_old_bfloat ? 0 : shape_count(&got->shape);
    for (int64_t at = 0; at < count; at++)
        if (!element_matches(got, expected, at))
            fail(STATUS_BAD_INPUT, "element %lld of output %d is %.9g, not %.9g", (long long)at, index,
                 element_real(got->dtype, got->data, at), element_real(expected->dtype, expected->data, at));
}

static Tensor load(Arena *arena, const char *data_set, const char *role, int index) {
    return tensor_load(arena, arena_format(arena, "%s/%s_%d.pb", data_set, role, index));
}

static void run_data_set(Case *test, const Model *model, const char *data_set) {
    Tensor *inputs = NEW_N(test->arena, Tensor, model->inputs.count);
    Tensor *outputs = NEW_N(test->arena, Tensor, model->outputs.count);
    for (int i = 0; i < model->inputs.count; i++)
        if (!model->values.items[model->inputs.items[i]].unsupported)
            inputs[i] = load(test->arena, data_set, "input", i);
    test->computing = true;
    test->compute(test->user, test->arena, model, inputs, outputs);
    test->computing = false;
    for (int i = 0; i < model->outputs.count; i++) {
        Tensor expected = load(test->arena, data_set, "output", i);
        compare(test->arena, i, &outputs[i], &expected, strstr(test->folder, "test_bernoulli"));
    }
}

static void run_case(Case *test) {
    test->computing = true;
    const Model *model = model_load(test->arena, path_join(test->arena, test->folder, "model.onnx"), NULL);
    lower_check(test->arena, model, model->outputs.items, model->outputs.count);
    test->computing = false;
    for (int i = 0;; i++) {
        const char *data_set = arena_format(test->arena, "%s/test_data_set_%d", test->folder, i);
        if (i && !is_directory(data_set))
            return;
        run_data_set(test, model, data_set);
    }
}

static void judge(Case *test, const char *name, OnnxTally *tally) {
    Status status;
    test->folder = path_join(test->arena, onnx_cases_folder(), name);
    CATCH(status, run_case(test));
    if (status == STATUS_OK) {
        tally->passed++;
    } else if (test->computing && (status == STATUS_UNSUPPORTED || status == STATUS_BAD_INPUT) &&
               strstr(last_error(), test->folder)) {
        tally->refused++;
        if (getenv("CLF_ONNX_VERBOSE"))
            printf("refused %s\n", last_error());
    } else {
        tally->wrong++;
        printf("WRONG %s: %s\n", name, last_error());
    }
    arena_release(test->arena);
}

OnnxTally onnx_cases_run(OnnxCompute compute, void *user) {
    OnnxTally tally = {0};
    struct dirent **entries = NULL;
    const char *only = getenv("CLF_ONNX_ONLY");
    int count = scandir(onnx_cases_folder(), &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        Arena arena = {0};
        if (name[0] != '.' && (!only || strstr(name, only)))
            judge(&(Case){.compute = compute, .user = user, .arena = &arena}, name, &tally);
        free(entries[i]);
    }
    free((void *)entries);
    printf("%s: %d passed, %d refused, %d wrong\n", onnx_cases_folder(), tally.passed, tally.refused,
           tally.wrong);
    return tally;
}

static Tensor in_float(Arena *arena, Tensor value) {
    return value.dtype == F64 ? tensor_convert(arena, &value, F32, "a result") : value;
}

void onnx_case_evaluate(void *user, Arena *arena, const Model *model, const Tensor *inputs, Tensor *outputs) {
    (void)user;
    Lowered lowered =
        lower_model(arena, &(LowerRequest){model, inputs, model->outputs.items, model->outputs.count});
    Prim **prims = lowered.values;
    ARRAY(Given) given = {0};
    for (int i = 0; i < model->inputs.count; i++)
        if (prims[model->inputs.items[i]])
            PUSH(arena, given, (Given){prims[model->inputs.items[i]], inputs[i]});
    EACH(const ModelNode, node, model->nodes)
        EACH(const int, id, node->outputs) {
            const Prim *prim = *id == NO_VALUE ? NULL : prims[*id];
            if (!prim)
                continue;
            Tensor value;
            evaluate(arena, &prim, 1, given.items, given.count, &value);
            PUSH(arena, given, (Given){prim, in_float(arena, value)});
        }
    for (int i = 0; i < model->outputs.count; i++) {
        const Prim *output =
            without_padding(arena, &lowered, model->outputs.items[i], given.items, given.count);
        evaluate(arena, &output, 1, given.items, given.count, &outputs[i]);
    }
}
