#include "runtime/report/shapes.h"

#include "runtime/exec/explanation.h"

void put_tensor(JsonWriter *out, const char *name, const Tensor *tensor, const char *const *extents) {
    json_open_object(out, NULL, JSON_ONE_LINE);
    json_put_string(out, "name", name);
    json_put_string(out, "dtype", dtype_name(tensor->dtype));
    json_put_integers(out, "shape", tensor->shape.dims, tensor->shape.rank);
    json_open_array(out, "extents", JSON_ONE_LINE);
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        json_put_string(out, NULL,
                        extents[axis]
                            ? extents[axis]
                            : arena_format(out->text->arena, "%lld", (long long)tensor->shape.dims[axis]));
    json_close_array(out);
    json_close_object(out);
}

static void put_input(JsonWriter *out, const SizedPlan *sized, int port) {
    const Model *model = sized->planned->job->model;
    Symbols *symbols = sized->planned->symbols;
    const char *extents[MAX_RANK] = {0};
    EACH(const FreeAxis, axis, sized->executable->program.axes)
        if (axis->input == port)
            extents[axis->axis] =
                symbols ? extent_text(out->text->arena, symbols_extent(symbols, port, axis->axis, 0))
                        : axis->name;
    put_tensor(out, model->values.items[model->inputs.items[port]].name, &sized->inputs[port], extents);
}

static void put_output(JsonWriter *out, const SizedPlan *sized, int port) {
    const Job *job = sized->planned->job;
    const Plan *plan = sized->planned->plan;
    const SizedTensor *output = &sized->executable->outputs.items[port];
    const char *extents[MAX_RANK] = {0};
    for (int axis = 0; axis < output->rank; axis++)
        if (!register_is_fixed(&sized->executable->program, output->dims[axis]))
            extents[axis] =
                plan ? extent_text(out->text->arena, plan->outputs.items[port]->prim->shape.dims[axis]) : "?";
    Tensor tensor = executable_output(sized->executable, sized->sizes, port);
    put_tensor(out, job->model->values.items[job->outputs.items[port]].name, &tensor, extents);
}

/* Those that are still free, each name once. */
static void put_dimensions(JsonWriter *out, const SizedPlan *sized) {
    const Symbols *symbols = sized->planned->symbols;
    const ExtentProgram *program = &sized->executable->program;
    Table seen = {.arena = out->text->arena};
    json_open_array(out, "dimensions", JSON_LINES);
    for (int i = 0; i < program->axes.count; i++) {
        const FreeAxis *axis = &program->axes.items[i];
        if ((symbols && symbols->symbols.items[i].factor->is_replaced) || table_get_name(&seen, axis->name))
            continue;
        table_put_name(&seen, axis->name, axis);
        json_open_object(out, NULL, JSON_ONE_LINE);
        json_put_string(out, "name", axis->name);
        json_put_integer(out, "low", axis->low);
        json_put_integer(out, "typical", axis->typical);
        json_put_integer(out, "high", axis->high);
        json_put_integer(out, "value", sized->inputs[axis->input].shape.dims[axis->axis]);
        json_close_object(out);
    }
    json_close_array(out);
}

/* The label of the axis that a term is, with this coefficient; else NULL. */
static const char *label_of(Arena *arena, const Planned *planned, const Monomial *term, int64_t coefficient) {
    EACH(const Symbol, symbol, planned->symbols->symbols)
        if (term->degree == 1 && term->coefficient == coefficient && term->factors[0] == symbol->factor)
            return axis_label(arena, planned->job->model, symbol->input, symbol->axis);
    return NULL;
}

/* As "tokens <= 512": the constant goes to the right, and the first term is positive. Two axes may have one
 * name, so they are compared by their labels, as in "mask[1] == ids[1]". */
static const char *guard_text(Arena *arena, const Planned *planned, const ShapeGuard *guard) {
    static const char *const signs[] = {[IS_NOT_NEGATIVE] = ">=", [IS_ZERO] = "==", [IS_NOT_ZERO] = "!="};
    bool turns = guard->extent.terms->terms[0].coefficient < 0;
    Extent x = extent_affine(guard->extent, turns ? -1 : 1, 0);
    const char *sign = turns && guard->relation == IS_NOT_NEGATIVE ? "<=" : signs[guard->relation];
    const char *left =
        x.terms->count == 2 && !x.constant ? label_of(arena, planned, &x.terms->terms[0], 1) : NULL;
    const char *right = left ? label_of(arena, planned, &x.terms->terms[1], -1) : NULL;
    if (right)
        return arena_format(arena, "%s %s %s", left, sign, right);
    return arena_format(arena, "%s %s %lld", extent_text(arena, (Extent){0, x.terms}), sign,
                        (long long)-x.constant);
}

static void put_guards(JsonWriter *out, const char *key, const Planned *planned, bool pins) {
    json_open_array(out, key, JSON_LINES);
    for (int i = 0; planned->symbols && i < planned->symbols->guards.count; i++) {
        const ShapeGuard *guard = &planned->symbols->guards.items[i];
        if (guard->is_pin != pins)
            continue;
        json_open_object(out, NULL, JSON_ONE_LINE);
        json_put_string(out, "condition", guard_text(out->text->arena, planned, guard));
        json_put_string(out, "node", explain_node(&(Explainer){out->text->arena, planned}, guard->source));
        json_close_object(out);
    }
    json_close_array(out);
}

void put_shapes(JsonWriter *out, const SizedPlan *sized) {
    const Job *job = sized->planned->job;
    json_open_array(out, "inputs", JSON_LINES);
    for (int port = 0; port < job->model->inputs.count; port++)
        if (job->needed[job->model->inputs.items[port]])
            put_input(out, sized, port);
    json_close_array(out);
    json_open_array(out, "outputs", JSON_LINES);
    for (int port = 0; port < job->outputs.count; port++)
        put_output(out, sized, port);
    json_close_array(out);
    put_dimensions(out, sized);
    put_guards(out, "guards", sized->planned, false);
    put_guards(out, "pinned", sized->planned, true);
}
