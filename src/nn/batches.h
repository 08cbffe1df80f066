// The inside of a wf_batches, which a loader's thread and checkpoints share.
#pragma once

#include <weft/batches.h>

// Which examples make each batch: a function of the options and the position alone.
typedef struct wf_batch_order {
  wf_batches_options options;
  int64_t examples, batch_size, per_epoch;
  wf_array permutation;  // retained; of the epoch that was last asked for, when shuffling
  int64_t epoch;
} wf_batch_order;

typedef struct wf_prefetcher wf_prefetcher;

struct wf_batches {
  wf_batch_order order;
  int64_t position;
  wf_batch_loader loader;  // or NULL for `arrays`
  void *context;
  wf_prefetcher *prefetcher;  // starts with the first batch that is asked for
  size_t count;
  wf_array arrays[];
};

// The int64 numbers of the examples in the batch at `position`.
wf_array wf_batch_examples(wf_batch_order *order, int64_t position);

// Mixes a seed with a number, for a seed that is unrelated to its neighbours.
uint64_t wf_derived_seed(uint64_t seed, int64_t number);

// Goes to a position in the orders of another seed.
void wf_batches_restart(wf_batches *batches, uint64_t seed, int64_t position);

// Starts a thread that loads batches from the present position on. NULL on failure.
wf_prefetcher *wf_prefetcher_start(const wf_batches *batches);

// Waits for the next batch. After a failure there are no more.
wf_status wf_prefetcher_take(wf_prefetcher *prefetcher, wf_array *batch);

// NULL is allowed.
void wf_prefetcher_stop(wf_prefetcher *prefetcher);
