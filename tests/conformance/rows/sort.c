// Rows for sorting, selecting by rank and searching.
#include <math.h>

#include "reference.h"

static bool part_precedes(double a, double b) { return a < b || (isnan(b) && !isnan(a)); }

// NumPy's order.
static bool precedes(element a, element b, wf_dtype dtype) {
  if (is_integral(dtype)) return element_less(a, b, dtype);
  int a_class = 2 * !!isnan(a.real) + !!isnan(a.imag),
      b_class = 2 * !!isnan(b.real) + !!isnan(b.imag);
  if (a_class != b_class) return a_class < b_class;
  if (a.real != b.real && !isnan(a.real)) return a.real < b.real;
  return part_precedes(a.imag, b.imag);
}

static void merge_sort(const element *values, wf_dtype dtype, int64_t *order, int64_t *spare,
                       int64_t count) {
  if (count < 2) return;
  int64_t half = count / 2;
  merge_sort(values, dtype, order, spare, half);
  merge_sort(values, dtype, order + half, spare, count - half);
  for (int64_t i = 0, left = 0, right = half; i < count; i++) {
    bool takes_right = left == half || (right < count &&
                                        precedes(values[order[right]], values[order[left]], dtype));
    spare[i] = order[takes_right ? right++ : left++];
  }
  for (int64_t i = 0; i < count; i++) order[i] = spare[i];
}

static int64_t *order_of(const element *values, int64_t count, wf_dtype dtype) {
  int64_t *order = allocate(2 * (size_t)count, sizeof *order);
  for (int64_t i = 0; i < count; i++) order[i] = i;
  merge_sort(values, dtype, order, order + count, count);
  return order;
}

static int axis_of(form *f) { return (int)option(f, "axis", -1); }

// With the option `k`, only the last k places.
static tensor ordered(tensor a, form *f, bool gives_indices) {
  int last = a.shape.count - 1, axis = axis_from(axis_of(f), a.shape.count);
  tensor rows = ref_swapaxes(a, axis, last);
  tensor out = zeros(gives_indices ? WF_UINT32 : a.dtype, rows.shape);
  int64_t length = rows.shape.at[last], k = option(f, "k", length);
  for (int64_t start = 0; start < rows.size; start += length) {
    const int64_t *order = order_of(rows.at + start, length, a.dtype);
    for (int64_t i = 0; i < length; i++)
      out.at[start + i] = gives_indices ? number((double)order[i]) : rows.at[start + order[i]];
  }
  slice top = narrowed(out.shape, last, length - k, k);
  return ref_swapaxes(ref_slice(out, &top), axis, last);
}

static tensor sort(const tensor *x, form *f) { return ordered(x[0], f, false); }
static tensor argsort(const tensor *x, form *f) { return ordered(x[0], f, true); }

#define AXIS(f) .axis = {axis_of(f), option_list(f, "axis").items != NULL}

static wf_array call_sort(const wf_array *x, form *f) { return wf_sort(x[0], AXIS(f)); }
static wf_array call_argsort(const wf_array *x, form *f) { return wf_argsort(x[0], AXIS(f)); }

static wf_array call_topk(const wf_array *x, form *f) {
  return wf_topk(x[0], option(f, "k", 0), AXIS(f));
}

static wf_array call_argtopk(const wf_array *x, form *f) {
  return wf_argtopk(x[0], option(f, "k", 0), AXIS(f));
}

// A partition is right if sorting each side by itself sorts the whole.
static wf_array sort_sides(wf_array a, form *f) {
  if (wf_failed(a)) return a;
  int axis = axis_of(f);
  int64_t length = wf_dim(a, axis), kth = (option(f, "kth", 0) + length) % length;
  return wf_concatenate(
      WF_ARRAYS(wf_sort(wf_narrow(a, axis, 0, kth), AXIS(f)), wf_narrow(a, axis, kth, 1),
                wf_sort(wf_narrow(a, axis, kth + 1, length - kth - 1), AXIS(f))),
      axis);
}

static wf_array call_partition(const wf_array *x, form *f) {
  return sort_sides(wf_partition(x[0], option(f, "kth", 0), AXIS(f)), f);
}

static wf_array call_argpartition(const wf_array *x, form *f) {
  wf_array order = wf_argpartition(x[0], option(f, "kth", 0), AXIS(f));
  return sort_sides(wf_take_along_axis(x[0], order, axis_of(f)), f);
}

static element reduce_median(const element *values, int64_t count, wf_dtype dtype) {
  const int64_t *order = order_of(values, count, dtype);
  if (element_is_nan(values[order[count - 1]])) return number(NAN);
  element low = values[order[(count - 1) / 2]], high = values[order[count / 2]];
  return count % 2 ? low : (element){low.real / 2 + high.real / 2, low.imag / 2 + high.imag / 2, 0};
}

static tensor median(const tensor *x, form *f) {
  return reduced(reduce_median, floating(x->dtype), x[0], option_list(f, "axes"),
                 option(f, "keepdims", 0));
}

static wf_array call_median(const wf_array *x, form *f) {
  return wf_median(x[0], .axes = option_list(f, "axes"), .keepdims = option(f, "keepdims", 0));
}

static wf_array call_searchsorted(const wf_array *x, form *f) {
  return wf_searchsorted(wf_sort(x[0]), x[1], .right = option(f, "right", 0));
}

