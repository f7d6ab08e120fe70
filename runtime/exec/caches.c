#include "runtime/exec/caches.h"

#include <string.h>

#include "base/suggest.h"
#include "base/text.h"

typedef struct Finder {
    Arena *arena;
    const Model *model;
    ValueList outputs;
    const bool *needed;
    Cache *found; /* For each input; `output` is -1 until it is paired. */
} Finder;

static const Value *input_at(const Finder *finder, int port) {
    return &finder->model->values.items[finder->model->inputs.items[port]];
}

static const Value *output_at(const Finder *finder, int port) {
    return &finder->model->values.items[finder->outputs.items[port]];
}

static bool is_free(const Declared *declared, int axis) {
    return declared && declared->has_shape && axis >= 0 && axis < declared->shape.rank &&
           declared->shape.dims[axis] == UNKNOWN_DIM;
}

static bool same_name(const char *a, const char *b) {
    return a && b && strcmp(a, b) == 0;
}

/* ---- What the graph shows */

/* Their results from the second on are their operands from `first_past` on, grown along the second last axis.
 */
static const struct {
    const char *op;
    int first_past, count;
} attentions[] = {{"Attention", 4, 2},
                  {"com.microsoft.Attention", 4, 1},
                  {"com.microsoft.GroupQueryAttention", 3, 2},
                  {"com.microsoft.MultiHeadAttention", 6, 2}};

/* The result that is this operand grown along `axis`, which may count from the end; or NO_VALUE. */
static int grown_result(const ModelNode *node, int operand, int64_t *axis) {
    int result = same_name(node->op, "Identity") ? 0 : -1;
    EACH(const Attr, attr, node->attrs)
        if (same_name(node->op, "Concat") && same_name(attr->name, "axis") && attr->integers && attr->count) {
            *axis = attr->integers[0];
            result = 0;
        }
    for (int i = 0; i < COUNT_OF(attentions); i++) {
        int past = operand - attentions[i].first_past;
        if (past >= 0 && past < attentions[i].count && same_name(node->op, attentions[i].op)) {
            *axis = -2;
            result = 1 + past;
        }
    }
    return result >= 0 && result < node->outputs.count ? node->outputs.items[result] : NO_VALUE;
}

/* Follows each input through the nodes that extend it. A cache is also read by something that does more. */
static void follow_inputs(const Finder *finder, bool pairs) {
    const Model *model = finder->model;
    Arena *scratch = arena_child(finder->arena);
    Cache **origin = NEW_N(scratch, Cache *, model->values.count);
    bool *is_read = NEW_N(scratch, bool, model->values.count);
    for (int port = 0; port < model->inputs.count; port++)
        origin[model->inputs.items[port]] =
            finder->needed[model->inputs.items[port]] ? &finder->found[port] : NULL;
    EACH(const ModelNode, node, model->nodes) {
        for (int i = 0; i < node->inputs.count; i++) {
            int operand = node->inputs.items[i];
            Cache *cache = operand == NO_VALUE ? NULL : origin[operand];
            if (!cache)
                continue;
            const Declared *declared = input_at(finder, cache->input)->declared;
            int64_t axis = MAX_RANK;
            int result = grown_result(node, i, &axis);
            is_read[operand] |= result == NO_VALUE;
            axis += axis < 0 && declared ? declared->shape.rank : 0;
            bool grows = axis >= 0 && axis < MAX_RANK && is_free(declared, (int)axis);
            if (result == NO_VALUE || origin[result] || (!grows && axis != MAX_RANK))
                continue;
            origin[result] = cache;
            is_read[result] = result != node->outputs.items[0];
            cache->axis = grows && cache->axis == NO_AXIS ? (int)axis : cache->axis;
        }
    }
    for (int port = 0; pairs && port < finder->outputs.count; port++) {
        Cache *cache = origin[finder->outputs.items[port]];
        if (cache && cache->axis > 0 && cache->output < 0 && is_read[finder->outputs.items[port]] &&
            input_at(finder, cache->input)->declared->shape.rank >= 3)
            cache->output = port;
    }
    arena_release(scratch);
}

/* Where the nodes do not show what grows, the names of the axes may. */
static void heed_declared_axes(const Finder *finder, Cache *cache) {
    const Declared *input = input_at(finder, cache->input)->declared,
                   *output = output_at(finder, cache->output)->declared;
    for (int axis = 0; cache->axis == NO_AXIS && axis < input->shape.rank; axis++)
        if (is_free(input, axis) && is_free(output, axis) && input->dim_names[axis] &&
            output->dim_names[axis] && !same_name(input->dim_names[axis], output->dim_names[axis]) &&
            (!output->is_loose || strstr(input->dim_names[axis], "past")))
            cache->axis = axis;
}

/* ---- The option */

/* What `*` stands for where a name fits a pattern, and "" if it has no `*`; or NULL if it does not fit. */
static const char *matched_text(Arena *arena, const char *pattern, const char *name) {
    const char *star = strchr(pattern, '*');
    if (!star)
        return same_name(pattern, name) ? "" : NULL;
    size_t head = (size_t)(star - pattern), tail = strlen(star + 1), length = strlen(name);
    if (length < head + tail || strncmp(name, pattern, head) != 0 ||
        strcmp(name + length - tail, star + 1) != 0)
        return NULL;
    return arena_substring(arena, name + head, length - head - tail);
}

