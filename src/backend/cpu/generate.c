// The kernels that make elements from their positions: arange and random bits.
#include "backend/cpu/kernel.h"
#include "backend/cpu/simd.h"
#include "backend/cpu/tasks.h"

// Both work on `count` items, of which each task takes `per_task`.
typedef struct generator {
  const wf_step *step;
  int64_t count, per_task;
  wf_task task;
} generator;

typedef struct generator_run {
  const generator *generator;
  const wf_launch *launch;
} generator_run;

static void count_up(void *context, int64_t task, int thread) {
  (void)thread;
  const generator_run *run = context;
  const generator *self = run->generator;
  void *output = wf_address_of(run->launch, &self->step->output);
  int64_t at = task * self->per_task, end = wf_min64(at + self->per_task, self->count);
  if (self->step->output.dtype == WF_INT64) {
    for (; at < end; at++) ((int64_t *)output)[at] = at;
    return;
  }
  for (; at + WF_LANES <= end; at += WF_LANES) {
    u32v_store((uint32_t *)output + at, (u32v)i32v_iota() + (uint32_t)at);
  }
  for (; at < end; at++) ((uint32_t *)output)[at] = (uint32_t)at;
}

// Several vectors of counters go through the rounds together, since each round waits for the last.
enum { STRANDS = 2, COUNTERS = STRANDS * WF_LANES };

// Threefry-2x32 with 20 rounds (Salmon and others, 2011), in place.
WF_INLINE void threefry(const uint32_t key[2], u32v x[STRANDS], u32v y[STRANDS]) {
  static const int rotations[2][4] = {{13, 15, 26, 6}, {17, 29, 16, 24}};
  const uint32_t schedule[3] = {key[0], key[1], key[0] ^ key[1] ^ 0x1bd11bda};
  WF_UNROLL for (uint32_t group = 0; group <= 5; group++) {
    WF_UNROLL for (int i = 0; i < STRANDS; i++) {
      x[i] += schedule[group % 3];
      y[i] += schedule[(group + 1) % 3] + group;
      if (group == 5) continue;
      WF_UNROLL for (int round = 0; round < 4; round++) {
        int rotation = rotations[group % 2][round];
        x[i] += y[i];
        y[i] = (y[i] << rotation | y[i] >> (32 - rotation)) ^ x[i];
      }
    }
  }
}

// Stores the lanes that fall before `end`.
WF_INLINE void store_words(uint32_t *row, int64_t at, int64_t end, u32v words) {
  if (at + WF_LANES <= end) {
    u32v_store(row + at, words);
  } else if (at < end) {
    u32v_store_partial(row + at, words, end - at);
  }
}

static int64_t words_per_key(const wf_step *step) {
  return step->output.shape[step->output.ndim - 1];
}

static int64_t items_per_key(const wf_step *step) {
  return wf_ceil_div(words_per_key(step), (int64_t)2 * COUNTERS);
}

// An item is COUNTERS pairs of counters for one key.
static void draw_words(void *context, int64_t task, int thread) {
  (void)thread;
  const generator_run *run = context;
  const generator *self = run->generator;
  const uint32_t *keys = wf_address_of(run->launch, self->step->inputs);
  uint32_t *output = wf_address_of(run->launch, &self->step->output);
  int64_t length = words_per_key(self->step), half = wf_ceil_div(length, 2);
  int64_t first = task * self->per_task, count = wf_min64(self->per_task, self->count - first);
  int64_t key = first / items_per_key(self->step),
          at = first % items_per_key(self->step) * COUNTERS;
  for (; count > 0; count--) {
    u32v x[STRANDS], y[STRANDS];
    WF_UNROLL for (int64_t i = 0; i < STRANDS; i++) {
      x[i] = (u32v)i32v_iota() + (uint32_t)(at + i * WF_LANES);
      int32_t paired = (int32_t)wf_min64(length - half - at - i * WF_LANES, WF_LANES);
      y[i] = (x[i] + (uint32_t)half) & (u32v)(i32v_iota() < paired);
    }
    threefry(keys + 2 * key, x, y);
    WF_UNROLL for (int64_t i = 0; i < STRANDS; i++) {
      store_words(output + key * length, at + i * WF_LANES, half, x[i]);
      store_words(output + key * length, half + at + i * WF_LANES, length, y[i]);
    }
    at += COUNTERS;
    if (at >= half) at = 0, key++;
  }
}

static wf_status prepare_generator(const wf_step *step, wf_arena *arena, wf_prepared *prepared) {
  generator *self = WF_ARENA_NEW(arena, generator, 1);
  if (!self) return wf_cpu_out_of_memory();
  *self = (generator){.step = step, .count = 1, .task = count_up};
  for (int axis = 0; axis < step->output.ndim; axis++) self->count *= step->output.shape[axis];
  int64_t item_cost = 1;
  if (step->kernel == WF_KERNEL_RANDOM_BITS) {
    self->count = self->count / words_per_key(step) * items_per_key(step);
    self->task = draw_words;
    item_cost = (int64_t)40 * COUNTERS;
  }
  self->per_task = wf_items_per_task(self->count, item_cost);
  prepared->state = self;
  return WF_OK;
}

static void run_generator(const void *state, const wf_launch *launch) {
  const generator *self = state;
  wf_parallel_for(wf_ceil_div(self->count, self->per_task), self->task,
                  &(generator_run){self, launch});
}

const wf_cpu_kernel WF_ISA_NAME(wf_generate_kernel) = {.prepare = prepare_generator,
                                                       .run = run_generator};
