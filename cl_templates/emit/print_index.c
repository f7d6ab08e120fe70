#include "cl_templates/emit/print_index.h"

#include <stdlib.h>
#include <string.h>

static const char *atom_name(Body *body, const Atom *atom) {
    if (atom->kind == ATOM_VARIABLE)
        return slot_name((Slot)atom->slot);
    if (atom->kind == ATOM_VALUE)
        return lane_of(body, atom->value);
    Table *names = has_lanes(atom->variables) ? &body->lane_names : &body->names;
    const char *name = find(names, atom);
    if (name)
        return name;
    const char *of = index_text(body, atom->of, false);
    name = fresh_name(body, 'i');
    /* What is divided is never negative, and unsigned division is the cheaper. */
    LINE(strchr(of, ' ') ? "const int %s = (uint)(%s) %c %s;" : "const int %s = (uint)%s %c %s;", name, of,
         atom->kind == ATOM_DIV ? '/' : '%', print_number(body->printer, atom->by));
    return remember(names, atom, name);
}

/* Outermost first, and in an order that does not depend on what was interned before. */
static int by_position(const void *left, const void *right) {
    const Term *a = left, *b = right;
    if (a->atom->variables != b->atom->variables)
        return a->atom->variables < b->atom->variables ? -1 : 1;
    if (llabs(a->factor) != llabs(b->factor))
        return llabs(a->factor) > llabs(b->factor) ? -1 : 1;
    return a->atom->id - b->atom->id;
}

static void add_signed(Body *body, Text *text, int64_t factor, const char *name) {
    text_add(text, text->length ? (factor < 0 ? " - " : " + ") : factor < 0 ? "-" : "");
    if (!name || llabs(factor) != 1)
        text_format(text, name ? "%s * " : "%s", print_number(body->printer, llabs(factor)));
    text_add(text, name ? name : "");
}

const char *index_text(Body *body, const Index *index, bool first_lane) {
    if (index->low < -INT32_MAX || index->high > INT32_MAX)
        fail(STATUS_UNSUPPORTED, "a kernel would need an index past 2^31; try a smaller batch");
    Term *terms = arena_copy(body->arena, index->terms, (size_t)index->count * sizeof *terms);
    qsort(terms, (size_t)index->count, sizeof *terms, by_position);
    Text text = {.arena = body->arena};
    for (Term *term = terms; term < terms + index->count; term++) {
        const Atom *atom = term->atom;
        if (first_lane && has_lanes(atom->variables))
            continue;
        const char *name = atom_name(body, atom);
        int64_t step = atom->kind == ATOM_VARIABLE ? atom->by : 1;
        if (term->factor % step == 0)
            add_signed(body, &text, term->factor / step, name);
        else
            add_signed(body, &text, term->factor, FORMAT("(%s / %d)", name, (int)step));
    }
    if (index->constant)
        add_signed(body, &text, index->constant, NULL);
    return text.length ? text_string(&text) : "0";
}

/* Whether `upper` is some limit, not negative, less `lower`. */
static bool bound_one_range(const Index *lower, const Index *upper) {
    if (lower->count != upper->count || lower->constant + upper->constant < 0)
        return false;
    for (int i = 0; i < lower->count; i++)
        if (lower->terms[i].atom != upper->terms[i].atom || lower->terms[i].factor != -upper->terms[i].factor)
            return false;
    return true;
}

/* The two bounds of a range take one unsigned comparison. */
const char *guard_text(Body *body, const Guard *guard) {
    const Guard *first =
        guard->outer && bound_one_range(guard->outer->index, guard->index) ? guard->outer : guard;
    const char *outer = first->outer ? FORMAT("%s && ", guard_text(body, first->outer)) : "";
    const char *index = index_text(body, first->index, false);
    if (first == guard)
        return FORMAT("%s%s >= 0", outer, index);
    const char *limit = print_number(body->printer, first->index->constant + guard->index->constant);
    return FORMAT("%s(uint)(%s) <= (uint)%s", outer, index, limit);
}

/* Prints whatever a loop over the lanes needs that does not belong inside it. */
static void prepare_index(Body *body, const Index *index) {
    for (int i = 0; index && i < index->count; i++) {
        const Atom *atom = index->terms[i].atom;
        if (!has_lanes(atom->variables) || atom->kind == ATOM_VALUE) {
            atom_name(body, atom);
        } else if (!find(&body->spilled, atom)) {
            remember(&body->spilled, atom, "");
            prepare_index(body, atom->of);
        }
    }
}

void open_lanes(Body *body, const Index *index, const Guard *guard) {
    prepare_index(body, index);
    for (; guard; guard = guard->outer)
        prepare_index(body, guard->index);
    body->lane_names = (Table){.arena = body->arena};
    LINE("UNROLLED for (int lane = 0; lane < %d; lane++) {", body->lanes);
    body->indent++;
}
