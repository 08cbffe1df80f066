// The optimizers that work element by element.
#include <math.h>
#include <weft/weft.h>

#include "nn/options.h"
#include "nn/rule.h"

wf_array wf_without_subnormals(const wf_move *m, wf_array moment) {
  return wf_sub(wf_add(moment, m->factors->grain_offset), m->factors->grain_offset);
}

wf_array wf_blend(const wf_move *m, int number, int pair, wf_array news) {
  if (wf_failed(news)) return news;
  wf_array kept = wf_mul(wf_moment(m, number, wf_shape(news)), m->factors->keep[pair]);
  return wf_add(kept, m->settings->take[pair] == 1 ? news : wf_mul(news, m->factors->take[pair]));
}

static wf_array sgd_descent(wf_move *m) {
  wf_array direction = m->gradient;
  if (m->settings->keep[0] > 0) {
    wf_array velocity = m->next[0] = wf_without_subnormals(m, wf_blend(m, 0, 0, m->gradient));
    bool looks_ahead = m->settings->nesterov;
    direction = looks_ahead ? wf_add(m->gradient, wf_mul(velocity, m->factors->keep[0])) : velocity;
  }
  return wf_mul(direction, m->factors->rate);
}

wf_optimizer *(wf_sgd)(double learning_rate, const wf_sgd_options *options) {
  static const wf_optimizer_rule sgd = {"sgd", .descent = sgd_descent};
  wf_sgd_options o;
  wf_copy_options(&o, sizeof o, options);
  if (wf_check_setting("sgd", "momentum", o.momentum, INFINITY) ||
      wf_check_setting("sgd", "dampening", o.dampening, 1)) {
    return NULL;
  }
  if (o.nesterov && (o.momentum == 0 || o.dampening != 0)) {
    wf_fail(WF_VALUE_ERROR, "[sgd] nesterov needs momentum, and no dampening");
    return NULL;
  }
  return wf_optimizer_new(
      &sgd,
      (wf_rule_settings){
          learning_rate, o.weight_decay, {o.momentum}, {1 - o.dampening}, .nesterov = o.nesterov});
}

// Adagrad is this with a sum of squares in place of their mean.
static wf_array rmsprop_descent(wf_move *m) {
  wf_array variance = m->next[0] = wf_blend(m, 0, 0, wf_square(m->gradient));
  if (m->settings->centered) {
    m->next[2] = wf_without_subnormals(m, wf_blend(m, 2, 0, m->gradient));
    variance = wf_relu(wf_sub(variance, wf_square(m->next[2])));  // rounding can make it negative
  }
  wf_array direction = wf_div(m->gradient, wf_add(wf_sqrt(variance), m->factors->eps));
  if (m->settings->keep[1] > 0) {
    direction = m->next[1] = wf_without_subnormals(m, wf_blend(m, 1, 1, direction));
  }
  return wf_mul(direction, m->factors->rate);
}

wf_optimizer *(wf_rmsprop)(double learning_rate, const wf_rmsprop_options *options) {
  static const wf_optimizer_rule rmsprop = {"rmsprop", .descent = rmsprop_descent};
  wf_rmsprop_options o;
  wf_copy_options(&o, sizeof o, options);
  double alpha = wf_float_or(o.alpha, 0.99);
  if (wf_check_setting("rmsprop", "alpha", alpha, 1) ||
      wf_check_setting("rmsprop", "momentum", o.momentum, INFINITY)) {
    return NULL;
  }
  wf_rule_settings settings = {learning_rate,
                               o.weight_decay,
                               .keep = {alpha, o.momentum},
                               .take = {1 - alpha, 1},
                               .eps = wf_nonzero_or(o.eps, 1e-8),
                               .centered = o.centered};
  return wf_optimizer_new(&rmsprop, settings);
}

wf_optimizer *(wf_adagrad)(double learning_rate, const wf_adagrad_options *options) {
  static const wf_optimizer_rule adagrad = {"adagrad", .descent = rmsprop_descent};
  wf_adagrad_options o;
  wf_copy_options(&o, sizeof o, options);
  wf_rule_settings settings = {learning_rate, o.weight_decay, .keep = {1}, .take = {1},
                               .eps = wf_nonzero_or(o.eps, 1e-8)};
  return wf_optimizer_new(&adagrad, settings);
}

static wf_array adadelta_descent(wf_move *m) {
  wf_array eps = m->factors->eps;
  m->next[0] = wf_blend(m, 0, 0, wf_square(m->gradient));
  wf_array usual_step = wf_sqrt(wf_add(wf_moment(m, 1, wf_shape(m->gradient)), eps));
  wf_array delta = wf_mul(wf_div(usual_step, wf_sqrt(wf_add(m->next[0], eps))), m->gradient);
  m->next[1] = wf_blend(m, 1, 0, wf_square(delta));
  return wf_mul(delta, m->factors->rate);
}

