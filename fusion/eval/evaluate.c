/* Which prims to evaluate, in what order, and how long their values live. */
#include "fusion/eval/evaluate.h"

#include <math.h>
#include <string.h>

#include "base/integers.h"
#include "base/platform.h"
#include "fusion/eval/evaluate_prim.h"

enum { SMALLEST_EVICTED = 4096 };

typedef struct Slot Slot;
struct Slot {
    const Prim *prim;
    const Tensor *given;
    Slot **operands;
    int operand_count; /* Those found so far. */
    int readers;       /* Slots and roots that have yet to read it, or that are views of its memory. */
    bool found;
    View view;
    Arena *memory; /* What holds its elements, if it computed them; */
    Slot *owner;   /* else the slot that did, if any. */
};

typedef struct Evaluation {
    Arena *scratch;
    Table slots;         /* By the prim's address. */
    ARRAY(Slot *) order; /* Operands first. */
    ARRAY(Slot *) path;
    ARRAY(View) views;
} Evaluation;

static Slot *slot_of(Evaluation *run, const Prim *prim) {
    uintptr_t key = (uintptr_t)prim;
    Slot *slot = table_get(&run->slots, &key, sizeof key);
    if (!slot) {
        slot = NEW(run->scratch, Slot);
        slot->prim = prim;
        table_put(&run->slots, &key, sizeof key, slot);
    }
    return slot;
}

static int operands_needed(const Slot *slot) {
    return slot->given || prim_is_empty(slot->prim) ? 0 : slot->prim->input_count;
}

static Slot *reach(Evaluation *run, const Prim *prim) {
    Slot *slot = slot_of(run, prim);
    slot->readers++;
    if (!slot->found) {
        slot->found = true;
        slot->operands = NEW_N(run->scratch, Slot *, operands_needed(slot));
        PUSH(run->scratch, run->path, slot);
    }
    return slot;
}

/* Puts in order all that `root` needs and that no earlier root did. */
static Slot *add_root(Evaluation *run, const Prim *root) {
    Slot *result = reach(run, root);
    while (run->path.count) {
        Slot *slot = run->path.items[run->path.count - 1];
        if (slot->operand_count < operands_needed(slot)) {
            slot->operands[slot->operand_count] = reach(run, slot->prim->inputs[slot->operand_count]);
            slot->operand_count++;
        } else {
            PUSH(run->scratch, run->order, slot);
            run->path.count--;
        }
    }
    return result;
}

static void stop_reading(Slot *slot) {
    for (; slot && --slot->readers == 0; slot = slot->owner)
        if (slot->memory)
            arena_release(slot->memory);
}

static void derive(Evaluation *run, Slot *slot) {
    run->views.count = 0;
    for (int i = 0; i < slot->operand_count; i++)
        PUSH(run->scratch, run->views, slot->operands[i]->view);
    if (slot->operand_count && evaluate_as_view(slot->prim, run->views.items)) {
        Slot *operand = slot->operands[0];
        slot->view = run->views.items[0];
        slot->owner = operand->owner ? operand->owner : operand;
        slot->owner->readers++;
    } else {
        slot->memory = arena_child(run->scratch);
        slot->view = evaluate_prim(slot->memory, slot->prim, run->views.items);
    }
    for (int i = 0; i < slot->operand_count; i++)
        stop_reading(slot->operands[i]);
}

static void compute(Evaluation *run, Slot *slot) {
    const Prim *prim = slot->prim;
    Shape shape = extents_now(&prim->shape);
    if (slot->given) {
        REQUIRE(shape_count(&slot->given->shape) == shape_count(&shape));
        REQUIRE(dtype_is_float(slot->given->dtype) == dtype_is_float(prim->dtype));
        slot->view = view_dense(slot->given->dtype, &shape, slot->given->data);
    } else if (prim->kind == PRIM_CONSTANT || prim_is_empty(prim)) {
        slot->view = view_dense(prim->dtype, &shape, prim_is_empty(prim) ? NULL : prim->data);
    } else if (prim->kind == PRIM_INPUT) {
        fail(STATUS_BAD_INPUT, "a value depends on an input that was not given");
    } else {
        derive(run, slot);
    }
}

static void compute_all(Evaluation *run) {
    for (int i = 0; i < run->order.count; i++)
        compute(run, run->order.items[i]);
}

static void evaluate_roots(Arena *scratch, Arena *arena, const Prim *const *roots, int count,
                           const Given *given, int given_count, Tensor *results) {
    Evaluation run = {.scratch = scratch, .slots = {.arena = scratch}};
    for (int i = 0; i < given_count; i++)
        slot_of(&run, given[i].prim)->given = &given[i].tensor;
    for (int i = 0; i < count; i++)
        add_root(&run, roots[i]);
    compute_all(&run);
    for (int i = 0; i < count; i++) {
        Slot *slot = slot_of(&run, roots[i]);
        View result = evaluate_allocate(arena, dtype_is_float(roots[i]->dtype) ? F64 : roots[i]->dtype,
                                        &slot->view.shape);
        view_copy(&result, &slot->view);
        results[i] = (Tensor){result.dtype, result.shape, result.data};
        stop_reading(slot);
    }
}

