#include "runtime/tune/comparison.h"
#include "runtime/runner/state.h"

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

/* ---- Timed plans */

TimedPlan *timed_plan_plan(Arena *arena, clf_runner *runner, Choices choices) {
    TimedPlan *timed_plan = NEW(arena, TimedPlan);
    *timed_plan = (TimedPlan){arena, runner->job};
    timed_plan->job.options.tuning = tuning_table(arena, choices);
    timed_plan->planned = job_plan(arena, &timed_plan->job, runner_input_tensors(runner, arena));
    timed_plan->executable = timed_plan->planned->executable;
    timed_plan->sizes = executable_sizes(arena, timed_plan->executable, timed_plan->planned->inputs);
    timed_plan->run = (Run){context_profiling_queue(runner->context), runner->inputs,
                            NEW_N(arena, clf_tensor, runner->job.outputs.count),
                            .states = states_begin(runner, false), .downloads_states = true};
    return timed_plan;
}

void timed_plan_build(TimedPlan *timed_plan, const Execution *other) {
    Table constants = {.arena = timed_plan->arena};
    execution_share_constants(other, &constants);
    timed_plan->execution = execution_create(
        timed_plan->arena, other->context,
        &(ExecutionRequest){timed_plan->executable, timed_plan->planned->inputs, .constants = &constants});
    if (execution_group_limit(timed_plan->execution))
        fail(STATUS_UNSUPPORTED, "a kernel needs too many registers for its work-group");
    execution_run(timed_plan->execution, &timed_plan->run);
}

static Tensor output_of(TimedPlan *timed_plan, int port) {
    clf_tensor output = execution_output(timed_plan->execution, port);
    return (Tensor){output.dtype, output.shape, output.data};
}

void timed_plan_check(TimedPlan *timed_plan, TimedPlan *reference) {
    const Job *job = &timed_plan->job;
    double tolerance = graph_rounds_to_halves(&job->options, reference->planned->plan->rewritten->graph)
                           ? HALF_TOLERANCE
                           : FLOAT_TOLERANCE;
    for (int port = 0; port < job->outputs.count; port++) {
        Tensor got = output_of(timed_plan, port), want = output_of(reference, port);
        if (agreement_with(&got, &want, 1, tolerance).error > 1 &&
            !(model_quantises(job->model) && runs_agree_as_quantised(&got, &want)))
            fail(STATUS_DEVICE_FAILED, "it changes output \"%s\"",
                 job->model->values.items[job->outputs.items[port]].name);
    }
}

uint64_t launch_signature(const TimedPlan *timed_plan, int launch) {
    const Launch *own = &timed_plan->executable->launches.items[launch];
    const int64_t *sizes = timed_plan->sizes;
    Hash hash = hash_more(hash_string(own->kernel.name), &sizes[own->global_size], sizeof *sizes);
    EACH(Binding, binding, own->arguments) {
        const Memory *memory = &timed_plan->executable->memories.items[binding->memory];
        hash = hash_more(hash, &memory->identity, sizeof(Hash));
        EACH(const Register, entry, memory->entries)
            hash = hash_more(hash, &sizes[*entry], sizeof *sizes);
    }
    return hash.low;
}

/* ---- Regions */

static int set_of(const Comparison *comparison, int node) {
    int *parents = comparison->parents;
    while (parents[node] != node)
        node = parents[node] = parents[parents[node]];
    return node;
}

static void join_nodes(Comparison *comparison, int node, int other) {
    int set = set_of(comparison, other);
    comparison->parents[set_of(comparison, node)] = set;
}

static void join_within_kernels(Comparison *comparison, int side) {
    const Planned *planned = comparison->sides[side]->planned;
    Explainer *explainer = explainer_create(comparison->arena, planned);
    int *nodes = comparison->nodes[side] = NEW_N(comparison->arena, int, planned->plan->kernels.count);
    EACH(Kernel *, kernel, planned->plan->kernels) {
        KernelFacts facts = explain_kernel(explainer, *kernel);
        nodes[(*kernel)->id] = facts.nodes.count ? facts.nodes.items[0] : planned->job->model->nodes.count;
        EACH(int, node, facts.nodes)
            join_nodes(comparison, *node, facts.nodes.items[0]);
    }
}

