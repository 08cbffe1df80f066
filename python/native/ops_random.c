// The bodies of core/random.py.
#include "binding.h"

static uint64_t seed_in(PyObject *object) {
  OWNED *integer = PyNumber_Index(object);
  uint64_t seed = integer ? PyLong_AsUnsignedLongLong(integer) : 0;
  if (integer && PyErr_Occurred())
    PyErr_Format(PyExc_TypeError, "a seed must be from 0 to 2**64 - 1, not %R", integer);
  return seed;
}

static wf_status set_seed(uint64_t seed) {
  if (!PyErr_Occurred()) wf_random_seed(seed);
  return WF_OK;
}

ACTION(random_seed, (seed), set_seed(seed_in(OBJECT(seed))))
OP(random_key, (seed), wf_random_key(seed_in(OBJECT(seed))))
OP(random_get_state, (_), wf_random_state())
ACTION(random_set_state, (key),
       evaluate(&ARRAY(key), 1) ? wf_random_set_state(ARRAY(key)) : WF_VALUE_ERROR)
OP(random_split, (key, num), wf_random_split(ARRAY(key), INT(num)))

#define KEY .key = ARRAY(key)
#define DRAWN .dtype = DTYPE(dtype), KEY

// The shape that two arrays broadcast to. The scope owns it.
static wf_ints common_shape(wf_array a, wf_array b) {
  wf_array both[2];
  if (wf_broadcast_arrays(WF_ARRAYS(a, b), both)) raise_failure();
  return wf_shape(both[0]);
}

OP(random_uniform, (low, high, shape, dtype, key),
   wf_random_uniform(ARRAY(low), ARRAY(high), INTS(shape), DRAWN))
OP(random_randint, (low, high, shape, dtype, key),
   wf_random_randint(ARRAY(low), ARRAY(high), INTS(shape), DRAWN))
OP(random_normal, (shape, dtype, loc, scale, key),
   IS_GIVEN(loc) || IS_GIVEN(scale)
       ? wf_random_normal_broadcast(IS_GIVEN(loc) ? ARRAY(loc) : wf_weak_int(0),
                                    IS_GIVEN(scale) ? ARRAY(scale) : wf_weak_int(1), INTS(shape),
                                    DRAWN)
       : wf_random_normal(INTS(shape), DRAWN))
OP(random_truncated_normal, (lower, upper, shape, dtype, key),
   wf_random_truncated_normal(ARRAY(lower), ARRAY(upper),
                              IS_GIVEN(shape) ? INTS(shape)
                                              : common_shape(ARRAY(lower), ARRAY(upper)),
                              DRAWN))
OP(random_multivariate_normal, (mean, cov, shape, dtype, key),
   wf_random_multivariate_normal(ARRAY(mean), ARRAY(cov), INTS(shape), DRAWN))
OP(random_gumbel, (shape, dtype, key), wf_random_gumbel(INTS(shape), DRAWN))
OP(random_laplace, (shape, dtype, loc, scale, key),
   wf_random_laplace(INTS(shape), DRAWN, .loc = REAL(loc), .scale = MAYBE_REAL(scale)))
OP(random_bernoulli, (p, shape, key), wf_random_bernoulli(ARRAY(p), .shape = INTS(shape), KEY))
OP(random_categorical, (logits, axis, shape, num_samples, key),
   wf_random_categorical(ARRAY(logits), .axis = MAYBE_INT(axis), .shape = INTS(shape),
                         .samples = MAYBE_INT(num_samples), KEY))
OP(random_permutation, (x, axis, key),
   is_array(OBJECT(x)) ? wf_random_shuffle(handle_of(OBJECT(x)), SMALL(axis), KEY)
                       : wf_random_permutation(PyLong_AsLongLong(OBJECT(x)), KEY))
