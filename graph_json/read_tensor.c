#include "graph_json/read_tensor.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/suggest.h"
#include "base/text.h"
#include "graph_json/random.h"

static _Noreturn void fail_unknown_dtype(Arena *arena, Json json) {
    const char *names[2 * DTYPE_COUNT];
    Text list = {.arena = arena};
    for (int i = 0; i < DTYPE_COUNT; i++) {
        names[i] = dtype_name((DType)i);
        names[DTYPE_COUNT + i] = dtype_long_name((DType)i);
        text_format(&list, "%s%s", i == 0 ? "" : i == DTYPE_COUNT - 1 ? " or " : ", ", names[i]);
    }
    json_fail(json, "the dtype \"%s\" is not %s%s", json_string(json), text_string(&list),
              did_you_mean(arena, json_string(json), names, COUNT_OF(names)));
}

static DType read_dtype(Arena *arena, Json json) {
    DType dtype = F32;
    if (json.item && !dtype_from_name(json_string(json), &dtype))
        fail_unknown_dtype(arena, json);
    return dtype;
}

static void add_axis(Json json, Shape *shape, int64_t extent) {
    if (shape->rank == MAX_USER_RANK)
        json_fail(json, "there are more axes than the limit of %d", MAX_USER_RANK);
    shape->dims[shape->rank++] = extent;
    if (shape_flaw(shape))
        json_fail(json, "the shape has %s", shape_flaw(shape));
}

static const char *read_dim_name(Arena *arena, Json dim) {
    return json_kind(dim) == JSON_STRING && *json_string(dim) ? arena_string(arena, json_string(dim)) : NULL;
}

Declared *read_declared(Arena *arena, Json object) {
    Json dtype = json_find(object, "dtype"), dims = json_find(object, "shape");
    if (dims.item && json_kind(dims) == JSON_NULL) /* Any rank. */
        dims.item = NULL;
    Declared *declared = NEW(arena, Declared);
    *declared = (Declared){
        .has_dtype = dtype.item != NULL, .has_shape = dims.item != NULL, .dtype = read_dtype(arena, dtype)};
    Shape smallest = {0};
    JSON_EACH(dim, dims) {
        bool bound_later = json_kind(dim) == JSON_NULL || json_kind(dim) == JSON_STRING;
        int64_t extent = bound_later ? 1 : json_integer(dim, INT64_MIN, INT64_MAX);
        if (extent < 0)
            json_fail(dim,
                      "an extent cannot be negative; write null or a name for one that is bound at run time");
        add_axis(dim, &smallest, extent);
        if (bound_later)
            declared->dim_names[declared->shape.rank] = read_dim_name(arena, dim);
        declared->shape.dims[declared->shape.rank++] = bound_later ? UNKNOWN_DIM : extent;
    }
    return declared;
}

static Shape read_shape(Json dims) {
    Shape shape = {0};
    JSON_EACH(dim, dims) {
        add_axis(dim, &shape, json_integer(dim, 0, MAX_ELEMENTS));
    }
    return shape;
}

static void read_element(Json json, DType dtype, void *data, int64_t at) {
    if (dtype_is_float(dtype)) {
        double real = json_real(json);
        if (!dtype_holds_real(dtype, real))
            json_fail(json, "this number is too large for %s; write \"inf\" for infinity", dtype_name(dtype));
        element_set_real(dtype, data, at, real);
        return;
    }
    const char *digits = dtype == U64 && json_kind(json) == JSON_STRING ? json_string(json) : "";
    errno = 0;
    uint64_t wide = digits[strspn(digits, "0123456789")] ? 0 : strtoull(digits, NULL, 10);
    if (wide > INT64_MAX && !errno) {
        element_set_integer(dtype, data, at, (int64_t)wide);
        return;
    }
    bool is_bool = dtype == BOOL && json_kind(json) == JSON_BOOL;
    int64_t integer = is_bool ? json_bool(json) : json_integer(json, INT64_MIN, INT64_MAX);
    if (!dtype_holds_integer(dtype, integer))
        json_fail(json, "%" PRId64 " does not fit %s", integer, dtype_name(dtype));
    element_set_integer(dtype, data, at, integer);
}

/* The shape that the first items of nested lists imply. */
static Shape nesting_of(Json json) {
    Shape shape = {0};
    for (; json_kind(json) == JSON_ARRAY; json = json_first(json, JSON_ARRAY))
        add_axis(json, &shape, json_count(json));
    return shape;
}

