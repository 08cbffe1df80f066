// The thread that runs a loader ahead of the training loop.
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <weft/weft.h>

#include "nn/batches.h"

struct wf_prefetcher {
  wf_batch_order order;  // the thread's own
  wf_batch_loader loader;
  void *context;
  size_t count;  // of a batch's arrays
  pthread_t thread;

  pthread_mutex_t lock;  // guards what follows
  pthread_cond_t changed;
  int64_t taken, loaded;  // the batches between these positions are in the ring
  bool stops;
  wf_status failure;  // of the batch at `loaded`
  char message[2048];
  wf_array ring[];  // retained
};

static wf_array *slot_of(wf_prefetcher *prefetcher, int64_t position) {
  return prefetcher->ring +
         (size_t)(position % prefetcher->order.options.prefetch) * prefetcher->count;
}

// Fills `batch` with retained arrays, or with NULL if it fails.
static wf_status load(wf_prefetcher *prefetcher, int64_t position, wf_array *batch) {
  WF_SCOPE;
  wf_array chosen = wf_contiguous(wf_batch_examples(&prefetcher->order, position));
  const int64_t *examples = wf_data(chosen, WF_INT64);
  if (!examples) return wf_last_status();
  wf_random_seed(wf_derived_seed(~prefetcher->order.options.seed, position));
  wf_fail(WF_VALUE_ERROR, "the loader gave no reason");
  wf_status status =
      prefetcher->loader(examples, (size_t)wf_size(chosen), batch, prefetcher->context);
  for (size_t i = 0; i < prefetcher->count && !status; i++) {
    if (!batch[i]) status = wf_fail(WF_VALUE_ERROR, "the loader did not set array %zu", i);
  }
  if (!status) status = wf_eval(batch, prefetcher->count);
  for (size_t i = 0; i < prefetcher->count; i++) batch[i] = status ? NULL : wf_retain(batch[i]);
  return status;
}

static void *run_loader(void *argument) {
  wf_prefetcher *prefetcher = argument;
  wf_status status = wf_set_default_device((wf_device){WF_CPU, 0});
  pthread_mutex_lock(&prefetcher->lock);
  while (!status && !prefetcher->stops) {
    int64_t position = prefetcher->loaded;
    if (position - prefetcher->taken == prefetcher->order.options.prefetch) {
      pthread_cond_wait(&prefetcher->changed, &prefetcher->lock);
      continue;
    }
    pthread_mutex_unlock(&prefetcher->lock);
    status = load(prefetcher, position, slot_of(prefetcher, position));
    pthread_mutex_lock(&prefetcher->lock);
    prefetcher->loaded += !status;
    pthread_cond_broadcast(&prefetcher->changed);
  }
  prefetcher->failure = status;
  snprintf(prefetcher->message, sizeof prefetcher->message, "%s", wf_last_error());
  pthread_cond_broadcast(&prefetcher->changed);
  pthread_mutex_unlock(&prefetcher->lock);
  return NULL;
}

wf_prefetcher *wf_prefetcher_start(const wf_batches *batches) {
  size_t slots = (size_t)batches->order.options.prefetch * batches->count;
  wf_prefetcher *prefetcher = calloc(1, sizeof *prefetcher + slots * sizeof(wf_array));
  if (prefetcher) {
    *prefetcher = (wf_prefetcher){batches->order,
                                  batches->loader,
                                  batches->context,
                                  batches->count,
                                  .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .changed = PTHREAD_COND_INITIALIZER,
                                  .taken = batches->position,
                                  .loaded = batches->position};
    if (pthread_create(&prefetcher->thread, NULL, run_loader, prefetcher) == 0) return prefetcher;
  }
  free(prefetcher);
  wf_fail(WF_MEMORY_ERROR, "[batches] out of memory for the loader's thread");
  return NULL;
}

wf_status wf_prefetcher_take(wf_prefetcher *prefetcher, wf_array *batch) {
  pthread_mutex_lock(&prefetcher->lock);
  while (prefetcher->taken == prefetcher->loaded && !prefetcher->failure)
    pthread_cond_wait(&prefetcher->changed, &prefetcher->lock);
  wf_status status = WF_OK;
  if (prefetcher->taken == prefetcher->loaded) {
    status = wf_fail(prefetcher->failure, "[batches] batch %" PRId64 ": %s", prefetcher->taken,
                     prefetcher->message);
  } else {
    wf_array *slot = slot_of(prefetcher, prefetcher->taken++);
    for (size_t i = 0; i < prefetcher->count; i++) {
      batch[i] = wf_autorelease(slot[i]);
      slot[i] = NULL;
      if (!status) status = wf_check(batch[i]);
    }
    pthread_cond_broadcast(&prefetcher->changed);
  }
  pthread_mutex_unlock(&prefetcher->lock);
  return status;
}

void wf_prefetcher_stop(wf_prefetcher *prefetcher) {
  if (!prefetcher) return;
  pthread_mutex_lock(&prefetcher->lock);
  prefetcher->stops = true;
  pthread_cond_broadcast(&prefetcher->changed);
  pthread_mutex_unlock(&prefetcher->lock);
  pthread_join(prefetcher->thread, NULL);
  for (size_t i = 0; i < (size_t)prefetcher->order.options.prefetch * prefetcher->count; i++)
    wf_release(prefetcher->ring[i]);
  wf_release(prefetcher->order.permutation);
  pthread_cond_destroy(&prefetcher->changed);
  pthread_mutex_destroy(&prefetcher->lock);
  free(prefetcher);
}
