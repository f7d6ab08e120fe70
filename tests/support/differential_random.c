/* Random graphs. A step proposes a few nodes, and stands if the evaluator accepts them and their values stay
 * small; so no step has to know a shape rule. */
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "graph_json/random.h"
#include "tests/support/differential.h"

enum { MOST_STEPS = 14, MOST_ELEMENTS = 3000, MOST_AXES = 5, LARGEST_VALUE = 12 };
enum { MOST_BRANCH_ELEMENTS = 40000, MOST_BRANCHES = 5, MOST_BRANCH_STEPS = 3 };
enum { MOST_FREE_ELEMENTS = 60000 };

/* In a graph with free axes, these extents stand for the dimensions "n" and "m". No fixed axis is drawn with
 * one. */
enum { FREE_N = 11, FREE_M = 19 };

/* The first is the one that the graph is made at, and the largest is at FREE_LARGEST. */
#define FREE_EXTENTS                                                                                         \
    "[{\"n\": 11, \"m\": 19}, {\"n\": 1, \"m\": 1}, {\"n\": 16, \"m\": 17}, {\"n\": 37, \"m\": 32}, "        \
    "{\"n\": 2, \"m\": 65}, {\"n\": 7, \"m\": 3}, {\"n\": 0, \"m\": 5}]"
enum { FREE_LARGEST = 3 };

enum { INPUTS, CONSTANTS, NODES, SECTIONS };

typedef struct Made {
    const char *name;
    Shape shape;
    bool is_read;
} Made;

typedef struct Maker {
    Arena *arena;
    uint64_t seed, draws;
    const char *metadata;
    bool is_branch; /* The steps make one of several independent branches, with larger and ragged extents. */
    bool has_free_axes;
    ARRAY(const char *) sections[SECTIONS]; /* Of JSON objects. */
    Made values[MOST_STEPS + 1];
    int count, names;
} Maker;

#define FORMAT(...) arena_format(maker->arena, __VA_ARGS__)
#define ONE_OF(list) (list)[draw(maker, COUNT_OF(list))]

static int draw(Maker *maker, int64_t count) {
    return (int)(random_bits(maker->seed, maker->draws++) % (uint64_t)count);
}

static int draw_extent(Maker *maker) {
    static const int extents[] = {1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9, 12, 13, 16, 17, 24, 35};
    if (maker->is_branch && draw(maker, 2))
        return 15 + draw(maker, draw(maker, 3) ? 56 : 250);
    return ONE_OF(extents);
}

/* ---- Pieces. A name comes in its quotes. */

static const char *free_name(const Maker *maker, int64_t extent) {
    return !maker->has_free_axes ? NULL : extent == FREE_N ? "\"n\"" : extent == FREE_M ? "\"m\"" : NULL;
}

static bool is_free(const Maker *maker, const Shape *shape) {
    bool any = false;
    for (int axis = 0; axis < shape->rank; axis++)
        any |= free_name(maker, shape->dims[axis]) != NULL;
    return any;
}

static const char *declared_shape(Maker *maker, const Shape *shape) {
    const char *text = "";
    for (int axis = 0; axis < shape->rank; axis++) {
        const char *name = free_name(maker, shape->dims[axis]);
        text = FORMAT("%s%s%s", text, axis ? ", " : "",
                      name ? name : FORMAT("%lld", (long long)shape->dims[axis]));
    }
    return FORMAT("[%s]", text);
}

static const char *define(Maker *maker, int section, const char *dtype, const Shape *shape,
                          const char *rest) {
    const char *name = FORMAT("\"%c%d\"", section == INPUTS ? 'x' : 'c', maker->names++);
    PUSH(maker->arena, maker->sections[section],
         FORMAT("{\"name\": %s, \"dtype\": \"%s\", \"shape\": %s%s}", name, dtype,
                section == INPUTS ? declared_shape(maker, shape) : shape_text(maker->arena, shape), rest));
    return name;
}

static const char *weight(Maker *maker, const Shape *shape, int64_t depth) {
    if (is_free(maker, shape))
        return define(maker, INPUTS, "f32", shape, "");
    int tenths = (int)ceil(15 / sqrt((double)depth));
    return define(maker, CONSTANTS, "f32", shape,
                  FORMAT(", \"random\": {\"seed\": %d, \"low\": -%de-1, \"high\": %de-1}", maker->names,
                         tenths, tenths));
}

