#include "runtime/exec/free_axes.h"

#include <string.h>

#include "base/integers.h"
#include "base/suggest.h"
#include "base/text.h"

enum { TYPICAL_BATCH = 1, TYPICAL_LENGTH = 128, TYPICAL_IMAGE_SIDE = 256 };

static const Value *input_at(const Model *model, int port) {
    return &model->values.items[model->inputs.items[port]];
}

static bool is_needed(const FreeAxes *axes, int port) {
    return axes->needed[axes->model->inputs.items[port]];
}

/* ---- Names */

const char *axis_label(Arena *arena, const Model *model, int port, int axis) {
    return arena_format(arena, "%s[%d]", input_at(model, port)->name, axis);
}

/* NULL if it has none. Exporters write "?" for any number of unrelated axes. */
static const char *own_name(const Declared *declared, int axis) {
    const char *name = declared->dim_names[axis];
    return name && declared->is_loose && strcmp(name, "?") == 0 ? NULL : name;
}

static bool has_name(const Declared *declared, int axis, const char *name) {
    return name && declared->dim_names[axis] && strcmp(declared->dim_names[axis], name) == 0;
}

static bool is_called(const Value *input, const Declared *declared, int axis, const char *name) {
    _Static_assert(MAX_USER_RANK <= 10, "an axis is one digit");
    size_t length = strlen(input->name);
    const char index[] = {'[', (char)('0' + axis), ']', 0};
    return has_name(declared, axis, name) ||
           (strncmp(name, input->name, length) == 0 && strcmp(name + length, index) == 0);
}

/* Of a value that is an input, or may become one; else NULL. */
static const Declared *input_declaration(const Value *value) {
    return value->kind == VALUE_INPUT ? value->declared : value->overridable;
}

bool model_has_dimension(const Model *model, const char *name) {
    EACH(const Value, value, model->values) {
        const Declared *declared = input_declaration(value);
        for (int axis = 0; declared && axis < (declared->has_shape ? declared->shape.rank : MAX_USER_RANK);
             axis++)
            if (axis_is_free(declared, axis) && is_called(value, declared, axis, name))
                return true;
    }
    return false;
}

const char *axis_name(Arena *arena, const Model *model, int port, int axis) {
    const char *name = own_name(input_at(model, port)->declared, axis);
    return name ? name : axis_label(arena, model, port, axis);
}

static _Noreturn void fail_unknown(Arena *arena, const Model *model, const char *name) {
    enum { MOST_LISTED = 12 };
    ARRAY(const char *) names = {0};
    Table seen = {.arena = arena};
    Text list = {.arena = arena};
    for (int port = 0; port < model->inputs.count; port++) {
        const Declared *declared = input_at(model, port)->declared;
        for (int axis = 0; declared && axis < declared->shape.rank; axis++) {
            const char *own = axis_name(arena, model, port, axis);
            if (!axis_is_free(declared, axis) || table_get_name(&seen, own))
                continue;
            table_put_name(&seen, own, own);
            if (names.count < MOST_LISTED)
                text_format(&list, "%s\"%s\"", names.count ? ", " : "; it has ", own);
            PUSH(arena, names, own);
        }
    }
    const char *hint = did_you_mean(arena, name, names.items, names.count);
    fail(STATUS_BAD_INPUT, "%s: no dimension is called \"%s\"%s", model->path, name,
         *hint ? hint : text_string(&list));
}

void dimensions_check_names(Arena *arena, const Model *model, Dimensions dimensions) {
    EACH(const Dimension, dimension, dimensions)
        if (!model_has_dimension(model, dimension->name))
            fail_unknown(arena, model, dimension->name);
}

AxisRole axis_role(const FreeAxes *axes, int port, int axis) {
    const Caches *caches = &axes->caches;
    const Cache *cache = cache_of_input(caches, port);
    if (cache)
        return axis == cache->axis ? ROLE_PAST : axis > 0 && cache->axis != NO_AXIS ? ROLE_HEAD : ROLE_OTHER;
    const Declared *declared = input_at(axes->model, port)->declared;
    if (!caches->count || caches->token_axis == NO_AXIS || (axis == 0 && declared->shape.rank > 1))
        return ROLE_OTHER;
    const char *name = own_name(input_at(axes->model, caches->token_input)->declared, caches->token_axis);
    if (has_name(declared, axis, name) || (port == caches->token_input && axis == caches->token_axis))
        return ROLE_TOKENS;
    return declared->shape.rank > 1 ? ROLE_TOTAL : ROLE_OTHER;
}

/* ---- Ranges and typical values */

