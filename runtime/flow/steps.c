/* Carries out the steps of a host program. A dry pass knows shapes but few values: it takes each count at its
 * bound, both sides of a branch whose condition it lacks, and a loop's body once. */
#include <string.h>

#include "base/integers.h"
#include "runtime/flow/machine.h"

/* Enough to meet the plans of a loop whose shapes grow. */
enum { REHEARSED_ITERATIONS = 3 };

static _Noreturn void fail_step(Flow *flow, const Step *step, Status status, const char *cause) {
    fail(status, "%s: %s: %s", flow->job->model->path, model_node_label(flow->scratch, step->node), cause);
}

static Cell *operand(Flow *flow, const Step *step, int index) {
    return cell_of(flow, step->operands.items[index]);
}

/* The bytes of a tensor from this axis on. */
static int64_t bytes_from(const Tensor *tensor, int axis) {
    if (dtype_is_packed(tensor->dtype))
        fail(STATUS_UNSUPPORTED,
             "a tensor of %s cannot be cut or stacked while the model runs; cast it to 8 bits",
             dtype_name(tensor->dtype));
    int64_t bytes = (int64_t)dtype_size(tensor->dtype);
    for (; axis < tensor->shape.rank; axis++)
        bytes *= tensor->shape.dims[axis];
    return bytes;
}

static int64_t rows_before(const Shape *shape, int axis) {
    int64_t count = 1;
    while (axis--)
        count *= shape->dims[axis];
    return count;
}

/* Leaves `value` alone if there is no such variable. Returns false if a dry pass does not know it. */
static bool read_single(Flow *flow, const Step *step, int variable, DType dtype, int64_t *value) {
    if (variable == NO_VALUE)
        return true;
    Cell *cell = cell_of(flow, variable);
    if (cell->tensor.dtype != dtype || shape_count(&cell->tensor.shape) != 1)
        fail_step(flow, step, STATUS_BAD_INPUT,
                  dtype == BOOL ? "the condition must be a single bool"
                                : "the trip count must be a single i64");
    const void *data = cell_read(flow, cell);
    *value = data ? element_integer(dtype, data, 0) : *value;
    flow->has_assumed |= !data;
    return data;
}

static void move_out(Flow *flow, const Step *step, int index, int variable) {
    if (index < step->results.count && step->results.items[index] != NO_VALUE)
        cell_swap(cell_of(flow, step->results.items[index]), cell_of(flow, variable));
}

static void trim(Flow *flow, const Step *step) {
    Cell *padded = operand(flow, step, 0), *count = operand(flow, step, 1);
    Cell *result = cell_of(flow, step->results.items[0]);
    if (count->tensor.shape.rank) { /* It needed no padding. */
        cell_swap(result, padded);
        return;
    }
    int axis = padded->padded_axis;
    int64_t bound = padded->tensor.shape.dims[axis], length = flow->pass.assumes_empty ? 0 : bound,
            pitch = bytes_from(&padded->tensor, axis);
    read_single(flow, step, step->operands.items[1], count->tensor.dtype, &length);
    REQUIRE(0 <= length && length <= bound);
    flow->has_met_count = true;
    flow->has_met_empty |= bound && !length;
    int64_t typical = padded->axes[axis].typical ? padded->axes[axis].typical : max64(bound, 1);
    note_free_axis(flow, &padded->axes[axis], typical, step->results.items[0], axis);
    padded->tensor.shape.dims[axis] = length;
    Rows rows = {rows_before(&padded->tensor.shape, axis), bytes_from(&padded->tensor, axis), pitch};
    rows.to_pitch = rows.bytes;
    cell_reset(result, padded->tensor.dtype, &padded->tensor.shape);
    memcpy(result->axes, padded->axes, sizeof result->axes);
    /* A result that is moved on must own its memory. Any other uses that of the padded tensor where it can,
     * so that the kernels keep their arguments. */
    if (rows.count == 1 && !flow->program->variables.items[step->results.items[0]].is_moved) {
        result->buffer = padded->buffer;
        return;
    }
    cell_reserve(flow, result);
    copy_rows(flow, result->buffer, padded->buffer, rows);
}

