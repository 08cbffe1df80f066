// Batches of a data set, in order or shuffled.
#include "nn/batches.h"

#include <inttypes.h>
#include <stdlib.h>
#include <weft/weft.h>

enum { MOST_PREFETCHED = 1024, MOST_ARRAYS = 1 << 16 };

static wf_status check_data(const wf_array *arrays, size_t count) {
  if (!arrays || !count) return wf_fail(WF_VALUE_ERROR, "[batches] there are no arrays");
  for (size_t i = 0; i < count; i++) {
    if (wf_failed(arrays[i])) return wf_check(arrays[i]);
    if (wf_ndim(arrays[i]) == 0) return wf_fail(WF_VALUE_ERROR, "[batches] an array is a scalar");
    if (wf_dim(arrays[i], 0) != wf_dim(arrays[0], 0)) {
      return wf_fail(WF_VALUE_ERROR, "[batches] shapes %s and %s differ in their count of examples",
                     WF_INTS_TEXT(wf_shape(arrays[0])), WF_INTS_TEXT(wf_shape(arrays[i])));
    }
  }
  return wf_eval(arrays, count);
}

static wf_status plan_order(wf_batch_order *order, size_t count) {
  int64_t examples = order->examples, batch_size = order->batch_size;
  if (batch_size < 1) {
    return wf_fail(WF_VALUE_ERROR, "[batches] the batch size is %" PRId64, batch_size);
  }
  if (count < 1 || count > MOST_ARRAYS) {
    return wf_fail(WF_VALUE_ERROR, "[batches] a batch cannot have %zu arrays", count);
  }
  if (order->options.prefetch < 0 || order->options.prefetch > MOST_PREFETCHED) {
    return wf_fail(WF_VALUE_ERROR, "[batches] cannot prefetch %d batches", order->options.prefetch);
  }
  if (!order->options.prefetch) order->options.prefetch = 2;
  order->per_epoch = examples / batch_size + (!order->options.drop_last && examples % batch_size);
  if (examples > 0 && order->per_epoch) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "[batches] %" PRId64 " examples make no batch of %" PRId64,
                 examples, batch_size);
}

static wf_batches *new_batches(int64_t examples, size_t count, int64_t batch_size,
                               const wf_batches_options *options) {
  wf_batch_order order = {.examples = examples, .batch_size = batch_size};
  wf_copy_options(&order.options, sizeof order.options, options);
  if (plan_order(&order, count)) return NULL;
  wf_batches *batches = calloc(1, sizeof *batches + count * sizeof(wf_array));
  if (!batches) {
    wf_fail(WF_MEMORY_ERROR, "[batches] out of memory");
    return NULL;
  }
  batches->order = order;
  batches->count = count;
  return batches;
}

wf_batches *(wf_batches_new)(const wf_array *arrays, size_t count, int64_t batch_size,
                             const wf_batches_options *options) {
  if (check_data(arrays, count)) return NULL;
  wf_batches *batches = new_batches(wf_dim(arrays[0], 0), count, batch_size, options);
  for (size_t i = 0; batches && i < count; i++) batches->arrays[i] = wf_retain(arrays[i]);
  return batches;
}

wf_batches *(wf_batches_from_loader)(wf_batch_loader loader, void *context, int64_t examples,
                                     size_t array_count, int64_t batch_size,
                                     const wf_batches_options *options) {
  if (!loader) {
    wf_fail(WF_VALUE_ERROR, "[batches] the loader is NULL");
    return NULL;
  }
  wf_batches *batches = new_batches(examples, array_count, batch_size, options);
  if (!batches) return NULL;
  batches->loader = loader;
  batches->context = context;
  return batches;
}

void wf_batches_restart(wf_batches *batches, uint64_t seed, int64_t position) {
  wf_prefetcher_stop(batches->prefetcher);
  batches->prefetcher = NULL;
  wf_release(batches->order.permutation);
  batches->order.permutation = NULL;
  batches->order.options.seed = seed;
  batches->position = position;
}

void wf_batches_free(wf_batches *batches) {
  if (!batches) return;
  wf_batches_restart(batches, 0, 0);
  for (size_t i = 0; i < batches->count; i++) wf_release(batches->arrays[i]);
  free(batches);
}

