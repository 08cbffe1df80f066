// Writing a folder aside, and renaming it into place.
#include "common/new_folder.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "common/folder.h"
#include "common/problem.h"

static wf_status refuse_place(const char *entry, void *path) {
  (void)entry;
  return wf_fail(WF_IO_ERROR, "%s exists already; name a new or empty folder", (char *)path);
}

static wf_status check_vacant(char *path) {
  struct stat info;
  if (lstat(path, &info) != 0) return WF_OK;
  return S_ISDIR(info.st_mode) ? wf_folder_each(path, refuse_place, path) : refuse_place("", path);
}

wf_status wf_new_folder_begin(wf_new_folder *folder, const char *path) {
  size_t length = path ? strlen(path) : 0;
  while (length > 1 && path[length - 1] == '/') length--;
  if (!length || length > PATH_MAX - 128) {
    return wf_fail(WF_VALUE_ERROR, "the path of the new folder is empty or too long");
  }
  snprintf(folder->path, PATH_MAX, "%.*s", (int)length, path);
  if (check_vacant(folder->path)) return wf_last_status();
  if (!wf_make_parents(folder->path, folder->draft)) return wf_path_failure(folder->draft);
  for (int attempt = 0; attempt < 1000; attempt++) {
    snprintf(folder->draft, PATH_MAX, "%.*s.partial-%d", (int)length, path, attempt);
    if (mkdir(folder->draft, 0777) == 0) return WF_OK;
    if (errno != EEXIST) break;
  }
  return wf_path_failure(path);
}

wf_status wf_new_folder_copy(const wf_new_folder *folder, const char *name, const char *from) {
  char path[PATH_MAX];
  if (!wf_folder_has(from, name)) return WF_OK;
  if (wf_folder_path(from, name, path)) return wf_last_status();
  wf_source *source = wf_source_open(path);
  if (!source) return wf_fail(wf_last_status(), "%s: %s", path, wf_last_error());
  wf_status status = wf_folder_write(folder->draft, name, source->bytes);
  wf_source_release(source);
  return status;
}

// Renaming fails if files have appeared in the folder's place meanwhile, so none is ever lost.
wf_status wf_new_folder_end(wf_new_folder *folder, wf_status status) {
  if (!status && rename(folder->draft, folder->path) == 0) return WF_OK;
  if (!status) status = wf_path_failure(folder->path);
  wf_problem cause = {0};
  wf_problem_check(&cause, status);
  wf_folder_remove(folder->draft);
  return wf_problem_raise(&cause);
}
