// Between tensors as files store them and arrays.
#include "io/format.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <weft/scope.h>
#include <weft/shape.h>

#include "base/half.h"
#include "base/util.h"
#include "core/error.h"

// Kernels read the scales within GGUF blocks as wider words.
enum { BLOCK_ALIGNMENT = 8 };

enum { LEAST_UNPACK_LIMIT = 1 << 30, UNPACK_RATIO = 100 };

uint64_t wf_get_number(const uint8_t *bytes, size_t width) {
  uint64_t number = 0;
  memcpy(&number, bytes, width);
  return number;
}

void wf_put_number(wf_text *text, uint64_t number, size_t width) {
  wf_text_append(text, &number, width);
}

bool wf_starts_with(wf_bytes bytes, const char *magic) {
  return bytes.size >= strlen(magic) && memcmp(bytes.data, magic, strlen(magic)) == 0;
}

bool wf_stored_size(wf_ints shape, int64_t width, int64_t *bytes) {
  bool is_empty = false;
  *bytes = width;
  for (size_t i = 0; i < shape.count; i++) {
    int64_t length = shape.items[i];
    is_empty |= length == 0;
    if (length < 0 || length > INT64_MAX / 2 / *bytes) return false;
    if (length) *bytes *= length;
  }
  if (is_empty) *bytes = 0;
  return true;
}

wf_status wf_check_unpacking(const wf_loading *loading, size_t file_size, uint64_t unpacked) {
  uint64_t limit = (uint64_t)file_size * UNPACK_RATIO;
  if (limit < LEAST_UNPACK_LIMIT) limit = LEAST_UNPACK_LIMIT;
  if (loading->unpack_limit) limit = (uint64_t)loading->unpack_limit;
  if (unpacked <= limit || loading->catalogue) return WF_OK;
  return wf_fail(WF_IO_ERROR,
                 "its %zu bytes would unpack to more than %" PRIu64
                 "; if that is right, raise the option unpack_limit",
                 file_size, limit);
}

wf_status wf_refuse_content(wf_bytes bytes, const char *wanted) {
  const char *impostor = wf_impostor(bytes);
  if (impostor) return wf_fail(WF_IO_ERROR, "the file is %s", impostor);
  if (bytes.size < 8) return wf_fail(WF_IO_ERROR, "the file is cut short, or is not %s", wanted);
  return wf_fail(WF_IO_ERROR, "this is not %s", wanted);
}

static void convert(const wf_stored *t, const uint8_t *stored, size_t size, void *into) {
  if (t->decode) {
    uint16_t table[256];
    for (int bits = 0; bits < 256; bits++) table[bits] = wf_float_to_bf16(t->decode((uint8_t)bits));
    for (size_t i = 0; i < size; i++) ((uint16_t *)into)[i] = table[stored[i]];
  } else if (t->dtype == WF_BOOL) {
    for (size_t i = 0; i < size; i++) ((bool *)into)[i] = stored[i] != 0;
  } else if (t->big_endian) {
    size_t flip = (t->dtype == WF_COMPLEX64 ? sizeof(float) : wf_dtype_size(t->dtype)) - 1;
    for (size_t i = 0; i < size; i++) ((uint8_t *)into)[i] = stored[i ^ flip];
  } else {
    memcpy(into, stored, size);
  }
}

// The file's pages go as they are copied, so that its data is never in memory twice.
static void copy_out(const wf_stored *t, const wf_source *source, const uint8_t *stored,
                     uint8_t *into) {
  enum { PIECE = 1 << 23 };
  for (int64_t done = 0; done < t->bytes; done += PIECE) {
    wf_bytes piece = {stored + done, (size_t)wf_min64(t->bytes - done, PIECE)};
    convert(t, piece.data, piece.size, into + (t->decode ? 2 * done : done));
    wf_source_evict(source, piece);
  }
}

// The array points into the source if its bytes can be used as they are. Kernels need elements
// that are aligned, and bools that are 0 or 1.
static wf_array wrap(const wf_stored *t, wf_ints shape, wf_source *source, const uint8_t *stored) {
  size_t width = wf_dtype_size(t->dtype), count = (size_t)t->bytes / (t->decode ? 1 : width);
  bool is_native = !t->decode && t->dtype != WF_BOOL && (!t->big_endian || width == 1);
  if (is_native && (uintptr_t)stored % (t->mode ? BLOCK_ALIGNMENT : width) == 0) {
    return wf_wrap_data(stored, count, t->dtype, shape, wf_source_release,
                        wf_source_retain(source));
  }
  void *copy = malloc(count ? count * width : 1);
  if (!copy) return wf_error_array(WF_MEMORY_ERROR, "out of memory");
  copy_out(t, source, stored, copy);
  return wf_wrap_data(copy, count, t->dtype, shape, free, copy);
}

static wf_array make_array(const wf_stored *t, wf_source *source, const uint8_t *stored) {
  size_t ndim = t->shape.count;
  int64_t shape[WF_MAX_NDIM];
  for (size_t i = 0; i < ndim; i++) shape[i] = t->shape.items[t->column_major ? ndim - 1 - i : i];
  if (t->mode && ndim) {
    const wf_quant_info *info = wf_quant_mode_info(t->mode);
    shape[ndim - 1] = shape[ndim - 1] / info->block_length * info->block_bytes;
  }
  wf_array a = wrap(t, (wf_ints){shape, ndim}, source, stored);
  return t->column_major && ndim > 1 ? wf_contiguous(wf_transpose(a)) : a;
}

static wf_status list(wf_catalogue *catalogue, const wf_stored *t) {
  size_t ndim = t->shape.count;
  wf_listed_tensor listed = {
      .name = wf_arena_copy(&catalogue->arena, t->name, strlen(t->name) + 1),
      .type = t->type ? t->type : wf_dtype_name(t->dtype),
      .shape = {wf_arena_copy(&catalogue->arena, t->shape.items, ndim * sizeof(int64_t)), ndim},
      .bytes = t->bytes};
  bool added = listed.name && listed.shape.items && WF_PUSH(&catalogue->tensors, listed);
  return added ? WF_OK : wf_out_of_memory();
}

wf_status wf_add_stored(wf_loading *loading, const wf_stored *tensor, wf_source *source,
                        size_t offset) {
  if (wf_dict_find(loading->arrays, tensor->name) >= 0) {
    return wf_fail(WF_IO_ERROR, "tensor '%s' appears twice", tensor->name);
  }
  WF_SCOPE;
  if (loading->catalogue) {
    if (list(loading->catalogue, tensor)) return wf_last_status();
    return wf_dict_set(loading->arrays, tensor->name, wf_weak_bool(true));
  }
  wf_array a = make_array(tensor, source, source->bytes.data + offset);
  if (!tensor->mode) return wf_dict_set(loading->arrays, tensor->name, a);
  return wf_dict_set_quantized(loading->arrays, tensor->name,
                               (wf_quantized){.mode = tensor->mode, .data = a});
}

wf_bytes wf_bytes_of(wf_array a) {
  return (wf_bytes){wf_data(wf_contiguous(a), wf_dtype_of(a)), (size_t)wf_nbytes(a)};
}

wf_status wf_write_array(const wf_sink *sink, wf_array a) {
  if (wf_size(a) == 0) return WF_OK;
  WF_SCOPE;
  wf_bytes bytes = wf_bytes_of(a);
  return bytes.data ? sink->write(sink->context, bytes.data, bytes.size) : wf_last_status();
}

wf_status wf_write_text(const wf_sink *sink, const wf_text *text) {
  return text->failed ? wf_out_of_memory() : sink->write(sink->context, text->data, text->length);
}