static const char *integers(Maker *maker, Shape list) {
    return define(maker, CONSTANTS, "i64", &(Shape){1, {list.rank}},
                  FORMAT(", \"data\": %s", shape_text(maker->arena, &list)));
}

static const char *integer(Maker *maker, int64_t value) {
    return integers(maker, (Shape){1, {value}});
}

static const char *node(Maker *maker, const char *op, const char *inputs, const char *attrs) {
    const char *name = FORMAT("\"t%d\"", maker->names++);
    PUSH(maker->arena, maker->sections[NODES],
         FORMAT("{\"op\": \"%s\", \"inputs\": [%s], \"outputs\": [%s], \"attrs\": {%s}}", op, inputs, name,
                attrs));
    return name;
}

static const char *node_of_two(Maker *maker, const char *op, const char *a, const char *b,
                               const char *attrs) {
    return node(maker, op, FORMAT("%s, %s", a, b), attrs);
}

/* Mostly an earlier value, where there is one of that shape. */
static const char *operand(Maker *maker, const Shape *shape, int64_t depth) {
    for (int tries = 0; tries < maker->count; tries++) {
        const Made *made = &maker->values[draw(maker, maker->count)];
        if (shape_equal(&made->shape, shape))
            return made->name;
    }
    return draw(maker, 3) ? weight(maker, shape, depth) : define(maker, INPUTS, "f32", shape, "");
}

static Shape thinned(Maker *maker, Shape shape) {
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = draw(maker, 2) ? shape.dims[axis] : 1;
    return shape;
}

/* ---- Steps, each on a value of at least one axis. */

static const char *step_unary(Maker *maker, const Made *x) {
    static const char *const ops[] = {"Relu", "Tanh", "Sigmoid", "Abs", "Neg", "Erf", "Exp", "HardSigmoid"};
    return node(maker, ONE_OF(ops), x->name, "");
}

static const char *step_binary(Maker *maker, const Made *x) {
    static const char *const ops[] = {"Add", "Add", "Sub", "Mul", "Mul", "Max"};
    Shape shape = draw(maker, 2) ? x->shape : thinned(maker, x->shape);
    const char *other = operand(maker, &shape, 1);
    return node_of_two(maker, ONE_OF(ops), x->name, other, "");
}

static const char *step_join(Maker *maker, const Made *x) {
    return node_of_two(maker, "Add", maker->values[draw(maker, maker->count)].name, x->name, "");
}

static const char *step_where(Maker *maker, const Made *x) {
    Shape shape = thinned(maker, x->shape);
    const char *mask = define(maker, INPUTS, "bool", &shape, "");
    return node(maker, "Where", FORMAT("%s, %s, %s", mask, x->name, operand(maker, &x->shape, 1)), "");
}

static const char *step_reshape(Maker *maker, const Made *x) {
    Shape shape = {1 + draw(maker, 4)};
    int64_t left = shape_count(&x->shape);
    for (int axis = shape.rank - 1; axis > 0; axis--) {
        int64_t extent = draw_extent(maker);
        while (left % extent)
            extent--;
        left /= shape.dims[axis] = extent;
    }
    shape.dims[0] = maker->has_free_axes ? -1 : left;
    return node_of_two(maker, "Reshape", x->name, integers(maker, shape), "");
}

static const char *step_transpose(Maker *maker, const Made *x) {
    Shape perm = {x->shape.rank};
    for (int axis = 0; axis < perm.rank; axis++) {
        int other = draw(maker, axis + 1);
        perm.dims[axis] = perm.dims[other];
        perm.dims[other] = axis;
    }
    return node(maker, "Transpose", x->name, FORMAT("\"perm\": %s", shape_text(maker->arena, &perm)));
}

static const char *step_slice(Maker *maker, const Made *x) {
    static const int steps[] = {1, 1, 1, 2, 3, -1, -2};
    int axis = draw(maker, x->shape.rank), step = ONE_OF(steps), start = draw(maker, x->shape.dims[axis]);
    const char *from = integer(maker, start);
    const char *to = integer(maker, step < 0 ? -MOST_ELEMENTS - 1 : start + draw_extent(maker));
    const char *along = integer(maker, axis);
    return node(maker, "Slice", FORMAT("%s, %s, %s, %s, %s", x->name, from, to, along, integer(maker, step)),
                "");
}

