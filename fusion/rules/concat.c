/* Concat: producers store straight into their slice. Where they cannot, the concatenation floats and each
 * load picks its source; or failing that, the parts are copied. */
#include "fusion/rules/forming.h"

enum { MAX_NESTING = 64 };

static bool can_move(const Planner *planner, const Prim *part) {
    const Role *role = role_of(planner, part);
    return part->kind == PRIM_CONCAT && role->placed && !role->is_output && !role->home->within &&
           role->nesting < MAX_NESTING;
}

static bool can_store(const Planner *planner, const Prim *part) {
    const Stage *stage = role_of(planner, part)->stage;
    return stage && has_spare_argument(planner, stage);
}

static void add_writer(Planner *planner, Role *role, Stage *stage) {
    PUSH(planner->arena, role->writers, stage);
    if (!role->latest || role->latest->id < stage->id)
        role->latest = stage;
}

static void place_part(Planner *planner, Prim *concat, Prim *part, Place slice) {
    Role *role = role_of(planner, concat), *own = role_of(planner, part);
    bool direct = rule_enabled(planner, RULE_CONCAT);
    if (direct && can_move(planner, part)) {
        *own->home = slice;
        role->nesting = (int)max64(role->nesting, own->nesting + 1);
        EACH(Stage *, writer, own->writers)
            add_writer(planner, role, *writer);
        return;
    }
    Place *place = arena_copy(planner->arena, &slice, sizeof slice);
    if (!direct || !can_store(planner, part)) {
        add_writer(planner, role, open_copy(planner, part, place, "it is copied into a concatenation"));
        return;
    }
    PUSH(planner->arena, own->stage->stores, (Store){part, place});
    own->stage->rules |= RULE_BIT(RULE_CONCAT);
    add_writer(planner, role, own->stage);
    bool would_round = own->keeps_float && place_buffer(place, NULL)->dtype == F16;
    if (!own->home_is_stored && !role->is_output && !would_round) {
        own->home = place;
        own->home_is_stored = true;
    }
}

void place_concat(Planner *planner, Prim *concat) {
    Role *role = role_of(planner, concat);
    Axes inner = 0;
    for (int i = 0; i < concat->input_count && !inner; i++)
        inner = preferred_inner_axes(planner, concat->inputs[i]);
    role->home = new_place(planner, role->is_output ? output_buffer(planner, concat)
                                                    : new_temporary(planner, concat, inner));
    int64_t offset = 0;
    for (int i = 0; i < concat->input_count; i++) {
        place_part(planner, concat, concat->inputs[i], (Place){NULL, role->home, concat->axis, offset});
        offset += concat->inputs[i]->shape.dims[concat->axis];
    }
    role->placed = role->home_is_stored = true;
}

bool has_storable_part(const Planner *planner, const Prim *concat) {
    for (int i = 0; i < concat->input_count; i++)
        if (can_move(planner, concat->inputs[i]) || can_store(planner, concat->inputs[i]))
            return rule_enabled(planner, RULE_CONCAT);
    return false;
}

const char *try_concat(Planner *planner, Prim *concat) {
    if (!rule_enabled(planner, RULE_CONCAT))
        return rule_info(RULE_CONCAT)->when_disabled;
    for (int i = 0; i < concat->input_count; i++)
        if (!can_move(planner, concat->inputs[i]) && !can_store(planner, concat->inputs[i]))
            return "not every part has a kernel that could store it";
    place_concat(planner, concat);
    return NULL;
}
