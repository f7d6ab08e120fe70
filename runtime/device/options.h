/* The options of contexts and runners, parsed. */
#ifndef RUNTIME_DEVICE_OPTIONS_H
#define RUNTIME_DEVICE_OPTIONS_H

#include "base/arena.h"
#include "runtime/include/clfuse.h"

typedef enum FusionOption { FUSION_OPTION_AUTO, FUSION_OPTION_NONE, FUSION_OPTION_MAX } FusionOption;
typedef enum PrecisionOption { PRECISION_OPTION_F32, PRECISION_OPTION_F16 } PrecisionOption;
typedef enum GemmOption { GEMM_OPTION_AUTO, GEMM_OPTION_TEMPLATE, GEMM_OPTION_CLBLAST } GemmOption;

/* Zero-initialised, it holds the defaults. Text is NULL when unset, and never empty. */
typedef struct Options {
    const char *device, *target, *cache_dir;
    int threads; /* 0 for all. */
    FusionOption fusion;
    PrecisionOption precision;
    GemmOption gemm;
    bool exact;
    const char *disable_rule, *outputs; /* Names between commas. */
    const char *tuning_file, *binary;
    const char *dim;   /* For dimensions_parse(). */
    const char *state; /* An OUTPUT=INPUT on each line. */
    const char *hint;  /* For hints_parse(). */
    unsigned given;    /* A bit for each key that options_set() gave a value, be it the default. */
    clf_log_fn log;
    void *log_user;
} Options;

struct clf_options {
    Arena arena;
    Options values;
};

/* Sets the field called `key`; an empty value restores its default. "disable_rule", "dim", "state" and "hint"
 * add to what is there. */
void options_set(Arena *arena, Options *options, const char *key, const char *value);

/* Copies a key's value, unless `to` was given one. Text is shared. */
void options_lend(const Options *from, Options *to, const char *key);

/* The text that sets a choice or a flag to this value. */
const char *option_choice_name(const char *key, int value);

/* A copy that lives in the arena; of the defaults, if `options` is NULL. */
Options options_copy(Arena *arena, const clf_options *options);

/* Gives a warning to the log callback, if there is one. Never fails. */
void options_warn(const Options *options, const char *format, ...) PRINTF_LIKE(2);

#endif