static const char *step_pad(Maker *maker, const Made *x) {
    static const char *const modes[] = {"constant", "constant", "constant", "edge", "reflect", "wrap"};
    Shape pads = {2 * x->shape.rank};
    for (int i = 0; i < pads.rank; i++)
        pads.dims[i] = draw(maker, 3) ? 0 : draw(maker, 5) - 1;
    const char *inputs = FORMAT("%s, %s", x->name, integers(maker, pads));
    const char *fill = draw(maker, 2) ? "\"\"" : operand(maker, &(Shape){0}, 1);
    return node_of_two(maker, "Pad", inputs, fill, FORMAT("\"mode\": \"%s\"", ONE_OF(modes)));
}

static const char *step_repeat(Maker *maker, const Made *x) {
    Shape times = {x->shape.rank};
    for (int axis = 0; axis < times.rank; axis++)
        times.dims[axis] = draw(maker, 2) ? 1 : 2 + draw(maker, 3);
    return node_of_two(maker, "Tile", x->name, integers(maker, times), "");
}

static const char *step_concat(Maker *maker, const Made *x) {
    int axis = draw(maker, x->shape.rank);
    const char *parts = x->name;
    for (int more = 1 + draw(maker, 3); more; more--) {
        Shape shape = x->shape;
        shape.dims[axis] = draw(maker, 2) ? shape.dims[axis] : draw_extent(maker);
        const char *part = draw(maker, 3) ? operand(maker, &shape, 1) : step_unary(maker, x);
        parts = draw(maker, 2) ? FORMAT("%s, %s", parts, part) : FORMAT("%s, %s", part, parts);
    }
    return node(maker, "Concat", parts, FORMAT("\"axis\": %d", axis));
}

static const char *reduce(Maker *maker, const Made *x, bool keeps_axes) {
    static const char *const ops[] = {"ReduceSum", "ReduceMean", "ReduceMean", "ReduceMax", "ReduceMin"};
    Shape axes = {0};
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (draw(maker, 3) == 0 || (axis == x->shape.rank - 1 && !axes.rank))
            axes.dims[axes.rank++] = axis;
    const char *along = integers(maker, axes);
    return node_of_two(maker, ONE_OF(ops), x->name, along, FORMAT("\"keepdims\": %d", keeps_axes));
}

static const char *step_reduce(Maker *maker, const Made *x) {
    return reduce(maker, x, draw(maker, 2));
}

static const char *step_centre(Maker *maker, const Made *x) {
    return node_of_two(maker, "Sub", x->name, reduce(maker, x, true), "");
}

static const char *step_normalise(Maker *maker, const Made *x) {
    if (draw(maker, 2))
        return node(maker, "Softmax", x->name, FORMAT("\"axis\": %d", draw(maker, x->shape.rank)));
    const char *scale = weight(maker, &(Shape){1, {x->shape.dims[x->shape.rank - 1]}}, 1);
    return node_of_two(maker, "LayerNormalization", x->name, scale, "\"epsilon\": 0.25");
}

static const char *step_scan(Maker *maker, const Made *x) {
    const char *axis =
        define(maker, CONSTANTS, "i64", &(Shape){0}, FORMAT(", \"data\": %d", draw(maker, x->shape.rank)));
    return node_of_two(maker, "CumSum", x->name, axis, FORMAT("\"reverse\": %d", draw(maker, 2)));
}

static const char *step_gather(Maker *maker, const Made *x) {
    int axis = draw(maker, x->shape.rank);
    bool by_element = draw(maker, 2);
    Shape shape = by_element ? x->shape : (Shape){1, {draw_extent(maker)}};
    long long extent = x->shape.dims[axis];
    const char *indices =
        draw(maker, 2) ? define(maker, INPUTS, "i64", &shape, "")
                       : define(maker, CONSTANTS, "i32", &shape,
                                FORMAT(", \"random\": {\"low\": %lld, \"high\": %lld}", -extent, extent));
    return node_of_two(maker, by_element ? "GatherElements" : "Gather", x->name, indices,
                       FORMAT("\"axis\": %d", axis));
}

/* For the right of `x`, with its batches or with none. */
static const char *matrices(Maker *maker, const Made *x, int64_t rows, int64_t columns, bool batched) {
    Shape shape = batched && x->shape.rank > 2 ? x->shape : (Shape){2};
    shape.dims[shape.rank - 2] = rows;
    shape.dims[shape.rank - 1] = columns;
    return operand(maker, &shape, rows);
}

