// Rows for linear algebra. Vectors that are unique only up to a sign or a phase are compared
// through products that do not depend on it.
#include <complex.h>
#include <math.h>
#include <string.h>

#include "matrices.h"
#include "reference.h"

static bool lacks_lapack(wf_array a) {
  return WF_EVAL(a) == WF_DEVICE_ERROR && strstr(wf_last_error(), "cannot load LAPACK");
}

static bool can_factorise(void) {
  WF_SCOPE;
  return !lacks_lapack(wf_linalg_det(wf_ones(WF_SHAPE(1, 1), WF_FLOAT32)));
}

bool has_lapack(void) {
  WF_SCOPE;
  return !lacks_lapack(wf_linalg_eigvals(wf_ones(WF_SHAPE(1, 1), WF_FLOAT32)));
}

// Inputs: a diagonal of 1, 1.5, 2 ... and noise, so that spectra are spread and pivots are clear.

static int64_t length_at(const tensor *t, int from_end) {
  return t->shape.count >= from_end ? t->shape.at[t->shape.count - from_end] : 1;
}

static void fill_noise(tensor *t, form *f) {
  double size = 0.2 / sqrt((double)length_at(t, 1) + (double)length_at(t, 2));
  for (int64_t i = 0; i < t->size; i++) {
    t->at[i] = number(random_between(-size, size));
    if (t->dtype == WF_COMPLEX64) t->at[i].imag = random_between(-size, size);
  }
}

static void fill_dominant(tensor *t, form *f) {
  fill_noise(t, f);
  int64_t rows = length_at(t, 2), columns = length_at(t, 1);
  for (int64_t i = 0; i < t->size; i++) {
    int64_t at = i % columns;
    if (i / columns % rows != at) continue;
    t->at[i].real += 1 + 0.5 * (double)at;
    t->at[i].integer = 1 + at;
  }
}

// The same, with its rows shuffled and some negated.
static void fill_shuffled(tensor *t, form *f) {
  fill_dominant(t, f);
  int64_t rows = length_at(t, 2), columns = length_at(t, 1);
  for (int64_t i = 0; t->size && i < t->size / columns; i++) {
    element *here = &t->at[i * columns], *there = here - random_below(i % rows + 1) * columns;
    bool negates = random_below(2) && !is_integral(t->dtype);
    for (int64_t j = 0; j < columns; j++) {
      element moved = negates ? element_neg(here[j]) : here[j];
      here[j] = there[j];
      there[j] = moved;
    }
  }
}

// References work on one matrix at a time.

typedef void (*matrix_function)(const matrix *x, matrix *y, form *f);

static matrix matrix_at(const tensor *t, dims batch_index) {
  matrix m = new_matrix(length_at(t, 2), length_at(t, 1));
  batch_index.count += 2;
  FOR_EACH_ENTRY(i, j, m) {
    batch_index.at[batch_index.count - 2] = i;
    batch_index.at[batch_index.count - 1] = j;
    const element *e = element_at(t, &batch_index);
    AT(m, i, j) = e->real + (entry)I * e->imag;
  }
  return m;
}

static dims batch_of(const tensor *t) {
  dims batch = t->shape;
  batch.count -= 2;
  return batch;
}

