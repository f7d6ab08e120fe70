#include "fusion/schedule/panels.h"

/* How a chain uses one buffer. */
typedef struct Lifetime {
    Buffer *buffer;
    int first, last, users;
    bool first_writes, last_reads;
} Lifetime;

typedef ARRAY(Lifetime) Lifetimes;

static void note_access(Arena *arena, Lifetimes *lifetimes, const Access *access, int place) {
    int at = 0;
    while (at < lifetimes->count && lifetimes->items[at].buffer != access->buffer)
        at++;
    if (at == lifetimes->count)
        PUSH(arena, *lifetimes, (Lifetime){access->buffer, place, place, 1});
    Lifetime *lifetime = &lifetimes->items[at];
    if (lifetime->last != place) {
        lifetime->last = place;
        lifetime->last_reads = false;
        lifetime->users++;
    }
    lifetime->first_writes |= place == lifetime->first && access->writes;
    lifetime->last_reads |= !access->writes;
}

static bool can_be_panel(const Scheduler *scheduler, const Lifetime *lifetime) {
    const Buffer *buffer = lifetime->buffer;
    return buffer->kind == BUFFER_TEMPORARY && dtype_is_float(buffer->dtype) && buffer->dtype != F64 &&
           lifetime->users == scheduler->buffer_users[buffer->number] && lifetime->first < lifetime->last &&
           lifetime->first_writes && lifetime->last_reads;
}

/* The lowest offset that is free while the panel lives. */
static int64_t free_offset(const ChainMemory *memory, const Panel *panel, int64_t alignment) {
    int64_t offset = 0;
    for (int i = 0; i < memory->panels.count; i++) {
        const Panel *other = &memory->panels.items[i];
        int64_t end = round_up(other->offset + other->width, alignment);
        if (other->width && other->first <= panel->last && panel->first <= other->last && offset < end &&
            other->offset < offset + panel->width) {
            offset = end;
            i = -1;
        }
    }
    return offset;
}

ChainMemory place_panels(const Scheduler *scheduler, Arena *arena, const RowSplit *const *splits, int count,
                         bool recomputes) {
    const LoopNest *nest = &splits[count - 1]->nest;
    Lifetimes lifetimes = {0};
    for (int place = 0; place < count; place++)
        EACH(Access, access, splits[place]->footprint.accesses)
            note_access(scheduler->scratch, &lifetimes, access, place);
    ChainMemory memory = {0};
    EACH(Lifetime, lifetime, lifetimes) {
        if (recomputes && lifetime->first == 0 && lifetime->first_writes &&
            lifetime->buffer->kind != BUFFER_FAULTS) {
            PUSH(arena, memory.panels, (Panel){lifetime->buffer, .offset = memory.whole_floats});
            memory.whole_floats += round_up(extent_number(lifetime->buffer->count), PANEL_ALIGNMENT);
            continue;
        }
        Extent width;
        if (!can_be_panel(scheduler, lifetime) ||
            !extent_divides(nest->rows, lifetime->buffer->count, &width) || !extent_is_fixed(width)) {
            PUSH(arena, memory.buffers, lifetime->buffer);
            continue;
        }
        Panel panel = {lifetime->buffer, lifetime->first, lifetime->last, 0, width.constant};
        panel.offset = free_offset(&memory, &panel, min64(PANEL_ALIGNMENT, nest->target->lanes));
        memory.row_floats = max64(memory.row_floats, panel.offset + panel.width);
        PUSH(arena, memory.panels, panel);
    }
    arena_release(scheduler->scratch);
    return memory;
}
