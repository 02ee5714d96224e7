/* Making constants, and reading them. */
#include <inttypes.h>

#include "compiler/primitives/state.h"
#include "runtime/base/limits.h"
#include "runtime/base/number.h"

enum {
    LONGEST_LISTED_IOTA = 1 << 16
};

ipu_value ipu_table(ipu_lowering *l, ipu_dtype dtype, ipu_shape shape, void **out_elements) {
    ipu_value table = ipu_new_value(l, dtype, shape, NULL);
    int64_t bytes = ipu_count(table) * (int64_t)ipu_dtype_size(dtype);
    IPU_REQUIRE(l, bytes <= IPU_MAX_TABLE_BYTES, "it needs a table of %s, and the limit is %s",
                ipu_bytes_label(bytes).text, ipu_bytes_label(IPU_MAX_TABLE_BYTES).text);
    ipu_variable_of(l, table)->is_constant = true;
    *out_elements = (void *)ipu_fold(l, table.variable, l->arena);
    return table;
}

ipu_value ipu_scalar(ipu_lowering *l, ipu_dtype dtype, double number) {
    void *element;
    ipu_value scalar = ipu_table(l, dtype, IPU_SCALAR, &element);
    ipu_element_set_double(dtype, element, 0, number);
    return scalar;
}

ipu_value ipu_integer(ipu_lowering *l, ipu_dtype dtype, int64_t number) {
    void *element;
    ipu_value scalar = ipu_table(l, dtype, IPU_SCALAR, &element);
    ipu_element_set_int64(dtype, element, 0, number);
    return scalar;
}

ipu_value ipu_full(ipu_lowering *l, ipu_dtype dtype, ipu_shape shape, double number) {
    return ipu_broadcast(l, ipu_scalar(l, dtype, number), shape);
}

ipu_value ipu_iota(ipu_lowering *l, int64_t count) {
    ipu_require_shape(l, &IPU_SHAPE(count));
    if (count > LONGEST_LISTED_IOTA) {
        ipu_value rows = ipu_iota(l, ipu_ceil_div(count, LONGEST_LISTED_IOTA));
        ipu_value starts = ipu_with(l, IPU_EXPR_MUL, rows, LONGEST_LISTED_IOTA);
        ipu_value grid = ipu_add(l, ipu_unsqueeze(l, starts, 1), ipu_iota(l, LONGEST_LISTED_IOTA));
        return ipu_slice(l, ipu_reshape(l, grid, IPU_SHAPE(ipu_count(grid))), 0, 0, count, 1);
    }
    void *elements;
    ipu_value iota = ipu_table(l, IPU_INT64, IPU_SHAPE(count), &elements);
    for (int64_t i = 0; i < count; i++) {
        ((int64_t *)elements)[i] = i;
    }
    return iota;
}

bool ipu_is_constant(ipu_lowering *l, ipu_value value) {
    return ipu_is_present(value) &&
           (ipu_variable_of(l, value)->is_constant || ipu_count(value) == 0);
}

/* The variable that holds a value whose elements are about to be listed. */
static const void *known_elements(ipu_lowering *l, ipu_value value) {
    ipu_require_value(l, value);
    if (!ipu_is_constant(l, value)) {
        l->needed = ipu_facts_of(l, value)->source;
        ipu_refuse(l,
                   "it needs the value of '%s' when it is compiled, but that depends on run-time "
                   "data, and shapes on an IPU are static",
                   ipu_variable_of(l, value)->name);
    }
    IPU_REQUIRE(l, ipu_count(value) <= IPU_MAX_TABLE_BYTES / (int64_t)sizeof(int64_t),
                "a list of %" PRId64 " constants is past the limit", ipu_count(value));
    return ipu_count(value) > 0 ? ipu_fold(l, value.variable, l->arena) : NULL;
}

const int64_t *ipu_constant_ints(ipu_lowering *l, ipu_value value) {
    const void *elements = known_elements(l, value);
    int64_t count = ipu_count(value);
    int64_t *list = IPU_NEW_ARRAY(l->arena, int64_t, count);
    for (int64_t i = 0; i < count; i++) {
        list[i] = ipu_element_as_int64(value.dtype, elements, ipu_view_element(&value, i));
    }
    return list;
}

const double *ipu_constant_doubles(ipu_lowering *l, ipu_value value) {
    const void *elements = known_elements(l, value);
    int64_t count = ipu_count(value);
    double *list = IPU_NEW_ARRAY(l->arena, double, count);
    for (int64_t i = 0; i < count; i++) {
        list[i] = ipu_element_as_double(value.dtype, elements, ipu_view_element(&value, i));
    }
    return list;
}
