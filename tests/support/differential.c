/* Samples: loading them, planning them, and judging their answers. */
#include "tests/support/differential.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fusion/eval/evaluate.h"
#include "graph_json/load.h"
#include "graph_json/random.h"
#include "runtime/device/find_matrix_unit.h"
#include "runtime/device/target.h"
#include "runtime/exec/explanation.h"
#include "tests/support/fixture.h"
#include "tests/support/node_cases.h"

/* Of an element's size plus the typical size in its tensor. */
#define FLOAT_TOLERANCE 5e-5
#define HALF_TOLERANCE 5e-3

const char *const level_names[3] = {[LEVEL_NONE] = "none", [LEVEL_AUTO] = "auto", [LEVEL_MAX] = "max"};

int64_t number_from_environment(const char *name, int64_t otherwise) {
    const char *text = getenv(name);
    return text ? strtoll(text, NULL, 10) : otherwise;
}

/* ---- Loading */

static Json member(Json object, const char *key) {
    return object.item ? json_find(object, key) : object;
}

static double real_or(Json json, double otherwise) {
    return json.item ? json_real(json) : otherwise;
}

static void fill_input(Json wanted, uint64_t seed, DType dtype, void *data, int64_t count) {
    if (json_kind(wanted) == JSON_ARRAY) {
        Json next = json_first(wanted, JSON_ARRAY);
        for (int64_t at = 0; at < count; at++) {
            if (dtype_is_float(dtype))
                element_set_real(dtype, data, at, json_real(next));
            else
                element_set_integer(dtype, data, at, json_integer(next, INT64_MIN, INT64_MAX));
            next = json_next(next).item ? json_next(next) : json_first(wanted, JSON_ARRAY);
        }
        return;
    }
    double low = real_or(member(wanted, "low"), dtype == U8 || dtype == BOOL ? 0 : -2);
    double high = real_or(member(wanted, "high"), dtype == U8 ? 256 : 2);
    if (dtype_is_float(dtype))
        random_reals(dtype, data, count, seed, low, high);
    else
        random_integers(dtype, data, count, seed, (int64_t)low, (int64_t)high);
}

static const Tensor *inputs_with(Arena *arena, const Sample *sample, Json by_name, int64_t free_extent) {
    const Model *model = sample->model;
    Tensor *inputs = NEW_N(arena, Tensor, model->inputs.count);
    for (int i = 0; i < model->inputs.count; i++) {
        const Value *value = &model->values.items[model->inputs.items[i]];
        Tensor *input = &inputs[i];
        *input = (Tensor){value->declared->dtype, value->declared->shape};
        for (int axis = 0; axis < input->shape.rank; axis++)
            if (input->shape.dims[axis] == UNKNOWN_DIM)
                input->shape.dims[axis] =
                    by_name.item
                        ? json_integer(json_get(by_name, value->declared->dim_names[axis]), 0, INT32_MAX)
                        : free_extent;
        void *data = arena_alloc(arena, tensor_bytes(input), 1);
        fill_input(member(json_find(sample->metadata, "inputs"), value->name), random_bits(1, (uint64_t)i),
                   input->dtype, data, shape_count(&input->shape));
        input->data = data;
    }
    return inputs;
}

const Tensor *sample_inputs(Arena *arena, const Sample *sample, int64_t free_extent) {
    return inputs_with(arena, sample, (Json){0}, free_extent);
}

const Tensor *sample_inputs_in_turn(Arena *arena, const Sample *sample, int turn) {
    Json extents = sample->extents[turn];
    if (json_kind(extents) == JSON_OBJECT)
        return inputs_with(arena, sample, extents, 0);
    return sample_inputs(arena, sample, extents.item ? json_integer(extents, 0, INT32_MAX) : 0);
}

static Bytes give_bytes(void *user, Arena *arena, const char *path) {
    (void)arena;
    (void)path;
    return *(const Bytes *)user;
}

static Sample sample_of(Arena *arena, const char *path, Bytes bytes) {
    static const char *const keys[] = {"about",  "launches", "uses",  "inputs",    "extents",
                                       "device", "options",  "fails", "magnitude", NULL};
    Sample sample = {model_load(arena, path, &(FileSource){give_bytes, &bytes}),
                     json_get(json_parse(arena, path, bytes), "metadata")};
    json_check_keys(sample.metadata, keys);
    JSON_EACH(extent, json_find(sample.metadata, "extents")) {
        REQUIRE(sample.extent_count < MOST_EXTENTS);
        sample.extents[sample.extent_count++] = extent;
    }
    sample.extent_count += !sample.extent_count;
    sample.inputs = sample_inputs_in_turn(arena, &sample, 0);
    return sample;
}

Sample sample_load(Arena *arena, const char *path) {
    return sample_of(arena, path, file_map(arena, path));
}

Sample sample_parse(Arena *arena, const char *name, const char *json) {
    return sample_of(arena, name, (Bytes){(const unsigned char *)json, strlen(json)});
}

/* ---- A cmocka test for each file */

static void (*graph_test)(Arena *, const Sample *);
static const char *graph_path;

