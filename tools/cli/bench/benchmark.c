#include "tools/cli/bench/benchmark.h"

#include <math.h>
#include <string.h>

#include "base/integers.h"
#include "runtime/bundle/bundle.h"
#include "runtime/device/quirks.h"
#include "runtime/program/context.h"
#include "runtime/runner/model.h"
#include "runtime/verify/agreement.h"
#include "tools/cli/compare.h"
#include "tools/cli/explanation.h"
#include "tools/cli/terminal.h"
#include "tools/cli/verdict.h"

enum { WARM_UP_RUNS = 2, RUNS_A_TURN = 4, MOST_SAMPLES = 8192, MOST_PROFILES = 25 };

typedef void Step(Arena *arena, const Benchmark *benchmark, BenchCase *variant);

Failure failure_of(Arena *arena, Status status) {
    return (Failure){status == STATUS_OK ? NULL : arena_string(arena, last_error()), exit_for(status)};
}

clf_options *device_options(Arena *arena, const Arguments *arguments, const BenchDevice *device) {
    clf_options *options = open_options(arena, arguments);
    must(clf_options_set(options, "device", device->choice ? device->choice : ""));
    return options;
}

/* Unasked, a bundle runs its own kernels, which keep no state; and so do several devices. */
static bool generates(const Benchmark *benchmark, const BenchCase *variant) {
    return is_language_model(&benchmark->workload) &&
           (benchmark->workload.axes.caches.are_state ||
            (!benchmark->workload.handle->bundle && !variant->device->context->peers.count));
}

/* A language model starts from the same cache each time. */
static void run(const Benchmark *benchmark, const BenchCase *variant) {
    if (generates(benchmark, variant))
        bind_inputs(variant->runner, &benchmark->workload);
    must(clf_runner_run(variant->runner));
}

static clf_options *variant_options(Arena *arena, const Benchmark *benchmark, const BenchCase *variant) {
    clf_options *options = device_options(arena, benchmark->bench->arguments, variant->device);
    must(clf_options_set(options, "fusion", variant->fusion));
    must(clf_options_set(options, "gemm", variant->gemm));
    if (generates(benchmark, variant) && !benchmark->workload.axes.caches.are_state)
        keep_caches(arena, &benchmark->workload, options);
    /* The suite compares devices, and not how long each was tuned. */
    if (benchmark->subject->graph && !option_text(benchmark->bench->arguments, OPT_TUNING_FILE))
        must(clf_options_set(options, "tuning_file", "none"));
    return options;
}

static bool is_unfused(const BenchCase *variant) {
    return strcmp(variant->fusion, "none") == 0;
}

const Options *bundled_options(const Benchmark *benchmark) {
    const clf_model *model = benchmark->workload.handle;
    return model && model->bundle ? &model->bundle->options : NULL;
}

static void list_variants(Arena *arena, Benchmark *benchmark) {
    const char *fusion = option_text(benchmark->bench->arguments, OPT_FUSION);
    const char *gemm = option_text(benchmark->bench->arguments, OPT_GEMM);
    /* A bundle's own kernels run only at the level that it was made with. */
    const Options *bundled = bundled_options(benchmark);
    const char *usual = bundled ? option_choice_name("fusion", (int)bundled->fusion) : "auto";
    if (!fusion && strcmp(usual, "none") == 0)
        fusion = usual;
    bool compares_gemms = benchmark->subject->is_gemm && !gemm;
    EACH(const BenchDevice, device, benchmark->bench->devices) {
        BenchCase variant = {device,
                             "none",
                             gemm             ? gemm
                             : compares_gemms ? "template"
                                              : "auto",
                             .failure = device->failure,
                             .stride = 1,
                             .cold_ms = NAN,
                             .warm_ms = NAN};
        if (!fusion && !compares_gemms)
            PUSH(arena, benchmark->variants, variant);
        variant.fusion = fusion ? fusion : usual;
        PUSH(arena, benchmark->variants, variant);
        variant.gemm = "clblast";
        variant.is_optional = true;
        if (compares_gemms)
            PUSH(arena, benchmark->variants, variant);
    }
    for (int i = 1; i < benchmark->variants.count && !fusion && !compares_gemms; i += 2)
        benchmark->variants.items[i].unfused = &benchmark->variants.items[i - 1];
}

static void load(Arena *arena, Benchmark *benchmark) {
    WorkloadRules rules = {
        .among_many = benchmark->bench->among_many, .generates = true, .batch = benchmark->batch};
    clf_model *model = open_model(arena, benchmark->subject->name, benchmark->subject->graph);
    benchmark->workload = workload_create(arena, benchmark->bench->arguments, model, rules);
    if (benchmark->batch && workload_batch(&benchmark->workload) != benchmark->batch)
        fail(STATUS_BAD_INPUT, "%s: --batch %lld needs an input whose first axis is not fixed",
             benchmark->subject->name, (long long)benchmark->batch);
}

/* ---- The steps that each variant takes */

