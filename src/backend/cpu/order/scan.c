// The scan kernel, over an array seen as (outer, length, inner).
//
// Elements are widened to 64 bits a block at a time. With few inner elements, vectors run along the
// axis, one line at a time; with more, they run across a strip of neighbouring lines. Either way a
// block is scanned by itself and then combined with the total of those before, which keeps the
// rounding errors of a long sum small.
#include "backend/cpu/lanes.h"
#include "backend/cpu/order/scan_ops.h"
#include "backend/cpu/tasks.h"

enum { BLOCK = 512, BLOCK_VECTORS = BLOCK / WF_LANES_64 };
enum { LEAST_STRIP = 8, LEAST_SHARED_LINE = 1 << 16, MAX_PARTS = 64 };

typedef union block {
  i64v vectors[BLOCK_VECTORS];
  int64_t integers[BLOCK];
  double floats[BLOCK];
} block;

typedef struct scanner {
  const wf_step *step;
  wf_scan_ops ops;
  wf_dtype dtype;
  int64_t size;  // of an element
  int64_t flip;  // makes uint64 compare as int64
  int64_t length, inner;
  int64_t first, stride;    // in elements: where a line starts, and how it goes on
  int64_t width, strips;    // lines in a strip, and strips in `inner`
  int64_t units, per_task;  // strips in all
  int64_t part_length;      // if not 0, all threads work on each line in turn
} scanner;

typedef struct scan_run {
  const scanner *scanner;
  const char *input;
  char *output;
  int64_t line, totals[MAX_PARTS];  // while a line is shared
} scan_run;

static int64_t vectors_for(int64_t count) { return (count + WF_LANES_64 - 1) / WF_LANES_64; }

static void widen(const scanner *self, block *to, const char *from, int64_t stride, int64_t count) {
  int64_t i = 0;
  to->vectors[(count - 1) / WF_LANES_64] = (i64v){0};
  for (; stride == 1 && i + WF_LANES_64 <= count; i += WF_LANES_64) {
    i64v *v = &to->vectors[i / WF_LANES_64];
    if (self->size == 8) {
      *v = i64v_load(from + 8 * i) ^ self->flip;
      continue;
    }
    i32half half;
    memcpy(&half, from + 4 * i, sizeof half);
    *v = self->dtype == WF_FLOAT32 ? (i64v) __builtin_convertvector((f32half)half, f64v)
         : self->dtype == WF_INT32 ? __builtin_convertvector(half, i64v)
                                   : __builtin_convertvector((u32half)half, i64v);
  }
  switch (self->dtype) {
  case WF_FLOAT32:
    for (; i < count; i++) to->floats[i] = ((const float *)from)[i * stride];
    break;
  case WF_INT32:
    for (; i < count; i++) to->integers[i] = ((const int32_t *)from)[i * stride];
    break;
  case WF_UINT32:
    for (; i < count; i++) to->integers[i] = ((const uint32_t *)from)[i * stride];
    break;
  default:
    for (; i < count; i++) to->integers[i] = ((const int64_t *)from)[i * stride] ^ self->flip;
  }
}

static void narrow(const scanner *self, char *to, const block *from, int64_t stride,
                   int64_t count) {
  int64_t i = 0, size = self->size, flip = self->flip;
  bool is_float = self->dtype == WF_FLOAT32;
  for (; stride == 1 && i + WF_LANES_64 <= count; i += WF_LANES_64) {
    i64v v = from->vectors[i / WF_LANES_64];
    if (size == 8) {
      i64v_store(to + 8 * i, v ^ flip);
      continue;
    }
    i32half half = is_float ? (i32half) __builtin_convertvector((f64v)v, f32half)
                            : __builtin_convertvector(v, i32half);
    memcpy(to + 4 * i, &half, sizeof half);
  }
  for (; is_float && i < count; i++) ((float *)to)[i * stride] = (float)from->floats[i];
  for (; size == 4 && i < count; i++) ((uint32_t *)to)[i * stride] = (uint32_t)from->integers[i];
  for (; i < count; i++) ((int64_t *)to)[i * stride] = from->integers[i] ^ flip;
}

// The byte offset of place `at` in the first line of a strip.
static int64_t offset_of(const scanner *self, int64_t unit, int64_t at) {
  int64_t outer = unit / self->strips, column = unit % self->strips * self->width;
  return (outer * self->length * self->inner + column + self->first + at * self->stride) *
         self->size;
}

// Scans places `at` to `end` of a line, after a total `before` if there is one, and gives the last.
static int64_t scan_line(const scan_run *run, int64_t line, int64_t at, int64_t end,
                         const int64_t *before, bool stores) {
  const scanner *self = run->scanner;
  int64_t offset = offset_of(self, line, at), total = 0;
  block values;
  for (; at < end; at += BLOCK, offset += BLOCK * self->stride * self->size) {
    int64_t count = wf_min64(BLOCK, end - at), vectors = vectors_for(count);
    widen(self, &values, run->input + offset, self->stride, count);
    self->ops.accumulate(values.vectors, vectors);
    if (before) {
      i64v carry = i64v_splat(*before);
      self->ops.combine(values.vectors, &carry, 0, values.vectors, vectors);
    }
    if (stores) narrow(self, run->output + offset, &values, self->stride, count);
    total = values.integers[count - 1];
    before = &total;
  }
  return total;
}

