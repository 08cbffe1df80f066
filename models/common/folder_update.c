// Writing files aside, committing them with one rename, and moving them into place.
#include "common/folder_update.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/system_error.h"
#include "common/folder.h"
#include "common/problem.h"

#define DRAFT ".weft-draft"
#define SAVED ".weft-saved"

// A link is refused, since the files that it leads to are not an update's to move or remove.
static wf_status find_leftover(const char *path, bool *exists) {
  struct stat info;
  *exists = lstat(path, &info) == 0;
  if (!*exists) return wf_means_absence(errno) ? WF_OK : wf_path_failure(path);
  return S_ISDIR(info.st_mode) ? WF_OK : wf_fail(WF_IO_ERROR, "%s is in the way", path);
}

static wf_status move_file(const char *name, void *context) {
  const wf_folder_update *update = context;
  char from[PATH_MAX], to[PATH_MAX];
  if (wf_folder_path(update->saved, name, from) || wf_folder_path(update->folder, name, to))
    return wf_last_status();
  return rename(from, to) == 0 ? WF_OK : wf_path_failure(to);
}

// The flushes keep the renames in order through a power cut. Not every file system has them.
static wf_status move_into_place(wf_folder_update *update) {
  fsync(update->descriptor);
  if (wf_folder_each(update->saved, move_file, update)) return wf_last_status();
  fsync(update->descriptor);
  rmdir(update->saved);
  return WF_OK;
}

static wf_status make_draft(wf_folder_update *update) {
  bool has_saved, has_draft;
  if (find_leftover(update->saved, &has_saved) || find_leftover(update->draft, &has_draft) ||
      (has_saved && move_into_place(update))) {
    return wf_last_status();
  }
  if (has_draft) wf_folder_remove(update->draft);
  return mkdir(update->draft, 0777) == 0 ? WF_OK : wf_path_failure(update->draft);
}

// A child that was forked meanwhile would keep the lock, if it were only closed.
static void let_go(const wf_folder_update *update) {
  flock(update->descriptor, LOCK_UN);
  close(update->descriptor);
}

wf_status wf_folder_update_begin(wf_folder_update *update, const char *folder) {
  char parent[PATH_MAX];
  if (!folder || !*folder) return wf_fail(WF_VALUE_ERROR, "the folder has no name");
  if (wf_folder_path(folder, DRAFT, update->draft) || wf_folder_path(folder, SAVED, update->saved))
    return wf_last_status();
  if (!wf_make_parents(update->draft, parent)) return wf_path_failure(parent);
  update->folder = folder;
  update->descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (update->descriptor < 0) return wf_path_failure(folder);
  while (flock(update->descriptor, LOCK_EX) != 0 && errno == EINTR) continue;  // or there are none
  wf_status status = make_draft(update);
  if (status) let_go(update);
  return status;
}

// What would stop the file from being moved into place is found out here, before the commit.
wf_status wf_folder_update_add(const wf_folder_update *update, const char *name,
                               char path[PATH_MAX]) {
  char place[PATH_MAX];
  struct stat old;
  if (wf_folder_path(update->folder, name, place) || wf_folder_path(update->draft, name, path))
    return wf_last_status();
  if (stat(place, &old) != 0) return wf_means_absence(errno) ? WF_OK : wf_path_failure(place);
  if (!S_ISREG(old.st_mode)) return wf_fail(WF_IO_ERROR, "%s: it is not a regular file", place);
  if (access(place, W_OK) != 0) return wf_path_failure(place);

  // Whatever replaces this empty file takes its permissions.
  int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, old.st_mode & 0777);
  if (file < 0) return wf_path_failure(path);
  fchmod(file, old.st_mode & 0777);  // the umask may have taken some away
  close(file);
  return WF_OK;
}

wf_status wf_folder_update_end(wf_folder_update *update, wf_status status) {
  wf_problem cause = {0};
  if (!status && rename(update->draft, update->saved) != 0) status = wf_path_failure(update->saved);
  if (wf_problem_check(&cause, status)) {
    wf_folder_remove(update->draft);
  } else if (move_into_place(update)) {
    wf_problem_note(&cause, wf_last_status(),
                    "%s; the new files are whole, but some are still in %s", wf_last_error(),
                    update->saved);
  }
  let_go(update);
  return wf_problem_raise(&cause);
}

wf_status wf_folder_find_latest(const char *folder, const char *name, char path[PATH_MAX],
                                bool *exists) {
  struct stat info;
  if (wf_format_path(path, "%s/" SAVED "/%s", folder, name)) return wf_last_status();
  if ((*exists = lstat(path, &info) == 0)) return WF_OK;
  if (!wf_means_absence(errno)) return wf_path_failure(path);
  *exists = wf_folder_has(folder, name);
  return wf_folder_path(folder, name, path);
}
