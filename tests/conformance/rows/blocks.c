// Rows for the general gather and scatter, for slices that combine or move, and for masks.
#include "reference.h"

// Starts up to the option `most`, of which those in `bad` are not. Some count from `length`.
static void fill_starts(tensor *t, form *f) {
  int64_t most = option(f, "most", 0), length = option(f, "length", 0);
  for (int64_t i = 0; i < t->size; i++)
    t->at[i] = number((double)(random_below(most + 1) - random_below(2) * length));
  if (option(f, "bad", 0)) t->at[random_below(t->size)] = number((double)option(f, "bad", 0));
}

// Each start once, `most` apart.
static void fill_distinct_starts(tensor *t, form *f) {
  int64_t apart = option(f, "most", 1), shift = random_below(100);
  for (int64_t i = 0; i < t->size; i++) t->at[i] = number((double)((i + shift) % t->size * apart));
}

static void fill_with_zeros(tensor *t, form *f) {
  (void)f;
  for (int64_t i = 0; i < t->size; i++)
    t->at[i] = fit(number(random_below(3) ? random_between(0.5, 2) : 0), t->dtype);
}

static dims corners_of(const tensor *indices, size_t count) {
  dims corners = {0};
  for (size_t i = 0; i < count; i++) corners = broadcast_shapes(corners, indices[i].shape);
  return corners;
}

// The element of `a` for an index into (corners..., sizes...).
static element *in_block(const tensor *a, const tensor *indices, wf_ints axes, dims index) {
  dims corner = index, at = {.count = a->shape.count};
  corner.count -= at.count;
  for (int i = 0; i < at.count; i++) at.at[i] = index.at[corner.count + i];
  for (size_t i = 0; i < axes.count; i++) {
    int axis = axis_from(axes.items[i], at.count);
    at.at[axis] += place_of(*element_at(&indices[i], &corner), a->shape.at[axis]);
  }
  return element_at(a, &at);
}

static tensor gathered(tensor a, const tensor *indices, form *f) {
  wf_ints axes = option_list(f, "axes"), sizes = option_list(f, "sizes");
  dims shape = corners_of(indices, axes.count);
  for (size_t i = 0; i < sizes.count; i++) shape.at[shape.count++] = sizes.items[i];
  tensor out = zeros(a.dtype, shape);
  FOR_EACH_INDEX(index, place, shape) out.at[place] = *in_block(&a, indices, axes, index);
  return out;
}

typedef element combiner(element a, element b, wf_dtype dtype);

static tensor scattered(combiner *op, tensor a, tensor updates, const tensor *indices, form *f) {
  tensor out = ref_broadcast(a, a.shape);
  FOR_EACH_INDEX(index, place, updates.shape) {
    element *target = in_block(&out, indices, option_list(f, "axes"), index);
    *target = op ? op(*target, updates.at[place], a.dtype) : updates.at[place];
    if (is_integral(a.dtype)) *target = fit(*target, a.dtype);
  }
  return out;
}

static tensor gather(const tensor *x, form *f) { return gathered(x[0], x + 1, f); }

static wf_array call_gather(const wf_array *x, form *f) {
  return wf_gather(x[0], x + 1, (size_t)f->input_count - 1, option_list(f, "axes"),
                   option_list(f, "sizes"));
}

#define DEFINE_SCATTER(name, op)                                                               \
  static tensor name(const tensor *x, form *f) { return scattered(op, x[0], x[1], x + 2, f); } \
  static wf_array call_##name(const wf_array *x, form *f) {                                    \
    return wf_##name(x[0], x + 2, (size_t)f->input_count - 2, x[1], option_list(f, "axes"));   \
  }

DEFINE_SCATTER(scatter, NULL)
DEFINE_SCATTER(scatter_add, scalar_add)
DEFINE_SCATTER(scatter_prod, scalar_mul)
DEFINE_SCATTER(scatter_max, scalar_maximum)
DEFINE_SCATTER(scatter_min, scalar_minimum)

