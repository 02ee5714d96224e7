/* Targets and their files. */
#include <string.h>

#include "runtime/target/target.h"
#include "tests/support/test.h"

static ipu_status parse(const char *text, ipu_target *out_target) {
    return ipu_target_from_json(out_target, text, strlen(text), &test_error);
}

static void every_builtin_survives_its_own_text(void **state) {
    (void)state;
    ipu_arena arena = {0};
    for (size_t i = 0; ipu_target_builtin(i); i++) {
        ipu_target original;
        ipu_target read;
        assert_ok(ipu_target_init(&original, ipu_target_builtin(i), &test_error));
        assert_ok(parse(ipu_target_to_json(&arena, &original), &read));
        assert_string_equal(read.name, original.name);
        assert_memory_equal(&read.tiles, &original.tiles, sizeof read - sizeof read.name);
    }
    ipu_arena_release(&arena);
}

static void a_file_changes_its_base_in_any_order_and_as_windows_saves_it(void **state) {
    (void)state;
    ipu_target target;
    assert_ok(parse("\xEF\xBB\xBF{\r\n\"tiles\": 64.0,\r\n\"name\": \"pr\xC3\xBC"
                    "f\",\r\n\"base\": \"mk1\"\r\n}\r\n",
                    &target));
    assert_int_equal(target.tiles, 64);
    assert_int_equal(target.tile_bytes, 256 * 1024);
    assert_string_equal(target.name, "pr\xC3\xBC"
                                     "f");
}

static void a_mistake_is_named(void **state) {
    (void)state;
    ipu_target target;
    assert_fails(parse("{\"link_gpbs\": 1}", &target), IPU_INVALID, "did you mean 'link_gbps'");
    assert_fails(parse("{\"tiles\": 1.5}", &target), IPU_INVALID, "whole number");
    assert_fails(parse("{\"tiles\": 0}", &target), IPU_INVALID, "from 1 to");
    assert_fails(parse("{\"tiles\": \"4\"}", &target), IPU_INVALID, "must be a number");
    assert_fails(parse("{\"tiles\": 4,\n\n\"tiles\": 5}", &target), IPU_INVALID, "line 3");
    assert_fails(parse("{\"base\": \"mk3\"}", &target), IPU_INVALID, "mk1, mk2, bow, c600");
    assert_fails(parse("\xFF\xFE{", &target), IPU_INVALID, "UTF-16");
    assert_fails(parse("[]", &target), IPU_INVALID, "an object is expected");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_builtin_survives_its_own_text),
        cmocka_unit_test(a_file_changes_its_base_in_any_order_and_as_windows_saves_it),
        cmocka_unit_test(a_mistake_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
