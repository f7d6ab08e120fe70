/* What tuning has found, for any number of devices. docs/tuning.md has the format. */
#ifndef RUNTIME_TUNING_FILE_H
#define RUNTIME_TUNING_FILE_H

#include "runtime/context.h"

/* Raise PLANNER_VERSION whenever a Decision's alternatives come to mean something else: their candidates, or
 * the estimates that rank them. */
enum { TUNING_FORMAT = 1, PLANNER_VERSION = 1 };

typedef struct Choice {
    const char *key;
    int alternative;
} Choice;

/* Of two with one key, the later counts. */
typedef ARRAY(Choice) Choices;

typedef struct TuningEntry {
    const char *identity, *target;
    int64_t compute_units, planner;
    const char *device, *driver; /* For people. */
    Choices choices;
} TuningEntry;

typedef ARRAY(TuningEntry) TuningEntries;

TuningEntries tuning_parse(Arena *arena, const char *path, Bytes bytes);
const char *tuning_text(Arena *arena, TuningEntries entries);

/* The file that a runner with these options uses on a context. */
typedef struct TuningFile {
    const char *path; /* NULL if there is none. */
    bool is_default;  /* A damaged one then costs a warning, and not a failure. */
    const clf_context *context;
    const Options *listener;
} TuningFile;

TuningFile tuning_file_for(Arena *arena, const Options *options, const clf_context *context);

/* The choices for the context's device and target. */
Choices tuning_read(Arena *arena, const TuningFile *file);

/* Adds choices to what the file now holds. It is replaced whole, or not at all. */
void tuning_merge(Arena *arena, const TuningFile *file, Choices choices);

/* For PlanOptions.tuning. It refers to nothing in `choices`. */
Table *tuning_table(Arena *arena, Choices choices);

#endif
