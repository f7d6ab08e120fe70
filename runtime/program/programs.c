#include "runtime/program/programs.h"

#include <string.h>

#include "base/integers.h"
#include "base/shared.h"
#include "base/table.h"
#include "base/text.h"
#include "cl_templates/emit/specialise.h"
#include "runtime/program/compile.h"
#include "runtime/program/disk_cache.h"
#include "runtime/program/dispatcher.h"

/* Each program has a fixed cost, but progress is seen, and cancelling heard, only between programs. */
enum { KERNELS_PER_PROGRAM = 64 };

/* How a kernel of a program is launched. */
typedef struct Entry {
    bool is_dispatched;
    int number; /* In the dispatcher. */
} Entry;

typedef struct Program {
    Shared shared; /* For its arena alone: `users` counts under the owner's lock. */
    Programs *owner;
    struct Program *next;
    int users;

    Hash flavour; /* Of the flags and the prelude, or of a binary that was given. */
    Table names;  /* From its kernels' names to their Entry; empty for a given binary, which holds all. */
    Dispatcher dispatcher;
    cl_program built;
    Hash disk_key;
    bool saves_after_run;
} Program;

struct Programs {
    cl_context context;
    const Device *device;
    const Options *options;
    Lock building; /* Held over a build, so that two threads do not compile the same kernel. Taken first. */
    Lock lock;     /* Guards the list, and each program's `users` and `saves_after_run`. */
    Program *list; /* The most recently used first. */
};

/* Compiler flags that would change all of a program, so the kernels that need them get programs of their own.
 */
enum { NEEDS_ROUNDING = 1, NEEDS_SUB_GROUPS = 2, SETS_OF_NEEDS = 4 };

/* Those kernels of a request that are compiled with the same flags, while they are being made. */
typedef struct KernelBatch {
    Programs *programs;
    const KernelRequest *request;
    Arena *arena, *scratch;
    unsigned needs;
    const char *flags;
    Hash flavour;
    Closure *meanwhile;          /* The request's, which is cleared once it has been run. */
    cl_kernel *kernels;          /* NULL until found. */
    ARRAY(KernelSource) missing; /* Each name once. */
} KernelBatch;

/* ---- The list of programs */

static void release_all(void *resource) {
    Programs *programs = resource;
    for (Program *program; (program = programs->list) != NULL;) {
        programs->list = program->next;
        shared_release(&program->shared);
    }
}

Programs *programs_create(Arena *arena, cl_context context, const Device *device, const Options *options) {
    Programs *programs = NEW(arena, Programs);
    *programs = (Programs){context, device, options};
    arena_defer(arena, release_all, programs);
    return programs;
}

/* Moves a program to the front, and takes out the oldest idle one if there are too many. */
static Program *reorder(Programs *programs, Program *used) {
    Program **link = &programs->list;
    while (*link != used)
        link = &(*link)->next;
    *link = used->next;
    used->next = programs->list;
    programs->list = used;
    int idle = 0;
    for (link = &programs->list; *link; link = &(*link)->next) {
        Program *program = *link;
        if (program->users == 0 && ++idle > MAX_IDLE_PROGRAMS) {
            *link = program->next;
            return program;
        }
    }
    return NULL;
}

static void let_go(void *resource) {
    Program *program = resource;
    Programs *programs = program->owner;
    lock_acquire(&programs->lock);
    Program *dropped = --program->users == 0 ? reorder(programs, program) : NULL;
    lock_release(&programs->lock);
    if (dropped)
        shared_release(&dropped->shared);
}

/* The program with this kernel, held for as long as the batch's arena lives; or NULL. */
static Program *hold_program_with(const KernelBatch *batch, const char *name) {
    lock_acquire(&batch->programs->lock);
    Program *program = batch->programs->list;
    while (program && !(hash_equal(program->flavour, batch->flavour) &&
                        (program->names.count == 0 || table_get_name(&program->names, name))))
        program = program->next;
    if (program)
        program->users++;
    lock_release(&batch->programs->lock);
    if (program)
        arena_defer(batch->arena, let_go, program);
    return program;
}