static const char *step_matmul(Maker *maker, const Made *x) {
    int64_t depth = x->shape.dims[x->shape.rank - 1], columns = draw(maker, 3) ? draw_extent(maker) : depth;
    if (x->shape.rank > 1 && draw(maker, 6) == 0) {
        const char *left = operand(maker, &(Shape){2, {columns, x->shape.dims[x->shape.rank - 2]}}, 4);
        return node_of_two(maker, "MatMul", left, x->name, "");
    }
    return node_of_two(maker, "MatMul", x->name, matrices(maker, x, depth, columns, draw(maker, 4) == 0), "");
}

static const char *step_attention(Maker *maker, const Made *x) {
    int64_t keys = draw_extent(maker), columns = draw_extent(maker);
    bool batched = draw(maker, 4);
    const char *scores = node_of_two(maker, "MatMul", x->name,
                                     matrices(maker, x, x->shape.dims[x->shape.rank - 1], keys, batched), "");
    Shape shape = x->shape;
    shape.dims[shape.rank - 1] = keys;
    const char *weights = node(maker, "Softmax", step_binary(maker, &(Made){scores, shape}), "");
    return node_of_two(maker, "MatMul", weights, matrices(maker, x, keys, columns, batched), "");
}

/* Gives the attributes, and fills in the sizes from the third axis on. */
static const char *draw_window(Maker *maker, Shape *weights) {
    Shape sizes = {weights->rank > 2 ? weights->rank - 2 : 0}, strides = sizes, dilations = sizes,
          pads = {2 * sizes.rank};
    bool is_point = draw(maker, 3) == 0;
    for (int i = 0; i < sizes.rank; i++) {
        weights->dims[2 + i] = sizes.dims[i] = is_point ? 1 : 1 + draw(maker, 3);
        strides.dims[i] = 1 + (draw(maker, 4) == 0);
        dilations.dims[i] = 1 + (draw(maker, 6) == 0);
        pads.dims[i] = draw(maker, sizes.dims[i]);
        pads.dims[sizes.rank + i] = draw(maker, sizes.dims[i]);
    }
    Arena *arena = maker->arena;
    return FORMAT("\"kernel_shape\": %s, \"strides\": %s, \"dilations\": %s, \"pads\": %s",
                  shape_text(arena, &sizes), shape_text(arena, &strides), shape_text(arena, &dilations),
                  shape_text(arena, &pads));
}

static const char *step_conv(Maker *maker, const Made *x) {
    if (x->shape.rank < 3)
        return step_matmul(maker, x);
    Shape shape = {x->shape.rank};
    int64_t channels = x->shape.dims[1], groups = draw(maker, 3)                   ? 1
                                                  : channels % 2 || draw(maker, 2) ? channels
                                                                                   : 2;
    const char *attrs = FORMAT("%s, \"group\": %lld", draw_window(maker, &shape), (long long)groups);
    int64_t each = groups > 2 ? 1 + draw(maker, 2) : draw_extent(maker);
    bool transposed = draw(maker, 6) == 0;
    shape.dims[0] = transposed ? channels : groups * each;
    shape.dims[1] = transposed ? each : channels / groups;
    const char *weights = operand(maker, &shape, shape_count(&shape) / (groups * each));
    return node_of_two(maker, transposed ? "ConvTranspose" : "Conv", x->name, weights, attrs);
}

static const char *step_pool(Maker *maker, const Made *x) {
    const char *attrs = draw_window(maker, &(Shape){x->shape.rank});
    return node(maker, draw(maker, 2) ? "MaxPool" : "AveragePool", x->name, attrs);
}

static const char *(*const steps[])(Maker *, const Made *) = {
    step_unary,     step_unary,     step_binary,  step_binary,  step_binary,    step_join,
    step_join,      step_where,     step_reshape, step_reshape, step_transpose, step_transpose,
    step_slice,     step_pad,       step_repeat,  step_concat,  step_concat,    step_reduce,
    step_centre,    step_scan,      step_gather,  step_matmul,  step_matmul,    step_matmul,
    step_normalise, step_attention, step_conv,    step_conv,    step_conv,      step_pool};

/* ---- Steps that compute with shapes, as exporters do. */

static const char *step_flatten_and_back(Maker *maker, const Made *x) {
    const char *flat = node(maker, "Flatten", x->name, FORMAT("\"axis\": %d", draw(maker, x->shape.rank)));
    const char *mapped = node(maker, draw(maker, 2) ? "Softmax" : "Tanh", flat, "");
    return node_of_two(maker, "Reshape", mapped, node(maker, "Shape", x->name, ""), "");
}

