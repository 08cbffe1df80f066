// Reducing elements that lie in memory, for 32- and 64-bit real dtypes.
#pragma once

#include "backend/cpu/kernel.h"

#define wf_fold_for WF_ISA_NAME(wf_fold_for)
#define wf_locate_best WF_ISA_NAME(wf_locate_best)

// `count` matrices, one after another, each to be reduced over its rows.
typedef struct wf_matrices {
  const char *values;
  int64_t count, rows, width;
  int64_t stride;  // in elements, between rows
  int64_t gap;     // in elements, from the end of one to the next; only for a fold with stride 1
} wf_matrices;

// Gives `count * width` results; with `accumulate`, they are combined with those already there.
// Float sums are plain ones, so callers keep the matrices small.
typedef void wf_fold(char *results, const wf_matrices *matrices, bool accumulate);

// For argmax and argmin, it is the fold that finds the best value.
wf_fold *wf_fold_for(wf_reduce_op op, wf_dtype dtype);

// The best value of each column so far, and the row where it was first seen.
typedef struct wf_leaders {
  char *values;
  uint32_t *rows;
} wf_leaders;

// Updates the leaders with matrices that start at `first_row`, and whose fold is `best`. The
// leaders need no contents when `first_row` is 0.
void wf_locate_best(wf_reduce_op op, wf_dtype dtype, const wf_matrices *matrices, const char *best,
                    int64_t first_row, wf_leaders leaders);
