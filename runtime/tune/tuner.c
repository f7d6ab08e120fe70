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
    Contender *original, *best;
    Knobs knobs;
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

static void announce(const Tuner *tuner, const char *activity) {
    double total = fmin(ceil(tuner->budget * 1e3), INT32_MAX), done = fmin(elapsed(tuner) * 1e3, total);
    if (tuner->progress && tuner->progress(tuner->user, activity, (int32_t)done, (int32_t)total) != 0)
        fail(STATUS_CANCELLED, "tuning was cancelled; what it had found is in %s", tuner->file.path);
}

static void play(Tuner *tuner, Contest *contest, int fewest, double seconds) {
    double start = clock_seconds();
    while (contest->rounds < fewest || (contest->rounds < MOST_ROUNDS && clock_seconds() - start < seconds)) {
        announce(tuner, "timing");
        contest_round(contest);
    }
    tuner->round_seconds = (clock_seconds() - start) / contest->rounds;
}

/* ---- Choices */

static Choice choice_of(const Turn *turn) {
    return (Choice){turn->knob->key, turn->knob->names.items[turn->alternative]};
}

static Choices gained(Arena *arena, const Tuner *tuner, Choices before) {
    Choices all = {0};
    EACH(Choice, choice, before)
        PUSH(arena, all, *choice);
    EACH(Gain, gain, tuner->gains)
        PUSH(arena, all, gain->choice);
    return all;
}

static Contest *challenge(Arena *arena, const Tuner *tuner, Turns turns) {
    Choices choices = gained(arena, tuner, tuner->inherited);
    EACH(Turn, turn, turns)
        PUSH(arena, choices, choice_of(turn));
    Contest *contest = contest_create(arena, tuner->best, contender_plan(arena, tuner->runner, choices));
    EACH(Turn, turn, turns)
        EACH(int, launch, turn->knob->launches)
            contest_join(contest, *launch, turn->knob->launches.items[0]);
    return contest;
}

static int region_of(const Contest *contest, const Turn *turn) {
    return contest_region(contest, HOLDER, turn->knob->launches.items[0]);
}

/* ---- One trial */

typedef struct Trial {
    Arena *arena, *sequel; /* The latter holds a plan of the winners alone, which may become the best. */
    Turns turns, winners;
    Contest *contest, *decider;
    double compile_seconds;
} Trial;

static void enter(Tuner *tuner, const Contest *contest) {
    announce(tuner, "compiling");
    contender_build(contest->sides[CHALLENGER], tuner->best->execution);
    contender_check(contest->sides[CHALLENGER], tuner->original);
}

/* Finding out that a turn changes nothing takes no compiling. */
static bool has_idle_turn(const Trial *trial) {
    bool any = false;
    EACH(Turn, turn, trial->turns) {
        if (!contest_differs(trial->contest, region_of(trial->contest, turn))) {
            turn->knob->idle |= ALTERNATIVE(turn->alternative);
            any = true;
        }
    }
    return any;
}

/* Turns that met in one region win together. If they lose, only the first has had its chance. */
static void find_winners(Tuner *tuner, Trial *trial) {
    bool *judged = NEW_N(trial->arena, bool, tuner->runner->job.model->nodes.count + 1);
    EACH(Turn, turn, trial->turns) {
        int region = region_of(trial->contest, turn);
        bool wins = contest_score(trial->contest, region).is_gain;
        if (wins)
            PUSH(trial->arena, trial->winners, *turn);
        if (wins || !judged[region]) {
            turn->knob->tried |= ALTERNATIVE(turn->alternative);
            turn->knob->company = INT_MAX;
            turn->knob->was_measured = true;
            tuner->tried++;
        }
        judged[region] = true;
    }
}

