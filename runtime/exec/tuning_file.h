/* What tuning has found, for any number of devices. docs/tuning.md has the format. */
#ifndef RUNTIME_EXEC_TUNING_FILE_H
#define RUNTIME_EXEC_TUNING_FILE_H

#include "fusion/plan.h"
#include "runtime/program/context.h"

enum { TUNING_FORMAT = 2 };

/* A Decision's key, and the name of one of its alternatives. A NULL name withdraws the choice. */
typedef struct Choice {
    const char *key, *name;
} Choice;

/* Of two with one key, the later counts. */
typedef ARRAY(Choice) Choices;

typedef struct TuningEntry {
    const char *identity, *target;
    int64_t compute_units;
    const char *device, *driver; /* For people. */
    Choices choices;
    int untranslated; /* How many of them became stale in being read from version 1. */
} TuningEntry;

typedef ARRAY(TuningEntry) TuningEntries;

/* Reads every version. A choice of version 1 that cannot be translated is kept, under a name that no
 * candidate has. */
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

/* Adds choices to what the file now holds. It is replaced whole, or not at all, by one process at a time. */
void tuning_merge(Arena *arena, const TuningFile *file, Choices choices);

/* Makes a file with no entries, unless there is a file. */
void tuning_create(Arena *arena, const char *path);

/* The choices that a plan looked up, and could not follow anywhere. */
Choices stale_choices(Arena *arena, const Plan *plan);

/* Warns of stale_choices(), if there are any. */
void tuning_warn_of_stale(Arena *arena, const TuningFile *file, const Plan *plan);

/* For PlanOptions.tuning. It refers to nothing in `choices`. */
Table *tuning_table(Arena *arena, Choices choices);

#endif
