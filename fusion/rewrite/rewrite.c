/* Each sweep copies the live part of a graph, and offers each prim to a list of rewrites on the way.
 */
#include "fusion/rewrite/rewrite.h"

#include "fusion/rewrite/channel_groups.h"
#include "fusion/rewrite/integers.h"
#include "fusion/rewrite/legalise.h"
#include "fusion/rewrite/simplify.h"
#include "fusion/rewrite/split_activations.h"
#include "fusion/rewrite/split_depth.h"
#include "fusion/rewrite/split_loops.h"
#include "fusion/rewrite/weights.h"

typedef struct Rewrite {
    Prim *(*apply)(Rewriter *rewriter, Prim *prim);
    RuleSet rule; /* The one that turns it off; or 0. */
} Rewrite;

static const Rewrite simplifying[] = {{rewrite_algebra, RULE_BIT(RULE_ALGEBRA)},
                                      {rewrite_integer_contraction, RULE_BIT(RULE_INTEGER)},
                                      {rewrite_block_weights},
                                      {rewrite_joined_weights, RULE_BIT(RULE_STAGE)},
                                      {rewrite_fold, RULE_BIT(RULE_FOLD)},
                                      {rewrite_concat_prefix, RULE_BIT(RULE_CONCAT)},
                                      {rewrite_channel_groups, RULE_BIT(RULE_SPLIT)},
                                      {NULL}};

/* These come second, as folding needs contractions whole. */
static const Rewrite legalising[] = {{rewrite_thin_contraction},
                                     {rewrite_quantised_weights},
                                     {rewrite_large_weights},
                                     {rewrite_long_reduction, RULE_BIT(RULE_SPLIT)},
                                     {rewrite_deep_contraction, RULE_BIT(RULE_SPLIT)},
                                     {rewrite_long_scan},
                                     {rewrite_long_recurrence},
                                     {rewrite_long_selection, RULE_BIT(RULE_SPLIT)},
                                     {NULL}};

static const Rewrite splitting[] = {{rewrite_large_activation}, {NULL}};

typedef struct Demand {
    int uses, slices;
    Extent sliced_elements;
    bool is_rounding_sensitive;
} Demand;

static bool shows_rounding(const Prim *prim) {
    return prim->kind == PRIM_MAP && (scalar_info(prim->op)->jumps || dtype_is_coarse(prim->dtype));
}

static Demand *find_demand(Arena *arena, const Rewritten *old) {
    const Graph *graph = old->graph;
    Demand *demand = NEW_N(arena, Demand, graph->prims.count);
    for (int i = 0; i < old->output_count; i++)
        demand[old->outputs[i]->id].uses++;
    for (int id = graph->prims.count - 1; id >= 0; id--) {
        const Prim *prim = graph->prims.items[id];
        for (int i = 0; demand[id].uses && i < prim->input_count; i++) {
            Demand *operand = &demand[prim->inputs[i]->id];
            operand->uses++;
            if (prim->kind == PRIM_SLICE) {
                operand->slices++;
                operand->sliced_elements = extent_add(operand->sliced_elements, prim->count);
            }
            operand->is_rounding_sensitive |=
                shows_rounding(prim) || (demand[id].is_rounding_sensitive && prim->kind != PRIM_CONTRACT);
        }
    }
    EACH(Prim *, prim, old->stored)
        demand[(*prim)->id].uses += demand[(*prim)->id].uses > 0;
    return demand;
}

static Prim *rewrite_prim(Rewriter *rewriter, const Rewrite *rewrites, Prim *prim) {
    RuleSet disabled = disabled_rules(rewriter->context, level_at(rewriter->context, prim));
    for (const Rewrite *rewrite = rewrites; rewrite->apply && !info_of(rewriter, prim)->is_folded;
         rewrite++) {
        Prim *better = rewrite->rule & disabled ? NULL : rewrite->apply(rewriter, prim);
        if (better)
            info_of(rewriter, better)->rules |= rewrite->rule;
        prim = better ? better : prim;
    }
    return prim;
}

static Rewritten result_of(Rewriter *rewriter, const Rewritten *old, Prim *const *copies) {
    Arena *arena = rewriter->graph->arena;
    int count = rewriter->graph->prims.count;
    Rewritten made = {rewriter->graph,
                      NEW_N(arena, Prim *, old->output_count),
                      old->output_count,
                      .count = count,
                      NEW_N(arena, Prim *, count),
                      NEW_N(arena, RuleSet, count)};
    for (int i = 0; i < old->output_count; i++)
        made.outputs[i] = copies[old->outputs[i]->id];
    EACH(Prim *, prim, old->stored)
        if (copies[(*prim)->id])
            PUSH(arena, made.stored, copies[(*prim)->id]);
    EACH(Prim *, prim, rewriter->graph->prims) {
        made.origins[(*prim)->id] = info_of(rewriter, *prim)->origin;
        made.rules[(*prim)->id] = info_of(rewriter, *prim)->rules;
    }
    return made;
}

/* The new graph lives in `arena`. */
static Rewritten sweep(const PlanContext *context, Arena *arena, const Rewrite *rewrites,
                       const Rewritten *old) {
    Rewriter rewriter = {context, graph_create(arena)};
    rewriter.graph->lasting = context->arena;
    const Graph *graph = old->graph;
    Demand *demand = find_demand(arena, old);
    Prim **copies = NEW_N(arena, Prim *, graph->prims.count);
    PrimList inputs = {0};
    EACH(Prim *, each, graph->prims) {
        Prim *prim = *each;
        if (!demand[prim->id].uses)
            continue;
        inputs.count = 0;
        for (int i = 0; i < prim->input_count; i++)
            PUSH(arena, inputs, copies[prim->inputs[i]->id]);
        rewriter.graph->source = prim->source;
        rewriter.is_rounding_sensitive = demand[prim->id].is_rounding_sensitive;
        Prim *copy = rewrite_prim(&rewriter, rewrites, build_like(rewriter.graph, prim, inputs.items));
        copies[prim->id] = copy;
        copy->value = copy->value < 0 ? prim->value : copy->value;
        RewriteInfo *info = info_of(&rewriter, copy);
        info->uses += demand[prim->id].uses;
        info->is_partitioned = info->uses == demand[prim->id].slices &&
                               extent_same(demand[prim->id].sliced_elements, prim->count);
        info->rules |= old->rules ? old->rules[prim->id] : 0;
        if (!info->origin)
            info->origin = old->origins ? old->origins[prim->id] : prim;
    }
    return result_of(&rewriter, old, copies);
}

const Rewritten *rewrite_graph(const PlanContext *context, const Graph *lowered, Prim *const *outputs,
                               int output_count) {
    Arena *arena = context->arena;
    Rewritten start = {arena_copy(arena, lowered, sizeof *lowered),
                       arena_copy(arena, outputs, (size_t)output_count * sizeof(Prim *)), output_count,
                       context->options->stored};
    Arena *between = arena_child(arena);
    Rewritten simplified = sweep(context, between, simplifying, &start);
    Rewritten legal = sweep(context, arena, legalising, &simplified);
    if (context->options->oversized.count)
        legal = sweep(context, arena, splitting, &legal);
    arena_release(between);
    return arena_copy(arena, &legal, sizeof legal);
}
