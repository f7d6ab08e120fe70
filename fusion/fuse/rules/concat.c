/* Concat: producers store straight into their slice of a concatenation. Where not all of them can, it is
 * inlined so that each load picks its source; or failing that, parts are copied. */
#include "fusion/fuse/concatenation.h"
#include "fusion/fuse/rule.h"

static bool match(const Fusion *fusion, Merge *merge) {
    return merge->prim->kind == PRIM_CONCAT && !is_oversized(fusion->context, merge->prim);
}

static const char *legality(const Fusion *fusion, Merge *merge) {
    bool all_direct = count_direct_parts(fusion, merge->prim) == merge->prim->input_count;
    return all_direct ? NULL : "not every part has a kernel that could store it";
}

static void commit(Fusion *fusion, Merge *merge) {
    materialise_concat(fusion, merge->prim);
}

const FusionRule concat_rule = {PHASE_JOIN, match, legality, NULL, commit};
