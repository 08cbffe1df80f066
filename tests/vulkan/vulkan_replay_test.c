// What a run asks of the driver, the order of its commands, and the cutting of memory.
#include <stdlib.h>

#include "backend/vulkan/waves.h"
#include "open.h"

static struct { int dispatches, barriers, submits; } calls;

static void count_dispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
  calls.dispatches++;
  real.CmdDispatch(commands, x, y, z);
}

static void count_barrier(VkCommandBuffer commands, VkPipelineStageFlags from,
                          VkPipelineStageFlags to, VkDependencyFlags flags, uint32_t count,
                          const VkMemoryBarrier *barriers, uint32_t buffer_count,
                          const VkBufferMemoryBarrier *buffers, uint32_t image_count,
                          const VkImageMemoryBarrier *images) {
  calls.barriers += from == VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT && to == from;
  real.CmdPipelineBarrier(commands, from, to, flags, count, barriers, buffer_count, buffers,
                          image_count, images);
}

static VkResult count_submit(VkQueue queue, uint32_t count, const VkSubmitInfo *work,
                             VkFence fence) {
  calls.submits++;
  return real.QueueSubmit(queue, count, work, fence);
}

static void start_counting(void) {
  memset(&calls, 0, sizeof calls);
  wf_vk.CmdDispatch = count_dispatch;
  wf_vk.CmdPipelineBarrier = count_barrier;
  wf_vk.QueueSubmit = count_submit;
}

// Two steps, of which the second needs the first: sum(x) * factor, for each element of x.
static wf_array scaled_by_sum(wf_array x, float factor) {
  return wf_mul(wf_mul(x, factor), wf_sum(x));
}

TEST(a_replay_is_one_submit_whatever_its_addresses_and_scalars) {
  enum { WARM = 2, RUNS = 6 };
  wf_array results[RUNS];
  for (int i = 0; i < RUNS; i++) {
    if (i == WARM) start_counting();
    wf_scope scope = wf_scope_open();
    results[i] = wf_escape(scaled_by_sum(FLOATS(1, (float)i), (float)i + 2));
    wf_scope_close(&scope);
    assert_ok(WF_EVAL(results[i]));
  }
  assert_int_equal(calls.dispatches, 0);
  assert_int_equal(calls.submits, RUNS - WARM);
  for (int i = 0; i < RUNS; i++)
    assert_values(results[i], (i + 2) * (1 + i), i * (i + 2) * (1 + i));
}

TEST(only_steps_that_conflict_have_a_barrier_between_them) {
  wf_array first = scaled_by_sum(FLOATS(1, 2), 2), second = scaled_by_sum(FLOATS(1, 2, 3), 3);
  wf_array third = scaled_by_sum(FLOATS(1, 1, 1, 1, 1), 5);
  start_counting();
  assert_ok(WF_EVAL(first, second, third));
  assert_int_equal(calls.dispatches, 6);
  assert_in_range(calls.barriers, 1, 3);  // the sums may take turns in one part of the arena
  assert_values(first, 6, 12);
  assert_values(second, 18, 36, 54);
  assert_values(third, 25, 25, 25, 25, 25);
}

static VkSemaphore gate;

static VkResult submit_behind_gate(VkQueue queue, uint32_t count, const VkSubmitInfo *work,
                                   VkFence fence) {
  VkSubmitInfo gated = *work;
  VkTimelineSemaphoreSubmitInfo values = *(const VkTimelineSemaphoreSubmitInfo *)work->pNext;
  values.waitSemaphoreValueCount = gated.waitSemaphoreCount = 1;
  values.pWaitSemaphoreValues = &(uint64_t){1};
  gated.pNext = &values;
  gated.pWaitSemaphores = &gate;
  gated.pWaitDstStageMask = &(VkPipelineStageFlags){VK_PIPELINE_STAGE_ALL_COMMANDS_BIT};
  return real.QueueSubmit(queue, count, &gated, fence);
}

