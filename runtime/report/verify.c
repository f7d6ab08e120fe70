#include "runtime/report/verify.h"

#include <math.h>

#include "base/json_writer.h"
#include "fusion/eval/evaluate.h"
#include "fusion/eval/evaluate_view.h"
#include "runtime/device/report_version.h"
#include "runtime/exec/explanation.h"
#include "runtime/runner/bundled.h"
#include "runtime/runner/prepare.h"
#include "runtime/runner/runner.h"
#include "runtime/runner/state.h"
#include "runtime/verify/agreement.h"
#include "runtime/verify/checklist.h"
#include "runtime/verify/output_check.h"

#define OUTPUTS_ONLY_NOTE                                                                                    \
    "Another version of clfuse planned this bundle, and what each of its kernels computes is no longer "     \
    "known. They were run together, and only the outputs were compared with the reference."

typedef struct Verifier {
    Arena *arena, *scratch;
    Execution *execution;
    Run run;
    Tensor *inputs; /* For each of the model's Values. */
    double tolerance;
    bool flushes_halves;
} Verifier;

/* A kernel's worst element; or if none is wrong, its first to overflow. */
typedef struct Finding {
    double error;
    bool overflows;
    const CheckedOutput *checked_output;
    int64_t at;
    double got, want;
} Finding;

/* ---- The device's values */

static void *read_buffer(Arena *arena, const Verifier *verifier, cl_mem buffer, size_t bytes) {
    void *data = arena_alloc(arena, bytes, 1);
    if (bytes)
        execution_read(verifier->execution, &verifier->run, buffer, data, bytes);
    return data;
}

static void *read_state(Arena *arena, clf_runner *runner, int state, cl_mem buffer, const Tensor *tensor) {
    clf_tensor dense =
        dense_tensor(tensor->dtype, &tensor->shape, arena_alloc(arena, tensor_bytes(tensor), 1));
    state_read(runner, state, buffer, &dense);
    return dense.data;
}

static void take_inputs(Verifier *verifier, clf_runner *runner) {
    const Model *model = runner->job.model;
    const Tensor *bound = runner_input_tensors(runner, verifier->arena);
    verifier->inputs = NEW_N(verifier->arena, Tensor, model->values.count);
    for (int port = 0; port < model->inputs.count; port++) {
        Tensor *input = &verifier->inputs[model->inputs.items[port]];
        *input = bound[port];
        int state = state_of_input(&runner->job.caches, port);
        if (state >= 0) {
            *input = runner->request[port];
            input->data =
                read_state(verifier->arena, runner, state, verifier->run.states[state].old->buffer, input);
        }
        if (runner->inputs[port].buffer)
            input->data =
                read_buffer(verifier->arena, verifier, runner->inputs[port].buffer, tensor_bytes(input));
    }
}

/* Without a plan, the graph as lowered tells. */
static bool rounds_to_halves(const Planned *planned) {
    return graph_rounds_to_halves(&planned->job->options,
                                  planned->plan ? planned->plan->rewritten->graph : planned->lowered.graph);
}

static bool rounds_to_bytes(const Planned *planned) {
    return graph_rounds_to_bytes(&planned->job->options, planned->lowered.graph);
}

/* The run that has just finished, with copies of its outputs. */
static FinishedRun take_outputs(const Verifier *verifier, clf_runner *runner, const Planned *planned) {
    const Execution *execution = verifier->execution;
    const ValueList *values = &planned->job->outputs;
    Prim **outputs = NEW_N(verifier->arena, Prim *, values->count);
    Tensor *results = NEW_N(verifier->arena, Tensor, values->count);
    for (int port = 0; port < values->count; port++) {
        outputs[port] = planned->lowered.values[values->items[port]];
        results[port] = executable_output(execution->executable, execution->sizes, port);
        size_t bytes = tensor_bytes(&results[port]);
        cl_mem buffer = bytes ? execution_buffer(execution, execution->output_memory[port]) : NULL;
        int state = state_of_output(&runner->job.caches, port);
        results[port].data = state >= 0 ? read_state(verifier->arena, runner, state, buffer, &results[port])
                                        : read_buffer(verifier->arena, verifier, buffer, bytes);
    }
    return (FinishedRun){planned->lowered.graph,
                         outputs,
                         values->count,
                         verifier->inputs,
                         results,
                         rounds_to_halves(planned),
                         verifier->flushes_halves,
                         rounds_to_bytes(planned)};
}

