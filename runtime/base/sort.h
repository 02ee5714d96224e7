/* Sorting vectors by several keys, and searching them. */
#ifndef IPU_RUNTIME_BASE_SORT_H
#define IPU_RUNTIME_BASE_SORT_H

#include <stdint.h>
#include <stdlib.h>

#define IPU_SORT_VEC(vec, compare)                                                                 \
    ((vec)->count > 1 ? qsort((vec)->items, (vec)->count, sizeof *(vec)->items, (compare))         \
                      : (void)0)

/* For a comparison function: the sign of the first difference that is not zero. */
static inline int ipu_first_sign(const int64_t *differences, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (differences[i] != 0) {
            return differences[i] < 0 ? -1 : 1;
        }
    }
    return 0;
}

/* Among items that begin with an ascending int64_t: the last where that is at most `key`, or 0. */
static inline size_t ipu_bisect(const void *items, size_t count, size_t item_bytes, int64_t key) {
    size_t low = 0;
    while (count > 1) {
        size_t half = count / 2;
        if (*(const int64_t *)((const char *)items + (low + half) * item_bytes) <= key) {
            low += half;
        }
        count -= half;
    }
    return low;
}

#endif
