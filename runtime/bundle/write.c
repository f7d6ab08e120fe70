#include "runtime/bundle/write.h"

#include <string.h>

#include "base/integers.h"
#include "base/json_writer.h"
#include "fusion/target/kinds.h"
#include "graph_json/hints.h"
#include "runtime/bundle/boards.h"
#include "runtime/bundle/extents.h"
#include "runtime/bundle/source.h"
#include "runtime/device/target.h"
#include "runtime/exec/execution.h"
#include "runtime/exec/explanation.h"
#include "runtime/exec/tuning_file.h"
#include "runtime/program/dot_self_test.h"
#include "runtime/program/matrix_self_test.h"

enum { WEIGHT_ALIGNMENT = 64 };

typedef struct Writer {
    Arena *arena;
    const Export *export;
    const Planned *planned;
    Executable executable;
    const int64_t *sizes;        /* For the request that it was planned for. */
    ARRAY(KernelSource) kernels; /* Each once. */
    Bytes binary;

    FileSet files;
    JsonWriter out; /* The manifest. */
    FileWriter *weights;
    int64_t weight_bytes;
} Writer;

/* ---- Planning */

/* The part of a model that a job needs, with the job's outputs as its own. */
static Model needed_part(Arena *arena, const Job *job) {
    const Model *model = job->model;
    Model part = {model->path, model->name, model->opset,
                  .metadata = {model->metadata.items, model->metadata.count}};
    for (int i = 0; i < model->values.count; i++) {
        Value value = model->values.items[i];
        if (!job->needed[i])
            value = (Value){value.name, value.kind, .declared = value.declared};
        PUSH(arena, part.values, value);
    }
    EACH(int, input, model->inputs)
        if (!model->values.items[*input].unsupported)
            PUSH(arena, part.inputs, *input);
    EACH(ModelNode, node, model->nodes) {
        bool is_needed = false;
        EACH(int, output, node->outputs)
            is_needed |= *output != NO_VALUE && job->needed[*output];
        if (is_needed)
            PUSH(arena, part.nodes, *node);
    }
    EACH(int, output, job->outputs)
        PUSH(arena, part.outputs, *output);
    part.hints = hints_for_part(arena, &part, job->hints);
    return part;
}

static void list_kernels(Writer *writer) {
    Table seen = {.arena = writer->arena};
    writer->kernels.count = 0;
    EACH(Launch, launch, writer->executable.launches) {
        if (!table_get_name(&seen, launch->kernel.name))
            PUSH(writer->arena, writer->kernels, launch->kernel);
        table_put_name(&seen, launch->kernel.name, launch);
    }
}

/* Compiles, and loads the binary as a runner will. Gives execution_group_limit(). */
static int64_t compile_kernels(Writer *writer, clf_context *context) {
    KernelRequest request = {writer->executable.prelude, writer->kernels.items, writer->kernels.count,
                             writer->executable.exact};
    choose_dot_instruction(context, &request, true);
    writer->binary = programs_binary(context->programs, writer->arena, &request);
    Arena *scratch = arena_child(writer->arena);
    int64_t limit = execution_group_limit(execution_create(
        scratch, context,
        &(ExecutionRequest){&writer->executable, writer->planned->inputs, .binary = writer->binary}));
    arena_release(scratch);
    return limit;
}

void export_check(const Export *export) {
    const clf_context *context = export->context;
    if (export->options->gemm == GEMM_OPTION_CLBLAST)
        fail(STATUS_UNSUPPORTED, "a bundle holds only clfuse's own kernels, so gemm cannot be clblast");
    if (context && context->peers.count)
        fail(STATUS_BAD_INPUT, "a bundle is made for one device, and several were named");
    if (export->options->state)
        fail(
            STATUS_UNSUPPORTED,
            "a bundle's kernels keep no state; give the option state when it is run, and it is planned anew");
}

