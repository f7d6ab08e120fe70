#include "runtime/bundle/read.h"

#include <string.h>

#include "graph_json/files.h"
#include "graph_json/load.h"
#include "graph_json/read_tensor.h"
#include "runtime/bundle/extents.h"
#include "runtime/device/find_matrix_unit.h"
#include "runtime/device/target.h"
#include "runtime/exec/planning.h"

#define KEYS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define MAX_BYTES (MAX_ELEMENTS * 8)

typedef struct Reader {
    Arena *arena, *scratch;
    const FileSource *source;
    Bundle *bundle;
    Table inputs;  /* From a name to its Tensor in bundle->inputs. */
    Table kernels; /* From a name to its KernelSource. */
    SizeReader sizes;
} Reader;

static const char *path_in(const Reader *reader, const char *name) {
    return path_join(reader->scratch, reader->bundle->folder, name);
}

static Hash check_hash(const Reader *reader, const char *name, Bytes bytes, Json expected) {
    char text[HASH_TEXT_SIZE];
    Hash hash = hash_bytes(bytes.data, bytes.size);
    if (strcmp(hash_text(hash, text), json_string(expected)) != 0)
        fail(STATUS_BAD_INPUT,
             "%s: it is damaged, or does not belong to this bundle; export the bundle again",
             path_in(reader, name));
    file_evict(bytes);
    return hash;
}

static Bytes read_checked(const Reader *reader, Arena *arena, const char *name, Json hash) {
    Bytes bytes = source_read(reader->source, arena, path_in(reader, name));
    check_hash(reader, name, bytes, hash);
    return bytes;
}

/* The part of the weights that an object points at. */
static const void *read_data(const Reader *reader, Json object, int64_t size, Hash *hash) {
    Bytes weights = reader->bundle->weights;
    int64_t offset = json_integer(json_get(object, "offset"), 0, MAX_BYTES);
    if ((uint64_t)(offset + size) > weights.size)
        fail(STATUS_BAD_INPUT, "%s: it is cut short, or does not belong to this bundle",
             path_in(reader, BUNDLE_WEIGHTS));
    Bytes part = {size ? weights.data + offset : (const unsigned char *)"", (size_t)size};
    *hash = check_hash(reader, BUNDLE_WEIGHTS, part, json_get(object, "hash"));
    return part.data;
}

static DType read_dtype(Json object) {
    DType dtype = F32;
    Json name = json_get(object, "dtype");
    if (!dtype_from_name(json_string(name), &dtype))
        json_fail(name, "unknown dtype \"%s\"", json_string(name));
    return dtype;
}

/* ---- What it was planned with */

static void read_option(Reader *reader, Json option) {
    Options *options = &reader->bundle->options;
    options_set(reader->arena, options, json_key(option), json_string(option));
    rules_parse(reader->scratch, options->disable_rule);
}

static void read_choices(Reader *reader, Json root) {
    Bundle *bundle = reader->bundle;
    json_check_keys(json_get(root, "options"), KEYS("fusion", "precision", "exact", "disable_rule"));
    JSON_MEMBERS(option, json_get(root, "options")) {
        Status status;
        json_expect(option, JSON_STRING);
        CATCH(status, read_option(reader, option));
        if (status == STATUS_BAD_INPUT)
            json_fail(option, "%s", last_error());
        fail_again(status);
    }
    bundle->options.gemm = GEMM_OPTION_TEMPLATE;
    bundle->executable.exact = bundle->options.exact;
    bundle->tuning.arena = reader->arena;
    JSON_MEMBERS(decision, json_get(root, "tuning")) {
        /* Version 1 has ranks here, whose text is the name of no candidate. */
        const char *name = json_kind(decision) == JSON_NUMBER
                               ? json_text(reader->arena, decision)
                               : arena_string(reader->arena, json_string(decision));
        table_put_name(&bundle->tuning, json_key(decision), name);
    }
}

