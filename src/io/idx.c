// IDX files: two zero bytes, a byte for the element type, one for the rank, a 32-bit length for
// each axis, and the elements in row-major order. All numbers are big-endian.
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <weft/array.h>
#include <weft/io.h>

#include "base/text.h"
#include "io/gzip.h"

enum { LONGEST_HEADER = 4 + 4 * WF_MAX_NDIM };

typedef struct header {
  wf_dtype dtype;
  size_t ndim;
  int64_t shape[WF_MAX_NDIM];
  size_t size, data_size;  // in bytes
} header;

static wf_dtype dtype_of_code(uint8_t code) {
  switch (code) {
  case 0x08: return WF_UINT8;
  case 0x09: return WF_INT8;
  case 0x0b: return WF_INT16;
  case 0x0c: return WF_INT32;
  case 0x0d: return WF_FLOAT32;
  case 0x0e: return WF_FLOAT64;
  default: return WF_NO_DTYPE;
  }
}

static wf_status parse_header(const uint8_t *bytes, size_t size, header *h) {
  if (size < 4 || bytes[0] || bytes[1] || !dtype_of_code(bytes[2])) {
    const char *impostor = wf_source_impostor(&(wf_source){.bytes = bytes, .size = size});
    if (impostor) return wf_fail(WF_IO_ERROR, "the file is %s", impostor);
    return wf_fail(WF_IO_ERROR, size < 4 ? "the file is cut short" : "this is not an IDX file");
  }
  *h = (header){.dtype = dtype_of_code(bytes[2]), .ndim = bytes[3], .size = 4 + 4 * bytes[3]};
  if (h->ndim > WF_MAX_NDIM) {
    return wf_fail(WF_IO_ERROR, "it has %zu axes; the limit is %d", h->ndim, WF_MAX_NDIM);
  }
  if (size < h->size) return wf_fail(WF_IO_ERROR, "the file is cut short in its header");
  int64_t data_size = (int64_t)wf_dtype_size(h->dtype);
  bool overflows = false;
  for (size_t axis = 0; axis < h->ndim; axis++) {
    for (size_t i = 0; i < 4; i++) h->shape[axis] = h->shape[axis] << 8 | bytes[4 + 4 * axis + i];
    overflows |= __builtin_mul_overflow(data_size, h->shape[axis], &data_size);
  }
  h->data_size = (size_t)data_size;
  if (!overflows) return WF_OK;
  return wf_fail(WF_IO_ERROR, "its header claims the impossible shape %s",
                 WF_INTS_TEXT(((wf_ints){h->shape, h->ndim})));
}

// Copies elements of `width` bytes, turning each into the host's order.
static void *host_order_copy(const uint8_t *data, size_t size, size_t width) {
  uint8_t *copy = malloc(size ? size : 1);
  if (!copy || width == 1) return copy ? memcpy(copy, data, size) : NULL;
  size_t flip = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? width - 1 : 0;
  for (size_t i = 0; i < size; i++) copy[i] = data[i ^ flip];
  return copy;
}

static wf_status decode(const uint8_t *bytes, size_t size, wf_array *result) {
  header h = {0};
  if (parse_header(bytes, size, &h)) return wf_last_status();
  wf_ints shape = {h.shape, h.ndim};
  if (size - h.size < h.data_size) {
    return wf_fail(WF_IO_ERROR,
                   "the file is cut short: shape %s needs %zu bytes, and %zu are there",
                   WF_INTS_TEXT(shape), h.data_size, size - h.size);
  }
  if (size - h.size > h.data_size) {
    return wf_fail(WF_IO_ERROR, "there is more data than shape %s holds", WF_INTS_TEXT(shape));
  }
  size_t width = wf_dtype_size(h.dtype);
  void *data = host_order_copy(bytes + h.size, h.data_size, width);
  if (!data) return wf_fail(WF_MEMORY_ERROR, "out of memory");
  *result = wf_wrap_data(data, h.data_size / width, h.dtype, shape, free, data);
  return wf_check(*result);
}

// Unpacks the header first, so that no more is unpacked than it accounts for.
static wf_status decode_gzip(const wf_source *source, wf_array *result) {
  uint8_t *bytes;
  size_t size;
  header h = {0};
  wf_status status = wf_gunzip(source, LONGEST_HEADER, &bytes, &size);
  if (!status) status = parse_header(bytes, size, &h);
  free(bytes);
  if (status) return status;
  status = wf_gunzip(source, h.size + h.data_size + 1, &bytes, &size);
  if (!status) status = decode(bytes, size, result);
  free(bytes);
  return status;
}

static wf_array load(const char *path) {
  wf_array result = NULL;
  wf_source *source = wf_source_open(path);
  wf_status status = !source              ? wf_last_status()
                     : wf_is_gzip(source) ? decode_gzip(source, &result)
                                          : decode(source->bytes, source->size, &result);
  wf_source_release(source);
  return status ? wf_error_array(status, "[load_idx] %s: %s", path, wf_last_error()) : result;
}

static bool is_absent(const char *path) { return access(path, F_OK) != 0 && errno == ENOENT; }

wf_array wf_load_idx(const char *path) {
  if (!path) return wf_error_array(WF_VALUE_ERROR, "[load_idx] the path is NULL");
  if (!is_absent(path)) return load(path);
  wf_text packed = {0};
  wf_text_printf(&packed, "%s.gz", path);
  wf_array result = packed.failed ? wf_error_array(WF_MEMORY_ERROR, "[load_idx] out of memory")
                                  : load(is_absent(packed.data) ? path : packed.data);
  wf_text_free(&packed);
  return result;
}