/* Of so many turns, some win by luck. So the winners are timed again, alone, from kernels already built. */
static void run_trial(Tuner *tuner, Trial *trial) {
    trial->contest = challenge(trial->arena, tuner, trial->turns);
    if (has_idle_turn(trial))
        return;
    tuner->trials++;
    double start = clock_seconds();
    enter(tuner, trial->contest);
    trial->compile_seconds = clock_seconds() - start;
    play(tuner, trial->contest, FEWEST_ROUNDS, TIMING_SECONDS);
    find_winners(tuner, trial);
    if (!trial->winners.count)
        return;
    trial->decider = challenge(trial->sequel, tuner, trial->winners);
    enter(tuner, trial->decider);
    play(tuner, trial->decider, FEWEST_ROUNDS, TIMING_SECONDS);
}

/* A trial that fails is tried again in halves, until the turn at fault stands alone. */
static void blame(Tuner *tuner, const Trial *trial) {
    EACH(Turn, turn, trial->turns)
        turn->knob->company = (int)max64(trial->turns.count / 2, 1);
    const Turn *turn = trial->turns.items;
    if (trial->turns.count > 1)
        return;
    turn->knob->tried |= ALTERNATIVE(turn->alternative);
    tuner->rejected++;
    options_warn(tuner->file.listener, "tuning passes over \"%s\" for \"%s\": %s", choice_of(turn).name,
                 turn->knob->key, last_error());
}

/* The decider's challenger becomes the best if each of its regions is ahead again, and one is clearly so. */
static bool adopt(Tuner *tuner, const Trial *trial) {
    bool any_clear = false, all_ahead = true;
    EACH(Turn, turn, trial->winners) {
        Score score = contest_score(trial->decider, region_of(trial->decider, turn));
        any_clear |= score.is_gain;
        all_ahead &= score.ratio < 1;
    }
    EACH(Turn, turn, trial->winners) {
        Score score = contest_score(trial->decider, region_of(trial->decider, turn));
        if (any_clear && all_ahead)
            PUSH(tuner->arena, tuner->gains, (Gain){choice_of(turn), turn->alternative, score});
        else if (score.is_gain) /* It was only in bad company. */
            turn->knob->tried &= ~ALTERNATIVE(turn->alternative);
    }
    if (!any_clear || !all_ahead)
        return false;
    tuning_merge(trial->arena, &tuner->file, gained(trial->arena, tuner, (Choices){0}));
    knobs_survey(&tuner->knobs, trial->decider, CHALLENGER);
    if (tuner->best != tuner->original)
        arena_release(tuner->best->arena);
    tuner->best = trial->decider->sides[CHALLENGER];
    return true;
}

/* False if there is nothing left to try. */
static bool try_more(Tuner *tuner, Trial *trial, int width) {
    announce(tuner, "planning");
    trial->turns = knobs_pick(trial->arena, &tuner->knobs, width);
    if (!trial->turns.count)
        return false;
    Status status;
    CATCH(status, run_trial(tuner, trial));
    if (status == STATUS_CANCELLED)
        fail_again(status);
    if (status != STATUS_OK) {
        blame(tuner, trial);
        execution_run(tuner->best->execution, &tuner->best->run); /* Unless it is the device that failed. */
    }
    if (status == STATUS_OK && trial->decider && adopt(tuner, trial))
        trial->sequel = arena_child(tuner->arena);
    return true;
}

/* ---- The search */

/* How many knobs the next trial has time for. A trial should not spend less on compiling than on timing. */
static int affordable(const Tuner *tuner, double seconds_per_turn) {
    double timing = FEWEST_ROUNDS * tuner->round_seconds, spare = seconds_left(tuner) - 2 * timing;
    if (spare <= seconds_per_turn)
        return 0;
    if (seconds_per_turn == 0)
        return FIRST_WIDTH;
    double share = fmin(spare, fmax(TRIAL_SHARE * tuner->budget, timing));
    return (int)fmax(1, fmin(share / seconds_per_turn, tuner->knobs.present.count));
}

