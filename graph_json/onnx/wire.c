#include "graph_json/onnx/wire.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"

enum { VARINT = 0, FIXED64 = 1, DELIMITED = 2, FIXED32 = 5 };

/* A length is known only after its message is copied, so it is padded to the most bytes that it can need. */
enum { LENGTH_SIZE = 5 };

/* Two bytes of a file can unpack to hundreds, so the limit is on the unpacked size. */
enum { MAX_UNPACKED = 1 << 30, FIELD_OVERHEAD = 32 };

typedef struct Slimmer {
    const char *complaint;
    Bytes file;
    Text out;
    uint64_t unpacked;
} Slimmer;

typedef struct Field {
    uint64_t number;
    int wire_type;
    Bytes whole, payload;
} Field;

static _Noreturn void malformed(const Slimmer *slimmer, const unsigned char *at, const char *cause) {
    fail(STATUS_BAD_INPUT, "%s: at byte %" PRIu64 ", %s", slimmer->complaint,
         (uint64_t)(at - slimmer->file.data), cause);
}

static Bytes take(const Slimmer *slimmer, Bytes *rest, uint64_t size) {
    if (size > rest->size)
        malformed(slimmer, rest->data, "a field runs past the end; is the file truncated?");
    Bytes taken = {rest->data, (size_t)size};
    *rest = (Bytes){rest->data + taken.size, rest->size - taken.size};
    return taken;
}

static uint64_t take_varint(const Slimmer *slimmer, Bytes *rest) {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        uint64_t byte = *take(slimmer, rest, 1).data;
        value |= (byte & 0x7F) << shift;
        if (byte < 0x80)
            return value;
    }
    malformed(slimmer, rest->data, "a number is too long");
}

static Field take_field(const Slimmer *slimmer, Bytes *rest) {
    const unsigned char *start = rest->data;
    uint64_t tag = take_varint(slimmer, rest);
    Field field = {.number = tag >> 3, .wire_type = (int)(tag & 7)};
    switch (field.number == 0 || tag > UINT32_MAX ? -1 : field.wire_type) {
    case VARINT: take_varint(slimmer, rest); break;
    case FIXED64: field.payload = take(slimmer, rest, 8); break;
    case FIXED32: field.payload = take(slimmer, rest, 4); break;
    case DELIMITED: field.payload = take(slimmer, rest, take_varint(slimmer, rest)); break;
    default: malformed(slimmer, start, "there is no protobuf field");
    }
    field.whole = (Bytes){start, (size_t)(rest->data - start)};
    return field;
}

static void put_varint(Slimmer *slimmer, uint64_t value) {
    do {
        unsigned char byte = (unsigned char)((value & 0x7F) | (value >= 0x80 ? 0x80 : 0));
        text_append(&slimmer->out, (const char *)&byte, 1);
        value >>= 7;
    } while (value);
}

static void charge(Slimmer *slimmer, uint64_t size) {
    slimmer->unpacked += size + FIELD_OVERHEAD;
    if (slimmer->unpacked > MAX_UNPACKED)
        fail(STATUS_BAD_INPUT, "%s: apart from raw weights, it needs more memory than the limit of 1 GiB",
             slimmer->complaint);
}

static void slim_message(Slimmer *slimmer, const ProtobufCMessageDescriptor *type, Bytes rest);

static void put_message(Slimmer *slimmer, const ProtobufCMessageDescriptor *type, const Field *field) {
    charge(slimmer, type->sizeof_message);
    put_varint(slimmer, field->number << 3 | DELIMITED);
    size_t length_at = slimmer->out.length;
    text_append(&slimmer->out, "\0\0\0\0", LENGTH_SIZE);
    slim_message(slimmer, type, field->payload);
    size_t length = slimmer->out.length - length_at - LENGTH_SIZE;
    for (size_t i = 0; i < LENGTH_SIZE; i++, length >>= 7)
        slimmer->out.chars[length_at + i] = (char)((length & 0x7F) | (i + 1 < LENGTH_SIZE ? 0x80 : 0));
}

