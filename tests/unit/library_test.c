// Loading a shared library at run time, and what is said when that fails.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "base/library.h"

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

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_first_file_that_exists_fills_the_table),
      cmocka_unit_test(an_absent_library_is_named_with_its_remedy),
      cmocka_unit_test(a_missing_symbol_is_named),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
