/* What ONNX's conformance cases leave out: refusals, the forms that fusion relies on, and edge cases.
 * Graphs are JSON with ' for ". */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "fusion/eval/evaluate.h"
#include "fusion/lower/lower.h"
#include "fusion/lower/operator_table.h"
#include "graph_json/load.h"
#include "tests/support/fixture.h"

#define NODE(op, inputs, output, attrs)                                                                      \
    "{'op':'" op "','inputs':[" inputs "],'outputs':['" output "'],'attrs':{" attrs "}}"
#define TENSOR(name, dtype, shape, data)                                                                     \
    "{'name':'" name "','dtype':'" dtype "','shape':[" shape "],'data':[" data "]}"
#define INPUT(name, dtype, shape) "{'name':'" name "','dtype':'" dtype "','shape':[" shape "]}"

static Bytes read_text(void *text, Arena *arena, const char *path) {
    (void)path;
    return quoted(arena, text);
}

/* Only `nodes` is required. The output is "y". */
typedef struct Sketch {
    const char *inputs, *constants, *nodes, *output;
    int opset;
    const void *data[2]; /* Of the first inputs. */
} Sketch;

typedef struct Result {
    const Model *model;
    Lowered lowered;
    Prim *y;
} Result;

static Result lower(Arena *arena, Sketch sketch) {
    char *text = arena_format(
        arena, "{'opset':%d,'inputs':[%s],'constants':[%s],'nodes':[%s],'outputs':[%s]}",
        sketch.opset ? sketch.opset : DEFAULT_OPSET, sketch.inputs ? sketch.inputs : "",
        sketch.constants ? sketch.constants : "", sketch.nodes, sketch.output ? sketch.output : "'y'");
    const Model *model = model_load(arena, "g.json", &(FileSource){read_text, text});
    Tensor *inputs = NEW_N(arena, Tensor, model->inputs.count);
    for (int i = 0; i < model->inputs.count; i++) {
        const Declared *declared = model->values.items[model->inputs.items[i]].declared;
        inputs[i] =
            (Tensor){declared->dtype, declared->shape, i < COUNT_OF(sketch.data) ? sketch.data[i] : NULL};
    }
    Lowered lowered =
        lower_model(arena, &(LowerRequest){model, inputs, model->outputs.items, model->outputs.count});
    return (Result){model, lowered, lowered.values[model->outputs.items[0]]};
}

#define LOWER(...) lower(arena, (Sketch){__VA_ARGS__})

static const Prim *first_of(Result result, PrimKind kind) {
    for (int i = 0; i < result.lowered.graph->prims.count; i++)
        if (result.lowered.graph->prims.items[i]->kind == kind)
            return result.lowered.graph->prims.items[i];
    return NULL;
}

static void check_values(Arena *arena, const Prim *prim, const double *expected, int count) {
    Tensor value;
    evaluate(arena, &prim, 1, NULL, 0, &value);
    assert_int_equal(extent_number(prim->count), count);
    for (int i = 0; i < count; i++) {
        double got = element_real(value.dtype, value.data, i);
        if (got != expected[i] &&
            !(isfinite(expected[i]) && fabs(got - expected[i]) <= 1e-6 * fabs(expected[i]) + 1e-30))
            fail(STATUS_BAD_INPUT, "element %d is %.9g, not %.9g", i, got, expected[i]);
    }
}

#define assert_gives(result, ...)                                                                            \
    check_values(arena, (result).y, (double[]){__VA_ARGS__}, COUNT_OF(((double[]){__VA_ARGS__})))

/* ---- Refusals */

ARENA_TEST(all_problems_are_told_at_once) {
    assert_fails_with(
        STATUS_UNSUPPORTED, "g.json: 6 problems:",
        LOWER(
            INPUT("x", "f32", "2"),
            .nodes = NODE("Rleu", "'x'", "a", "") "," NODE("Rleu", "'a'", "b", "") "," NODE("Softmax", "'b'", "c", "'axsi':0") "," NODE(
                "Gelu", "'c'", "d",
                "'approximate':'tahn'") "," NODE("Cast", "'d'", "e",
                                                 "'to':14") "," NODE("Add", "'e'", "f",
                                                                     "") "," NODE("Flatten", "'f'", "y",
                                                                                  "'axis':0.5") "," NODE("Unn"
                                                                                                         "eed"
                                                                                                         "ed",
                                                                                                         "'x"
                                                                                                         "'",
                                                                                                         "z",
                                                                                                         "")));
    assert_holds(last_error(), "operator \"Rleu\"; did you mean \"Relu\"? (and in 1 more node)");
    assert_holds(last_error(),
                 "node 2 (Softmax): unknown or unsupported attribute \"axsi\"; did you mean \"axis\"?");
    assert_holds(last_error(), "must be none or tanh; did you mean \"tanh\"?");
    assert_holds(last_error(), "unsupported dtype complex64");
    assert_holds(last_error(), "takes 2 inputs, but has 1");
    assert_holds(last_error(), "\"axis\" must be an integer");
}

