// The multivariate normal distribution.
#include "ops/random.h"

// Sets `result` to the type of the draws.
static wf_status find_type(const char *op, wf_array mean, wf_array covariance, wf_ints shape,
                           wf_dtype dtype, wf_type *result) {
  if (mean->dtype == WF_COMPLEX64 || covariance->dtype == WF_COMPLEX64) {
    return wf_fail(WF_TYPE_ERROR, "[%s] takes real numbers, not complex64", op);
  }
  if (mean->ndim < 1 || covariance->ndim < 2 || wf_dim(covariance, -1) != wf_dim(mean, -1) ||
      wf_dim(covariance, -2) != wf_dim(mean, -1)) {
    return wf_fail(WF_VALUE_ERROR,
                   "[%s] takes a mean (..., N) and a covariance (..., N, N), not %s and %s", op,
                   WF_INTS_TEXT(wf_shape(mean)), WF_INTS_TEXT(wf_shape(covariance)));
  }
  if (wf_make_type(op, dtype, shape, result) ||
      wf_broadcast_into(op, result, (wf_ints){mean->shape, (size_t)mean->ndim - 1}) ||
      wf_broadcast_into(op, result, wf_leading_axes(covariance))) {
    return wf_last_status();
  }
  if (result->ndim > WF_MAX_NDIM - 2) {
    return wf_fail(WF_VALUE_ERROR, "[%s] a batch has at most %d axes", op, WF_MAX_NDIM - 2);
  }
  result->shape[result->ndim++] = wf_dim(mean, -1);
  return WF_OK;
}

// Unlike a Cholesky factor, it exists for a singular matrix too.
static wf_array symmetric_root(wf_array covariance) {
  wf_array values, vectors;
  wf_linalg_eigh(covariance, &values, &vectors);
  wf_array roots = wf_as_row(wf_sqrt(wf_relu(values)));
  return wf_matmul(wf_mul(vectors, roots), wf_transposed(vectors));
}

wf_array(wf_random_multivariate_normal)(wf_array mean, wf_array covariance, wf_ints shape,
                                        const wf_random_options *options) {
  const char *op = "random_multivariate_normal";
  WF_PROPAGATE(mean, covariance);
  wf_random_options given;
  wf_type type = {0};
  if (wf_read_float_options(op, options, &given) ||
      find_type(op, mean, covariance, shape, given.dtype, &type)) {
    return wf_last_error_array();
  }
  WF_SCOPE;
  wf_dtype work = wf_wide_dtype(given.dtype);
  wf_array key = wf_key_or_next(op, given.key), root = symmetric_root(wf_astype(covariance, work));
  wf_array noise = wf_random_normal(wf_type_shape(&type), .dtype = work, .key = key);
  wf_array x = wf_squeeze(wf_matmul(wf_as_row(noise), root), .axes = WF_AXES(-2));
  return wf_escape(wf_astype(wf_add(x, wf_astype(mean, work)), given.dtype));
}
