// Checks a GGUF file, and the other parts of a split one, and describes what they hold.
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/shards.h"
#include "base/util.h"
#include "core/error.h"
#include "io/gguf.h"

// The fewest bytes that these take in a file, which bounds how many it can have.
enum { LEAST_STRING = 8, LEAST_ARRAY = 12, LEAST_METADATA = 13, LEAST_TENSOR = 24 };

// After a failure every read gives 0, so one check covers several.
typedef struct parser {
  wf_source *source;
  size_t at;
  wf_status status;
  wf_arena arena;
  uint64_t tensor_count;
} parser;

static bool has_room(parser *p, uint64_t count, size_t width) {
  if (!p->status && count > (p->source->bytes.size - p->at) / width) {
    p->status =
        wf_fail(WF_IO_ERROR, "the file is cut short in its header, or a count in it is false");
  }
  return !p->status;
}

static const uint8_t *take(parser *p, uint64_t count, size_t width) {
  if (!has_room(p, count, width)) return NULL;
  p->at += count * width;
  return p->source->bytes.data + p->at - count * width;
}

static uint64_t take_number(parser *p, size_t width) {
  const uint8_t *bytes = take(p, 1, width);
  return bytes ? wf_get_number(bytes, width) : 0;
}

// Memory for `count` things that each take at least `least` bytes of what is left of the file.
static void *allocate(parser *p, uint64_t count, size_t least, size_t size) {
  if (!has_room(p, count, least)) return NULL;
  void *memory = wf_arena_alloc(&p->arena, count * size);
  if (!memory) p->status = wf_out_of_memory();
  return memory;
}

static const char *take_name(parser *p) {
  uint64_t length = take_number(p, 8);
  const uint8_t *bytes = take(p, length, 1);
  if (!bytes) return NULL;
  char *name = wf_arena_alloc(&p->arena, length + 1);
  if (!name) {
    p->status = wf_out_of_memory();
  } else if (strlen(memcpy(name, bytes, length)) != length) {
    p->status = wf_fail(WF_IO_ERROR, "the name that begins '%s' holds a NUL", name);
  }
  return name;
}

static void take_numbers(parser *p, const char *key, uint64_t type, wf_metadata *value) {
  value->dtype = wf_gguf_number_dtype(type);
  if (value->dtype) {
    value->numbers = take(p, value->count, wf_dtype_size(value->dtype));
  } else if (!p->status) {
    p->status = wf_fail(WF_IO_ERROR, "metadata '%s' has the unknown type %" PRIu64, key, type);
  }
}

// The value points into the file.
static void take_value(parser *p, const char *key, uint64_t type, int depth, wf_metadata *value) {
  if (type == WF_GGUF_STRING) {
    *value = (wf_metadata){.kind = WF_METADATA_TEXT, .count = take_number(p, 8)};
    value->text = (const char *)take(p, value->count, 1);
    return;
  }
  if (type != WF_GGUF_ARRAY) {
    *value = (wf_metadata){.kind = WF_METADATA_NUMBER, .count = 1};
    take_numbers(p, key, type, value);
    return;
  }
  if (depth == WF_METADATA_MAX_DEPTH) {
    p->status = wf_fail(WF_IO_ERROR, "metadata '%s' nests more than %d deep", key, depth);
    return;
  }
  type = take_number(p, 4);
  *value = (wf_metadata){.kind = WF_METADATA_NUMBERS, .count = take_number(p, 8)};
  if (type != WF_GGUF_STRING && type != WF_GGUF_ARRAY) {
    take_numbers(p, key, type, value);
    return;
  }
  bool is_nested = type == WF_GGUF_ARRAY;
  wf_metadata *items =
      allocate(p, value->count, is_nested ? LEAST_ARRAY : LEAST_STRING, sizeof *items);
  value->kind = is_nested ? WF_METADATA_LISTS : WF_METADATA_TEXTS;
  value->items = items;
  for (size_t i = 0; i < value->count && !p->status; i++) {
    take_value(p, key, type, depth + 1, &items[i]);
  }
}

static wf_status take_version(parser *p) {
  wf_bytes file = p->source->bytes;
  if (!wf_starts_with(file, WF_GGUF_MAGIC)) return wf_refuse_content(file, "a GGUF file");
  p->at = strlen(WF_GGUF_MAGIC);
  uint64_t version = take_number(p, 4);
  if (p->status || version == 2 || version == 3) return p->status;
  if (version && version % (1 << 24) == 0) {
    return wf_fail(WF_UNSUPPORTED_ERROR, "it is a big-endian GGUF file");
  }
  return wf_fail(WF_UNSUPPORTED_ERROR, "it has GGUF version %" PRIu64 "; 2 and 3 are known",
                 version);
}

