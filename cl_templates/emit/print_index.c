#include "cl_templates/emit/print_index.h"

#include <stdlib.h>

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
    LINE("const int %s = %s;", name, print_division(body->printer, of, atom->by, atom->kind == ATOM_MOD));
    return remember(names, atom, name);
}

/* Outermost first, and in an order that does not depend on what was interned before. */
static int by_position(const void *left, const void *right) {
    const Term *a = left, *b = right;
    if (a->atom->variables != b->atom->variables)
        return a->atom->variables < b->atom->variables ? -1 : 1;
    int64_t first = llabs(extent_typical(a->factor)), second = llabs(extent_typical(b->factor));
    if (first != second)
        return first > second ? -1 : 1;
    return a->atom->id - b->atom->id;
}

static void add_signed(Body *body, Text *text, Extent factor, const char *name) {
    bool is_negative = extent_typical(factor) < 0;
    Extent size = extent_affine(factor, is_negative ? -1 : 1, 0);
    text_add(text, text->length ? (is_negative ? " - " : " + ") : is_negative ? "-" : "");
    if (!name || !extent_is(size, 1))
        text_format(text, name ? "%s * " : "%s", print_extent(body->printer, size));
    text_add(text, name ? name : "");
}

const char *index_text(Body *body, const Index *index, bool first_lane) {
    return index_text_without(body, index, first_lane ? VARIABLE(SLOT_LANE) : 0);
}

const char *index_text_without(Body *body, const Index *index, Variables left_out) {
    require_32_bit_range(index->low, index->high);
    Term *terms = arena_copy(body->arena, index->terms, (size_t)index->count * sizeof *terms);
    qsort(terms, (size_t)index->count, sizeof *terms, by_position);
    Text text = {.arena = body->arena};
    for (Term *term = terms; term < terms + index->count; term++) {
        const Atom *atom = term->atom;
        if (atom->variables & left_out)
            continue;
        const char *name = atom_name(body, atom);
        Extent step = atom->kind == ATOM_VARIABLE ? atom->by : fixed(1), factor;
        if (extent_divides(step, term->factor, &factor))
            add_signed(body, &text, factor, name);
        else
            add_signed(body, &text, term->factor, FORMAT("(%s / %d)", name, (int)step.constant));
    }
    if (!extent_is(index->constant, 0))
        add_signed(body, &text, index->constant, NULL);
    return text.length ? text_string(&text) : "0";
}

/* Whether `upper` is some limit, not negative, less `lower`. */
static bool bound_one_range(const Index *lower, const Index *upper) {
    if (lower->count != upper->count ||
        !extent_always_le(fixed(0), extent_add(lower->constant, upper->constant)))
        return false;
    for (int i = 0; i < lower->count; i++)
        if (lower->terms[i].atom != upper->terms[i].atom ||
            !extent_is(extent_add(lower->terms[i].factor, upper->terms[i].factor), 0))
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
    const char *limit =
        print_extent(body->printer, extent_add(first->index->constant, guard->index->constant));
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
    if (!body->short_extent) {
        LINE("UNROLLED for (int lane = 0; lane < %d; lane++) {", body->lanes);
        body->indent++;
        return;
    }
    LINE("ROLLED for (int place = 0; place < %d; place++) {", body->lanes);
    body->indent++;
    LINE("const int lane = min(place, %s - 1);", body->short_extent);
}
