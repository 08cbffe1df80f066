// Rows for reading and writing at indices.
#include "reference.h"

static element index_for(int64_t place, int64_t length, wf_dtype dtype) {
  return number((double)(is_signed(dtype) && random_below(3) == 0 ? place - length : place));
}

// Indices into an axis of `length`. With `bad`, one of them has that value.
static void fill_indices(tensor *t, form *f) {
  int64_t length = option(f, "length", 1);
  for (int64_t i = 0; i < t->size; i++)
    t->at[i] = index_for(random_below(length), length, t->dtype);
  if (option(f, "bad", 0)) t->at[random_below(t->size)] = number((double)option(f, "bad", 0));
}

// Labels do not count from the end.
static void fill_labels(tensor *t, form *f) {
  int64_t length = option(f, "length", 1);
  for (int64_t i = 0; i < t->size; i++) t->at[i] = number((double)random_below(length));
  if (option(f, "bad", 0)) t->at[random_below(t->size)] = number((double)option(f, "bad", 0));
}

static int axis_of(form *f) { return (int)option(f, "axis", 0); }

// The same, with no place twice along the axis, whose length must be prime.
static void fill_distinct_indices(tensor *t, form *f) {
  if (option(f, "bad", 0)) {
    fill_indices(t, f);
    return;
  }
  int64_t length = option(f, "length", 1), step = 1 + random_below(length - 1);
  int64_t first = random_below(length);
  int axis = axis_from(axis_of(f), t->shape.count);
  FOR_EACH_INDEX(index, place, t->shape) {
    int64_t target = first;
    for (int i = 0; i < index.count; i++) target += index.at[i] * (i == axis ? step : i + 1);
    t->at[place] = index_for(target % length, length, t->dtype);
  }
}

static wf_array call_take(const wf_array *x, form *f) {
  return wf_take(x[0], x[1], .axis = {axis_of(f), option_list(f, "axis").items != NULL});
}

static tensor take(const tensor *x, form *f) {
  tensor source = option_list(f, "axis").items ? x[0] : ref_reshape(x[0], DIMS(x->size));
  return ref_take(source, x[1], axis_of(f));
}

// The shape that `a` and `indices` broadcast to off the axis, with `length` along it.
static dims shape_along(tensor a, tensor indices, int axis, int64_t length) {
  a.shape.at[axis] = indices.shape.at[axis] = length;
  return broadcast_shapes(a.shape, indices.shape);
}

static element *indexed(const tensor *a, const tensor *indices, dims index, int axis) {
  index.at[axis] = place_of(*element_at(indices, &index), a->shape.at[axis]);
  return element_at(a, &index);
}

static wf_array call_take_along_axis(const wf_array *x, form *f) {
  return wf_take_along_axis(x[0], x[1], axis_of(f));
}

static tensor take_along_axis(const tensor *x, form *f) {
  int axis = axis_from(axis_of(f), x->shape.count);
  tensor out = zeros(x->dtype, shape_along(x[0], x[1], axis, x[1].shape.at[axis]));
  FOR_EACH_INDEX(index, place, out.shape) out.at[place] = *indexed(&x[0], &x[1], index, axis);
  return out;
}

static tensor scatter(const tensor *x, form *f, bool adds) {
  int axis = axis_from(axis_of(f), x->shape.count);
  tensor out = ref_broadcast(x[0], shape_along(x[0], x[1], axis, x->shape.at[axis]));
  dims updates = shape_along(x[0], x[1], axis, x[1].shape.at[axis]);
  FOR_EACH_INDEX(index, place, updates) {
    element *target = indexed(&out, &x[1], index, axis), value = *element_at(&x[2], &index);
    *target = adds ? element_add(*target, value) : value;
  }
  return out;
}

static wf_array call_put(const wf_array *x, form *f) {
  return wf_put_along_axis(x[0], x[1], x[2], axis_of(f));
}

static wf_array call_scatter_add(const wf_array *x, form *f) {
  return wf_scatter_add_axis(x[0], x[1], x[2], axis_of(f));
}

static tensor put(const tensor *x, form *f) { return scatter(x, f, false); }
static tensor scatter_add(const tensor *x, form *f) { return scatter(x, f, true); }

static wf_array call_one_hot(const wf_array *x, form *f) {
  return wf_one_hot(x[0], option(f, "length", 0), f->dtype);
}

static tensor one_hot(const tensor *x, form *f) {
  int64_t classes = option(f, "length", 0);
  dims shape = x->shape;
  shape.at[shape.count++] = classes;
  tensor out = zeros(f->dtype, shape);
  for (int64_t i = 0; i < x->size; i++)
    out.at[i * classes + place_of(x->at[i], classes)] = number(1);
  return out;
}

// The bad index is met inside a fused program, and reaches the result through later kernels.
static wf_array call_fused_take(const wf_array *x, form *f) {
  return wf_sum(wf_mul(wf_take(wf_neg(x[0]), wf_add(x[1], 0), .axis = WF_INT(0)), 2),
                .axes = WF_AXES(1));
}