/* Gives the checked output a dense copy, in the dtype that it is stored as. */
static void read_checked_output(Verifier *verifier, CheckedOutput *checked_output) {
    Extent origin[MAX_RANK], strides[MAX_RANK];
    const Buffer *buffer = place_buffer(checked_output->place, origin);
    const Execution *execution = verifier->execution;
    Arena *raw = arena_child(verifier->scratch);
    View from = {buffer->dtype, extents_now(&checked_output->prim->shape),
                 read_buffer(raw, verifier,
                             execution_buffer(execution, execution->executable->memory_of[buffer->id]),
                             (size_t)extent_now(buffer_bytes(buffer)))};
    layout_strides(&buffer->layout, &buffer->prim->shape, strides);
    for (int axis = 0; axis < from.shape.rank; axis++) {
        from.strides[axis] = extent_now(strides[axis]);
        from.offset += extent_now(origin[axis]) * from.strides[axis];
    }
    checked_output->memory = arena_child(verifier->arena);
    View to = view_dense(
        from.dtype, &from.shape,
        arena_alloc(checked_output->memory, (size_t)shape_count(&from.shape), dtype_size(from.dtype)));
    view_copy(&to, &from);
    checked_output->tensor = (Tensor){to.dtype, to.shape, to.data};
    arena_release(raw);
}

static void release_if_spent(CheckedOutput *checked_output, int kernel) {
    if (checked_output && checked_output->last_use == kernel)
        arena_release(checked_output->memory);
}

/* ---- The reference */

static Tensor nudged(Arena *arena, const Tensor *tensor, double share) {
    int64_t count = shape_count(&tensor->shape);
    double typical = typical_size(tensor), *values = NEW_N(arena, double, count);
    for (int64_t at = 0; at < count; at++) {
        double value = element_real(tensor->dtype, tensor->data, at);
        values[at] = isfinite(value) ? value + share * (fabs(value) + typical) : value;
    }
    return (Tensor){F64, tensor->shape, values};
}

/* What the kernel should store, had each of its rounding-sensitive values been off by `nudge` of its size. */
static Tensor *reference(Verifier *verifier, const KernelCheck *check, double nudge) {
    Arena *arena = verifier->scratch;
    ARRAY(Given) given = {0};
    EACH(ReferenceInput, reference_input, check->reference_inputs)
        PUSH(arena, given,
             (Given){reference_input->prim, reference_input->checked_output
                                                ? reference_input->checked_output->tensor
                                                : verifier->inputs[reference_input->prim->input]});
    if (nudge != 0) {
        Tensor *values = NEW_N(arena, Tensor, check->rounding_sensitive.count);
        evaluate(arena, check->rounding_sensitive.items, check->rounding_sensitive.count, given.items,
                 given.count, values);
        for (int i = 0; i < check->rounding_sensitive.count; i++)
            PUSH(arena, given, (Given){check->rounding_sensitive.items[i], nudged(arena, &values[i], nudge)});
    }
    const Prim **roots = NEW_N(arena, const Prim *, check->stored.count);
    for (int i = 0; i < check->stored.count; i++)
        roots[i] = check->stored.items[i]->reference;
    Tensor *results = NEW_N(arena, Tensor, check->stored.count);
    evaluate(arena, roots, check->stored.count, given.items, given.count, results);
    return results;
}

/* ---- Judging */

enum { MOST_REFERENCES = 3 };

static void point_at(Finding *finding, const CheckedOutput *checked_output, const Tensor *want, int64_t at) {
    finding->checked_output = checked_output;
    finding->at = at;
    finding->got = element_real(checked_output->tensor.dtype, checked_output->tensor.data, at);
    finding->want = element_real(want->dtype, want->data, at);
}

static Finding judge(const Verifier *verifier, const KernelCheck *check, Tensor *const *references,
                     int count) {
    Finding worst = {0}, overflow = {0};
    for (int i = 0; i < check->stored.count; i++) {
        const CheckedOutput *checked_output = check->stored.items[i];
        Tensor want[MOST_REFERENCES];
        for (int j = 0; j < count; j++)
            want[j] = references[j][i];
        Agreement agreement = agreement_on_device(&checked_output->tensor, want, count, verifier->tolerance,
                                                  verifier->flushes_halves);
        if (!worst.checked_output || agreement.error > worst.error) {
            worst.error = agreement.error;
            point_at(&worst, checked_output, want, agreement.at);
        }
        if (!overflow.checked_output && agreement.overflow_at >= 0)
            point_at(&overflow, checked_output, want, agreement.overflow_at);
    }
    overflow.error = worst.error;
    overflow.overflows = worst.overflows = overflow.checked_output != NULL;
    return overflow.checked_output && worst.error <= 1 ? overflow : worst;
}

static Finding check_kernel(Verifier *verifier, const KernelCheck *check, int kernel) {
    execution_launch(verifier->execution, &verifier->run, kernel, 1);
    EACH(CheckedOutput *, checked_output, check->stored)
        read_checked_output(verifier, *checked_output);
    Tensor *references[MOST_REFERENCES] = {reference(verifier, check, 0)};
    Finding finding = judge(verifier, check, references, 1);
    if (finding.error > 1 && check->rounding_sensitive.count) {
        references[1] = reference(verifier, check, verifier->tolerance);
        references[2] = reference(verifier, check, -verifier->tolerance);
        finding = judge(verifier, check, references, MOST_REFERENCES);
    }
    EACH(CheckedOutput *, checked_output, check->completed)
        if ((*checked_output)->last_use > kernel)
            read_checked_output(verifier, *checked_output);
    EACH(CheckedOutput *, checked_output, check->stored)
        release_if_spent(*checked_output, kernel);
    EACH(ReferenceInput, reference_input, check->reference_inputs)
        release_if_spent(reference_input->checked_output, kernel);
    arena_release(verifier->scratch);
    return finding;
}

