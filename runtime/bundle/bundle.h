/* A bundle is a folder that holds an executable, written out, with the graph that it was planned from.
 * docs/bundles.md has the format. */
#ifndef RUNTIME_BUNDLE_BUNDLE_H
#define RUNTIME_BUNDLE_BUNDLE_H

#include "runtime/exec/executable.h"

enum { BUNDLE_VERSION = 2 };

#define BUNDLE_MANIFEST "bundle.json"
#define BUNDLE_GRAPH "model.json"
#define BUNDLE_GRAPH_WEIGHTS "model.safetensors"
#define BUNDLE_SOURCE "kernels.cl"
#define BUNDLE_BINARY "kernels.bin"
#define BUNDLE_WEIGHTS "weights.bin"

/* Read, it is immutable, and lives as long as its arena. */
typedef struct Bundle {
    const char *folder;
    const Model *model;

    /* What it was planned with. */
    Options options; /* Only fusion, precision, exact and disable_rule are set. */
    DeviceFacts facts;
    Table tuning;         /* As in PlanOptions. */
    const Tensor *inputs; /* As a Planned's. */

    Executable executable; /* Without `memory_of`. */
    const int64_t *sizes;  /* For `inputs`. */
    DeviceFacts needs;     /* The least limits that it runs under, for `inputs`. */
    Bytes weights;
    Bytes binary;          /* May be empty. */
    const char *built_for; /* The identity of the binary's device and driver, as text. */
    /* For a host program, `executable` is empty. Its segments are planned when they run, and `binary` has a
     * part for each plan that was foreseen. */
    bool is_host_program;
    Table segments; /* From the text of a segment_key() to the Bytes of its part. */
} Bundle;

extern const char *const memory_kind_names[MEMORY_KIND_COUNT];

/* A plan's executable as a bundle holds it. Each kernel's name also stands for the prelude, so that a binary
 * has the names only if it was built from the same text. The prelude has 64-bit integers only if a kernel
 * does.
 */
Executable bundle_executable(Arena *arena, const Planned *planned);

/* Stands for the kernels of such an executable. */
const char *segment_key(Arena *arena, const Executable *executable);

/* The limits that an executable's launches and memories need. Local memory, halves and 64-bit integers do not
 * show there. */
DeviceFacts executable_needs(const Executable *executable, const int64_t *sizes, int64_t pointer_bytes);

/* A limit in `needs` that is above the one in `facts`, in words; or NULL. */
const char *unmet_need(Arena *arena, const DeviceFacts *needs, const DeviceFacts *facts);

/* Why the executable cannot serve inputs that differ from the bundle's only along free axes; or NULL. */
const char *bundle_shape_misfit(Arena *arena, const Bundle *bundle, const Tensor *inputs,
                                const DeviceFacts *facts);

/* An input's shape, with the names of its free axes. */
const char *bundle_shape_text(Arena *arena, const Bundle *bundle, int port);

/* Gives each option that was not set the bundle's value. */
void bundle_lend_options(const Bundle *bundle, Options *options);

/* An option that asks for another plan than the bundle's, or NULL. */
const char *bundle_contrary_option(const Bundle *bundle, const Options *options);

/* Plans the bundle's graph again as it was planned, for reports, and gives the executable with its
 * `memory_of`. NULL if this version of clfuse arrives at other kernels, or at none. */
const Planned *bundle_recall_plan(Arena *arena, const Bundle *bundle, Executable *executable);

#endif
