// Rows for products whose operands are picked, cut or masked.
#include "reference/quantized.h"

// The inputs are a, b, the indices into b, and any into a.
static wf_array call_gather_mm(const wf_array *x, form *f) {
  return wf_gather_mm(x[0], option(f, "swapped", 0) ? wf_swapaxes(x[1], -1, -2) : x[1],
                      .rhs_indices = f->input_count > 2 ? x[2] : NULL,
                      .lhs_indices = f->input_count > 3 ? x[3] : NULL);
}

static tensor gather_mm(const tensor *x, form *f) {
  tensor b = option(f, "swapped", 0) ? ref_swapaxes(x[1], 1, 2) : x[1];
  return ref_matmul(ref_pick(x[0], f->input_count > 3 ? &x[3] : NULL),
                    ref_pick(b, f->input_count > 2 ? &x[2] : NULL));
}

// From -reach to reach - 1.
static void fill_indices(tensor *t, form *f) {
  int64_t reach = option(f, "reach", 3);
  for (int64_t i = 0; i < t->size; i++)
    t->at[i] = number((double)(random_below(2 * reach) - reach));
  if (option(f, "bad", 0)) t->at[0] = number((double)option(f, "bad", 0));
}

static wf_array call_segmented_mm(const wf_array *x, form *f) {
  return wf_segmented_mm(x[0], x[1], x[2]);
}

// The first segment is the whole axis.
static void fill_segments(tensor *t, form *f) {
  int64_t depth = f->shapes[1].at[0];
  for (int64_t i = 0; i < t->size; i++)
    t->at[i] = number((double)(i < 2 ? i * depth : random_below(2 * depth + 1) - depth));
  if (option(f, "bad", 0)) t->at[1] = number((double)option(f, "bad", 0));
}

static tensor segmented_mm(const tensor *x, form *f) {
  int64_t rows = x[0].shape.at[0], depth = x[0].shape.at[1], columns = x[1].shape.at[1];
  dims shape = x[2].shape;
  shape.at[shape.count - 1] = rows;
  shape.at[shape.count++] = columns;
  tensor y = zeros(x[0].dtype, shape);
  for (int64_t place = 0; place < y.size; place++) {
    int64_t i = place / columns % rows, j = place % columns;
    const element *bounds = x[2].at + place / columns / rows * 2;
    for (int64_t k = place_of(bounds[0], depth); k < place_of(bounds[1], depth); k++)
      y.at[place].real += x[0].at[i * depth + k].real * x[1].at[k * columns + j].real;
  }
  return y;
}

// The inputs are a, b, and then as many as there are of the masks for the result, a and b.
static wf_array call_masked(const wf_array *x, form *f) {
  return wf_block_masked_mm(
      x[0], x[1], .block_size = option(f, "block", 0), .mask_out = f->input_count > 2 ? x[2] : NULL,
      .mask_lhs = f->input_count > 3 ? x[3] : NULL, .mask_rhs = f->input_count > 4 ? x[4] : NULL);
}

static tensor masked(tensor a, const tensor *x, int mask, form *f) {
  if (mask >= f->input_count) return a;
  dims shape = x[mask].shape;
  shape.at[shape.count - 1] = shape.at[shape.count - 2] = 1;
  tensor y = rounded(ref_broadcast(a, broadcast_shapes(a.shape, shape)));
  FOR_EACH_INDEX(index, place, y.shape) {
    dims block = index;
    for (int axis = block.count - 2; axis < block.count; axis++)
      block.at[axis] /= option(f, "block", 64);
    double factor = element_at(&x[mask], &block)->real;
    y.at[place].real = x[mask].dtype == WF_BOOL && factor == 0 ? 0 : factor * y.at[place].real;
  }
  return y;
}

static tensor block_masked_mm(const tensor *x, form *f) {
  return masked(ref_matmul(masked(x[0], x, 3, f), masked(x[1], x, 4, f)), x, 2, f);
}

// The first block stays, so that the result is not all zeros.
static void fill_mask(tensor *t, form *f) {
  for (int64_t i = 0; i < t->size; i++) t->at[i] = number(i == 0 || random_below(3));
}

#define PRODUCT .dtypes = FLOATS, .refuses = INTEGRAL | COMPLEX, .measure = NORM, .gradient = SMOOTH
#define INDICES \
  { .dtype = WF_INT32, .fill = fill_indices }
#define MASK \
  { .dtype = WF_BOOL, .fill = fill_mask }

static const row products[] = {
    {"gather_mm", .call = call_gather_mm, .reference = gather_mm, PRODUCT,
     .forms = FORMS("(3,2,9) (4,9,7) (2,3) (2,1)", "(5,1,1,19) (3,11,19) (5,2) swapped=1",
                    "(2,2,9,5) (3,1,5,4) (3) (3)", "(2,1,4,5) (3,5,3)", "(3,4,9) (3,9,11) () ()",
                    "(35) (35)", "(3,2,0) (3,0,4) (2) (2)", "(3,2,5) (3,5,4) (0) (0)",
                    "(3,2,5) (3,5,4) (2) fails=value", "(2,5) (3,5,4) (2) bad=3 fails=index",
                    "(3,2,5) (3,4,4) (3) fails=value",
                    "(61,1,1,130) (5,270,130) (61,2) swapped=1 reach=5 large",
                    "(3,1,4500) (3,4500,37) (2) (2) large", "(3,301,20) (3,20,33) (7) (7) large"),
     .inputs = {{0}, {0}, INDICES, INDICES}},
    {"segmented_mm", .call = call_segmented_mm, .reference = segmented_mm, PRODUCT,
     .forms = FORMS("(7,13) (13,9) (4,2)", "(2,9) (9,17) (2,3,2)", "(6,5) (5,7) (2)",
                    "(3,0) (0,4) (2,2)", "(3,5) (5,4) (0,2)", "(3,5) (5,4) (2,2) bad=6 fails=index",
                    "(3,5) (5,4) (2,2) bad=-6 fails=index", "(3,5) (5,4) (2,3) fails=value",
                    "(3,5) (4,4) (2,2) fails=value", "(37,1100) (1100,70) (5,2) large"),
     .inputs = {{0}, {0}, {.dtype = WF_INT32, .fill = fill_segments, .is_distinct = true}}},
    {"block_masked_mm", .call = call_masked, .reference = block_masked_mm, PRODUCT,
     .forms = FORMS("(7,9) (9,10) (2,3) (2,3) (3,3) block=4", "(2,5,4) (4,7) (3,1,2,3) block=3",
                    "(35) (35)", "(4,0) (0,9) (1,1) (1,0)", "(7,9) (9,10) (2,2) fails=value",
                    "(7,9) (8,10) fails=value", "(70,130) (130,65) (2,2) (2,3) (3,2) large"),
     .inputs = {{0}, {0}, MASK, MASK}},
    {"block_masked_mm/float masks", .call = call_masked, .reference = block_masked_mm, PRODUCT,
     .forms = FORMS("(7,9) (9,10) (2,3) (2,3) (3,3) block=4")},
};

REGISTER(products)
