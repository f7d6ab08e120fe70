#include "fusion/options/decisions.h"

#include <math.h>
#include <string.h>

const char *const fused_or_separate[2] = {"fused", "separate"};

static Hash add_shape(Hash hash, const Extents *shape) {
    Shape typical = extents_typical(shape);
    return hash_more(hash, typical.dims, (size_t)typical.rank * sizeof *typical.dims);
}

static const char *decision_key(const PlanContext *context, DecisionSubject subject, const char *what) {
    const PlanOptions *options = context->options;
    if (!subject.space)
        return arena_format(context->arena, "%s %s %d", what, options->half_storage ? "f16" : "f32",
                            (int)options->device.kind);
    const Prim *anchor = subject.anchor;
    bool is_shared = context->target->minimises_kernels || !extents_are_fixed(subject.space);
    Shape space = extents_typical(subject.space);
    int64_t facts[] = {subject.kind,          subject.patch,  subject.siblings,
                       subject.reads,         subject.stores, anchor->dtype,
                       options->half_storage, is_shared,      options->device.kind};
    Hash hash = add_shape(hash_bytes(facts, sizeof facts), subject.space);
    if (subject.uses_matrix_unit)
        hash = hash_more(hash, &options->device.matrix_unit, sizeof(MatrixUnit));
    for (int i = 0; i < anchor->input_count && i < 2; i++) {
        const Prim *operand = anchor->inputs[i];
        hash = add_shape(hash, operand->kind == PRIM_WINDOW ? &operand->inputs[0]->shape : &operand->shape);
    }
    char digits[HASH_TEXT_SIZE];
    return arena_format(context->arena, "%s %s %s %.12s", what, template_kind_name(subject.kind),
                        shape_text(context->arena, &space), hash_text(hash, digits));
}

const char *tuned_choice(const PlanContext *context, DecisionSubject subject, const char *what) {
    const Table *tuning = context->options->tuning;
    return tuning ? table_get_name(tuning, decision_key(context, subject, what)) : NULL;
}

int decide(const PlanContext *context, DecisionSubject subject, const char *what, const char *const *names,
           int count, int promising) {
    const char *tuned = tuned_choice(context, subject, what);
    if (!count || (promising < 2 && !tuned))
        return 0;
    int found = 0;
    while (tuned && found < count && strcmp(names[found], tuned) != 0)
        found++;
    int chosen = found < count ? found : 0;
    const char **alternatives = NEW_N(context->arena, const char *, promising + 1);
    Decision decision = {decision_key(context, subject, what), alternatives,
                         .stale = found < count ? NULL : tuned, .anchor = subject.anchor};
    for (int i = 0; i < count; i++) {
        if (i == chosen)
            decision.taken = decision.count;
        if (i == chosen || i < promising)
            alternatives[decision.count++] = names[i];
    }
    PUSH(context->arena, *context->decisions, decision);
    return chosen;
}

int decide_by_estimate(const PlanContext *context, DecisionSubject subject, const char *what,
                       const char *const *names, const double *seconds, int count) {
    enum { MOST = 8, DOUBT = 2 }; /* Those estimated at over twice the best are not worth measuring. */
    int ranked[MOST] = {0}, legal = 0, promising = 0;
    const char *ranked_names[MOST] = {0};
    REQUIRE(count <= MOST);
    for (int i = 0; i < count; i++) {
        int at = i;
        for (; at && seconds[ranked[at - 1]] > seconds[i]; at--)
            ranked[at] = ranked[at - 1];
        ranked[at] = i;
    }
    for (; legal < count && isfinite(seconds[ranked[legal]]); legal++) {
        ranked_names[legal] = names[ranked[legal]];
        promising += seconds[ranked[legal]] <= DOUBT * seconds[ranked[0]];
    }
    return ranked[decide(context, subject, what, ranked_names, legal, promising)];
}

bool decide_to_fuse(const PlanContext *context, DecisionSubject subject, const char *what, bool by_default) {
    const char *const names[] = {fused_or_separate[!by_default], fused_or_separate[by_default]};
    return by_default == (decide(context, subject, what, names, 2, 2) == 0);
}
