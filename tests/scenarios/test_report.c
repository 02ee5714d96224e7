/* Reports and traces through the C API, for a tile program and a sweep. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <jansson.h>

#include <ipuemu/report.h>

#include "tests/support/tile_rig.h"

enum {
    TILES = 4,
    ROUNDS = 3,
    WALL_PROCESS = 2
};

static char path[64];

static int choose_path(void **state) {
    (void)state;
    strcpy(path, "/tmp/ipuemu-report-XXXXXX");
    int descriptor = mkstemp(path);
    return descriptor < 0 || close(descriptor) != 0;
}

static int remove_path(void **state) {
    (void)state;
    return unlink(path);
}

/* Copies a number to the second IPU, several times over. */
static tile_rig open_copier(const char *name) {
    tile_rig rig = rig_open(2, TILES);
    ipu_program *body = ipu_program_create(rig.graph, "body");
    ipu_program_copy_to_ipu(body, rig_int(&rig, "source", 7, 0), 1, name, IPU_CLONE_NEW_ORDER);
    ipu_program_repeat(rig.main, ROUNDS, body);
    return rig;
}

static ipu_figures *run_for_figures(tile_rig *rig) {
    ipu_figures *figures = NULL;
    assert_ok(rig_run(rig));
    assert_ok(ipu_engine_figures(rig->engine, 0, &figures, &test_error));
    return figures;
}

static json_t *read_page_data(void) {
    FILE *file = fopen(path, "r");
    assert_non_null(file);
    char *text = NULL;
    size_t capacity = 0;
    assert_true(getdelim(&text, &capacity, '\0', file) > 0);
    fclose(file);
    const char *marker = "id=\"data\">";
    const char *begin = strstr(text, marker) + strlen(marker);
    json_t *data = json_loadb(begin, strcspn(begin, "<"), 0, NULL);
    free(text);
    assert_non_null(data);
    return data;
}

/* Takes over `value`. */
static int count_events(const ipu_figures *figures, const char *key, json_t *value) {
    assert_ok(ipu_figures_write_trace(figures, path, &test_error));
    json_t *trace = json_load_file(path, 0, NULL);
    assert_non_null(trace);
    const json_t *events = json_object_get(trace, "traceEvents");
    int count = 0;
    for (size_t i = 0; i < json_array_size(events); i++) {
        count += json_equal(json_object_get(json_array_get(events, i), key), value);
    }
    json_decref(trace);
    json_decref(value);
    return count;
}

static void a_trace_has_wall_time_only_when_asked(void **state) {
    (void)state;
    tile_rig rig = open_copier("copy");
    for (int round = 0; round < 3; round++) {
        bool is_on = round == 1;
        if (round > 0) {
            ipu_device_record_wall_spans(rig.device, is_on);
        }
        ipu_figures *figures = run_for_figures(&rig);
        assert_int_equal(count_events(figures, "ph", json_string("s")), ROUNDS);
        assert_int_equal(count_events(figures, "pid", json_integer(WALL_PROCESS)) > 0, is_on);
        assert_int_equal(count_events(figures, "cat", json_string("codec")) > 0, is_on);
        ipu_figures_destroy(figures);
    }
    rig_close(&rig);
}

static void a_page_holds_the_figures_whatever_the_names(void **state) {
    (void)state;
    tile_rig rig = open_copier("</script>\xff");
    ipu_figures *figures = run_for_figures(&rig);
    ipu_report_options options = {sizeof options, "<!--\"\xfe"};
    assert_ok(ipu_figures_write_report(figures, path, &options, &test_error));
    json_t *data = read_page_data();
    const char *text = NULL;
    assert_ok(ipu_figures_json(figures, &text, &test_error));
    json_t *expected = json_loads(text, 0, NULL);
    assert_true(json_equal(json_object_get(data, "figures"), expected));
    assert_string_equal(json_string_value(json_object_get(data, "title")), "<!--\"?");
    assert_int_equal(count_events(figures, "ph", json_string("f")), ROUNDS);

    assert_fails(ipu_figures_write_report(figures, "/no/such/folder/a", NULL, &test_error),
                 IPU_INVALID, "/no/such");
    assert_fails(ipu_figures_write_trace(NULL, path, &test_error), IPU_INVALID, "figures");
    json_decref(expected);
    json_decref(data);
    ipu_figures_destroy(figures);
    rig_close(&rig);
}

static void a_bad_sweep_leaves_the_old_page(void **state) {
    (void)state;
    assert_ok(ipu_sweep_write_report("{\"points\": [{\"ipus\": 2}]}", path, NULL, &test_error));
    assert_fails(ipu_sweep_write_report("{", path, NULL, &test_error), IPU_INVALID, "line 1");
    assert_fails(ipu_sweep_write_report("{}", path, NULL, &test_error), IPU_INVALID, "'points'");
    assert_fails(ipu_sweep_write_report("{\"points\": [3]}", path, NULL, &test_error), IPU_INVALID,
                 "'ipus'");
    json_t *data = read_page_data();
    int ipus = 0;
    assert_int_equal(json_unpack(data, "{s{s[{si}]}}", "sweep", "points", "ipus", &ipus), 0);
    assert_int_equal(ipus, 2);
    json_decref(data);
}

#define WITH_FILE(test) cmocka_unit_test_setup_teardown(test, choose_path, remove_path)

SCENARIO_MAIN(WITH_FILE(a_trace_has_wall_time_only_when_asked),
              WITH_FILE(a_page_holds_the_figures_whatever_the_names),
              WITH_FILE(a_bad_sweep_leaves_the_old_page))
