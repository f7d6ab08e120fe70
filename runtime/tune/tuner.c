#include "runtime/tune/tuner.h"

#include <limits.h>
#include <math.h>

#include "base/integers.h"
#include "base/json_writer.h"
#include "runtime/device/report_version.h"
#include "runtime/runner/prepare.h"
#include "runtime/tune/parameters.h"

enum { FIRST_WIDTH = 4, FIRST_ROUNDS = 3 };

#define TIMING_SECONDS 0.5 /* Rounds beyond the fewest go on for so long. */
#define TRIAL_SHARE 0.2    /* Of the budget, for one trial. */

typedef struct Gain {
    Choice choice;
    int alternative;
    Score score;
} Gain;

typedef struct Tuner {
    Arena *arena;
    clf_runner *runner;
    TuningFile file;
    clf_progress_fn progress;
    void *user;
    double start, budget;
    double round_seconds;

    Choices inherited;
    ARRAY(Gain) gains;
    TimedPlan *original, *best;
    Parameters parameters;
    int trials, tried, rejected;
    Score whole;
    bool undone;
} Tuner;

/* ---- Time */

static double elapsed(const Tuner *tuner) {
    return clock_seconds() - tuner->start;
}

/* What the last comparison needs is set aside. */
static double seconds_left(const Tuner *tuner) {
    return tuner->budget - elapsed(tuner) - FEWEST_ROUNDS * tuner->round_seconds;
}

static void report_progress(const Tuner *tuner, const char *activity) {
    double total = fmin(ceil(tuner->budget * 1e3), INT32_MAX), done = fmin(elapsed(tuner) * 1e3, total);
    if (tuner->progress && tuner->progress(tuner->user, activity, (int32_t)done, (int32_t)total) != 0)
        fail(STATUS_CANCELLED, "tuning was cancelled; what it had found is in %s", tuner->file.path);
}

static void time_rounds(Tuner *tuner, Comparison *comparison, int fewest, double seconds) {
    double start = clock_seconds();
    while (comparison->rounds < fewest ||
           (comparison->rounds < MOST_ROUNDS && clock_seconds() - start < seconds)) {
        report_progress(tuner, "timing");
        comparison_round(comparison);
    }
    tuner->round_seconds = (clock_seconds() - start) / comparison->rounds;
}

/* ---- Choices */

static Choice choice_of(const TuningCandidate *candidate) {
    return (Choice){candidate->parameter->key, candidate->parameter->names.items[candidate->alternative]};
}

static Choices gained(Arena *arena, const Tuner *tuner, Choices before) {
    Choices all = {0};
    EACH(Choice, choice, before)
        PUSH(arena, all, *choice);
    EACH(Gain, gain, tuner->gains)
        PUSH(arena, all, gain->choice);
    return all;
}

static Comparison *compare_with_best(Arena *arena, const Tuner *tuner, TuningCandidates candidates) {
    Choices choices = gained(arena, tuner, tuner->inherited);
    EACH(TuningCandidate, candidate, candidates)
        PUSH(arena, choices, choice_of(candidate));
    Comparison *comparison =
        comparison_create(arena, tuner->best, timed_plan_plan(arena, tuner->runner, choices));
    EACH(TuningCandidate, candidate, candidates)
        EACH(int, launch, candidate->parameter->launches)
            comparison_join(comparison, *launch, candidate->parameter->launches.items[0]);
    return comparison;
}

static int region_of(const Comparison *comparison, const TuningCandidate *candidate) {
    return comparison_region(comparison, BASELINE, candidate->parameter->launches.items[0]);
}

/* ---- One trial */

typedef struct Trial {
    Arena *arena,
        *winners_arena; /* The latter holds a plan of the winners alone, which may become the best. */
    TuningCandidates candidates, winners;
    Comparison *comparison, *confirmation;
    double compile_seconds;
} Trial;

static void build_and_check(Tuner *tuner, const Comparison *comparison) {
    report_progress(tuner, "compiling");
    timed_plan_build(comparison->sides[CHALLENGER], tuner->best->execution);
    timed_plan_check(comparison->sides[CHALLENGER], tuner->original);
}

