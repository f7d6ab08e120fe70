#include "runtime/runner/bundled.h"

#include <string.h>

static const char *input_misfit(clf_runner *runner) {
    const Model *model = runner->job.model;
    int port = runner_differing_input(runner, &runner->bundle->executable, runner->bundle->inputs);
    if (port < 0)
        return bundle_shape_misfit(runner->scratch, runner->bundle, runner->request,
                                   &runner->job.options.device);
    const Tensor *own = &runner->bundle->inputs[port];
    return arena_format(runner->scratch, "it was made for %sinput \"%s\" of %s%s",
                        own->data ? "one value of " : "", model->values.items[model->inputs.items[port]].name,
                        dtype_name(own->dtype), bundle_shape_text(runner->scratch, runner->bundle, port));
}

/* Why the bundle's executable will not serve, as far as can be told before it is loaded; or NULL. */
static const char *misfit(clf_runner *runner) {
    const Bundle *bundle = runner->bundle;
    const clf_context *context = runner->context;
    if (runner->share.count)
        return "it was made for one device";
    if (runner->own_model)
        return "it was made with the default value of an input that is now bound";
    const char *option = bundle_contrary_option(bundle, &runner->options);
    if (!option && context->options.target && context->facts.kind != bundle->facts.kind)
        option = "target";
    if (option)
        return arena_format(runner->scratch, "it was made with another value of the option \"%s\"", option);
    const char *unmet = unmet_need(runner->scratch, &bundle->needs, &runner->job.options.device);
    return unmet ? unmet : input_misfit(runner);
}

/* Returns only if the device can make up for it by compiling, and the user has not insisted on a binary. */
static void give_up(const clf_runner *runner, const char *reason, const char *remedy) {
    const Device *device = runner->context->device;
    const char *folder = (runner->bundle ? runner->bundle : runner->program_bundle)->folder;
    if (runner->options.binary)
        fail(STATUS_STALE, "%s: cannot run with %s: %s", folder, runner->options.binary, reason);
    if (!device->has_compiler)
        fail(STATUS_STALE, "%s: %s; and %s has no compiler", folder, reason, device->name);
    options_warn(&runner->options, "%s: %s; %s", folder, reason, remedy);
}

static void create(clf_runner *runner, Prepared *prepared, ExecutionRequest request, Bytes binary) {
    request.executable = arena_copy(&prepared->arena, &runner->bundle->executable, sizeof(Executable));
    request.binary = binary;
    prepared->execution = execution_create(&prepared->arena, runner->context, &request);
}

static void create_from_binary(clf_runner *runner, Prepared *prepared, const ExecutionRequest *request) {
    const Bundle *bundle = runner->bundle;
    const Device *device = runner->context->device;
    const char *given = runner->options.binary;
    Bytes binary = given ? file_map(runner->scratch, given) : bundle->binary;
    char identity[HASH_TEXT_SIZE];
    if (binary.size == 0)
        fail(STATUS_STALE, "%s",
             given ? "the binary is empty"
                   : "it holds no binary: build one, and name it in the option \"binary\"");
    /* Drivers have been known to take another version's binary, and then misbehave. */
    if (!given && strcmp(bundle->built_for, hash_text(device->identity, identity)) != 0)
        fail(STATUS_STALE, "its binary was built for another device or driver");
    create(runner, prepared, *request, binary);
}

static void create_execution(clf_runner *runner, Prepared *prepared, const ExecutionRequest *request) {
    const Bundle *bundle = runner->bundle;
    bool has_binary = runner->options.binary || bundle->binary.size;
    if (bundle->executable.launches.count && (has_binary || !runner->context->device->has_compiler)) {
        Status status;
        CATCH(status, create_from_binary(runner, prepared, request));
        if (status != STATUS_STALE) {
            fail_again(status);
            return;
        }
        give_up(runner, last_error(), "compiling its source");
        arena_release(&prepared->arena);
    }
    create(runner, prepared, *request, (Bytes){0});
}

bool runner_load_bundle(clf_runner *runner, Prepared *prepared, const ExecutionRequest *request) {
    const char *reason = misfit(runner);
    if (!reason) {
        create_execution(runner, prepared, request);
        file_evict(runner->bundle->weights);
        int64_t limit = execution_group_limit(prepared->execution);
        if (!limit) {
            prepared->planned = arena_copy(&prepared->arena, &(Planned){&runner->job, runner->bundle->inputs},
                                           sizeof(Planned));
            return true;
        }
        runner->job.options.device.work_group_size = limit;
        reason = "one of its kernels cannot have so large a work-group here";
        prepared->execution = NULL;
        arena_release(&prepared->arena);
    }
    job_check_inputs(runner->scratch, &runner->job, runner->request);
    give_up(runner, reason, "planning anew");
    return false;
}

static void create_segment(clf_runner *runner, Prepared *prepared, ExecutionRequest *request) {
    const Bundle *bundle = runner->program_bundle;
    Executable executable = bundle_executable(&prepared->arena, prepared->planned);
    const Bytes *binary = table_get_name(&bundle->segments, segment_key(runner->scratch, &executable));
    char identity[HASH_TEXT_SIZE];
    const char *option = bundle_contrary_option(bundle, &runner->options);
    if (!binary && option)
        fail(STATUS_STALE, "it was made with another value of the option \"%s\"", option);
    if (!binary)
        fail(STATUS_STALE, "it holds no binary for a segment of this run");
    if (strcmp(bundle->built_for, hash_text(runner->context->device->identity, identity)) != 0)
        fail(STATUS_STALE, "its binary was built for another device or driver");
    request->executable = arena_copy(&prepared->arena, &executable, sizeof executable);
    request->binary = *binary;
    prepared->execution = execution_create(&prepared->arena, runner->context, request);
}

bool runner_load_segment(clf_runner *runner, Prepared *prepared, ExecutionRequest request) {
    if (!runner->program_bundle || !prepared->planned->executable->launches.count ||
        (!runner->program_bundle->binary.size && runner->context->device->has_compiler))
        return false;
    Status status;
    CATCH(status, create_segment(runner, prepared, &request));
    fail_again(status == STATUS_STALE ? STATUS_OK : status);
    clf_runner *whole = runner->whole ? runner->whole : runner;
    if (status == STATUS_STALE && !whole->has_missed_binary) {
        give_up(runner, last_error(), "compiling");
        whole->has_missed_binary = true;
    }
    return status == STATUS_OK;
}

bool runner_suits_bundle(clf_runner *runner) {
    return runner->bundle && !misfit(runner);
}

bool runner_recall_plan(clf_runner *runner, Prepared *prepared) {
    if (prepared->planned->plan)
        return true;
    Executable *executable = NEW(&prepared->arena, Executable);
    const Planned *recalled = bundle_recall_plan(&prepared->arena, runner->bundle, executable);
    if (!recalled)
        return false;
    prepared->planned = recalled;
    prepared->execution->executable = executable;
    return true;
}
