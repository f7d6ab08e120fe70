#include "runtime/tune/comparison.h"

#include <math.h>
#include <stdlib.h>

#include "runtime/exec/explanation.h"
#include "runtime/exec/tensor.h"
#include "runtime/verify/agreement.h"

/* For a whole model's outputs, in which the error of its kernels has piled up. */
#define FLOAT_TOLERANCE 5e-4
#define HALF_TOLERANCE 0.1

#define LEAST_GAIN 0.03
#define DEVIATIONS 2.5 /* Of a fair coin's count of wins. */

/* ---- Contenders */

Contender *contender_plan(Arena *arena, clf_runner *runner, Choices choices) {
    Contender *contender = NEW(arena, Contender);
    *contender = (Contender){arena, runner->job};
    contender->job.options.tuning = tuning_table(arena, choices);
    contender->planned = job_plan(arena, &contender->job, runner_input_tensors(runner, arena));
    contender->script = script_from_plan(arena, contender->planned, NULL);
    contender->run = (Run){context_profiling_queue(runner->context), runner->inputs,
                           NEW_N(arena, clf_tensor, runner->job.outputs.count)};
    return contender;
}

void contender_build(Contender *contender, const Execution *other) {
    Table constants = {.arena = contender->arena};
    execution_share_constants(other, &constants);
    contender->execution = execution_create(contender->arena, other->context,
                                            &(ExecutionRequest){contender->script, &constants});
    if (execution_group_limit(contender->execution))
        fail(STATUS_UNSUPPORTED, "a kernel needs too many registers for its work-group");
    execution_run(contender->execution, &contender->run);
}

static Tensor output_of(Contender *contender, int port) {
    clf_tensor output = execution_output(contender->execution, port);
    return (Tensor){output.dtype, output.shape, output.data};
}

void contender_check(Contender *contender, Contender *reference) {
    const Job *job = &contender->job;
    double tolerance = graph_rounds_to_halves(&job->options, reference->planned->plan->rewritten->graph)
                           ? HALF_TOLERANCE
                           : FLOAT_TOLERANCE;
    for (int port = 0; port < job->outputs.count; port++) {
        Tensor got = output_of(contender, port), want = output_of(reference, port);
        if (agreement_with(&got, &want, 1, tolerance).error > 1)
            fail(STATUS_DEVICE_FAILED, "it changes output \"%s\"",
                 job->model->values.items[job->outputs.items[port]].name);
    }
}

uint64_t launch_signature(const Script *script, int launch) {
    const Launch *own = &script->launches.items[launch];
    Hash hash = hash_more(hash_string(own->kernel.name), &own->global_size, sizeof own->global_size);
    EACH(Binding, binding, own->arguments) /* A table of lifted numbers is among the constants. */
        hash = hash_more(hash, &script->memories.items[binding->memory].identity, sizeof(Hash));
    return hash.low;
}

/* ---- Regions */

static int set_of(const Contest *contest, int node) {
    int *parents = contest->parents;
    while (parents[node] != node)
        node = parents[node] = parents[parents[node]];
    return node;
}

static void join_nodes(Contest *contest, int node, int other) {
    int set = set_of(contest, other);
    contest->parents[set_of(contest, node)] = set;
}

static void join_within_kernels(Contest *contest, int side) {
    const Planned *planned = contest->sides[side]->planned;
    Explainer *explainer = explainer_create(contest->arena, planned);
    int *nodes = contest->nodes[side] = NEW_N(contest->arena, int, planned->plan->kernels.count);
    EACH(Kernel *, kernel, planned->plan->kernels) {
        KernelFacts facts = explain_kernel(explainer, *kernel);
        nodes[(*kernel)->id] = facts.nodes.count ? facts.nodes.items[0] : planned->job->model->nodes.count;
        EACH(int, node, facts.nodes)
            join_nodes(contest, *node, facts.nodes.items[0]);
    }
}

