// The figures and limits of each device's memory.
#include "base/result.h"
#include "core/allocator.h"
#include "core/lock.h"
#include "core/spare_nodes.h"
#include "core/statistics.h"
#include "plan/plan.h"
#include "runtime/devices.h"

wf_status wf_get_memory_usage(wf_device device, wf_memory_usage *usage) {
  wf_context *context;
  if (wf_open_device(device, &context)) return wf_last_status();
  wf_lock_allocators();
  wf_copy_result(usage, &context->allocator->usage, sizeof *usage);
  wf_unlock_allocators();
  return WF_OK;
}

static wf_status set_limit(const char *op, wf_device device, bool of_cache, int64_t bytes) {
  wf_context *context;
  if (bytes < 0) return wf_fail(WF_VALUE_ERROR, "[%s] the limit is negative", op);
  if (wf_open_device(device, &context)) return wf_last_status();
  wf_memory_usage *usage = &context->allocator->usage;
  wf_lock_allocators();
  *(of_cache ? &usage->cache_limit : &usage->limit) = bytes;
  int64_t room = of_cache ? bytes : bytes - usage->active;
  wf_unlock_allocators();
  wf_trim_cache(context, room);
  return WF_OK;
}

wf_status wf_set_memory_limit(wf_device device, int64_t bytes) {
  return set_limit("set_memory_limit", device, false, bytes);
}

wf_status wf_set_cache_limit(wf_device device, int64_t bytes) {
  return set_limit("set_cache_limit", device, true, bytes);
}

wf_status wf_reset_peak_memory(wf_device device) {
  wf_context *context;
  if (wf_open_device(device, &context)) return wf_last_status();
  wf_lock_allocators();
  context->allocator->usage.peak = context->allocator->usage.active;
  wf_unlock_allocators();
  return WF_OK;
}

static void empty_cache(wf_context *context) { wf_trim_cache(context, 0); }

void wf_free_cached_memory(void) { wf_each_context(empty_cache); }

void wf_clear_caches(void) {
  wf_lock_graph();
  wf_forget_plans();
  wf_unlock_graph();
  wf_free_cached_memory();
  wf_free_spare_nodes();
}
