// Rows for moving axes, repeating, splitting, padding, diagonals and views of memory.
#include "reference.h"

static int axis_option(form *f, const char *name, int ndim) {
  return axis_from(option(f, name, 0), ndim);
}

static int64_t wrapped(int64_t place, int64_t length) { return (place % length + length) % length; }

static dims with_leading_ones(dims shape, int count) {
  if (shape.count >= count) return shape;
  dims longer = {.count = count};
  int added = count - shape.count;
  for (int i = 0; i < count; i++) longer.at[i] = i < added ? 1 : shape.at[i - added];
  return longer;
}

static dims without_axis(dims shape, int axis) {
  shape.count--;
  for (int i = axis; i < shape.count; i++) shape.at[i] = shape.at[i + 1];
  return shape;
}

static tensor same(const tensor *x, form *f) { return x[0]; }

static tensor reshaped(const tensor *x, form *f) {
  return ref_reshape(x[0], dims_of(option_list(f, "gives")));
}

static wf_array call_atleast(const wf_array *x, form *f) {
  int64_t rank = option(f, "rank", 0);
  return (rank == 1 ? wf_atleast_1d : rank == 2 ? wf_atleast_2d : wf_atleast_3d)(x[0]);
}

static wf_array call_unflatten(const wf_array *x, form *f) {
  return wf_unflatten(x[0], (int)option(f, "axis", 0), option_list(f, "shape"));
}

static wf_array call_moveaxis(const wf_array *x, form *f) {
  return wf_moveaxis(x[0], (int)option(f, "from", 0), (int)option(f, "to", 0));
}

static tensor moveaxis(const tensor *x, form *f) {
  int at = axis_option(f, "from", x->shape.count), to = axis_option(f, "to", x->shape.count);
  tensor out = x[0];
  for (int step = at < to ? 1 : -1; at != to; at += step) out = ref_swapaxes(out, at, at + step);
  return out;
}

static void call_broadcast_arrays(const wf_array *x, wf_array *y, form *f) {
  wf_broadcast_arrays(x, 2, y);
}

static void broadcast_arrays(const tensor *x, tensor *y, form *f) {
  for (int i = 0; i < 2; i++) y[i] = ref_broadcast(x[i], broadcast_shapes(x[0].shape, x[1].shape));
}

// The axes that a form names, or all of them.
static dims axes_of(form *f, int ndim) {
  wf_ints given = option_list(f, "axes");
  dims axes = {.count = given.items ? (int)given.count : ndim};
  for (int i = 0; i < axes.count; i++)
    axes.at[i] = given.items ? axis_from(given.items[i], ndim) : i;
  return axes;
}

static wf_array call_flip(const wf_array *x, form *f) {
  return wf_flip(x[0], .axes = option_list(f, "axes"));
}

static tensor flip(const tensor *x, form *f) {
  dims axes = axes_of(f, x->shape.count);
  tensor out = zeros(x->dtype, x->shape);
  FOR_EACH_INDEX(index, place, x->shape) {
    dims from = index;
    for (int i = 0; i < axes.count; i++)
      from.at[axes.at[i]] = x->shape.at[axes.at[i]] - 1 - index.at[axes.at[i]];
    out.at[place] = *element_at(x, &from);
  }
  return out;
}

static wf_array call_roll(const wf_array *x, form *f) {
  return wf_roll(x[0], option_list(f, "by"), .axes = option_list(f, "axes"));
}

static tensor roll(const tensor *x, form *f) {
  tensor a = option_list(f, "axes").items ? x[0] : ref_reshape(x[0], DIMS(x->size));
  dims axes = axes_of(f, a.shape.count);
  tensor out = zeros(a.dtype, a.shape);
  FOR_EACH_INDEX(index, place, a.shape) {
    dims to = index;
    for (int i = 0; i < axes.count; i++) {
      int64_t axis = axes.at[i];
      to.at[axis] = wrapped(to.at[axis] + option_at(f, "by", i, 0), a.shape.at[axis]);
    }
    *element_at(&out, &to) = a.at[place];
  }
  return ref_reshape(out, x->shape);
}

static wf_array call_repeat(const wf_array *x, form *f) {
  wf_optional_int axis = {option(f, "axis", 0), option_list(f, "axis").items != NULL};
  return wf_repeat(x[0], option(f, "times", 0), .axis = axis);
}

