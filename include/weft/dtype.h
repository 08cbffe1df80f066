// Element types, and how two of them combine.
#ifndef WEFT_DTYPE_H
#define WEFT_DTYPE_H

#include <weft/common.h>

// In MLX's order, after a zero that means "unset" in options. float16 and bfloat16 elements are
// passed as their 16 bits, and complex64 as two floats with the real part first.
typedef enum wf_dtype {
  WF_NO_DTYPE = 0,
  WF_BOOL,
  WF_UINT8,
  WF_UINT16,
  WF_UINT32,
  WF_UINT64,
  WF_INT8,
  WF_INT16,
  WF_INT32,
  WF_INT64,
  WF_FLOAT16,
  WF_FLOAT32,
  WF_FLOAT64,
  WF_BFLOAT16,
  WF_COMPLEX64
} wf_dtype;

// Bytes per element; 0 for a value that is no dtype.
WF_API size_t wf_dtype_size(wf_dtype dtype);

// NumPy's name, such as "float32"; "none" for a value that is no dtype.
WF_API const char *wf_dtype_name(wf_dtype dtype);

// The dtype with that name, or WF_NO_DTYPE.
WF_API wf_dtype wf_dtype_from_name(const char *name);

// Whether `dtype` is a signed or unsigned integer (bool is not), a signed one, or a real float.
WF_API bool wf_dtype_is_integer(wf_dtype dtype);
WF_API bool wf_dtype_is_signed_integer(wf_dtype dtype);
WF_API bool wf_dtype_is_float(wf_dtype dtype);

// The dtype of an op on `a` and `b`: bool < integers < floats < complex64. Signed with unsigned
// gives the smallest signed type that holds both, or float32 beside uint64. float16 with bfloat16
// gives float32. WF_NO_DTYPE if either is no dtype.
WF_API wf_dtype wf_promote_types(wf_dtype a, wf_dtype b);

#endif
