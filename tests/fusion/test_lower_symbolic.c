/* A graph that is lowered once with free axes must give, for every request, what it gives when it is lowered
 * for that request's shapes. */
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "fusion/eval/evaluate.h"
#include "fusion/lower/lower.h"
#include "graph_json/load.h"
#include "graph_json/random.h"
#include "tests/support/fixture.h"
#include "tests/support/guards.h"

/* Inputs are F32, as "x n,4,h,w; k 3", where n, h and w are free. Nodes are as "a,b Op x [1,2] 0.5
 * {'axis':1}; y
 * ...": outputs, operator, operands and attributes. A literal is F32 if it has a point, else I64, and _ skips
 * an operand. The output is y. */
typedef struct Case {
    const char *inputs, *nodes;
    int added, multiple; /* Of h and w: each is (its value in the request + added) * multiple. */
    int opset;
} Case;

typedef struct Request {
    int64_t n, h, w;
} Request;

static const Request requests[] = {{1, 1, 1}, {2, 2, 3}, {3, 7, 5}, {1, 4, 12}, {5, 13, 1}, {2, 101, 64}};

/* ---- From a case to a model */

/* Takes the text up to the next separator. Returns NULL at the end. */
static const char *next_word(Arena *arena, const char **text, const char *separators) {
    *text += strspn(*text, separators);
    size_t length = strcspn(*text, separators);
    *text += length;
    return length ? arena_substring(arena, *text - length, length) : NULL;
}

/* The items of a list as JSON, with names in quotes. */
static const char *json_items(Arena *arena, const char *list) {
    Text text = {.arena = arena};
    for (const char *item; (item = next_word(arena, &list, ", "));)
        text_format(&text, *item >= 'a' ? "%s'%s'" : "%s%s", text.length ? "," : "", item);
    return text_string(&text);
}

static const char *add_literal(Text *constants, const char *literal) {
    const char *name = arena_format(constants->arena, "literal%d", (int)constants->length);
    int count = 1;
    for (const char *at = literal; *at; at++)
        count += *at == ',';
    bool is_list = *literal == '[';
    text_format(constants, "%s{'name':'%s','dtype':'%s','shape':[%s],'data':%s}",
                constants->length ? "," : "", name, strchr(literal, '.') ? "f32" : "i64",
                is_list ? arena_format(constants->arena, "%d", count) : "",
                is_list ? literal : arena_format(constants->arena, "[%s]", literal));
    return name;
}

static void add_node(Text *nodes, Text *constants, const char *line) {
    Arena *arena = nodes->arena;
    const char *outputs = next_word(arena, &line, " "), *op = next_word(arena, &line, " ");
    text_format(nodes, "%s{'op':'%s','outputs':[%s],'inputs':[", nodes->length ? "," : "", op,
                json_items(arena, outputs));
    const char *word = next_word(arena, &line, " ");
    for (int i = 0; word && *word != '{'; i++, word = next_word(arena, &line, " "))
        text_format(nodes, "%s'%s'", i ? "," : "",
                    *word == '_'   ? ""
                    : *word >= 'a' ? word
                                   : add_literal(constants, word));
    text_format(nodes, "],'attrs':%s}", word ? word : "{}");
}

static Bytes read_text(void *text, Arena *arena, const char *path) {
    (void)path;
    return quoted(arena, text);
}

static const Model *load_case(Arena *arena, const Case *test) {
    Text inputs = {.arena = arena}, constants = {.arena = arena}, nodes = {.arena = arena};
    for (const char *rest = test->inputs, *line; (line = next_word(arena, &rest, ";"));) {
        const char *name = next_word(arena, &line, " ");
        text_format(&inputs, "%s{'name':'%s','dtype':'f32','shape':[%s]}", inputs.length ? "," : "", name,
                    json_items(arena, line));
    }
    for (const char *rest = test->nodes, *line; (line = next_word(arena, &rest, ";"));)
        add_node(&nodes, &constants, line);
    char *text =
        arena_format(arena, "{'opset':%d,'inputs':[%s],'constants':[%s],'nodes':[%s],'outputs':['y']}",
                     test->opset ? test->opset : DEFAULT_OPSET, text_string(&inputs), text_string(&constants),
                     text_string(&nodes));
    return model_load(arena, "g.json", &(FileSource){read_text, text});
}

