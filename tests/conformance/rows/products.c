// Rows for einsum, the named products and the Hadamard transform.
#include <math.h>
#include <string.h>

#include "reference.h"

// Each equation beside the same in full: a letter for every axis, and a result.
static const struct {
  const char *given, *in_full;
} equations[] = {
    {"bij,bjk->bik", "bij,bjk->bik"},
    {"kj , jA", "kj,jA->Ak"},
    {"...ij,...jk", "abij,bjk->abik"},
    {"i...i->...i", "iabi->abi"},
    {"ii", "ii->"},
    {"iji,jkk->ki", "iji,jkk->ki"},
    {"ab,cd,bc,d->a", "ab,cd,bc,d->a"},
    {"bi,bi,bj->jb", "bi,bi,bj->jb"},
    {",i,j", ",i,j->ij"},
    {"bi,bi->b", "bi,bi->b"},
    {"abcd,dbe->eac", "abcd,dbe->eac"},
    {"iii->i", "iii->i"},
    {"ij,k->i", "ij,k->i"},
    {"ji", "ji->ij"},
    {"ij,jk->ki", "ij,jk->ki"},
    {"ijk,jkl->il", "ijk,jkl->il"},
    {"ijk,klj->il", "ijk,klj->il"},
    {"ijk,lk->ijl", "ijk,lk->ijl"},
    {"i,j->ij", "i,j->ij"},
    {",i->i", ",i->i"},
};

// Adds up one product for each setting of all the letters.
static tensor sum_of_products(const char *equation, const tensor *x, int count) {
  const char *terms[MAX_INPUTS], *result = strchr(equation, '>') + 1;
  int slots[128] = {0};
  dims lengths = {.count = 1, .at = {1}}, shape = {0};
  bool sums = false;
  for (int i = 0; i < count; equation += x[i++].shape.count + 1) {
    terms[i] = equation;
    for (int axis = 0; axis < x[i].shape.count; axis++) {
      int *slot = &slots[(int)equation[axis]];
      if (!*slot) lengths.at[ *slot = lengths.count++] = 1;
      if (x[i].shape.at[axis] != 1) lengths.at[*slot] = x[i].shape.at[axis];
      sums |= !strchr(result, equation[axis]);
    }
  }
  for (const char *c = result; *c; c++) shape.at[shape.count++] = lengths.at[slots[(int)*c]];
  tensor out = zeros(sums ? dtype_of_sum(x->dtype) : x->dtype, shape);
  FOR_EACH_INDEX(setting, place, lengths) {
    element product = number(1);
    for (int i = 0; i < count; i++) {
      dims index = x[i].shape;
      for (int a = 0; a < index.count; a++) index.at[a] = setting.at[slots[(int)terms[i][a]]];
      product = scalar_mul(product, *element_at(&x[i], &index), x->dtype);
    }
    for (int a = 0; a < shape.count; a++) shape.at[a] = setting.at[slots[(int)result[a]]];
    *element_at(&out, &shape) = element_add(*element_at(&out, &shape), product);
  }
  return out;
}

static wf_array call_einsum(const wf_array *x, form *f) {
  return wf_einsum(equations[option(f, "equation", 0)].given, x, f->input_count);
}

static tensor einsum(const tensor *x, form *f) {
  return sum_of_products(equations[option(f, "equation", 0)].in_full, x, f->input_count);
}

static wf_optional_int optional(form *f, const char *name) {
  return (wf_optional_int){option(f, name, 0), option_list(f, name).items != NULL};
}

static wf_array call_tensordot(const wf_array *x, form *f) {
  return wf_tensordot(x[0], x[1], .count = optional(f, "count"), .a_axes = option_list(f, "a"),
                      .b_axes = option_list(f, "b"));
}

