// Shuffling examples into batches, and laying those out as arrays.
#include "tune/batch.h"

#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "common/failure.h"
#include "lm/model.h"

// Examples are sorted by length within stretches of this many batches: enough to leave little
// padding, while a large set still meets in new batches at each epoch.
enum { BATCHES_IN_STRETCH = 64 };

enum { POSITION_STEP = 32, TARGET_STEPS = 4 };

// One round of SplitMix64.
uint64_t wf_derive_seed(uint64_t seed, uint64_t use) {
  uint64_t mixed = seed + (use + 1) * 0x9e3779b97f4a7c15;
  mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
  mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
  return mixed ^ mixed >> 31;
}

int64_t wf_batches_in_epoch(const wf_course *course) {
  return wf_ceil_div((int64_t)course->examples->list.count, course->batch_size);
}

static void shuffle(uint32_t *order, size_t count, uint64_t seed) {
  for (size_t i = 0; i < count; i++) {
    size_t other = wf_derive_seed(seed, i) % (i + 1);
    order[i] = other < i ? order[other] : 0;
    order[other] = (uint32_t)i;
  }
}

static int ascending(const void *first, const void *second) {
  uint64_t a = *(const uint64_t *)first, b = *(const uint64_t *)second;
  return (a > b) - (a < b);
}

// A key is a length and then a place in the shuffled order, so that no two are equal.
static void arrange(wf_course *course, uint64_t *keys) {
  const wf_example *all = course->examples->list.items;
  size_t count = course->examples->list.count;
  size_t stretch = BATCHES_IN_STRETCH * (size_t)course->batch_size;
  uint64_t seed = wf_derive_seed(course->seed, (uint64_t)course->epoch);
  uint32_t *order = course->turns;
  shuffle(order, count, seed);
  for (size_t i = 0; i < count; i++) keys[i] = (uint64_t)all[order[i]].length << 32 | i;
  for (size_t start = 0; start < count; start += stretch) {
    qsort(keys + start, count - start < stretch ? count - start : stretch, sizeof *keys, ascending);
  }
  for (size_t i = 0; i < count; i++) course->sorted[i] = all[order[(uint32_t)keys[i]]];
  shuffle(course->turns, (size_t)wf_batches_in_epoch(course), ~seed);
}

static wf_status begin_epoch(wf_course *course, int64_t epoch) {
  size_t count = course->examples->list.count;
  wf_course_free(course);
  course->epoch = epoch;
  course->sorted = malloc(count * sizeof *course->sorted);
  course->turns = malloc(count * sizeof *course->turns);
  uint64_t *keys = malloc(count * sizeof *keys);
  bool has_room = course->sorted && course->turns && keys;
  has_room ? arrange(course, keys) : wf_course_free(course);
  free(keys);
  return has_room ? WF_OK : wf_no_memory();
}

wf_status wf_course_choose(wf_course *course, int64_t number, wf_chosen *chosen) {
  int64_t batches = wf_batches_in_epoch(course), epoch = number / batches;
  bool is_ready = course->sorted && course->epoch == epoch;
  if (!is_ready && begin_epoch(course, epoch)) return wf_last_status();
  int64_t start = course->turns[number % batches] * course->batch_size;
  int64_t left = (int64_t)course->examples->list.count - start;
  *chosen = (wf_chosen){course->sorted + start, (size_t)wf_min64(course->batch_size, left)};
  return WF_OK;
}

void wf_course_free(wf_course *course) {
  free(course->sorted);
  free(course->turns);
  course->sorted = NULL;
  course->turns = NULL;
}

int64_t wf_count_targets(wf_chosen chosen) {
  int64_t count = 0;
  for (size_t i = 0; i < chosen.count; i++) {
    count += chosen.examples[i].length - chosen.examples[i].first_target;
  }
  return count;
}

// A batch is sorted by length, so neighbours need the least padding.
wf_chosen wf_own_share(wf_chosen chosen, const wf_process_group *group) {
  if (!group) return chosen;
  size_t rank = (size_t)wf_process_group_rank(group), size = (size_t)wf_process_group_size(group);
  size_t start = chosen.count * rank / size, end = chosen.count * (rank + 1) / size;
  return (wf_chosen){chosen.examples + start, end - start};
}

// An example's last token is only predicted.
static int64_t position_count(const wf_lm *lm, wf_chosen chosen) {
  int64_t longest = 0;
  for (size_t i = 0; i < chosen.count; i++) longest = wf_max64(longest, chosen.examples[i].length);
  return wf_min64(wf_round_up(longest - 1, POSITION_STEP), lm->info.context_length);
}

wf_status wf_make_batch(const wf_lm_examples *examples, wf_chosen chosen, double weight,
                        wf_array batch[WF_BATCH_ARRAYS]) {
  int64_t rows = (int64_t)chosen.count, width = position_count(examples->lm, chosen);
  int64_t all = rows * width;
  if (all > INT32_MAX) return wf_fail(WF_VALUE_ERROR, "a batch must have under 2^31 tokens");
  int64_t step = wf_max64(wf_ceil_div(all, TARGET_STEPS), 1);
  int64_t targets = wf_min64(wf_round_up(wf_count_targets(chosen), step), all);
  int32_t *tokens = calloc((size_t)(all + 3 * targets), sizeof *tokens);
  if (!tokens) return wf_no_memory();
  int32_t *labels = tokens + all, *places = labels + targets, *counts = places + targets;
  for (int64_t row = 0, next = 0; row < rows; row++) {
    const wf_example *example = &chosen.examples[row];
    const int32_t *ids = examples->ids.items + example->start;
    memcpy(tokens + row * width, ids, (size_t)(example->length - 1) * sizeof *ids);
    for (int64_t i = example->first_target; i < example->length; i++, next++) {
      int64_t place = row * width + i - 1, slot = targets == all ? place : next;
      labels[slot] = ids[i];
      places[slot] = (int32_t)place;
      counts[slot] = 1;
    }
  }
  wf_ints shape = WF_SHAPE(targets);
  batch[WF_BATCH_TOKENS] = wf_from_data(tokens, (size_t)all, WF_INT32, WF_SHAPE(rows, width));
  batch[WF_BATCH_LABELS] = wf_from_data(labels, (size_t)targets, WF_INT32, shape);
  batch[WF_BATCH_PLACES] = wf_from_data(places, (size_t)targets, WF_INT32, shape);
  batch[WF_BATCH_WEIGHTS] =
      wf_mul(wf_astype(wf_from_data(counts, (size_t)targets, WF_INT32, shape), WF_FLOAT32), weight);
  free(tokens);
  for (int i = 0; i < WF_BATCH_ARRAYS; i++) {
    if (wf_check(batch[i])) return wf_last_status();
  }
  return WF_OK;
}
