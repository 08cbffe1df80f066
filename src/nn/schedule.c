// The phases of a schedule, and the learning rate that they give.
#include <math.h>
#include <stdlib.h>
#include <weft/weft.h>

#include "nn/optimizer.h"

static double end_of(const wf_phase *phase) {
  const wf_phase_options *options = &phase->options;
  int64_t periods = options->steps / options->period;
  switch (phase->curve) {
  case WF_CURVE_CONSTANT: return options->from.value;
  case WF_CURVE_EXPONENTIAL: return options->from.value * pow(options->decay, (double)periods);
  default: return options->to;
  }
}

static wf_status check_phase(const wf_phase *phase, const wf_phase *earlier) {
  const wf_phase_options *options = &phase->options;
  bool has_goal = phase->curve == WF_CURVE_LINEAR || phase->curve == WF_CURVE_COSINE;
  const char *fault = NULL;
  if (phase->curve < WF_CURVE_CONSTANT || phase->curve > WF_CURVE_EXPONENTIAL) {
    fault = "there is no such curve";
  } else if (earlier && !earlier->options.steps) {
    fault = "the phase before is endless";
  } else if (options->steps < has_goal || options->period < 1) {
    fault = "the phase needs .steps, and any .period, above 0";
  } else if ((phase->curve == WF_CURVE_EXPONENTIAL) != (options->decay != 0)) {
    fault = "an exponential phase needs a .decay, and no other takes one";
  } else if (!has_goal && options->to != 0) {
    fault = "only a linear or cosine phase takes .to";
  }
  if (fault) return wf_fail(WF_VALUE_ERROR, "[schedule] %s", fault);
  bool is_bad = wf_check_setting("schedule", "from", options->from.value, INFINITY) ||
                wf_check_setting("schedule", "to", options->to, INFINITY) ||
                wf_check_setting("schedule", "decay", options->decay, INFINITY);
  return is_bad ? wf_last_status() : WF_OK;
}

wf_status(wf_optimizer_add_phase)(wf_optimizer *optimizer, wf_curve curve,
                                  const wf_phase_options *options) {
  if (!optimizer) return wf_check_optimizer(optimizer);
  wf_phase phase = {.curve = curve};
  wf_copy_options(&phase.options, sizeof phase.options, options);
  size_t count = optimizer->phase_count;
  const wf_phase *earlier = count ? &optimizer->phases[count - 1] : NULL;
  if (!phase.options.from.is_set) phase.options.from = WF_FLOAT(earlier ? end_of(earlier) : 1);
  if (!phase.options.period) phase.options.period = 1;
  if (check_phase(&phase, earlier)) return wf_last_status();

  wf_phase *phases = realloc(optimizer->phases, (count + 1) * sizeof *phases);
  if (!phases) return wf_fail(WF_MEMORY_ERROR, "[schedule] out of memory");
  phases[optimizer->phase_count++] = phase;
  optimizer->phases = phases;
  return WF_OK;
}

// `done` counts the updates since the phase began.
static wf_array factor_in(const wf_phase *phase, wf_array done, wf_dtype dtype) {
  const wf_phase_options *options = &phase->options;
  double from = options->from.value;
  if (options->steps) done = wf_minimum(done, options->steps);
  if (phase->curve == WF_CURVE_CONSTANT) return wf_full_like(done, from, .dtype = dtype);
  if (phase->curve == WF_CURVE_EXPONENTIAL) {
    wf_array periods = wf_astype(wf_floor_divide(done, options->period), dtype);
    return wf_mul(wf_exp(wf_mul(periods, log(options->decay))), from);
  }
  wf_array share = wf_div(wf_astype(done, dtype), (double)options->steps);
  if (phase->curve == WF_CURVE_COSINE) share = wf_square(wf_sin(wf_mul(share, M_PI_2)));
  return wf_add(wf_mul(wf_sub(1, share), from), wf_mul(share, options->to));
}

wf_array wf_scheduled_rate(const wf_optimizer *group, wf_array steps, wf_dtype dtype) {
  const wf_optimizer *leader = group->owner && !group->phase_count ? group->owner : group;
  wf_array factor = NULL;
  for (size_t i = 0; i < leader->phase_count; i++) {
    wf_array own = factor_in(&leader->phases[i], steps, dtype);
    factor = factor ? wf_where(wf_less(steps, 0), factor, own) : own;
    steps = wf_sub(steps, leader->phases[i].options.steps);
  }
  return factor ? wf_mul(factor, group->settings.learning_rate) : NULL;
}

wf_array(wf_optimizer_rate_at)(const wf_optimizer *optimizer, wf_array steps) {
  if ((!optimizer && wf_check_optimizer(optimizer)) || wf_check(steps))
    return wf_last_error_array();
  if (!wf_dtype_is_integer(wf_dtype_of(steps))) {
    return wf_error_array(WF_TYPE_ERROR, "[schedule] steps are integers, not %s",
                          wf_dtype_name(wf_dtype_of(steps)));
  }
  WF_SCOPE;
  wf_array rate = wf_scheduled_rate(optimizer, wf_astype(steps, WF_INT64), WF_FLOAT32);
  if (!rate) rate = wf_full_like(steps, optimizer->settings.learning_rate, .dtype = WF_FLOAT32);
  return wf_escape(rate);
}
