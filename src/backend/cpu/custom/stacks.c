// One list of idle stacks, which all threads share.
#include "backend/cpu/custom/stacks.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

// Each stack is two mappings, and Linux allows a process 65,530. A guard is a whole page anywhere.
enum { MAX_STACKS = 16384, STACK_BYTES = 256 << 10, GUARD_BYTES = 64 << 10 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t returned = PTHREAD_COND_INITIALIZER;
static void *idle[MAX_STACKS];
static int idle_count, total;

// The threads that have stacks are gone, and will not return them. If one was changing the list, it
// is given up. Taking the lock before the fork would put it on both sides of the graph lock.
static void in_child(void) {
  if (pthread_mutex_trylock(&lock) != 0) idle_count = 0;
  total = idle_count;
  returned = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
  pthread_mutex_unlock(&lock);
}

static void watch_forks(void) { pthread_atfork(NULL, NULL, in_child); }

static bool add_stack(void) {
  if (total == MAX_STACKS) return false;
  char *guard =
      mmap(NULL, GUARD_BYTES + STACK_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (guard == MAP_FAILED) return false;
  if (mprotect(guard + GUARD_BYTES, STACK_BYTES, PROT_READ | PROT_WRITE) != 0) {
    munmap(guard, GUARD_BYTES + STACK_BYTES);
    return false;
  }
  // Tops at one offset in their pages would all compete for the same few lines of the cache.
  idle[idle_count++] = guard + GUARD_BYTES + STACK_BYTES - (size_t)(total++ % 16) * 192;
  return true;
}

wf_status wf_reserve_stacks(int count) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, watch_forks);
  pthread_mutex_lock(&lock);
  while (total < count && add_stack()) continue;
  bool enough = total >= count;
  pthread_mutex_unlock(&lock);
  if (enough) return WF_OK;
  return wf_fail(WF_MEMORY_ERROR, "[kernel] out of memory for the stacks of %d threads", count);
}

void wf_take_stacks(void **tops, int count) {
  pthread_mutex_lock(&lock);
  while (idle_count < count) {
    if (!add_stack()) pthread_cond_wait(&returned, &lock);
  }
  idle_count -= count;
  memcpy((void *)tops, (void *)(idle + idle_count), (size_t)count * sizeof *tops);
  pthread_mutex_unlock(&lock);
}

void wf_return_stacks(void *const *tops, int count) {
  pthread_mutex_lock(&lock);
  memcpy((void *)(idle + idle_count), (const void *)tops, (size_t)count * sizeof *tops);
  idle_count += count;
  pthread_cond_broadcast(&returned);
  pthread_mutex_unlock(&lock);
}
