// Brings one file into the cache: lock, resume, check, rename and link.
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "hub/client.h"
#include "hub/digest.h"

typedef struct download {
  wf_hub_client *client;
  const wf_hub_file *file;
  const char *hash;
  char url[PATH_MAX], blob[PATH_MAX], partial[PATH_MAX];
  int descriptor;  // of the partial file, for appending
  int64_t done;
  wf_digest digest;  // of the bytes so far
} download;

static wf_status report(const download *job, int64_t done) {
  const wf_hub_options *options = &job->client->options;
  if (!options->progress ||
      options->progress(job->file->name, done, job->file->size, options->context)) {
    return WF_OK;
  }
  return wf_fail(WF_IO_ERROR, "the download was stopped: run again to resume it");
}

// The end is reported once, when the file is in place.
static wf_status report_part(void *context) {
  const download *job = context;
  return job->done < job->file->size ? report(job, job->done) : WF_OK;
}

static void start_digest(download *job) {
  job->done = 0;
  job->digest = wf_digest_start(job->file->lfs_hash ? WF_SHA256 : WF_SHA1);
  if (job->file->lfs_hash) return;
  char header[32];  // git hashes this, with its NUL, before the contents
  wf_digest_add(&job->digest, header,
                snprintf(header, sizeof header, "blob %" PRId64, job->file->size) + 1);
}

static wf_status start_over(download *job) {
  start_digest(job);
  return ftruncate(job->descriptor, 0) == 0 ? WF_OK : wf_hub_write_failure(job->partial);
}

static wf_status fail_to_resume(const download *job) {
  return wf_fail(WF_IO_ERROR, "cannot read %s (%s): run again, and if this repeats, delete it",
                 job->partial, strerror(errno));
}

// Hashes what an earlier run left.
static wf_status resume(download *job) {
  struct stat info;
  if (fstat(job->descriptor, &info) != 0) return fail_to_resume(job);
  if (info.st_size > job->file->size) return start_over(job);
  start_digest(job);
  while (job->done < info.st_size) {
    char bytes[1 << 15];
    ssize_t count = pread(job->descriptor, bytes, sizeof bytes, job->done);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return fail_to_resume(job);
    if (count == 0) return start_over(job);
    wf_digest_add(&job->digest, bytes, count);
    job->done += count;
  }
  return WF_OK;
}

static wf_status receive(void *context, int64_t position, const char *bytes, size_t size) {
  download *job = context;
  if (position != job->done && start_over(job)) return wf_last_status();
  if ((int64_t)size > job->file->size - job->done) {
    return wf_fail(WF_IO_ERROR,
                   "the server sends more than the %" PRId64 " bytes that the hub lists",
                   job->file->size);
  }
  wf_digest_add(&job->digest, bytes, size);
  job->done += (int64_t)size;
  while (size) {
    ssize_t written = write(job->descriptor, bytes, size);
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) return wf_hub_write_failure(job->partial);
    bytes += written, size -= written;
  }
  return WF_OK;
}

static wf_status check_room(const download *job) {
  struct statvfs disk;
  if (fstatvfs(job->descriptor, &disk) != 0 || !disk.f_blocks) return WF_OK;
  double room = (double)(geteuid() ? disk.f_bavail : disk.f_bfree) * (double)disk.f_frsize;
  double needed = (double)(job->file->size - job->done);
  if (needed <= room) return WF_OK;
  return wf_fail(WF_IO_ERROR,
                 "it needs %.0f MB more, and %s has %.0f MB free: free some space, or set "
                 "HF_HUB_CACHE to another folder",
                 needed / 1e6, job->client->repository.folder, room / 1e6);
}

static wf_status receive_rest(download *job) {
  if (job->done == job->file->size) return WF_OK;
  wf_http_request request = {job->url, true, job->done, receive, report_part, job};
  wf_http_response response;
  if (check_room(job) || report_part(job) || wf_hub_get(job->client, &request, &response)) {
    return wf_last_status();
  }
  if (job->done == job->file->size) return WF_OK;
  return wf_fail(WF_IO_ERROR,
                 "the download was cut after %" PRId64 " of %" PRId64
                 " bytes: run again to resume it",
                 job->done, job->file->size);
}

