// Checks a row's vjp and jvp against finite differences of its reference, taken in double.
//
// With fixed weights w on the outputs y, the first order compares vjp(w) with the gradient of
// sum(w y). The second differentiates <vjp(w y), u> for a fixed direction u, and compares that with
// the mixed differences of sum(w y^2) / 2; the square makes even a linear op's rule be
// differentiated. Few inputs are probed one element at a time, and many along random signs, where
// the error's mean square estimates its squared norm. The jvp along u is compared with the
// differences of every result along u. A complex number counts as the pair of its parts throughout.
#include <float.h>
#include <math.h>

#include "harness.h"

enum { MAX_SINGLE_PROBES = 48, RANDOM_PROBES = 6, ATTEMPTS = 20 };

// Differences in double are good to about 1e-10 at the first order and 1e-7 at the second, so these
// bounds stand in for float64's 1e-12.
static const double FIRST_STEP = 0x1p-18, FIRST_BOUND = 1e-8;
static const double SECOND_STEP = 0x1p-14, SECOND_BOUND = 1e-5;

// Six random probes overstate a norm by this factor less than once in 10^9.
static const double ESTIMATE_MARGIN = 3;

typedef struct problem {
  const test_case *test;
  form form;
  inputs x;
  int output_count;
  bool varies[MAX_INPUTS];
  int64_t variable_count;
  double term_norm;  // of the terms of the latest objective
  wf_array arrays[MAX_INPUTS];
  tensor weights[MAX_OUTPUTS], direction[MAX_INPUTS];
} problem;

// How many real numbers of `t` vary, and each of them.
static int64_t part_count(tensor t) {
  return t.dtype == WF_COMPLEX64 ? 2 * t.size : is_float(t.dtype) ? t.size : 0;
}

static double *part(tensor t, int64_t i) {
  return i < t.size ? &t.at[i].real : &t.at[i - t.size].imag;
}

static tensor random_like(tensor t, double low, double high) {
  tensor out = zeros(t.dtype, t.shape);
  for (int64_t i = 0; i < part_count(t); i++) *part(out, i) = random_between(low, high);
  return rounded(out);
}

static void draw_problem(problem *p) {
  const row *r = p->test->row;
  draw_inputs(&p->x, r, &p->form, ORDINARY);
  call_reference(r, p->x.host, p->weights, &p->form);
  for (int i = 0; i < p->output_count; i++) p->weights[i] = random_like(p->weights[i], -0.5, 1.5);
  p->variable_count = 0;
  for (int i = 0; i < p->x.count; i++) {
    p->varies[i] = !is_integral(p->x.host[i].dtype) && !p->form.is_number[i];
    p->direction[i] = random_like(p->x.host[i], -1, 1);
    if (p->varies[i]) p->variable_count += part_count(p->x.host[i]);
  }
}

// The library's side.

static void forward(const wf_array *x, wf_array *y, void *context) {
  problem *p = context;
  wf_array operands[MAX_INPUTS];
  // A C number that goes through a transform is no longer weak.
  for (int i = 0; i < p->x.count; i++) operands[i] = p->form.is_number[i] ? p->arrays[i] : x[i];
  call_row(p->test->row, operands, y, &p->form);
}

static wf_array times_by_parts(wf_array a, wf_array b) {
  if (wf_dtype_of(a) != WF_COMPLEX64) return wf_mul(a, b);
  return wf_make_complex(wf_mul(wf_real(a), wf_real(b)), wf_mul(wf_imag(a), wf_imag(b)));
}

static void pull_back(problem *p, const wf_array *x, const wf_array *scales, wf_array *gradients) {
  wf_array cotangents[MAX_OUTPUTS], y[MAX_OUTPUTS];
  for (int i = 0; i < p->output_count; i++) {
    cotangents[i] = to_array(p->weights[i]);
    if (scales) cotangents[i] = times_by_parts(cotangents[i], scales[i]);
  }
  wf_vjp(forward, p, x, p->x.count, cotangents, y, p->output_count, gradients);
}

static wf_array slope_along_direction(const wf_array *x, void *context) {
  problem *p = context;
  wf_array y[MAX_OUTPUTS], gradients[MAX_INPUTS], slope = wf_real(wf_scalar(0, p->form.dtype));
  forward(x, y, p);
  pull_back(p, x, y, gradients);
  for (int i = 0; i < p->x.count; i++) {
    if (!p->varies[i]) continue;
    wf_array direction = wf_conjugate(to_array(p->direction[i]));
    slope = wf_add(slope, wf_sum(wf_real(wf_mul(gradients[i], direction))));
  }
  return slope;
}

