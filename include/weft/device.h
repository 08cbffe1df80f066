// Devices and streams: where ops run.
//
// An op runs on the stream that was the thread's default when it was called. Arrays belong to no
// device: their data moves to wherever it is needed.
#ifndef WEFT_DEVICE_H
#define WEFT_DEVICE_H

#include <weft/error.h>

typedef enum wf_device_kind { WF_NO_DEVICE = 0, WF_CPU, WF_CUDA, WF_VULKAN } wf_device_kind;

typedef struct wf_device {
  wf_device_kind kind;
  int index;
} wf_device;

// A stream is a plain value and needs no freeing. Its evals run in the order they were asked for.
// CPU streams run side by side; the streams of one GPU share its queue.
typedef struct wf_stream {
  wf_device device;
  uint64_t id;
} wf_stream;

// How many devices of a kind can be used; 0 if their driver or libraries are absent.
WF_API int wf_device_count(wf_device_kind kind);

// Finds the device called "cpu", "cuda", "vulkan" or, for a second one, "cuda:1". If it cannot be
// used, the message says why. Vulkan lists the real GPUs or, with none, a device in software.
WF_API wf_status wf_find_device(const char *name, wf_device *device);

// What the device is, such as "NVIDIA H200" or "CPU (avx512, 8 threads)"; NULL if it is absent.
WF_API const char *wf_device_description(wf_device device);

// A new stream on `device`.
WF_API wf_status wf_new_stream(wf_device device, wf_stream *stream);

// This thread's default stream. It starts as a stream of the thread's own on the device named by
// WEFT_DEVICE, or else on the best one found. Its device's kind is WF_NO_DEVICE if that fails.
WF_API wf_stream wf_default_stream(void);

// Sends this thread's later ops to `stream`, or to the thread's own stream on `device`.
WF_API wf_status wf_set_default_stream(wf_stream stream);
WF_API wf_status wf_set_default_device(wf_device device);

// Waits for every eval that was started on `stream`. Their failures stay with their arrays.
WF_API wf_status wf_synchronize(wf_stream stream);

#endif
