// Lending the elements of an array to the host.
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <weft/eval.h>

#include "core/buffer.h"
#include "core/constant.h"
#include "core/shape.h"

const void *wf_strided_data(wf_array a, wf_ints *strides) {
  if (wf_eval(&a, 1)) return NULL;
  void *memory = NULL;
  wf_lock_graph();
  wf_status status = wf_buffer_locate(a->buffer, wf_host_context(), &memory);
  wf_unlock_graph();
  if (status) return NULL;
  if (strides) *strides = (wf_ints){a->strides, (size_t)a->ndim};
  return (const char *)memory + (a->size ? a->offset : 0);
}

const void *wf_data(wf_array a, wf_dtype dtype) {
  if (wf_check(a)) return NULL;
  if (a->dtype != dtype) {
    wf_fail(WF_TYPE_ERROR, "[data] the array holds %s, not %s", wf_dtype_name(a->dtype),
            wf_dtype_name(dtype));
    return NULL;
  }
  wf_ints strides = {0};
  const void *data = wf_strided_data(a, &strides);
  if (!data || wf_is_dense(a->ndim, a->shape, strides.items)) return data;
  wf_fail(WF_VALUE_ERROR, "[data] shape %s with strides %s is not row-major; use wf_contiguous",
          WF_INTS_TEXT(wf_shape(a)), WF_INTS_TEXT(strides));
  return NULL;
}

static const void *only_element(wf_array a) {
  if (wf_check(a)) return NULL;
  if (a->size != 1) {
    wf_fail(WF_VALUE_ERROR, "[item] shape %s holds %" PRId64 " elements, not one",
            WF_INTS_TEXT(wf_shape(a)), a->size);
    return NULL;
  }
  if (a->primitive->role != WF_ROLE_CONSTANT) return wf_strided_data(a, NULL);
  return &((const wf_constant_attributes *)a->attributes)->bits;
}

double wf_item(wf_array a) {
  if (wf_dtype_of(a) == WF_COMPLEX64) {
    wf_fail(WF_TYPE_ERROR, "[item] the array is complex; use wf_item_complex");
    return NAN;
  }
  const void *element = only_element(a);
  if (!element) return NAN;
  wf_bits bits = wf_number_bits(wf_load_number(element, a->dtype), WF_FLOAT64);
  return wf_load_number(&bits, WF_FLOAT64).real;
}

static bool is_negative(wf_number integer) {
  return integer.dtype == WF_INT64 && integer.integer < 0;
}

static uint64_t magnitude_of(wf_number integer) {
  return is_negative(integer) ? -(uint64_t)integer.integer : (uint64_t)integer.integer;
}

static wf_status refuse_integer(wf_number integer, wf_dtype dtype) {
  return wf_fail(WF_VALUE_ERROR, "[item] %s%" PRIu64 " does not fit in %s",
                 is_negative(integer) ? "-" : "", magnitude_of(integer), wf_dtype_name(dtype));
}

// Reads the one element as `dtype`, which is bool, int64 or uint64, if that changes nothing.
static wf_status exact_item(wf_array a, wf_dtype dtype, void *value) {
  const void *element = only_element(a);
  if (!element) return wf_last_status();
  if (!value) return wf_fail(WF_VALUE_ERROR, "[item] the destination is NULL");
  wf_number number = wf_load_number(element, a->dtype);
  wf_bits bits = wf_number_bits(number, dtype);
  const char *name = wf_dtype_name(dtype);
  if (number.dtype == WF_FLOAT64 || number.dtype == WF_COMPLEX64) {
    double start = dtype == WF_INT64 ? -0x1p63 : 0;
    double end = dtype == WF_BOOL ? 2 : start + 0x1p64;
    if (number.imag != 0) {
      return wf_fail(WF_VALUE_ERROR, "[item] %g%+gj does not fit in %s", number.real, number.imag,
                     name);
    }
    if (number.real != trunc(number.real) || number.real < start || number.real >= end) {
      return wf_fail(WF_VALUE_ERROR, "[item] %.17g does not fit in %s", number.real, name);
    }
  } else if (bits != (wf_bits)number.integer || (number.integer < 0 && number.dtype != dtype)) {
    return refuse_integer(number, dtype);
  }
  memcpy(value, &bits, wf_dtype_size(dtype));
  return WF_OK;
}

wf_status wf_item_int64(wf_array a, int64_t *value) { return exact_item(a, WF_INT64, value); }
wf_status wf_item_uint64(wf_array a, uint64_t *value) { return exact_item(a, WF_UINT64, value); }
wf_status wf_item_bool(wf_array a, bool *value) { return exact_item(a, WF_BOOL, value); }

wf_status wf_item_complex(wf_array a, double *real, double *imag) {
  const void *element = only_element(a);
  if (!element) return wf_last_status();
  if (!real || !imag) return wf_fail(WF_VALUE_ERROR, "[item] the destination is NULL");
  wf_number number = wf_load_number(element, a->dtype);
  uint64_t magnitude = magnitude_of(number);
  if (magnitude && magnitude >> __builtin_ctzll(magnitude) >> DBL_MANT_DIG) {
    return refuse_integer(number, WF_FLOAT64);
  }
  *real = magnitude ? (is_negative(number) ? -1 : 1) * (double)magnitude : number.real;
  *imag = number.imag;
  return WF_OK;
}
