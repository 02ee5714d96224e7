/* Builds the image of one IPU by hand, for the back end and the executors. */
#ifndef IPU_TESTS_UNIT_IMAGE_FIXTURE_H
#define IPU_TESTS_UNIT_IMAGE_FIXTURE_H

#include "compiler/backend/backend.h"
#include "runtime/program/check.h"
#include "tests/support/test.h"

typedef struct rig {
    ipu_executable *executable;
    ipu_arena *arena;
    ipu_target *target;
    ipu_image *image;
    ipu_steps *steps; /* where new steps go */
} rig;

static inline rig rig_create(const char *target) {
    ipu_executable *executable = ipu_executable_create();
    assert_non_null(executable);
    ipu_arena *arena = &executable->arena;
    assert_ok(ipu_target_init(&executable->target, target, &test_error));
    ipu_vec_push(arena, &executable->ipus, (ipu_image){0});
    ipu_image *image = executable->ipus.items;
    ipu_vec_push(arena, &image->programs, (ipu_steps){0});
    ipu_vec_push(arena, &executable->host.programs, (ipu_steps){0});
    return (rig){executable, arena, &executable->target, image, image->programs.items};
}

static inline ipu_variable *rig_variable(const rig *r, int32_t variable) {
    return &r->image->variables.items[variable];
}

static inline ipu_view rig_temporary(rig *r, const char *name, ipu_dtype dtype, ipu_shape shape) {
    ipu_vec_push(r->arena, &r->image->variables,
                 (ipu_variable){name, dtype, ipu_shape_count(&shape)});
    return ipu_view_dense((int32_t)r->image->variables.count - 1, dtype, &shape);
}

static inline ipu_view rig_lasting(rig *r, const char *name, ipu_dtype dtype, ipu_shape shape) {
    ipu_view view = rig_temporary(r, name, dtype, shape);
    rig_variable(r, view.variable)->is_persistent = true;
    return view;
}

/* A persistent float32 variable with `each` elements on each of `tiles` tiles. */
static inline int32_t rig_explicit(rig *r, int32_t first_tile, int32_t tiles, int64_t each) {
    int32_t variable = rig_lasting(r, "mapped", IPU_FLOAT32, IPU_SHAPE(tiles * each)).variable;
    for (int32_t t = 0; t < tiles; t++) {
        ipu_vec_push(r->arena, &rig_variable(r, variable)->intervals,
                     (ipu_tile_interval){t * each, (t + 1) * each, first_tile + t});
    }
    return variable;
}

static inline ipu_runs rig_runs(rig *r, ipu_run run) {
    return (ipu_runs){ipu_arena_copy(r->arena, &run, 1, sizeof run), 1, 1};
}

static inline ipu_runs rig_all_of(rig *r, int32_t variable) {
    return rig_runs(r, (ipu_run){variable, 0, rig_variable(r, variable)->count, 1});
}

static inline ipu_step *rig_step(rig *r, ipu_step_kind kind) {
    return ipu_step_append(r->arena, r->steps, kind, -1);
}

static inline ipu_step *rig_copy(rig *r, ipu_runs from, ipu_runs to) {
    ipu_step *step = rig_step(r, IPU_STEP_COPY);
    step->from = from;
    step->to = to;
    return step;
}

static inline ipu_step *rig_primitive(rig *r, ipu_primitive primitive) {
    primitive.operands =
        ipu_arena_copy(r->arena, primitive.operands, primitive.operand_count, sizeof(ipu_view));
    primitive.expr.terms =
        ipu_arena_copy(r->arena, primitive.expr.terms, primitive.expr.count, sizeof(ipu_term));
    ipu_step *step = rig_step(r, IPU_STEP_PRIMITIVE);
    step->primitive = ipu_arena_copy(r->arena, &primitive, 1, sizeof primitive);
    return step;
}

static inline ipu_step *rig_add(rig *r, ipu_view out, ipu_view a, ipu_view b) {
    ipu_term terms[] = {{IPU_EXPR_OPERAND, a.dtype, .immediate = 1},
                        {IPU_EXPR_OPERAND, a.dtype, .immediate = 2},
                        {IPU_EXPR_ADD, a.dtype, {0, 1}}};
    return rig_primitive(r, (ipu_primitive){IPU_MAP, 3, (ipu_view[]){out, a, b}, {terms, 3}});
}

static inline ipu_step *rig_matmul(rig *r, ipu_view out, ipu_view a, ipu_view b) {
    return rig_primitive(r, (ipu_primitive){IPU_MATMUL, 3, (ipu_view[]){out, a, b}});
}

/* Rows of a [rows, columns] table. */
static inline ipu_step *rig_take(rig *r, ipu_view out, ipu_view table, ipu_view indices) {
    int64_t count = out.shape.dims[0];
    int64_t rows = table.shape.dims[0];
    int64_t columns = table.shape.dims[1];
    ipu_view operands[] = {
        out,
        {table.variable, table.dtype, 0, IPU_SHAPE(count, columns, rows), {0, 1, columns}},
        {indices.variable, indices.dtype, 0, out.shape, {1, 0}}};
    return rig_primitive(r, (ipu_primitive){IPU_GATHER, 3, operands, .indexing = {rows}});
}

/* Whatever the back end makes must pass the checks on decoded executables. */
static inline void rig_complete(rig *r) {
    ipu_backend_complete(r->executable);
    assert_ok(ipu_executable_check_image(r->executable, 0, &test_error));
}

#endif
