#include "cl_templates/emit/print_address.h"

enum { MAX_STARTS = 4 }; /* Each has an address and a guard in an int8. */

const Argument *argument_for(const Body *body, const Buffer *buffer) {
    EACH(Argument, argument, body->printer->kernel->arguments)
        if (argument->buffer == buffer || argument->buffer == buffer->words_of)
            return argument;
    return NULL;
}

const char *buffer_name(Body *body, const Buffer *buffer) {
    if (buffer->kind == BUFFER_PANEL)
        return "panel";
    const Argument *argument = argument_for(body, buffer);
    return FORMAT(buffer->words_of ? "((__global const int *)b%d)" : "b%d",
                  (int)(argument - body->printer->kernel->arguments.items));
}

static const char *address_without(Body *body, const Buffer *buffer, const Index *index, Variables left_out) {
    const char *text = index_text_without(body, index, left_out);
    if (buffer->kind != BUFFER_PANEL)
        return text;
    static const char *const origins[] = {"panel_row", "panel_column"};
    for (int side = 0; side < 2; side++)
        if (buffer->panel_steps[side])
            text = FORMAT("%s - %s * %s", text, print_number(body->printer, buffer->panel_steps[side]),
                          origins[side]);
    return FORMAT("%s + %s", text, print_number(body->printer, buffer->panel_offset));
}

const char *address_text(Body *body, const Buffer *buffer, const Index *index, bool first_lane) {
    return address_without(body, buffer, index, first_lane ? VARIABLE(SLOT_LANE) : 0);
}

bool is_split(const Body *body, const Buffer *buffer) {
    return dtype_bits(buffer->dtype) == 64 && !is_computed_wide(body->printer, buffer->dtype);
}

bool moves_as_vector(const Body *body, const Buffer *buffer, const Index *index, const Guard *guard) {
    if (dtype_is_packed(buffer->dtype))
        return body->lanes * dtype_bits(buffer->dtype) >= 8 && lanes_are_aligned(index, guard, body->lanes);
    return lanes_are_contiguous(index, guard) && !is_split(body, buffer);
}

bool is_bound_as_image(const Body *body, const Buffer *buffer) {
    return buffer->kind != BUFFER_PANEL && argument_for(body, buffer)->as_image;
}

/* ---- Starts and steps */

/* The term by which a load's address steps, if nothing else about the load changes with a step; or NULL. */
static const Term *step_of(const Body *body, const Expr *load) {
    Variables stepped = body->hook->steps_along ? VARIABLE(body->hook->steps_along) : 0;
    if (!stepped || body->short_extent || load->variables & VARIABLE(SLOT_VALUE) ||
        (load->guard && load->guard->variables & stepped) ||
        (has_lanes(load->variables) && !moves_as_vector(body, load->buffer, load->index, load->guard)))
        return NULL;
    const Term *step = NULL;
    for (const Term *term = load->index->terms; term < load->index->terms + load->index->count; term++) {
        if (term->atom->variables & stepped && term->atom->kind != ATOM_VARIABLE)
            return NULL;
        step = term->atom->variables & stepped ? term : step;
    }
    return step && extent_always_le(fixed(0), step->factor) &&
                   extent_content(step->factor) % step->atom->by.constant == 0
               ? step
               : NULL;
}

int start_number(const Body *body, const Expr *load) {
    int number = 0;
    EACH(const Expr *, each, body->hook->loads) {
        if (!step_of(body, *each) || number == MAX_STARTS)
            continue;
        if (*each == load)
            return number;
        number++;
    }
    return -1;
}

bool selects_address(const Body *body, const Expr *load, int lanes) {
    if (!load->guard || !body->printer->plan->target.selects_addresses || load->buffer->kind == BUFFER_PANEL)
        return false;
    /* Another work-item could be writing the element that is read in place of the guarded one. */
    if (argument_for(body, load->buffer)->written)
        return false;
    const Term *step = start_number(body, load) < 0 ? NULL : step_of(body, load);
    Extent furthest = step ? extent_mul(step->factor, step->atom->high) : fixed(0);
    return extent_always_le(extent_affine(furthest, 1, lanes), load->buffer->count);
}

static const char *start_text(Body *body, const Expr *load, int lanes, Variables stepped) {
    const char *text =
        address_without(body, load->buffer, load->index, (lanes > 1 ? VARIABLE(SLOT_LANE) : 0) | stepped);
    if (reads_image(body, load))
        text = FORMAT("(%s) >> 2", text);
    return selects_address(body, load, lanes) ? FORMAT("(%s ? %s : 0)", guard_text(body, load->guard), text)
                                              : text;
}

const char *load_address(Body *body, const Expr *load, int lanes) {
    int number = start_number(body, load);
    if (number < 0)
        return start_text(body, load, lanes, 0);
    const Term *step = step_of(body, load);
    Extent stride = extent_exact_div(step->factor, step->atom->by);
    bool shifts = reads_image(body, load) && extent_content(stride) % 4 != 0;
    if (reads_image(body, load) && !shifts)
        stride = extent_exact_div(stride, fixed(4));
    return FORMAT("starts.s%d + (%s * %s%s)", 2 * number, print_extent(body->printer, stride),
                  slot_name(body->hook->steps_along), shifts ? " >> 2" : "");
}

const char *load_guard(Body *body, const Expr *load) {
    int number = start_number(body, load);
    return number < 0 ? guard_text(body, load->guard) : FORMAT("starts.s%d", 2 * number + 1);
}

void print_start(Body *body, const Expr *load) {
    int number = start_number(body, load);
    const char *start = start_text(body, load, lanes_of(body, load), VARIABLE(body->hook->steps_along));
    LINE("starts.s%d = %s;", 2 * number, start);
    if (load->guard)
        LINE("starts.s%d = %s;", 2 * number + 1, guard_text(body, load->guard));
}
