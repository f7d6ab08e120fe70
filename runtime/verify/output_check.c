#include "runtime/verify/output_check.h"

#include <math.h>

#include "fusion/eval/evaluate.h"
#include "runtime/verify/agreement.h"

/* A run may be off by this many times what one kernel may. A trained text detector under f16 uses half of it.
 */
#define RUN_ALLOWANCE 4.0

/* It may also be off by this many times the measured effect of tipping its steps. */
#define STEP_ALLOWANCE 2.0

/* How a rounding upstream can show in a value. Each includes those before it. */
typedef enum Exposure {
    EXPOSURE_NONE,
    EXPOSURE_ROUNDING,
    EXPOSURE_STEP,   /* It follows a step, such as a Floor or a comparison, on a rounded value. */
    EXPOSURE_CHOICE, /* It follows an equality test or an index that a rounding can change, as in ArgMax. */
} Exposure;

static bool is_step(const Prim *prim) {
    return prim->kind == PRIM_MAP && dtype_is_float(prim->inputs[0]->dtype) && prim->op != OP_IS_NAN &&
           (scalar_info(prim->op)->jumps || dtype_is_coarse(prim->dtype));
}

static Exposure exposure_of(const Prim *prim, const Exposure *known) {
    Exposure most = EXPOSURE_NONE;
    for (int i = 0; i < prim->input_count; i++)
        most = known[prim->inputs[i]->id] > most ? known[prim->inputs[i]->id] : most;
    if (most == EXPOSURE_NONE) {
        bool computes = prim->kind == PRIM_MAP || prim->kind >= PRIM_REDUCE;
        return computes && !prim->known && dtype_is_float(prim->dtype) ? EXPOSURE_ROUNDING : EXPOSURE_NONE;
    }
    bool tests_equality =
        prim->kind == PRIM_MAP && (prim->op == OP_EQUAL || (prim->op == OP_CAST && prim->dtype == BOOL));
    bool is_indexed = prim->kind == PRIM_GATHER || prim->kind == PRIM_SCATTER;
    if (tests_equality || prim_selects(prim) ||
        (is_indexed && known[prim->inputs[prim->input_count - 1]->id] != EXPOSURE_NONE))
        return EXPOSURE_CHOICE;
    return most == EXPOSURE_ROUNDING && is_step(prim) ? EXPOSURE_STEP : most;
}

static Exposure *find_exposures(Arena *arena, const Graph *graph) {
    Exposure *exposures = NEW_N(arena, Exposure, graph->prims.count);
    EACH(Prim *, prim, graph->prims)
        exposures[(*prim)->id] = exposure_of(*prim, exposures);
    return exposures;
}

static Tensor *evaluate_outputs(Arena *arena, const FinishedRun *run) {
    ARRAY(Given) given = {0};
    EACH(Prim *, prim, run->graph->prims)
        if ((*prim)->kind == PRIM_INPUT && run->inputs[(*prim)->input].data)
            PUSH(arena, given, (Given){*prim, run->inputs[(*prim)->input]});
    Tensor *results = NEW_N(arena, Tensor, run->output_count);
    evaluate(arena, (const Prim *const *)run->outputs, run->output_count, given.items, given.count, results);
    return results;
}

/* ---- The effect of tipping steps */

/* x + share * (|x| + the root mean square of x). Masks and what is not finite stay as they are. */
static Prim *shifted(Graph *graph, Prim *x, double share) {
    Prim *wide = build_cast(graph, x, F32), *size = build_unary(graph, OP_ABS, wide);
    Prim *is_ordinary = build_binary(graph, OP_LESS, size, build_real(graph, F32, AS_GOOD_AS_INFINITE));
    size = build_select(graph, is_ordinary, size, build_real(graph, F32, 0));
    Prim *squares =
        build_reduce(graph, OP_ADD, build_binary(graph, OP_MUL, size, size), (1U << x->shape.rank) - 1);
    Prim *mean = build_binary(graph, OP_DIV, squares, build_real(graph, F32, (double)extent_now(x->count)));
    size = build_binary(graph, OP_ADD, size, build_unary(graph, OP_SQRT, mean));
    Prim *shift = build_binary(graph, OP_MUL, size, build_real(graph, F32, share));
    return build_cast(graph, build_binary(graph, OP_ADD, wide, shift), x->dtype);
}

/* The outputs if every step saw its rounded operand off by `share`. Other users see the operand as it is. */
static Tensor *evaluate_tipped(Arena *arena, const FinishedRun *run, const Exposure *exposures,
                               double share) {
    Graph *graph = graph_create(arena);
    Prim **copies = NEW_N(arena, Prim *, run->graph->prims.count);
    EACH(Prim *, each, run->graph->prims) {
        const Prim *prim = *each;
        Prim **inputs = NEW_N(arena, Prim *, prim->input_count);
        bool tips = is_step(prim) && exposures[prim->id] == EXPOSURE_STEP;
        for (int i = 0; i < prim->input_count; i++) {
            inputs[i] = copies[prim->inputs[i]->id];
            if (tips && exposures[prim->inputs[i]->id] != EXPOSURE_NONE)
                inputs[i] = shifted(graph, inputs[i], i ? -share : share);
        }
        copies[prim->id] = build_like(graph, prim, inputs);
    }
    Prim **outputs = NEW_N(arena, Prim *, run->output_count);
    for (int i = 0; i < run->output_count; i++)
        outputs[i] = copies[run->outputs[i]->id];
    return evaluate_outputs(arena, &(FinishedRun){graph, outputs, run->output_count, run->inputs});
}

