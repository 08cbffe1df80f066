// References for reductions.
#include <math.h>

#include "reference.h"

element reduce_sum(const element *values, int64_t count, wf_dtype dtype) {
  // By halves, so that the reference's own error stays far below float64's bound.
  if (count > 64)
    return element_add(reduce_sum(values, count / 2, dtype),
                       reduce_sum(values + count / 2, count - count / 2, dtype));
  element total = {0};
  for (int64_t i = 0; i < count; i++) total = element_add(total, values[i]);
  return total;
}

element reduce_argmax(const element *values, int64_t count, wf_dtype dtype) {
  int64_t best = 0;
  for (int64_t i = 1; i < count && !element_is_nan(values[best]); i++)
    if (element_is_nan(values[i]) || element_less(values[best], values[i], dtype)) best = i;
  return number((double)best);
}

element reduce_max(const element *values, int64_t count, wf_dtype dtype) {
  return values[reduce_argmax(values, count, dtype).integer];
}

element reduce_logsumexp(const element *values, int64_t count, wf_dtype dtype) {
  double top = count ? reduce_max(values, count, dtype).real : -INFINITY;
  if (!isfinite(top)) return number(top);
  long double total = 0;
  for (int64_t i = 0; i < count; i++) total += exp(values[i].real - top);
  return number(top + log((double)total));
}

tensor reduced(reducer op, wf_dtype dtype, tensor a, wf_ints axes, bool keepdims) {
  bool is_reduced[WF_MAX_NDIM];
  for (int i = 0; i < a.shape.count; i++) is_reduced[i] = !axes.items;
  for (size_t i = 0; axes.items && i < axes.count; i++)
    is_reduced[axis_from(axes.items[i], a.shape.count)] = true;

  // With the reduced axes moved to the end, each result's elements lie together.
  dims order = {0}, shape = {0};
  int64_t count = 1;
  for (int i = 0; i < a.shape.count; i++) {
    if (!is_reduced[i]) order.at[order.count++] = i;
    if (!is_reduced[i] || keepdims) shape.at[shape.count++] = is_reduced[i] ? 1 : a.shape.at[i];
  }
  for (int i = 0; i < a.shape.count; i++) {
    if (!is_reduced[i]) continue;
    order.at[order.count++] = i;
    count *= a.shape.at[i];
  }
  tensor lines = ref_transpose(a, order), out = zeros(dtype, shape);
  for (int64_t i = 0; i < out.size; i++) out.at[i] = op(lines.at + i * count, count, a.dtype);
  return is_integral(dtype) ? rounded(out) : out;
}

wf_dtype dtype_of_sum(wf_dtype dtype) {
  if (!is_integral(dtype) || width_of(dtype) >= 32) return dtype;
  return is_signed(dtype) || dtype == WF_BOOL ? WF_INT32 : WF_UINT32;
}

tensor ref_sum(tensor a, wf_ints axes, bool keepdims) {
  return reduced(reduce_sum, dtype_of_sum(a.dtype), a, axes, keepdims);
}

tensor ref_max(tensor a, wf_ints axes, bool keepdims) {
  return reduced(reduce_max, a.dtype, a, axes, keepdims);
}

// As PyTorch and MLX do, this subtracts the maximum first, so +infinity makes its whole line NaN.
tensor ref_log_softmax(tensor a, wf_ints axes) {
  wf_dtype dtype = floating(a.dtype);
  if (a.size == 0) return zeros(dtype, a.shape);
  a = ref_astype(a, WF_FLOAT64);
  tensor shifted = ref_sub(a, ref_max(a, axes, true));
  tensor out = ref_sub(shifted, reduced(reduce_logsumexp, WF_FLOAT64, shifted, axes, true));
  out.dtype = dtype;
  return out;
}
