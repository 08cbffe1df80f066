// Finds a model: on disk, then in the cache, then on the hub.
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/system_error.h"
#include "common/failure.h"
#include "hub/client.h"
#include "hub/wanted.h"

enum { LONGEST_NAME = 96 };

// The length of the owner's or the repository's name at the start of `text`; 0 if there is none.
static size_t name_length(const char *text) {
  size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.");
  if (!length || length > LONGEST_NAME || strchr("-.", text[0]) || strchr("-.", text[length - 1]))
    return 0;
  return memmem(text, length, "--", 2) || memmem(text, length, "..", 2) ? 0 : length;
}

// The length of the repository's name in `model`; 0 if that can only be meant as a path. The hub's
// oldest models also answer to a name with no owner, such as "gpt2", and none of those has a dot.
static size_t repository_length(const char *model) {
  size_t owner = name_length(model);
  if (!model[owner]) return strchr(model, '.') ? 0 : owner;
  size_t name = owner && model[owner] == '/' ? name_length(model + owner + 1) : 0;
  if (!name) return 0;
  const char *rest = model + owner + 1 + name;
  bool is_gguf = wf_ends_with(model, ".gguf");
  bool is_file = is_gguf || wf_ends_with(model, ".json") || wf_ends_with(model, ".safetensors");
  bool fits =
      *rest ? *rest == '/' && is_gguf && wf_hub_is_safe_name(rest + 1, strlen(rest + 1)) : !is_file;
  return fits ? (size_t)(rest - model) : 0;
}

static wf_status require_cached(void *context, const wf_hub_file *file) {
  const wf_hub_client *client = context;
  bool is_cached;
  if (wf_hub_cache_find(&client->repository, file, &is_cached)) return wf_last_status();
  return is_cached ? WF_OK : wf_fail(WF_IO_ERROR, "the cache lacks its %s", file->name);
}

static wf_status download(void *client, const wf_hub_file *file) {
  return wf_hub_download(client, file);
}

// Whether a failure tells of more than a lack of files. One about a file starts with its path.
static bool is_fault(wf_status status, const wf_hub_repository *repository) {
  const char *snapshot = repository->snapshot;
  return status == WF_MEMORY_ERROR ||
         (status && !strncmp(wf_last_error(), snapshot, strlen(snapshot)));
}

// Python records a commit's listing only at times. Without one, the snapshot has to speak for
// itself, and no size can be checked. So one that is damaged is got again, if that can be done.
static wf_status find_in_cache(wf_hub_client *client, wf_hub_wish wish, char path[PATH_MAX]) {
  const wf_hub_repository *repository = &client->repository;
  if (!*repository->commit) return wf_fail(WF_IO_ERROR, "it is not in the cache");
  wish.obtain = require_cached;
  wf_hub_listing listing = {0};
  wf_status status = wf_hub_cache_read_listing(repository, &listing);
  if (status != WF_MEMORY_ERROR && wish.only_essentials) status = WF_OK;
  bool is_recorded = listing.files.count;
  if (!status && !is_recorded) status = wf_hub_listing_scan(&listing, repository->snapshot);
  if (!status) status = wf_hub_obtain_wanted(&listing, repository->snapshot, &wish, path);
  if (!is_recorded && !is_fault(status, repository) &&
      (status || !(wish.only_essentials || wf_hub_looks_whole(&listing, &wish)))) {
    status = wf_fail(WF_IO_ERROR, "the cache has only part of it");
  }
  wf_hub_listing_free(&listing);
  return status;
}

// The revision moves last, so that an update that is cut leaves the older snapshot in use.
static wf_status download_listed(wf_hub_client *client, const wf_hub_listing *listing,
                                 wf_hub_wish wish, bool is_new_commit, char path[PATH_MAX]) {
  const wf_hub_repository *repository = &client->repository;
  wish.obtain = download;
  if (wf_hub_obtain_wanted(listing, repository->snapshot, &wish, path)) return wf_last_status();
  wf_hub_cache_write_tag(repository);
  wf_hub_cache_write_listing(repository, listing);  // at worst, the next run asks the hub again
  return is_new_commit ? wf_hub_cache_write_ref(repository, client->options.revision) : WF_OK;
}

