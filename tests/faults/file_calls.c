// The C library's file calls, wrapped at link time. Those that remove a file only follow another
// failure, and are left alone.
#include "faults/file_calls.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { TAKES_ROOM = 1, MOVES_BYTES = 2 };

static _Atomic int64_t countdown, mappings;
static _Atomic file_fault chosen;
static _Atomic(const char *) first_failed;
static atomic_bool is_failing, refuses_unnamed;

void fail_file_call(int64_t count, file_fault fault) {
  chosen = fault;
  countdown = count;
  first_failed = NULL;
  is_failing = true;
}

const char *stop_failing_file_calls(void) {
  is_failing = false;
  return first_failed;
}

int error_of(file_fault fault) {
  static const int errors[FILE_FAULT_COUNT] = {EIO, ESTALE, ENOSPC, EINTR};
  return errors[fault];
}

void refuse_unnamed_files(bool refuses) { refuses_unnamed = refuses; }

int64_t open_files(void) {
  int64_t count = mappings;
  for (int descriptor = 0; descriptor < 64; descriptor++) count += fcntl(descriptor, F_GETFD) >= 0;
  return count;
}

static bool applies(const char *path, int traits) {
  if (chosen == CALL_FAILS || chosen == KILLED) return true;
  if (chosen == PATH_FAILS) return path;
  return traits & (chosen == DISK_FILLS ? TAKES_ROOM : MOVES_BYTES);
}

// Whether `path` is, or lies beneath, the latest that was given with `begins`. A folder can still
// be listed, so that it can be removed.
static bool is_stale(const char *call, const char *path, bool begins) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  static char stale[PATH_MAX];
  pthread_mutex_lock(&lock);
  if (begins) snprintf(stale, sizeof stale, "%s", path);
  size_t length = strlen(stale);
  bool is_within = strncmp(path, stale, length) == 0 && (!path[length] || path[length] == '/');
  pthread_mutex_unlock(&lock);
  return is_within && strcmp(call, "opendir") != 0;
}

// `path` is NULL for a call on a descriptor.
static bool fails(const char *call, const char *path, int traits) {
  if (!is_failing || !applies(path, traits)) return false;
  int64_t left = countdown--;
  bool lasts =
      chosen == PATH_FAILS ? path && is_stale(call, path, left == 0) : chosen == DISK_FILLS;
  if (left > 0 || (left < 0 && !lasts)) return false;
  if (chosen == KILLED) raise(SIGKILL);
  if (left == 0) first_failed = call;
  errno = error_of(chosen);
  return true;
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
// NOLINTBEGIN(bugprone-macro-parentheses): these arguments are names, and lists that bring their
// own
#define DECLARE(name) __typeof__(name) __real_##name, __wrap_##name

// A call that does nothing but give `failure` if it fails.
#define WRAP(name, failure, path, traits, parameters, arguments)           \
  DECLARE(name);                                                           \
  __typeof__(failure) __wrap_##name parameters {                           \
    return fails(#name, path, traits) ? failure : __real_##name arguments; \
  }
// NOLINTEND(bugprone-macro-parentheses)

// clang-format off
WRAP(access, -1, path, 0, (const char *path, int mode), (path, mode))
WRAP(stat, -1, path, 0, (const char *path, struct stat *info), (path, info))
WRAP(lstat, -1, path, 0, (const char *path, struct stat *info), (path, info))
WRAP(fstat, -1, NULL, 0, (int file, struct stat *info), (file, info))
WRAP(fchmod, -1, NULL, 0, (int file, mode_t mode), (file, mode))
WRAP(flock, -1, NULL, 0, (int file, int operation), (file, operation))
WRAP(ftruncate, -1, NULL, 0, (int file, off_t size), (file, size))
WRAP(symlink, -1, path, TAKES_ROOM, (const char *target, const char *path), (target, path))
WRAP(mkdir, -1, path, TAKES_ROOM, (const char *path, mode_t mode), (path, mode))
WRAP(mkostemp, -1, path, TAKES_ROOM, (char *path, int flags), (path, flags))
WRAP(rename, -1, to, TAKES_ROOM, (const char *from, const char *to), (from, to))
WRAP(linkat, -1, to, TAKES_ROOM, (int a, const char *from, int b, const char *to, int flags), (a, from, b, to, flags))
WRAP(realpath, (char *)NULL, path, 0, (const char *path, char *resolved), (path, resolved))
WRAP(opendir, (DIR *)NULL, path, 0, (const char *path), (path))
WRAP(readdir, (struct dirent *)NULL, NULL, 0, (DIR *listing), (listing))
WRAP(fopen, (FILE *)NULL, path, 0, (const char *path, const char *mode), (path, mode))
// clang-format on

DECLARE(open);
DECLARE(close);
DECLARE(read);
DECLARE(pread);
DECLARE(write);
DECLARE(fsync);
DECLARE(mmap);
DECLARE(munmap);

int __wrap_open(const char *path, int flags, ...) {
  bool is_unnamed = (flags & O_TMPFILE) == O_TMPFILE, creates = is_unnamed || (flags & O_CREAT);
  va_list arguments;
  va_start(arguments, flags);
  mode_t mode = creates ? va_arg(arguments, mode_t) : 0;
  va_end(arguments);
  if (is_unnamed && refuses_unnamed) return errno = EOPNOTSUPP, -1;
  return fails("open", path, creates ? TAKES_ROOM : 0) ? -1 : __real_open(path, flags, mode);
}

// The file system has found out late that it cannot keep what was written. The descriptor is gone
// even so.
static int lose_contents(int file) {
  int error = errno;
  if ((fcntl(file, F_GETFL) & O_ACCMODE) != O_RDONLY && __real_ftruncate(file, 0) != 0) abort();
  errno = error;
  return -1;
}

int __wrap_close(int file) {
  int result = fails("close", NULL, TAKES_ROOM) ? lose_contents(file) : 0;
  return __real_close(file) | result;
}

// A real flush is slow, and changes nothing that a test can see.
int __wrap_fsync(int file) { return fails("fsync", NULL, TAKES_ROOM) ? lose_contents(file) : 0; }

ssize_t __wrap_read(int file, void *bytes, size_t size) {
  if (!fails("read", NULL, MOVES_BYTES)) return __real_read(file, bytes, size);
  return chosen == CUT_SHORT ? __real_read(file, bytes, (size + 1) / 2) : -1;
}

ssize_t __wrap_pread(int file, void *bytes, size_t size, off_t offset) {
  if (!fails("pread", NULL, MOVES_BYTES)) return __real_pread(file, bytes, size, offset);
  return chosen == CUT_SHORT ? __real_pread(file, bytes, (size + 1) / 2, offset) : -1;
}

ssize_t __wrap_write(int file, const void *bytes, size_t size) {
  bool is_first = !first_failed;
  if (!fails("write", NULL, TAKES_ROOM | MOVES_BYTES)) return __real_write(file, bytes, size);
  bool moves_some = chosen == CUT_SHORT || (chosen == DISK_FILLS && is_first);
  return moves_some ? __real_write(file, bytes, (size + 1) / 2) : -1;
}

void *__wrap_mmap(void *place, size_t size, int protection, int flags, int file, off_t offset) {
  if (fails("mmap", NULL, 0)) return MAP_FAILED;
  void *mapping = __real_mmap(place, size, protection, flags, file, offset);
  mappings += mapping != MAP_FAILED;
  return mapping;
}

int __wrap_munmap(void *mapping, size_t size) {
  mappings--;
  return __real_munmap(mapping, size);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
