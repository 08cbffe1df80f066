// Diagonals and triangles of matrices: making them, reading them and masking with them.
#include <stdlib.h>

#include "base/util.h"
#include "ops/ops.h"

// All offsets that miss a matrix on one side act alike, and a clamped one cannot overflow.
static int64_t clamp_offset(int64_t offset, int64_t rows, int64_t columns) {
  return wf_max64(-rows, wf_min64(offset, columns));
}

// Compares each place's column with that of the diagonal in its row.
static wf_array compare_with_diagonal(wf_array (*compare)(wf_array, wf_array), int64_t rows,
                                      int64_t columns, int64_t offset) {
  if (rows == 0 || columns == 0) return wf_zeros(WF_SHAPE(rows, columns), WF_BOOL);
  wf_dtype dtype = rows + columns <= INT32_MAX ? WF_INT32 : WF_INT64;
  wf_array row = wf_reshape(wf_iota(rows, dtype), WF_SHAPE(rows, 1));
  return compare(wf_iota(columns, dtype), wf_add(row, clamp_offset(offset, rows, columns)));
}

static wf_array pattern(const char *op, wf_array (*compare)(wf_array, wf_array), int64_t rows,
                        const wf_eye_options *options) {
  wf_eye_options given;
  wf_copy_options(&given, sizeof given, options);
  int64_t columns = given.columns.is_set ? given.columns.value : rows;
  wf_type type;
  if (wf_make_type(op, given.dtype ? given.dtype : WF_FLOAT32, WF_SHAPE(rows, columns), &type)) {
    return wf_last_error_array();
  }
  WF_SCOPE;
  return wf_escape(
      wf_astype(compare_with_diagonal(compare, rows, columns, given.offset), type.dtype));
}

wf_array(wf_eye)(int64_t rows, const wf_eye_options *options) {
  return pattern("eye", wf_equal, rows, options);
}

wf_array(wf_tri)(int64_t rows, const wf_eye_options *options) {
  return pattern("tri", wf_less_equal, rows, options);
}

wf_array wf_identity(int64_t rows, wf_dtype dtype) {
  return pattern("identity", wf_equal, rows, WF_OPTIONS(wf_eye_options, .dtype = dtype));
}

static wf_array triangle(const char *op, wf_array (*keeps)(wf_array, wf_array), wf_array a,
                         const wf_offset_options *options) {
  WF_PROPAGATE(a);
  wf_offset_options given;
  wf_copy_options(&given, sizeof given, options);
  if (a->ndim < 2) {
    return wf_error_array(WF_VALUE_ERROR, "[%s] needs at least 2 axes, not shape %s", op,
                          WF_INTS_TEXT(wf_shape(a)));
  }
  WF_SCOPE;
  wf_array mask =
      compare_with_diagonal(keeps, a->shape[a->ndim - 2], a->shape[a->ndim - 1], given.offset);
  return wf_escape(wf_where(mask, a, wf_zero(a->dtype)));
}

wf_array(wf_tril)(wf_array a, const wf_offset_options *options) {
  return triangle("tril", wf_less_equal, a, options);
}

wf_array(wf_triu)(wf_array a, const wf_offset_options *options) {
  return triangle("triu", wf_greater_equal, a, options);
}

// A diagonal is a slice of its matrix in row-major order.
typedef struct line {
  int64_t start, stop, step;
} line;

static line find_diagonal(int64_t rows, int64_t columns, int64_t offset) {
  offset = clamp_offset(offset, rows, columns);
  int64_t row = wf_max64(-offset, 0), column = wf_max64(offset, 0);
  int64_t start = row * columns + column, length = wf_min64(rows - row, columns - column);
  return (line){start, start + length * (columns + 1), columns + 1};
}

static wf_array diagonal(const char *op, wf_array a, int64_t offset, wf_ints axes) {
  static const int64_t leading[] = {0, 1};
  WF_PROPAGATE(a);
  if (!axes.items) axes = (wf_ints){leading, 2};
  if (axes.count != 2) {
    return wf_error_array(WF_VALUE_ERROR, "[%s] needs 2 axes, not %s", op, WF_INTS_TEXT(axes));
  }
  uint32_t mask;
  if (wf_resolve_axes(op, axes, a->ndim, &mask)) return wf_last_error_array();
  int first = (int)(axes.items[0] + a->ndim) % a->ndim;
  int second = (int)(axes.items[1] + a->ndim) % a->ndim;
  // Taking the axes in their own order lets neighbours merge without a copy.
  offset = clamp_offset(offset, a->shape[first], a->shape[second]);
  int low = first < second ? first : second, high = first + second - low;
  line part = find_diagonal(a->shape[low], a->shape[high], first < second ? offset : -offset);
  wf_array flat = wf_flatten(wf_moveaxis(wf_moveaxis(a, high, -1), low, -2), .from = -2);
  return wf_slice(flat, .start = WF_INTS(part.start), .stop = WF_INTS(part.stop),
                  .step = WF_INTS(part.step), .axes = WF_AXES(-1));
}

wf_array(wf_diagonal)(wf_array a, const wf_diagonal_options *options) {
  wf_diagonal_options given;
  wf_copy_options(&given, sizeof given, options);
  WF_SCOPE;
  return wf_escape(diagonal("diagonal", a, given.offset, given.axes));
}

wf_array(wf_trace)(wf_array a, const wf_trace_options *options) {
  wf_trace_options given;
  wf_copy_options(&given, sizeof given, options);
  WF_SCOPE;
  wf_array elements = diagonal("trace", a, given.offset, given.axes);
  if (given.dtype) elements = wf_astype(elements, given.dtype);
  wf_array total = wf_sum(elements, .axes = WF_AXES(-1));
  return wf_escape(given.dtype ? wf_astype(total, given.dtype) : total);
}

static wf_array embed(wf_array vector, int64_t offset) {
  int64_t side = vector->size + llabs(clamp_offset(offset, INT32_MAX, INT32_MAX));
  if (side >= INT32_MAX) return wf_error_array(WF_VALUE_ERROR, "[diag] the result is too large");
  line part = find_diagonal(side, side, offset);
  wf_array flat = wf_slice_update(wf_zeros(WF_SHAPE(side * side), vector->dtype), vector,
                                  .start = WF_INTS(part.start), .stop = WF_INTS(part.stop),
                                  .step = WF_INTS(part.step));
  return wf_reshape(flat, WF_SHAPE(side, side));
}

wf_array(wf_diag)(wf_array a, const wf_offset_options *options) {
  WF_PROPAGATE(a);
  wf_offset_options given;
  wf_copy_options(&given, sizeof given, options);
  if (a->ndim != 1 && a->ndim != 2) {
    return wf_error_array(WF_VALUE_ERROR, "[diag] takes a vector or a matrix, not shape %s",
                          WF_INTS_TEXT(wf_shape(a)));
  }
  WF_SCOPE;
  if (a->ndim == 1) return wf_escape(embed(a, given.offset));
  return wf_escape(diagonal("diag", a, given.offset, (wf_ints){0}));
}
