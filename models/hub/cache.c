// Reads and writes the cache's refs, listings and snapshots.
#include "hub/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/system_error.h"
#include "base/util.h"
#include "hub/settings.h"

wf_status wf_hub_write_failure(const char *path) {
  bool is_full = errno == ENOSPC || errno == EDQUOT;
  return wf_fail(WF_IO_ERROR, "cannot write %s (%s): %sset HF_HUB_CACHE to another folder", path,
                 strerror(errno), is_full ? "free some space and run again to resume, or " : "");
}

wf_status wf_hub_make_parents(const char *path) {
  char folder[PATH_MAX];
  return wf_make_parents(path, folder) ? WF_OK : wf_hub_write_failure(folder);
}

static wf_status produce_text(const wf_sink *sink, const void *text) {
  return sink->write(sink->context, text, strlen(text));
}

static wf_status write_text(const char *path, const char *text) {
  if (wf_hub_make_parents(path)) return wf_last_status();
  wf_status status = wf_replace_file(path, produce_text, text);
  return status ? wf_fail(status, "cannot write %s: %s", path, wf_last_error()) : WF_OK;
}

wf_status wf_hub_cache_set_commit(wf_hub_repository *repository, const char *commit) {
  memcpy(repository->commit, commit, sizeof repository->commit);
  return wf_format_path(repository->snapshot, "%s/snapshots/%s", repository->folder, commit);
}

// A ref that is absent or damaged names no commit. One that cannot be read is an error, or the
// model would change to the hub's newest without being asked to.
static wf_status read_ref(wf_hub_repository *repository, const char *path) {
  struct stat info;
  if (stat(path, &info) == 0 ? !S_ISREG(info.st_mode) : wf_means_absence(errno)) return WF_OK;
  wf_source *source = wf_source_open(path);
  if (!source) {
    return wf_fail(wf_last_status(), "cannot read %s (%s): set HF_HUB_CACHE to another folder",
                   path, wf_last_error());
  }
  char text[64] = {0}, commit[WF_HUB_COMMIT_LENGTH + 2];
  memcpy(text, source->bytes.data, wf_min64((int64_t)source->bytes.size, sizeof text - 1));
  wf_source_release(source);
  bool is_known = sscanf(text, "%41s", commit) == 1 && wf_hub_is_hex(commit, WF_HUB_COMMIT_LENGTH);
  return is_known ? wf_hub_cache_set_commit(repository, commit) : WF_OK;
}

wf_status wf_hub_cache_open(wf_hub_repository *repository, const char *revision) {
  char root[PATH_MAX], path[PATH_MAX];
  char entry[sizeof repository->name + sizeof "models----"];
  const char *name = repository->name, *slash = strchr(name, '/');
  snprintf(entry, sizeof entry, "models--%.*s%s%s", (int)strcspn(name, "/"), name,
           slash ? "--" : "", slash ? slash + 1 : "");
  if (wf_hub_cache_folder(root) || wf_format_path(repository->folder, "%s/%s", root, entry) ||
      wf_format_path(repository->locks, "%s/.locks/%s", root, entry) ||
      wf_format_path(path, "%s/refs/%s", repository->folder, revision)) {
    return wf_last_status();
  }
  if (wf_hub_is_hex(revision, WF_HUB_COMMIT_LENGTH))
    return wf_hub_cache_set_commit(repository, revision);
  return read_ref(repository, path);
}

wf_status wf_hub_cache_check_writable(const wf_hub_repository *repository) {
  bool is_refused = faccessat(AT_FDCWD, repository->folder, W_OK, AT_EACCESS) != 0 &&
                    (errno == EACCES || errno == EROFS);
  return is_refused ? wf_hub_write_failure(repository->folder) : WF_OK;
}

void wf_hub_cache_write_tag(const wf_hub_repository *repository) {
  char path[PATH_MAX];
  struct stat info;
  int root = (int)(strrchr(repository->folder, '/') - repository->folder);
  if (wf_format_path(path, "%.*s/CACHEDIR.TAG", root, repository->folder) || !stat(path, &info))
    return;
  write_text(path, "Signature: 8a477f597d28d172789f06886806bc55\n");
}

wf_status wf_hub_cache_write_ref(const wf_hub_repository *repository, const char *revision) {
  char path[PATH_MAX];
  if (!strcmp(revision, repository->commit)) return WF_OK;
  if (wf_format_path(path, "%s/refs/%s", repository->folder, revision)) return wf_last_status();
  return write_text(path, repository->commit);
}

static wf_status listing_path(const wf_hub_repository *repository, char path[PATH_MAX]) {
  return wf_format_path(path, "%s/trees/%s.json", repository->folder, repository->commit);
}

wf_status wf_hub_cache_read_listing(const wf_hub_repository *repository, wf_hub_listing *listing) {
  char path[PATH_MAX];
  return listing_path(repository, path) ? wf_last_status() : wf_hub_listing_read(listing, path);
}

wf_status wf_hub_cache_write_listing(const wf_hub_repository *repository,
                                     const wf_hub_listing *listing) {
  char path[PATH_MAX];
  wf_text text = {0};
  wf_status status = listing_path(repository, path);
  if (!status) status = wf_hub_listing_format(listing, &text);
  if (!status) status = write_text(path, text.data);
  wf_text_free(&text);
  return status;
}

wf_status wf_hub_find_whole(const char *path, int64_t size, bool *is_whole) {
  struct stat info;
  bool exists = stat(path, &info) == 0;
  *is_whole = exists && S_ISREG(info.st_mode) && info.st_size == size;
  return exists || wf_means_absence(errno) ? WF_OK : wf_path_failure(path);
}

wf_status wf_hub_cache_find(const wf_hub_repository *repository, const wf_hub_file *file,
                            bool *is_whole) {
  char path[PATH_MAX];
  *is_whole = false;
  if (wf_folder_path(repository->snapshot, file->name, path)) return wf_last_status();
  return wf_hub_find_whole(path, file->size, is_whole);
}

wf_status wf_hub_cache_link(const wf_hub_repository *repository, const char *name,
                            const char *hash) {
  char link[PATH_MAX], blob[PATH_MAX], target[PATH_MAX];
  int length = 0;
  for (const char *slash = name; (slash = strchr(slash + 1, '/')) && length < PATH_MAX / 2;) {
    length += snprintf(target + length, 4, "../");
  }
  snprintf(target + length, PATH_MAX / 4, "../../blobs/%s", hash);
  if (wf_format_path(link, "%s/%s", repository->snapshot, name) ||
      wf_format_path(blob, "%s/blobs/%s", repository->folder, hash) || wf_hub_make_parents(link)) {
    return wf_last_status();
  }
  if (unlink(link) != 0 && !wf_means_absence(errno)) return wf_hub_write_failure(link);
  if (symlink(target, link) == 0 || errno == EEXIST) return WF_OK;
  // On a file system with no links, the snapshot holds the file itself.
  bool lacks_links = errno == EPERM || errno == ENOSYS || errno == EOPNOTSUPP;
  return lacks_links && rename(blob, link) == 0 ? WF_OK : wf_hub_write_failure(link);
}