/* Finding out that a candidate changes nothing takes no compiling. */
static bool has_idle_candidate(const Trial *trial) {
    bool any = false;
    EACH(TuningCandidate, candidate, trial->candidates) {
        if (!comparison_differs(trial->comparison, region_of(trial->comparison, candidate))) {
            candidate->parameter->idle |= ALTERNATIVE(candidate->alternative);
            any = true;
        }
    }
    return any;
}

/* Candidates in one region are timed jointly. If they lose, only the first counts as tried. */
static void find_winners(Tuner *tuner, Trial *trial) {
    bool *judged = NEW_N(trial->arena, bool, tuner->runner->job.model->nodes.count + 1);
    EACH(TuningCandidate, candidate, trial->candidates) {
        int region = region_of(trial->comparison, candidate);
        bool wins = comparison_score(trial->comparison, region).is_gain;
        if (wins)
            PUSH(trial->arena, trial->winners, *candidate);
        if (wins || !judged[region]) {
            candidate->parameter->tried |= ALTERNATIVE(candidate->alternative);
            candidate->parameter->batch_limit = INT_MAX;
            candidate->parameter->was_measured = true;
            tuner->tried++;
        }
        judged[region] = true;
    }
}

/* Of so many candidates, some win by luck. So the winners are timed again, alone, from kernels already built.
 */
static void run_trial(Tuner *tuner, Trial *trial) {
    trial->comparison = compare_with_best(trial->arena, tuner, trial->candidates);
    if (has_idle_candidate(trial))
        return;
    tuner->trials++;
    double start = clock_seconds();
    build_and_check(tuner, trial->comparison);
    trial->compile_seconds = clock_seconds() - start;
    time_rounds(tuner, trial->comparison, FEWEST_ROUNDS, TIMING_SECONDS);
    find_winners(tuner, trial);
    if (!trial->winners.count)
        return;
    trial->confirmation = compare_with_best(trial->winners_arena, tuner, trial->winners);
    build_and_check(tuner, trial->confirmation);
    time_rounds(tuner, trial->confirmation, FEWEST_ROUNDS, TIMING_SECONDS);
}

/* A trial that fails is tried again in halves, until the candidate at fault stands alone. */
static void isolate_failure(Tuner *tuner, const Trial *trial) {
    EACH(TuningCandidate, candidate, trial->candidates)
        candidate->parameter->batch_limit = (int)max64(trial->candidates.count / 2, 1);
    const TuningCandidate *candidate = trial->candidates.items;
    if (trial->candidates.count > 1)
        return;
    candidate->parameter->tried |= ALTERNATIVE(candidate->alternative);
    tuner->rejected++;
    options_warn(tuner->file.listener, "tuning passes over \"%s\" for \"%s\": %s", choice_of(candidate).name,
                 candidate->parameter->key, last_error());
}

/* The confirmation's challenger becomes the best if each of its regions is ahead again, and one is clearly
 * so. */
static bool adopt(Tuner *tuner, const Trial *trial) {
    bool any_clear = false, all_ahead = true;
    EACH(TuningCandidate, candidate, trial->winners) {
        Score score = comparison_score(trial->confirmation, region_of(trial->confirmation, candidate));
        any_clear |= score.is_gain;
        all_ahead &= score.ratio < 1;
    }
    EACH(TuningCandidate, candidate, trial->winners) {
        Score score = comparison_score(trial->confirmation, region_of(trial->confirmation, candidate));
        if (any_clear && all_ahead)
            PUSH(tuner->arena, tuner->gains, (Gain){choice_of(candidate), candidate->alternative, score});
        else if (score.is_gain) /* Another candidate lost, so this one may be tried again. */
            candidate->parameter->tried &= ~ALTERNATIVE(candidate->alternative);
    }
    if (!any_clear || !all_ahead)
        return false;
    tuning_merge(trial->arena, &tuner->file, gained(trial->arena, tuner, (Choices){0}));
    parameters_update(&tuner->parameters, trial->confirmation, CHALLENGER);
    if (tuner->best != tuner->original)
        arena_release(tuner->best->arena);
    tuner->best = trial->confirmation->sides[CHALLENGER];
    return true;
}

