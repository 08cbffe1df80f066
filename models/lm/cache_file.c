// A cache as a safetensors file. docs/models.md describes the format.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/checksum.h"
#include "base/util.h"
#include "common/failure.h"
#include "lm/cache.h"
#include "lm/modules.h"

#define FORMAT "weft-lm-cache"
enum { VERSION = 1 };

// The columns of the tensor "rows".
enum { LENGTH, DROPPED_FULL, DROPPED_SLIDING, IS_LONG, COLUMN_COUNT };

// Tells models apart by their architecture, their weights and adapters, and the settings that
// change keys without changing a shape.
static wf_status identify(const wf_lm *lm, char text[64]) {
  uint32_t sum;
  if (wf_loader_fingerprint(&lm->loader, &sum) || wf_lm_adapter_checksum(lm, &sum))
    return wf_last_status();
  for (int kind = 0; kind < WF_ATTENTION_KINDS; kind++) {
    const wf_rotary *rotary = &lm->rotary[kind];
    float settings[] = {(float)rotary->pair_count, (float)rotary->base, (float)rotary->factor,
                        kind == WF_SLIDING_ATTENTION && rotary->pair_count ? (float)lm->window : 0};
    sum = wf_checksum(sum, settings, sizeof settings);
  }
  snprintf(text, 64, "%s-%08" PRIx32, lm->architecture->name, sum);
  return WF_OK;
}

static wf_status put_number(wf_dict *file, const char *key, int64_t number) {
  char text[24];
  snprintf(text, sizeof text, "%" PRId64, number);
  return wf_dict_set_metadata(file, key, text);
}

static wf_status put_header(wf_dict *file, const wf_lm_cache *cache) {
  const wf_lm_cache_options *options = &cache->options;
  char model[64];
  bool failed = identify(cache->lm, model) || wf_dict_set_metadata(file, "format", FORMAT) ||
                put_number(file, "version", VERSION) ||
                wf_dict_set_metadata(file, "model", model) ||
                put_number(file, "bits", options->bits) ||
                put_number(file, "group_size", options->group_size) ||
                put_number(file, "window", options->window) ||
                put_number(file, "rollback", options->rollback);
  return failed ? wf_last_status() : WF_OK;
}

static wf_status put_rows(wf_dict *file, const wf_lm_cache *cache) {
  size_t count = (size_t)cache->row_count;
  int64_t(*table)[COLUMN_COUNT] = calloc(count, sizeof *table);
  if (!table) return wf_out_of_memory("lm_cache_save");
  for (size_t i = 0; i < count; i++) {
    table[i][LENGTH] = cache->rows[i].length;
    table[i][DROPPED_FULL] = cache->rows[i].dropped[WF_FULL_ATTENTION];
    table[i][DROPPED_SLIDING] = cache->rows[i].dropped[WF_SLIDING_ATTENTION];
    table[i][IS_LONG] = cache->rows[i].is_long;
  }
  wf_array rows =
      wf_from_data(table, count * COLUMN_COUNT, WF_INT64, WF_SHAPE(cache->row_count, COLUMN_COUNT));
  free(table);
  return wf_dict_set(file, "rows", rows);
}

static int64_t extent_of(const wf_lm_cache *cache, const wf_cache_slot *slot) {
  return slot->shelf == WF_NO_SHELF ? 0 : wf_cache_extent(cache, slot->shelf);
}

wf_status wf_lm_cache_save(wf_lm_cache *cache, const char *path) {
  if (!cache) return wf_missing("lm_cache_save", "cache");
  if (wf_lm_cache_eval(cache)) return wf_last_status();
  WF_SCOPE;
  wf_dict *file = wf_dict_new();
  bool failed = !file || put_header(file, cache) || put_rows(file, cache);
  for (size_t i = 0; i < cache->slot_count && !failed; i++) {
    const wf_cache_slot *slot = &cache->slots[i];
    failed = wf_dict_set(file, slot->name, wf_cache_resized(cache, slot, extent_of(cache, slot)));
  }
  failed = failed || wf_save_safetensors(path, file);
  wf_dict_free(file);
  return failed ? wf_last_status() : WF_OK;
}

// -1 if it is absent or no such number.
static int get_number(const wf_dict *file, const char *key) {
  const char *text = wf_dict_get_metadata(file, key);
  char *end = NULL;
  long number = text ? strtol(text, &end, 10) : -1;
  return number < 0 || number > INT32_MAX || end == text || *end ? -1 : (int)number;
}

