// Linear algebra where it fails, and at the points that random matrices never meet.
#include <sys/wait.h>
#include <unistd.h>

#include "testing.h"

#define SQUARES(side, ...) wf_reshape(FLOATS(__VA_ARGS__), WF_SHAPE(-1, side, side))

#define assert_near(a, ...) \
  assert_true(wf_item(wf_max(wf_abs(wf_sub(wf_flatten(a), FLOATS(__VA_ARGS__))))) < 1e-5)

static void need_lapack(void) {
  if (WF_EVAL(wf_linalg_eigvals(SQUARES(1, 1))) != WF_DEVICE_ERROR) return;
  assert_non_null(strstr(wf_last_error(), "install libopenblas"));
  skip();
}

static wf_array call_summed(const wf_array *x, void *op) {
  return wf_sum(wf_real((*(wf_array(**)(wf_array))op)(x[0])));
}

static wf_array gradient_of(wf_array (*op)(wf_array), wf_array a) {
  wf_array gradient;
  wf_value_and_grad(call_summed, (void *)&op, &a, 1, &gradient);
  return gradient;
}

TEST(a_singular_matrix_is_an_error_that_names_its_place) {
  need_lapack();
  for (int run = 0; run < 3; run++) {
    wf_array a = SQUARES(2, 1, 0, 0, 1, 1, 2, 2, 4), other = wf_add(a, 1);
    wf_array inverse = wf_linalg_inv(a);
    assert_fails(WF_EVAL(inverse, other), WF_LINALG_ERROR, "matrix 1 is singular");
    assert_values(other, 2, 1, 1, 2, 2, 3, 3, 5);
    assert_fails(WF_EVAL(wf_linalg_solve(a, FLOATS(1, 1))), WF_LINALG_ERROR, "singular");
    assert_fails(WF_EVAL(wf_linalg_tri_inv(SQUARES(2, 1, 2, 3, 0))), WF_LINALG_ERROR, "singular");
    assert_values(wf_linalg_inv(SQUARES(2, 0, 2, 4, 0)), 0, 0.25, 0.5, 0);
  }
}

TEST(a_singular_matrix_has_a_determinant_and_factors) {
  need_lapack();
  wf_array a = SQUARES(2, 1, 2, 2, 4), first, second;
  assert_values(wf_linalg_det(a), 0);
  assert_ok(wf_linalg_slogdet(a, &first, &second));
  assert_values(first, 0);
  assert_values(second, -INFINITY);
  assert_ok(wf_linalg_lu_factor(a, &first, &second));
  assert_values(first, 2, 4, 0.5, 0);
  assert_values(second, 1, 1);
  wf_array large = wf_ones(WF_SHAPE(150, 150), WF_FLOAT32);
  assert_values(wf_linalg_det(large), 0);
  assert_fails(WF_EVAL(wf_linalg_inv(large)), WF_LINALG_ERROR, "singular");
}

TEST(the_gradient_of_a_zero_determinant_is_the_cofactors) {
  need_lapack();
  assert_near(gradient_of(wf_linalg_det, SQUARES(2, 1, 2, 2, 4, 0, 0, 0, 0, 0, 3, 0, 0)), 4, -2, -2,
              1, 0, 0, 0, 0, 0, 0, -3, 0);
}

TEST(cholesky_refuses_a_matrix_that_is_not_positive_definite) {
  need_lapack();
  assert_fails(WF_EVAL(wf_linalg_cholesky(SQUARES(2, 1, 0, 0, 1, 1, 2, 2, 1))), WF_LINALG_ERROR,
               "matrix 1 is not positive definite");
  assert_fails(WF_EVAL(wf_linalg_cholesky(SQUARES(1, -1))), WF_LINALG_ERROR, "positive definite");
}

TEST(the_other_triangle_may_hold_nan) {
  need_lapack();
  wf_array a = SQUARES(2, 4, NAN, 2, 2);
  assert_values(wf_linalg_cholesky(a), 2, 0, 1, 1);
  assert_values(wf_linalg_tri_inv(a), 0.25, 0, -0.25, 0.5);
  assert_near(wf_linalg_eigvalsh(a), 3 - sqrtf(5), 3 + sqrtf(5));
}

TEST(elements_that_are_not_finite_spread_or_are_refused) {
  need_lapack();
  const double values[] = {NAN, INFINITY};
  const wf_dtype dtypes[] = {WF_FLOAT32, WF_COMPLEX64};
  for (int i = 0; i < 8; i++) {
    int64_t side = i < 4 ? 3 : 150;
    wf_array a = wf_full(WF_SHAPE(2, side, side), values[i % 2], dtypes[i / 2 % 2]), r;
    assert_fails(WF_EVAL(wf_linalg_svdvals(a)), WF_LINALG_ERROR, "not finite");
    assert_fails(WF_EVAL(wf_linalg_eigvals(a)), WF_LINALG_ERROR, "not finite");
    assert_fails(WF_EVAL(wf_linalg_eigvalsh(a)), WF_LINALG_ERROR, "not finite");
    assert_fails(WF_EVAL(wf_linalg_cholesky(a)), WF_LINALG_ERROR, "not finite");
    assert_ok(wf_linalg_qr(a, NULL, &r));
    assert_values(wf_any(wf_isnan(r)), 1);
    assert_values(wf_all(wf_isfinite(wf_linalg_det(a))), 0);
    assert_values(wf_any(wf_isnan(wf_linalg_inv(a))), 1);
  }
}