/* ---- Lowering and comparing */

enum { MAX_INPUTS = 4 };

typedef struct Lowering {
    const Model *model;
    Tensor inputs[MAX_INPUTS];
    int64_t free_extents[MAX_INPUTS * MAX_USER_RANK];
    Symbols *symbols;
    Lowered lowered;
} Lowering;

static void attempt(Arena *arena, void *user) {
    Lowering *lowering = user;
    const Model *model = lowering->model;
    lowering->lowered = lower_model(
        arena, &(LowerRequest){model, lowering->inputs, model->outputs.items, 1, lowering->symbols});
}

static Lowering lower_for(Arena *arena, const Case *test, const Model *model, Request request,
                          bool is_symbolic) {
    Lowering lowering = {model, .symbols = is_symbolic ? symbols_create(arena) : NULL};
    for (int i = 0, free_count = 0; i < model->inputs.count; i++) {
        const Declared *declared = model->values.items[model->inputs.items[i]].declared;
        Shape shape = declared->shape;
        for (int axis = 0; axis < shape.rank; axis++) {
            const char *name = declared->dim_names[axis];
            if (!name)
                continue;
            int64_t spatial = ((*name == 'h' ? request.h : request.w) + test->added) *
                              (test->multiple ? test->multiple : 1);
            lowering.free_extents[free_count++] = shape.dims[axis] = *name == 'n' ? request.n : spatial;
            if (is_symbolic)
                symbols_add(lowering.symbols, i, axis, name, 1, INT32_MAX, 16, shape.dims[axis]);
        }
        int64_t count = shape_count(&shape);
        float *data = NEW_N(arena, float, count);
        for (int64_t at = 0; at < count; at++)
            data[at] = (float)(random_bits((uint64_t)i, (uint64_t)at) % 2001) / 1000 - 1;
        lowering.inputs[i] = (Tensor){F32, shape, data};
    }
    symbols_settle(lowering.symbols, arena, attempt, &lowering);
    return lowering;
}

static const Prim *output_of(const Lowering *lowering) {
    return lowering->lowered.values[lowering->model->outputs.items[0]];
}

static Tensor evaluate_with(Arena *arena, const Lowering *lowering, const Tensor *inputs) {
    Given given[MAX_INPUTS];
    int count = lowering->model->inputs.count;
    for (int i = 0; i < count; i++)
        given[i] = (Given){lowering->lowered.values[lowering->model->inputs.items[i]], inputs[i]};
    Tensor result;
    evaluate(arena, (const Prim *[]){output_of(lowering)}, 1, given, count, &result);
    return result;
}

static void compare(Arena *arena, const Lowering *symbolic, const Lowering *concrete) {
    symbols_bind(symbolic->symbols, concrete->free_extents);
    const ShapeGuard *guard = failed_guard(symbolic->symbols);
    if (guard)
        fail(STATUS_BAD_INPUT, "%s fails the guard of node %d on %s",
             shape_text(arena, &concrete->inputs->shape), guard->source, extent_text(arena, guard->extent));
    Tensor got = evaluate_with(arena, symbolic, concrete->inputs),
           want = evaluate_with(arena, concrete, concrete->inputs);
    if (got.dtype != want.dtype || !shape_equal(&got.shape, &want.shape))
        fail(STATUS_BAD_INPUT, "the shape is %s, not %s", shape_text(arena, &got.shape),
             shape_text(arena, &want.shape));
    for (int64_t at = 0, count = shape_count(&want.shape); at < count; at++) {
        double a = element_real(got.dtype, got.data, at), b = element_real(want.dtype, want.data, at);
        if (a != b && !(isnan(a) && isnan(b)) && !(fabs(a - b) <= 1e-5))
            fail(STATUS_BAD_INPUT, "element %d of %s is %.9g, not %.9g", (int)at,
                 shape_text(arena, &want.shape), a, b);
    }
}