/* False if there is nothing left to try. */
static bool try_more(Tuner *tuner, Trial *trial, int width) {
    report_progress(tuner, "planning");
    trial->candidates = parameters_pick(trial->arena, &tuner->parameters, width);
    if (!trial->candidates.count)
        return false;
    Status status;
    CATCH(status, run_trial(tuner, trial));
    if (status == STATUS_CANCELLED)
        fail_again(status);
    if (status != STATUS_OK) {
        isolate_failure(tuner, trial);
        execution_run(tuner->best->execution, &tuner->best->run); /* Unless it is the device that failed. */
    }
    if (status == STATUS_OK && trial->confirmation && adopt(tuner, trial))
        trial->winners_arena = arena_child(tuner->arena);
    return true;
}

/* ---- The search */

/* How many parameters the next trial has time for. A trial should not spend less on compiling than on timing.
 */
static int affordable(const Tuner *tuner, double seconds_per_candidate) {
    double timing = FEWEST_ROUNDS * tuner->round_seconds, spare = seconds_left(tuner) - 2 * timing;
    if (spare <= seconds_per_candidate)
        return 0;
    if (seconds_per_candidate == 0)
        return FIRST_WIDTH;
    double share = fmin(spare, fmax(TRIAL_SHARE * tuner->budget, timing));
    return (int)fmax(1, fmin(share / seconds_per_candidate, tuner->parameters.present.count));
}

static void search(Tuner *tuner) {
    Trial *trial = NEW(tuner->arena, Trial);
    *trial = (Trial){arena_child(tuner->arena), arena_child(tuner->arena)};
    double seconds_per_candidate = 0;
    while (try_more(tuner, trial, affordable(tuner, seconds_per_candidate))) {
        /* A trial that came from a cache says little about the next. */
        if (trial->compile_seconds > 0)
            seconds_per_candidate =
                fmax(trial->compile_seconds / trial->candidates.count, seconds_per_candidate / 2);
        arena_release(trial->arena);
        arena_release(trial->winners_arena);
        *trial = (Trial){trial->arena, trial->winners_arena};
    }
}

static void begin(Tuner *tuner) {
    clf_runner *runner = tuner->runner;
    check_cl(cl.Finish(runner_begin(runner).queue), "finish the queue");
    tuning_merge(tuner->arena, &tuner->file, (Choices){0}); /* Fails now, if it cannot be written. */
    tuner->inherited = tuning_read(tuner->arena, &tuner->file);
    tuner->original = tuner->best = timed_plan_plan(tuner->arena, runner, tuner->inherited);
    timed_plan_build(tuner->original, runner->current->execution);
    tuner->start = clock_seconds();
    Comparison *alone = comparison_create(tuner->arena, tuner->original, tuner->original);
    time_rounds(tuner, alone, FIRST_ROUNDS, 0);
    parameters_update(&tuner->parameters, alone, BASELINE);
    tuner->whole = comparison_score(alone, EVERYWHERE);
    tuner->whole.ms[CHALLENGER] = tuner->whole.ms[BASELINE];
}

/* Kernels share caches, so parts that are faster need not make a whole that is. */
static void confirm(Tuner *tuner) {
    Comparison *comparison = comparison_create(tuner->arena, tuner->original, tuner->best);
    time_rounds(tuner, comparison, FEWEST_ROUNDS, fmin(seconds_left(tuner), 4 * TIMING_SECONDS));
    tuner->whole = comparison_score(comparison, EVERYWHERE);
    tuner->undone = tuner->whole.ratio > 1;
    Choices former = {0};
    const Table *inherited = tuning_table(tuner->arena, tuner->inherited);
    EACH(Gain, gain, tuner->gains)
        PUSH(tuner->arena, former, (Choice){gain->choice.key, table_get_name(inherited, gain->choice.key)});
    if (tuner->undone)
        tuning_merge(tuner->arena, &tuner->file, former);
}