Comparison *comparison_create(Arena *arena, TimedPlan *baseline, TimedPlan *challenger) {
    int sets = baseline->job.model->nodes.count + 1; /* The last is for kernels that only copy. */
    Comparison *comparison = NEW(arena, Comparison);
    *comparison = (Comparison){arena, {baseline, challenger}, NEW_N(arena, int, sets)};
    for (int node = 0; node < sets; node++)
        comparison->parents[node] = node;
    for (int side = 0; side < SIDES; side++)
        join_within_kernels(comparison, side);
    return comparison;
}

int comparison_region(const Comparison *comparison, int side, int launch) {
    return set_of(comparison, comparison->nodes[side][launch]);
}

void comparison_join(Comparison *comparison, int launch, int other) {
    join_nodes(comparison, comparison->nodes[BASELINE][launch], comparison->nodes[BASELINE][other]);
}

static bool is_in(const Comparison *comparison, int side, int launch, int region) {
    return region == EVERYWHERE || comparison_region(comparison, side, launch) == region;
}

bool comparison_differs(const Comparison *comparison, int region) {
    uint64_t sums[SIDES] = {0};
    for (int side = 0; side < SIDES; side++)
        for (int launch = 0; launch < comparison->sides[side]->executable->launches.count; launch++)
            if (is_in(comparison, side, launch, region))
                sums[side] += launch_signature(comparison->sides[side], launch);
    return sums[BASELINE] != sums[CHALLENGER];
}

/* ---- Times */

/* A launch counts from the end of the one before, so that saving a launch is a gain too. */
static double *time_launches(Arena *arena, const TimedPlan *timed_plan) {
    Timeline timeline = {arena_child(arena)};
    Run run = timed_plan->run;
    run.timeline = &timeline;
    execution_run(timed_plan->execution, &run);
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

void comparison_round(Comparison *comparison) {
    REQUIRE(comparison->rounds < MOST_ROUNDS);
    for (int candidate = 0; candidate < SIDES; candidate++) {
        int side = (candidate + comparison->rounds) % SIDES;
        comparison->ms[side][comparison->rounds] = time_launches(comparison->arena, comparison->sides[side]);
    }
    comparison->rounds++;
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
Score comparison_score(const Comparison *comparison, int region) {
    double ms[SIDES][MOST_ROUNDS] = {{0}}, ratios[MOST_ROUNDS];
    int rounds = comparison->rounds, wins = 0;
    for (int side = 0; side < SIDES; side++)
        for (int launch = 0; launch < comparison->sides[side]->executable->launches.count; launch++)
            for (int round = 0; round < rounds && is_in(comparison, side, launch, region); round++)
                ms[side][round] += comparison->ms[side][round][launch];
    for (int round = 0; round < rounds; round++) {
        ratios[round] = ms[BASELINE][round] > 0 ? ms[CHALLENGER][round] / ms[BASELINE][round] : 1;
        wins += ratios[round] < 1;
    }
    Score score = {{median(ms[BASELINE], rounds), median(ms[CHALLENGER], rounds)}, median(ratios, rounds)};
    score.is_gain = rounds >= FEWEST_ROUNDS && 2 * wins >= rounds + DEVIATIONS * sqrt(rounds) &&
                    score.ratio < 1 - LEAST_GAIN;
    return score;
}

double comparison_launch_ms(const Comparison *comparison, int side, int launch) {
    double ms[MOST_ROUNDS];
    for (int round = 0; round < comparison->rounds; round++)
        ms[round] = comparison->ms[side][round][launch];
    return median(ms, comparison->rounds);
}
