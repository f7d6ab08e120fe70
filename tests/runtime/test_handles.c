/* The public API for options, contexts, models and tensors. */
#include <string.h>

#include "base/shared.h"
#include "runtime/exec/tensor.h"
#include "runtime/program/context.h"
#include "tests/support/fixture.h"
#include "tests/support/pretend.h"

static void release_options(void *options) {
    clf_options_release(options);
}

static clf_options *options_with(Arena *arena, const char *key, const char *value) {
    clf_options *options;
    assert_int_equal(clf_options_create(&options), CLF_OK);
    arena_defer(arena, release_options, options);
    assert_int_equal(clf_options_set(options, key, value), CLF_OK);
    return options;
}

ARENA_TEST(options_are_parsed_and_copied) {
    Arena *brief = arena_child(arena);
    clf_options *options = options_with(brief, "fusion", "max");
    const char *settings[][2] = {
        {"precision", "f16"}, {"exact", "1"},     {"disable_rule", "row"}, {"disable_rule", "pack,stage"},
        {"outputs", "a"},     {"outputs", "b,c"}, {"gemm", "clblast"},     {"gemm", ""},
        {"cache_dir", "x"},   {"cache_dir", ""}};
    for (int i = 0; i < COUNT_OF(settings); i++)
        assert_int_equal(clf_options_set(options, settings[i][0], settings[i][1]), CLF_OK);
    assert_refused(CLF_BAD_INPUT, "did you mean \"cache_dir\"", clf_options_set(options, "cache-dir", "x"));
    assert_refused(CLF_BAD_INPUT, "fusion must be auto, none or max, not \"mxa\"",
                   clf_options_set(options, "fusion", "mxa"));
    assert_refused(CLF_BAD_INPUT, "clf_options_set: value is NULL", clf_options_set(options, "fusion", NULL));
    Options copy = options_copy(arena, options);
    arena_release(brief);
    assert_true(copy.fusion == FUSION_OPTION_MAX && copy.precision == PRECISION_OPTION_F16 && copy.exact);
    assert_int_equal(copy.gemm, GEMM_OPTION_AUTO);
    assert_string_equal(copy.disable_rule, "row,pack,stage");
    assert_string_equal(copy.outputs, "b,c");
    assert_null(copy.cache_dir);
}

ARENA_TEST(a_held_context_outlives_its_handle) {
    clf_context *context;
    assert_int_equal(clf_context_create(options_with(arena, "target", "gpu"), &context), CLF_OK);
    shared_hold(arena, &context->shared);
    clf_context_release(context);
    assert_int_equal(context->facts.kind, TARGET_GPU);
    const char *name;
    assert_int_equal(clf_context_query(context, "name", &name), CLF_OK);
    assert_string_equal(name, context->device->name);
    cl_command_queue queue = context_profiling_queue(context);
    assert_ptr_equal(queue, context_profiling_queue(context));
    cl_command_queue_properties flags;
    assert_int_equal(cl.GetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof flags, &flags, NULL),
                     CL_SUCCESS);
    assert_int_equal(flags, CL_QUEUE_PROFILING_ENABLE);
}

ARENA_TEST(an_adopted_queue_outlives_its_maker) {
    clf_context *first, *second;
    assert_int_equal(clf_context_create(NULL, &first), CLF_OK);
    assert_int_equal(clf_context_adopt(first->queue, NULL, &second), CLF_OK);
    assert_ptr_equal(second->context, first->context);
    assert_int_equal(second->device->index, first->device->index);
    clf_context_release(first);
    assert_int_equal(cl.Finish(second->queue), CL_SUCCESS);

    cl_int error;
    cl_command_queue unordered = cl.CreateCommandQueue(second->context, second->device->id,
                                                       CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, &error);
    if (error == CL_SUCCESS) /* Not every driver has such queues. */
        assert_refused(CLF_BAD_INPUT, "in-order",
                       clf_context_adopt(own_queue(arena, unordered), NULL, &first));
    clf_context_release(second);
}

