/* A device with its queue and its programs. Threads share it: every field is constant or guards itself. */
#ifndef RUNTIME_PROGRAM_CONTEXT_H
#define RUNTIME_PROGRAM_CONTEXT_H

#include "base/shared.h"
#include "runtime/device/devices.h"
#include "runtime/device/options.h"
#include "runtime/program/programs.h"

struct clf_context {
    Shared shared;
    Options options;
    const Device *device;
    DeviceFacts facts; /* The device's, under options.target. */
    cl_context context;
    cl_command_queue queue; /* In order. */
    Programs *programs;

    /* When options.device names several, this is the first, and these are the others. They have no peers. */
    ARRAY(clf_context *) peers;

    Lock profiling_lock;
    cl_command_queue profiling_queue;

    Lock self_test_lock;
    bool matrix_unit_is_tested, matrix_unit_works;
    unsigned working_dots, unusable_dots; /* A bit for each dot-product instruction that has been tried. */
};

/* Opens the devices that the options name. The caller has the one reference. */
clf_context *context_create(const clf_options *options);

/* The same on the caller's in-order queue, which it retains. */
clf_context *context_adopt(cl_command_queue queue, const clf_options *options);

/* A second in-order queue, whose events carry times. The context makes it at the first call, and owns it. */
cl_command_queue context_profiling_queue(clf_context *context);

#endif
