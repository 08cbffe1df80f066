// The sort kernel: a vector quicksort that ends in a network, and skips the pieces that hold none
// of the places that are wanted. Elements become keys on their way to the output, and change back.
#include "backend/cpu/order/network.h"
#include "backend/cpu/tasks.h"
#include "base/processors.h"
#include "core/kernels/order.h"

enum { ELEMENT_COST = 16, LEAST_SHARED_ROW = 1 << 15, MAX_PIECES = 128 };
enum { RECODED_ELEMENTS = 1024, ROWS_APART = 8 };

typedef struct sorter {
  const wf_step *step;
  wf_sort_attributes wanted;
  int64_t rows, length, rows_per_task;
  bool wide, is_float;
  int64_t flip;      // what turns an integer into its key and back
  bool shares_rows;  // all threads work on each row in turn
} sorter;

// A part of a row, whose keys are known to lie from `low` to `high`.
typedef struct piece {
  int64_t start, count, low, high;
  int guesses;  // how many more pivots may be sampled
} piece;

// One row. `spare` is as long, and a piece uses only its own part of that.
typedef struct row {
  const sorter *sorter;
  const char *source;
  char *keys, *spare;
  int piece_count;
  piece *pieces;
} row;

WF_INLINE u32v recode_vector(const sorter *self, u32v bits, bool wide) {
  if (!self->is_float) return bits ^ keys_splat(self->flip, wide);
  return bits ^ ((u32v)keys_greater((u32v){0}, bits, wide) & keys_splat(highest_key(wide), wide));
}

WF_INLINE void recode_as(sorter self, char *target, const char *source, int64_t bytes, bool wide) {
  // Only elements have a NaN to clear the sign of; keys are recoded in place.
  bool clears_nan = self.is_float && target != source;
  for (int64_t at = 0; at < bytes; at += WF_SIMD_BYTES) {
    size_t left = (size_t)(bytes - at);
    u32v bits = left < WF_SIMD_BYTES ? load_bytes(source + at, left) : u32v_load(source + at);
    if (clears_nan) {
      u32v magnitude = bits & keys_splat(highest_key(wide), wide);
      bits = keys_select(keys_greater(magnitude, keys_splat(infinity_bits(wide), wide), wide),
                         magnitude, bits);
    }
    bits = recode_vector(&self, bits, wide);
    if (left < WF_SIMD_BYTES) {
      store_bytes(target + at, bits, left);
    } else {
      u32v_store(target + at, bits);
    }
  }
}

// Writes the keys of `count` elements, or in place the elements of as many keys.
static void recode(const sorter *self, char *target, const char *source, int64_t count) {
  if (self->wide) {
    recode_as(*self, target, source, 8 * count, true);
  } else {
    recode_as(*self, target, source, 4 * count, false);
  }
}

// Puts the keys that are not above `pivot` first, and counts them. Neither end that is written to
// passes what has been read, so whole vectors may be stored.
WF_INLINE int64_t partition(char *keys, char *spare, int64_t count, int64_t pivot, bool wide) {
  size_t size = (size_t)key_size(wide), bytes = (size_t)count * size, at = 0, above = 0;
#if WF_LANES > 4
  for (; at + WF_SIMD_BYTES <= bytes; at += WF_SIMD_BYTES) {
    u32v v = u32v_load(keys + at);
    unsigned lanes = keys_above(v, keys_splat(pivot, wide), wide);
    u32v_store(keys + at - above, keys_compress(v, ~lanes));
    u32v_store(spare + above, keys_compress(v, lanes));
    above += 4 * (size_t)__builtin_popcount(lanes);
  }
#endif
  for (; at < bytes; at += size) {
    int64_t key = key_at(keys + at, 0, wide);
    memcpy(keys + at - above, &key, size);
    memcpy(spare + above, &key, size);
    above += size * (key > pivot);
  }
  memcpy(keys + bytes - above, spare, above);
  return count - (int64_t)(above / size);
}

// The median of a sample. Once that has failed too often it is the middle of the keys' range,
// which can be halved only as often as they have bits.
static int64_t choose_pivot(const char *keys, const piece *part, bool wide) {
  if (part->guesses <= 0)
    return part->low + (int64_t)(((uint64_t)part->high - (uint64_t)part->low) / 2);
  union {
    int64_t wide[16];
    int32_t narrow[16];
  } sample;
  int count = wide && part->count < 1024 ? 8 : 16;
  int64_t step = (part->count - 1) / (count - 1);
  for (int i = 0; wide && i < count; i++) sample.wide[i] = key_at(keys, i * step, true);
  for (int i = 0; !wide && i < count; i++) sample.narrow[i] = ((const int32_t *)keys)[i * step];
  wf_sort_few_keys((char *)&sample, count, wide);
  return wf_min64(wide ? sample.wide[count / 2] : sample.narrow[count / 2], part->high - 1);
}

static bool is_settled(const sorter *self, const piece *part) {
  return part->low == part->high || part->start > self->wanted.last ||
         part->start + part->count <= self->wanted.first;
}

static bool is_small(const sorter *self, const piece *part) {
  return part->count <= WF_NETWORK_VECTORS * key_lanes(self->wide);
}

// Leaves the lesser keys in `part`, and returns the greater.
static piece split(const row *current, piece *part) {
  bool wide = current->sorter->wide;
  char *keys = current->keys + part->start * key_size(wide),
       *spare = current->spare + part->start * key_size(wide);
  int64_t pivot = choose_pivot(keys, part, wide);
  int64_t count = wide ? partition(keys, spare, part->count, pivot, true)
                       : partition(keys, spare, part->count, pivot, false);
  piece greater = {part->start + count, part->count - count, pivot + 1, part->high,
                   part->guesses - 1};
  *part = (piece){part->start, count, part->low, pivot, part->guesses - 1};
  return greater;
}