static bool uses_clblast(Arena *arena, Json plan) {
    JSON_EACH(kernel, json_get(plan, "kernels"))
        if (contains_text(json_text(arena, json_get(kernel, "stages")), "clblast"))
            return true;
    return false;
}

static void start(Arena *arena, const Benchmark *benchmark, BenchCase *variant) {
    double began = clock_seconds();
    variant->options = variant_options(arena, benchmark, variant);
    variant->runner = open_runner(arena, variant->device->context, &benchmark->workload, variant->options);
    prepare_runner(variant->runner, arena_format(arena, "%s, fusion %s", benchmark->label, variant->fusion));
    must(clf_runner_run(variant->runner));
    variant->start_ms = 1e3 * (clock_seconds() - began);
    variant->plan = runner_report(arena, variant->runner, "plan");
    if (!bool_at(variant->plan, "plan_known"))
        print_message(arena_format(arena, "%s, fusion %s: %s", benchmark->label, variant->fusion,
                                   string_at(variant->plan, "note")));
    if (variant->is_optional &&
        !uses_clblast(arena, variant->plan)) /* The row would be the templates' again. */
        fail(STATUS_UNSUPPORTED, "no kernel of the plan uses CLBlast");
}

static const char *outputs_difference(Arena *arena, const Benchmark *benchmark, clf_runner *runner,
                                      clf_runner *witness) {
    EACH(const char *, name, benchmark->workload.outputs) {
        Tensor got = runner_output(runner, *name), want = runner_output(witness, *name);
        const char *difference = tensor_difference(
            arena, &got, &want, output_tolerance(benchmark->bench->arguments, benchmark->workload.handle));
        if (difference &&
            !(shape_equal(&got.shape, &want.shape) && model_quantises(benchmark->workload.model) &&
              runs_agree_as_quantised(&got, &want)))
            return arena_format(arena, "output \"%s\": %s", *name, difference);
    }
    return NULL;
}

/* The witness is the model at the other level of fusion: a variant in the benchmark, or else one made for
 * this.
 */
static const char *cross_check(Arena *arena, const Benchmark *benchmark, BenchCase *variant) {
    BenchCase witness = {variant->device, is_unfused(variant) ? "auto" : "none", "template"};
    variant->checked_against = is_unfused(variant) ? "fused" : "unfused";
    EACH(const BenchCase, other, benchmark->variants)
        if ((other == variant->unfused || other->unfused == variant) && other->plan.item)
            return outputs_difference(arena, benchmark, variant->runner, other->runner);

    Arena *scratch = arena_child(arena);
    start(scratch, benchmark, &witness);
    const char *difference = outputs_difference(arena, benchmark, variant->runner, witness.runner);
    arena_release(scratch);
    return difference;
}

static void check(Arena *arena, const Benchmark *benchmark, BenchCase *variant) {
    const char *wrong = NULL;
    progress_show("%s: checking the answers", benchmark->label);
    if (strcmp(benchmark->bench->check, "unfused") == 0) {
        wrong = cross_check(arena, benchmark, variant);
    } else if (strcmp(benchmark->bench->check, "reference") == 0) {
        variant->checked_against = "reference";
        Json report = runner_report(arena, variant->runner, "verify");
        wrong = first_wrong_text(arena, report);
        wrong = wrong || bool_at(report, "ok")  ? wrong
                : has(report, "first_overflow") ? "a kernel overflows"
                                                : "an output differs";
    }
    if (wrong)
        variant->failure = (Failure){
            arena_format(arena, "%s: at fusion %s, the answer is not the %s one: %s; try `clfuse verify`",
                         benchmark->subject->name, variant->fusion, variant->checked_against, wrong),
            EXIT_CHECK_FAILED};
}

static void warm_up(Arena *arena, const Benchmark *benchmark, BenchCase *variant) {
    (void)arena;
    progress_show("%s: timing", benchmark->label);
    for (int i = 0; i < WARM_UP_RUNS; i++)
        run(benchmark, variant);
}

static void keep_time(Arena *arena, BenchCase *variant, double ms) {
    Samples *times = &variant->times;
    if (variant->runs++ % variant->stride)
        return;
    if (times->count == MOST_SAMPLES) {
        times->count /= 2;
        for (ptrdiff_t i = 0; i < times->count; i++)
            times->items[i] = times->items[2 * i];
        variant->stride *= 2;
    }
    PUSH(arena, *times, ms);
}

static void take_turn(Arena *arena, const Benchmark *benchmark, BenchCase *variant) {
    if (benchmark->variants.count > 1) /* The turn before left the caches full of another's weights. */
        run(benchmark, variant);
    for (int i = 0;
         i < RUNS_A_TURN && (benchmark->bench->duration > 0 || variant->runs < benchmark->bench->runs); i++) {
        double began = clock_seconds();
        run(benchmark, variant);
        keep_time(arena, variant, 1e3 * (clock_seconds() - began));
    }
}

