/* Judges the nodes of a model by the table of operators, with no shapes. */
#include <inttypes.h>
#include <string.h>

#include "base/suggest.h"
#include "base/text.h"
#include "fusion/lower/lower.h"
#include "fusion/lower/operator_table.h"

typedef struct Review {
    Arena *arena;
    const Model *model;
    const ModelNode *node; /* The one being judged, or NULL. */
    Problems problems;
    Table by_cause;
    Status status;
    bool lacks_operator;
    const char *within; /* The nodes and attributes around the graph being judged, for messages. */
    int reports;        /* Repeats too. */
} Review;

typedef ARRAY(const char *) Words;

static const char *node_place(const Review *review) {
    return arena_format(review->arena, "%s%s", review->within, model_node_label(review->arena, review->node));
}

static void report(Review *review, Status status, const char *cause) {
    const char *key = arena_format(review->arena, "%s: %s", review->node ? review->node->op : "", cause);
    Problem *problem = table_get_name(&review->by_cause, key);
    review->reports++;
    if (problem) {
        problem->repeats++;
        return;
    }
    problem = NEW(review->arena, Problem);
    *problem = (Problem){review->node ? node_place(review) : NULL, cause, 0};
    table_put_name(&review->by_cause, key, problem);
    PUSH(review->arena, review->problems, problem);
    if (review->status != STATUS_UNSUPPORTED)
        review->status = status;
}

#define REPORT(review, status, ...) report(review, status, arena_format((review)->arena, __VA_ARGS__))

/* ---- Attributes */

static bool is_single(const Attr *attr, AttrKind kind) {
    return attr->kind == kind && !attr->is_list && attr->count == 1;
}

static bool is_integer(const Attr *attr) {
    return is_single(attr, ATTR_NUMBERS) && attr->integers;
}

static bool is_flag(const Attr *attr) {
    return is_integer(attr) && (attr->integers[0] == 0 || attr->integers[0] == 1);
}

static bool is_real(const Attr *attr) {
    return is_single(attr, ATTR_NUMBERS);
}

static bool is_reals(const Attr *attr) {
    return attr->is_list && (attr->kind == ATTR_NUMBERS || attr->count == 0);
}

static bool is_integers(const Attr *attr) {
    return is_reals(attr) && (attr->integers || attr->count == 0);
}

static bool is_text(const Attr *attr) {
    return is_single(attr, ATTR_STRINGS);
}

static bool is_texts(const Attr *attr) {
    return attr->is_list && (attr->kind == ATTR_STRINGS || attr->count == 0);
}

static bool is_tensor(const Attr *attr) {
    return attr->kind == ATTR_TENSOR;
}

static bool is_graph(const Attr *attr) {
    return attr->kind == ATTR_GRAPH;
}

static const struct {
    const char *name, *description;
    bool (*holds)(const Attr *attr);
} kinds[] = {
    {"int", "an integer", is_integer},
    {"ints", "a list of integers", is_integers},
    {"real", "a number", is_real},
    {"reals", "a list of numbers", is_reals},
    {"flag", "0 or 1", is_flag},
    {"text", "a string", is_text},
    {"texts", "a list of strings", is_texts},
    {"tensor", "a tensor", is_tensor},
    {"graph", "a graph", is_graph},
    {"dtype", "the number of an ONNX data type, such as 1 for f32", is_integer},
};

static void check_choice(Review *review, const Attr *attr, const char *allowed) {
    bool numeric = allowed[0] >= '0' && allowed[0] <= '9';
    const char *given = NULL;
    if (numeric ? is_integer(attr) : is_text(attr))
        given = numeric ? arena_format(review->arena, "%" PRId64, attr->integers[0]) : attr->strings[0];
    Words choices = {0};
    Text listed = {.arena = review->arena};
    for (const char *at = allowed; *at; at += strspn(at, "|")) {
        const char *choice = arena_substring(review->arena, at, strcspn(at, "|"));
        /* Some exporters write "" for a choice that is not set. */
        if (given && strcmp(choice, *given ? given : "NOTSET") == 0)
            return;
        at += strlen(choice);
        text_format(&listed, "%s%s", !choices.count ? "" : *at ? ", " : " or ", choice);
        PUSH(review->arena, choices, choice);
    }
    if (!given)
        REPORT(review, STATUS_BAD_INPUT, "attribute \"%s\" must be %s", attr->name, text_string(&listed));
    else
        REPORT(review, STATUS_UNSUPPORTED, "attribute \"%s\" is \"%s\", but must be %s%s", attr->name, given,
               text_string(&listed),
               numeric ? "" : did_you_mean(review->arena, given, choices.items, choices.count));
}