void evaluate(Arena *arena, const Prim *const *roots, int count, const Given *given, int given_count,
              Tensor *results) {
    Arena scratch = {0};
    Status status;
    CATCH(status, evaluate_roots(&scratch, arena, roots, count, given, given_count, results));
    arena_release(&scratch);
    fail_again(status);
}

static void evict_constants(const Evaluation *run) {
    for (int i = 0; i < run->order.count; i++) {
        const Prim *used = run->order.items[i]->prim;
        size_t size = (size_t)dtype_bytes(used->dtype, extent_now(used->count));
        if (used->kind == PRIM_CONSTANT && size >= SMALLEST_EVICTED)
            file_evict((Bytes){used->data, size});
    }
}

static void write_known(Arena *scratch, const Prim *prim, const View *destination) {
    Evaluation run = {.scratch = scratch, .slots = {.arena = scratch}};
    Slot *root = add_root(&run, prim);
    compute_all(&run);
    view_convert(destination, &root->view, prim->dtype);
    evict_constants(&run);
}

void evaluate_into(const Prim *prim, DType dtype, void *destination) {
    Arena scratch = {0};
    Shape shape = extents_now(&prim->shape);
    View view = view_dense(dtype, &shape, destination);
    if (dtype_is_packed(dtype) && shape_count(&shape)) /* No element may fill the last bits. */
        ((uint8_t *)destination)[dtype_bytes(dtype, shape_count(&shape)) - 1] = 0;
    Status status;
    CATCH(status, write_known(&scratch, prim, &view));
    arena_release(&scratch);
    fail_again(status);
}

static void find_largest(Arena *scratch, const Prim *prim, uint32_t axes, double *largest) {
    Evaluation run = {.scratch = scratch, .slots = {.arena = scratch}};
    const View *view = &add_root(&run, prim)->view;
    compute_all(&run);
    View results = {F64, view->shape, largest};
    int64_t stride = 1;
    for (int axis = view->shape.rank - 1; axis >= 0; axis--) {
        results.strides[axis] = axes >> axis & 1 ? 0 : stride;
        stride *= axes >> axis & 1 ? 1 : view->shape.dims[axis];
    }
    Cell row[MAX_ROW];
    for (Walk walk = walk_begin((View[]){*view, results}, 2); walk_next(&walk);) {
        view_load(view, walk.at[0], walk.step[0], walk.length, row);
        evaluate_cast(row, walk.length, view->dtype, F64);
        for (int i = 0; i < walk.length; i++) {
            double *result = &largest[walk.at[1] + i * walk.step[1]];
            if (fabs(row[i].real) > *result && isfinite(row[i].real))
                *result = fabs(row[i].real);
        }
    }
    evict_constants(&run);
}

void largest_magnitudes(const Prim *prim, uint32_t axes, double *largest) {
    Arena scratch = {0};
    Status status;
    CATCH(status, find_largest(&scratch, prim, axes, largest));
    arena_release(&scratch);
    fail_again(status);
}

/* Bounds scaled, joined and packed weights by their parts, without evaluating them. `depth` bounds the
 * search. */
static double bound_within(const Prim *prim, int depth) {
    while (prim_is_view(prim) && prim->kind != PRIM_PAD)
        prim = prim->inputs[0];
    if (depth && prim->kind == PRIM_MAP && prim->op == OP_MUL && dtype_is_float(prim->dtype))
        return bound_within(prim->inputs[0], depth - 1) * bound_within(prim->inputs[1], depth - 1);
    double largest = 0;
    if (depth && (prim->kind == PRIM_PAD || prim->kind == PRIM_CONCAT) && prim->input_count <= 8) {
        for (int i = 0; i < prim->input_count; i++)
            largest = fmax(largest, bound_within(prim->inputs[i], depth - 1));
        return largest;
    }
    largest_magnitudes(prim, ~0U, &largest);
    return largest;
}

bool holds_bfloat16(const Prim *prim) {
    enum { CHUNK = 4096 };
    if (prim->kind != PRIM_CONSTANT) {
        bool holds = prim_is_view(prim) || prim->kind == PRIM_CONCAT;
        for (int i = 0; holds && i < prim->input_count; i++)
            holds = holds_bfloat16(prim->inputs[i]);
        return holds;
    }
    size_t count = prim->dtype == F32 ? (size_t)prim->count.constant : 0;
    uint32_t all = 0;
    for (size_t start = 0; start < count && !(all & 0xFFFF); start += CHUNK) {
        uint32_t words[CHUNK] = {0};
        memcpy(words, (const char *)prim->data + 4 * start,
               4 * (size_t)min64(CHUNK, (int64_t)(count - start)));
        for (int i = 0; i < CHUNK; i++)
            all |= words[i];
    }
    if (4 * count >= SMALLEST_EVICTED)
        file_evict((Bytes){prim->data, 4 * count});
    return count && !(all & 0xFFFF);
}

double magnitude_bound(const Prim *prim) {
    return bound_within(prim, 4);
}
