// The ordered dictionary: two hash tables that keep their entries in the order of insertion.
#include <stdlib.h>
#include <string.h>
#include <weft/dict.h>
#include <weft/scope.h>

#include "base/hash.h"
#include "base/vector.h"
#include "io/metadata.h"

typedef struct entry {
  char *name;
  uint64_t hash;
  wf_array array;      // in the table of arrays
  wf_quant_mode mode;  // likewise; 0 for a plain array
  wf_metadata *value;  // in the table of metadata
} entry;

typedef struct table {
  WF_VECTOR(entry) entries;
  size_t *slots;      // open addressing: an entry's position plus one, or 0
  size_t slot_count;  // 0, or a power of two that is at least twice the count of entries
} table;

struct wf_dict {
  table arrays, metadata;
};

// The slot that holds `name`, or the free one where it belongs.
static size_t *slot_of(const table *t, const char *name, uint64_t hash) {
  for (size_t probe = hash;; probe++) {
    size_t *slot = &t->slots[probe & (t->slot_count - 1)];
    if (!*slot) return slot;
    const entry *e = &t->entries.items[*slot - 1];
    if (e->hash == hash && strcmp(e->name, name) == 0) return slot;
  }
}

static void fill_slots(table *t) {
  if (t->slots) memset(t->slots, 0, t->slot_count * sizeof *t->slots);
  for (size_t i = 0; i < t->entries.count; i++) {
    *slot_of(t, t->entries.items[i].name, t->entries.items[i].hash) = i + 1;
  }
}

static entry *find(const table *t, const char *name) {
  if (!name || !t->entries.count) return NULL;
  size_t slot = *slot_of(t, name, wf_hash(name, strlen(name)));
  return slot ? &t->entries.items[slot - 1] : NULL;
}

static char *copy_text(const char *text) {
  size_t size = strlen(text) + 1;
  char *copy = malloc(size);
  return copy ? memcpy(copy, text, size) : NULL;
}

static bool make_room(table *t) {
  if (!WF_RESERVE(&t->entries, t->entries.count + 1)) return false;
  if (2 * t->entries.count < t->slot_count) return true;
  size_t slot_count = t->slot_count ? 2 * t->slot_count : 16;
  size_t *slots = malloc(slot_count * sizeof *slots);
  if (!slots) return false;
  free(t->slots);
  t->slots = slots;
  t->slot_count = slot_count;
  fill_slots(t);
  return true;
}

// The entry called `name`, added empty if it is absent; NULL if memory ran out.
static entry *find_or_add(table *t, const char *name) {
  entry *e = find(t, name);
  if (e) return e;
  char *copy = make_room(t) ? copy_text(name) : NULL;
  if (!copy) return NULL;
  e = &t->entries.items[t->entries.count];
  *e = (entry){.name = copy, .hash = wf_hash(name, strlen(name))};
  *slot_of(t, name, e->hash) = ++t->entries.count;
  return e;
}

static void free_entry(entry *e) {
  free(e->name);
  free(e->value);
  wf_release(e->array);
}

static void clear(table *t) {
  while (t->entries.count) free_entry(&t->entries.items[--t->entries.count]);
  fill_slots(t);
}

static void free_table(table *t) {
  clear(t);
  free(t->entries.items);
  free(t->slots);
}

static wf_status out_of_memory(void) { return wf_fail(WF_MEMORY_ERROR, "[dict] out of memory"); }

wf_dict *wf_dict_new(void) {
  wf_dict *dict = calloc(1, sizeof *dict);
  if (!dict) out_of_memory();
  return dict;
}

void wf_dict_free(wf_dict *dict) {
  if (!dict) return;
  free_table(&dict->arrays);
  free_table(&dict->metadata);
  free(dict);
}

size_t wf_dict_count(const wf_dict *dict) { return dict ? dict->arrays.entries.count : 0; }

int64_t wf_dict_find(const wf_dict *dict, const char *name) {
  const entry *e = dict ? find(&dict->arrays, name) : NULL;
  return e ? e - dict->arrays.entries.items : -1;
}

const char *wf_dict_name(const wf_dict *dict, size_t position) {
  return position < wf_dict_count(dict) ? dict->arrays.entries.items[position].name : NULL;
}

wf_array wf_dict_at(const wf_dict *dict, size_t position) {
  if (position >= wf_dict_count(dict)) {
    return wf_error_array(WF_INDEX_ERROR, "[dict] no position %zu among %zu arrays", position,
                          wf_dict_count(dict));
  }
  return wf_autorelease(wf_retain(dict->arrays.entries.items[position].array));
}

wf_array wf_dict_get(const wf_dict *dict, const char *name) {
  int64_t position = wf_dict_find(dict, name);
  if (position >= 0) return wf_dict_at(dict, (size_t)position);
  return wf_error_array(WF_VALUE_ERROR, "[dict] no array is called '%s'", name ? name : "");
}

