#include "fusion/rewrite/channel_groups.h"

#include "fusion/ir/coords.h"

enum { FEWEST_ELEMENTS = 1 << 14, DEEPEST_SEARCH = 8 };

/* The computed tensor of three or more axes that the terms are maps of a reshape of; or NULL. */
static const Prim *image_under(const Prim *terms, int depth) {
    if (terms->kind == PRIM_RESHAPE) {
        const Prim *image = terms->inputs[0];
        return image->shape.rank >= 3 && image->kind != PRIM_INPUT && !image->known ? image : NULL;
    }
    const Prim *image = NULL;
    for (int i = 0; terms->kind == PRIM_MAP && depth && i < terms->input_count && !image; i++)
        image = image_under(terms->inputs[i], depth - 1);
    return image;
}

Prim *rewrite_channel_groups(Rewriter *rewriter, Prim *prim) {
    if (prim->kind != PRIM_REDUCE || level_at(rewriter->context, prim) == LEVEL_MAX)
        return NULL;
    Prim *terms = prim->inputs[0];
    Axes axes = prim->reduce.axes;
    const Prim *image = image_under(terms, DEEPEST_SEARCH);
    if (!image || terms->shape.rank < 3 || typical_count(terms->count) < FEWEST_ELEMENTS ||
        axes != axes_run(2, terms->shape.rank - 2) ||
        !extent_same(terms->shape.dims[0], image->shape.dims[0]))
        return NULL;
    Extent images = image->shape.dims[0], channels = image->shape.dims[1], groups = terms->shape.dims[1],
           members;
    Extent pixels = extents_span(&image->shape, 2, image->shape.rank - 2);
    if (!extent_is_fixed(channels) || !extent_divides(groups, channels, &members) || extent_is(members, 1) ||
        typical_count(pixels) <= typical_count(members))
        return NULL;
    Graph *graph = rewriter->graph;
    Prim *by_channel =
        build_reduce(graph, prim->reduce.op,
                     build_reshape(graph, terms, &(Extents){3, {images, channels, pixels}}), AXIS(2));
    info_of(rewriter, by_channel)->rules |= RULE_BIT(RULE_SPLIT);
    Prim *by_group =
        build_reduce(graph, prim->reduce.op,
                     build_reshape(graph, by_channel, &(Extents){3, {images, groups, members}}), AXIS(2));
    return build_reshape(graph, by_group, &prim->shape);
}