static void plan(Writer *writer) {
    const Export *export = writer->export;
    clf_context *context = export->context;
    Options options = *export->options;
    options.gemm = GEMM_OPTION_TEMPLATE;
    DeviceFacts facts =
        context ? tested_facts(context, &options) : target_facts(writer->arena, options.target, NULL);
    Job *job = NEW(writer->arena, Job);
    *job = job_create(writer->arena, export->model, &options, &facts);
    job_serve_whole_ranges(job);
    job->hosted = export->hosted;
    TuningFile file = context ? tuning_file_for(writer->arena, &options, context) : (TuningFile){0};
    if (context)
        job->options.tuning = tuning_table(writer->arena, tuning_read(writer->arena, &file));
    for (;;) {
        writer->planned = job_plan(writer->arena, job, export->inputs);
        writer->executable = bundle_executable(writer->arena, writer->planned);
        writer->sizes = executable_sizes(writer->arena, &writer->executable, writer->planned->inputs);
        list_kernels(writer);
        bool compiles = context && context->device->has_compiler && writer->kernels.count;
        int64_t limit = compiles ? compile_kernels(writer, context) : 0;
        if (!limit)
            break;
        job->options.device.work_group_size = limit;
    }
    tuning_warn_of_stale(writer->arena, &file, writer->planned->plan);
}

/* ---- The manifest, and the weights that it points into */

static void put_hash(JsonWriter *out, const char *key, Hash hash) {
    char text[HASH_TEXT_SIZE];
    json_put_string(out, key, hash_text(hash, text));
}

/* Appends to the weights, and puts the members that say where. */
static void put_data(Writer *writer, const void *data, size_t size) {
    static const char padding[WEIGHT_ALIGNMENT];
    int64_t offset = round_up(writer->weight_bytes, WEIGHT_ALIGNMENT);
    file_write(writer->weights, padding, (size_t)(offset - writer->weight_bytes));
    file_write(writer->weights, data, size);
    writer->weight_bytes = offset + (int64_t)size;
    json_put_integer(&writer->out, "offset", offset);
    put_hash(&writer->out, "hash", hash_bytes(data, size));
}

static void put_decisions(JsonWriter *out, const Plan *plan, Table *seen) {
    EACH(Decision, decision, plan->decisions) {
        if (decision->taken && !table_get_name(seen, decision->key)) {
            json_put_string(out, decision->key, decision->alternatives[decision->taken]);
            table_put_name(seen, decision->key, decision);
        }
    }
}

static void put_choices(Writer *writer) {
    const Options *options = writer->export->options;
    JsonWriter *out = &writer->out;
    json_open_object(out, "options", JSON_ONE_LINE);
    json_put_string(out, "fusion", option_choice_name("fusion", (int)options->fusion));
    json_put_string(out, "precision", option_choice_name("precision", (int)options->precision));
    json_put_string(out, "exact", option_choice_name("exact", options->exact));
    json_put_string(out, "disable_rule", options->disable_rule ? options->disable_rule : "");
    json_close_object(out);
    Table seen = {.arena = writer->arena};
    json_open_object(out, "tuning", JSON_LINES);
    if (writer->planned->plan)
        put_decisions(out, writer->planned->plan, &seen);
    EACH(const Planned *const, segment, writer->export->segments)
        put_decisions(out, (*segment)->plan, &seen);
    json_close_object(out);
}

static void put_facts(JsonWriter *out, const DeviceFacts *facts, bool only_limits) {
    if (facts->matrix_unit)
        json_put_string(out, "matrix_unit", matrix_unit_info(facts->matrix_unit)->name);
    for (const FactField *field = fact_fields; field->key; field++) {
        if (only_limits && !field->is_limit)
            continue;
        if (field->is_flag)
            json_put_bool(out, field->key, fact_value(facts, field) != 0);
        else
            json_put_integer(out, field->key, fact_value(facts, field));
    }
}

static DeviceFacts plan_needs(Writer *writer, const Plan *plan) {
    const DeviceFacts *facts = &plan->options.device;
    DeviceFacts needs = executable_needs(&writer->executable, writer->sizes, facts->pointer_bytes);
    needs.has_int64 = executable_uses_type(&writer->executable, "long");
    needs.has_fp64 = executable_uses_type(&writer->executable, "double");
    needs.has_fp16 = facts->has_fp16 && plan->options.half_storage;
    needs.has_half_denormals = facts->has_half_denormals && plan->options.half_storage;
    needs.matrix_unit = facts->emulates_matrix_unit ? MATRIX_NONE : plan_matrix_unit(plan);
    Explainer *explainer = explainer_create(writer->arena, writer->planned);
    EACH(Kernel *, kernel, plan->kernels)
        needs.local_bytes = max64(needs.local_bytes, explain_kernel(explainer, *kernel).local_bytes);
    return needs;
}

