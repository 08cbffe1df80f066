// col2im. A task sums some lines of the image in the cache, from the taps that meet them.
//
// One tap of all the windows along a line is evenly spaced in the patches. It is summed over the
// lines of windows that meet the image's line, packed, and added to one run of that line or, if the
// windows have a stride, to a run for each window.
#include "backend/cpu/dense/real/real.h"
#include "backend/cpu/dense/window.h"
#include "backend/cpu/epilogue.h"
#include "backend/cpu/prefetch.h"
#include "backend/cpu/transpose.h"

enum { BLOCK_ELEMENTS = 2048, ELEMENT_WORK = 16, PACKED_TAPS = 4, MOST_MEETING = 8 };

typedef struct adder {
  const wf_operand *patches;
  const wf_epilogue *epilogue;
  wf_axis axes[WF_PIXEL_AXES];
  int64_t channels, taps, term_count;
  int64_t lines, line_length, block_lines, task_lines;
  wf_scratch sums, packed;
} adder;

// Lines of windows that meet one line of the image. Each points to the first tap along the width,
// in its first window. The first lies furthest on in the patches, which `end`.
typedef struct meeting {
  const real *terms[MOST_MEETING], *end;
  int count;
} meeting;

// Makes a row of each of `taps` taps from `first` on, summed over the lines. A tap's `count` terms
// are `step` apart. Vectors may run on into the next term, and so leave out the last of all.
static void pack_taps(real *rows, const meeting *lines, int64_t first, int64_t taps, int64_t count,
                      int64_t step) {
  int64_t whole = count - (lines->end - lines->terms[0] < first + count * step + PACKED_TAPS);
  if (whole < WF_LANES || step < PACKED_TAPS - 1 || REAL_BYTES != 4) whole = 0;
  const int64_t stride = step * REAL_BYTES;
  for (int64_t next = 0; next < whole; next += WF_LANES) {
    int64_t i = wf_min64(next, whole - WF_LANES), at = first + i * step;
    for (int64_t byte = 0; stride <= WF_CACHE_LINE && byte < WF_LANES * stride;
         byte += WF_CACHE_LINE) {
      prefetch_far(lines->terms[0] + at, WF_LONG_LEAD + byte);
    }
    u32v sums[PACKED_TAPS] = {0};
    for (int line = 0; line < lines->count; line++) {
      const char *terms = (const char *)(lines->terms[line] + at);
      WF_UNROLL for (int k = 0; k < PACKED_TAPS; k++) {
        sums[k] = (u32v)((f32v)sums[k] + (f32v)load_quads(terms + k * stride, stride));
      }
    }
    transpose_quads(sums);
    WF_UNROLL for (int k = 0; k < PACKED_TAPS; k++) u32v_store(rows + k * count + i, sums[k]);
  }
  for (int64_t i = whole; i < count; i++) {
    for (int64_t tap = 0; tap < taps; tap++) {
      real sum = 0;
      for (int line = 0; line < lines->count; line++) {
        sum += lines->terms[line][first + i * step + tap];
      }
      rows[tap * count + i] = sum;
    }
  }
}

// The last vector adds zeros to the sums that follow.
WF_INLINE void add_terms(real *sums, const real *terms, int64_t count) {
  int64_t i = 0;
  for (; i + REAL_LANES <= count; i += REAL_LANES) {
    realv_store(sums + i, realv_load(sums + i) + realv_load(terms + i));
  }
  if (count - i > REAL_LANES / 4) {
    realv_store(sums + i, realv_load(sums + i) + realv_load_partial(terms + i, count - i));
    return;
  }
  for (; i < count; i++) sums[i] += terms[i];
}

static void add_windows(const adder *self, real *sums, real *packed, const meeting *lines) {
  const wf_axis *width = &self->axes[WF_WIDTH];
  int64_t count = width->output * self->channels;
  int64_t runs = width->stride == 1 ? 1 : width->output,
          length = width->stride == 1 ? count : self->channels;
  for (int64_t tap = 0; tap < width->size; tap++) {
    if (tap % PACKED_TAPS == 0) {
      pack_taps(packed, lines, tap, wf_min64(PACKED_TAPS, width->size - tap), count, self->taps);
    }
    for (int64_t run = 0; run < runs; run++) {
      add_terms(sums + wf_place(width, run, tap) * self->channels,
                packed + tap % PACKED_TAPS * count + run * length, length);
    }
  }
}

