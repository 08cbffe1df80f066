// The table of loaded kernels, and the parallel build of those that it lacks.
#include "core/kernel_cache.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/pool.h"
#include "core/disk_cache.h"
#include "core/error.h"
#include "core/profile.h"
#include "core/statistics.h"

static wf_status out_of_memory(void) {
  return wf_fail(WF_MEMORY_ERROR, "[eval] out of memory while building kernels");
}

static void link_kernel(wf_cached_kernel **buckets, size_t bucket_count, wf_cached_kernel *kernel) {
  wf_cached_kernel **bucket = &buckets[kernel->hash % bucket_count];
  kernel->next = *bucket;
  *bucket = kernel;
}

static bool grow_table(wf_kernel_cache *cache) {
  size_t bucket_count = cache->bucket_count ? 2 * cache->bucket_count : 64;
  wf_cached_kernel **buckets = (wf_cached_kernel **)calloc(bucket_count, sizeof *buckets);
  if (!buckets) return false;
  for (size_t i = 0; i < cache->bucket_count; i++) {
    for (wf_cached_kernel *kernel = cache->buckets[i], *next; kernel; kernel = next) {
      next = kernel->next;
      link_kernel(buckets, bucket_count, kernel);
    }
  }
  free((void *)cache->buckets);
  cache->buckets = buckets;
  cache->bucket_count = bucket_count;
  return true;
}

static wf_cached_kernel *find_or_add(wf_kernel_cache *cache, const char *source) {
  if (cache->count == cache->bucket_count && !grow_table(cache)) return NULL;
  size_t length = strlen(source);
  uint64_t hash = wf_hash(source, length);
  wf_cached_kernel *kernel = cache->buckets[hash % cache->bucket_count];
  for (; kernel; kernel = kernel->next) {
    if (kernel->hash == hash && strcmp(kernel->source, source) == 0) return kernel;
  }
  kernel = malloc(sizeof *kernel + length + 1);
  if (!kernel) return NULL;
  *kernel = (wf_cached_kernel){.hash = hash};
  memcpy(kernel->source, source, length + 1);
  link_kernel(cache->buckets, cache->bucket_count, kernel);
  cache->count++;
  return kernel;
}

wf_cached_kernel *wf_kernel_cache_request(wf_kernel_cache *cache, const char *source) {
  wf_cached_kernel *kernel = find_or_add(cache, source);
  if (kernel && (kernel->handle || kernel->pending)) return kernel;
  if (!kernel || !WF_PUSH(&cache->pending, kernel)) {
    out_of_memory();
    return NULL;
  }
  kernel->pending = true;
  return kernel;
}

// The making of one kernel's binary.
typedef struct product {
  wf_text binary;
  bool from_disk;
} product;

typedef struct build {
  const wf_kernel_cache *cache;
  product *products;
  // The first failure. Messages are per thread, so a worker's has to be carried to the caller.
  _Atomic wf_status status;
  char message[WF_MESSAGE_SIZE];
} build;

static wf_status compile(const wf_kernel_cache *cache, const char *source, wf_text *binary) {
  int64_t start = wf_profile_begin();
  wf_status status = cache->compile(cache->context, source, binary);
  if (start) wf_profile_end(start, WF_PROFILE_COMPILE, NULL, "compile a kernel", 0);
  if (status != WF_OK) return status;
  if (binary->failed) return out_of_memory();
  wf_totals.compiles++;
  wf_disk_cache_write(cache->identity, source, binary);
  return WF_OK;
}

// A file that is whole but that the driver refuses is replaced.
static wf_status load(const wf_kernel_cache *cache, wf_cached_kernel *kernel, product *made) {
  wf_text *binary = &made->binary;
  void *handle = NULL;
  wf_status status = cache->load(cache->context, kernel->source, binary, &handle);
  if (status == WF_DEVICE_ERROR && made->from_disk) {
    binary->length = 0;
    status = compile(cache, kernel->source, binary);
    if (status == WF_OK) status = cache->load(cache->context, kernel->source, binary, &handle);
  }
  if (status != WF_OK) return status;
  kernel->handle = handle;
  wf_totals.kernels++;
  return WF_OK;
}

static void produce(void *context, int64_t index, int thread) {
  (void)thread;
  build *job = context;
  if (atomic_load(&job->status) != WF_OK) return;
  const wf_kernel_cache *cache = job->cache;
  wf_cached_kernel *kernel = cache->pending.items[index];
  product *made = &job->products[index];
  wf_status status = WF_OK, none = WF_OK;
  int64_t start = wf_profile_begin();
  made->from_disk = wf_disk_cache_read(cache->identity, kernel->source, &made->binary);
  if (!made->from_disk) {
    status = compile(cache, kernel->source, &made->binary);
  } else if (start) {
    wf_profile_end(start, WF_PROFILE_COMPILE, NULL, "read a kernel from disk", 0);
  }
  if (status == WF_OK && cache->loads_in_parallel) status = load(cache, kernel, made);
  if (status != WF_OK && atomic_compare_exchange_strong(&job->status, &none, status)) {
    snprintf(job->message, sizeof job->message, "%s", wf_last_error());
  }
}

wf_status wf_kernel_cache_build(wf_kernel_cache *cache) {
  size_t count = cache->pending.count;
  if (count == 0) return WF_OK;
  build job = {.cache = cache, .products = calloc(count, sizeof(product))};
  wf_status status = job.products ? WF_OK : out_of_memory();
  if (job.products) {
    wf_parallel_for((int64_t)count, produce, &job);
    if (job.status != WF_OK) status = wf_fail(job.status, "%s", job.message);
    for (size_t i = 0; i < count; i++) {
      wf_cached_kernel *kernel = cache->pending.items[i];
      if (status == WF_OK && !kernel->handle) status = load(cache, kernel, &job.products[i]);
      wf_text_free(&job.products[i].binary);
    }
    free(job.products);
  }
  for (size_t i = 0; i < count; i++) cache->pending.items[i]->pending = false;
  cache->pending.count = 0;
  return status;
}

void wf_kernel_cache_free(wf_kernel_cache *cache) {
  for (size_t i = 0; i < cache->bucket_count; i++) {
    for (wf_cached_kernel *kernel = cache->buckets[i], *next; kernel; kernel = next) {
      next = kernel->next;
      free(kernel);
    }
  }
  free((void *)cache->buckets);
  free((void *)cache->pending.items);
  *cache = (wf_kernel_cache){0};
}
