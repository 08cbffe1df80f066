// The CPU's limits: several loops for each kind of work, of which a trial picks the fastest.
#include "hardware.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <weft/weft.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

enum { LINE = 64, HUGE_PAGE = 2 << 20, MAX_THREADS = 1024, CHAINS = 12, STREAMS = 4, LEAD = 8192 };

typedef void loop(char *to, const char *from, int64_t amount);

static struct {
  loop *best;
  char *to, *from;
  int64_t share;  // of each thread
  int threads;
} limit;

double bench_now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void copy_by_libc(char *to, const char *from, int64_t bytes) {
  memcpy(to, from, (size_t)bytes);
}

// The loops for vectors of one width. To keep many misses in flight, `read` follows several streams
// and `scan` fetches ahead along one.
#define LOOPS(name, width, target, store_past_cache)                                       \
  typedef float name##_vector __attribute__((vector_size(width)));                         \
  target static void name##_copy(char *to, const char *from, int64_t bytes) {              \
    for (int64_t i = 0; i < bytes; i += (width)) {                                         \
      *(volatile name##_vector *)(to + i) = *(const name##_vector *)(from + i);            \
    }                                                                                      \
  }                                                                                        \
  target static void name##_stream(char *to, const char *from, int64_t bytes) {            \
    for (int64_t i = 0; i < bytes; i += (width)) {                                         \
      store_past_cache((float *)(to + i), *(const name##_vector *)(from + i));             \
    }                                                                                      \
  }                                                                                        \
  target static void name##_read(char *to, const char *from, int64_t bytes) {              \
    name##_vector sums[STREAMS] = {0};                                                     \
    for (int64_t i = 0; i < bytes / STREAMS; i += (width)) {                               \
      _Pragma("GCC unroll 4") for (int k = 0; k < STREAMS; k++) {                          \
        sums[k] += *(const name##_vector *)(from + bytes / STREAMS * k + i);               \
      }                                                                                    \
    }                                                                                      \
    *(name##_vector *)to = sums[0] + sums[1] + sums[2] + sums[3];                          \
  }                                                                                        \
  target static void name##_scan(char *to, const char *from, int64_t bytes) {              \
    name##_vector sums[STREAMS] = {0};                                                     \
    for (const char *end = from + bytes; from < end; from += (int64_t)STREAMS * (width)) { \
      _Pragma("GCC unroll 4") for (int64_t k = 0; k < STREAMS; k++) {                      \
        __builtin_prefetch((const void *)((uintptr_t)(from + k * (width)) + LEAD), 0, 2);  \
        sums[k] += ((const name##_vector *)from)[k];                                       \
      }                                                                                    \
    }                                                                                      \
    *(name##_vector *)to = sums[0] + sums[1] + sums[2] + sums[3];                          \
  }                                                                                        \
  target static void name##_flops(char *to, const char *from, int64_t flops) {             \
    const name##_vector *given = (const name##_vector *)from;                              \
    name##_vector chains[CHAINS], factor = given[CHAINS];                                  \
    _Pragma("GCC unroll 12") for (int k = 0; k < CHAINS; k++) chains[k] = given[k];        \
    for (int64_t done = 0; done < flops; done += CHAINS * (width) / 2) {                   \
      _Pragma("GCC unroll 12") for (int k = 0; k < CHAINS; k++) {                          \
        chains[k] = chains[k] * factor + factor;                                           \
      }                                                                                    \
    }                                                                                      \
    _Pragma("GCC unroll 12") for (int k = 0; k < CHAINS; k++) {                            \
      ((name##_vector *)to)[k] = chains[k];                                                \
    }                                                                                      \
  }

#ifdef __x86_64__
LOOPS(narrow, 16, , _mm_stream_ps)
LOOPS(avx2, 32, __attribute__((target("avx2,fma"))), _mm256_stream_ps)
LOOPS(avx512, 64, __attribute__((target("avx512f"))), _mm512_stream_ps)
#else
#define PLAIN_STORE(to, value) (*(volatile narrow_vector *)(to) = (value))
LOOPS(narrow, 16, , PLAIN_STORE)
#endif

typedef struct loops {
  loop *copy, *stream, *read, *scan, *flops;
} loops;

#define LOOPS_OF(name) ((loops){name##_copy, name##_stream, name##_read, name##_scan, name##_flops})

static loops loops_for(const char *instruction_set) {
#ifdef __x86_64__
  if (strcmp(instruction_set, "avx2") == 0) return LOOPS_OF(avx2);
  if (strcmp(instruction_set, "baseline") != 0) return LOOPS_OF(avx512);
#endif
  (void)instruction_set;
  return LOOPS_OF(narrow);
}

typedef struct worker {
  pthread_t thread;
  int64_t steps, offset;
} worker;

static int64_t stride;  // between the threads' parts of the buffers

static void *work(void *context) {
  const worker *self = context;
  for (int64_t step = 0; step < self->steps; step++) {
    limit.best(limit.to + self->offset, limit.from + self->offset, limit.share);
  }
  return NULL;
}

double bench_time_limit(int64_t steps) {
  if (!limit.best) return -1;
  static worker workers[MAX_THREADS];
  double start = bench_now();
  int started = 0;
  for (; started < limit.threads; started++) {
    worker *next = &workers[started];
    *next = (worker){.steps = steps, .offset = stride * started};
    if (started > 0 && pthread_create(&next->thread, NULL, work, next) != 0) break;
  }
  work(&workers[0]);
  for (int i = 1; i < started; i++) pthread_join(workers[i].thread, NULL);
  return started == limit.threads ? bench_now() - start : -1;
}

static char *touched_memory(int64_t bytes) {
  size_t whole = ((size_t)bytes / HUGE_PAGE + 1) * HUGE_PAGE;
  char *memory = aligned_alloc(HUGE_PAGE, whole);
  if (!memory) return NULL;
#ifdef MADV_HUGEPAGE
  madvise(memory, whole, MADV_HUGEPAGE);
#endif
  return memset(memory, 0x3c, whole);  // floats that are small and not subnormal
}

static void pick_fastest(loop *const *candidates, int count) {
  int64_t steps = 1 + (16 << 20) / limit.share;
  double least = 1e30;
  loop *fastest = candidates[0];
  for (int trial = 0; trial < 3 * count; trial++) {
    limit.best = candidates[trial % count];
    double seconds = bench_time_limit(steps);
    if (seconds >= 0 && seconds < least) least = seconds, fastest = limit.best;
  }
  limit.best = fastest;
}

bool bench_set_limit(const char *kind, int64_t amount) {
  free(limit.to);
  free(limit.from);
  memset(&limit, 0, sizeof limit);
  wf_cpu_info cpu = {.size = sizeof cpu};
  if (!kind || amount < 1 || wf_get_cpu_info(&cpu) || cpu.threads > MAX_THREADS) return false;
  loops own = loops_for(cpu.instruction_set);
  bool computes = strcmp(kind, "flops") == 0, reads = strcmp(kind, "read") == 0;
  if (!computes && !reads && strcmp(kind, "copy") != 0) return false;
  const int64_t unit = (int64_t)LINE * STREAMS;
  limit.threads = cpu.threads;
  limit.share = (amount / cpu.threads / unit + 1) * unit;
  stride = computes ? (int64_t)LINE * (CHAINS + 1) : limit.share;
  limit.to = touched_memory(stride * cpu.threads);
  limit.from = touched_memory(stride * cpu.threads);
  if (!limit.to || !limit.from) return false;
  if (computes) {
    limit.best = own.flops;
  } else if (reads) {
    pick_fastest((loop *[]){own.read, own.scan}, 2);
  } else {
    pick_fastest((loop *[]){copy_by_libc, own.copy, own.stream}, 3);
  }
  return true;
}