static void split_start(tensor start, tensor *indices) {
  for (int64_t i = 0; i < start.size; i++) indices[i] = constant(start.at[i].real, WF_INT32);
}

static tensor slice_dynamic(const tensor *x, form *f) {
  tensor indices[WF_MAX_NDIM] = {0};
  split_start(x[1], indices);
  return gathered(x[0], indices, f);
}

static tensor slice_update_dynamic(const tensor *x, form *f) {
  tensor indices[WF_MAX_NDIM] = {0};
  split_start(x[2], indices);
  return scattered(NULL, x[0], x[1], indices, f);
}

static wf_array call_slice_dynamic(const wf_array *x, form *f) {
  return wf_slice_dynamic(x[0], x[1], option_list(f, "axes"), option_list(f, "sizes"));
}

static wf_array call_slice_update_dynamic(const wf_array *x, form *f) {
  return wf_slice_update_dynamic(x[0], x[1], x[2], option_list(f, "axes"));
}

// All four, on a[1::2, ::-1].
static void call_slice_updates(const wf_array *x, wf_array *y, form *f) {
  (void)f;
  wf_ints start = WF_INTS(1, -1), step = WF_INTS(2, -1);
  y[0] = wf_slice_update_add(x[0], x[1], .start = start, .step = step);
  y[1] = wf_slice_update_prod(x[0], x[1], .start = start, .step = step);
  y[2] = wf_slice_update_max(x[0], x[1], .start = start, .step = step);
  y[3] = wf_slice_update_min(x[0], x[1], .start = start, .step = step);
}

static void slice_updates(const tensor *x, tensor *y, form *f) {
  (void)f;
  int64_t rows = x->shape.at[0], columns = x->shape.at[1];
  slice part = {DIMS(rows / 2, columns), DIMS(1, columns - 1), DIMS(2, -1)};
  tensor (*const ops[])(tensor, tensor) = {ref_add, ref_mul, ref_maximum, ref_minimum};
  for (int i = 0; i < COUNT(ops); i++)
    y[i] = ref_slice_update(x[0], ops[i](ref_slice(x[0], &part), x[1]), &part);
}

static wf_array call_masked_scatter(const wf_array *x, form *f) {
  (void)f;
  return wf_masked_scatter(x[0], x[1], x[2]);
}

static tensor masked_scatter(const tensor *x, form *f) {
  (void)f;
  tensor out = ref_broadcast(x[0], x->shape);
  int masked = x[1].shape.count;
  int64_t turn = -1, width = x[1].size ? out.size / x[1].size : 1;
  if (!width) return out;
  FOR_EACH_INDEX(index, place, out.shape) {
    if (!x[1].at[place / width].integer) continue;
    turn += place % width == 0;
    dims source = {1, {turn}};
    for (int i = masked; i < index.count; i++) source.at[source.count++] = index.at[i];
    out.at[place] = *element_at(&x[2], &source);
  }
  return out;
}

static wf_array call_masked_select(const wf_array *x, form *f) {
  (void)f;
  return wf_masked_select(x[0], x[1]);
}

static tensor masked_select(const tensor *x, form *f) {
  (void)f;
  dims shape = {1, {1}};
  for (int i = x[1].shape.count; i < x->shape.count; i++) shape.at[shape.count++] = x->shape.at[i];
  int64_t width = size_of(shape);
  shape.at[0] = 0;
  for (int64_t i = 0; i < x[1].size; i++) shape.at[0] += x[1].at[i].integer;
  tensor out = zeros(x->dtype, shape);
  for (int64_t i = 0, done = 0; i < x->size; i++)
    if (x[1].at[i / width].integer) out.at[done++] = x->at[i];
  return out;
}

static wf_array call_nonzero(const wf_array *x, form *f) {
  (void)f;
  return wf_nonzero(x[0]);
}

