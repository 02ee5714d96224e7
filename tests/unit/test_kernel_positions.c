/* The kernels that take or give positions: gather, scatter, sort and the arg reductions. */
#include "tests/unit/kernel_fixture.h"

#define EXTENT 11

/* Operand 2 holds the indices. The table is whole for an odd seed, and else a cut of it. */
static ipu_shape start_indexing(fixture *f, ipu_primitive primitive, uint64_t seed,
                                ipu_shape *out_table) {
    fixture_start(f, primitive, seed);
    ipu_shape shape =
        seed % 40 ? IPU_SHAPE(pick(f, 1, 3), pick(f, 1, 9), pick(f, 1, 40)) : IPU_SHAPE(1, 4, 1500);
    f->primitive.indexing = (ipu_indexing){EXTENT, seed % 2 ? 0 : 3};
    *out_table = shape;
    out_table->dims[out_table->rank++] = seed % 2 ? EXTENT : 5;
    return shape;
}

static void add_indices(fixture *f, ipu_shape shape, unsigned repeated) {
    add_operand(f, pick(f, 0, 1) ? IPU_INT32 : IPU_INT64, shape, repeated);
    for (int64_t i = 0; i < ipu_shape_count(&shape); i++) {
        set_value(f, 2, i, (double)pick(f, -EXTENT, EXTENT - 1));
    }
}

/* The table's element that position `i` names, or NULL if another cut holds it. */
static char *indexed_element(const fixture *f, int table, char *data, int64_t i) {
    int64_t held = f->views[table].shape.dims[3];
    int64_t position = (integer_of(f, 2, i) + EXTENT) % EXTENT - f->primitive.indexing.first;
    return position >= 0 && position < held
               ? element_in(&f->views[table], data, i * held + position)
               : NULL;
}

static void gather_reads_the_indexed_elements(void **state) {
    (void)state;
    for (uint64_t seed = 1; seed <= 120; seed++) {
        ipu_dtype dtype = every_dtype[seed % IPU_COUNT_OF(every_dtype)];
        fixture f;
        ipu_shape table;
        ipu_shape shape = start_indexing(&f, (ipu_primitive){IPU_GATHER}, seed, &table);
        add_operand(&f, dtype, shape, 0);
        add_operand(&f, dtype, table, pick(&f, 0, 7));
        add_indices(&f, shape, pick(&f, 0, 7));
        fixture_run(&f);
        for (int64_t i = 0; i < ipu_shape_count(&shape); i++) {
            const void *expected = indexed_element(&f, 1, f.data[1], i);
            const uint64_t zero = 0;
            assert_memory_equal(element_of(&f, 0, i), expected ? expected : &zero,
                                ipu_dtype_size(dtype));
        }
        fixture_finish(&f);
    }
}

static void scatter_updates_in_row_major_order(void **state) {
    (void)state;
    static const ipu_reduction reductions[] = {IPU_REDUCTION_REPLACE, IPU_REDUCTION_SUM,
                                               IPU_REDUCTION_PRODUCT, IPU_REDUCTION_MIN,
                                               IPU_REDUCTION_MAX};
    static const ipu_dtype dtypes[] = {IPU_FLOAT32, IPU_FLOAT16, IPU_INT16};
    for (uint64_t seed = 1; seed <= 120; seed++) {
        ipu_dtype dtype = dtypes[seed % 3];
        int which = (int)(seed / 3 % 5);
        fixture f;
        ipu_shape table;
        ipu_shape shape = start_indexing(
            &f, (ipu_primitive){IPU_SCATTER, .reduction = reductions[which]}, seed, &table);
        add_operand(&f, dtype, table, 2);
        add_operand(&f, dtype, shape, 0);
        add_indices(&f, shape, seed % 4 ? 0 : 4);
        bool has_rows = seed % 4 == 0; /* consecutive in the table, with one index each */
        if (has_rows) {
            f.views[0].strides[3] = shape.dims[2];
            f.views[0].strides[2] = 1;
        }
        size_t bytes = ipu_shape_count(&table) / shape.dims[1] * ipu_dtype_size(dtype);
        char *expected = memcpy(malloc(bytes), f.data[0], bytes);
        for (int64_t i = 0; i < ipu_shape_count(&shape); i++) {
            char *element = indexed_element(&f, 0, expected, i);
            if (element) {
                double a = ipu_element_as_double(dtype, element, 0);
                double b = value_of(&f, 1, i);
                ipu_element_set_double(dtype, element, 0,
                                       (double[]){b, a + b, a * b, fmin(a, b), fmax(a, b)}[which]);
            }
        }
        fixture_run(&f);
        assert_memory_equal(f.data[0], expected, bytes);
        free(expected);
        fixture_finish(&f);
    }
}

