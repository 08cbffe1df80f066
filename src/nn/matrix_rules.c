// The optimizers that treat a parameter as a matrix: Adafactor and Muon.
#include <math.h>
#include <weft/weft.h>

#include "nn/options.h"
#include "nn/rule.h"

static wf_array root_mean_square(wf_array a) { return wf_sqrt(wf_mean(wf_square(a))); }

static wf_array mean_along(wf_array a, int axis) {
  return wf_mean(a, .axes = WF_AXES(axis), .keepdims = true);
}

static void adafactor_adjust(const wf_rule_settings *settings, wf_array step,
                             wf_step_factors *factors) {
  const wf_adafactor_options *options = &settings->adafactor;
  factors->take[1] = wf_power(step, options->decay_rate);
  factors->keep[1] = wf_sub(1, factors->take[1]);
  if (!options->relative_step) return;
  wf_array limit = options->warmup ? wf_mul(step, 1e-6) : wf_weak_float(0.01);
  factors->rate = wf_mul(factors->rate, wf_minimum(limit, wf_rsqrt(step)));
}

// One over the root of the second moment, which for a matrix has rank one.
static wf_array inverse_spread(wf_move *move) {
  wf_array squares = wf_add(wf_square(move->gradient), move->factors->eps);
  if (wf_ndim(move->gradient) < 2) return wf_rsqrt(move->next[0] = wf_blend(move, 0, 1, squares));
  wf_array rows = move->next[0] = wf_blend(move, 0, 1, mean_along(squares, -1));
  wf_array columns = move->next[1] = wf_blend(move, 1, 1, mean_along(squares, -2));
  return wf_mul(wf_rsqrt(wf_div(rows, mean_along(rows, -2))), wf_rsqrt(columns));
}

static wf_array adafactor_descent(wf_move *move) {
  const wf_adafactor_options *options = &move->settings->adafactor;
  wf_array rate = move->factors->rate;
  if (options->scale_parameter) {
    rate = wf_mul(rate, wf_maximum(root_mean_square(move->parameter), options->least_scale));
  }
  wf_array direction = wf_mul(inverse_spread(move), move->gradient);
  wf_array excess = wf_maximum(wf_div(root_mean_square(direction), options->clip_threshold), 1);
  wf_array descent = wf_mul(direction, wf_div(rate, excess));
  if (options->beta1 > 0)
    descent = move->next[2] = wf_without_subnormals(move, wf_blend(move, 2, 0, descent));
  if (options->weight_decay == 0) return descent;
  return wf_add(descent, wf_mul(move->parameter, wf_mul(rate, options->weight_decay)));
}

wf_optimizer *(wf_adafactor)(double learning_rate, const wf_adafactor_options *options) {
  static const wf_optimizer_rule adafactor = {"adafactor", WF_DECAY_IN_RULE, adafactor_descent,
                                              adafactor_adjust};
  wf_adafactor_options given;
  wf_copy_options(&given, sizeof given, options);
  given.decay_rate = wf_nonzero_or(given.decay_rate, -0.8);
  given.clip_threshold = wf_nonzero_or(given.clip_threshold, 1);
  given.least_scale = wf_nonzero_or(given.least_scale, 1e-3);
  if (wf_check_setting("adafactor", "beta1", given.beta1, 1) ||
      wf_check_setting("adafactor", "minus decay_rate", -given.decay_rate, INFINITY) ||
      wf_check_setting("adafactor", "clip_threshold", given.clip_threshold, INFINITY) ||
      wf_check_setting("adafactor", "least_scale", given.least_scale, INFINITY)) {
    return NULL;
  }
  if (given.warmup && !given.relative_step) {
    wf_fail(WF_VALUE_ERROR, "[adafactor] warmup needs relative_step");
    return NULL;
  }
  wf_rule_settings settings = {learning_rate,
                               given.weight_decay,
                               .keep = {given.beta1},
                               .take = {1 - given.beta1},
                               .eps = wf_nonzero_or(given.eps, 1e-30),
                               .adafactor = given};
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

static wf_array muon_descent(wf_move *move) {
  const wf_step_factors *factors = move->factors;
  wf_array gradient = move->gradient;
  wf_array direction = move->next[0] = wf_without_subnormals(move, wf_blend(move, 0, 0, gradient));
  if (move->settings->nesterov) {
    direction = wf_add(wf_mul(gradient, factors->take[0]), wf_mul(direction, factors->keep[0]));
  }
  if (wf_ndim(gradient) < 2 || !wf_size(gradient)) return wf_mul(direction, factors->rate);
  direction = newton_schulz(wf_flatten(direction, .from = 1), move->settings->iterations);
  double tallness = fmax(1, (double)wf_dim(gradient, -2) / (double)wf_dim(gradient, -1));
  return wf_mul(wf_reshape(direction, wf_shape(gradient)), wf_mul(factors->rate, sqrt(tallness)));
}

wf_optimizer *(wf_muon)(double learning_rate, const wf_muon_options *options) {
  static const wf_optimizer_rule muon = {"muon", .descent = muon_descent};
  wf_muon_options given;
  wf_copy_options(&given, sizeof given, options);
  double momentum = wf_float_or(given.momentum, 0.95);
  if (wf_check_setting("muon", "momentum", momentum, 1) ||
      wf_check_setting("muon", "iterations", given.iterations, 101)) {
    return NULL;
  }
  wf_rule_settings settings = {learning_rate,
                               wf_float_or(given.weight_decay, 0.01),
                               .keep = {momentum},
                               .take = {1 - momentum},
                               .nesterov = !given.no_nesterov,
                               .iterations = given.iterations ? given.iterations : 5};
  return wf_optimizer_new(&muon, settings);
}
