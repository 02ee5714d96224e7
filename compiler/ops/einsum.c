/* Einsum, as matrix products of the operands from left to right. */
#include <inttypes.h>
#include <string.h>

#include "compiler/ops/common.h"

/* A label is a bit. The dimensions under an ellipsis come first, then the letters in ASCII order:
 * the order of an implicit output. */
enum {
    LETTERS = 26,
    LABEL_COUNT = IPU_MAX_RANK + 2 * LETTERS
};

typedef uint64_t label_set;

#define ELLIPSIS_LABELS ((UINT64_C(1) << IPU_MAX_RANK) - 1)

typedef struct subscripts {
    int count;
    int labels[IPU_MAX_RANK];
} subscripts;

typedef struct operand {
    ipu_value value;
    subscripts subscripts;
} operand;

static label_set bit(int label) {
    return UINT64_C(1) << label;
}

static label_set set_of(const subscripts *s) {
    label_set set = 0;
    for (int i = 0; i < s->count; i++) {
        set |= bit(s->labels[i]);
    }
    return set;
}

static void append(ipu_lowering *l, subscripts *s, int label) {
    IPU_REQUIRE(l, s->count < IPU_MAX_RANK, "a term has more than %d dimensions", IPU_MAX_RANK);
    s->labels[s->count++] = label;
}

/* Appends the labels of `from` that are in `wanted`. */
static void append_those(ipu_lowering *l, subscripts *s, const subscripts *from, label_set wanted) {
    for (int i = 0; i < from->count; i++) {
        if (wanted & bit(from->labels[i])) {
            append(l, s, from->labels[i]);
        }
    }
}

static int position_of(const subscripts *s, int label) {
    int i = 0;
    while (s->labels[i] != label) {
        i++;
    }
    return i;
}

static int letter_label(char c) {
    return c >= 'A' && c <= 'Z'   ? IPU_MAX_RANK + c - 'A'
           : c >= 'a' && c <= 'z' ? IPU_MAX_RANK + LETTERS + c - 'a'
                                  : -1;
}

/* The term in text[0, length), whose ellipsis stands for `hidden` dimensions. */
static subscripts parse_term(ipu_lowering *l, const char *text, size_t length, int hidden) {
    subscripts s = {0};
    for (size_t i = 0; i < length; i++) {
        if (strncmp(text + i, "...", 3) == 0) {
            for (; hidden > 0; hidden--) {
                append(l, &s, IPU_MAX_RANK - hidden);
            }
            i += 2;
        } else if (text[i] != ' ') {
            IPU_REQUIRE(l, letter_label(text[i]) >= 0, "the equation may not hold '%c' there",
                        text[i]);
            append(l, &s, letter_label(text[i]));
        }
    }
    return s;
}

static subscripts parse_input_term(ipu_lowering *l, const char *text, size_t length, int rank) {
    subscripts s = parse_term(l, text, length, rank - parse_term(l, text, length, 0).count);
    IPU_REQUIRE(l, s.count == rank, "the term '%.*s' does not suit an input of rank %d",
                (int)length, text, rank);
    return s;
}

/* Takes diagonals for repeated labels, and drops dimensions of size 1, which broadcast. */
static operand simplify(ipu_lowering *l, ipu_value value, const subscripts *given, int64_t *sizes) {
    operand result = {value};
    subscripts *kept = &result.subscripts;
    for (int i = 0; i < given->count; i++) {
        int label = given->labels[i];
        int64_t size = value.shape.dims[i];
        IPU_REQUIRE(l, size == 1 || sizes[label] == 1 || sizes[label] == size,
                    "one subscript stands for sizes %" PRId64 " and %" PRId64, sizes[label], size);
        if (size == 1) {
            result.value = ipu_index(l, result.value, kept->count, 0);
        } else if (set_of(kept) & bit(label)) {
            result.value = ipu_diagonal(l, result.value, position_of(kept, label), kept->count);
        } else {
            sizes[label] = size;
            append(l, kept, label);
        }
    }
    return result;
}

static operand sum_all_but(ipu_lowering *l, operand x, label_set needed) {
    unsigned axes = 0;
    for (int i = 0; i < x.subscripts.count; i++) {
        axes |= needed & bit(x.subscripts.labels[i]) ? 0 : 1U << i;
    }
    operand result = {axes ? ipu_sum(l, x.value, axes, false) : x.value};
    append_those(l, &result.subscripts, &x.subscripts, needed);
    return result;
}

static ipu_value arrange(ipu_lowering *l, const operand *x, const subscripts *wanted) {
    int order[IPU_MAX_RANK];
    for (int i = 0; i < wanted->count; i++) {
        order[i] = position_of(&x->subscripts, wanted->labels[i]);
    }
    return ipu_transpose(l, x->value, order);
}