static int count_of(const char *text, char wanted) {
    int count = 0;
    for (; *text; text++)
        count += *text == wanted;
    return count;
}

static void pair(const Finder *finder, int output, const char *name) {
    const Model *model = finder->model;
    const Value *result = output_at(finder, output);
    const char **names = NEW_N(finder->arena, const char *, model->inputs.count), *flaw = NULL;
    int port = -1;
    for (int i = 0; i < model->inputs.count; i++) {
        names[i] = input_at(finder, i)->name;
        port = same_name(names[i], name) ? i : port;
        if (finder->found[i].output == output && port != i)
            flaw = "that output is paired already";
    }
    if (port < 0)
        fail(STATUS_BAD_INPUT, "%s: the option state pairs output \"%s\" with \"%s\", which is no input%s",
             model->path, result->name, name, did_you_mean(finder->arena, name, names, model->inputs.count));
    const Declared *from = result->declared, *to = input_at(finder, port)->declared;
    if (finder->found[port].output >= 0 && finder->found[port].output != output)
        flaw = "that input is paired already";
    else if (!finder->needed[model->inputs.items[port]])
        flaw = "no output depends on that input";
    else if (from && from->has_dtype && from->dtype != to->dtype)
        flaw = "their dtypes differ";
    else if (from && from->has_shape && !from->is_loose && to->has_shape &&
             from->shape.rank != to->shape.rank)
        flaw = "their ranks differ";
    if (flaw)
        fail(STATUS_BAD_INPUT, "%s: the option state pairs output \"%s\" with input \"%s\", but %s",
             model->path, result->name, name, flaw);
    finder->found[port].output = output;
}

static void pair_by_pattern(const Finder *finder, const char *line) {
    Arena *arena = finder->arena;
    size_t length = strcspn(line, "=");
    const char *from = arena_substring(arena, line, length), *to = line + length + (line[length] == '=');
    if (!*from || !*to || count_of(from, '*') > 1 || count_of(from, '*') != count_of(to, '*'))
        fail(STATUS_BAD_INPUT,
             "the option state takes OUTPUT=INPUT, with one * on each side or none, not \"%s\"", line);
    const char **names = NEW_N(arena, const char *, finder->outputs.count);
    int head = (int)strcspn(to, "*");
    bool any = false;
    for (int port = 0; port < finder->outputs.count; port++) {
        names[port] = output_at(finder, port)->name;
        const char *text = matched_text(arena, from, names[port]);
        if (text)
            pair(finder, port,
                 arena_format(arena, "%.*s%s%s", head, to, text, to + head + (to[head] == '*')));
        any |= text != NULL;
    }
    if (!any)
        fail(STATUS_BAD_INPUT, "%s: the option state names \"%s\", which matches no output%s",
             finder->model->path, from, did_you_mean(arena, from, names, finder->outputs.count));
}

/* ---- The whole */

/* The first axis of a tensor with several counts the batch. A mask's length may have the grown cache's name.
 */
static void find_token_axis(const Finder *finder, Caches *caches) {
    const Cache *first = &caches->items[0];
    const Declared *grown = output_at(finder, first->output)->declared;
    const char *total = is_free(grown, first->axis) ? grown->dim_names[first->axis] : NULL;
    for (int port = 0; port < caches->input_count; port++) {
        const Declared *declared = input_at(finder, port)->declared;
        if (caches->by_input[port] || !finder->needed[finder->model->inputs.items[port]])
            continue;
        for (int axis = declared->shape.rank > 1; axis < declared->shape.rank; axis++) {
            if (!is_free(declared, axis) || same_name(declared->dim_names[axis], total))
                continue;
            caches->token_input = port;
            caches->token_axis = axis;
            return;
        }
    }
}

Caches caches_find(Arena *arena, const Model *model, ValueList outputs, const bool *needed,
                   const char *patterns) {
    int count = model->inputs.count;
    Finder finder = {arena_child(arena), model, outputs, needed, NEW_N(arena, Cache, count)};
    Caches caches = {finder.found,
                     0,
                     patterns != NULL,
                     NEW_N(arena, int, count),
                     NEW_N(arena, int, outputs.count),
                     count,
                     .token_axis = NO_AXIS};
    for (int port = 0; port < count; port++)
        finder.found[port] = (Cache){port, -1, NO_AXIS};
    follow_inputs(&finder, !patterns);
    for (size_t length; patterns && *patterns; patterns += length + (patterns[length] == '\n')) {
        length = strcspn(patterns, "\n");
        pair_by_pattern(&finder, arena_substring(finder.arena, patterns, length));
    }
    bool any_grows = false;
    for (int port = 0; port < count; port++) {
        Cache cache = finder.found[port];
        if (cache.output < 0)
            continue;
        heed_declared_axes(&finder, &cache);
        any_grows |= cache.axis != NO_AXIS;
        caches.items[caches.count++] = cache;
        caches.by_input[port] = caches.by_output[cache.output] = caches.count;
    }
    if (any_grows)
        find_token_axis(&finder, &caches);
    arena_release(finder.arena);
    return caches;
}