static wf_status check_may_download(const wf_hub_repository *repository) {
  if (!wf_hub_is_offline()) return wf_hub_cache_check_writable(repository);
  return wf_fail(WF_IO_ERROR, "HF_HUB_OFFLINE forbids a download: unset it to allow one");
}

// When the hub is of no help, a snapshot with the essentials will do.
static wf_status make_do(wf_hub_client *client, wf_hub_wish wish, char path[PATH_MAX]) {
  wf_status status = wf_last_status();
  char cause[1024];
  snprintf(cause, sizeof cause, "%s", wf_last_error());
  if (status == WF_MEMORY_ERROR || client->options.refresh) return status;
  wish.only_essentials = true;
  wf_status cached = find_in_cache(client, wish, path);
  if (cached != WF_IO_ERROR) return cached;
  return wf_fail(status, "there is no such file or folder, %s, and %s", wf_last_error(), cause);
}

static wf_status resolve_name(wf_hub_client *client, wf_hub_wish wish, char path[PATH_MAX]) {
  wf_hub_repository *repository = &client->repository;
  const char *revision = client->options.revision;
  if (!wf_hub_is_safe_name(revision, strlen(revision))) {
    return wf_fail(WF_VALUE_ERROR, "'%.200s' is no name of a branch, tag or commit", revision);
  }
  if (wf_hub_cache_open(repository, revision)) return wf_last_status();
  if (*repository->commit && !client->options.refresh) {
    wf_status cached = find_in_cache(client, wish, path);
    if (!cached || cached == WF_MEMORY_ERROR) return cached;
  }

  char known[sizeof repository->commit];
  memcpy(known, repository->commit, sizeof known);
  wf_hub_listing listing = {0};
  wf_status status = check_may_download(repository);
  if (!status) status = wf_hub_list(client, &listing);
  status = status
               ? make_do(client, wish, path)
               : download_listed(client, &listing, wish, strcmp(known, repository->commit), path);
  wf_hub_listing_free(&listing);
  return status;
}

static wf_status resolve(const char *model, const wf_hub_options *options, char path[PATH_MAX]) {
  struct stat info;
  if (stat(model, &info) == 0) return wf_format_path(path, "%s", model);
  int cause = errno;
  // What may be there must not be taken for a name on the hub. But nothing can be meant in a
  // current folder that is closed to this user, as after sudo.
  bool is_shut_out = cause == EACCES && stat(".", &info) != 0 && errno == EACCES;
  if (!wf_means_absence(cause) && !is_shut_out) return wf_system_failure(cause);
  if (lstat(model, &info) == 0) return wf_fail(WF_IO_ERROR, "it is a link that leads nowhere");
  size_t length = repository_length(model);
  if (!length) {
    bool may_be_name = cause == ENOENT && name_length(model);
    return wf_fail(WF_IO_ERROR, "%s%s", strerror(cause),
                   may_be_name ? "; a model on the hub is owner/name or owner/name/file.gguf" : "");
  }
  wf_hub_client *client = calloc(1, sizeof *client);
  if (!client) return wf_no_memory();
  wf_copy_options(&client->options, sizeof client->options, options);
  if (!client->options.revision) client->options.revision = "main";
  memcpy(client->repository.name, model, length);
  wf_hub_wish wish = {.gguf = model[length] ? model + length + 1 : NULL,
                      .no_weights = client->options.no_weights,
                      .context = client};
  wf_status status = resolve_name(client, wish, path);
  wf_http_close(&client->http);
  free(client);
  return status;
}

char *(wf_hub_resolve)(const char *model, const wf_hub_options *options) {
  if (!model) return wf_missing("hub", "model"), NULL;
  if (!*model) return wf_fail(WF_VALUE_ERROR, "[hub] the model's name is empty"), NULL;
  char path[PATH_MAX];
  wf_status status = resolve(model, options, path);
  if (status) return wf_fail(status, "[hub] %.300s: %s", model, wf_last_error()), NULL;
  char *copy = strdup(path);
  if (!copy) wf_out_of_memory("hub");
  return copy;
}
