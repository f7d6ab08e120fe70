/* Runs one segment, on the device or on the host. A segment's inputs are declared from the values that reach
 * it, so an axis is free there if it was free where it was made, or if it has been seen to vary. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "fusion/eval/evaluate.h"
#include "runtime/flow/machine.h"
#include "runtime/runner/create.h"
#include "runtime/runner/prepare.h"

/* ---- Inputs */

/* Splits a value that decides a shape into the two operands of clfuse.Read. Zeros and fractions stay in the
 * pattern, so each of those gets a plan of its own. */
static void split_value(Flow *flow, Cell *value, int64_t assumed, Cell *pattern, Shape *symbols) {
    enum { MOST_ELEMENTS = 64, LARGEST = 1 << 24 };
    DType dtype = value->tensor.dtype;
    const void *data = cell_read(flow, value);
    cell_reset(pattern, dtype, &value->tensor.shape);
    void *numbers = cell_reserve_host(flow, pattern);
    int64_t count = shape_count(&value->tensor.shape), product = 1;
    for (int64_t i = 0; !data && i < count; i++)
        element_set_integer(dtype, numbers, i, assumed);
    if (data)
        memcpy(numbers, data, tensor_bytes(&value->tensor));
    flow->has_assumed |= !data;
    *symbols = (Shape){1};
    bool may_be_free = assumed && count <= MOST_ELEMENTS && (dtype == I64 || dtype == I32 || dtype == F32);
    for (int64_t i = 0; may_be_free && i < count && symbols->rank < MAX_USER_RANK; i++) {
        double number = element_real(dtype, numbers, i), size = fabs(number);
        if (size < 1 || size > LARGEST || size != floor(size) ||
            (double)product * size > (double)MAX_ELEMENTS)
            continue;
        product *= symbols->dims[symbols->rank++] = (int64_t)size;
        element_set_integer(dtype, numbers, i, number < 0 ? -1 : 1);
    }
}

/* Fills a tensor for each input, with data only for a pattern. `assumed` stands in for an unknown value; with
 * 0, no value is symbolic. */
static void take_inputs(Flow *flow, Member *member, int64_t assumed, Tensor *inputs) {
    for (int port = 0; port < member->segment->inputs.count; port++) {
        const Port *input = &member->segment->inputs.items[port];
        Cell *cell = cell_of(flow, input->variable), **pattern = &member->patterns[port];
        if (input->passing != PASS_PATTERN) {
            inputs[port] = (Tensor){cell->tensor.dtype, cell->tensor.shape};
            continue;
        }
        *pattern = *pattern ? *pattern : cell_create(flow);
        inputs[port + 1] = (Tensor){F32};
        split_value(flow, cell, assumed, *pattern, &inputs[port + 1].shape);
        inputs[port++] = (*pattern)->tensor;
    }
}

static AxisNote input_note(Flow *flow, const Member *member, const Tensor *inputs, int port, int axis) {
    const Port *input = &member->segment->inputs.items[port];
    int64_t extent = inputs[port].shape.dims[axis], *first = &member->first_shapes[port].dims[axis];
    AxisNote note = {0};
    if (input->passing == PASS_SYMBOLS && axis)
        note_free_axis(flow, &note, TYPICAL_COUNT, input->variable, axis - 1);
    if (input->passing >= PASS_PATTERN)
        return note;
    note = cell_of(flow, input->variable)->axes[axis];
    *first = *first == extent ? extent : UNKNOWN_DIM;
    if (!note.typical && *first == UNKNOWN_DIM)
        note_free_axis(flow, &note, TYPICAL_COUNT, input->variable, axis);
    return note;
}

/* A copy that lasts as long as the plans that point to it. */
static const char *lasting_name(Flow *flow, const char *name) {
    const char *kept = table_get_name(&flow->names, name);
    if (!kept)
        table_put_name(&flow->names, name, kept = arena_string(flow->arena, name));
    return kept;
}

/* Gives the job's axes for a new plan. Axes of one name become one symbol, under a guard. */
static void declare_inputs(Flow *flow, Member *member, const Tensor *inputs, Job *job) {
    Table extents = {.arena = flow->scratch};
    member->dimensions.count = 0;
    for (int port = 0; port < member->segment->inputs.count; port++) {
        const Shape *shape = &inputs[port].shape;
        Declared *declared = &member->segment->declared[port];
        if (!declared->has_shape || declared->shape.rank != shape->rank)
            member->first_shapes[port] = *shape;
        *declared = (Declared){true, true, inputs[port].dtype, *shape};
        for (int axis = 0; axis < shape->rank; axis++) {
            AxisNote note = input_note(flow, member, inputs, port, axis);
            if (!note.typical)
                continue;
            const int64_t *earlier = table_get_name(&extents, note.name);
            if (earlier && *earlier != shape->dims[axis])
                snprintf(note.name, sizeof note.name, "input#%d[%d]", port, axis);
            table_put_name(&extents, note.name, &shape->dims[axis]);
            declared->shape.dims[axis] = UNKNOWN_DIM;
            declared->dim_names[axis] = lasting_name(flow, note.name);
            PUSH(flow->arena, member->dimensions,
                 (Dimension){declared->dim_names[axis], 0, note.typical, INT32_MAX});
        }
    }
    job->dimensions = member->dimensions;
}