static wf_array call_inner(const wf_array *x, form *f) { return wf_inner(x[0], x[1]); }
static wf_array call_outer(const wf_array *x, form *f) { return wf_outer(x[0], x[1]); }
static wf_array call_kron(const wf_array *x, form *f) { return wf_kron(x[0], x[1]); }

static tensor outer(const tensor *x, form *f) {
  return mapped(&(scalar_reference){.generic = scalar_mul}, ref_reshape(x[0], DIMS(x[0].size, 1)),
                ref_reshape(x[1], DIMS(x[1].size)));
}

static int64_t length_along(const tensor *t, int axis, int rank) {
  return axis < rank - t->shape.count ? 1 : t->shape.at[axis - rank + t->shape.count];
}

static tensor kron(const tensor *x, form *f) {
  dims shape = x[x[1].shape.count > x[0].shape.count].shape;
  int rank = shape.count;
  for (int i = 0; i < rank; i++)
    shape.at[i] = length_along(x, i, rank) * length_along(x + 1, i, rank);
  tensor out = zeros(x->dtype, shape);
  FOR_EACH_INDEX(index, place, shape) {
    dims block = index, within = index;
    for (int i = 0; i < rank; i++) {
      block.at[i] /= length_along(x + 1, i, rank);
      within.at[i] %= length_along(x + 1, i, rank);
    }
    out.at[place] = scalar_mul(*element_at(x, &block), *element_at(x + 1, &within), x->dtype);
  }
  return out;
}

static wf_array call_vecdot(const wf_array *x, form *f) {
  return wf_vecdot(x[0], x[1], .axis = optional(f, "axis"));
}

static tensor vecdot(const tensor *x, form *f) {
  tensor operands[] = {ref_broadcast(x[0], x->shape), x[1]};
  for (int64_t i = 0; i < x->size; i++) operands[0].at[i].imag *= -1;
  return sum_of_products(option(f, "axis", -1) == 0 ? "ia,ib->ab" : "ai,i->a", operands, 2);
}

static tensor broadcast_vecdot(const tensor *x, form *f) {
  tensor out = vecdot(x, f);
  return ref_reshape(out, DIMS(out.size));
}

static wf_optional_float optional_float(form *f, const char *name) {
  return (wf_optional_float){(double)option(f, name, 0), optional(f, name).is_set};
}

static wf_array call_addmm(const wf_array *x, form *f) {
  return wf_addmm(x[0], x[1], x[2], .alpha = optional_float(f, "alpha"),
                  .beta = optional_float(f, "beta"));
}

static tensor addmm(const tensor *x, form *f) {
  tensor out = ref_matmul(x[1], x[2]);
  element alpha = number((double)option(f, "alpha", 1)),
          beta = number((double)option(f, "beta", 1));
  FOR_EACH_INDEX(index, place, out.shape) {
    element added = beta.real == 0 ? beta : scalar_mul(beta, *element_at(x, &index), out.dtype);
    out.at[place] = element_add(scalar_mul(alpha, out.at[place], out.dtype), added);
  }
  return out;
}

static wf_array call_hadamard(const wf_array *x, form *f) {
  return wf_hadamard_transform(x[0], .scale = optional_float(f, "scale"));
}

// Sylvester's butterflies.
static tensor hadamard(const tensor *x, form *f) {
  tensor out = is_integral(x->dtype) ? ref_astype(x[0], WF_FLOAT32) : ref_broadcast(x[0], x->shape);
  int64_t length = x->shape.at[x->shape.count - 1];
  for (int64_t half = 1; half < length; half *= 2) {
    for (int64_t i = 0; i < out.size; i++) {
      if (i & half) continue;
      element a = out.at[i], b = out.at[i + half];
      out.at[i] = element_add(a, b);
      out.at[i + half] = element_add(a, element_neg(b));
    }
  }
  wf_optional_float given = optional_float(f, "scale");
  element scale = {.real = given.is_set ? given.value : 1 / sqrt((double)length)};
  for (int64_t i = 0; i < out.size; i++) out.at[i] = scalar_mul(out.at[i], scale, out.dtype);
  return out;
}

