#include <stdio.h>
#include <string.h>

#include "runtime/flow/machine.h"

Cell *cell_create(Flow *flow) {
    Cell *cell = NEW(flow->lasting, Cell);
    cell->memory = allocation_create(flow->lasting, flow->runner ? flow->runner->context : NULL);
    cell->memory->grows_ahead = true;
    cell->host = arena_child(flow->lasting);
    return cell;
}

Cell *cell_of(Flow *flow, int variable) {
    if (!flow->cells[variable])
        flow->cells[variable] = cell_create(flow);
    return flow->cells[variable];
}

void cell_swap(Cell *a, Cell *b) {
    Cell old = *a;
    *a = *b;
    *b = old;
}

void cell_reset(Cell *cell, DType dtype, const Shape *shape) {
    cell->tensor = (Tensor){dtype, *shape};
    cell->buffer = NULL;
}

void note_free_axis(const Flow *flow, AxisNote *note, int64_t typical, int variable, int axis) {
    enum { LONGEST = 20 };
    const char *name = flow->program->variables.items[variable].name;
    name += strlen(name) > LONGEST ? strlen(name) - LONGEST : 0; /* Exporters' names differ at their ends. */
    while ((*name & 0xC0) == 0x80)
        name++;
    note->typical = typical;
    snprintf(note->name, sizeof note->name, "%s#%d[%d]", name, variable, axis);
}

/* ---- The queue */

cl_event *flow_command(Flow *flow, const char *action) {
    flow->is_busy = true;
    return command_log_add(flow->commands, action, NULL);
}

void flow_wait(Flow *flow) {
    if (!flow->is_busy)
        return;
    clf_context *context = flow->runner->context;
    check_cl((context->facts.flush_interval ? finish_flushed : cl.Finish)(context->queue), "finish a run");
    EACH(Member *, member, flow->pending) {
        const clf_runner *runner = (*member)->runner;
        execution_collect(runner->current->execution,
                          &(Run){context->queue, runner->inputs, runner->outputs});
        (*member)->is_pending = false;
    }
    command_log_wait(flow->commands);
    flow->pending.count = 0;
    flow->is_busy = false;
    flow->waits++;
}

void members_forget(Flow *flow, cl_mem buffer) {
    for (int i = 0; flow->members && i < flow->program->segments.count; i++)
        if (flow->members[i].runner)
            runner_forget(flow->members[i].runner, buffer);
}

/* ---- Memory */

void cell_reserve(Flow *flow, Cell *cell) {
    int64_t bytes = (int64_t)tensor_bytes(&cell->tensor);
    if (flow->pass.kind == PASS_DRY || !bytes)
        return;
    if (bytes > cell->memory->bytes && cell->memory->buffer) {
        flow_wait(flow);
        members_forget(flow, cell->memory->buffer);
    }
    allocation_reserve(cell->memory, CL_MEM_READ_WRITE, bytes);
    cell->buffer = cell->memory->buffer;
}

void *cell_reserve_host(Flow *flow, Cell *cell) {
    size_t bytes = tensor_bytes(&cell->tensor);
    if (bytes > cell->host_bytes || !cell->host_data) {
        if (cell->host_data)
            flow_wait(flow);
        cell->host_data = NULL;
        arena_release(cell->host);
        cell->host_bytes = bytes + bytes / 2;
        cell->host_data = arena_alloc(cell->host, cell->host_bytes, 1);
    }
    cell->arrival = 0;
    cell->tensor.data = cell->host_data;
    return cell->host_data;
}

void cell_borrow(Flow *flow, Cell *cell, const clf_tensor *tensor) {
    cell_reset(cell, tensor->dtype, &tensor->shape);
    cell->buffer = flow->pass.kind == PASS_DRY ? NULL : tensor->buffer;
    cell->tensor.data = tensor->data;
    cell->arrival = 0;
    if (tensor->data && !tensor->is_dense)
        tensor_gather(tensor, cell_reserve_host(flow, cell));
}

cl_mem cell_buffer(Flow *flow, Cell *cell) {
    size_t bytes = tensor_bytes(&cell->tensor);
    if (cell->buffer || !bytes || flow->pass.kind == PASS_DRY)
        return bytes ? cell->buffer : NULL;
    REQUIRE(cell->tensor.data);
    require_32_bits(&(Executable){.narrows_i64 = !flow->job->options.device.has_int64}, cell->tensor.dtype,
                    cell->tensor.data, (int64_t)bytes);
    cell_reserve(flow, cell);
    check_cl(cl.EnqueueWriteBuffer(flow->runner->context->queue, cell->buffer, CL_FALSE, 0, bytes,
                                   cell->tensor.data, 0, NULL, flow_command(flow, "write an input")),
             "write an input");
    return cell->buffer;
}

void cell_fetch(Flow *flow, Cell *cell) {
    size_t bytes = tensor_bytes(&cell->tensor);
    if (cell->tensor.data || (bytes && !cell->buffer))
        return;
    void *data = cell_reserve_host(flow, cell);
    if (!bytes)
        return;
    check_cl(cl.EnqueueReadBuffer(flow->runner->context->queue, cell->buffer, CL_FALSE, 0, bytes, data, 0,
                                  NULL, flow_command(flow, "read a tensor")),
             "read a tensor");
    cell->arrival = flow->waits + 1;
}

const void *cell_read(Flow *flow, Cell *cell) {
    cell_fetch(flow, cell);
    if (cell->arrival > flow->waits)
        flow_wait(flow);
    return cell->tensor.data;
}

void copy_rows(Flow *flow, cl_mem to, cl_mem from, Rows rows) {
    if (!to || !from || !rows.count || !rows.bytes)
        return;
    cl_command_queue queue = flow->runner->context->queue;
    cl_event *event = flow_command(flow, "copy a tensor");
    size_t none[3] = {0}, start[3] = {(size_t)rows.offset},
           region[3] = {(size_t)rows.bytes, (size_t)rows.count, 1};
    check_cl(rows.count == 1
                 ? cl.EnqueueCopyBuffer(queue, from, to, 0, start[0], region[0], 0, NULL, event)
                 : cl.EnqueueCopyBufferRect(queue, from, to, none, start, region, (size_t)rows.from_pitch, 0,
                                            (size_t)rows.to_pitch, 0, 0, NULL, event),
             "copy a tensor");
}

void fill_rows(Flow *flow, cl_mem to, const Tensor *value, Rows rows) {
    for (int64_t row = 0; to && rows.bytes && row < rows.count; row++)
        check_cl(cl.EnqueueFillBuffer(flow->runner->context->queue, to, value->data, dtype_size(value->dtype),
                                      (size_t)(rows.offset + row * rows.to_pitch), (size_t)rows.bytes, 0,
                                      NULL, flow_command(flow, "fill a tensor")),
                 "fill a tensor");
}

void cell_copy(Flow *flow, Cell *to, Cell *from) {
    cell_reset(to, from->tensor.dtype, &from->tensor.shape);
    memcpy(to->axes, from->axes, sizeof to->axes);
    cell_reserve(flow, to);
    copy_rows(flow, to->buffer, cell_buffer(flow, from), (Rows){1, (int64_t)tensor_bytes(&to->tensor)});
}
