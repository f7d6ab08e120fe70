#include "fusion/eval/evaluate_loop.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "fusion/ir/loops.h"

static int64_t length_along(const Prim *prim, int axis) {
    return extent_now(prim->shape.dims[axis]);
}

double loop_steps(const Prim *prim) {
    enum { STEPS_PER_KEY = 32 };
    double first = (double)extent_now(prim->inputs[0]->count);
    if (prim->kind == PRIM_RECURRENCE)
        return first * (double)length_along(prim, 1) * (double)length_along(prim, 2);
    return first * (prim->kind == PRIM_SORT ? STEPS_PER_KEY : (double)length_along(prim, 1));
}

/* ---- Recurrences */

/* One row, at one step. */
typedef struct Step {
    const RecurrentCell *cell;
    int64_t width;
    const Cell *inputs[FIRST_STEP_OPERAND + MAX_STEP_OPERANDS];
    double *values; /* Of the cell's prims, with bools as 0 and 1. */
} Step;

static void run_cell(const Step *step, int64_t column) {
    EACH(Prim *, each, step->cell->graph->prims) {
        const Prim *prim = *each;
        double *value = &step->values[prim->id], operands[3] = {0};
        for (int i = 0; i < prim->input_count; i++)
            operands[i] = step->values[prim->inputs[i]->id];
        if (prim->kind == PRIM_INPUT) {
            Cell input = step->inputs[prim->input][column];
            *value = prim->dtype == BOOL ? (double)input.integer : input.real;
        } else if (prim->kind == PRIM_CONSTANT) {
            *value = element_real(prim->dtype, prim->data, 0);
        } else if (prim->op == OP_SELECT) {
            *value = operands[operands[0] != 0 ? 1 : 2];
        } else {
            *value = scalar_info(prim->op)->real(operands[0], operands[1]);
        }
    }
}

static void multiply(const Cell *row, const Cell *weights, int64_t depth, int64_t columns, Cell *sums) {
    memset(sums, 0, (size_t)columns * sizeof *sums);
    for (int64_t i = 0; i < depth; i++)
        for (int64_t j = 0; j < columns; j++)
            sums[j].real += row[i].real * weights[i * columns + j].real;
}

/* `room` holds the gates and then the factor. The next states lie `stride` apart. */
static void take_step(const Step *step, Cell *const *weights, Cell *room, Cell *next, int64_t stride) {
    const RecurrentCell *cell = step->cell;
    int64_t width = step->width, early = (cell->gates - cell->late_gates) * width;
    multiply(step->inputs[FIRST_STATE], weights[0], width, early, room);
    if (cell->late_gates) {
        Cell *factor = room + cell->gates * width;
        for (int64_t column = 0; column < width; column++) {
            run_cell(step, column);
            factor[column].real = step->values[cell->factor->id];
        }
        multiply(factor, weights[1], width, cell->late_gates * width, room + early);
    }
    for (int64_t column = 0; column < width; column++) {
        run_cell(step, column);
        for (int state = 0; state < cell->states; state++)
            next[state * stride + column].real = step->values[cell->next[state]->id];
    }
}

static void evaluate_recurrence(Arena *scratch, const Prim *prim, Cell *const *operands, Cell *result) {
    const RecurrentCell *cell = prim->recurrence.cell;
    int64_t steps = length_along(prim, 1), rows = length_along(prim, 2), width = length_along(prim, 3);
    REQUIRE(cell->states > 0);
    int first_state = cell_phases(cell), first_operand = first_state + cell->states;
    Step step = {cell, width, .values = NEW_N(scratch, double, cell->graph->prims.count)};
    Cell *room = NEW_N(scratch, Cell, (cell->gates + 1) * width);
    for (int gate = 0; gate < cell->gates; gate++)
        step.inputs[FIRST_GATE + gate] = room + gate * width;
    for (int64_t row = 0; row < rows; row++) {
        for (int state = 0; state < cell->states; state++)
            step.inputs[FIRST_STATE + state] = operands[first_state + state] + row * width;
        for (int64_t done = 0; done < steps; done++) {
            int64_t at = ((prim->recurrence.is_reversed ? steps - 1 - done : done) * rows + row) * width;
            for (int i = first_operand; i < prim->input_count; i++)
                step.inputs[FIRST_STEP_OPERAND + i - first_operand] = operands[i] + at;
            take_step(&step, operands, room, result + at, steps * rows * width);
            for (int state = 0; state < cell->states; state++)
                step.inputs[FIRST_STATE + state] = result + state * steps * rows * width + at;
        }
    }
}

