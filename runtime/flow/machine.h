/* What the files of this folder share: the state of a host program, and its variables. */
#ifndef RUNTIME_FLOW_MACHINE_H
#define RUNTIME_FLOW_MACHINE_H

#include "runtime/flow/pass.h"

/* What is assumed of a count or a length that cannot be known without running. */
enum { TYPICAL_COUNT = 128 };

/* What planning should know of an axis. Correctness never rests on it. */
typedef struct AxisNote {
    int64_t typical; /* 0 if the axis is fixed. */
    char name[40];   /* Axes of one name are probably equal. */
} AxisNote;

/* A variable's value. Its elements may be on the device, on the host, on both, or in a dry pass on neither.
 */
typedef struct Cell {
    Tensor tensor; /* Its data is on the host, but may be on its way there: see cell_read(). */
    cl_mem buffer; /* Its own memory's, or another's. */
    AxisNote axes[MAX_RANK];
    int padded_axis;

    Allocation *memory; /* Both only grow. */
    Arena *host;
    void *host_data;
    size_t host_bytes;
    uint64_t arrival; /* Its data has arrived once Flow.waits is at least this. */
} Cell;

/* A segment, with what runs it. */
struct Member {
    Segment *segment;
    clf_runner *runner; /* Made at its first call. */
    Tensor *inputs;     /* Those of the call at hand. */
    Shape *
        first_shapes; /* Of its inputs, when it was first planned; then UNKNOWN_DIM where they have varied. */
    Dimensions dimensions;
    Cell **patterns; /* For each input that is a PASS_PATTERN. */

    const Planned *described; /* The plan whose outputs these notes are about. */
    AxisNote (*notes)[MAX_RANK];

    Hash evaluated; /* Of the inputs that the host last worked it out for. */
    int64_t calls;  /* In the latest pass. */
    bool is_pending;
};

typedef struct FlowState {
    Cell *now, *before; /* `before` is what the latest run started from. */
    bool is_set;
} FlowState;

struct Flow {
    Arena *lasting; /* It owns the cells. */
    Arena *arena;   /* It owns the program and its members. */
    Arena *scratch;
    const Job *job;
    clf_options options; /* For the members. */
    clf_runner *runner;  /* NULL if it only plans. */

    HostProgram *program;
    Cell **cells; /* For each variable, made when it is first used. */
    Cell *spare;
    Member *members;
    Table names;

    CommandLog *commands; /* Its own copies. */
    ARRAY(Member *) pending;
    bool is_busy; /* Something has been enqueued since the latest wait. */
    uint64_t waits;

    Pass pass;
    bool has_assumed; /* In this pass, some value is not what a run would have. */
    bool has_run;     /* The latest pass ran to its end, and nothing has been bound since. */
    bool is_fresh;    /* That holds for the latest pass that advanced the state. */
    bool has_served;  /* Some run has succeeded. */
    bool has_met_count;
    bool has_met_empty; /* Some count has been 0. */
    bool has_met_all;   /* The plans for counts of 0, and for others, have been built. */
    FlowState *states;
    Hash checked; /* Of the shapes of the inputs that were last checked. */
};

/* ---- Cells. Those that touch the device only enqueue, unless they say otherwise. */

Cell *cell_create(Flow *flow);
Cell *cell_of(Flow *flow, int variable);
void cell_swap(Cell *a, Cell *b);

/* Empties it, and gives it a dtype and a shape. */
void cell_reset(Cell *cell, DType dtype, const Shape *shape);

/* Each gives it room there for its shape, whose contents are undefined. The first does nothing in a dry pass.
 */
void cell_reserve(Flow *flow, Cell *cell);
void *cell_reserve_host(Flow *flow, Cell *cell);

/* Makes it stand for a caller's tensor, which it copies only if that is not dense. */
void cell_borrow(Flow *flow, Cell *cell, const clf_tensor *tensor);

/* Its elements on the device; NULL if it is empty. */
cl_mem cell_buffer(Flow *flow, Cell *cell);

/* Starts to bring its elements to the host. The second also waits for them, and gives NULL if it has none. */
void cell_fetch(Flow *flow, Cell *cell);
const void *cell_read(Flow *flow, Cell *cell);

/* Gives `to` a copy in its own memory. */
void cell_copy(Flow *flow, Cell *to, Cell *from);

/* `count` rows of `bytes` each. Each side's rows are its `pitch` apart, and those of `to` start at `offset`.
 */
typedef struct Rows {
    int64_t count, bytes, from_pitch, to_pitch, offset;
} Rows;
void copy_rows(Flow *flow, cl_mem to, cl_mem from, Rows rows);
void fill_rows(Flow *flow, cl_mem to, const Tensor *value, Rows rows);

/* Notes that an axis is free. It is named after a variable and an axis of that. */
void note_free_axis(const Flow *flow, AxisNote *note, int64_t typical, int variable, int axis);

/* The place for a command's event. */
cl_event *flow_command(Flow *flow, const char *action);

/* Waits for all that is enqueued, and fails if any of it has. */
void flow_wait(Flow *flow);

/* As runner_forget(), for each member. */
void members_forget(Flow *flow, cl_mem buffer);

/* A runner that the arena owns, and that takes no reference to what it is bound to. */
clf_runner *own_runner(Arena *arena, clf_context *context, const Model *model, const clf_options *options);

/* ---- Steps */

void call_segment(Flow *flow, Member *member);
void evaluate_segment(Flow *flow, Member *member);
void run_block(Flow *flow, const Block *block);

#endif
