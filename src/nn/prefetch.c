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

static wf_array *slot_of(wf_prefetcher *p, int64_t position) {
  return p->ring + (size_t)(position % p->order.options.prefetch) * p->count;
}

// Fills `batch` with retained arrays, or with NULL if it fails.
static wf_status load(wf_prefetcher *p, int64_t position, wf_array *batch) {
  WF_SCOPE;
  wf_array chosen = wf_contiguous(wf_batch_examples(&p->order, position));
  const int64_t *examples = wf_data(chosen, WF_INT64);
  if (!examples) return wf_last_status();
  wf_random_seed(wf_derived_seed(~p->order.options.seed, position));
  wf_fail(WF_VALUE_ERROR, "the loader gave no reason");
  wf_status status = p->loader(examples, (size_t)wf_size(chosen), batch, p->context);
  for (size_t i = 0; i < p->count && !status; i++) {
    if (!batch[i]) status = wf_fail(WF_VALUE_ERROR, "the loader did not set array %zu", i);
  }
  if (!status) status = wf_eval(batch, p->count);
  for (size_t i = 0; i < p->count; i++) batch[i] = status ? NULL : wf_retain(batch[i]);
  return status;
}

static void *run_loader(void *argument) {
  wf_prefetcher *p = argument;
  wf_status status = wf_set_default_device((wf_device){WF_CPU, 0});
  pthread_mutex_lock(&p->lock);
  while (!status && !p->stops) {
    int64_t position = p->loaded;
    if (position - p->taken == p->order.options.prefetch) {
      pthread_cond_wait(&p->changed, &p->lock);
      continue;
    }
    pthread_mutex_unlock(&p->lock);
    status = load(p, position, slot_of(p, position));
    pthread_mutex_lock(&p->lock);
    p->loaded += !status;
    pthread_cond_broadcast(&p->changed);
  }
  p->failure = status;
  snprintf(p->message, sizeof p->message, "%s", wf_last_error());
  pthread_cond_broadcast(&p->changed);
  pthread_mutex_unlock(&p->lock);
  return NULL;
}

wf_prefetcher *wf_prefetcher_start(const wf_batches *batches) {
  size_t slots = (size_t)batches->order.options.prefetch * batches->count;
  wf_prefetcher *p = calloc(1, sizeof *p + slots * sizeof(wf_array));
  if (p) {
    *p = (wf_prefetcher){batches->order,
                         batches->loader,
                         batches->context,
                         batches->count,
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .changed = PTHREAD_COND_INITIALIZER,
                         .taken = batches->position,
                         .loaded = batches->position};
    if (pthread_create(&p->thread, NULL, run_loader, p) == 0) return p;
  }
  free(p);
  wf_fail(WF_MEMORY_ERROR, "[batches] out of memory for the loader's thread");
  return NULL;
}

wf_status wf_prefetcher_take(wf_prefetcher *p, wf_array *batch) {
  pthread_mutex_lock(&p->lock);
  while (p->taken == p->loaded && !p->failure) pthread_cond_wait(&p->changed, &p->lock);
  wf_status status = WF_OK;
  if (p->taken == p->loaded) {
    status = wf_fail(p->failure, "[batches] batch %" PRId64 ": %s", p->taken, p->message);
  } else {
    wf_array *slot = slot_of(p, p->taken++);
    for (size_t i = 0; i < p->count; i++) {
      batch[i] = wf_autorelease(slot[i]);
      slot[i] = NULL;
      if (!status) status = wf_check(batch[i]);
    }
    pthread_cond_broadcast(&p->changed);
  }
  pthread_mutex_unlock(&p->lock);
  return status;
}

void wf_prefetcher_stop(wf_prefetcher *p) {
  if (!p) return;
  pthread_mutex_lock(&p->lock);
  p->stops = true;
  pthread_cond_broadcast(&p->changed);
  pthread_mutex_unlock(&p->lock);
  pthread_join(p->thread, NULL);
  for (size_t i = 0; i < (size_t)p->order.options.prefetch * p->count; i++) wf_release(p->ring[i]);
  wf_release(p->order.permutation);
  pthread_cond_destroy(&p->changed);
  pthread_mutex_destroy(&p->lock);
  free(p);
}