/* Whichever request comes first, nothing is pinned and the graph serves all the others. */
static void check_requests(Arena *arena, const Case *test) {
    const Model *model = load_case(arena, test);
    Lowering concrete[COUNT_OF(requests)];
    for (int i = 0; i < COUNT_OF(requests); i++)
        concrete[i] = lower_for(arena, test, model, requests[i], false);
    for (int first = 0, prim_count = 0; first < 3; first++) {
        Lowering symbolic = lower_for(arena, test, model, requests[first], true);
        const ShapeGuard *pin = first_pin(symbolic.symbols);
        if (pin)
            fail(STATUS_BAD_INPUT, "node %d pins %s", pin->source, extent_text(arena, pin->extent));
        assert_int_equal(symbolic.symbols->source, NO_SOURCE);
        if (first && symbolic.lowered.graph->prims.count != prim_count)
            fail(STATUS_BAD_INPUT, "the graph depends on the first request");
        prim_count = symbolic.lowered.graph->prims.count;
        for (int i = 0; i < COUNT_OF(requests) - (first > 0); i++)
            compare(arena, &symbolic, &concrete[i]);
    }
}

static void check_cases(Arena *arena, const Case *cases, int count) {
    Text failures = {.arena = arena};
    for (const Case *test = cases; test < cases + count; test++) {
        Arena *own = arena_child(arena);
        Status status;
        CATCH(status, check_requests(own, test));
        if (status != STATUS_OK)
            text_format(&failures, "\n%s: %s", test->nodes, last_error());
        arena_release(own);
    }
    if (failures.length)
        fail(STATUS_BAD_INPUT, "%s", text_string(&failures));
}

/* ---- Operators */

#define IMAGE "x n,2,h,w"
#define SEQUENCE "x n,h,4"

/* Defines s as the shape of x, and a, b and c as its first three extents, each a list of one. */
#define SHAPE "s Shape x; a Gather s [0]; b Gather s [1]; c Gather s [2]; "

ARENA_TEST(windows_keep_their_extents_free) {
    static const char *const paddings[] = {"'pads':[0,0]", "'pads':[2,1]", "'auto_pad':'VALID'",
                                           "'auto_pad':'SAME_UPPER'", "'auto_pad':'SAME_LOWER'"};
    static const char *const nodes[] = {"y Conv x k {",
                                        "y ConvTranspose x k {",
                                        "y MaxPool x {",
                                        "y MaxPool x {'ceil_mode':1,",
                                        "v,y MaxPool x {",
                                        "y AveragePool x {",
                                        "y AveragePool x {'ceil_mode':1,",
                                        "y AveragePool x {'count_include_pad':1,",
                                        "y AveragePool x {'count_include_pad':1,'ceil_mode':1,"};
    ARRAY(Case) cases = {0};
    for (int i = 0; i < COUNT_OF(nodes) * COUNT_OF(paddings); i++) {
        for (int setting = 0; setting < 4 * 3 * 2; setting++) {
            int size = 1 + setting % 4, stride = 1 + setting / 4 % 3, dilation = 1 + setting / 12;
            int padding = i % COUNT_OF(paddings);
            if (padding == 1 && size < 3) /* A window would hold only padding. */
                continue;
            const char *node =
                arena_format(arena, "%s%s,'kernel_shape':[%d],'strides':[%d],'dilations':[%d]}",
                             nodes[i / COUNT_OF(paddings)], paddings[padding], size, stride, dilation);
            PUSH(arena, cases,
                 (Case){arena_format(arena, "x n,2,h; k 2,2,%d", size), node,
                        padding < 3 ? (size - 1) * dilation : 0});
        }
    }
    check_cases(arena, cases.items, cases.count);
}