static void read_limits(Reader *reader, Json root) {
    Bundle *bundle = reader->bundle;
    bundle->facts = read_facts(reader->scratch, json_get(root, "planned_for"));
    bundle->executable.narrows_i64 = !bundle->facts.has_int64;
    Json needs = json_get(root, "needs"), unit = json_find(needs, "matrix_unit");
    bundle->needs.matrix_unit = unit.item ? read_matrix_unit(reader->scratch, unit) : MATRIX_NONE;
    for (const FactField *field = fact_fields; field->key; field++) {
        Json need = json_find(needs, field->key);
        if (field->is_limit && need.item)
            set_fact(&bundle->needs, field,
                     field->is_flag ? json_bool(need) : json_integer(need, 0, field->most));
    }
}

/* ---- Inputs and outputs */

static const char *read_port_name(const Reader *reader, Json port, int value) {
    const char *name = reader->bundle->model->values.items[value].name;
    if (strcmp(json_string(json_get(port, "name")), name) != 0)
        json_fail(port, "the graph has \"%s\" in this place", name);
    return name;
}

static Tensor read_input(const Reader *reader, Json port, int value) {
    const char *name = read_port_name(reader, port, value);
    const Declared *declared = read_declared(reader->scratch, port);
    if (!declared->has_shape || shape_flaw(&declared->shape))
        json_fail(port, "\"%s\" needs a fixed shape", name);
    return (Tensor){read_dtype(port), declared->shape};
}

static Json next_port(Json ports, Json port) {
    if (!port.item)
        json_fail(ports, "the graph has more than these");
    return port;
}

static void read_inputs(Reader *reader, Json ports) {
    const Model *model = reader->bundle->model;
    const bool *needed = lower_needed(reader->scratch, model, model->outputs.items, model->outputs.count);
    Tensor *inputs = NEW_N(reader->arena, Tensor, model->inputs.count);
    Json port = json_first(ports, JSON_ARRAY);
    for (int i = 0; i < model->inputs.count; i++) {
        const Value *value = &model->values.items[model->inputs.items[i]];
        inputs[i] = (Tensor){value->declared->dtype, value->declared->shape};
        if (!needed[model->inputs.items[i]])
            continue;
        json_check_keys(next_port(ports, port), KEYS("name", "dtype", "shape", "offset", "hash"));
        inputs[i] = read_input(reader, port, model->inputs.items[i]);
        if (json_find(port, "offset").item)
            inputs[i].data = read_data(
                reader, port, dtype_bytes(inputs[i].dtype, shape_count(&inputs[i].shape)), &(Hash){0});
        table_put_name(&reader->inputs, value->name, &inputs[i]);
        port = json_next(port);
    }
    if (port.item)
        json_fail(port, "the graph needs no such input");
    job_check_inputs(reader->scratch, &(Job){model, .needed = (bool *)needed}, inputs);
    reader->bundle->inputs = inputs;
}

static SizedTensor read_output(Reader *reader, Json port, int value) {
    read_port_name(reader, port, value);
    SizedTensor output = {read_dtype(port)};
    JSON_EACH(extent, json_get(port, "shape")) {
        if (output.rank == MAX_USER_RANK)
            json_fail(port, "a shape has at most %d axes", MAX_USER_RANK);
        output.dims[output.rank++] = read_size(&reader->sizes, extent, 0, MAX_ELEMENTS);
    }
    return output;
}

static void read_outputs(Reader *reader, Json ports) {
    Bundle *bundle = reader->bundle;
    Json port = json_first(ports, JSON_ARRAY);
    EACH(int, value, bundle->model->outputs) {
        json_check_keys(next_port(ports, port), KEYS("name", "dtype", "shape"));
        PUSH(reader->arena, bundle->executable.outputs, read_output(reader, port, *value));
        port = json_next(port);
    }
    if (port.item)
        json_fail(port, "the graph has no such output");
}

/* ---- Memory */

