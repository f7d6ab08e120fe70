/* Runs examples/dense.json on the best device, and prints "14.5 0". */
#include <clfuse.h>
#include <stdio.h>
#include <stdlib.h>

static void check(clf_status status) {
    if (status != CLF_OK) {
        fprintf(stderr, "%s\n", clf_last_error());
        exit(1);
    }
}

int main(int argc, char **argv) {
    clf_context *context = NULL;
    clf_model *model = NULL;
    clf_runner *runner = NULL;
    check(clf_context_create(NULL, &context));
    check(clf_model_load(argc > 1 ? argv[1] : "examples/dense.json", &model));
    check(clf_runner_create(context, model, NULL, &runner));

    float x[] = {1, 2, 3};
    const int64_t shape[] = {1, 3};
    clf_tensor *input = NULL;
    check(clf_tensor_wrap(CLF_F32, 2, shape, NULL, x, &input));
    check(clf_runner_set_input(runner, "x", input));
    check(clf_runner_run(runner)); /* The first run plans and compiles. */

    const clf_tensor *output = NULL;
    check(clf_runner_output(runner, "y", &output));
    const float *y = clf_tensor_data(output);
    printf("%g %g\n", y[0], y[1]);

    clf_tensor_release(input);
    clf_runner_release(runner);
    clf_model_release(model);
    clf_context_release(context);
    return 0;
}