/* [batch..., rows, columns], with the labels of each part in the order of `order`. */
static ipu_value as_matrices(ipu_lowering *l, const operand *x, const subscripts *order,
                             label_set rows, label_set columns) {
    subscripts wanted = {0};
    append_those(l, &wanted, order, set_of(&x->subscripts) & ~rows & ~columns);
    int batch = wanted.count;
    append_those(l, &wanted, rows & set_of(order) ? order : &x->subscripts, rows);
    int middle = wanted.count;
    append_those(l, &wanted, columns & set_of(order) ? order : &x->subscripts, columns);
    ipu_value value = ipu_merge_dims(l, arrange(l, x, &wanted), middle, wanted.count);
    return ipu_merge_dims(l, value, batch, middle);
}

static ipu_shape shape_of(const subscripts *s, const int64_t *sizes) {
    ipu_shape shape = {.rank = s->count};
    for (int i = 0; i < s->count; i++) {
        shape.dims[i] = sizes[s->labels[i]];
    }
    return shape;
}

static operand contract(ipu_lowering *l, operand a, operand b, label_set needed,
                        const int64_t *sizes) {
    a = sum_all_but(l, a, needed | set_of(&b.subscripts));
    b = sum_all_but(l, b, needed | set_of(&a.subscripts));
    if (a.value.dtype != b.value.dtype) {
        a.value = ipu_widen(l, a.value);
        b.value = ipu_widen(l, b.value);
    }
    label_set shared = set_of(&a.subscripts) & set_of(&b.subscripts);
    label_set rows = set_of(&a.subscripts) & ~shared;
    label_set columns = set_of(&b.subscripts) & ~shared;
    label_set summed = shared & ~needed;
    ipu_value left = as_matrices(l, &a, &a.subscripts, rows, summed);
    ipu_value right = as_matrices(l, &b, &a.subscripts, summed, columns);
    ipu_value product =
        summed ? ipu_matmul(l, left, right) : ipu_mul(l, ipu_widen(l, left), ipu_widen(l, right));
    operand result = {0};
    append_those(l, &result.subscripts, &a.subscripts, shared & needed);
    append_those(l, &result.subscripts, &a.subscripts, rows);
    append_those(l, &result.subscripts, &b.subscripts, columns);
    result.value = ipu_reshape(l, product, shape_of(&result.subscripts, sizes));
    return result;
}

/* `text` is what follows the inputs' terms. */
static subscripts parse_output(ipu_lowering *l, const char *text, label_set seen,
                               label_set repeated) {
    subscripts output = {0};
    if (*text == '\0') {
        for (int label = 0; label < LABEL_COUNT; label++) {
            if (seen & (ELLIPSIS_LABELS | ~repeated) & bit(label)) {
                append(l, &output, label);
            }
        }
        return output;
    }
    IPU_REQUIRE(l, strncmp(text, "->", 2) == 0,
                "the equation has more terms than there are inputs");
    output =
        parse_term(l, text + 2, strlen(text + 2), __builtin_popcountll(seen & ELLIPSIS_LABELS));
    label_set set = set_of(&output);
    IPU_REQUIRE(l, !(set & ~seen) && __builtin_popcountll(set) == output.count,
                "each subscript of the output must stand once there, and in some input");
    return output;
}

static void lower_einsum(ipu_lowering *l, ipu_op *op) {
    const char *text = ipu_required_attribute(op, "equation", IPU_ATTRIBUTE_STRING)->strings[0];
    ipu_dtype dtype = op->inputs[0].dtype;
    size_t count = op->input_count;
    operand *operands = IPU_NEW_ARRAY(ipu_lowering_arena(l), operand, count);
    int64_t sizes[LABEL_COUNT];
    for (int label = 0; label < LABEL_COUNT; label++) {
        sizes[label] = 1;
    }
    label_set seen = 0;
    label_set repeated = 0;
    for (size_t i = 0; i < count; i++) {
        IPU_REQUIRE(l, i == 0 || *text == ',',
                    "the equation has fewer terms than there are inputs");
        text += i > 0;
        size_t length = strcspn(text, ",-");
        subscripts term = parse_input_term(l, text, length, op->inputs[i].shape.rank);
        for (int d = 0; d < term.count; d++) {
            repeated |= seen & bit(term.labels[d]);
            seen |= bit(term.labels[d]);
        }
        operands[i] = simplify(l, ipu_typed_input(op, i, dtype), &term, sizes);
        text += length;
    }
    subscripts output = parse_output(l, text, seen, repeated);

    label_set *needed_after = IPU_NEW_ARRAY(ipu_lowering_arena(l), label_set, count);
    needed_after[count - 1] = set_of(&output);
    for (size_t i = count - 1; i > 0; i--) {
        needed_after[i - 1] = needed_after[i] | set_of(&operands[i].subscripts);
    }
    operand result = sum_all_but(l, operands[0], needed_after[0]);
    for (size_t i = 1; i < count; i++) {
        result = contract(l, result, operands[i], needed_after[i], sizes);
    }
    result.value = ipu_cast(l, result.value, dtype);
    subscripts present = {0};
    append_those(l, &present, &output, set_of(&result.subscripts));
    op->outputs[0] = ipu_reshape(l, arrange(l, &result, &present), shape_of(&output, sizes));
}

const ipu_op_def ipu_einsum_ops[] = {
    {"Einsum", lower_einsum, 1, IPU_ANY_NUMBER, "equation", .since = 12},
    {NULL},
};
