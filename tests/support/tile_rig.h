/* A device, a tile graph with one program, and its engine, for scenarios of the tile API. */
#ifndef IPU_TESTS_SUPPORT_TILE_RIG_H
#define IPU_TESTS_SUPPORT_TILE_RIG_H

#include <ipuemu/engine.h>

#include "tests/support/scenario.h"

typedef struct tile_rig {
    ipu_device *device;
    ipu_tile_graph *graph;
    ipu_program *main;
    ipu_engine *engine;
} tile_rig;

tile_rig rig_open(int ipu_count, int tiles);
void rig_close(tile_rig *rig);

/* Replaces the engine with one for `main`. */
ipu_status rig_compile(tile_rig *rig);

/* Compiles, unless there is an engine, and runs program 0. */
ipu_status rig_run(tile_rig *rig);

/* An exposed int32 variable, spread over all tiles. `values` may be NULL. */
ipu_tile_tensor *rig_ints(tile_rig *rig, const char *name, int64_t count, const int32_t *values);

/* The same with one element, on the given tile. */
ipu_tile_tensor *rig_int(tile_rig *rig, const char *name, int32_t value, int tile);

#define assert_ints(rig, name, ...)                                                                \
    do {                                                                                           \
        const int32_t expected_ints[] = {__VA_ARGS__};                                             \
        int32_t actual_ints[sizeof expected_ints / sizeof(int32_t)];                               \
        assert_ok(                                                                                 \
            ipu_engine_read((rig)->engine, (name), actual_ints, sizeof actual_ints, &test_error)); \
        assert_memory_equal(actual_ints, expected_ints, sizeof expected_ints);                     \
    } while (0)

/* Registers a codelet, or ends the process. `fields` ends with one that has no name. */
void rig_register(const char *name, bool (*run)(const ipu_codelet_call *), const ipu_field *fields,
                  bool on_all_workers);

#endif