static MemoryKind read_kind(Json name) {
    for (int kind = 0; kind < COUNT_OF(memory_kind_names); kind++)
        if (strcmp(json_string(name), memory_kind_names[kind]) == 0)
            return (MemoryKind)kind;
    json_fail(name, "unknown kind of memory \"%s\"", json_string(name));
}

static Memory read_memory(Reader *reader, Json json) {
    const Bundle *bundle = reader->bundle;
    const Executable *executable = &bundle->executable;
    json_check_keys(json, KEYS("kind", "bytes", "input", "output", "dtype", "offset", "hash", "entries"));
    Memory memory = {read_kind(json_get(json, "kind"))};
    bool is_port = memory.kind == MEMORY_INPUT || memory.kind == MEMORY_OUTPUT;
    memory.bytes = read_size(&reader->sizes, json_get(json, "bytes"), !is_port, MAX_BYTES);
    int64_t bytes =
        is_port || memory.kind == MEMORY_SCRATCH ? 0 : json_integer(json_get(json, "bytes"), 1, MAX_BYTES);
    if (memory.kind == MEMORY_INPUT) {
        const Tensor *input = table_get_name(&reader->inputs, json_string(json_get(json, "input")));
        if (!input)
            json_fail(json, "there is no such input");
        memory.port = (int)(input - bundle->inputs);
        memory.dtype = input->dtype;
    } else if (memory.kind == MEMORY_OUTPUT) {
        memory.port = (int)json_integer(json_get(json, "output"), 0, executable->outputs.count - 1);
        memory.dtype = executable->outputs.items[memory.port].dtype;
    } else if (memory.kind == MEMORY_CONSTANT) {
        memory.dtype = read_dtype(json);
        memory.data = read_data(reader, json, bytes, &memory.identity);
    } else if (memory.kind == MEMORY_FAULTS && bytes != executable->faults.count * (int64_t)sizeof(int32_t)) {
        json_fail(json, "it must have four bytes for each of the faults");
    } else if (memory.kind == MEMORY_TABLE) {
        JSON_EACH(entry, json_get(json, "entries"))
            PUSH(reader->arena, memory.entries, read_size(&reader->sizes, entry, INT32_MIN, UINT32_MAX));
        if (bytes != memory.entries.count * (int64_t)sizeof(int32_t))
            json_fail(json, "it must have four bytes for each of its entries");
    }
    return memory;
}

static void read_memories(Reader *reader, Json memories) {
    Executable *executable = &reader->bundle->executable;
    int *homes = NEW_N(reader->scratch, int, executable->outputs.count);
    JSON_EACH(json, memories) {
        Memory memory = read_memory(reader, json);
        if (memory.kind == MEMORY_OUTPUT)
            homes[memory.port]++;
        PUSH(reader->arena, executable->memories, memory);
    }
    for (int port = 0; port < executable->outputs.count; port++)
        if (homes[port] != 1)
            json_fail(memories, "output %d must have one memory, and has %d", port, homes[port]);
}

/* ---- Kernels and launches */

static void read_source(Reader *reader, Json json) {
    json_check_keys(json, KEYS("kernels", "hash"));
    Bytes text = read_checked(reader, reader->scratch, BUNDLE_SOURCE, json_get(json, "hash"));
    const char *chars = text.size ? (const char *)text.data : "";
    const char **piece = &reader->bundle->executable.prelude; /* Each runs up to the next kernel. */
    int64_t start = 0;
    JSON_EACH(entry, json_get(json, "kernels")) {
        json_check_keys(entry, KEYS("name", "offset"));
        int64_t end = json_integer(json_get(entry, "offset"), start, (int64_t)text.size);
        *piece = arena_substring(reader->arena, chars + start, (size_t)(end - start));
        KernelSource *kernel = NEW(reader->arena, KernelSource);
        kernel->name = arena_string(reader->arena, json_string(json_get(entry, "name")));
        if (table_get_name(&reader->kernels, kernel->name))
            json_fail(entry, "kernel \"%s\" is listed twice", kernel->name);
        table_put_name(&reader->kernels, kernel->name, kernel);
        piece = &kernel->source;
        start = end;
    }
    *piece = arena_substring(reader->arena, chars + start, text.size - (size_t)start);
}