// `results` has a word for each: its rank, then `s` for the input's dtype, `r` for the real one,
// `c` for complex64 or `u` for uint32.
static void on_matrices(matrix_function function, const char *results, const tensor *x,
                        int input_count, tensor *y, form *f) {
  dims batch = broadcast_shapes(batch_of(&x[0]), batch_of(&x[input_count - 1]));
  int count = (int)(strlen(results) + 1) / 3;
  matrix in[2], out[MAX_OUTPUTS];
  for (int i = 0; i < input_count; i++) {  // any matrices will give the results' shapes
    in[i] = new_matrix(length_at(&x[i], 2), length_at(&x[i], 1));
    FOR_EACH_ENTRY(r, c, in[i]) AT(in[i], r, c) = r == c;
  }
  function(in, out, f);
  wf_dtype same = floating(x[0].dtype), real = same == WF_COMPLEX64 ? WF_FLOAT32 : same;
  for (int i = 0; i < count; i++) {
    char rank = results[3 * i], kind = results[3 * i + 1];
    dims shape = batch;
    if (rank > '1') shape.at[shape.count++] = out[i].rows;
    if (rank > '0') shape.at[shape.count++] = out[i].columns;
    y[i] = zeros(kind == 's'   ? same
                 : kind == 'r' ? real
                 : kind == 'c' ? WF_COMPLEX64
                               : WF_UINT32,
                 shape);
  }
  FOR_EACH_INDEX(index, place, batch) {
    for (int i = 0; i < input_count; i++) in[i] = matrix_at(&x[i], index);
    function(in, out, f);
    for (int i = 0; i < count; i++) {
      for (int64_t j = 0, size = out[i].rows * out[i].columns; j < size; j++) {
        double re = (double)creall(out[i].at[j]), im = (double)cimagl(out[i].at[j]);
        y[i].at[place * size + j] = (element){re, y[i].dtype == WF_COMPLEX64 ? im : 0,
                                              y[i].dtype == WF_UINT32 ? (int64_t)re : 0};
      }
    }
  }
}

