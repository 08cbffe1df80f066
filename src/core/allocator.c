// A device's memory, cached by size.
#include "core/allocator.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/util.h"
#include "core/error.h"

// Sizes count units, and keep their five leading bits, so rounding up wastes at most a sixteenth.
// A large block is at first rounded only to whole pages, which is all that a steady loop needs.
enum { UNIT = 256, CLASSES_PER_DOUBLING = 16, LARGE_PAGE = 2 << 20 };

// A cache this small is never trimmed for being larger than the program's peak.
static const int64_t SMALL_CACHE = 64 << 20;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

void wf_lock_allocators(void) { pthread_mutex_lock(&mutex); }
void wf_unlock_allocators(void) { pthread_mutex_unlock(&mutex); }

static int class_of(int64_t bytes) {
  uint64_t units = (uint64_t)(bytes - 1) / UNIT;
  if (units < CLASSES_PER_DOUBLING) return (int)units;
  int shift = 63 - __builtin_clzll(units / CLASSES_PER_DOUBLING);
  return shift * CLASSES_PER_DOUBLING + (int)(units >> shift);
}

static int64_t class_bytes(int size_class) {
  int shift = size_class < CLASSES_PER_DOUBLING ? 0 : size_class / CLASSES_PER_DOUBLING - 1;
  return ((int64_t)(size_class - shift * CLASSES_PER_DOUBLING + 1) << shift) * UNIT;
}

void wf_allocator_init(wf_context *context, wf_allocator *allocator) {
  context->allocator = allocator;
  allocator->usage.limit = context->memory_size > 0 ? context->memory_size : INT64_MAX;
  allocator->usage.cache_limit = allocator->usage.limit / 2;
}

static wf_allocation *take_cached(wf_allocator *allocator, wf_allocation **link) {
  wf_allocation *block = *link;
  *link = block->next;
  allocator->usage.cached -= block->bytes;
  return block;
}

// The place in the cache of the smallest block with `least` bytes or more; or NULL.
static wf_allocation **find_cached(wf_allocator *allocator, int64_t least) {
  wf_allocation **best = NULL;
  for (wf_allocation **link = &allocator->cached[class_of(least)]; *link; link = &(*link)->next) {
    if ((*link)->bytes == least) return link;
    if ((*link)->bytes > least && (!best || (*link)->bytes < (*best)->bytes)) best = link;
  }
  return best;
}

// If the class has only smaller blocks, sizes vary, and a new one should suit them all.
static int64_t fresh_bytes(const wf_allocator *allocator, int64_t least) {
  int size_class = class_of(least);
  return allocator->cached[size_class] ? class_bytes(size_class) : least;
}

static int stalest_class(const wf_allocator *allocator) {
  int stalest = -1;
  for (int i = 0; i < WF_SIZE_CLASSES; i++) {
    if (!allocator->cached[i]) continue;
    if (stalest < 0 || allocator->last_used[i] < allocator->last_used[stalest]) stalest = i;
  }
  return stalest;
}

void wf_trim_cache(wf_context *context, int64_t bytes) {
  wf_allocator *allocator = context->allocator;
  wf_allocation *evicted = NULL;
  wf_lock_allocators();
  for (int stalest = -1; allocator->usage.cached > wf_max64(bytes, 0);) {
    if (stalest < 0 || !allocator->cached[stalest]) stalest = stalest_class(allocator);
    wf_allocation *block = take_cached(allocator, &allocator->cached[stalest]);
    block->next = evicted;
    evicted = block;
  }
  wf_unlock_allocators();
  while (evicted) {
    wf_allocation *next = evicted->next;
    context->backend->deallocate(context, evicted->memory, evicted->bytes);
    free(evicted);
    evicted = next;
  }
}

static wf_allocation *allocate_fresh(wf_context *context, int64_t bytes, wf_memory_usage usage) {
  // A loop whose sizes keep changing must not pile up blocks that it will never ask for again.
  wf_trim_cache(context, wf_min64(usage.limit - usage.active, wf_max64(usage.peak, SMALL_CACHE)));
  wf_allocation *block = malloc(sizeof *block);
  if (!block) {
    wf_out_of_memory();
    return NULL;
  }
  *block = (wf_allocation){.context = context, .bytes = bytes};
  wf_status status = context->backend->allocate(context, bytes, &block->memory);
  if (status == WF_MEMORY_ERROR && usage.cached) {
    wf_trim_cache(context, 0);
    status = context->backend->allocate(context, bytes, &block->memory);
  }
  if (!status) return block;
  free(block);
  return NULL;
}

static int64_t least_block(size_t bytes) {
  const uint64_t most = UINT64_C(1) << 62;
  int64_t wanted = wf_max64((int64_t)(bytes < most ? bytes : most), 1);
  return wf_min64(class_bytes(class_of(wanted)), wf_round_up(wanted, LARGE_PAGE));
}

wf_allocation *wf_allocate(wf_context *context, size_t bytes) {
  wf_allocator *allocator = context->allocator;
  wf_memory_usage *usage = &allocator->usage;
  int64_t least = least_block(bytes);

  wf_lock_allocators();
  wf_allocation **link = find_cached(allocator, least);
  int64_t room = usage->limit - usage->active;
  int64_t rounded = link ? (*link)->bytes : fresh_bytes(allocator, least);
  // What the cache happens to hold must not decide whether the limit is passed.
  if (rounded > room) {
    rounded = least;
    link = NULL;
  }
  bool fits = rounded <= room;
  wf_allocation *block = link ? take_cached(allocator, link) : NULL;
  if (fits) usage->active += rounded;
  if (block) usage->peak = wf_max64(usage->peak, usage->active);
  wf_memory_usage seen = *usage;
  wf_unlock_allocators();
  if (block) return block;
  if (!fits) {
    wf_fail(WF_MEMORY_ERROR,
            "[allocate] out of %s memory: %zu bytes are needed, and %" PRId64
            " of a limit of %" PRId64 " are in use",
            context->backend->name, bytes, seen.active, seen.limit);
    return NULL;
  }

  block = allocate_fresh(context, rounded, seen);
  wf_lock_allocators();
  if (!block) usage->active -= rounded;
  usage->peak = wf_max64(usage->peak, usage->active);
  wf_unlock_allocators();
  return block;
}

void wf_deallocate(wf_allocation *block) {
  if (!block) return;
  wf_context *context = block->context;
  wf_allocator *allocator = context->allocator;
  int size_class = class_of(block->bytes);
  wf_lock_allocators();
  block->next = allocator->cached[size_class];
  allocator->cached[size_class] = block;
  allocator->last_used[size_class] = ++allocator->clock;
  allocator->usage.active -= block->bytes;
  allocator->usage.cached += block->bytes;
  wf_memory_usage seen = allocator->usage;
  wf_unlock_allocators();
  if (seen.cached > seen.cache_limit) wf_trim_cache(context, seen.cache_limit);
}