static wf_status check_header(const wf_lm *lm, const wf_dict *file) {
  const char *format = wf_dict_get_metadata(file, "format");
  const char *model = wf_dict_get_metadata(file, "model");
  if (!format || strcmp(format, FORMAT) != 0 || !model) {
    return wf_fail(WF_IO_ERROR, "it is not a cache that Weft saved");
  }
  if (get_number(file, "version") != VERSION) {
    return wf_fail(WF_UNSUPPORTED_ERROR, "its format has version %d, and this Weft reads %d",
                   get_number(file, "version"), VERSION);
  }
  char own[64];
  if (identify(lm, own)) return wf_last_status();
  if (strcmp(model, own) == 0) return WF_OK;
  return wf_fail(WF_VALUE_ERROR,
                 "it was saved by another model, or with other adapters (%.64s, and this is %s)",
                 model, own);
}

static bool is_sound(const wf_lm_cache *cache, const wf_cache_row *row) {
  if (row->length < 0 || row->length > cache->lm->info.context_length) return false;
  for (int shelf = 0; shelf < WF_ATTENTION_KINDS; shelf++) {
    int64_t window = cache->shelves[shelf].window, dropped = row->dropped[shelf];
    if (dropped && (dropped < 0 || !window || dropped > row->length - (window - 1))) return false;
  }
  return true;
}

static wf_status get_rows(wf_lm_cache *cache, wf_array rows) {
  const int64_t *table = wf_data(rows, WF_INT64);
  for (int64_t i = 0; i < cache->row_count; i++, table += COLUMN_COUNT) {
    if (!table) return wf_last_status();
    cache->rows[i] = (wf_cache_row){
        table[LENGTH], {table[DROPPED_FULL], table[DROPPED_SLIDING]}, table[IS_LONG] != 0};
    if (!is_sound(cache, &cache->rows[i])) {
      return wf_fail(WF_IO_ERROR, "the lengths of row %" PRId64 " are damaged", i);
    }
  }
  return WF_OK;
}

// Floats may have been saved in another dtype. The result shares nothing with the file.
static wf_array get_slot(const wf_lm_cache *cache, const wf_cache_slot *slot, const wf_dict *file) {
  int64_t extent = extent_of(cache, slot);
  wf_array stored = wf_dict_get(file, slot->name), like = wf_cache_resized(cache, slot, extent);
  if (wf_failed(like)) return like;
  wf_ints shape = wf_shape(like);
  bool are_floats = wf_dtype_is_float(slot->dtype) && wf_dtype_is_float(wf_dtype_of(stored));
  if ((!are_floats && wf_dtype_of(stored) != slot->dtype) || wf_ndim(stored) != slot->ndim ||
      memcmp(wf_shape(stored).items, shape.items, shape.count * sizeof(int64_t)) != 0) {
    return wf_error_array(WF_IO_ERROR, "'%s' should be %s %s", slot->name,
                          wf_dtype_name(slot->dtype), WF_INTS_TEXT(shape));
  }
  stored = wf_astype(stored, slot->dtype);
  if (slot->shelf == WF_NO_SHELF) return wf_copy(stored);
  return wf_pad(stored, .after = WF_INTS(wf_cache_capacity(cache, slot) - extent),
                .axes = WF_AXES(2));
}

static wf_status get_cache(const wf_lm *lm, const wf_dict *file, wf_lm_cache **made) {
  WF_SCOPE;
  if (check_header(lm, file)) return wf_last_status();
  wf_array rows = wf_dict_get(file, "rows");
  if (wf_dtype_of(rows) != WF_INT64 || wf_ndim(rows) != 2 || wf_dim(rows, 1) != COLUMN_COUNT ||
      !wf_size(rows)) {
    return wf_fail(WF_IO_ERROR, "'rows' should be int64 (rows,%d)", COLUMN_COUNT);
  }
  wf_lm_cache *cache = *made = wf_lm_cache_new(
      lm, .rows = wf_dim(rows, 0), .bits = get_number(file, "bits"),
      .group_size = get_number(file, "group_size"), .window = get_number(file, "window"),
      .rollback = get_number(file, "rollback"));
  if (!cache || get_rows(cache, rows)) return wf_last_status();
  for (int shelf = 0; shelf < WF_SHELF_COUNT; shelf++) {
    cache->shelves[shelf].capacity = wf_cache_bucket(wf_cache_extent(cache, shelf) + 1);
  }
  for (size_t i = 0; i < cache->slot_count; i++) {
    cache->arrays[i] = get_slot(cache, &cache->slots[i], file);
  }
  return wf_cache_adopt_arrays(cache);
}

wf_lm_cache *wf_lm_cache_load(const wf_lm *lm, const char *path) {
  if (!lm) wf_missing("lm_cache_load", "model");
  wf_dict *file = lm ? wf_load(path, .format = WF_FORMAT_SAFETENSORS) : NULL;
  if (!file) return NULL;
  wf_lm_cache *cache = NULL;
  wf_status status = get_cache(lm, file, &cache);
  wf_dict_free(file);
  if (!status) return cache;
  wf_lm_cache_free(cache);
  wf_fail(status, "[lm_cache_load] %s: %s", path, wf_last_error());
  return NULL;
}