/* ---- Outputs */

static void describe_outputs(Flow *flow, Member *member, const Planned *planned) {
    for (int port = 0; port < member->segment->outputs.count; port++) {
        const Port *output = &member->segment->outputs.items[port];
        const Extents *shape = &planned->lowered.values[planned->job->outputs.items[port]]->shape;
        for (int first = output->passing == PASS_SHAPE, axis = first; axis < shape->rank; axis++) {
            AxisNote *note = &member->notes[port][axis - first];
            Extent extent = shape->dims[axis];
            *note = (AxisNote){0};
            if (extent_is_fixed(extent))
                continue;
            note_free_axis(flow, note, typical_count(extent), output->variable, axis - first);
            const char *text = extent_text(flow->scratch, extent);
            if (strlen(text) + sizeof "()" <= sizeof note->name)
                snprintf(note->name, sizeof note->name, table_get_name(&flow->names, text) ? "%s" : "(%s)",
                         text);
        }
    }
    member->described = planned;
}

static Cell *take_output(Flow *flow, Member *member, const Planned *planned, const int64_t *sizes, int port) {
    const Port *output = &member->segment->outputs.items[port];
    Cell *cell = cell_of(flow, output->variable);
    Tensor made = executable_output(planned->executable, sizes, port);
    if (output->passing == PASS_SHAPE)
        memmove(made.shape.dims, made.shape.dims + 1, (size_t)--made.shape.rank * sizeof *made.shape.dims);
    if (member->described != planned)
        describe_outputs(flow, member, planned);
    cell_reset(cell, made.dtype, &made.shape);
    memcpy(cell->axes, member->notes[port], (size_t)made.shape.rank * sizeof *cell->axes);
    cell->padded_axis = planned->lowered.counts[planned->job->outputs.items[port]].axis;
    if (output->passing == PASS_ELEMENTS)
        cell_reserve(flow, cell);
    return cell;
}

/* ---- Planning alone */

static void adopt_job(const Flow *flow, Job *job) {
    job_serve_whole_ranges(job);
    job->hosted = flow->job->hosted;
    job->hints = flow->job->hints;
}

static void plan_alone(Flow *flow, Member *member, const Tensor *inputs) {
    Job *job = NEW(flow->arena, Job);
    *job =
        job_create(flow->arena, &member->segment->model, &flow->options.values, &flow->job->options.device);
    adopt_job(flow, job);
    job->options.tuning = flow->job->options.tuning;
    declare_inputs(flow, member, inputs, job);
    const Planned *planned = job_plan(flow->arena, job, inputs);
    const int64_t *sizes = executable_sizes(flow->scratch, planned->executable, inputs);
    for (int port = 0; port < job->outputs.count; port++)
        take_output(flow, member, planned, sizes, port);
    if (flow->pass.visit)
        flow->pass.visit(flow->pass.user, &(Visit){member->segment, planned});
}

/* ---- On the device */

static void fill_model(void *object, const void *model) {
    ((clf_model *)object)->model = model;
}

static void release_model(void *model) {
    shared_release(&((clf_model *)model)->shared);
}

/* The buffers that a member is bound to are not its own to release. */
static void release_member(void *object) {
    clf_runner *runner = object;
    memset(runner->inputs, 0, (size_t)runner->job.model->inputs.count * sizeof *runner->inputs);
    memset(runner->outputs, 0, (size_t)runner->job.outputs.count * sizeof *runner->outputs);
    shared_release(&runner->shared);
}

clf_runner *own_runner(Arena *arena, clf_context *context, const Model *model, const clf_options *options) {
    clf_model *handle = shared_create(sizeof *handle, fill_model, model);
    arena_defer(arena, release_model, handle);
    clf_runner *runner = runner_create_alone(context, handle, options);
    arena_defer(arena, release_member, runner);
    return runner;
}

static void create_runner(Flow *flow, Member *member) {
    clf_runner *runner =
        own_runner(flow->arena, flow->runner->context, &member->segment->model, &flow->options);
    adopt_job(flow, &runner->job);
    runner->workspace = flow->runner->workspace;
    runner->whole = flow->runner;
    runner->is_segment = true;
    runner->program_bundle = flow->runner->program_bundle;
    runner->job.options.tuning = flow->job->options.tuning;
    member->runner = runner;
}

static void find_plan(Flow *flow, Member *member, const Tensor *inputs) {
    clf_runner *runner = member->runner;
    for (int port = 0; port < member->segment->inputs.count; port++)
        runner->inputs[port] =
            dense_tensor(inputs[port].dtype, &inputs[port].shape, (void *)inputs[port].data);
    if (!runner_find_plan(runner)) {
        member->described = NULL;
        declare_inputs(flow, member, inputs, &runner->job);
    }
    runner_prepare(runner, flow->pass.progress, flow->pass.user);
}

