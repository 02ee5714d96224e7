/* TfIdfVectorizer, for sequences of integers. */
#include "compiler/ops/common.h"

enum {
    MOST_SKIPS = 256 /* each distance between a gram's items is a comparison of its own */
};

/* How often each of grams[count, n] stands in each row of x, as float32 [rows, count]. */
static ipu_value count_grams(ipu_lowering *l, ipu_value x, ipu_value grams, int64_t most_skipped) {
    int64_t n = grams.shape.dims[1];
    int64_t length = x.shape.dims[1];
    ipu_value counts = ipu_full(l, IPU_FLOAT32, IPU_SHAPE(x.shape.dims[0], grams.shape.dims[0]), 0);
    most_skipped = n == 1 ? 0 : most_skipped;
    for (int64_t skipped = 0; skipped <= most_skipped && (n - 1) * (skipped + 1) < length;
         skipped++) {
        if (skipped > MOST_SKIPS) {
            ipu_refuse(l, "a max_skip_count above %d is not supported", MOST_SKIPS);
        }
        ipu_value windows = ipu_unsqueeze(l, ipu_windows(l, x, 1, n, 1, skipped + 1), 2);
        ipu_value matches =
            ipu_reduce(l, IPU_REDUCTION_MIN, ipu_equal(l, windows, grams), 1U << 3, false);
        counts = ipu_add(l, counts, ipu_sum(l, ipu_cast(l, matches, IPU_FLOAT32), 1U << 1, false));
    }
    return counts;
}

/* The counts of all the pool's grams, in its order. */
static ipu_value count_pool(const ipu_op *op, ipu_value x) {
    ipu_lowering *l = op->lowering;
    ipu_ints pool = ipu_required_ints(op, "pool_int64s");
    ipu_ints starts = ipu_required_ints(op, "ngram_counts");
    int64_t shortest = ipu_attribute_size(op, "min_gram_length", 0);
    int64_t longest = ipu_attribute_size(op, "max_gram_length", 0);
    ipu_value *parts = IPU_NEW_ARRAY(ipu_lowering_arena(l), ipu_value, starts.count);
    for (size_t i = 0; i < starts.count; i++) {
        int64_t n = (int64_t)i + 1;
        int64_t start = starts.items[i];
        int64_t end = i + 1 < starts.count ? starts.items[i + 1] : (int64_t)pool.count;
        IPU_REQUIRE(
            l, start >= 0 && start <= end && end <= (int64_t)pool.count && (end - start) % n == 0,
            "ngram_counts does not divide the pool into whole grams");
        ipu_value grams = ipu_int_table(l, pool.items + start, IPU_SHAPE((end - start) / n, n));
        bool is_counted = n >= shortest && n <= longest;
        parts[i] = count_grams(l, is_counted ? x : ipu_slice(l, x, 1, 0, 0, 1), grams,
                               ipu_required_int(op, "max_skip_count"));
    }
    return ipu_concat(l, parts, starts.count, 1);
}

static void lower_tf_idf(ipu_lowering *l, ipu_op *op) {
    ipu_value x = ipu_cast(l, ipu_integer_input(op, 0), IPU_INT64);
    bool is_one_row = x.shape.rank == 1;
    x = is_one_row ? ipu_unsqueeze(l, x, 0) : x;
    ipu_expect_rank(l, x, "X", 2);
    ipu_value counts = count_pool(op, x);

    ipu_ints columns = ipu_required_ints(op, "ngram_indexes");
    int64_t width = 0;
    for (size_t i = 0; i < columns.count; i++) {
        IPU_REQUIRE(l, columns.items[i] >= 0, "ngram_indexes may not be negative");
        width = ipu_max(width, ipu_add_saturated(columns.items[i], 1));
    }
    ipu_value index = ipu_int_table(l, columns.items, IPU_SHAPE(1, (int64_t)columns.count));
    ipu_expect_shape(l, index, "ngram_indexes, as a row,", IPU_SHAPE(1, counts.shape.dims[1]));
    ipu_value y = ipu_full(l, IPU_FLOAT32, IPU_SHAPE(x.shape.dims[0], width), 0);
    y = ipu_put_along(l, IPU_REDUCTION_SUM, y, index, counts, 1);

    int mode = ipu_attribute_choice(op, "mode", "TF IDF TFIDF");
    ipu_doubles weights = ipu_attribute_floats(op, "weights");
    y = mode == 1 ? ipu_with(l, IPU_EXPR_MIN, y, 1) : y;
    if (mode != 0 && weights.count > 0) {
        y = ipu_mul(l, y, ipu_broadcast(l, ipu_float_table(l, weights), y.shape));
    }
    op->outputs[0] = is_one_row ? ipu_index(l, y, 0, 0) : y;
}

const ipu_op_def ipu_ngram_ops[] = {
    {"TfIdfVectorizer", lower_tf_idf, 1, 1,
     "max_gram_length max_skip_count min_gram_length mode ngram_counts ngram_indexes pool_int64s "
     "weights",
     .since = 9, .limits = "strings"},
    {NULL},
};
