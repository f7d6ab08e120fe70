#include "runtime/exec/planning.h"

#include <string.h>

#include "base/suggest.h"
#include "base/text.h"
#include "graph_json/declared.h"
#include "graph_json/hints.h"
#include "runtime/exec/clblast.h"
#include "runtime/exec/executable.h"
#include "runtime/exec/hinted.h"

static int find_output(Arena *arena, const Model *model, const char *name) {
    int value = model_find(model, name);
    if (value != NO_VALUE)
        return value;
    const char **names = NEW_N(arena, const char *, model->values.count);
    for (int i = 0; i < model->values.count; i++)
        names[i] = model->values.items[i].name;
    fail(STATUS_BAD_INPUT, "%s: no tensor is called \"%s\"%s", model->path, name,
         did_you_mean(arena, name, names, model->values.count));
}

/* A name may itself hold commas, so it is the shortest run of pieces that names a tensor. */
static size_t name_length(Arena *arena, const Model *model, const char *names) {
    size_t first = strcspn(names, ",");
    for (size_t length = first;; length += 1 + strcspn(names + length + 1, ",")) {
        if (model_find(model, arena_substring(arena, names, length)) != NO_VALUE)
            return length;
        if (!names[length])
            return first;
    }
}

ValueList chosen_outputs(Arena *arena, const Model *model, const char *names) {
    ValueList outputs = {0};
    for (int i = 0; !names && i < model->outputs.count; i++)
        PUSH(arena, outputs, model->outputs.items[i]);
    while (names && *names) {
        size_t length = name_length(arena, model, names);
        PUSH(arena, outputs, find_output(arena, model, arena_substring(arena, names, length)));
        names += length + (names[length] == ',');
    }
    return outputs;
}

static void lower_only(Arena *arena, void *request) {
    lower_model(arena, request);
}

/* Lowers one cache's output with this axis free. If that fails on a test for equality, the guard has the
 * mend. */
static void probe_head_size(Arena *scratch, const FreeAxes *axes, const int *output, Dimension *head) {
    const Model *model = axes->model;
    Tensor *inputs = NEW_N(scratch, Tensor, model->inputs.count);
    for (int port = 0; port < model->inputs.count; port++) {
        const Declared *declared = model->values.items[model->inputs.items[port]].declared;
        const Cache *cache = cache_of_input(&axes->caches, port);
        inputs[port] = declared ? (Tensor){declared->dtype, declared->shape} : (Tensor){0};
        if (cache && cache->axis != NO_AXIS)
            inputs[port].shape.dims[cache->axis] = 2;
    }
    free_axes_complete(axes, inputs);
    Symbols *symbols = free_axes_symbols(scratch, &(FreeAxes){model, axes->needed, {head, 1}, true}, inputs);
    Status status;
    CATCH(status,
          symbols_settle(symbols, scratch, lower_only, &(LowerRequest){model, inputs, output, 1, symbols}));
    for (int i = 0; status != STATUS_OK && symbols && i < symbols->guards.count; i++) {
        const ShapeGuard *guard = &symbols->guards.items[i];
        const Monomial *term = guard->extent.terms->terms;
        int64_t size = -guard->extent.constant / term->coefficient;
        if (guard->relation == IS_NOT_ZERO && guard->extent.terms->count == 1 && size > 0)
            head->typical = size;
    }
}

void find_head_sizes(Arena *arena, FreeAxes *axes, ValueList outputs) {
    for (int i = 0; i < axes->caches.count; i++) {
        const Cache *cache = &axes->caches.items[i];
        const Declared *declared =
            axes->model->values.items[axes->model->inputs.items[cache->input]].declared;
        for (int axis = 0; axis < declared->shape.rank; axis++) {
            if (!axis_is_free(declared, axis) || axis_role(axes, cache->input, axis) != ROLE_HEAD ||
                axis < cache->axis || axis_declaration(axes, cache->input, axis))
                continue;
            Dimension head = {axis_name(arena, axes->model, cache->input, axis), 0,
                              axis_typical(axes, cache->input, axis, 0), INT32_MAX};
            Arena *scratch = arena_child(arena);
            Status status; /* Planning reports whatever else is wrong. */
            CATCH(status, probe_head_size(scratch, axes, &outputs.items[cache->output], &head));
            arena_release(scratch);
            fail_again(status == STATUS_OUT_OF_MEMORY ? status : STATUS_OK);
            PUSH(arena, axes->dimensions, head);
        }
    }
}