static tensor nonzero(const tensor *x, form *f) {
  (void)f;
  tensor mask = ref_astype(x[0], WF_BOOL);
  int64_t count = 0, done = 0;
  for (int64_t i = 0; i < mask.size; i++) count += mask.at[i].integer;
  tensor out = zeros(WF_INT64, DIMS(mask.shape.count, count));
  FOR_EACH_INDEX(index, place, mask.shape) {
    for (int i = 0; mask.at[place].integer && i < index.count; i++)
      out.at[i * count + done] = number((double)index.at[i]);
    done += mask.at[place].integer;
  }
  return out;
}

static void call_unique(const wf_array *x, wf_array *y, form *f) {
  (void)f;
  wf_unique(x[0], .first = &y[1], .inverse = &y[2]);
  y[0] = wf_unique(x[0], .counts = &y[3]);
}

static bool precedes(element a, element b, wf_dtype dtype) {
  return !element_is_nan(a) && (element_is_nan(b) || element_less(a, b, dtype));
}

// An element's value is the one whose rank is the number of first occurrences that precede it.
static void unique(const tensor *x, tensor *y, form *f) {
  (void)f;
  int64_t *firsts = allocate((size_t)x->size + 1, sizeof *firsts), count = 0;
  for (int64_t i = 0; i < x->size; i++) {
    bool is_new = true;
    for (int64_t j = 0; j < i; j++)
      is_new &= precedes(x->at[i], x->at[j], x->dtype) || precedes(x->at[j], x->at[i], x->dtype);
    if (is_new) firsts[count++] = i;
  }
  y[0] = zeros(x->dtype, DIMS(count));
  y[1] = zeros(WF_INT64, DIMS(count));
  y[2] = zeros(WF_INT64, x->shape);
  y[3] = zeros(WF_INT64, DIMS(count));
  for (int64_t i = x->size - 1; i >= 0; i--) {
    int64_t rank = 0;
    for (int64_t j = 0; j < count; j++) rank += precedes(x->at[firsts[j]], x->at[i], x->dtype);
    y[0].at[rank] = x->at[i];
    y[1].at[rank] = number((double)i);
    y[2].at[i] = number((double)rank);
    y[3].at[rank] = number(y[3].at[rank].real + 1);
  }
}

static void call_unique_sized(const wf_array *x, wf_array *y, form *f) {
  y[0] = wf_unique_sized(x[0], option(f, "size", 0), f->input_count > 1 ? x[1] : NULL,
                         .first = &y[1], .inverse = &y[2], .counts = &y[3]);
}

static void unique_sized(const tensor *x, tensor *y, form *f) {
  tensor all[4];
  unique(x, all, f);
  int64_t size = option(f, "size", 0);
  for (int i = 0; i < 4; i++) y[i] = i == 2 ? all[i] : zeros(all[i].dtype, DIMS(size));
  for (int64_t i = 0; i < size; i++) {
    bool is_used = i < all[0].size;
    y[0].at[i] = is_used ? all[0].at[i] : f->input_count > 1 ? x[1].at[0] : all[0].at[0];
    if (all[0].size) y[1].at[i] = all[1].at[is_used ? i : 0];
    if (is_used) y[3].at[i] = all[3].at[i];
  }
  for (int64_t i = 0; i < x->size; i++) {
    if (y[2].at[i].integer >= size) y[2].at[i] = number(size ? (double)size - 1 : 0);
  }
}

#define STARTS \
  { .dtype = WF_INT32, .fill = fill_starts }
#define DISTINCT_STARTS \
  { .dtype = WF_INT32, .fill = fill_distinct_starts, .is_distinct = true }
#define MASK \
  { .dtype = WF_BOOL }
#define TAME \
  { -1.5, 1.5, .is_tame = true }
#define SHAPE_FROM_DATA "its shape depends on the data"