static tensor searchsorted(const tensor *x, form *f) {
  tensor out = zeros(WF_UINT32, x[1].shape);
  bool right = option(f, "right", 0);
  for (int64_t i = 0; i < out.size; i++) {
    int64_t count = 0;
    for (int64_t j = 0; j < x->size; j++)
      count += right ? !precedes(x[1].at[i], x->at[j], x->dtype)
                     : precedes(x->at[j], x[1].at[i], x->dtype);
    out.at[i] = number((double)count);
  }
  return out;
}

// Orders that trouble a quicksort: rising, falling, constant, two values, and a short period.
static void fill_pattern(tensor *t, form *f) {
  int64_t pattern = option(f, "pattern", 0);
  for (int64_t i = 0; i < t->size; i++) {
    const int64_t values[] = {i, -i, 7, random_below(2), i % 15};
    t->at[i] = fit(number((double)values[pattern]), t->dtype);
  }
}

static wf_array weighted_sort(const wf_array *x, void *context) {
  (void)context;
  return wf_sum(wf_mul(wf_sort(x[0]), wf_arange(1, 4, 1, WF_FLOAT32)));
}

static void worked_examples(void) {
  float got[4] = {0};
  wf_array x = wf_from_data((float[]){1, NAN, 2, 0}, 4, WF_FLOAT32, WF_SHAPE(4)), gradient;
  wf_read(wf_sort(wf_astype(x, WF_FLOAT16)), got, 4, WF_FLOAT32);
  if (got[0] != 0 || got[1] != 1 || got[2] != 2 || !isnan(got[3]))
    fail("[1, nan, 2, 0] sorts to [%g, %g, %g, %g]", got[0], got[1], got[2], got[3]);
  x = wf_from_data((float[]){3, 1, 2}, 3, WF_FLOAT32, WF_SHAPE(3));
  wf_value_and_grad(weighted_sort, NULL, &x, 1, &gradient);
  wf_read(gradient, got, 3, WF_FLOAT32);
  if (got[0] != 3 || got[1] != 1 || got[2] != 2)
    fail("the gradient is [%g, %g, %g]", got[0], got[1], got[2]);
}

#define SORT_FORMS                                                                                \
  FORMS("(3,19)", "(7,5) axis=0", "(2,3,4) axis=-2", "(3,0)", "(0,3)", "(4,1)", "() fails=value", \
        "(3) axis=1 fails=value", "(70,100) large", "(9,256) large", "(3,4500) large",            \
        "(40001) large", "(331,10) large")
#define TOPK_FORMS                                                            \
  FORMS("(3,19) k=4", "(7,5) k=7 axis=0", "(2,5) k=0", "(5) k=6 fails=value", \
        "(5) k=-1 fails=value", "(3,3001) k=300 large", "(40001) k=5 large")
#define PARTITION_FORMS                                                                \
  FORMS("(3,19) kth=4", "(7,5) kth=-1 axis=0", "(0,5) kth=2", "(5) kth=5 fails=value", \
        "(5) kth=-6 fails=value", "(3,3001) kth=1234 large")

static const row sorting[] = {
    {"sort", .call = call_sort, .reference = sort, .dtypes = ALL_DTYPES, .forms = SORT_FORMS,
     .any_zero_sign = true, .gradient = KINKED},
    {"sort/patterns", .call = call_sort, .reference = sort,
     .dtypes = ONLY(WF_FLOAT32) | ONLY(WF_INT64),
     .forms = FORMS("(300) pattern=4", "(5000) pattern=0 large", "(5000) pattern=1 large",
                    "(33000) pattern=2 large", "(33000) pattern=3 large", "(4501) pattern=4 large"),
     .inputs = {{.fill = fill_pattern}}, .any_zero_sign = true},
    {"sort/examples", .test = worked_examples},
    {"argsort", .call = call_argsort, .reference = argsort, .dtypes = ALL_DTYPES,
     .forms = SORT_FORMS, .inputs = {{.has_ties = true}}},
    {"topk", .call = call_topk, .reference = sort, .dtypes = ALL_DTYPES, .forms = TOPK_FORMS,
     .any_zero_sign = true, .gradient = KINKED},
    {"argtopk", .call = call_argtopk, .reference = argsort, .dtypes = ALL_DTYPES,
     .forms = TOPK_FORMS, .inputs = {{.has_ties = true}}},
    {"partition", .call = call_partition, .reference = sort, .dtypes = ALL_DTYPES,
     .forms = PARTITION_FORMS, .any_zero_sign = true, .gradient = KINKED},
    {"argpartition", .call = call_argpartition, .reference = sort, .dtypes = ALL_DTYPES,
     .forms = PARTITION_FORMS, .inputs = {{.has_ties = true}}, .any_zero_sign = true},
    {"median", .call = call_median, .reference = median, .dtypes = ALL_DTYPES,
     .forms = FORMS("(9,6) axes=1", "(3,4,5) axes=(0,2) keepdims=1", "(3,4)", "()", "(2,3) axes=()",
                    "(0,3) axes=1", "(3,0) axes=1 fails=value", "(3) axes=1 fails=value",
                    "(33,1000) axes=1 large"),
     .measure = NORM, .gradient = KINKED},
    {"searchsorted", .call = call_searchsorted, .reference = searchsorted, .dtypes = ALL_DTYPES,
     .forms = FORMS("(37) (3,9)", "(16) (21) right=1", "(1) () right=1", "(5) number", "(0) (3)",
                    "(3) (0)", "(2,3) (3) fails=value", "(300) (3001) large"),
     .inputs = {{.has_ties = true}}},
};

REGISTER(sorting)
