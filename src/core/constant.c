// 0-d constants, weak scalars, and conversions of single elements on the host.
#include "core/constant.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/half.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "elements are truncated by their bytes");

const wf_primitive wf_constant_primitive = {.name = "constant", .role = WF_ROLE_CONSTANT};

static bool is_real_or_complex(wf_number number) {
  return number.dtype == WF_FLOAT64 || number.dtype == WF_COMPLEX64;
}

static double as_double(wf_number number) {
  if (is_real_or_complex(number)) return number.real;
  return number.dtype == WF_UINT64 ? (double)(uint64_t)number.integer : (double)number.integer;
}

static float as_float(wf_number number) {
  if (is_real_or_complex(number)) return (float)number.real;
  return number.dtype == WF_UINT64 ? (float)(uint64_t)number.integer : (float)number.integer;
}

static uint64_t largest(wf_dtype dtype) {
  return UINT64_MAX >> (64 - 8 * wf_dtype_size(dtype) + wf_dtype_is_signed_integer(dtype));
}

static int64_t smallest(wf_dtype dtype) {
  return wf_dtype_is_signed_integer(dtype) ? -(int64_t)largest(dtype) - 1 : 0;
}

static uint64_t saturate(double value, wf_dtype dtype) {
  if (isnan(value)) return 0;
  if (value >= (double)largest(dtype)) return largest(dtype);
  if (value <= (double)smallest(dtype)) return (uint64_t)smallest(dtype);
  return value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
}

wf_bits wf_number_bits(wf_number number, wf_dtype dtype) {
  wf_bits bits;
  double real = as_double(number);
  float imag = number.dtype == WF_COMPLEX64 ? (float)number.imag : 0;
  switch (dtype) {
  case WF_BOOL: return real != 0 || imag != 0;
  case WF_FLOAT16: return wf_float_to_f16(as_float(number));
  case WF_BFLOAT16: return wf_float_to_bf16(as_float(number));
  case WF_FLOAT32: return wf_float_bits(as_float(number));
  case WF_FLOAT64: memcpy(&bits, &real, sizeof bits); return bits;
  case WF_COMPLEX64: return wf_float_bits(as_float(number)) | (wf_bits)wf_float_bits(imag) << 32;
  default:
    bits = is_real_or_complex(number) ? saturate(real, dtype) : (wf_bits)number.integer;
    return bits & UINT64_MAX >> (64 - 8 * wf_dtype_size(dtype));
  }
}

wf_number wf_load_number(const void *element, wf_dtype dtype) {
  wf_bits bits = 0;
  memcpy(&bits, element, wf_dtype_size(dtype));
  wf_number number = {.dtype = WF_FLOAT64};
  switch (dtype) {
  case WF_BOOL: return (wf_number){WF_BOOL, .integer = bits != 0};
  case WF_FLOAT16: number.real = wf_f16_to_float((uint16_t)bits); return number;
  case WF_BFLOAT16: number.real = wf_bf16_to_float((uint16_t)bits); return number;
  case WF_FLOAT32: number.real = wf_float_from_bits((uint32_t)bits); return number;
  case WF_FLOAT64: memcpy(&number.real, &bits, sizeof bits); return number;
  case WF_COMPLEX64:
    return (wf_number){WF_COMPLEX64, .real = wf_float_from_bits((uint32_t)bits),
                       .imag = wf_float_from_bits((uint32_t)(bits >> 32))};
  default:
    if (bits > largest(dtype)) bits |= (wf_bits)smallest(dtype);  // extend the sign
    return (wf_number){dtype == WF_UINT64 ? WF_UINT64 : WF_INT64, .integer = (int64_t)bits};
  }
}

static wf_array new_constant(wf_number number, wf_dtype dtype, bool weak) {
  if (!wf_dtype_size(dtype)) {
    return wf_error_array(WF_TYPE_ERROR, "[scalar] %d is no dtype", (int)dtype);
  }
  wf_type type;
  type.dtype = dtype;
  type.ndim = 0;
  wf_constant_attributes attributes = {wf_number_bits(number, dtype), number};
  wf_array node =
      wf_new_node(&wf_constant_primitive, &type, &attributes, sizeof attributes, NULL, 0);
  if (!node) return wf_last_error_array();
  node->weak = weak;
  return wf_autorelease(node);
}

wf_array wf_constant(wf_number number, wf_dtype dtype) {
  return new_constant(number, dtype, false);
}

wf_array wf_integer_constant(int64_t value, wf_dtype dtype) {
  return wf_constant((wf_number){WF_INT64, .integer = value}, dtype);
}

wf_array wf_scalar(double value, wf_dtype dtype) {
  return wf_constant((wf_number){WF_FLOAT64, .real = value}, dtype);
}

wf_array wf_weak_bool(bool value) {
  return new_constant((wf_number){WF_BOOL, .integer = value}, WF_BOOL, true);
}

wf_array wf_weak_int(int64_t value) {
  wf_dtype dtype = value >= INT32_MIN && value <= INT32_MAX ? WF_INT32 : WF_INT64;
  return new_constant((wf_number){WF_INT64, .integer = value}, dtype, true);
}

wf_array wf_weak_uint(uint64_t value) {
  if (value <= INT64_MAX) return wf_weak_int((int64_t)value);
  return new_constant((wf_number){WF_UINT64, .integer = (int64_t)value}, WF_UINT64, true);
}

wf_array wf_weak_float(double value) {
  return new_constant((wf_number){WF_FLOAT64, .real = value}, WF_FLOAT32, true);
}

wf_array wf_weak_complex(double real, double imag) {
  return new_constant((wf_number){WF_COMPLEX64, .real = real, .imag = imag}, WF_COMPLEX64, true);
}

static int category(wf_dtype dtype) {
  if (dtype == WF_COMPLEX64) return 3;
  return wf_dtype_is_float(dtype) ? 2 : wf_dtype_is_integer(dtype);
}

wf_dtype wf_common_dtype(const wf_array *arrays, size_t count) {
  wf_dtype strong = WF_BOOL, weak = WF_BOOL;
  int weak_category = 0;
  for (size_t i = 0; i < count; i++) {
    wf_dtype dtype = arrays[i]->dtype, *common = arrays[i]->weak ? &weak : &strong;
    if (*common != dtype) *common = wf_promote_types(*common, dtype);
    // Not category(weak): a signed integer and one past INT64_MAX promote to a float.
    if (arrays[i]->weak && category(dtype) > weak_category) weak_category = category(dtype);
  }
  return weak_category > category(strong) ? weak : strong;
}

wf_array wf_settle_weak(const char *op, wf_array a, wf_dtype dtype) {
  wf_number number = ((const wf_constant_attributes *)a->attributes)->number;
  if (wf_dtype_is_integer(dtype) && !is_real_or_complex(number)) {
    bool negative = number.dtype == WF_INT64 && number.integer < 0;
    uint64_t magnitude = negative ? -(uint64_t)number.integer : (uint64_t)number.integer;
    if (magnitude > (negative ? -(uint64_t)smallest(dtype) : largest(dtype))) {
      return wf_error_array(WF_VALUE_ERROR, "[%s] %s%" PRIu64 " does not fit in %s", op,
                            negative ? "-" : "", magnitude, wf_dtype_name(dtype));
    }
  }
  return wf_constant(number, dtype);
}