void job_serve_whole_ranges(Job *job) {
    job->caches.have_one_plan = true;
    job->options.shares_weights = false;
}

Job job_create(Arena *arena, const Model *model, const Options *options, const DeviceFacts *facts) {
    static const FusionLevel levels[] = {[FUSION_OPTION_AUTO] = LEVEL_AUTO,
                                         [FUSION_OPTION_NONE] = LEVEL_NONE,
                                         [FUSION_OPTION_MAX] = LEVEL_MAX};
    Job job = {model, chosen_outputs(arena, model, options->outputs)};
    lower_check(arena, model, job.outputs.items, job.outputs.count);
    job.needed = lower_needed(arena, model, job.outputs.items, job.outputs.count);
    job.options = (PlanOptions){*facts,
                                levels[options->fusion],
                                rules_parse(arena, options->disable_rule),
                                options->exact,
                                .half_storage = options->precision == PRECISION_OPTION_F16,
                                .library_gemm = options->gemm != GEMM_OPTION_TEMPLATE,
                                .always_library_gemm = options->gemm == GEMM_OPTION_CLBLAST};
    job.log =
        arena_copy(arena, &(Options){.log = options->log, .log_user = options->log_user}, sizeof(Options));
    EACH(const Hint, hint, model->hints)
        PUSH(arena, job.hints, *hint);
    hints_parse(arena, options->hint, &job.hints);
    hints_check(arena, model, job.hints);
    job.dimensions = dimensions_parse(arena, options->dim);
    dimensions_check_names(arena, model, job.dimensions);
    job.caches = caches_find(arena, model, job.outputs, job.needed, options->state);
    job.options.shares_weights = job.caches.count > 0;
    FreeAxes axes = job_free_axes(&job);
    find_head_sizes(arena, &axes, job.outputs);
    job.dimensions = axes.dimensions;
    job.hosted = arena_copy(arena, &(Table){.arena = arena}, sizeof(Table));
    job.warned = NEW_N(arena, bool, model->values.count + 1);
    if (job.options.always_library_gemm &&
        (job.options.half_storage || options->exact || facts->kind == TARGET_FPGA))
        fail(STATUS_UNSUPPORTED,
             "CLBlast serves neither f16 precision, exact results nor FPGAs; choose the gemm \"template\"");
    if (job.options.always_library_gemm && !clblast_is_available())
        fail(STATUS_UNSUPPORTED,
             "CLBlast was asked for, and is not installed: on Debian and Ubuntu it is libclblast1");
    return job;
}

/* ---- Inputs */

void job_check_inputs(Arena *scratch, const Job *job, const Tensor *inputs) {
    const Model *model = job->model;
    Table extents = {.arena = scratch};
    for (int i = 0; i < model->inputs.count; i++) {
        const Value *value = &model->values.items[model->inputs.items[i]];
        const Declared *declared = value->declared;
        const Shape *shape = &inputs[i].shape;
        if (!job->needed[model->inputs.items[i]])
            continue;
        if (inputs[i].dtype != declared->dtype)
            fail(STATUS_BAD_INPUT, "%s: input \"%s\" must be %s, but is %s", model->path, value->name,
                 dtype_name(declared->dtype), dtype_name(inputs[i].dtype));
        if (!declared_fits(declared, shape))
            fail(STATUS_BAD_INPUT, "%s: input \"%s\" must have shape %s, but has %s%s", model->path,
                 value->name, declared_text(scratch, declared, &declared->shape), shape_text(scratch, shape),
                 shape_mend(shape, &declared->shape));
        for (int axis = 0; axis < shape->rank && !declared->is_loose; axis++) {
            const char *name = declared->dim_names[axis];
            const int64_t *earlier = name ? table_get_name(&extents, name) : NULL;
            if (earlier && *earlier != shape->dims[axis])
                fail(STATUS_BAD_INPUT, "%s: dimension \"%s\" is %lld in input \"%s\", but %lld before it",
                     model->path, name, (long long)shape->dims[axis], value->name, (long long)*earlier);
            if (name)
                table_put_name(&extents, name, &shape->dims[axis]);
        }
    }
    FreeAxes axes = job_free_axes(job);
    free_axes_check(&axes, inputs);
}

/* ---- Plans */

