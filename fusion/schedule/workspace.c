#include "fusion/schedule/workspace.h"

typedef enum WorkspaceKind { WORKSPACE_PRIVATE, WORKSPACE_LOCAL, WORKSPACE_GLOBAL } WorkspaceKind;

static const HookSpec workspace_hook = {"workspace", RESULT_ADDRESS, {SLOT_ROW}, .repeats_loads = true};

Tiling with_workspace(const LoopNest *nest, TileBudget budget, Tiling tiling, Extent floats) {
    bool is_shared = target_cooperates(nest->target);
    int64_t room = min64(budget.room_bytes / 4, private_room(nest->target, budget));
    int64_t bound = min64(typical_count(floats), room);
    while (bound < room && !extent_always_le(floats, fixed(bound)))
        bound = min64(2 * bound, room);
    if (extent_always_le(floats, fixed(bound)))
        *(is_shared ? &tiling.scratch_floats : &tiling.private_floats) = bound;
    return tiling;
}

void define_workspace(CodeBuilder *builder, Extent count, int rows_at_once) {
    const Tiling *tiling = builder->tiling;
    DType dtype = builder->code->compute;
    WorkspaceKind kind = tiling->private_floats   ? WORKSPACE_PRIVATE
                         : tiling->scratch_floats ? WORKSPACE_LOCAL
                                                  : WORKSPACE_GLOBAL;
    define_number(builder, "WORKSPACE_KIND", kind);
    if (kind == WORKSPACE_PRIVATE)
        define_number(builder, "WORKSPACE_SIZE", tiling->private_floats * 32 / dtype_bits(dtype));
    if (kind != WORKSPACE_GLOBAL)
        return;
    Algebra *algebra = builder->algebra;
    Buffer *buffer = builder->nest->group->workspace;
    buffer->dtype = dtype;
    buffer->count = extent_mul(extent_round_up(builder->nest->rows, rows_at_once), count);
    const Index *start =
        index_add(algebra, index_zero(algebra), slot_index(algebra, SLOT_ROW, builder->nest->rows), count);
    const Expr *load = expr_load(algebra, dtype, buffer, start, NULL);
    add_case(builder, add_scalar_hook(builder, &workspace_hook), NULL, load, NULL, 0);
    PUSH(builder->arena, builder->code->accesses, (Access){buffer, start, .writes = true});
}
