/* The attributes of a window that slides over the axes after [N, C]. */
#ifndef FUSION_LOWER_WINDOW_H
#define FUSION_LOWER_WINDOW_H

#include "fusion/lower/operator.h"

/* Small enough that no sum of products of these and of extents overflows. */
enum { MAX_SETTING = 1 << 22, SPATIAL = 2 };

typedef struct Sliding {
    Window window;
    Extent before[MAX_RANK], after[MAX_RANK]; /* Padding, by axis of the operand. */
    int64_t overhang[MAX_WINDOW_AXES];        /* The part of `after` that only ceil_mode asks for. */
} Sliding;

/* Reads `count` values from `least` up; they are all `least` if the attribute is absent. */
void read_settings(const Node *node, const char *name, int count, int64_t least, int64_t *values);

/* The window and the padding as the attributes spell them. `kernel` is the weight's shape, if there is one.
 */
Sliding read_sliding(const Node *node, const Shape *kernel);

/* The attribute "group", checked against the first axis of the weight. */
int64_t read_groups(const Node *node);

void expect_channels(const Node *node, int64_t channels);

/* The windows over `x`, once it is padded. */
Prim *slide(Node *node, Prim *x, const Sliding *sliding, Prim *fill);

/* From [G, N, out..., Og] to [N, O, out...]. It adds the operand `bias`, if the node has that. */
Prim *finish_convolution(Node *node, Prim *y, int bias);

#endif
