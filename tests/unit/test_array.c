/* Arrays and their files. The .npy bytes here are spelt out from NumPy's description of the format;
 * tests/cli checks against NumPy itself. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <ipuemu/array.h>

#include "tests/support/test.h"

typedef struct npy_file {
    uint8_t bytes[512];
    size_t size;
} npy_file;

static npy_file make_npy(int version, const char *dictionary, const void *data, size_t data_bytes) {
    npy_file file = {{0x93, 'N', 'U', 'M', 'P', 'Y', (uint8_t)version}, version == 1 ? 10 : 12};
    file.bytes[8] = (uint8_t)strlen(dictionary);
    uint8_t *end = mempcpy(file.bytes + file.size, dictionary, file.bytes[8]);
    file.size = (size_t)((uint8_t *)mempcpy(end, data, data_bytes) - file.bytes);
    return file;
}

static ipu_array *load(npy_file file) {
    ipu_array *array = NULL;
    assert_ok(ipu_array_load_bytes(file.bytes, file.size, &array, &test_error));
    return array;
}

static ipu_array *make(ipu_dtype dtype, ipu_shape shape, const void *values) {
    ipu_array *array = NULL;
    assert_ok(ipu_array_create(dtype, shape, values, &array, &test_error));
    return array;
}

/* Destroys the array. */
static void check(ipu_array *array, ipu_dtype dtype, ipu_shape shape, const void *values) {
    assert_int_equal(ipu_array_dtype(array), dtype);
    assert_int_equal(ipu_array_shape(array)->rank, shape.rank);
    assert_memory_equal(ipu_array_shape(array)->dims, shape.dims, shape.rank * sizeof(int64_t));
    assert_memory_equal(ipu_array_data(array), values,
                        ipu_shape_count(&shape) * ipu_dtype_size(dtype));
    ipu_array_destroy(array);
}

static void reads_every_version_and_spelling(void **state) {
    (void)state;
    const char *const dictionaries[] = {
        "{'descr': '<i2', 'fortran_order': False, 'shape': (1, 2), }   \n",
        "{\"shape\":(1L,2L),\"fortran_order\":False,\"descr\":\"<i2\"}",
    };
    const int16_t values[] = {-3, 700};
    for (int version = 1; version <= 3; version++) {
        check(load(make_npy(version, dictionaries[version % 2], values, sizeof values)), IPU_INT16,
              IPU_SHAPE(1, 2), values);
    }
    check(load(make_npy(1, "{'descr':'<i2','fortran_order':True,'shape':()}", values, 2)),
          IPU_INT16, IPU_SCALAR, values);
    check(load(make_npy(1, "{'descr':'<i2','fortran_order':True,'shape':(3,0)}", values, 0)),
          IPU_INT16, IPU_SHAPE(3, 0), values);
}

static void reorders_fortran_and_big_endian_elements(void **state) {
    (void)state;
    uint8_t stored[24][2];
    uint16_t expected[24];
    for (int i = 0; i < 24; i++) {
        int place = i / 12 + 2 * (i / 4 % 3) + 6 * (i % 4);
        stored[place][0] = 1;
        stored[place][1] = (uint8_t)i;
        expected[i] = (uint16_t)(256 + i);
    }
    check(load(make_npy(1, "{'descr':'>u2','fortran_order':True,'shape':(2,3,4)}", stored, 48)),
          IPU_UINT16, IPU_SHAPE(2, 3, 4), expected);
}

static void makes_bools_zero_or_one(void **state) {
    (void)state;
    check(load(make_npy(1, "{'descr':'|b1','fortran_order':False,'shape':(3,)}", "\0\xff\1", 3)),
          IPU_BOOL, IPU_SHAPE(3), "\0\1\1");
}

static void refuses_bad_headers(void **state) {
    (void)state;
    const char *const cases[][2] = {
        {"{'descr':'<f4','fortran_order':False,'shape':(3,)}", "truncated"},
        {"{'descr':'<f4','fortran_order':False,'shape':(99999999999999999999999,)}",
         "past the limit"},
        {"{'descr':'<f4','fortran_order':False,'shape':(1,1,1,1,1,1,1,1,1,1,1,1,1)}", "dimensions"},
        {"{'descr':'<f4','fortran_order':False,'shape':(-1,)}", "malformed"},
        {"{'descr':'<f4','descr':'<f4','shape':(1,)}", "malformed"},
        {"{'descr':'<f4','shape':(1,)}", "malformed"},
        {"{'descr':'|O','fortran_order':False,'shape':(1,)}", "'|O'"},
        {"{'descr':[('a','<f4')],'fortran_order':False,'shape':(1,)}", "structured"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        npy_file file = make_npy(1, cases[i][0], "12345678", 8);
        ipu_array *array = NULL;
        assert_fails(ipu_array_load_bytes(file.bytes, file.size, &array, &test_error), IPU_INVALID,
                     cases[i][1]);
        assert_null(array);
    }
}

/* Each attempt gets a block of its exact size, where a sanitizer sees any read past the end. */
static ipu_status try_loading(const npy_file *file, size_t size) {
    void *exact = malloc(size ? size : 1);
    assert_non_null(exact);
    ipu_array *array = NULL;
    ipu_status status = ipu_array_load_bytes(memcpy(exact, file->bytes, size), size, &array, NULL);
    assert_int_equal(status == IPU_OK, array != NULL);
    ipu_array_destroy(array);
    free(exact);
    return status;
}

static void survives_truncation_and_corruption(void **state) {
    (void)state;
    npy_file good =
        make_npy(2, "{'descr':'>i2','fortran_order':True,'shape':(2,2)}", "abcdefgh", 8);
    for (size_t size = 0; size < good.size; size++) {
        assert_int_not_equal(try_loading(&good, size), IPU_OK);
    }
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        npy_file file = good;
        for (int changes = 0; changes <= round % 3; changes++) {
            file.bytes[test_random(&seed) % file.size] = (uint8_t)test_random(&seed);
        }
        assert_int_not_equal(try_loading(&file, file.size), IPU_FAULT);
    }
}

