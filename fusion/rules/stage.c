/* Stage: an owner keeps a panel of rows and runs several stages over it, where each reads only those rows of
 * what the earlier ones stored. What no other chain reads then never leaves the chip. */
#include <math.h>

#include "fusion/schedule/schedule.h"

enum { MAX_STAGES = 8, MAX_BLOCKS = 40, USUAL_TILE_ROWS = 6, LARGEST_BLOCK = 512, PANEL_ALIGNMENT = 16 };

/* A way to run some stages as one chain. */
typedef struct Layout {
    int64_t block, panel_floats, scratch_floats;
    double seconds;
    Tiling tilings[MAX_STAGES];
} Layout;

typedef struct Trial {
    Planner *planner;
    Stage *stages[MAX_STAGES];
    int count;
    int64_t rows;
    ARRAY(Buffer *) buffers, panels;
    int64_t row_floats; /* Of all panels that are alive at once. */
} Trial;

static bool writes(const Stage *stage, const Buffer *buffer) {
    EACH(Use, use, stage->uses)
        if (use->buffer == buffer && use->writes)
            return true;
    return false;
}

static bool reads(const Stage *stage, const Buffer *buffer) {
    EACH(Use, use, stage->uses)
        if (use->buffer == buffer && !use->writes)
            return true;
    return false;
}

/* ---- Legality */

static bool keeps_to_its_rows(Planner *planner, const Stage *stage, const Buffer *buffer) {
    int64_t rows = stage_rows(stage);
    const Index *row = slot_index(planner, SLOT_ROW, rows);
    EACH(Use, use, stage->uses)
        if (use->buffer == buffer &&
            (buffer->count % rows || index_div(planner->algebra, use->index, buffer->count / rows) != row))
            return false;
    return true;
}

/* Every stage must keep to its rows of any buffer that passes between them. */
static const char *judge_legality(const Trial *trial) {
    EACH(Buffer *, buffer, trial->buffers) {
        bool written = false, read = false, local = true;
        for (int i = 0; i < trial->count; i++) {
            written |= writes(trial->stages[i], *buffer);
            read |= reads(trial->stages[i], *buffer);
        }
        for (int i = 0; i < trial->count && written && read; i++)
            local &= keeps_to_its_rows(trial->planner, trial->stages[i], *buffer);
        if (!local)
            return "each of its rows needs other rows of what comes before";
    }
    return NULL;
}

/* ---- Panels */

static int position_in(const Trial *trial, const Stage *stage) {
    for (int i = 0; i < trial->count; i++)
        if (trial->stages[i] == stage)
            return i;
    return -1;
}

/* The first and last stage that use a buffer; false if it is needed elsewhere too. */
static bool lifetime_within(const Trial *trial, const Buffer *buffer, int *first, int *last) {
    *first = trial->count;
    *last = -1;
    if (buffer->kind != BUFFER_TEMPORARY || !dtype_is_float(buffer->dtype) ||
        buffer->users.count > trial->count)
        return false;
    EACH(Stage *, user, buffer->users) {
        int at = position_in(trial, *user);
        if (at < 0)
            return false;
        *first = (int)min64(*first, at);
        *last = (int)max64(*last, at);
    }
    return *first < *last && writes(trial->stages[*first], buffer) && reads(trial->stages[*last], buffer);
}

/* Gives each panel the lowest place, in floats per row, that is free while it lives. */
static void place_panels(Trial *trial) {
    trial->panels.count = 0;
    trial->row_floats = 0;
    EACH(Buffer *, each, trial->buffers) {
        Buffer *buffer = *each;
        int first, last, other_first, other_last;
        if (!lifetime_within(trial, buffer, &first, &last))
            continue;
        buffer->panel_width = buffer->count / trial->rows;
        buffer->panel_offset = 0;
        for (int i = 0; i < trial->panels.count; i++) {
            const Buffer *other = trial->panels.items[i];
            lifetime_within(trial, other, &other_first, &other_last);
            int64_t end = round_up(other->panel_offset + other->panel_width,
                                   min64(PANEL_ALIGNMENT, trial->planner->schedule->lanes));
            if (other_first <= last && first <= other_last && buffer->panel_offset < end &&
                other->panel_offset < buffer->panel_offset + buffer->panel_width) {
                buffer->panel_offset = end;
                i = -1;
            }
        }
        trial->row_floats = max64(trial->row_floats, buffer->panel_offset + buffer->panel_width);
        PUSH(trial->planner->arena, trial->panels, buffer);
    }
}

