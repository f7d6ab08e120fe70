#include "tools/cli/bench/benchmark.h"

#include <math.h>
#include <string.h>

#include "base/integers.h"
#include "runtime/bundle/bundle.h"
#include "runtime/device/quirks.h"
#include "runtime/runner/model.h"
#include "tools/cli/compare.h"
#include "tools/cli/explanation.h"
#include "tools/cli/terminal.h"
#include "tools/cli/verdict.h"

enum { WARM_UP_RUNS = 2, RUNS_A_TURN = 4, MOST_SAMPLES = 8192, MOST_PROFILES = 25 };

typedef void Step(Arena *arena, const Trial *trial, BenchCase *variant);

Failure failure_of(Arena *arena, Status status) {
    return (Failure){status == STATUS_OK ? NULL : arena_string(arena, last_error()), exit_for(status)};
}

clf_options *contestant_options(Arena *arena, const Arguments *arguments, const Contestant *contestant) {
    clf_options *options = open_options(arena, arguments);
    must(clf_options_set(options, "device", contestant->choice ? contestant->choice : ""));
    return options;
}

static clf_options *variant_options(Arena *arena, const Trial *trial, const BenchCase *variant) {
    clf_options *options = contestant_options(arena, trial->bench->arguments, variant->contestant);
    must(clf_options_set(options, "fusion", variant->fusion));
    must(clf_options_set(options, "gemm", variant->gemm));
    /* The suite compares devices, and not how long each was tuned. */
    if (trial->subject->graph && !option_text(trial->bench->arguments, OPT_TUNING_FILE))
        must(clf_options_set(options, "tuning_file", "none"));
    return options;
}

static bool is_unfused(const BenchCase *variant) {
    return strcmp(variant->fusion, "none") == 0;
}

const Options *bundled_options(const Trial *trial) {
    const clf_model *model = trial->workload.handle;
    return model && model->bundle ? &model->bundle->options : NULL;
}

static void list_variants(Arena *arena, Trial *trial) {
    const char *fusion = option_text(trial->bench->arguments, OPT_FUSION);
    const char *gemm = option_text(trial->bench->arguments, OPT_GEMM);
    /* A bundle's own kernels run only at the level that it was made with. */
    const Options *bundled = bundled_options(trial);
    const char *usual = bundled ? option_choice_name("fusion", (int)bundled->fusion) : "auto";
    if (!fusion && strcmp(usual, "none") == 0)
        fusion = usual;
    bool compares_gemms = trial->subject->is_gemm && !gemm;
    EACH(const Contestant, contestant, trial->bench->contestants) {
        BenchCase variant = {contestant,
                             "none",
                             gemm             ? gemm
                             : compares_gemms ? "template"
                                              : "auto",
                             .failure = contestant->failure,
                             .stride = 1,
                             .cold_ms = NAN,
                             .warm_ms = NAN};
        if (!fusion && !compares_gemms)
            PUSH(arena, trial->variants, variant);
        variant.fusion = fusion ? fusion : usual;
        PUSH(arena, trial->variants, variant);
        variant.gemm = "clblast";
        variant.is_optional = true;
        if (compares_gemms)
            PUSH(arena, trial->variants, variant);
    }
    for (int i = 1; i < trial->variants.count && !fusion && !compares_gemms; i += 2)
        trial->variants.items[i].unfused = &trial->variants.items[i - 1];
}

static void load(Arena *arena, Trial *trial) {
    WorkloadRules rules = {.among_many = trial->bench->among_many, .batch = trial->batch};
    clf_model *model = open_model(arena, trial->subject->name, trial->subject->graph);
    trial->workload = workload_create(arena, trial->bench->arguments, model, rules);
    if (trial->batch && workload_batch(&trial->workload) != trial->batch)
        fail(STATUS_BAD_INPUT, "%s: --batch %lld needs an input whose first axis is not fixed",
             trial->subject->name, (long long)trial->batch);
}

/* ---- The steps that each variant takes */

