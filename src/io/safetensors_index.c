// Finds the safetensors files of a model: the one in its folder, or the shards that an index lists.
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/json.h"
#include "io/safetensors.h"

// Adds the path to the thread's latest failure, if `status` is one.
static wf_status blame(const char *path, wf_status status) {
  return status ? wf_fail(status, "%s: %s", path, wf_last_error()) : WF_OK;
}

static wf_status load_file(const char *path, wf_loading *loading) {
  wf_source *source = wf_source_open(path);
  wf_status status = source ? wf_read_safetensors(loading, source) : wf_last_status();
  wf_source_release(source);
  return blame(path, status);
}

// Whether a file name from an index stays within the index's folder. Symbolic links may still lead
// out, as those in Hugging Face's cache do.
static bool stays_inside(const wf_json *file) {
  if (file->kind != WF_JSON_STRING || strlen(file->string) != file->count) return false;
  for (const char *part = file->string;; part++) {
    size_t length = strcspn(part, "/");
    if (length == 0 || (length == 2 && strncmp(part, "..", 2) == 0)) return false;
    part += length;
    if (!*part) return true;
  }
}

static wf_status parse_index(const char *path, wf_arena *arena, wf_json *weights) {
  wf_source *source = wf_source_open(path);
  if (!source) return wf_last_status();
  wf_json index;
  wf_status status =
      wf_json_parse((const char *)source->bytes.data, source->bytes.size, arena, &index);
  const char *impostor = wf_impostor(source->bytes);
  wf_source_release(source);
  if (status) return impostor ? wf_fail(WF_IO_ERROR, "the file is %s", impostor) : status;

  const wf_json *map = wf_json_get(&index, "weight_map");
  if (!map || map->kind != WF_JSON_OBJECT) return wf_fail(WF_IO_ERROR, "it has no weight_map");
  for (size_t i = 0; i < map->count; i++) {
    if (stays_inside(&map->items[i])) continue;
    return wf_fail(WF_IO_ERROR, "the shard of '%s' is not a file name within the folder",
                   map->items[i].key);
  }
  *weights = *map;
  return WF_OK;
}

// Loads the shard `file`, and checks that it has every tensor that the index puts there.
static wf_status load_shard(const char *index_path, const wf_json *weights, const char *file,
                            wf_loading *loading) {
  const char *slash = strrchr(index_path, '/');
  int folder_length = slash ? (int)(slash - index_path) + 1 : 0;
  char path[PATH_MAX];
  if (snprintf(path, sizeof path, "%.*s%s", folder_length, index_path, file) >= PATH_MAX) {
    return wf_fail(WF_IO_ERROR, "a shard's name is too long");
  }
  if (access(path, F_OK) != 0 && errno == ENOENT) {
    return wf_fail(WF_IO_ERROR, "the shard %s is missing: download or copy it again", path);
  }
  int64_t first = (int64_t)wf_dict_count(loading->arrays);
  wf_status status = load_file(path, loading);
  for (size_t i = 0; i < weights->count && !status; i++) {
    const wf_json *entry = &weights->items[i];
    if (strcmp(entry->string, file) != 0 || wf_dict_find(loading->arrays, entry->key) >= first)
      continue;
    status = blame(path, wf_fail(WF_IO_ERROR, "it lacks '%s', which the index lists", entry->key));
  }
  return status;
}

static wf_status load_index(const char *path, wf_loading *loading) {
  wf_arena arena = {0};
  wf_json weights = {0};
  wf_dict *seen = wf_dict_new();  // its metadata keys are the shards that have been loaded
  wf_status status = seen ? parse_index(path, &arena, &weights) : wf_last_status();
  if (path != loading->path) blame(path, status);
  for (size_t i = 0; i < weights.count && !status; i++) {
    const char *file = weights.items[i].string;
    if (wf_dict_get_metadata(seen, file)) continue;
    status = wf_dict_set_metadata(seen, file, "");
    if (!status) status = load_shard(path, &weights, file, loading);
  }
  wf_dict_free(seen);
  wf_arena_free(&arena);
  return status;
}

static bool find_in(const char *folder, const char *name, char path[PATH_MAX]) {
  return snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX && access(path, F_OK) == 0;
}

static bool is_folder(const char *path) {
  struct stat info;
  return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

bool wf_is_safetensors_model(const char *path) {
  const char *extension = strrchr(path, '.');
  return (extension && strcmp(extension, ".json") == 0) || is_folder(path);
}

wf_status wf_read_safetensors_model(wf_loading *loading) {
  static const char index_name[] = "model.safetensors.index.json", name[] = "model.safetensors";
  if (!is_folder(loading->path)) return load_index(loading->path, loading);
  char inside[PATH_MAX];
  if (find_in(loading->path, index_name, inside)) return load_index(inside, loading);
  if (find_in(loading->path, name, inside)) return load_file(inside, loading);
  return wf_fail(WF_IO_ERROR, "the folder has neither %s nor %s", name, index_name);
}
