// Rows for elementwise norms and the cross product.
#include <math.h>

#include "reference.h"

// A form gives an order in halves, with 99 for infinity.
static wf_optional_float order_of(form *f) {
  int64_t halves = option(f, "halves", INT64_MIN);
  double order = halves == 99 ? INFINITY : halves == -99 ? -INFINITY : (double)halves / 2;
  return (wf_optional_float){order, halves != INT64_MIN};
}

static wf_array call_norm(const wf_array *x, form *f) {
  return wf_linalg_norm(x[0], .order = order_of(f), .axes = option_list(f, "axes"),
                        .keepdims = option(f, "keepdims", 0));
}

static double order;  // for the reducer

static element reduce_norm(const element *values, int64_t count, wf_dtype dtype) {
  long double total = order == -INFINITY ? INFINITY : 0;
  for (int64_t i = 0; i < count; i++) {
    long double size = hypotl(values[i].real, values[i].imag);
    if (isfinite(order))
      total += order == 0 ? size != 0 : powl(size, order);
    else if (isnan(size) || (order > 0 ? size > total : size < total))
      total = size;
  }
  return number((double)(isfinite(order) && order != 0 ? powl(total, 1.0L / order) : total));
}

static tensor norm_along(tensor a, double p, wf_ints axes, bool keepdims) {
  order = p;
  return reduced(reduce_norm, a.dtype == WF_COMPLEX64 ? WF_FLOAT32 : floating(a.dtype), a, axes,
                 keepdims);
}

static tensor norm(const tensor *x, form *f) {
  wf_optional_float p = order_of(f);
  wf_ints axes = option_list(f, "axes");
  bool keepdims = option(f, "keepdims", 0);
  if (!p.is_set || (axes.items ? (int)axes.count : x[0].shape.count) == 1)
    return norm_along(x[0], p.is_set ? p.value : 2, axes, keepdims);
  int64_t summed = axes.items ? axes.items[isinf(p.value) != 0] : isinf(p.value) != 0;
  tensor sums = norm_along(x[0], 1, WF_AXES(summed), true);
  return norm_along(sums, copysign(INFINITY, p.value), axes, keepdims);
}

static wf_array call_cross(const wf_array *x, form *f) {
  return wf_linalg_cross(x[0], x[1], .axis = WF_INT(option(f, "axis", -1)));
}

static element component(const tensor *t, dims index, int axis, int64_t i) {
  index.at[axis] = i % 3;
  return i % 3 < t->shape.at[axis - index.count + t->shape.count] ? *element_at(t, &index)
                                                                  : number(0);
}

static tensor cross(const tensor *x, form *f) {
  dims shapes[] = {x[0].shape, x[1].shape};
  for (int i = 0; i < 2; i++) shapes[i].at[axis_from(option(f, "axis", -1), shapes[i].count)] = 3;
  tensor z = zeros(x[0].dtype, broadcast_shapes(shapes[0], shapes[1]));
  int axis = axis_from(option(f, "axis", -1), z.shape.count);
  FOR_EACH_INDEX(at, place, z.shape) {
    int64_t i = at.at[axis];
    element plus = element_mul(component(x, at, axis, i + 1), component(x + 1, at, axis, i + 2));
    element minus = element_mul(component(x, at, axis, i + 2), component(x + 1, at, axis, i + 1));
    z.at[place] = element_add(plus, element_neg(minus));
  }
  return z;
}

#define NORM_ROW .call = call_norm, .reference = norm, .measure = NORM

static const row norms[] = {
    {"linalg_norm", NORM_ROW, .dtypes = FLOATS | COMPLEX | ONLY(WF_INT8), .gradient = SMOOTH,
     .forms = FORMS("(5,7) axes=1", "(2,3,4)", "()", "(3,0) axes=1",
                    "(2,3,4) axes=(2,0) keepdims=1", "(9) halves=4", "(3) axes=1 fails=value",
                    "(3,3) axes=(0,0) fails=value", "(263,257) large")},
    {"linalg_norm/vectors", NORM_ROW, .dtypes = FLOATS | COMPLEX, .gradient = KINKED,
     .forms = FORMS("(5,7) halves=6 axes=-1", "(9) halves=2", "(9) halves=0", "(9) halves=1",
                    "(5,7) halves=-2 axes=0", "(5,7) halves=99 axes=0 keepdims=1", "(9) halves=-99",
                    "(0) halves=99", "(0) halves=-99 fails=value", "(2,3,4) halves=2 fails=value")},
    {"linalg_norm/matrices", NORM_ROW, .dtypes = FLOATS | COMPLEX, .gradient = KINKED,
     .forms = FORMS("(5,7) halves=2", "(5,7) halves=99", "(2,3,4) halves=-2 axes=(2,0)",
                    "(2,3,4) halves=-99 axes=(-2,-1) keepdims=1", "(3,3) halves=6 fails=value")},
    {"linalg_cross", .call = call_cross, .reference = cross, .measure = NORM, .gradient = SMOOTH,
     .dtypes = ALL_DTYPES & ~ONLY(WF_BOOL), .refuses = ONLY(WF_BOOL),
     .forms = FORMS("(13,3) (13,3)", "(13,2) (3)", "(3,11) (2,1) axis=0", "(0,3) (3)",
                    "(4) (3) fails=value", "(2,3) (4,3) fails=value", "() (3) fails=value")},
};

REGISTER(norms)
