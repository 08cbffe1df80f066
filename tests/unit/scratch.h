// A temporary folder to work in, as cmocka's set-up and tear-down for a group of tests.
#pragma once

#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "unit/expect.h"

// It is not kept as the group's state, which would hide each test's own.
static char scratch_folder[] = "/tmp/weft-test-XXXXXX";

static inline int enter_scratch(void **state) {
  (void)state;
  return !mkdtemp(scratch_folder) || chdir(scratch_folder) != 0;
}

static inline int remove_entry(const char *path, const struct stat *info, int kind,
                               struct FTW *walk) {
  (void)info, (void)kind, (void)walk;
  return remove(path);
}

static inline int leave_scratch(void **state) {
  (void)state;
  return chdir("/") != 0 || nftw(scratch_folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS) != 0;
}

// `mode` is fopen's.
static inline void put_bytes(const char *path, const char *mode, const void *bytes, size_t size) {
  FILE *file = fopen(path, mode);
  assert_non_null(file);
  assert_int_equal(fwrite(bytes, 1, size, file), size);
  assert_int_equal(fclose(file), 0);
}

static inline void put_text(const char *path, const char *text) {
  put_bytes(path, "w", text, strlen(text));
}