static const char *step_positions(Maker *maker, const Made *x) {
    const char *scalars[3];
    for (int i = 0; i < COUNT_OF(scalars); i++)
        scalars[i] = define(maker, CONSTANTS, "i64", &(Shape){0}, FORMAT(", \"data\": %d", i - 1));
    const char *length = node_of_two(maker, "Gather", node(maker, "Shape", x->name, ""), scalars[0], "");
    const char *range = node(maker, "Range", FORMAT("%s, %s, %s", scalars[1], length, scalars[2]), "");
    return node_of_two(maker, "Add", x->name, node(maker, "Sin", node(maker, "Cast", range, "\"to\": 1"), ""),
                       "");
}

static const char *step_expand(Maker *maker, const Made *x) {
    const char *reduced = reduce(maker, x, true);
    return node_of_two(maker, "Expand", reduced, node(maker, "Shape", x->name, ""), "");
}

static const char *step_self_attention(Maker *maker, const Made *x) {
    Shape perm = {x->shape.rank};
    for (int axis = 0; axis < perm.rank; axis++)
        perm.dims[axis] = axis < perm.rank - 2 ? axis : 2 * perm.rank - 3 - axis;
    const char *keys =
        node(maker, "Transpose", x->name, FORMAT("\"perm\": %s", shape_text(maker->arena, &perm)));
    const char *scores = node_of_two(maker, "MatMul", node(maker, "Tanh", x->name, ""), keys, "");
    return node_of_two(maker, "MatMul", node(maker, "Softmax", scores, ""), x->name, "");
}

static const char *(*const shape_steps[])(Maker *, const Made *) = {step_flatten_and_back, step_positions,
                                                                    step_expand, step_self_attention};

/* Mostly the steps whose templates have barriers under the gpu schedule. */
static const char *(*const branch_steps[])(Maker *, const Made *) = {
    step_transpose, step_transpose, step_transpose, step_matmul,    step_matmul,    step_matmul,
    step_conv,      step_conv,      step_attention, step_attention, step_normalise, step_normalise,
    step_reduce,    step_centre,    step_unary,     step_binary,    step_pool,      step_scan};

/* ---- Whole graphs */

static const char *as_json(const Maker *maker, Arena *arena, const char *outputs) {
    static const char *const keys[SECTIONS] = {"inputs", "constants", "nodes"};
    Text text = {.arena = arena};
    text_format(&text, "{\n  \"metadata\": {%s},\n", maker->metadata);
    for (int section = 0; section < SECTIONS; section++) {
        text_format(&text, "  \"%s\": [", keys[section]);
        for (int i = 0; i < maker->sections[section].count; i++)
            text_format(&text, "%s\n    %s", i ? "," : "", maker->sections[section].items[i]);
        text_add(&text, "\n  ],\n");
    }
    text_format(&text, "  \"outputs\": [%s]\n}\n", outputs);
    return text_string(&text);
}

static Shape tame_shape(Arena *scratch, const Sample *sample, int64_t most_elements) {
    const Tensor *value = sample_reference(scratch, sample);
    int64_t count = shape_count(&value->shape);
    bool is_tame = count > 0 && count <= most_elements && value->shape.rank <= MOST_AXES;
    for (int64_t at = 0; is_tame && at < count; at++)
        is_tame = fabs(element_real(value->dtype, value->data, at)) <= LARGEST_VALUE;
    if (!is_tame)
        fail(STATUS_BAD_INPUT, "the value is too large");
    return value->shape;
}

static void admit(Maker *maker, Arena *scratch, const char *name) {
    Sample sample = sample_parse(scratch, "random", as_json(maker, scratch, name));
    int64_t most = maker->is_branch       ? MOST_BRANCH_ELEMENTS
                   : maker->has_free_axes ? MOST_FREE_ELEMENTS / 6
                                          : MOST_ELEMENTS;
    Shape shape = tame_shape(scratch, &sample, most);
    if (maker->has_free_axes) {
        sample.inputs = sample_inputs_in_turn(scratch, &sample, FREE_LARGEST);
        tame_shape(scratch, &sample, MOST_FREE_ELEMENTS);
    }
    maker->values[maker->count++] = (Made){name, shape};
}

