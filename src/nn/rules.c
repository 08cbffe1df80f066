// The optimizers that work element by element.
#include <math.h>
#include <weft/weft.h>

#include "nn/options.h"
#include "nn/rule.h"

wf_array wf_without_subnormals(const wf_move *move, wf_array moment) {
  return wf_sub(wf_add(moment, move->factors->grain_offset), move->factors->grain_offset);
}

wf_array wf_blend(const wf_move *move, int number, int pair, wf_array news) {
  if (wf_failed(news)) return news;
  wf_array kept = wf_mul(wf_moment(move, number, wf_shape(news)), move->factors->keep[pair]);
  return wf_add(kept,
                move->settings->take[pair] == 1 ? news : wf_mul(news, move->factors->take[pair]));
}

static wf_array sgd_descent(wf_move *move) {
  wf_array direction = move->gradient;
  if (move->settings->keep[0] > 0) {
    wf_array velocity = move->next[0] =
        wf_without_subnormals(move, wf_blend(move, 0, 0, move->gradient));
    bool looks_ahead = move->settings->nesterov;
    direction =
        looks_ahead ? wf_add(move->gradient, wf_mul(velocity, move->factors->keep[0])) : velocity;
  }
  return wf_mul(direction, move->factors->rate);
}

wf_optimizer *(wf_sgd)(double learning_rate, const wf_sgd_options *options) {
  static const wf_optimizer_rule sgd = {"sgd", .descent = sgd_descent};
  wf_sgd_options given;
  wf_copy_options(&given, sizeof given, options);
  if (wf_check_setting("sgd", "momentum", given.momentum, INFINITY) ||
      wf_check_setting("sgd", "dampening", given.dampening, 1)) {
    return NULL;
  }
  if (given.nesterov && (given.momentum == 0 || given.dampening != 0)) {
    wf_fail(WF_VALUE_ERROR, "[sgd] nesterov needs momentum, and no dampening");
    return NULL;
  }
  return wf_optimizer_new(&sgd, (wf_rule_settings){learning_rate,
                                                   given.weight_decay,
                                                   {given.momentum},
                                                   {1 - given.dampening},
                                                   .nesterov = given.nesterov});
}

// Adagrad is this with a sum of squares in place of their mean.
static wf_array rmsprop_descent(wf_move *move) {
  wf_array variance = move->next[0] = wf_blend(move, 0, 0, wf_square(move->gradient));
  if (move->settings->centered) {
    move->next[2] = wf_without_subnormals(move, wf_blend(move, 2, 0, move->gradient));
    variance =
        wf_relu(wf_sub(variance, wf_square(move->next[2])));  // rounding can make it negative
  }
  wf_array direction = wf_div(move->gradient, wf_add(wf_sqrt(variance), move->factors->eps));
  if (move->settings->keep[1] > 0) {
    direction = move->next[1] = wf_without_subnormals(move, wf_blend(move, 1, 1, direction));
  }
  return wf_mul(direction, move->factors->rate);
}

wf_optimizer *(wf_rmsprop)(double learning_rate, const wf_rmsprop_options *options) {
  static const wf_optimizer_rule rmsprop = {"rmsprop", .descent = rmsprop_descent};
  wf_rmsprop_options given;
  wf_copy_options(&given, sizeof given, options);
  double alpha = wf_float_or(given.alpha, 0.99);
  if (wf_check_setting("rmsprop", "alpha", alpha, 1) ||
      wf_check_setting("rmsprop", "momentum", given.momentum, INFINITY)) {
    return NULL;
  }
  wf_rule_settings settings = {learning_rate,
                               given.weight_decay,
                               .keep = {alpha, given.momentum},
                               .take = {1 - alpha, 1},
                               .eps = wf_nonzero_or(given.eps, 1e-8),
                               .centered = given.centered};
  return wf_optimizer_new(&rmsprop, settings);
}

wf_optimizer *(wf_adagrad)(double learning_rate, const wf_adagrad_options *options) {
  static const wf_optimizer_rule adagrad = {"adagrad", .descent = rmsprop_descent};
  wf_adagrad_options given;
  wf_copy_options(&given, sizeof given, options);
  wf_rule_settings settings = {learning_rate, given.weight_decay, .keep = {1}, .take = {1},
                               .eps = wf_nonzero_or(given.eps, 1e-8)};
  return wf_optimizer_new(&adagrad, settings);
}

static wf_array adadelta_descent(wf_move *move) {
  wf_array eps = move->factors->eps;
  move->next[0] = wf_blend(move, 0, 0, wf_square(move->gradient));
  wf_array usual_step = wf_sqrt(wf_add(wf_moment(move, 1, wf_shape(move->gradient)), eps));
  wf_array delta = wf_mul(wf_div(usual_step, wf_sqrt(wf_add(move->next[0], eps))), move->gradient);
  move->next[1] = wf_blend(move, 1, 0, wf_square(delta));
  return wf_mul(delta, move->factors->rate);
}

