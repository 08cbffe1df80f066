// The Vulkan back end's memory, queue and failures, on the first device. Kernels are the
// conformance table's job. Skipped where there is no device.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/backend.h"
#include "lavapipe.h"
#include "testing.h"

static wf_context *context;
static const wf_backend *const vulkan = &wf_vulkan_backend;

// A download waits for nothing, so an upload must first be followed by a run that has ended.
static void end_uploads(void) { assert_ok(WF_EVAL(wf_add(INTS(1, 2), INTS(3, 4)))); }

TEST(long_copies_keep_every_byte_at_odd_offsets) {
  enum { BYTES = (9 << 20) + 5, OFFSET = 3 };
  uint8_t *sent = malloc(BYTES), *back = calloc(BYTES, 1);
  for (size_t i = 0; i < BYTES; i++) sent[i] = (uint8_t)(i % 251);
  void *memory = NULL;
  assert_ok(vulkan->allocate(context, OFFSET + BYTES, &memory));
  assert_ok(vulkan->upload(context, (char *)memory + OFFSET, sent, BYTES));
  end_uploads();
  assert_ok(vulkan->download(context, back, (char *)memory + OFFSET + 1, BYTES - 1));
  assert_memory_equal(back, sent + 1, BYTES - 1);
  vulkan->deallocate(context, memory, OFFSET + BYTES);
  free(sent);
  free(back);
}

TEST(addresses_are_aligned_and_outlive_their_neighbours) {
  enum { COUNT = 60, BYTES = 256, LAST = BYTES - sizeof(int) };
  char *blocks[COUNT];
  for (int i = 0; i < COUNT; i++) {
    assert_ok(vulkan->allocate(context, BYTES, (void **)&blocks[i]));
    assert_int_equal((uintptr_t)blocks[i] % 256, 0);
    assert_ok(vulkan->upload(context, blocks[i] + LAST, &i, sizeof i));
  }
  end_uploads();
  for (int i = 0; i < COUNT; i++) {
    int which = i * 7 % COUNT, held = -1;
    assert_ok(vulkan->download(context, &held, blocks[which] + LAST, sizeof held));
    assert_int_equal(held, which);
    vulkan->deallocate(context, blocks[which], BYTES);
  }
}

TEST(too_large_an_allocation_is_a_memory_error) {
  void *memory = NULL;
  assert_fails(vulkan->allocate(context, SIZE_MAX / 2, &memory), WF_MEMORY_ERROR, "allocate");
}

// Adds (i, 2i) for each i up to 100 without waiting in between, so that memory is reused in flight.
static void *sum_in_flight(void *result) {
  WF_SCOPE;
  wf_set_default_device(context->device);
  wf_array total = wf_zeros(WF_SHAPE(2), WF_INT32);
  for (int32_t i = 1; i <= 100; i++) {
    total = wf_add(total, INTS(i, 2 * i));
    wf_async_eval(&total, 1);
  }
  wf_read(total, result, 2, WF_INT32);
  return NULL;
}

TEST(uploads_and_runs_stay_in_order_on_several_threads) {
  enum { THREADS = 3 };
  pthread_t threads[THREADS];
  int32_t totals[THREADS][2] = {0};
  for (int i = 0; i < THREADS; i++) {
    assert_int_equal(pthread_create(&threads[i], NULL, sum_in_flight, totals[i]), 0);
  }
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
  for (int i = 0; i < THREADS; i++) {
    assert_int_equal(totals[i][0], 5050);
    assert_int_equal(totals[i][1], 10100);
  }
}

static wf_array take_from_three(int32_t index) {
  wf_array taken = wf_take(FLOATS(10, 20, 30), INTS(index));
  wf_async_eval(&taken, 1);
  return taken;
}

TEST(each_run_has_its_own_fault) {
  wf_array first = take_from_three(7), good = take_from_three(1), last = take_from_three(9);
  assert_fails(WF_EVAL(last), WF_INDEX_ERROR, "index 9 is out of range for an axis of length 3");
  assert_values(good, 20);
  assert_fails(WF_EVAL(first), WF_INDEX_ERROR, "index 7 ");
}

static void a_software_device_compiles_nothing_in_the_background(void **state) {
  (void)state;
  if (!strstr(context->description, "llvmpipe")) skip();
  WF_SCOPE;
  wf_array fresh = wf_sum(wf_sin(wf_arange(0, 1 << 18, 1, WF_FLOAT32)));
  assert_ok(wf_async_eval(&fresh, 1));
  assert_true(wf_is_ready(fresh));
}

