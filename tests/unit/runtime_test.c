// Evaluation: failures while running, state updates, streams, threads and fork.
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "unit/testing.h"

TEST(a_bad_index_spoils_only_what_depends_on_it) {
  wf_array x = FLOATS(1, 2, 3, 4, 5);
  wf_array bad = wf_sum(wf_take(x, INTS(0, 5))), good = wf_sum(wf_take(x, INTS(0, -1)));
  assert_false(wf_failed(bad));
  assert_fails(WF_EVAL(good, bad), WF_INDEX_ERROR,
               "index 5 is out of range for an axis of length 5");
  assert_int_equal(wf_error_kind(bad), WF_INDEX_ERROR);
  assert_true(wf_item(good) == 6);
}

TEST(a_failure_reaches_later_evals_that_did_not_wait_for_it) {
  wf_array taken = wf_take(FLOATS(1, 2), INTS(-3)), other = wf_neg(FLOATS(1));
  assert_ok(wf_async_eval(WF_ARRAYS(taken, other)));
  wf_array spoiled = wf_add(taken, 1), whole = wf_add(other, 1);
  assert_ok(wf_async_eval(WF_ARRAYS(spoiled, whole)));
  assert_fails(WF_EVAL(wf_reshape(spoiled, WF_SHAPE(1, 1))), WF_INDEX_ERROR, "index -3");
  assert_values(whole, 0);
}

// Adds table[index] to `sum` and 1 to `count`, and evaluates both, with the lookup first or not.
static wf_status accumulate(wf_array *sum, wf_array *count, int32_t index, bool look_up_first) {
  wf_scope scope = wf_scope_open();
  wf_array value = wf_take(FLOATS(10, 20), INTS(index));
  if (look_up_first) wf_async_eval(&value, 1);
  wf_update(count, wf_add(*count, 1));
  wf_update(sum, wf_add(*sum, value));
  wf_scope_close(&scope);
  return WF_EVAL(*count, *sum);
}

TEST(all_state_keeps_its_value_through_a_bad_step) {
  for (int look_up_first = 0; look_up_first < 2; look_up_first++) {
    wf_array sum = wf_retain(FLOATS(0)), count = wf_retain(FLOATS(0));
    assert_ok(accumulate(&sum, &count, 0, look_up_first));
    int64_t in_place = statistics().in_place;
    assert_fails(accumulate(&sum, &count, 2, look_up_first), WF_INDEX_ERROR, "index 2");
    assert_true(statistics().in_place - in_place >= 2);
    assert_ok(accumulate(&sum, &count, 1, look_up_first));
    assert_values(wf_autorelease(sum), 30);
    assert_values(wf_autorelease(count), 2);
  }
}

TEST(each_of_many_lookups_fails_alone) {
  wf_array results[31];
  for (int i = 0; i < 31; i++) results[i] = wf_take(FLOATS(1, 2), INTS(i ? 1 : 2));
  assert_int_equal(wf_eval(results, 31), WF_INDEX_ERROR);
  for (int i = 0; i < 31; i++) assert_int_equal(wf_failed(results[i]), i == 0);
}

TEST(running_out_of_memory_is_an_error_and_the_next_call_works) {
  wf_device device = wf_default_stream().device;
  wf_memory_usage usage = {.size = sizeof usage};
  assert_ok(wf_get_memory_usage(device, &usage));
  wf_array large = wf_ones(WF_SHAPE(1 << 22), WF_FLOAT32), state = wf_retain(FLOATS(7));
  assert_ok(wf_update(&state, wf_add(state, wf_sum(large))));
  assert_ok(wf_set_memory_limit(device, usage.active + (8 << 20)));
  wf_status status = WF_EVAL(large, state);
  double small = wf_item(wf_sum(FLOATS(1, 2)));
  assert_ok(wf_set_memory_limit(device, usage.limit));
  assert_fails(status, WF_MEMORY_ERROR, "16777216 bytes are needed");
  assert_true(small == 3);
  assert_true(wf_undo_update(&state));
  assert_values(wf_autorelease(state), 7);
  assert_true(wf_item(wf_sum(large)) == 1 << 22);
  assert_int_equal(WF_EVAL(wf_ones(WF_SHAPE(1 << 30, 1 << 29), WF_FLOAT32)), WF_MEMORY_ERROR);
}

