#include "graph_json/npy.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "graph_json/stored.h"

#define MAGIC "\x93NUMPY"

enum { MAGIC_SIZE = 6, LENGTH_AT = 8, LONGEST_HEADER = 1 << 16, HEADER_ALIGNMENT = 64 };

/* The header is a Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), } */
typedef struct Header {
    Arena *arena;
    const char *path, *at;
    DType dtype;
    bool big_endian, fortran_order;
    Shape shape;
} Header;

bool is_npy(Bytes bytes) {
    return bytes.size >= MAGIC_SIZE && memcmp(bytes.data, MAGIC, MAGIC_SIZE) == 0;
}

static _Noreturn void malformed(const Header *header, const char *expected) {
    fail(STATUS_BAD_INPUT, "%s: the .npy header is malformed: expected %s", header->path, expected);
}

static bool take(Header *header, const char *token) {
    header->at += strspn(header->at, " \t\r\n");
    bool found = strncmp(header->at, token, strlen(token)) == 0;
    header->at += found ? strlen(token) : 0;
    return found;
}

static void expect(Header *header, const char *token) {
    if (!take(header, token))
        malformed(header, token);
}

static const char *take_string(Header *header) {
    if (!take(header, "'") && !take(header, "\""))
        malformed(header, "a string");
    const char *start = header->at, *end = strchr(start, start[-1]);
    if (!end)
        malformed(header, "a closing quote");
    header->at = end + 1;
    return arena_substring(header->arena, start, (size_t)(end - start));
}

static void take_type(Header *header) {
    if (take(header, "["))
        fail(STATUS_UNSUPPORTED, "%s: this is a structured array; save one of its fields", header->path);
    const char *descr = take_string(header), *letter = descr + strspn(descr, "<>=|");
    if (*letter == 'O')
        fail(STATUS_UNSUPPORTED, "%s: this is an array of pickled Python objects; save an array of numbers",
             header->path);
    int found = 0;
    while (found < DTYPE_COUNT &&
           !(dtype_table[found].npy && strcmp(dtype_table[found].npy + 1, letter) == 0))
        found++;
    header->dtype = (DType)found;
    header->big_endian = *descr == '>';
    if (found == DTYPE_COUNT)
        fail(STATUS_UNSUPPORTED, "%s: NumPy's dtype '%s' is not supported; save floats, integers or bools",
             header->path, descr);
}

static void take_order(Header *header) {
    header->fortran_order = take(header, "True");
    if (!header->fortran_order)
        expect(header, "False");
}

/* After an item of a tuple or a dictionary: whether another follows. */
static bool take_separator(Header *header, const char *closer) {
    if (take(header, ","))
        return !take(header, closer);
    expect(header, closer);
    return false;
}

static void take_shape(Header *header) {
    expect(header, "(");
    for (bool more = !take(header, ")"); more; more = take_separator(header, ")")) {
        if (header->shape.rank == MAX_USER_RANK)
            fail(STATUS_UNSUPPORTED, "%s: the array has more axes than the limit of %d", header->path,
                 MAX_USER_RANK);
        char *end = NULL;
        header->shape.dims[header->shape.rank++] = strtoll(header->at, &end, 10);
        if (end == header->at)
            malformed(header, "an extent");
        header->at = end + (*end == 'L'); /* Python 2 marked its long integers. */
    }
}

static void take_dictionary(Header *header) {
    static const struct {
        const char *key;
        void (*take)(Header *);
    } fields[] = {{"descr", take_type}, {"fortran_order", take_order}, {"shape", take_shape}};
    bool seen[COUNT_OF(fields)] = {false};
    expect(header, "{");
    for (int count = 1; count <= COUNT_OF(fields); count++) {
        const char *key = take_string(header);
        int field = 0;
        while (field < COUNT_OF(fields) && strcmp(fields[field].key, key) != 0)
            field++;
        if (field == COUNT_OF(fields) || seen[field])
            malformed(header, "descr, fortran_order and shape, once each");
        seen[field] = true;
        expect(header, ":");
        fields[field].take(header);
        if (take_separator(header, "}") != (count < COUNT_OF(fields)))
            malformed(header, "descr, fortran_order and shape, once each");
    }
}

static const void *to_row_major(Arena *arena, const Tensor *tensor) {
    const Shape *shape = &tensor->shape;
    size_t size = dtype_size(tensor->dtype);
    int64_t count = shape_count(shape);
    char *data = arena_alloc(arena, tensor_bytes(tensor), 1);
    for (int64_t from = 0; from < count; from++) {
        int64_t to = 0, rest = from;
        for (int axis = 0; axis < shape->rank; axis++) {
            to = to * shape->dims[axis] + rest % shape->dims[axis];
            rest /= shape->dims[axis];
        }
        memcpy(data + (size_t)to * size, (const char *)tensor->data + (size_t)from * size, size);
    }
    return data;
}

Tensor npy_read(Arena *arena, const char *path, Bytes bytes) {
    int version = bytes.size > MAGIC_SIZE ? bytes.data[MAGIC_SIZE] : 1;
    if (version < 1 || version > 3)
        fail(STATUS_UNSUPPORTED, "%s: version %d of the .npy format is not supported", path, version);
    size_t length_size = version == 1 ? 2 : 4, start = LENGTH_AT + length_size;
    uint64_t length = bytes.size < start ? 0 : stored_bits(bytes.data + LENGTH_AT, length_size, false);
    if (length > LONGEST_HEADER)
        fail(STATUS_BAD_INPUT, "%s: the .npy header is longer than the limit of %d bytes", path,
             LONGEST_HEADER);
    size_t end = start + (size_t)length;
    if (end > bytes.size)
        fail(STATUS_BAD_INPUT, "%s: the file ends inside its header; is it truncated?", path);

    Header header = {.arena = arena,
                     .path = path,
                     .at = arena_substring(arena, (const char *)bytes.data + start, end - start)};
    take_dictionary(&header);
    Tensor tensor = stored_tensor(arena, header.dtype, header.big_endian, &header.shape,
                                  (Bytes){bytes.data + end, bytes.size - end}, path);
    if (header.fortran_order)
        tensor.data = to_row_major(arena, &tensor);
    return tensor;
}

Bytes npy_header(Arena *arena, const Tensor *tensor) {
    Text text = {.arena = arena};
    text_append(&text, MAGIC "\x01\0\0\0", LENGTH_AT + 2);
    text_format(&text, "{'descr': '%s', 'fortran_order': False, 'shape': (", dtype_table[tensor->dtype].npy);
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        text_format(&text, "%s%" PRId64, axis ? ", " : "", tensor->shape.dims[axis]);
    text_add(&text, tensor->shape.rank == 1 ? ",), }" : "), }");
    while ((text.length + 1) % HEADER_ALIGNMENT)
        text_add(&text, " ");
    text_add(&text, "\n");
    uint16_t length = (uint16_t)(text.length - LENGTH_AT - sizeof length);
    memcpy(text.chars + LENGTH_AT, &length, sizeof length);
    return (Bytes){(const unsigned char *)text.chars, text.length};
}
