// Schedules: a factor of an optimizer's learning rate that follows its count of updates.
//
// A schedule is a series of phases, after which the factor stays where the last one ended. It is
// computed on the device, so a step that fails does not advance it, and a checkpoint resumes it.
#ifndef WEFT_SCHEDULE_H
#define WEFT_SCHEDULE_H

#include <weft/optimizer.h>

// The factor after t updates of a phase.
typedef enum wf_curve {
  WF_CURVE_CONSTANT = 1,  // from
  WF_CURVE_LINEAR,        // from + (to - from) * t / steps
  WF_CURVE_COSINE,        // to + (from - to) * (1 + cos(pi * t / steps)) / 2
  WF_CURVE_EXPONENTIAL    // from * decay^floor(t / period)
} wf_curve;

typedef struct wf_phase_options {
  size_t size;
  int64_t steps;           // 0 makes a constant or exponential phase endless
  wf_optional_float from;  // default: where the phase before ended, or else 1
  double to;
  double decay;    // above 0, and required for an exponential phase
  int64_t period;  // default 1
} wf_phase_options;

// Adds a phase at the end. A warm-up, and then a decay to a tenth:
//
//   wf_optimizer_add_phase(adam, WF_CURVE_LINEAR, .steps = 100, .from = WF_FLOAT(0), .to = 1);
//   wf_optimizer_add_phase(adam, WF_CURVE_COSINE, .steps = 5000, .to = 0.1);
WF_API wf_status wf_optimizer_add_phase(wf_optimizer *optimizer, wf_curve curve,
                                        const wf_phase_options *options);

// The learning rate times the factor after `steps` updates: integers of any shape, such as
// wf_optimizer_steps gives. The result is float32.
WF_API wf_array wf_optimizer_rate_at(const wf_optimizer *optimizer, wf_array steps);

#ifdef WF_SUGAR
#define wf_optimizer_add_phase(...) \
  WF_CALL_2(wf_optimizer_add_phase, wf_phase_options, __VA_ARGS__, )
#define wf_optimizer_rate_at(optimizer, steps) (wf_optimizer_rate_at)(optimizer, WF_OPERAND(steps))
#endif

#endif
