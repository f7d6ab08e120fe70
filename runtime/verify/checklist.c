#include "runtime/verify/checklist.h"

#include <stdlib.h>

typedef struct Lister {
    Arena *arena, *scratch;
    const Plan *plan;
    Check *checks;
    int *last_writer; /* For each buffer. */
    Table deposits;   /* Of the kernels so far, by their prims in either graph. */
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

static Deposit *new_deposit(Lister *lister, const Kernel *kernel, const Prim *prim, const Place *place) {
    const Plan *plan = lister->plan;
    const Prim *origin = origin_of(plan->rewritten, prim);
    Deposit *deposit = NEW(lister->arena, Deposit);
    *deposit = (Deposit){prim, origin ? origin : prim, place, kernel->id};
    return deposit;
}

static void list_stores(Lister *lister, const Kernel *kernel, const FusionGroup *group) {
    Check *check = &lister->checks[kernel->id];
    EACH(Store, store, group->stores) {
        const Buffer *buffer = place_buffer(store->place, NULL);
        if (buffer->kind == BUFFER_PANEL || !store->prim->count)
            continue;
        REQUIRE(buffer->id >= 0);
        PUSH(lister->arena, check->stored, new_deposit(lister, kernel, store->prim, store->place));
        if (!store->place->within || lister->last_writer[buffer->id] != kernel->id)
            continue;
        lister->last_writer[buffer->id] = -1;
        Place *whole = NEW(lister->arena, Place);
        whole->buffer = lister->plan->buffers.items[buffer->id];
        PUSH(lister->arena, check->completed, new_deposit(lister, kernel, buffer->prim, whole));
    }
    EACH(FusionGroup *, sibling, group->siblings)
        list_stores(lister, kernel, *sibling);
}

/* ---- What its reference is made of */

typedef enum Exactness { EXACT, ROUNDED, STEPPED } Exactness;

typedef struct Cone {
    ARRAY(const Prim *) prims; /* Those that the reference computes. */
    Table exactness;           /* Of each prim met. */
} Cone;

static void reach(Lister *lister, int kernel, Cone *cone, const Prim *prim) {
    if (prim->known || entry_for(&cone->exactness, prim))
        return;
    enter_once(&cone->exactness, prim, NEW(lister->scratch, Exactness));
    Deposit *deposit = entry_for(&lister->deposits, prim);
    if (deposit)
        deposit->last_use = kernel;
    if (deposit || prim->kind == PRIM_INPUT)
        PUSH(lister->arena, lister->checks[kernel].premises, (Premise){prim, deposit});
    else
        PUSH(lister->scratch, cone->prims, prim);
}

static int by_id(const void *left, const void *right) {
    return (*(const Prim *const *)left)->id - (*(const Prim *const *)right)->id;
}

static void find_brittle(Lister *lister, Check *check, Cone *cone) {
    if (cone->prims.count)
        qsort((void *)cone->prims.items, (size_t)cone->prims.count, sizeof(Prim *), by_id);
    EACH(const Prim *, each, cone->prims) {
        const Prim *prim = *each, *roughest = NULL;
        Exactness *own = entry_for(&cone->exactness, prim);
        for (int i = 0; i < prim->input_count; i++) {
            const Exactness *operand = entry_for(&cone->exactness, prim->inputs[i]);
            if (operand && *operand > *own) {
                *own = *operand;
                roughest = prim->inputs[i];
            }
        }
        bool is_float = dtype_is_float(prim->dtype);
        bool moves = prim_is_view(prim) || prim->kind == PRIM_CONCAT || prim->kind == PRIM_GATHER;
        if (*own == ROUNDED && prim->kind == PRIM_MAP && (scalar_info(prim->op)->jumps || !is_float)) {
            PUSH(lister->arena, check->brittle, roughest);
            *own = STEPPED;
        } else if (*own == EXACT && is_float && !moves) {
            *own = ROUNDED;
        }
    }
}

static void list_premises(Lister *lister, int kernel) {
    Check *check = &lister->checks[kernel];
    Cone cone = {.exactness = {.arena = lister->scratch}};
    EACH(Deposit *, deposit, check->stored)
        reach(lister, kernel, &cone, (*deposit)->reference);
    for (int at = 0; at < cone.prims.count; at++)
        for (int i = 0; i < cone.prims.items[at]->input_count; i++)
            reach(lister, kernel, &cone, cone.prims.items[at]->inputs[i]);
    find_brittle(lister, check, &cone);
    arena_release(lister->scratch);
}

static void offer(Lister *lister, Deposit *const *deposits, int count) {
    for (int i = 0; i < count; i++) {
        enter_once(&lister->deposits, deposits[i]->prim, deposits[i]);
        enter_once(&lister->deposits, deposits[i]->reference, deposits[i]);
    }
}

Check *checklist_for(Arena *arena, const Plan *plan) {
    Lister lister = {arena,
                     arena_child(arena),
                     plan,
                     NEW_N(arena, Check, plan->kernels.count),
                     NEW_N(arena, int, plan->buffers.count),
                     {.arena = arena}};
    EACH(Kernel *, kernel, plan->kernels)
        EACH(Argument, argument, (*kernel)->arguments)
            if (argument->written)
                lister.last_writer[argument->buffer->id] = (*kernel)->id;
    EACH(Kernel *, kernel, plan->kernels) {
        const Check *check = &lister.checks[(*kernel)->id];
        EACH_INSTANCE(instance, *kernel)
        list_stores(&lister, *kernel, instance->nest.group);
        list_premises(&lister, (*kernel)->id);
        offer(&lister, check->stored.items, check->stored.count);
        offer(&lister, check->completed.items, check->completed.count);
    }
    return lister.checks;
}