static tensor repeat(const tensor *x, form *f) {
  tensor a = option_list(f, "axis").items ? x[0] : ref_reshape(x[0], DIMS(x->size));
  int axis = axis_option(f, "axis", a.shape.count);
  int64_t times = option(f, "times", 0);
  tensor places = zeros(WF_INT64, DIMS(a.shape.at[axis] * times));
  for (int64_t i = 0; i < places.size; i++) places.at[i].integer = i / times;
  return ref_take(a, places, axis);
}

static wf_array call_tile(const wf_array *x, form *f) {
  return wf_tile(x[0], option_list(f, "times"));
}

static tensor tile(const tensor *x, form *f) {
  dims times = with_leading_ones(dims_of(option_list(f, "times")), x->shape.count);
  tensor out = ref_reshape(x[0], with_leading_ones(x->shape, times.count));
  for (int axis = 0; axis < times.count; axis++) {
    int64_t length = out.shape.at[axis];
    tensor places = zeros(WF_INT64, DIMS(length * times.at[axis]));
    for (int64_t i = 0; i < places.size; i++) places.at[i].integer = i % length;
    out = ref_take(out, places, axis);
  }
  return out;
}

static void call_split(const wf_array *x, wf_array *y, form *f) {
  wf_split(x[0], y, 3, .axis = (int)option(f, "axis", 0), .at = option_list(f, "at"));
}

// The form says where the parts start, and how long they are.
static void split(const tensor *x, tensor *y, form *f) {
  for (int i = 0; i < 3; i++) {
    slice part = narrowed(x->shape, (int)option(f, "axis", 0), option_at(f, "starts", i, 0),
                          option_at(f, "lengths", i, 0));
    y[i] = ref_slice(x[0], &part);
  }
}

static void call_unstack(const wf_array *x, wf_array *y, form *f) {
  wf_unstack(x[0], y, 3, (int)option(f, "axis", 0));
}

static void unstack(const tensor *x, tensor *y, form *f) {
  for (int i = 0; i < 3; i++)
    y[i] = ref_take(x[0], constant(i, WF_INT64), (int)option(f, "axis", 0));
}

static wf_array call_pad(const wf_array *x, form *f) {
  return wf_pad(x[0], .before = option_list(f, "before"), .after = option_list(f, "after"),
                .axes = option_list(f, "axes"), .mode = (wf_pad_mode)option(f, "mode", 0),
                .value = f->input_count > 1 ? x[1] : NULL);
}

// Where a place outside an axis gets its element, or -1 for the constant.
static int64_t pad_source(int64_t place, int64_t length, int64_t mode) {
  while (place < 0 || place >= length) {
    if (mode == WF_PAD_CONSTANT) return -1;
    if (mode == WF_PAD_EDGE || length == 1) return place < 0 ? 0 : length - 1;
    int64_t repeated = mode == WF_PAD_SYMMETRIC;
    place = place < 0 ? -place - repeated : 2 * (length - 1) - place + repeated;
  }
  return place;
}

static tensor pad(const tensor *x, form *f) {
  dims axes = axes_of(f, x->shape.count), shape = x->shape;
  for (int i = 0; i < axes.count; i++)
    shape.at[axes.at[i]] += option_at(f, "before", i, 0) + option_at(f, "after", i, 0);
  tensor out = zeros(x->dtype, shape);
  FOR_EACH_INDEX(index, place, shape) {
    dims from = index;
    bool is_inside = true;
    for (int i = 0; i < axes.count; i++) {
      int64_t *at = &from.at[axes.at[i]];
      *at = pad_source(*at - option_at(f, "before", i, 0), x->shape.at[axes.at[i]],
                       option(f, "mode", 0));
      is_inside &= *at >= 0;
    }
    out.at[place] = is_inside ? *element_at(x, &from) : f->input_count > 1 ? x[1].at[0] : number(0);
  }
  return out;
}

static void call_triangles(const wf_array *x, wf_array *y, form *f) {
  y[0] = wf_tril(x[0], .offset = option(f, "offset", 0));
  y[1] = wf_triu(x[0], .offset = option(f, "offset", 0));
}

static void triangles(const tensor *x, tensor *y, form *f) {
  y[0] = zeros(x->dtype, x->shape);
  y[1] = zeros(x->dtype, x->shape);
  FOR_EACH_INDEX(index, place, x->shape) {
    int64_t height = index.at[index.count - 1] - index.at[index.count - 2];
    if (height <= option(f, "offset", 0)) y[0].at[place] = x->at[place];
    if (height >= option(f, "offset", 0)) y[1].at[place] = x->at[place];
  }
}