static Binding read_binding(Reader *reader, Json json) {
    const Executable *executable = &reader->bundle->executable;
    bool is_image = json_kind(json) == JSON_OBJECT;
    Binding binding = {
        (int)json_integer(is_image ? json_get(json, "memory") : json, 0, executable->memories.count - 1)};
    if (!is_image)
        return binding;
    json_check_keys(json, KEYS("memory", "texels", "dtype"));
    binding.dtype = read_dtype(json);
    if (binding.dtype != F32 && binding.dtype != F16)
        json_fail(json, "an image must be of f32 or f16");
    binding.texels = read_size(&reader->sizes, json_get(json, "texels"), 1, MAX_ELEMENTS);
    if (!binding.texels)
        json_fail(json, "an image cannot be empty");
    return binding;
}

static Launch read_launch(Reader *reader, Json json) {
    json_check_keys(json, KEYS("kernel", "global_size", "local_size", "arguments"));
    const KernelSource *kernel = table_get_name(&reader->kernels, json_string(json_get(json, "kernel")));
    if (!kernel)
        json_fail(json, "the source has no such kernel");
    Launch launch = {*kernel, read_size(&reader->sizes, json_get(json, "global_size"), 1, MAX_ELEMENTS),
                     json_integer(json_get(json, "local_size"), 1, MAX_ELEMENTS)};
    JSON_EACH(argument, json_get(json, "arguments"))
        PUSH(reader->arena, launch.arguments, read_binding(reader, argument));
    return launch;
}

static FaultMessage read_fault(Reader *reader, Json json) {
    FaultMessage fault = {0};
    if (json_kind(json) == JSON_OBJECT) {
        json_check_keys(json, KEYS("text", "extent"));
        fault.extent = read_size(&reader->sizes, json_get(json, "extent"), 0, MAX_ELEMENTS);
        json = json_get(json, "text");
    }
    fault.text = arena_format(reader->arena, "%s: %s", reader->bundle->folder, json_string(json));
    return fault;
}

/* For the shapes that it was made with. A runner checks each other shape when it comes. */
static void check_sizes(Reader *reader, Json root) {
    Bundle *bundle = reader->bundle;
    int64_t *sizes = NEW_N(reader->arena, int64_t, bundle->executable.program.instructions.count);
    SizeFlaw flaw = executable_size(&bundle->executable, bundle->inputs, sizes);
    bundle->sizes = sizes;
    if (!flaw.text)
        return;
    Json place = flaw.list ? json_first(json_get(root, flaw.list), JSON_ARRAY) : json_get(root, "inputs");
    for (int i = 0; i < flaw.index; i++)
        place = json_next(place);
    json_fail(place, "%s", flaw.text);
}

static void read_executable(Reader *reader, Json root) {
    Bundle *bundle = reader->bundle;
    JSON_EACH(message, json_get(root, "faults"))
        PUSH(reader->arena, bundle->executable.faults, read_fault(reader, message));
    read_memories(reader, json_get(root, "memories"));
    read_source(reader, json_get(root, "source"));
    JSON_EACH(launch, json_get(root, "launches"))
        PUSH(reader->arena, bundle->executable.launches, read_launch(reader, launch));
    check_sizes(reader, root);
    DeviceFacts shown = executable_needs(&bundle->executable, bundle->sizes, bundle->facts.pointer_bytes);
    const char *unmet = unmet_need(reader->scratch, &shown, &bundle->needs);
    if (unmet)
        json_fail(json_get(root, "needs"), "the launches ask for more than this: %s", unmet);
}

static void read_binary(Reader *reader, Json json) {
    json_check_keys(json, KEYS("device", "driver", "identity", "hash"));
    reader->bundle->built_for = arena_string(reader->arena, json_string(json_get(json, "identity")));
    reader->bundle->binary = read_checked(reader, reader->arena, BUNDLE_BINARY, json_get(json, "hash"));
}