ARENA_TEST(training_is_refused_by_name) {
    assert_fails_with(STATUS_UNSUPPORTED, "(BatchNormalization): training mode",
                      LOWER(INPUT("x", "f32", "1"), .nodes = NODE("BatchNormalization", "'x','x','x','x','x'",
                                                                  "y", "'training_mode':1")));
    assert_fails_with(STATUS_UNSUPPORTED, "(Dropout): training mode",
                      LOWER(INPUT("on", "bool", "") "," INPUT("x", "f32", "1"), .data = {&(bool){true}},
                            .nodes = NODE("Dropout", "'x','','on'", "y", "")));
}

ARENA_TEST(bad_nodes_are_named_with_the_cause) {
    static const char *const cases[][2] = {
        {NODE("Conv", "'x','w'", "y", ""),
         "g.json: node 0 (Conv): weight \"w\" of shape [4, 2, 3] expects 2 input channels"},
        {NODE("Add", "'x','w'", "y", ""), "do not broadcast"},
        {NODE("MatMul", "'x','w'", "y", ""), "the inner extents are 5 and 2"},
        {NODE("Softmax", "'x'", "y", "'axis':3"), "axis 3 is out of range"},
        {NODE("Gather", "'x','i'", "y", ""), "index 7 is out of range"},
        {NODE("Reshape", "'x','i'", "y", ""), "cannot reshape \"x\""},
        {NODE("MaxPool", "'x'", "y", "'kernel_shape':[2],'strides':[0]"),
         "\"strides\" must hold values from 1"},
        {NODE("MaxPool", "'x'", "y", "'kernel_shape':[2],'pads':[1,1],'auto_pad':'VALID'"),
         "cannot be used together"},
        {NODE("ReduceSum", "'x','i'", "y", "'axes':[0]"), "both as an attribute and as an operand"},
        {NODE("Einsum", "'x'", "y", "'equation':'ab->a'"), "does not fit \"x\""},
        {NODE("Einsum", "'x'", "y", "'equation':'abc->d'"), "only labels of its inputs"},
        {NODE("TopK", "'x','i'", "y", ""), "cannot take the best 7"},
        {NODE("Split", "'x','i'", "y", ""), "do not add up"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_fails_with(STATUS_BAD_INPUT, cases[i][1],
                          LOWER(INPUT("x", "f32", "1,3,5") "," INPUT("w", "f32", "4,2,3"),
                                TENSOR("i", "i64", "1", "7"), .nodes = cases[i][0]));
}

ARENA_TEST(declared_outputs_are_checked) {
    assert_fails_with(STATUS_BAD_INPUT, "output \"y\" is declared with shape [n, 4], but has [2, 3]",
                      LOWER(INPUT("x", "f32", "2,3"), .nodes = NODE("Relu", "'x'", "y", ""),
                            .output = INPUT("y", "f32", "'n',4")));
    assert_fails_with(STATUS_BAD_INPUT, "declared as f32, but is bool",
                      LOWER(INPUT("x", "f32", "2"), .nodes = NODE("IsNaN", "'x'", "y", ""),
                            .output = INPUT("y", "f32", "2")));
}

ARENA_TEST(opsets_of_unknown_meaning_are_refused) {
    assert_fails_with(STATUS_UNSUPPORTED, "needs opset 7",
                      LOWER(INPUT("x", "f32", "1"), .nodes = NODE("PRelu", "'x','x'", "y", ""), .opset = 6));
    assert_fails_with(
        STATUS_UNSUPPORTED, "is newer than",
        LOWER(INPUT("x", "f32", "1"), .nodes = NODE("Relu", "'x'", "y", ""), .opset = LAST_OPSET + 1));
}

/* ---- Known values */

ARENA_TEST(only_inputs_whose_values_decide_shapes_are_flagged) {
    Sketch sketch = {INPUT("n", "i64", "1") "," INPUT("x", "f32", "2,6"), .data = {&(int64_t){2}},
                     .nodes = NODE("Shape", "'x'", "rows", "'end':1") "," NODE(
                         "Mul", "'n','rows'", "size", "") "," NODE("Expand", "'n','size'", "y", "")};
    Result result = lower(arena, sketch);
    assert_true(result.lowered.shapes_graph[0] && !result.lowered.shapes_graph[1]);
    assert_gives(result, 2, 2, 2, 2);
    sketch.data[0] = NULL;
    assert_fails_with(STATUS_BAD_INPUT, "g.json: the value of input \"n\" decides a shape",
                      lower(arena, sketch));
}

ARENA_TEST(small_known_results_round_at_each_node) {
    Result result =
        LOWER(.constants = TENSOR("big", "f32", "", "16777216") "," TENSOR("one", "f32", "", "1"),
              .nodes = NODE("Add", "'big','one'", "sum", "") "," NODE("Sub", "'sum','big'", "y", ""));
    assert_int_equal(result.y->kind, PRIM_CONSTANT);
    assert_gives(result, 0);
}

/* ---- Forms */

ARENA_TEST(convolution_contracts_a_window) {
    Result result = LOWER(
        INPUT("x", "f32", "2,6,8,9") "," INPUT("w", "f32", "10,3,3,2"),
        .nodes = NODE("Relu", "'x'", "r", "") "," NODE("Conv", "'r','w'", "y", "'group':2,'pads':[1,0,1,0]"));
    const Prim *contract = first_of(result, PRIM_CONTRACT);
    assert_int_equal(contract->source, 1);
    assert_int_equal(contract->inputs[0]->kind, PRIM_WINDOW);
    assert_memory_equal(&contract->contraction, &((Contraction){1, 3, 3, 1}), sizeof(Contraction));
    assert_string_equal(extents_text(arena, &contract->inputs[0]->shape), "[2, 2, 8, 8, 3, 2, 3]");
    assert_string_equal(extents_text(arena, &contract->inputs[1]->shape), "[2, 3, 2, 3, 5]");
}

ARENA_TEST(transposed_convolution_multiplies_no_inserted_zeros) {
    Result result = LOWER(INPUT("x", "f32", "1,3,5,5") "," INPUT("w", "f32", "3,7,2,2"),
                          .nodes = NODE("ConvTranspose", "'x','w'", "y", "'strides':[2,2]"));
    assert_string_equal(extents_text(arena, &first_of(result, PRIM_CONTRACT)->inputs[1]->shape),
                        "[1, 1, 1, 3, 28]");
    assert_null(first_of(result, PRIM_PAD));
    assert_gives(
        LOWER(.constants = TENSOR("x", "f32", "1,1,3", "1,2,3") "," TENSOR("w", "f32", "1,1,2", "1,10"),
              .nodes = NODE("ConvTranspose", "'x','w'", "y", "'strides':[2],'dilations':[3],'pads':[1,0]")),
        0, 2, 10, 3, 20, 0, 30);
}

ARENA_TEST(a_product_with_one_matrix_has_no_batch) {
    Result result = LOWER(INPUT("a", "f32", "2,3,4") "," INPUT("b", "f32", "1,4,5"),
                          .nodes = NODE("MatMul", "'a','b'", "y", ""));
    assert_memory_equal(&result.y->contraction, &((Contraction){0, 2, 1, 1}), sizeof(Contraction));
}

ARENA_TEST(known_indices_cost_no_check) {
    const char *x = INPUT("x", "f32", "9,2"), *gather = NODE("Gather", "'x','i'", "y", "");
    assert_int_equal(LOWER(x, TENSOR("i", "i64", "3", "-1,5,2"), .nodes = gather).y->kind, PRIM_SLICE);
    assert_false(LOWER(x, TENSOR("i", "i64", "3", "-1,5,3"), .nodes = gather).y->gather.checked);
    assert_null(
        first_of(LOWER(x, TENSOR("s", "f32", "2", "2,3"), .nodes = NODE("Resize", "'x','','s'", "y", "")),
                 PRIM_GATHER));
}

ARENA_TEST(a_zero_point_of_zero_is_left_out) {
    Result result = LOWER(INPUT("x", "i8", "3"), TENSOR("s", "f32", "", "2") "," TENSOR("z", "i8", "", "0"),
                          .nodes = NODE("DequantizeLinear", "'x','s','z'", "y", ""));
    assert_int_equal(result.y->inputs[0]->op, OP_CAST);
}

/* ---- Edge cases */

ARENA_TEST(activations_reach_their_limits) {
    static const struct {
        const char *op, *attrs;
        double limits[4];
    } cases[] = {
        {"Gelu", "", {0, 0, 1e4, INFINITY}},     {"Gelu", "'approximate':'tanh'", {0, 0, 1e4, INFINITY}},
        {"Mish", "", {0, 0, 1e4, INFINITY}},     {"Swish", "", {0, 0, 1e4, INFINITY}},
        {"Softplus", "", {0, 0, 1e4, INFINITY}}, {"HardSwish", "", {0, 0, 1e4, INFINITY}},
        {"Celu", "", {-1, -1, 1e4, INFINITY}},   {"Softsign", "", {-1, -1e4 / 10001, 1e4 / 10001, 1}},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const char *node = arena_format(arena, NODE("%s", "'x'", "y", "%s"), cases[i].op, cases[i].attrs);
        check_values(arena,
                     LOWER(.constants = TENSOR("x", "f32", "4", "'-inf',-1e4,1e4,'inf'"), .nodes = node).y,
                     cases[i].limits, 4);
    }
}

ARENA_TEST(empty_tensors_keep_their_shapes) {
    static const char *const cases[][2] = {
        {NODE("Conv", "'x','w'", "y", ""), "[0, 4, 3]"},
        {NODE("ConvTranspose", "'x','w'", "y", "'strides':[2]"), "[0, 4, 11]"},
        {NODE("AveragePool", "'x'", "y", "'kernel_shape':[2],'pads':[1,1]"), "[0, 4, 6]"},
        {NODE("Softmax", "'x'", "y", "'axis':0"), "[0, 4, 5]"},
        {NODE("TopK", "'x'", "y", "'k':2"), "[0, 4, 2]"},
        {NODE("ArgMax", "'x'", "y", "'axis':1"), "[0, 1, 5]"},
        {NODE("Einsum", "'x','x'", "y", "'equation':'abc,abd->cd'"), "[5, 5]"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Result result =
            LOWER(INPUT("x", "f32", "0,4,5") "," INPUT("w", "f32", "4,4,3"), .nodes = cases[i][0]);
        assert_string_equal(extents_text(arena, &result.y->shape), cases[i][1]);
    }
}

ARENA_TEST(a_tuple_with_one_part_out_of_range_is_reported) {
    assert_fails_with(STATUS_BAD_INPUT, "out of range",
                      LOWER(INPUT("x", "f32", "3,3"), TENSOR("i", "i64", "2", "0,4"),
                            .nodes = NODE("GatherND", "'x','i'", "y", "")));
}

ARENA_TEST(an_overhanging_window_averages_only_what_is_there) {
    assert_gives(
        LOWER(.constants = TENSOR("x", "f32", "1,1,4", "3,6,9,12"),
              .nodes =
                  NODE("AveragePool", "'x'", "y",
                       "'kernel_shape':[3],'strides':[3],'pads':[1,0],'ceil_mode':1,'count_include_pad':1")),
        3, 10.5);
}

ARENA_TEST(top_k_is_stable) {
    enum { COUNT = 3001, K = 7, PERIOD = 1000 };
    float *x = NEW_N(arena, float, COUNT);
    for (int i = 0; i < COUNT; i++)
        x[i] = (float)(i % PERIOD);
    Result result = LOWER(INPUT("x", "f32", "3001"),
                          .nodes = "{'op':'TopK','inputs':['x'],'outputs':['v','y'],'attrs':{'k':7}}");
    const Prim *input = first_of(result, PRIM_INPUT);
    Tensor indices;
    evaluate(arena, (const Prim *[]){result.y}, 1, &(Given){input, {F32, extents_now(&input->shape), x}}, 1,
             &indices);
    assert_memory_equal(indices.data, ((int64_t[]){999, 1999, 2999, 998, 1998, 2998, 997}),
                        K * sizeof(int64_t));
}

ARENA_TEST(nan_ranks_highest) {
    const char *x = TENSOR("x", "f32", "4", "1,'nan',5,2");
    assert_gives(LOWER(.constants = x, .nodes = NODE("ArgMax", "'x'", "y", "")), 1);
    assert_gives(
        LOWER(.constants = x, .nodes = "{'op':'TopK','inputs':['x'],'outputs':['v','y'],'attrs':{'k':4}}"), 1,
        2, 3, 0);
}

ARENA_TEST(a_missing_standard_operator_is_no_misspelling) {
    assert_fails_with(STATUS_UNSUPPORTED, "(RegexFullMatch): unsupported operator \"RegexFullMatch\"\n",
                      LOWER(INPUT("x", "f32", "1"), .nodes = NODE("RegexFullMatch", "'x','x','x'", "y", "")));
    assert_holds(last_error(), "--outputs");
}

ARENA_TEST(an_empty_auto_pad_and_annotations_mean_nothing) {
    assert_gives(
        LOWER(.constants = TENSOR("x", "f32", "1,1,2", "3,6"),
              .nodes = NODE("MaxPool", "'x'", "y", "'kernel_shape':[2],'pads':[1,0],'auto_pad':'','__by':1")),
        3, 6);
}

ARENA_TEST(upsample_is_asymmetric_in_both_spellings) {
    const char *constants = TENSOR("x", "f32", "2", "2,6") "," TENSOR("s", "f32", "1", "2.5");
    assert_gives(LOWER(.constants = constants, .nodes = NODE("Upsample", "'x','s'", "y", ""), .opset = 9), 2,
                 2, 2, 6, 6);
    assert_gives(LOWER(.constants = constants,
                       .nodes = NODE("Upsample", "'x'", "y", "'mode':'linear','scales':[2]"), .opset = 7),
                 2, 4, 6, 6);
}

ARENA_TEST(float64_constants_are_folded_exactly) {
    const char *constants = TENSOR("a", "f64", "", "16777217") "," TENSOR("b", "f64", "", "16777216");
    const char *difference = NODE("Sub", "'a','b'", "d", "") "," NODE("Cast", "'d'", "y", "'to':1");
    assert_gives(LOWER(.constants = constants, .nodes = difference), 1);
    const char *bounds =
        TENSOR("a", "f64", "", "0") "," TENSOR("b", "f64", "", "0.3") "," TENSOR("c", "f64", "", "0.1");
    const char *range = NODE("Range", "'a','b','c'", "r", "") "," NODE("Cast", "'r'", "y", "'to':1");
    assert_gives(LOWER(.constants = bounds, .nodes = range), 0, 0.1, 0.2);
    assert_int_equal(LOWER(.constants = constants, .nodes = NODE("Neg", "'a'", "y", "")).y->kind,
                     PRIM_CONSTANT);
}

ARENA_TEST(a_long_iota_counts_every_element) {
    enum { COUNT = (1 << 20) + 5 };
    const Prim *iota = build_iota(graph_create(arena), I32, fixed(COUNT));
    Tensor value;
    evaluate(arena, &iota, 1, NULL, 0, &value);
    assert_int_equal(shape_count(&value.shape), COUNT);
    for (int i = 0; i < COUNT; i++)
        assert_int_equal(element_integer(I32, value.data, i), i);
}

/* A signal of one step, at a third of its length, shrunk to three samples. */
static void shrink_step(Arena *arena, int length, const char *attrs, double *samples) {
    float *x = NEW_N(arena, float, length);
    for (int i = 0; i < length; i++)
        x[i] = i < length / 3 ? 1 : 5;
    Result result =
        LOWER(arena_format(arena, INPUT("x", "f32", "%d"), length), TENSOR("n", "i64", "1", "3"),
              .nodes = arena_format(arena, NODE("Resize", "'x','','','n'", "y", "'antialias':1,%s"), attrs));
    const Prim *input = first_of(result, PRIM_INPUT);
    Tensor y;
    evaluate(arena, (const Prim *[]){result.y}, 1, &(Given){input, {F32, extents_now(&input->shape), x}}, 1,
             &y);
    memcpy(samples, y.data, 3 * sizeof *samples);
}

ARENA_TEST(a_filter_too_wide_for_a_table_gives_what_a_table_does) {
    static const char *const cases[] = {"'mode':'linear'", "'mode':'cubic'",
                                        "'mode':'cubic','exclude_outside':1"};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        double tabulated[3], computed[3];
        shrink_step(arena, 30000, cases[i], tabulated);
        shrink_step(arena, 600000, cases[i], computed);
        for (int k = 0; k < 3; k++)
            assert_float_equal(computed[k], tabulated[k], 1e-5);
    }
}

/* ---- The table in the docs */

static void describe_attributes(Text *text, const Operator *row) {
    AttributeRule *rules;
    int count = operator_attribute_rules(text->arena, row, &rules);
    for (int i = 0; i < count; i++) {
        text_format(text, rules[i].required ? "%s**`%s`**" : "%s`%s`", i ? ", " : "", rules[i].name);
        if (!strchr(rules[i].kind, '|') && strlen(rules[i].kind) > 1)
            continue;
        text_add(text, " (");
        for (const char *next = rules[i].kind; *next; next++)
            text_append(text, *next == '|' ? ", " : next, *next == '|' ? 2 : 1);
        text_add(text, ")");
    }
}

static void describe(Text *text, const Operator *row) {
    text_format(text, "| %s | %d", row->name, row->least);
    if (row->most == MANY)
        text_add(text, " or more");
    else if (row->most != row->least)
        text_format(text, " to %d", row->most);
    text_add(text, " |");
    unsigned rest = row->dtypes == ANY_DTYPE ? 0 : row->dtypes;
    for (int i = 0; i < 2; i++) {
        unsigned set = i ? INTEGERS : FLOATS;
        if ((rest & set) == set) {
            text_add(text, i ? " integers" : " floats");
            rest &= ~set;
        }
    }
    for (DType dtype = F32; dtype < DTYPE_COUNT; dtype++)
        if (rest >> dtype & 1)
            text_format(text, " %s", dtype_name(dtype));
    text_add(text, row->dtypes == ANY_DTYPE ? " any |" : " |");
    for (int i = 0; row->read >> i; i++)
        if (row->read >> i & 1)
            text_format(text, " %d", i);
    text_add(text, " | ");
    describe_attributes(text, row);
    text_add(text, " |\n");
}

ARENA_TEST(the_docs_list_every_operator) {
    static const char marker[] = "<!-- The rest is generated by tests/fusion/test_lower.c. -->\n";
    const char *path = CLF_SOURCE_DIR "/docs/operators.md";
    Bytes file = file_map(arena, path);
    const char *present = arena_substring(arena, (const char *)file.data, file.size);
    assert_holds(present, marker);
    Text text = {.arena = arena};
    text_append(&text, present, (size_t)(strstr(present, marker) - present) + strlen(marker));
    for (const OperatorGroup *const *group = operator_groups; *group; group++) {
        text_format(&text,
                    "\n### %s\n\n| Operator | Inputs | Dtypes | Read | Attributes |\n|---|---|---|---|---|\n",
                    (*group)->title);
        for (int i = 0; i < (*group)->count; i++)
            describe(&text, &(*group)->rows[i]);
    }
    if (getenv("CLF_UPDATE_DOCS")) {
        FileWriter *writer = file_create(arena, path);
        file_write(writer, text.chars, text.length);
        file_commit(writer);
    } else if (strcmp(present, text_string(&text)) != 0) {
        fail(STATUS_STALE, "%s is stale: run this test with CLF_UPDATE_DOCS=1 to regenerate it", path);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_problems_are_told_at_once),
        cmocka_unit_test(training_is_refused_by_name),
        cmocka_unit_test(bad_nodes_are_named_with_the_cause),
        cmocka_unit_test(declared_outputs_are_checked),
        cmocka_unit_test(opsets_of_unknown_meaning_are_refused),
        cmocka_unit_test(only_inputs_whose_values_decide_shapes_are_flagged),
        cmocka_unit_test(small_known_results_round_at_each_node),
        cmocka_unit_test(convolution_contracts_a_window),
        cmocka_unit_test(transposed_convolution_multiplies_no_inserted_zeros),
        cmocka_unit_test(a_product_with_one_matrix_has_no_batch),
        cmocka_unit_test(known_indices_cost_no_check),
        cmocka_unit_test(a_zero_point_of_zero_is_left_out),
        cmocka_unit_test(activations_reach_their_limits),
        cmocka_unit_test(empty_tensors_keep_their_shapes),
        cmocka_unit_test(a_tuple_with_one_part_out_of_range_is_reported),
        cmocka_unit_test(an_overhanging_window_averages_only_what_is_there),
        cmocka_unit_test(top_k_is_stable),
        cmocka_unit_test(nan_ranks_highest),
        cmocka_unit_test(the_docs_list_every_operator),
        cmocka_unit_test(a_missing_standard_operator_is_no_misspelling),
        cmocka_unit_test(an_empty_auto_pad_and_annotations_mean_nothing),
        cmocka_unit_test(upsample_is_asymmetric_in_both_spellings),
        cmocka_unit_test(float64_constants_are_folded_exactly),
        cmocka_unit_test(a_long_iota_counts_every_element),
        cmocka_unit_test(a_filter_too_wide_for_a_table_gives_what_a_table_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