static void saves_both_formats(void **state) {
    (void)state;
    char path[] = "/tmp/ipuemu-array-XXXXXX";
    close(mkstemp(path));
    const uint16_t bits[] = {0x3fc0, 0xc000};
    ipu_array *array = make(IPU_BFLOAT16, IPU_SHAPE(2), bits);
    ipu_array *loaded = NULL;
    assert_ok(ipu_array_save_pb(array, "a/b", path, &test_error));
    assert_ok(ipu_array_load(path, &loaded, &test_error));
    assert_string_equal(ipu_array_name(loaded), "a/b");
    check(loaded, IPU_BFLOAT16, IPU_SHAPE(2), bits);
    assert_ok(ipu_array_save_npy(array, path, &test_error));
    assert_ok(ipu_array_load(path, &loaded, &test_error));
    check(loaded, IPU_FLOAT32, IPU_SHAPE(2), (float[]){1.5F, -2});
    ipu_array_destroy(array);
    unlink(path);
}

static ipu_status narrow(ipu_dtype from, const void *value, ipu_dtype to, const void *expected) {
    ipu_array *wide = make(from, IPU_SCALAR, value);
    ipu_array *result = NULL;
    ipu_status status = ipu_array_narrow(wide, to, &result, &test_error);
    ipu_array_destroy(wide);
    if (status == IPU_OK) {
        check(result, to, IPU_SCALAR, expected);
    }
    return status;
}

static void narrows_only_what_is_in_range(void **state) {
    (void)state;
    assert_ok(narrow(IPU_FLOAT64, &(double){0.1}, IPU_FLOAT32, &(float){0.1F}));
    assert_ok(narrow(IPU_FLOAT64, &(double){-INFINITY}, IPU_FLOAT32, &(float){-INFINITY}));
    assert_ok(narrow(IPU_FLOAT64, &(double){65504}, IPU_FLOAT16, &(uint16_t){0x7bff}));
    assert_ok(narrow(IPU_INT64, &(int64_t){-128}, IPU_INT8, &(int8_t){-128}));
    assert_fails(narrow(IPU_FLOAT64, &(double){7e4}, IPU_FLOAT16, ""), IPU_INVALID, "is 70000");
    assert_fails(narrow(IPU_INT64, &(int64_t){128}, IPU_INT8, ""), IPU_INVALID, "out of range");
    assert_fails(narrow(IPU_INT64, &(int64_t){-1}, IPU_UINT64, ""), IPU_INVALID, "out of range");
    assert_fails(narrow(IPU_FLOAT64, &(double){1}, IPU_INT32, ""), IPU_INVALID, "int32 is needed");
}

static ipu_array_difference compare(ipu_dtype dtype, int64_t count, const void *actual,
                                    const void *expected) {
    ipu_array *a = make(dtype, IPU_SHAPE(count), actual);
    ipu_array *b = make(dtype, IPU_SHAPE(count), expected);
    ipu_array_difference difference;
    assert_ok(ipu_array_compare(a, b, 0.1, 1, &difference, &test_error));
    ipu_array_destroy(a);
    ipu_array_destroy(b);
    return difference;
}

static void compares_floats_with_tolerance_and_integers_exactly(void **state) {
    (void)state;
    ipu_array_difference found = compare(IPU_FLOAT32, 5, (float[]){NAN, INFINITY, 110, 2, 4},
                                         (float[]){NAN, INFINITY, 100, 0, 0});
    assert_int_equal(found.count, 2);
    assert_int_equal(found.worst_index, 4);
    assert_true(found.largest_error == 10);
    found = compare(IPU_FLOAT32, 4, (float[]){NAN, 1, 1, -INFINITY},
                    (float[]){1, NAN, INFINITY, INFINITY});
    assert_int_equal(found.count, 4);
    found = compare(IPU_INT64, 2, (int64_t[]){INT64_MAX, 5}, (int64_t[]){INT64_MAX - 1, 5});
    assert_int_equal(found.count, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_every_version_and_spelling),
        cmocka_unit_test(reorders_fortran_and_big_endian_elements),
        cmocka_unit_test(makes_bools_zero_or_one),
        cmocka_unit_test(refuses_bad_headers),
        cmocka_unit_test(survives_truncation_and_corruption),
        cmocka_unit_test(saves_both_formats),
        cmocka_unit_test(narrows_only_what_is_in_range),
        cmocka_unit_test(compares_floats_with_tolerance_and_integers_exactly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
