// Checks, masks and result types for linear algebra.
#include "ops/linalg.h"

#include <float.h>

#include "base/util.h"

wf_status wf_check_matrices(const char *op, wf_array a) {
  if (wf_first_failure(&a, 1)) return wf_check(a);
  if (a->ndim < 2) {
    return wf_fail(WF_VALUE_ERROR, "[%s] shape %s: a matrix needs at least two axes", op,
                   WF_INTS_TEXT(wf_shape(a)));
  }
  if (wf_max64(wf_dim(a, -1), wf_dim(a, -2)) <= INT32_MAX) return WF_OK;
  return wf_fail(WF_UNSUPPORTED_ERROR, "[%s] shape %s: a side of a matrix must be under 2^31", op,
                 WF_INTS_TEXT(wf_shape(a)));
}

wf_status wf_check_square(const char *op, wf_array a) {
  wf_status status = wf_check_matrices(op, a);
  if (status || wf_dim(a, -1) == wf_dim(a, -2)) return status;
  return wf_fail(WF_VALUE_ERROR, "[%s] shape %s: the matrices must be square", op,
                 WF_INTS_TEXT(wf_shape(a)));
}

wf_array wf_matrix_result(wf_array result, wf_dtype dtype) {
  WF_PROPAGATE(result);
  bool rounds = result->dtype == WF_FLOAT32 && wf_dtype_is_float(dtype);
  return wf_contiguous(rounds ? wf_astype(result, dtype) : result);
}

wf_status wf_give_matrices(wf_scope *scope, wf_status status, wf_array like, wf_array *results,
                           wf_array *const *pointers, size_t count) {
  for (size_t i = 0; !status && i < count; i++)
    results[i] = wf_matrix_result(results[i], like->dtype);
  status = wf_close_with(scope, status, results, count);
  for (size_t i = 0; i < count; i++) {
    if (pointers[i]) *pointers[i] = results[i];
  }
  return status;
}

bool wf_wants_upper(const wf_triangle_options *options) {
  wf_triangle_options given;
  wf_copy_options(&given, sizeof given, options);
  return given.upper;
}

wf_array wf_diagonal_offsets(wf_array a) {
  WF_PROPAGATE(a);
  return wf_sub(wf_iota(wf_dim(a, -1), WF_INT32), wf_as_column(wf_iota(wf_dim(a, -2), WF_INT32)));
}

wf_array wf_triangle(wf_array a, bool upper) { return upper ? wf_triu(a) : wf_tril(a); }

wf_array wf_identity_for(wf_array a) {
  WF_PROPAGATE(a);
  wf_type type = wf_type_of(a);
  int64_t side = type.shape[type.ndim - 1] = type.shape[type.ndim - 2];
  return wf_full(wf_type_shape(&type), wf_eye(side, .dtype = a->dtype), a->dtype);
}

wf_array wf_fold_to_lower(wf_array gradient) {
  wf_array both = wf_triangle(wf_add(gradient, wf_adjoint(gradient)), false);
  return wf_where(wf_equal(wf_diagonal_offsets(both), 0), wf_mul(both, 0.5), both);
}

double wf_epsilon_of(wf_dtype dtype) { return dtype == WF_FLOAT64 ? DBL_EPSILON : FLT_EPSILON; }

static wf_type vectors(wf_array a, wf_dtype dtype, int64_t length) {
  wf_type type = wf_type_of(a);
  type.dtype = dtype;
  type.shape[--type.ndim - 1] = length;
  return type;
}

static wf_type column_major(wf_array a, wf_dtype dtype, int64_t rows, int64_t columns) {
  wf_type type = vectors(a, dtype, columns);
  type.shape[type.ndim++] = rows;
  return type;
}