#define SCATTER_FORMS                                                                          \
  FORMS("(5,9) (7,1,9) (7) axes=0 most=4 length=5",                                            \
        "(4,3,5) (2,3,2,2,2) (2,1) (3) axes=(2,0) most=2", "(6,6) (4,3,2) (4) axes=-1 most=3", \
        "(3,4) (2,2) axes=()", "() () axes=()", "(5,2) (0,1,2) (0) axes=0",                    \
        "(5) (3,2) (3) axes=0 bad=4 fails=index", "(5) (3) (3) axes=0 fails=value")

static const row blocks[] = {
    {"gather", .call = call_gather, .reference = gather, .dtypes = ALL_DTYPES,
     .forms = FORMS(
         "(5,9) (2,3) axes=0 sizes=(1,9) most=4 length=5",
         "(4,3,5) (2,1) (3) axes=(2,0) sizes=(2,2,3) most=2",
         "(3,6,6,2) (4) () axes=(1,-2) sizes=(2,1,3,2) most=3 length=6",
         "(3,4) axes=() sizes=(2,3)", "() axes=() sizes=()", "(5,2) (0) axes=0 sizes=(1,2)",
         "(5,2) (3) axes=0 sizes=(0,2)", "(5) (3) axes=0 sizes=2 bad=4 fails=index",
         "(5) (3) axes=0 sizes=2 bad=-1 fails=index",
         "(5,5) (3) (3) axes=(0,1) sizes=(1,1) bad=5 fails=index",
         "(5) (3) axes=0 sizes=6 fails=value", "(5,5) (3) (3) axes=(0,0) sizes=(1,1) fails=value",
         "(5,5) (3) (2) axes=(0,1) sizes=(1,1) fails=value",
         "(5,5) (3) axes=(0,1) sizes=(1,1) fails=value"),
     .inputs = {{0}, STARTS, STARTS}, .gradient = SMOOTH},
    {"scatter", .call = call_scatter, .reference = scatter, .dtypes = ALL_DTYPES,
     .forms = FORMS("(5,9) (4,1,9) (4) axes=0", "(6,3,7) (3,2,2,1) (3) (3) axes=(2,0) most=2",
                    "(3,4) (2,2) axes=()", "(5,2) (0,1,2) (0) axes=0",
                    "(5) (2,2) (2) axes=0 most=4 fails=index"),
     .inputs = {{0}, {0}, DISTINCT_STARTS, DISTINCT_STARTS}, .gradient = SMOOTH},
    {"scatter_add", .call = call_scatter_add, .reference = scatter_add, .dtypes = ALL_DTYPES,
     .forms = SCATTER_FORMS, .inputs = {{0}, {0}, STARTS, STARTS}, .measure = NORM,
     .gradient = SMOOTH},
    {"scatter_prod", .call = call_scatter_prod, .reference = scatter_prod, .dtypes = ALL_DTYPES,
     .forms = SCATTER_FORMS, .inputs = {TAME, TAME, STARTS, STARTS}, .measure = NORM,
     .gradient = SMOOTH},
    {"scatter_prod/zeros", .call = call_scatter_prod, .reference = scatter_prod, .dtypes = FLOATS,
     .forms = FORMS("(4,3) (11,1,3) (11) axes=0 most=3"),
     .inputs = {TAME, {.fill = fill_with_zeros}, STARTS, STARTS}, .measure = NORM,
     .gradient = SMOOTH},
    {"scatter_max", .call = call_scatter_max, .reference = scatter_max, .dtypes = ALL_DTYPES,
     .forms = SCATTER_FORMS, .inputs = {{0}, {0}, STARTS, STARTS}, .any_zero_sign = true,
     .gradient = KINKED},
    {"scatter_min", .call = call_scatter_min, .reference = scatter_min, .dtypes = ALL_DTYPES,
     .forms = SCATTER_FORMS, .inputs = {{0}, {0}, STARTS, STARTS}, .any_zero_sign = true,
     .gradient = KINKED},
    {"slice_dynamic", .call = call_slice_dynamic, .reference = slice_dynamic, .dtypes = ALL_DTYPES,
     .forms =
         FORMS("(3,8,5) (1) axes=1 sizes=(3,4,5) most=4 length=8",
               "(6,3,6) (2) axes=(2,0) sizes=(2,2,3) most=3", "(7) () axes=0 sizes=3 most=4",
               "(7) (1) axes=0 sizes=3 bad=5 fails=index", "(7) (2) axes=0 sizes=3 fails=value"),
     .inputs = {{0}, STARTS}, .gradient = SMOOTH},
    {"slice_update_dynamic", .call = call_slice_update_dynamic, .reference = slice_update_dynamic,
     .dtypes = ALL_DTYPES,
     .forms = FORMS("(3,8,5) (3,4,5) (1) axes=1 most=4 length=8",
                    "(6,3,6) (2,2,3) (2) axes=(2,0) most=3", "(7) (0) () axes=0 most=7",
                    "(7) (3) (1) axes=0 bad=5 fails=index", "(7) (8) (1) axes=0 fails=value"),
     .inputs = {{0}, {0}, STARTS}, .gradient = SMOOTH},
    {"slice_update_add", .covers = "slice_update_prod slice_update_max slice_update_min",
     .call_many = call_slice_updates, .reference_many = slice_updates, .output_count = 4,
     .dtypes = REALS,
     .forms = FORMS("(7,5) (3,5)", "(4,3) (3)", "(1,3) ()", "(4,3) (2) fails=value"),
     .any_zero_sign = true, .measure = ULP, .gradient = KINKED},
    {"masked_scatter", .call = call_masked_scatter, .reference = masked_scatter,
     .dtypes = ALL_DTYPES,
     .forms = FORMS("(4,5) (4,5) (20)", "(6,3) (6) (7,3)", "(6,3) (6) (6,1)", "(2,3,4) (2,3) (4)",
                    "(3) () (1,3)", "() () ()", "(0,3) (0) (0,3)", "(4,5) (5) () fails=index",
                    "(4,5) (4) (4,2) fails=value"),
     .inputs = {{0}, MASK, {0}}, .gradient = SMOOTH},
    {"masked_select", .call = call_masked_select, .reference = masked_select, .dtypes = ALL_DTYPES,
     .forms = FORMS("(4,5) (4,5)", "(6,3) (6)", "(3) ()", "(0,3) (0)", "(4,5) (5) fails=index",
                    "(70001) (70001) large"),
     .inputs = {{0}, MASK}, .gradient = SMOOTH, .no_vmap = SHAPE_FROM_DATA},
    {"nonzero", .call = call_nonzero, .reference = nonzero, .dtypes = ALL_DTYPES,
     .forms = FORMS("(3,4,5)", "(19)", "(2,0)", "() fails=value"), .inputs = {{.has_ties = true}},
     .no_vmap = SHAPE_FROM_DATA},
    {"unique_sized", .call_many = call_unique_sized, .reference_many = unique_sized,
     .output_count = 4, .dtypes = REALS, .inputs = {{.has_ties = true}}, .any_zero_sign = true,
     .forms = FORMS("(3,4) size=14", "(9) size=2", "(5) () size=7", "() size=1", "(4) size=0",
                    "(0) () size=2", "(0) size=2 fails=value", "(3) size=-1 fails=value",
                    "(3) (2) size=2 fails=value")},
    {"unique", .call_many = call_unique, .reference_many = unique, .output_count = 4,
     .dtypes = REALS, .forms = FORMS("(5,9)", "()", "(0,2)"), .inputs = {{.has_ties = true}},
     .any_zero_sign = true, .no_vmap = SHAPE_FROM_DATA},
    {"unique/complex", .call_many = call_unique, .reference_many = unique, .output_count = 4,
     .dtypes = COMPLEX, .forms = FORMS("(5,9)"), .inputs = {{.has_ties = true, .is_tame = true}},
     .any_zero_sign = true, .no_vmap = SHAPE_FROM_DATA},
};

REGISTER(blocks)
