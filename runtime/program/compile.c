#include "runtime/program/compile.h"

#include "base/parallel.h"

enum { LOG_START = 2000 };

static const char *build_log(Arena *arena, cl_program program, const Device *device) {
    size_t size = 0;
    if (cl.GetProgramBuildInfo(program, device->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size) != CL_SUCCESS)
        return "";
    char *log = arena_alloc(arena, size + 1, 1);
    cl.GetProgramBuildInfo(program, device->id, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    return log;
}

typedef struct Build {
    cl_program program;
    const Device *device;
    const char *flags;
    cl_int error;
    double seconds;
} Build;

static void run_build(void *user) {
    Build *build = user;
    double start = thread_seconds();
    build->error = cl.BuildProgram(build->program, 1, &build->device->id, build->flags, NULL, NULL);
    build->seconds = thread_seconds() - start;
}

cl_program compile_source(Arena *arena, cl_context context, const Device *device, const char *source,
                          const char *flags) {
    double seconds;
    return compile_source_beside(arena, context, device, source, flags, (Closure){0}, &seconds);
}

cl_program compile_source_beside(Arena *arena, cl_context context, const Device *device, const char *source,
                                 const char *flags, Closure meanwhile, double *seconds) {
    if (!device->has_compiler)
        fail(STATUS_UNSUPPORTED,
             "%s has no compiler: make a bundle with `clfuse export`, and run it with a binary",
             device->name);
    cl_int error;
    cl_program program = cl.CreateProgramWithSource(context, 1, &source, NULL, &error);
    check_cl(error, "create a program");
    own_program(arena, program);
    Build build = {program, device, flags};
    if (meanwhile.run)
        run_in_parallel((Closure){run_build, &build}, meanwhile);
    else
        run_build(&build);
    *seconds = build.seconds;
    if (build.error == CL_BUILD_PROGRAM_FAILURE)
        fail(STATUS_DEVICE_FAILED, "the OpenCL compiler for %s refused a program:\n%.*s", device->name,
             LOG_START, build_log(arena, program, device));
    check_cl(build.error, "build a program");
    return program;
}

static void check_binary(cl_int error, const Device *device) {
    if (error == CL_INVALID_BINARY || error == CL_BUILD_PROGRAM_FAILURE || error == CL_INVALID_VALUE)
        fail(STATUS_STALE, "the binary was not built for %s with driver %s", device->name, device->driver);
    check_cl(error, "load a binary");
}

cl_program load_binary(Arena *arena, cl_context context, const Device *device, Bytes binary,
                       const char *flags) {
    cl_int error;
    cl_program program =
        cl.CreateProgramWithBinary(context, 1, &device->id, &binary.size, &binary.data, NULL, &error);
    check_binary(error, device);
    own_program(arena, program);
    check_binary(cl.BuildProgram(program, 1, &device->id, flags, NULL, NULL), device);
    return program;
}

static void ask_program(cl_program program, cl_program_info key, size_t size, void *answer) {
    check_cl(cl.GetProgramInfo(program, key, size, answer, NULL), "give a program's binary");
}

/* An adopted context may span several devices. The program has a place for each, and is built for one. */
Bytes program_binary(Arena *arena, cl_program program) {
    cl_uint count = 0;
    ask_program(program, CL_PROGRAM_NUM_DEVICES, sizeof count, &count);
    size_t *sizes = NEW_N(arena, size_t, count);
    unsigned char **binaries = NEW_N(arena, unsigned char *, count);
    ask_program(program, CL_PROGRAM_BINARY_SIZES, count * sizeof *sizes, sizes);
    Bytes binary = {0};
    for (cl_uint i = 0; i < count; i++) {
        binaries[i] = arena_alloc(arena, sizes[i], 1);
        if (sizes[i] > 0)
            binary = (Bytes){binaries[i], sizes[i]};
    }
    if (!binary.data)
        fail(STATUS_UNSUPPORTED, "the OpenCL driver gives no binaries");
    ask_program(program, CL_PROGRAM_BINARIES, count * sizeof *binaries, (void *)binaries);
    return binary;
}
