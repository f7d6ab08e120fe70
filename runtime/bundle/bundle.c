/* What a bundle's writer, its reader and its runner must agree on. */
#include "runtime/bundle/bundle.h"

#include <string.h>

#include "base/integers.h"
#include "base/text.h"
#include "cl_templates/emit/specialise.h"
#include "runtime/bundle/source.h"
#include "runtime/device/target.h"
#include "runtime/exec/planning.h"

const char *const memory_kind_names[MEMORY_KIND_COUNT] = {
    [MEMORY_INPUT] = "input",     [MEMORY_OUTPUT] = "output", [MEMORY_CONSTANT] = "constant",
    [MEMORY_SCRATCH] = "scratch", [MEMORY_FAULTS] = "faults", [MEMORY_TABLE] = "table"};

/* An AMD board's binary holds "name:name_1" in 63 characters, which leaves 30 for a name. */
static const KernelSource *renamed(Arena *arena, const KernelSource *kernel, Hash prelude) {
    enum { LONGEST_NAME = 30, DIGITS = 16 };
    char digits[HASH_TEXT_SIZE];
    hash_text(hash_more(prelude, kernel->name, strlen(kernel->name)), digits);
    int stem = (int)min64((int64_t)strcspn(kernel->name, "_"), LONGEST_NAME - DIGITS - 1);
    KernelSource *made = NEW(arena, KernelSource);
    made->name = arena_format(arena, "%.*s_%.*s", stem, kernel->name, DIGITS, digits);
    made->source = arena_format(arena, "\n#define %s %s\n%s#undef %s\n", kernel->name, made->name,
                                kernel->source, kernel->name);
    return made;
}

Executable bundle_executable(Arena *arena, const Planned *planned) {
    Executable executable = *planned->executable;
    executable.launches.items =
        arena_copy(arena, executable.launches.items, (size_t)executable.launches.count * sizeof(Launch));
    if (!executable_uses_type(&executable, "long")) {
        Plan narrow = *planned->plan;
        narrow.options.device.has_int64 = false;
        executable.prelude = specialise_prelude(arena, &narrow);
    }
    Hash prelude = hash_string(executable.prelude);
    Table kernels = {.arena = arena};
    EACH(Launch, launch, executable.launches) {
        const KernelSource *kernel = table_get_name(&kernels, launch->kernel.name);
        kernel = kernel ? kernel : renamed(arena, &launch->kernel, prelude);
        table_put_name(&kernels, launch->kernel.name, kernel);
        launch->kernel = *kernel;
    }
    return executable;
}

const char *segment_key(Arena *arena, const Executable *executable) {
    Hash hash = hash_string(executable->exact ? "exact" : "");
    EACH(Launch, launch, executable->launches)
        hash = hash_more(hash, launch->kernel.name, strlen(launch->kernel.name) + 1);
    return hash_text(hash, arena_alloc(arena, HASH_TEXT_SIZE, 1));
}

/* ---- Limits */

DeviceFacts executable_needs(const Executable *executable, const int64_t *sizes, int64_t pointer_bytes) {
    DeviceFacts needs = {0};
    EACH(Memory, memory, executable->memories)
        needs.allocation_bytes = max64(needs.allocation_bytes, sizes[memory->bytes]);
    EACH(Launch, launch, executable->launches) {
        needs.work_group_size = max64(needs.work_group_size, launch->local_size);
        needs.argument_bytes = max64(needs.argument_bytes, launch->arguments.count * pointer_bytes);
        EACH(Binding, binding, launch->arguments)
            needs.image_texels = max64(needs.image_texels, sizes[binding->texels]);
    }
    return needs;
}

const char *unmet_need(Arena *arena, const DeviceFacts *needs, const DeviceFacts *facts) {
    if (needs->matrix_unit && (needs->matrix_unit != facts->matrix_unit || facts->emulates_matrix_unit))
        return arena_format(arena, "it needs a working matrix unit %s",
                            matrix_unit_info(needs->matrix_unit)->name);
    for (const FactField *field = fact_fields; field->key; field++) {
        long long needed = fact_value(needs, field), limit = fact_value(facts, field);
        if (field->is_limit && needed > limit)
            return field->is_flag ? arena_format(arena, "it needs %s", field->key)
                                  : arena_format(arena, "it needs %s of %lld, and the limit is %lld",
                                                 field->key, needed, limit);
    }
    return NULL;
}

/* ---- Shapes */

