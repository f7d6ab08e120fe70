/* Prints a hook: its expressions as a list of named values, each a scalar, a vector, or a loop over the
 * lanes. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/integers.h"
#include "cl_templates/printer.h"

typedef struct Body {
    Printer *printer;
    Arena *arena;
    int lanes, indent, named;
    Table names;      /* Of expressions, and of atoms that have no lanes. */
    Table lane_names; /* Of atoms, within the present loop over the lanes. */
    Table spilled;    /* Arrays that hold a vector's lanes. */
    Table uses;
} Body;

#define FORMAT(...) arena_format(body->arena, __VA_ARGS__)
#define LINE(...) line(body, FORMAT(__VA_ARGS__))

static void line(Body *body, const char *statement) {
    text_format(&body->printer->text, "%*s%s\n", 4 * body->indent, "", statement);
}

static const char *find(const Table *table, const void *item) {
    return table_get(table, (const void *)&item, sizeof item);
}

static const char *remember(Table *table, const void *item, const char *name) {
    table_put(table, (const void *)&item, sizeof item, name);
    return name;
}

static const char *fresh_name(Body *body, char letter) {
    return FORMAT("%c%d", letter, body->named++);
}

static const char *widen(Body *body, const char *scalar, int lanes) {
    return lanes > 1 ? FORMAT("%s%d", scalar, lanes) : scalar;
}

static bool has_int64(const Body *body) {
    return body->printer->plan->options.device.has_int64;
}

static const char *type_of(Body *body, DType dtype, int lanes) {
    return widen(body, compute_type(dtype, has_int64(body)), lanes);
}

static int lanes_of(const Body *body, const Expr *expr) {
    return has_lanes(expr->variables) ? body->lanes : 1;
}

static const char *name_of(Body *body, const Expr *expr);

static const char *name_at_width(Body *body, const Expr *expr, int lanes) {
    const char *name = name_of(body, expr);
    return lanes_of(body, expr) < lanes ? FORMAT("(%s)(%s)", type_of(body, expr->dtype, lanes), name) : name;
}

/* Moves of a whole vector, to and from elements of `dtype`. */
static const char *load_text(Body *body, DType dtype, const char *from) {
    if (dtype == F32)
        return FORMAT("LOAD(%d, %s)", body->lanes, from);
    return FORMAT("vload%s%d(0, %s)", dtype == F16 ? "_half" : "", body->lanes, from);
}

static const char *store_text(Body *body, DType dtype, const char *value, const char *to) {
    if (dtype == F32)
        return FORMAT("STORE(%d, %s, %s)", body->lanes, value, to);
    return FORMAT("vstore%s%d(%s, 0, %s)", dtype == F16 ? "_half" : "", body->lanes, value, to);
}

/* An array with a vector's lanes; call it before the loop that needs one. */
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

static const char *lane_of(Body *body, const Expr *expr) {
    return has_lanes(expr->variables) ? FORMAT("%s[lane]", spill(body, expr)) : name_of(body, expr);
}

/* ---- Indices */

static const char *index_text(Body *body, const Index *index, bool first_lane);