/* Fixed-width values count as bytes too, so that a repeated float can be read in place, packed or not. */
static void put_reference(Slimmer *slimmer, const Field *field) {
    charge(slimmer, sizeof field->payload);
    put_varint(slimmer, field->number << 3 | DELIMITED);
    put_varint(slimmer, sizeof field->payload);
    text_append(&slimmer->out, (const char *)&field->payload, sizeof field->payload);
}

static void put_unchanged(Slimmer *slimmer, const Field *field, bool is_string) {
    charge(slimmer, (uint64_t)field->whole.size * (is_string ? 1 : sizeof(int64_t)));
    if (is_string && memchr(field->payload.data, 0, field->payload.size))
        malformed(slimmer, field->whole.data, "a name or a string holds a NUL");
    text_append(&slimmer->out, (const char *)field->whole.data, field->whole.size);
}

static bool suits(const ProtobufCFieldDescriptor *known, int wire_type) {
    switch (known->type) {
    case PROTOBUF_C_TYPE_BYTES: return wire_type != VARINT;
    case PROTOBUF_C_TYPE_MESSAGE:
    case PROTOBUF_C_TYPE_STRING: return wire_type == DELIMITED;
    default: return true; /* protobuf-c judges numbers. */
    }
}

static void slim_message(Slimmer *slimmer, const ProtobufCMessageDescriptor *type, Bytes rest) {
    uint64_t seen = 0; /* A bit for each field of the type. */
    while (rest.size) {
        Field field = take_field(slimmer, &rest);
        const ProtobufCFieldDescriptor *known =
            protobuf_c_message_descriptor_get_field(type, (unsigned)field.number);
        if (!known)
            continue;
        if (!suits(known, field.wire_type))
            malformed(slimmer, field.whole.data, "a field is of the wrong type");
        /* Protobuf would merge the two, which no exporter asks for, and protobuf-c does so in quadratic time.
         */
        uint64_t bit = (uint64_t)1 << (known - type->fields);
        if (seen & bit && known->type == PROTOBUF_C_TYPE_MESSAGE && known->label != PROTOBUF_C_LABEL_REPEATED)
            malformed(slimmer, field.whole.data, "a field comes twice");
        seen |= bit;
        if (known->type == PROTOBUF_C_TYPE_MESSAGE)
            put_message(slimmer, known->descriptor, &field);
        else if (known->type == PROTOBUF_C_TYPE_BYTES)
            put_reference(slimmer, &field);
        else
            put_unchanged(slimmer, &field, known->type == PROTOBUF_C_TYPE_STRING);
    }
}

typedef struct Pool {
    Arena *arena;
    bool exhausted;
} Pool;

static void *pool_alloc(void *user, size_t size) {
    Pool *pool = user;
    void *memory = arena_try_alloc(pool->arena, size, 1);
    pool->exhausted |= !memory;
    return memory;
}

static void pool_free(void *user, void *memory) {
    (void)user;
    (void)memory;
}

const void *wire_unpack(Arena *arena, const ProtobufCMessageDescriptor *type, Bytes bytes,
                        const char *complaint) {
    Slimmer slimmer = {.complaint = complaint, .file = bytes, .out = {.arena = arena_child(arena)}};
    slim_message(&slimmer, type, bytes);
    Pool pool = {arena, false};
    ProtobufCAllocator allocator = {pool_alloc, pool_free, &pool};
    const void *message = protobuf_c_message_unpack(type, &allocator, slimmer.out.length,
                                                    (const uint8_t *)text_string(&slimmer.out));
    arena_release(slimmer.out.arena);
    if (pool.exhausted)
        fail(STATUS_OUT_OF_MEMORY, "out of memory while reading an ONNX file");
    if (!message)
        fail(STATUS_BAD_INPUT, "%s: a number in it is malformed", complaint);
    return message;
}

Bytes wire_bytes(ProtobufCBinaryData field) {
    Bytes bytes = {(const unsigned char *)"", 0};
    if (field.len == sizeof bytes)
        memcpy(&bytes, field.data, sizeof bytes);
    return bytes;
}
