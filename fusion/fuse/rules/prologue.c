/* Prologue: a map, view, gather or concatenation is inlined, so that its readers compute it in their loads.
 */
#include "fusion/fuse/inline_cost.h"

enum {
    STRIDED_LOAD_WORK = 80, /* Lane by lane. */
    LARGE_EXPANSION = 1 << 20,
    DOUBT = 4, /* Estimates closer than this factor are worth measuring. */
};

/* The products of a depthwise convolution, for one. They are never worth storing. */
static bool is_unnamed_term(const Fusion *fusion, const Prim *prim) {
    const UseInfo *uses = uses_of(fusion, prim);
    return prim->kind == PRIM_MAP && prim->value < 0 && uses->count == 1 && !uses->is_output &&
           uses->user->kind == PRIM_REDUCE;
}

static bool match(const Fusion *fusion, Merge *merge) {
    const Prim *prim = merge->prim;
    bool is_free = (prim->kind == PRIM_RESHAPE || prim->kind == PRIM_BROADCAST) &&
                   fusion->inline_costs[prim->id].work <= LOAD_WORK;
    merge->is_within_node = prim->value < 0 || is_free || prim->known || is_oversized(fusion->context, prim);
    return true;
}

static const char *legality(const Fusion *fusion, Merge *merge) {
    const Prim *prim = merge->prim;
    const UseInfo *uses = uses_of(fusion, prim);
    if (uses->is_output)
        return "it is an output, and so must be stored";
    if (uses->is_piece && prim->kind == PRIM_MAP)
        return "it is a piece of a tensor that no buffer holds whole";
    if (uses->is_compared && prim->kind == PRIM_MAP && dtype_is_float(prim->dtype) && !prim->known &&
        (uses->count > 1 || prim_is_view(uses->user)))
        return "it is compared for equality, so all its readers must see the same rounding";
    if (!is_unnamed_term(fusion, prim))
        merge->usage = inline_usage(&fusion->inline_costs[prim->id]);
    return NULL;
}

/* The time that its readers would spend on computing it again, over the time to store it. */
static double recomputation_ratio(const Fusion *fusion, const Prim *prim, int work) {
    const DeviceFacts *device = &fusion->context->target->device;
    double again =
        (uses_of(fusion, prim)->evaluations - (double)typical_count(prim->count)) * (work - LOAD_WORK);
    double bytes = 2.0 * (double)typical_count(prim->count) * (double)dtype_size(prim->dtype);
    return again / (device->flops_per_second / 4) /
           (device->launch_seconds + bytes / device->bytes_per_second);
}

/* A convolution would repeat every strided load. A reduction over a window lays its lanes where they are
 * dense. */
static bool feeds_convolution(const Fusion *fusion, const Prim *prim) {
    const UseInfo *uses = uses_of(fusion, prim);
    const Prim *reader = uses->count == 1 && uses->user->kind == PRIM_WINDOW ? uses->user : NULL;
    while (reader && prim_is_view(reader))
        reader = uses_of(fusion, reader)->user;
    return reader && reader->kind == PRIM_CONTRACT;
}

static const char *profit(const Fusion *fusion, Merge *merge) {
    const PlanContext *context = fusion->context;
    Prim *prim = merge->prim;
    const InlineCost *cost = &fusion->inline_costs[prim->id];
    bool is_strided = cost->is_strided && feeds_convolution(fusion, prim);
    if (merge->level == LEVEL_MAX || !rule_enabled(context, RULE_PROLOGUE, merge->level) || prim->known ||
        is_unnamed_term(fusion, prim) || is_oversized(context, prim) || (prim_is_view(prim) && !is_strided))
        return NULL;
    if (prim->is_shape_only && extent_is(prim->count, 1))
        return NULL; /* It is the same all through a kernel, so the compiler computes it once. */
    if (cost->concats > 1 && prim->kind == PRIM_CONCAT && cost->permutes)
        return "nested concatenations of transposed tensors are slow to load";
    int64_t count = typical_count(prim->count);
    if (count > LARGE_EXPANSION && count > 8 * cost->read_elements)
        return NULL; /* Storing it would take far more memory than what it is made of. */
    double ratio = recomputation_ratio(fusion, prim, cost->work + is_strided * STRIDED_LOAD_WORK);
    bool fuses = ratio <= 1;
    if (ratio > 1.0 / DOUBT && ratio < DOUBT)
        fuses = decide_to_fuse(context, prim_subject(TEMPLATE_MAP, prim), "prologue", fuses);
    if (fuses)
        return NULL;
    return is_strided ? "its readers would repeat strided loads, so it is laid out for them once"
                      : "its readers would compute it again at more cost than storing it";
}

static void commit(Fusion *fusion, Merge *merge) {
    node_of(fusion, merge->prim)->state = NODE_INLINED;
}

const FusionRule prologue_rule = {PHASE_INLINE, match, legality, profit, commit};
