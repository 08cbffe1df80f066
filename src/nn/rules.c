// The arithmetic of each kind of optimizer.
#include <math.h>
#include <weft/weft.h>

#include "nn/optimizer.h"

// Where the gradient stays zero, as for a dead ReLU, a moment decays into the subnormals and sticks
// there, which slows many CPUs severalfold. Adding and subtracting this rounds it to a multiple of
// about 1e-30 instead. Zero stays zero, and a float32 above 1e-15 keeps every bit.
static const double GRAIN_OFFSET = 0x1p-76;

static wf_array without_subnormals(wf_array moment, const wf_step_factors *f) {
  return wf_sub(wf_add(moment, f->grain_offset), f->grain_offset);
}

static wf_step_factors sgd_factors(const wf_optimizer *optimizer, wf_array step) {
  const wf_optimizer_settings *s = &optimizer->settings;
  wf_dtype dtype = wf_dtype_of(step);
  return (wf_step_factors){.rate = wf_scalar(s->learning_rate, dtype),
                           .grain_offset = wf_scalar(GRAIN_OFFSET, dtype),
                           .keep = {wf_scalar(s->momentum, dtype)}};
}

static wf_array sgd_descent(const wf_optimizer *optimizer, const wf_step_factors *f,
                            wf_array gradient, wf_array *moments) {
  const wf_optimizer_settings *s = &optimizer->settings;
  if (s->momentum > 0) {
    wf_array velocity = moments[0] =
        without_subnormals(wf_add(wf_mul(moments[0], f->keep[0]), gradient), f);
    gradient = s->nesterov ? wf_add(gradient, wf_mul(velocity, f->keep[0])) : velocity;
  }
  return wf_mul(gradient, f->rate);
}

wf_optimizer *(wf_sgd)(double learning_rate, const wf_sgd_options *options) {
  static const wf_optimizer_rule plain = {"sgd", 0, false, sgd_factors, sgd_descent};
  static const wf_optimizer_rule with_momentum = {"sgd", 1, false, sgd_factors, sgd_descent};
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
  wf_dtype dtype = wf_dtype_of(step);
  return (wf_step_factors){
      .rate = wf_div(s->learning_rate, bias_correction(s->beta1, step)),
      .scale = wf_rsqrt(bias_correction(s->beta2, step)),
      .epsilon = wf_scalar(s->epsilon, dtype),
      .grain_offset = wf_scalar(GRAIN_OFFSET, dtype),
      .keep = {wf_scalar(s->beta1, dtype), wf_scalar(s->beta2, dtype)},
      .take = {wf_scalar(1 - s->beta1, dtype), wf_scalar(1 - s->beta2, dtype)}};
}

static wf_array adam_descent(const wf_optimizer *optimizer, const wf_step_factors *f,
                             wf_array gradient, wf_array *moments) {
  (void)optimizer;
  moments[0] = wf_add(wf_mul(moments[0], f->keep[0]), wf_mul(gradient, f->take[0]));
  moments[0] = without_subnormals(moments[0], f);
  moments[1] = wf_add(wf_mul(moments[1], f->keep[1]), wf_mul(wf_square(gradient), f->take[1]));
  wf_array spread = wf_add(wf_mul(wf_sqrt(moments[1]), f->scale), f->epsilon);
  return wf_mul(wf_div(moments[0], spread), f->rate);
}

static wf_optimizer *new_adam(const wf_optimizer_rule *rule, double learning_rate,
                              wf_adam_options o) {
  wf_optimizer_settings settings = {learning_rate, o.weight_decay,
                                    .beta1 = o.beta1.is_set ? o.beta1.value : 0.9,
                                    .beta2 = o.beta2.is_set ? o.beta2.value : 0.999,
                                    .epsilon = o.epsilon != 0 ? o.epsilon : 1e-8};
  if (wf_check_setting(rule->name, "beta1", settings.beta1, 1) ||
      wf_check_setting(rule->name, "beta2", settings.beta2, 1) ||
      wf_check_setting(rule->name, "epsilon", settings.epsilon, INFINITY)) {
    return NULL;
  }
  return wf_optimizer_new(rule, settings);
}

wf_optimizer *(wf_adam)(double learning_rate, const wf_adam_options *options) {
  static const wf_optimizer_rule adam = {"adam", 2, true, adam_factors, adam_descent};
  wf_adam_options o;
  wf_copy_options(&o, sizeof o, options);
  return new_adam(&adam, learning_rate, o);
}

static wf_step_factors adamw_factors(const wf_optimizer *optimizer, wf_array step) {
  const wf_optimizer_settings *s = &optimizer->settings;
  wf_step_factors factors = adam_factors(optimizer, step);
  factors.shrink = wf_scalar(1 - s->learning_rate * s->weight_decay, wf_dtype_of(step));
  return factors;
}

wf_optimizer *(wf_adamw)(double learning_rate, const wf_adamw_options *options) {
  static const wf_optimizer_rule adamw = {"adamw", 2, true, adamw_factors, adam_descent};
  wf_adamw_options o;
  wf_copy_options(&o, sizeof o, options);
  double decay = o.weight_decay.is_set ? o.weight_decay.value : 0.01;
  return new_adam(&adamw, learning_rate,
                  (wf_adam_options){.beta1 = o.beta1, o.beta2, o.epsilon, decay});
}