static bool compute_gradients(problem *p, tensor *got) {
  wf_array *x = p->arrays, gradients[MAX_INPUTS];
  wf_scope scope = wf_scope_open();
  make_arrays(&p->x, &p->form, p->test->is_lazy, x);
  if (p->test->check == VJP)
    pull_back(p, x, NULL, gradients);
  else
    wf_value_and_grad(slope_along_direction, p, x, p->x.count, gradients);
  for (int i = 0; i < p->x.count; i++) wf_escape(gradients[i]);
  wf_scope_close(&scope);
  wf_eval(gradients, p->x.count);  // reading a gradient reports its failure
  for (int i = 0; i < p->x.count; i++)
    if (p->varies[i] &&
        !read_result("a gradient", gradients[i], p->x.host[i].dtype, p->x.host[i].shape, &got[i]))
      return false;
  return true;
}

// The reference's side.

// The results at x + a probe + b direction.
static void results_near(problem *p, const tensor *probe, double a, double b, tensor *y) {
  tensor x[MAX_INPUTS];
  set_rounding(false);
  for (int i = 0; i < p->x.count; i++) {
    x[i] = rounded(p->x.host[i]);
    for (int64_t j = 0; p->varies[i] && j < part_count(x[i]); j++)
      *part(x[i], j) += a * *part(probe[i], j) + b * *part(p->direction[i], j);
  }
  call_reference(p->test->row, x, y, &p->form);
  set_rounding(true);
}

// Their weighted sum.
static long double objective(problem *p, const tensor *probe, double a, double b) {
  size_t mark = memory_mark();
  tensor y[MAX_OUTPUTS];
  results_near(p, probe, a, b, y);
  long double total = 0, squares = 0;
  for (int i = 0; i < p->output_count; i++) {
    for (int64_t j = 0; j < part_count(y[i]); j++) {
      long double value = *part(y[i], j);
      value = *part(p->weights[i], j) * (p->test->check == VJP ? value : value * value / 2);
      total += value;
      squares += value * value;
    }
  }
  free_since(mark);
  p->term_norm = sqrt((double)squares);
  return total;
}

static double difference(problem *p, const tensor *probe, double scale) {
  double h = scale * (p->test->check == VJP ? FIRST_STEP : SECOND_STEP);
  if (p->test->check == VJP)
    return (double)(objective(p, probe, h, 0) - objective(p, probe, -h, 0)) / (2 * h);
  long double above = objective(p, probe, h, h) - objective(p, probe, -h, h);
  long double below = objective(p, probe, h, -h) - objective(p, probe, -h, -h);
  return (double)(above - below) / (4 * h * h);
}

// What the reference's own rounding may add to one difference. It matters where the true slope is
// zero, or small beside the results.
static double rounding_noise(const problem *p) {
  double divisor = p->test->check == VJP ? FIRST_STEP : SECOND_STEP * SECOND_STEP;
  return 4 * DBL_EPSILON * p->term_norm / divisor;
}

// Sets `probe` to variable `which` alone, or to random signs if that is negative, and returns its
// product with `gradients`.
static double make_probe(const problem *p, int64_t which, const tensor *gradients, tensor *probe) {
  double product = 0;
  int64_t variable = 0;
  for (int i = 0; i < p->x.count; i++) {
    probe[i] = zeros(p->x.host[i].dtype, p->x.host[i].shape);
    for (int64_t j = 0; p->varies[i] && j < part_count(probe[i]); j++, variable++) {
      if (which >= 0 && variable != which) continue;
      *part(probe[i], j) = which >= 0 || random_below(2) ? 1 : -1;
      product += *part(probe[i], j) * *part(gradients[i], j);
    }
  }
  return product;
}