TEST(async_evals_on_two_streams_feed_each_other) {
  wf_stream streams[2], original = wf_default_stream();
  assert_ok(wf_new_stream(original.device, &streams[0]));
  assert_ok(wf_new_stream((wf_device){WF_CPU, 0}, &streams[1]));
  wf_array state = wf_retain(wf_zeros(WF_SHAPE(1000), WF_INT32));
  for (int i = 0; i < 200; i++) {
    assert_ok(wf_set_default_stream(streams[i / 3 % 2]));
    wf_scope scope = wf_scope_open();
    assert_ok(wf_update(&state, wf_add(state, i)));
    wf_scope_close(&scope);
    if (i % 5 != 3) assert_ok(wf_async_eval(&state, 1));
  }
  assert_ok(wf_set_default_stream(original));
  assert_ok(wf_synchronize(streams[0]) || wf_synchronize(streams[1]));
  assert_true(wf_is_ready(state));
  assert_true(wf_item(wf_sum(wf_autorelease(state))) == 1000.0 * 199 * 100);
}

enum { THREADS = 8, ROUNDS = 40 };

typedef struct worker {
  pthread_t thread;
  const wf_array *shared;
  int number, mistakes;
} worker;

static wf_array scaled_total(const wf_array *inputs, void *shared) {
  return wf_sum(wf_mul(*(wf_array *)shared, inputs[0]));
}

static void *share(void *argument) {
  worker *self = argument;
  for (int round = 0; round < ROUNDS; round++) {
    WF_SCOPE;
    wf_array shared = wf_autorelease(self->shared[round]), gradient;
    wf_array scale = wf_scalar(self->number, WF_FLOAT32);
    wf_array total = wf_value_and_grad(scaled_total, &shared, &scale, 1, &gradient);
    if (round % 3 == 0) wf_async_eval(self->number % 2 ? &shared : &total, 1);
    self->mistakes += wf_item(total) != 32.0 * 32 * 32 * round * self->number;
    self->mistakes += wf_item(gradient) != 32.0 * 32 * 32 * round;
  }
  return NULL;
}

TEST(threads_evaluate_and_release_the_same_lazy_arrays) {
  wf_array shared[ROUNDS];
  for (int round = 0; round < ROUNDS; round++) {
    WF_SCOPE;
    wf_array ones = wf_ones(WF_SHAPE(32, 32), WF_FLOAT32);
    shared[round] = wf_mul(wf_matmul(ones, ones), round);
    for (int i = 0; i < THREADS; i++) wf_retain(shared[round]);
  }
  worker workers[THREADS];
  for (int i = 0; i < THREADS; i++) {
    workers[i] = (worker){.shared = shared, .number = i};
    assert_int_equal(pthread_create(&workers[i].thread, NULL, share, &workers[i]), 0);
  }
  for (int i = 0; i < THREADS; i++) {
    pthread_join(workers[i].thread, NULL);
    assert_int_equal(workers[i].mistakes, 0);
  }
}

TEST(a_child_of_fork_computes_on_the_cpu) {
#if defined(__SANITIZE_THREAD__)
  skip();  // ThreadSanitizer cannot follow a child that starts threads
#endif
  wf_stream original = wf_default_stream();
  wf_array lazy = wf_sum(wf_ones(WF_SHAPE(1 << 20), WF_FLOAT32));
  assert_ok(wf_set_default_device((wf_device){WF_CPU, 0}));
  wf_array pending = wf_exp(wf_zeros(WF_SHAPE(1 << 20), WF_FLOAT32));
  assert_ok(wf_async_eval(&pending, 1));
  assert_ok(wf_set_default_stream(original));
  pid_t child = fork();
  if (child == 0) {
    alarm(60);
    wf_array total = wf_add(wf_sum(pending), lazy);
    _exit(wf_async_eval(&total, 1) || wf_item(total) != 1 << 21);
  }
  int status = -1;
  assert_int_equal(waitpid(child, &status, 0), child);
  assert_int_equal(status, 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_bad_index_spoils_only_what_depends_on_it),
      cmocka_unit_test(a_failure_reaches_later_evals_that_did_not_wait_for_it),
      cmocka_unit_test(all_state_keeps_its_value_through_a_bad_step),
      cmocka_unit_test(each_of_many_lookups_fails_alone),
      cmocka_unit_test(running_out_of_memory_is_an_error_and_the_next_call_works),
      cmocka_unit_test(async_evals_on_two_streams_feed_each_other),
      cmocka_unit_test(threads_evaluate_and_release_the_same_lazy_arrays),
      cmocka_unit_test(a_child_of_fork_computes_on_the_cpu),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
