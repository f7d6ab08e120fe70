/* The self-test that a matrix unit must pass before any plan uses it. Its instructions are outside standard
 * OpenCL, so a driver may refuse them, or lay out their lanes in another way. */
#ifndef RUNTIME_PROGRAM_MATRIX_SELF_TEST_H
#define RUNTIME_PROGRAM_MATRIX_SELF_TEST_H

#include "runtime/program/context.h"

/* The context's facts, with a matrix unit only if the options ask for f16 and the unit gives the plain
 * product's answers. The context runs the test once, and a failure is a warning. */
DeviceFacts tested_facts(clf_context *context, const Options *options);

#endif