// Defines the reference `name` by what it does with the matrices `a` to give `out`.
#define REFERENCE(name, results)                                 \
  static void name##_one(const matrix *a, matrix *out, form *f); \
  static void name(const tensor *x, tensor *y, form *f) {        \
    on_matrices(name##_one, results, x, 1, y, f);                \
  }                                                              \
  static void name##_one(const matrix *a, matrix *out, form *f)

#define CALL(name) static void call_##name(const wf_array *x, wf_array *y, form *f)

static matrix single(entry value) {
  matrix m = new_matrix(1, 1);
  m.at[0] = value;
  return m;
}

static bool upper(form *f) { return option(f, "upper", 0); }
static wf_array adjoint(wf_array a) { return wf_conjugate(wf_swapaxes(a, -1, -2)); }
static wf_array gram(wf_array a) { return wf_matmul(adjoint(a), a); }
static wf_array squares(wf_array a) { return wf_real(wf_mul(a, wf_conjugate(a))); }
static wf_array scaled(wf_array a, wf_array v) { return wf_mul(a, wf_expand_dims(v, WF_AXES(-2))); }

// Systems and inverses.

static void solve_one(const matrix *a, matrix *out, form *f) {
  out[0] = solution_of(option(f, "triangular", 0) ? triangle_of(a[0], upper(f)) : a[0], a[1]);
}

static void solve(const tensor *x, tensor *y, form *f) {
  bool is_vector = x[1].shape.count == 1;
  tensor operands[] = {x[0], is_vector ? ref_reshape(x[1], DIMS(x[1].size, 1)) : x[1]};
  on_matrices(solve_one, "2s", operands, 2, y, f);
  y[0].shape.count -= is_vector;
}

CALL(solve) {
  y[0] = option(f, "triangular", 0) ? wf_linalg_solve_triangular(x[0], x[1], .upper = upper(f))
                                    : wf_linalg_solve(x[0], x[1]);
}

REFERENCE(inv, "2s") { out[0] = solution_of(*a, identity_matrix(a->rows)); }
CALL(inv) { y[0] = wf_linalg_inv(x[0]); }

REFERENCE(tri_inv, "2s") {
  out[0] = solution_of(triangle_of(*a, upper(f)), identity_matrix(a->rows));
}
CALL(tri_inv) { y[0] = wf_linalg_tri_inv(x[0], .upper = upper(f)); }

REFERENCE(pinv, "2s") {
  matrix tall = a->rows < a->columns ? adjoint_of(*a) : *a;
  out[0] = solution_of(product_of(adjoint_of(tall), tall), adjoint_of(tall));
  if (a->rows < a->columns) out[0] = adjoint_of(out[0]);
}
CALL(pinv) { y[0] = wf_linalg_pinv(x[0]); }

REFERENCE(det, "0s") { out[0] = single(determinant_of(*a)); }
CALL(det) { y[0] = wf_linalg_det(x[0]); }

REFERENCE(slogdet, "0s 0r") {
  entry value = determinant_of(*a);
  out[0] = single(value / cabsl(value));
  out[1] = single(logl(cabsl(value)));
}
CALL(slogdet) { wf_linalg_slogdet(x[0], &y[0], &y[1]); }

// Factorisations.

REFERENCE(cholesky, "2s") {
  out[0] = cholesky_of(hermitian_from(*a, upper(f)));
  if (upper(f)) out[0] = adjoint_of(out[0]);
}
CALL(cholesky) { y[0] = wf_linalg_cholesky(x[0], .upper = upper(f)); }

REFERENCE(cholesky_inv, "2s") {
  matrix l = upper(f) ? adjoint_of(triangle_of(*a, true)) : triangle_of(*a, false);
  out[0] = solution_of(product_of(l, adjoint_of(l)), identity_matrix(a->rows));
}
CALL(cholesky_inv) { y[0] = wf_linalg_cholesky_inv(x[0], .upper = upper(f)); }

REFERENCE(lu_factor, "2s 1u") { out[0] = eliminate(*a, &out[1]); }
CALL(lu_factor) { wf_linalg_lu_factor(x[0], &y[0], &y[1]); }

REFERENCE(lu, "1u 2s 2s") {
  matrix pivots, both = eliminate(*a, &pivots);
  out[0] = new_matrix(1, a->rows);
  out[1] = new_matrix(a->rows, pivots.columns);
  out[2] = new_matrix(pivots.columns, a->columns);
  for (int64_t i = 0; i < a->rows; i++) {  // follows a row through the exchanges
    entry *at = &out[0].at[i];
    *at = i;
    for (int64_t k = 0; k < pivots.columns; k++)
      *at = *at == k ? pivots.at[k] : *at == pivots.at[k] ? k : *at;
  }
  FOR_EACH_ENTRY(i, j, out[1]) AT(out[1], i, j) = i > j ? AT(both, i, j) : i == j;
  FOR_EACH_ENTRY(i, j, out[2]) AT(out[2], i, j) = i <= j ? AT(both, i, j) : 0;
}
CALL(lu) { wf_linalg_lu(x[0], &y[0], &y[1], &y[2]); }

REFERENCE(qr, "2s 2s") { gram_schmidt(*a, &out[0], &out[1]); }
CALL(qr) {
  if (wf_linalg_qr(x[0], &y[0], &y[1])) return;
  wf_array diagonal = wf_slice(wf_flatten(y[1], .from = -2), .step = WF_INTS(wf_dim(y[1], -1) + 1),
                               .axes = WF_AXES(-1));
  wf_array signs = wf_sign(wf_real(diagonal));
  y[0] = scaled(y[0], signs);
  y[1] = wf_mul(y[1], wf_expand_dims(signs, WF_AXES(-1)));
}

REFERENCE(svdvals, "1r") { out[0] = singular_values_of(*a, &out[1], &out[2]); }
CALL(svdvals) { y[0] = wf_linalg_svdvals(x[0]); }

REFERENCE(svd, "1r 2r 2r 2s") {
  matrix u, vh;
  out[0] = singular_values_of(*a, &u, &vh);
  out[1] = squared_magnitudes(u);
  out[2] = squared_magnitudes(vh);
  out[3] = product_of(u, vh);
}
CALL(svd) {
  wf_array u, vh;
  wf_linalg_svd(x[0], &u, &y[0], &vh, .reduced = true);
  y[1] = squares(u);
  y[2] = squares(vh);
  y[3] = wf_matmul(u, vh);
}

REFERENCE(full_svd, "2s 2s 2s") {
  out[0] = *a;
  out[1] = identity_matrix(a->rows);
  out[2] = identity_matrix(a->columns);
}
CALL(full_svd) {
  wf_array u, s, vh;
  wf_linalg_svd(x[0], &u, &s, &vh);
  int64_t k = wf_dim(s, -1);
  y[0] = wf_matmul(scaled(wf_narrow(u, -1, 0, k), s), wf_narrow(vh, -2, 0, k));
  y[1] = gram(u);
  y[2] = gram(vh);
}

REFERENCE(eigvalsh, "1r") { out[0] = jacobi(hermitian_from(*a, upper(f)), &out[1]); }
CALL(eigvalsh) { y[0] = wf_linalg_eigvalsh(x[0], .upper = upper(f)); }

REFERENCE(eigh, "1r 2r") {
  eigvalsh_one(a, out, f);
  out[1] = squared_magnitudes(out[1]);
}
CALL(eigh) {
  wf_linalg_eigh(x[0], &y[0], &y[1], .upper = upper(f));
  y[1] = squares(y[1]);
}

REFERENCE(rebuilt_eigh, "2s 2s") {
  out[0] = hermitian_from(*a, upper(f));
  out[1] = identity_matrix(a->rows);
}
CALL(rebuilt_eigh) {
  wf_array w, v;
  wf_linalg_eigh(x[0], &w, &v, .upper = upper(f));
  y[0] = wf_matmul(scaled(v, w), adjoint(v));
  y[1] = gram(v);
}

// A + (A V - V diag(w)), and the lengths of the vectors.
REFERENCE(eig, "2c 1c") {
  out[0] = *a;
  out[1] = new_matrix(1, a->rows);
  for (int64_t i = 0; i < a->rows; i++) out[1].at[i] = 1;
}
CALL(eig) {
  wf_array w, v;
  wf_linalg_eig(x[0], &w, &v);
  y[0] = wf_add(x[0], wf_sub(wf_matmul(x[0], v), scaled(v, w)));
  y[1] = wf_sum(wf_mul(v, wf_conjugate(v)), .axes = WF_AXES(-2));
}

// The characteristic polynomial, at 0 and at 5i.
REFERENCE(eigvals, "0c 0c") {
  matrix shifted = identity_matrix(a->rows);
  FOR_EACH_ENTRY(i, j, shifted) AT(shifted, i, j) = AT(*a, i, j) - 5 * I * AT(shifted, i, j);
  out[0] = single(determinant_of(*a));
  out[1] = single(determinant_of(shifted));
}
CALL(eigvals) {
  wf_array w = wf_linalg_eigvals(x[0]);
  y[0] = wf_prod(w, .axes = WF_AXES(-1));
  y[1] = wf_prod(wf_sub(w, wf_weak_complex(0, 5)), .axes = WF_AXES(-1));
}

// Norms through singular values: the nuclear one, unless there is an order.
REFERENCE(singular_norm, "0r") {
  matrix u, vh, s = singular_values_of(*a, &u, &vh);
  int64_t order = option(f, "order", 0);
  out[0] = single(0);
  for (int64_t i = 0; i < s.columns; i++)
    if (!order || i == (order > 0 ? 0 : s.columns - 1)) out[0].at[0] += s.at[i];
}
CALL(singular_norm) {
  int64_t order = option(f, "order", 0);
  bool moves = wf_ndim(x[0]) > 2;  // the matrices' axes need not be the last
  y[0] = wf_linalg_norm(moves ? wf_swapaxes(x[0], 0, -1) : x[0], .order = {(double)order, order},
                        .nuclear = !order, .axes = moves ? WF_AXES(-2, 0) : (wf_ints){0});
}

// The harness varies only real inputs, so complex gradients are checked through a function from
// two real parts to all the parts of the results.

static const struct {
  void (*call)(const wf_array *x, wf_array *y, form *f);
  void (*reference)(const tensor *x, tensor *y, form *f);
  int count;
} complex_ops[] = {{call_solve, solve, 1},     {call_pinv, pinv, 1},         {call_det, det, 1},
                   {call_slogdet, slogdet, 2}, {call_cholesky, cholesky, 1}, {call_qr, qr, 2},
                   {call_svd, svd, 4},         {call_eigh, eigh, 2}};

static wf_array call_in_parts(const wf_array *x, form *f) {
  int64_t op = option(f, "op", 0);
  wf_array y[4], parts[8];
  complex_ops[op].call((wf_array[]){wf_make_complex(x[0], x[1]), wf_make_complex(x[1], x[0])}, y,
                       f);
  size_t count = 0;
  for (int i = 0; i < complex_ops[op].count; i++) {
    parts[count++] = wf_flatten(wf_real(y[i]));
    parts[count++] = wf_flatten(wf_imag(y[i]));
  }
  return wf_concatenate(parts, count, 0);
}

static tensor in_parts(const tensor *x, form *f) {
  int64_t op = option(f, "op", 0);
  tensor z[2], y[4], parts[8];
  for (int i = 0; i < 2; i++) {
    z[i] = zeros(WF_COMPLEX64, x[0].shape);
    for (int64_t j = 0; j < z[i].size; j++)
      z[i].at[j] = (element){.real = x[i].at[j].real, .imag = x[1 - i].at[j].real};
  }
  complex_ops[op].reference(z, y, f);
  for (int i = 0; i < 2 * complex_ops[op].count; i++) {
    parts[i] = zeros(WF_FLOAT32, DIMS(y[i / 2].size));
    for (int64_t j = 0; j < parts[i].size; j++)
      parts[i].at[j].real = i % 2 ? y[i / 2].at[j].imag : y[i / 2].at[j].real;
  }
  return ref_concatenate(parts, 2 * complex_ops[op].count, 0);
}

#define DOMINANT \
  { .fill = fill_dominant, .is_distinct = true }
#define SHUFFLED \
  { .fill = fill_shuffled, .is_distinct = true }
#define OP(name, count)                                                                     \
  .call_many = call_##name, .reference_many = name, .output_count = count, .measure = NORM, \
  .can_run = can_factorise
#define WIDE (ONLY(WF_FLOAT32) | ONLY(WF_FLOAT64) | COMPLEX)
#define INEXACT (FLOATS | COMPLEX)
#define SQUARES "(2,4,4)", "(1,1)", "(0,0)", "(0,3,3)", "(2,3) fails=value", "(3) fails=value"
#define RECTANGLES "(2,5,3)", "(3,5)", "(3,3)", "(1,1)", "(3,0)", "(0,3,2)", "(3) fails=value"

static const row linalg[] = {
    {"linalg_solve", OP(solve, 1), .dtypes = INEXACT | ONLY(WF_INT16),
     .inputs = {SHUFFLED, {.is_tame = true}}, .gradient = SMOOTH,
     .forms =
         FORMS("(2,4,4) (2,4,3)", "(5,5) (5)", "(2,3,3) (3)", "(3,3) (2,3,2)", "(2,1,3,3) (2,3,1)",
               "(0,0) (0,2)", "(3,3) (3,0)", "(3,3) (0,3,2)", "(3,3) (4) fails=value",
               "(2,3,3) (3,3,1) fails=value", "(3,3) () fails=value", "(131,131) (131,9) large",
               "(33001,2,2) (2) large", "(701,5,5) (701,5,2) large")},
    {"linalg_solve_triangular", OP(solve, 1), .dtypes = INEXACT,
     .inputs = {DOMINANT, {.is_tame = true}}, .gradient = SMOOTH,
     .forms = FORMS("(2,4,4) (2,4,3) triangular=1", "(5,5) (5) triangular=1 upper=1",
                    "(3,3) (2,3,2) triangular=1 upper=1", "(3,2) (3) triangular=1 fails=value",
                    "(2,131,131) (131,40) triangular=1 upper=1 large")},
    {"linalg_inv", OP(inv, 1), .dtypes = INEXACT, .inputs = {SHUFFLED}, .gradient = SMOOTH,
     .forms = FORMS(SQUARES, "(9,40,40) large")},
    {"linalg_tri_inv", OP(tri_inv, 1), .dtypes = INEXACT, .inputs = {DOMINANT}, .gradient = SMOOTH,
     .forms = FORMS(SQUARES, "(5,5) upper=1")},
    {"linalg_pinv", OP(pinv, 1), .dtypes = INEXACT, .inputs = {SHUFFLED}, .gradient = SMOOTH,
     .forms = FORMS(RECTANGLES)},
    {"linalg_det", OP(det, 1), .dtypes = INEXACT | ONLY(WF_UINT8), .inputs = {SHUFFLED},
     .gradient = SMOOTH, .forms = FORMS(SQUARES)},
    {"linalg_slogdet", OP(slogdet, 2), .dtypes = INEXACT, .inputs = {SHUFFLED}, .gradient = SMOOTH,
     .forms = FORMS(SQUARES, "(2,101,101) large", "(2,259,259) large")},
    {"linalg_cholesky", OP(cholesky, 1), .dtypes = INEXACT, .inputs = {DOMINANT},
     .gradient = SMOOTH,
     .forms = FORMS(SQUARES, "(5,5) upper=1", "(131,131) large", "(701,5,5) large")},
    {"linalg_cholesky_inv", OP(cholesky_inv, 1), .dtypes = INEXACT, .inputs = {DOMINANT},
     .gradient = SMOOTH, .forms = FORMS(SQUARES, "(5,5) upper=1")},
    {"linalg_lu_factor", OP(lu_factor, 2), .dtypes = INEXACT, .inputs = {SHUFFLED},
     .forms = FORMS(RECTANGLES, "(131,70) large")},
    {"linalg_lu", OP(lu, 3), .dtypes = INEXACT, .inputs = {SHUFFLED}, .forms = FORMS(RECTANGLES)},
    {"linalg_qr", OP(qr, 2), .dtypes = INEXACT, .inputs = {SHUFFLED}, .gradient = SMOOTH,
     .forms = FORMS(RECTANGLES, "(150,70) large", "(3,40,150) large")},
    {"linalg_svdvals", OP(svdvals, 1), .dtypes = INEXACT, .inputs = {SHUFFLED}, .gradient = SMOOTH,
     .forms = FORMS(RECTANGLES)},
    {"linalg_svd", OP(svd, 4), .dtypes = WIDE, .inputs = {SHUFFLED}, .gradient = SMOOTH,
     .forms = FORMS(RECTANGLES)},
    {"linalg_svd/full", OP(full_svd, 3), .dtypes = INEXACT, .inputs = {SHUFFLED},
     .forms = FORMS(RECTANGLES, "(2,0,3)", "(131,101) large", "(2,35,131) large")},
    {"linalg_eigvalsh", OP(eigvalsh, 1), .dtypes = INEXACT, .inputs = {DOMINANT},
     .gradient = SMOOTH, .forms = FORMS(SQUARES, "(3,3) upper=1")},
    {"linalg_eigh", OP(eigh, 2), .dtypes = WIDE, .inputs = {DOMINANT}, .gradient = SMOOTH,
     .forms = FORMS(SQUARES, "(3,3) upper=1")},
    {"linalg_eigh/rebuilt", OP(rebuilt_eigh, 2), .dtypes = INEXACT, .inputs = {{.is_tame = true}},
     .forms = FORMS("(2,7,7)", "(7,7) upper=1", "(131,131) large")},
    {"linalg_svd/many", .call_many = call_full_svd, .reference_many = full_svd, .output_count = 3,
     .measure = NORM, .can_run = has_lapack, .dtypes = WIDE, .inputs = {SHUFFLED},
     .forms = FORMS("(19,2,3)", "(301,6,4) large")},
    {"linalg_eig", .call_many = call_eig, .reference_many = eig, .output_count = 2, .measure = NORM,
     .can_run = has_lapack, .dtypes = INEXACT, .inputs = {SHUFFLED},
     .forms = FORMS(SQUARES, "(101,101) large", "(301,5,5) large")},
    {"linalg_eigvals", .call_many = call_eigvals, .reference_many = eigvals, .output_count = 2,
     .measure = NORM, .can_run = has_lapack, .dtypes = INEXACT, .inputs = {SHUFFLED},
     .forms = FORMS(SQUARES)},
    {"linalg_norm/singular values", OP(singular_norm, 1), .dtypes = INEXACT, .inputs = {SHUFFLED},
     .gradient = SMOOTH,
     .forms = FORMS("(2,4,3)", "(3,4) order=2", "(2,3,3) order=-2", "(3,0)", "(3,0) order=2",
                    "(3) fails=value")},
    {"linalg_solve/complex gradients", .call = call_in_parts, .reference = in_parts,
     .can_run = can_factorise, .dtypes = ONLY(WF_FLOAT32), .measure = NORM, .gradient = SMOOTH,
     .inputs = {DOMINANT, {.fill = fill_noise}},
     .forms = FORMS("(3,3) (3,3) op=0", "(3,3) (3,3) op=0 triangular=1", "(4,2) (4,2) op=1",
                    "(3,3) (3,3) op=2", "(3,3) (3,3) op=3", "(3,3) (3,3) op=4", "(4,3) (4,3) op=5",
                    "(2,3) (2,3) op=5", "(4,3) (4,3) op=6", "(2,3) (2,3) op=6",
                    "(3,3) (3,3) op=7 upper=1")},
};

REGISTER(linalg)