/* ---- The disk cache */

static void save_binary(Arena *scratch, const Program *program) {
    disk_cache_write(program->owner->options, program->disk_key, program_binary(scratch, program->built),
                     DISK_CACHE_BYTES);
}

static void save(const Program *program) {
    Arena scratch = {0};
    Status status;
    CATCH(status, save_binary(&scratch, program));
    arena_release(&scratch);
    if (status != STATUS_OK)
        options_warn(program->owner->options, "a program was not cached: %s", last_error());
}

/* Asking a late compiler for a binary doubles a cold start, and its own cache mostly makes ours needless. So
 * a slow build leaves only an empty entry; a second one shows that its cache does not last, and is saved. */
static void remember(Program *program, double build_seconds, bool seen_before) {
    const Programs *programs = program->owner;
    const Quirks *quirks = programs->device->quirks;
    if (!programs->options->cache_dir || build_seconds < quirks->cached_build_seconds)
        return;
    if (!quirks->compiles_late)
        save(program);
    else if (seen_before)
        program->saves_after_run = true;
    else
        disk_cache_write(programs->options, program->disk_key, (Bytes){0}, DISK_CACHE_BYTES);
}

static Program *hold_unsaved(Programs *programs) {
    lock_acquire(&programs->lock);
    Program *program = programs->list;
    while (program && !program->saves_after_run)
        program = program->next;
    if (program) {
        program->saves_after_run = false;
        program->users++;
    }
    lock_release(&programs->lock);
    return program;
}

void programs_after_first_run(Programs *programs) {
    for (Program *program; (program = hold_unsaved(programs)) != NULL; let_go(program))
        save(program);
}

static bool load_cached(Program *program, const KernelBatch *batch, Bytes binary) {
    const Programs *programs = batch->programs;
    Status status;
    CATCH(status, program->built = load_binary(&program->shared.arena, programs->context, programs->device,
                                               binary, batch->flags));
    if (status != STATUS_OK)
        options_warn(programs->options, "ignoring a cached program: %s", last_error());
    return status == STATUS_OK;
}

/* ---- Building */

/* Intel's sub-groups work in OpenCL C 1.2. Those of cl_khr_subgroups do not, nor do Khronos's dot products.
 */
static const char *language_flags(const Device *device, unsigned needs, const char *dot) {
    bool needs_later = (needs & NEEDS_SUB_GROUPS && !device_has_extension(device, "cl_intel_subgroups")) ||
                       (dot && strcmp(dot, KHRONOS_DOT) == 0);
    if (device->opencl_version < 200 || !needs_later)
        return "-cl-std=CL1.2";
    return device->opencl_version < 300 ? "-cl-std=CL2.0 -cl-uniform-work-group-size"
                                        : "-cl-std=CL3.0 -cl-uniform-work-group-size";
}

/* Some drivers print a count of their warnings, in the host's name. NVIDIA's would use so many registers that
 * only one work-group fitted a compute unit. Some define the macros of sub-group extensions for devices that
 * lack them, so the kernels also wait for a macro of ours. */
static const char *flags_for(Arena *arena, const Device *device, unsigned needs, const char *dot) {
    const char *flags = arena_format(
        arena, "-w %s%s%s%s%s", language_flags(device, needs, dot),
        needs & NEEDS_SUB_GROUPS ? " -DDEVICE_HAS_SUB_GROUPS" : "",
        needs & NEEDS_ROUNDING ? " -cl-fp32-correctly-rounded-divide-sqrt -DDIVISION_IS_ROUNDED" : "",
        dot ? " -DDOT_" : "", dot ? dot : "");
    if (!device_has_extension(device, "cl_nv_compiler_options"))
        return flags;
    return arena_format(arena, "%s -cl-nv-maxrregcount=%d", flags, (int)device->facts.registers);
}