static void the_first_bad_index_is_named(void **state) {
    (void)state;
    for (uint64_t seed = 1; seed <= 8; seed++) {
        bool gathers = seed <= 4;
        fixture f;
        ipu_shape table;
        ipu_shape shape =
            start_indexing(&f, (ipu_primitive){gathers ? IPU_GATHER : IPU_SCATTER}, seed, &table);
        shape.dims[1] = table.dims[1] = 4;
        add_operand(&f, IPU_FLOAT32, gathers ? shape : table, 0);
        add_operand(&f, IPU_FLOAT32, gathers ? table : shape, 0);
        add_indices(&f, shape, seed & 2 ? 4 : 0);
        set_value(&f, 2, ipu_shape_count(&shape) - 1, EXTENT);
        assert_fails(run_views(&f, f.views, f.data, 2), IPU_FAULT, "index 11 is out of range");
        set_value(&f, 2, shape.dims[2], -EXTENT - 1);
        assert_fails(run_views(&f, f.views, f.data, 2), IPU_FAULT,
                     "index -12 is out of range for an axis of size 11");
        fixture_finish(&f);
    }
}

/* The sign of the difference between two elements, with NaN as the largest. */
static int compare(const fixture *f, int operand, int64_t i, int64_t j) {
    ipu_dtype dtype = f->views[operand].dtype;
    if (ipu_dtype_is_float(dtype)) {
        double a = value_of(f, operand, i);
        double b = value_of(f, operand, j);
        return isunordered(a, b) ? !!isnan(a) - !!isnan(b) : (a > b) - (a < b);
    }
    int64_t a = integer_of(f, operand, i);
    int64_t b = integer_of(f, operand, j);
    return a == b ? 0 : (dtype == IPU_UINT64 ? (uint64_t)a < (uint64_t)b : a < b) ? -1 : 1;
}

static void add_input_with_ties(fixture *f, ipu_dtype dtype, ipu_shape shape) {
    static const double specials[] = {0.0, -0.0, 1, -INFINITY, INFINITY, NAN, -NAN};
    int operand = add_operand(f, dtype, shape, 0);
    int64_t count = ipu_shape_count(&shape);
    for (int64_t i = 0; ipu_dtype_is_float(dtype) && i < ipu_min(count / 2, 12); i++) {
        set_value(f, operand, pick(f, 0, count - 1),
                  specials[pick(f, 0, IPU_COUNT_OF(specials) - 1)]);
    }
}

static void sort_is_stable_with_nan_largest(void **state) {
    (void)state;
    for (uint64_t seed = 1; seed <= 52; seed++) {
        ipu_dtype dtype = every_dtype[seed % IPU_COUNT_OF(every_dtype)];
        fixture f;
        fixture_start(&f, (ipu_primitive){IPU_SORT, .descending = seed % 2}, seed);
        int64_t length = seed % 17 ? pick(&f, 1, 60) : 600;
        int64_t wanted = seed % 3 ? pick(&f, 1, length) : length;
        add_operand(&f, dtype, IPU_SHAPE(2, wanted), 0);
        add_operand(&f, IPU_INT64, IPU_SHAPE(2, wanted), 0);
        add_input_with_ties(&f, dtype, IPU_SHAPE(2, length));
        fixture_run(&f);
        for (int64_t i = 0; i < 2 * length; i++) {
            int64_t first = i / length * length;
            int64_t rank = 0;
            for (int64_t j = first; j < first + length; j++) {
                int order = compare(&f, 2, j, i) * (f.primitive.descending ? -1 : 1);
                rank += order < 0 || (order == 0 && j < i);
            }
            if (rank < wanted) {
                int64_t place = i / length * wanted + rank;
                assert_int_equal(integer_of(&f, 1, place), i - first);
                assert_memory_equal(element_of(&f, 0, place), element_of(&f, 2, i),
                                    ipu_dtype_size(dtype));
            }
        }
        fixture_finish(&f);
    }
}

static void arg_reductions_prefer_nan_and_break_ties_as_asked(void **state) {
    (void)state;
    for (uint64_t seed = 1; seed <= 156; seed++) {
        bool maximises = seed & 1;
        fixture f;
        fixture_start(
            &f,
            (ipu_primitive){IPU_REDUCE, .axes = 1, .last_wins = seed & 2,
                            .reduction = maximises ? IPU_REDUCTION_ARGMAX : IPU_REDUCTION_ARGMIN},
            seed);
        int64_t length = seed % 5 ? pick(&f, 1, 40) : 1100;
        add_operand(&f, IPU_INT64, IPU_SHAPE(2, 3), 0);
        add_input_with_ties(&f, every_dtype[seed % IPU_COUNT_OF(every_dtype)],
                            IPU_SHAPE(2, 3, length));
        fixture_run(&f);
        for (int64_t row = 0; row < 6; row++) {
            int64_t best = row * length;
            for (int64_t i = best; i < (row + 1) * length; i++) {
                bool has_nan = isunordered(value_of(&f, 1, i), value_of(&f, 1, best));
                int order = compare(&f, 1, i, best) * (maximises || has_nan ? 1 : -1);
                best = order > 0 || (order == 0 && f.primitive.last_wins) ? i : best;
            }
            assert_int_equal(integer_of(&f, 0, row), best - row * length);
        }
        fixture_finish(&f);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gather_reads_the_indexed_elements),
        cmocka_unit_test(scatter_updates_in_row_major_order),
        cmocka_unit_test(the_first_bad_index_is_named),
        cmocka_unit_test(sort_is_stable_with_nan_largest),
        cmocka_unit_test(arg_reductions_prefer_nan_and_break_ties_as_asked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