// Reads everything before the tensors.
static wf_status take_metadata(parser *p, wf_dict *metadata) {
  p->status = take_version(p);
  p->tensor_count = take_number(p, 8);
  uint64_t count = take_number(p, 8);
  has_room(p, count, LEAST_METADATA);
  for (uint64_t i = 0; i < count && !p->status; i++) {
    const char *key = take_name(p);
    wf_metadata value;
    take_value(p, key, take_number(p, 4), 0, &value);
    if (p->status) break;
    if (wf_dict_get_metadata_value(metadata, key)) {
      return wf_fail(WF_IO_ERROR, "metadata '%s' appears twice", key);
    }
    p->status = wf_dict_set_metadata_value(metadata, key, &value);
  }
  return p->status;
}

typedef struct tensor {
  wf_stored stored;
  uint64_t offset;  // within the data
} tensor;

static wf_status measure(wf_stored *t) {
  const wf_quant_info *info = t->mode ? wf_quant_mode_info(t->mode) : NULL;
  if (!wf_stored_size(t->shape, info ? 2 : (int64_t)wf_dtype_size(t->dtype), &t->bytes)) {
    return wf_fail(WF_IO_ERROR, "tensor '%s' has an impossibly large shape", t->name);
  }
  if (!info) return WF_OK;
  if (!t->shape.count || t->shape.items[t->shape.count - 1] % info->block_length) {
    return wf_fail(WF_IO_ERROR, "tensor '%s' has shape %s, whose rows are not whole %s blocks",
                   t->name, WF_INTS_TEXT(t->shape), info->name);
  }
  // No block takes two bytes an element, so that was a bound.
  t->bytes = t->bytes / 2 / info->block_length * info->block_bytes;
  return WF_OK;
}

static wf_status take_tensor(parser *p, tensor *t) {
  t->stored.name = take_name(p);
  uint64_t ndim = take_number(p, 4);
  if (ndim > WF_MAX_NDIM) {
    return wf_fail(WF_IO_ERROR, "tensor '%s' has %" PRIu64 " axes; the limit is %d", t->stored.name,
                   ndim, WF_MAX_NDIM);
  }
  int64_t *shape = allocate(p, ndim, sizeof *shape, sizeof *shape);
  for (size_t axis = ndim; shape && axis > 0; axis--) shape[axis - 1] = (int64_t)take_number(p, 8);
  t->stored.shape = (wf_ints){shape, ndim};
  uint64_t type = take_number(p, 4);
  t->offset = take_number(p, 8);
  if (p->status || wf_gguf_describe_type(type, &t->stored)) return wf_last_status();
  return measure(&t->stored);
}

static int by_offset(const void *left, const void *right) {
  const tensor *a = left, *b = right;
  if (a->offset != b->offset) return a->offset < b->offset ? -1 : 1;
  return (a->stored.bytes > b->stored.bytes) - (a->stored.bytes < b->stored.bytes);
}

static wf_status check_layout(parser *p, const tensor *tensors, uint64_t size, int64_t alignment) {
  tensor *sorted = wf_arena_copy(&p->arena, tensors, p->tensor_count * sizeof *tensors);
  if (!sorted) return wf_out_of_memory();
  qsort(sorted, p->tensor_count, sizeof *sorted, by_offset);
  uint64_t filled = 0;
  for (const tensor *t = sorted; t < sorted + p->tensor_count; t++) {
    const char *name = t->stored.name;
    if (t->offset > size || (uint64_t)t->stored.bytes > size - t->offset) {
      return wf_fail(WF_IO_ERROR, "the file is cut short: tensor '%s' ends past it", name);
    }
    if (t->offset % (uint64_t)alignment) {
      return wf_fail(WF_IO_ERROR, "tensor '%s' is not aligned to %" PRId64, name, alignment);
    }
    if (t->offset < filled) {
      return wf_fail(WF_IO_ERROR, "tensors '%s' and '%s' overlap", t[-1].stored.name, name);
    }
    filled = t->offset + (uint64_t)t->stored.bytes;
  }
  return WF_OK;
}

