/* The public API as the commands use it: handles belong to arenas, and a bad status is a fail(). */
#ifndef TOOLS_CLI_LIBRARY_H
#define TOOLS_CLI_LIBRARY_H

#include "base/json_reader.h"
#include "graph_json/tensor.h"
#include "runtime/include/clfuse.h"
#include "tools/cli/arguments.h"

void must(clf_status status);

/* The command line's options, with the default cache folder. Warnings go to stderr. */
clf_options *open_options(Arena *arena, const Arguments *arguments);

clf_context *open_context(Arena *arena, const clf_options *options);

/* A key of `clfuse devices --json`. */
const char *context_property(const clf_context *context, const char *key);

/* A model from a file, or if `text` is not NULL from that JSON, which must outlive the arena. */
clf_model *open_model(Arena *arena, const char *path, const char *text);

/* Compiles, with a progress line that starts with `label`. */
void prepare_runner(clf_runner *runner, const char *label);

/* Valid until the runner's next run. */
Tensor runner_output(clf_runner *runner, const char *name);

Json runner_report(Arena *arena, clf_runner *runner, const char *kind);

#endif
