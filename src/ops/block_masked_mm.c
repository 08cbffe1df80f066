// Matrix products with masked blocks, as masks around a plain product.
#include "base/util.h"
#include "ops/index.h"

static const char op[] = "block_masked_mm";

// Repeats each element of `mask` for a block along `axis`, up to `length`.
static wf_array spread(wf_array mask, int axis, int64_t length, int64_t block_size) {
  wf_array blocks = wf_floor_divide(wf_iota(length, WF_INT64), block_size);
  return wf_take(mask, blocks, .axis = WF_INT(axis));
}

static wf_array masked(wf_array a, wf_array mask, const char *name, int64_t block_size) {
  if (!mask) return a;
  WF_PROPAGATE(a, mask);
  if (mask->dtype != WF_BOOL && !wf_dtype_is_float(mask->dtype)) {
    return wf_refuse_dtype(op, "bool or real float masks", mask->dtype);
  }
  int64_t rows = wf_dim(a, -2), columns = wf_dim(a, -1);
  wf_ints blocks = WF_SHAPE(wf_ceil_div(rows, block_size), wf_ceil_div(columns, block_size));
  if (mask->ndim < 2 || !wf_ints_equal((wf_ints){mask->shape + mask->ndim - 2, 2}, blocks)) {
    return wf_error_array(WF_VALUE_ERROR, "[%s] %s has shape %s, but must end in %s", op, name,
                          WF_INTS_TEXT(wf_shape(mask)), WF_INTS_TEXT(blocks));
  }
  if (mask->dtype != WF_BOOL) mask = wf_astype(mask, a->dtype);
  mask = spread(spread(mask, -1, columns, block_size), -2, rows, block_size);
  WF_CHECK_OPERANDS(op, a, mask);
  return mask->dtype == WF_BOOL ? wf_where(mask, a, 0) : wf_mul(a, mask);
}

static bool multiplies(wf_array mask) { return mask && wf_dtype_of(mask) != WF_BOOL; }

wf_array(wf_block_masked_mm)(wf_array a, wf_array b, const wf_block_masked_mm_options *options) {
  WF_PROPAGATE(a, b);
  wf_block_masked_mm_options given;
  wf_copy_options(&given, sizeof given, options);
  int64_t block_size = given.block_size ? given.block_size : 64;
  if (block_size < 0) return wf_error_array(WF_VALUE_ERROR, "[%s] block_size is negative", op);
  if (a->ndim == 0 || b->ndim == 0 || wf_dim(a, -1) != wf_dim(b, b->ndim > 1 ? -2 : 0)) {
    return wf_error_array(WF_VALUE_ERROR, "[%s] matrices of shapes %s and %s cannot be multiplied",
                          op, WF_INTS_TEXT(wf_shape(a)), WF_INTS_TEXT(wf_shape(b)));
  }
  wf_dtype dtype = wf_promote_types(a->dtype, b->dtype);
  if (!wf_dtype_is_float(dtype)) return wf_refuse_dtype(op, "real floats", dtype);

  // Multiplying by a mask must not round a 16-bit result a second time.
  bool widens =
      multiplies(given.mask_out) || multiplies(given.mask_lhs) || multiplies(given.mask_rhs);
  wf_dtype inner = widens ? wf_wide_dtype(dtype) : dtype;
  WF_SCOPE;
  wf_array left = wf_astype(a->ndim > 1 ? a : wf_expand_dims(a, WF_AXES(0)), inner);
  wf_array right = wf_astype(b->ndim > 1 ? b : wf_expand_dims(b, WF_AXES(1)), inner);
  wf_array product = wf_matmul(masked(left, given.mask_lhs, "mask_lhs", block_size),
                               masked(right, given.mask_rhs, "mask_rhs", block_size));
  product = wf_astype(masked(product, given.mask_out, "mask_out", block_size), dtype);
  if (a->ndim == 1) product = wf_squeeze(product, .axes = WF_AXES(-2));
  if (b->ndim == 1) product = wf_squeeze(product, .axes = WF_AXES(-1));
  return wf_escape(product);
}
