/* A benchmark times one model at one batch size, in several variants by turns. */
#ifndef TOOLS_CLI_BENCH_BENCHMARK_H
#define TOOLS_CLI_BENCH_BENCHMARK_H

#include "runtime/device/options.h"
#include "tools/cli/bench/generation.h"
#include "tools/cli/bench/roofline.h"
#include "tools/cli/bench/samples.h"
#include "tools/cli/bench/suite.h"
#include "tools/cli/command.h"
#include "tools/cli/library.h"
#include "tools/cli/reports.h"
#include "tools/cli/workload.h"

typedef struct Failure {
    const char *message; /* NULL if there was none. */
    Exit exit;
} Failure;

/* What one --device names. */
typedef struct BenchDevice {
    const char *choice; /* NULL for the default. */
    clf_context *context;
    Roofline roofline; /* Only if kernels are profiled. */
    Failure failure;
} BenchDevice;

typedef struct Bench {
    const Arguments *arguments;
    ARRAY(BenchDevice) devices;
    int runs;
    double duration; /* Seconds; 0 if runs are counted instead. */
    const char *check;
    bool profiles, among_many;
} Bench;

typedef struct BenchCase {
    const BenchDevice *device;
    const char *fusion, *gemm;
    const struct BenchCase *unfused; /* What it is compared with; NULL if nothing. */
    bool is_optional;                /* It is left out, rather than failed, if the device cannot do it. */
    bool is_left_out;
    Failure failure;

    clf_options *options;
    clf_runner *runner;
    Json plan;
    const char *checked_against;
    Samples times;        /* In ms, in the order taken. */
    int64_t runs, stride; /* A long benchmark keeps the time of every `stride`th run. */
    JsonList profiles;
    double start_ms, cold_ms, warm_ms;
    const char *explanation; /* For the web page. */
    Generation generation;   /* Of a language model. */
    double bytes_per_second; /* The device's measured bandwidth, to compare that with. */
} BenchCase;

typedef struct Benchmark {
    const Bench *bench;
    const Subject *subject;
    int64_t batch;     /* As asked for, or 0. */
    const char *label; /* For the progress line. */
    Workload workload; /* Its model is NULL if loading failed. */
    ARRAY(BenchCase) variants;
} Benchmark;

/* Fills in the rest of the benchmark. What goes wrong with a model or a variant becomes a variant's failure.
 */
void benchmark_run(Arena *arena, Benchmark *benchmark);

/* Writes a row of "results" for each variant. */
void benchmark_record(JsonWriter *out, const Benchmark *benchmark);

/* The options that the benchmark's bundle was made with; NULL if it has no bundle. */
const Options *bundled_options(const Benchmark *benchmark);

/* The command line's options, for this device. */
clf_options *device_options(Arena *arena, const Arguments *arguments, const BenchDevice *device);

/* The latest failure; none if `status` is STATUS_OK. */
Failure failure_of(Arena *arena, Status status);

#endif
