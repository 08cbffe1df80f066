// The C allocator, wrapped at link time.
#include "faults/allocator.h"

#include <errno.h>
#include <stdatomic.h>
#include <stddef.h>

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
void *__real_malloc(size_t size), *__wrap_malloc(size_t size);
void *__real_calloc(size_t count, size_t size), *__wrap_calloc(size_t count, size_t size);
void *__real_realloc(void *block, size_t size), *__wrap_realloc(void *block, size_t size);
void *__real_aligned_alloc(size_t alignment, size_t size);
void *__wrap_aligned_alloc(size_t alignment, size_t size);
char *__real_strdup(const char *text), *__wrap_strdup(const char *text);
void __real_free(void *block), __wrap_free(void *block);

static _Atomic int64_t countdown = INT64_MAX, live;
static atomic_bool keeps_failing, has_failed;

void fail_allocation(int64_t count, bool for_good) {
  keeps_failing = for_good;
  has_failed = false;
  countdown = count;
}

bool stop_failing(void) {
  countdown = INT64_MAX;
  return has_failed;
}

int64_t live_blocks(void) { return live; }

void count_blocks(int change) { live += change; }

static bool fails(void) {
  int64_t left = countdown--;
  if (left > 0 || (left < 0 && !keeps_failing)) return false;
  errno = ENOMEM;
  has_failed = true;
  return true;
}

static void *counted(void *block) {
  if (block) live++;
  return block;
}

void *__wrap_malloc(size_t size) { return fails() ? NULL : counted(__real_malloc(size)); }
char *__wrap_strdup(const char *text) { return fails() ? NULL : counted(__real_strdup(text)); }

void *__wrap_calloc(size_t count, size_t size) {
  return fails() ? NULL : counted(__real_calloc(count, size));
}

void *__wrap_aligned_alloc(size_t alignment, size_t size) {
  return fails() ? NULL : counted(__real_aligned_alloc(alignment, size));
}

void *__wrap_realloc(void *block, size_t size) {
  if (fails()) return NULL;
  return block ? __real_realloc(block, size) : counted(__real_realloc(NULL, size));
}

void __wrap_free(void *block) {
  if (block) live--;
  __real_free(block);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
