// Compiling, saving, loading and drawing a function survive the failure of any allocation.

#include "faults/trials.h"
#include "unit/scratch.h"

// It takes few lengths, which keeps the search for them short.
static void function(const wf_array *x, wf_array *y, void *context) {
  (void)context;
  wf_array noise = wf_random_bits(WF_SHAPE(1));
  y[0] = wf_dim(x[0], 0) > 3 ? wf_error_array(WF_VALUE_ERROR, "too long")
                             : wf_add(wf_mean(x[0]), wf_mul(noise, FLOATS(0)));
}

static bool gives_the_mean(wf_compiled *compiled) {
  wf_array y;
  wf_compiled_call(compiled, WF_ARRAYS(FLOATS(1, 2, 6)), &y, 1);
  char *picture = wf_format_graph(&y, 1);
  bool is_right = picture && wf_item(y) == 3;
  free(picture);
  return is_right;
}

static wf_status round_trip(void) {
  wf_compiled *compiled = wf_compile(function, NULL), *loaded = NULL;
  bool ok = compiled && gives_the_mean(compiled) &&
            !wf_compiled_add_signature(compiled, WF_ARRAYS(FLOATS(1, 2)), 1,
                                       .names = (const char *[]){"x"}, .shapeless = true) &&
            !wf_compiled_save(compiled, "function", NULL);
  if (ok) loaded = wf_compiled_load("function");
  ok = loaded && gives_the_mean(loaded);
  wf_compiled_free(compiled);
  wf_compiled_free(loaded);
  return ok ? WF_OK : wf_last_status() ? wf_last_status() : WF_VALUE_ERROR;
}

TEST(any_allocation_of_a_compiled_function_may_fail) {
  assert_true(fail_each_allocation_of(round_trip) > 100);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(any_allocation_of_a_compiled_function_may_fail),
  };
  return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
