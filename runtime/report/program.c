#include "runtime/report/program.h"

#include <string.h>

#include "base/json_writer.h"
#include "runtime/report/plan.h"
#include "runtime/report/profile.h"
#include "runtime/report/shapes.h"
#include "runtime/report/verify.h"

typedef struct Part {
    const Segment *segment; /* NULL if it has no report. */
    Arena *arena;
    Json json;
    int64_t calls;
} Part;

void parts_put(Parts *parts, const Visit *visit, const char *json) {
    while (parts->items.count <= visit->segment->index)
        PUSH(parts->arena, parts->items, (Part){.arena = arena_child(parts->arena)});
    Part *part = &parts->items.items[visit->segment->index];
    arena_release(part->arena);
    Bytes bytes = {(const unsigned char *)arena_string(part->arena, json), strlen(json)};
    *part = (Part){visit->segment, part->arena, json_parse(part->arena, "a report", bytes), visit->calls + 1};
}

/* ---- Joining */

#define EACH_PART(part, parts)                                                                               \
    EACH(const Part, part, (parts)->items)                                                                   \
        if ((part)->segment)

static bool is_among(const char *keys, const char *key) {
    const char *at = strstr(keys, key);
    while (at && (at[-1] != ' ' || at[strlen(key)] != ' '))
        at = strstr(at + 1, key);
    return at;
}

static int kernel_count(const Part *part) {
    Json kernels = json_find(part->json, "kernels");
    return kernels.item ? json_count(kernels) : 0;
}

/* `first` and `start_ms` are the kernels and the time before its part. */
static void put_item(JsonWriter *out, const Part *part, Json item, int first, double start_ms) {
    json_open_object(out, NULL, json_find(item, "stages").item ? JSON_LINES : JSON_ONE_LINE);
    JSON_MEMBERS(member, item) {
        const char *key = json_key(member);
        if (is_among(" index from to ", key) && json_kind(member) == JSON_NUMBER && json_real(member) >= 0) {
            json_put_integer(out, key, first + json_integer(member, 0, INT32_MAX));
        } else if (strcmp(key, "start_ms") == 0) {
            json_put_real(out, key, start_ms + json_real(member));
        } else if (strcmp(key, "nodes") == 0) {
            json_open_array(out, key, JSON_ONE_LINE);
            JSON_EACH(node, member)
                json_put_integer(out, NULL, part->segment->origins.items[json_integer(node, 0, INT32_MAX)]);
            json_close_array(out);
        } else {
            json_put_raw(out, key, json_text(out->text->arena, member));
        }
    }
    json_close_object(out);
}

static void join_lists(JsonWriter *out, const Parts *parts, const char *key) {
    Table seen = {.arena = parts->arena};
    int first = 0;
    double start_ms = 0;
    json_open_array(out, key, JSON_LINES);
    EACH_PART(part, parts) {
        JSON_EACH(item, json_get(part->json, key)) {
            const char *name = strcmp(key, "dimensions") == 0 ? json_string(json_get(item, "name")) : NULL;
            if (!name || !table_get_name(&seen, name))
                put_item(out, part, item, first, start_ms);
            if (name)
                table_put_name(&seen, name, name);
        }
        first += kernel_count(part);
        start_ms += json_find(part->json, "span_ms").item ? json_real(json_get(part->json, "span_ms")) : 0;
    }
    json_close_array(out);
}

static int64_t distinct_kernels(const Parts *parts) {
    Table seen = {.arena = parts->arena};
    EACH_PART(part, parts)
        JSON_EACH(kernel, json_get(part->json, "kernels"))
            table_put_name(&seen, json_string(json_get(kernel, "name")), part);
    return (int64_t)seen.count;
}

