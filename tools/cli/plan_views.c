#include "tools/cli/plan_views.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/table.h"
#include "tools/cli/arguments.h"
#include "tools/cli/terminal.h"

enum { MOST_LABELS = 24, LINE_WIDTH = 100, INDENT = 13 };

/* ---- Text */

/* A heading, and text that wraps beside it. */
static void print_field(Arena *arena, const char *heading, Style style, const char *text) {
    if (!*text)
        return;
    printf("  %s", styled(arena, FAINT, arena_format(arena, "%-*s", INDENT - 3, heading)));
    size_t column = INDENT;
    Strings words = split(arena, text, ' ');
    EACH(const char *, word, words) {
        if (column > INDENT && column + strlen(*word) > LINE_WIDTH) {
            printf("\n%*s", INDENT - 1, "");
            column = INDENT;
        }
        printf(" %s", styled(arena, style, *word));
        column += strlen(*word) + 1;
    }
    putchar('\n');
}

static const char *rules_text(Arena *arena, Json kernel) {
    Text text = {.arena = arena};
    JSON_EACH(rule, json_get(kernel, "rules"))
        text_format(&text, "%s%s (%s)", text.length ? ", " : "", string_at(rule, "name"),
                    string_at(rule, "kind"));
    return text_string(&text);
}

static const char *work_text(Arena *arena, Json kernel) {
    double local = real_or_nan(kernel, "local_bytes");
    const char *shared = local > 0 ? arena_format(arena, ", %s local", amount_text(arena, local, "B")) : "";
    const char *groups = real_at(kernel, "local_size") > 0
                             ? arena_format(arena, " in groups of %.0f", real_at(kernel, "local_size"))
                             : "";
    const char *flops =
        has(kernel, "flops")
            ? arena_format(arena, "%s, ", amount_text(arena, real_at(kernel, "flops"), "FLOP"))
            : "";
    return arena_format(
        arena, "%sreads %s, writes %s; %s%s%s", flops, amount_text(arena, real_at(kernel, "bytes_read"), "B"),
        amount_text(arena, real_at(kernel, "bytes_written"), "B"),
        count_text(arena, integer_at(kernel, "global_size"), "work-item", "work-items"), groups, shared);
}

static void print_edge(Arena *arena, Json edge) {
    print_field(arena, "not fused", YELLOW,
                arena_format(arena, "%s -> %s (kernel %lld, %s): %s",
                             has(edge, "from_node") ? string_at(edge, "from_node") : "?",
                             has(edge, "to_node") ? string_at(edge, "to_node") : "?",
                             (long long)integer_at(edge, "to"),
                             amount_text(arena, real_at(edge, "bytes"), "B"), string_at(edge, "reason")));
}

/* Prints the reasons that a kernel's stages have under `key`, each distinct one once. */
static void print_declined(Arena *arena, Json kernel, const char *key, const char *heading) {
    Table printed = {.arena = arena};
    JSON_EACH(stage, json_get(kernel, "stages")) {
        if (!has(stage, key) || table_get_name(&printed, string_at(stage, key)))
            continue;
        table_put_name(&printed, string_at(stage, key), &printed);
        print_field(arena, heading, YELLOW, string_at(stage, key));
    }
}

static void print_source(Arena *arena, const char *source) {
    Strings lines = split(arena, source, '\n');
    putchar('\n');
    EACH(const char *, line, lines)
        puts(printable(arena, *line));
}

static void print_kernel(Arena *arena, Json kernel, const JsonList *edges, int most_labels) {
    printf("%s  %s\n",
           styled(arena, BOLD, arena_format(arena, "kernel %lld", (long long)integer_at(kernel, "index"))),
           styled(arena, FAINT, string_at(kernel, "name")));
    print_field(arena, "nodes", CYAN, names_text(arena, json_get(kernel, "labels"), most_labels));
    print_field(arena, "rules", GREEN, rules_text(arena, kernel));
    JSON_EACH(stage, json_get(kernel, "stages"))
        print_field(arena, string_at(stage, "template"), PLAIN, string_at(stage, "schedule"));
    print_field(arena, "work", PLAIN, work_text(arena, kernel));
    EACH(const Json, edge, *edges)
        print_edge(arena, *edge);
    print_declined(arena, kernel, "not_sibling", "no sibling");
    print_declined(arena, kernel, "not_packed", "not packed");
}