const char *bundle_shape_misfit(Arena *arena, const Bundle *bundle, const Tensor *inputs,
                                const DeviceFacts *facts) {
    const Executable *executable = &bundle->executable;
    EACH(const FreeAxis, axis, executable->program.axes) {
        long long extent = inputs[axis->input].shape.dims[axis->axis];
        if (extent < axis->low || extent > axis->high)
            return arena_format(arena, "it was made for \"%s\" from %lld to %lld, not %lld", axis->name,
                                (long long)axis->low, (long long)axis->high, extent);
    }
    int64_t *sizes = NEW_N(arena, int64_t, executable->program.instructions.count);
    SizeFlaw flaw = executable_size(executable, inputs, sizes);
    if (flaw.text)
        return flaw.list
                   ? arena_format(arena, "it is damaged at %s[%d]: %s", flaw.list, flaw.index, flaw.text)
                   : flaw.text;
    DeviceFacts needs = executable_needs(executable, sizes, facts->pointer_bytes);
    return unmet_need(
        arena, &(DeviceFacts){.allocation_bytes = needs.allocation_bytes, .image_texels = needs.image_texels},
        facts);
}

const char *bundle_shape_text(Arena *arena, const Bundle *bundle, int port) {
    const Shape *shape = &bundle->inputs[port].shape;
    const char *names[MAX_RANK] = {0};
    EACH(const FreeAxis, axis, bundle->executable.program.axes)
        if (axis->input == port)
            names[axis->axis] = axis->name;
    Text text = {.arena = arena};
    for (int axis = 0; axis < shape->rank; axis++)
        text_format(&text, "%s%s", axis ? ", " : "",
                    names[axis] ? names[axis] : arena_format(arena, "%lld", (long long)shape->dims[axis]));
    return arena_format(arena, "[%s]", text_string(&text));
}

/* ---- Options */

void bundle_lend_options(const Bundle *bundle, Options *options) {
    static const char *const keys[] = {"fusion", "precision", "exact", "disable_rule"};
    for (int i = 0; i < COUNT_OF(keys); i++)
        options_lend(&bundle->options, options, keys[i]);
}

const char *bundle_contrary_option(const Bundle *bundle, const Options *options) {
    const Options *own = &bundle->options;
    if (options->fusion != own->fusion)
        return "fusion";
    if (options->precision != own->precision)
        return "precision";
    if (options->exact != own->exact)
        return "exact";
    if (options->disable_rule &&
        (!own->disable_rule || strcmp(options->disable_rule, own->disable_rule) != 0))
        return "disable_rule";
    if (options->gemm == GEMM_OPTION_CLBLAST)
        return "gemm";
    return options->outputs ? "outputs" : options->state ? "state" : options->hint ? "hint" : NULL;
}

/* ---- The plan behind a bundle */

static bool same_launch(const Launch *a, const Launch *b) {
    bool same = strcmp(a->kernel.name, b->kernel.name) == 0 && a->arguments.count == b->arguments.count;
    for (int i = 0; same && i < a->arguments.count; i++)
        same = a->arguments.items[i].memory == b->arguments.items[i].memory;
    return same;
}

static bool same_executable(const Executable *a, const int64_t *sizes, const Bundle *bundle) {
    const Executable *b = &bundle->executable;
    bool same = a->launches.count == b->launches.count && a->memories.count == b->memories.count &&
                a->program.axes.count == b->program.axes.count &&
                a->program.guards.count == b->program.guards.count;
    for (int i = 0; same && i < a->launches.count; i++)
        same = same_launch(&a->launches.items[i], &b->launches.items[i]) &&
               sizes[a->launches.items[i].global_size] == bundle->sizes[b->launches.items[i].global_size];
    for (int i = 0; same && i < a->memories.count; i++)
        same = a->memories.items[i].kind == b->memories.items[i].kind &&
               sizes[a->memories.items[i].bytes] == bundle->sizes[b->memories.items[i].bytes];
    return same;
}

static void plan_again(Arena *arena, const Bundle *bundle, const Planned **planned, Executable *executable) {
    Job *job = NEW(arena, Job);
    *job = job_create(arena, bundle->model, &bundle->options, &bundle->facts);
    job->options.tuning = &bundle->tuning;
    job->pins_undeclared = true;
    job_serve_whole_ranges(job);
    EACH(const FreeAxis, axis, bundle->executable.program.axes)
        PUSH(arena, job->dimensions,
             (Dimension){axis_label(arena, bundle->model, axis->input, axis->axis), axis->low, axis->typical,
                         axis->high});
    *planned = job_plan(arena, job, bundle->inputs);
    *executable = bundle_executable(arena, *planned);
}

const Planned *bundle_recall_plan(Arena *arena, const Bundle *bundle, Executable *executable) {
    Arena *own = arena_child(arena);
    const Planned **planned = NEW(own, const Planned *);
    Executable *again = NEW(own, Executable);
    Status status;
    CATCH(status, plan_again(own, bundle, planned, again));
    if (status != STATUS_BAD_INPUT && status != STATUS_UNSUPPORTED)
        fail_again(status);
    if (status != STATUS_OK ||
        !same_executable(again, executable_sizes(own, again, bundle->inputs), bundle)) {
        arena_release(own);
        return NULL;
    }
    *executable = bundle->executable;
    executable->memory_of = again->memory_of;
    return *planned;
}