static void put_limits(Writer *writer) {
    const Plan *plan = writer->planned->plan;
    const DeviceFacts *facts = plan ? &plan->options.device : &writer->planned->job->options.device;
    DeviceFacts needs = plan ? plan_needs(writer, plan) : (DeviceFacts){0};
    JsonWriter *out = &writer->out;
    json_open_object(out, "planned_for", JSON_LINES);
    json_put_string(out, "family", target_kind_name(facts->kind));
    put_facts(out, facts, false);
    json_close_object(out);
    json_open_object(out, "needs", JSON_LINES);
    put_facts(out, &needs, true);
    json_close_object(out);
}

static void open_port(Writer *writer, int value, DType dtype) {
    json_open_object(&writer->out, NULL, JSON_ONE_LINE);
    json_put_string(&writer->out, "name", writer->export->model->values.items[value].name);
    json_put_string(&writer->out, "dtype", dtype_name(dtype));
}

static void put_input(Writer *writer, int value, const Tensor *tensor) {
    open_port(writer, value, tensor->dtype);
    json_put_integers(&writer->out, "shape", tensor->shape.dims, tensor->shape.rank);
    if (tensor->data)
        put_data(writer, tensor->data, tensor_bytes(tensor));
    json_close_object(&writer->out);
}

static void put_output(Writer *writer, int value, const SizedTensor *tensor) {
    open_port(writer, value, tensor->dtype);
    put_sizes(&writer->out, "shape", &writer->executable.program, tensor->dims, tensor->rank);
    json_close_object(&writer->out);
}

static void put_inputs(Writer *writer) {
    const Job *job = writer->planned->job;
    json_open_array(&writer->out, "inputs", JSON_LINES);
    for (int i = 0; i < job->model->inputs.count; i++)
        if (job->needed[job->model->inputs.items[i]])
            put_input(writer, job->model->inputs.items[i], &writer->planned->inputs[i]);
    json_close_array(&writer->out);
}

static void put_outputs(Writer *writer) {
    const Job *job = writer->planned->job;
    json_open_array(&writer->out, "outputs", JSON_LINES);
    for (int i = 0; i < job->outputs.count; i++)
        put_output(writer, job->outputs.items[i], &writer->executable.outputs.items[i]);
    json_close_array(&writer->out);
}

static void put_memory(Writer *writer, Arena *scratch, const Memory *memory) {
    const Model *model = writer->export->model;
    JsonWriter *out = &writer->out;
    json_open_object(out, NULL, JSON_ONE_LINE);
    json_put_string(out, "kind", memory_kind_names[memory->kind]);
    put_size(out, "bytes", &writer->executable.program, memory->bytes);
    if (memory->kind == MEMORY_TABLE)
        put_sizes(out, "entries", &writer->executable.program, memory->entries.items, memory->entries.count);
    if (memory->kind == MEMORY_INPUT)
        json_put_string(out, "input", model->values.items[model->inputs.items[memory->port]].name);
    if (memory->kind == MEMORY_OUTPUT)
        json_put_integer(out, "output", memory->port);
    if (memory->kind == MEMORY_CONSTANT) {
        void *data = arena_alloc(scratch, (size_t)writer->sizes[memory->bytes], 1);
        memory_fill(&writer->executable, memory, data);
        json_put_string(out, "dtype", dtype_name(memory->dtype));
        put_data(writer, data, (size_t)writer->sizes[memory->bytes]);
        arena_release(scratch);
    }
    json_close_object(out);
}

