// Draws a case's input values, and hands them to the library in the layout that the case asks for.
#include <math.h>

#include "harness.h"
#include "reference.h"

enum { SPECIAL_COUNT = 14, NONFINITE_OR_ZERO = 5 };

static element from_wide(wide value) { return (element){.integer = (int64_t)value}; }

static element special(int64_t which, wf_dtype dtype) {
  if (is_integral(dtype)) {
    wide low = lowest_of(dtype), high = highest_of(dtype);
    int width = width_of(dtype);
    wide values[SPECIAL_COUNT] = {0,       1,        -1,       2,     -2,        low, high,
                                  low + 1, high - 1, high / 2, width, width - 1, 7,   -7};
    return from_wide(values[which]);
  }
  double huge = largest_float(dtype), tiny = ulp_at(0, dtype);
  double values[SPECIAL_COUNT] = {NAN, INFINITY, -INFINITY, 0.0,  -0.0,  1,    -1,
                                  0.5, -2.5,     3,         huge, -huge, tiny, -tiny};
  return (element){.real = values[which]};
}

static element swept(wf_dtype dtype) {
  if (dtype == WF_BOOL) return from_wide(random_below(2));
  if (is_integral(dtype)) return from_wide((int64_t)random_bits() >> random_below(64));
  double sign = random_below(2) ? 1 : -1;
  switch (random_below(4)) {
  case 0: {
    double power = random_between(log2(ulp_at(0, dtype)), log2(largest_float(dtype)));
    return (element){.real = sign * exp2(power)};
  }
  case 1: return (element){.real = sign * (1 + random_between(-1, 1) * exp2(-random_below(24)))};
  default: return (element){.real = sign * exp2(random_between(-10, 8))};
  }
}

static element ordinary(double low, double high, wf_dtype dtype) {
  if (!is_integral(dtype)) {
    double real = random_between(low, high);
    return (element){.real = real, .imag = dtype == WF_COMPLEX64 ? random_between(low, high) : 0};
  }
  int64_t first = (int64_t)fmin(fmax(ceil(low), (double)lowest_of(dtype)), 1);
  int64_t last = (int64_t)fmax(fmin(floor(high), (double)highest_of(dtype)), (double)first);
  return from_wide(first + random_below(last - first + 1));
}

// A map's inputs start with every pair of special values. Anything else gets only a few, which
// would otherwise decide all its results.
static void add_specials(tensor *t, const row *r, int input) {
  if (is_map(r) && t->size >= SPECIAL_COUNT * SPECIAL_COUNT) {
    for (int i = 0; i < SPECIAL_COUNT * SPECIAL_COUNT; i++) {
      element value = special(input ? i / SPECIAL_COUNT : i % SPECIAL_COUNT, t->dtype);
      if (r->unary && t->dtype == WF_COMPLEX64)
        value.imag = special(i / SPECIAL_COUNT, t->dtype).real;
      t->at[i] = value;
    }
  }
  int kinds = r->measure == NORM && !is_integral(t->dtype) ? NONFINITE_OR_ZERO : SPECIAL_COUNT;
  for (int64_t left = t->size ? 1 + random_below(4) : 0; left > 0; left--) {
    int64_t place = random_below(2) ? t->size - 1 : random_below(t->size);
    t->at[place] = special(random_below(kinds), t->dtype);
  }
}

static void draw_values(tensor *t, const row *r, const domain *d, int input, flavour kind) {
  bool has_range = d->low != d->high, is_integer = is_integral(t->dtype);
  double high = has_range ? d->high : is_integer ? 9 : 2, low = has_range ? d->low : -high;
  if ((kind == POSITIVE || kind == POSITIVE_SPECIAL) && low < 0 && high > 0) low = high / 8;

  // C leaves complex arithmetic on special values open, and a norm says little once its terms are
  // of every size.
  bool is_tame = d->is_tame || (t->dtype == WF_COMPLEX64 && r->measure != EXACT) ||
                 (is_integer && has_range && r->measure == NORM);
  bool sweeps = kind == SWEEP && !is_tame && (is_integer || r->measure != NORM);
  for (int64_t i = 0; i < t->size; i++) {
    if (kind == SWEEP && d->has_ties)
      t->at[i] = number((double)(1 + random_below(3)) * (t->dtype != WF_BOOL || random_below(2)));
    else
      t->at[i] = sweeps ? swept(t->dtype) : ordinary(low, high, t->dtype);
  }
  if ((kind == SPECIAL || kind == POSITIVE_SPECIAL) && !is_tame) add_specials(t, r, input);
}

static void repeat_along(tensor *t, int axis) {
  FOR_EACH_INDEX(index, place, t->shape) {
    dims first = index;
    first.at[axis] = 0;
    t->at[place] = *element_at(t, &first);
  }
}