wf_status wf_dict_set(wf_dict *dict, const char *name, wf_array value) {
  wf_status status = wf_check(value);
  if (status) return status;
  if (!dict || !name) return wf_fail(WF_VALUE_ERROR, "[dict] the dictionary or name is NULL");
  entry *e = find_or_add(&dict->arrays, name);
  if (!e) return out_of_memory();
  wf_array old = e->array;
  e->array = wf_retain(value);
  e->mode = 0;
  wf_release(old);
  return WF_OK;
}

bool wf_dict_is_quantized(const wf_dict *dict, const char *name) {
  const entry *e = dict ? find(&dict->arrays, name) : NULL;
  return e && e->mode;
}

wf_quantized wf_dict_get_quantized(const wf_dict *dict, const char *name) {
  wf_quantized value = {.data = wf_dict_get(dict, name)};
  if (wf_dict_is_quantized(dict, name)) {
    value.mode = find(&dict->arrays, name)->mode;
  } else if (!wf_failed(value.data)) {
    value.data = wf_error_array(WF_TYPE_ERROR, "[dict] '%s' is not quantised", name);
  }
  return value;
}

wf_status wf_dict_set_quantized(wf_dict *dict, const char *name, wf_quantized value) {
  if (wf_check(value.data)) return wf_last_status();
  const wf_quant_info *info = wf_quant_mode_info(value.mode);
  if (!info || !info->block_bytes) {
    return wf_fail(WF_VALUE_ERROR,
                   "[dict] only a GGUF type fits in one entry; for MLX's modes, set the data, "
                   "scales and biases apart");
  }
  if (wf_dtype_of(value.data) != WF_UINT8 || !wf_ndim(value.data) ||
      wf_dim(value.data, -1) % info->block_bytes) {
    return wf_fail(WF_VALUE_ERROR, "[dict] %s needs uint8 rows of whole %d-byte blocks", info->name,
                   info->block_bytes);
  }
  wf_status status = wf_dict_set(dict, name, value.data);
  if (!status) find(&dict->arrays, name)->mode = value.mode;
  return status;
}

static bool remove_entry(table *t, const char *name) {
  entry *e = find(t, name);
  if (!e) return false;
  free_entry(e);
  const entry *last = &t->entries.items[--t->entries.count];
  memmove(e, e + 1, (size_t)(last - e) * sizeof *e);
  fill_slots(t);
  return true;
}

bool wf_dict_remove(wf_dict *dict, const char *name) {
  return dict && remove_entry(&dict->arrays, name);
}

void wf_dict_clear(wf_dict *dict) {
  if (!dict) return;
  clear(&dict->arrays);
  clear(&dict->metadata);
}

void wf_dict_swap(wf_dict *a, wf_dict *b) {
  if (!a || !b) return;
  wf_dict kept = *a;
  *a = *b;
  *b = kept;
}

size_t wf_dict_metadata_count(const wf_dict *dict) {
  return dict ? dict->metadata.entries.count : 0;
}

const char *wf_dict_metadata_key(const wf_dict *dict, size_t position) {
  if (position >= wf_dict_metadata_count(dict)) return NULL;
  return dict->metadata.entries.items[position].name;
}

bool wf_dict_remove_metadata(wf_dict *dict, const char *key) {
  return dict && remove_entry(&dict->metadata, key);
}

const wf_metadata *wf_dict_get_metadata_value(const wf_dict *dict, const char *key) {
  const entry *e = dict ? find(&dict->metadata, key) : NULL;
  return e ? e->value : NULL;
}

wf_status wf_dict_set_metadata_value(wf_dict *dict, const char *key, const wf_metadata *value) {
  if (!dict || !key || !value) {
    return wf_fail(WF_VALUE_ERROR, "[dict] the dictionary, key or value is NULL");
  }
  wf_metadata *copy = wf_copy_metadata(key, value);
  if (!copy) return wf_last_status();
  entry *e = find_or_add(&dict->metadata, key);
  if (!e) {
    free(copy);
    return out_of_memory();
  }
  free(e->value);
  e->value = copy;
  return WF_OK;
}

const char *wf_dict_get_metadata(const wf_dict *dict, const char *key) {
  const wf_metadata *value = wf_dict_get_metadata_value(dict, key);
  return value && value->kind == WF_METADATA_TEXT ? value->text : NULL;
}

wf_status wf_dict_set_metadata(wf_dict *dict, const char *key, const char *text) {
  wf_metadata value = {.kind = WF_METADATA_TEXT, .count = text ? strlen(text) : 0, .text = text};
  return wf_dict_set_metadata_value(dict, key, text ? &value : NULL);
}
