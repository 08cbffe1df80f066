// Which examples make each batch, and the arrays that a batch is.
#pragma once

#include "tune/examples.h"

enum { WF_DEFAULT_BATCH_SIZE = 4 };

// The examples of one batch.
typedef struct wf_chosen {
  const wf_example *examples;
  size_t count;
} wf_chosen;

// An endless series of batches, which follows from the first three members alone. The rest start
// as 0.
typedef struct wf_course {
  const wf_lm_examples *examples;
  int64_t batch_size;
  uint64_t seed;

  int64_t epoch;       // that the lists are for
  wf_example *sorted;  // the examples, with those of a batch side by side
  uint32_t *turns;     // the order of those batches
} wf_course;

int64_t wf_batches_in_epoch(const wf_course *course);

// The examples of the batch with that number, which live until the next call.
wf_status wf_course_choose(wf_course *course, int64_t number, wf_chosen *chosen);
void wf_course_free(wf_course *course);

// A seed for one use of `seed`, such as an epoch's order. Checkpoints depend on it.
uint64_t wf_derive_seed(uint64_t seed, uint64_t use);

int64_t wf_count_targets(wf_chosen chosen);

// This process's share of a batch, which is all of it without a group. It may be empty.
wf_chosen wf_own_share(wf_chosen chosen, const wf_process_group *group);

// Sizes come in few steps, so that plans are used again. What fills them up has a weight of 0.
enum {
  WF_BATCH_TOKENS,   // int32 (examples, positions)
  WF_BATCH_LABELS,   // int32 (targets)
  WF_BATCH_WEIGHTS,  // float32 (targets)
  WF_BATCH_PLACES,   // int32 (targets): where each is among all positions, unless all are targets
  WF_BATCH_ARRAYS
};

// Each target gets `weight`.
wf_status wf_make_batch(const wf_lm_examples *examples, wf_chosen chosen, double weight,
                        wf_array batch[WF_BATCH_ARRAYS]);