#define DIAGONAL_OPTIONS(f) .offset = option(f, "offset", 0), .axes = option_list(f, "axes")

static wf_array call_diagonal(const wf_array *x, form *f) {
  return wf_diagonal(x[0], DIAGONAL_OPTIONS(f));
}

static tensor diagonal(const tensor *x, form *f) {
  int rows = axis_from(option_at(f, "axes", 0, 0), x->shape.count);
  int columns = axis_from(option_at(f, "axes", 1, 1), x->shape.count);
  int high = rows > columns ? rows : columns, low = rows + columns - high;
  int64_t offset = option(f, "offset", 0), length = 0;
  for (int64_t i = 0; i < x->shape.at[rows]; i++)
    length += offset >= -i && offset < x->shape.at[columns] - i;
  dims shape = without_axis(without_axis(x->shape, high), low);
  shape.at[shape.count++] = length;
  tensor out = zeros(x->dtype, shape);
  FOR_EACH_INDEX(index, place, x->shape) {
    if (index.at[columns] - index.at[rows] != offset) continue;
    dims to = without_axis(without_axis(index, high), low);
    to.at[to.count++] = index.at[offset < 0 ? columns : rows];
    *element_at(&out, &to) = x->at[place];
  }
  return out;
}

static wf_array call_trace(const wf_array *x, form *f) {
  return wf_trace(x[0], DIAGONAL_OPTIONS(f),
                  .dtype = option(f, "keeps", 0) ? f->dtype : WF_NO_DTYPE);
}

static tensor trace(const tensor *x, form *f) {
  wf_dtype dtype = dtype_of_sum(x->dtype);
  tensor total = reduced(reduce_sum, dtype, diagonal(x, f), WF_AXES(-1), false);
  return option(f, "keeps", 0) && dtype != x->dtype ? ref_astype(total, x->dtype) : total;
}

static wf_array call_diag(const wf_array *x, form *f) {
  return wf_diag(x[0], .offset = option(f, "offset", 0));
}

static tensor diag(const tensor *x, form *f) {
  if (x->shape.count == 2) return diagonal(x, f);
  int64_t offset = option(f, "offset", 0), side = x->size + (offset < 0 ? -offset : offset);
  tensor out = zeros(x->dtype, DIMS(side, side));
  for (int64_t i = 0; i < x->size; i++)
    out.at[i * side + i + (offset < 0 ? -offset * side : offset)] = x->at[i];
  return out;
}

static wf_array call_as_strided(const wf_array *x, form *f) {
  return wf_as_strided(x[0], option_list(f, "shape"), .strides = option_list(f, "strides"),
                       .offset = option(f, "offset", 0));
}

static tensor as_strided(const tensor *x, form *f) {
  wf_ints strides = option_list(f, "strides");
  tensor out = zeros(x->dtype, dims_of(option_list(f, "shape")));
  FOR_EACH_INDEX(index, place, out.shape) {
    int64_t from = option(f, "offset", 0) + (strides.items ? 0 : place);
    for (size_t i = 0; strides.items && i < strides.count; i++)
      from += index.at[i] * strides.items[i];
    out.at[place] = x->at[from];
  }
  return out;
}

// The view is an operand of a map whose other operand is the memory that it shows.
static wf_array call_fused_strides(const wf_array *x, form *f) {
  wf_array a = wf_maximum(x[0], x[1]);
  return wf_minimum(a, call_as_strided(&a, f));
}

static tensor fused_strides(const tensor *x, form *f) {
  tensor a = ref_maximum(x[0], x[1]);
  return ref_minimum(a, as_strided(&a, f));
}

static wf_array call_view(const wf_array *x, form *f) {
  return wf_view(x[0], (wf_dtype)option(f, "dtype", 0));
}

// Between integers, on a little-endian machine.
static tensor view(const tensor *x, form *f) {
  wf_dtype dtype = (wf_dtype)option(f, "dtype", 0);
  int64_t from = (int64_t)wf_dtype_size(x->dtype), to = (int64_t)wf_dtype_size(dtype);
  dims shape = x->shape;
  shape.at[shape.count - 1] = shape.at[shape.count - 1] * from / to;
  tensor out = zeros(dtype, shape);
  for (int64_t i = 0; i < x->size * from; i++) {
    uint64_t byte = (uint64_t)x->at[i / from].integer >> 8 * (i % from) & 255;
    out.at[i / to].integer |= (int64_t)(dtype == WF_BOOL ? byte != 0 : byte << 8 * (i % to));
  }
  return rounded(out);
}