static void read_segments(Reader *reader, Json segments) {
    Bundle *bundle = reader->bundle;
    bundle->segments.arena = reader->arena;
    JSON_EACH(segment, segments) {
        json_check_keys(segment, KEYS("key", "offset", "bytes"));
        int64_t size = (int64_t)bundle->binary.size,
                offset = json_integer(json_get(segment, "offset"), 0, size - 1);
        Bytes part = {bundle->binary.data + offset,
                      (size_t)json_integer(json_get(segment, "bytes"), 1, size - offset)};
        table_put_name(&bundle->segments, json_string(json_get(segment, "key")),
                       arena_copy(reader->arena, &part, sizeof part));
    }
}

static Json read_manifest(const Reader *reader) {
    const char *path = path_in(reader, BUNDLE_MANIFEST);
    if (!reader->source && !file_exists(path))
        fail(STATUS_BAD_INPUT, "%s: this is a folder, but no bundle: it has no " BUNDLE_MANIFEST,
             reader->bundle->folder);
    Bytes bytes = source_read(reader->source, reader->scratch, path);
    refuse_foreign_file(path, bytes);
    Json root = json_parse(reader->scratch, path, bytes);
    long long version = json_integer(json_get(root, "clfuse_bundle"), 1, INT32_MAX);
    if (version > BUNDLE_VERSION)
        fail(STATUS_UNSUPPORTED, "%s: it is a bundle of version %lld, and this clfuse reads up to %d", path,
             version, BUNDLE_VERSION);
    json_check_keys(root, KEYS("clfuse_bundle", "written_by", "options", "tuning", "planned_for", "needs",
                               "inputs", "extents", "outputs", "memories", "launches", "faults", "graph_hash",
                               "graph_weights_hash", "source", "binary", "segments"));
    return root;
}

static Bytes read_current(void *manifest, Arena *arena, const char *path) {
    return file_map(arena, file_set_current(arena, manifest, path));
}

/* After an interrupted export, some of the new bundle's files still have their pending names. */
static const FileSource *source_on_disk(Arena *arena, const char *folder) {
    char *manifest = path_join(arena, folder, BUNDLE_MANIFEST);
    if (strcmp(file_set_current(arena, manifest, manifest), manifest) == 0)
        return NULL;
    return arena_copy(arena, &(FileSource){read_current, manifest}, sizeof(FileSource));
}

const Bundle *bundle_read(Arena *arena, const char *folder, const FileSource *source) {
    source = source ? source : source_on_disk(arena, folder);
    Bundle *bundle = NEW(arena, Bundle);
    Arena *scratch = arena_child(arena);
    Reader reader = {arena, scratch, source, bundle, {.arena = scratch}, {.arena = scratch}};
    bundle->folder = arena_string(arena, folder);
    Json root = read_manifest(&reader);
    read_checked(&reader, scratch, BUNDLE_GRAPH, json_get(root, "graph_hash"));
    bundle->model = model_load(arena, path_in(&reader, BUNDLE_GRAPH), source);
    if (bundle->model->weights_name)
        read_checked(&reader, scratch, bundle->model->weights_name, json_get(root, "graph_weights_hash"));
    bundle->weights = source_read(source, arena, path_in(&reader, BUNDLE_WEIGHTS));
    read_choices(&reader, root);
    read_limits(&reader, root);
    read_inputs(&reader, json_get(root, "inputs"));
    bundle->is_host_program = json_find(root, "segments").item != NULL;
    if (!bundle->is_host_program) {
        reader.sizes =
            read_extent_program(arena, scratch, json_find(root, "extents"), bundle, &reader.inputs);
        read_outputs(&reader, json_get(root, "outputs"));
        read_executable(&reader, root);
    }
    if (json_find(root, "binary").item)
        read_binary(&reader, json_get(root, "binary"));
    read_segments(&reader, json_find(root, "segments"));
    arena_release(scratch);
    return bundle;
}