static void join(Flow *flow, const Step *step) {
    Cell *result = cell_of(flow, step->results.items[0]);
    const Tensor *first = &operand(flow, step, 0)->tensor;
    int64_t asked = attr_find(step->node, "axis")->integers[0], typical = 0, length = 0;
    if (asked < -first->shape.rank || asked >= first->shape.rank)
        fail_step(flow, step, STATUS_BAD_INPUT, "the axis is out of range");
    int axis = (int)(asked < 0 ? asked + first->shape.rank : asked);
    Shape shape = first->shape;
    memset(result->axes, 0, sizeof result->axes);
    for (int i = 0; i < step->operands.count; i++) {
        const Cell *part = operand(flow, step, i);
        length += shape.dims[axis] = part->tensor.shape.dims[axis];
        if (part->tensor.dtype != first->dtype || !shape_equal(&shape, &part->tensor.shape))
            fail_step(flow, step, STATUS_BAD_INPUT,
                      "the inputs must have one dtype, and differ only along the axis");
        for (int other = 0; other < shape.rank; other++)
            result->axes[other] = part->axes[other].typical ? part->axes[other] : result->axes[other];
        typical += TYPICAL_COUNT; /* The plan must not depend on which parts happen to be empty. */
    }
    shape.dims[axis] = length;
    cell_reset(result, first->dtype, &shape);
    note_free_axis(flow, &result->axes[axis], typical, step->results.items[0], axis);
    cell_reserve(flow, result);
    Rows rows = {rows_before(&shape, axis), .to_pitch = bytes_from(&result->tensor, axis)};
    for (int i = 0; i < step->operands.count; i++, rows.offset += rows.bytes) {
        rows.bytes = rows.from_pitch = bytes_from(&operand(flow, step, i)->tensor, axis);
        if (step->fills[i])
            fill_rows(flow, result->buffer, step->fills[i], rows);
        else
            copy_rows(flow, result->buffer, cell_buffer(flow, operand(flow, step, i)), rows);
    }
}

/* ---- Branches */

static void take_side(Flow *flow, const Step *step, const Block *block) {
    run_block(flow, block);
    for (int i = 0; i < block->outputs.count; i++)
        move_out(flow, step, i, block->outputs.items[i]);
}

static bool is_empty_result(Flow *flow, const Step *step) {
    EACH(const int, variable, step->results)
        if (*variable != NO_VALUE && tensor_bytes(&cell_of(flow, *variable)->tensor))
            return false;
    return true;
}

static void branch(Flow *flow, const Step *step) {
    int64_t truth = true;
    if (read_single(flow, step, step->operands.items[0], BOOL, &truth)) {
        take_side(flow, step, &step->blocks[!truth]);
        return;
    }
    /* One side may not suit these shapes. The rest of the pass goes on from the first that gives anything. */
    Status first, second;
    CATCH(first, take_side(flow, step, &step->blocks[0]));
    fail_again(first == STATUS_BAD_INPUT ? STATUS_OK : first);
    bool is_settled = first == STATUS_OK && !is_empty_result(flow, step);
    CATCH(second, is_settled ? run_block(flow, &step->blocks[1]) : take_side(flow, step, &step->blocks[1]));
    fail_again(second == STATUS_BAD_INPUT && first == STATUS_OK ? STATUS_OK : second);
}

/* ---- Loops */

