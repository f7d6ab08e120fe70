/* Prologue: a map, view, gather or concatenation floats, so that whoever reads it computes it in the load. */
#include "fusion/rules/forming.h"

enum {
    LOAD_WORK = 2,
    STRIDED_LOAD_WORK = 80, /* Lane by lane. */
    LARGE_EXPANSION = 1 << 20,
    DOUBT = 4, /* Estimates closer than this factor are worth measuring. */
};

/* Attention opens a stage over as many as eight cones, and any stage must fit the device. */
static int cone_read_limit(const Planner *planner) {
    return (int)max64(planner->argument_limit / 8, 3);
}

static Cone cone_of_operand(const Planner *planner, const Prim *operand) {
    const Role *role = role_of(planner, operand);
    if (role->placed || role->stage)
        return (Cone){1, 1, role->base && role->base != operand ? role->cone.shuffles : 0, LOAD_WORK,
                      operand->count};
    return role->cone;
}

static bool moves_last_axis(const Prim *permute) {
    for (int axis = permute->perm[last_long_axis(&permute->shape)] + 1; axis < permute->shape.rank; axis++)
        if (permute->inputs[0]->shape.dims[axis] > 1)
            return true;
    return false;
}

static Cone estimate_cone(const Planner *planner, const Prim *prim) {
    Cone cone = {1, .work = prim->kind == PRIM_MAP      ? scalar_info(prim->op)->cost
                            : prim->kind == PRIM_GATHER ? 8
                                                        : 0};
    for (int i = 0; i < prim->input_count && cone.size <= MAX_STAGE_SIZE * 4; i++) {
        Cone under = cone_of_operand(planner, prim->inputs[i]);
        cone.size += under.size;
        cone.reads += under.reads;
        cone.work += under.work;
        cone.read_elements += under.read_elements;
        cone.shuffles = (int)max64(cone.shuffles, under.shuffles);
        cone.concats = (int)max64(cone.concats, under.concats + (prim->kind == PRIM_CONCAT));
        cone.strided |= under.strided;
    }
    if (prim->kind == PRIM_PERMUTE) {
        cone.shuffles++;
        cone.strided ^= !role_of(planner, prim)->latest && !prim->known && moves_last_axis(prim);
    }
    return cone;
}

static bool fits(const Planner *planner, const Cone *cone) {
    return cone->size <= MAX_CONE_SIZE && cone->reads <= cone_read_limit(planner) &&
           cone->shuffles <= 2 * MAX_SHUFFLES;
}

/* The estimate counts what a diamond shares twice; a probe does not. */
static void measure_cone(Planner *planner, Prim *prim, Cone *cone) {
    Scope probe = scope_probe(planner, planner->arena, NULL);
    Coords coords = coords_of_axes(planner->algebra, &prim->shape);
    value_at(&probe, prim, &coords);
    cone->work = (int)((int64_t)cone->work * probe.size / cone->size);
    cone->size = probe.size;
    cone->reads = probe.reads.count;
    cone->read_elements = 0;
    EACH(Prim *, read, probe.reads)
        cone->read_elements += (*read)->count;
}

/* Whether it is the last stop before a sliding window, which would repeat every strided load. */
static bool is_windowed(const Role *role) {
    return role->uses == 1 && role->user->kind == PRIM_WINDOW;
}

static const char *judge_profit(Planner *planner, Prim *prim, const Role *role) {
    const Cone *cone = &role->cone;
    const DeviceFacts *device = &planner->options->device;
    bool strided = cone->strided && is_windowed(role) && rule_enabled(planner, RULE_PROLOGUE);
    if (planner->options->level == LEVEL_MAX || prim->known || (prim_is_view(prim) && !strided))
        return NULL;
    if (cone->concats > 1 && prim->kind == PRIM_CONCAT && cone->shuffles)
        return "its readers would choose among choices of shuffled loads";
    if (prim->count > LARGE_EXPANSION && prim->count > 8 * cone->read_elements)
        return NULL; /* Storing it would take far more memory than what it is made of. */
    double again =
        (role->evaluations - (double)prim->count) * (cone->work - LOAD_WORK + strided * STRIDED_LOAD_WORK);
    double bytes = 2.0 * (double)prim->count * (double)dtype_size(prim->dtype);
    double ratio =
        again / (device->flops_per_second / 4) / (device->launch_seconds + bytes / device->bytes_per_second);
    const char *const names[] = {FUSED_OR_SEPARATE[ratio > 1], FUSED_OR_SEPARATE[ratio <= 1]};
    bool is_overruled =
        ratio > 1.0 / DOUBT && ratio < DOUBT && decide_early(planner, prim, STAGE_MAP, "prologue", names);
    if ((ratio <= 1) != is_overruled)
        return NULL;
    return strided ? "its readers would repeat strided loads, so it is laid out for them once"
                   : "its readers would compute it again at more cost than storing it";
}

const char *try_prologue(Planner *planner, Prim *prim) {
    Role *role = role_of(planner, prim);
    role->cone = estimate_cone(planner, prim);
    if (!fits(planner, &role->cone))
        measure_cone(planner, prim, &role->cone);
    if (role->is_output)
        return "it is an output, and so must be stored";
    if (role->is_compared && prim->kind == PRIM_MAP && dtype_is_float(prim->dtype) && !prim->known &&
        (role->uses > 1 || prim_is_view(role->user)))
        return "it is compared for equality, so all its readers must see the same rounding";
    /* The products of a depthwise convolution are never worth storing. */
    if (role->uses == 1 && role->user->kind == PRIM_REDUCE && prim->kind == PRIM_MAP && prim->value < 0)
        return NULL;
    if (!fits(planner, &role->cone))
        return "its readers' expressions would be too large, or need too many arguments";
    bool is_free =
        (prim->kind == PRIM_RESHAPE || prim->kind == PRIM_BROADCAST) && role->cone.work <= LOAD_WORK;
    if (!rule_enabled(planner, RULE_PROLOGUE) && prim->value >= 0 && !is_free && !prim->known)
        return rule_info(RULE_PROLOGUE)->when_disabled;
    return rule_enabled(planner, RULE_PROLOGUE) ? judge_profit(planner, prim, role) : NULL;
}
