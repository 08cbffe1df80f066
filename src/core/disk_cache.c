// One file per kernel, named by a hash of its key: a header, the key in full, and the binary.
#include "core/disk_cache.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/util.h"

// The key follows it as the compiler's identity and the source, each with its NUL.
typedef struct header {
  char format[8];
  uint64_t identity_size, source_size, binary_size;
  uint64_t checksum;  // of the binary
} header;

// Far above any kernel, and low enough that a stray file cannot exhaust memory.
enum { MAX_FILE_SIZE = 1 << 28 };

static header header_for(const char *identity, const char *source, const char *binary,
                         size_t binary_size) {
  return (header){.format = "weft-k1",
                  .identity_size = strlen(identity) + 1,
                  .source_size = strlen(source) + 1,
                  .binary_size = binary_size,
                  .checksum = wf_hash(binary, binary_size)};
}

static bool find_path(const char *identity, const char *source, char path[PATH_MAX]) {
  static const struct {
    const char *variable, *below;
    bool must_be_absolute;  // XDG's specification says to ignore any other
  } places[] = {{"WEFT_CACHE_DIR", "", false},
                {"XDG_CACHE_HOME", "/weft", true},
                {"HOME", "/.cache/weft", false}};
  uint64_t name = wf_hash(identity, strlen(identity)) ^ wf_hash(source, strlen(source));
  for (size_t i = 0; i < WF_COUNT_OF(places); i++) {
    const char *root = getenv(places[i].variable);
    if (!root || !root[0] || (places[i].must_be_absolute && root[0] != '/')) continue;
    return snprintf(path, PATH_MAX, "%s%s/kernels/%016" PRIx64, root, places[i].below, name) <
           PATH_MAX;
  }
  return false;
}

static bool read_file(const char *path, wf_text *contents) {
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);  // a pipe must not make it wait
  if (file < 0) return false;
  struct stat facts;
  ssize_t count = -1;
  if (fstat(file, &facts) == 0 && S_ISREG(facts.st_mode) && facts.st_size <= MAX_FILE_SIZE) {
    char block[16384];
    while ((count = read(file, block, sizeof block)) > 0) {
      wf_text_append(contents, block, (size_t)count);
    }
  }
  close(file);
  return count == 0 && !contents->failed;
}

// Where the binary starts, if the file is whole and has this key; else 0.
static size_t find_binary(const wf_text *file, const char *identity, const char *source) {
  size_t start = sizeof(header) + strlen(identity) + 1 + strlen(source) + 1;
  if (file->length <= start) return 0;
  header expected = header_for(identity, source, file->data + start, file->length - start);
  const char *key = file->data + sizeof expected;
  bool matches = memcmp(file->data, &expected, sizeof expected) == 0 &&
                 memcmp(key, identity, expected.identity_size) == 0 &&
                 memcmp(key + expected.identity_size, source, expected.source_size) == 0;
  return matches ? start : 0;
}

bool wf_disk_cache_read(const char *identity, const char *source, wf_text *binary) {
  char path[PATH_MAX];
  wf_text file = {0};
  bool found = find_path(identity, source, path) && read_file(path, &file);
  size_t start = found ? find_binary(&file, identity, source) : 0;
  if (start == 0) {
    wf_text_free(&file);
    return false;
  }
  file.length -= start;
  memmove(file.data, file.data + start, file.length + 1);
  *binary = file;
  return true;
}

// The files are code that will run, so new folders are private.
static void make_folders(char *path) {
  for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    mkdir(path, 0700);
    *slash = '/';
  }
}

static bool write_all(int file, const void *bytes, size_t size) {
  return write(file, bytes, size) == (ssize_t)size;
}

void wf_disk_cache_write(const char *identity, const char *source, const wf_text *binary) {
  char path[PATH_MAX], aside[PATH_MAX + 8];
  if (!find_path(identity, source, path)) return;
  make_folders(path);
  snprintf(aside, sizeof aside, "%s.XXXXXX", path);
  int file = mkostemp(aside, O_CLOEXEC);
  if (file < 0) return;
  header head = header_for(identity, source, binary->data, binary->length);
  bool written =
      write_all(file, &head, sizeof head) && write_all(file, identity, head.identity_size) &&
      write_all(file, source, head.source_size) && write_all(file, binary->data, binary->length);
  if (close(file) != 0 || !written || rename(aside, path) != 0) unlink(aside);
}