// The output place whose `tap` meets input place `place`, or -1.
static int64_t output_meeting(const wf_axis *axis, int64_t place, int64_t tap) {
  int64_t origin = place - tap * axis->dilation;
  if (origin < 0 || origin % axis->stride != 0) return -1;
  return origin / axis->stride < axis->output ? origin / axis->stride : -1;
}

static void sum_line(const adder *self, real *sums, real *packed, const real *patches,
                     int64_t line) {
  const wf_axis *depth = &self->axes[WF_DEPTH], *height = &self->axes[WF_HEIGHT];
  const wf_axis *width = &self->axes[WF_WIDTH];
  int64_t plane = line / height->input, image = plane / depth->input;
  meeting lines = {.end = patches + self->term_count};
  for (int64_t deep = 0; deep < depth->size; deep++) {
    int64_t d = output_meeting(depth, plane % depth->input, deep);
    for (int64_t down = 0; d >= 0 && down < height->size; down++) {
      int64_t h = output_meeting(height, line % height->input, down);
      if (h < 0) continue;
      int64_t window = ((image * depth->output + d) * height->output + h) * width->output;
      int64_t tap = (deep * height->size + down) * width->size;
      lines.terms[lines.count++] = patches + window * self->channels * self->taps + tap;
      if (lines.count < MOST_MEETING) continue;
      add_windows(self, sums, packed, &lines);
      lines.count = 0;
    }
  }
  if (lines.count > 0) add_windows(self, sums, packed, &lines);
}

static void run_task(void *context, int64_t task, int thread) {
  const wf_launch *launch = ((const wf_job *)context)->launch;
  const adder *self = ((const wf_job *)context)->state;
  const real *patches = wf_address_of(launch, self->patches);
  real *sums = wf_scratch_at(launch, self->sums, thread);
  real *packed = wf_scratch_at(launch, self->packed, thread);
  int64_t length = self->line_length, end = wf_min64((task + 1) * self->task_lines, self->lines);
  for (int64_t first = task * self->task_lines; first < end; first += self->block_lines) {
    int64_t count = wf_min64(self->block_lines, end - first);
    memset(sums, 0, (size_t)(count * length) * sizeof(real));
    for (int64_t i = 0; i < count; i++)
      sum_line(self, sums + i * length, packed, patches, first + i);
    wf_epilogue_apply(self->epilogue, launch, &(wf_block){sums, length, first, 0, count, length});
  }
}

static wf_status prepare(const wf_step *step, wf_arena *arena, wf_prepared *prepared) {
  adder *self = WF_ARENA_NEW(arena, adder, 1);
  if (!self) return wf_cpu_out_of_memory();
  prepared->state = self;
  const wf_operand *image = &step->output;
  *self = (adder){.patches = step->inputs, .channels = image->shape[image->ndim - 1], .taps = 1};
  wf_axes_of(step->attributes, image->shape[0], self->axes);
  for (int a = 0; a < WF_PIXEL_AXES; a++) self->taps *= self->axes[a].size;
  self->lines = wf_pixel_count(self->axes, WF_INPUT_SIDE) / self->axes[WF_WIDTH].input;
  self->line_length = self->axes[WF_WIDTH].input * self->channels;
  self->block_lines = wf_ceil_div(BLOCK_ELEMENTS, self->line_length);
  self->term_count = wf_pixel_count(self->axes, WF_OUTPUT_SIDE) * self->channels * self->taps;
  self->task_lines =
      wf_ceil_div(self->lines, wf_tasks_for((double)self->term_count * ELEMENT_WORK));
  int64_t tasks = wf_ceil_div(self->lines, self->task_lines),
          bytes = self->line_length * REAL_BYTES;
  self->sums = wf_reserve_per_thread(prepared, tasks, self->block_lines * bytes);
  self->packed = wf_reserve_per_thread(prepared, tasks, PACKED_TAPS * bytes);
  return wf_epilogue_prepare(step, WF_REAL, self->line_length, arena, &self->epilogue);
}

static void run(const void *state, const wf_launch *launch) {
  const adder *self = state;
  wf_run_tasks(self, launch, wf_ceil_div(self->lines, self->task_lines), run_task);
}

const wf_cpu_kernel WF_REAL_NAME(wf_add_patches) = {prepare, run, true};