static void check_dtype(Review *review, const Attr *attr, const AttributeRule *rule) {
    DType dtype;
    bool left_unset = attr->integers[0] == 0 && !rule->required;
    if (!left_unset && !dtype_from_onnx(attr->integers[0], &dtype))
        REPORT(review, STATUS_UNSUPPORTED, "attribute \"%s\" asks for the unsupported dtype %s", attr->name,
               onnx_dtype_name(attr->integers[0]));
}

static void check_attribute(Review *review, const Attr *attr, const AttributeRule *rule) {
    if (attr->kind == ATTR_UNSUPPORTED) {
        REPORT(review, STATUS_UNSUPPORTED, "attribute \"%s\" cannot be used: it is %s", attr->name,
               attr->unsupported);
        return;
    }
    for (int i = 0; i < COUNT_OF(kinds); i++) {
        if (strcmp(kinds[i].name, rule->kind) != 0)
            continue;
        if (!kinds[i].holds(attr))
            REPORT(review, STATUS_BAD_INPUT, "attribute \"%s\" must be %s", attr->name, kinds[i].description);
        else if (strcmp(rule->kind, "dtype") == 0)
            check_dtype(review, attr, rule);
        return;
    }
    check_choice(review, attr, rule->kind);
}

static void check_attributes(Review *review, Arena *scratch, const Operator *row) {
    AttributeRule *rules;
    int count = operator_attribute_rules(scratch, row, &rules);
    const char **names = NEW_N(scratch, const char *, count);
    for (int i = 0; i < count; i++) {
        names[i] = rules[i].name;
        if (rules[i].required && !attr_find(review->node, names[i]))
            REPORT(review, STATUS_BAD_INPUT, "attribute \"%s\" is missing", names[i]);
    }
    EACH(const Attr, attr, review->node->attrs) {
        int at = 0;
        while (at < count && strcmp(names[at], attr->name) != 0)
            at++;
        if (at < count)
            check_attribute(review, attr, &rules[at]);
        else
            REPORT(review, STATUS_UNSUPPORTED, "unknown or unsupported attribute \"%s\"%s", attr->name,
                   did_you_mean(scratch, attr->name, names, count));
    }
}

/* ---- Nodes */

/* How many there are, less those skipped at the end. */
static int given_count(const int *values, int count) {
    while (count && values[count - 1] == NO_VALUE)
        count--;
    return count;
}

static void check_counts(Review *review, const Operator *row) {
    const ModelNode *node = review->node;
    int operands = given_count(node->inputs.items, node_own_inputs(node));
    int bound = operands < row->least ? row->least : row->most, results = row->results ? row->results : 1;
    const char *side = row->least == row->most ? "" : operands < row->least ? "at least " : "at most ";
    if (operands < row->least || operands > row->most)
        REPORT(review, STATUS_BAD_INPUT, "takes %s%d input%s, but has %d", side, bound, bound == 1 ? "" : "s",
               operands);
    for (int i = 0; i < node->inputs.count && !row->graph_flaw; i++)
        if (node->inputs.items[i] == NO_VALUE && (row->most == MANY || (i < row->least && i < operands)))
            REPORT(review, STATUS_BAD_INPUT, "input %d is not optional, but is skipped", i);
    if (given_count(node->outputs.items, node->outputs.count) > results)
        REPORT(review, STATUS_BAD_INPUT, "gives at most %d output%s, but has %d", results,
               results == 1 ? "" : "s", node->outputs.count);
}

/* Whether ONNX defines an operator that has no row here. */
static bool is_missing_standard(Arena *scratch, const char *op) {
    static const char names[] =
        " DequantizePacked ImageDecoder Pack RegexFullMatch StringConcat StringNormalizer "
        "StringSplit TfIdfVectorizer Unpack ";
    return !strchr(op, ' ') && strstr(names, arena_format(scratch, " %s ", op));
}

static void report_unknown(Review *review) {
    const char *op = review->node->op;
    review->lacks_operator = true;
    if (strchr(op, '.') || is_missing_standard(review->arena, op)) {
        REPORT(review, STATUS_UNSUPPORTED, "unsupported operator \"%s\"", op);
        return;
    }
    Words names = {0};
    Arena *scratch = arena_child(review->arena);
    for (const OperatorGroup *const *group = operator_groups; *group; group++)
        for (int i = 0; i < (*group)->count; i++)
            PUSH(scratch, names, (*group)->rows[i].name);
    REPORT(review, STATUS_UNSUPPORTED, "unknown or unsupported operator \"%s\"%s", op,
           did_you_mean(scratch, op, names.items, names.count));
    arena_release(scratch);
}