static void print_hints(Arena *arena, Json explanation) {
    JsonList hints = items_at(arena, explanation, "hints");
    EACH(const Json, hint, hints)
        print_field(arena, "hint", PLAIN,
                    arena_format(arena, "%s=%s is %s%s", string_at(*hint, "kind"), string_at(*hint, "name"),
                                 has(*hint, "not_followed") ? "not followed: " : "followed",
                                 has(*hint, "not_followed") ? string_at(*hint, "not_followed") : ""));
    if (hints.count)
        putchar('\n');
}

void print_kernels(Arena *arena, Json explanation, int first, int count, bool with_source) {
    JsonList kernels = items_at(arena, explanation, "kernels");
    JsonList *edges = NEW_N(arena, JsonList, kernels.count);
    JSON_EACH(edge, json_get(explanation, "edges")) {
        int64_t from = json_integer(json_get(edge, "from"), 0, kernels.count - 1);
        PUSH(arena, edges[from], edge);
    }
    Arena *scratch = arena_child(arena);
    Table printed = {.arena = arena};
    for (int i = first; i < first + count; i++) {
        Json kernel = kernels.items[i];
        print_kernel(scratch, kernel, &edges[i], count == 1 ? INT_MAX : MOST_LABELS);
        const Json *twin = table_get_name(&printed, string_at(kernel, "name"));
        if (with_source && twin) {
            print_field(scratch, "source", PLAIN,
                        arena_format(scratch, "as kernel %d", (int)(twin - kernels.items)));
        } else if (with_source && has(kernel, "source")) {
            print_source(scratch, string_at(kernel, "source"));
            table_put_name(&printed, string_at(kernel, "name"), &kernels.items[i]);
        }
        putchar('\n');
        arena_release(scratch);
    }
    if (count == kernels.count)
        print_hints(arena, explanation);
    if (with_source && has(explanation, "prelude")) {
        printf("%s  %s\n", styled(arena, BOLD, "prelude"), styled(arena, FAINT, "comes before every kernel"));
        print_source(arena, string_at(explanation, "prelude"));
    }
}

static void add_total(Grid *grid, Json explanation, const char *heading, const char *key, const char *unit) {
    double amounts[] = {real_or_nan(json_get(explanation, "unfused"), key), real_or_nan(explanation, key)};
    grid_add(grid, PLAIN, heading);
    for (int i = 0; i < COUNT_OF(amounts); i++)
        grid_add(grid, PLAIN,
                 isnan(amounts[i]) ? (i ? "not known" : "too large")
                 : unit            ? amount_text(grid->arena, amounts[i], unit)
                                   : arena_format(grid->arena, "%.0f", amounts[i]));
    double change = amounts[0] > 0 ? 100 * (amounts[1] / amounts[0] - 1) : 0;
    bool is_same = isnan(change) || fabs(change) < 0.5;
    grid_add(grid, change < 0 ? GREEN : YELLOW, is_same ? "" : arena_format(grid->arena, "%+.0f%%", change));
}

static void print_free_tensors(Arena *arena, Json tensors, const char *role) {
    JSON_EACH(tensor, tensors) {
        Text shape = {.arena = arena};
        JSON_EACH(extent, json_get(tensor, "extents"))
            text_format(&shape, "%s%s", shape.length ? ", " : "", json_string(extent));
        printf("%s %s: [%s]\n", role, printable(arena, string_at(tensor, "name")),
               printable(arena, text_string(&shape)));
    }
}