static void call_on_device(Flow *flow, Member *member, const Tensor *inputs) {
    const Segment *segment = member->segment;
    if (!member->runner)
        create_runner(flow, member);
    find_plan(flow, member, inputs);
    clf_runner *runner = member->runner;
    Execution *execution = runner->current->execution;
    for (int port = 0; port < segment->inputs.count; port++)
        if (segment->inputs.items[port].passing == PASS_ELEMENTS)
            runner->inputs[port].buffer =
                cell_buffer(flow, cell_of(flow, segment->inputs.items[port].variable));
    for (int port = 0; port < segment->outputs.count; port++) {
        const Cell *cell = take_output(flow, member, runner->current->planned, execution->sizes, port);
        runner->outputs[port] = (clf_tensor){cell->tensor.dtype, cell->tensor.shape, .buffer = cell->buffer};
    }
    if (flow->pass.kind == PASS_DRY) {
        runner_warm_up(runner);
        return;
    }
    if (flow->pass.visit) {
        flow_wait(flow);
        flow->pass.visit(flow->pass.user, &(Visit){segment, .runner = runner, member->calls});
        runner_prepare(runner, NULL, NULL); /* Tuning drops plans. */
        execution = runner->current->execution;
        member->described = NULL;
    }
    PUSH(flow->arena, flow->pending, member);
    flow->is_busy = member->is_pending = true;
    execution_enqueue(execution,
                      &(Run){runner->context->queue, runner->inputs, runner->outputs, .may_replay = true});
    EACH(const Port, output, segment->outputs) /* So one wait brings all that the host will read. */
        if (output->passing == PASS_ELEMENTS && flow->program->variables.items[output->variable].is_read)
            cell_fetch(flow, cell_of(flow, output->variable));
}

static void call_assuming(Flow *flow, Member *member, int64_t assumed) {
    arena_release(flow->scratch);
    take_inputs(flow, member, assumed, member->inputs);
    (flow->runner ? call_on_device : plan_alone)(flow, member, member->inputs);
}

void call_segment(Flow *flow, Member *member) {
    if (member->is_pending)
        flow_wait(flow);
    Status status;
    CATCH(status, call_assuming(flow, member, TYPICAL_COUNT));
    if (status == STATUS_BAD_INPUT && flow->pass.kind == PASS_DRY && flow->has_assumed)
        call_assuming(flow, member, 1);
    else
        fail_again(status);
    member->calls++;
}

/* ---- On the host */

static Hash hash_tensor(Hash hash, const Tensor *tensor) {
    int kind[] = {(int)tensor->dtype, tensor->data != NULL};
    hash = hash_more(hash_more(hash, kind, sizeof kind), tensor->shape.dims,
                     (size_t)tensor->shape.rank * sizeof(int64_t));
    return hash_more(hash, tensor->data, tensor->data ? tensor_bytes(tensor) : 0);
}

static void work_out(Flow *flow, const Segment *segment, const Tensor *inputs, bool is_known) {
    const Model *model = &segment->model;
    for (int port = 0; port < model->inputs.count; port++)
        segment->declared[port] = (Declared){.dtype = inputs[port].dtype};
    Lowered lowered = lower_model(
        flow->scratch, &(LowerRequest){model, inputs, model->outputs.items, 1, .hosted = flow->job->hosted});
    const Prim *result = lowered.values[model->outputs.items[0]];
    Cell *cell = cell_of(flow, segment->outputs.items[0].variable);
    Shape shape = extents_now(&result->shape);
    cell_reset(cell, result->dtype, &shape);
    if (!is_known)
        return;
    ARRAY(Given) given = {0};
    for (int port = 0; port < model->inputs.count; port++)
        if (inputs[port].data && lowered.values[model->inputs.items[port]]->kind == PRIM_INPUT)
            PUSH(flow->scratch, given, (Given){lowered.values[model->inputs.items[port]], inputs[port]});
    Tensor value;
    evaluate(flow->scratch, &result, 1, given.items, given.count, &value);
    void *data = cell_reserve_host(flow, cell);
    for (int64_t i = 0; value.dtype != result->dtype && i < result->count.constant; i++)
        element_set_real(result->dtype, data, i, element_real(value.dtype, value.data, i));
    if (value.dtype == result->dtype && result->count.constant)
        memcpy(data, value.data, tensor_bytes(&value));
}

void evaluate_segment(Flow *flow, Member *member) {
    const Segment *segment = member->segment;
    Tensor *inputs = member->inputs;
    take_inputs(flow, member, 0, inputs);
    Hash hash = hash_string("inputs");
    bool is_known = true;
    for (int port = 0; port < segment->inputs.count; port++) {
        const Port *input = &segment->inputs.items[port];
        const void *data =
            input->passing == PASS_SHAPE ? "" : cell_read(flow, cell_of(flow, input->variable));
        is_known &= data != NULL;
        inputs[port].data = input->passing == PASS_ELEMENTS ? data : inputs[port].data;
        hash = hash_tensor(hash, &inputs[port]);
    }
    if (is_known && hash_equal(hash, member->evaluated))
        return;
    member->evaluated = (Hash){0};
    work_out(flow, segment, inputs, is_known);
    arena_release(flow->scratch);
    member->evaluated = is_known ? hash : (Hash){0};
}
