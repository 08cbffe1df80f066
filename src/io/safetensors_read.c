// Checks a safetensors file and describes its tensors.
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/half.h"
#include "base/json.h"
#include "base/util.h"
#include "io/safetensors.h"

static const char *const dtype_names[] = {
    [WF_BOOL] = "BOOL",     [WF_UINT8] = "U8",     [WF_UINT16] = "U16",  [WF_UINT32] = "U32",
    [WF_UINT64] = "U64",    [WF_INT8] = "I8",      [WF_INT16] = "I16",   [WF_INT32] = "I32",
    [WF_INT64] = "I64",     [WF_FLOAT16] = "F16",  [WF_FLOAT32] = "F32", [WF_FLOAT64] = "F64",
    [WF_BFLOAT16] = "BF16", [WF_COMPLEX64] = "C64"};

const char *wf_safetensors_dtype_name(wf_dtype dtype) { return dtype_names[dtype]; }

// A sign bit, an exponent and `fraction_bits`, with subnormals.
static float small_float(uint8_t bits, int fraction_bits, int bias) {
  int one = 1 << fraction_bits, fraction = bits & (one - 1);
  int exponent = (bits & 0x7f) >> fraction_bits;
  float magnitude = exponent ? ldexpf((float)(one + fraction), exponent - bias - fraction_bits)
                             : ldexpf((float)fraction, 1 - bias - fraction_bits);
  return bits & 0x80 ? -magnitude : magnitude;
}

static float e4m3(uint8_t bits) { return (bits & 0x7f) == 0x7f ? NAN : small_float(bits, 3, 7); }
static float e5m2(uint8_t bits) { return wf_f16_to_float((uint16_t)(bits << 8)); }
static float e4m3_fnuz(uint8_t bits) { return bits == 0x80 ? NAN : small_float(bits, 3, 8); }
static float e5m2_fnuz(uint8_t bits) { return bits == 0x80 ? NAN : small_float(bits, 2, 16); }
static float e8m0(uint8_t bits) { return bits == 0xff ? NAN : ldexpf(1, bits - 127); }

static const struct {
  const char *name;
  float (*decode)(uint8_t bits);
} byte_floats[] = {{"F8_E4M3", e4m3},
                   {"F8_E5M2", e5m2},
                   {"F8_E4M3FNUZ", e4m3_fnuz},
                   {"F8_E5M2FNUZ", e5m2_fnuz},
                   {"F8_E8M0", e8m0}};

typedef struct tensor {
  wf_stored stored;
  int64_t begin, end;  // within the data
} tensor;

static wf_status out_of_memory(void) { return wf_fail(WF_MEMORY_ERROR, "out of memory"); }

// Whether `value` is a string that C can hold.
static bool is_text(const wf_json *value) {
  return value && value->kind == WF_JSON_STRING && strlen(value->string) == value->count;
}

static bool is_list_of_sizes(const wf_json *list) {
  if (!list || list->kind != WF_JSON_ARRAY) return false;
  for (size_t i = 0; i < list->count; i++) {
    if (list->items[i].kind != WF_JSON_INTEGER || list->items[i].integer < 0) return false;
  }
  return true;
}

static wf_status parse_dtype(const wf_json *name, wf_stored *t) {
  if (!is_text(name)) return wf_fail(WF_IO_ERROR, "tensor '%s' has no dtype", t->name);
  for (size_t i = WF_BOOL; i < WF_COUNT_OF(dtype_names); i++) {
    if (strcmp(name->string, dtype_names[i]) == 0) t->dtype = (wf_dtype)i;
  }
  for (size_t i = 0; i < WF_COUNT_OF(byte_floats); i++) {
    if (strcmp(name->string, byte_floats[i].name) != 0) continue;
    t->dtype = WF_BFLOAT16;
    t->type = byte_floats[i].name;
    t->decode = byte_floats[i].decode;
  }
  if (t->dtype) return WF_OK;
  return wf_fail(WF_UNSUPPORTED_ERROR, "tensor '%s' has the unsupported dtype %s", t->name,
                 name->string);
}

static wf_status parse_shape(const wf_json *list, wf_arena *arena, wf_stored *t) {
  if (!is_list_of_sizes(list)) return wf_fail(WF_IO_ERROR, "tensor '%s' has a bad shape", t->name);
  if (list->count > WF_MAX_NDIM) {
    return wf_fail(WF_UNSUPPORTED_ERROR, "tensor '%s' has %zu axes; the limit is %d", t->name,
                   list->count, WF_MAX_NDIM);
  }
  int64_t *shape = WF_ARENA_NEW(arena, int64_t, list->count);
  if (!shape) return out_of_memory();
  t->shape = (wf_ints){shape, list->count};
  for (size_t i = 0; i < list->count; i++) shape[i] = list->items[i].integer;
  if (wf_stored_size(t->shape, t->decode ? 1 : (int64_t)wf_dtype_size(t->dtype), &t->bytes)) {
    return WF_OK;
  }
  return wf_fail(WF_IO_ERROR, "tensor '%s' has an impossibly large shape", t->name);
}

static wf_status parse_tensor(const wf_json *entry, wf_arena *arena, tensor *parsed) {
  wf_stored *t = &parsed->stored;
  t->name = entry->key;
  wf_status status = parse_dtype(wf_json_get(entry, "dtype"), t);
  if (!status) status = parse_shape(wf_json_get(entry, "shape"), arena, t);
  if (status) return status;
  const wf_json *offsets = wf_json_get(entry, "data_offsets");
  if (!is_list_of_sizes(offsets) || offsets->count != 2) {
    return wf_fail(WF_IO_ERROR, "tensor '%s' has bad data_offsets", t->name);
  }
  parsed->begin = offsets->items[0].integer;
  parsed->end = offsets->items[1].integer;
  int64_t size = parsed->end - parsed->begin;
  if (size == t->bytes) return WF_OK;
  return wf_fail(WF_IO_ERROR, "tensor '%s' has %" PRId64 " bytes, which do not fit %s of shape %s",
                 t->name, size, wf_json_get(entry, "dtype")->string, WF_INTS_TEXT(t->shape));
}

