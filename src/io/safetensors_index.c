// Finds the safetensors files of a model: the one in its folder, the shards that an index lists, or
// else those that are numbered.
#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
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

// A file that cannot be asked about is not passed over: opening it gives the cause.
static bool may_exist(const char *path) { return access(path, F_OK) == 0 || errno != ENOENT; }

// Sets `path` to that of `file` in the index's folder, and says whether it may be there.
static bool find_shard(const char *index_path, const char *file, char path[PATH_MAX]) {
  const char *slash = strrchr(index_path, '/');
  int folder_length = slash ? (int)(slash - index_path) + 1 : 0;
  return snprintf(path, PATH_MAX, "%.*s%s", folder_length, index_path, file) < PATH_MAX &&
         may_exist(path);
}

// Loads the shard `file`, and checks that it has every tensor that the index puts there.
static wf_status load_shard(const char *index_path, const wf_json *weights, const char *file,
                            wf_loading *loading) {
  char path[PATH_MAX];
  if (!find_shard(index_path, file, path)) {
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

// The N of the folder's model-00001-of-N.safetensors; 0 unless there is just one such file.
// `error` is set if the folder cannot be listed.
static int count_numbered(const char *folder, int *error) {
  static const char pattern[] = "model-00001-of-[0-9][0-9][0-9][0-9][0-9].safetensors";
  DIR *entries = opendir(folder);
  if (!entries) return *error = errno, 0;
  int count = 0, found = 0;
  for (const struct dirent *entry; (errno = 0, entry = readdir(entries));) {
    if (fnmatch(pattern, entry->d_name, 0) != 0) continue;
    count = (int)strtol(strrchr(entry->d_name, '-') + 1, NULL, 10);
    found++;
  }
  *error = errno;
  closedir(entries);
  return found == 1 && !*error ? count : 0;
}

static wf_status load_numbered(const char *index_path, int count, wf_loading *loading) {
  wf_status status = WF_OK;
  for (int i = 1; i <= count && !status; i++) {
    char file[64];
    snprintf(file, sizeof file, "model-%05d-of-%05d.safetensors", i, count);
    status = load_shard(index_path, &(wf_json){0}, file, loading);
  }
  return status;
}

// Some converters copy the index of the model that they started from.
static bool is_stale(const char *index_path, const wf_json *weights) {
  char path[PATH_MAX];
  for (size_t i = 0; i < weights->count; i++) {
    if (find_shard(index_path, weights->items[i].string, path)) return false;
  }
  return true;
}

// The folder's `numbered` shards, if there are any, stand in for a stale index.
static wf_status load_index(const char *path, int numbered, wf_loading *loading) {
  wf_arena arena = {0};
  wf_json weights = {0};
  wf_dict *seen = wf_dict_new();  // its metadata keys are the shards that have been loaded
  wf_status status = seen ? parse_index(path, &arena, &weights) : wf_last_status();
  if (path != loading->path) blame(path, status);
  if (!status && numbered && is_stale(path, &weights)) {
    weights.count = 0;
    status = load_numbered(path, numbered, loading);
  }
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
  return snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX && may_exist(path);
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
  if (!is_folder(loading->path)) return load_index(loading->path, 0, loading);
  char inside[PATH_MAX];
  if (find_in(loading->path, name, inside)) return load_file(inside, loading);
  int error = 0, numbered = count_numbered(loading->path, &error);
  if (find_in(loading->path, index_name, inside)) return load_index(inside, numbered, loading);
  if (numbered) return load_numbered(inside, numbered, loading);
  if (error) return wf_fail(WF_IO_ERROR, "%s", strerror(error));
  return wf_fail(WF_IO_ERROR, "the folder has neither %s nor %s", name, index_name);
}
