// From the flags of `weft lora` to an optimizer and its schedule.
#include <math.h>
#include <stdlib.h>

#include "lora.h"

// Reads from `least` to `most` numbers with commas between them, if the flag is given.
static wf_status read_numbers(const invocation *call, const char *name, double *numbers, int least,
                              int most) {
  const char *text = flag_value(call, name);
  for (int count = 1; text; count++) {
    char *end;
    numbers[count - 1] = strtod(text, &end);
    bool is_last = !*end;
    if (end == text || !isfinite(numbers[count - 1]) ||
        (is_last ? count < least : *end != ',' || count == most)) {
      return wf_fail(WF_VALUE_ERROR, "--%s takes %d%s numbers here, with commas between them", name,
                     least, most > least ? " or 3" : "");
    }
    text = is_last ? NULL : end + 1;
  }
  return WF_OK;
}

// Muon is for matrices, and leaves vectors to AdamW.
static wf_optimizer *muon_of(const invocation *call, double rate) {
  wf_optimizer *muon = wf_muon(rate, .momentum = flag_optional_real(call, "momentum"),
                               .weight_decay = flag_optional_real(call, "weight-decay"));
  wf_optimizer *rest = muon ? wf_adamw(rate, .weight_decay = WF_FLOAT(0)) : NULL;
  if (rest && !wf_optimizer_add_group(muon, rest, .max_ndim = WF_INT(1))) return muon;
  wf_optimizer_free(muon);
  return NULL;
}

static wf_optimizer *rule_of(const invocation *call, double rate) {
  double betas[] = {0.9, 0.999}, decay = flag_real(call, "weight-decay", 0);
  double eps = flag_real(call, "eps", 0);
  bool is_plain = flag_is(call, "bias-correction", "false");
  if (read_numbers(call, "betas", betas, 2, 2)) return NULL;
  if (flag_is(call, "optimizer", "muon")) return muon_of(call, rate);
  if (flag_is(call, "optimizer", "sgd")) {
    return wf_sgd(rate, .momentum = flag_real(call, "momentum", 0), .weight_decay = decay);
  }
  if (flag_is(call, "optimizer", "adafactor")) return wf_adafactor(rate, .weight_decay = decay);
  if (flag_is(call, "optimizer", "adamw")) {
    return wf_adamw(rate, .beta1 = WF_FLOAT(betas[0]), .beta2 = WF_FLOAT(betas[1]), .eps = eps,
                    .weight_decay = flag_optional_real(call, "weight-decay"),
                    .no_bias_correction = is_plain);
  }
  return wf_adam(rate, .beta1 = WF_FLOAT(betas[0]), .beta2 = WF_FLOAT(betas[1]), .eps = eps,
                 .weight_decay = decay, .no_bias_correction = is_plain);
}

// What follows the warm-up, as a multiple of `rate`.
typedef struct schedule {
  double rate;
  wf_curve curve;
  wf_phase_options phase;
} schedule;

static int64_t whole(double number) { return (int64_t)fmin(fmax(number, -1), 1e15); }

// MLX's are cosine_decay(rate, steps, end), linear_schedule(rate, end, steps),
// exponential_decay(rate, decay) and step_decay(rate, decay, period).
static wf_status read_schedule(const invocation *call, int64_t updates, schedule *rates) {
  double rate = flag_real(call, "learning-rate", 1e-5);
  double left = fmax((double)(updates - flag_integer(call, "warmup", 0)), 1);
  bool is_cosine = flag_is(call, "lr-schedule", "cosine_decay");
  bool is_linear = flag_is(call, "lr-schedule", "linear_schedule");
  bool is_exponential = flag_is(call, "lr-schedule", "exponential_decay");
  bool decays = is_exponential || flag_is(call, "lr-schedule", "step_decay");
  if (flag_value(call, "lr-arguments") ? !flag_value(call, "lr-schedule") : decays) {
    return wf_fail(
        WF_VALUE_ERROR, "%s",
        decays ? "this --lr-schedule needs --lr-arguments" : "--lr-arguments needs --lr-schedule");
  }
  double given[3] = {rate, is_cosine ? left : 0, is_linear ? left : is_exponential};
  if (read_numbers(call, "lr-arguments", given, is_cosine || is_exponential ? 2 : 3,
                   is_exponential ? 2 : 3)) {
    return wf_last_status();
  }
  *rates = (schedule){given[0], WF_CURVE_CONSTANT, {.size = sizeof rates->phase}};
  if (decays) {
    rates->curve = WF_CURVE_EXPONENTIAL;
    rates->phase.decay = given[1];
    rates->phase.period = whole(given[2]);
  } else if (is_cosine || is_linear) {
    rates->curve = is_cosine ? WF_CURVE_COSINE : WF_CURVE_LINEAR;
    rates->phase.steps = whole(given[is_cosine ? 1 : 2]);
    rates->phase.to = rates->rate > 0 ? given[is_cosine ? 2 : 1] / rates->rate : 0;
  }
  return WF_OK;
}

wf_optimizer *optimizer_of(const invocation *call, int64_t iterations) {
  int64_t accumulation = flag_integer(call, "grad-accumulation-steps", 1);
  int64_t warmup = flag_integer(call, "warmup", 0);
  if (iterations < accumulation) {
    wf_fail(WF_VALUE_ERROR,
            "--iters counts batches, and is too few for one update; raise it to "
            "at least --grad-accumulation-steps");
    return NULL;
  }
  schedule rates = {0};
  wf_optimizer *optimizer =
      read_schedule(call, iterations / accumulation, &rates) ? NULL : rule_of(call, rates.rate);
  if (!optimizer) return NULL;
  double lowest = rates.rate > 0 ? flag_real(call, "warmup-init", 0) / rates.rate : 0;
  bool failed = (warmup && wf_optimizer_add_phase(optimizer, WF_CURVE_LINEAR, .steps = warmup,
                                                  .from = WF_FLOAT(lowest), .to = 1)) ||
                (rates.curve != WF_CURVE_CONSTANT &&
                 (wf_optimizer_add_phase)(optimizer, rates.curve, &rates.phase)) ||
                wf_optimizer_set_accumulation(optimizer, accumulation) ||
                wf_optimizer_set_clipping(optimizer, .norm = flag_real(call, "max-grad-norm", 0));
  if (failed) wf_optimizer_free(optimizer);
  return failed ? NULL : optimizer;
}
