#include "tests/support/tile_rig.h"

#include <stdio.h>
#include <stdlib.h>

tile_rig rig_open(int ipu_count, int tiles) {
    ipu_device *device = scenario_device(ipu_count, tiles);
    ipu_tile_graph *graph = ipu_tile_graph_create(ipu_device_target(device), ipu_count);
    return (tile_rig){device, graph, ipu_program_create(graph, "main")};
}

void rig_close(tile_rig *rig) {
    ipu_engine_destroy(rig->engine);
    ipu_tile_graph_destroy(rig->graph);
    ipu_device_release(rig->device);
}

ipu_status rig_compile(tile_rig *rig) {
    ipu_engine_destroy(rig->engine);
    return ipu_engine_create(rig->device, rig->graph, &rig->main, 1, NULL, &rig->engine,
                             &test_error);
}

ipu_status rig_run(tile_rig *rig) {
    if (!rig->engine) {
        assert_ok(rig_compile(rig));
    }
    return ipu_engine_run(rig->engine, 0, &test_error);
}

ipu_tile_tensor *rig_ints(tile_rig *rig, const char *name, int64_t count, const int32_t *values) {
    ipu_tile_tensor *tensor =
        values ? ipu_tile_variable_with(rig->graph, name, IPU_INT32, IPU_SHAPE(count), values)
               : ipu_tile_variable(rig->graph, name, IPU_INT32, IPU_SHAPE(count));
    ipu_tile_map_in_grains(rig->graph, tensor, 1, 0);
    ipu_tile_expose(tensor, name);
    return tensor;
}

ipu_tile_tensor *rig_int(tile_rig *rig, const char *name, int32_t value, int tile) {
    ipu_tile_tensor *tensor = rig_ints(rig, name, 1, &value);
    ipu_tile_map(rig->graph, tensor, tile);
    return tensor;
}

void rig_register(const char *name, bool (*run)(const ipu_codelet_call *), const ipu_field *fields,
                  bool on_all_workers) {
    ipu_codelet codelet = {sizeof codelet, name, run, fields, .on_all_workers = on_all_workers};
    while (fields[codelet.field_count].name) {
        codelet.field_count++;
    }
    if (ipu_codelet_register(&codelet, &test_error) != IPU_OK) {
        fprintf(stderr, "%s\n", test_error.message);
        abort();
    }
}
