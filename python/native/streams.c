// Devices, streams and their memory. To Python a device is (kind, index), and a stream is that and
// an id; core/_devices.py decides what MLX's devices and streams stand for.
#include "binding.h"

// How often the default device has changed, and how many of those changes this thread has seen.
static uint64_t changes;
static _Thread_local uint64_t changes_seen;

bool follow_default_device(void) {
  if (!changes || changes_seen == changes) return true;
  changes_seen = changes;
  OWNED *result = call_python("weft.core._devices", "follow_default_device", NULL);
  return result != NULL;
}

ACTION(announce_default_device, (_), (changes++, WF_OK))

static wf_device device_of(wf_ints place) {
  return place.count < 2 ? (wf_device){0}
                         : (wf_device){(wf_device_kind)place.items[0], (int)place.items[1]};
}

static wf_stream stream_of(wf_ints place) {
  return (wf_stream){device_of(place), place.count < 3 ? 0 : (uint64_t)place.items[2]};
}

// The latest answer of stream_in. It holds for the thread that asked, until that sets a default.
static struct {
  PyObject *object;
  wf_stream stream;
  uint64_t number;
} latest;
static _Thread_local uint64_t own_latest;

bool stream_in(PyObject *object, wf_stream *stream) {
  *stream = latest.stream;
  if (object == latest.object && own_latest == latest.number) return true;
  OWNED *place = PyObject_CallMethod(object, "_place", NULL);
  if (!place && PyErr_ExceptionMatches(PyExc_AttributeError))
    PyErr_Format(PyExc_TypeError, "%R is neither a stream nor a device", object);
  argument read;
  short_list room;
  if (!place || !convert_argument(KIND_INTS, place, &read, &room)) return false;
  PyObject *earlier = latest.object;
  latest.object = Py_NewRef(object);
  latest.stream = *stream = stream_of(read.ints);
  own_latest = ++latest.number;
  Py_XDECREF(earlier);
  return true;
}

static wf_status use_stream(wf_stream stream) {
  own_latest = 0;
  return wf_set_default_stream(stream);
}

static PyObject *new_place(wf_stream stream) {
  if (!stream.device.kind) return raise_failure();
  return new_int_tuple(WF_INTS(stream.device.kind, stream.device.index, (int64_t)stream.id));
}

static wf_stream new_stream(wf_device device) {
  wf_stream stream = {0};
  wf_new_stream(device, &stream);
  return stream;
}

static wf_stream own_stream(wf_device device) {
  wf_stream earlier = wf_default_stream();
  if (!earlier.id || wf_set_default_device(device)) return (wf_stream){0};
  wf_stream own = wf_default_stream();
  wf_set_default_stream(earlier);
  return own;
}

static PyObject *describe(wf_device device) {
  const char *description = wf_device_description(device);
  return description ? PyUnicode_FromString(description) : raise_failure();
}

#define DEVICE device_of(INTS(device))

FUNCTION(current_stream, (_), new_place(wf_default_stream()))
FUNCTION(own_stream, (device), new_place(own_stream(DEVICE)))
FUNCTION(make_stream, (device), new_place(new_stream(DEVICE)))
ACTION(use_stream, (place), use_stream(stream_of(INTS(place))))
ACTION(wait_for_stream, (place), WITHOUT_GIL(wf_synchronize(stream_of(INTS(place)))))
FUNCTION(count_devices, (kind), PyLong_FromLong(wf_device_count((wf_device_kind)INT(kind))))
FUNCTION(describe_device, (device), describe(DEVICE))

static PyObject *memory_usage(wf_device device) {
  wf_memory_usage usage = {.size = sizeof usage};
  if (wf_get_memory_usage(device, &usage)) return raise_failure();
  return new_int_tuple(WF_INTS(usage.active, usage.peak, usage.cached, usage.cache_limit));
}

FUNCTION(memory_usage, (device), memory_usage(DEVICE))
ACTION(limit_cache, (device, limit), wf_set_cache_limit(DEVICE, INT(limit)))
ACTION(reset_peak, (device), wf_reset_peak_memory(DEVICE))
ACTION(clear_cache, (_), WITHOUT_GIL((wf_free_cached_memory(), WF_OK)))