static void check_node(Review *review, Arena *scratch) {
    const Operator *row = operator_find(review->node->op);
    const char *objection = row && row->objection ? row->objection(review->model, review->node) : NULL;
    if (!row) {
        report_unknown(review);
    } else if (row->since_first && review->model->opset < FIRST_OPSET) {
        REPORT(review, STATUS_UNSUPPORTED, "needs opset %d or later, but the model has %d", FIRST_OPSET,
               review->model->opset);
    } else if (objection) {
        report(review, STATUS_UNSUPPORTED, objection);
    } else {
        int before = review->reports;
        check_counts(review, row);
        check_attributes(review, scratch, row);
        const char *flaw =
            row->graph_flaw && review->reports == before ? row->graph_flaw(review->node) : NULL;
        if (flaw)
            report(review, STATUS_BAD_INPUT, flaw);
    }
}

/* ---- Models */

bool *lower_needed(Arena *arena, const Model *model, const int *outputs, int output_count) {
    bool *needed = NEW_N(arena, bool, model->values.count);
    for (int i = 0; i < output_count; i++)
        needed[outputs[i]] = true;
    for (int i = model->nodes.count - 1; i >= 0; i--) {
        const ModelNode *node = &model->nodes.items[i];
        if (any_output_in(node, needed))
            EACH(const int, input, node->inputs)
                if (*input != NO_VALUE)
                    needed[*input] = true;
    }
    return needed;
}

static _Noreturn void refuse_all(const Review *review) {
    Text text = {.arena = review->arena};
    bool several = review->problems.count > 1;
    if (several)
        text_format(&text, "%d problems:", review->problems.count);
    for (int i = 0; i < review->problems.count; i++) {
        const Problem *problem = review->problems.items[i];
        text_format(&text, "%s%s%s%s", several ? "\n  " : "", problem->where ? problem->where : "",
                    problem->where ? ": " : "", problem->cause);
        if (problem->repeats)
            text_format(&text, " (and in %d more node%s)", problem->repeats,
                        problem->repeats == 1 ? "" : "s");
    }
    if (review->lacks_operator)
        text_add(&text,
                 "\n  To run the part before an unsupported operator, name its inputs with --outputs.");
    fail(review->status, "%s: %s", review->model->path, text_string(&text));
}

static void check_graph(Review *review, Arena *scratch, const Model *model, const int *outputs,
                        int output_count) {
    const bool *needed = lower_needed(review->arena, model, outputs, output_count);
    const char *within = review->within;
    EACH(const ModelNode, node, model->nodes) {
        if (!any_output_in(node, needed))
            continue;
        review->model = model;
        review->node = node;
        check_node(review, scratch);
        arena_release(scratch);
        EACH(const Attr, attr, node->attrs) {
            if (!attr->graph)
                continue;
            review->node = node;
            review->within = arena_format(review->arena, "%s: %s: ", node_place(review), attr->name);
            check_graph(review, scratch, attr->graph, attr->graph->outputs.items, attr->graph->outputs.count);
            review->within = within;
        }
    }
    review->node = NULL;
    for (int i = 0; i < model->values.count; i++)
        if (needed[i] && model->values.items[i].unsupported)
            REPORT(review, STATUS_UNSUPPORTED, "\"%s\" cannot be used: %s", model->values.items[i].name,
                   model->values.items[i].unsupported);
}

static Review review_model(Arena *arena, const Model *model, const int *outputs, int output_count) {
    Review review = {.arena = arena, .model = model, .by_cause = {.arena = arena}, .within = ""};
    if (model->opset > LAST_OPSET)
        REPORT(&review, STATUS_UNSUPPORTED, "opset %d is newer than %d, the last that is known", model->opset,
               LAST_OPSET);
    check_graph(&review, arena_child(arena), model, outputs, output_count);
    return review;
}

Problems lower_problems(Arena *arena, const Model *model, const int *outputs, int output_count) {
    return review_model(arena, model, outputs, output_count).problems;
}

void lower_check(Arena *arena, const Model *model, const int *outputs, int output_count) {
    Arena *own = arena_child(arena);
    Review review = review_model(own, model, outputs, output_count);
    if (review.problems.count)
        refuse_all(&review);
    arena_release(own);
}
