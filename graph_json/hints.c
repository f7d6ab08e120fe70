#include "graph_json/hints.h"

#include <stdio.h>
#include <string.h>

#include "base/suggest.h"

static const char *const kind_names[] = {[HINT_NONE] = "none",
                                         [HINT_AUTO] = "auto",
                                         [HINT_MAX] = "max",
                                         [HINT_F32] = "f32",
                                         [HINT_STORE] = "store"};

const char *hint_kind_name(HintKind kind) {
    return kind_names[kind];
}

HintKind hint_kind_named(Arena *scratch, const char *name) {
    for (int kind = 0; kind < COUNT_OF(kind_names); kind++)
        if (strcmp(name, kind_names[kind]) == 0)
            return (HintKind)kind;
    fail(STATUS_BAD_INPUT, "a hint must be none, auto, max, f32 or store, not \"%s\"%s", name,
         did_you_mean(scratch, name, kind_names, COUNT_OF(kind_names)));
}

void hints_parse(Arena *arena, const char *text, Hints *hints) {
    while (text && *text) {
        size_t length = strcspn(text, "\n"), kind = strcspn(text, "=\n");
        if (kind + 1 >= length)
            fail(STATUS_BAD_INPUT, "a hint is KIND=NAME, as in max=conv1 or store=features, not \"%.*s\"",
                 (int)length, text);
        PUSH(arena, *hints,
             (Hint){hint_kind_named(arena, arena_substring(arena, text, kind)),
                    arena_substring(arena, text + kind + 1, length - kind - 1)});
        text += length + (text[length] == '\n');
    }
}

static bool matches(const Hint *hint, const char *name) {
    size_t length = strlen(hint->name);
    return length && hint->name[length - 1] == '*' ? strncmp(hint->name, name, length - 1) == 0
                                                   : strcmp(hint->name, name) == 0;
}

bool hint_names_node(const Hint *hint, const Model *model, const ModelNode *node) {
    char label[128];
    if (!node->name)
        snprintf(label, sizeof label, "%s#%d", node->op, node->position);
    bool is_named = matches(hint, node->name ? node->name : label);
    EACH(const int, output, node->outputs)
        is_named |= *output != NO_VALUE && matches(hint, model->values.items[*output].name);
    return is_named && hint->kind != HINT_STORE;
}

bool hint_names_value(const Hint *hint, const Value *value) {
    return hint->kind == HINT_STORE && matches(hint, value->name);
}

static _Noreturn void fail_unmatched(Arena *scratch, const Model *model, const Hint *hint) {
    ARRAY(const char *) names = {0};
    EACH(const Value, value, model->values)
        PUSH(scratch, names, value->name);
    EACH(const ModelNode, node, model->nodes)
        if (node->name && hint->kind != HINT_STORE)
            PUSH(scratch, names, node->name);
    fail(STATUS_BAD_INPUT, "%s: the hint %s=%s names no %s%s", model->path, kind_names[hint->kind],
         hint->name, hint->kind == HINT_STORE ? "tensor" : "node",
         did_you_mean(scratch, hint->name, names.items, names.count));
}

void hints_check(Arena *scratch, const Model *model, Hints hints) {
    EACH(const Hint, hint, hints) {
        bool is_matched = false;
        for (int i = 0; i < model->nodes.count && !is_matched; i++)
            is_matched = hint_names_node(hint, model, &model->nodes.items[i]);
        for (int i = 0; i < model->values.count && !is_matched; i++)
            is_matched = hint_names_value(hint, &model->values.items[i]);
        if (!is_matched)
            fail_unmatched(scratch, model, hint);
    }
}

Hints hints_for_part(Arena *arena, const Model *part, Hints hints) {
    Hints own = {0};
    EACH(const Hint, hint, hints) {
        EACH(const ModelNode, node, part->nodes) {
            bool is_named = hint_names_node(hint, part, node);
            EACH(const int, output, node->outputs)
                if (*output != NO_VALUE && (is_named || hint_names_value(hint, &part->values.items[*output])))
                    PUSH(arena, own, (Hint){hint->kind, part->values.items[*output].name});
        }
    }
    return own;
}
