// The LU primitive, and what follows from it: linear systems, inverses and determinants.
#include "base/util.h"
#include "ops/linalg.h"

static wf_status infer_lu(const wf_call *call, wf_type *results) {
  return wf_infer_factors(WF_KERNEL_LU, "lu", call, results);
}

const wf_primitive wf_lu_primitive = {.name = "lu",
                                      .role = WF_ROLE_KERNEL,
                                      .kernel = WF_KERNEL_LU,
                                      .dense = true,
                                      .batches = true,
                                      .infer = infer_lu};

// A matrix with its factorisation, as core/kernels/linalg.h describes it.
typedef struct factored {
  wf_array matrix, factors, pivots, order;
} factored;

static factored factor(wf_array a) {
  wf_array results[3];
  wf_factorise(&wf_lu_primitive, a, false, results, 3);
  return (factored){a, results[0], results[1], results[2]};
}

// The same, for results whose gradients have a closed form.
static factored factor_untraced(wf_array a) {
  factored lu = factor(wf_stop_gradient(a));
  lu.matrix = a;
  return lu;
}

static wf_array places(wf_array like) {
  WF_PROPAGATE(like);
  return wf_astype(wf_iota(wf_dim(like, -1), WF_INT32), WF_UINT32);
}

static wf_array inverse_permutation(wf_array order) {
  return wf_put_along_axis(wf_zeros_like(order), order, places(order), -1);
}

wf_status wf_linalg_lu_factor(wf_array a, wf_array *factors, wf_array *pivots) {
  wf_scope scope = wf_scope_open();
  wf_status status = wf_check_matrices("lu_factor", a);
  factored lu = status ? (factored){0} : factor(wf_as_wide_float(a));
  return wf_give_matrices(&scope, status, a, (wf_array[]){lu.factors, lu.pivots},
                          (wf_array *[]){factors, pivots}, 2);
}

wf_status wf_linalg_lu(wf_array a, wf_array *rows, wf_array *l, wf_array *u) {
  wf_scope scope = wf_scope_open();
  wf_array results[3];
  wf_status status = wf_check_matrices("lu", a);
  if (!status) {
    factored lu = factor(wf_as_wide_float(a));
    int64_t least = wf_min64(wf_dim(a, -1), wf_dim(a, -2));
    wf_array left = wf_narrow(lu.factors, -1, 0, least);
    results[0] = least ? inverse_permutation(lu.order)
                       : wf_full(wf_shape(lu.order), places(lu.order), WF_UINT32);
    results[1] = wf_where(wf_diagonal_offsets(left), wf_triangle(left, false), 1);
    results[2] = wf_triangle(wf_narrow(lu.factors, -2, 0, least), true);
  }
  return wf_give_matrices(&scope, status, a, results, (wf_array *[]){rows, l, u}, 3);
}

// Linear systems.

static wf_array permute_rows(wf_array a, wf_array order) {
  return wf_take_along_axis(a, wf_as_column(order), -2);
}

// X with A X = B or, if `adjoint`, with A' X = B.
static wf_array solve_factored(factored lu, wf_array b, int32_t adjoint) {
  wf_array x = wf_stop_gradient(b);
  wf_array factors = wf_contiguous(adjoint ? wf_adjoint(lu.factors) : lu.factors);
  if (!adjoint) x = permute_rows(x, lu.order);
  x = wf_substitute(factors, x, (wf_triangular_attributes){.unit_diagonal = !adjoint});
  x = wf_substitute(factors, x, (wf_triangular_attributes){.upper = 1, .unit_diagonal = adjoint});
  if (adjoint) x = permute_rows(x, inverse_permutation(lu.order));
  const wf_array inputs[] = {x, lu.matrix, b, lu.factors, lu.order};
  return wf_apply(&wf_solution_primitive, &adjoint, sizeof adjoint, inputs, WF_COUNT_OF(inputs));
}

static wf_status infer_solution(const wf_call *call, wf_type *result) {
  return wf_infer_closed_form("solve", call, 5, sizeof(int32_t), result);
}

// dB = A'^-1 dX from the same factors, and dA = -dB X'.
static void solution_vjp(wf_array x, const wf_array *cotangents, const bool *wanted,
                         wf_array *gradients) {
  bool adjoint = *(const int32_t *)x->attributes;
  factored lu = {.matrix = x->inputs[1], .factors = x->inputs[3], .order = x->inputs[4]};
  wf_array db = gradients[2] = solve_factored(lu, cotangents[0], !adjoint);
  if (!wanted[1]) return;
  gradients[1] = wf_neg(adjoint ? wf_matmul(x, wf_adjoint(db)) : wf_matmul(db, wf_adjoint(x)));
}

const wf_primitive wf_solution_primitive = {.name = "solution",
                                            .role = WF_ROLE_VIEW,
                                            .batches = true,
                                            .infer = infer_solution,
                                            .index_map = wf_same_places,
                                            .vjp_all = solution_vjp};

