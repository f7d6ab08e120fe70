/* Schedules: how each family of stage is cut into tiles, what that should cost, and the hooks it then needs.
 */
#ifndef FUSION_SCHEDULE_SCHEDULE_H
#define FUSION_SCHEDULE_SCHEDULE_H

#include "fusion/value_at.h"

Schedule schedule_for(const DeviceFacts *device);

/* What a chain imposes on its stages. */
typedef struct Frame {
    int64_t block;      /* Rows per owner; 0 leaves a stage free to choose, and to spread its parts. */
    int64_t room_bytes; /* On chip, for the stage's own scratch. */
} Frame;

/* The most that a kernel keeps in private arrays, panels included. A CPU driver puts them on the stack of a
 * thread, which has 512 KB on macOS; the rest is left for register tiles and the driver's own frames. */
enum { MAX_PRIVATE_FLOATS = 384 * 1024 / 4 };

/* The floats that a stage may keep in private arrays, beside its chain's panels. */
static inline int64_t private_room(const Planner *planner, Frame frame) {
    return MAX_PRIVATE_FLOATS - (planner->schedule->on_chip_bytes - frame.room_bytes) / 4;
}

typedef struct FamilyInfo {
    const char *name;
    /* A tiling whose block is 0 means that nothing fits the frame. */
    Tiling (*tile)(Planner *planner, Stage *stage, Frame frame);
    /* Names the template, and makes its defines and hooks for stage->tiling. */
    void (*instantiate)(Planner *planner, Stage *stage);
} FamilyInfo;

extern const FamilyInfo map_family, transpose_family, row_family, window_family, scan_family, contract_family,
    winograd_family, attention_family, library_family;

Tiling tile_stage(Planner *planner, Stage *stage, Frame frame);
void instantiate_stage(Planner *planner, Stage *stage, Tiling tiling);

/* Settles what is open before stages meet: a map's split into rows and columns, a convolution's algorithm. */
void choose_algorithms(Planner *planner);
void choose_map(Planner *planner, Stage *stage);
void choose_map_columns(Planner *planner, Stage *stage);
void choose_winograd(Planner *planner, Stage *stage);

/* Splits a map so that it has these rows, if its axes allow. */
bool map_adopt_rows(Planner *planner, Stage *stage, int64_t rows);

int64_t stage_rows(const Stage *stage);

static inline int64_t stage_columns(const Stage *stage) {
    return axes_span(&stage->space, stage->column_axes);
}

/* ---- Costs (fusion/schedule/cost.c) */

/* Owners that the device runs side by side. */
int64_t concurrency(const Planner *planner);

/* For one owner. An operation is one instruction on a vector of any width, by one worker. */
double operation_seconds(const Planner *planner, double operations);
double transfer_seconds(const Planner *planner, double bytes);

double tiles_seconds(const Planner *planner, int64_t tiles, double tile_seconds);

/* The maps that a stage computes. */
int count_maps(const Stage *stage);

/* Operations per vector that a stage spends on what is fused into it. */
double fused_work(const Stage *stage);

/* ---- Building hooks (fusion/schedule/hooks.c) */

/* The width of vector for an extent. */
int lanes_for(const Planner *planner, int64_t extent);

const Index *slot_index(Planner *planner, Slot slot, int64_t count);

/* Position of a lane, where `slot` is that of the vector's first. */
const Index *vector_index(Planner *planner, Slot slot, int64_t count, int lanes);

Coords stage_position(Planner *planner, const Stage *stage, const Index *batch, const Index *row,
                      const Index *column);

void define_number(Planner *planner, Stage *stage, const char *name, int64_t value);
void define_extent(Planner *planner, Stage *stage, const char *name, int64_t value); /* Liftable. */
void define_text(Planner *planner, Stage *stage, const char *name, const char *text);

/* LANES, COLUMNS, VECTORS and OVERLAPS, for vectors over `count` elements. */
void define_vectors(Planner *planner, Stage *stage, int64_t count, int lanes);

Hook *add_hook(Planner *planner, Stage *stage, const char *name, const char *parameters, int lanes);

/* Adds a case that gives `result`, or none if that is NULL, and makes `count` stores. `scope` may be NULL. */
HookCase *add_case(Planner *planner, Hook *hook, Scope *scope, const Expr *result, const Store *stores,
                   int count);

/* A hook that gives `prim` at `coords`. */
Hook *add_load_hook(Planner *planner, Stage *stage, const char *name, const char *parameters, int lanes,
                    Prim *prim, const Coords *coords);

/* A case that runs the epilogue of `of` on the parameter "value", and makes all its stores. */
HookCase *add_epilogue_case(Planner *planner, Hook *hook, Stage *of, const Coords *position);

/* ---- Shared by the families */

/* For a stage that spends `work` operations on each of a row's `vectors`. */
Tiling tile_rows_of_vectors(Planner *planner, const Stage *stage, Frame frame, int64_t vectors, double work,
                            bool may_split_rows);

/* The register tile of a private body: its vectors depend on the columns alone, so that weights packed for
 * one shape serve all. */
int choose_tile_vectors(const Planner *planner, int64_t vectors);
int choose_tile_rows(const Planner *planner, int64_t rows, int tile_vectors);
double tile_step_operations(const Planner *planner, int tile_rows, int tile_vectors);

/* Spells out a last vector of columns that overlaps the one before. */
Prim *pad_columns(Planner *planner, Prim *matrices, int lanes);

/* [batch, depth, columns] as [batch, tile, depth, width]. */
Prim *pack_columns(Planner *planner, Prim *matrices, int64_t width);

const Expr *packed_load(Planner *planner, Prim *packed, int lanes, bool halved);

/* The hook that prefetches packed weights, which may be NULL; and AHEAD, by how many at each step. */
void add_announce_hook(Planner *planner, Stage *stage, Buffer *weights);

/* Of candidates whose estimates are in `seconds`, the best; or the one that tuning has preferred. */
Tiling pick_tiling(Planner *planner, Stage *stage, Frame frame, Tiling *candidates, int count);

#endif