ARENA_TEST(each_failed_allocation_is_a_clean_error) {
    const clf_options *options = options_with(arena, "device", "0,0");
    clf_context *context;
    for (int turn = 1;; turn++) {
        allocations_fail_at(turn);
        clf_status status = clf_context_create(options, &context);
        if (!allocations_recover())
            break;
        assert_int_equal(status, CLF_OUT_OF_MEMORY);
        assert_null(context);
    }
    assert_int_equal(context->peers.count, 1);
    assert_ptr_not_equal(context->peers.items[0]->queue, context->queue);
    clf_context_release(context);
}

static cl_context_properties context_hints[4];
static cl_ulong queue_hints[2];

static cl_context CL_API_CALL refuse_context_hints(const cl_context_properties *properties, cl_uint count,
                                                   const cl_device_id *devices, ContextCallback callback,
                                                   void *user, cl_int *error) {
    if (!properties[2])
        return real_cl.CreateContext(properties, count, devices, callback, user, error);
    memcpy(context_hints, properties + 2, sizeof context_hints);
    *error = CL_INVALID_PROPERTY;
    return NULL;
}

static cl_command_queue CL_API_CALL refuse_queue_hints(cl_context context, cl_device_id device,
                                                       const cl_ulong *properties, cl_int *error) {
    (void)context, (void)device;
    memcpy(queue_hints, properties + 2, sizeof queue_hints);
    *error = CL_INVALID_QUEUE_PROPERTIES;
    return NULL;
}

ARENA_TEST(a_phone_gets_hints_and_may_refuse_them) {
    pretend_text(arena, CL_DEVICE_EXTENSIONS,
                 "cl_qcom_perf_hint cl_qcom_priority_hint cl_khr_priority_hints");
    pretend_text(arena, CL_DEVICE_VERSION, "OpenCL 2.0 Adreno(TM) 640");
    cl.CreateContext = refuse_context_hints;
    cl.CreateCommandQueueWithProperties = refuse_queue_hints;
    clf_context *context;
    assert_int_equal(clf_context_create(options_with(arena, "target", "mobile"), &context), CLF_OK);
    clf_context_release(context);
    assert_memory_equal(context_hints, ((cl_context_properties[]){0x40C2, 0x40C3, 0x40C9, 0x40CC}),
                        sizeof context_hints);
    assert_memory_equal(queue_hints, ((cl_ulong[]){0x1096, 4}), sizeof queue_hints);
}

static int32_t read_graph(void *graph, const char *name, const void **data, size_t *size) {
    *data = graph;
    *size = strlen(graph);
    return strcmp(name, "graph.json");
}

static void a_model_says_what_it_declares(void **state) {
    (void)state;
    char graph[] = "{\"inputs\": [{\"name\": \"x\", \"dtype\": \"f16\", \"shape\": [\"batch\", 3]}],"
                   " \"nodes\": [{\"op\": \"Relu\", \"inputs\": [\"x\"], \"outputs\": [\"y\"]}],"
                   " \"outputs\": [\"y\"], \"metadata\": {\"author\": \"me\"}}";
    clf_model *model;
    assert_refused(CLF_BAD_INPUT, "absent.json", clf_model_load("absent.json", &model));
    assert_refused(CLF_BAD_INPUT, "other.json", clf_model_load_with("other.json", read_graph, graph, &model));
    assert_null(model);
    assert_int_equal(clf_model_load_with("graph.json", read_graph, graph, &model), CLF_OK);
    assert_int_equal(clf_model_count(model, CLF_INPUT), 1);
    assert_string_equal(clf_model_name(model, CLF_OUTPUT, 0), "y");
    assert_int_equal(clf_model_dtype(model, CLF_INPUT, 0), CLF_F16);
    assert_int_equal(clf_model_dim(model, CLF_INPUT, 0, 0), -1);
    assert_int_equal(clf_model_dim(model, CLF_INPUT, 0, 1), 3);
    assert_string_equal(clf_model_dim_name(model, CLF_INPUT, 0, 0), "batch");
    assert_string_equal(clf_model_metadata(model, "author"), "me");
    assert_int_equal(clf_model_dtype(model, CLF_OUTPUT, 0), CLF_UNKNOWN);
    assert_int_equal(clf_model_rank(model, CLF_OUTPUT, 0), -1);
    assert_null(clf_model_name(model, CLF_INPUT, 1));
    assert_null(clf_model_dim_name(model, CLF_INPUT, 0, 2));
    assert_null(clf_model_name(NULL, CLF_INPUT, 0));
    clf_model_release(model);
}