static void search(Tuner *tuner) {
    Trial *trial = NEW(tuner->arena, Trial);
    *trial = (Trial){arena_child(tuner->arena), arena_child(tuner->arena)};
    double seconds_per_turn = 0;
    while (try_more(tuner, trial, affordable(tuner, seconds_per_turn))) {
        /* A trial that came from a cache says little about the next. */
        if (trial->compile_seconds > 0)
            seconds_per_turn = fmax(trial->compile_seconds / trial->turns.count, seconds_per_turn / 2);
        arena_release(trial->arena);
        arena_release(trial->sequel);
        *trial = (Trial){trial->arena, trial->sequel};
    }
}

static void begin(Tuner *tuner) {
    clf_runner *runner = tuner->runner;
    check_cl(cl.Finish(runner_begin(runner).queue), "finish the queue");
    tuning_merge(tuner->arena, &tuner->file, (Choices){0}); /* Fails now, if it cannot be written. */
    tuner->inherited = tuning_read(tuner->arena, &tuner->file);
    tuner->original = tuner->best = contender_plan(tuner->arena, runner, tuner->inherited);
    contender_build(tuner->original, runner->current->execution);
    tuner->start = clock_seconds();
    Contest *alone = contest_create(tuner->arena, tuner->original, tuner->original);
    play(tuner, alone, FIRST_ROUNDS, 0);
    knobs_survey(&tuner->knobs, alone, HOLDER);
    tuner->whole = contest_score(alone, EVERYWHERE);
    tuner->whole.ms[CHALLENGER] = tuner->whole.ms[HOLDER];
}

/* Kernels share caches, so parts that are faster need not make a whole that is. */
static void confirm(Tuner *tuner) {
    Contest *contest = contest_create(tuner->arena, tuner->original, tuner->best);
    play(tuner, contest, FEWEST_ROUNDS, fmin(seconds_left(tuner), 4 * TIMING_SECONDS));
    tuner->whole = contest_score(contest, EVERYWHERE);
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
    const Contender *kept = tuner->undone ? tuner->original : tuner->best;
    Choices stale = stale_choices(tuner->arena, kept->planned->plan), withdrawn = {0};
    EACH(Choice, choice, stale) {
        const Knob *knob = table_get_name(&tuner->knobs.by_key, choice->key);
        if (!knob || knob->was_measured || !(knob->offered & ~(knob->tried | knob->idle)))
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
    json_put_integer(out, "untried", knobs_open(&tuner->knobs));
    json_put_real(out, "before_ms", tuner->whole.ms[HOLDER]);
    json_put_real(out, "after_ms", tuner->whole.ms[CHALLENGER]);
    json_put_bool(out, "undone", tuner->undone);
    json_open_array(out, "gains", JSON_LINES);
    EACH(Gain, gain, tuner->gains) {
        json_open_object(out, NULL, JSON_ONE_LINE);
        json_put_string(out, "key", gain->choice.key);
        json_put_integer(out, "alternative", gain->alternative);
        json_put_string(out, "choice", gain->choice.name);
        json_put_real(out, "before_ms", gain->score.ms[HOLDER]);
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
                     .knobs = {{.arena = arena}}};
    if (!(seconds > 0) || isinf(seconds))
        fail(STATUS_BAD_INPUT, "the time for tuning must be a number of seconds above 0");
    if (runner->bundle)
        fail(STATUS_BAD_INPUT, "%s: a bundle's kernels are fixed: tune the model, and export it again",
             runner->bundle->folder);
    if (runner->context->peers.count)
        fail(STATUS_BAD_INPUT, "tuning is for one device at a time, and several were named");
    if (!tuner->file.path)
        fail(STATUS_BAD_INPUT,
             "tuning has nowhere to keep what it finds: give a tuning file or a cache folder");
    Status status;
    CATCH(status, run_tuner(tuner));
    if (tuner->gains.count)
        runner_read_tuning(runner);
    fail_again(status);
    arena_release(runner->report);
    return summary(runner->report, tuner);
}
