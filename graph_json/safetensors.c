#include "graph_json/safetensors.h"

#include <inttypes.h>
#include <string.h>

#include "base/json_reader.h"
#include "base/json_writer.h"
#include "graph_json/files.h"
#include "graph_json/stored.h"

enum { LENGTH_SIZE = 8, LONGEST_HEADER = 100000000, DATA_ALIGNMENT = 64 };

bool is_safetensors(Bytes bytes) {
    if (bytes.size <= LENGTH_SIZE || bytes.data[LENGTH_SIZE] != '{')
        return false;
    return stored_bits(bytes.data, LENGTH_SIZE, false) <= LONGEST_HEADER;
}

static Bytes entry_bytes(Json entry, Bytes data) {
    Json offsets = json_expect(json_get(entry, "data_offsets"), JSON_ARRAY),
         first = json_first(offsets, JSON_ARRAY);
    if (json_count(offsets) != 2)
        json_fail(offsets, "\"data_offsets\" must be a start and an end");
    int64_t start = json_integer(first, 0, INT64_MAX), end = json_integer(json_next(first), start, INT64_MAX);
    if ((uint64_t)end > data.size)
        json_fail(offsets, "its data ends %" PRIu64 " bytes past the end of the file; is the file truncated?",
                  (uint64_t)end - data.size);
    return (Bytes){data.data + start, (size_t)(end - start)};
}

static Value read_entry(Arena *arena, Json entry, Bytes bytes, const char *what) {
    Value value = {.name = json_key(entry), .kind = VALUE_CONSTANT};
    const char *name = json_string(json_get(entry, "dtype"));
    Json dims = json_get(entry, "shape");
    DType dtype = F32;
    bool is_known = dtype_from_safetensors(name, &dtype);
    if (!is_known || json_count(dims) > MAX_USER_RANK) {
        value.unsupported = is_known ? unsupported_rank(arena) : unsupported_dtype(arena, name);
        return value;
    }
    Shape shape = {0};
    JSON_EACH(dim, dims) {
        shape.dims[shape.rank++] = json_integer(dim, 0, MAX_ELEMENTS);
    }
    Tensor tensor = stored_tensor(arena, dtype, false, &shape, bytes, what);
    value.constant = arena_copy(arena, &tensor, sizeof tensor);
    return value;
}

Weights safetensors_read(Arena *arena, Arena *scratch, const char *path, Bytes bytes) {
    if (!is_safetensors(bytes)) {
        refuse_foreign_file(path, bytes);
        fail(STATUS_BAD_INPUT, "%s: this is no safetensors file, or its header is past the limit of 100 MB",
             path);
    }
    size_t length = (size_t)stored_bits(bytes.data, LENGTH_SIZE, false);
    if (length > bytes.size - LENGTH_SIZE)
        fail(STATUS_BAD_INPUT, "%s: the file ends inside its header; is it truncated?", path);
    Bytes header = {bytes.data + LENGTH_SIZE, length},
          data = {header.data + length, bytes.size - LENGTH_SIZE - length};

    Weights weights = {0};
    uint64_t claimed = 0;
    JSON_MEMBERS(entry, json_parse(scratch, path, header)) {
        if (strcmp(json_key(entry), SAFETENSORS_METADATA) == 0)
            continue;
        entry.context = arena_format(scratch, "tensor \"%s\"", json_key(entry));
        Bytes part = entry_bytes(entry, data);
        claimed += part.size;
        if (claimed > data.size)
            json_fail(entry, "the tensors' data overlap");
        PUSH(scratch, weights,
             read_entry(arena, entry, part, arena_format(scratch, "%s: %s", path, entry.context)));
    }
    return weights;
}

/* The format allows no gaps, so wider elements go first to keep every tensor aligned. */
static Weights widest_first(Arena *scratch, Weights weights) {
    Weights sorted = {0};
    for (size_t size = sizeof(int64_t); size; size /= 2) {
        EACH(Value, weight, weights) {
            if (dtype_size(weight->constant->dtype) == size)
                PUSH(scratch, sorted, *weight);
        }
    }
    return sorted;
}

static Text header_text(Arena *scratch, Weights weights) {
    Text text = {.arena = scratch};
    JsonWriter out = {.text = &text};
    int64_t end = 0;
    json_open_object(&out, NULL, JSON_ONE_LINE);
    EACH(Value, weight, weights) {
        const Tensor *tensor = weight->constant;
        int64_t range[] = {end, end + (int64_t)tensor_bytes(tensor)};
        end = range[1];
        json_open_object(&out, weight->name, JSON_ONE_LINE);
        json_put_string(&out, "dtype", dtype_table[tensor->dtype].safetensors);
        json_put_integers(&out, "shape", tensor->shape.dims, tensor->shape.rank);
        json_put_integers(&out, "data_offsets", range, 2);
        json_close_object(&out);
    }
    json_close_object(&out);
    if (out.mended)
        fail(STATUS_UNSUPPORTED, "a weight cannot be written, as its name is not valid UTF-8");
    text.chars[text.length - 1] = ' '; /* Only spaces may pad the header. */
    while ((LENGTH_SIZE + text.length) % DATA_ALIGNMENT)
        text_add(&text, " ");
    return text;
}

void safetensors_write(Arena *scratch, FileWriter *file, Weights weights) {
    Weights sorted = widest_first(scratch, weights);
    Text header = header_text(scratch, sorted);
    uint64_t length = header.length;
    if (length > LONGEST_HEADER)
        fail(STATUS_UNSUPPORTED,
             "the weights' names and shapes pass the limit of 100 MB for a safetensors header");
    file_write(file, &length, LENGTH_SIZE);
    file_write(file, header.chars, header.length);
    EACH(Value, weight, sorted) {
        Bytes bytes = {weight->constant->data, tensor_bytes(weight->constant)};
        file_write(file, bytes.data, bytes.size);
        file_evict(bytes);
    }
}
