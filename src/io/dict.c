// The ordered dictionary: two hash tables that keep their entries in the order of insertion.
#include <stdlib.h>
#include <string.h>
#include <weft/dict.h>
#include <weft/scope.h>

#include "base/hash.h"
#include "base/vector.h"

typedef struct entry {
  char *name;
  uint64_t hash;
  wf_array array;  // in the table of arrays
  char *text;      // in the table of metadata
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
  free(e->text);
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
  wf_release(old);
  return WF_OK;
}

bool wf_dict_remove(wf_dict *dict, const char *name) {
  entry *e = dict ? find(&dict->arrays, name) : NULL;
  if (!e) return false;
  table *t = &dict->arrays;
  free_entry(e);
  const entry *last = &t->entries.items[--t->entries.count];
  memmove(e, e + 1, (size_t)(last - e) * sizeof *e);
  fill_slots(t);
  return true;
}

void wf_dict_clear(wf_dict *dict) {
  if (!dict) return;
  clear(&dict->arrays);
  clear(&dict->metadata);
}

size_t wf_dict_metadata_count(const wf_dict *dict) {
  return dict ? dict->metadata.entries.count : 0;
}

const char *wf_dict_metadata_key(const wf_dict *dict, size_t position) {
  if (position >= wf_dict_metadata_count(dict)) return NULL;
  return dict->metadata.entries.items[position].name;
}

const char *wf_dict_get_metadata(const wf_dict *dict, const char *key) {
  const entry *e = dict ? find(&dict->metadata, key) : NULL;
  return e ? e->text : NULL;
}

wf_status wf_dict_set_metadata(wf_dict *dict, const char *key, const char *text) {
  if (!dict || !key || !text) {
    return wf_fail(WF_VALUE_ERROR, "[dict] the dictionary, key or text is NULL");
  }
  char *copy = copy_text(text);
  entry *e = copy ? find_or_add(&dict->metadata, key) : NULL;
  if (!e) {
    free(copy);
    return out_of_memory();
  }
  free(e->text);
  e->text = copy;
  return WF_OK;
}