static void load_and_test(Arena *arena) {
    Sample sample = sample_load(arena, graph_path);
    graph_test(arena, &sample);
}

static void test_graph(void **state) {
    graph_path = *state;
    run_with_arena(load_and_test);
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const struct CMUnitTest *)a)->name, ((const struct CMUnitTest *)b)->name);
}

static int run_graphs(Arena *arena, const char *group) {
    const char *folder = CLF_SOURCE_DIR "/tests/graphs", *only = getenv("CLF_GRAPH");
    ARRAY(struct CMUnitTest) tests = {0};
    FileList files = list_files(arena, folder);
    EACH(FileEntry, file, files)
        if (strstr(file->name, ".json") && (!only || strstr(file->name, only)))
            PUSH(arena, tests,
                 (struct CMUnitTest){file->name, test_graph,
                                     .initial_state = path_join(arena, folder, file->name)});
    if (!tests.count && only && file_exists(only))
        PUSH(arena, tests, (struct CMUnitTest){only, test_graph, .initial_state = arena_string(arena, only)});
    if (!tests.count)
        fail(STATUS_BAD_INPUT, "%s has no such graph", folder);
    qsort(tests.items, (size_t)tests.count, sizeof *tests.items, by_name);
    return _cmocka_run_group_tests(group, tests.items, (size_t)tests.count, NULL, NULL);
}

int each_graph(const char *group, void (*test)(Arena *, const Sample *)) {
    Arena arena = {0};
    static int failed;
    Status status;
    graph_test = test;
    CATCH(status, failed = run_graphs(&arena, group));
    arena_release(&arena);
    if (status != STATUS_OK)
        print_error("%s\n", last_error());
    return status == STATUS_OK ? failed : 1;
}

/* ---- Planning */

static void override_fact(Arena *arena, DeviceFacts *facts, Json value, const DeviceFacts *device) {
    if (strcmp(json_key(value), "matrix_unit") == 0) {
        facts->matrix_unit = read_matrix_unit(arena, value);
        return;
    }
    if (strcmp(json_key(value), "flops_per_second") == 0) {
        facts->flops_per_second = (double)json_integer(value, 1, (int64_t)1 << 50);
        return;
    }
    const FactField *field = fact_fields;
    while (field->key && strcmp(field->key, json_key(value)) != 0)
        field++;
    if (!field->key)
        json_fail(value, "a device has no such fact");
    int64_t wanted = field->is_flag ? json_bool(value) : json_integer(value, field->least, field->most);
    if (device && field->is_limit && wanted > fact_value(device, field))
        return;
    void *place = (char *)facts + field->offset;
    if (field->is_flag)
        *(bool *)place = wanted;
    else
        *(int64_t *)place = wanted;
}

static const Table *random_tuning(Arena *arena, const Sample *sample, const Job *job, uint64_t tuning_seed) {
    Table *tuning = NEW(arena, Table);
    tuning->arena = arena;
    const Plan *plan = job_plan(arena, job, sample->inputs)->plan;
    for (int i = 0; i < plan->decisions.count; i++) {
        const Decision *decision = &plan->decisions.items[i];
        uint64_t taken = random_bits(tuning_seed, (uint64_t)i) % (uint64_t)decision->count;
        table_put_name(tuning, decision->key, decision->alternatives[taken]);
    }
    return tuning;
}

/* A list sets the option once for each of its values. */
static void set_option(Arena *arena, Options *options, Json option) {
    if (json_kind(option) != JSON_ARRAY) {
        options_set(arena, options, json_key(option), json_string(option));
        return;
    }
    JSON_EACH(value, option)
        options_set(arena, options, json_key(option), json_string(value));
}

Job sample_job(Arena *arena, const Sample *sample, const Setting *setting, const DeviceFacts *device) {
    Options options = {.disable_rule = setting->disabled};
    options_set(arena, &options, "fusion", setting->level);
    JSON_MEMBERS(option, json_find(sample->metadata, "options"))
        set_option(arena, &options, option);
    DeviceFacts facts = target_facts(arena, setting->target, device);
    JSON_MEMBERS(fact, json_find(sample->metadata, "device"))
        override_fact(arena, &facts, fact, device);
    Job job = job_create(arena, sample->model, &options, &facts);
    if (setting->tuning_seed)
        job.options.tuning = random_tuning(arena, sample, &job, setting->tuning_seed);
    return job;
}

static void require_within(const char *what, int64_t used, int64_t limit) {
    if (used > limit)
        fail(STATUS_UNSUPPORTED, "a kernel takes %lld %s, and the target has %lld", (long long)used, what,
             (long long)limit);
}

const Planned *sample_plan(Arena *arena, const Sample *sample, const Setting *setting) {
    Job job = sample_job(arena, sample, setting, NULL);
    const Planned *planned = job_plan(arena, arena_copy(arena, &job, sizeof job), sample->inputs);
    const Executable *executable = planned->executable;
    executable_sizes(arena, executable, sample->inputs);
    const DeviceFacts *facts = &job.options.device;
    Explainer *explainer = explainer_create(arena, planned);
    for (int i = 0; i < executable->launches.count; i++) {
        const Launch *launch = &executable->launches.items[i];
        require_within("bytes of arguments", launch->arguments.count * facts->pointer_bytes,
                       facts->argument_bytes);
        require_within("work-items", launch->local_size, facts->work_group_size);
        require_within("bytes of local memory",
                       explain_kernel(explainer, planned->plan->kernels.items[i]).local_bytes,
                       facts->local_bytes);
    }
    return planned;
}

