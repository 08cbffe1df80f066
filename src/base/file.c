// Reading whole files, and replacing them safely.
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/system_error.h"

// A file smaller than this is copied, so that nothing done to it later can reach its arrays.
enum { SMALLEST_MAPPING = 1 << 22, LARGEST_TRANSFER = 1 << 30 };

static wf_status read_all(int descriptor, uint8_t *bytes, size_t size) {
  for (size_t done = 0; done < size;) {
    size_t wanted = size - done < LARGEST_TRANSFER ? size - done : LARGEST_TRANSFER;
    ssize_t count = read(descriptor, bytes + done, wanted);
    if (count < 0 && errno != EINTR) return wf_system_failure(errno);
    if (count == 0) return wf_fail(WF_IO_ERROR, "the file shrank while it was being read");
    if (count > 0) done += (size_t)count;
  }
  return WF_OK;
}

static wf_status fill_source(wf_source *source, int descriptor) {
  struct stat info;
  if (fstat(descriptor, &info) != 0) return wf_system_failure(errno);
  if (S_ISDIR(info.st_mode)) return wf_fail(WF_IO_ERROR, "it is a folder, not a file");
  if (!S_ISREG(info.st_mode)) return wf_fail(WF_IO_ERROR, "it is not a regular file");
  source->bytes.size = (size_t)info.st_size;
  if (source->bytes.size >= SMALLEST_MAPPING) {
    void *mapping = mmap(NULL, source->bytes.size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    // Some file systems cannot map, and are read instead.
    source->is_mapped = mapping != MAP_FAILED;
    if (source->is_mapped) {
      source->bytes.data = mapping;
      return WF_OK;
    }
  }
  uint8_t *copy = malloc(source->bytes.size ? source->bytes.size : 1);
  source->bytes.data = copy;
  return copy ? read_all(descriptor, copy, source->bytes.size)
              : wf_fail(WF_MEMORY_ERROR, "out of memory");
}

wf_source *wf_source_adopt(void *data, size_t size) {
  wf_source *source = malloc(sizeof *source);
  if (source) {
    *source = (wf_source){.bytes = {data, size}, .references = 1};
  } else {
    free(data);
    wf_fail(WF_MEMORY_ERROR, "out of memory");
  }
  return source;
}

wf_source *wf_source_open(const char *path) {
  wf_source *source = wf_source_adopt(NULL, 0);
  if (!source) return NULL;
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  wf_status status = descriptor < 0 ? wf_system_failure(errno) : fill_source(source, descriptor);
  if (descriptor >= 0) close(descriptor);
  if (!status) return source;
  wf_source_release(source);
  return NULL;
}

wf_source *wf_source_retain(wf_source *source) {
  atomic_fetch_add(&source->references, 1);
  return source;
}

void wf_source_release(void *source) {
  wf_source *own = source;
  if (!own || atomic_fetch_sub(&own->references, 1) > 1) return;
  if (own->is_mapped) {
    munmap((void *)own->bytes.data, own->bytes.size);
  } else {
    free((void *)own->bytes.data);
  }
  free(own);
}

void wf_source_evict(const wf_source *source, wf_bytes bytes) {
  if (!source->is_mapped) return;
  size_t before = (uintptr_t)bytes.data % (size_t)sysconf(_SC_PAGESIZE);
  madvise((void *)(bytes.data - before), before + bytes.size, MADV_DONTNEED);
}

const char *wf_impostor(wf_bytes bytes) {
  static const char web_page[] = "an HTML page, perhaps from a failed download";
  static const struct {
    const char *start, *description;
  } impostors[] = {
      {"version https://git-lfs", "a Git LFS pointer; `git lfs pull` fetches the real file"},
      {"<!doctype html", web_page},
      {"<html", web_page},
      {"<?xml", "an XML page, perhaps from a failed download"},
      {"PK\3\4", "a zip archive, such as a PyTorch checkpoint or an npz file"},
      {"\x80\x02\x8a\x0a", "a pickled PyTorch checkpoint; convert it to safetensors"},
      {"GGUF", "a GGUF file"},
      {"\223NUMPY", "an npy file"},
  };
  if (!bytes.size) return "empty";
  const char *text = (const char *)bytes.data, *end = text + bytes.size;
  if (bytes.size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0) text += 3;
  while (text < end && *text && strchr(" \t\r\n", *text)) text++;
  for (size_t i = 0; i < sizeof impostors / sizeof *impostors; i++) {
    size_t length = strlen(impostors[i].start);
    if ((size_t)(end - text) >= length && strncasecmp(text, impostors[i].start, length) == 0) {
      return impostors[i].description;
    }
  }
  return NULL;
}

static wf_status write_all(void *descriptor, const void *bytes, size_t size) {
  for (size_t done = 0; done < size;) {
    size_t wanted = size - done < LARGEST_TRANSFER ? size - done : LARGEST_TRANSFER;
    ssize_t count = write(*(const int *)descriptor, (const char *)bytes + done, wanted);
    if (count < 0 && errno != EINTR) return wf_system_failure(errno);
    if (count > 0) done += (size_t)count;
  }
  return WF_OK;
}

static wf_status produce_into(int descriptor, wf_producer produce, const void *context) {
  return produce(&(wf_sink){write_all, &descriptor}, context);
}

static wf_status close_after(wf_status status, int descriptor) {
  return close(descriptor) != 0 && !status ? wf_system_failure(errno) : status;
}

// Creates a file with no name in the folder that is the first `length` bytes of `path`, so that a
// process that is killed while it writes leaves nothing behind. -1 where that cannot be done.
static int create_unnamed(const char *path, int length, mode_t mode) {
#ifdef O_TMPFILE
  char folder[PATH_MAX];
  bool fits = snprintf(folder, sizeof folder, "%.*s.", length, path) < PATH_MAX;
  if (fits && access("/proc/self/fd", X_OK) == 0) {
    return open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
  }
#endif
  (void)path, (void)length, (void)mode;
  return -1;
}

// Gives such a file a name of its own in that folder or, if `unnamed` is -1, creates a new file.
// Returns the descriptor, or -1.
static int name_beside(const char *path, int length, mode_t mode, int unnamed,
                       char temporary[PATH_MAX]) {
  static atomic_uint serial;
  char own[32];
  snprintf(own, sizeof own, "/proc/self/fd/%d", unnamed);
  for (;;) {
    if (snprintf(temporary, PATH_MAX, "%.*s.weft-%ld-%u.tmp", length, path, (long)getpid(),
                 atomic_fetch_add(&serial, 1)) >= PATH_MAX) {
      errno = ENAMETOOLONG;
      return -1;
    }
    int descriptor = unnamed;
    if (unnamed < 0) {
      descriptor = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    } else if (linkat(AT_FDCWD, own, AT_FDCWD, temporary, AT_SYMLINK_FOLLOW) != 0) {
      descriptor = -1;
    }
    if (descriptor >= 0 || errno != EEXIST) return descriptor;
  }
}

// Makes a rename last through a power cut. The file is whole either way, so this may fail.
static void flush_folder(const char *path, int length) {
  char folder[PATH_MAX];
  snprintf(folder, sizeof folder, "%.*s.", length, path);
  int descriptor = open(folder, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return;
  fsync(descriptor);
  close(descriptor);
}

wf_status wf_replace_file(const char *path, wf_producer produce, const void *context) {
  struct stat old;
  bool exists = stat(path, &old) == 0;
  // Taking a file for absent would lose its permissions, or the link that leads to it.
  if (!exists && !wf_means_absence(errno)) return wf_system_failure(errno);
  if (exists && !S_ISREG(old.st_mode)) {
    int descriptor = open(path, O_WRONLY | O_CLOEXEC);
    return descriptor < 0 ? wf_system_failure(errno)
                          : close_after(produce_into(descriptor, produce, context), descriptor);
  }
  char resolved[PATH_MAX], temporary[PATH_MAX];
  if (exists && (access(path, W_OK) != 0 || !realpath(path, resolved)))
    return wf_system_failure(errno);
  if (exists) path = resolved;

  const char *slash = strrchr(path, '/');
  int folder_length = slash ? (int)(slash - path) + 1 : 0;
  mode_t mode = exists ? old.st_mode & 0777 : 0666;
  int descriptor = create_unnamed(path, folder_length, mode);
  bool is_named = descriptor < 0;
  if (is_named) descriptor = name_beside(path, folder_length, mode, -1, temporary);
  if (descriptor < 0) return wf_system_failure(errno);
  if (exists) fchmod(descriptor, mode);  // the umask may have taken some away
  wf_status status = produce_into(descriptor, produce, context);
  if (!status && fsync(descriptor) != 0) status = wf_system_failure(errno);
  if (!status && !is_named) {
    is_named = name_beside(path, folder_length, mode, descriptor, temporary) >= 0;
    if (!is_named) status = wf_system_failure(errno);
  }
  status = close_after(status, descriptor);
  if (!status && rename(temporary, path) != 0) status = wf_system_failure(errno);
  if (status) {
    if (is_named) unlink(temporary);
    return status;
  }
  flush_folder(path, folder_length);
  return WF_OK;
}
