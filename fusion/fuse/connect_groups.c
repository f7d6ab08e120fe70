#include "fusion/fuse/connect_groups.h"

#include "fusion/fuse/storage.h"

static void note_rules(const Fusion *fusion, FusionGroup *group) {
    const RuleSet *rewritten_by = fusion->analysis->rewritten->rules;
    EACH(Prim *, prim, group->inlined)
        group->notes.rules |=
            rewritten_by[(*prim)->id] |
            (node_of(fusion, *prim)->state == NODE_INLINED ? node_of(fusion, *prim)->rules : 0);
    EACH(Prim *, prim, group->members)
        group->notes.rules |=
            rewritten_by[(*prim)->id] | (group->is_copy ? 0 : node_of(fusion, *prim)->rules);
}

/* From the last group back, so that a group that nothing needs has nothing stored for it. */
static void add_stores(const Fusion *fusion) {
    for (int id = fusion->groups.count - 1; id >= 0; id--) {
        FusionGroup *group = fusion->groups.items[id];
        EACH(Prim *, member, group->members)
            member_of(fusion, *member)->outside_uses = 0;
        if (!group->stores.count) /* All its readers turned out to slice it away. */
            continue;
        EACH(Prim *, read, group->reads)
            if (node_of(fusion, *read)->state == NODE_FUSED)
                ensure_stored(fusion, *read);
        note_rules(fusion, group);
    }
}

typedef struct Connector {
    const Fusion *fusion;
    FusionGroup **last_reader;  /* By group id: the last group that listed it as a producer. */
    FusionGroup **first_reader; /* By prim id, for materialised prims. */
} Connector;

static void add_producer(const Connector *connector, FusionGroup *group, FusionGroup *producer) {
    if (connector->last_reader[producer->id] != group)
        PUSH(connector->fusion->context->arena, group->producers, producer);
    connector->last_reader[producer->id] = group;
}

/* Where a concatenation has many writers, its later readers wait for its first reader instead. That keeps the
 * graph of groups from growing with the square of the model. */
static void add_writers_of(const Connector *connector, FusionGroup *group, const Prim *read) {
    enum { MANY_WRITERS = 32 };
    const GroupList *writers = &storage_of(connector->fusion, read)->writers;
    FusionGroup *maker = node_of(connector->fusion, read)->group;
    if (maker) {
        add_producer(connector, group, maker);
    } else if (writers->count > MANY_WRITERS && connector->first_reader[read->id]) {
        add_producer(connector, group, connector->first_reader[read->id]);
    } else {
        connector->first_reader[read->id] = group;
        EACH(FusionGroup *, writer, *writers)
            add_producer(connector, group, *writer);
    }
}

void connect_groups(Fusion *fusion) {
    Connector connector = {fusion, NEW_N(fusion->scratch, FusionGroup *, fusion->groups.count),
                           NEW_N(fusion->scratch, FusionGroup *, fused_graph(fusion)->prims.count)};
    add_stores(fusion);
    int kept = 0;
    EACH(FusionGroup *, group, fusion->groups) {
        if (!(*group)->stores.count)
            continue;
        (*group)->id = kept;
        fusion->groups.items[kept++] = *group;
    }
    fusion->groups.count = kept;
    EACH(FusionGroup *, group, fusion->groups) {
        EACH(Prim *, read, (*group)->reads)
            add_writers_of(&connector, *group, *read);
        EACH(FusionGroup *, writer, (*group)->overwritten)
            add_producer(&connector, *group, *writer);
    }
    arena_release(fusion->scratch);
}
