// Which files hold a model's weights. The loader asks that of a folder, and the hub of a listing.
#pragma once

#include <inttypes.h>

#include "base/json.h"
#include "base/vector.h"

// A folder that has the first needs neither the second nor shards.
#define WF_WEIGHTS_NAME "model.safetensors"
#define WF_INDEX_NAME "model.safetensors.index.json"

// A numbered shard is STEM-00001-of-00003.EXTENSION. Both formats take its number and the count.
#define WF_SHARD_NUMBERS "-%05" PRId64 "-of-%05" PRId64
#define WF_SHARD_NAME "model" WF_SHARD_NUMBERS ".safetensors"

typedef struct wf_shard_name {
  int stem_length;  // 0 if the name is not numbered, and it is then the first of one
  int64_t number, count;
} wf_shard_name;

// `extension` begins with its dot.
wf_shard_name wf_parse_shard_name(const char *name, const char *extension);

// What is known of a folder's files.
typedef struct wf_shard_folder {
  bool (*has)(const char *name, const void *context);
  const void *context;
  int64_t series_count, series_length;  // which wf_note_shard finds
} wf_shard_folder;

// Takes the name of each of the folder's files.
void wf_note_shard(wf_shard_folder *folder, const char *name);

// Whether just one series of numbered safetensors shards begins in the folder.
static inline bool wf_has_numbered_shards(const wf_shard_folder *folder) {
  return folder->series_count == 1;
}

// Starts as {0}; free `names.items` when done.
typedef struct wf_shards {
  WF_VECTOR(const char *) names;  // each once, and all within the folder
  const char *missing;            // the first that the folder lacks, where `names` stops; or NULL
  wf_json weight_map;             // each tensor's shard; empty if the index is not used
} wf_shards;

// The shards that an index lists. If it is NULL or stale, they are the folder's numbered ones, if
// it has such, whose names then live in `arena`.
wf_status wf_find_shards(const wf_shard_folder *folder, const wf_json *index, wf_arena *arena,
                         wf_shards *shards);
