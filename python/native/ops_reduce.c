// The bodies of core/_reduce.py: reductions, running totals and sorting.
#include "binding.h"

#define REDUCTION(name) \
  OP(name, (a, axis, keepdims), wf_##name(ARRAY(a), .axes = INTS(axis), .keepdims = FLAG(keepdims)))

REDUCTION(all)
REDUCTION(any)
REDUCTION(sum)
REDUCTION(prod)
REDUCTION(min)
REDUCTION(max)
REDUCTION(mean)
REDUCTION(median)
REDUCTION(logsumexp)
REDUCTION(count_nonzero)

// `correction` is the array API's name for ddof.
#define SPREAD_OF(name)                                                  \
  OP(name, (a, axis, keepdims, ddof, correction),                        \
     wf_##name(ARRAY(a), .axes = INTS(axis), .keepdims = FLAG(keepdims), \
               .ddof = IS_GIVEN(correction) ? REAL(correction) : REAL(ddof)))

SPREAD_OF(var)
SPREAD_OF(std)

OP(argmin, (a, axis, keepdims),
   wf_argmin(ARRAY(a), .axis = MAYBE_INT(axis), .keepdims = FLAG(keepdims)))
OP(argmax, (a, axis, keepdims),
   wf_argmax(ARRAY(a), .axis = MAYBE_INT(axis), .keepdims = FLAG(keepdims)))
OP(softmax, (a, axis), wf_softmax(ARRAY(a), .axes = INTS(axis)))
OP(diff, (a, n, axis), wf_diff(ARRAY(a), .order = MAYBE_INT(n), .axis = MAYBE_INT(axis)))

#define RUNNING .axis = MAYBE_INT(axis), .reverse = FLAG(reverse), .exclusive = !FLAG(inclusive)

OP(cumsum, (a, axis, reverse, inclusive, dtype),
   wf_cumsum(ARRAY(a), RUNNING, .dtype = DTYPE(dtype)))
OP(cumprod, (a, axis, reverse, inclusive, dtype),
   wf_cumprod(ARRAY(a), RUNNING, .dtype = DTYPE(dtype)))
OP(cummax, (a, axis, reverse, inclusive), wf_cummax(ARRAY(a), RUNNING))
OP(cummin, (a, axis, reverse, inclusive), wf_cummin(ARRAY(a), RUNNING))
OP(logcumsumexp, (a, axis, reverse, inclusive), wf_logcumsumexp(ARRAY(a), RUNNING))

OP(sort, (a, axis), wf_sort(FLAT_WITHOUT_AXIS(a), .axis = MAYBE_INT(axis)))
OP(argsort, (a, axis), wf_argsort(FLAT_WITHOUT_AXIS(a), .axis = MAYBE_INT(axis)))
OP(partition, (a, kth, axis), wf_partition(FLAT_WITHOUT_AXIS(a), INT(kth), .axis = MAYBE_INT(axis)))
OP(argpartition, (a, kth, axis),
   wf_argpartition(FLAT_WITHOUT_AXIS(a), INT(kth), .axis = MAYBE_INT(axis)))
OP(topk, (a, k, axis), wf_topk(FLAT_WITHOUT_AXIS(a), INT(k), .axis = MAYBE_INT(axis)))
OP(searchsorted, (sorted_sequence, values, side),
   wf_searchsorted(ARRAY(sorted_sequence), ARRAY(values), .right = CHOICE(side, "left", "right")))

// The values, and then whichever of the other three results are wanted, in MLX's dtypes.
static PyObject *unique(wf_array a, int64_t size, wf_array fill, const bool wanted[3]) {
  static const wf_dtype dtypes[] = {WF_UINT32, WF_UINT32, WF_INT32};
  wf_array others[3], results[4];
  results[0] =
      wf_unique_sized(a, size, fill, .first = others, .inverse = others + 1, .counts = others + 2);
  size_t count = 1;
  for (int i = 0; i < 3; i++) {
    if (wanted[i]) results[count++] = wf_astype(others[i], dtypes[i]);
  }
  return count == 1 ? new_array(results[0]) : new_tuple((arrays){results, count});
}

FUNCTION(unique, (a, size, return_index, return_inverse, return_counts, fill_value),
         unique(ARRAY(a), INT(size), ARRAY(fill_value),
                (bool[]){FLAG(return_index), FLAG(return_inverse), FLAG(return_counts)}))