static const char *atom_name(Body *body, const Atom *atom) {
    static const char *const slots[SLOT_END] = {
        [SLOT_BATCH] = "batch", [SLOT_ROW] = "row",   [SLOT_COLUMN] = "column", [SLOT_TAP] = "tap",
        [SLOT_DEPTH] = "depth", [SLOT_TILE] = "tile", [SLOT_OUTER] = "outer",   [SLOT_QUERY] = "query",
        [SLOT_KEY] = "key",     [SLOT_Y] = "y",       [SLOT_X] = "x",           [SLOT_LANE] = "lane"};
    if (atom->kind == ATOM_VARIABLE)
        return slots[atom->slot];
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

static const char *index_text(Body *body, const Index *index, bool first_lane) {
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

static const char *guard_text(Body *body, const Guard *guard) {
    const char *outer = guard->outer ? FORMAT("%s && ", guard_text(body, guard->outer)) : "";
    return FORMAT("%s%s >= 0", outer, index_text(body, guard->index, false));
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

static void open_lanes(Body *body, const Index *index, const Guard *guard) {
    prepare_index(body, index);
    for (; guard; guard = guard->outer)
        prepare_index(body, guard->index);
    body->lane_names = (Table){.arena = body->arena};
    LINE("UNROLLED for (int lane = 0; lane < %d; lane++) {", body->lanes);
    body->indent++;
}

static void close_brace(Body *body) {
    body->indent--;
    line(body, "}");
}

/* ---- Memory */

static const Argument *argument_for(const Body *body, const Buffer *buffer) {
    EACH(Argument, argument, body->printer->kernel->arguments)
        if (argument->buffer == buffer)
            return argument;
    return NULL;
}

static const char *buffer_name(Body *body, const Buffer *buffer) {
    if (buffer->kind == BUFFER_PANEL)
        return "panel";
    return FORMAT("b%d", (int)(argument_for(body, buffer) - body->printer->kernel->arguments.items));
}

static const char *address(Body *body, const Buffer *buffer, const Index *index, bool first_lane) {
    const char *text = index_text(body, index, first_lane);
    if (buffer->kind != BUFFER_PANEL)
        return text;
    const char *width = print_number(body->printer, buffer->panel_width);
    return FORMAT("%s - %s * panel_row + %s", text, width, print_number(body->printer, buffer->panel_offset));
}

/* A device without 64-bit integers sees each as two words, the low one first. */
static bool is_split(const Body *body, const Buffer *buffer) {
    return buffer->dtype == I64 && !has_int64(body);
}

static bool moves_as_vector(const Body *body, const Buffer *buffer, const Index *index, const Guard *guard) {
    return lanes_are_contiguous(index, guard) && !is_split(body, buffer);
}

/* GPUs move a vector at once only through a pointer to one. */
static const char *aligned_vector(Body *body, const Buffer *buffer, const Index *index, const char *at) {
    if (buffer->dtype != F32 || buffer->kind == BUFFER_PANEL ||
        body->printer->plan->schedule.stages_operands || !lanes_are_aligned(index, NULL, body->lanes))
        return NULL;
    const char *qualifier = argument_for(body, buffer)->written ? "" : "const ";
    return FORMAT("*(__global %sfloat%d *)(%s + (%s))", qualifier, body->lanes, buffer_name(body, buffer),
                  at);
}

static const char *scalar_load(Body *body, const Buffer *buffer, const Index *index) {
    const char *name = buffer_name(body, buffer), *at = address(body, buffer, index, false);
    if (buffer->dtype == F16)
        return FORMAT("vload_half(%s, %s)", at, name);
    if (is_split(body, buffer))
        return FORMAT("%s[%s].x", name, at);
    return FORMAT(buffer->dtype == BOOL ? "(%s[%s] != 0)" : "%s[%s]", name, at);
}

static const char *vector_load(Body *body, const Buffer *buffer, const Index *index) {
    const char *name = buffer_name(body, buffer), *at = address(body, buffer, index, true);
    int lanes = body->lanes;
    if (buffer->kind != BUFFER_PANEL && argument_for(body, buffer)->as_image)
        return FORMAT("read_imagef(%s, (%s) >> 2)", name, at);
    const char *load = aligned_vector(body, buffer, index, at);
    if (load)
        return load;
    load = load_text(body, buffer->dtype, FORMAT("%s + (%s)", name, at));
    if (dtype_size(buffer->dtype) == 1)
        load = FORMAT("convert_int%d(%s)", lanes, load);
    return buffer->dtype == BOOL ? FORMAT("(%s != 0) & 1", load) : load;
}

static const char *guarded(Body *body, const Expr *load, const char *value, int lanes) {
    if (!load->guard)
        return value;
    return FORMAT("%s ? %s : (%s)0", guard_text(body, load->guard), value, type_of(body, load->dtype, lanes));
}

static const char *scalar_leaf(Body *body, const Expr *expr) {
    return expr->kind == EXPR_TEST ? guard_text(body, expr->guard)
                                   : guarded(body, expr, scalar_load(body, expr->buffer, expr->index), 1);
}

static const char *leaf_text(Body *body, const Expr *expr) {
    if (!has_lanes(expr->variables))
        return scalar_leaf(body, expr);
    if (expr->kind == EXPR_LOAD && moves_as_vector(body, expr->buffer, expr->index, expr->guard))
        return guarded(body, expr, vector_load(body, expr->buffer, expr->index), body->lanes);
    const char *lanes = fresh_name(body, 'a');
    LINE("%s %s[%d];", type_of(body, expr->dtype, 1), lanes, body->lanes);
    open_lanes(body, expr->index, expr->guard);
    LINE("%s[lane] = %s;", lanes, scalar_leaf(body, expr));
    close_brace(body);
    return load_text(body, dtype_is_float(expr->dtype) ? F32 : I32, lanes);
}

static void print_scalar_store(Body *body, const Effect *effect, const char *value) {
    const Buffer *buffer = effect->buffer;
    const char *name = buffer_name(body, buffer), *at = address(body, buffer, effect->index, false);
    if (buffer->dtype == F16)
        LINE("vstore_half(%s, %s, %s);", value, at, name);
    else if (is_split(body, buffer))
        LINE("%s[%s] = (int2)(%s, %s >> 31);", name, at, value, value);
    else
        LINE("%s[%s] = %s;", name, at, value);
}

static const char *spell(Body *body, const char *pattern, const char *type, const char *const *operands);

/* Half arithmetic is safe where it gives what float arithmetic and a rounding would: from halves, with at
 * most one operation that rounds, and after it only those that pick a value. `budget` bounds the operations.
 */
static bool is_safe_in_half(const Body *body, const Expr *expr, bool may_round, int budget) {
    if (expr->kind == EXPR_LITERAL)
        return half_to_float(half_from_double(expr->real)) == expr->real;
    if (expr->kind == EXPR_LOAD)
        return expr->buffer->dtype == F16 && !expr->guard && lanes_are_contiguous(expr->index, NULL) &&
               !argument_for(body, expr->buffer)->as_image;
    ScalarOp op = expr->op;
    bool rounds = op == OP_ADD || op == OP_SUB || op == OP_MUL;
    if (expr->kind != EXPR_APPLY || !budget ||
        !(rounds ? may_round : op == OP_MAX || op == OP_MIN || op == OP_NEG || op == OP_ABS))
        return false;
    for (int i = 0; i < scalar_info(op)->arity; i++)
        if (!is_safe_in_half(body, expr->operands[i], may_round && !rounds, budget - 1))
            return false;
    return true;
}

static const char *half_name(Body *body, const Expr *expr) {
    const char *type = widen(body, "half", body->lanes), *operands[2] = {"", ""}, *text;
    if (expr->kind == EXPR_LITERAL)
        return FORMAT("(%s)((half)%s)", type, print_real(body->printer, (float)expr->real));
    if (expr->kind == EXPR_LOAD) {
        text = load_text(body, I32,
                         FORMAT("%s + (%s)", buffer_name(body, expr->buffer),
                                address(body, expr->buffer, expr->index, true)));
    } else {
        for (int i = 0; i < scalar_info(expr->op)->arity; i++)
            operands[i] = half_name(body, expr->operands[i]);
        text = spell(body, scalar_info(expr->op)->cl_real, type, operands);
    }
    const char *name = fresh_name(body, 'h');
    LINE("const %s %s = %s;", type, name, text);
    return name;
}

static bool print_half_store(Body *body, const Effect *effect) {
    const Buffer *buffer = effect->buffer;
    if (buffer->dtype != F16 || !has_half_arithmetic(body->printer->plan) ||
        !is_safe_in_half(body, effect->value, true, 4))
        return false;
    const char *value = half_name(body, effect->value);
    LINE("%s;", store_text(body, I32, value,
                           FORMAT("%s + (%s)", buffer_name(body, buffer),
                                  address(body, buffer, effect->index, true))));
    return true;
}

static void print_vector_store(Body *body, const Effect *effect) {
    const Buffer *buffer = effect->buffer;
    const char *value = name_at_width(body, effect->value, body->lanes),
               *at = address(body, buffer, effect->index, true);
    const char *target = aligned_vector(body, buffer, effect->index, at);
    if (dtype_size(buffer->dtype) == 1)
        value = FORMAT("convert_%s%d(%s)", storage_type(body->printer, buffer), body->lanes, value);
    if (target)
        LINE("%s = %s;", target, value);
    else
        LINE("%s;",
             store_text(body, buffer->dtype, value, FORMAT("%s + (%s)", buffer_name(body, buffer), at)));
}

static void print_effect(Body *body, const Effect *effect) {
    if (effect->when) {
        LINE(has_lanes(effect->when->variables) ? "if (any(%s != 0)) {" : "if (%s) {",
             name_of(body, effect->when));
        body->indent++;
        print_scalar_store(body, effect, name_of(body, effect->value));
        close_brace(body);
    } else if (!has_lanes(effect->index->variables)) {
        print_scalar_store(body, effect, name_of(body, effect->value));
    } else if (moves_as_vector(body, effect->buffer, effect->index, NULL)) {
        if (!print_half_store(body, effect))
            print_vector_store(body, effect);
    } else {
        const char *value = lane_of(body, effect->value);
        open_lanes(body, effect->index, NULL);
        print_scalar_store(body, effect, value);
        close_brace(body);
    }
}

/* ---- Arithmetic */

static const char *literal_text(Body *body, const Expr *expr) {
    if (dtype_is_float(expr->dtype))
        return print_real(body->printer, (float)expr->real);
    int64_t value = expr->integer;
    bool is_long = expr->dtype == I64 && has_int64(body),
         is_extreme = value == INT64_MIN || value == INT64_MAX;
    if (is_extreme || value == INT32_MIN)
        return FORMAT(is_long ? "(long)%s_%s" : "%s_%s", is_long && is_extreme ? "LONG" : "INT",
                      value < 0 ? "MIN" : "MAX");
    if (llabs(value) > INT32_MAX && !is_long)
        fail(STATUS_UNSUPPORTED, "the device has no 64-bit integers, and the constant %lld needs them",
             (long long)value);
    if (llabs(value) > INT32_MAX)
        return FORMAT("(%lldL)", (long long)value);
    const char *number = llabs(value) > 1 ? print_number(body->printer, value) : FORMAT("%d", (int)value);
    return FORMAT(is_long ? "(long)%s" : value < 0 ? "(%s)" : "%s", number);
}

/* Fills in the $ marks of a ScalarInfo's spelling. */
static const char *spell(Body *body, const char *pattern, const char *type, const char *const *operands) {
    Text text = {.arena = body->arena};
    for (const char *next = pattern; *next; next++) {
        if (*next != '$')
            text_append(&text, next, 1);
        else if (*++next == 'T' || *next == 'U')
            text_format(&text, "%s%s", *next == 'U' ? "u" : "", type);
        else
            text_add(&text, operands[*next - '0']);
    }
    return text_string(&text);
}

/* A vector comparison gives -1 in lanes as wide as its operands'. */
static const char *as_bool(Body *body, const char *comparison, int lanes) {
    return lanes > 1 ? FORMAT("convert_int%d(%s) & 1", lanes, comparison) : comparison;
}

static const char *wrap(Body *body, const char *value, DType dtype) {
    return dtype == U8   ? FORMAT("(%s) & 255", value)
           : dtype == I8 ? FORMAT("(((%s) & 255) ^ 128) - 128", value)
                         : value;
}

static const char *round_to_half(Body *body, const char *value, int lanes) {
    const char *bits = fresh_name(body, 'a');
    LINE("ushort %s[%d];", bits, lanes);
    LINE("%s(%s, 0, (half *)%s);", widen(body, "vstore_half", lanes), value, bits);
    return FORMAT("%s(0, (half *)%s)", widen(body, "vload_half", lanes), bits);
}

static const char *cast_text(Body *body, const Expr *expr, int lanes) {
    DType from = expr->operands[0]->dtype, to = expr->dtype;
    const char *x = name_of(body, expr->operands[0]), *type = type_of(body, to, lanes);
    if (to == BOOL)
        return as_bool(body, FORMAT("%s != 0", x), lanes);
    if (dtype_is_float(from) && !dtype_is_float(to)) {
        const char *narrow = to == I8   ? widen(body, "char", lanes)
                             : to == U8 ? widen(body, "uchar", lanes)
                                        : type;
        return FORMAT("convert_%s(convert_%s_sat(%s != %s ? (%s)0.0f : %s))", type, narrow, x, x,
                      type_of(body, from, lanes), x);
    }
    x = dtype_is_float(from) ? x : FORMAT("convert_%s(%s)", type, x);
    return to == F16 ? round_to_half(body, x, lanes) : wrap(body, x, to);
}

static const char *select_text(Body *body, const Expr *expr, int lanes) {
    const char *condition = name_of(body, expr->operands[0]);
    const char *if_true = name_at_width(body, expr->operands[1], lanes),
               *if_false = name_at_width(body, expr->operands[2], lanes);
    if (has_lanes(expr->operands[0]->variables)) {
        bool is_long = expr->dtype == I64 && has_int64(body);
        condition =
            is_long ? FORMAT("convert_long%d(%s) != 0", lanes, condition) : FORMAT("%s != 0", condition);
    }
    return FORMAT("%s ? %s : %s", condition, if_true, if_false);
}

/* For a sum with a product that nothing else needs, that product's side; else -1. */
static int fusable_product(const Body *body, const Expr *expr) {
    if ((expr->op != OP_ADD && expr->op != OP_SUB) || !dtype_is_float(expr->dtype) ||
        body->printer->plan->options.exact)
        return -1;
    for (int side = 0; side < 2; side++) {
        const Expr *product = expr->operands[side];
        if (product->kind == EXPR_APPLY && product->op == OP_MUL &&
            has_lanes(product->variables) == has_lanes(expr->variables) &&
            find(&body->uses, product)[0] == '1')
            return side;
    }
    return -1;
}

static const char *multiply_add_text(Body *body, const Expr *expr, int side, int lanes) {
    const Expr *product = expr->operands[side];
    const char *a = name_at_width(body, product->operands[0], lanes),
               *b = name_at_width(body, product->operands[1], lanes);
    const char *c = name_at_width(body, expr->operands[1 - side], lanes),
               *sign = expr->op == OP_SUB ? "-" : "+";
    /* One expression contracts to one instruction; PoCL's mad() does not, and fma() is slow on Mali. */
    return side ? FORMAT("%s %s %s * %s", c, sign, a, b) : FORMAT("%s * %s %s %s", a, b, sign, c);
}

static const char *apply_text(Body *body, const Expr *expr) {
    int lanes = lanes_of(body, expr), side = fusable_product(body, expr);
    if (expr->op == OP_CAST)
        return cast_text(body, expr, lanes);
    if (expr->op == OP_SELECT)
        return select_text(body, expr, lanes);
    if (side >= 0)
        return multiply_add_text(body, expr, side, lanes);
    const ScalarInfo *info = scalar_info(expr->op);
    const char *operands[3] = {"", "", ""};
    for (int i = 0; i < info->arity; i++)
        operands[i] = name_at_width(body, expr->operands[i], lanes);
    if (info->cl_fast && !body->printer->plan->options.exact)
        return FORMAT("%s_float%d(%s)", info->cl_fast, lanes, operands[0]);
    DType dtype = expr->operands[0]->dtype;
    const Expr *bound = expr->op == OP_MAX || expr->op == OP_MIN ? expr->operands[1] : NULL;
    if (bound && bound->kind == EXPR_LITERAL && dtype_is_float(dtype) &&
        !isnan(bound->real)) /* One instruction. */
        return spell(body, expr->op == OP_MAX ? "$0 < $1 ? $1 : $0" : "$0 > $1 ? $1 : $0", "", operands);
    const char *text = spell(body, dtype_is_float(dtype) ? info->cl_real : info->cl_integer,
                             type_of(body, dtype, lanes), operands);
    return info->gives_bool ? as_bool(body, text, lanes) : wrap(body, text, dtype);
}

static const char *name_of(Body *body, const Expr *expr) {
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

/* ---- Hooks */

static void count_uses(Body *body, const Expr *expr) {
    if (!expr)
        return;
    bool seen = find(&body->uses, expr);
    remember(&body->uses, expr, seen ? "many" : "1");
    for (int i = 0; i < 3 && !seen; i++)
        count_uses(body, expr->operands[i]);
}

static void print_case(Printer *printer, const Hook *hook, const HookCase *one, int indent) {
    Table empty = {.arena = printer->arena};
    Body *body = &(Body){printer, printer->arena, hook->lanes, indent, 0, empty, empty, empty, empty};
    count_uses(body, one->result);
    EACH(Effect, effect, one->effects)
        count_uses(body, effect->value);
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
             buffer_name(body, result->buffer), address(body, result->buffer, result->index, true));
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