static void profile(Arena *arena, const Benchmark *benchmark, BenchCase *variant) {
    if (benchmark->variants.count > 1)
        run(benchmark, variant);
    Json report = runner_report(arena, variant->runner, "profile");
    PUSH(arena, variant->profiles, report);
}

static void generate(Arena *arena, const Benchmark *benchmark, BenchCase *variant) {
    if (!generates(benchmark, variant))
        return;
    progress_show("%s, fusion %s: generating", benchmark->label, variant->fusion);
    variant->generation = time_generation(arena, &benchmark->workload, variant->runner);
    variant->bytes_per_second = variant->device->roofline.bytes_per_second;
    EACH(const BenchCase, other, benchmark->variants)
        if (other->device == variant->device && other->bytes_per_second > 0)
            variant->bytes_per_second = other->bytes_per_second;
    if (variant->bytes_per_second == 0)
        variant->bytes_per_second = measure_roofline(arena, variant->device->context).bytes_per_second;
}

/* From a new context and the model's file to the first result. */
static double fresh_start_ms(Arena *arena, const Benchmark *benchmark, const BenchCase *variant,
                             bool has_cache) {
    Arena *scratch = arena_child(arena);
    clf_options *options = variant_options(scratch, benchmark, variant);
    if (!has_cache)
        must(clf_options_set(options, "cache_dir", ""));
    double began = clock_seconds();
    Workload workload = benchmark->workload;
    workload.handle = open_model(scratch, benchmark->subject->name, benchmark->subject->graph);
    clf_runner *runner = open_runner(scratch, open_context(scratch, options), &workload, options);
    prepare_runner(runner,
                   arena_format(scratch, "%s, %s start", benchmark->label, has_cache ? "warm" : "cold"));
    must(clf_runner_run(runner));
    double ms = 1e3 * (clock_seconds() - began);
    arena_release(scratch);
    return ms;
}

static void time_starts(Arena *arena, const Benchmark *benchmark, BenchCase *variant) {
    variant->cold_ms = fresh_start_ms(arena, benchmark, variant, false);
    if (!option_text(benchmark->bench->arguments, OPT_NO_CACHE))
        variant->warm_ms = fresh_start_ms(arena, benchmark, variant, true);
}

static void explain(Arena *arena, const Benchmark *benchmark, BenchCase *variant) {
    Json plan = runner_report(arena, variant->runner, "source");
    variant->explanation =
        explanation(arena, variant->device->context, &benchmark->workload, variant->options, plan);
}

/* ---- The order of the steps */

static void attempt(Arena *arena, const Benchmark *benchmark, BenchCase *variant, Step *step) {
    Status status = STATUS_OK;
    CATCH(status, step(arena, benchmark, variant));
    if (status == STATUS_OK)
        return;
    variant->failure = failure_of(arena, status);
    variant->is_left_out =
        variant->is_optional && step == start && (status == STATUS_UNSUPPORTED || status == STATUS_NO_DRIVER);
    if (variant->is_left_out)
        print_message(
            arena_format(arena, "leaving out --gemm %s: %s", variant->gemm, variant->failure.message));
}

/* Returns whether any variant is still in the benchmark. */
static bool all_take(Arena *arena, const Benchmark *benchmark, Step *step) {
    bool any = false;
    EACH(BenchCase, variant, benchmark->variants) {
        if (!variant->failure.message)
            attempt(arena, benchmark, variant, step);
        any |= !variant->failure.message;
    }
    return any;
}

static void take_turns(Arena *arena, const Benchmark *benchmark) {
    const Bench *bench = benchmark->bench;
    double began = clock_seconds(), shown = 0;
    for (int64_t turn = 1; all_take(arena, benchmark, take_turn); turn++) {
        double elapsed = clock_seconds() - began;
        double done =
            bench->duration > 0 ? elapsed / bench->duration : (double)(turn * RUNS_A_TURN) / bench->runs;
        if (done >= 1)
            return;
        if (elapsed > shown + 0.2) {
            progress_show("%s: timing %.0f%%", benchmark->label, 100 * done);
            shown = elapsed;
        }
    }
}

void benchmark_run(Arena *arena, Benchmark *benchmark) {
    const Arguments *arguments = benchmark->bench->arguments;
    progress_show("%s: loading", benchmark->label);
    Status status = STATUS_OK;
    CATCH(status, load(arena, benchmark));
    Failure unloaded = failure_of(arena, status);
    list_variants(arena, benchmark);
    EACH(BenchCase, variant, benchmark->variants)
        if (unloaded.message)
            variant->failure = unloaded;

    all_take(arena, benchmark, start);
    all_take(arena, benchmark, check);
    all_take(arena, benchmark, warm_up);
    take_turns(arena, benchmark);
    for (int64_t i = clamp64(benchmark->bench->runs / 4, 1, MOST_PROFILES); i > 0; i--)
        all_take(arena, benchmark, profile);
    all_take(arena, benchmark, generate);
    if (option_text(arguments, OPT_COLD))
        all_take(arena, benchmark, time_starts);
    if (option_text(arguments, OPT_HTML))
        all_take(arena, benchmark, explain);
}