static bool uses_clblast(Arena *arena, Json plan) {
    JSON_EACH(kernel, json_get(plan, "kernels"))
        if (contains_text(json_text(arena, json_get(kernel, "stages")), "clblast"))
            return true;
    return false;
}

static void start(Arena *arena, const Trial *trial, BenchCase *variant) {
    double began = clock_seconds();
    variant->options = variant_options(arena, trial, variant);
    variant->runner = open_runner(arena, variant->contestant->context, &trial->workload, variant->options);
    prepare_runner(variant->runner, arena_format(arena, "%s, fusion %s", trial->label, variant->fusion));
    must(clf_runner_run(variant->runner));
    variant->start_ms = 1e3 * (clock_seconds() - began);
    variant->plan = runner_report(arena, variant->runner, "plan");
    if (!bool_at(variant->plan, "plan_known"))
        print_message(arena_format(arena, "%s, fusion %s: %s", trial->label, variant->fusion,
                                   string_at(variant->plan, "note")));
    if (variant->is_optional &&
        !uses_clblast(arena, variant->plan)) /* The row would be the templates' again. */
        fail(STATUS_UNSUPPORTED, "no kernel of the plan uses CLBlast");
}

static const char *outputs_difference(Arena *arena, const Trial *trial, clf_runner *runner,
                                      clf_runner *witness) {
    EACH(const char *, name, trial->workload.outputs) {
        Tensor got = runner_output(runner, *name), want = runner_output(witness, *name);
        const char *difference = tensor_difference(
            arena, &got, &want, output_tolerance(trial->bench->arguments, trial->workload.handle));
        if (difference)
            return arena_format(arena, "output \"%s\": %s", *name, difference);
    }
    return NULL;
}

/* The witness is the model at the other level of fusion: a variant in the trial, or else one made for this.
 */
static const char *cross_check(Arena *arena, const Trial *trial, BenchCase *variant) {
    BenchCase witness = {variant->contestant, is_unfused(variant) ? "auto" : "none", "template"};
    variant->checked_against = is_unfused(variant) ? "fused" : "unfused";
    EACH(const BenchCase, other, trial->variants)
        if ((other == variant->unfused || other->unfused == variant) && other->plan.item)
            return outputs_difference(arena, trial, variant->runner, other->runner);

    Arena *scratch = arena_child(arena);
    start(scratch, trial, &witness);
    const char *difference = outputs_difference(arena, trial, variant->runner, witness.runner);
    arena_release(scratch);
    return difference;
}

static void check(Arena *arena, const Trial *trial, BenchCase *variant) {
    const char *wrong = NULL;
    progress_show("%s: checking the answers", trial->label);
    if (strcmp(trial->bench->check, "unfused") == 0) {
        wrong = cross_check(arena, trial, variant);
    } else if (strcmp(trial->bench->check, "reference") == 0) {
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
                         trial->subject->name, variant->fusion, variant->checked_against, wrong),
            EXIT_CHECK_FAILED};
}