/* A limit such as the range of an index, which few requests come near. */
static bool is_large_limit(const char *condition) {
    enum { LARGE = 1 << 24 };
    const char *sign = strstr(condition, " <= ");
    return sign && strtoll(sign + strlen(" <= "), NULL, 10) >= LARGE;
}

static void print_guards(Arena *arena, Json guards) {
    enum { MOST_SHOWN = 6, LONGEST_SHOWN = 60 };
    int shown = 0, count = json_count(guards);
    JSON_EACH(guard, guards) {
        const char *condition = string_at(guard, "condition");
        if (shown < MOST_SHOWN && strlen(condition) <= LONGEST_SHOWN && !is_large_limit(condition))
            printf("%s%s", shown++ ? "; " : "guards: ", printable(arena, condition));
    }
    if (shown < count)
        printf("%s%d %sthat --json gives", shown ? "; and " : "guards: ", count - shown,
               shown ? "more " : "");
    fputs(count ? "\n" : "", stdout);
}

static void print_free_axes(Arena *arena, Json explanation) {
    Json dimensions = json_get(explanation, "dimensions"), pinned = json_get(explanation, "pinned");
    if (!json_count(dimensions) && !json_count(pinned))
        return;
    print_free_tensors(arena, json_get(explanation, "inputs"), "input");
    print_free_tensors(arena, json_get(explanation, "outputs"), "output");
    JSON_EACH(dimension, dimensions)
        printf("%s is free from %lld to %lld, typically %lld; the figures are for %lld\n",
               styled(arena, BOLD, string_at(dimension, "name")), (long long)integer_at(dimension, "low"),
               (long long)integer_at(dimension, "high"), (long long)integer_at(dimension, "typical"),
               (long long)integer_at(dimension, "value"));
    print_guards(arena, json_get(explanation, "guards"));
    JSON_EACH(pin, pinned)
        printf("%s by %s: %s\n", styled(arena, YELLOW, "pinned"),
               has(pin, "node") ? printable(arena, string_at(pin, "node")) : "the planner",
               printable(arena, string_at(pin, "condition")));
    puts("");
}

static void print_step(Arena *arena, Json step) {
    printf("%*s%s%s", 2 + 2 * (int)integer_at(step, "depth"), "", has(step, "else") ? "else: " : "",
           string_at(step, "kind"));
    if (has(step, "node"))
        printf(" %s", styled(arena, CYAN, string_at(step, "node")));
    long long count = has(step, "kernels") ? integer_at(step, "kernels") : 0;
    long long first = count ? integer_at(step, "first_kernel") : 0;
    if (count == 1)
        printf(" kernel %lld", first);
    else if (count)
        printf(" kernels %lld to %lld", first, first + count - 1);
    else if (has(step, "kernels"))
        fputs(" no kernel", stdout);
    putchar('\n');
}

static void print_steps(Arena *arena, Json explanation) {
    if (!has(explanation, "steps"))
        return;
    puts(styled(arena, BOLD, "steps of the host"));
    JSON_EACH(step, json_get(explanation, "steps"))
        print_step(arena, step);
    puts("");
}

void print_totals(Arena *arena, Json explanation) {
    print_steps(arena, explanation);
    print_free_axes(arena, explanation);
    const char *device = has(explanation, "device") ? string_at(explanation, "device") : "no device";
    printf("%s: %s, %s schedule, %s%s%s, %s\n", styled(arena, BOLD, string_at(explanation, "model")),
           count_text(arena, json_count(json_get(explanation, "nodes")), "node", "nodes"),
           printable(arena, string_at(explanation, "target")), string_at(explanation, "precision"),
           bool_at(explanation, "exact") ? ", exact" : "", bool_at(explanation, "tuned") ? ", tuned" : "",
           bool_at(explanation, "plan_known")
               ? arena_format(arena, "planned for %s", printable(arena, device))
               : "as the bundle stores it");
    Grid grid = {.arena = arena, .align = "lrrr"};
    grid_headings(&grid, arena_format(arena, "|unfused|fusion %s|change", string_at(explanation, "fusion")));
    add_total(&grid, explanation, "launches", "launches", NULL);
    add_total(&grid, explanation, "distinct kernels", "distinct_kernels", NULL);
    add_total(&grid, explanation, "work", "flops", "FLOP");
    if (bool_at(explanation, "plan_known"))
        add_total(&grid, explanation, "memory traffic", "bytes", "B");
    add_total(&grid, explanation, "peak memory", "peak_bytes", "B");
    add_total(&grid, explanation, "weights", "weight_bytes", "B");
    grid_print(&grid);
}