TEST(a_read_does_not_wait_for_runs_in_flight_and_each_has_its_own_arguments) {
  wf_vulkan_queue spare = {0};
  assert_int_equal(wf_vulkan_start_queue(device, &spare, device->work.family), VK_SUCCESS);
  gate = spare.timeline;
  wf_array done = evaluated(scaled_by_sum(FLOATS(1, 2), 2)), later[5];
  wf_vk.QueueSubmit = submit_behind_gate;
  for (int i = 0; i < 5; i++) {
    later[i] = scaled_by_sum(FLOATS(1, (float)i), (float)i + 2);
    assert_ok(wf_async_eval(&later[i], 1));
  }
  wf_vk = real;
  // With one queue and no mapped memory, a read has to take its turn.
  if (!device->adapter->never_maps || device->reads.handle != device->work.handle) {
    assert_values(done, 6, 12);
  }
  assert_false(wf_is_ready(later[0]));
  const VkSemaphoreSignalInfo open = {VK_STRUCTURE_TYPE_SEMAPHORE_SIGNAL_INFO, NULL, gate, 1};
  ((PFN_vkSignalSemaphore)wf_vulkan_find_function("vkSignalSemaphore"))(device->handle, &open);
  for (int i = 0; i < 5; i++) assert_values(later[i], (i + 2) * (1 + i), i * (i + 2) * (1 + i));
}

static uint32_t draw(uint32_t bound) {
  static uint64_t state = 1;
  state = state * 6364136223846793005U + 1442695040888963407U;
  return (uint32_t)(state >> 33) % bound;
}

// Each command reads one cell and writes another. A few of them move in each run.
TEST(waves_keep_the_order_of_every_pair_that_conflicts) {
  enum { COUNT = 4 * WF_WAVE_REACH, CELLS = 150, READ = 0, WRITTEN = 1 };
  wf_access accesses[] = {{READ, false, 0, 1}, {WRITTEN, true, 0, 1}};
  static wf_command commands[COUNT];
  uint64_t cells[COUNT][2];
  uint32_t waves[COUNT] = {0}, places[COUNT], order[COUNT];
  for (int run = 0; run < 40; run++) {
    for (int i = 0; i < COUNT; i++) {
      commands[i] = (wf_command){.words = cells[i], .access_count = 2, .accesses = accesses};
      commands[i].moved = run == 0 || draw(40) == 0;
      for (int j = 0; commands[i].moved && j < 2; j++) cells[i][j] = draw(CELLS);
    }
    wf_settle_waves(commands, COUNT, waves);
    for (int i = 0; i < COUNT; i++) {
      for (int j = 0; j < i; j++) {
        bool conflict = cells[i][WRITTEN] == cells[j][WRITTEN] ||
                        cells[i][WRITTEN] == cells[j][READ] || cells[i][READ] == cells[j][WRITTEN];
        if (conflict) assert_true(waves[j] < waves[i]);
      }
      commands[i].moved = true;
    }
    assert_false(wf_settle_waves(commands, COUNT, waves));
    wf_sort_by_wave(waves, COUNT, places, order);
    for (int i = 1; i < COUNT; i++) {
      uint32_t before = waves[order[i - 1]], after = waves[order[i]];
      assert_true(before < after || (before == after && order[i - 1] < order[i]));
    }
    assert_true(waves[order[COUNT - 1]] < COUNT / 3);
  }
}

TEST(spans_never_overlap_and_share_few_allocations_that_all_come_back) {
  enum { COUNT = 300 };
  static wf_vulkan_span spans[COUNT];
  size_t blocks = device->memory.blocks.count;
  for (int turn = 0; turn < 10 * COUNT; turn++) {
    wf_vulkan_span *span = &spans[draw(COUNT)];
    wf_vulkan_free_span(device, span);
    size_t bytes = 1 + draw(1 << draw(20));
    assert_ok(wf_vulkan_take_span(device, WF_VULKAN_ARRAYS, bytes, span));
    assert_true(span->size >= bytes && span->address % 256 == 0);
    for (const wf_vulkan_span *other = spans; other < spans + COUNT; other++) {
      assert_true(other == span || other->address + other->size <= span->address ||
                  span->address + span->size <= other->address);
    }
  }
  assert_true(device->memory.blocks.count <= blocks + 5);
  for (int i = 0; i < COUNT; i++) wf_vulkan_free_span(device, &spans[i]);
  assert_int_equal(device->memory.blocks.count, blocks);
}

int main(void) {
  int status = open_device();
  if (status) return status;
  const struct CMUnitTest tests[] = {
      WITH_DRIVER(a_replay_is_one_submit_whatever_its_addresses_and_scalars),
      WITH_DRIVER(only_steps_that_conflict_have_a_barrier_between_them),
      WITH_DRIVER(a_read_does_not_wait_for_runs_in_flight_and_each_has_its_own_arguments),
      cmocka_unit_test(waves_keep_the_order_of_every_pair_that_conflicts),
      cmocka_unit_test(spans_never_overlap_and_share_few_allocations_that_all_come_back),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