static void join_member(JsonWriter *out, const Parts *parts, Json member) {
    const char *key = json_key(member);
    bool is_sum =
        is_among(" launches flops bytes weight_bytes peak_bytes upload_ms compute_ms span_ms download_ms "
                 "seconds trials tried rejected untried before_ms after_ms ",
                 key);
    double sum = 0;
    int first = 0;
    EACH_PART(part, parts) {
        Json own = json_get(part->json, key);
        bool is_number = json_kind(own) == JSON_NUMBER;
        if (is_number && is_among(" first_wrong first_overflow ", key)) {
            json_put_integer(out, key, first + json_integer(own, 0, INT32_MAX));
            return;
        }
        if ((is_among(" ok tuned undone ", key) && json_bool(own) != (strcmp(key, "ok") == 0)) ||
            (is_among(" tolerance ", key) && json_real(own) > json_real(member)) ||
            (is_among(" prelude ", key) && strlen(json_string(own)) > strlen(json_string(member))))
            member = own;
        sum += is_number ? json_real(own) : 0;
        first += kernel_count(part);
    }
    if (json_kind(member) == JSON_ARRAY)
        join_lists(out, parts, key);
    else if (strcmp(key, "distinct_kernels") == 0)
        json_put_integer(out, key, distinct_kernels(parts));
    else if (is_sum && sum < 0x1p53 && sum == (double)(int64_t)sum)
        json_put_integer(out, key, (int64_t)sum);
    else if (is_sum)
        json_put_real(out, key, sum);
    else
        json_put_raw(out, key, json_text(out->text->arena, member));
}

/* Opens the report. `skipped` has keys between spaces. */
static void join_members(JsonWriter *out, const Parts *parts, const char *skipped) {
    json_open_object(out, NULL, JSON_LINES);
    EACH_PART(part, parts) {
        JSON_MEMBERS(member, part->json)
            if (!is_among(skipped, json_key(member)))
                join_member(out, parts, member);
        return;
    }
    fail(STATUS_BAD_INPUT, "%s", last_error()); /* An assumed value has stopped the first segment. */
}

const char *parts_join(const Parts *parts) {
    JsonWriter *out = &(JsonWriter){.text = &(Text){.arena = parts->arena}};
    join_members(out, parts, " ");
    json_close_object(out);
    return text_string(out->text);
}

/* ---- The plan */

typedef struct Account {
    Parts parts;
    bool with_source;
    const char *stop;
} Account;

static void visit_plan(void *user, const Visit *visit) {
    Account *account = user;
    Arena *scratch = arena_child(account->parts.arena);
    parts_put(&account->parts, visit,
              visit->runner ? report_plan(scratch, visit->runner, account->with_source)
                            : report_planned(scratch, visit->planned, NULL, account->with_source));
    arena_release(scratch);
}

static void put_ports(JsonWriter *out, Flow *flow, const Job *job, bool are_outputs) {
    const int *values = are_outputs ? job->outputs.items : job->model->inputs.items;
    for (int port = 0; port < (are_outputs ? job->outputs.count : job->model->inputs.count); port++) {
        const char *names[MAX_RANK] = {0};
        Tensor tensor = flow_port(flow, are_outputs, port, names);
        if (job->needed[values[port]])
            put_tensor(out, job->model->values.items[values[port]].name, &tensor, names);
    }
}

static void put_steps(JsonWriter *out, const Parts *parts, const Block *block, int depth, bool is_else,
                      int *first) {
    static const char *const kinds[] = {"call", "evaluate", "count", "join", "branch", "loop"};
    EACH(const Step, step, block->steps) {
        const ModelNode *node = step->node;
        json_open_object(out, NULL, JSON_ONE_LINE);
        json_put_string(out, "kind", kinds[step->kind]);
        json_put_integer(out, "depth", depth);
        if (is_else)
            json_put_bool(out, "else", true);
        if (node)
            json_put_string(out, "node",
                            node->name ? node->name
                                       : arena_format(parts->arena, "%s#%d", node->op, node->position));
        if (step->kind == STEP_CALL) {
            const Part *part =
                step->segment->index < parts->items.count ? &parts->items.items[step->segment->index] : NULL;
            int count = part && part->segment ? kernel_count(part) : 0;
            json_put_integer(out, "first_kernel", *first);
            json_put_integer(out, "kernels", count);
            json_put_integer(out, "calls", part ? part->calls : 0);
            *first += count;
        }
        json_close_object(out);
        for (int side = 0; step->blocks && side <= (step->kind == STEP_BRANCH); side++)
            put_steps(out, parts, &step->blocks[side], depth + 1, side, first);
    }
}