static Trial gather(Planner *planner, const Chain *chain, Stage *next) {
    Trial trial = {planner};
    for (int i = 0; chain && i < chain->stages.count; i++)
        trial.stages[trial.count++] = chain->stages.items[i];
    if (next)
        trial.stages[trial.count++] = next;
    trial.rows = stage_rows(trial.stages[0]);
    planner->visit++;
    for (int i = 0; i < trial.count; i++) {
        EACH(Use, use, trial.stages[i]->uses) {
            if (use->buffer->visited != planner->visit)
                PUSH(planner->arena, trial.buffers, use->buffer);
            use->buffer->visited = planner->visit;
        }
    }
    place_panels(&trial);
    return trial;
}

/* ---- Profit */

static double traffic_seconds(const Trial *trial) {
    double bytes = 0;
    EACH(Buffer *, buffer, trial->buffers)
        bytes += (*buffer)->kind == BUFFER_WEIGHT ? 0 : (double)buffer_bytes(*buffer);
    EACH(Buffer *, panel, trial->panels)
        bytes -= (double)buffer_bytes(*panel);
    const DeviceFacts *device = &trial->planner->options->device;
    return device->launch_seconds + bytes / device->bytes_per_second;
}

static Layout lay_out_block(const Trial *trial, int64_t block) {
    Planner *planner = trial->planner;
    Layout layout = {block, round_up(block * trial->row_floats, PANEL_ALIGNMENT), .seconds = INFINITY};
    Frame frame = {block, planner->schedule->on_chip_bytes - 4 * layout.panel_floats};
    double tile_seconds = 0;
    for (int i = 0; i < trial->count; i++) {
        Tiling *tiling = &layout.tilings[i];
        *tiling = frame.room_bytes < 0 ? (Tiling){0} : tile_stage(planner, trial->stages[i], frame);
        if (!tiling->block || 4 * tiling->scratch_floats > frame.room_bytes ||
            tiling->private_floats > private_room(planner, frame))
            return layout;
        layout.scratch_floats = max64(layout.scratch_floats, tiling->scratch_floats);
        tile_seconds += (double)tiling->parts * tiling->tile_seconds;
    }
    layout.seconds =
        tiles_seconds(planner, ceil_div(trial->rows, block), tile_seconds) + traffic_seconds(trial);
    return layout;
}

/* A core does best with equal shares of the rows; other owners, and shared kernels, with powers of two. */
static int64_t nth_block(const Trial *trial, int n) {
    const Planner *planner = trial->planner;
    int64_t block = (int64_t)LARGEST_BLOCK >> n;
    if (!planner->schedule->overlaps || planner->options->flexible)
        return block < 2 * trial->rows || block == 1 ? block : 0;
    int64_t shares = ceil_div(trial->rows, LARGEST_BLOCK) * (n / 2 % 2 ? 3 : 2) << (n / 4) >> 1;
    if (shares > trial->rows)
        return 0;
    block = ceil_div(trial->rows, round_up(shares, concurrency(planner)));
    return n % 2 ? round_up(block, USUAL_TILE_ROWS) : block;
}

static Layout lay_out(const Trial *trial) {
    Layout best = {.seconds = INFINITY};
    for (int n = 0; n < MAX_BLOCKS; n++) {
        int64_t block = nth_block(trial, n);
        if (!block)
            continue;
        Layout layout = lay_out_block(trial, block);
        if (layout.seconds < best.seconds)
            best = layout;
    }
    return best;
}

/* ---- Forming chains */

static Chain *start_chain(Planner *planner, Stage *stage) {
    Chain *chain = NEW(planner->arena, Chain);
    const Tiling *tiling = &stage->tiling;
    *chain = (Chain){.rows = stage_rows(stage),
                     .block = tiling->block,
                     .parts = tiling->parts,
                     .scratch_floats = tiling->scratch_floats};
    Trial alone = gather(planner, NULL, stage);
    chain->seconds =
        tiles_seconds(planner, chain_tiles(chain), tiling->tile_seconds) + traffic_seconds(&alone);
    PUSH(planner->arena, chain->stages, stage);
    return chain;
}

static bool agree_on_rows(Planner *planner, const Chain *chain, Stage *stage) {
    Stage *first = chain->stages.items[0];
    return stage_rows(first) == stage_rows(stage) ||
           (stage->family == STAGE_MAP && map_adopt_rows(planner, stage, stage_rows(first))) ||
           (chain->stages.count == 1 && first->family == STAGE_MAP &&
            map_adopt_rows(planner, first, stage_rows(stage)));
}