// MLX writes null when there is none.
static wf_status read_metadata(const wf_json *metadata, wf_dict *arrays) {
  if (metadata->kind == WF_JSON_NULL) return WF_OK;
  if (metadata->kind != WF_JSON_OBJECT) return wf_fail(WF_IO_ERROR, "its metadata is no object");
  for (size_t i = 0; i < metadata->count; i++) {
    const wf_json *item = &metadata->items[i];
    if (!is_text(item) || strlen(item->key) != item->key_length) {
      return wf_fail(WF_IO_ERROR, "its metadata '%s' is not text", item->key);
    }
    if (wf_dict_set_metadata(arrays, item->key, item->string)) return wf_last_status();
  }
  return WF_OK;
}

static int by_offset(const void *left, const void *right) {
  const tensor *a = left, *b = right;
  if (a->begin != b->begin) return a->begin < b->begin ? -1 : 1;
  return (a->end > b->end) - (a->end < b->end);
}

// Checks that the tensors fill the data exactly.
static wf_status check_layout(const tensor *tensors, size_t count, int64_t size, wf_arena *arena) {
  tensor *sorted = wf_arena_copy(arena, tensors, count * sizeof *tensors);
  if (!sorted) return out_of_memory();
  qsort(sorted, count, sizeof *sorted, by_offset);
  int64_t filled = 0;
  for (size_t i = 0; i < count; i++) {
    const tensor *t = &sorted[i];
    if (t->end > size) {
      return wf_fail(WF_IO_ERROR,
                     "the file is cut short: tensor '%s' ends at byte %" PRId64
                     " of the data, which has %" PRId64,
                     t->stored.name, t->end, size);
    }
    if (t->begin < filled) {
      return wf_fail(WF_IO_ERROR, "tensors '%s' and '%s' overlap", t[-1].stored.name,
                     t->stored.name);
    }
    if (t->begin > filled)
      return wf_fail(WF_IO_ERROR, "there is a gap before '%s'", t->stored.name);
    filled = t->end;
  }
  if (filled == size) return WF_OK;
  return wf_fail(WF_IO_ERROR, "%" PRId64 " bytes follow the last tensor", size - filled);
}

static wf_status read_tensors(const wf_json *header, wf_source *source, size_t data_start,
                              wf_arena *arena, wf_loading *loading) {
  tensor *tensors = WF_ARENA_NEW(arena, tensor, header->count);
  if (!tensors) return out_of_memory();
  size_t count = 0;
  wf_status status = WF_OK;
  for (size_t i = 0; i < header->count && !status; i++) {
    const wf_json *entry = &header->items[i];
    if (strlen(entry->key) != entry->key_length) {
      return wf_fail(WF_IO_ERROR, "the name that begins '%s' holds a NUL", entry->key);
    }
    bool is_metadata = strcmp(entry->key, WF_SAFETENSORS_METADATA) == 0;
    status = is_metadata ? read_metadata(entry, loading->metadata)
                         : parse_tensor(entry, arena, &tensors[count++]);
  }
  if (!status)
    status = check_layout(tensors, count, (int64_t)(source->bytes.size - data_start), arena);
  for (size_t i = 0; i < count && !status; i++) {
    status =
        wf_add_stored(loading, &tensors[i].stored, source, data_start + (size_t)tensors[i].begin);
  }
  return status;
}

bool wf_resembles_safetensors(wf_bytes bytes) {
  return bytes.size > 8 && wf_get_number(bytes.data, 8) <= WF_SAFETENSORS_LONGEST_HEADER &&
         bytes.data[8] && strchr("{ \t\r\n", bytes.data[8]);
}

static wf_status find_header(const wf_source *source, uint64_t *length) {
  if (source->bytes.size >= sizeof *length) memcpy(length, source->bytes.data, sizeof *length);
  bool is_plausible = *length >= 2 && *length <= WF_SAFETENSORS_LONGEST_HEADER;
  if (is_plausible && *length <= source->bytes.size - sizeof *length) return WF_OK;
  const char *impostor = wf_impostor(source->bytes);
  if (impostor) return wf_fail(WF_IO_ERROR, "the file is %s", impostor);
  if (is_plausible || source->bytes.size < sizeof *length) {
    return wf_fail(WF_IO_ERROR, "the file is cut short in its header");
  }
  return wf_fail(WF_IO_ERROR, "this is not a safetensors file");
}

wf_status wf_read_safetensors(wf_loading *loading, wf_source *source) {
  uint64_t length = 0;
  if (find_header(source, &length)) return wf_last_status();
  const char *text = (const char *)source->bytes.data + sizeof length;
  size_t data_start = sizeof length + length;
  while (length && text[length - 1] == '\0') length--;  // some writers pad with NULs

  wf_arena arena = {0};
  wf_json header;
  wf_status status = wf_json_parse(text, length, &arena, &header);
  if (status) {
    wf_fail(status, "in its header, %s", wf_last_error());
  } else if (header.kind != WF_JSON_OBJECT) {
    status = wf_fail(WF_IO_ERROR, "its header is no JSON object");
  } else {
    status = read_tensors(&header, source, data_start, &arena, loading);
  }
  wf_arena_free(&arena);
  return status;
}
