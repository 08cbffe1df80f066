// Finds the safetensors files of a model: the one in its folder, the shards that an index lists, or
// else those that are numbered.
#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/shards.h"
#include "base/system_error.h"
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

static wf_status parse_index(const char *path, wf_arena *arena, wf_json *index) {
  wf_source *source = wf_source_open(path);
  if (!source) return wf_last_status();
  wf_status status =
      wf_json_parse((const char *)source->bytes.data, source->bytes.size, arena, index);
  const char *impostor = status ? wf_impostor(source->bytes) : NULL;
  wf_source_release(source);
  return impostor ? wf_fail(WF_IO_ERROR, "the file is %s", impostor) : status;
}

// A file that cannot be asked about is not passed over: opening it gives the cause.
static bool may_exist(const char *path) {
  return access(path, F_OK) == 0 || !wf_means_absence(errno);
}

// Sets `path` to that of `file` in the index's folder, and says whether it fits.
static bool shard_path(const char *index_path, const char *file, char path[PATH_MAX]) {
  const char *slash = strrchr(index_path, '/');
  int folder_length = slash ? (int)(slash - index_path) + 1 : 0;
  return snprintf(path, PATH_MAX, "%.*s%s", folder_length, index_path, file) < PATH_MAX;
}

static bool has_shard(const char *file, const void *index_path) {
  char path[PATH_MAX];
  return shard_path(index_path, file, path) && may_exist(path);
}

// Loads the shard `file`, and checks that it has every tensor that the index puts there.
static wf_status load_shard(const char *index_path, const wf_json *weights, const char *file,
                            wf_loading *loading) {
  char path[PATH_MAX];
  shard_path(index_path, file, path);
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

// Gives the errno if the folder cannot be listed, and then notes nothing.
static int note_shards(const char *path, wf_shard_folder *folder) {
  DIR *entries = opendir(path);
  if (!entries) return errno;
  for (const struct dirent *entry; (errno = 0, entry = readdir(entries));)
    wf_note_shard(folder, entry->d_name);
  int error = errno;
  closedir(entries);
  if (error) folder->series_count = 0;
  return error;
}

// The folder's context is the path where its index is, or would be.
static wf_status load_shards(const wf_shard_folder *folder, bool has_index, wf_loading *loading) {
  const char *index_path = folder->context;
  wf_arena arena = {0};
  wf_json index;
  wf_shards shards = {0};
  wf_status status = has_index ? parse_index(index_path, &arena, &index) : WF_OK;
  if (!status) status = wf_find_shards(folder, has_index ? &index : NULL, &arena, &shards);
  if (has_index && index_path != loading->path) blame(index_path, status);
  if (!status && shards.missing) {
    char path[PATH_MAX];
    shard_path(index_path, shards.missing, path);
    status = wf_fail(WF_IO_ERROR, "the shard %s is missing: download or copy it again", path);
  }
  for (size_t i = 0; i < shards.names.count && !status; i++)
    status = load_shard(index_path, &shards.weight_map, shards.names.items[i], loading);
  free(shards.names.items);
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
  if (!is_folder(loading->path))
    return load_shards(&(wf_shard_folder){.has = has_shard, loading->path}, true, loading);
  char inside[PATH_MAX];
  if (find_in(loading->path, WF_WEIGHTS_NAME, inside)) return load_file(inside, loading);
  bool has_index = find_in(loading->path, WF_INDEX_NAME, inside);
  wf_shard_folder folder = {.has = has_shard, inside};
  int error = note_shards(loading->path, &folder);
  if (has_index || wf_has_numbered_shards(&folder)) return load_shards(&folder, has_index, loading);
  if (error) return wf_system_failure(error);
  return wf_fail(WF_IO_ERROR, "the folder has neither " WF_WEIGHTS_NAME " nor " WF_INDEX_NAME);
}
