#include "runtime/exec/run.h"

#include <string.h>

static void *staging_for(Execution *execution, int memory) {
    return allocation_staging(execution->slots[memory].own, execution_bytes(execution, memory));
}

static const clf_tensor *tensor_for(const Execution *execution, const Run *run, const Memory *memory) {
    if (execution->sizes[memory->bytes] == 0 || !memory_is_port(memory))
        return NULL;
    static const clf_tensor unbound;
    if (memory->state)
        return memory->kind == MEMORY_OUTPUT && run->downloads_states ? &unbound : NULL;
    return memory->kind == MEMORY_INPUT ? &run->inputs[memory->port] : &run->outputs[memory->port];
}

static void bind_callers(Execution *execution, int memory, cl_mem buffer) {
    Allocation *callers = execution->slots[memory].callers;
    if (callers->buffer != buffer || callers->bytes < execution_bytes(execution, memory))
        allocation_borrow(callers, buffer, execution_bytes(execution, memory));
    execution_bind(execution, memory, callers);
}

static void upload_input(Execution *execution, const Run *run, int at, const clf_tensor *tensor) {
    const Memory *memory = &execution->executable->memories.items[at];
    void *dense = tensor->is_dense ? tensor->data : staging_for(execution, at);
    if (!tensor->is_dense)
        tensor_gather(tensor, dense);
    require_32_bits(execution->executable, memory->dtype, dense, execution_bytes(execution, at));
    cl_event *event = command_log_add(execution->commands, "write an input", NULL);
    check_cl(cl.EnqueueWriteBuffer(run->queue, execution_buffer(execution, at), CL_FALSE, 0,
                                   (size_t)execution_bytes(execution, at), dense, 0, NULL, event),
             "write an input");
    if (run->timeline)
        timeline_note(run->timeline, &run->timeline->uploads, *event);
}

static void clear_faults(Execution *execution, cl_command_queue queue, int memory) {
    size_t bytes = (size_t)execution_bytes(execution, memory);
    memset(execution->faults, 0, bytes);
    check_cl(cl.EnqueueWriteBuffer(queue, execution_buffer(execution, memory), CL_FALSE, 0, bytes,
                                   execution->faults, 0, NULL,
                                   command_log_add(execution->commands, "write a buffer", NULL)),
             "write a buffer");
}

/* Nothing that an earlier run left when it failed may count against this one. */
static void begin_run(Execution *execution, const Run *run) {
    REQUIRE(execution->is_sized);
    command_log_clear(execution->commands);
    if (execution->may_hold_faults) /* If a kernel is aborted again, a plain launch will name it. */
        execution_drop_recording(execution);
    if (execution->tables->staging && !execution->tables_are_current)
        execution_write_tables(execution, run->queue);
    for (int at = 0; execution->may_hold_faults && at < execution->executable->memories.count; at++)
        if (execution->executable->memories.items[at].kind == MEMORY_FAULTS)
            clear_faults(execution, run->queue, at);
    execution->may_hold_faults = true;
    if (run->wait_count)
        check_cl(cl.EnqueueBarrierWithWaitList(run->queue, (cl_uint)run->wait_count, run->wait_for,
                                               command_log_add(execution->commands, "wait for events", NULL)),
                 "wait for events");
}

/* This comes after the inputs are written, since an input may lie in an output of the run before. */
static void unmap_outputs(Execution *execution, const Run *run) {
    for (int port = 0; port < execution->executable->outputs.count; port++)
        allocation_unmap(execution->slots[execution->output_memory[port]].own, run->queue,
                         execution->commands);
}

static void fill_with_zeros(Execution *execution, const Run *run, int memory) {
    static const char zero = 0;
    check_cl(cl.EnqueueFillBuffer(run->queue, execution_buffer(execution, memory), &zero, 1, 0,
                                  (size_t)execution_bytes(execution, memory), 0, NULL,
                                  command_log_add(execution->commands, "fill a buffer", NULL)),
             "fill a buffer");
}

static void bind_state(Execution *execution, const Run *run, int at) {
    const Memory *memory = &execution->executable->memories.items[at];
    const StateMemory *state = &run->states[memory->state - 1];
    if (memory->kind == MEMORY_INPUT || state->next) {
        execution_bind(execution, at, memory->kind == MEMORY_INPUT ? state->old : state->next);
        return;
    }
    execution_bind_own(execution, at);
    allocation_unmap(execution->slots[at].own, run->queue, execution->commands);
    if (memory->update == UPDATE_OVERWRITES)
        fill_with_zeros(execution, run, at);
    if (memory->update != UPDATE_APART && state->bytes)
        check_cl(cl.EnqueueCopyBuffer(run->queue, state->old->buffer, execution_buffer(execution, at), 0, 0,
                                      (size_t)state->bytes, 0, NULL,
                                      command_log_add(execution->commands, "copy a state", NULL)),
                 "copy a state");
}