#define PRODUCT .dtypes = ALL_DTYPES, .measure = NORM, .gradient = SMOOTH
// Summing before multiplying changes where an infinity meets a zero.
#define FINITE \
  { -2, 2, .is_tame = true }

static const row products[] = {
    {"einsum", .call = call_einsum, .reference = einsum, PRODUCT,
     .forms = FORMS("(2,5,3) (2,3,4) equation=0", "(4,3) (3,2) equation=1",
                    "(2,1,3,2) (3,2,2) equation=2", "(3,2,1,3) equation=3", "(4,4) equation=4",
                    "(3,2,3) (2,2,2) equation=5", "(5,7) (5,7) equation=9",
                    "(2,3,2,2) (2,3,3) equation=10", "(3,3,3) equation=11", "(2,3) equation=13",
                    "(3,0) (0,2) equation=14", "(0,2) (2,3) equation=14",
                    "(2,3) (4,2) equation=14 fails=value", "(3,1) equation=4 fails=value",
                    "(3) equation=4 fails=value", "(3,3) equation=14 fails=value",
                    "(3,65,70) (3,70,33) equation=0 large")},
    {"einsum/in steps", .call = call_einsum, .reference = einsum, PRODUCT,
     .inputs = {FINITE, FINITE, FINITE, FINITE},
     .forms = FORMS("(4,3) (2,3) (3,2) (3) equation=6", "(3,4) (3,4) (1,2) equation=7",
                    "() (3) (2) equation=8", "(3,4) (5) equation=12", "(3,1) (4,2) equation=14")},
    {"tensordot", .call = call_tensordot, .reference = einsum, PRODUCT,
     .forms = FORMS("(5,3,2) (2,4,3) a=(1,-1) b=(2,0) equation=16", "(2,3,2) (3,2,4) equation=15",
                    "(3) (4) count=0 equation=18", "(2,0,2) (0,2,3) equation=15",
                    "(2,1) (3,2) count=1 fails=value", "(2) (2) fails=value",
                    "(2) (2) a=(0) fails=value")},
    {"inner", .call = call_inner, .reference = einsum, PRODUCT,
     .forms = FORMS("(2,3,5) (4,5) equation=17", "() (3) equation=19", "(2) (3) fails=value")},
    {"outer", .call = call_outer, .reference = outer, PRODUCT,
     .forms = FORMS("(2,3) (7)", "() ()", "(0) (3)")},
    {"kron", .call = call_kron, .reference = kron, PRODUCT,
     .forms = FORMS("(2,3) (3,2)", "(3) (2,1,2)", "() ()", "(0,2) (2)")},
    {"vecdot", .call = call_vecdot, .reference = broadcast_vecdot, PRODUCT,
     .forms = FORMS("(5,9) (9)", "(4,3) (4,1) axis=0", "(2,0) (0)", "(2,3) (1) fails=value",
                    "() () fails=value")},
    {"addmm", .call = call_addmm, .reference = addmm, .dtypes = FLOATS | COMPLEX,
     .refuses = INTEGRAL, .measure = NORM, .gradient = SMOOTH,
     .forms = FORMS("(7) (5,3) (3,7) alpha=3 beta=2", "(2,3,4) (2,3,2) (2,4)",
                    "(3,2) (3,4) (4,2) beta=0", "() (3) (3)", "(2,3) (2,0) (0,3)",
                    "(2,2,2) (2,3) (3,2) fails=value")},
    {"hadamard_transform", .call = call_hadamard, .reference = hadamard, PRODUCT,
     .inputs = {{-2, 2}},
     .forms = FORMS("(3,16)", "(128) scale=2", "(2,1)", "(0,8)", "(6) fails=value",
                    "(36) fails=value", "() fails=value", "(0) fails=value", "(5,4096) large")},
};

REGISTER(products)
