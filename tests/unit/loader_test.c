// Batches that a loader makes on a thread of its own.
#include <stdatomic.h>

#include "unit/expect.h"

// Gives the examples' numbers and a random draw. It fails once, at example `*faulty`.
static wf_status load(const int64_t *examples, size_t count, wf_array *batch, void *faulty) {
  if (faulty && examples[0] == atomic_load((atomic_int *)faulty)) {
    atomic_store((atomic_int *)faulty, -1);
    return wf_fail(WF_IO_ERROR, "the disk hiccupped");
  }
  batch[0] = wf_from_data(examples, count, WF_INT64, WF_SHAPE((int64_t)count));
  batch[1] = wf_random_uniform(0, 1, WF_SHAPE(4));
  return WF_OK;
}

TEST(a_loader_gets_the_order_that_arrays_have) {
  wf_array numbers = wf_arange(0, 7, 1, WF_INT64);
  for (int shuffle = 0; shuffle < 2; shuffle++) {
    wf_batches *held = wf_batches_new(&numbers, 1, 3, .shuffle = shuffle, .seed = 5);
    wf_batches *loaded = wf_batches_from_loader(load, NULL, 7, 2, 3, .shuffle = shuffle, .seed = 5,
                                                .prefetch = 1 + 3 * shuffle);
    for (int i = 0; i < 10; i++) {
      wf_array expected, batch[2];
      assert_ok(wf_batches_next(held, &expected));
      assert_ok(wf_batches_next(loaded, batch));
      expect_same(batch[0], expected);
    }
    wf_batches_free(held);
    wf_batches_free(loaded);
  }
}

TEST(seeking_repeats_a_batch_with_its_random_numbers) {
  wf_batches *batches = wf_batches_from_loader(load, NULL, 7, 2, 3, .shuffle = true);
  wf_array seen[5][2], again[2];
  for (int i = 0; i < 5; i++) assert_ok(wf_batches_next(batches, seen[i]));
  assert_false(wf_are_equal(seen[3][1], seen[4][1]));
  assert_ok(wf_batches_seek(batches, 4) || wf_batches_next(batches, again));
  expect_same(again[0], seen[4][0]);
  expect_same(again[1], seen[4][1]);
  assert_fails(wf_batches_seek(batches, -1), WF_VALUE_ERROR, "no position -1");
  wf_batches_free(batches);
}

TEST(a_loaders_failure_comes_in_its_turn_and_loses_no_batch) {
  atomic_int faulty = 2;
  wf_batches *batches = wf_batches_from_loader(load, &faulty, 4, 2, 1, .prefetch = 8);
  wf_array batch[2];
  assert_ok(wf_batches_next(batches, batch));
  assert_ok(wf_batches_next(batches, batch));
  assert_fails(wf_batches_next(batches, batch), WF_IO_ERROR, "batch 2: the disk hiccupped");
  assert_true(wf_failed(batch[1]));
  assert_ok(wf_batches_next(batches, batch));
  assert_values(batch[0], 2);
  wf_batches_free(batches);

  wf_array three[3];
  batches = wf_batches_from_loader(load, NULL, 4, 3, 1);
  assert_fails(wf_batches_next(batches, three), WF_VALUE_ERROR, "did not set array 2");
  wf_batches_free(batches);
  assert_null(wf_batches_from_loader(load, NULL, -4, 2, 1));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_loader_gets_the_order_that_arrays_have),
      cmocka_unit_test(seeking_repeats_a_batch_with_its_random_numbers),
      cmocka_unit_test(a_loaders_failure_comes_in_its_turn_and_loses_no_batch),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
