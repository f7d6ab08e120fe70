#include "runtime/flow/export.h"

#include "runtime/device/target.h"
#include "runtime/flow/flow.h"
#include "runtime/flow/machine.h"
#include "runtime/program/matrix_self_test.h"

typedef struct Exporting {
    Arena *arena;
    Export export;
    clf_options options; /* Without the option dim, which a runner of the bundle would lack. */
    Job job;
} Exporting;

/* The plans for assumed counts, and if every input has a value, those for the true ones. */
static void meet_plans(clf_runner *runner, void *unused) {
    (void)unused;
    flow_pass(runner->flow, (Pass){PASS_DRY});
    Status status; /* Values that were made up need not suit the model. */
    CATCH(status, flow_prepare(runner->flow, NULL, NULL));
    fail_again(status == STATUS_BAD_INPUT ? STATUS_OK : status);
    flow_prepare_other_counts(runner->flow, NULL, NULL);
}

static void list_plans(Exporting *exporting, const Tensor *inputs) {
    Export *export = &exporting->export;
    clf_runner *runner = own_runner(exporting->arena, export->context, export->model, &exporting->options);
    runner->job.hosted = exporting->job.hosted;
    for (int port = 0; port < export->model->inputs.count; port++)
        if (runner->job.needed[export->model->inputs.items[port]])
            runner->inputs[port] =
                dense_tensor(inputs[port].dtype, &inputs[port].shape, (void *)inputs[port].data);
    flow_attempt(runner, meet_plans, NULL);
    for (int i = 0; i < runner->flow->program->segments.count; i++) {
        const clf_runner *member = runner->flow->members[i].runner;
        for (int plan = 0; member && plan <= MAX_PLANS; plan++)
            if (member->plans[plan].execution)
                PUSH(exporting->arena, export->segments, member->plans[plan].planned);
    }
}

static void export_once(void *user) {
    Exporting *exporting = user;
    Export *export = &exporting->export;
    const Job *job = &exporting->job;
    const char *stop;
    if (flow_plan(exporting->arena, job, &exporting->options.values, export->inputs, (Pass){PASS_DRY},
                  &stop)) {
        if (job->options.device.kind == TARGET_FPGA)
            fail(STATUS_UNSUPPORTED, "%s: the host runs it in segments, and a board holds only one binary",
                 job->model->path);
        Tensor *inputs =
            arena_copy(exporting->arena, export->inputs, (size_t)job->model->inputs.count * sizeof *inputs);
        FreeAxes axes = job_free_axes(job);
        free_axes_complete(&axes, inputs);
        if (export->context && export->context->device->has_compiler)
            list_plans(exporting, inputs);
        for (int port = 0; port < job->model->inputs.count; port++)
            inputs[port].data = NULL;
        export->inputs = inputs;
        export->program = job;
    }
    bundle_write(exporting->arena, export);
}

void export_model(Arena *scratch, const Export *export) {
    export_check(export);
    Exporting exporting = {scratch, *export, {.values = *export->options}};
    Options *options = &exporting.options.values;
    options->gemm = GEMM_OPTION_TEMPLATE;
    DeviceFacts facts = export->context ? tested_facts(export->context, options)
                                        : target_facts(scratch, options->target, NULL);
    exporting.job = job_create(scratch, export->model, options, &facts);
    exporting.export.hosted = exporting.job.hosted;
    options->dim = NULL;
    job_attempt(&exporting.job, (Closure){export_once, &exporting});
}