ARENA_TEST(resampling_keeps_its_extents_free) {
    static const char *const transforms[] = {"half_pixel",    "half_pixel_symmetric", "pytorch_half_pixel",
                                             "align_corners", "asymmetric",           "tf_half_pixel_for_nn"};
    static const char *const modes[] = {"'nearest_mode':'round_prefer_floor'",
                                        "'nearest_mode':'round_prefer_ceil'",
                                        "'nearest_mode':'floor'",
                                        "'nearest_mode':'ceil'",
                                        "'mode':'linear'",
                                        "'mode':'cubic'",
                                        "'mode':'cubic','exclude_outside':1",
                                        "'mode':'linear','antialias':1",
                                        "'mode':'cubic','antialias':1,'exclude_outside':1"};
    static const Case targets[] = {{"x n,h", "y Resize x _ [1.0,2.0]"},
                                   {"x n,h", "y Resize x _ [1.0,3.0]"},
                                   {"x n,h", "y Resize x _ [1.0,1.5]"},
                                   {"x n,h", "y Resize x _ [1.0,0.5]", 1},
                                   {"x n,h", "y Resize x _ [1.0,0.375]", 2},
                                   {"x n,h; z n,w", "s Shape z; y Resize x _ _ s"},
                                   {"x n,3; z n,w", "s Shape z; y Resize x _ _ s"},
                                   {"x n,1; z n,w", "s Shape z; y Resize x _ _ s"},
                                   {"x n,h; z n,6", "s Shape z; y Resize x _ _ s"},
                                   {"x n,h", "s Shape x; t Mul s [1,4]; y Resize x _ _ t"}};
    ARRAY(Case) cases = {0};
    for (int i = 0; i < COUNT_OF(targets); i++) {
        for (int setting = 0; setting < COUNT_OF(transforms) * COUNT_OF(modes); setting++) {
            Case test = targets[i];
            test.nodes =
                arena_format(arena, "%s {%s,'coordinate_transformation_mode':'%s'}", test.nodes,
                             modes[setting % COUNT_OF(modes)], transforms[setting / COUNT_OF(modes)]);
            PUSH(arena, cases, test);
        }
    }
    check_cases(arena, cases.items, cases.count);
}