static void check_kernels(Verifier *verifier, const Plan *plan, Finding *findings) {
    const KernelCheck *checks = checklist_for(verifier->arena, plan);
    execution_upload(verifier->execution, &verifier->run);
    for (int i = 0; i < plan->kernels.count; i++)
        findings[i] = check_kernel(verifier, &checks[i], i);
}

/* ---- The report */

static void put_finding(JsonWriter *out, Explainer *explainer, const Kernel *kernel, const Finding *finding) {
    KernelFacts facts = explain_kernel(explainer, kernel);
    json_open_object(out, NULL, JSON_ONE_LINE);
    json_put_integer(out, "index", kernel->id);
    json_open_array(out, "labels", JSON_ONE_LINE);
    for (int i = 0; i < facts.nodes.count; i++)
        json_put_string(out, NULL, explain_node(explainer, facts.nodes.items[i]));
    json_close_array(out);
    json_put_bool(out, "ok", finding->error <= 1);
    json_put_bool(out, "overflow", finding->overflows);
    put_any_number(out, "error", finding->error);
    if (finding->checked_output)
        put_worst_element(out, explain_tensor(explainer, finding->checked_output->prim),
                          &finding->checked_output->tensor.shape, finding->at, finding->got, finding->want);
    json_close_object(out);
}

static void put_index(JsonWriter *out, const char *key, int index) {
    if (index < 0)
        json_put_string(out, key, NULL);
    else
        json_put_integer(out, key, index);
}

static const char *findings_json(Arena *arena, const Planned *planned, const Finding *findings,
                                 const FinishedRun *run, double tolerance) {
    int first_wrong = -1, first_overflow = -1, count = planned->plan ? planned->plan->kernels.count : 0;
    for (int i = count - 1; i >= 0; i--) {
        first_wrong = findings[i].error > 1 ? i : first_wrong;
        first_overflow = findings[i].overflows ? i : first_overflow;
    }
    /* A faulty kernel already explains the outputs, so the second evaluation is saved. */
    bool ok = first_wrong < 0 && first_overflow < 0;
    const OutputFinding *outputs = ok ? check_outputs(arena, run) : NULL;
    for (int port = 0; outputs && port < run->output_count; port++)
        ok &= !output_is_wrong(&outputs[port]);
    Explainer *explainer = count ? explainer_create(arena, planned) : NULL;
    JsonWriter *out = &(JsonWriter){.text = &(Text){.arena = arena}};
    json_open_object(out, NULL, JSON_LINES);
    json_put_integer(out, "clfuse", REPORT_VERSION);
    json_put_bool(out, "ok", ok);
    json_put_real(out, "tolerance", tolerance);
    json_put_bool(out, "plan_known", planned->plan != NULL);
    json_put_string(out, "note", planned->plan ? NULL : OUTPUTS_ONLY_NOTE);
    put_index(out, "first_wrong", first_wrong);
    put_index(out, "first_overflow", first_overflow);
    json_open_array(out, "kernels", JSON_LINES);
    for (int i = 0; i < count; i++)
        put_finding(out, explainer, planned->plan->kernels.items[i], &findings[i]);
    json_close_array(out);
    json_open_array(out, "outputs", JSON_LINES);
    for (int port = 0; outputs && port < run->output_count; port++)
        put_output_finding(out, planned->job->model->values.items[planned->job->outputs.items[port]].name,
                           &run->results[port].shape, &outputs[port]);
    json_close_array(out);
    json_close_object(out);
    return text_string(out->text);
}

const char *report_verify(Arena *arena, clf_runner *runner) {
    Run run = runner_begin(runner);
    run.may_replay = false;
    const Planned *planned = runner_recall_plan(runner, runner->current)
                                 ? runner->current->planned
                                 : job_lower(arena, &runner->job, runner_input_tensors(runner, arena));
    planned_bind(arena, planned, runner->request);
    Verifier verifier = {arena,
                         arena_child(arena),
                         runner->current->execution,
                         run,
                         .tolerance = kernel_tolerance(rounds_to_halves(planned), rounds_to_bytes(planned)),
                         .flushes_halves = !planned->job->options.device.has_half_denormals};
    execution_run(verifier.execution, &run); /* An index out of range is the input's fault: say so first. */
    take_inputs(&verifier, runner);
    FinishedRun finished = take_outputs(&verifier, runner, planned);
    if (!planned->plan)
        return findings_json(arena, planned, NULL, &finished, verifier.tolerance);
    Finding *findings = NEW_N(arena, Finding, planned->plan->kernels.count);
    Status status;
    CATCH(status, check_kernels(&verifier, planned->plan, findings));
    cl_int error = cl.Finish(run.queue); /* Nothing may still point at the caller's memory. */
    fail_again(status);
    check_cl(error, "finish a run");
    return findings_json(arena, planned, findings, &finished, verifier.tolerance);
}