static void warm_up(Arena *arena, const Trial *trial, BenchCase *variant) {
    (void)arena;
    progress_show("%s: timing", trial->label);
    for (int i = 0; i < WARM_UP_RUNS; i++)
        must(clf_runner_run(variant->runner));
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

static void take_turn(Arena *arena, const Trial *trial, BenchCase *variant) {
    if (trial->variants.count > 1) /* The turn before left the caches full of another's weights. */
        must(clf_runner_run(variant->runner));
    for (int i = 0; i < RUNS_A_TURN && (trial->bench->duration > 0 || variant->runs < trial->bench->runs);
         i++) {
        double began = clock_seconds();
        must(clf_runner_run(variant->runner));
        keep_time(arena, variant, 1e3 * (clock_seconds() - began));
    }
}

static void profile(Arena *arena, const Trial *trial, BenchCase *variant) {
    if (trial->variants.count > 1)
        must(clf_runner_run(variant->runner));
    Json report = runner_report(arena, variant->runner, "profile");
    PUSH(arena, variant->profiles, report);
}

/* From a new context and the model's file to the first result. */
static double fresh_start_ms(Arena *arena, const Trial *trial, const BenchCase *variant, bool has_cache) {
    Arena *scratch = arena_child(arena);
    clf_options *options = variant_options(scratch, trial, variant);
    if (!has_cache)
        must(clf_options_set(options, "cache_dir", ""));
    double began = clock_seconds();
    Workload workload = trial->workload;
    workload.handle = open_model(scratch, trial->subject->name, trial->subject->graph);
    clf_runner *runner = open_runner(scratch, open_context(scratch, options), &workload, options);
    prepare_runner(runner, arena_format(scratch, "%s, %s start", trial->label, has_cache ? "warm" : "cold"));
    must(clf_runner_run(runner));
    double ms = 1e3 * (clock_seconds() - began);
    arena_release(scratch);
    return ms;
}

static void time_starts(Arena *arena, const Trial *trial, BenchCase *variant) {
    variant->cold_ms = fresh_start_ms(arena, trial, variant, false);
    if (!option_text(trial->bench->arguments, OPT_NO_CACHE))
        variant->warm_ms = fresh_start_ms(arena, trial, variant, true);
}

static void explain(Arena *arena, const Trial *trial, BenchCase *variant) {
    Json plan = runner_report(arena, variant->runner, "source");
    variant->explanation =
        explanation(arena, variant->contestant->context, &trial->workload, variant->options, plan);
}

/* ---- The order of the steps */

static void attempt(Arena *arena, const Trial *trial, BenchCase *variant, Step *step) {
    Status status = STATUS_OK;
    CATCH(status, step(arena, trial, variant));
    if (status == STATUS_OK)
        return;
    variant->failure = failure_of(arena, status);
    variant->is_left_out =
        variant->is_optional && step == start && (status == STATUS_UNSUPPORTED || status == STATUS_NO_DRIVER);
    if (variant->is_left_out)
        print_message(
            arena_format(arena, "leaving out --gemm %s: %s", variant->gemm, variant->failure.message));
}

/* Returns whether any variant is still in the trial. */
static bool all_take(Arena *arena, const Trial *trial, Step *step) {
    bool any = false;
    EACH(BenchCase, variant, trial->variants) {
        if (!variant->failure.message)
            attempt(arena, trial, variant, step);
        any |= !variant->failure.message;
    }
    return any;
}

static void take_turns(Arena *arena, const Trial *trial) {
    const Bench *bench = trial->bench;
    double began = clock_seconds(), shown = 0;
    for (int64_t turn = 1; all_take(arena, trial, take_turn); turn++) {
        double elapsed = clock_seconds() - began;
        double done =
            bench->duration > 0 ? elapsed / bench->duration : (double)(turn * RUNS_A_TURN) / bench->runs;
        if (done >= 1)
            return;
        if (elapsed > shown + 0.2) {
            progress_show("%s: timing %.0f%%", trial->label, 100 * done);
            shown = elapsed;
        }
    }
}

void trial_run(Arena *arena, Trial *trial) {
    const Arguments *arguments = trial->bench->arguments;
    progress_show("%s: loading", trial->label);
    Status status = STATUS_OK;
    CATCH(status, load(arena, trial));
    Failure unloaded = failure_of(arena, status);
    list_variants(arena, trial);
    EACH(BenchCase, variant, trial->variants)
        if (unloaded.message)
            variant->failure = unloaded;

    all_take(arena, trial, start);
    all_take(arena, trial, check);
    all_take(arena, trial, warm_up);
    take_turns(arena, trial);
    for (int64_t i = clamp64(trial->bench->runs / 4, 1, MOST_PROFILES); i > 0; i--)
        all_take(arena, trial, profile);
    if (option_text(arguments, OPT_COLD))
        all_take(arena, trial, time_starts);
    if (option_text(arguments, OPT_HTML))
        all_take(arena, trial, explain);
}
