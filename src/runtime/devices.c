// Finding and opening devices, and keeping them usable across fork.
#include "runtime/devices.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/launcher.h"
#include "base/util.h"
#include "core/allocator.h"
#include "core/error.h"
#include "core/job.h"
#include "core/lock.h"
#include "core/profile.h"
#include "runtime/profiler.h"

static const wf_backend *const backends[] = {
    [WF_CPU] = &wf_cpu_backend,
    [WF_CUDA] = &wf_cuda_backend,
    [WF_VULKAN] = &wf_vulkan_backend,
};

typedef struct open_device {
  wf_context context;
  wf_allocator allocator;
  wf_timeline timeline;
  struct open_device *next;
} open_device;

// The host's memory can be used even if its back end does not open, as with a bad WEFT_ISA.
static open_device host = {.context = {.backend = &wf_cpu_backend, .device = {WF_CPU, 0}}};
static wf_array host_failure;

static _Atomic(open_device *) devices = &host;  // only ever grows
static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;
static bool forked;

void wf_each_context(void (*visit)(wf_context *context)) {
  wf_host_context();
  for (open_device *device = devices; device; device = device->next) visit(&device->context);
}

// A child gets no threads but the forking one, so no lock may be held and no CPU job under way.
static void before_fork(void) {
  wf_lock_graph();
  wf_timeline_drain(&host.context, 0);
  pthread_mutex_lock(&opening);
  wf_lock_allocators();
  wf_lock_profile();
}

static void after_fork(void) {
  wf_unlock_profile();
  wf_unlock_allocators();
  pthread_mutex_unlock(&opening);
  wf_unlock_graph();
}

static void after_fork_in_child(void) {
  forked = devices != &host;
  for (open_device *device = devices; device; device = device->next) {
    wf_timeline_init(&device->context, &device->timeline);
  }
  after_fork();
}

static void open_host(void) {
  wf_status status = wf_cpu_backend.open(&host.context);
  if (status) host_failure = wf_new_error(status, wf_last_error());
  wf_allocator_init(&host.context, &host.allocator);
  wf_timeline_init(&host.context, &host.timeline);
  pthread_atfork(before_fork, after_fork, after_fork_in_child);
  wf_profile_as_asked();
}

wf_context *wf_host_context(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, open_host);
  return &host.context;
}

wf_context *wf_usable_context(wf_context *context) {
  return context && !forked ? context : wf_host_context();
}

static const wf_backend *backend_of(wf_device_kind kind) {
  return (size_t)kind < WF_COUNT_OF(backends) ? backends[kind] : NULL;
}

static wf_context *find_open(wf_device wanted) {
  for (open_device *device = devices; device; device = device->next) {
    wf_device open = device->context.device;
    if (open.kind == wanted.kind && open.index == wanted.index) return &device->context;
  }
  return NULL;
}

static wf_status open_new(const wf_backend *backend, wf_device wanted) {
  int count = 0;
  wf_status status = backend->count_devices(&count);
  if (status) return status;
  if (wanted.index < 0 || wanted.index >= count) {
    return wf_fail(WF_DEVICE_ERROR, "[device] there is no %s:%d; this machine has %d",
                   backend->name, wanted.index, count);
  }
  open_device *device = calloc(1, sizeof *device);
  if (!device) return wf_out_of_memory();
  device->context = (wf_context){.backend = backend, .device = wanted};
  status = backend->open(&device->context);
  if (status) {
    free(device);
    return status;
  }
  wf_allocator_init(&device->context, &device->allocator);
  wf_timeline_init(&device->context, &device->timeline);
  device->next = devices;
  devices = device;
  wf_profile_as_asked();
  return WF_OK;
}

wf_status wf_open_device(wf_device device, wf_context **context) {
  const wf_backend *backend = backend_of(device.kind);
  if (!backend)
    return wf_fail(WF_DEVICE_ERROR, "[device] %d is no kind of device", (int)device.kind);
  wf_host_context();
  if (host_failure) return wf_check(host_failure);
  if (forked && device.kind != WF_CPU) {
    return wf_fail(WF_DEVICE_ERROR, "[device] a child of fork cannot use %s", backend->name);
  }
  wf_status status = WF_OK;
  if (!find_open(device)) {
    pthread_mutex_lock(&opening);
    if (!find_open(device)) status = open_new(backend, device);
    pthread_mutex_unlock(&opening);
  }
  *context = find_open(device);
  return status;
}

int wf_device_count(wf_device_kind kind) {
  const wf_backend *backend = backend_of(kind);
  int count = 0;
  if (!backend || (forked && kind != WF_CPU)) return 0;
  return backend->count_devices(&count) ? 0 : count;
}

const char *wf_device_description(wf_device device) {
  wf_context *context = NULL;
  return wf_open_device(device, &context) || !context ? NULL : context->description;
}

// Reads "", for index 0, or ":" and a small number.
static bool parse_index(const char *text, int *index) {
  *index = 0;
  if (!*text) return true;
  size_t digits = *text == ':' ? strspn(text + 1, "0123456789") : 0;
  if (digits == 0 || digits > 6 || text[1 + digits]) return false;
  *index = (int)strtol(text + 1, NULL, 10);
  return true;
}

// The processes that a launcher starts on one machine take its GPUs in turn.
static int own_index(wf_device_kind kind) {
  int rank = wf_local_process_rank(), count = rank ? wf_device_count(kind) : 0;
  return count ? rank % count : 0;
}

wf_status wf_find_device(const char *name, wf_device *device) {
  if (!name || !device) return wf_fail(WF_VALUE_ERROR, "[find_device] an argument is NULL");
  for (wf_device_kind kind = WF_CPU; backend_of(kind); kind++) {
    size_t length = strlen(backends[kind]->name);
    wf_device found = {kind, 0};
    if (strncasecmp(name, backends[kind]->name, length) != 0) continue;
    if (!parse_index(name + length, &found.index)) continue;
    if (!name[length]) found.index = own_index(kind);
    wf_context *context;
    wf_status status = wf_open_device(found, &context);
    if (!status) *device = found;
    return status;
  }
  return wf_fail(WF_DEVICE_ERROR,
                 "[device] no device is called \"%s\"; try cpu, cuda, cuda:1 or vulkan", name);
}
