/* Tile mappings and regions, on worked examples. */
#include "tests/support/tile_rig.h"

#define assert_ranges(list, ...)                                                                   \
    do {                                                                                           \
        const ipu_range expected[] = {__VA_ARGS__};                                                \
        assert_int_equal((list).count * sizeof(ipu_range), sizeof expected);                       \
        assert_memory_equal((list).items, expected, sizeof expected);                              \
    } while (0)

static ipu_tile_tensor *floats(ipu_tile_graph *graph, int64_t count) {
    return ipu_tile_variable(graph, "x", IPU_FLOAT32, IPU_SHAPE(count));
}

static void the_linear_rule(void **state) {
    (void)state;
    tile_rig rig = rig_open(4, 16);
    ipu_tile_tensor *x = floats(rig.graph, 1000);
    ipu_tile_map_linearly(rig.graph, x);
    const ipu_ranges *tiles = ipu_tile_get_mapping(rig.graph, x).items;
    assert_ranges(tiles[0], {0, 32});
    assert_ranges(tiles[1], {32, 66});
    assert_ranges(tiles[2], {66, 100});
    assert_ranges(tiles[29], {966, 1000});
    assert_int_equal(tiles[30].count, 0);

    tiles = ipu_tile_get_mapping(rig.graph, ipu_tile_clone_to_ipu(x, 2, "y", IPU_CLONE_NEW_ORDER))
                .items;
    assert_ranges(tiles[32], {0, 32}, {532, 566});
    assert_int_equal(tiles[45].count, 2);
    assert_int_equal(tiles[46].count, 1);

    ipu_tile_map_linearly(ipu_tile_graph_ipu(rig.graph, 1), x);
    tiles = ipu_tile_get_mapping(rig.graph, x).items;
    assert_ranges(tiles[16], {0, 62});
    assert_ranges(tiles[19], {186, 250});
    assert_ranges(tiles[31], {936, 1000});

    ipu_tile_graph *eight = ipu_tile_graph_virtual(ipu_tile_graph_ipu(rig.graph, 3), 4, 12);
    ipu_tile_tensor *z = floats(eight, 42);
    ipu_tile_map_in_grains(eight, z, 4, 6);
    tiles = ipu_tile_get_mapping(eight, z).items;
    assert_ranges(tiles[0], {0, 8});
    assert_ranges(tiles[1], {8, 20});
    assert_ranges(tiles[3], {32, 42});
    assert_ranges(ipu_tile_get_mapping(rig.graph, z).items[52], {0, 8});
    rig_close(&rig);
}

static void regions_follow_storage(void **state) {
    (void)state;
    tile_rig rig = rig_open(1, 4);
    ipu_tile_tensor *v = floats(rig.graph, 6);
    ipu_tile_tensor *rotated =
        ipu_tile_concat(IPU_TENSORS(ipu_tile_slice(v, 0, 3, 6), ipu_tile_slice(v, 0, 0, 3)), 0);
    ipu_range_lists regions = ipu_tile_contiguous_regions(rotated, NULL, false);
    assert_int_equal(regions.count, 1);
    assert_ranges(regions.items[0], {3, 6}, {0, 3});

    regions = ipu_tile_contiguous_regions(rotated, &(ipu_ranges){(ipu_range[]){{1, 2}, {3, 5}}, 2},
                                          false);
    assert_int_equal(regions.count, 2);
    assert_ranges(regions.items[0], {3, 5});
    assert_ranges(regions.items[1], {1, 2});
    rig_close(&rig);
}

static void a_clone_keeps_what_is_unmapped(void **state) {
    (void)state;
    tile_rig rig = rig_open(2, 4);
    ipu_tile_tensor *x = floats(rig.graph, 6);
    ipu_tile_map(rig.graph, ipu_tile_slice(x, 0, 2, 4), 5);
    for (ipu_clone_method method = 0; method <= IPU_CLONE_GATHER_TILES_AND_PRESERVE_ALIASES;
         method++) {
        ipu_tile_tensor *part = ipu_tile_slice(ipu_tile_clone(x, "y", method), 0, 2, 4);
        assert_int_equal(ipu_tile_dtype(part), IPU_FLOAT32);
        assert_ranges(ipu_tile_get_mapping(rig.graph, part).items[5], {0, 2});
    }
    ipu_tile_get_mapping(rig.graph, ipu_tile_clone(x, "y", IPU_CLONE_NEW_ORDER));
    assert_fails(ipu_tile_graph_check(rig.graph, &test_error), IPU_INVALID,
                 "element 0 of 'y' is not mapped");
    rig_close(&rig);
}

static void empty_tensors_do_nothing(void **state) {
    (void)state;
    tile_rig rig = rig_open(2, 4);
    ipu_tile_tensor *none = ipu_tile_variable(rig.graph, "none", IPU_INT32, IPU_SHAPE(0));
    ipu_tile_tensor *x = rig_ints(&rig, "x", 2, (int32_t[]){4, 5});
    ipu_tile_map_linearly(rig.graph, none);
    ipu_tile_expose(none, "none");
    ipu_tile_expose(ipu_tile_concat(IPU_TENSORS(none, x, ipu_tile_broadcast(x, 0, 0)), 0),
                    "joined");
    ipu_program_copy(rig.main, none, ipu_tile_slice(x, 0, 2, 2));
    ipu_program_copy_to_ipu(rig.main, none, 1, "copy", IPU_CLONE_PRESERVE_ORDER_AND_ALIASES);
    ipu_program_map(rig.main, "neg(a)", &none, 1, none);
    ipu_program_execute(rig.main, ipu_tile_compute_set(rig.graph, "nobody"));
    assert_int_equal(ipu_tile_contiguous_regions(none, NULL, true).count, 0);
    assert_ok(rig_run(&rig));
    assert_ok(ipu_engine_read(rig.engine, "none", NULL, 0, &test_error));
    assert_ints(&rig, "joined", 4, 5);
    rig_close(&rig);
}

SCENARIO_MAIN(cmocka_unit_test(the_linear_rule), cmocka_unit_test(regions_follow_storage),
              cmocka_unit_test(a_clone_keeps_what_is_unmapped),
              cmocka_unit_test(empty_tensors_do_nothing))
