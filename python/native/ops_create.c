// The bodies of core/_create.py: arrays made from a rule.
#include "binding.h"

OP(zeros, (shape, dtype), wf_zeros(INTS(shape), DTYPE(dtype)))
OP(ones, (shape, dtype), wf_ones(INTS(shape), DTYPE(dtype)))
OP(full, (shape, vals, dtype), wf_full(INTS(shape), BOUND_FOR(DTYPE(dtype), vals), DTYPE(dtype)))
OP(zeros_like, (a, dtype), wf_zeros_like(ARRAY(a), .dtype = DTYPE(dtype)))
OP(ones_like, (a, dtype), wf_ones_like(ARRAY(a), .dtype = DTYPE(dtype)))
OP(full_like, (a, vals, dtype),
   wf_full_like(ARRAY(a), BOUND_FOR(IS_GIVEN(dtype) ? DTYPE(dtype) : wf_dtype_of(ARRAY(a)), vals),
                .dtype = DTYPE(dtype)))
OP(eye, (n, m, k, dtype),
   wf_eye(INT(n), .columns = MAYBE_INT(m), .offset = INT(k), .dtype = DTYPE(dtype)))
OP(tri, (n, m, k, dtype),
   wf_tri(INT(n), .columns = MAYBE_INT(m), .offset = INT(k), .dtype = DTYPE(dtype)))
OP(identity, (n, dtype), wf_identity(INT(n), DTYPE(dtype)))
OP(bartlett, (M), wf_bartlett(INT(M)))
OP(blackman, (M), wf_blackman(INT(M)))
OP(hamming, (M), wf_hamming(INT(M)))
OP(hanning, (M), wf_hanning(INT(M)))
OP(linspace, (start, stop, num, endpoint, dtype),
   wf_linspace(REAL(start), REAL(stop), IS_GIVEN(num) ? INT(num) : 50,
               .no_endpoint = !FLAG(endpoint), .dtype = DTYPE(dtype)))

// The dtype that a bound of a range needs.
static wf_dtype dtype_for(const argument *bound) {
  if (!bound->object) return WF_INT32;
  bool is_integer = is_array(bound->object)
                        ? wf_dtype_is_integer(wf_dtype_of(handle_of(bound->object)))
                        : PyIndex_Check(bound->object);
  return !is_integer                                          ? WF_FLOAT32
         : bound->real < INT32_MIN || bound->real > INT32_MAX ? WF_INT64
                                                              : WF_INT32;
}

// Whether an integer bound changed on becoming a double, which is what wf_arange takes.
static bool is_rounded(const argument *bound) {
  if ((bound->real > -0x1p53 && bound->real < 0x1p53) || dtype_for(bound) == WF_FLOAT32)
    return false;
  OWNED *exact = PyErr_Occurred() ? NULL : PyNumber_Long(bound->object);
  OWNED *rounded = exact ? PyFloat_FromDouble(bound->real) : NULL;
  return !rounded || PyObject_RichCompareBool(exact, rounded, Py_NE);
}

static wf_array arange(const argument *start, const argument *stop, const argument *step,
                       wf_dtype dtype) {
  if (!start->object && !stop->object)
    return (wf_array)PyErr_Format(PyExc_TypeError, "arange() needs a stop");
  if (!dtype)
    dtype = wf_promote_types(wf_promote_types(dtype_for(start), dtype_for(stop)), dtype_for(step));
  if (wf_dtype_is_integer(dtype) && (is_rounded(start) || is_rounded(stop) || is_rounded(step)))
    return wf_error_array(WF_VALUE_ERROR, "[arange] a bound or the step needs more than 53 bits");
  return wf_arange(stop->object ? start->real : 0, stop->object ? stop->real : start->real,
                   step->object ? step->real : 1, dtype);
}

OP(arange, (start, stop, step, dtype),
   arange(&given->start, &given->stop, &given->step, DTYPE(dtype)))

static PyObject *meshgrid(arrays axes, bool sparse, bool as_matrix) {
  arrays grids = new_arrays(axes.count);
  wf_meshgrid(axes.items, grids.count, grids.items, .sparse = sparse, .matrix_indexing = as_matrix);
  return new_tuple(grids);
}

FUNCTION(meshgrid, (arrays, sparse, indexing),
         meshgrid(ARRAYS(arrays), FLAG(sparse), CHOICE(indexing, "xy", "ij")))