static wf_array solve(wf_array a, wf_array b, bool upper) {
  (void)upper;
  return solve_factored(factor_untraced(a), b, false);
}

wf_array wf_linalg_solve(wf_array a, wf_array b) {
  return wf_solve_system("solve", a, b, false, solve);
}

wf_array wf_linalg_inv(wf_array a) {
  if (wf_check_square("inv", a)) return wf_last_error_array();
  WF_SCOPE;
  return wf_escape(wf_linalg_solve(a, wf_identity_for(a)));
}

// Determinants.

typedef enum determinant_part { WHOLE, SIGN, LOG_MAGNITUDE } determinant_part;

static wf_array determinant(factored lu, int32_t part) {
  WF_PROPAGATE(lu.factors);
  wf_array diagonal = wf_slice(wf_flatten(wf_transposed(lu.factors), .from = -2),
                               .step = WF_INTS(wf_dim(lu.factors, -1) + 1), .axes = WF_AXES(-1));
  // Each exchange of rows changes the sign.
  diagonal = wf_where(wf_equal(lu.pivots, places(lu.pivots)), diagonal, wf_neg(diagonal));
  wf_array value = part == LOG_MAGNITUDE
                       ? wf_sum(wf_log(wf_abs(diagonal)), .axes = WF_AXES(-1))
                       : wf_prod(part == SIGN ? wf_sign(diagonal) : diagonal, .axes = WF_AXES(-1));
  const wf_array inputs[] = {value, lu.matrix, lu.factors, lu.pivots, lu.order};
  return wf_apply(&wf_determinant_primitive, &part, sizeof part, inputs, WF_COUNT_OF(inputs));
}

static wf_status infer_determinant(const wf_call *call, wf_type *result) {
  return wf_infer_closed_form("det", call, 5, sizeof(int32_t), result);
}

// det(A) A^-1 is a polynomial in the factors, so moving a zero pivot by a rounding error moves it
// no more than that, and lets it be computed for a singular matrix.
static wf_array without_zero_pivots(wf_array factors) {
  wf_array scale =
      wf_max(wf_abs(wf_triangle(factors, true)), .axes = WF_AXES(-2, -1), .keepdims = true);
  wf_array nudge = wf_mul(wf_where(scale, scale, 1), wf_epsilon_of(factors->dtype));
  return wf_where(wf_logical_or(wf_diagonal_offsets(factors), wf_not_equal(factors, 0)), factors,
                  nudge);
}

// d log det(A) = trace(A^-1 dA), whose real part moves the magnitude and whose imaginary the sign.
static wf_array determinant_vjp(wf_array node, wf_array cotangent, int input) {
  int32_t part = *(const int32_t *)node->attributes;
  factored lu = {node->inputs[1], node->inputs[2], node->inputs[3], node->inputs[4]};
  if (input != 1 || lu.matrix->size == 0) return NULL;
  if (part == SIGN && node->dtype != WF_COMPLEX64) return NULL;
  wf_array weight = cotangent;
  if (part == WHOLE) {
    lu.factors = without_zero_pivots(lu.factors);
    weight = wf_mul(cotangent, wf_conjugate(determinant(lu, WHOLE)));
  } else if (part == SIGN) {
    wf_array turn = wf_imag(wf_mul(cotangent, wf_conjugate(node)));
    weight = wf_make_complex(wf_zeros_like(turn), turn);
  }
  wf_array inverse = solve_factored(lu, wf_identity_for(lu.matrix), true);
  return wf_mul(wf_expand_dims(weight, WF_AXES(-2, -1)), inverse);
}

const wf_primitive wf_determinant_primitive = {.name = "determinant",
                                               .role = WF_ROLE_VIEW,
                                               .batches = true,
                                               .infer = infer_determinant,
                                               .index_map = wf_same_places,
                                               .vjp = determinant_vjp};

wf_array wf_linalg_det(wf_array a) {
  if (wf_check_square("det", a)) return wf_last_error_array();
  WF_SCOPE;
  wf_array value = determinant(factor_untraced(wf_as_wide_float(a)), WHOLE);
  return wf_escape(wf_matrix_result(value, a->dtype));
}

wf_status wf_linalg_slogdet(wf_array a, wf_array *sign, wf_array *log_magnitude) {
  wf_scope scope = wf_scope_open();
  wf_array results[2];
  wf_status status = wf_check_square("slogdet", a);
  if (!status) {
    factored lu = factor_untraced(wf_as_wide_float(a));
    results[0] = determinant(lu, SIGN);
    results[1] = determinant(lu, LOG_MAGNITUDE);
  }
  return wf_give_matrices(&scope, status, a, results, (wf_array *[]){sign, log_magnitude}, 2);
}