ARENA_TEST(other_operators_keep_their_extents_free) {
    static const Case cases[] = {
        {IMAGE "; k 4,1,3,3; b 4", "y Conv x k b {'group':2,'pads':[1,1,1,1],'strides':[2,1]}"},
        {IMAGE "; k 2,3,3,2",
         "y ConvTranspose x k {'strides':[2,2],'output_padding':[1,0],'pads':[1,0,1,0]}"},
        {IMAGE, "y AveragePool x {'kernel_shape':[3,3],'pads':[1,1,1,1]}"},
        {IMAGE, "v,y MaxPool x {'kernel_shape':[2,2],'storage_order':1}", 1},
        {IMAGE, "y GlobalAveragePool x"},
        {IMAGE, "y GlobalMaxPool x"},
        {IMAGE, "y LRN x {'size':3}"},
        {IMAGE, "y Resize x _ [1.0,1.0,0.4,1.6]", 2},
        {IMAGE, "y Resize x _ [1.0,1.0,0.4,1.6] {'mode':'linear'}", 2},
        {IMAGE, "y Upsample x [1.0,1.0,2.0,2.5]", .opset = 9},
        {IMAGE,
         "y Resize x _ [1.0,1.0,2.0,2.0] {'mode':'linear','coordinate_transformation_mode':'align_corners'}",
         .opset = 13},
        {IMAGE,
         "d MaxPool x {'kernel_shape':[2,2],'strides':[2,2]}; u Resize d _ [1.0,1.0,2.0,2.0]; y Add u x", 0,
         2},
        {IMAGE "; k 2", "y InstanceNormalization x k k"},
        {IMAGE "; k 2", "y GroupNormalization x k k {'num_groups':1}"},
        {IMAGE "; k 2", "v Abs k; y BatchNormalization x k k k v"},
        {"x n,h; k h", "y LayerNormalization x k k"},
        {"x n,h; k h", "y RMSNormalization x k"},
        {IMAGE, "y LpNormalization x"},
        {IMAGE, "y Softmax x"},
        {IMAGE, "y LogSoftmax x", .opset = 11},
        {IMAGE, "v,y Dropout x"},
        {IMAGE, "y ReduceMean x [0,3]"},
        {IMAGE, "y ReduceLogSumExp x [2] {'keepdims':0}"},
        {IMAGE, "y CumSum x 2 {'reverse':1,'exclusive':1}", 1},
        {IMAGE, "y CumSum x 3"},
        {IMAGE, "y ArgMax x {'axis':2}"},
        {IMAGE, "y ArgMin x {'axis':3,'keepdims':0,'select_last_index':1}"},
        {"x n,70", "v,y TopK x [3]"},
        {SEQUENCE "; z n,4,w", "y MatMul x z"},
        {"x n,3,h; z h,w", "y MatMul x z"},
        {"x h; z n,h,2", "y MatMul x z"},
        {"x h,n; z w,h; k w", "y Gemm x z k {'transA':1,'transB':1}"},
        {SEQUENCE "; z n,w,4", "y Einsum x z {'equation':'bqd,bkd->bqk'}"},
        {"x n,h,h", "y Einsum x {'equation':'bii->bi'}"},
        {IMAGE, "y Pad x [0,0,1,2,0,1,3,0] 0.5"},
        {IMAGE, "y Pad x [0,0,-1,2,0,1,3,-1]", 1},
        {IMAGE, "y Pad x [0,0,1,5,0,1,3,0] {'mode':'reflect'}"},
        {IMAGE, "y Pad x [0,0,1,5,0,1,3,0] {'mode':'edge'}"},
        {IMAGE, "y Pad x [0,0,1,5,0,1,3,0] {'mode':'wrap'}"},
        {SEQUENCE, "y Slice x [1] [9223372036854775807] [1] [2]", 1},
        {SEQUENCE, "y Slice x [-1] [-9223372036854775807] [1] [-1]"},
        {SEQUENCE, "y Slice x [-2] [-1] [1]", 1},
        {SEQUENCE, "y Slice x [0] [1] [1]"},
        {SEQUENCE, "y Slice x [0] [1000000] [1]"},
        {SEQUENCE, "v,y Split x {'axis':1,'num_outputs':2}", 1},
        {SEQUENCE, "v,y Split x {'axis':1}", 0, 2, 13},
        {SEQUENCE, "y Tile x [2,3,1]"},
        {SEQUENCE, "y Reshape x [0,-1,2]"},
        {SEQUENCE, "y Reshape x [0,-1,8]", 0, 2},
        {IMAGE, "y Flatten x {'axis':3}"},
        {IMAGE, "u Unsqueeze x [1]; y Squeeze u [1]"},
        {IMAGE, "y Transpose x"},
        {IMAGE, "y SpaceToDepth x {'blocksize':2}", 0, 2},
        {"x n,4,h,w", "y DepthToSpace x {'blocksize':2}"},
        {"x n,h; z n,w", "y Concat x z {'axis':1}"},
        {IMAGE, "y Trilu x 1"},
        {SEQUENCE, "y Gather x 0 {'axis':1}"},
        {SEQUENCE, "y Gather x -1 {'axis':1}"},
        {SEQUENCE, "y Gather x [-1,-3,-2] {'axis':1}", 2},
        {SEQUENCE, "y Gather x [0,-1] {'axis':1}"},
        {SEQUENCE, "i ArgMax x {'axis':1}; y GatherElements x i {'axis':1}"},
        {"x h", "y GatherElements x [-1,-2]", 1},
        {SEQUENCE, "y GatherND x [-1,-1]"},
        {"x n,h", "i ArgMax x {'axis':1}; y GatherND x i {'batch_dims':1}"},
        {IMAGE, "q QuantizeLinear x [0.01,0.02]; y DequantizeLinear q [0.01,0.02]"},
    };
    check_cases(arena, cases, COUNT_OF(cases));
}

/* ---- Shape arithmetic */