static void scan_strip(const scan_run *run, int64_t unit) {
  const scanner *self = run->scanner;
  int64_t count = wf_min64(self->width, self->inner - unit % self->strips * self->width);
  int64_t offset = offset_of(self, unit, 0), vectors = vectors_for(count);
  block values, partial, carry;
  for (int64_t at = 0; at < self->length; at++, offset += self->stride * self->size) {
    bool starts = at % BLOCK == 0;
    widen(self, starts ? &partial : &values, run->input + offset, 1, count);
    if (!starts) self->ops.combine(partial.vectors, partial.vectors, 1, values.vectors, vectors);
    const block *result = at < BLOCK ? &partial : &values;
    if (at >= BLOCK) self->ops.combine(values.vectors, carry.vectors, 1, partial.vectors, vectors);
    narrow(self, run->output + offset, result, 1, count);
    if (at % BLOCK == BLOCK - 1) memcpy(&carry, result, (size_t)vectors * sizeof(i64v));
  }
}

static void scan_units(void *context, int64_t task, int thread) {
  (void)thread;
  const scan_run *run = context;
  const scanner *self = run->scanner;
  int64_t first = task * self->per_task;
  for (int64_t unit = first; unit < wf_min64(first + self->per_task, self->units); unit++) {
    if (self->width > 1) {
      scan_strip(run, unit);
    } else {
      scan_line(run, unit, 0, self->length, NULL, true);
    }
  }
}

// The first part needs no total before it, so its first pass is its last.
static void total_part(void *context, int64_t part, int thread) {
  (void)thread;
  scan_run *run = context;
  int64_t length = run->scanner->part_length;
  run->totals[part] = scan_line(run, run->line, part * length, (part + 1) * length, NULL, !part);
}

static void finish_part(void *context, int64_t previous, int thread) {
  (void)thread;
  const scan_run *run = context;
  int64_t length = run->scanner->part_length, at = (previous + 1) * length;
  scan_line(run, run->line, at, wf_min64(at + length, run->scanner->length), &run->totals[previous],
            true);
}

static void scan_shared_line(scan_run *run) {
  const scanner *self = run->scanner;
  int64_t whole_parts = wf_ceil_div(self->length, self->part_length) - 1;
  wf_parallel_for(whole_parts, total_part, run);
  block totals;
  memcpy(&totals, run->totals, sizeof run->totals);
  self->ops.accumulate(totals.vectors, vectors_for(whole_parts));
  memcpy(run->totals, &totals, sizeof run->totals);
  wf_parallel_for(whole_parts, finish_part, run);
}

static void run_scan(const void *state, const wf_launch *launch) {
  const scanner *self = state;
  scan_run run = {.scanner = self,
                  .input = wf_address_of(launch, &self->step->inputs[0]),
                  .output = wf_address_of(launch, &self->step->output)};
  if (self->part_length) {
    for (; run.line < self->units; run.line++) scan_shared_line(&run);
  } else {
    wf_parallel_for(wf_ceil_div(self->units, self->per_task), scan_units, &run);
  }
}

static void share_out(scanner *self, int64_t outer) {
  int64_t threads = wf_thread_count();
  int64_t share = wf_ceil_div(self->inner, wf_ceil_div(threads, outer));
  self->width = self->inner < LEAST_STRIP ? 1 : wf_min64(BLOCK, wf_round_up(share, 32));
  self->strips = wf_ceil_div(self->inner, self->width);
  self->units = outer * self->strips;
  self->per_task = wf_items_per_task(self->units, 4 * self->length * self->width);
  // Neighbouring lines share cache lines, so they stay with one thread.
  if (self->width == 1) self->per_task = wf_round_up(self->per_task, self->inner);
  if (self->width == 1 && outer < threads && self->length >= LEAST_SHARED_LINE) {
    int64_t parts = wf_min64(threads + 1, MAX_PARTS);
    self->part_length = wf_round_up(wf_ceil_div(self->length, parts), BLOCK);
  }
}

static wf_status prepare_scan(const wf_step *step, wf_arena *arena, wf_prepared *prepared) {
  const wf_scan_attributes *how = step->attributes;
  const wf_operand *output = &step->output;
  int axis = output->ndim + how->axis;
  scanner *self = WF_ARENA_NEW(arena, scanner, 1);
  if (!self) return wf_cpu_out_of_memory();
  bool compares = how->op == WF_SCAN_MAX || how->op == WF_SCAN_MIN;
  *self = (scanner){.step = step,
                    .ops = wf_scan_ops_for((wf_scan_op)how->op, output->dtype),
                    .dtype = output->dtype,
                    .size = (int64_t)wf_dtype_size(output->dtype),
                    .flip = compares && output->dtype == WF_UINT64 ? INT64_MIN : 0,
                    .length = output->shape[axis],
                    .inner = 1};
  int64_t outer = 1;
  for (int i = 0; i < axis; i++) outer *= output->shape[i];
  for (int i = axis + 1; i < output->ndim; i++) self->inner *= output->shape[i];
  self->first = how->reverse ? (self->length - 1) * self->inner : 0;
  self->stride = how->reverse ? -self->inner : self->inner;
  share_out(self, outer);
  prepared->state = self;
  return WF_OK;
}

const wf_cpu_kernel WF_ISA_NAME(wf_scan_kernel) = {.prepare = prepare_scan, .run = run_scan};
