/* Plain matrix products may go to CLBlast. It has no hooks: its operands must lie in memory as matrices, and
 * what follows it is fused on its own. */
#include "fusion/rules/forming.h"
#include "fusion/schedule/schedule.h"

/* An operand with its axes as those of a matrix. */
static Coords matrix_coords(Planner *planner, const Prim *operand, int row_axes) {
    const Shape *shape = &operand->shape;
    Axes rows = axes_run(0, row_axes), columns = axes_run(0, shape->rank) & ~rows;
    Coords coords = {shape->rank};
    coords_spread(planner->algebra, &coords, shape, rows,
                  slot_index(planner, SLOT_ROW, axes_span(shape, rows)));
    coords_spread(planner->algebra, &coords, shape, columns,
                  slot_index(planner, SLOT_COLUMN, axes_span(shape, columns)));
    return coords;
}

static bool is_matrix(const Expr *load, int64_t columns, Matrix *matrix) {
    int64_t row_stride, column_stride;
    if (load->kind != EXPR_LOAD || load->guard || load->buffer->dtype != F32 ||
        !index_stride(load->index, SLOT_ROW, &row_stride) ||
        !index_stride(load->index, SLOT_COLUMN, &column_stride))
        return false;
    for (int i = 0; i < load->index->count; i++)
        if (load->index->terms[i].atom->kind != ATOM_VARIABLE)
            return false;
    *matrix = (Matrix){load->buffer, load->index->constant, row_stride ? row_stride : columns};
    return column_stride == 1 && row_stride >= columns;
}

/* Returns the stage that writes it, if one does. */
static Stage *find_matrix(Planner *planner, Prim *operand, int row_axes, Matrix *matrix) {
    int64_t columns = shape_span(&operand->shape, row_axes, operand->shape.rank - row_axes);
    if (role_of(planner, operand)->folded) {
        *matrix = (Matrix){weight_buffer(planner, operand, false), 0, columns};
        return NULL;
    }
    Scope probe = scope_probe(planner, planner->arena, NULL);
    Coords coords = matrix_coords(planner, operand, row_axes);
    if (is_matrix(value_at(&probe, operand, &coords), columns, matrix) && probe.reads.count == 1) {
        Prim *stored = probe.reads.items[0];
        Role *role = role_of(planner, stored);
        if (stored->kind == PRIM_INPUT)
            return NULL;
        if (role->stage && !role->home->within) { /* Once stored, it stays where it is. */
            store_at_home(planner, stored);
            return role->stage;
        }
    }
    *matrix = (Matrix){new_buffer(planner, BUFFER_TEMPORARY, operand, F32), 0, columns};
    return open_copy(planner, operand, new_place(planner, matrix->buffer),
                     "CLBlast needs its operands as matrices");
}

static bool wants_library(Planner *planner, Prim *contract) {
    const PlanOptions *options = planner->options;
    const Prim *left = contract->inputs[0];
    if (!options->library_gemm || options->half_storage || options->exact || contract->dtype != F32 ||
        role_of(planner, contract)->attention ||
        shape_span(&contract->shape, 0, contract->contraction.batch) > 1 ||
        (left->kind == PRIM_WINDOW && left->count > left->inputs[0]->count))
        return false;
    return options->always_library_gemm ||
           (options->level != LEVEL_MAX && decide_early(planner, contract, STAGE_LIBRARY, "gemm",
                                                        (const char *const[]){"template", "clblast"}));
}

bool try_library(Planner *planner, Prim *contract) {
    if (!wants_library(planner, contract))
        return false;
    Contraction axes = contract->contraction;
    Gemm *gemm = NEW(planner->arena, Gemm);
    gemm->rows = shape_span(&contract->shape, 0, axes.batch + axes.rows);
    gemm->columns = contract->count / gemm->rows;
    gemm->depth = contract->inputs[0]->count / gemm->rows;
    Stage *writers[] = {find_matrix(planner, contract->inputs[0], axes.batch + axes.rows, &gemm->left),
                        find_matrix(planner, contract->inputs[1], axes.batch + axes.depth, &gemm->right)};
    Role *role = role_of(planner, contract);
    gemm->result = role->is_output ? output_buffer(planner, contract)
                                   : new_buffer(planner, BUFFER_TEMPORARY, contract, F32);

    Stage *stage = new_stage(planner, STAGE_LIBRARY, contract, &contract->shape, "CLBlast has no prologue");
    stage->gemm = gemm;
    for (int i = 0; i < COUNT_OF(writers); i++)
        if (writers[i])
            PUSH(planner->arena, stage->after, writers[i]);
    role->home = new_place(planner, gemm->result);
    role->placed = role->home_is_stored = true;
    role->latest = stage;
    PUSH(planner->arena, role->writers, stage);
    PUSH(planner->arena, stage->members, contract);
    PUSH(planner->arena, stage->stores, (Store){contract, role->home});
    return true;
}

static Tiling tile_library(Planner *planner, Stage *stage, Frame frame) {
    (void)frame;
    const Gemm *gemm = stage->gemm;
    double seconds =
        2.0 * (double)stage->anchor->count * (double)gemm->depth / planner->options->device.flops_per_second;
    return (Tiling){1, 1, .tile_seconds = seconds, .lanes = 1};
}

static void instantiate_library(Planner *planner, Stage *stage) {
    const Gemm *gemm = stage->gemm;
    const Index *anywhere = index_constant(planner->algebra, 0);
    stage->flops = 2.0 * (double)stage->anchor->count * (double)gemm->depth;
    PUSH(planner->arena, stage->uses,
         (Use){gemm->left.buffer, anywhere, .elements = gemm->rows * gemm->depth});
    PUSH(planner->arena, stage->uses,
         (Use){gemm->right.buffer, anywhere, .elements = gemm->depth * gemm->columns});
    PUSH(planner->arena, stage->uses, (Use){gemm->result, anywhere, true, .elements = stage->anchor->count});
}

const FamilyInfo library_family = {"clblast", tile_library, instantiate_library};