Contest *contest_create(Arena *arena, Contender *holder, Contender *challenger) {
    int sets = holder->job.model->nodes.count + 1; /* The last is for kernels that only copy. */
    Contest *contest = NEW(arena, Contest);
    *contest = (Contest){arena, {holder, challenger}, NEW_N(arena, int, sets)};
    for (int node = 0; node < sets; node++)
        contest->parents[node] = node;
    for (int side = 0; side < SIDES; side++)
        join_within_kernels(contest, side);
    return contest;
}

int contest_region(const Contest *contest, int side, int launch) {
    return set_of(contest, contest->nodes[side][launch]);
}

void contest_join(Contest *contest, int launch, int other) {
    join_nodes(contest, contest->nodes[HOLDER][launch], contest->nodes[HOLDER][other]);
}

static bool is_in(const Contest *contest, int side, int launch, int region) {
    return region == EVERYWHERE || contest_region(contest, side, launch) == region;
}

bool contest_differs(const Contest *contest, int region) {
    uint64_t sums[SIDES] = {0};
    for (int side = 0; side < SIDES; side++)
        for (int launch = 0; launch < contest->sides[side]->script->launches.count; launch++)
            if (is_in(contest, side, launch, region))
                sums[side] += launch_signature(contest->sides[side]->script, launch);
    return sums[HOLDER] != sums[CHALLENGER];
}

/* ---- Times */

/* A launch counts from the end of the one before, so that saving a launch is a gain too. */
static double *time_launches(Arena *arena, const Contender *contender) {
    Timeline timeline = {arena_child(arena)};
    Run run = contender->run;
    run.timeline = &timeline;
    execution_run(contender->execution, &run);
    double *ms = NEW_N(arena, double, timeline.launches.count);
    uint64_t since = timeline.launches.count ? launch_span(&timeline, 0).start : 0;
    for (int launch = 0; launch < timeline.launches.count; launch++) {
        uint64_t end = launch_span(&timeline, launch).end;
        ms[launch] = end > since ? (double)(end - since) / 1e6 : 0;
        since = end;
    }
    arena_release(timeline.arena);
    return ms;
}

void contest_round(Contest *contest) {
    REQUIRE(contest->rounds < MOST_ROUNDS);
    for (int turn = 0; turn < SIDES; turn++) {
        int side = (turn + contest->rounds) % SIDES;
        contest->ms[side][contest->rounds] = time_launches(contest->arena, contest->sides[side]);
    }
    contest->rounds++;
}

static int ascending(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static double median(double *values, int count) {
    qsort(values, (size_t)count, sizeof *values, ascending);
    return count ? values[count / 2] : 0;
}

/* A sign test, which asks nothing of how the noise is spread. */
Score contest_score(const Contest *contest, int region) {
    double ms[SIDES][MOST_ROUNDS] = {{0}}, ratios[MOST_ROUNDS];
    int rounds = contest->rounds, wins = 0;
    for (int side = 0; side < SIDES; side++)
        for (int launch = 0; launch < contest->sides[side]->script->launches.count; launch++)
            for (int round = 0; round < rounds && is_in(contest, side, launch, region); round++)
                ms[side][round] += contest->ms[side][round][launch];
    for (int round = 0; round < rounds; round++) {
        ratios[round] = ms[HOLDER][round] > 0 ? ms[CHALLENGER][round] / ms[HOLDER][round] : 1;
        wins += ratios[round] < 1;
    }
    Score score = {{median(ms[HOLDER], rounds), median(ms[CHALLENGER], rounds)}, median(ratios, rounds)};
    score.is_gain = rounds >= FEWEST_ROUNDS && 2 * wins >= rounds + DEVIATIONS * sqrt(rounds) &&
                    score.ratio < 1 - LEAST_GAIN;
    return score;
}

double contest_launch_ms(const Contest *contest, int side, int launch) {
    double ms[MOST_ROUNDS];
    for (int round = 0; round < contest->rounds; round++)
        ms[round] = contest->ms[side][round][launch];
    return median(ms, contest->rounds);
}
