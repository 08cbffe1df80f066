// Sorting sequences by length, cutting them into batches, and putting the results back in order.
#include "embed/batches.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <weft/weft.h>

#include "base/util.h"
#include "common/failure.h"

// Enough to repay a CPU for packing the weights, and to fill a GPU.
enum { CPU_BATCH_TOKENS = 2048, GPU_BATCH_TOKENS = 16384, MOST_BATCH_TOKENS = 1 << 24 };

bool wf_sequences_append(wf_sequences *sequences, const int32_t *ids, size_t count) {
  if (!WF_RESERVE(&sequences->ids, sequences->ids.count + count)) return false;
  if (count) memcpy(sequences->ids.items + sequences->ids.count, ids, count * sizeof *ids);
  sequences->ids.count += count;
  return true;
}

bool wf_sequences_end(wf_sequences *sequences, int64_t second) {
  size_t index = sequences->list.count, start = 0;
  if (index) {
    const wf_sequence *previous = &sequences->list.items[index - 1];
    start = previous->start + (size_t)previous->length;
  }
  wf_sequence added = {index, start, (int64_t)(sequences->ids.count - start), second};
  return WF_PUSH(&sequences->list, added);
}

void wf_sequences_free(wf_sequences *sequences) {
  free(sequences->ids.items);
  free(sequences->list.items);
}

wf_array wf_batch_numbers(const wf_batch *batch, wf_batch_layout layout,
                          int64_t (*number)(wf_token_place place)) {
  int32_t *numbers = malloc((size_t)(batch->count * batch->longest) * sizeof *numbers);
  if (!numbers) return wf_error_array(WF_MEMORY_ERROR, "out of memory");
  size_t count = 0;
  for (int64_t i = 0, packed = 0; i < batch->count; packed += batch->rows[i++].length) {
    const wf_sequence *row = &batch->rows[i];
    int64_t end = layout == WF_PADDED ? batch->longest : row->length;
    for (int64_t at = layout == WF_BY_ROW ? end - 1 : 0; at < end; at++) {
      int64_t position = wf_min64(at, row->length - 1);
      wf_token_place place = {row, batch->ids + row->start, position, packed + position};
      numbers[count++] = (int32_t)number(place);
    }
  }
  wf_ints shape =
      layout == WF_PADDED ? WF_SHAPE(batch->count, batch->longest) : WF_SHAPE((int64_t)count);
  return wf_wrap_data(numbers, count, WF_INT32, shape, free, numbers);
}

int64_t wf_id_at(wf_token_place place) { return place.ids[place.position]; }
int64_t wf_length_at(wf_token_place place) { return place.row->length; }

static int longest_first(const void *first, const void *second) {
  const wf_sequence *a = first, *b = second;
  if (a->length != b->length) return a->length > b->length ? -1 : 1;
  return a->index < b->index ? -1 : a->index > b->index;
}

// Takes rows until it has `budget` tokens, or its padding would pass that.
static wf_batch next_batch(const wf_sequences *sequences, size_t first, int64_t budget) {
  const wf_sequence *rows = sequences->list.items + first;
  wf_batch batch = {sequences->ids.items, rows, .longest = rows->length};
  do {
    batch.token_count += rows[batch.count++].length;
  } while (first + (size_t)batch.count < sequences->list.count && rows[batch.count].length &&
           batch.token_count < budget && batch.count * batch.longest < 2 * budget);
  return batch;
}

static wf_array built(const wf_batch *batch, const wf_batch_work *work) {
  WF_SCOPE;
  return wf_escape(wf_contiguous(wf_astype(work->run(batch, work->model), WF_FLOAT32)));
}

static wf_status run_batch(const wf_batch *batch, const wf_batch_work *work, float *results) {
  WF_SCOPE;
  const float *values = wf_data(built(batch, work), WF_FLOAT32);
  if (!values) return wf_last_status();
  for (int64_t i = 0; i < batch->count * work->width; i++) {
    if (isfinite(values[i])) continue;
    return wf_fail(WF_VALUE_ERROR,
                   "the model gives numbers that are not finite; its weights are damaged, or its "
                   "dtype is too narrow");
  }
  size_t width = (size_t)work->width;
  for (const wf_sequence *row = batch->rows; row < batch->rows + batch->count; row++) {
    memcpy(results + row->index * width, values, width * sizeof *values);
    values += width;
  }
  return WF_OK;
}

// A sequence with no tokens keeps its zeros.
static wf_status run_all(const wf_sequences *sequences, const wf_batch_work *work, float *results) {
  bool is_cpu = wf_default_stream().device.kind == WF_CPU;
  int64_t budget = work->batch_tokens ? wf_min64(work->batch_tokens, MOST_BATCH_TOKENS)
                   : is_cpu           ? CPU_BATCH_TOKENS
                                      : GPU_BATCH_TOKENS;
  for (size_t done = 0, total = sequences->list.count; done < total;) {
    wf_batch batch = next_batch(sequences, done, budget);
    if (batch.longest && run_batch(&batch, work, results)) return wf_last_status();
    done += (size_t)batch.count;
    if (work->progress && !work->progress((int64_t)done, (int64_t)total, work->context)) {
      return wf_fail(WF_IO_ERROR, "it was stopped");
    }
  }
  return WF_OK;
}

wf_array wf_run_batches(wf_sequences *sequences, const wf_batch_work *work) {
  size_t count = sequences->list.count, width = (size_t)work->width;
  if (work->batch_tokens < 0) return wf_fail(WF_VALUE_ERROR, "`batch_tokens` is negative"), NULL;
  float *results = calloc(count + 1, width * sizeof *results);
  if (!results) return wf_no_memory(), NULL;
  if (count) qsort(sequences->list.items, count, sizeof(wf_sequence), longest_first);
  if (run_all(sequences, work, results)) {
    free(results);
    return NULL;
  }
  wf_ints shape = WF_SHAPE((int64_t)count, work->width);
  wf_array all = wf_wrap_data(results, count * width, WF_FLOAT32, shape, free, results);
  return wf_check(all) ? NULL : all;
}