static unsigned needs_of(const KernelBatch *batch, const KernelSource *kernel) {
    const Device *device = batch->programs->device;
    if (batch->request->binary.data)
        return 0;
    bool rounds =
        device->rounds_division && (batch->request->exact || strstr(kernel->source, ROUNDED_DIVISION));
    bool has_sub_groups = device->facts.has_sub_groups && strstr(kernel->source, USES_SUB_GROUPS);
    return (rounds ? NEEDS_ROUNDING : 0) | (has_sub_groups ? NEEDS_SUB_GROUPS : 0);
}

/* Each kernel once. */
static const char *joined_source(Arena *arena, const char *prelude, const KernelSource *kernels, int count) {
    Text text = {.arena = arena};
    Table seen = {.arena = arena};
    text_add(&text, prelude ? prelude : "");
    for (int i = 0; i < count; i++) {
        if (!table_get_name(&seen, kernels[i].name))
            text_format(&text, "\n%s", kernels[i].source);
        table_put_name(&seen, kernels[i].name, &kernels[i]);
    }
    return text_string(&text);
}

/* The source of a program with these kernels, which are all different. Records how each is launched. */
static const char *program_source(Program *program, const KernelBatch *batch, int count) {
    const KernelSource *kernels = batch->missing.items;
    Entry *entries = NEW_N(&program->shared.arena, Entry, count);
    Text text = {.arena = batch->scratch};
    program->dispatcher.cases.arena = &program->shared.arena;
    text_add(&text, batch->request->prelude ? batch->request->prelude : "");
    for (int i = 0; i < count; i++) {
        if (batch->programs->device->quirks->links_each_kernel && can_dispatch(&kernels[i]))
            entries[i] = (Entry){true, dispatcher_add(&program->dispatcher, &text, &kernels[i])};
        else
            text_format(&text, "\n%s", kernels[i].source);
        table_put_name(&program->names, kernels[i].name, &entries[i]);
    }
    dispatcher_finish(&program->dispatcher, &text);
    return text_string(&text);
}

static void build(Program *program, const KernelBatch *batch, const char *source) {
    const Programs *programs = batch->programs;
    Hash key = hash_more(programs->device->identity, batch->flags, strlen(batch->flags));
    program->disk_key = hash_more(key, source, strlen(source));
    Bytes cached = disk_cache_read(batch->scratch, programs->options, program->disk_key);
    if (cached.size > 0 && load_cached(program, batch, cached))
        return;
    Closure meanwhile = *batch->meanwhile;
    *batch->meanwhile = (Closure){0};
    double seconds; /* Processor time, which a busy machine does not stretch. */
    program->built = compile_source_beside(&program->shared.arena, programs->context, programs->device,
                                           source, batch->flags, meanwhile, &seconds);
    remember(program, seconds, cached.data != NULL);
}

static void fill_program(void *object, const void *user) {
    Program *program = object;
    const KernelBatch *batch = user;
    Programs *programs = batch->programs;
    program->owner = programs;
    program->users = 1;
    program->flavour = batch->flavour;
    program->names.arena = &program->shared.arena;
    if (batch->request->binary.data) {
        program->built = load_binary(&program->shared.arena, programs->context, programs->device,
                                     batch->request->binary, "");
        return;
    }
    /* Equal shares, so that no program is left with a handful. */
    int count = (int)ceil_div(batch->missing.count, ceil_div(batch->missing.count, KERNELS_PER_PROGRAM));
    build(program, batch, program_source(program, batch, count));
}

static cl_kernel create_kernel(const KernelBatch *batch, const Program *program, const char *name) {
    const Entry *entry = table_get_name(&program->names, name);
    bool is_dispatched = entry && entry->is_dispatched;
    cl_int error;
    cl_kernel kernel = cl.CreateKernel(program->built, is_dispatched ? DISPATCHER_NAME : name, &error);
    if (error == CL_INVALID_KERNEL_NAME && batch->request->binary.data)
        fail(STATUS_STALE, "the binary was built from other kernels: it lacks %s", name);
    check_cl(error, "create a kernel");
    own_kernel(batch->arena, kernel);
    if (is_dispatched)
        dispatcher_select(&program->dispatcher, kernel, entry->number);
    return kernel;
}

