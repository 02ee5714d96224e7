/* Boxes of elements against plain enumeration, and the order that in-placing builds. */
#include "compiler/passes/inplace/boxes.h"
#include "compiler/passes/inplace/precedence.h"
#include "tests/support/test.h"

enum {
    ELEMENTS = 60,
    ROUNDS = 20000
};

static ipu_arena arena;
static uint64_t seed = 1;

static int release(void **state) {
    (void)state;
    ipu_arena_release(&arena);
    return 0;
}

static ipu_shape random_shape(void) {
    ipu_shape shape = {(int)test_random_between(&seed, 1, 4)};
    int64_t left = ELEMENTS;
    for (int d = 0; d < shape.rank; left /= shape.dims[d++]) {
        do {
            shape.dims[d] = d == shape.rank - 1 ? left : test_random_between(&seed, 1, left);
        } while (left % shape.dims[d] != 0);
    }
    return shape;
}

static ipu_element_box random_box(const ipu_shape *shape) {
    ipu_element_box box = ipu_box_whole(shape);
    for (int d = 0; d < shape->rank; d++) {
        ipu_indices *axis = &box.axes[d];
        if (test_random_between(&seed, 0, 2) > 0) {
            axis->start = test_random_between(&seed, 0, shape->dims[d] - 1);
            axis->step = test_random_between(&seed, 1, 6);
            axis->count =
                test_random_between(&seed, 1, (shape->dims[d] - 1 - axis->start) / axis->step + 1);
        }
    }
    return box;
}

static ipu_view view_of(const ipu_shape *shape, const ipu_element_box *box) {
    ipu_view view = ipu_view_dense(0, IPU_FLOAT32, shape);
    for (int d = 0; d < shape->rank; d++) {
        view = ipu_view_slice(&view, d, box->axes[d].start, box->axes[d].count, box->axes[d].step);
    }
    return view;
}

/* A bit for each row-major position. */
static uint64_t members(const ipu_shape *shape, const ipu_element_box *boxes, size_t count) {
    uint64_t set = 0;
    for (size_t i = 0; i < count; i++) {
        ipu_view view = view_of(shape, &boxes[i]);
        for (int64_t p = 0; p < ipu_view_count(&view); p++) {
            set |= UINT64_C(1) << ipu_view_element(&view, p);
        }
    }
    return set;
}

/* A reshape, or a slice that is perhaps reversed, broadcast and transposed. */
static ipu_view random_view(const ipu_shape *input) {
    if (test_random_between(&seed, 0, 1)) {
        ipu_shape shape = random_shape();
        return ipu_view_dense(0, IPU_FLOAT32, &shape);
    }
    ipu_element_box box = random_box(input);
    ipu_view view = view_of(input, &box);
    int order[IPU_MAX_RANK];
    int64_t turn = test_random_between(&seed, 0, input->rank);
    for (int d = 0; d < input->rank; d++) {
        int64_t size = view.shape.dims[d];
        if (test_random_between(&seed, 0, 2) == 0) {
            view = ipu_view_slice(&view, d, size - 1, size, -1);
        } else if (size == 1 && 2 * ipu_view_count(&view) <= ELEMENTS && turn % 2) {
            view.shape.dims[d] = 2;
            view.strides[d] = 0;
        }
        order[d] = (int)((d + turn) % input->rank);
    }
    return ipu_view_permute(&view, order);
}

static void links_map_boxes_exactly(void **state) {
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        ipu_shape input = random_shape();
        ipu_view view = random_view(&input);
        ipu_view_link link = ipu_link_of_view(&input, &view.shape, &view);
        ipu_element_box in = random_box(&input);
        ipu_element_box out = random_box(&view.shape);
        uint64_t in_set = members(&input, &in, 1);
        uint64_t out_set = members(&view.shape, &out, 1);
        uint64_t viewed = 0;
        uint64_t viewing = 0;
        for (int64_t p = 0; p < ipu_view_count(&view); p++) {
            viewed |= (out_set >> p & 1) << ipu_view_element(&view, p);
            viewing |= (in_set >> ipu_view_element(&view, p) & 1) << p;
        }
        ipu_element_boxes mapped = {0};
        bool is_writable = ipu_link_to_input(&arena, &link, &out, &mapped);
        assert_int_equal(members(&input, mapped.items, mapped.count), viewed);
        assert_int_equal(is_writable,
                         __builtin_popcountll(viewed) == __builtin_popcountll(out_set));
        assert_int_equal(ipu_boxes_overlap(&in, mapped.items),
                         (in_set & members(&input, mapped.items, 1)) != 0);
        mapped.count = 0;
        ipu_link_to_output(&arena, &link, &in, &mapped);
        assert_int_equal(members(&view.shape, mapped.items, mapped.count), viewing);
        ipu_arena_release(&arena);
    }
}

static void a_scattered_box_becomes_the_whole_tensor(void **state) {
    (void)state;
    ipu_shape input = IPU_SHAPE(100003, 100019);
    ipu_shape output = IPU_SHAPE(100019, 100003);
    ipu_view_link link = {IPU_LINK_RESHAPE, &input, &output};
    ipu_element_box half = {2, {{0, 100003, 1}, {0, 50000, 1}}};
    ipu_element_boxes mapped = {0};
    ipu_link_to_output(&arena, &link, &half, &mapped);
    assert_int_equal(mapped.count, 1);
    assert_int_equal(mapped.items[0].axes[0].count, 100019);
    assert_int_equal(mapped.items[0].axes[1].count, 100003);
}

static void only_edges_that_close_a_cycle_are_refused(void **state) {
    (void)state;
    enum {
        OPS = 24
    };
    for (int round = 0; round < 200; round++) {
        ipu_precedence order = ipu_precedence_create(&arena, OPS);
        bool precedes[OPS][OPS] = {{false}};
        for (int attempt = 0; attempt < 60; attempt++) {
            int32_t earlier = (int32_t)test_random_between(&seed, 0, OPS - 1);
            int32_t later = (earlier + (int32_t)test_random_between(&seed, 1, OPS - 1)) % OPS;
            int64_t effort = INT64_MAX;
            size_t edge_count = order.edges.count;
            bool is_added =
                ipu_precedence_require(&order, &(ipu_op_numbers){&earlier, 1}, later, &effort);
            assert_int_equal(is_added, !precedes[later][earlier]);
            if (!is_added || attempt % 5 == 0) {
                ipu_precedence_truncate(&order, edge_count);
                continue;
            }
            for (int a = 0; a < OPS; a++) {
                for (int b = 0; b < OPS && (a == earlier || precedes[a][earlier]); b++) {
                    precedes[a][b] |= b == later || precedes[later][b];
                }
            }
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(links_map_boxes_exactly),
        cmocka_unit_test(a_scattered_box_becomes_the_whole_tensor),
        cmocka_unit_test(only_edges_that_close_a_cycle_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, release);
}
