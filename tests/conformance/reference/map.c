// References for ops that work element by element.
#include <complex.h>

#include "reference.h"

static element apply(const scalar_reference *op, element a, element b, wf_dtype dtype) {
  if (op->predicate) return number(op->predicate(a, b, dtype));
  if (op->generic) return op->generic(a, b, dtype);
  if (is_integral(dtype)) {
    wide value = op->integer(integer_of(a, dtype), integer_of(b, dtype), dtype);
    return fit((element){.integer = (int64_t)value}, dtype);
  }
  if (is_float(dtype))
    return (element){.real = (double)(op->real ? op->real(a.real) : op->real2(a.real, b.real))};
  double complex x = __builtin_complex(a.real, a.imag), y = __builtin_complex(b.real, b.imag);
  double complex z = op->complex1 ? op->complex1(x) : op->complex2(x, y);
  return (element){.real = creal(z), .imag = cimag(z)};
}

static tensor operand(tensor a, wf_dtype dtype, dims shape) {
  if (a.dtype != dtype) a = ref_astype(a, dtype);
  return same_dims(a.shape, shape) ? a : ref_broadcast(a, shape);
}

tensor mapped(const scalar_reference *op, tensor a, tensor b) {
  wf_dtype dtype = promoted(a.dtype, b.dtype);
  if (!op->integer && !op->generic && !op->predicate) dtype = floating(dtype);
  tensor out = zeros(op->predicate ? WF_BOOL : dtype, broadcast_shapes(a.shape, b.shape));
  a = operand(a, dtype, out.shape);
  b = operand(b, dtype, out.shape);
  for (int64_t i = 0; i < out.size; i++) out.at[i] = apply(op, a.at[i], b.at[i], dtype);
  return out;
}

element scalar_add(element a, element b, wf_dtype dtype) {
  (void)dtype;
  return element_add(a, b);
}

element scalar_sub(element a, element b, wf_dtype dtype) {
  return scalar_add(a, element_neg(b), dtype);
}

element scalar_mul(element a, element b, wf_dtype dtype) {
  (void)dtype;
  return element_mul(a, b);
}

element scalar_maximum(element a, element b, wf_dtype dtype) {
  return element_is_nan(a) || element_less(b, a, dtype) ? a : b;
}

element scalar_minimum(element a, element b, wf_dtype dtype) {
  return element_is_nan(a) || element_less(a, b, dtype) ? a : b;
}

static tensor combined(element (*op)(element, element, wf_dtype), tensor a, tensor b) {
  tensor out = mapped(&(scalar_reference){.generic = op}, a, b);
  for (int64_t i = 0; i < out.size; i++) out.at[i] = fit(out.at[i], out.dtype);
  return out;
}

tensor ref_add(tensor a, tensor b) { return combined(scalar_add, a, b); }
tensor ref_sub(tensor a, tensor b) { return combined(scalar_sub, a, b); }
tensor ref_mul(tensor a, tensor b) { return combined(scalar_mul, a, b); }
tensor ref_maximum(tensor a, tensor b) { return combined(scalar_maximum, a, b); }
tensor ref_minimum(tensor a, tensor b) { return combined(scalar_minimum, a, b); }
tensor ref_relu(tensor a) { return ref_maximum(a, constant(0, a.dtype)); }

tensor ref_less(tensor a, tensor b) {
  return mapped(&(scalar_reference){.predicate = element_less}, a, b);
}

tensor ref_where(tensor condition, tensor a, tensor b) {
  dims shape = broadcast_shapes(condition.shape, broadcast_shapes(a.shape, b.shape));
  tensor out = zeros(promoted(a.dtype, b.dtype), shape);
  condition = operand(condition, WF_BOOL, shape);
  a = operand(a, out.dtype, shape);
  b = operand(b, out.dtype, shape);
  for (int64_t i = 0; i < out.size; i++) out.at[i] = condition.at[i].integer ? a.at[i] : b.at[i];
  return out;
}

tensor ref_astype(tensor a, wf_dtype dtype) {
  tensor out = zeros(dtype, a.shape);
  for (int64_t i = 0; i < a.size; i++) out.at[i] = convert(a.at[i], a.dtype, dtype);
  return out;
}