static StatePort state_port(Arena *arena, const Planned *planned, const Cache *cache) {
    const Job *job = planned->job;
    int input = job->model->inputs.items[cache->input], output = job->outputs.items[cache->output];
    const Prim *old = planned->lowered.values[input], *next = planned->lowered.values[output];
    if (old->dtype != next->dtype || old->shape.rank != next->shape.rank)
        fail(STATUS_BAD_INPUT, "the option state pairs output \"%s\", %s%s, with input \"%s\", %s%s",
             job->model->values.items[output].name, dtype_name(next->dtype),
             extents_now_text(arena, &next->shape), job->model->values.items[input].name,
             dtype_name(old->dtype), extents_now_text(arena, &old->shape));
    if (dtype_is_packed(old->dtype))
        fail(STATUS_UNSUPPORTED, "input \"%s\" is %s, but state needs elements of whole bytes",
             job->model->values.items[input].name, dtype_name(old->dtype));
    if (old->kind != PRIM_INPUT && !prim_is_empty(old))
        fail(STATUS_UNSUPPORTED, "the value of input \"%s\" decides a shape, so it cannot be state",
             job->model->values.items[input].name);
    return (StatePort){input, cache->output, cache_outer_axis(cache), prim_is_empty(old)};
}

static Prim *stored_output(Graph *graph, Prim *output) {
    if (!dtype_is_packed(output->dtype))
        return output;
    graph->source = output->source;
    Prim *bytes = build_packed_bytes(graph, output);
    graph->source = NO_SOURCE;
    bytes->value = output->value;
    return bytes;
}

static void plan_lowered(Arena *arena, Planned *planned) {
    const Job *job = planned->job;
    Prim **outputs = NEW_N(arena, Prim *, job->outputs.count);
    for (int i = 0; i < job->outputs.count; i++)
        outputs[i] = stored_output(planned->lowered.graph, planned->lowered.values[job->outputs.items[i]]);
    PlanOptions options = job->options; /* Unasked, CLBlast is opened only if tuning could choose it. */
    options.library_gemm =
        options.always_library_gemm || (options.library_gemm && options.tuning && clblast_is_available());
    for (int i = 0; job->caches.are_state && i < job->caches.count; i++)
        PUSH(arena, options.states, state_port(arena, planned, &job->caches.items[i]));
    apply_hints(arena, planned, &options);
    planned->plan = plan_graph(arena, planned->lowered.graph, outputs, job->outputs.count, &options);
    planned->executable = executable_from_plan(arena, planned);
}

/* Exporters and graph editors often leave a declared shape that the operators no longer give. */
static void warn_of_stale_shapes(Arena *arena, const Job *job, const Lowered *lowered) {
    EACH(const int, id, job->outputs) {
        const Value *value = &job->model->values.items[*id];
        Shape shape = extents_now(&lowered->values[*id]->shape);
        if (!value->declared || declared_fits(value->declared, &shape) || job->warned[*id])
            continue;
        job->warned[*id] = true;
        options_warn(
            job->log, "%s: output \"%s\" is declared with shape %s, but has %s; the declaration is ignored",
            job->model->path, value->name, declared_text(arena, value->declared, &value->declared->shape),
            shape_text(arena, &shape));
    }
}

static void warn_of_narrowed_doubles(Arena *arena, const Job *job, const Graph *graph) {
    bool *warned = &job->warned[job->model->values.count], has_fp64 = job->options.device.has_fp64;
    EACH(Prim *, each, graph->prims) {
        const Prim *prim = *each;
        if (*warned || prim->is_shape_only || prim->source == NO_SOURCE || !prim->input_count ||
            prim->inputs[0]->dtype != F64)
            continue;
        const ModelNode *node = &job->model->nodes.items[prim->source];
        bool is_asked = strncmp(node->op, "Cast", 4) == 0;
        EACH(const Attr, attr, node->attrs)
            is_asked |= attr->kind == ATTR_GRAPH; /* The Cast may be within. */
        *warned = !has_fp64 || (prim->dtype == F32 && !is_asked);
        if (*warned)
            options_warn(job->log, "%s: %s: float64 is computed as float32, as %s", job->model->path,
                         model_node_label(arena, node),
                         has_fp64 ? "this operator has no wider form" : "the device has no doubles");
    }
}

