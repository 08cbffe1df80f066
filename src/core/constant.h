// 0-d constants. Their value is a run-time parameter of a plan, so changing it compiles nothing.
#pragma once

#include "core/node.h"

// One element of any dtype, in the low-addressed bytes.
typedef uint64_t wf_bits;

// A number as C gave it. `dtype` is bool, int64, uint64, float64 or complex64, and says which
// member counts.
typedef struct wf_number {
  wf_dtype dtype;
  int64_t integer;
  double real, imag;
} wf_number;

// Its attributes are a wf_constant_attributes, which plans ignore.
extern const wf_primitive wf_constant_primitive;

typedef struct wf_constant_attributes {
  wf_bits bits;
  wf_number number;  // for a weak constant, before it was rounded to the node's dtype
} wf_constant_attributes;

// A constant of `dtype`, converted as wf_astype does.
wf_array wf_constant(wf_number number, wf_dtype dtype);

// An integer constant of `dtype`.
wf_array wf_integer_constant(int64_t value, wf_dtype dtype);

// The number that an element holds, and back.
wf_number wf_load_number(const void *element, wf_dtype dtype);
wf_bits wf_number_bits(wf_number number, wf_dtype dtype);

// The dtype that `arrays` promote to, in which a weak scalar counts only for its category.
wf_dtype wf_common_dtype(const wf_array *arrays, size_t count);

// The weak scalar `a` as a constant of `dtype`. An integer that does not fit an integer dtype is a
// value error whose message begins with `op`.
wf_array wf_settle_weak(const char *op, wf_array a, wf_dtype dtype);
