/* Choices that tuning can overrule. Tuning files hold the keys and the names of alternatives, so neither may
 * change. */
#ifndef FUSION_OPTIONS_DECISIONS_H
#define FUSION_OPTIONS_DECISIONS_H

#include "fusion/ir/template_kind.h"
#include "fusion/options/context.h"

/* What a decision is about. It is equal for groups that do the same work, in any model. */
typedef struct DecisionSubject {
    TemplateKind kind;
    const Prim *anchor;
    const Extents *space;
    int patch, siblings, reads, stores;
    bool uses_matrix_unit;
} DecisionSubject;

/* For a prim that has no group yet. */
static inline DecisionSubject prim_subject(TemplateKind kind, const Prim *prim) {
    return (DecisionSubject){kind, prim, &prim->shape};
}

/* For a decision that all kernels share, whatever the model. `anchor` is a prim of one that it bears on. */
static inline DecisionSubject plan_subject(const Prim *anchor) {
    return (DecisionSubject){.anchor = anchor};
}

extern const char *const fused_or_separate[2];

/* The name that tuning has stored for a decision, or NULL. */
const char *tuned_choice(const PlanContext *context, DecisionSubject subject, const char *what);

/* Which of `count` legal candidates to take: the first, unless tuning names another. The first `promising` of
 * them are worth measuring. The strings must live as long as the plan. */
int decide(const PlanContext *context, DecisionSubject subject, const char *what, const char *const *names,
           int count, int promising);

/* As decide(), where the default has the least estimate. An infinite estimate marks an illegal candidate. */
int decide_by_estimate(const PlanContext *context, DecisionSubject subject, const char *what,
                       const char *const *names, const double *seconds, int count);

/* As decide(), between fusing and not fusing. */
bool decide_to_fuse(const PlanContext *context, DecisionSubject subject, const char *what, bool by_default);

#endif
