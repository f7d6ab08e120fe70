#include "fusion/rules/forming.h"

Buffer *output_buffer(const Planner *planner, const Prim *prim) {
    return planner->plan->outputs.items[role_of(planner, prim)->first_port];
}

static Stage *latest_needed(const Planner *planner, const Prim *prim) {
    Stage *latest = NULL;
    for (int i = 0; i < prim->input_count; i++) {
        Stage *stage = role_of(planner, prim->inputs[i])->latest;
        if (stage && (!latest || stage->id > latest->id))
            latest = stage;
    }
    return latest;
}

static void place_input(Planner *planner, Prim *input) {
    Role *role = role_of(planner, input);
    role->home = new_place(planner, new_buffer(planner, BUFFER_INPUT, input, input->dtype));
    role->home->buffer->port = input->input;
    role->placed = role->home_is_stored = true;
}

/* For what is neither a reduction nor a contraction: join a stage, or float, or start one. */
static void visit_elementwise(Planner *planner, Prim *prim) {
    const char *why_apart = prim->kind == PRIM_CONCAT      ? try_concat(planner, prim)
                            : prim->kind == PRIM_BROADCAST ? try_row(planner, prim)
                                                           : try_epilogue(planner, prim);
    if (!why_apart)
        return;
    Role *role = role_of(planner, prim);
    const char *why_stored = try_prologue(planner, prim);
    if (!why_stored)
        return;
    bool fits_one_stage = role->cone.size <= MAX_STAGE_SIZE && role->cone.reads < planner->argument_limit;
    if (prim->kind == PRIM_CONCAT &&
        (!fits_one_stage || (planner->options->level == LEVEL_AUTO && has_storable_part(planner, prim))))
        place_concat(planner, prim);
    else
        open_map(planner, prim, why_apart)->why_stored = why_stored;
}

static void visit(Planner *planner, Prim *prim) {
    Role *role = role_of(planner, prim);
    role->latest = role->folded ? NULL : latest_needed(planner, prim);
    if (role->folded || role->in_attention)
        return;
    if (prim->kind == PRIM_INPUT) {
        place_input(planner, prim);
    } else if (prim->kind == PRIM_CONTRACT) {
        if (!try_library(planner, prim))
            open_contraction(planner, prim);
    } else if (prim->kind == PRIM_SCAN) {
        open_scan(planner, prim);
    } else if (prim->kind == PRIM_REDUCE) {
        const char *why = try_row(planner, prim);
        if (why)
            open_reduction(planner, prim, why);
    } else {
        visit_elementwise(planner, prim);
    }
}

static bool is_dense(const Prim *prim, Axes inner) {
    bool seen_inner = false;
    for (int axis = 0; axis < prim->shape.rank; axis++) {
        if (prim->shape.dims[axis] > 1 && seen_inner && !(inner & AXIS(axis)))
            return false;
        seen_inner |= prim->shape.dims[axis] > 1 && inner & AXIS(axis);
    }
    return true;
}

static void store_output(Planner *planner, Prim *prim, Buffer *buffer) {
    Role *role = role_of(planner, prim);
    if (prim->count == 0 || (role->placed && role->home->buffer == buffer))
        return;
    Place *place = new_place(planner, buffer);
    /* One store of a value was counted among the stage's open values all along; those of its views were not.
     */
    bool is_counted = buffer->port == role->first_port && role->base == prim;
    if (!role->stage || !(is_counted || has_spare_argument(planner, role->stage))) {
        open_copy(planner, prim, place, "it is copied to an output");
        return;
    }
    PUSH(planner->arena, role->stage->stores, (Store){prim, place});
    if (!role->home_is_stored && !(role->is_compared && prim->dtype == F16) &&
        is_dense(prim, preferred_inner_axes(planner, prim))) {
        role->home = place;
        role->home_is_stored = true;
    }
}

void form_stages(Planner *planner) {
    int *next_port = NEW_N(planner->arena, int, planner->output_count);
    for (int port = 0; port < planner->output_count; port++) {
        Prim *prim = planner->outputs[port];
        PUSH(planner->arena, planner->plan->outputs, new_buffer(planner, BUFFER_OUTPUT, prim, prim->dtype));
        planner->plan->outputs.items[port]->port = port;
        role_of(planner, prim)->first_port = -1;
    }
    for (int port = planner->output_count - 1; port >= 0; port--) {
        Role *role = role_of(planner, planner->outputs[port]);
        next_port[port] = role->first_port;
        role->first_port = port;
    }
    EACH(Prim *, prim, planner->live) {
        visit(planner, *prim);
        const Role *role = role_of(planner, *prim);
        for (int port = role->is_output ? role->first_port : -1; port >= 0; port = next_port[port])
            store_output(planner, *prim, planner->plan->outputs.items[port]);
    }
}

/* ---- Only now is it known who reads what. */

static void follow(Planner *planner, Stage *stage, Stage *writer) {
    if (writer->seen_by != stage) {
        writer->seen_by = stage;
        PUSH(planner->arena, stage->after, writer);
    }
}

void store_at_home(Planner *planner, Prim *prim) {
    Role *role = role_of(planner, prim);
    if (!role->home_is_stored)
        PUSH(planner->arena, role->stage->stores, (Store){prim, home_of(planner, prim)});
    role->home_is_stored = true;
}

/* Where a concatenation has many writers, its later readers wait for its first, which keeps the graph of
 * stages from growing with the square of the model. */
static void follow_writers(Planner *planner, Stage *stage, Role *role) {
    enum { MANY_WRITERS = 32 };
    if (role->stage) {
        follow(planner, stage, role->stage);
    } else if (role->writers.count > MANY_WRITERS && role->first_reader) {
        follow(planner, stage, role->first_reader);
    } else {
        role->first_reader = stage;
        EACH(Stage *, writer, role->writers)
            follow(planner, stage, *writer);
    }
}

static void note_prologue(Stage *stage, const Planner *planner) {
    EACH(Prim *, prim, stage->inlined) {
        const Role *role = role_of(planner, *prim);
        bool is_free = (*prim)->kind == PRIM_RESHAPE || (*prim)->kind == PRIM_BROADCAST;
        if (!role->stage && !role->folded && !role->in_attention && !is_free && (*prim)->value >= 0)
            stage->rules |= RULE_BIT(RULE_PROLOGUE);
        stage->rules |= planner->rewritten_by[(*prim)->id];
    }
    EACH(Prim *, prim, stage->members)
        stage->rules |= planner->rewritten_by[(*prim)->id];
}

void settle_stores(Planner *planner) {
    for (int id = planner->stages.count - 1; id >= 0; id--) {
        Stage *stage = planner->stages.items[id];
        if (!stage->stores.count) /* All its readers turned out to slice it away. */
            continue;
        EACH(Prim *, read, stage->reads)
            if (role_of(planner, *read)->stage)
                store_at_home(planner, *read);
        stage->open_values = 0;
        note_prologue(stage, planner);
    }
    int kept = 0;
    EACH(Stage *, stage, planner->stages)
        if ((*stage)->stores.count)
            planner->stages.items[kept++] = *stage;
    planner->stages.count = kept;
    EACH(Stage *, stage, planner->stages)
        EACH(Prim *, read, (*stage)->reads)
            follow_writers(planner, *stage, role_of(planner, *read));
}