void choose_layouts(inputs *x, const form *f, layout wanted) {
  x->count = f->input_count;
  for (int i = 0; i < x->count; i++) {
    int ndim = f->shapes[i].count;
    x->layouts[i] = ndim == 0 ? ROW_MAJOR : wanted == MIXED ? (layout)random_below(MIXED) : wanted;
    x->broadcast_axes[i] = ndim ? (int)random_below(ndim) : 0;
  }
}

void draw_inputs(inputs *x, const row *r, form *f, flavour kind) {
  for (int i = 0; i < x->count; i++) {
    const domain *d = &r->inputs[i < COUNT(r->inputs) ? i : COUNT(r->inputs) - 1];
    tensor *t = &x->host[i];
    *t = zeros(d->dtype ? d->dtype : f->dtype, f->shapes[i]);
    if (d->fill)
      d->fill(t, f);
    else
      draw_values(t, r, d, i, kind);
    for (int64_t j = 0; j < t->size; j++) t->at[j] = fit(t->at[j], t->dtype);
    if (x->layouts[i] == BROADCAST && d->is_distinct) x->layouts[i] = ROW_MAJOR;
    if (x->layouts[i] == BROADCAST) repeat_along(t, x->broadcast_axes[i]);
  }
}

// The memory behind a view. Its lazy form is a map that changes nothing.
static wf_array backing(tensor t, bool is_lazy) {
  wf_array a = to_array(t);
  return is_lazy ? wf_where(to_array(constant(1, WF_BOOL)), a, wf_zeros_like(a)) : a;
}

// A view of a larger array. What lies between its elements would spoil any result that read it.
static wf_array as_slice(tensor t, layout how, bool is_lazy) {
  int last = t.shape.count - 1;
  dims whole = t.shape;
  slice part = whole_slice(t.shape);
  for (int i = 0; i <= last; i++) {
    part.step.at[i] = how == REVERSED ? -1 : how == STRIDED && i == last ? 2 : 1;
    part.start.at[i] = how == REVERSED ? t.shape.at[i] - 1 : how == SLICED && i == last;
    if (how != REVERSED && i == last) whole.at[i] = whole.at[i] * part.step.at[i] + 2;
  }
  tensor filler = ref_broadcast(constant(is_integral(t.dtype) ? 113 : NAN, t.dtype), whole);
  wf_array a = backing(ref_slice_update(filler, t, &part), is_lazy);
  if (how == REVERSED) return wf_slice(a, .step = ints_of(&part.step));
  int64_t start = part.start.at[last], step = part.step.at[last];
  return wf_slice(a, .start = WF_INTS(start), .stop = WF_INTS(start + step * t.shape.at[last]),
                  .step = WF_INTS(step), .axes = WF_AXES(last));
}

static wf_array as_view(tensor t, layout how, int axis, bool is_lazy) {
  if (how == ROW_MAJOR || t.shape.count == 0) return backing(t, is_lazy);
  if (how == TRANSPOSED) {
    int last = t.shape.count - 1, other = axis == last && last > 0 ? last - 1 : axis;
    return wf_swapaxes(backing(ref_swapaxes(t, other, last), is_lazy), other, last);
  }
  if (how != BROADCAST) return as_slice(t, how, is_lazy);
  slice first = whole_slice(t.shape);
  first.shape.at[axis] = t.shape.at[axis] > 0;
  return wf_broadcast_to(backing(ref_slice(t, &first), is_lazy), ints_of(&t.shape));
}

wf_array laid_out(tensor t, layout how, int axis, bool is_lazy) {
  size_t mark = memory_mark();
  WF_SCOPE;
  wf_array a = as_view(t, how, axis, is_lazy);
  free_since(mark);
  if (!is_lazy && WF_EVAL(a) != WF_OK) a = wf_last_error_array();
  return wf_escape(a);
}

static wf_array weak(element e, wf_dtype dtype) {
  if (dtype == WF_BOOL) return wf_weak_bool(e.integer);
  if (dtype == WF_COMPLEX64) return wf_weak_complex(e.real, e.imag);
  if (is_float(dtype)) return wf_weak_float(e.real);
  return is_signed(dtype) ? wf_weak_int(e.integer) : wf_weak_uint((uint64_t)e.integer);
}

void make_arrays(const inputs *x, const form *f, bool is_lazy, wf_array *arrays) {
  for (int i = 0; i < x->count; i++) {
    tensor t = x->host[i];
    arrays[i] = f->is_number[i] ? weak(t.at[0], t.dtype)
                                : laid_out(t, x->layouts[i], x->broadcast_axes[i], is_lazy);
  }
}
