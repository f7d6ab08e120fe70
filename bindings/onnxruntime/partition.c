#include "partition.h"

#include "model.h"

/* ---- Asking the library */

/* Making a runner judges operators, attributes and dtypes. A plan also judges what depends on shapes. */
typedef enum Depth { MAKE_RUNNER, MAKE_PLAN } Depth;

typedef struct Question {
    const Settings *settings;
    Part part;
    Depth depth;
} Question;

static bool has_free_rank(const clf_model *model) {
    for (int32_t input = 0; input < clf_model_count(model, CLF_INPUT); input++)
        if (clf_model_rank(model, CLF_INPUT, input) < 0)
            return true;
    return false;
}

/* Gives every free axis this extent, and tells whether there is one. */
static bool assume_extent(Pool *scratch, const clf_model *model, clf_runner *runner, int64_t extent) {
    bool any = false;
    for (int32_t input = 0; input < clf_model_count(model, CLF_INPUT); input++) {
        int32_t rank = clf_model_rank(model, CLF_INPUT, input);
        int64_t *shape = POOL_NEW(scratch, int64_t, (size_t)rank);
        for (int32_t axis = 0; axis < rank; axis++) {
            int64_t declared = clf_model_dim(model, CLF_INPUT, input, axis);
            shape[axis] = declared < 0 ? extent : declared;
            any |= declared < 0;
        }
        part_bind(model, runner, input, rank, shape, NULL);
    }
    return any;
}

/* A model need not be valid at its axes' typical extents, as where two that must be equal have different
 * names. So equal extents are tried too. With an input of unknown rank, no plan can be made. */
static void ask(Pool *scratch, void *user) {
    static const int64_t extents[] = {64, 1};
    const Question *question = user;
    clf_model *model = part_load(scratch, scratch, question->part);
    clf_runner *runner = settings_runner(scratch, question->settings, model);
    if (question->depth == MAKE_RUNNER || has_free_rank(model))
        return;
    const char *plan = NULL;
    clf_status status = clf_runner_report(runner, "plan", &plan);
    if (status == CLF_OK)
        return;
    const char *reason = pool_string(scratch, clf_last_error());
    for (size_t i = 0; i < sizeof extents / sizeof *extents && status == CLF_BAD_INPUT; i++)
        if (assume_extent(scratch, model, runner, extents[i]))
            status = clf_runner_report(runner, "plan", &plan);
    if (status != CLF_OK)
        ep_fail(ORT_NOT_IMPLEMENTED, "clfuse: %s", reason);
}

static void release_status(void *status) {
    ort->ReleaseStatus(status);
}

/* NULL, or why the library refuses the part. */
static const char *objection(Pool *pool, const Settings *settings, Part part, Depth depth) {
    OrtStatus *status = ep_attempt(ask, &(Question){settings, part, depth});
    if (!status)
        return NULL;
    pool_defer(pool, release_status, status);
    return ort->GetErrorMessage(status);
}

/* ---- Groups */

typedef struct Partition {
    Pool *pool;
    const Settings *settings;
    Part whole;
    bool *is_left; /* For each node: ONNX Runtime runs it. */
    size_t
        *turns; /* For each node. In each turn ONNX Runtime runs its nodes, and then clfuse runs a group. */
    bool is_screened;
} Partition;

static void leave(Partition *partition, const GraphNode *node, const char *reason) {
    const char *name = NULL, *op = NULL;
    check_ort(ort->Node_GetName(node->source, &name));
    check_ort(ort->Node_GetOperatorType(node->source, &op));
    ep_log(partition->settings->logger, ORT_LOGGING_LEVEL_INFO,
           "node \"%s\" (%s) is left to ONNX Runtime: %s", name, op, reason);
    partition->is_left[node - partition->whole.graph->nodes] = true;
}

/* Each node takes the earliest turn that it can. That gives the fewest groups, and no path leaves a group and
 * comes back to it. Gives the last turn. */