static wf_status take_tensors(parser *p, const wf_dict *metadata, wf_loading *loading) {
  int64_t alignment;
  if (wf_gguf_alignment(metadata, &alignment)) return wf_fail(WF_IO_ERROR, "%s", wf_last_error());
  tensor *tensors = allocate(p, p->tensor_count, LEAST_TENSOR, sizeof *tensors);
  if (!tensors) return p->status;
  for (size_t i = 0; i < p->tensor_count; i++) {
    if (take_tensor(p, &tensors[i])) return wf_last_status();
  }
  // A file with no data need not be padded.
  int64_t size = (int64_t)p->source->bytes.size;
  int64_t start = wf_min64(wf_round_up((int64_t)p->at, alignment), size);
  wf_status status = check_layout(p, tensors, (uint64_t)(size - start), alignment);
  for (const tensor *t = tensors; t < tensors + p->tensor_count && !status; t++) {
    status = wf_add_stored(loading, &t->stored, p->source, (size_t)start + t->offset);
  }
  return status;
}

// Which part of a split model a file is.
typedef struct split {
  int64_t index, count, tensor_count;
} split;

#define SPLIT_SUFFIX WF_SHARD_NUMBERS ".gguf"
static const char *const split_keys[] = {"split.no", "split.count", "split.tensors.count"};

static wf_status find_split(const wf_dict *metadata, split *part) {
  *part = (split){0};
  if (!wf_dict_get_metadata_value(metadata, split_keys[1])) return WF_OK;
  if (!wf_dict_get_metadata_int(metadata, split_keys[1], &part->count) && part->count <= 1 &&
      part->count >= 0) {
    return WF_OK;
  }
  if (part->count > 1 && !wf_dict_get_metadata_int(metadata, split_keys[0], &part->index) &&
      !wf_dict_get_metadata_int(metadata, split_keys[2], &part->tensor_count) && part->index >= 0 &&
      part->index < part->count) {
    return WF_OK;
  }
  return wf_fail(WF_IO_ERROR, "its metadata about being split makes no sense");
}

// The model's metadata is that of its first part.
static wf_status read_part(wf_loading *loading, const char *path, split expected) {
  wf_dict *metadata = expected.index == 0 ? loading->metadata : wf_dict_new();
  parser p = {.source = metadata ? wf_source_open(path) : NULL};
  split part = {0};
  wf_status status = p.source ? take_metadata(&p, metadata) : wf_last_status();
  if (!status) status = find_split(metadata, &part);
  if (!status && memcmp(&part, &expected, sizeof part) != 0) {
    status = wf_fail(WF_IO_ERROR, "it is not that part of this model");
  }
  if (!status) status = take_tensors(&p, metadata, loading);
  if (metadata != loading->metadata) wf_dict_free(metadata);
  wf_source_release(p.source);
  wf_arena_free(&p.arena);
  return status ? wf_fail(status, "in part %s, %s", path, wf_last_error()) : WF_OK;
}

static wf_status read_parts(wf_loading *loading, split given) {
  char path[PATH_MAX + 64];
  size_t suffix = (size_t)snprintf(path, sizeof path, SPLIT_SUFFIX, given.index + 1, given.count);
  size_t length = loading->path ? strlen(loading->path) : 0;
  if (!loading->path || length < suffix || strcmp(loading->path + length - suffix, path) != 0) {
    return wf_fail(WF_IO_ERROR,
                   "it is one part of a split model, and the others can be found only from a path "
                   "that ends in %s",
                   path);
  }
  wf_dict_clear(loading->metadata);
  for (split part = {0, given.count, given.tensor_count}; part.index < part.count; part.index++) {
    snprintf(path, sizeof path, "%.*s" SPLIT_SUFFIX, (int)(length - suffix), loading->path,
             part.index + 1, part.count);
    if (read_part(loading, path, part)) return wf_last_status();
  }
  for (size_t i = 0; i < WF_COUNT_OF(split_keys); i++) {
    wf_dict_remove_metadata(loading->metadata, split_keys[i]);
  }
  size_t found = wf_dict_count(loading->arrays);
  if ((int64_t)found == given.tensor_count) return WF_OK;
  return wf_fail(WF_IO_ERROR, "its parts hold %zu tensors, not %" PRId64, found,
                 given.tensor_count);
}

wf_status wf_read_gguf(wf_loading *loading, wf_source *source) {
  parser p = {.source = source};
  split part = {0};
  wf_status status = take_metadata(&p, loading->metadata);
  if (!status) status = find_split(loading->metadata, &part);
  if (!status && part.count <= 1) status = take_tensors(&p, loading->metadata, loading);
  wf_arena_free(&p.arena);
  return !status && part.count > 1 ? read_parts(loading, part) : status;
}
