// Packs bfloat16 matrices of any layout into squares.
#include "backend/cpu/dense/bfloat16/squares.h"

#include "backend/cpu/lanes.h"
#include "backend/cpu/prefetch.h"

// In these, a source's rows run across its panels, and its columns along their depth.

// Lines are `stride` apart, and too short for the processor to fetch the next square's by itself.
WF_INLINE u32v read_line(const uint16_t *first, int64_t index, int64_t stride, int64_t count) {
  const uint16_t *line = first + index * stride;
  prefetch_far(line, 2 * stride * SIDE);
  return count == SIDE ? u32v_load(line) : load_bytes(line, 2 * (size_t)count);
}

// From a source that is contiguous in depth, to A's form.
WF_INLINE void copy_rows(wf_square *target, wf_matrix source) {
  const uint16_t *elements = source.elements;
  int64_t i = 0;
  for (; i < source.rows; i++) {
    target->lines[i] = read_line(elements, i, source.row_stride, source.columns);
  }
  for (; i < SIDE; i++) target->lines[i] = (u32v){0};
}

// From a source that is contiguous across its panels, to B's form.
WF_INLINE void pair_columns(wf_square *target, wf_matrix source) {
  const uint16_t *elements = source.elements;
  const i32v left = (i32v_iota() >> 1) + (i32v_iota() & 1) * WF_LANES;
  const int64_t stride = source.column_stride;
  for (int64_t k = 0; k < SIDE; k += 2) {
    u32v first = {0}, second = {0};
    if (k < source.columns) first = read_line(elements, k, stride, source.rows);
    if (k + 1 < source.columns) second = read_line(elements, k + 1, stride, source.rows);
    u32v even = (first & 0xffff) | second << 16, odd = first >> 16 | (second & 0xffff0000);
    target->lines[k / 2] = u32v_shuffle(even, odd, left);
    target->lines[WF_LANES + k / 2] = u32v_shuffle(even, odd, left + WF_LANES / 2);
  }
}

// From any other source, to A's form.
static void gather_rows(wf_square *target, wf_matrix source) {
  const uint16_t *elements = source.elements;
  for (int64_t i = 0; i < SIDE; i++) {
    uint16_t row[SIDE] = {0};
    for (int64_t k = 0; i < source.rows && k < source.columns; k++) {
      row[k] = elements[i * source.row_stride + k * source.column_stride];
    }
    target->lines[i] = u32v_load(row);
  }
}

// Turns either form into the other.
static void turn(wf_square *square) {
  for (u32v *half = square->lines; half < square->lines + SIDE; half += WF_LANES) {
    u32v lines[WF_LANES];
    WF_UNROLL for (int i = 0; i < WF_LANES; i++) lines[i] = half[i];
    u32v_transpose(lines);
    WF_UNROLL for (int i = 0; i < WF_LANES; i++) half[i] = lines[i];
  }
}

// The inner loop follows the source's memory.
static void pack(wf_square *target, wf_matrix source, bool is_b) {
  int64_t squares = wf_ceil_div(source.columns, SIDE), panels = wf_ceil_div(source.rows, SIDE);
  if (source.row_stride == 1 && source.column_stride != 1) {
    for (int64_t k = 0; k < squares; k++) {
      for (int64_t panel = 0; panel < panels; panel++) {
        wf_square *square = target + panel * squares + k;
        pair_columns(square, wf_submatrix(source, panel * SIDE, k * SIDE, SIDE, SIDE));
        if (!is_b) turn(square);
      }
    }
    return;
  }
  for (int64_t panel = 0; panel < panels; panel++) {
    for (int64_t k = 0; k < squares; k++, target++) {
      wf_matrix part = wf_submatrix(source, panel * SIDE, k * SIDE, SIDE, SIDE);
      if (source.column_stride == 1) {
        copy_rows(target, part);
      } else {
        gather_rows(target, part);
      }
      if (is_b) turn(target);
    }
  }
}

void wf_pack_row_panels(wf_square *target, const wf_matrix *a) { pack(target, *a, false); }

void wf_pack_column_panels(wf_square *target, const wf_matrix *b) {
  pack(target, wf_transposed(*b), true);
}
