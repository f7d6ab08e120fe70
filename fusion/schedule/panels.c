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
           !is_kept_in_memory(scheduler->fusion, buffer) &&
           lifetime->users == scheduler->buffer_users[buffer->number] && lifetime->first < lifetime->last &&
           lifetime->first_writes && lifetime->last_reads;
}

ChainMemory find_panels(const Scheduler *scheduler, Arena *arena, const RowSplit *const *splits, int count,
                        bool recomputes) {
    Lifetimes lifetimes = {0};
    for (int place = 0; place < count; place++)
        EACH(Access, access, splits[place]->footprint.accesses)
            note_access(scheduler->scratch, &lifetimes, access, place);
    ChainMemory memory = {0};
    EACH(Lifetime, lifetime, lifetimes) {
        Buffer *buffer = lifetime->buffer;
        bool is_whole =
            recomputes && lifetime->first == 0 && lifetime->first_writes && buffer->kind != BUFFER_FAULTS;
        Extent width;
        if ((is_whole || can_be_panel(scheduler, lifetime)) &&
            extent_divides(splits[lifetime->first]->nest.rows, buffer->count, &width) &&
            extent_is_fixed(width))
            PUSH(arena, memory.panels, (Panel){buffer, lifetime->first, lifetime->last, width.constant});
        else
            PUSH(arena, memory.buffers, buffer);
    }
    arena_release(scheduler->scratch);
    return memory;
}

static int64_t end_of(const Panel *panel) {
    enum { PANEL_ALIGNMENT = 16 }; /* In floats. */
    return round_up(panel->offset + panel->size, PANEL_ALIGNMENT);
}

/* Each takes the lowest offset that is free. So a recomputed group's panels, which come first, lie alike in
 * all the chains that share them. */
void place_panels(ChainMemory *memory) {
    EACH(Panel, panel, memory->panels) {
        panel->offset = 0;
        for (int i = 0; &memory->panels.items[i] < panel; i++) {
            const Panel *other = &memory->panels.items[i];
            if (other->first <= panel->last && panel->first <= other->last && panel->offset < end_of(other) &&
                other->offset < end_of(panel)) {
                panel->offset = end_of(other);
                i = -1;
            }
        }
    }
}

int64_t panels_end(const ChainMemory *memory, int place) {
    int64_t end = 0;
    EACH(Panel, panel, memory->panels)
        if (place < 0 || (panel->first <= place && place <= panel->last))
            end = max64(end, end_of(panel));
    return end;
}