ARENA_TEST(shape_arithmetic_becomes_expressions) {
    static const Case cases[] = {
        {SEQUENCE, "y Shape x"},
        {SEQUENCE, "y Size x"},
        {SEQUENCE, SHAPE "t Concat a b [2,-1] {'axis':0}; y Reshape x t"},
        {IMAGE,
         SHAPE "d Gather s [3]; p Div c 2; q Div d 2; t Concat a [-1] p [2] q [2] {'axis':0}; y Reshape x t",
         0, 2},
        {SEQUENCE, SHAPE "p ReduceProd s; y Reshape x p"},
        {SEQUENCE,
         SHAPE "t Cast s {'to':6}; u Slice t [1] [-9] [0] [-1]; v Cast u {'to':7}; y ConstantOfShape v"},
        {SEQUENCE, SHAPE "t Concat a [-1] c {'axis':0}; e Equal t -1; u Where e 1 t; y Expand 1.5 u"},
        {SEQUENCE, SHAPE "t Concat [1] a b {'axis':0}; y Tile x t"},
        {SEQUENCE, SHAPE "t Sub b 1; y Gather x t {'axis':1}"},
        {SEQUENCE, SHAPE "t Add b 1; u Div t 2; y Slice x [0] u [1]"},
        {SEQUENCE, SHAPE "t Neg b; u Div t 2; y Slice x u b [1]", 1},
        {SEQUENCE, SHAPE "t Sub b 1; u Concat [1] t {'axis':0}; v,y Split x u {'axis':1}", 1},
        {SEQUENCE, SHAPE "t Mod b 7; u Sub 7 t; v Mod u 7; p Concat [0] v {'axis':0}; q Pad x p _ [1]; y "
                         "Reshape q [0,-1,7,4]"},
        {SEQUENCE,
         SHAPE "t Sub 3 b; v Mod t 4; p Concat v [0] {'axis':0}; y Pad x p _ [1] {'mode':'reflect'}"},
        {SEQUENCE, SHAPE "t Min b 5; u Max t a; y Expand 1.5 u"},
        {SEQUENCE, SHAPE "y Range 0 b 1"},
        {SEQUENCE, SHAPE "y Range b 0 -3"},
        {SEQUENCE, SHAPE "f Cast b {'to':1}; y Range 0.5 f 1.0"},
        {SEQUENCE, SHAPE "r Range 0 b 1; l Gather r [-1]; m Add l 1; y Expand 1.5 m"},
        {SEQUENCE "; k 128,4", SHAPE "r Range 0 b 1; p Gather k r; y Add x p"},
        {SEQUENCE "; k 128,4", SHAPE "p Slice k [0] b [0]; y Add x p"},
        {SEQUENCE, SHAPE "f Cast b {'to':1}; g Mul f 0.5; r Floor g; t Cast r {'to':7}; y Expand 1.5 t", 1},
        {SEQUENCE, SHAPE "f Cast b {'to':1}; g Div f 3.0; r Ceil g; t Cast r {'to':7}; y Expand 1.5 t"},
        {SEQUENCE, SHAPE "f Cast b {'to':1}; g Mul f 0.33333334; t Cast g {'to':7}; y Expand 1.5 t", 2},
        {SEQUENCE, SHAPE "f Cast b {'to':11}; g Add f f; t Cast g {'to':7}; y Expand 1.5 t"},
        {"x n,h,1", SHAPE "f Cast s {'to':1}; g Sqrt f; r Gather g [2]; t Cast r {'to':7}; y Expand x t"},
        /* Only kernels use these, so they must add no guard. */
        {SEQUENCE, SHAPE "l Less b 5; y Where l x 0.5"},
        {SEQUENCE, SHAPE "y Equal a b"},
        {SEQUENCE, SHAPE "t Sub b 5; y Div t 2"},
        {SEQUENCE, SHAPE "t Sub b 5; y Div a t"},
        {SEQUENCE, SHAPE "f Cast b {'to':1}; r Sqrt f; y Div x r"},
        {SEQUENCE, SHAPE "t Mul b b; u Mul t t; v Mul u u; y Mul v v"},
    };
    check_cases(arena, cases, COUNT_OF(cases));
}

static Lowering lower_case(Arena *arena, Case test) {
    return lower_for(arena, &test, load_case(arena, &test), (Request){3, 9, 5}, true);
}

ARENA_TEST(cheap_forms_survive_free_axes) {
    Lowering lowering = lower_case(arena, (Case){SEQUENCE, "s Shape x; t Cast s {'to':6}; y Gather t -1"});
    assert_int_equal(output_of(&lowering)->kind, PRIM_CONSTANT);
    static const Case views[] = {{IMAGE, "y Resize x _ [1.0,1.0,2.0,3.0]"},
                                 {IMAGE, "y Resize x _ [1.0,1.0,0.5,0.5]"},
                                 {SEQUENCE "; k 128,4", SHAPE "r Range 0 b 1; y Gather k r"},
                                 {SEQUENCE, "y Gather x -1 {'axis':1}"}};
    for (int i = 0; i < COUNT_OF(views); i++) {
        lowering = lower_case(arena, views[i]);
        EACH(Prim *, prim, lowering.lowered.graph->prims)
            assert_int_not_equal((*prim)->kind, PRIM_GATHER);
    }
}