static wf_status fill(download *job) {
  bool was_resumed = job->done > 0;
  if (receive_rest(job)) return wf_last_status();
  char hash[WF_DIGEST_TEXT_SIZE];
  wf_digest_finish(&job->digest, hash);
  if (!strcmp(hash, job->hash)) return WF_OK;
  if (start_over(job)) return wf_last_status();
  if (was_resumed) return fill(job);  // the fault may lie in the old part
  return wf_fail(WF_IO_ERROR,
                 "it arrived damaged (its hash is %s, not %s) and was discarded: run again, and if "
                 "this repeats, check your proxy",
                 hash, job->hash);
}

static wf_status fetch_blob(download *job) {
  bool is_whole;
  if (wf_hub_find_whole(job->blob, job->file->size, &is_whole)) return wf_last_status();
  if (is_whole) return WF_OK;
  if (wf_hub_make_parents(job->partial)) return wf_last_status();
  job->descriptor = open(job->partial, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
  if (job->descriptor < 0) return wf_hub_write_failure(job->partial);
  wf_status status = resume(job);
  if (!status) status = fill(job);
  if (!status && fsync(job->descriptor) != 0) status = wf_hub_write_failure(job->partial);
  if (close(job->descriptor) != 0 && !status) status = wf_hub_write_failure(job->partial);
  if (!status && rename(job->partial, job->blob) != 0) status = wf_hub_write_failure(job->blob);
  return status;
}

// Waits for the blob's lock, reporting its holder's progress. A file system with no locks grants
// it.
static wf_status lock(download *job, int *descriptor) {
  enum { SHARED = 0664 };  // whatever the umask, as in Python, so that a group can share the cache
  char path[PATH_MAX];
  if (wf_format_path(path, "%s/%s.lock", job->client->repository.locks, job->hash) ||
      wf_hub_make_parents(path)) {
    return wf_last_status();
  }
  while (true) {
    *descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC, SHARED);
    if (*descriptor < 0) return wf_hub_write_failure(path);
    fchmod(*descriptor, SHARED);
    bool is_ours = flock(*descriptor, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
    struct stat info;  // Python may remove a lock's file as it lets go
    if (is_ours && (fstat(*descriptor, &info) != 0 || info.st_nlink)) return WF_OK;
    close(*descriptor);
    job->done = stat(job->partial, &info) == 0 ? info.st_size : 0;
    if (wf_http_pause(&(wf_http_request){.poll = report_part, .context = job}, 1))
      return wf_last_status();
  }
}

static wf_status refuse_unchecked(void *context, int64_t position, const char *bytes, size_t size) {
  (void)context, (void)position, (void)bytes, (void)size;
  return wf_fail(WF_IO_ERROR, "the hub gives no hash to check it by");
}

// The hub hides a gated model's hashes, and gives its reason only when asked for the file.
static wf_status ask_why_hidden(const download *job) {
  wf_http_response response;
  wf_status status =
      wf_hub_get(job->client, &(wf_http_request){job->url, .receive = refuse_unchecked}, &response);
  return status ? status : refuse_unchecked(NULL, 0, NULL, 0);
}

static wf_status bring(download *job) {
  const wf_hub_repository *repository = &job->client->repository;
  if (wf_hub_file_url(job->client, job->file->name, job->url)) return wf_last_status();
  if (!job->hash) return ask_why_hidden(job);
  int held = -1;
  if (wf_format_path(job->blob, "%s/blobs/%s", repository->folder, job->hash) ||
      wf_format_path(job->partial, "%s.incomplete", job->blob) || lock(job, &held)) {
    return wf_last_status();
  }
  bool has_arrived;
  wf_status status = wf_hub_cache_find(repository, job->file, &has_arrived);
  if (!status && !has_arrived) {
    status = fetch_blob(job);
    if (!status) status = wf_hub_cache_link(repository, job->file->name, job->hash);
  }
  flock(held, LOCK_UN);  // a child that was forked meanwhile would keep it otherwise
  close(held);
  return status ? status : report(job, job->file->size);
}

wf_status wf_hub_download(wf_hub_client *client, const wf_hub_file *file) {
  bool is_cached;
  if (wf_hub_cache_find(&client->repository, file, &is_cached)) return wf_last_status();
  if (is_cached) return WF_OK;
  download job = {client, file, .hash = file->lfs_hash ? file->lfs_hash : file->git_hash};
  wf_status status = bring(&job);
  return status ? wf_fail(status, "%s: %s", file->name, wf_last_error()) : WF_OK;
}
