/* Someone else's program, in both C and C++. It succeeds if a graph gives the right answer. */
#include <clfuse.h>
#include <stdio.h>
#include <string.h>

/* The library has a function of this name too, which must not clash. */
int fail(void) {
    fprintf(stderr, "%s\n", clf_last_error());
    return 1;
}

static int32_t read_graph(void *user, const char *name, const void **data, size_t *size) {
    static const char graph[] =
        "{\"inputs\": [{\"name\": \"x\", \"shape\": [2]}], \"outputs\": [\"y\"],"
        " \"nodes\": [{\"op\": \"Relu\", \"inputs\": [\"x\"], \"outputs\": [\"y\"]}]}";
    (void)user;
    *data = graph;
    *size = sizeof graph - 1;
    return strcmp(name, "relu.json");
}

int main(void) {
    float x[] = {-1, 2};
    const int64_t shape[] = {2};
    clf_context *context;
    clf_model *model;
    clf_runner *runner;
    clf_tensor *input;
    const clf_tensor *output;
    if (clf_context_create(NULL, &context) || clf_model_load_with("relu.json", read_graph, NULL, &model) ||
        clf_runner_create(context, model, NULL, &runner) ||
        clf_tensor_wrap(CLF_F32, 1, shape, NULL, x, &input) || clf_runner_set_input(runner, "x", input) ||
        clf_runner_run(runner) || clf_runner_output(runner, "y", &output))
        return fail();
    const float *y = (const float *)clf_tensor_data(output);
    int wrong = y[0] != 0 || y[1] != 2;
    clf_tensor_release(input);
    clf_runner_release(runner);
    clf_model_release(model);
    clf_context_release(context);
    return wrong;
}
