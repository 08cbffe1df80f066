// The kernels that scan, sort and search. Their inputs are row-major, real, and of 32 or 64 bits.
#pragma once

#include <stdint.h>

typedef enum wf_scan_op {
  WF_SCAN_SUM,
  WF_SCAN_PROD,
  WF_SCAN_MAX,  // NaN wins, here and in the next
  WF_SCAN_MIN,
  WF_SCAN_LOGADDEXP  // of floats only
} wf_scan_op;

// Scan: out[.., j, ..] combines in[.., 0, ..] to in[.., j, ..] along `axis`; with `reverse`, it
// combines j to the last. Terms may be grouped in any way, and long float sums go in blocks.
typedef struct wf_scan_attributes {
  int32_t op;
  int32_t axis;  // from the end, so negative
  int32_t reverse;
} wf_scan_attributes;

// Sort: permutes each row, so that places `first` to `last` hold what they would if it rose from
// end to end, with nothing greater before them and nothing less after them. -0 is less than 0. NaN
// is the greatest, and loses its sign.
typedef struct wf_sort_attributes {
  int64_t first, last;
} wf_sort_attributes;

// Search: for each of the values (input 1; ..., m), the uint32 count of the elements of its sorted
// row (input 0; ..., n) that are less, or with `right` not greater. The two have one dtype and the
// same leading shape. -0 equals 0, and NaN is the greatest and equals itself.
typedef struct wf_search_attributes {
  int32_t right;
} wf_search_attributes;