ARENA_TEST(extents_for_kernels_fit_32_bits) {
    static const char *const cases[] = {SHAPE "y Mul b 250000000", SHAPE "y Mul b 60000"};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Case test = {"x n,h,1", cases[i]};
        Lowering lowering = lower_for(arena, &test, load_case(arena, &test), (Request){1, 40000}, true);
        assert_null(first_pin(lowering.symbols));
        EACH(Prim *, prim, lowering.lowered.graph->prims)
            assert_true((*prim)->kind != PRIM_EXTENT || extent_now((*prim)->extent) <= INT32_MAX);
    }
}

ARENA_TEST(what_cannot_be_followed_pins_only_its_own_extent) {
    static const struct {
        const char *nodes;
        int source;
    } cases[] = {
        {SHAPE "f Cast b {'to':1}; r Sqrt f; t Cast r {'to':7}; u Concat a t {'axis':0}; y Expand 1.5 u", 8},
        {SHAPE "f Cast b {'to':11}; r Sqrt f; t Cast r {'to':1}; y Mul x t", 6},
        {"y Resize x _ [1.0,1.2345678,1.0]", 0},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Case test = {SEQUENCE, cases[i].nodes};
        Lowering symbolic = lower_case(arena, test),
                 other = lower_for(arena, &test, symbolic.model, (Request){4, 9}, false);
        assert_non_null(first_pin(symbolic.symbols));
        assert_int_equal(first_pin(symbolic.symbols)->source, cases[i].source);
        compare(arena, &symbolic, &other);
        symbols_bind(symbolic.symbols, (int64_t[]){3, 10});
        assert_non_null(failed_guard(symbolic.symbols));
    }
}

ARENA_TEST(top_k_has_one_graph_for_every_length_from_k_on) {
    Case test = {SEQUENCE, "v,y TopK x [2] {'axis':1}"};
    Lowering symbolic = lower_for(arena, &test, load_case(arena, &test), (Request){2, 70}, true);
    assert_null(first_pin(symbolic.symbols));
    static const int64_t lengths[] = {1, 2, 65, 1000000};
    for (int i = 0; i < COUNT_OF(lengths); i++) {
        symbols_bind(symbolic.symbols, (int64_t[]){3, lengths[i]});
        assert_int_equal(!failed_guard(symbolic.symbols), lengths[i] >= 2);
    }
}

ARENA_TEST(a_request_that_needs_another_graph_fails_a_guard) {
    static const char *const cases[] = {"y Gather x 8 {'axis':1}",
                                        "y Gather x -9 {'axis':1}",
                                        "y Reshape x [0,3,-1]",
                                        "y Slice x [0] [5] [1]",
                                        "t Transpose x {'perm':[0,2,1]}; y MaxPool t {'kernel_shape':[2]}",
                                        "y Squeeze x"};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Lowering symbolic = lower_case(arena, (Case){SEQUENCE, cases[i]});
        assert_null(failed_guard(symbolic.symbols));
        symbols_bind(symbolic.symbols, (int64_t[]){3, 1});
        assert_non_null(failed_guard(symbolic.symbols));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(windows_keep_their_extents_free),
        cmocka_unit_test(resampling_keeps_its_extents_free),
        cmocka_unit_test(other_operators_keep_their_extents_free),
        cmocka_unit_test(shape_arithmetic_becomes_expressions),
        cmocka_unit_test(cheap_forms_survive_free_axes),
        cmocka_unit_test(extents_for_kernels_fit_32_bits),
        cmocka_unit_test(what_cannot_be_followed_pins_only_its_own_extent),
        cmocka_unit_test(top_k_has_one_graph_for_every_length_from_k_on),
        cmocka_unit_test(a_request_that_needs_another_graph_fails_a_guard),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
