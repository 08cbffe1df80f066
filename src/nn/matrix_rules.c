// The optimizers that treat a parameter as a matrix: Adafactor and Muon.
#include <math.h>
#include <weft/weft.h>

#include "nn/options.h"
#include "nn/rule.h"

static wf_array root_mean_square(wf_array a) { return wf_sqrt(wf_mean(wf_square(a))); }

static wf_array mean_along(wf_array a, int axis) {
  return wf_mean(a, .axes = WF_AXES(axis), .keepdims = true);
}

static void adafactor_adjust(const wf_rule_settings *s, wf_array step, wf_step_factors *factors) {
  const wf_adafactor_options *o = &s->adafactor;
  factors->take[1] = wf_power(step, o->decay_rate);
  factors->keep[1] = wf_sub(1, factors->take[1]);
  if (!o->relative_step) return;
  wf_array limit = o->warmup ? wf_mul(step, 1e-6) : wf_weak_float(0.01);
  factors->rate = wf_mul(factors->rate, wf_minimum(limit, wf_rsqrt(step)));
}

// One over the root of the second moment, which for a matrix has rank one.
static wf_array inverse_spread(wf_move *m) {
  wf_array squares = wf_add(wf_square(m->gradient), m->factors->eps);
  if (wf_ndim(m->gradient) < 2) return wf_rsqrt(m->next[0] = wf_blend(m, 0, 1, squares));
  wf_array rows = m->next[0] = wf_blend(m, 0, 1, mean_along(squares, -1));
  wf_array columns = m->next[1] = wf_blend(m, 1, 1, mean_along(squares, -2));
  return wf_mul(wf_rsqrt(wf_div(rows, mean_along(rows, -2))), wf_rsqrt(columns));
}

static wf_array adafactor_descent(wf_move *m) {
  const wf_adafactor_options *o = &m->settings->adafactor;
  wf_array rate = m->factors->rate;
  if (o->scale_parameter) {
    rate = wf_mul(rate, wf_maximum(root_mean_square(m->parameter), o->least_scale));
  }
  wf_array direction = wf_mul(inverse_spread(m), m->gradient);
  wf_array excess = wf_maximum(wf_div(root_mean_square(direction), o->clip_threshold), 1);
  wf_array descent = wf_mul(direction, wf_div(rate, excess));
  if (o->beta1 > 0) descent = m->next[2] = wf_without_subnormals(m, wf_blend(m, 2, 0, descent));
  if (o->weight_decay == 0) return descent;
  return wf_add(descent, wf_mul(m->parameter, wf_mul(rate, o->weight_decay)));
}

wf_optimizer *(wf_adafactor)(double learning_rate, const wf_adafactor_options *options) {
  static const wf_optimizer_rule adafactor = {"adafactor", WF_DECAY_IN_RULE, adafactor_descent,
                                              adafactor_adjust};
  wf_adafactor_options o;
  wf_copy_options(&o, sizeof o, options);
  o.decay_rate = wf_nonzero_or(o.decay_rate, -0.8);
  o.clip_threshold = wf_nonzero_or(o.clip_threshold, 1);
  o.least_scale = wf_nonzero_or(o.least_scale, 1e-3);
  if (wf_check_setting("adafactor", "beta1", o.beta1, 1) ||
      wf_check_setting("adafactor", "minus decay_rate", -o.decay_rate, INFINITY) ||
      wf_check_setting("adafactor", "clip_threshold", o.clip_threshold, INFINITY) ||
      wf_check_setting("adafactor", "least_scale", o.least_scale, INFINITY)) {
    return NULL;
  }
  if (o.warmup && !o.relative_step) {
    wf_fail(WF_VALUE_ERROR, "[adafactor] warmup needs relative_step");
    return NULL;
  }
  wf_rule_settings settings = {learning_rate,
                               o.weight_decay,
                               .keep = {o.beta1},
                               .take = {1 - o.beta1},
                               .eps = wf_nonzero_or(o.eps, 1e-30),
                               .adafactor = o};
  return wf_optimizer_new(&adafactor, settings);
}

// Drives the singular values of a matrix towards 1, by a polynomial that is steep at 0.
static wf_array newton_schulz(wf_array x, int iterations) {
  bool is_tall = wf_ndim(x) == 2 && wf_dim(x, 0) > wf_dim(x, 1);
  if (is_tall) x = wf_transpose(x);
  x = wf_div(x, wf_add(wf_sqrt(wf_sum(wf_square(x))), 1e-7));
  for (int i = 0; i < iterations; i++) {
    wf_array gram = wf_matmul(x, wf_transpose(x));
    wf_array higher = wf_add(wf_mul(gram, -4.7750), wf_mul(wf_matmul(gram, gram), 2.0315));
    x = wf_add(wf_mul(x, 3.4445), wf_matmul(higher, x));
  }
  return is_tall ? wf_transpose(x) : x;
}

static wf_array muon_descent(wf_move *m) {
  const wf_step_factors *f = m->factors;
  wf_array gradient = m->gradient;
  wf_array direction = m->next[0] = wf_without_subnormals(m, wf_blend(m, 0, 0, gradient));
  if (m->settings->nesterov) {
    direction = wf_add(wf_mul(gradient, f->take[0]), wf_mul(direction, f->keep[0]));
  }
  if (wf_ndim(gradient) < 2 || !wf_size(gradient)) return wf_mul(direction, f->rate);
  direction = newton_schulz(wf_flatten(direction, .from = 1), m->settings->iterations);
  double tallness = fmax(1, (double)wf_dim(gradient, -2) / (double)wf_dim(gradient, -1));
  return wf_mul(wf_reshape(direction, wf_shape(gradient)), wf_mul(f->rate, sqrt(tallness)));
}

wf_optimizer *(wf_muon)(double learning_rate, const wf_muon_options *options) {
  static const wf_optimizer_rule muon = {"muon", .descent = muon_descent};
  wf_muon_options o;
  wf_copy_options(&o, sizeof o, options);
  double momentum = wf_float_or(o.momentum, 0.95);
  if (wf_check_setting("muon", "momentum", momentum, 1) ||
      wf_check_setting("muon", "iterations", o.iterations, 101)) {
    return NULL;
  }
  wf_rule_settings settings = {learning_rate,
                               wf_float_or(o.weight_decay, 0.01),
                               .keep = {momentum},
                               .take = {1 - momentum},
                               .nesterov = !o.no_nesterov,
                               .iterations = o.iterations ? o.iterations : 5};
  return wf_optimizer_new(&muon, settings);
}