static void put_launch(JsonWriter *out, const ExtentProgram *program, const Launch *launch) {
    json_open_object(out, NULL, JSON_ONE_LINE);
    json_put_string(out, "kernel", launch->kernel.name);
    put_size(out, "global_size", program, launch->global_size);
    json_put_integer(out, "local_size", launch->local_size);
    json_open_array(out, "arguments", JSON_ONE_LINE);
    EACH(Binding, binding, launch->arguments) {
        if (!binding->texels) {
            json_put_integer(out, NULL, binding->memory);
            continue;
        }
        json_open_object(out, NULL, JSON_ONE_LINE);
        json_put_integer(out, "memory", binding->memory);
        put_size(out, "texels", program, binding->texels);
        json_put_string(out, "dtype", dtype_name(binding->dtype));
        json_close_object(out);
    }
    json_close_array(out);
    json_close_object(out);
}

/* The text is less the path, for which the reader puts its own. */
static void put_fault(Writer *writer, const FaultMessage *fault) {
    const char *text = fault->text + strlen(writer->export->model->path) + strlen(": ");
    if (!fault->extent) {
        json_put_string(&writer->out, NULL, text);
        return;
    }
    json_open_object(&writer->out, NULL, JSON_ONE_LINE);
    json_put_string(&writer->out, "text", text);
    put_size(&writer->out, "extent", &writer->executable.program, fault->extent);
    json_close_object(&writer->out);
}

static void put_executable(Writer *writer) {
    JsonWriter *out = &writer->out;
    Arena *scratch = arena_child(writer->arena);
    json_open_array(out, "memories", JSON_LINES);
    EACH(Memory, memory, writer->executable.memories)
        put_memory(writer, scratch, memory);
    json_close_array(out);
    json_open_array(out, "launches", JSON_LINES);
    EACH(Launch, launch, writer->executable.launches)
        put_launch(out, &writer->executable.program, launch);
    json_close_array(out);
    json_open_array(out, "faults", JSON_LINES);
    EACH(FaultMessage, fault, writer->executable.faults)
        put_fault(writer, fault);
    json_close_array(out);
}

/* ---- The other files */

static const char *path_in(const Writer *writer, const char *name) {
    return path_join(writer->arena, writer->export->folder, name);
}

static void write_source(Writer *writer) {
    JsonWriter *out = &writer->out;
    Text text = {.arena = writer->arena};
    text_add(&text, writer->executable.prelude);
    json_open_object(out, "source", JSON_LINES);
    json_open_array(out, "kernels", JSON_LINES);
    EACH(KernelSource, kernel, writer->kernels) {
        json_open_object(out, NULL, JSON_ONE_LINE);
        json_put_string(out, "name", kernel->name);
        json_put_integer(out, "offset", (int64_t)text.length);
        json_close_object(out);
        text_add(&text, kernel->source);
    }
    json_close_array(out);
    put_hash(out, "hash", hash_bytes(text.chars, text.length));
    json_close_object(out);
    file_set_save(&writer->files, path_in(writer, BUNDLE_SOURCE), text.chars, text.length);
    bool is_fpga = writer->planned->plan->options.device.kind == TARGET_FPGA;
    bundle_write_board_scripts(&writer->files, writer->export->folder, is_fpga ? writer->kernels.items : NULL,
                               writer->kernels.count);
}

/* Leaves the binaries, one after another, in writer->binary. */
static void put_segments(Writer *writer) {
    JsonWriter *out = &writer->out;
    Text all = {.arena = writer->arena};
    Table seen = {.arena = writer->arena};
    const Planned *whole = writer->planned;
    json_open_array(out, "segments", JSON_LINES);
    EACH(const Planned *const, segment, writer->export->segments) {
        writer->planned = *segment;
        writer->executable = bundle_executable(writer->arena, *segment);
        const char *key = segment_key(writer->arena, &writer->executable);
        list_kernels(writer);
        if (!writer->kernels.count || table_get_name(&seen, key) ||
            compile_kernels(writer, writer->export->context))
            continue;
        table_put_name(&seen, key, key);
        json_open_object(out, NULL, JSON_ONE_LINE);
        json_put_string(out, "key", key);
        json_put_integer(out, "offset", (int64_t)all.length);
        json_put_integer(out, "bytes", (int64_t)writer->binary.size);
        json_close_object(out);
        text_append(&all, (const char *)writer->binary.data, writer->binary.size);
        while (all.length % WEIGHT_ALIGNMENT)
            text_append(&all, "", 1);
    }
    json_close_array(out);
    writer->planned = whole;
    writer->binary = (Bytes){(const unsigned char *)all.chars, all.length};
    file_set_save(&writer->files, path_in(writer, BUNDLE_SOURCE), NULL, 0);
    bundle_write_board_scripts(&writer->files, writer->export->folder, NULL, 0);
}

