/* Plans a model, and writes the bundle. */
#ifndef RUNTIME_BUNDLE_WRITE_H
#define RUNTIME_BUNDLE_WRITE_H

#include "runtime/bundle/bundle.h"

typedef struct Export {
    const Model *model;
    const Options *options;
    const Tensor *inputs; /* One for each of the model's; data is read only if it decides a shape. */
    clf_context *context; /* NULL plans for options->target, with no device. */
    const char *folder;
} Export;

void bundle_write(Arena *scratch, const Export *export);

#endif
