#include "graph_json/declared.h"

#include <string.h>

#include "base/text.h"

bool shape_fits(const Shape *given, const Shape *wanted) {
    for (int axis = 0; axis < wanted->rank && given->rank == wanted->rank; axis++)
        if (wanted->dims[axis] != UNKNOWN_DIM && wanted->dims[axis] != given->dims[axis])
            return false;
    return given->rank == wanted->rank;
}

bool declared_fits(const Declared *declared, const Shape *given) {
    return !declared->has_shape || shape_fits(given, &declared->shape);
}

void declare_input(Declared *declared) {
    declared->has_dtype = true;
    if (!declared->has_shape)
        declared->shape = (Shape){1, {UNKNOWN_DIM}};
}

const char *shape_mend(const Shape *given, const Shape *wanted) {
    Shape batched = *given;
    if (given->rank + 1 == wanted->rank) {
        memcpy(batched.dims + 1, given->dims, (size_t)given->rank * sizeof *given->dims);
        batched.dims[0] = 1;
        batched.rank++;
    }
    if (shape_fits(&batched, wanted))
        return "; it lacks the batch axis";
    const int64_t *d = batched.dims;
    bool had_batch = batched.rank == given->rank;
    if (batched.rank == 4 && shape_fits(&(Shape){4, {d[0], d[3], d[1], d[2]}}, wanted))
        return had_batch
                   ? "; it looks like NHWC given for NCHW: transpose it by (0, 3, 1, 2)"
                   : "; it looks like HWC given for NCHW: transpose it by (2, 0, 1), and add the batch axis";
    if (batched.rank == 4 && shape_fits(&(Shape){4, {d[0], d[2], d[3], d[1]}}, wanted))
        return had_batch
                   ? "; it looks like NCHW given for NHWC: transpose it by (0, 2, 3, 1)"
                   : "; it looks like CHW given for NHWC: transpose it by (1, 2, 0), and add the batch axis";
    if (given->rank == 2 && shape_fits(&(Shape){2, {d[1], d[0]}}, wanted))
        return "; it looks transposed";
    return "";
}

const char *declared_text(Arena *arena, const Declared *declared, const Shape *wanted) {
    if (!declared->has_shape)
        return "[...]";
    Text text = {.arena = arena};
    text_add(&text, "[");
    for (int axis = 0; axis < wanted->rank; axis++) {
        const char *name = declared->dim_names[axis];
        text_format(&text, "%s%s", axis ? ", " : "", name ? name : "");
        if (wanted->dims[axis] != UNKNOWN_DIM)
            text_format(&text, "%s%lld", name ? "=" : "", (long long)wanted->dims[axis]);
        else if (!name)
            text_add(&text, "?");
    }
    text_add(&text, "]");
    return text_string(&text);
}
