/* What the self-tests of instructions share. */
#ifndef RUNTIME_PROGRAM_SELF_TEST_H
#define RUNTIME_PROGRAM_SELF_TEST_H

#include "runtime/program/context.h"

typedef struct TestBuffer {
    void *words;
    int count;
} TestBuffer;

/* Runs the request's one kernel as one work-group, on copies of the buffers, and reads the last one back. */
void run_self_test(Arena *arena, clf_context *context, const KernelRequest *request, int workers,
                   const TestBuffer *buffers, int count);

#endif