wf_optimizer *(wf_adadelta)(double learning_rate, const wf_adadelta_options *options) {
  static const wf_optimizer_rule adadelta = {"adadelta", .descent = adadelta_descent};
  wf_adadelta_options given;
  wf_copy_options(&given, sizeof given, options);
  double rho = wf_float_or(given.rho, 0.9);
  if (wf_check_setting("adadelta", "rho", rho, 1)) return NULL;
  wf_rule_settings settings = {learning_rate, given.weight_decay, .keep = {rho}, .take = {1 - rho},
                               .eps = wf_nonzero_or(given.eps, 1e-6)};
  return wf_optimizer_new(&adadelta, settings);
}

// For the rules that have two betas.
static wf_optimizer *new_adam(const wf_optimizer_rule *rule, double learning_rate,
                              wf_adam_options given) {
  double beta1 = wf_float_or(given.beta1, 0.9), beta2 = wf_float_or(given.beta2, 0.999);
  if (wf_check_setting(rule->name, "beta1", beta1, 1) ||
      wf_check_setting(rule->name, "beta2", beta2, 1)) {
    return NULL;
  }
  wf_rule_settings settings = {learning_rate,
                               given.weight_decay,
                               .keep = {beta1, beta2},
                               .take = {1 - beta1, 1 - beta2},
                               .eps = wf_nonzero_or(given.eps, 1e-8),
                               .corrects_bias = !given.no_bias_correction};
  return wf_optimizer_new(rule, settings);
}

// 1 - beta^step, in a form that keeps its digits when beta is close to 1.
static wf_array bias_correction(double beta, wf_array step) {
  return wf_neg(wf_expm1(wf_mul(step, log(beta))));
}

static void correct_bias(const wf_rule_settings *settings, wf_array step,
                         wf_step_factors *factors) {
  if (!settings->corrects_bias) return;
  factors->rate = wf_div(factors->rate, bias_correction(settings->keep[0], step));
  factors->scale = wf_rsqrt(bias_correction(settings->keep[1], step));
}

static wf_array adam_descent(wf_move *move) {
  const wf_step_factors *factors = move->factors;
  move->next[0] = wf_without_subnormals(move, wf_blend(move, 0, 0, move->gradient));
  move->next[1] = wf_blend(move, 1, 1, wf_square(move->gradient));
  wf_array spread = wf_sqrt(move->next[1]);
  if (factors->scale) spread = wf_mul(spread, factors->scale);
  return wf_mul(wf_div(move->next[0], wf_add(spread, factors->eps)), factors->rate);
}

wf_optimizer *(wf_adam)(double learning_rate, const wf_adam_options *options) {
  static const wf_optimizer_rule adam = {"adam", WF_DECAY_IN_GRADIENT, adam_descent, correct_bias};
  wf_adam_options given;
  wf_copy_options(&given, sizeof given, options);
  return new_adam(&adam, learning_rate, given);
}

wf_optimizer *(wf_adamw)(double learning_rate, const wf_adamw_options *options) {
  static const wf_optimizer_rule adamw = {"adamw", WF_DECAY_SHRINKS, adam_descent, correct_bias};
  wf_adamw_options given;
  wf_copy_options(&given, sizeof given, options);
  double decay = wf_float_or(given.weight_decay, 0.01);
  wf_adam_options same = {
      .beta1 = given.beta1, given.beta2, given.eps, decay, given.no_bias_correction};
  return new_adam(&adamw, learning_rate, same);
}

static wf_array adamax_descent(wf_move *move) {
  const wf_step_factors *factors = move->factors;
  wf_array peak = wf_moment(move, 1, wf_shape(move->gradient));
  move->next[0] = wf_without_subnormals(move, wf_blend(move, 0, 0, move->gradient));
  move->next[1] = wf_maximum(wf_mul(peak, factors->keep[1]), wf_abs(move->gradient));
  return wf_mul(wf_div(move->next[0], wf_add(move->next[1], factors->eps)), factors->rate);
}

wf_optimizer *(wf_adamax)(double learning_rate, const wf_adam_options *options) {
  static const wf_optimizer_rule adamax = {"adamax", WF_DECAY_IN_GRADIENT, adamax_descent,
                                           correct_bias};
  wf_adam_options given;
  wf_copy_options(&given, sizeof given, options);
  return new_adam(&adamax, learning_rate, given);
}

static wf_array lion_descent(wf_move *move) {
  move->next[0] = wf_without_subnormals(move, wf_blend(move, 0, 1, move->gradient));
  return wf_mul(wf_sign(wf_blend(move, 0, 0, move->gradient)), move->factors->rate);
}

wf_optimizer *(wf_lion)(double learning_rate, const wf_lion_options *options) {
  static const wf_optimizer_rule lion = {"lion", WF_DECAY_SHRINKS, .descent = lion_descent};
  wf_lion_options given;
  wf_copy_options(&given, sizeof given, options);
  wf_adam_options same = {.beta1 = given.beta1,
                          WF_FLOAT(wf_float_or(given.beta2, 0.99)),
                          .weight_decay = given.weight_decay};
  return new_adam(&lion, learning_rate, same);
}
