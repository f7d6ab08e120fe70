#include "fused_node.h"

#include <pthread.h>

#include "model.h"

typedef struct FusedNode {
    OrtNodeComputeInfo base;
    clf_model *model;
    clf_runner *runner;
    size_t *places[2];    /* For each clf_side and each of the model's ports, its index at the fused node. */
    pthread_mutex_t lock; /* ONNX Runtime may run a session on several threads at once. */
} FusedNode;

typedef struct Call {
    const FusedNode *node;
    OrtKernelContext *context;
} Call;

static void bind_input(const Call *call, int32_t port) {
    const FusedNode *node = call->node;
    const char *name = clf_model_name(node->model, CLF_INPUT, port);
    const OrtValue *value = NULL;
    ONNXTensorElementDataType type;
    const int64_t *shape = NULL;
    size_t rank = 0;
    const void *data = NULL;
    check_ort(ort->KernelContext_GetInput(call->context, node->places[CLF_INPUT][port], &value));
    if (!value)
        ep_fail(ORT_INVALID_ARGUMENT, "clfuse: input \"%s\" is missing", name);
    check_ort(ort->GetTensorElementTypeAndShapeDataReference(value, &type, &shape, &rank));
    check_ort(ort->GetTensorData(value, &data));
    part_bind(node->model, node->runner, port, (int32_t)rank, shape, data);
}

/* An output's shape is known only after the run, so ONNX Runtime's memory cannot be bound before it. */
static void copy_output(const Call *call, int32_t port) {
    const FusedNode *node = call->node;
    const char *name = clf_model_name(node->model, CLF_OUTPUT, port);
    const clf_tensor *tensor = NULL;
    OrtValue *value = NULL;
    check_clf(clf_runner_output(node->runner, name, &tensor));
    check_ort(ort->KernelContext_GetOutput(call->context, node->places[CLF_OUTPUT][port],
                                           clf_tensor_shape(tensor), (size_t)clf_tensor_rank(tensor),
                                           &value));
    if (!value || clf_tensor_count(tensor) == 0)
        return;
    if (clf_tensor_dtype(tensor) != clf_model_dtype(node->model, CLF_OUTPUT, port))
        ep_fail(ORT_FAIL, "clfuse: \"%s\" has another dtype than ONNX Runtime expects", name);
    size_t size = 0;
    void *data = NULL;
    check_ort(ort->GetTensorSizeInBytes(value, &size));
    check_ort(ort->GetTensorMutableData(value, &data));
    memcpy(data, clf_tensor_data(tensor), size);
}

static void run(Pool *scratch, void *user) {
    const Call *call = user;
    for (int32_t port = 0; port < clf_model_count(call->node->model, CLF_INPUT); port++)
        bind_input(call, port);
    check_clf(clf_runner_run(call->node->runner));
    for (int32_t port = 0; port < clf_model_count(call->node->model, CLF_OUTPUT); port++)
        copy_output(call, port);
}

static OrtStatus *ORT_API_CALL compute(OrtNodeComputeInfo *self, void *state, OrtKernelContext *context) {
    FusedNode *node = (FusedNode *)self;
    pthread_mutex_lock(&node->lock);
    OrtStatus *status = ep_attempt(run, &(Call){node, context});
    pthread_mutex_unlock(&node->lock);
    return status;
}

static OrtStatus *ORT_API_CALL create_no_state(OrtNodeComputeInfo *self, OrtNodeComputeContext *context,
                                               void **state) {
    *state = NULL;
    return NULL;
}

static void ORT_API_CALL release_no_state(OrtNodeComputeInfo *self, void *state) {
}

static size_t *find_places(Pool *pool, const clf_model *model, clf_side side, Infos infos) {
    size_t *places = POOL_NEW(pool, size_t, (size_t)clf_model_count(model, side));
    for (int32_t port = 0; port < clf_model_count(model, side); port++) {
        const char *name = clf_model_name(model, side, port);
        while (places[port] < infos.count && strcmp(info_name(infos.items[places[port]]), name) != 0)
            places[port]++;
        if (places[port] == infos.count)
            ep_fail(ORT_FAIL, "clfuse: ONNX Runtime's fused node lacks \"%s\"", name);
    }
    return places;
}

static void destroy_lock(void *lock) {
    pthread_mutex_destroy(lock);
}

OrtNodeComputeInfo *fused_node_create(Pool *owner, Pool *scratch, const Settings *settings,
                                      const OrtGraph *graph, const OrtNode *node) {
    FusedNode *fused = POOL_NEW(owner, FusedNode, 1);
    fused->base = (OrtNodeComputeInfo){NEEDED_API_VERSION, create_no_state, compute, release_no_state};
    fused->model = part_load(owner, scratch, graph_whole(scratch, graph_index(scratch, graph)));
    fused->runner = settings_runner(owner, settings, fused->model);
    fused->places[CLF_INPUT] = find_places(owner, fused->model, CLF_INPUT, node_inputs(scratch, node));
    fused->places[CLF_OUTPUT] = find_places(owner, fused->model, CLF_OUTPUT, node_outputs(scratch, node));
    if (pthread_mutex_init(&fused->lock, NULL) != 0)
        ep_fail(ORT_FAIL, "clfuse: out of memory");
    pool_defer(owner, destroy_lock, &fused->lock);
    return &fused->base;
}
