// Values of metadata: checking and copying them, and reading them as numbers.
#include "io/metadata.h"

#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "core/constant.h"

static bool has_numbers(const wf_metadata *value) {
  return value->kind == WF_METADATA_NUMBER || value->kind == WF_METADATA_NUMBERS;
}

static bool is_list(const wf_metadata *value) {
  return value->kind != WF_METADATA_TEXT && value->kind != WF_METADATA_NUMBER;
}

static size_t item_size(const wf_metadata *value) {
  if (value->kind == WF_METADATA_TEXT) return 1;
  return has_numbers(value) ? wf_dtype_size(value->dtype) : sizeof *value;
}

// The room for what a value points to, with a NUL and with padding.
static size_t room_for(const wf_metadata *value) {
  return (size_t)wf_round_up((int64_t)(value->count * item_size(value)) + 1, sizeof(uint64_t));
}

// What is wrong with a value, or NULL. Adds the room that it needs to `size`.
static const char *measure(const wf_metadata *value, int depth, size_t *size) {
  if (value->kind < WF_METADATA_TEXT || value->kind > WF_METADATA_LISTS) return "has no kind";
  if (is_list(value) && depth == WF_METADATA_MAX_DEPTH) return "nests too deep";
  if (value->kind == WF_METADATA_NUMBER && value->count != 1) return "has a count other than 1";
  if (value->count && !value->numbers) return "points to NULL";
  wf_dtype dtype = value->dtype;
  if (has_numbers(value) && dtype != WF_BOOL && dtype != WF_FLOAT32 && dtype != WF_FLOAT64 &&
      !wf_dtype_is_integer(dtype)) {
    return "is not bool, an integer, float32 or float64";
  }
  if (value->count > (SIZE_MAX / 4 - *size / 2) / sizeof *value / 2) return "is impossibly large";
  *size += room_for(value);
  for (size_t i = 0; i < value->count && is_list(value) && !has_numbers(value); i++) {
    const wf_metadata *item = &value->items[i];
    if (value->kind == WF_METADATA_TEXTS ? item->kind != WF_METADATA_TEXT : !is_list(item)) {
      return "has an item of the wrong kind";
    }
    const char *fault = measure(item, depth + 1, size);
    if (fault) return fault;
  }
  return NULL;
}

// `*unused` is zeroed memory, and moves past what is taken of it.
static void copy(wf_metadata *into, const wf_metadata *value, char **unused) {
  void *memory = *unused;
  *unused += room_for(value);
  *into = (wf_metadata){.kind = value->kind, .count = value->count, .numbers = memory};
  if (has_numbers(value)) into->dtype = value->dtype;
  if (into->dtype == WF_BOOL) {
    for (size_t i = 0; i < value->count; i++) ((bool *)memory)[i] = value->text[i] != 0;
  } else if (into->dtype || value->kind == WF_METADATA_TEXT) {
    if (value->count) memcpy(memory, value->numbers, value->count * item_size(value));
  } else {
    for (size_t i = 0; i < value->count; i++) {
      copy((wf_metadata *)memory + i, &value->items[i], unused);
    }
  }
}

wf_metadata *wf_copy_metadata(const char *key, const wf_metadata *value) {
  size_t size = sizeof *value;
  const char *fault = measure(value, 0, &size);
  wf_metadata *block = fault ? NULL : calloc(1, size);
  if (block) {
    copy(block, value, &(char *){(char *)(block + 1)});
  } else if (fault) {
    wf_fail(WF_VALUE_ERROR, "[dict] the metadata '%s' %s", key, fault);
  } else {
    wf_fail(WF_MEMORY_ERROR, "[dict] out of memory");
  }
  return block;
}

// Reads a number as int64 or float64.
static wf_status get_number(const wf_dict *dict, const char *key, wf_dtype dtype, void *into) {
  if (!key || !into) return wf_fail(WF_VALUE_ERROR, "[dict] the key or destination is NULL");
  const wf_metadata *value = wf_dict_get_metadata_value(dict, key);
  if (!value) return wf_fail(WF_VALUE_ERROR, "[dict] there is no metadata '%s'", key);
  if (value->kind != WF_METADATA_NUMBER) {
    return wf_fail(WF_TYPE_ERROR, "[dict] the metadata '%s' is not a number", key);
  }
  wf_number number = wf_load_number(value->numbers, value->dtype);
  if (dtype == WF_INT64 &&
      (number.dtype == WF_FLOAT64 || (number.dtype == WF_UINT64 && number.integer < 0))) {
    return wf_fail(WF_TYPE_ERROR, "[dict] the metadata '%s' is not an integer within int64", key);
  }
  wf_bits bits = wf_number_bits(number, dtype);
  memcpy(into, &bits, sizeof bits);
  return WF_OK;
}

wf_status wf_dict_get_metadata_int(const wf_dict *dict, const char *key, int64_t *number) {
  return get_number(dict, key, WF_INT64, number);
}

wf_status wf_dict_get_metadata_float(const wf_dict *dict, const char *key, double *number) {
  return get_number(dict, key, WF_FLOAT64, number);
}