static void write_binary(Writer *writer) {
    file_set_save(&writer->files, path_in(writer, BUNDLE_BINARY), writer->binary.data, writer->binary.size);
    if (!writer->binary.data)
        return;
    const Device *device = writer->export->context->device;
    JsonWriter *out = &writer->out;
    json_open_object(out, "binary", JSON_LINES);
    json_put_string(out, "device", device->name);
    json_put_string(out, "driver", device->driver);
    put_hash(out, "identity", device->identity);
    put_hash(out, "hash", hash_bytes(writer->binary.data, writer->binary.size));
    json_close_object(out);
}

static void put_file_hash(Writer *writer, const char *key, FileWriter *file) {
    Arena *scratch = arena_child(writer->arena);
    Bytes bytes = file_map(scratch, file_finish(file));
    put_hash(&writer->out, key, hash_bytes(bytes.data, bytes.size));
    arena_release(scratch);
}

static void write_graph(Writer *writer) {
    Model part = needed_part(writer->arena, writer->planned->job);
    ModelFiles graph = model_write(&writer->files, &part, path_in(writer, BUNDLE_GRAPH));
    put_file_hash(writer, "graph_hash", graph.graph);
    if (graph.weights)
        put_file_hash(writer, "graph_weights_hash", graph.weights);
    else
        file_set_save(&writer->files, path_in(writer, BUNDLE_GRAPH_WEIGHTS), NULL, 0);
}

static bool holds_a_bundle(const Writer *writer) {
    const char *manifest = path_in(writer, BUNDLE_MANIFEST);
    const char *path = file_set_current(writer->arena, manifest, manifest);
    Status status;
    CATCH(status, json_get(json_parse(writer->arena, path, file_map(writer->arena, path)), "clfuse_bundle"));
    if (status != STATUS_BAD_INPUT)
        fail_again(status);
    return status == STATUS_OK;
}

static void claim_folder(const Writer *writer) {
    static const char *const names[] = {BUNDLE_MANIFEST,  BUNDLE_GRAPH,  BUNDLE_GRAPH_WEIGHTS,
                                        BUNDLE_SOURCE,    BUNDLE_BINARY, BUNDLE_WEIGHTS,
                                        "build_intel.sh", "build_amd.sh"};
    bool is_ours = holds_a_bundle(writer);
    for (int i = 0; i < COUNT_OF(names) && !is_ours; i++)
        if (file_exists(path_in(writer, names[i])))
            fail(STATUS_BAD_INPUT,
                 "%s: it is no bundle, and a bundle would replace its %s; choose another folder",
                 writer->export->folder, names[i]);
}

void bundle_write(Arena *scratch, const Export *export) {
    Text text = {.arena = scratch};
    Writer writer = {scratch, export, .files = {scratch}, .out = {.text = &text}};
    claim_folder(&writer);
    export_check(export);
    Planned program = {export->program, export->inputs};
    writer.planned = &program;
    if (!export->program)
        plan(&writer);
    make_directories(export->folder);
    FileWriter *manifest = file_set_create(&writer.files, path_in(&writer, BUNDLE_MANIFEST));
    writer.weights = file_set_create(&writer.files, path_in(&writer, BUNDLE_WEIGHTS));
    json_open_object(&writer.out, NULL, JSON_LINES);
    json_put_integer(&writer.out, "clfuse_bundle", BUNDLE_VERSION);
    json_put_string(&writer.out, "written_by", CLF_VERSION);
    put_choices(&writer);
    put_limits(&writer);
    put_inputs(&writer);
    if (!export->program) {
        put_outputs(&writer);
        put_extent_program(&writer.out, &writer.executable.program, export->model);
        put_executable(&writer);
    }
    write_graph(&writer);
    (export->program ? put_segments : write_source)(&writer);
    write_binary(&writer);
    json_close_object(&writer.out);
    file_write(manifest, text.chars, text.length);
    file_set_commit(&writer.files);
}