static tensor fused_take(const tensor *x, form *f) {
  return ref_sum(ref_mul(ref_take(x[0], x[1], 0), constant(-2, f->dtype)), WF_AXES(1), false);
}

#define INDICES \
  { .dtype = WF_INT32, .fill = fill_indices }

static const row indexing[] = {
    {"take", .call = call_take, .reference = take, .dtypes = ALL_DTYPES,
     .forms =
         FORMS("(11,19) (3,4) axis=0 length=11", "(3,7,2) (9) axis=1 length=7",
               "(4,5) (23) length=20", "(4,5) () axis=-1 length=5", "(4,5) number axis=0 length=4",
               "(4,5) (0) axis=1", "(0,5) (2) axis=1 length=5", "() (3)",
               "(5) (1) bad=5 fails=index", "(5) (40) bad=-6 fails=index", "(0) (2) fails=index",
               "(5,3) (70001) axis=0 bad=5 fails=index", "(5) (2) axis=1 fails=value",
               "(500,129) (601) axis=0 length=500 large", "(1009) (70001) length=1009 large"),
     .inputs = {{0}, INDICES}, .gradient = SMOOTH},
    {"take/index dtypes", .call = call_take, .reference = take, .dtypes = INTEGERS,
     .refuses = FLOATS | COMPLEX | ONLY(WF_BOOL),
     .forms = FORMS("(120,3) (5,9) axis=0 length=120", "(5) (9) bad=100 fails=index"),
     .inputs = {{.dtype = WF_FLOAT32}, {.fill = fill_indices}}},
    {"take/huge unsigned index", .call = call_take, .reference = take, .dtypes = ONLY(WF_FLOAT32),
     .forms = FORMS("(5) (9) length=5", "(5) (9) bad=-1 fails=index",
                    "(5) (9) bad=4294967296 fails=index"),
     .inputs = {{0}, {.dtype = WF_UINT64, .fill = fill_indices}}},
    {"take/fused", .call = call_fused_take, .reference = fused_take, .dtypes = FLOATS | SIGNED,
     .forms = FORMS("(11,19) (40) length=11", "(11,19) (40) bad=11 fails=index"),
     .inputs = {{-9, 9}, INDICES}, .measure = NORM, .gradient = SMOOTH},
    {"take_along_axis", .call = call_take_along_axis, .reference = take_along_axis,
     .dtypes = ALL_DTYPES,
     .forms = FORMS("(9,10) (9,3) axis=1 length=10", "(7,19) (11,19) length=7",
                    "(1,5,3) (4,2,1) axis=-2 length=5", "(3,5) (3,0) axis=1",
                    "(3,5) (3,2) axis=1 bad=5 fails=index", "(3,5) (2) fails=value",
                    "(263,100) (263,257) axis=1 length=100 large"),
     .inputs = {{0}, INDICES}, .gradient = SMOOTH},
    {"put_along_axis", .call = call_put, .reference = put, .dtypes = ALL_DTYPES,
     .forms = FORMS("(9,11) (9,4) (9,4) axis=1 length=11", "(7,19) (5,19) (19) length=7",
                    "(4,5,3) (1,2,3) number axis=-2 length=5", "(3,5) (3,0) (1) axis=1 length=5",
                    "(3,5) (3,2) () axis=1 bad=-6 fails=index",
                    "(263,331) (263,257) (263,257) axis=1 length=331 large"),
     .inputs = {{0}, {.dtype = WF_INT64, .fill = fill_distinct_indices, .is_distinct = true}},
     .gradient = SMOOTH},
    {"scatter_add_axis", .call = call_scatter_add, .reference = scatter_add, .dtypes = ALL_DTYPES,
     .forms = FORMS("(9,5) (9,12) (9,12) axis=1 length=5", "(7,19) (11,19) (19) length=7",
                    "(4,5,3) (1,9,3) number axis=-2 length=5", "(3,5) (3,0) (1) axis=1",
                    "(3,5) (3,2) () axis=1 bad=5 fails=index",
                    "(50,129) (601,1) (601,129) length=50 large",
                    "(97) (70001) (70001) length=97 large"),
     .inputs = {{0}, INDICES}, .measure = NORM, .gradient = SMOOTH},
    {"one_hot", .call = call_one_hot, .reference = one_hot, .dtypes = ALL_DTYPES,
     .forms = FORMS("(3,7) length=10", "() length=3", "(0) length=4", "(5) length=1",
                    "(5) length=10 bad=10 fails=index", "(5) length=10 bad=-1 fails=index",
                    "(7001) length=10 large"),
     .inputs = {{.dtype = WF_INT32, .fill = fill_labels}}},
    {"one_hot/byte labels", .call = call_one_hot, .reference = one_hot, .dtypes = ONLY(WF_FLOAT32),
     .forms = FORMS("(100) length=10", "(9) length=256"),
     .inputs = {{.dtype = WF_UINT8, .fill = fill_indices}}},
};

REGISTER(indexing)