TEST(a_fault_on_one_device_stops_the_updates_on_both) {
  wf_array count = wf_retain(FLOATS(0)), total = wf_retain(FLOATS(0));
  for (int index = 2; index >= 1; index--) {
    wf_scope scope = wf_scope_open();
    wf_array table = wf_mul(FLOATS(1, 2), 10);
    assert_ok(wf_update(&count, wf_add(count, 1)) || wf_set_default_device((wf_device){WF_CPU, 0}));
    assert_ok(wf_update(&total, wf_add(total, wf_take(table, INTS(index)))));
    assert_ok(wf_set_default_device(context->device));
    wf_scope_close(&scope);
    assert_int_equal(WF_EVAL(count, total), index == 2 ? WF_INDEX_ERROR : WF_OK);
  }
  assert_values(wf_autorelease(count), 1);
  assert_values(wf_autorelease(total), 20);
}

TEST(a_child_of_fork_gets_a_device_error) {
  pid_t child = fork();
  if (child == 0) {
    void *memory = NULL;
    wf_device device;
    bool refused = wf_find_device("vulkan", &device) == WF_DEVICE_ERROR &&
                   vulkan->allocate(context, 256, &memory) == WF_DEVICE_ERROR;
    _exit(refused && strstr(wf_last_error(), "fork") ? 0 : 1);
  }
  int outcome = -1;
  assert_int_equal(waitpid(child, &outcome, 0), child);
  assert_int_equal(outcome, 0);
}

// lavapipe would end the loop over this window early. Another device may give the result.
TEST(a_loop_that_is_cut_short_gives_no_wrong_result) {
  enum { LENGTH = 70000 };
  static float values[LENGTH] = {[LENGTH - 1] = 1};
  wf_array x = wf_from_data(values, LENGTH, WF_FLOAT32, WF_SHAPE(1, LENGTH, 1));
  for (int run = 0; run < 3; run++) {
    wf_array greatest = wf_max_pool1d(x, .window = LENGTH);
    if (WF_EVAL(greatest) == WF_OK) {
      assert_values(greatest, 1);
    } else {
      assert_fails(wf_last_status(), WF_UNSUPPORTED_ERROR, "ended a kernel's loops early");
    }
    assert_values(wf_add(INTS(1, 2), INTS(3, 4)), 4, 6);
  }
}

// With a tile for each of lavapipe's units, only the limit on loops makes it split the depth.
TEST(a_deep_product_of_many_tiles_is_whole) {
  enum { BATCH = 8, SIDE = 48, DEPTH = 2816 };
  wf_array ones = wf_ones(WF_SHAPE(BATCH, SIDE, DEPTH), WF_FLOAT32);
  wf_array product = evaluated(wf_matmul(ones, wf_swapaxes(ones, 1, 2)));
  const float *sums = wf_data(product, WF_FLOAT32);
  for (int i = 0; i < BATCH * SIDE * SIDE; i++) assert_true(sums[i] == DEPTH);
}

int main(void) {
  wf_queue queue;
  if (wf_device_count(WF_VULKAN) == 0) {
    printf("skipped: %s\n", wf_last_error());
    return 77;
  }
  if (wf_set_default_device((wf_device){WF_VULKAN, 0}) || wf_current_queue(&queue)) {
    printf("%s\n", wf_last_error());
    return 1;
  }
  context = queue.context;
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(long_copies_keep_every_byte_at_odd_offsets),
      cmocka_unit_test(addresses_are_aligned_and_outlive_their_neighbours),
      cmocka_unit_test(too_large_an_allocation_is_a_memory_error),
      cmocka_unit_test(uploads_and_runs_stay_in_order_on_several_threads),
      cmocka_unit_test(each_run_has_its_own_fault),
      cmocka_unit_test(a_software_device_compiles_nothing_in_the_background),
      cmocka_unit_test(a_fault_on_one_device_stops_the_updates_on_both),
      cmocka_unit_test(a_loop_that_is_cut_short_gives_no_wrong_result),
      cmocka_unit_test(a_deep_product_of_many_tiles_is_whole),
      cmocka_unit_test(a_child_of_fork_gets_a_device_error),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
