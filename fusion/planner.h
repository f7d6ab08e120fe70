/* The planner's state, and the passes that fusion/plan.c runs over it. */
#ifndef FUSION_PLANNER_H
#define FUSION_PLANNER_H

#include "base/integers.h"
#include "fusion/plan.h"

/* Estimates for a floating prim together with all the floating prims under it. */
typedef struct Cone {
    int size, reads;
    int shuffles;          /* The most permutations on any path: each may deepen the indices. */
    int work;              /* Per element, in additions. */
    int64_t read_elements; /* In the stored prims that it reads. */
    int concats;           /* The most on any path: a load through each is a choice among loads. */
    bool strided;          /* It reads the caller's layout against the grain. */
} Cone;

/* What becomes of a prim. It is one of:
 *   folded    the host computes it, and kernels see a literal or a weight;
 *   bound     one stage computes it, once per position, and stores it if others read it;
 *   placed    an input, or a concatenation that its parts are stored into;
 *   floating  whoever needs an element computes it on the spot. */
typedef struct Role {
    bool folded, placed;
    bool spreads; /* Folded, and a view over a broadcast: loads look through it, so that it is never spelled
                     out. */
    Stage *stage; /* That it is bound in. */

    int uses;   /* By prims, and as an output. */
    Prim *user; /* One of them. */
    bool is_output;
    int first_port;               /* Its first place among the outputs. */
    double evaluations;           /* Of its elements, if it floats. */
    bool keeps_float;             /* Under half storage. */
    bool weight_keeps_float;      /* Folded: the same, as a contraction's weights or a table. */
    bool feeds_step;              /* A Floor, a comparison or the like shows its last digit. */
    bool is_compared;             /* For equality, perhaps through views. */
    bool is_read_down;            /* Its readers lay their lanes along its second last axis. */
    bool in_attention;            /* Between the two contractions of an Attention; */
    const Attention *attention;   /* which is set for the second. */
    const char *why_no_attention; /* For a contraction of a softmax. */

    Prim *via;        /* Bound: the operand whose coordinates it follows; NULL for an anchor. */
    Prim *base;       /* Bound: itself, or what it is a view of. */
    Coords *coords;   /* Bound: in terms of the stage's axes. */
    bool per_element; /* Bound: it varies along the stage's reduced axes. */
    int pending;      /* Bound: uses, through views too, that the stage has not absorbed. */

    Stage *latest; /* The last stage that it is bound in or needs. */
    Cone cone;

    Place *home; /* Where other stages read it. */
    bool home_is_stored;
    ARRAY(Stage *) writers; /* Of a placed prim. */
    Stage *first_reader;
    int nesting; /* Of the placed concatenations within it. */
    const Expr *literal;
} Role;

typedef struct Planner {
    Arena *arena;
    Plan *plan;
    const PlanOptions *options;
    const Schedule *schedule;
    Graph *graph;
    Algebra *algebra;
    Prim **outputs;
    int output_count;
    RuleSet *rewritten_by; /* For each prim. */
    Role *roles;
    ARRAY(Prim *) live; /* In order, and without what only folded prims use. */
    ARRAY(Stage *) stages;
    ARRAY(Chain *) chains;
    Table weights;
    Buffer *faults;
    Tiling *candidates; /* Room to weigh them in. */
    bool estimating;    /* Decisions made now are only for comparison. */
    int visit;          /* Counts walks over buffers. */
    int argument_limit; /* Buffers that a kernel may be given. */
} Planner;

/* Budgets that keep expressions, compile times and this library's stack small. */
enum { MAX_CONE_SIZE = 96, MAX_STAGE_SIZE = 320, MAX_SHUFFLES = 6, MAX_LEVELS = 6 };

static inline Role *role_of(const Planner *planner, const Prim *prim) {
    return &planner->roles[prim->id];
}

/* A folded prim that holds no broadcast, so that it can be packed as it is. */
static inline bool is_whole_weight(const Planner *planner, const Prim *prim) {
    return role_of(planner, prim)->folded && !role_of(planner, prim)->spreads;
}

/* The most elements of one packed weight, which the host makes whole and the device holds in one buffer. */
static inline int64_t largest_weight(const Planner *planner, DType dtype) {
    return min64(planner->options->device.allocation_bytes / (int64_t)dtype_size(dtype), 1 << MAX_HELD_BITS);
}

static inline bool rule_enabled(const Planner *planner, Rule rule) {
    return !(planner->options->disabled & RULE_BIT(rule));
}

/* The names of the two alternatives of a fusion rule. Tuning files hold such names, so they must not change.
 */
#define FUSED_OR_SEPARATE ((const char *const[]){"fused", "separate"})

/* The name that tuning has stored for a decision, or NULL. */
const char *tuned_choice(Planner *planner, const Stage *stage, const char *what);

/* Which of `count` legal candidates to take: the first, unless tuning names another. The first `promising`
 * of them are worth measuring. The strings must live as long as the plan. */
int decide(Planner *planner, Stage *stage, const char *what, const char *const *names, int count,
           int promising);

/* As decide(), between two names, for a prim that has no stage yet. True for the second. */
bool decide_early(Planner *planner, Prim *prim, Family family, const char *what, const char *const *names);

/* As decide(), where the default has the least estimate. An infinite estimate marks an illegal candidate. */
int decide_by_estimate(Planner *planner, Stage *stage, const char *what, const char *const *names,
                       const double *seconds, int count);

/* ---- The passes, in order. */

void rewrite_graph(Planner *planner, const Graph *lowered);
void survey_graph(Planner *planner);
void decide_precision(Planner *planner);
void find_attention(Planner *planner);
void form_stages(Planner *planner);
void settle_stores(Planner *planner);
void join_siblings(Planner *planner);
void form_chains(Planner *planner);
void pack_chains(Planner *planner);

/* Whether the host should compute a prim, given the same for its inputs. */
bool is_folded(const Prim *prim, bool inputs_folded);

/* Whether a known prim is one number repeated; and then which. */
bool uniform_value(const Prim *prim, double *value);

/* Whether the schedule has room for this attention's heads. */
bool attention_fits(const Planner *planner, const Prim *second, const Attention *attention);

/* ---- Places (fusion/places.c) */

Buffer *new_buffer(Planner *planner, BufferKind kind, const Prim *prim, DType dtype);
Place *new_place(Planner *planner, Buffer *buffer);

/* The axes that a bound prim's buffer should keep innermost, to suit the stage that writes it. */
Axes preferred_inner_axes(const Planner *planner, const Prim *prim);

/* A temporary in that layout. */
Buffer *new_temporary(Planner *planner, const Prim *prim, Axes inner);

Place *home_of(Planner *planner, Prim *prim);

/* The element of its buffer that holds a stored prim's value at `coords`. */
const Index *place_address(Algebra *algebra, const Place *place, const Coords *coords);

/* The one buffer with a known prim's elements, dense. Under half storage it may be `halved`, if halves can
 * hold it. */
Buffer *weight_buffer(Planner *planner, const Prim *prim, bool halved);

/* The element of the faults buffer that reports this gather; with NULL, an i64 that the device cannot hold.
 */
Effect fault_report(Planner *planner, const Prim *gather, const Expr *when);

#endif