void execution_upload(Execution *execution, const Run *run) {
    begin_run(execution, run);
    for (int at = 0; at < execution->executable->memories.count; at++) {
        const Memory *memory = &execution->executable->memories.items[at];
        const clf_tensor *tensor = tensor_for(execution, run, memory);
        if (memory->state && execution_bytes(execution, at))
            bind_state(execution, run, at);
        else if (tensor && tensor->buffer)
            bind_callers(execution, at, tensor->buffer);
        else if (tensor || memory->kind == MEMORY_SCRATCH)
            execution_bind_own(execution, at);
        if (tensor && !tensor->buffer && memory->kind == MEMORY_INPUT)
            upload_input(execution, run, at, tensor);
    }
    unmap_outputs(execution, run);
    if (execution->any_changed)
        execution_set_arguments(execution);
}

static cl_event launch_gemm(Execution *execution, const Run *run, const Launch *launch) {
    cl_mem operands[3];
    for (int i = 0; i < COUNT_OF(operands); i++)
        operands[i] = execution_buffer(execution, launch->arguments.items[i].memory);
    if (run->timeline) {
        cl_event *before = command_log_add(execution->commands, "mark the queue", NULL);
        check_cl(cl.EnqueueMarkerWithWaitList(run->queue, 0, NULL, before), "mark the queue");
        timeline_note(run->timeline, &run->timeline->before_library, *before);
    }
    cl_event *event = command_log_add(execution->commands, "run a product through CLBlast", NULL);
    clblast_gemm(run->queue, launch->gemm, operands, execution->library_scratch, event);
    return *event;
}

static KernelRange kernel_range(const Execution *execution, int index) {
    const Launch *launch = &execution->executable->launches.items[index];
    size_t size = (size_t)execution->sizes[launch->global_size], local = (size_t)launch->local_size;
    bool is_folded = execution->context->device->quirks->recompiles_wide_grids &&
                     (launch->kernel.callable.buffers ||
                      !register_is_fixed(&execution->executable->program, launch->global_size));
    return (KernelRange){
        execution->kernels[index], 1 + is_folded, {is_folded ? local : size, size / local}, {local, 1}};
}

static cl_event launch_kernel(Execution *execution, const Run *run, const Launch *launch, KernelRange range) {
    cl_event *event = command_log_add(execution->commands, "run kernel", launch->kernel.name);
    check_cl(cl.EnqueueNDRangeKernel(run->queue, range.kernel, range.axes, NULL, range.global, range.local, 0,
                                     NULL, event),
             "launch a kernel");
    return *event;
}

void execution_launch(Execution *execution, const Run *run, int first, int count) {
    int64_t interval = execution->context->facts.flush_interval;
    for (int i = first; i < first + count; i++) {
        const Launch *launch = &execution->executable->launches.items[i];
        cl_event event = launch->gemm ? launch_gemm(execution, run, launch)
                                      : launch_kernel(execution, run, launch, kernel_range(execution, i));
        if (run->timeline) {
            timeline_note(run->timeline, &run->timeline->launches, event);
            while (run->timeline->before_library.count < run->timeline->launches.count)
                PUSH(run->timeline->arena, run->timeline->before_library, NULL);
        }
        if (interval && (i + 1) % interval == 0) /* Lets a phone's display have its turn. */
            check_cl(cl.Flush(run->queue), "flush the queue");
    }
}

static void record(Execution *execution) {
    int count = execution->executable->launches.count;
    KernelRange *ranges = NEW_N(execution->recorded, KernelRange, count);
    for (int i = 0; i < count; i++)
        ranges[i] = kernel_range(execution, i);
    execution->recording = recording_create(execution->recorded, execution->context, ranges, count);
    if (!execution->recording)
        execution_drop_recording(execution);
}

/* False if the launches are still to be made. A replay that stops halfway does no harm, since kernels never
 * write to inputs. Two requests in a row often have one shape by chance, so only the third is recorded. */
static bool replay(Execution *execution, const Run *run) {
    enum { PLAIN_RUNS = 2 };
    if (!execution->may_record || !run->may_replay || run->timeline)
        return false;
    if (execution->equal_runs < PLAIN_RUNS) {
        execution->equal_runs++;
        return false;
    }
    if (!execution->recording)
        record(execution);
    execution->may_record =
        execution->recording && recording_replay(execution->recording, execution->commands);
    return execution->may_record;
}

static cl_event read_memory(Execution *execution, const Run *run, int at, void *dense) {
    cl_event *event = command_log_add(execution->commands, "read an output", NULL);
    check_cl(cl.EnqueueReadBuffer(run->queue, execution_buffer(execution, at), CL_FALSE, 0,
                                  (size_t)execution_bytes(execution, at), dense, 0, NULL, event),
             "read an output");
    return *event;
}

static cl_event download_output(Execution *execution, const Run *run, int at, const clf_tensor *tensor) {
    Allocation *own = execution->slots[at].own;
    if (tensor->data && tensor->is_dense)
        return read_memory(execution, run, at, tensor->data);
    return own->is_mappable
               ? allocation_map(own, run->queue, execution_bytes(execution, at), execution->commands)
               : read_memory(execution, run, at, staging_for(execution, at));
}

