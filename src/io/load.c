// The ways to load a file: from a path or a reader, as arrays or as a listing, in any format.
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/system_error.h"
#include "base/util.h"
#include "core/error.h"
#include "io/deflate.h"
#include "io/gguf.h"
#include "io/npy.h"
#include "io/safetensors.h"
#include "io/zip.h"

static const struct {
  const char *name;
  wf_status (*read)(wf_loading *loading, wf_source *source);
} formats[] = {[WF_FORMAT_SAFETENSORS] = {"safetensors", wf_read_safetensors},
               [WF_FORMAT_NPY] = {"npy", wf_read_npy},
               [WF_FORMAT_NPZ] = {"npz", wf_read_npz},
               [WF_FORMAT_GGUF] = {"gguf", wf_read_gguf},
               [WF_FORMAT_IDX] = {"idx", wf_read_idx}};

const char *wf_file_format_name(wf_file_format format) {
  return (size_t)format < WF_COUNT_OF(formats) ? formats[format].name : NULL;
}

// safetensors has no magic. The length of its header may start like gzip or IDX, so it goes first.
static wf_file_format recognize(wf_bytes bytes) {
  if (wf_starts_with(bytes, WF_NPY_MAGIC)) return WF_FORMAT_NPY;
  if (wf_starts_with(bytes, WF_GGUF_MAGIC)) return WF_FORMAT_GGUF;
  if (wf_resembles_safetensors(bytes)) return WF_FORMAT_SAFETENSORS;
  if (wf_starts_with(bytes, WF_ZIP_LOCAL) || wf_starts_with(bytes, WF_ZIP_END))
    return WF_FORMAT_NPZ;
  bool is_idx = bytes.size >= 4 && !bytes.data[0] && !bytes.data[1] && bytes.data[2];
  return is_idx || wf_is_gzip(bytes) ? WF_FORMAT_IDX : WF_FORMAT_AUTO;
}

// Takes over `source`, which is NULL if opening it failed.
static wf_status load_source(wf_loading *loading, wf_source *source) {
  if (!source) return wf_last_status();
  if (!loading->format) loading->format = recognize(source->bytes);
  wf_status status =
      loading->format
          ? formats[loading->format].read(loading, source)
          : wf_refuse_content(source->bytes, "a safetensors, npy, npz, GGUF or IDX file");
  wf_source_release(source);
  return status;
}

static wf_status load_path(wf_loading *loading) {
  if (loading->format <= WF_FORMAT_SAFETENSORS && wf_is_safetensors_model(loading->path)) {
    loading->format = WF_FORMAT_SAFETENSORS;
    return wf_read_safetensors_model(loading);
  }
  return load_source(loading, wf_source_open(loading->path));
}

// What has come from a reader so far.
typedef struct intake {
  wf_reader reader;
  uint8_t *data;
  size_t size, capacity;
} intake;

static wf_bytes taken(const intake *in) { return (wf_bytes){in->data, in->size}; }

// Reads until there are `goal` bytes or no more. Memory grows with what arrives, not with `goal`.
static wf_status take_until(intake *in, size_t goal) {
  enum { FIRST_CAPACITY = 1 << 16 };
  while (in->size < goal) {
    if (in->size == in->capacity) {
      size_t capacity = in->capacity < FIRST_CAPACITY ? FIRST_CAPACITY : 2 * in->capacity;
      if (capacity > goal) capacity = goal;
      uint8_t *grown = realloc(in->data, capacity);
      if (!grown) return wf_out_of_memory();
      in->data = grown;
      in->capacity = capacity;
    }
    size_t room = in->capacity - in->size;
    int64_t count = in->reader.read(in->reader.context, in->data + in->size, room);
    if (count < 0 || (size_t)count > room) return wf_fail(WF_IO_ERROR, "the reader failed");
    if (count == 0) break;
    in->size += (size_t)count;
  }
  return WF_OK;
}

// Takes one file. Of anything that is no known format, it takes only enough to say what it is.
static wf_status take_file(intake *in) {
  enum { SAMPLE = 512 };
  if (take_until(in, WF_NPY_PREAMBLE)) return wf_last_status();
  wf_file_format format = recognize(taken(in));
  if (format != WF_FORMAT_NPY) return take_until(in, format ? SIZE_MAX : SAMPLE);
  wf_npy_header header = {0};
  if (wf_npy_header_size(taken(in), &header.size) || take_until(in, header.size) ||
      wf_npy_parse(taken(in), &header)) {
    return wf_last_status();
  }
  return take_until(in, header.size + (size_t)header.tensor.bytes);
}