static bool code_uses(Arena *arena, const GroupCode *code, const char *feature) {
    EACH(TemplateConstant, constant, code->constants)
        if (strcmp(arena_format(arena, "%s=%s", constant->name, extent_text(arena, constant->value)),
                   feature) == 0)
            return true;
    if (code->subroutine &&
        strcmp(arena_format(arena, "%s.cl", code->subroutine->template_name), feature) == 0)
        return true;
    return code->template_name && strcmp(arena_format(arena, "%s.cl", code->template_name), feature) == 0;
}

bool plan_uses(Arena *arena, const Plan *plan, const char *feature) {
    RuleSet rule = strpbrk(feature, ".=") ? 0 : rules_parse(arena, feature);
    EACH(Kernel *, kernel, plan->kernels) {
        if (rule & RULE_BIT(RULE_PACK) && (*kernel)->chains.count > 1)
            return true;
        EACH_INSTANCE(instance, *kernel)
        if (rule ? instance_rules(instance) & rule : code_uses(arena, instance->code, feature))
            return true;
    }
    return false;
}

/* ---- Answers */

const Tensor *sample_reference(Arena *arena, const Sample *sample) {
    const Model *model = sample->model;
    int count = model->outputs.count;
    Lowered lowered = lower_model(arena, &(LowerRequest){model, sample->inputs, model->outputs.items, count});
    ARRAY(Given) given = {0};
    for (int i = 0; i < model->inputs.count; i++) {
        const Prim *prim = lowered.values[model->inputs.items[i]];
        if (prim && prim->kind == PRIM_INPUT)
            PUSH(arena, given, (Given){prim, sample->inputs[i]});
    }
    const Prim **roots = NEW_N(arena, const Prim *, count);
    for (int i = 0; i < count; i++)
        roots[i] = without_padding(arena, &lowered, model->outputs.items[i], given.items, given.count);
    Tensor *results = NEW_N(arena, Tensor, count);
    evaluate(arena, roots, count, given.items, given.count, results);
    return results;
}

/* The root mean square, without what only masks. */
static double typical_size(const Tensor *tensor) {
    double squares = 0, count = 0;
    for (int64_t at = shape_count(&tensor->shape) - 1; at >= 0; at--) {
        double value = element_real(tensor->dtype, tensor->data, at);
        squares += fabs(value) < 1e30 ? value * value : 0;
        count += fabs(value) < 1e30;
    }
    return count ? sqrt(squares / count) : 0;
}

static double tolerance_for(const Sample *sample) {
    Json precision = member(json_find(sample->metadata, "options"), "precision");
    bool has_halves = precision.item && strcmp(json_string(precision), "f16") == 0;
    EACH(int, input, sample->model->inputs)
        has_halves |= sample->model->values.items[*input].declared->dtype == F16;
    return has_halves ? HALF_TOLERANCE : FLOAT_TOLERANCE;
}

static bool agrees(const Tensor *got, const Tensor *expected, int64_t at, double tolerance, double size) {
    if (!dtype_is_float(got->dtype))
        return element_integer(got->dtype, got->data, at) ==
               element_integer(expected->dtype, expected->data, at);
    double rounded = 0; /* Holds an element of any float dtype. */
    element_set_real(got->dtype, &rounded, 0, element_real(expected->dtype, expected->data, at));
    double a = element_real(got->dtype, got->data, at), b = element_real(got->dtype, &rounded, 0);
    return isfinite(b) ? fabs(a - b) <= tolerance * (fabs(b) + size) : a == b || (isnan(a) && isnan(b));
}

void sample_compare(const Sample *sample, const char *label, const Tensor *got, const Tensor *expected) {
    const Model *model = sample->model;
    double tolerance = tolerance_for(sample);
    for (int i = 0; i < model->outputs.count; i++, got++, expected++) {
        const char *name = model->values.items[model->outputs.items[i]].name;
        bool alike = got->dtype == expected->dtype || (dtype_is_float(got->dtype) && expected->dtype == F64);
        if (!alike || !shape_equal(&got->shape, &expected->shape))
            fail(STATUS_DEVICE_FAILED, "%s: \"%s\" has the wrong shape or dtype", label, name);
        double size = fmax(typical_size(expected), real_or(json_find(sample->metadata, "magnitude"), 0));
        for (int64_t at = 0, count = shape_count(&got->shape); at < count; at++)
            if (!agrees(got, expected, at, tolerance, size))
                fail(STATUS_DEVICE_FAILED, "%s: element %lld of \"%s\" is %.9g, not %.9g", label,
                     (long long)at, name, element_real(got->dtype, got->data, at),
                     element_real(expected->dtype, expected->data, at));
    }
}