static void try_step(Maker *maker, Arena *scratch) {
    Maker before = *maker;
    int source = draw(maker, 3) ? maker->count - 1 : draw(maker, maker->count);
    Made *x = &maker->values[source];
    const char *name = !x->shape.rank                                ? step_join(maker, x)
                       : maker->has_free_axes && draw(maker, 6) == 0 ? ONE_OF(shape_steps)(maker, x)
                       : maker->is_branch                            ? ONE_OF(branch_steps)(maker, x)
                                                                     : ONE_OF(steps)(maker, x);
    x->is_read = true;
    Status status;
    CATCH(status, admit(maker, scratch, name));
    arena_release(scratch);
    if (status == STATUS_INTERNAL)
        fail(status, "%s\n%s", last_error(), as_json(maker, maker->arena, name));
    before.draws = maker->draws;
    if (status != STATUS_OK)
        *maker = before;
}

static const char *draw_metadata(Maker *maker) {
    static const char *const circumstances[] = {
        "",
        "",
        "",
        "",
        ", \"options\": {\"exact\": \"true\"}",
        ", \"options\": {\"precision\": \"f16\"}",
        ", \"device\": {\"vector_width\": 16, \"compute_units\": 1}",
        ", \"device\": {\"vector_width\": 4, \"work_group_size\": 64, \"has_int64\": false}"};
    return FORMAT("\"magnitude\": 2%s", ONE_OF(circumstances));
}

/* Later steps build on this input, and on no earlier value. */
static void start_from_input(Maker *maker, int rank, int64_t most_elements) {
    Shape shape = {rank};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = 1;
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        int extent = draw_extent(maker);
        shape.dims[axis] = shape_count(&shape) * extent <= most_elements ? extent : 1;
    }
    maker->values[0] = (Made){define(maker, INPUTS, "f32", &shape, ""), shape};
    maker->count = 1;
}

/* Adds steps, and lists the values that are to be outputs. */
static const char *add_steps(Maker *maker, int count) {
    Arena *scratch = arena_child(maker->arena);
    while (maker->count <= count)
        try_step(maker, scratch);
    const char *outputs = maker->values[maker->count - 1].name;
    for (int i = 1; i < maker->count - 1; i++)
        if (!maker->values[i].is_read || draw(maker, 8) == 0)
            outputs = FORMAT("%s, %s", outputs, maker->values[i].name);
    return outputs;
}

const char *random_graph(Arena *arena, uint64_t seed) {
    Maker *maker = &(Maker){arena, seed};
    maker->metadata = draw_metadata(maker);
    start_from_input(maker, 1 + draw(maker, 4), MOST_ELEMENTS / 4);
    return as_json(maker, arena, add_steps(maker, 3 + draw(maker, MOST_STEPS - 2)));
}

const char *random_free_graph(Arena *arena, uint64_t seed) {
    Maker *maker = &(Maker){arena, seed, .has_free_axes = true};
    maker->metadata = FORMAT("%s, \"extents\": " FREE_EXTENTS, draw_metadata(maker));
    Shape shape = {1 + draw(maker, 4)};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = axis && draw(maker, 2) ? draw_extent(maker) : 1 + draw(maker, 4);
    shape.dims[draw(maker, shape.rank)] = FREE_M;
    shape.dims[draw(maker, shape.rank)] = FREE_N;
    for (int axis = 0; axis < shape.rank && shape_count(&shape) > MOST_FREE_ELEMENTS / 12; axis++)
        shape.dims[axis] = free_name(maker, shape.dims[axis]) ? shape.dims[axis] : 2;
    maker->values[maker->count++] = (Made){define(maker, INPUTS, "f32", &shape, ""), shape};
    return as_json(maker, arena, add_steps(maker, 2 + draw(maker, MOST_STEPS / 2)));
}

const char *random_branches(Arena *arena, uint64_t seed) {
    Maker *maker = &(Maker){arena, seed, .is_branch = true};
    maker->metadata = draw_metadata(maker);
    Text outputs = {.arena = arena};
    for (int i = 0, count = 2 + draw(maker, MOST_BRANCHES - 1); i < count; i++) {
        start_from_input(maker, draw(maker, 2) ? 2 : 3 + draw(maker, 2), MOST_BRANCH_ELEMENTS / 2);
        text_format(&outputs, "%s%s", i ? ", " : "", add_steps(maker, 1 + draw(maker, MOST_BRANCH_STEPS)));
    }
    return as_json(maker, arena, text_string(&outputs));
}
