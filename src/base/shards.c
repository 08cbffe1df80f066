// The names of numbered shards, and what an index of shards says.
#include "base/shards.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"

wf_shard_name wf_parse_shard_name(const char *name, const char *extension) {
  char ending[128];
  snprintf(ending, sizeof ending, "-[0-9][0-9][0-9][0-9][0-9]-of-[0-9][0-9][0-9][0-9][0-9]%s",
           extension);
  int stem = (int)strlen(name) - (int)(strlen("-00001-of-00003") + strlen(extension));
  if (stem <= 0 || fnmatch(ending, name + stem, 0) != 0) return (wf_shard_name){0, 1, 1};
  return (wf_shard_name){stem, strtol(name + stem + strlen("-"), NULL, 10),
                         wf_max64(strtol(name + stem + strlen("-00001-of-"), NULL, 10), 1)};
}

void wf_note_shard(wf_shard_folder *folder, const char *name) {
  char first[64];
  int64_t count = wf_parse_shard_name(name, ".safetensors").count;
  snprintf(first, sizeof first, WF_SHARD_NAME, (int64_t)1, count);
  if (strcmp(name, first) != 0) return;
  folder->series_count++;
  folder->series_length = count;
}

// Whether a name is fit to print, and stays within the index's folder on any system. Symbolic links
// may still lead out, as those in Hugging Face's cache do.
static bool stays_inside(const wf_json *file) {
  if (file->kind != WF_JSON_STRING) return false;
  for (size_t i = 0; i < file->count; i++) {
    uint8_t byte = (uint8_t)file->string[i];
    if (byte < ' ' || byte == 0x7F || byte == '\\') return false;
  }
  for (const char *part = file->string;; part++) {
    size_t length = strcspn(part, "/");
    if (length == 0 || (length == 2 && strncmp(part, "..", 2) == 0)) return false;
    part += length;
    if (!*part) return true;
  }
}

static wf_status check_map(const wf_json *map) {
  if (!map || map->kind != WF_JSON_OBJECT) return wf_fail(WF_IO_ERROR, "it has no weight_map");
  for (size_t i = 0; i < map->count; i++) {
    if (stays_inside(&map->items[i])) continue;
    return wf_fail(WF_IO_ERROR, "the shard of its tensor %zu is not a file name within the folder",
                   i + 1);
  }
  return WF_OK;
}

// Some converters copy the index of the model that they started from.
static bool is_stale(const wf_shard_folder *folder, const wf_json *map) {
  for (size_t i = 0; i < map->count; i++) {
    if (folder->has(map->items[i].string, folder->context)) return false;
  }
  return true;
}

// False if memory ran out, as it has if `name` is NULL.
static bool add(const wf_shard_folder *folder, const char *name, wf_shards *shards) {
  if (!name) return false;
  for (size_t i = shards->names.count; i-- > 0;) {
    if (strcmp(shards->names.items[i], name) == 0) return true;
  }
  if (folder->has(name, folder->context)) return WF_PUSH(&shards->names, name);
  shards->missing = name;
  return true;
}

wf_status wf_find_shards(const wf_shard_folder *folder, const wf_json *index, wf_arena *arena,
                         wf_shards *shards) {
  const wf_json *map = index ? wf_json_get(index, "weight_map") : NULL;
  if (index && check_map(map)) return wf_last_status();
  bool has_room = true;
  if (wf_has_numbered_shards(folder) && (!map || is_stale(folder, map))) {
    for (int64_t i = 1; i <= folder->series_length && has_room && !shards->missing; i++) {
      char name[64];
      snprintf(name, sizeof name, WF_SHARD_NAME, i, folder->series_length);
      has_room = add(folder, wf_arena_copy(arena, name, strlen(name) + 1), shards);
    }
  } else if (map) {
    shards->weight_map = *map;
    for (size_t i = 0; i < map->count && has_room && !shards->missing; i++)
      has_room = add(folder, map->items[i].string, shards);
  }
  return has_room ? WF_OK : wf_fail(WF_MEMORY_ERROR, "out of memory");
}