static void check_nesting(Json json, const Shape *nesting, int axis) {
    if (axis == nesting->rank)
        return;
    if (json_count(json_expect(json, JSON_ARRAY)) != nesting->dims[axis])
        json_fail(json, "this list has %d items, but the first of its level has %" PRId64, json_count(json),
                  nesting->dims[axis]);
    JSON_EACH(item, json) {
        check_nesting(item, nesting, axis + 1);
    }
}

/* Returns the place of the next element. */
static int64_t read_elements(Json json, int levels, DType dtype, void *data, int64_t at) {
    if (levels == 0) {
        read_element(json, dtype, data, at);
        return at + 1;
    }
    JSON_EACH(item, json) {
        at = read_elements(item, levels - 1, dtype, data, at);
    }
    return at;
}

static void read_data(Arena *arena, Json json, Tensor *tensor) {
    Shape nesting = nesting_of(json);
    check_nesting(json, &nesting, 0);
    if (nesting.rank > 1 && !shape_equal(&nesting, &tensor->shape))
        json_fail(json, "the data is nested as %s, but the shape is %s", shape_text(arena, &nesting),
                  shape_text(arena, &tensor->shape));
    if (shape_count(&nesting) != shape_count(&tensor->shape))
        json_fail(json, "the shape %s takes %" PRId64 " values, but the data has %" PRId64,
                  shape_text(arena, &tensor->shape), shape_count(&tensor->shape), shape_count(&nesting));
    void *data = arena_alloc(arena, tensor_bytes(tensor), 1);
    read_elements(json, nesting.rank, tensor->dtype, data, 0);
    tensor->data = data;
}

static int64_t integer_or(Json json, int64_t fallback) {
    return json.item ? json_integer(json, INT64_MIN, INT64_MAX) : fallback;
}

static double bound_or(Json json, DType dtype, double fallback) {
    double bound = json.item ? json_real(json) : fallback;
    if (!isfinite(bound) || !dtype_holds_real(dtype, bound))
        json_fail(json, "\"%s\" must be finite in %s", json_key(json), dtype_name(dtype));
    return bound;
}

static void fill_random(Json json, DType dtype, void *data, int64_t count) {
    uint64_t seed = (uint64_t)integer_or(json_find(json, "seed"), 0);
    Json low = json_find(json, "low"), high = json_find(json, "high");
    if (dtype_is_float(dtype)) {
        double from = bound_or(low, dtype, 0), to = bound_or(high, dtype, 1);
        if (from > to)
            json_fail(json, "\"low\" is above \"high\"");
        random_reals(dtype, data, count, seed, from, to);
        return;
    }
    int64_t from = integer_or(low, 0), to = integer_or(high, 2);
    if (from >= to)
        json_fail(json, "\"low\" must be below \"high\", which random integers stop short of");
    if (!dtype_holds_integer(dtype, from) || !dtype_holds_integer(dtype, to - 1))
        json_fail(json, "the range from \"low\" to \"high\" does not fit %s", dtype_name(dtype));
    random_integers(dtype, data, count, seed, from, to);
}

static void read_random(TensorReader *reader, Json json, Tensor *tensor) {
    json_check_keys(json, (const char *const[]){"seed", "low", "high", NULL});
    int64_t count = shape_count(&tensor->shape);
    reader->random_bytes += dtype_bytes(tensor->dtype, count);
    if (reader->random_bytes > MAX_RANDOM_BYTES)
        json_fail(json, "the random constants pass the limit of %d GiB in all",
                  (int)(MAX_RANDOM_BYTES >> 30));
    void *data = arena_alloc(reader->arena, tensor_bytes(tensor), 1);
    fill_random(json, tensor->dtype, data, count);
    tensor->data = data;
}

const Tensor *read_tensor(TensorReader *reader, Json object) {
    json_check_keys(object, (const char *const[]){"name", "dtype", "shape", "data", "random", NULL});
    Json data = json_find(object, "data"), random = json_find(object, "random");
    if (!data.item == !random.item)
        json_fail(object, "a constant takes either \"data\" or \"random\"");
    Json dims = random.item ? json_get(object, "shape") : json_find(object, "shape");
    Tensor *tensor = NEW(reader->arena, Tensor);
    tensor->dtype = read_dtype(reader->arena, json_find(object, "dtype"));
    tensor->shape = dims.item ? read_shape(dims) : nesting_of(data);
    if (data.item)
        read_data(reader->arena, data, tensor);
    else
        read_random(reader, random, tensor);
    return tensor;
}
