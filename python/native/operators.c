// Python's operators on arrays.
#include "native.h"

typedef wf_array (*binary_op)(wf_array a, wf_array b);

static PyObject *unary(wf_array (*op)(wf_array a), PyObject *self) {
  WF_SCOPE;
  return follow_default_device() ? new_array(op(handle_of(self))) : NULL;
}

// With `in_place`, the result is `left`, and every name for that object sees its new value.
static PyObject *binary(binary_op op, PyObject *left, PyObject *right, bool in_place) {
  WF_SCOPE;
  wf_array a = follow_default_device() ? operand_of(left) : NULL;
  wf_array b = a ? operand_of(right) : NULL;
  if (!b) return PyErr_Occurred() ? NULL : Py_NewRef(Py_NotImplemented);
  a = beside(right, b, left, a);
  b = beside(left, a, right, b);
  if (!in_place) return new_array(op(a, b));
  return assign_handle(left, op(a, b)) ? Py_NewRef(left) : NULL;
}

#define OPERATOR(name, op, in_place_op)                               \
  static PyObject *name(PyObject *left, PyObject *right) {            \
    return binary(op, left, right, false);                            \
  }                                                                   \
  static PyObject *name##_in_place(PyObject *left, PyObject *right) { \
    return binary(in_place_op, left, right, true);                    \
  }

static wf_array divide_floats(wf_array a, wf_array b) {
  wf_dtype dtype = wf_dtype_of(a);
  if (wf_dtype_is_float(dtype) || dtype == WF_COMPLEX64) return wf_div(a, b);
  return wf_error_array(WF_TYPE_ERROR, "[divide] /= needs floats, not %s", wf_dtype_name(dtype));
}

OPERATOR(add, wf_add, wf_add)
OPERATOR(subtract, wf_sub, wf_sub)
OPERATOR(multiply, wf_mul, wf_mul)
OPERATOR(divide, wf_div, divide_floats)
OPERATOR(floor_divide, wf_floor_divide, wf_floor_divide)
OPERATOR(modulo, wf_remainder, wf_remainder)
OPERATOR(matmul, wf_matmul, wf_matmul)
OPERATOR(bitwise_and, wf_bitwise_and, wf_bitwise_and)
OPERATOR(bitwise_or, wf_bitwise_or, wf_bitwise_or)
OPERATOR(bitwise_xor, wf_bitwise_xor, wf_bitwise_xor)
OPERATOR(left_shift, wf_left_shift, wf_left_shift)
OPERATOR(right_shift, wf_right_shift, wf_right_shift)

static PyObject *power(PyObject *left, PyObject *right, PyObject *modulus) {
  return modulus == Py_None ? binary(wf_power, left, right, false) : Py_NewRef(Py_NotImplemented);
}

static PyObject *power_in_place(PyObject *left, PyObject *right, PyObject *modulus) {
  return modulus == Py_None ? binary(wf_power, left, right, true) : Py_NewRef(Py_NotImplemented);
}

static PyObject *compare(PyObject *left, PyObject *right, int relation) {
  static const binary_op ops[] = {
      [Py_LT] = wf_less,      [Py_LE] = wf_less_equal, [Py_EQ] = wf_equal,
      [Py_NE] = wf_not_equal, [Py_GT] = wf_greater,    [Py_GE] = wf_greater_equal};
  return binary(ops[relation], left, right, false);
}

static PyObject *negative(PyObject *self) { return unary(wf_neg, self); }

static PyObject *positive(PyObject *self) { return unary(wf_positive, self); }

static PyObject *absolute(PyObject *self) { return unary(wf_abs, self); }

static PyObject *invert(PyObject *self) { return unary(wf_bitwise_invert, self); }

#define SLOTS(slot, name) \
  {Py_nb_##slot, name}, { Py_nb_inplace_##slot, name##_in_place }

const PyType_Slot operator_slots[] = {SLOTS(add, add),
                                      SLOTS(subtract, subtract),
                                      SLOTS(multiply, multiply),
                                      SLOTS(true_divide, divide),
                                      SLOTS(floor_divide, floor_divide),
                                      SLOTS(remainder, modulo),
                                      SLOTS(matrix_multiply, matmul),
                                      SLOTS(power, power),
                                      SLOTS(and, bitwise_and),
                                      SLOTS(or, bitwise_or),
                                      SLOTS(xor, bitwise_xor),
                                      SLOTS(lshift, left_shift),
                                      SLOTS(rshift, right_shift),
                                      {Py_nb_negative, negative},
                                      {Py_nb_positive, positive},
                                      {Py_nb_absolute, absolute},
                                      {Py_nb_invert, invert},
                                      {Py_tp_richcompare, compare},
                                      {0}};
