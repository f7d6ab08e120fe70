#include "runtime/verify/checklist.h"

#include <stdlib.h>

typedef struct Lister {
    Arena *arena, *scratch;
    const Plan *plan;
    KernelCheck *checks;
    int *last_writer;      /* For each buffer. */
    Table checked_outputs; /* Of the kernels so far, by their prims in either graph. */
} Lister;

static void *entry_for(const Table *table, const Prim *prim) {
    uintptr_t key = (uintptr_t)prim;
    return table_get(table, &key, sizeof key);
}

static void enter_once(Table *table, const Prim *prim, const void *entry) {
    uintptr_t key = (uintptr_t)prim;
    if (!entry_for(table, prim))
        table_put(table, &key, sizeof key, entry);
}

/* ---- What a kernel leaves */

static CheckedOutput *new_checked_output(Lister *lister, const Kernel *kernel, const Prim *prim,
                                         const Place *place) {
    const Plan *plan = lister->plan;
    const Prim *origin = origin_of(plan->rewritten, prim);
    CheckedOutput *checked_output = NEW(lister->arena, CheckedOutput);
    *checked_output = (CheckedOutput){prim, origin ? origin : prim, place, kernel->id};
    return checked_output;
}

static void list_stores(Lister *lister, const Kernel *kernel, const FusionGroup *group) {
    KernelCheck *check = &lister->checks[kernel->id];
    EACH(Store, store, group->stores) {
        const Buffer *buffer = place_buffer(store->place, NULL);
        if (buffer->kind == BUFFER_PANEL || prim_is_empty(store->prim))
            continue;
        REQUIRE(buffer->id >= 0);
        const Prim *prim = store->scatter ? store->scatter : store->prim;
        PUSH(lister->arena, check->stored, new_checked_output(lister, kernel, prim, store->place));
        if (!store->place->within || lister->last_writer[buffer->id] != kernel->id)
            continue;
        lister->last_writer[buffer->id] = -1;
        Place *whole = NEW(lister->arena, Place);
        whole->buffer = lister->plan->buffers.items[buffer->id];
        PUSH(lister->arena, check->completed, new_checked_output(lister, kernel, buffer->prim, whole));
    }
    EACH(FusionGroup *, sibling, group->siblings)
        list_stores(lister, kernel, *sibling);
}

/* ---- What its reference is made of */

typedef enum Exactness { EXACT, ROUNDED, STEPPED } Exactness;

typedef struct ReferenceGraph {
    ARRAY(const Prim *) prims; /* Those that the reference computes. */
    Table exactness;           /* Of each prim met. */
} ReferenceGraph;

static void reach(Lister *lister, int kernel, ReferenceGraph *subgraph, const Prim *prim) {
    if (prim->known || entry_for(&subgraph->exactness, prim))
        return;
    enter_once(&subgraph->exactness, prim, NEW(lister->scratch, Exactness));
    CheckedOutput *checked_output = entry_for(&lister->checked_outputs, prim);
    if (checked_output)
        checked_output->last_use = kernel;
    if (checked_output || prim->kind == PRIM_INPUT)
        PUSH(lister->arena, lister->checks[kernel].reference_inputs, (ReferenceInput){prim, checked_output});
    else
        PUSH(lister->scratch, subgraph->prims, prim);
}

static int by_id(const void *left, const void *right) {
    return (*(const Prim *const *)left)->id - (*(const Prim *const *)right)->id;
}

static void find_rounding_sensitive(Lister *lister, KernelCheck *check, ReferenceGraph *subgraph) {
    if (subgraph->prims.count)
        qsort((void *)subgraph->prims.items, (size_t)subgraph->prims.count, sizeof(Prim *), by_id);
    EACH(const Prim *, each, subgraph->prims) {
        const Prim *prim = *each, *roughest = NULL;
        Exactness *own = entry_for(&subgraph->exactness, prim);
        for (int i = 0; i < prim->input_count; i++) {
            const Exactness *operand = entry_for(&subgraph->exactness, prim->inputs[i]);
            if (operand && *operand > *own) {
                *own = *operand;
                roughest = prim->inputs[i];
            }
        }
        bool is_float = dtype_is_float(prim->dtype);
        bool moves = prim_is_view(prim) || prim->kind == PRIM_CONCAT || prim->kind == PRIM_GATHER ||
                     prim->kind == PRIM_SCATTER;
        bool steps = prim->kind == PRIM_MAP ? scalar_info(prim->op)->jumps || dtype_is_coarse(prim->dtype)
                                            : prim_selects(prim);
        if (*own == ROUNDED && steps) {
            PUSH(lister->arena, check->rounding_sensitive, roughest);
            *own = STEPPED;
        } else if (*own == EXACT && is_float && !moves) {
            *own = ROUNDED;
        }
    }
}

static void list_reference_inputs(Lister *lister, int kernel) {
    KernelCheck *check = &lister->checks[kernel];
    ReferenceGraph subgraph = {.exactness = {.arena = lister->scratch}};
    EACH(CheckedOutput *, checked_output, check->stored)
        reach(lister, kernel, &subgraph, (*checked_output)->reference);
    for (int at = 0; at < subgraph.prims.count; at++)
        for (int i = 0; i < subgraph.prims.items[at]->input_count; i++)
            reach(lister, kernel, &subgraph, subgraph.prims.items[at]->inputs[i]);
    find_rounding_sensitive(lister, check, &subgraph);
    arena_release(lister->scratch);
}

static void offer(Lister *lister, CheckedOutput *const *checked_outputs, int count) {
    for (int i = 0; i < count; i++) {
        enter_once(&lister->checked_outputs, checked_outputs[i]->prim, checked_outputs[i]);
        enter_once(&lister->checked_outputs, checked_outputs[i]->reference, checked_outputs[i]);
    }
}

KernelCheck *checklist_for(Arena *arena, const Plan *plan) {
    Lister lister = {arena,
                     arena_child(arena),
                     plan,
                     NEW_N(arena, KernelCheck, plan->kernels.count),
                     NEW_N(arena, int, plan->buffers.count),
                     {.arena = arena}};
    EACH(Kernel *, kernel, plan->kernels)
        EACH(Argument, argument, (*kernel)->arguments)
            if (argument->written)
                lister.last_writer[argument->buffer->id] = (*kernel)->id;
    EACH(Kernel *, kernel, plan->kernels) {
        const KernelCheck *check = &lister.checks[(*kernel)->id];
        EACH_INSTANCE(instance, *kernel)
        list_stores(&lister, *kernel, instance->nest.group);
        list_reference_inputs(&lister, (*kernel)->id);
        offer(&lister, check->stored.items, check->stored.count);
        offer(&lister, check->completed.items, check->completed.count);
    }
    return lister.checks;
}
