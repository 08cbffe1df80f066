// Reading the small files of a model's folder.
#include "common/folder.h"

#include <dirent.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/system_error.h"
#include "common/failure.h"
#include "common/json_print.h"

char *wf_find_model(const char *model, const wf_hub_options *given, bool no_weights) {
  wf_hub_options hub;
  wf_copy_options(&hub, sizeof hub, given);
  hub.size = sizeof hub;
  hub.no_weights = no_weights;
  return (wf_hub_resolve)(model, &hub);
}

bool wf_is_folder(const char *path) {
  struct stat info;
  return stat(path, &info) == 0 ? S_ISDIR(info.st_mode) : !wf_means_absence(errno);
}

wf_status wf_path_failure(const char *path) {
  wf_status status = wf_system_failure(errno);
  return wf_fail(status, "%s: %s", path, wf_last_error());
}

bool wf_ends_with(const char *name, const char *ending) {
  size_t length = strlen(name), ending_length = strlen(ending);
  return length >= ending_length && strcmp(name + length - ending_length, ending) == 0;
}

wf_status wf_format_path(char path[PATH_MAX], const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int length = vsnprintf(path, PATH_MAX, format, arguments);
  va_end(arguments);
  return length < PATH_MAX ? WF_OK : wf_fail(WF_IO_ERROR, "%.200s...: the path is too long", path);
}

wf_status wf_folder_path(const char *folder, const char *name, char path[PATH_MAX]) {
  return wf_format_path(path, "%s/%s", folder, name);
}

bool wf_folder_has(const char *folder, const char *name) {
  char path[PATH_MAX];
  struct stat info;
  return wf_folder_path(folder, name, path) || lstat(path, &info) == 0 || !wf_means_absence(errno);
}

wf_status wf_folder_each(const char *folder, wf_status (*visit)(const char *name, void *context),
                         void *context) {
  DIR *listing = opendir(folder);
  if (!listing) return wf_means_absence(errno) ? WF_OK : wf_path_failure(folder);
  wf_status status = WF_OK;
  for (const struct dirent *entry; !status && (errno = 0, entry = readdir(listing));) {
    const char *name = entry->d_name;
    if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0) status = visit(name, context);
  }
  if (!status && errno) status = wf_path_failure(folder);
  closedir(listing);
  return status;
}

static wf_status remove_file(const char *name, void *folder) {
  char path[PATH_MAX];
  if (!wf_folder_path(folder, name, path)) unlink(path);
  return WF_OK;
}

void wf_folder_remove(const char *folder) {
  wf_folder_each(folder, remove_file, (void *)folder);
  rmdir(folder);
}

static wf_status parse(wf_bytes bytes, wf_json_kind kind, wf_arena *arena, wf_json *object) {
  wf_status status = wf_json_parse((const char *)bytes.data, bytes.size, arena, object);
  const char *impostor = status ? wf_impostor(bytes) : NULL;
  if (impostor) return wf_fail(WF_IO_ERROR, "the file is %s", impostor);
  if (status || object->kind == kind) return status;
  return wf_fail(WF_IO_ERROR, "it holds no JSON %s", kind == WF_JSON_OBJECT ? "object" : "list");
}

static wf_status read_json(const char *path, wf_json_kind kind, wf_arena *arena, wf_json *object) {
  wf_source *source = wf_source_open(path);
  wf_status status = source ? parse(source->bytes, kind, arena, object) : wf_last_status();
  wf_source_release(source);
  return status ? wf_fail(status, "%s: %s", path, wf_last_error()) : WF_OK;
}

wf_status wf_read_json_object(const char *path, wf_arena *arena, wf_json *object) {
  return read_json(path, WF_JSON_OBJECT, arena, object);
}

wf_status wf_read_json_list(const char *path, wf_arena *arena, wf_json *list) {
  return read_json(path, WF_JSON_ARRAY, arena, list);
}

wf_status wf_folder_read_json(const char *folder, const char *name, wf_arena *arena,
                              wf_json *object) {
  char path[PATH_MAX];
  *object = (wf_json){.kind = WF_JSON_OBJECT};
  if (wf_folder_path(folder, name, path)) return wf_last_status();
  return wf_folder_has(folder, name) ? wf_read_json_object(path, arena, object) : WF_OK;
}

bool wf_make_parents(const char *path, char failed[PATH_MAX]) {
  for (const char *slash = path; *slash && (slash = strchr(slash + 1, '/'));) {
    struct stat info;
    snprintf(failed, PATH_MAX, "%.*s", (int)(slash - path), path);
    if (stat(failed, &info) != 0 && mkdir(failed, 0777) != 0 && errno != EEXIST) return false;
  }
  return true;
}

static wf_status produce_bytes(const wf_sink *sink, const void *context) {
  const wf_bytes *bytes = context;
  return bytes->size ? sink->write(sink->context, bytes->data, bytes->size) : WF_OK;
}

wf_status wf_folder_write(const char *folder, const char *name, wf_bytes bytes) {
  char path[PATH_MAX], parent[PATH_MAX];
  if (!folder || !*folder) return wf_fail(WF_VALUE_ERROR, "the folder has no name");
  if (wf_folder_path(folder, name, path)) return wf_last_status();
  if (!wf_make_parents(path, parent)) return wf_path_failure(parent);
  wf_status status = wf_replace_file(path, produce_bytes, &bytes);
  return status ? wf_fail(status, "%s: %s", path, wf_last_error()) : WF_OK;
}

wf_status wf_folder_write_json(const char *folder, const char *name, const wf_json *value) {
  wf_text text = {0};
  wf_json_print(&text, value);
  wf_text_printf(&text, "\n");
  wf_bytes bytes = {(const uint8_t *)text.data, text.length};
  wf_status status = text.failed ? wf_no_memory() : wf_folder_write(folder, name, bytes);
  wf_text_free(&text);
  return status;
}