int64_t wf_batches_per_epoch(const wf_batches *batches) {
  return batches ? batches->order.per_epoch : 0;
}

int64_t wf_batches_position(const wf_batches *batches) { return batches ? batches->position : 0; }

wf_status wf_batches_seek(wf_batches *batches, int64_t position) {
  if (!batches) return wf_fail(WF_VALUE_ERROR, "[batches] an argument is NULL");
  if (position < 0 || position > INT64_MAX / 2) {
    return wf_fail(WF_VALUE_ERROR, "[batches] there is no position %" PRId64, position);
  }
  wf_batches_restart(batches, batches->order.options.seed, position);
  return WF_OK;
}

// SplitMix64.
static uint64_t next_random(uint64_t *state) {
  uint64_t bits = *state += 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

uint64_t wf_derived_seed(uint64_t seed, int64_t number) {
  uint64_t state = next_random(&seed) + (uint64_t)number;
  return next_random(&state);
}

// A Fisher-Yates shuffle of 0 to count - 1, which depends only on the seed and the epoch.
static wf_array permutation(int64_t count, uint64_t seed, int64_t epoch) {
  int64_t *order = calloc((size_t)count, sizeof *order);
  if (!order) return wf_error_array(WF_MEMORY_ERROR, "[batches] out of memory");
  uint64_t state = wf_derived_seed(seed, epoch);
  for (int64_t i = 0; i < count; i++) {
    uint64_t other = next_random(&state) % (uint64_t)(i + 1);
    order[i] = order[other];
    order[other] = i;
  }
  return wf_wrap_data(order, (size_t)count, WF_INT64, WF_SHAPE(count), free, order);
}

typedef struct span {
  int64_t start, length;
} span;

// Where the batch at `position` lies in its epoch.
static span span_at(const wf_batch_order *order, int64_t position) {
  int64_t start = position % order->per_epoch * order->batch_size, rest = order->examples - start;
  return (span){start, rest < order->batch_size ? rest : order->batch_size};
}

wf_array wf_batch_examples(wf_batch_order *order, int64_t position) {
  span part = span_at(order, position);
  if (!order->options.shuffle) {
    return wf_add(wf_arange(0, (double)part.length, 1, WF_INT64), part.start);
  }
  int64_t epoch = position / order->per_epoch;
  if (wf_failed(order->permutation) || epoch != order->epoch) {
    WF_SCOPE;
    wf_release(order->permutation);
    order->permutation = wf_retain(permutation(order->examples, order->options.seed, epoch));
    order->epoch = epoch;
  }
  return wf_narrow(order->permutation, 0, part.start, part.length);
}

static wf_status take_from_arrays(wf_batches *batches, wf_array *batch) {
  wf_batch_order *order = &batches->order;
  span part = span_at(order, batches->position);
  wf_array chosen = order->options.shuffle ? wf_batch_examples(order, batches->position) : NULL;
  for (size_t i = 0; i < batches->count; i++) {
    wf_array all = batches->arrays[i];
    batch[i] = chosen ? wf_take(all, chosen, .axis = WF_INT(0))
                      : wf_narrow(all, 0, part.start, part.length);
    if (wf_failed(batch[i])) return wf_check(batch[i]);
  }
  return WF_OK;
}

static wf_status take_from_loader(wf_batches *batches, wf_array *batch) {
  if (!batches->prefetcher) batches->prefetcher = wf_prefetcher_start(batches);
  wf_status status =
      batches->prefetcher ? wf_prefetcher_take(batches->prefetcher, batch) : wf_last_status();
  if (status) wf_batches_restart(batches, batches->order.options.seed, batches->position);
  return status;
}

wf_status wf_batches_next(wf_batches *batches, wf_array *batch) {
  if (!batches || !batch) return wf_fail(WF_VALUE_ERROR, "[batches] an argument is NULL");
  wf_status status = (batches->loader ? take_from_loader : take_from_arrays)(batches, batch);
  for (size_t i = 0; status && i < batches->count; i++) batch[i] = wf_last_error_array();
  if (!status) batches->position++;
  return status;
}