static wf_array call_view_and_back(const wf_array *x, form *f) {
  return wf_view(wf_view(x[0], (wf_dtype)option(f, "dtype", 0)), f->dtype);
}

static wf_array call_copy(const wf_array *x, form *f) { return wf_copy(x[0]); }

static wf_array call_depends(const wf_array *x, form *f) {
  return wf_depends(x[0], x + 1, f->input_count - 1);
}

#define MOVES .dtypes = ALL_DTYPES, .gradient = SMOOTH
#define ADDS_UP .dtypes = ALL_DTYPES, .measure = NORM, .gradient = SMOOTH

// The options `dtype` and `mode` hold the values of their enums.
static const row rearrangements[] = {
    {"atleast_1d", "atleast_2d atleast_3d", .call = call_atleast, .reference = reshaped, MOVES,
     .forms =
         FORMS("(3,5) rank=3 gives=(3,5,1)", "(5) rank=3 gives=(1,5,1)", "(0) rank=2 gives=(1,0)",
               "() rank=1 gives=(1)", "() rank=3 gives=(1,1,1)", "(2,3) rank=1 gives=(2,3)")},
    {"unflatten", .call = call_unflatten, .reference = reshaped, MOVES,
     .forms =
         FORMS("(2,12,3) axis=-2 shape=(3,-1) gives=(2,3,4,3)",
               "(0,6) axis=1 shape=(-1,2) gives=(0,3,2)", "(0,6) axis=1 shape=(4,2) fails=value",
               "(6) shape=(-1,-1) fails=value", "(6) shape=() fails=value")},
    {"moveaxis", .call = call_moveaxis, .reference = moveaxis, MOVES,
     .forms = FORMS("(2,3,4,5) from=0 to=-2", "(2,3,4,5) from=-1 to=1", "(0,3) from=1 to=1",
                    "(2,3) to=2 fails=value")},
    {"broadcast_arrays", .call_many = call_broadcast_arrays, .reference_many = broadcast_arrays,
     .output_count = 2, MOVES,
     .forms = FORMS("(3,1,5) (4,1)", "() (0,2)", "() ()", "(2) (3) fails=value")},
    {"flip", .call = call_flip, .reference = flip, MOVES,
     .forms = FORMS("(3,4,5) axes=(0,-1)", "(7,19)", "()", "(2,0)", "(3) axes=1 fails=value")},
    {"roll", .call = call_roll, .reference = roll, MOVES,
     .forms = FORMS("(3,4,5) by=(1,-7) axes=(0,-1)", "(7,9) by=11", "(4,5) by=2 axes=(1,0,1)",
                    "() by=1", "(2,0) by=1 axes=(0,1)", "(3,4) by=(1,2) axes=(0) fails=value",
                    "(3) by=1 axes=1 fails=value")},
    {"repeat", .call = call_repeat, .reference = repeat, MOVES,
     .forms =
         FORMS("(3,4,5) times=3 axis=-2", "(3,5) times=2", "() times=3", "(3,2) times=0 axis=0",
               "(3) times=-1 fails=value", "(8) times=4611686018427387904 fails=value")},
    {"tile", .call = call_tile, .reference = tile, MOVES,
     .forms = FORMS("(3,5) times=(2,2,3)", "(2,3,4) times=(2)", "() times=()", "(3) times=(0,2)",
                    "(3) times=(-1) fails=value")},
    {"split", .call_many = call_split, .reference_many = split, .output_count = 3, MOVES,
     .forms = FORMS("(4,9) axis=-1 starts=(0,3,6) lengths=3",
                    "(9,2) at=(2,-3) starts=(0,2,6) lengths=(2,4,3)",
                    "(5) at=(7,1) starts=(0,0,1) lengths=(5,0,4)", "(0) starts=0 lengths=0",
                    "(4) fails=value", "(6) at=(1) fails=value", "() fails=value")},
    {"unstack", .call_many = call_unstack, .reference_many = unstack, .output_count = 3, MOVES,
     .forms = FORMS("(4,3,5) axis=1", "(3)", "(0,3) axis=-1", "(4) fails=value")},
    {"pad", .call = call_pad, .reference = pad, MOVES,
     .forms = FORMS("(3,5) () before=(1,2) after=(0,3)", "(2,3,4) after=2 axes=(-1,0)", "()",
                    "(0,2) number before=1", "(3) before=-1 fails=value",
                    "(3) (2) after=1 fails=value", "(3,3) after=(1,1,1) fails=value",
                    "(3) mode=4 fails=value", "(263,257) before=3 after=1 large")},
    {"pad/with itself", .call = call_pad, .reference = pad, MOVES,
     .forms = FORMS("(4,5) before=(1,2) after=(3,0) mode=2", "(3,2) before=2 after=(1,3) mode=1",
                    "(3,4) before=3 after=1 mode=3", "(3,1) before=(7,2) after=5 mode=2",
                    "(3) before=4 after=14 mode=3", "(0,2) after=3 axes=1 mode=2",
                    "(0) after=1 mode=1 fails=value")},
    {"tril", "triu", .call_many = call_triangles, .reference_many = triangles, .output_count = 2,
     MOVES,
     .forms = FORMS("(2,5,7) offset=1", "(4,3)", "(5,4) offset=-2", "(2,0)",
                    "(2,2) offset=9223372036854775807", "(3) fails=value")},
    {"diagonal", .call = call_diagonal, .reference = diagonal, MOVES,
     .forms = FORMS("(5,3,7) offset=1 axes=(-1,0)", "(4,6) offset=3", "(6,3,2) offset=-2", "(0,3)",
                    "(3,3) offset=5", "(3,2) offset=-9223372036854775807", "(3) fails=value",
                    "(3,3) axes=(1,1) fails=value")},
    {"diag", .call = call_diag, .reference = diag, MOVES,
     .forms = FORMS("(5) offset=-2", "(3) offset=1", "(0) offset=2", "(1)", "(4,5) offset=1",
                    "() fails=value", "(2) offset=9223372036854775807 fails=value")},
    {"trace", .call = call_trace, .reference = trace, ADDS_UP,
     .forms = FORMS("(5,3,7) offset=-1 axes=(2,0)", "(6,6) keeps=1", "(0,3)", "(3) fails=value")},
    {"as_strided", .call = call_as_strided, .reference = as_strided, MOVES,
     .forms = FORMS("(4,9) shape=(5,3) strides=(2,3) offset=7", "(3,4) shape=(2,5) offset=2",
                    "(9) shape=(3,2,4) strides=(-3,0,-1) offset=9 fails=index",
                    "(11) shape=(3,2,4) strides=(-3,0,-1) offset=9", "() shape=(3) strides=(0)",
                    "(5) shape=() offset=4", "(0) shape=(0,2) strides=(9,9)",
                    "(3) shape=(2) strides=(-1) fails=index", "(3) shape=(4) fails=index",
                    "(3) shape=(5) strides=(4611686018427387904) fails=index",
                    "(3) shape=(2) strides=(1,1) fails=value",
                    "(70000) shape=(263,257) strides=(1,260) large")},
    {"as_strided/beside its input", .call = call_fused_strides, .reference = fused_strides,
     .dtypes = INTEGERS,
     .forms = FORMS("(19,19) (19,19) shape=(19,19) strides=(1,19)",
                    "(300) (300) shape=(300) strides=(-1) offset=299")},
    {"view", .call = call_view, .reference = view, .dtypes = INTEGRAL,
     .forms =
         FORMS("(3,16) dtype=8", "(2,3,8) dtype=5", "(5) dtype=6", "(3,3) dtype=1", "(0,4) dtype=3",
               "(3) dtype=9 fails=value", "() dtype=2 fails=value", "(4) dtype=15 fails=type")},
    {"view/and back", .call = call_view_and_back, .reference = same, .dtypes = ALL_DTYPES,
     .forms = FORMS("(3,7) dtype=2", "(2,8) dtype=9")},
    {"copy", .call = call_copy, .reference = same, MOVES, .forms = FORMS("(7,19)", "()", "(2,0)")},
    {"depends", .call = call_depends, .reference = same, MOVES,
     .forms = FORMS("(3,5) (4,2) ()", "() (0)", "(0,2) (3)", "(3)")},
};

REGISTER(rearrangements)
