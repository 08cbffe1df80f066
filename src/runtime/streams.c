// Streams, and each thread's default one.
#include <stdlib.h>

#include "backend/vulkan/choice.h"
#include "core/error.h"
#include "core/job.h"
#include "runtime/devices.h"

static _Atomic uint64_t last_stream;
static _Thread_local uint64_t own_stream;
static _Thread_local wf_queue current;

// WEFT_DEVICE, or else the best device that opens: CUDA, a real GPU through Vulkan, or the CPU.
static wf_status find_default_device(wf_device *device) {
  const char *name = getenv("WEFT_DEVICE");
  if (name && *name) {
    wf_status status = wf_find_device(name, device);
    return status ? wf_fail(status, "%s (asked for by WEFT_DEVICE)", wf_last_error()) : WF_OK;
  }
  // An absent GPU is no failure of the caller's, so it must not replace the thread's latest one.
  wf_saved_failure saved;
  wf_save_failure(&saved);
  bool has_gpu = wf_find_device("cuda", device) == WF_OK ||
                 (wf_vulkan_has_gpu() && wf_find_device("vulkan", device) == WF_OK);
  wf_restore_failure(&saved);
  return has_gpu ? WF_OK : wf_find_device("cpu", device);
}

wf_status wf_current_queue(wf_queue *queue) {
  if (!current.context) {
    wf_device device = {0};
    if (find_default_device(&device) || wf_set_default_device(device)) return wf_last_status();
  }
  *queue = (wf_queue){wf_usable_context(current.context), current.stream};
  return WF_OK;
}

wf_queue wf_swap_queue(wf_queue queue) {
  wf_queue earlier = current;
  current = queue;
  return earlier;
}

wf_stream wf_default_stream(void) {
  wf_queue queue = {0};
  return wf_current_queue(&queue) ? (wf_stream){0}
                                  : (wf_stream){queue.context->device, queue.stream};
}

wf_status wf_new_stream(wf_device device, wf_stream *stream) {
  wf_context *context;
  if (!stream) return wf_fail(WF_VALUE_ERROR, "[new_stream] the stream is NULL");
  wf_status status = wf_open_device(device, &context);
  if (!status) *stream = (wf_stream){device, ++last_stream};
  return status;
}

wf_status wf_resolve_stream(wf_stream stream, wf_queue *queue) {
  if (stream.id == 0 || stream.id > last_stream) {
    return wf_fail(WF_VALUE_ERROR, "[stream] this stream was not made by wf_new_stream");
  }
  queue->stream = stream.id;
  return wf_open_device(stream.device, &queue->context);
}

wf_status wf_set_default_stream(wf_stream stream) {
  wf_queue queue = {0};
  wf_status status = wf_resolve_stream(stream, &queue);
  if (!status) current = queue;
  return status;
}

wf_status wf_set_default_device(wf_device device) {
  if (!own_stream) own_stream = ++last_stream;
  return wf_set_default_stream((wf_stream){device, own_stream});
}

wf_status wf_synchronize(wf_stream stream) {
  wf_queue queue = {0};
  wf_status status = wf_resolve_stream(stream, &queue);
  if (!status) wf_timeline_wait_for_stream(queue);
  return status;
}
