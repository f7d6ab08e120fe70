#include "fusion/fuse/half_operands.h"

#include "fusion/eval/evaluate.h"
#include "fusion/eval/folding.h"

/* Its elements are those of its first operand, or zeros. */
static bool only_moves(const Prim *prim) {
    double fill = 0;
    if (prim->kind == PRIM_PAD)
        return prim->dtype == F16 || (uniform_value(prim->inputs[1], &fill) && fill == 0);
    return prim_is_view(prim) ||
           (prim->kind == PRIM_MAP && prim->op == OP_CAST && dtype_is_float(prim->dtype));
}

static bool is_held_in_halves(const Fusion *fusion, const Prim *operand) {
    const PrecisionInfo *precision = &fusion->analysis->precision[operand->id];
    if (!dtype_is_float(operand->dtype))
        return false;
    const Prim *source = operand;
    while (only_moves(source))
        source = source->inputs[0];
    if (source->dtype == F16 && (source->kind == PRIM_INPUT || source->kind == PRIM_CONSTANT))
        return true;
    if (is_whole_weight(fusion, operand))
        return !precision->weight_keeps_float && magnitude_bound(operand) <= LARGEST_HALF;
    return !precision->keeps_float;
}

bool suits_matrix_unit(const Fusion *fusion, const FusionGroup *group) {
    const PlanOptions *options = fusion->context->options;
    return target_has_matrix_unit(fusion->context->target) && options->half_storage && !options->exact &&
           group->kind == TEMPLATE_CONTRACT && is_held_in_halves(fusion, group->anchor->inputs[0]) &&
           is_held_in_halves(fusion, group->anchor->inputs[1]);
}
