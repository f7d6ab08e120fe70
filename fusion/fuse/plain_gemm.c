#include "fusion/fuse/plain_gemm.h"

#include "fusion/fuse/members.h"
#include "fusion/fuse/storage.h"
#include "fusion/options/decisions.h"

bool wants_plain_gemm(const Fusion *fusion, Prim *contract) {
    static const char *const alternatives[] = {"template", "clblast"};
    const PlanOptions *options = fusion->context->options;
    const Prim *left = contract->inputs[0];
    if (!options->library_gemm || options->half_storage || options->exact || contract->dtype != F32 ||
        fusion->attention[contract->id].attention ||
        !extent_is(extents_span(&contract->shape, 0, contract->contraction.batch), 1) ||
        (left->kind == PRIM_WINDOW && !extent_always_le(left->count, left->inputs[0]->count)))
        return false;
    if (options->always_library_gemm) { /* A call to CLBlast is prepared for one shape. */
        extents_pin(&left->shape);
        extents_pin(&contract->shape);
        return true;
    }
    return level_at(fusion->context, contract) != LEVEL_MAX && extents_are_fixed(&left->shape) &&
           extents_are_fixed(&contract->shape) &&
           decide(fusion->context, prim_subject(TEMPLATE_LIBRARY, contract), "gemm", alternatives, 2, 2);
}

/* An operand with its axes as those of a matrix. */
static Coords matrix_coords(Algebra *algebra, const Prim *operand, int row_axes) {
    const Extents *shape = &operand->shape;
    Axes rows = axes_run(0, row_axes), columns = axes_run(0, shape->rank) & ~rows;
    Coords coords = {shape->rank};
    coords_spread(algebra, &coords, shape, rows, slot_index(algebra, SLOT_ROW, axes_span(shape, rows)));
    coords_spread(algebra, &coords, shape, columns,
                  slot_index(algebra, SLOT_COLUMN, axes_span(shape, columns)));
    return coords;
}

static bool is_matrix(const Expr *load, int64_t columns, Matrix *matrix) {
    Extent row_stride, column_stride;
    if (load->kind != EXPR_LOAD || load->guard || load->index->is_symbolic || load->buffer->dtype != F32 ||
        !index_stride(load->index, SLOT_ROW, &row_stride) ||
        !index_stride(load->index, SLOT_COLUMN, &column_stride))
        return false;
    for (int i = 0; i < load->index->count; i++)
        if (load->index->terms[i].atom->kind != ATOM_VARIABLE)
            return false;
    *matrix = (Matrix){load->buffer, load->index->constant.constant,
                       row_stride.constant ? row_stride.constant : columns};
    return column_stride.constant == 1 && row_stride.constant >= columns;
}

/* Finds the operand in memory, or has it copied there. Returns the group that writes it, if one does. */
static FusionGroup *find_matrix(Fusion *fusion, Prim *operand, int row_axes, Matrix *matrix) {
    int64_t columns = extent_number(extents_span(&operand->shape, row_axes, operand->shape.rank - row_axes));
    if (node_of(fusion, operand)->state == NODE_FOLDED) {
        *matrix = (Matrix){weight_buffer(fusion, operand, false), 0, columns};
        return NULL;
    }
    Scope probe = scope_probe(fusion, fusion->scratch, NULL);
    Coords coords = matrix_coords(fusion->context->algebra, operand, row_axes);
    if (is_matrix(value_at(&probe, operand, &coords), columns, matrix) && probe.reads.count == 1) {
        Prim *stored = probe.reads.items[0];
        FusionGroup *writer = node_of(fusion, stored)->group;
        if (stored->kind == PRIM_INPUT)
            return NULL;
        if (writer && !storage_place(fusion, stored)->within) { /* Once stored, it stays where it is. */
            ensure_stored(fusion, stored);
            return writer;
        }
    }
    *matrix = (Matrix){new_buffer(fusion, BUFFER_TEMPORARY, operand, F32), 0, columns};
    return open_copy(fusion, operand, new_place(fusion, matrix->buffer),
                     "CLBlast needs its operands as matrices");
}

void open_plain_gemm(Fusion *fusion, Prim *contract) {
    Arena *arena = fusion->context->arena;
    Contraction axes = contract->contraction;
    Gemm *gemm = NEW(arena, Gemm);
    gemm->rows = extent_number(extents_span(&contract->shape, 0, axes.batch + axes.rows));
    gemm->columns = extent_number(contract->count) / gemm->rows;
    gemm->depth = extent_number(contract->inputs[0]->count) / gemm->rows;
    FusionGroup *writers[2];
    writers[0] = find_matrix(fusion, contract->inputs[0], axes.batch + axes.rows, &gemm->left);
    writers[1] = find_matrix(fusion, contract->inputs[1], axes.batch + axes.depth, &gemm->right);
    Buffer *output = fusion->buffers->first_output[contract->id];
    gemm->result = output && layout_is_row_major(&output->layout, &contract->shape)
                       ? output
                       : new_buffer(fusion, BUFFER_TEMPORARY, contract, F32);

    FusionGroup *group =
        new_group(fusion, TEMPLATE_CONTRACT, contract, &contract->shape, "CLBlast has no prologue");
    group->gemm = gemm;
    group->notes.why_stored = "CLBlast has no epilogue";
    for (int i = 0; i < COUNT_OF(writers); i++)
        if (writers[i])
            PUSH(arena, group->producers, writers[i]);
    Place *place = new_place(fusion, gemm->result);
    materialise_at(fusion, contract, place);
    node_of(fusion, contract)->latest = group;
    PUSH(arena, storage_of(fusion, contract)->writers, group);
    PUSH(arena, group->members, contract);
    PUSH(arena, group->stores, (Store){contract, place});
}
