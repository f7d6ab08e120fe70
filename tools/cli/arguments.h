/* The table of options, and a command line parsed by it. */
#ifndef TOOLS_CLI_ARGUMENTS_H
#define TOOLS_CLI_ARGUMENTS_H

#include <stdint.h>

#include "base/array.h"

/* X(id, name, short name, value, key of clf_options_set(), help).
 * The value is NULL for a flag, choices between '|', or a placeholder such as FILE, DIR or N. */
// clang-format off
#define OPTIONS(X) \
    X(OUTPUT, "--output", "-o", "PATH", NULL, "where to write") \
    X(REPEAT, "--repeat", NULL, "N", NULL, "run N times") \
    X(TOP, "--top", NULL, "N", NULL, "show the N largest scores in each output") \
    X(LABELS, "--labels", NULL, "FILE", NULL, "class names, one a line (default: the model's own)") \
    X(SOURCE, "--source", NULL, NULL, NULL, "print each kernel's OpenCL") \
    X(KERNEL, "--kernel", NULL, "N", NULL, "show this kernel alone") \
    X(DOT, "--dot", NULL, NULL, NULL, "print the graph for Graphviz, with kernels as clusters") \
    X(EXPECT, "--expect", NULL, "NAME=FILE", NULL, "compare an output with another runtime's") \
    X(REPRO, "--repro", NULL, "DIR", NULL, "write the first wrong kernel as a small graph with its inputs") \
    X(TOLERANCE, "--tolerance", NULL, "X", NULL, "error allowed in an output (default: 5e-4; 0.1 in f16)") \
    X(SUITE, "--suite", NULL, NULL, NULL, "time the built-in models; operands then pick among them") \
    X(RUNS, "--runs", NULL, "N", NULL, "timed runs of each variant (default: 20)") \
    X(DURATION, "--duration", NULL, "SECONDS", NULL, "run each model this long, to show throttling") \
    X(BATCH, "--batch", NULL, "N,...", NULL, "time each of these batch sizes") \
    X(PROFILE, "--profile", NULL, NULL, NULL, "time each kernel, against the device's measured roofline") \
    X(COLD, "--cold", NULL, NULL, NULL, "time a start with no cached binaries, and one with them") \
    X(CHECK, "--check", NULL, "unfused|reference|none", NULL, "what answers are checked against (default: unfused)") \
    X(BASELINE, "--baseline", NULL, "FILE", NULL, "exit 1 if slower than these results, beyond the noise") \
    X(MERGE, "--merge", NULL, NULL, NULL, "compare saved results, given as operands; time nothing") \
    X(CSV, "--csv", NULL, NULL, NULL, "print the results as CSV") \
    X(TRACE, "--trace", NULL, "FILE", NULL, "write the kernels' times for Perfetto") \
    X(HTML, "--html", NULL, "FILE", NULL, "write a self-contained web page") \
    X(BUDGET, "--budget", NULL, "SECONDS", NULL, "how long to tune (default: 60)") \
    X(INPUT, "--input", "-i", "NAME=FILE", NULL, "an input, from .npy, .pb, PNG or JPEG; or a .npz") \
    X(DIM, "--dim", NULL, "NAME=N", NULL, "a dimension's extent; or NAME=LOW:TYPICAL:HIGH") \
    X(PRESET, "--preset", NULL, "imagenet", NULL, "a known mean and deviation for images") \
    X(MEAN, "--mean", NULL, "X,...", NULL, "taken from an image's pixels, which run from 0 to 1") \
    X(STD, "--std", NULL, "X,...", NULL, "divides an image's pixels, after the mean") \
    X(OUTPUTS, "--outputs", NULL, "NAME,...", NULL, "cut the graph at these tensors") \
    X(STATE, "--state", NULL, "OUTPUT=INPUT", "state", "keep an output on the device as an input's next value") \
    X(DEVICE, "--device", NULL, "DEVICE", "device", "an index, a type, or part of a name") \
    X(THREADS, "--threads", NULL, "N", "threads", "threads on a CPU device (default: all)") \
    X(TARGET, "--target", NULL, "TARGET", "target", "cpu, gpu, mobile, fpga, or a file from devices --json") \
    X(FUSION, "--fusion", NULL, "none|auto|max", "fusion", "how much to fuse (default: auto)") \
    X(PRECISION, "--precision", NULL, "f32|f16", "precision", "of tensors on the device (default: f32)") \
    X(EXACT, "--exact", NULL, NULL, "exact", "round as the graph is written") \
    X(DISABLE_RULE, "--disable-rule", NULL, "RULE", "disable_rule", "turn off a fusion rule or a rewrite") \
    X(HINT, "--hint", NULL, "KIND=NAME", "hint", "none, auto, max or f32 for a node; store for a tensor") \
    X(GEMM, "--gemm", NULL, "auto|template|clblast", "gemm", "what multiplies matrices (default: auto)") \
    X(TUNING_FILE, "--tuning-file", NULL, "FILE", "tuning_file", "tuned choices, or none (default: in the cache)") \
    X(BINARY, "--binary", NULL, "FILE", "binary", "a program built ahead of time") \
    X(CACHE_DIR, "--cache-dir", NULL, "DIR", "cache_dir", "for binaries and tuning (default: ~/.cache/clfuse)") \
    X(NO_CACHE, "--no-cache", NULL, NULL, NULL, "neither read nor write the cache") \
    X(JSON, "--json", NULL, NULL, NULL, "print a report for programs") \
    X(HELP, "--help", "-h", NULL, NULL, "show this help")

typedef enum OptionId {
#define DECLARE(id, ...) OPT_##id,
    OPTIONS(DECLARE)
#undef DECLARE
    OPTION_COUNT
} OptionId;
// clang-format on

typedef struct Option {
    const char *name, *short_name, *value, *library_key, *help;
} Option;

extern const Option option_table[OPTION_COUNT];

typedef uint64_t OptionSet;
#define TAKES(id) ((OptionSet)1 << OPT_##id)

/* What every command that plans a model takes: the rows from INPUT to JSON. */
#define MODEL_OPTIONS (TAKES(JSON) * 2 - TAKES(INPUT))

typedef ARRAY(const char *) Strings;

typedef struct Arguments {
    Strings operands;
    Strings values[OPTION_COUNT]; /* One for each time that the option was given; "1" for a flag. */
} Arguments;

/* Fails, with a suggestion, on an option outside `allowed` or a value outside its choices. */
Arguments arguments_parse(Arena *arena, const char *command, OptionSet allowed, const char *const *words,
                          int count);

/* An option's last value, or NULL. */
const char *option_text(const Arguments *arguments, OptionId id);

/* An option's last value, or `otherwise`. They fail unless it is a whole number from 1, or a real above 0. */
int option_count(const Arguments *arguments, OptionId id, int otherwise);
double option_real(const Arguments *arguments, OptionId id, double otherwise);

/* Fails if both were given. */
void options_exclude(const Arguments *arguments, OptionId one, OptionId other);

/* Parts of an option's value. Each fails, naming the option, if the text is no such number. */
int64_t parse_integer(OptionId id, const char *text, int64_t low, int64_t high);
double parse_real(OptionId id, const char *text);

Strings split(Arena *arena, const char *text, char separator);

/* All the values of an option that may be repeated, between commas; or NULL. */
const char *option_list(Arena *arena, const Arguments *arguments, OptionId id);

#endif
