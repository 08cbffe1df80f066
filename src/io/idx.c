// IDX files: two zero bytes, a byte for the element type, one for the rank, a 32-bit length for
// each axis, and the elements in row-major order. All numbers are big-endian.
#include <inttypes.h>

#include "io/deflate.h"
#include "io/format.h"

enum { LONGEST_HEADER = 4 + 4 * WF_MAX_NDIM };

typedef struct header {
  wf_stored tensor;
  int64_t shape[WF_MAX_NDIM];
  size_t size;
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

static wf_status parse_header(wf_bytes file, header *h) {
  const uint8_t *bytes = file.data;
  if (file.size < 4 || bytes[0] || bytes[1] || !dtype_of_code(bytes[2])) {
    return wf_refuse_content(file, "an IDX file");
  }
  size_t ndim = bytes[3];
  if (ndim > WF_MAX_NDIM) {
    return wf_fail(WF_IO_ERROR, "it has %zu axes; the limit is %d", ndim, WF_MAX_NDIM);
  }
  h->size = 4 + 4 * ndim;
  if (file.size < h->size) return wf_fail(WF_IO_ERROR, "the file is cut short in its header");
  for (size_t axis = 0; axis < ndim; axis++) {
    h->shape[axis] = __builtin_bswap32((uint32_t)wf_get_number(bytes + 4 + 4 * axis, 4));
  }
  wf_stored *t = &h->tensor;
  *t = (wf_stored){.name = WF_UNNAMED,
                   .dtype = dtype_of_code(bytes[2]),
                   .shape = {h->shape, ndim},
                   .big_endian = true};
  if (wf_stored_size(t->shape, (int64_t)wf_dtype_size(t->dtype), &t->bytes)) return WF_OK;
  return wf_fail(WF_IO_ERROR, "its header claims the impossible shape %s", WF_INTS_TEXT(t->shape));
}

static wf_status read_plain(wf_loading *loading, wf_source *source) {
  header h = {0};
  if (parse_header(source->bytes, &h)) return wf_last_status();
  int64_t there = (int64_t)(source->bytes.size - h.size);
  if (there == h.tensor.bytes) return wf_add_stored(loading, &h.tensor, source, h.size);
  const char *shape = WF_INTS_TEXT(h.tensor.shape);
  if (there > h.tensor.bytes) {
    return wf_fail(WF_IO_ERROR, "there is more data than shape %s holds", shape);
  }
  return wf_fail(WF_IO_ERROR,
                 "the file is cut short: shape %s needs %" PRId64 " bytes, and %" PRId64
                 " are there",
                 shape, h.tensor.bytes, there);
}

// Unpacks the header first, so that no more is unpacked than it accounts for.
static wf_status read_gzip(wf_loading *loading, wf_source *source) {
  header h = {0};
  wf_source *unpacked = wf_gunzip(source->bytes, LONGEST_HEADER);
  if (!unpacked) return wf_last_status();
  wf_status status = parse_header(unpacked->bytes, &h);
  wf_source_release(unpacked);
  if (status) {
    return wf_fail(status, "gzip is read only around IDX; once unpacked, %s", wf_last_error());
  }
  if (loading->catalogue) return wf_add_stored(loading, &h.tensor, source, 0);
  size_t size = h.size + (size_t)h.tensor.bytes;
  size_t most = source->bytes.size * WF_DEFLATE_RATIO;
  if (wf_check_unpacking(loading, source->bytes.size, size < most ? size : most))
    return wf_last_status();
  unpacked = wf_gunzip(source->bytes, size + 1);
  status = unpacked ? read_plain(loading, unpacked) : wf_last_status();
  wf_source_release(unpacked);
  return status;
}

wf_status wf_read_idx(wf_loading *loading, wf_source *source) {
  return (wf_is_gzip(source->bytes) ? read_gzip : read_plain)(loading, source);
}