static bool stands_alone(const Stage *stage) {
    return stage->family == STAGE_WINOGRAD || stage->family == STAGE_TRANSPOSE ||
           stage->family == STAGE_LIBRARY;
}

static const char *try_stage(Planner *planner, Chain *chain, Stage *stage, double seconds_alone) {
    if (!rule_enabled(planner, RULE_STAGE))
        return rule_info(RULE_STAGE)->when_disabled;
    if (stands_alone(stage) || stands_alone(chain->stages.items[0]))
        return "one of them has an algorithm that does not work row by row";
    if (chain->stages.count == MAX_STAGES)
        return "the kernel has as many stages as it may";
    if (!agree_on_rows(planner, chain, stage))
        return "they do not work on the same rows";
    Trial trial = gather(planner, chain, stage);
    const char *why = judge_legality(&trial);
    if (why)
        return why;
    if (trial.buffers.count - trial.panels.count > planner->argument_limit)
        return "the kernel would need more arguments than the device allows";
    Layout layout = lay_out(&trial);
    if (!layout.block)
        return "a panel of rows does not fit the device's on-chip memory";
    double seconds[] = {layout.seconds, chain->seconds + seconds_alone};
    if (planner->options->level != LEVEL_MAX &&
        decide_by_estimate(planner, stage, "stage", FUSED_OR_SEPARATE, seconds, 2))
        return "one kernel would be slower, as it would lose parallelism or read its weights more often";
    PUSH(planner->arena, chain->stages, stage);
    chain->seconds = layout.seconds;
    stage->rules |= RULE_BIT(RULE_STAGE);
    return NULL;
}

/* Trials leave their marks on maps and buffers, so every chain is laid out anew. */
static void finish_chain(Planner *planner, Chain *chain) {
    Stage *first = chain->stages.items[0];
    if (chain->stages.count == 1 && first->family == STAGE_MAP)
        choose_map_columns(planner, first);
    Trial trial = gather(planner, chain, NULL);
    chain->rows = trial.rows;
    chain->block = first->tiling.block;
    chain->parts = first->tiling.parts;
    if (trial.count > 1) {
        Layout layout = lay_out(&trial);
        REQUIRE(layout.block);
        chain->block = layout.block;
        chain->parts = 1;
        chain->panel_floats = layout.panel_floats;
        chain->scratch_floats = layout.scratch_floats;
        for (int i = 0; i < trial.count; i++)
            instantiate_stage(planner, trial.stages[i], layout.tilings[i]);
        trial = gather(planner, chain, NULL);
    }
    EACH(Buffer *, panel, trial.panels) {
        (*panel)->kind = BUFFER_PANEL;
        (*panel)->dtype = F32;
        (*panel)->panel_offset *= chain->block;
        PUSH(planner->arena, chain->panels, *panel);
    }
    EACH(Buffer *, buffer, trial.buffers)
        if ((*buffer)->kind != BUFFER_PANEL)
            PUSH(planner->arena, chain->buffers, *buffer);
}

static void instantiate_alone(Planner *planner, Stage *stage) {
    Tiling tiling = tile_stage(planner, stage, (Frame){0, planner->schedule->on_chip_bytes});
    if (!tiling.block)
        fail(STATUS_UNSUPPORTED, "the device has too little local memory for a %s kernel",
             stage_family_name(stage->family));
    instantiate_stage(planner, stage, tiling);
    EACH(Use, use, stage->uses) {
        Buffer *buffer = use->buffer;
        if (!buffer->users.count || buffer->users.items[buffer->users.count - 1] != stage)
            PUSH(planner->arena, buffer->users, stage);
    }
}

void form_chains(Planner *planner) {
    EACH(Stage *, stage, planner->stages)
        if ((*stage)->host == *stage)
            instantiate_alone(planner, *stage);
    EACH(Stage *, each, planner->stages) {
        Stage *stage = *each;
        if (stage->host != stage)
            continue;
        Chain *latest = NULL, *own = start_chain(planner, stage);
        EACH(Stage *, earlier, stage->after)
            if (!latest || (*earlier)->host->chain->id > latest->id)
                latest = (*earlier)->host->chain;
        stage->tried = latest;
        stage->why_unstaged = latest ? try_stage(planner, latest, stage, own->seconds) : NULL;
        stage->chain = latest && !stage->why_unstaged ? latest : own;
        if (stage->chain == own) {
            own->id = planner->chains.count;
            PUSH(planner->arena, planner->chains, own);
        }
    }
    EACH(Chain *, chain, planner->chains)
        finish_chain(planner, *chain);
}