static size_t assign_turns(Partition *partition) {
    const Graph *graph = partition->whole.graph;
    size_t last = 0;
    for (size_t i = 0; i < graph->node_count; i++) {
        size_t turn = 0;
        for (size_t j = 0; j < graph->nodes[i].reads.count; j++) {
            const GraphNode *producer = graph->nodes[i].reads.items[j]->producer;
            if (!producer)
                continue;
            size_t from = (size_t)(producer - graph->nodes);
            size_t ready = partition->turns[from] + (partition->is_left[i] && !partition->is_left[from]);
            turn = ready > turn ? ready : turn;
        }
        partition->turns[i] = turn;
        last = turn > last ? turn : last;
    }
    return last;
}

static void fill_group(const Partition *partition, size_t turn, Part *group) {
    group->count = 0;
    for (size_t i = 0; i < partition->whole.count; i++)
        if (!partition->is_left[i] && partition->turns[i] == turn)
            group->nodes[group->count++] = partition->whole.nodes[i];
}

/* One cheap question for each node finds most of those that are refused. */
static void screen_nodes(Partition *partition) {
    for (size_t i = 0; i < partition->whole.count; i++) {
        Part alone = {partition->whole.graph, &partition->whole.nodes[i], 1};
        const char *reason = objection(partition->pool, partition->settings, alone, MAKE_RUNNER);
        if (reason)
            leave(partition, alone.nodes[0], reason);
    }
    partition->is_screened = true;
}

/* Finds, by bisection, a node whose predecessors in the group are accepted without it and refused with it. */
static void leave_culprit(Partition *partition, Part refused, const char *reason) {
    for (size_t accepted = 0; accepted + 1 < refused.count;) {
        Part start = {refused.graph, refused.nodes, (accepted + refused.count) / 2};
        const char *own = objection(partition->pool, partition->settings, start, MAKE_PLAN);
        if (own) {
            refused = start;
            reason = own;
        } else {
            accepted = start.count;
        }
    }
    leave(partition, refused.nodes[refused.count - 1], reason);
}

static void claim(Pool *pool, Part group, OrtEpGraphSupportInfo *claims) {
    const OrtNode **nodes = POOL_NEW(pool, const OrtNode *, group.count);
    for (size_t i = 0; i < group.count; i++)
        nodes[i] = group.nodes[i]->source;
    const OrtNodeFusionOptions options = {NEEDED_API_VERSION, .drop_constant_initializers = true};
    check_ort(ort->GetEpApi()->EpGraphSupportInfo_AddNodesToFuse(claims, nodes, group.count, &options));
}

/* ONNX Runtime offers the body of a Loop before the Loop, which could not be claimed once its body was. Any
 * holder but these three may yet be expanded as a function, which fails if its body has a fused node. */
static bool must_stay_whole(Pool *pool, const Settings *settings, const OrtGraph *source) {
    const Graph *parent = graph_index_parent(pool, source);
    if (!parent)
        return false;
    const char *op = NULL;
    check_ort(ort->Node_GetOperatorType(parent->nodes->source, &op));
    bool is_control_flow = strcmp(op, "If") == 0 || strcmp(op, "Loop") == 0 || strcmp(op, "Scan") == 0;
    return !is_control_flow || !objection(pool, settings, graph_whole(pool, parent), MAKE_RUNNER);
}

void partition_claim(Pool *scratch, const Settings *settings, const OrtGraph *source,
                     OrtEpGraphSupportInfo *claims) {
    if (must_stay_whole(scratch, settings, source))
        return;
    const Graph *graph = graph_index(scratch, source);
    Partition partition = {scratch, settings, graph_whole(scratch, graph),
                           POOL_NEW(scratch, bool, graph->node_count),
                           POOL_NEW(scratch, size_t, graph->node_count)};
    Part group = graph_whole(scratch, graph);
    /* Leaving a node changes no turn before its own, so the groups that are claimed stay as they are. */
    for (size_t turn = 0; turn <= assign_turns(&partition);) {
        fill_group(&partition, turn, &group);
        const char *reason = group.count ? objection(scratch, settings, group, MAKE_PLAN) : NULL;
        if (reason && !partition.is_screened) {
            screen_nodes(&partition);
        } else if (reason) {
            leave_culprit(&partition, group, reason);
        } else {
            if (group.count)
                claim(scratch, group, claims);
            turn++;
        }
    }
}
