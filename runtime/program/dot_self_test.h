/* Which instruction cl_templates/kernels/dot.cl uses on a device. All are outside standard OpenCL or
 * optional, so each must first give the host's answers. Plans do not depend on the choice. */
#ifndef RUNTIME_PROGRAM_DOT_SELF_TEST_H
#define RUNTIME_PROGRAM_DOT_SELF_TEST_H

#include "runtime/program/context.h"

/* Sets the request's `dot` to the best instruction that works, if its kernels will be compiled and need one.
 * A context tests each instruction once at most, and a failure is a warning. A binary `for_export` may be
 * loaded on any processor that its compiler takes for this one, so it gets no instruction beyond those. */
void choose_dot_instruction(clf_context *context, KernelRequest *request, bool for_export);

/* Tests an instruction by its name, or the plain code for NULL. Gives false if the device does not offer it,
 * and fails if it does not build or is wrong. */
bool test_dot_instruction(Arena *arena, clf_context *context, const char *name);

#endif
