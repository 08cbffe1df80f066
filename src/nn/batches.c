// Batches of a data set, in order or shuffled.
#include <inttypes.h>
#include <stdlib.h>
#include <weft/weft.h>

struct wf_batches {
  wf_batches_options options;
  int64_t examples, batch_size, per_epoch;
  int64_t position;  // how many batches have been handed out, in all epochs
  wf_array order;    // this epoch's permutation, when shuffling
  size_t count;
  wf_array arrays[];
};

static wf_status check_data(const wf_array *arrays, size_t count, int64_t batch_size) {
  if (!arrays || !count) return wf_fail(WF_VALUE_ERROR, "[batches] there are no arrays");
  if (batch_size < 1) {
    return wf_fail(WF_VALUE_ERROR, "[batches] the batch size is %" PRId64, batch_size);
  }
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

wf_batches *(wf_batches_new)(const wf_array *arrays, size_t count, int64_t batch_size,
                             const wf_batches_options *options) {
  wf_batches_options given;
  wf_copy_options(&given, sizeof given, options);
  if (check_data(arrays, count, batch_size)) return NULL;
  int64_t examples = wf_dim(arrays[0], 0);
  int64_t per_epoch = examples / batch_size + (!given.drop_last && examples % batch_size);
  if (!per_epoch) {
    wf_fail(WF_VALUE_ERROR, "[batches] %" PRId64 " examples make no batch of %" PRId64, examples,
            batch_size);
    return NULL;
  }
  wf_batches *batches = malloc(sizeof *batches + count * sizeof(wf_array));
  if (!batches) {
    wf_fail(WF_MEMORY_ERROR, "[batches] out of memory");
    return NULL;
  }
  *batches = (wf_batches){given, examples, batch_size, per_epoch, .count = count};
  for (size_t i = 0; i < count; i++) batches->arrays[i] = wf_retain(arrays[i]);
  return batches;
}

void wf_batches_free(wf_batches *batches) {
  if (!batches) return;
  for (size_t i = 0; i < batches->count; i++) wf_release(batches->arrays[i]);
  wf_release(batches->order);
  free(batches);
}

int64_t wf_batches_per_epoch(const wf_batches *batches) { return batches ? batches->per_epoch : 0; }

// SplitMix64.
static uint64_t next_random(uint64_t *state) {
  uint64_t bits = *state += 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

// A Fisher-Yates shuffle of 0 to count - 1, which depends only on the seed and the epoch.
static wf_array permutation(int64_t count, uint64_t seed, int64_t epoch) {
  int64_t *order = calloc((size_t)count, sizeof *order);
  if (!order) return wf_error_array(WF_MEMORY_ERROR, "[batches] out of memory");
  uint64_t state = next_random(&seed) + (uint64_t)epoch;
  state = next_random(&state);
  for (int64_t i = 0; i < count; i++) {
    uint64_t other = next_random(&state) % (uint64_t)(i + 1);
    order[i] = order[other];
    order[other] = i;
  }
  return wf_wrap_data(order, (size_t)count, WF_INT64, WF_SHAPE(count), free, order);
}

static wf_status take_batch(wf_batches *batches, wf_array *batch) {
  int64_t start = batches->position % batches->per_epoch * batches->batch_size;
  int64_t length = batches->examples - start;
  if (length > batches->batch_size) length = batches->batch_size;
  bool shuffle = batches->options.shuffle;
  if (shuffle && start == 0) {
    WF_SCOPE;
    int64_t epoch = batches->position / batches->per_epoch;
    wf_release(batches->order);
    batches->order = wf_retain(permutation(batches->examples, batches->options.seed, epoch));
  }
  wf_array chosen = shuffle ? wf_narrow(batches->order, 0, start, length) : NULL;
  for (size_t i = 0; i < batches->count; i++) {
    wf_array all = batches->arrays[i];
    batch[i] = shuffle ? wf_take(all, chosen, .axis = WF_INT(0)) : wf_narrow(all, 0, start, length);
    if (wf_failed(batch[i])) return wf_check(batch[i]);
  }
  batches->position++;
  return WF_OK;
}

wf_status wf_batches_next(wf_batches *batches, wf_array *batch) {
  if (!batches || !batch) return wf_fail(WF_VALUE_ERROR, "[batches] an argument is NULL");
  wf_status status = take_batch(batches, batch);
  for (size_t i = 0; status && i < batches->count; i++) batch[i] = wf_last_error_array();
  return status;
}