/* ---- Sorting */

typedef struct Ranked {
    int64_t key, place;
} Ranked;

/* An integer that orders the keys as the prim does, with floats rounded to their dtype. */
static int64_t ordinal(const Prim *sort, Cell key) {
    DType dtype = sort->inputs[0]->dtype;
    if (dtype_is_float(dtype)) {
        int64_t storage = 0;
        element_set_real(dtype, &storage, 0, isnan(key.real) ? INFINITY : key.real);
        double rounded = element_real(dtype, &storage, 0);
        Cell size = {.real = fabs(rounded)};
        key.integer = rounded < 0 ? -size.integer : size.integer;
    }
    return sort->is_descending ? ~key.integer : key.integer;
}

static int by_rank(const void *left, const void *right) {
    const Ranked *a = left, *b = right;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return (a->place > b->place) - (a->place < b->place);
}

static bool takes_part(const Prim *sort, Cell *const *operands, Cell key) {
    if (sort->input_count == 1)
        return true;
    bool has_nan = dtype_is_float(sort->inputs[0]->dtype) && (isnan(key.real) || isnan(operands[1]->real));
    return !has_nan && ordinal(sort, key) < ordinal(sort, *operands[1]);
}

static void evaluate_sort(Arena *scratch, const Prim *prim, Cell *const *operands, Cell *result) {
    int64_t length = length_along(prim->inputs[0], 1), wanted = length_along(prim, 1);
    Ranked *ranked = NEW_N(scratch, Ranked, length);
    for (int64_t row = 0; row < length_along(prim, 0); row++) {
        const Cell *keys = operands[0] + row * length;
        int64_t count = 0;
        for (int64_t place = 0; place < length; place++)
            if (takes_part(prim, operands, keys[place]))
                ranked[count++] = (Ranked){ordinal(prim, keys[place]), place};
        qsort(ranked, (size_t)count, sizeof *ranked, by_rank);
        for (int64_t i = 0; i < wanted; i++)
            result[row * wanted + i].integer = i < count ? ranked[i].place : -1;
    }
}

/* ---- Suppression */

/* It rounds as floats do, so that a ratio that just meets the threshold is judged as other runtimes judge it.
 */
static bool overlaps(Cell *const *sides, int64_t a, int64_t b, float threshold) {
    float shared = 1, area_a = 1, area_b = 1;
    for (int axis = 0; axis < 2; axis++) {
        float low_a = (float)sides[axis][a].real, high_a = (float)sides[axis + 2][a].real;
        float low_b = (float)sides[axis][b].real, high_b = (float)sides[axis + 2][b].real;
        if (!(low_a < high_b && low_b < high_a && low_a < high_a && low_b < high_b))
            return false;
        shared *= fminf(high_a, high_b) - fmaxf(low_a, low_b);
        area_a *= high_a - low_a;
        area_b *= high_b - low_b;
    }
    return shared > 0 && shared / (area_a + area_b - shared) > threshold;
}

static void evaluate_suppress(const Prim *prim, Cell *const *operands, Cell *result) {
    int64_t candidates = length_along(prim->inputs[SUPPRESS_ORDER], 1), wanted = length_along(prim, 1);
    int64_t boxes = length_along(prim->inputs[SUPPRESS_SIDES], 1), limit = operands[SUPPRESS_LIMIT]->integer;
    float threshold = (float)operands[SUPPRESS_THRESHOLD]->real;
    for (int64_t row = 0; row < length_along(prim, 0); row++) {
        const Cell *order = operands[SUPPRESS_ORDER] + row * candidates;
        Cell *kept = result + row * wanted;
        int64_t count = 0;
        for (int64_t i = 0; i < candidates && order[i].integer >= 0 && count < limit && count < wanted; i++) {
            int64_t rival = 0;
            while (rival < count && !overlaps(operands + SUPPRESS_SIDES, row * boxes + order[i].integer,
                                              row * boxes + kept[rival].integer, threshold))
                rival++;
            if (rival == count)
                kept[count++] = order[i];
        }
        for (; count < wanted; count++)
            kept[count].integer = -1;
    }
}

void evaluate_loop(Arena *scratch, const Prim *prim, Cell *const *operands, Cell *result) {
    if (prim->kind == PRIM_RECURRENCE)
        evaluate_recurrence(scratch, prim, operands, result);
    else if (prim->kind == PRIM_SORT)
        evaluate_sort(scratch, prim, operands, result);
    else
        evaluate_suppress(prim, operands, result);
}