/* ---- Graphviz */

/* For the inside of a quoted label, where Graphviz obeys backslashes and HTML's entities. */
static const char *dot_text(Arena *arena, const char *name) {
    Text text = {.arena = arena};
    for (const char *at = printable(arena, name); *at; at++) {
        if (*at == '"' || *at == '\\')
            text_add(&text, "\\");
        text_append(&text, at, 1);
        if (*at == '&')
            text_add(&text, "amp;");
    }
    return text_string(&text);
}

static void print_dot_node(Arena *arena, Json node, int index, const char *attributes) {
    printf("n%d [label=\"%s\\n%s\"%s];\n", index, dot_text(arena, string_at(node, "op")),
           dot_text(arena, string_at(node, "label")), attributes);
}

/* For each node, the last kernel that has it, counting from 1; or 0. */
static const int *find_homes(Arena *arena, Json explanation, int node_count) {
    int *home = NEW_N(arena, int, node_count), number = 0;
    JSON_EACH(kernel, json_get(explanation, "kernels")) {
        number++;
        JSON_EACH(place, json_get(kernel, "nodes"))
            home[json_integer(place, 0, node_count - 1)] = number;
    }
    return home;
}

/* A node that is in several kernels is drawn in its home, and only named in the others. */
static void print_clusters(Arena *arena, Json explanation, const JsonList *nodes, const int *home) {
    int number = 0;
    JSON_EACH(kernel, json_get(explanation, "kernels")) {
        printf("  subgraph cluster_%d {\n    label=\"kernel %d\\n%s\"; style=\"filled,rounded\"; "
               "color=\"/set312/%d\";\n",
               number, number, dot_text(arena, rules_text(arena, kernel)), number % 12 + 1);
        number++;
        JSON_EACH(place, json_get(kernel, "nodes")) {
            int index = (int)json_integer(place, 0, nodes->count - 1);
            if (home[index] != number) {
                printf("    again%d_%d [label=\"also %s\", style=\"dashed,rounded\"];\n", number, index,
                       dot_text(arena, string_at(nodes->items[index], "label")));
                continue;
            }
            fputs("    ", stdout);
            print_dot_node(arena, nodes->items[index], index, "");
        }
        puts("  }");
    }
}

void print_dot(Arena *arena, Json explanation) {
    JsonList nodes = items_at(arena, explanation, "nodes");
    printf("digraph \"%s\" {\n  fontname=Helvetica; labeljust=l;\n"
           "  node [shape=box, style=\"filled,rounded\", fillcolor=white, fontname=Helvetica];\n",
           dot_text(arena, string_at(explanation, "model")));
    const int *home = find_homes(arena, explanation, nodes.count);
    print_clusters(arena, explanation, &nodes, home);
    for (int i = 0; i < nodes.count; i++) {
        if (!home[i]) {
            fputs("  ", stdout);
            print_dot_node(arena, nodes.items[i], i, ", color=gray, fontcolor=gray");
        }
        JSON_EACH(place, json_get(nodes.items[i], "from")) {
            int from = (int)json_integer(place, 0, nodes.count - 1);
            bool crosses = home[from] && home[i] && home[from] != home[i];
            printf("  n%d -> n%d%s;\n", from, i, crosses ? " [penwidth=2]" : " [color=gray40]");
        }
    }
    puts("}");
}
