// Element types and their promotion.
#include <string.h>
#include <weft/dtype.h>

typedef enum category { NONE, BOOLEAN, UNSIGNED, SIGNED, FLOATING, COMPLEX } category;

static const struct dtype_info {
  const char *name;
  size_t size;
  category category;
} dtypes[] = {
    [WF_NO_DTYPE] = {"none", 0, NONE},
    [WF_BOOL] = {"bool", 1, BOOLEAN},
    [WF_UINT8] = {"uint8", 1, UNSIGNED},
    [WF_UINT16] = {"uint16", 2, UNSIGNED},
    [WF_UINT32] = {"uint32", 4, UNSIGNED},
    [WF_UINT64] = {"uint64", 8, UNSIGNED},
    [WF_INT8] = {"int8", 1, SIGNED},
    [WF_INT16] = {"int16", 2, SIGNED},
    [WF_INT32] = {"int32", 4, SIGNED},
    [WF_INT64] = {"int64", 8, SIGNED},
    [WF_FLOAT16] = {"float16", 2, FLOATING},
    [WF_FLOAT32] = {"float32", 4, FLOATING},
    [WF_FLOAT64] = {"float64", 8, FLOATING},
    [WF_BFLOAT16] = {"bfloat16", 2, FLOATING},
    [WF_COMPLEX64] = {"complex64", 8, COMPLEX},
};

static const struct dtype_info *info(wf_dtype dtype) {
  return &dtypes[(unsigned)dtype <= WF_COMPLEX64 ? dtype : WF_NO_DTYPE];
}

size_t wf_dtype_size(wf_dtype dtype) { return info(dtype)->size; }
const char *wf_dtype_name(wf_dtype dtype) { return info(dtype)->name; }
bool wf_dtype_is_signed_integer(wf_dtype dtype) { return info(dtype)->category == SIGNED; }
bool wf_dtype_is_float(wf_dtype dtype) { return info(dtype)->category == FLOATING; }

bool wf_dtype_is_integer(wf_dtype dtype) {
  return info(dtype)->category == SIGNED || info(dtype)->category == UNSIGNED;
}

wf_dtype wf_dtype_from_name(const char *name) {
  for (wf_dtype dtype = WF_BOOL; name && dtype <= WF_COMPLEX64; dtype++) {
    if (strcmp(name, dtypes[dtype].name) == 0) return dtype;
  }
  return WF_NO_DTYPE;
}

wf_dtype wf_promote_types(wf_dtype a, wf_dtype b) {
  wf_dtype low = info(a)->category <= info(b)->category ? a : b, high = low == a ? b : a;
  const struct dtype_info *lower = info(low), *higher = info(high);
  if (lower->category == NONE) return WF_NO_DTYPE;
  if (a == b) return a;
  if (lower->category == higher->category) {
    if (lower->size == higher->size) return WF_FLOAT32;  // float16 with bfloat16
    return lower->size > higher->size ? low : high;
  }
  if (lower->category == UNSIGNED && higher->category == SIGNED && lower->size >= higher->size) {
    return low == WF_UINT8    ? WF_INT16
           : low == WF_UINT16 ? WF_INT32
           : low == WF_UINT32 ? WF_INT64
                              : WF_FLOAT32;
  }
  return high;
}
