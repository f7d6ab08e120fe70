/* A target: a device's facts, and what they mean for schedules. Passes read one named field for each
 * decision, and never ask which kind of target they plan for. */
#ifndef FUSION_TARGET_TARGET_H
#define FUSION_TARGET_TARGET_H

#include "fusion/target/device_facts.h"

enum { KIBIBYTE = 1024 };
#define MEBIBYTES(count) ((int64_t)(count) << 20)

/* The most that a kernel keeps in private arrays, panels included. A CPU driver puts them on the stack of a
 * thread, which has 512 KB on macOS; the rest is left for register tiles and the driver's own frames. */
enum { MAX_PRIVATE_FLOATS = 384 * KIBIBYTE / 4 };

/* How work-items relate to tiles. */
typedef enum Ownership {
    OWNED_BY_ITEM,  /* Each work-item has a tile to itself. */
    OWNED_BY_GROUP, /* A work-group cooperates on a tile. */
    OWNED_IN_TURN,  /* One work-item loops over all tiles. */
} Ownership;

typedef struct Target {
    DeviceFacts device;

    /* ---- Owners of tiles */

    Ownership ownership;
    int workers;           /* Work-items that cooperate on a tile. */
    int64_t owners;        /* Tiles that the device works on at once. */
    int64_t tiles_wanted;  /* This many tiles keep the device busy. */
    int64_t on_chip_bytes; /* For one owner's panels and scratch. */
    int64_t light_bytes;   /* With more of it than this, fewer work-groups run at once. */

    /* An owner takes a share of all the work, and not one vector for each worker. */
    bool has_coarse_tiles;

    /* A template may be called for one line of pixels at a time, which saves its hooks their divisions. */
    bool calls_by_line;

    /* A chain's rows are best divided equally among the owners. Otherwise blocks are powers of two. */
    bool prefers_equal_blocks;

    /* The most elements that one work-item may scan before a display's watchdog would end it; 0 for any. */
    int64_t longest_scan;

    /* ---- Vectors and registers */

    int lanes;        /* The widest vector. */
    int accumulators; /* Vectors that a register tile may hold. */
    int unroll_count; /* Steps of a register tile's loop that are unrolled together; 0 means 1. */

    /* A row's last vector may overlap the one before. Otherwise the width must divide the extent. */
    bool overlaps_last_vector;

    /* A vector moves in one instruction only through a pointer to an aligned vector type. */
    bool needs_vector_pointers;

    /* A guarded load selects a valid address and then the value, as a branch would cost more. */
    bool selects_addresses;

    /* Loads issue beside multiply-adds, so they cost nothing until they take longer. */
    bool issues_loads_in_parallel;
    double load_operations; /* The multiply-adds that then take as long as one load. */

    /* ---- Contractions */

    /* Operands are worth blocking for a cache, and copying to private memory if they are costly to load. */
    bool blocks_operands;

    /* A work-group may pass operands through local memory. Otherwise that only serves to add up sums. */
    bool stages_operands;

    double load_seconds; /* How long a work-group waits for a load that hits the shared cache. */

    int operand_reuse;             /* The rows or columns that one load of an operand serves, roughly. */
    bool reads_weights_by_pointer; /* Packed floats are read in place, and never copied. */
    bool prefetches_weights;
    bool rounds_to_bytes; /* Dot products of bytes repay rounding an operand, where the model allows that. */
    bool has_winograd;    /* The cache holds the transformed inputs of a block of patches. */

    /* ---- Attention and windows */

    bool has_lanes_along_queries;
    int window_bundle;          /* The most vectors that share one tap's guards and addresses; 0 means 1. */
    int64_t window_sweep_bytes; /* Of a window's operands that stay in the nearest cache; or 0. */
    bool has_window_interior;   /* Rows that are clear of the padding get a loop with no guards. */
    bool slides_windows;        /* Neighbouring pixels share the loads of their windows. */
    bool masks_padded_lanes;    /* A vector of an input that lies partly in its padding is loaded whole, and
                                   masked. */

    /* ---- Kernels */

    /* Every distinct kernel costs chip area, so layers share kernels and no library is called. */
    bool minimises_kernels;
} Target;

/* One row of TARGET_KINDS. */
typedef struct TargetKindInfo {
    DeviceFacts usual; /* For planning with no device. */

    /* Fills in a target whose `device` is set. Returns false if the device's limits are too low for it. */
    bool (*describe)(Target *target);
} TargetKindInfo;

#define DECLARE_TARGET_KIND(KIND, name) extern const TargetKindInfo name##_target;
TARGET_KINDS(DECLARE_TARGET_KIND)

static inline bool target_has_matrix_unit(const Target *target) {
    MatrixUnit unit = target->device.matrix_unit;
    return unit && target->stages_operands && target->workers >= matrix_unit_info(unit)->wave;
}

static inline bool target_cooperates(const Target *target) {
    return target->ownership == OWNED_BY_GROUP;
}

#endif
