#include "cl_templates/body.h"

/* ---- Values */

const char *name_of(Body *body, const Expr *expr) {
    const char *name = expr->kind == EXPR_PARAMETER ? expr->name : find(&body->names, expr);
    if (name)
        return name;
    if (expr->kind == EXPR_LITERAL)
        return literal_text(body, expr);
    const char *text = expr->kind == EXPR_APPLY ? apply_text(body, expr) : leaf_text(body, expr);
    name = fresh_name(body, 'v');
    LINE("const %s %s = %s;", type_of(body, expr->dtype, lanes_of(body, expr)), name, text);
    return remember(&body->names, expr, name);
}

const char *name_at_width(Body *body, const Expr *expr, int lanes) {
    const char *name = name_of(body, expr);
    return lanes_of(body, expr) < lanes ? FORMAT("(%s)(%s)", type_of(body, expr->dtype, lanes), name) : name;
}

/* An array with a vector's lanes. */
static const char *spill(Body *body, const Expr *expr) {
    const char *name = find(&body->spilled, expr);
    if (name)
        return name;
    const char *vector = name_of(body, expr);
    name = fresh_name(body, 'a');
    LINE("%s %s[%d];", type_of(body, expr->dtype, 1), name, body->lanes);
    LINE("%s;", store_text(body, dtype_is_float(expr->dtype) ? F32 : I32, vector, name));
    return remember(&body->spilled, expr, name);
}

const char *lane_of(Body *body, const Expr *expr) {
    return has_lanes(expr->variables) ? FORMAT("%s[lane]", spill(body, expr)) : name_of(body, expr);
}

/* ---- Hooks */

static void print_case(Printer *printer, const Hook *hook, const HookCase *one, int indent) {
    Table empty = {.arena = printer->arena};
    Body *body = &(Body){printer, printer->arena, hook->lanes, indent, 0, empty, empty, empty};

    if (one->rebases) {
        const char *first = print_number(printer, one->first);
        LINE("%s = min(%s - %s, %s);", hook->selector, hook->selector, first,
             print_number(printer, one->last));
    }
    EACH(Effect, effect, one->effects)
        print_effect(body, effect);
    const Expr *result = one->result;
    if (result && hook->yield != YIELDS_VALUE)
        LINE(hook->yield == YIELDS_ADDRESS ? "return %s + (%s);" : "PREFETCH(%s + (%s) + further);",
             buffer_name(body, result->buffer), address_text(body, result->buffer, result->index, true));
    else if (result)
        LINE("return %s;", name_at_width(body, result, hook->lanes));
}

void print_hook(Printer *printer, const Hook *hook) {
    Text *text = &printer->text;
    const Expr *result = hook->yield == YIELDS_NOTHING ? NULL : hook->cases.items[0].result;
    if (result && hook->yield == YIELDS_ADDRESS)
        text_format(text, "HOOK %sconst float *", result->buffer->kind == BUFFER_PANEL ? "" : "__global ");
    else
        text_format(text, "HOOK %s",
                    result ? compute_type(result->dtype, printer->plan->options.device.has_int64) : "void");
    if (result && hook->lanes > 1 && hook->yield == YIELDS_VALUE)
        text_format(text, "%d", hook->lanes);
    text_format(text, " STAGE(%s)(ARGS, %s) {\n", hook->name, hook->parameters);
    int count = hook->cases.count;
    for (int i = 0; i < count; i++) {
        const HookCase *one = &hook->cases.items[i];
        if (i < count - 1)
            text_format(text, "    %sif (%s < %lld) {\n", i ? "} else " : "", hook->selector,
                        (long long)one->limit);
        else if (i)
            text_add(text, "    } else {\n");
        print_case(printer, hook, one, count > 1 ? 2 : 1);
    }
    text_add(text, count > 1 ? "    }\n}\n\n" : "}\n\n");
}
