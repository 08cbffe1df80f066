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

// The array API's name for ddof is `correction`.
static double either(double ddof, wf_optional_float correction) {
  if (correction.is_set && ddof)
    PyErr_SetString(PyExc_ValueError, "ddof and correction cannot both be given");
  return correction.is_set ? correction.value : ddof;
}

#define SPREAD_OF(name)                                                  \
  OP(name, (a, axis, keepdims, ddof, correction),                        \
     wf_##name(ARRAY(a), .axes = INTS(axis), .keepdims = FLAG(keepdims), \
               .ddof = either(REAL(ddof), MAYBE_REAL(correction))))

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