const Dimension *axis_declaration(const FreeAxes *axes, int port, int axis) {
    const Value *input = input_at(axes->model, port);
    for (int i = axes->dimensions.count - 1; i >= 0; i--)
        if (is_called(input, input->declared, axis, axes->dimensions.items[i].name))
            return &axes->dimensions.items[i];
    return NULL;
}

/* Finds the first needed axis of this name; given `inputs`, the first whose extent is known there. */
static bool find_namesake(const FreeAxes *axes, const char *name, const Tensor *inputs, int *port,
                          int *axis) {
    for (int i = 0; name && i < axes->model->inputs.count; i++) {
        const Declared *declared = input_at(axes->model, i)->declared;
        for (int j = 0; is_needed(axes, i) && j < declared->shape.rank; j++) {
            if (!has_name(declared, j, name) ||
                (inputs && (j >= inputs[i].shape.rank || inputs[i].shape.dims[j] == UNKNOWN_DIM)))
                continue;
            *port = i;
            *axis = j;
            return true;
        }
    }
    return false;
}

int64_t axis_typical(const FreeAxes *axes, int port, int axis, int rank) {
    const Dimension *dimension = axis_declaration(axes, port, axis);
    if (!dimension &&
        find_namesake(axes, own_name(input_at(axes->model, port)->declared, axis), NULL, &port, &axis)) {
        rank = input_at(axes->model, port)->declared->shape.rank;
        dimension = axis_declaration(axes, port, axis);
    }
    if (dimension)
        return dimension->typical;
    if (axis_role(axes, port, axis) != ROLE_OTHER)
        return TYPICAL_LENGTH;
    return axis == 0 && rank >= 2 ? TYPICAL_BATCH : rank >= 4 ? TYPICAL_IMAGE_SIDE : TYPICAL_LENGTH;
}

/* UNKNOWN_DIM if the request has no such axis. */
static int64_t extent_in(const Tensor *inputs, int port, int axis) {
    return axis < inputs[port].shape.rank ? inputs[port].shape.dims[axis] : UNKNOWN_DIM;
}

typedef struct Lengths {
    int64_t past, tokens;
} Lengths;

/* Those of the request; or typical ones, where it has none. If `as_symbols`, also where it has more than the
 * fewest, since a plan must not depend on its first request. */
static Lengths lengths_in(const FreeAxes *axes, const Tensor *inputs, bool as_symbols) {
    const Caches *caches = &axes->caches;
    Lengths lengths = {0, 1};
    if (caches->token_axis != NO_AXIS)
        lengths.tokens = extent_in(inputs, caches->token_input, caches->token_axis);
    if (lengths.tokens == UNKNOWN_DIM || (as_symbols && lengths.tokens > 1))
        lengths.tokens = axis_typical(axes, caches->token_input, caches->token_axis, 0);
    const Cache *cache = caches->items;
    while (cache->axis == NO_AXIS)
        cache++;
    lengths.past = extent_in(inputs, cache->input, cache->axis);
    if (lengths.past == UNKNOWN_DIM && lengths.tokens > 1 && !caches->have_one_plan &&
        !axis_declaration(axes, cache->input, cache->axis))
        lengths.past = 0;
    if (lengths.past == UNKNOWN_DIM || (as_symbols && lengths.past > 0))
        lengths.past = axis_typical(axes, cache->input, cache->axis, 0);
    return lengths;
}

/* The typical value that suits the lengths in this request. */
static int64_t typical_in(const FreeAxes *axes, const Tensor *inputs, int port, int axis, bool as_symbol) {
    AxisRole role = axis_declaration(axes, port, axis) ? ROLE_OTHER : axis_role(axes, port, axis);
    if (role != ROLE_TOTAL && (role != ROLE_PAST || as_symbol))
        return axis_typical(axes, port, axis, inputs[port].shape.rank);
    Lengths lengths = lengths_in(axes, inputs, as_symbol);
    return role == ROLE_PAST ? lengths.past : lengths.past + lengths.tokens;
}

bool free_axes_complete(const FreeAxes *axes, Tensor *inputs) {
    bool any = false;
    for (int port = 0; port < axes->model->inputs.count; port++) {
        const Value *input = input_at(axes->model, port);
        Shape *shape = &inputs[port].shape;
        for (int axis = 0, other_port, other_axis; axis < shape->rank && is_needed(axes, port); axis++) {
            if (shape->dims[axis] != UNKNOWN_DIM)
                continue;
            if (!input->declared->has_shape)
                fail(STATUS_BAD_INPUT, "%s: input \"%s\" is not bound, and its rank is not fixed",
                     axes->model->path, input->name);
            bool follows =
                !axis_declaration(axes, port, axis) &&
                find_namesake(axes, own_name(input->declared, axis), inputs, &other_port, &other_axis);
            shape->dims[axis] = follows ? inputs[other_port].shape.dims[other_axis]
                                        : typical_in(axes, inputs, port, axis, false);
            any = true;
        }
    }
    return any;
}

