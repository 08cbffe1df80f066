// Running totals along an axis. Each result has the shape of its input, or is flat with no axis.
//
// Floats are accumulated in at least 32 bits and in blocks, and each result is rounded once.
// Integers wrap. An axis that is out of range is a value error.
#ifndef WEFT_SCAN_H
#define WEFT_SCAN_H

#include <weft/array.h>

typedef struct wf_scan_options {
  size_t size;
  wf_optional_int axis;  // default: the whole array, in row-major order
  bool reverse;          // runs from the last element to the first
  bool exclusive;        // leaves each element out of its own result
  wf_dtype dtype;        // what the input is cast to first; default: its own
} wf_scan_options;

// The running sum, in a's dtype, or int32 for bool unless bool is asked for.
WF_API wf_array wf_cumsum(wf_array a, const wf_scan_options *options);

// The running product, in a's dtype. Its gradient needs no division, so it is right at zeros.
WF_API wf_array wf_cumprod(wf_array a, const wf_scan_options *options);

// The greatest or least element so far, which is NaN from the first NaN on. An exclusive one starts
// with the dtype's lowest or highest value, an infinity for floats. The gradient goes to the latest
// of equal elements. Complex numbers are ordered as in wf_less.
WF_API wf_array wf_cummax(wf_array a, const wf_scan_options *options);
WF_API wf_array wf_cummin(wf_array a, const wf_scan_options *options);

// log(cumsum(exp(a))), without overflow or underflow. Bool and integers give float32.
WF_API wf_array wf_logcumsumexp(wf_array a, const wf_scan_options *options);

#ifdef WF_SUGAR
#define wf_cumsum(...) WF_CALL_1(wf_cumsum, wf_scan_options, __VA_ARGS__, )
#define wf_cumprod(...) WF_CALL_1(wf_cumprod, wf_scan_options, __VA_ARGS__, )
#define wf_cummax(...) WF_CALL_1(wf_cummax, wf_scan_options, __VA_ARGS__, )
#define wf_cummin(...) WF_CALL_1(wf_cummin, wf_scan_options, __VA_ARGS__, )
#define wf_logcumsumexp(...) WF_CALL_1(wf_logcumsumexp, wf_scan_options, __VA_ARGS__, )
#endif

#endif
