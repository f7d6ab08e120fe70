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
    Table *hosted; /* As in a LowerRequest; or NULL. */

    /* For a host program: its job, and the plans of its segments that are to have binaries. `inputs` are then
     * complete. */
    const Job *program;
    ARRAY(const Planned *) segments;
} Export;

/* Fails for what no bundle can have. */
void export_check(const Export *export);

void bundle_write(Arena *scratch, const Export *export);

#endif