static double largest_difference(const Tensor *a, const Tensor *b) {
    double largest = 0;
    for (int64_t at = 0, count = shape_count(&a->shape); at < count; at++) {
        double x = element_real(a->dtype, a->data, at), y = element_real(b->dtype, b->data, at);
        if (x != y && !(isnan(x) && isnan(y)))
            largest = isnan(x - y) ? INFINITY : fmax(largest, fabs(x - y));
    }
    return largest;
}

/* ---- Judging */

static OutputFinding judge(const FinishedRun *run, const Tensor *got, const Tensor *want,
                           double step_effect) {
    if (!shape_count(&got->shape))
        return (OutputFinding){0};
    double margin = (isinf(step_effect) ? 0 : STEP_ALLOWANCE * step_effect) +
                    smallest_magnitude(got->dtype, run->flushes_halves);
    Agreement found = agreement_of_output(
        got, want, RUN_ALLOWANCE * kernel_tolerance(run->rounds_to_halves, run->rounds_to_bytes), margin);
    return (OutputFinding){found.error, isinf(step_effect), found.at,
                           element_real(got->dtype, got->data, found.at),
                           element_real(want->dtype, want->data, found.at)};
}

/* The graph is evaluated once, and twice more only if an output that follows a step differs. */
static void judge_outputs(Arena *scratch, const FinishedRun *run, OutputFinding *findings) {
    double tolerance = kernel_tolerance(run->rounds_to_halves, run->rounds_to_bytes);
    const Exposure *exposures = find_exposures(scratch, run->graph);
    const Tensor *want = evaluate_outputs(scratch, run);
    for (int i = 0; i < run->output_count; i++) {
        findings[i] = judge(run, &run->results[i], &want[i], 0);
        findings[i].is_undecided = findings[i].error > 1 && exposures[run->outputs[i]->id] >= EXPOSURE_STEP;
    }
    const Tensor *up = NULL, *down = NULL;
    for (int i = 0; i < run->output_count; i++) {
        if (!findings[i].is_undecided || exposures[run->outputs[i]->id] != EXPOSURE_STEP)
            continue;
        if (!up) {
            up = evaluate_tipped(scratch, run, exposures, tolerance);
            down = evaluate_tipped(scratch, run, exposures, -tolerance);
        }
        double effect = fmax(largest_difference(&up[i], &want[i]), largest_difference(&down[i], &want[i]));
        findings[i] = judge(run, &run->results[i], &want[i], effect);
    }
}

OutputFinding *check_outputs(Arena *arena, const FinishedRun *run) {
    OutputFinding *findings = NEW_N(arena, OutputFinding, run->output_count);
    for (int i = 0; i < run->output_count; i++)
        findings[i] = (OutputFinding){.is_undecided = true, .got = NAN, .want = NAN};
    Arena *scratch = arena_child(arena);
    Status status;
    CATCH(status, judge_outputs(scratch, run, findings));
    arena_release(scratch);
    /* A tipped step can put an index out of range for the evaluator alone. The outputs then stay undecided.
     */
    if (status != STATUS_BAD_INPUT)
        fail_again(status);
    return findings;
}

/* ---- The report */

void put_any_number(JsonWriter *out, const char *key, double value) {
    if (isfinite(value))
        json_put_real(out, key, value);
    else
        json_put_string(out, key, isnan(value) ? "nan" : value < 0 ? "-inf" : "inf");
}

void put_worst_element(JsonWriter *out, const char *tensor, const Shape *shape, int64_t at, double got,
                       double want) {
    int64_t coordinates[MAX_RANK];
    for (int axis = shape->rank - 1; axis >= 0; at /= shape->dims[axis--])
        coordinates[axis] = at % shape->dims[axis];
    json_open_object(out, "worst", JSON_ONE_LINE);
    json_put_string(out, "tensor", tensor);
    json_put_integers(out, "at", coordinates, shape->rank);
    put_any_number(out, "got", got);
    put_any_number(out, "want", want);
    json_close_object(out);
}

void put_output_finding(JsonWriter *out, const char *name, const Shape *shape, const OutputFinding *finding) {
    json_open_object(out, NULL, JSON_ONE_LINE);
    json_put_string(out, "name", name);
    json_put_bool(out, "ok", !output_is_wrong(finding));
    json_put_bool(out, "undecided", finding->is_undecided);
    put_any_number(out, "error", finding->error);
    if (shape_count(shape))
        put_worst_element(out, name, shape, finding->at, finding->got, finding->want);
    json_close_object(out);
}
