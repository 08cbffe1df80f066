// Compiling, saving, loading and drawing a function survive the failure of any allocation.
#include <pthread.h>

#include "faults/allocator.h"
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
            !wf_save_compiled("function", compiled, NULL);
  if (ok) loaded = wf_load_compiled("function");
  ok = loaded && gives_the_mean(loaded);
  wf_compiled_free(compiled);
  wf_compiled_free(loaded);
  return ok ? WF_OK : wf_last_status() ? wf_last_status() : WF_VALUE_ERROR;
}

typedef struct trial {
  int64_t allocation;
  bool reached;
  wf_status status;
} trial;

// On a thread of its own, so that the thread's scope stack is freed too.
static void *run_trial(void *argument) {
  trial *run = argument;
  fail_allocation(run->allocation, false);
  run->status = round_trip();
  run->reached = stop_failing();
  return NULL;
}

static trial attempt(int64_t allocation) {
  trial run = {.allocation = allocation};
  pthread_t thread;
  assert_int_equal(pthread_create(&thread, NULL, run_trial, &run), 0);
  pthread_join(thread, NULL);
  wf_clear_caches();
  return run;
}

TEST(any_allocation_of_a_compiled_function_may_fail) {
  assert_int_equal(attempt(INT64_MAX).status, WF_OK);
  int64_t blocks = live_blocks();
  int errors = 0;
  for (int allocation = 0;; allocation++) {
    trial run = attempt(allocation);
    if (!run.reached) break;
    errors += run.status != WF_OK;
    if (run.status && run.status != WF_MEMORY_ERROR)
      fail_msg("allocation %d: kind %d", allocation, run.status);
    if (live_blocks() != blocks) fail_msg("allocation %d: a leak", allocation);
  }
  assert_true(errors > 100);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(any_allocation_of_a_compiled_function_may_fail),
  };
  return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