void execution_download(Execution *execution, const Run *run) {
    for (int at = 0; at < execution->executable->memories.count; at++) {
        const Memory *memory = &execution->executable->memories.items[at];
        const clf_tensor *tensor = memory->kind == MEMORY_OUTPUT ? tensor_for(execution, run, memory) : NULL;
        if (memory->kind != MEMORY_FAULTS && (!tensor || tensor->buffer))
            continue;
        cl_event event = tensor ? download_output(execution, run, at, tensor)
                                : read_memory(execution, run, at, execution->faults);
        if (run->timeline)
            timeline_note(run->timeline, &run->timeline->downloads, event);
    }
}

void execution_read(Execution *execution, const Run *run, cl_mem buffer, void *data, size_t bytes) {
    check_cl(cl.EnqueueReadBuffer(run->queue, buffer, CL_TRUE, 0, bytes, data, 0, NULL,
                                  command_log_add(execution->commands, "read a buffer", NULL)),
             "read a buffer");
    command_log_wait(execution->commands);
}

static void end_run(Execution *execution) {
    command_log_wait(execution->commands);
    execution->tables_are_current = true;
    for (int at = 0; at < execution->executable->memories.count; at++)
        allocation_settle(execution->slots[at].own);
    if (!execution->has_run) {
        programs_after_first_run(execution->context->programs);
        trim_heap(); /* The planner and the driver's compiler have finished. */
    }
    execution->has_run = true;
}

static _Noreturn void report_fault(const Execution *execution, const FaultMessage *fault) {
    long long extent = execution->sizes[fault->extent];
    if (fault->extent)
        fail(STATUS_BAD_INPUT, "%s [%lld, %lld]", fault->text, -extent, extent - 1);
    fail(STATUS_BAD_INPUT, "%s", fault->text);
}

void execution_collect(Execution *execution, const Run *run) {
    end_run(execution);
    for (int i = 0; i < execution->executable->faults.count; i++)
        if (execution->faults[i])
            report_fault(execution, &execution->executable->faults.items[i]);
    execution->may_hold_faults = false;
    for (int at = 0; at < execution->executable->memories.count; at++) {
        const Memory *memory = &execution->executable->memories.items[at];
        const clf_tensor *tensor = tensor_for(execution, run, memory);
        if (memory->kind == MEMORY_OUTPUT && tensor && tensor->data && !tensor->is_dense)
            tensor_scatter(tensor, staging_for(execution, at));
    }
}

static void enqueue_all(Execution *execution, const Run *run) {
    execution_upload(execution, run);
    if (!replay(execution, run))
        execution_launch(execution, run, 0, execution->executable->launches.count);
    execution_download(execution, run);
}

void execution_enqueue(Execution *execution, const Run *run) {
    Status status;
    CATCH(status, enqueue_all(execution, run));
    if (status != STATUS_OK)
        finish_flushed(run->queue); /* What was enqueued still points at the caller's memory. */
    fail_again(status);
}

void execution_run(Execution *execution, const Run *run) {
    double start = run->timeline ? clock_seconds() : 0;
    execution_enqueue(execution, run);
    check_cl((execution->context->facts.flush_interval ? finish_flushed : cl.Finish)(run->queue),
             "finish a run");
    double seconds = run->timeline ? clock_seconds() - start : 0;
    execution_collect(execution, run);
    if (run->timeline)
        run->timeline->tick_nanoseconds =
            tick_nanoseconds(execution->context->device->quirks, &run->timeline->launches, seconds);
}

static void enqueue_on_zeros(Execution *execution, const Run *run) {
    begin_run(execution, run);
    unmap_outputs(execution, run);
    for (int at = 0; at < execution->executable->memories.count; at++) {
        size_t bytes = (size_t)execution_bytes(execution, at);
        if (bytes)
            execution_bind_own(execution, at);
        const Memory *memory = &execution->executable->memories.items[at];
        if (bytes && (memory->kind == MEMORY_INPUT || memory->update != UPDATE_APART))
            fill_with_zeros(execution, run, at);
    }
    execution_set_arguments(execution);
    execution_launch(execution, run, 0, execution->executable->launches.count);
}

void execution_warm_up(Execution *execution) {
    Run run = {execution->context->queue};
    Status status;
    CATCH(status, enqueue_on_zeros(execution, &run));
    cl_int error = finish_flushed(run.queue);
    fail_again(status);
    check_cl(error, "finish a run");
    end_run(execution);
}

void execution_forget(Execution *execution, cl_mem buffer) {
    for (MemorySlot *slot = execution->slots; slot < execution->slots + execution->executable->memories.count;
         slot++)
        if (slot->callers && slot->callers->buffer == buffer) {
            execution_drop_recording(execution); /* It may hold a reference to the buffer. */
            allocation_borrow(slot->callers, NULL, 0);
        }
}

clf_tensor execution_output(Execution *execution, int port) {
    Tensor output = executable_output(execution->executable, execution->sizes, port);
    return dense_tensor(output.dtype, &output.shape, staging_for(execution, execution->output_memory[port]));
}
