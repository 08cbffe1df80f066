// Reading and writing at indices along several axes, through the kernels that index only one.
#pragma once

#include "ops/index.h"
#include "ops/slice.h"

// Where each element of an array of type `result` lies in another array. Along each axis of that,
// either `indices` say, or the region's range runs along one axis of the result.
typedef struct wf_places {
  wf_type result;
  wf_region region;
  int result_axis[WF_MAX_NDIM];   // -1 for a range of one element that the result has no axis for
  wf_array indices[WF_MAX_NDIM];  // checked, and broadcasting to `result`; or NULL
  bool are_distinct;
} wf_places;

// `a`, whose axes become those of an array of rank `ndim` from `first` on.
wf_array wf_place_axes(wf_array a, int first, int ndim);

wf_array wf_read_places(wf_array a, const wf_places *places);

// `updates` is broadcast to the places' result and cast to a's dtype.
wf_array wf_update_places(const char *op, wf_scatter_op how, wf_array a, wf_array updates,
                          const wf_places *places);
