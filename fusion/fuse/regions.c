#include "fusion/fuse/regions.h"

#include "base/integers.h"
#include "fusion/fuse/rule.h"

static const Footprint *footprint_of(const Fusion *fusion, const FusionGroup *group, Extent rows) {
    return fusion->estimator->footprint(fusion->estimator, group, rows);
}

/* The first access of this kind to a buffer; or NULL. */
static const Access *access_to(const Footprint *footprint, const Buffer *buffer, bool writes) {
    EACH(Access, access, footprint->accesses)
        if (access->buffer == buffer && access->writes == writes)
            return access;
    return NULL;
}

/* ---- Units */

/* The axis that is outermost in memory, among those longer than 1; or -1. */
static int outermost_axis(const Buffer *buffer) {
    for (int i = 0; buffer->prim && i < buffer->layout.rank; i++)
        if (long_axes(&buffer->prim->shape) & AXIS(buffer->layout.order[i]))
            return buffer->layout.order[i];
    return -1;
}

static bool counts_units(Algebra *algebra, const Index *position, Extent count, Extent units,
                         const Index *unit) {
    Extent each;
    return extent_divides(units, count, &each) && index_div(algebra, position, each) == unit;
}

/* The address of a load through padding seems to leave its image, so the coordinates are asked too. An
 * attention finds its keys by the sequence, and not by the row. */
static bool keeps_to_unit(const Fusion *fusion, const FusionGroup *group, Extent rows, Extent units,
                          const Access *access) {
    Algebra *algebra = fusion->context->algebra;
    const Buffer *buffer = access->buffer;
    Extent sequences = group->space.rank ? group->space.dims[0] : fixed(1), each;
    const Index *ways[2] = {
        index_div(algebra, slot_index(algebra, SLOT_ROW, rows), extent_exact_div(rows, units))};
    if (group->attention && group->axes.rows & AXIS(0) && group->axes.batch &&
        extent_divides(units, sequences, &each))
        ways[1] = index_div(algebra, slot_index(algebra, SLOT_OUTER, sequences), each);
    int axis = access->coords ? outermost_axis(buffer) : -1;
    for (int i = 0; i < 2 && ways[i]; i++)
        if (counts_units(algebra, access->index, buffer->count, units, ways[i]) ||
            (axis >= 0 &&
             counts_units(algebra, access->coords[axis], buffer->prim->shape.dims[axis], units, ways[i])))
            return true;
    return extent_is(units, 1);
}

bool fits_units(const Fusion *fusion, GroupList groups, Extent units, ChainShape *shape) {
    Region *regions = NEW_N(fusion->scratch, Region, groups.count);
    const Footprint **footprints = NEW_N(fusion->scratch, const Footprint *, groups.count);
    *shape = (ChainShape){units};
    for (int i = 0; i < groups.count; i++) {
        Extent each = fixed(1);
        footprints[i] = footprint_of(fusion, groups.items[i], units);
        if (!footprints[i]) {
            footprints[i] = footprint_of(fusion, groups.items[i], fixed(0));
            shape->regions = regions;
        }
        regions[i].rows = footprints[i]->rows;
        if (!extent_divides(units, regions[i].rows, &each) || !extent_is_fixed(each))
            return false;
    }
    for (int i = 0; i < groups.count; i++) {
        EACH(Access, access, footprints[i]->accesses) {
            bool is_passed = false;
            for (int other = 0; other < groups.count && access->buffer->kind != BUFFER_WEIGHT; other++)
                is_passed |= access_to(footprints[other], access->buffer, !access->writes) != NULL;
            if (is_passed && !keeps_to_unit(fusion, groups.items[i], regions[i].rows, units, access))
                return false;
        }
    }
    return true;
}

bool find_units(const Fusion *fusion, GroupList groups, ChainShape *shape) {
    const FusionGroup *last = groups.items[groups.count - 1];
    Axes rows = last->axes.rows & long_axes(&last->space);
    for (int end = last->space.rank; end >= 0; end--)
        if ((end == last->space.rank || rows & AXIS(end)) &&
            fits_units(fusion, groups, axes_span(&last->space, rows & axes_run(0, end)), shape))
            return true;
    return false;
}

/* ---- Halos */

/* A group's rows as pixels. */
typedef struct Pixels {
    const Footprint *footprint;
    Extents shape; /* Images, height and width. */
    Coords at;     /* Those of the parameter `row`. */
    bool is_read;  /* By a later group of the chain. */
} Pixels;

static Pixels pixels_of(const Fusion *fusion, const FusionGroup *group) {
    Algebra *algebra = fusion->context->algebra;
    Pixels pixels = {footprint_of(fusion, group, fixed(0)), {3, {{1}, {1}, {1}}}, {3}};
    Axes rows = pixels.footprint->row_axes & long_axes(&group->space);
    for (int axis = group->space.rank - 1, side = 2; axis >= 0; axis--) {
        if (!(rows & AXIS(axis)))
            continue;
        pixels.shape.dims[side] = extent_mul(pixels.shape.dims[side], group->space.dims[axis]);
        side -= side > 0;
    }
    coords_spread(algebra, &pixels.at, &pixels.shape, ~0U,
                  slot_index(algebra, SLOT_ROW, pixels.footprint->rows));
    return pixels;
}

