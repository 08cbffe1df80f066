// Rows for rearranging, cutting and joining.
#include "reference.h"

static tensor same(const tensor *x, form *f) { return x[0]; }

// For ops that keep the order of elements, the form gives the result's shape as `gives`.
static tensor reshaped(const tensor *x, form *f) {
  return ref_reshape(x[0], dims_of(option_list(f, "gives")));
}

static wf_array call_reshape(const wf_array *x, form *f) {
  return wf_reshape(x[0], option_list(f, "gives"));
}

static wf_array call_flatten(const wf_array *x, form *f) {
  wf_optional_int to = {option(f, "to", 0), option_list(f, "to").items != NULL};
  return wf_flatten(x[0], .from = (int)option(f, "from", 0), .to = to);
}

static wf_array call_squeeze(const wf_array *x, form *f) {
  return wf_squeeze(x[0], .axes = option_list(f, "axes"));
}

static wf_array call_expand_dims(const wf_array *x, form *f) {
  return wf_expand_dims(x[0], option_list(f, "axes"));
}

static wf_array call_transpose(const wf_array *x, form *f) {
  return wf_transpose(x[0], .axes = option_list(f, "axes"));
}

static tensor transpose(const tensor *x, form *f) {
  dims axes = {.count = x->shape.count};
  for (int i = 0; i < axes.count; i++) axes.at[i] = option_at(f, "axes", i, axes.count - 1 - i);
  return ref_transpose(x[0], axes);
}

static wf_array call_swapaxes(const wf_array *x, form *f) {
  return wf_swapaxes(x[0], (int)option_at(f, "axes", 0, 0), (int)option_at(f, "axes", 1, 0));
}

static tensor swapaxes(const tensor *x, form *f) {
  return ref_swapaxes(x[0], (int)option_at(f, "axes", 0, 0), (int)option_at(f, "axes", 1, 0));
}

static wf_array call_broadcast_to(const wf_array *x, form *f) {
  return wf_broadcast_to(x[0], option_list(f, "shape"));
}

static tensor broadcast_to(const tensor *x, form *f) {
  return ref_broadcast(x[0], dims_of(option_list(f, "shape")));
}

// wf_data lends only a row-major array, so what it lends shows the layout as well as the values.
static wf_array call_contiguous(const wf_array *x, form *f) {
  wf_array a = wf_contiguous(x[0]);
  const void *data = wf_data(a, f->dtype);
  return data ? wf_from_data(data, wf_size(a), f->dtype, wf_shape(a)) : wf_last_error_array();
}

static wf_array call_lazy_contiguous(const wf_array *x, form *f) { return wf_contiguous(x[0]); }

#define SLICE_OPTIONS(f)                                            \
  .start = option_list(f, "start"), .stop = option_list(f, "stop"), \
  .step = option_list(f, "step"), .axes = option_list(f, "axes")

static int64_t clamp_bound(int64_t bound, int64_t length, int64_t step) {
  int64_t least = step < 0 ? -1 : 0, most = length + least;
  if (bound < 0) bound += length;
  return bound < least ? least : bound > most ? most : bound;
}

static slice slice_of(dims shape, form *f) {
  slice part = whole_slice(shape);
  size_t count = 0;
  static const char *const lists[] = {"start", "stop", "step"};
  for (int i = 0; i < COUNT(lists); i++)
    if (option_list(f, lists[i]).items) count = option_list(f, lists[i]).count;
  for (int i = 0; i < (int)count; i++) {
    int axis = axis_from(option_at(f, "axes", i, i), shape.count);
    int64_t length = shape.at[axis], step = option_at(f, "step", i, 1), past = -length - 1;
    int64_t start = clamp_bound(option_at(f, "start", i, step < 0 ? length : 0), length, step);
    int64_t stop = clamp_bound(option_at(f, "stop", i, step < 0 ? past : length), length, step);
    part.start.at[axis] = start;
    part.step.at[axis] = step;
    part.shape.at[axis] = 0;
    for (int64_t j = start; step < 0 ? j > stop : j < stop; j += step) part.shape.at[axis]++;
  }
  return part;
}

static wf_array call_slice(const wf_array *x, form *f) { return wf_slice(x[0], SLICE_OPTIONS(f)); }

static tensor sliced(const tensor *x, form *f) {
  slice part = slice_of(x->shape, f);
  return ref_slice(x[0], &part);
}

static wf_array call_slice_update(const wf_array *x, form *f) {
  return wf_slice_update(x[0], x[1], SLICE_OPTIONS(f));
}