static wf_status load_reader(wf_loading *loading, const wf_reader *reader) {
  intake in = {.reader = *reader};
  wf_status status = take_file(&in);
  if (!status) return load_source(loading, wf_source_adopt(in.data, in.size));
  free(in.data);
  return status;
}

// Loads from `reader` if there is one, in which case `path` is its label.
static wf_dict *load(const char *op, const char *path, const wf_reader *reader,
                     const wf_load_options *given) {
  wf_load_options options;
  wf_copy_options(&options, sizeof options, given);
  const char *fault = !path                                                    ? "the path is NULL"
                      : options.format && !wf_file_format_name(options.format) ? "no such format"
                      : options.unpack_limit < 0 ? "unpack_limit is negative"
                                                 : NULL;
  if (fault) {
    wf_fail(WF_VALUE_ERROR, "[%s] %s", op, fault);
    return NULL;
  }
  wf_dict *arrays = wf_dict_new();
  if (!arrays) return NULL;
  wf_loading loading = {
      reader ? NULL : path, options.format, options.unpack_limit, arrays, arrays, NULL};
  wf_status status = reader ? load_reader(&loading, reader) : load_path(&loading);
  if (!status && options.mlx_weights) status = wf_gguf_convert_for_mlx(arrays);
  if (!status) return arrays;
  wf_dict_free(arrays);
  wf_fail(status, "[%s] %s: %s", op, path, wf_last_error());
  return NULL;
}

wf_dict *(wf_load)(const char *path, const wf_load_options *options) {
  return load("load", path, NULL, options);
}

wf_dict *(wf_load_from)(const wf_reader *reader, const wf_load_options *options) {
  wf_reader own;
  wf_copy_options(&own, sizeof own, reader);
  if (own.read) return load("load", own.label ? own.label : "a reader", &own, options);
  wf_fail(WF_VALUE_ERROR, "[load] the reader needs a size and a function");
  return NULL;
}

static wf_dict *load_as(const char *op, const char *path, wf_file_format format) {
  return load(op, path, NULL, WF_OPTIONS(wf_load_options, .format = format));
}

wf_dict *wf_load_safetensors(const char *path) {
  return load_as("load_safetensors", path, WF_FORMAT_SAFETENSORS);
}

static wf_array only_array(wf_dict *arrays) {
  wf_array a = arrays ? wf_dict_at(arrays, 0) : wf_last_error_array();
  wf_dict_free(arrays);
  return a;
}

wf_array wf_load_npy(const char *path) {
  return only_array(load_as("load_npy", path, WF_FORMAT_NPY));
}

static bool is_absent(const char *path) {
  return access(path, F_OK) != 0 && wf_means_absence(errno);
}

wf_array wf_load_idx(const char *path) {
  wf_text packed = {0};
  if (path && is_absent(path)) wf_text_printf(&packed, "%s.gz", path);
  if (packed.failed) return wf_error_array(WF_MEMORY_ERROR, "[load_idx] out of memory");
  if (packed.data && !is_absent(packed.data)) path = packed.data;
  wf_array a = only_array(load_as("load_idx", path, WF_FORMAT_IDX));
  wf_text_free(&packed);
  return a;
}

wf_listing *wf_list_file(const char *path) {
  if (!path) {
    wf_fail(WF_VALUE_ERROR, "[list_file] the path is NULL");
    return NULL;
  }
  wf_catalogue *catalogue = calloc(1, sizeof *catalogue);
  if (!catalogue) {
    wf_out_of_memory();
    return NULL;
  }
  wf_loading loading = {
      .path = path, .arrays = wf_dict_new(), .metadata = wf_dict_new(), .catalogue = catalogue};
  wf_status status = loading.arrays && loading.metadata ? load_path(&loading) : wf_out_of_memory();
  wf_dict_free(loading.arrays);
  catalogue->listing = (wf_listing){loading.format, catalogue->tensors.count,
                                    catalogue->tensors.items, loading.metadata};
  if (!status) return &catalogue->listing;
  wf_listing_free(&catalogue->listing);
  wf_fail(status, "[list_file] %s: %s", path, wf_last_error());
  return NULL;
}

void wf_listing_free(wf_listing *listing) {
  if (!listing) return;
  wf_catalogue *catalogue = (wf_catalogue *)listing;
  wf_dict_free((wf_dict *)listing->metadata);
  wf_arena_free(&catalogue->arena);
  free(catalogue->tensors.items);
  free(catalogue);
}
