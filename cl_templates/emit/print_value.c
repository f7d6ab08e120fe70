#include "cl_templates/emit/print_value.h"

#include "cl_templates/emit/print_arithmetic.h"
#include "cl_templates/emit/print_load.h"

void print_index_values(Body *body, const Index *index) {
    if (!index || find(&body->names, index))
        return;
    remember(&body->names, index, "");
    for (int i = 0; i < index->count; i++) {
        const Atom *atom = index->terms[i].atom;
        if (atom->value)
            print_value(body, atom->value);
        print_index_values(body, atom->of);
    }
}

void print_position_values(Body *body, const Expr *expr) {
    print_index_values(body, expr->index);
    for (const Guard *guard = expr->guard; guard; guard = guard->outer)
        print_index_values(body, guard->index);
}

void print_value(Body *body, const Expr *expr) {
    if (expr->kind == EXPR_LITERAL || expr->kind == EXPR_PARAMETER || find(&body->names, expr))
        return;
    const Expr *operands[3];
    for (int i = 0, count = expr->kind == EXPR_APPLY ? named_operands(expr, operands) : 0; i < count; i++)
        print_value(body, operands[i]);
    print_position_values(body, expr);
    const char *text = expr->kind == EXPR_APPLY ? apply_text(body, expr) : leaf_text(body, expr);
    const char *name = remember(&body->names, expr, fresh_name(body, 'v'));
    LINE("const %s %s = %s;", type_of(body, expr->dtype, lanes_of(body, expr)), name, text);
}