static const char *program_json(const Account *account, Flow *flow, const Job *job, bool has_run) {
    Arena *arena = account->parts.arena;
    JsonWriter *out = &(JsonWriter){.text = &(Text){.arena = arena}};
    join_members(out, &account->parts, " note inputs outputs ");
    json_put_string(out, "note",
                    arena_format(arena, "The host runs this model in steps. %s%s%s",
                                 has_run ? "These are the kernels of its latest run, each listed once."
                                         : "Counts and values that only a run can tell are assumed.",
                                 account->stop ? " Later steps could not be planned with them: " : "",
                                 account->stop ? account->stop : ""));
    json_open_array(out, "inputs", JSON_LINES);
    put_ports(out, flow, job, false);
    json_close_array(out);
    json_open_array(out, "outputs", JSON_LINES);
    if (!account->stop)
        put_ports(out, flow, job, true);
    json_close_array(out);
    json_open_array(out, "steps", JSON_LINES);
    put_steps(out, &account->parts, &flow_program(flow)->main, 0, false, &(int){0});
    json_close_array(out);
    json_close_object(out);
    return text_string(out->text);
}

/* NULL if the job is one plan. */
static const char *dry_json(Arena *arena, const Job *job, const Options *options, const Tensor *inputs,
                            bool with_source) {
    Account account = {{arena}, with_source};
    Flow *flow =
        flow_plan(arena, job, options, inputs, (Pass){PASS_DRY, visit_plan, NULL, &account}, &account.stop);
    return flow ? program_json(&account, flow, job, false) : NULL;
}

const char *report_program_plan(Arena *arena, clf_runner *runner, bool with_source) {
    Account account = {{arena}, with_source};
    if (flow_revisit(runner->flow, (Pass){.visit = visit_plan, .user = &account}))
        return program_json(&account, runner->flow, &runner->job, true);
    return dry_json(arena, &runner->job, &runner->options, runner_input_tensors(runner, arena), with_source);
}

typedef struct Question {
    Arena *arena;
    Job job;
    const Bundle *bundle;
    const Options *options;
    const Tensor *inputs;
    bool with_source;
    const char *answer;
} Question;

static void answer(void *user) {
    Question *asked = user;
    if (!asked->bundle || asked->job.hosted->count)
        asked->answer =
            dry_json(asked->arena, &asked->job, asked->options, asked->inputs, asked->with_source);
    if (!asked->answer)
        asked->answer = report_for_job(asked->arena, &asked->job, asked->bundle, asked->options,
                                       asked->inputs, asked->with_source);
}

const char *report_for_target(Arena *arena, const Model *model, const Bundle *bundle, const Options *options,
                              const DeviceFacts *facts, const Tensor *inputs, bool with_source) {
    Question asked = {arena, job_create(arena, model, options, facts), bundle, options, inputs, with_source};
    if (bundle && bundle->is_host_program) {
        asked.job.options.tuning = &bundle->tuning;
        asked.job.is_bundled_program = true;
        asked.bundle = NULL;
    }
    job_attempt(&asked.job, (Closure){answer, &asked});
    return asked.answer;
}

/* ---- Reports that run */

static void visit_profile(void *user, const Visit *visit) {
    Parts *parts = user;
    Arena *scratch = arena_child(parts->arena);
    parts_put(parts, visit, report_profile(scratch, visit->runner));
    arena_release(scratch);
}

const char *report_program_profile(Arena *arena, clf_runner *runner) {
    Parts parts = {arena};
    flow_pass(runner->flow, (Pass){PASS_TRIAL, visit_profile, NULL, &parts});
    return parts_join(&parts);
}

/* A loop's segments are checked in its first iterations, and then at each power of two. The first fault
 * stays. */
static void visit_verify(void *user, const Visit *visit) {
    Parts *parts = user;
    if (visit->calls & (visit->calls - 1) ||
        (visit->calls && !json_bool(json_get(parts->items.items[visit->segment->index].json, "ok"))))
        return;
    Arena *scratch = arena_child(parts->arena);
    parts_put(parts, visit, report_verify(scratch, visit->runner));
    arena_release(scratch);
}

const char *report_program_verify(Arena *arena, clf_runner *runner) {
    Parts parts = {arena};
    flow_pass(runner->flow, (Pass){PASS_TRIAL, visit_verify, NULL, &parts});
    return parts_join(&parts);
}
