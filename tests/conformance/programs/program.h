// Random programs, which test the planner's fusion, in-place updates and memory placement.
//
// Every value is a whole number that is small enough for sums to be exact in any order, so each
// result has one right answer. A program's structure comes from the usual random numbers, and its
// data, scalars and offsets from a second sequence, so that it can run again under the same plans.
#pragma once

#include "harness.h"
#include "reference.h"

enum { MAX_HELD = 12 };

// An array beside its reference.
typedef struct value {
  wf_array array;
  tensor host;
  double bound;  // on its magnitudes, whatever the data
  int name;
} value;

typedef struct program {
  value held[MAX_HELD];  // each retained; the newest is last
  int held_count, name_count;
  int64_t lengths[3];  // the few that new axes have, so that shapes often agree
  int64_t size_limit;
  wf_dtype dtype;  // of most inputs
  uint64_t data_state;
} program;

// ops.c: what these return belongs to the current scope.

value new_input(program *p, dims shape, wf_dtype dtype);

// A random op on `a`, whose other operands are held values, views of `a` or new inputs.
value random_op(program *p, value a);

// The same, keeping a's shape and dtype.
value random_update(program *p, value a);