static void assert_gathers(const int64_t strides[3], char *start, const char *expected, bool is_dense) {
    clf_tensor *tensor;
    assert_int_equal(clf_tensor_wrap(CLF_U8, 3, (int64_t[]){2, 1, 3}, strides, start, &tensor), CLF_OK);
    char dense[7] = "";
    tensor_gather(tensor, dense);
    assert_string_equal(dense, expected);
    assert_int_equal(tensor->is_dense, is_dense);
    clf_tensor_release(tensor);
}

static void strides_may_pad_flip_transpose_and_repeat(void **state) {
    (void)state;
    char bytes[] = "abcdefgh";
    assert_gathers(NULL, bytes, "abcdef", true);
    assert_gathers((int64_t[]){3, 99, 1}, bytes, "abcdef", true);
    assert_gathers((int64_t[]){4, 4, 1}, bytes, "abcefg", false);
    assert_gathers((int64_t[]){-4, 4, 1}, bytes + 4, "efgabc", false);
    assert_gathers((int64_t[]){1, 0, 2}, bytes, "acebdf", false);
    assert_gathers((int64_t[]){0, 0, 1}, bytes, "abcabc", false);
    clf_tensor *padded;
    assert_int_equal(clf_tensor_wrap(CLF_U8, 2, (int64_t[]){2, 3}, (int64_t[]){4, 1}, bytes, &padded),
                     CLF_OK);
    tensor_scatter(padded, "123456");
    assert_string_equal(bytes, "123d456h");
    clf_tensor_release(padded);
}

ARENA_TEST(impossible_tensors_are_refused) {
    clf_tensor *tensor;
    const int64_t shape[] = {4, 4};
    assert_refused(CLF_BAD_INPUT, "dtype", clf_tensor_wrap(CLF_F4E2M1 + 1, 2, shape, NULL, NULL, &tensor));
    assert_refused(CLF_BAD_INPUT, "share bytes", clf_tensor_wrap(CLF_U4, 2, shape, shape, NULL, &tensor));
    assert_refused(CLF_BAD_INPUT, "rank", clf_tensor_wrap(CLF_F32, 9, shape, NULL, NULL, &tensor));
    assert_refused(CLF_BAD_INPUT, "shape", clf_tensor_wrap(CLF_F32, 1, NULL, NULL, NULL, &tensor));
    assert_refused(CLF_BAD_INPUT, "stride",
                   clf_tensor_wrap(CLF_F32, 1, shape, (int64_t[]){INT64_MIN}, NULL, &tensor));
    assert_int_equal(clf_tensor_wrap(CLF_F32, 1, (int64_t[]){-1}, NULL, NULL, &tensor), CLF_BAD_INPUT);
    assert_null(tensor);

    clf_context *context;
    assert_int_equal(clf_context_create(NULL, &context), CLF_OK);
    cl_mem buffer = own_memory(arena, cl.CreateBuffer(context->context, CL_MEM_READ_WRITE, 32, NULL, NULL));
    assert_refused(CLF_BAD_INPUT, "64 bytes", clf_tensor_wrap_cl(CLF_F32, 2, shape, buffer, &tensor));
    assert_int_equal(clf_tensor_wrap_cl(CLF_F16, 2, shape, buffer, &tensor), CLF_OK);
    assert_int_equal(clf_tensor_count(tensor), 16);
    assert_null(clf_tensor_data(tensor));
    clf_tensor_release(tensor);
    clf_context_release(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(options_are_parsed_and_copied),
        cmocka_unit_test(a_held_context_outlives_its_handle),
        cmocka_unit_test(an_adopted_queue_outlives_its_maker),
        cmocka_unit_test(each_failed_allocation_is_a_clean_error),
        cmocka_unit_test(a_phone_gets_hints_and_may_refuse_them),
        cmocka_unit_test(a_model_says_what_it_declares),
        cmocka_unit_test(strides_may_pad_flip_transpose_and_repeat),
        cmocka_unit_test(impossible_tensors_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