static void sort_piece(const row *current, piece part) {
  const sorter *self = current->sorter;
  while (!is_settled(self, &part)) {
    if (is_small(self, &part)) {
      wf_sort_few_keys(current->keys + part.start * key_size(self->wide), part.count, self->wide);
      return;
    }
    sort_piece(current, split(current, &part));
  }
}

static piece whole_row(const sorter *self) {
  int bits = 64 - __builtin_clzll((uint64_t)self->length);
  return (piece){0, self->length, -highest_key(self->wide) - 1, highest_key(self->wide), 2 * bits};
}

static row row_at(const sorter *self, const wf_launch *launch, int64_t index, int thread) {
  int64_t bytes = self->length * key_size(self->wide);
  return (row){.sorter = self,
               .source = (char *)wf_address_of(launch, &self->step->inputs[0]) + index * bytes,
               .keys = (char *)wf_address_of(launch, &self->step->output) + index * bytes,
               .spare = (char *)launch->run->workspace + thread * wf_scratch_stride(bytes)};
}

typedef struct sort_run {
  const sorter *sorter;
  const wf_launch *launch;
} sort_run;

// Short rows are recoded many at a time, in whole vectors.
static void sort_rows(void *context, int64_t task, int thread) {
  const sort_run *run = context;
  const sorter *self = run->sorter;
  int64_t end = wf_min64((task + 1) * self->rows_per_task, self->rows);
  int64_t together = wf_ceil_div(RECODED_ELEMENTS, self->length);
  for (int64_t first = task * self->rows_per_task; first < end; first += together) {
    int64_t count = wf_min64(together, end - first);
    row current = row_at(self, run->launch, first, thread);
    char *keys = current.keys;
    recode(self, keys, current.source, count * self->length);
    // Rows that share a vector take their turns far apart, or each load would wait for a store.
    for (int64_t start = 0; start < ROWS_APART; start++) {
      for (int64_t i = start; i < count; i += ROWS_APART) {
        current.keys = keys + i * self->length * key_size(self->wide);
        sort_piece(&current, whole_row(self));
      }
    }
    recode(self, keys, keys, count * self->length);
  }
}

// These three are the tasks of a shared row.

static void encode_block(void *context, int64_t task, int thread) {
  (void)thread;
  const row *current = context;
  int64_t first = task * LEAST_SHARED_ROW, at = first * key_size(current->sorter->wide);
  recode(current->sorter, current->keys + at, current->source + at,
         wf_min64(LEAST_SHARED_ROW, current->sorter->length - first));
}

static void split_piece(void *context, int64_t task, int thread) {
  (void)thread;
  const row *current = context;
  piece *part = &current->pieces[task];
  bool is_done = is_settled(current->sorter, part) || is_small(current->sorter, part);
  current->pieces[current->piece_count + task] = is_done ? (piece){0} : split(current, part);
}

static void finish_piece(void *context, int64_t task, int thread) {
  (void)thread;
  const row *current = context;
  char *keys = current->keys + current->pieces[task].start * key_size(current->sorter->wide);
  sort_piece(current, current->pieces[task]);
  recode(current->sorter, keys, keys, current->pieces[task].count);
}

static void sort_shared_row(row current) {
  piece pieces[MAX_PIECES] = {whole_row(current.sorter)};
  current.pieces = pieces;
  wf_parallel_for(wf_ceil_div(current.sorter->length, LEAST_SHARED_ROW), encode_block, &current);
  int64_t enough = wf_min64(MAX_PIECES, (int64_t)wf_thread_count() * WF_TASKS_PER_THREAD);
  for (current.piece_count = 1; current.piece_count < enough; current.piece_count *= 2) {
    wf_parallel_for(current.piece_count, split_piece, &current);
  }
  wf_parallel_for(current.piece_count, finish_piece, &current);
}

static void run_sort(const void *state, const wf_launch *launch) {
  const sorter *self = state;
  if (self->shares_rows) {
    for (int64_t i = 0; i < self->rows; i++) sort_shared_row(row_at(self, launch, i, 0));
  } else {
    wf_parallel_for(wf_ceil_div(self->rows, self->rows_per_task), sort_rows,
                    &(sort_run){self, launch});
  }
}

static wf_status prepare_sort(const wf_step *step, wf_arena *arena, wf_prepared *prepared) {
  const wf_operand *output = &step->output;
  sorter *self = WF_ARENA_NEW(arena, sorter, 1);
  if (!self) return wf_cpu_out_of_memory();
  *self = (sorter){.step = step,
                   .wanted = *(const wf_sort_attributes *)step->attributes,
                   .rows = 1,
                   .length = output->shape[output->ndim - 1],
                   .wide = wf_dtype_size(output->dtype) == 8,
                   .is_float = wf_dtype_is_float(output->dtype)};
  if (!wf_dtype_is_signed_integer(output->dtype)) self->flip = -highest_key(self->wide) - 1;
  for (int axis = 0; axis < output->ndim - 1; axis++) self->rows *= output->shape[axis];
  self->rows_per_task = wf_items_per_task(self->rows, self->length * ELEMENT_COST);
  self->shares_rows = self->rows < wf_thread_count() && self->length >= LEAST_SHARED_ROW;
  prepared->state = self;
  prepared->workspace_bytes = (size_t)wf_scratch_stride(self->length * key_size(self->wide)) *
                              (size_t)(self->shares_rows ? 1 : wf_thread_count());
  return WF_OK;
}

const wf_cpu_kernel WF_ISA_NAME(wf_sort_kernel) = {.prepare = prepare_sort, .run = run_sort};
