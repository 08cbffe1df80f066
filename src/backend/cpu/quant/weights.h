// Reading quantised weights where they lie: into floats, or straight into dot products.
#pragma once

#include "backend/cpu/kernel.h"
#include "core/kernels/quantized.h"

#define wf_decode_tile WF_ISA_NAME(wf_decode_tile)
#define wf_dot_tile WF_ISA_NAME(wf_dot_tile)

enum { WF_LONGEST_STRETCH = 4096, WF_DOT_ROWS = 4 };

// All the rows of a quantised array, one after another.
typedef struct wf_quant_rows {
  wf_quant_format format;
  wf_dtype scale_dtype;
  int64_t scale_size, group_bytes, groups_per_row;
  const void *parts[WF_MAX_QUANT_PARTS];
} wf_quant_rows;

static inline int64_t wf_quant_row_length(wf_quant_format format, const wf_operand *data) {
  int64_t bytes = data->shape[data->ndim - 1] * (wf_is_gguf(format) ? 1 : 4);
  return bytes / wf_quant_group_bytes(format) * format.group_size;
}

static inline wf_quant_rows wf_quant_rows_of(wf_quant_format format, const wf_operand *parts,
                                             const wf_launch *launch) {
  int count = wf_quant_part_count(format);
  wf_quant_rows rows = {.format = format,
                        .scale_dtype = parts[count - 1].dtype,
                        .scale_size = (int64_t)wf_dtype_size(parts[count - 1].dtype),
                        .group_bytes = wf_quant_group_bytes(format),
                        .groups_per_row = wf_quant_row_length(format, parts) / format.group_size};
  for (int i = 0; i < count; i++) rows.parts[i] = wf_address_of(launch, &parts[i]);
  return rows;
}

// The same stretch of several rows. It starts at a multiple of 32, ends at one or with the row, and
// is at most WF_LONGEST_STRETCH long.
typedef struct wf_quant_tile {
  const wf_quant_rows *weights;
  int64_t row, rows;
  int64_t start, length;
} wf_quant_tile;

// Writes the tile's values in rows that are `stride` apart.
void wf_decode_tile(const wf_quant_tile *tile, float *target, int64_t stride);

// Adds to c[i][j] the dot product of a[i] with the tile's row j, for `count` rows of `a`.
void wf_dot_tile(const wf_quant_tile *tile, const float *a, int64_t a_stride, int64_t count,
                 float *c, int64_t c_stride);
