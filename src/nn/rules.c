// The arithmetic of each kind of optimizer.
#include <math.h>
#include <weft/weft.h>

#include "nn/optimizer.h"

static wf_array sgd_descent(const wf_optimizer *optimizer, wf_step_factors factors,
                            wf_array gradient, wf_array *moments) {
  (void)factors;
  const wf_optimizer_settings *s = &optimizer->settings;
  if (s->momentum > 0) {
    wf_array velocity = moments[0] = wf_add(wf_mul(moments[0], s->momentum), gradient);
    gradient = s->nesterov ? wf_add(gradient, wf_mul(velocity, s->momentum)) : velocity;
  }
  return wf_mul(gradient, s->learning_rate);
}

wf_optimizer *(wf_sgd)(double learning_rate, const wf_sgd_options *options) {
  static const wf_optimizer_rule plain = {"sgd", .descent = sgd_descent};
  static const wf_optimizer_rule with_momentum = {"sgd", .moment_count = 1, .descent = sgd_descent};
  wf_sgd_options o;
  wf_copy_options(&o, sizeof o, options);
  if (wf_check_setting("sgd", "momentum", o.momentum, INFINITY)) return NULL;
  if (o.nesterov && o.momentum == 0) {
    wf_fail(WF_VALUE_ERROR, "[sgd] nesterov needs momentum");
    return NULL;
  }
  wf_optimizer_settings settings = {learning_rate, o.weight_decay, .momentum = o.momentum,
                                    .nesterov = o.nesterov};
  return wf_optimizer_new(o.momentum > 0 ? &with_momentum : &plain, settings);
}

// 1 - beta^step, in a form that keeps its digits when beta is close to 1.
static wf_array bias_correction(double beta, wf_array step) {
  return wf_neg(wf_expm1(wf_mul(step, log(beta))));
}

static wf_step_factors adam_factors(const wf_optimizer *optimizer, wf_array step) {
  const wf_optimizer_settings *s = &optimizer->settings;
  return (wf_step_factors){.rate = wf_div(s->learning_rate, bias_correction(s->beta1, step)),
                           .scale = wf_rsqrt(bias_correction(s->beta2, step))};
}

static wf_array moving_average(wf_array average, wf_array value, double beta) {
  return wf_add(wf_mul(average, beta), wf_mul(value, 1 - beta));
}

static wf_array adam_descent(const wf_optimizer *optimizer, wf_step_factors factors,
                             wf_array gradient, wf_array *moments) {
  const wf_optimizer_settings *s = &optimizer->settings;
  wf_array mean = moments[0] = moving_average(moments[0], gradient, s->beta1);
  wf_array square = moments[1] = moving_average(moments[1], wf_square(gradient), s->beta2);
  wf_array spread = wf_add(wf_mul(wf_sqrt(square), factors.scale), s->epsilon);
  return wf_mul(wf_div(mean, spread), factors.rate);
}

wf_optimizer *(wf_adam)(double learning_rate, const wf_adam_options *options) {
  static const wf_optimizer_rule adam = {"adam", 2, adam_factors, adam_descent};
  wf_adam_options o;
  wf_copy_options(&o, sizeof o, options);
  wf_optimizer_settings settings = {learning_rate, o.weight_decay,
                                    .beta1 = o.beta1.is_set ? o.beta1.value : 0.9,
                                    .beta2 = o.beta2.is_set ? o.beta2.value : 0.999,
                                    .epsilon = o.epsilon != 0 ? o.epsilon : 1e-8};
  if (wf_check_setting("adam", "beta1", settings.beta1, 1) ||
      wf_check_setting("adam", "beta2", settings.beta2, 1) ||
      wf_check_setting("adam", "epsilon", settings.epsilon, INFINITY)) {
    return NULL;
  }
  return wf_optimizer_new(&adam, settings);
}