/* Makes an element the last of the `count` in a stack. */
static void push(Flow *flow, const Step *step, Cell *stack, Cell *element, int64_t count) {
    const Shape *own = &element->tensor.shape;
    if (own->rank == MAX_USER_RANK)
        fail_step(flow, step, STATUS_UNSUPPORTED, "a stacked output has too many axes");
    Shape shape = {own->rank + 1, {stack->tensor.shape.dims[0]}};
    memcpy(shape.dims + 1, own->dims, (size_t)own->rank * sizeof *own->dims);
    bool is_first = count == 1 || flow->pass.kind == PASS_DRY;
    if (!is_first &&
        (stack->tensor.dtype != element->tensor.dtype || !shape_equal(&shape, &stack->tensor.shape)))
        fail_step(flow, step, STATUS_BAD_INPUT, "a stacked output must have one shape in every iteration");
    shape.dims[0] = count;
    int64_t bytes = bytes_from(&element->tensor, 0), kept = (count - 1) * bytes;
    if (!is_first && kept + bytes > stack->memory->bytes) {
        shape.dims[0] = kept + kept > flow->job->options.device.allocation_bytes / 2 ? count : 2 * count;
        cell_reset(flow->spare, element->tensor.dtype, &shape);
        cell_reserve(flow, flow->spare);
        copy_rows(flow, flow->spare->buffer, stack->buffer, (Rows){1, kept});
        cell_swap(stack, flow->spare);
        shape.dims[0] = count;
    }
    cell_reset(stack, element->tensor.dtype, &shape);
    memcpy(stack->axes + 1, element->axes, (size_t)own->rank * sizeof *stack->axes);
    cell_reserve(flow, stack);
    copy_rows(flow, stack->buffer, cell_buffer(flow, element), (Rows){1, bytes, .offset = kept});
}

static void check_cancelled(Flow *flow, const Step *step) {
    if (flow->pass.kind != PASS_DRY && runner_is_cancelled(flow->runner))
        fail_step(flow, step, STATUS_CANCELLED, "the run was cancelled");
}

static void loop(Flow *flow, const Step *step) {
    const Block *body = step->blocks;
    LoopForm form = loop_form(step->node);
    const int *carried = body->inputs.items + 1, *next = body->outputs.items + 1;
    int64_t trips = INT64_MAX, going = true, done = 0;
    read_single(flow, step, step->operands.items[0], I64, &trips);
    read_single(flow, step, step->operands.items[1], BOOL, &going);
    for (int i = 0; i < form.carried; i++)
        cell_copy(flow, cell_of(flow, carried[i]), operand(flow, step, 2 + i));
    while (going && done < trips) {
        flow_wait(flow);
        check_cancelled(flow, step);
        bool is_dry = flow->pass.kind == PASS_DRY;
        Cell *counter = cell_of(flow, body->inputs.items[0]);
        cell_reset(counter, I64, &(Shape){0});
        if (!is_dry)
            element_set_integer(I64, cell_reserve_host(flow, counter), 0, done);
        run_block(flow, body);
        read_single(flow, step, body->outputs.items[0], BOOL, &going);
        done = !is_dry ? done + 1 : trips <= INT32_MAX ? trips : TYPICAL_COUNT;
        for (int i = form.carried; i < step->results.count; i++)
            if (step->results.items[i] != NO_VALUE)
                push(flow, step, cell_of(flow, step->results.items[i]), cell_of(flow, next[i]), done);
        for (int i = 0; i < form.carried; i++)
            cell_swap(cell_of(flow, carried[i]), cell_of(flow, next[i]));
        if (is_dry || (flow->pass.kind == PASS_REHEARSAL && done == REHEARSED_ITERATIONS)) {
            flow->has_assumed |= going && done < trips;
            break;
        }
    }
    for (int i = 0; i < form.carried; i++)
        move_out(flow, step, i, carried[i]);
    for (int i = form.carried; i < step->results.count; i++) {
        if (step->results.items[i] == NO_VALUE)
            continue;
        Cell *stack = cell_of(flow, step->results.items[i]);
        Tensor empty = empty_stack(&form, i - form.carried);
        if (!done) {
            cell_reset(stack, empty.dtype, &empty.shape);
            memset(stack->axes, 0, sizeof stack->axes);
        }
        note_free_axis(flow, stack->axes, TYPICAL_COUNT, body->inputs.items[0], 0);
    }
}

void run_block(Flow *flow, const Block *block) {
    EACH(const Step, step, block->steps) {
        switch (step->kind) {
        case STEP_CALL: call_segment(flow, &flow->members[step->segment->index]); break;
        case STEP_EVALUATE: evaluate_segment(flow, &flow->members[step->segment->index]); break;
        case STEP_TRIM: trim(flow, step); break;
        case STEP_JOIN: join(flow, step); break;
        case STEP_BRANCH: branch(flow, step); break;
        case STEP_LOOP: loop(flow, step); break;
        }
    }
}
