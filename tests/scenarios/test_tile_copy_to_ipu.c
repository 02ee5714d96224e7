/* Scenarios C1 to C3: copying a tile tensor to an IPU, at once or through the deferred pair. */
#include "tests/support/tile_rig.h"

enum {
    IPUS = 4,
    TILES = 16,
    COUNT = 1000,
    SOURCES = IPUS + 1,
    PROGRAMS = SOURCES * IPUS
};

static int64_t count_in(ipu_range_lists lists, size_t first, size_t end) {
    int64_t count = 0;
    for (size_t i = first; i < end; i++) {
        for (size_t k = 0; k < lists.items[i].count; k++) {
            count += lists.items[i].items[k].end - lists.items[i].items[k].begin;
        }
    }
    return count;
}

static ipu_tile_tensor *linear_variable(ipu_tile_graph *graph, const char *name) {
    ipu_tile_tensor *tensor = ipu_tile_variable(graph, name, IPU_INT32, IPU_SHAPE(COUNT));
    ipu_tile_map_linearly(graph, tensor);
    return tensor;
}

static ipu_tile_tensor *copy_to_ipu(ipu_program *program, ipu_tile_tensor *source, int ipu,
                                    ipu_clone_method method, bool deferred) {
    if (!deferred) {
        return ipu_program_copy_to_ipu(program, source, ipu, "result", method);
    }
    ipu_tile_tensor *from;
    ipu_tile_tensor *to;
    ipu_tile_tensor *result = ipu_tile_prepare_ipu_copy(source, ipu, "result", method, &from, &to);
    assert_int_equal(ipu_tile_element_count(from), COUNT);
    assert_int_equal(ipu_tile_element_count(to), COUNT);
    ipu_program_copy(program, from, to);
    return result;
}

static void assert_lies_on(ipu_tile_graph *graph, ipu_tile_tensor *result, size_t ipu) {
    ipu_range_lists mapping = ipu_tile_get_mapping(graph, result);
    ipu_range_lists regions = ipu_tile_contiguous_regions(result, NULL, true);
    assert_ok(ipu_tile_graph_check(graph, &test_error));
    assert_int_equal(mapping.count, IPUS * TILES);
    assert_int_equal(count_in(mapping, ipu * TILES, (ipu + 1) * TILES),
                     ipu_tile_element_count(result));
    assert_int_equal(count_in(regions, 0, regions.count), COUNT);
}

static void run_scenario(ipu_clone_method method, int64_t broadcasts, bool deferred) {
    tile_rig rig = rig_open(IPUS, TILES);
    ipu_tile_tensor *input = linear_variable(rig.graph, "input");
    ipu_tile_tensor *output =
        ipu_tile_clone(input, "output", IPU_CLONE_PRESERVE_ORDER_UNLESS_ALIASES);
    ipu_program *programs[PROGRAMS];
    for (int s = 0; s < SOURCES; s++) {
        ipu_tile_tensor *source =
            linear_variable(s == 0 ? rig.graph : ipu_tile_graph_ipu(rig.graph, s - 1), "source");
        for (int ipu = 0; ipu < IPUS; ipu++) {
            ipu_program *program = programs[s * IPUS + ipu] = ipu_program_create(rig.graph, "copy");
            ipu_program_from_host(program, "upload", input);
            ipu_program_copy(program, input, source);
            ipu_tile_tensor *result = copy_to_ipu(
                program, ipu_tile_broadcast(source, 0, broadcasts), ipu, method, deferred);
            assert_int_equal(ipu_tile_element_count(result), broadcasts * COUNT);
            assert_lies_on(rig.graph, result, ipu);
            ipu_program_copy(program, ipu_tile_slice(result, 0, 0, COUNT), output);
            ipu_program_to_host(program, output, "download");
        }
    }
    int32_t sent[COUNT];
    int32_t returned[COUNT];
    assert_ok(ipu_engine_create(rig.device, rig.graph, programs, PROGRAMS, NULL, &rig.engine,
                                &test_error));
    assert_ok(ipu_engine_connect_input(rig.engine, "upload", sent, sizeof sent, &test_error));
    assert_ok(
        ipu_engine_connect_output(rig.engine, "download", returned, sizeof returned, &test_error));
    uint64_t seed = 1;
    for (size_t program = 0; program < PROGRAMS; program++) {
        for (int i = 0; i < COUNT; i++) {
            sent[i] = (int32_t)test_random(&seed);
        }
        assert_ok(ipu_engine_run(rig.engine, program, &test_error));
        assert_memory_equal(returned, sent, sizeof sent);
    }
    rig_close(&rig);
}

static void c1_preserve_order_unless_aliases(void **state) {
    (void)state;
    run_scenario(IPU_CLONE_PRESERVE_ORDER_UNLESS_ALIASES, 1, false);
    run_scenario(IPU_CLONE_PRESERVE_ORDER_UNLESS_ALIASES, 1, true);
}

static void c2_create_new_order(void **state) {
    (void)state;
    run_scenario(IPU_CLONE_NEW_ORDER, 1, false);
    run_scenario(IPU_CLONE_NEW_ORDER, 1, true);
}

static void c3_preserve_order_and_aliases(void **state) {
    (void)state;
    run_scenario(IPU_CLONE_PRESERVE_ORDER_AND_ALIASES, 2, false);
    run_scenario(IPU_CLONE_PRESERVE_ORDER_AND_ALIASES, 2, true);
}

static void each_pair_of_ipus_has_one_message_without_aliases(void **state) {
    (void)state;
    tile_rig rig = rig_open(3, TILES);
    int32_t values[COUNT];
    for (int i = 0; i < COUNT; i++) {
        values[i] = i;
    }
    ipu_tile_tensor *source = rig_ints(&rig, "source", COUNT, values);
    for (int i = 0; i < COUNT; i++) {
        ipu_tile_map(rig.graph, ipu_tile_index(source, i), i % (2 * TILES));
    }
    ipu_tile_tensor *thrice = ipu_tile_broadcast(source, 0, 3);
    ipu_tile_expose(ipu_program_copy_to_ipu(rig.main, thrice, 2, "copy", IPU_CLONE_NEW_ORDER),
                    "copy");
    assert_ok(rig_run(&rig));

    ipu_figures *figures;
    assert_ok(ipu_engine_figures(rig.engine, 0, &figures, &test_error));
    assert_int_equal(ipu_figures_step(figures)->copy_count, 2);
    assert_int_equal(ipu_figures_copy(figures, 0)->raw_bytes +
                         ipu_figures_copy(figures, 1)->raw_bytes,
                     sizeof values);
    ipu_figures_destroy(figures);

    int32_t copied[3][COUNT];
    assert_ok(ipu_engine_read(rig.engine, "copy", copied, sizeof copied, &test_error));
    for (int i = 0; i < 3; i++) {
        assert_memory_equal(copied[i], values, sizeof values);
    }
    rig_close(&rig);
}

SCENARIO_MAIN(cmocka_unit_test(c1_preserve_order_unless_aliases),
              cmocka_unit_test(c2_create_new_order),
              cmocka_unit_test(c3_preserve_order_and_aliases),
              cmocka_unit_test(each_pair_of_ipus_has_one_message_without_aliases))