wf_optimizer *(wf_adadelta)(double learning_rate, const wf_adadelta_options *options) {
  static const wf_optimizer_rule adadelta = {"adadelta", .descent = adadelta_descent};
  wf_adadelta_options o;
  wf_copy_options(&o, sizeof o, options);
  double rho = wf_float_or(o.rho, 0.9);
  if (wf_check_setting("adadelta", "rho", rho, 1)) return NULL;
  wf_rule_settings settings = {learning_rate, o.weight_decay, .keep = {rho}, .take = {1 - rho},
                               .eps = wf_nonzero_or(o.eps, 1e-6)};
  return wf_optimizer_new(&adadelta, settings);
}

// For the rules that have two betas.
static wf_optimizer *new_adam(const wf_optimizer_rule *rule, double learning_rate,
                              wf_adam_options o) {
  double beta1 = wf_float_or(o.beta1, 0.9), beta2 = wf_float_or(o.beta2, 0.999);
  if (wf_check_setting(rule->name, "beta1", beta1, 1) ||
      wf_check_setting(rule->name, "beta2", beta2, 1)) {
    return NULL;
  }
  wf_rule_settings settings = {learning_rate,
                               o.weight_decay,
                               .keep = {beta1, beta2},
                               .take = {1 - beta1, 1 - beta2},
                               .eps = wf_nonzero_or(o.eps, 1e-8),
                               .corrects_bias = !o.no_bias_correction};
  return wf_optimizer_new(rule, settings);
}

// 1 - beta^step, in a form that keeps its digits when beta is close to 1.
static wf_array bias_correction(double beta, wf_array step) {
  return wf_neg(wf_expm1(wf_mul(step, log(beta))));
}

static void correct_bias(const wf_rule_settings *s, wf_array step, wf_step_factors *factors) {
  if (!s->corrects_bias) return;
  factors->rate = wf_div(factors->rate, bias_correction(s->keep[0], step));
  factors->scale = wf_rsqrt(bias_correction(s->keep[1], step));
}

static wf_array adam_descent(wf_move *m) {
  const wf_step_factors *f = m->factors;
  m->next[0] = wf_without_subnormals(m, wf_blend(m, 0, 0, m->gradient));
  m->next[1] = wf_blend(m, 1, 1, wf_square(m->gradient));
  wf_array spread = wf_sqrt(m->next[1]);
  if (f->scale) spread = wf_mul(spread, f->scale);
  return wf_mul(wf_div(m->next[0], wf_add(spread, f->eps)), f->rate);
}

wf_optimizer *(wf_adam)(double learning_rate, const wf_adam_options *options) {
  static const wf_optimizer_rule adam = {"adam", WF_DECAY_IN_GRADIENT, adam_descent, correct_bias};
  wf_adam_options o;
  wf_copy_options(&o, sizeof o, options);
  return new_adam(&adam, learning_rate, o);
}

wf_optimizer *(wf_adamw)(double learning_rate, const wf_adamw_options *options) {
  static const wf_optimizer_rule adamw = {"adamw", WF_DECAY_SHRINKS, adam_descent, correct_bias};
  wf_adamw_options o;
  wf_copy_options(&o, sizeof o, options);
  double decay = wf_float_or(o.weight_decay, 0.01);
  wf_adam_options same = {.beta1 = o.beta1, o.beta2, o.eps, decay, o.no_bias_correction};
  return new_adam(&adamw, learning_rate, same);
}

static wf_array adamax_descent(wf_move *m) {
  const wf_step_factors *f = m->factors;
  wf_array peak = wf_moment(m, 1, wf_shape(m->gradient));
  m->next[0] = wf_without_subnormals(m, wf_blend(m, 0, 0, m->gradient));
  m->next[1] = wf_maximum(wf_mul(peak, f->keep[1]), wf_abs(m->gradient));
  return wf_mul(wf_div(m->next[0], wf_add(m->next[1], f->eps)), f->rate);
}

wf_optimizer *(wf_adamax)(double learning_rate, const wf_adam_options *options) {
  static const wf_optimizer_rule adamax = {"adamax", WF_DECAY_IN_GRADIENT, adamax_descent,
                                           correct_bias};
  wf_adam_options o;
  wf_copy_options(&o, sizeof o, options);
  return new_adam(&adamax, learning_rate, o);
}

static wf_array lion_descent(wf_move *m) {
  m->next[0] = wf_without_subnormals(m, wf_blend(m, 0, 1, m->gradient));
  return wf_mul(wf_sign(wf_blend(m, 0, 0, m->gradient)), m->factors->rate);
}

wf_optimizer *(wf_lion)(double learning_rate, const wf_lion_options *options) {
  static const wf_optimizer_rule lion = {"lion", WF_DECAY_SHRINKS, .descent = lion_descent};
  wf_lion_options o;
  wf_copy_options(&o, sizeof o, options);
  wf_adam_options same = {
      .beta1 = o.beta1, WF_FLOAT(wf_float_or(o.beta2, 0.99)), .weight_decay = o.weight_decay};
  return new_adam(&lion, learning_rate, same);
}