static wf_array pinv(wf_array a) { return wf_linalg_pinv(a); }
static wf_array norm(wf_array a) { return wf_linalg_norm(a); }
static wf_array nuclear(wf_array a) {
  return wf_linalg_norm(a, .nuclear = true, .axes = WF_AXES(1, 2));
}

TEST(the_pseudo_inverse_drops_small_singular_values) {
  need_lapack();
  assert_near(pinv(SQUARES(2, 1, 2, 2, 4, 0, 0, 0, 0)), 0.04F, 0.08F, 0.08F, 0.16F, 0, 0, 0, 0);
  assert_near(wf_linalg_pinv(SQUARES(2, 4, 0, 0, 1), .tolerance = WF_FLOAT(0.5)), 0.25, 0, 0, 0);
  assert_fails(wf_check(wf_linalg_pinv(SQUARES(1, 1), .tolerance = WF_FLOAT(-1))), WF_VALUE_ERROR,
               "[pinv]");
}

TEST(gradients_are_finite_at_zero_and_at_repeated_singular_values) {
  need_lapack();
  assert_values(gradient_of(norm, FLOATS(0, 0)), 0, 0);
  assert_near(gradient_of(nuclear, SQUARES(2, 1, 0, 0, 1)), 1, 0, 0, 1);
  assert_near(gradient_of(pinv, SQUARES(2, 1, 0, 0, 1)), -1, -1, -1, -1);
}

static wf_array full_u(wf_array a) {
  wf_array u;
  wf_linalg_svd(a, &u, NULL, NULL);
  return u;
}

static wf_array lu_factors(wf_array a) {
  wf_array factors;
  wf_linalg_lu_factor(a, &factors, NULL);
  return factors;
}

static wf_array spectral_norm(wf_array a) {
  return wf_linalg_norm(wf_squeeze(a), .order = WF_FLOAT(2));
}
static wf_array nuclear_norm(wf_array a) { return wf_linalg_norm(wf_squeeze(a), .nuclear = true); }

TEST(the_norms_of_a_zero_matrix_have_a_gradient_of_zero) {
  need_lapack();
  assert_values(gradient_of(spectral_norm, SQUARES(2, 0, 0, 0, 0)), 0, 0, 0, 0);
  assert_values(gradient_of(nuclear_norm, SQUARES(2, 0, 0, 0, 0)), 0, 0, 0, 0);
}

TEST(a_missing_gradient_is_an_error) {
  wf_array a = SQUARES(2, 1, 2, 3, 4), tall = wf_ones(WF_SHAPE(3, 2), WF_FLOAT32);
  assert_fails(wf_check(gradient_of(wf_linalg_eigvals, a)), WF_UNSUPPORTED_ERROR, "eig");
  assert_fails(wf_check(gradient_of(lu_factors, a)), WF_UNSUPPORTED_ERROR, "lu");
  assert_fails(wf_check(gradient_of(full_u, tall)), WF_UNSUPPORTED_ERROR, "reduced");
}

TEST(a_failure_reaches_every_result) {
  wf_array q, r;
  assert_fails(wf_linalg_qr(FLOATS(1), &q, &r), WF_VALUE_ERROR, "[qr] shape (1)");
  assert_true(wf_failed(q) && wf_failed(r));
  assert_int_not_equal(wf_linalg_qr(NULL, &q, &r), WF_OK);
  assert_fails(wf_check(wf_linalg_inv(wf_sum(FLOATS(1), .axes = WF_AXES(3)))), WF_VALUE_ERROR,
               "[sum]");
}

// Large enough for OpenBLAS to use its threads.
static bool inverts_on_the_cpu(void) {
  wf_array a = wf_add(wf_one_hot(wf_arange(0, 300, 1, WF_INT32), 300, WF_FLOAT32), 1.0 / 300);
  return fabs(wf_item(wf_sum(wf_linalg_inv(a))) - 150) < 0.01;
}

TEST(a_child_of_fork_factorises) {
  need_lapack();
  if (wf_default_stream().device.kind != WF_CPU) skip();
  assert_true(inverts_on_the_cpu());
  pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(!inverts_on_the_cpu());
  }
  int status;
  assert_int_equal(waitpid(child, &status, 0), child);
  assert_int_equal(status, 0);
  assert_true(inverts_on_the_cpu());
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_singular_matrix_is_an_error_that_names_its_place),
      cmocka_unit_test(a_singular_matrix_has_a_determinant_and_factors),
      cmocka_unit_test(the_gradient_of_a_zero_determinant_is_the_cofactors),
      cmocka_unit_test(cholesky_refuses_a_matrix_that_is_not_positive_definite),
      cmocka_unit_test(the_other_triangle_may_hold_nan),
      cmocka_unit_test(elements_that_are_not_finite_spread_or_are_refused),
      cmocka_unit_test(the_pseudo_inverse_drops_small_singular_values),
      cmocka_unit_test(gradients_are_finite_at_zero_and_at_repeated_singular_values),
      cmocka_unit_test(the_norms_of_a_zero_matrix_have_a_gradient_of_zero),
      cmocka_unit_test(a_missing_gradient_is_an_error),
      cmocka_unit_test(a_failure_reaches_every_result),
      cmocka_unit_test(a_child_of_fork_factorises),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
