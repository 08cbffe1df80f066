// Reading and writing one strided region of an array.
#pragma once

#include "ops/ops.h"

// `start` comes last because it is read at each run: a plan serves a region wherever it lies.
typedef struct wf_region {
  int64_t length[WF_MAX_NDIM], step[WF_MAX_NDIM];
  int64_t start[WF_MAX_NDIM];
} wf_region;

extern const wf_primitive wf_slice_primitive;

wf_region wf_whole_region(wf_array a);

// Narrows an axis that is still whole to Python's start:stop:step.
wf_status wf_cut_axis(const char *op, wf_region *part, int axis, int64_t start, int64_t stop,
                      int64_t step);

wf_array wf_read_region(wf_array a, const wf_region *part);

// If `a` is a lazy slice that only cuts the end off `axis`, of an array that is stored in any case:
// that array, in the current scope. Else, and inside a transform, NULL.
wf_array wf_prefix_source(wf_array a, int axis);

// The sum of what a slice's vjp gave and of earlier such gradients, if their regions do not meet;
// else NULL. It takes one pass over the new region, where adding takes several over the whole
// array.
wf_array wf_join_regions(wf_array earlier, wf_array next);

// `a`, with `update` combined into the region, to which it broadcasts.
wf_array wf_update_region(const char *op, wf_scatter_op how, wf_array a, wf_array update,
                          const wf_region *part);
