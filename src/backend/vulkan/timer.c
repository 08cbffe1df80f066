// The timestamp queries of a timed run.
#include "backend/vulkan/timer.h"

#include <stdlib.h>

struct wf_vulkan_timer {
  wf_timed_run *run;
  VkQueryPool pool;
  uint32_t count, written;
  uint64_t ticks[];  // the start of each step, and the end of the last
};

void wf_vulkan_start_timer(const wf_context *context, wf_vulkan_batch *batch, const wf_step *steps,
                           size_t count) {
  const wf_vulkan_device *device = context->state;
  if (!device->adapter->timestamp_bits) return;
  wf_timed_run *run = wf_profile_begin_run(context, steps, count);
  wf_vulkan_timer *timer = run ? calloc(1, sizeof *timer + (count + 1) * sizeof(uint64_t)) : NULL;
  const VkQueryPoolCreateInfo info = {.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                      .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                      .queryCount = (uint32_t)count + 1};
  if (!timer || wf_vk.CreateQueryPool(device->handle, &info, NULL, &timer->pool) != VK_SUCCESS) {
    wf_profile_end_run(run, false);
    free(timer);
    return;
  }
  timer->run = run;
  timer->count = info.queryCount;
  wf_vk.CmdResetQueryPool(batch->commands, timer->pool, 0, timer->count);
  batch->timer = timer;
}

void wf_vulkan_reach_step(wf_vulkan_batch *batch, size_t step) {
  wf_vulkan_timer *timer = batch->timer;
  while (timer && timer->written <= step) {
    wf_vk.CmdWriteTimestamp(batch->commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, timer->pool,
                            timer->written++);
  }
}

void wf_vulkan_end_timer(const wf_vulkan_device *device, wf_vulkan_batch *batch, bool has_ended) {
  wf_vulkan_timer *timer = batch->timer;
  if (!timer) return;
  batch->timer = NULL;
  bool was_timed = has_ended && wf_vk.GetQueryPoolResults(
                                    device->handle, timer->pool, 0, timer->count,
                                    timer->count * sizeof(uint64_t), timer->ticks, sizeof(uint64_t),
                                    VK_QUERY_RESULT_64_BIT) == VK_SUCCESS;
  uint64_t mask = UINT64_MAX >> (64 - device->adapter->timestamp_bits);
  double period = device->adapter->properties.limits.timestampPeriod;
  for (uint32_t i = 0; was_timed && i + 1 < timer->count; i++) {
    uint64_t ticks = (timer->ticks[i + 1] - timer->ticks[i]) & mask;
    wf_timed_run_durations(timer->run)[i] = (int64_t)((double)ticks * period);
  }
  wf_profile_end_run(timer->run, was_timed);
  wf_vk.DestroyQueryPool(device->handle, timer->pool, NULL);
  free(timer);
}