/* Makes the kernels whose programs are at hand, lists the others, and counts them. */
static int find_kernels(KernelBatch *batch) {
    arena_release(batch->scratch);
    memset(&batch->missing, 0, sizeof batch->missing);
    Table seen = {.arena = batch->scratch};
    for (int i = 0; i < batch->request->count; i++) {
        const KernelSource *wanted = &batch->request->kernels[i];
        if (batch->kernels[i] || table_get_name(&seen, wanted->name) ||
            needs_of(batch, wanted) != batch->needs)
            continue;
        const Program *program = hold_program_with(batch, wanted->name);
        if (program) {
            batch->kernels[i] = create_kernel(batch, program, wanted->name);
        } else {
            table_put_name(&seen, wanted->name, wanted);
            PUSH(batch->scratch, batch->missing, *wanted);
        }
    }
    return batch->missing.count;
}

static void add_program(KernelBatch *batch) {
    if (find_kernels(batch) == 0) /* Another thread built them while we waited. */
        return;
    Program *program = shared_create(sizeof *program, fill_program, batch);
    lock_acquire(&batch->programs->lock);
    program->next = batch->programs->list;
    batch->programs->list = program;
    lock_release(&batch->programs->lock);
    arena_defer(batch->arena, let_go, program);
}

static void report(const KernelRequest *request, int done, int total) {
    if (request->progress && total > 0 &&
        request->progress(request->progress_user, "compiling", done, total) != 0)
        fail(STATUS_CANCELLED, "cancelled");
}

cl_kernel *programs_kernels(Programs *programs, Arena *arena, const KernelRequest *request) {
    const char *prelude = request->prelude ? request->prelude : "";
    cl_kernel *kernels = NEW_N(arena, cl_kernel, request->count);
    Closure meanwhile = request->meanwhile;
    KernelBatch batches[SETS_OF_NEEDS];
    int missing[SETS_OF_NEEDS], total = 0, done = 0;
    for (int i = 0; i < COUNT_OF(batches); i++) {
        KernelBatch *batch = &batches[i];
        *batch = (KernelBatch){programs,
                               request,
                               arena,
                               arena_child(arena),
                               (unsigned)i,
                               flags_for(arena, programs->device, (unsigned)i, request->dot),
                               .meanwhile = &meanwhile,
                               .kernels = kernels};
        batch->flavour = request->binary.data
                             ? hash_bytes(request->binary.data, request->binary.size)
                             : hash_more(hash_string(batch->flags), prelude, strlen(prelude));
        missing[i] = find_kernels(batch);
        total += missing[i];
    }
    for (int i = 0; i < COUNT_OF(batches); i++) {
        for (int left = missing[i]; left > 0; left = find_kernels(&batches[i])) {
            report(request, done + missing[i] - left, total);
            WITH_LOCK(&programs->building, add_program(&batches[i]));
        }
        done += missing[i];
        arena_release(batches[i].scratch);
    }
    report(request, total, total);
    if (meanwhile.run)
        meanwhile.run(meanwhile.user);
    return kernels;
}

Bytes programs_binary(Programs *programs, Arena *arena, const KernelRequest *request) {
    Arena *scratch = arena_child(arena);
    const char *source = joined_source(scratch, request->prelude, request->kernels, request->count);
    const char *flags =
        flags_for(scratch, programs->device,
                  request->exact && programs->device->rounds_division ? NEEDS_ROUNDING : 0, request->dot);
    Bytes binary =
        program_binary(arena, compile_source(scratch, programs->context, programs->device, source, flags));
    arena_release(scratch);
    return binary;
}