void free_axes_check(const FreeAxes *axes, const Tensor *inputs) {
    for (int port = 0; axes->dimensions.count && port < axes->model->inputs.count; port++) {
        const char *path = axes->model->path, *name = input_at(axes->model, port)->name;
        for (int axis = 0; axis < inputs[port].shape.rank && is_needed(axes, port); axis++) {
            const Dimension *dimension = axis_declaration(axes, port, axis);
            long long extent = inputs[port].shape.dims[axis];
            if (!dimension || (dimension->low <= extent && extent <= dimension->high))
                continue;
            if (dimension->low == dimension->high)
                fail(STATUS_BAD_INPUT,
                     "%s: dimension \"%s\" is %lld in input \"%s\", but the option dim pins it to %lld", path,
                     dimension->name, extent, name, (long long)dimension->low);
            fail(STATUS_BAD_INPUT,
                 "%s: dimension \"%s\" is %lld in input \"%s\", but the option dim allows %lld to %lld", path,
                 dimension->name, extent, name, (long long)dimension->low, (long long)dimension->high);
        }
    }
}

/* ---- Symbols */

static void add_symbol(Symbols *symbols, const FreeAxes *axes, const Tensor *inputs, int port, int axis) {
    const Shape *shape = &inputs[port].shape;
    const Dimension *dimension = axis_declaration(axes, port, axis);
    int64_t low = dimension ? max64(dimension->low, 1) : 1, high = dimension ? dimension->high : INT32_MAX;
    AxisRole role = axis_role(axes, port, axis);
    low = axes->caches.count && !axes->caches.have_one_plan && role != ROLE_PAST ? max64(low, 2) : low;
    if ((!dimension && axes->pins_undeclared) || role == ROLE_HEAD || low >= high ||
        shape->dims[axis] < low || shape->dims[axis] > high)
        return;
    symbols_add(symbols, port, axis, axis_name(symbols->pool.arena, axes->model, port, axis), low, high,
                clamp64(typical_in(axes, inputs, port, axis, true), low, high), shape->dims[axis]);
}

typedef struct Namesakes {
    Symbols *symbols;
    const FreeAxes *axes;
    const Tensor *inputs;
} Namesakes;

/* The operators would find this too, but would start again for each layer. */
static void equate_caches(const Namesakes *all) {
    const Caches *caches = &all->axes->caches;
    for (const Cache *cache = caches->items; cache < caches->items + caches->count; cache++) {
        int64_t length = cache->axis == NO_AXIS ? 0 : all->inputs[cache->input].shape.dims[cache->axis];
        const Cache *first = caches->items;
        while (length &&
               (first->axis == NO_AXIS || all->inputs[first->input].shape.dims[first->axis] != length))
            first++;
        if (length)
            extent_test_equal(symbols_extent(all->symbols, first->input, first->axis, length),
                              symbols_extent(all->symbols, cache->input, cache->axis, length));
    }
}

static void equate_namesakes(Arena *unused, void *user) {
    (void)unused;
    const Namesakes *all = user;
    if (all->axes->caches.count)
        equate_caches(all);
    for (int port = 0; port < all->axes->model->inputs.count; port++) {
        const Declared *declared = input_at(all->axes->model, port)->declared;
        for (int axis = 0, first_port, first_axis;
             is_needed(all->axes, port) && !declared->is_loose && axis < declared->shape.rank; axis++) {
            int64_t extent = all->inputs[port].shape.dims[axis];
            if (find_namesake(all->axes, declared->dim_names[axis], NULL, &first_port, &first_axis))
                extent_test_equal(symbols_extent(all->symbols, first_port, first_axis,
                                                 all->inputs[first_port].shape.dims[first_axis]),
                                  symbols_extent(all->symbols, port, axis, extent));
        }
    }
}

Symbols *free_axes_symbols(Arena *arena, const FreeAxes *axes, const Tensor *inputs) {
    Symbols *symbols = symbols_create(arena);
    for (int port = 0; port < axes->model->inputs.count; port++)
        for (int axis = 0; axis < inputs[port].shape.rank && is_needed(axes, port); axis++)
            if (axis_is_free(input_at(axes->model, port)->declared, axis))
                add_symbol(symbols, axes, inputs, port, axis);
    if (!symbols->symbols.count)
        return NULL;
    symbols_settle(symbols, arena, equate_namesakes, &(Namesakes){symbols, axes, inputs});
    return symbols;
}