static Planned *lower(Arena *arena, const Job *job, const Tensor *inputs, Symbols *symbols) {
    const Model *model = job->model;
    Planned *planned = NEW(arena, Planned);
    planned->job = job;
    planned->symbols = symbols;
    planned->lowered = lower_model(
        arena, &(LowerRequest){model, inputs, job->outputs.items, job->outputs.count, symbols, job->hosted});
    warn_of_stale_shapes(arena, job, &planned->lowered);
    warn_of_narrowed_doubles(arena, job, planned->lowered.graph);
    Tensor *kept = arena_copy(arena, inputs, (size_t)model->inputs.count * sizeof *inputs);
    for (int i = 0; i < model->inputs.count; i++)
        kept[i].data = planned->lowered.shapes_graph[i]
                           ? arena_copy(arena, inputs[i].data, tensor_bytes(&inputs[i]))
                           : NULL;
    planned->inputs = kept;
    return planned;
}

Planned *job_lower(Arena *arena, const Job *job, const Tensor *inputs) {
    job_check_inputs(arena, job, inputs);
    return lower(arena, job, inputs, NULL);
}

const Planned *job_plan_lowered(Arena *arena, Planned *planned) {
    const Model *model = planned->job->model;
    for (int value = model->values.count - 1; value >= 0; value--)
        if (planned->lowered.values[value])
            planned->lowered.values[value]->value = value;
    Status status;
    CATCH(status, plan_lowered(arena, planned));
    if (status != STATUS_OK)
        fail(status, "%s: %s", model->path, last_error());
    return planned;
}

typedef struct Attempt {
    const Job *job;
    Tensor *inputs;
    Symbols *symbols;
    const Planned *planned;
} Attempt;

static void attempt_plan(Arena *arena, void *user) {
    Attempt *attempt = user;
    attempt->planned = job_plan_lowered(arena, lower(arena, attempt->job, attempt->inputs, attempt->symbols));
}

static void settle(Arena *arena, Attempt *attempt) {
    FreeAxes axes = job_free_axes(attempt->job);
    job_check_inputs(arena, attempt->job, attempt->inputs);
    attempt->symbols = free_axes_symbols(arena, &axes, attempt->inputs);
    symbols_settle(attempt->symbols, arena, attempt_plan, attempt);
}

/* The extents that were assumed, each name once: "batch=1, x[2]=256". */
static const char *assumed_text(Arena *arena, const Job *job, const Tensor *given, const Tensor *completed) {
    const Model *model = job->model;
    Text text = {.arena = arena};
    Table seen = {.arena = arena};
    for (int port = 0; port < model->inputs.count; port++) {
        for (int axis = 0; axis < given[port].shape.rank; axis++) {
            long long extent = completed[port].shape.dims[axis];
            if (given[port].shape.dims[axis] == extent)
                continue;
            const char *name = axis_name(arena, model, port, axis);
            if (!table_get_name(&seen, name))
                text_format(&text, "%s%s=%lld", text.length ? ", " : "", name, extent);
            table_put_name(&seen, name, name);
        }
    }
    return text_string(&text);
}

const Planned *job_plan(Arena *arena, const Job *job, const Tensor *inputs) {
    Attempt *attempt = NEW(arena, Attempt);
    *attempt = (Attempt){job, arena_copy(arena, inputs, (size_t)job->model->inputs.count * sizeof *inputs)};
    FreeAxes axes = job_free_axes(job);
    bool assumes = free_axes_complete(&axes, attempt->inputs);
    Status status;
    CATCH(status, settle(arena, attempt));
    if (assumes && (status == STATUS_BAD_INPUT || status == STATUS_UNSUPPORTED))
        fail(status,
             "%s; this was for the typical values %s: declare others with the option dim, as "
             "NAME=LOW:TYPICAL:HIGH",
             last_error(), assumed_text(arena, job, inputs, attempt->inputs));
    fail_again(status);
    return attempt->planned;
}

static bool must_try_again(const Job *job, Closure task) {
    size_t hosted = job->hosted->count;
    Status status;
    CATCH(status, task.run(task.user));
    fail_again(job->hosted->count > hosted ? STATUS_OK : status);
    return status != STATUS_OK;
}

void job_attempt(const Job *job, Closure task) {
    while (must_try_again(job, task))
        continue;
}

void planned_bind(Arena *scratch, const Planned *planned, const Tensor *inputs) {
    if (!planned->symbols)
        return;
    int64_t *values = NEW_N(scratch, int64_t, planned->symbols->symbols.count), *value = values;
    EACH(const Symbol, symbol, planned->symbols->symbols)
        *value++ = inputs[symbol->input].shape.dims[symbol->axis];
    symbols_bind(planned->symbols, values);
}
