/* The cycle model against measurements of real hardware, as docs/cycle-model.md tabulates them. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "compiler/backend/cycles.h"
#include "tests/unit/image_fixture.h"

/* The page must show our present figure beside the measured one. */
static void assert_row(int64_t measured, int64_t ours, double tolerance) {
    double difference = (double)ours / (double)measured - 1;
    char row[96];
    snprintf(row, sizeof row, "| %" PRId64 " | %" PRId64 " | %+.0f%% |", measured, ours,
             round(100 * difference) + 0.0);
    ipu_arena arena = {0};
    ipu_bytes page;
    assert_ok(ipu_file_map(&arena, IPUEMU_SOURCE_DIR "/docs/cycle-model.md", &page, &test_error));
    bool is_shown = memmem(page.data, page.size, row, strlen(row));
    ipu_arena_release(&arena);
    if (!is_shown || fabs(difference) > tolerance) {
        fail_msg("%s is %s", row, is_shown ? "out of tolerance" : "not in docs/cycle-model.md");
    }
}

static int64_t finish(rig *r, const ipu_step *step) {
    rig_complete(r);
    int64_t cycles = ipu_cost_cycles(&step->cost);
    ipu_executable_destroy(r->executable);
    return cycles;
}

static ipu_step *add_matmul(rig *r, ipu_dtype dtype, int64_t batch, int64_t m, int64_t n,
                            int64_t k) {
    ipu_view a = rig_temporary(r, "a", dtype, IPU_SHAPE(batch, m, k));
    ipu_view b = rig_lasting(r, "b", dtype, IPU_SHAPE(batch, k, n));
    return rig_matmul(r, rig_temporary(r, "out", dtype, IPU_SHAPE(batch, m, n)), a, b);
}

static int64_t half_matmul_on_bow(int64_t batch, int64_t m, int64_t n, int64_t k) {
    rig r = rig_create("bow");
    r.executable->half_partials = true;
    return finish(&r, add_matmul(&r, IPU_FLOAT16, batch, m, n, k));
}

static void one_matrix_vertex_on_every_tile(void **state) {
    (void)state;
    const int64_t measured[] = {402, 584, 1352, 4424};
    for (int i = 0; i < 4; i++) {
        assert_row(measured[i], half_matmul_on_bow(1472, 16 << 2 * i, 16, 16), 0.1);
    }
}

/* Either matrix may have been the weights. */
static void a_matmul_over_the_whole_chip(void **state) {
    (void)state;
    int64_t measured = llround(2.0 * 4096 * 4096 * 1024 / 197.7e12 * 1.85e9);
    assert_row(measured, half_matmul_on_bow(1, 4096, 1024, 4096), 0.15);
    assert_row(measured, half_matmul_on_bow(1, 1024, 4096, 4096), 0.15);
}

static int64_t mk1_cycles(double nanoseconds) {
    return llround(nanoseconds * 1.6);
}

static int64_t words_on_mk1(int32_t from_tiles, int32_t to_tiles) {
    rig r = rig_create("mk1");
    int32_t count = from_tiles > to_tiles ? from_tiles : to_tiles;
    int32_t from = rig_explicit(&r, from_tiles == 1, from_tiles, 1);
    int32_t to = rig_explicit(&r, 0, to_tiles, count / to_tiles);
    ipu_runs source = rig_runs(&r, (ipu_run){from, 0, count, from_tiles > 1});
    return finish(&r, rig_copy(&r, source, rig_all_of(&r, to)));
}

/* Only the first sets a constant. The others are held to the page, with no claim of accuracy. */
static void exchanges_of_single_words(void **state) {
    (void)state;
    assert_row(mk1_cycles(133), words_on_mk1(1, 1), 0.01);
    assert_row(mk1_cycles(194), words_on_mk1(1, 1216), INFINITY);
    assert_row(mk1_cycles(835), words_on_mk1(1216, 1), INFINITY);
}

static void a_local_copy(void **state) {
    (void)state;
    rig r = rig_create("c600");
    ipu_runs from = rig_all_of(&r, rig_explicit(&r, 0, 1, 12));
    ipu_runs to = rig_all_of(&r, rig_explicit(&r, 0, 1, 12));
    assert_row(288, finish(&r, rig_copy(&r, from, to)), INFINITY);
}

/* Poplibs' estimate for this vertex. */
static void adding_1200_floats_takes_1985_cycles(void **state) {
    (void)state;
    rig r = rig_create("mk2");
    r.target->tiles = 1;
    ipu_view x = rig_lasting(&r, "x", IPU_FLOAT32, IPU_SHAPE(1200));
    ipu_view y = rig_lasting(&r, "y", IPU_FLOAT32, x.shape);
    assert_int_equal(finish(&r, rig_add(&r, x, x, y)), 1985);
}

typedef struct outcome {
    int64_t cycles;
    int64_t peak_bytes;
} outcome;

static outcome large_matmul(const char *halved_key, ipu_dtype dtype, bool half_partials) {
    rig r = rig_create("mk2");
    double value;
    if (halved_key) {
        assert_ok(ipu_target_get(r.target, halved_key, &value, &test_error));
        assert_ok(ipu_target_set(r.target, halved_key, floor(value / 2), &test_error));
    }
    r.executable->half_partials = half_partials;
    const ipu_step *step = add_matmul(&r, dtype, 1, 2048, 2048, 2048);
    rig_complete(&r);
    outcome result = {ipu_cost_cycles(&step->cost), r.image->memory.peak_bytes};
    ipu_executable_destroy(r.executable);
    return result;
}

static void every_figure_of_the_chip_moves_a_result(void **state) {
    (void)state;
    outcome plain = large_matmul(NULL, IPU_FLOAT32, false);
    outcome mixed = large_matmul(NULL, IPU_FLOAT16, false);
    outcome half = large_matmul(NULL, IPU_FLOAT16, true);
    assert_true(half.cycles < mixed.cycles && mixed.cycles < plain.cycles);
    assert_true(half.peak_bytes < mixed.peak_bytes);
    const char *slower[] = {"tiles", "tile_bytes", "amp_flops_float", "vector_bytes",
                            "exchange_bytes_per_cycle"};
    for (size_t i = 0; i < IPU_COUNT_OF(slower); i++) {
        assert_true(large_matmul(slower[i], IPU_FLOAT32, false).cycles > plain.cycles);
    }
    assert_true(large_matmul("amp_flops_mixed", IPU_FLOAT16, false).cycles > mixed.cycles);
    assert_true(large_matmul("amp_flops_half", IPU_FLOAT16, true).cycles > half.cycles);
    assert_true(large_matmul("sync_cycles", IPU_FLOAT32, false).cycles < plain.cycles);
    assert_true(large_matmul("workers", IPU_FLOAT32, false).cycles < plain.cycles);
    assert_true(large_matmul("code_bytes", IPU_FLOAT32, false).peak_bytes != plain.peak_bytes);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(one_matrix_vertex_on_every_tile),
                                       cmocka_unit_test(a_matmul_over_the_whole_chip),
                                       cmocka_unit_test(exchanges_of_single_words),
                                       cmocka_unit_test(a_local_copy),
                                       cmocka_unit_test(adding_1200_floats_takes_1985_cycles),
                                       cmocka_unit_test(every_figure_of_the_chip_moves_a_result)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
