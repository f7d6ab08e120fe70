#include "fusion/rewrite.h"

#include "fusion/evaluate.h"

enum { ALWAYS = RULE_COUNT };

typedef struct Rewrite {
    Prim *(*apply)(Rewriter *rewriter, Prim *prim);
    int rule;
} Rewrite;

static const Rewrite simplifying[] = {
    {rewrite_algebra, RULE_ALGEBRA}, {rewrite_fold, RULE_FOLD}, {rewrite_concat_prefix, RULE_CONCAT}, {NULL}};

/* These come second, as folding needs contractions whole. */
static const Rewrite fitting[] = {{rewrite_thin_contraction, ALWAYS},
                                  {rewrite_quantised_weights, ALWAYS},
                                  {rewrite_large_weights, ALWAYS},
                                  {rewrite_long_reduction, RULE_SPLIT},
                                  {rewrite_long_scan, ALWAYS},
                                  {NULL}};

Note *note_of(Rewriter *rewriter, const Prim *prim) {
    while (rewriter->notes.count <= prim->id) {
        const Prim *next = rewriter->graph->prims.items[rewriter->notes.count];
        bool inputs_folded = true;
        for (int i = 0; i < next->input_count && rewriter->notes.items; i++)
            inputs_folded &= rewriter->notes.items[next->inputs[i]->id].folded;
        PUSH(rewriter->planner->arena, rewriter->notes, (Note){.folded = is_folded(next, inputs_folded)});
    }
    return &rewriter->notes.items[prim->id];
}

bool uniform_value(const Prim *prim, double *value) {
    for (int depth = 0; depth < MAX_VIEWS && (is_one_to_one(prim) || prim->kind == PRIM_BROADCAST); depth++)
        prim = prim->inputs[0];
    if (!prim->known || prim->count != 1)
        return false;
    evaluate_into(prim, F64, value);
    return true;
}

Prim *peel_views(Prim *prim, Prim **views, int *count) {
    for (*count = 0; *count < MAX_VIEWS && is_one_to_one(prim); prim = prim->inputs[0])
        views[(*count)++] = prim;
    return prim;
}

bool is_plain_weight(Rewriter *rewriter, Prim *prim) {
    Prim *views[MAX_VIEWS];
    int count;
    return note_of(rewriter, prim)->folded && peel_views(prim, views, &count)->kind != PRIM_BROADCAST;
}

Prim *apply_views(Graph *graph, Prim *prim, Prim *const *views, int count) {
    while (count--)
        prim = build_like(graph, views[count], &prim);
    return prim;
}

typedef struct Demand {
    int uses;
    bool brittle;
} Demand;

static bool shows_rounding(const Prim *prim) {
    return prim->kind == PRIM_MAP && (scalar_info(prim->op)->jumps || !dtype_is_float(prim->dtype));
}

static Demand *find_demand(Arena *arena, const Graph *graph, Prim *const *outputs, int output_count) {
    Demand *demand = NEW_N(arena, Demand, graph->prims.count);
    for (int i = 0; i < output_count; i++)
        demand[outputs[i]->id].uses++;
    for (int id = graph->prims.count - 1; id >= 0; id--) {
        const Prim *prim = graph->prims.items[id];
        for (int i = 0; demand[id].uses && i < prim->input_count; i++) {
            Demand *operand = &demand[prim->inputs[i]->id];
            operand->uses++;
            operand->brittle |= shows_rounding(prim) || (demand[id].brittle && prim->kind != PRIM_CONTRACT);
        }
    }
    return demand;
}

static Prim *rewrite_prim(Rewriter *rewriter, const Rewrite *rewrites, Prim *prim) {
    for (const Rewrite *rewrite = rewrites; rewrite->apply && !note_of(rewriter, prim)->folded; rewrite++) {
        bool enabled = rewrite->rule == ALWAYS || rule_enabled(rewriter->planner, (Rule)rewrite->rule);
        Prim *better = enabled ? rewrite->apply(rewriter, prim) : NULL;
        if (better && rewrite->rule != ALWAYS)
            note_of(rewriter, better)->rules |= RULE_BIT(rewrite->rule);
        prim = better ? better : prim;
    }
    return prim;
}

/* Copies `old`, whose own notes are given, and moves planner->outputs along. */
static Rewriter run_pass(Planner *planner, const Rewrite *rewrites, const Graph *old, const Note *old_notes) {
    Arena *arena = planner->arena;
    Rewriter rewriter = {planner, graph_create(arena)};
    Demand *demand = find_demand(arena, old, planner->outputs, planner->output_count);
    Prim **copies = NEW_N(arena, Prim *, old->prims.count);
    EACH(Prim *, each, old->prims) {
        Prim *prim = *each;
        if (!demand[prim->id].uses)
            continue;
        Prim **inputs = NEW_N(arena, Prim *, prim->input_count);
        for (int i = 0; i < prim->input_count; i++)
            inputs[i] = copies[prim->inputs[i]->id];
        rewriter.graph->source = prim->source;
        rewriter.brittle = demand[prim->id].brittle;
        Prim *copy = rewrite_prim(&rewriter, rewrites, build_like(rewriter.graph, prim, inputs));
        copies[prim->id] = copy;
        copy->value = copy->value < 0 ? prim->value : copy->value;
        Note *note = note_of(&rewriter, copy);
        note->uses += demand[prim->id].uses;
        note->rules |= old_notes ? old_notes[prim->id].rules : 0;
        if (!note->origin)
            note->origin = old_notes ? old_notes[prim->id].origin : prim;
    }
    for (int i = 0; i < planner->output_count; i++)
        planner->outputs[i] = copies[planner->outputs[i]->id];
    if (rewriter.graph->prims.count)
        note_of(&rewriter, rewriter.graph->prims.items[rewriter.graph->prims.count - 1]);
    return rewriter;
}

void rewrite_graph(Planner *planner, const Graph *lowered) {
    Rewriter first = run_pass(planner, simplifying, lowered, NULL);
    Rewriter second = run_pass(planner, fitting, first.graph, first.notes.items);
    Plan *plan = planner->plan;
    plan->graph = planner->graph = second.graph;
    plan->origin_count = second.notes.count;
    plan->origins = NEW_N(planner->arena, Prim *, plan->origin_count);
    planner->rewritten_by = NEW_N(planner->arena, RuleSet, plan->origin_count);
    for (int id = 0; id < plan->origin_count; id++) {
        plan->origins[id] = second.notes.items[id].origin;
        planner->rewritten_by[id] = second.notes.items[id].rules;
    }
}