static tensor slice_update(const tensor *x, form *f) {
  slice part = slice_of(x->shape, f);
  return ref_slice_update(x[0], x[1], &part);
}

// The start moves from run to run, under one plan.
static int64_t start_of(form *f) { return option(f, "start", 0) + f->run; }
static int axis_of(form *f) { return (int)option(f, "axis", 0); }

static wf_array call_narrow(const wf_array *x, form *f) {
  return wf_narrow(x[0], axis_of(f), start_of(f), option(f, "length", 0));
}

static tensor narrow(const tensor *x, form *f) {
  slice part = narrowed(x->shape, axis_of(f), start_of(f), option(f, "length", 0));
  return ref_slice(x[0], &part);
}

static wf_array call_narrow_update(const wf_array *x, form *f) {
  return wf_narrow_update(x[0], x[1], axis_of(f), start_of(f));
}

static tensor narrow_update(const tensor *x, form *f) {
  int axis = axis_from(axis_of(f), x->shape.count);
  slice part = narrowed(x->shape, axis, start_of(f), x[1].shape.at[axis]);
  return ref_slice_update(x[0], x[1], &part);
}

static wf_array call_concatenate(const wf_array *x, form *f) {
  return wf_concatenate(x, f->input_count, axis_of(f));
}

static tensor concatenate(const tensor *x, form *f) {
  return ref_concatenate(x, f->input_count, axis_of(f));
}

static wf_array call_stack(const wf_array *x, form *f) {
  return wf_stack(x, f->input_count, axis_of(f));
}

static tensor stack(const tensor *x, form *f) {
  dims shape = {.count = x->shape.count + 1};
  int axis = axis_from(axis_of(f), shape.count);
  for (int i = 0; i < shape.count; i++) shape.at[i] = i == axis ? 1 : x->shape.at[i - (i > axis)];
  tensor parts[MAX_INPUTS];
  for (int i = 0; i < f->input_count; i++) parts[i] = ref_reshape(x[i], shape);
  return ref_concatenate(parts, f->input_count, axis);
}

#define MOVES .dtypes = ALL_DTYPES, .gradient = SMOOTH

