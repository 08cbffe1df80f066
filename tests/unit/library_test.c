// Loading a shared library at run time, and what is said when that fails.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "base/library.h"
#include "core/once.h"

typedef struct functions {
  double (*root)(double);
} functions;

static wf_status load(const char *const *files, const char *const *folders, const char *name,
                      functions *table) {
  const wf_symbol symbol = {name, offsetof(functions, root)};
  const wf_library library = {.title = "the maths",
                              .remedy = "install 100%s of it",
                              .files = files,
                              .folders = folders,
                              .symbols = &symbol,
                              .symbol_count = 1};
  return wf_library_load(&library, table);
}

static const char *const absent_then_libm[] = {"libweft-absent.so.1", "libm.so.6", NULL};

static void the_first_file_that_exists_fills_the_table(void **state) {
  (void)state;
  functions table = {0};
  assert_int_equal(load(absent_then_libm, NULL, "sqrt", &table), WF_OK);
  assert_true(table.root(49) == 7);
}

static void an_absent_library_is_named_with_its_remedy(void **state) {
  (void)state;
  functions table = {0};
  const char *const files[] = {"libweft-absent.so.1", NULL}, *const folders[] = {"/absent", NULL};
  assert_int_equal(load(files, folders, "sqrt", &table), WF_DEVICE_ERROR);
  assert_non_null(strstr(wf_last_error(), "the maths (libweft-absent.so.1"));
  assert_non_null(strstr(wf_last_error(), "install 100%s of it"));
}

static void a_missing_symbol_is_named(void **state) {
  (void)state;
  functions table = {0};
  assert_int_equal(load(absent_then_libm, NULL, "square_root", &table), WF_DEVICE_ERROR);
  assert_non_null(strstr(wf_last_error(), "libm.so.6 has no square_root"));
}

static int tries;

static wf_status load_absent(void) {
  tries++;
  return load((const char *const[]){"libweft-absent.so.1", NULL}, NULL, "sqrt", &(functions){0});
}

static wf_once absent = WF_ONCE_INIT;

static wf_status do_without(void) {
  tries++;
  wf_run_once(&absent, load_absent);
  return WF_OK;
}

static void a_load_is_tried_once_and_its_failure_kept(void **state) {
  (void)state;
  wf_once outer = WF_ONCE_INIT;
  for (int round = 0; round < 2; round++) {
    wf_fail(WF_VALUE_ERROR, "earlier");
    assert_int_equal(wf_run_once(&outer, do_without), WF_OK);
    assert_false(wf_try_once(&absent, load_absent));
    assert_string_equal(wf_last_error(), "earlier");
    assert_int_equal(wf_run_once(&absent, load_absent), WF_DEVICE_ERROR);
    assert_non_null(strstr(wf_last_error(), "install 100%s of it"));
  }
  assert_int_equal(tries, 2);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_first_file_that_exists_fills_the_table),
      cmocka_unit_test(an_absent_library_is_named_with_its_remedy),
      cmocka_unit_test(a_missing_symbol_is_named),
      cmocka_unit_test(a_load_is_tried_once_and_its_failure_kept),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