/* A stale choice is withdrawn once its decision has been measured again, or has nothing left to measure. */
static void withdraw_stale(Tuner *tuner) {
    const TimedPlan *kept = tuner->undone ? tuner->original : tuner->best;
    Choices stale = stale_choices(tuner->arena, kept->planned->plan), withdrawn = {0};
    EACH(Choice, choice, stale) {
        const Parameter *parameter = table_get_name(&tuner->parameters.by_key, choice->key);
        if (!parameter || parameter->was_measured ||
            !(parameter->offered & ~(parameter->tried | parameter->idle)))
            PUSH(tuner->arena, withdrawn, (Choice){choice->key, NULL});
    }
    if (withdrawn.count)
        tuning_merge(tuner->arena, &tuner->file, withdrawn);
}

static const char *summary(Arena *arena, const Tuner *tuner) {
    JsonWriter *out = &(JsonWriter){.text = &(Text){.arena = arena}};
    json_open_object(out, NULL, JSON_LINES);
    json_put_integer(out, "clfuse", REPORT_VERSION);
    json_put_string(out, "file", tuner->file.path);
    json_put_real(out, "seconds", elapsed(tuner));
    json_put_integer(out, "trials", tuner->trials);
    json_put_integer(out, "tried", tuner->tried);
    json_put_integer(out, "rejected", tuner->rejected);
    json_put_integer(out, "untried", parameters_open(&tuner->parameters));
    json_put_real(out, "before_ms", tuner->whole.ms[BASELINE]);
    json_put_real(out, "after_ms", tuner->whole.ms[CHALLENGER]);
    json_put_bool(out, "undone", tuner->undone);
    json_open_array(out, "gains", JSON_LINES);
    EACH(Gain, gain, tuner->gains) {
        json_open_object(out, NULL, JSON_ONE_LINE);
        json_put_string(out, "key", gain->choice.key);
        json_put_integer(out, "alternative", gain->alternative);
        json_put_string(out, "choice", gain->choice.name);
        json_put_real(out, "before_ms", gain->score.ms[BASELINE]);
        json_put_real(out, "after_ms", gain->score.ms[CHALLENGER]);
        json_close_object(out);
    }
    json_close_array(out);
    json_close_object(out);
    return text_string(out->text);
}

static void run_tuner(Tuner *tuner) {
    begin(tuner);
    search(tuner);
    if (tuner->gains.count)
        confirm(tuner);
    withdraw_stale(tuner);
}

void require_tunable(const clf_runner *runner, Arena *scratch, double seconds) {
    if (!(seconds > 0) || isinf(seconds))
        fail(STATUS_BAD_INPUT, "the time for tuning must be a number of seconds above 0");
    const Bundle *bundle = runner->bundle ? runner->bundle : runner->program_bundle;
    if (bundle)
        fail(STATUS_BAD_INPUT, "%s: a bundle's kernels are fixed: tune the model, and export it again",
             bundle->folder);
    if (runner->context->peers.count)
        fail(STATUS_BAD_INPUT, "tuning is for one device at a time, and several were named");
    if (!tuning_file_for(scratch, &runner->options, runner->context).path)
        fail(STATUS_BAD_INPUT,
             "tuning has nowhere to keep what it finds: give a tuning file or a cache folder");
}

const char *tune_runner(clf_runner *runner, Arena *arena, double seconds, clf_progress_fn progress,
                        void *user) {
    runner_require_idle(runner);
    Tuner *tuner = NEW(arena, Tuner);
    *tuner = (Tuner){arena,
                     runner,
                     tuning_file_for(arena, &runner->options, runner->context),
                     progress,
                     user,
                     .budget = seconds,
                     .parameters = {{.arena = arena}}};
    require_tunable(runner, arena, seconds);
    Status status;
    CATCH(status, run_tuner(tuner));
    if (tuner->gains.count)
        runner_read_tuning(runner);
    fail_again(status);
    arena_release(runner->report);
    return summary(runner->report, tuner);
}
