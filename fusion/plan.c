#include "fusion/schedule/schedule.h"

enum {
    RESERVED_ARGUMENTS = 3, /* The parameter table, the faults, and a weight wanted in a second layout. */
    MOST_ARGUMENTS = 125,
    MOST_IMAGES = 8, /* All that an embedded profile promises. */
};

static bool suits_an_image(const Planner *planner, const Kernel *kernel, const Argument *argument) {
    const Buffer *buffer = argument->buffer;
    if (argument->written || (buffer->kind != BUFFER_WEIGHT && buffer->kind != BUFFER_TEMPORARY) ||
        !dtype_is_float(buffer->dtype) || buffer->count % 4 ||
        buffer->count / 4 > planner->options->device.image_texels)
        return false;
    EACH(Chain *, chain, kernel->chains)
        EACH(Stage *, stage, (*chain)->stages)
            EACH(Use, use, (*stage)->uses)
                if (use->buffer == buffer && !use->is_texel)
                    return false;
    return true;
}

static void require_indexable(const Planner *planner, const Buffer *buffer) {
    const char *shape = buffer->prim ? shape_text(planner->arena, &buffer->prim->shape) : "";
    if (buffer->count > INT32_MAX)
        fail(STATUS_UNSUPPORTED,
             "a tensor of shape %s has more than 2^31 elements, the most that kernels index", shape);
    if (buffer_bytes(buffer) > planner->options->device.allocation_bytes)
        fail(STATUS_OUT_OF_MEMORY,
             "a tensor of shape %s takes %lld bytes, but the device allocates at most %lld at once; try a "
             "smaller batch",
             shape, (long long)buffer_bytes(buffer), (long long)planner->options->device.allocation_bytes);
}

static void list_buffer(Planner *planner, Buffer *buffer) {
    if (buffer->id >= 0)
        return;
    require_indexable(planner, buffer);
    buffer->id = planner->plan->buffers.count;
    PUSH(planner->arena, planner->plan->buffers, buffer);
}

static void finish_kernel(Planner *planner, Kernel *kernel) {
    const Schedule *schedule = planner->schedule;
    int64_t tiles = kernel_tiles(kernel);
    int images = 0;
    if (kernel->arguments.count > planner->argument_limit + RESERVED_ARGUMENTS - 1)
        fail(STATUS_UNSUPPORTED, "a kernel would need %d arguments, more than the device allows",
             kernel->arguments.count);
    kernel->local_size = schedule->group_size;
    kernel->global_size =
        schedule->ownership == OWNED_IN_TURN ? 1 : round_up(tiles * schedule->workers, schedule->group_size);
    EACH(Argument, argument, kernel->arguments) {
        list_buffer(planner, argument->buffer);
        argument->as_image = planner->options->device.prefers_images && images < MOST_IMAGES &&
                             suits_an_image(planner, kernel, argument);
        images += argument->as_image;
    }
}

static PlanOptions settle_options(PlanOptions options) {
    if (options.level == LEVEL_NONE) /* What is left only chooses how one node is computed. */
        options.disabled |= ~(RULE_BIT(RULE_SPLIT) | RULE_BIT(RULE_WINOGRAD) | RULE_BIT(RULE_ALGEBRA));
    if (options.exact)
        options.disabled |= RULE_BIT(RULE_FOLD) | RULE_BIT(RULE_ALGEBRA) | RULE_BIT(RULE_WINOGRAD);
    if (options.device.family == FAMILY_FPGA) { /* Every distinct kernel costs chip area. */
        options.flexible = true;
        options.library_gemm = false;
        options.disabled |= options.level == LEVEL_AUTO
                                ? RULE_BIT(RULE_STAGE) | RULE_BIT(RULE_PACK) | RULE_BIT(RULE_SIBLING)
                                : 0;
    }
    return options;
}

const Plan *plan_graph(Arena *arena, const Graph *lowered, Prim *const *outputs, int output_count,
                       const PlanOptions *options) {
    Plan *plan = NEW(arena, Plan);
    plan->options = settle_options(*options);
    plan->schedule = schedule_for(&options->device);
    Planner *planner = NEW(arena, Planner);
    *planner = (Planner){arena,
                         plan,
                         &plan->options,
                         &plan->schedule,
                         .algebra = algebra_create(arena),
                         .outputs = arena_copy(arena, outputs, (size_t)output_count * sizeof(Prim *)),
                         .output_count = output_count,
                         .weights = {.arena = arena}};
    planner->argument_limit = (int)min64(
        options->device.argument_bytes / options->device.pointer_bytes - RESERVED_ARGUMENTS, MOST_ARGUMENTS);
    if (planner->argument_limit < 24)
        fail(STATUS_UNSUPPORTED, "the device allows %lld bytes of kernel arguments, and OpenCL promises 256",
             (long long)options->device.argument_bytes);

    rewrite_graph(planner, lowered);
    survey_graph(planner);
    decide_precision(planner);
    find_attention(planner);
    form_stages(planner);
    settle_stores(planner);
    choose_algorithms(planner);
    join_siblings(planner);
    form_chains(planner);
    pack_chains(planner);

    EACH(Kernel *, kernel, plan->kernels)
        finish_kernel(planner, *kernel);
    EACH(Buffer *, output, plan->outputs)
        list_buffer(planner, *output);
    return plan;
}