static const row shapes[] = {
    {"reshape", .call = call_reshape, .reference = reshaped, MOVES,
     .forms = FORMS("(4,3,10) gives=(6,20)", "(4,6) gives=(2,2,-1)", "(4,3,2) gives=(12,2)",
                    "() gives=(1,1)", "(1) gives=()", "(3,0) gives=(0,5)",
                    "(2,3) gives=(1,1,1,1,1,1,1,3,1,1,1,1,1,1,2,1)", "(2,3) gives=(4) fails=value",
                    "(2,3) gives=(-1,-1) fails=value", "(263,257) gives=(257,263) large")},
    {"flatten", .call = call_flatten, .reference = reshaped, MOVES,
     .forms = FORMS("(2,3,4,5) from=1 gives=(2,60)", "(2,3,4,5) from=-3 to=2 gives=(2,12,5)",
                    "(2,3) gives=(6)", "(2,3) to=0 gives=(2,3)", "() gives=(1)", "(2,0) gives=(0)",
                    "(2,3) from=2 fails=value")},
    {"squeeze", .call = call_squeeze, .reference = reshaped, MOVES,
     .forms = FORMS("(1,3,1,5) gives=(3,5)", "(1,3,1,5) axes=(-2) gives=(1,3,5)", "(1,1) gives=()",
                    "() gives=()", "(0,1) gives=(0)", "(2,3) axes=(0) fails=value")},
    {"expand_dims", .call = call_expand_dims, .reference = reshaped, MOVES,
     .forms = FORMS("(3,5) axes=(0,-1) gives=(1,3,5,1)", "() axes=(0) gives=(1)",
                    "(0,2) axes=(1) gives=(0,1,2)", "(3) axes=(2) fails=value")},
    {"transpose", .call = call_transpose, .reference = transpose, MOVES,
     .forms = FORMS("(3,4,5) axes=(1,-1,0)", "(17,35)", "(2,3,2,3,2) axes=(3,0,4,2,1)", "()",
                    "(2,0,3)", "(2,3) axes=(0,0) fails=value", "(263,257) large",
                    "(9,65,4,33) axes=(0,2,1,3) large", "(2053,3) large", "(3,2053) large",
                    "(67,33,3) axes=(0,2,1) large", "(419,7) large", "(7,419) large")},
    {"swapaxes", .call = call_swapaxes, .reference = swapaxes, MOVES,
     .forms = FORMS("(3,4,5) axes=(0,-1)", "(3,4) axes=(1,1)", "(0,2) axes=(0,1)",
                    "(3,4) axes=(0,2) fails=value")},
    {"broadcast_to", .call = call_broadcast_to, .reference = broadcast_to, MOVES,
     .forms = FORMS("(3,1,5) shape=(2,3,4,5)", "() shape=(7)", "() shape=()", "(1) shape=(2,0)",
                    "(3) shape=(4) fails=value", "(263,1) shape=(263,257) large")},
    {"contiguous", .call = call_lazy_contiguous, .reference = same, MOVES,
     .forms = FORMS("(7,67)", "()", "(2,0)", "(2,3,5)", "(263,257) large")},
    {"contiguous/can be lent", .no_vmap = "it evaluates", .call = call_contiguous,
     .reference = same, .dtypes = ALL_DTYPES, .forms = FORMS("(7,67)", "()", "(2,3,5)")},
    {"slice", .call = call_slice, .reference = sliced, MOVES,
     .forms = FORMS("(7,67) start=(1,3) stop=(6,-2) step=(2,1)", "(9) step=-1",
                    "(5,9) start=7 stop=1 step=-3 axes=-1", "(5,4) start=(-100,2) stop=(100,3)",
                    "(5) start=3 stop=2", "(5) start=100 stop=-100 step=-2", "(0,3) step=(-1,2)",
                    "()", "(5) step=0 fails=value", "(5) start=(0,0) fails=value",
                    "(400,400) start=(1,399) step=(1,-2) large",
                    "(300,257) (298,255) start=(1,1) stop=(-1,-1) large",
                    "(300,257) (297,254) start=(3,253) step=(1,-1) large",
                    "(2,200,170) number start=(0,0,5) stop=(2,199,170) large")},
    {"slice_update", .call = call_slice_update, .reference = slice_update, MOVES,
     .forms = FORMS("(7,67) (3,62) start=(1,3) stop=(6,-2) step=(2,1)", "(9) (9) step=-1",
                    "(5,9) (2) start=7 stop=1 step=-3 axes=-1", "(5,4) number start=(1,2)",
                    "(5) (0) start=3 stop=2", "(3,4) (3,4)", "() ()", "(0,3) (3)",
                    "(5) (3) stop=2 fails=value",
                    "(400,400) (399,200) start=(1,399) step=(1,-2) large")},
    {"slice_update/casts", .call = call_slice_update, .reference = slice_update,
     .dtypes = ALL_DTYPES, .forms = FORMS("(7,19) (3,19) start=2 stop=5"),
     .inputs = {{0}, {-300, 300, WF_FLOAT32}}},
    {"narrow", .call = call_narrow, .reference = narrow, MOVES,
     .forms = FORMS("(3,20,5) axis=1 start=2 length=9", "(40) length=33", "(5,9) axis=-1 length=0",
                    "(9,5) start=-8 length=2", "(5) start=3 length=3 fails=index")},
    {"narrow_update", .call = call_narrow_update, .reference = narrow_update, MOVES,
     .forms = FORMS("(3,20,5) (3,1,5) axis=1 start=2", "(40) (33)", "(5,9) (5,0) axis=-1",
                    "(5,9) (1,2) axis=1", "(5) (3) start=3 fails=index")},
    {"concatenate", .call = call_concatenate, .reference = concatenate, MOVES,
     .forms =
         FORMS("(3,5) (3,1) (3,18) axis=1", "(2,7) (3,7)", "(9)", "(2,0) (2,3) (2,0) axis=-1",
               "(0,3) (0,2) axis=1", "(2,3,4) (2,1,4) axis=1",
               "(1) (2) (3) (1) (2) (3) (1) (2) (3) (1) (2) (3) (1) (2) (3) (1) (2) (3)",
               "(2,3) (2,4) fails=value", "() () fails=value", "(263,130) (263,127) axis=1 large")},
    {"concatenate/promotes", .call = call_concatenate, .reference = concatenate,
     .dtypes = ALL_DTYPES, .forms = FORMS("(3,5) (2,5)"), .inputs = {{0}, {.dtype = WF_INT16}}},
    {"stack", .call = call_stack, .reference = stack, MOVES,
     .forms = FORMS("(3,5) (3,5) (3,5) axis=1", "(7) (7) axis=-1", "() () ()", "(0) (0)", "(4)",
                    "(3) (4) fails=value")},
};

REGISTER(shapes)