/* The buffer must lie in memory pixel after pixel, with all else within a pixel. */
static bool find_pixel_axes(const Pixels *writer, const Access *store, PixelAxes *axes) {
    const Buffer *buffer = store->buffer;
    int *wanted[] = {&axes->image, &axes->sides[0], &axes->sides[1]}, next = 0;
    *axes = (PixelAxes){buffer, -1, {-1, -1}};
    for (int i = 0; store->coords && i < buffer->layout.rank; i++) {
        int axis = buffer->layout.order[i];
        while (next < 3 && extent_is(writer->shape.dims[next], 1))
            next++;
        if (!(long_axes(&buffer->prim->shape) & AXIS(axis)))
            continue;
        if (next == 3 ? store->coords[axis]->variables & VARIABLE(SLOT_ROW)
                      : store->coords[axis] != writer->at.at[next] ||
                            !extent_same(buffer->prim->shape.dims[axis], writer->shape.dims[next]))
            return false;
        if (next < 3)
            *wanted[next++] = axis;
    }
    return next == 3;
}

/* Whether a coordinate is a multiple of the reader's own, plus something in a fixed range. */
static bool find_window(Algebra *algebra, const Index *coordinate, const Index *own, Reach *window) {
    *window = (Reach){0};
    for (int i = 0; own->count == 1 && i < coordinate->count; i++)
        if (coordinate->terms[i].atom == own->terms[0].atom && extent_is_fixed(coordinate->terms[i].factor))
            window->scale = coordinate->terms[i].factor.constant;
    const Index *rest = index_add(algebra, coordinate, own, fixed(-window->scale));
    window->low = rest->low.constant;
    window->high = rest->high.constant;
    return window->scale >= 0 && !(rest->variables & VARIABLE(SLOT_ROW)) && extent_is_fixed(rest->low) &&
           extent_is_fixed(rest->high);
}

/* Widens the writer's region to all that a load needs for the reader's. */
static bool widen_for(Algebra *algebra, const Access *load, const PixelAxes *axes, const Pixels *reader,
                      const Region *needing, Pixels *writer, Region *region) {
    enum { FARTHEST = 1 << 16 };
    if (!load->coords || (axes->image >= 0 && load->coords[axes->image] != reader->at.at[0]))
        return false;
    for (int side = 0; side < 2; side++) {
        Reach window = {0}, own = needing->reach[side], *reach = &region->reach[side];
        /* A reader may compute the whole of a fixed side, and so read more than the reach. */
        if (extent_is_fixed(needing->sides[side]) && !extent_is_fixed(region->sides[side]))
            return false;
        if (axes->sides[side] >= 0 &&
            !find_window(algebra, load->coords[axes->sides[side]], reader->at.at[1 + side], &window))
            return false;
        if (max64(window.scale, max64(-window.low, window.high)) > FARTHEST)
            return false;
        Reach needed = {window.scale * own.scale, window.scale * own.low + window.low,
                        window.scale * own.high + window.high};
        if ((writer->is_read && reach->scale != needed.scale) ||
            max64(needed.scale, max64(-needed.low, needed.high)) > FARTHEST)
            return false;
        *reach = writer->is_read
                     ? (Reach){needed.scale, min64(reach->low, needed.low), max64(reach->high, needed.high)}
                     : needed;
    }
    writer->is_read = true;
    return true;
}

/* Sets the region of the group at `place` from those of the later groups that read what it stores. */
static bool find_region(const Fusion *fusion, Pixels *pixels, Region *regions, int count, int place,
                        ChainShape *shape) {
    Pixels *writer = &pixels[place];
    EACH(Access, store, writer->footprint->accesses) {
        PixelAxes axes;
        bool is_passed = false, has_axes = store->writes && find_pixel_axes(writer, store, &axes);
        int stores = 0;
        for (int other = 0; store->writes && other < count; other++) {
            EACH(Access, access, pixels[other].footprint->accesses) {
                if (access->buffer != store->buffer)
                    continue;
                stores += access->writes;
                is_passed |= !access->writes;
                if (!access->writes && (other <= place || !has_axes ||
                                        !widen_for(fusion->context->algebra, access, &axes, &pixels[other],
                                                   &regions[other], writer, &regions[place])))
                    return false;
            }
        }
        if (is_passed && stores > 1)
            return false;
        if (is_passed)
            PUSH(fusion->scratch, shape->passed, axes);
    }
    return writer->is_read || is_exact(&regions[place], &regions[count - 1]);
}

bool find_halos(const Fusion *fusion, GroupList groups, ChainShape *shape) {
    Region *regions = NEW_N(fusion->scratch, Region, groups.count);
    Pixels *pixels = NEW_N(fusion->scratch, Pixels, groups.count);
    for (int i = 0; i < groups.count; i++) {
        pixels[i] = pixels_of(fusion, groups.items[i]);
        const Extent *dims = pixels[i].shape.dims;
        regions[i] = (Region){pixels[i].footprint->rows, {dims[1], dims[2]}, {{1}, {1}}};
        if (!pixels[i].footprint->row_axes || groups.items[i]->recomputed ||
            !extent_same(dims[0], pixels[0].shape.dims[0]))
            return false;
    }
    *shape = (ChainShape){pixels[0].shape.dims[0], regions, .has_halos = true};
    for (int place = groups.count - 1; place >= 0; place--)
        if (!find_region(fusion, pixels, regions, groups.count, place, shape))
            return false;
    return true;
}