// Returns false if the point is too near a kink to judge, which shows as differences that change
// with their step. That is decided by the reference alone.
static bool judge(problem *p, const tensor *got) {
  bool is_single = p->variable_count <= MAX_SINGLE_PROBES;
  int64_t probe_count = is_single ? p->variable_count : RANDOM_PROBES;
  double errors = 0, slopes = 0, doubts = 0, worst = -1, worst_got = 0, worst_want = 0;
  for (int64_t k = 0; k < probe_count; k++) {
    size_t mark = memory_mark();
    tensor probe[MAX_INPUTS];
    double slope = make_probe(p, is_single ? k : -1, got, probe), want = difference(p, probe, 1);
    if (p->test->row->gradient == KINKED) doubts += pow(difference(p, probe, 0.5) - want, 2);
    errors += pow(slope - want, 2);
    slopes += want * want;
    if (!(fabs(slope - want) <= worst))
      worst = fabs(slope - want), worst_got = slope, worst_want = want;
    free_since(mark);
  }
  double finest = p->test->check == VJP ? FIRST_BOUND : SECOND_BOUND;
  double noise = rounding_noise(p) * sqrt((double)probe_count);
  if (sqrt(doubts) > finest * sqrt(slopes) + noise) return false;
  double bound = fmax(finest, norm_bound(p->form.dtype));
  for (int i = 0; i < p->output_count; i++)
    if (p->weights[i].dtype == WF_COMPLEX64) bound = fmax(bound, norm_bound(WF_COMPLEX64));
  if (!is_single) bound *= ESTIMATE_MARGIN;
  if (!(sqrt(errors) <= bound * sqrt(slopes) + noise))
    fail("the slope along %s is %.9g, not %.9g (relative norm %.3g > %g)",
         is_single ? "an element" : "random signs", worst_got, worst_want, sqrt(errors / slopes),
         bound);
  return true;
}

static bool compute_tangents(problem *p, tensor *got) {
  wf_array tangents[MAX_INPUTS], y[MAX_OUTPUTS], pushed[MAX_OUTPUTS];
  make_arrays(&p->x, &p->form, p->test->is_lazy, p->arrays);
  for (int i = 0; i < p->x.count; i++) tangents[i] = to_array(p->direction[i]);
  wf_jvp(forward, p, p->arrays, p->x.count, tangents, y, p->output_count, pushed);
  wf_eval(pushed, p->output_count);  // reading a tangent reports its failure
  for (int i = 0; i < p->output_count; i++)
    if (!read_result("a tangent", pushed[i], p->weights[i].dtype, p->weights[i].shape, &got[i]))
      return false;
  return true;
}

// As `judge`, for the jvp.
static bool judge_tangents(problem *p, const tensor *got) {
  static const double steps[] = {1, -1, 0.5, -0.5};
  tensor y[COUNT(steps)][MAX_OUTPUTS];
  for (int k = 0; k < COUNT(steps); k++)
    results_near(p, p->direction, 0, steps[k] * FIRST_STEP, y[k]);
  double errors = 0, slopes = 0, doubts = 0, values = 0, bound = FIRST_BOUND;
  for (int i = 0; i < p->output_count; i++) {
    if (is_integral(got[i].dtype)) continue;
    bound = fmax(bound, fmax(norm_bound(got[i].dtype), norm_bound(p->form.dtype)));
    for (int64_t j = 0; j < part_count(got[i]); j++) {
      if (!isfinite(*part(y[0][i], j))) continue;  // such as the mean of nothing
      double want = (*part(y[0][i], j) - *part(y[1][i], j)) / (2 * FIRST_STEP);
      doubts += pow((*part(y[2][i], j) - *part(y[3][i], j)) / FIRST_STEP - want, 2);
      errors += pow(*part(got[i], j) - want, 2);
      slopes += want * want;
      values += pow(*part(y[0][i], j), 2);
    }
  }
  double noise = 4 * DBL_EPSILON * sqrt(values) / FIRST_STEP;
  if (p->test->row->gradient == KINKED && sqrt(doubts) > FIRST_BOUND * sqrt(slopes) + noise)
    return false;
  if (!(sqrt(errors) <= bound * sqrt(slopes) + noise))
    fail("the tangents are off by a relative norm of %.3g > %g", sqrt(errors / slopes), bound);
  return true;
}

void check_gradient(const test_case *c) {
  problem p = {.test = c, .output_count = output_count_of(c->row)};
  parse_form(c->form, c->dtype, &p.form);
  choose_layouts(&p.x, &p.form, c->layout);
  for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
    tensor got[MAX_INPUTS];
    draw_problem(&p);
    if (c->check == JVP ? !compute_tangents(&p, got) || judge_tangents(&p, got)
                        : !compute_gradients(&p, got) || judge(&p, got))
      return;
  }
  fail("none of %d points is away from every kink", ATTEMPTS);
}