// Returns how many results the kernel has, with its vectors.
static int factor_types(wf_kernel_id kernel, wf_array a, bool full, wf_type *types) {
  int64_t m = wf_dim(a, -1), n = wf_dim(a, -2), k = wf_min64(m, n);
  wf_dtype real = a->dtype == WF_COMPLEX64 ? WF_FLOAT32 : a->dtype;
  types[0] = types[1] = wf_type_of(a);
  switch (kernel) {
  case WF_KERNEL_LU:
    types[1] = vectors(a, WF_UINT32, k);
    types[2] = vectors(a, WF_UINT32, m);
    return 3;
  case WF_KERNEL_QR: types[0] = column_major(a, a->dtype, m, k); return 2;
  case WF_KERNEL_EIGH: types[0] = vectors(a, real, n); return 2;
  case WF_KERNEL_EIG:
    types[0] = vectors(a, WF_COMPLEX64, n);
    types[1].dtype = WF_COMPLEX64;
    return 2;
  case WF_KERNEL_SVD:
    types[0] = vectors(a, real, k);
    types[1] = column_major(a, a->dtype, m, full ? m : k);
    types[2] = column_major(a, a->dtype, full ? n : k, n);
    return 3;
  default: return 1;
  }
}

wf_status wf_infer_factors(wf_kernel_id kernel, const char *op, const wf_call *call,
                           wf_type *results) {
  if (call->input_count != 1 || call->attribute_size != sizeof(wf_factor_attributes)) {
    return wf_fail(WF_VALUE_ERROR, "[%s] takes one matrix", op);
  }
  wf_array a = call->inputs[0];
  bool any_shape = kernel == WF_KERNEL_LU || kernel == WF_KERNEL_QR || kernel == WF_KERNEL_SVD;
  wf_status status = any_shape ? wf_check_matrices(op, a) : wf_check_square(op, a);
  if (status) return status;
  if (a->dtype != wf_wide_dtype(wf_inexact_dtype(a->dtype))) {
    return wf_check(wf_refuse_dtype(op, "float32, float64 or complex64", a->dtype));
  }
  wf_type types[3];
  int count =
      factor_types(kernel, a, ((const wf_factor_attributes *)call->attributes)->full, types);
  if (call->output_count != count && (call->output_count != 1 || kernel < WF_KERNEL_EIGH)) {
    return wf_fail(WF_VALUE_ERROR, "[%s] has %d results, not %d", op, count, call->output_count);
  }
  for (int i = 0; i < call->output_count; i++) results[i] = types[i];
  return WF_OK;
}

// Transposes a result that is a matrix, which is one that has the input's rank.
static wf_array turned(wf_array result, wf_array input) {
  return wf_failed(result) || result->ndim < input->ndim ? result : wf_transposed(result);
}

void wf_factorise(const wf_primitive *primitive, wf_array a, bool full, wf_array *results,
                  int count) {
  wf_factor_attributes how = {full};
  wf_array input = wf_contiguous(wf_transposed(a));
  wf_apply_all(primitive, &(wf_call){&how, &input, 1, count, sizeof how}, results);
  for (int i = 0; i < count; i++) results[i] = turned(results[i], input);
}

wf_array wf_unpack_factors(wf_array pack, const wf_array *cotangents, wf_array *results,
                           wf_array *slopes) {
  wf_array input = pack->inputs[0];
  for (int i = 0; i < pack->output_count; i++) {
    results[i] = turned(wf_output(pack, i), input);
    slopes[i] = cotangents[i] ? turned(cotangents[i], input) : wf_zeros_like(results[i]);
  }
  return wf_transposed(input);
}

wf_status wf_infer_closed_form(const char *op, const wf_call *call, int input_count,
                               size_t attribute_size, wf_type *result) {
  if (call->input_count != input_count || call->attribute_size != attribute_size) {
    return wf_fail(WF_VALUE_ERROR, "[%s] takes %d inputs", op, input_count);
  }
  *result = wf_type_of(call->inputs[0]);
  return wf_check_matrices(op, call->inputs[1]);
}
