// Loudness as ITU-R BS.1770-4 defines it: K-weighting, the power of 400 ms blocks, and two gates.
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/util.h"
#include "media/audio.h"

enum { LEAST_RATE = 8000, STEPS_PER_BLOCK = 4 };

// What is added to a level in decibels, so that K-weighting leaves a tone of 997 Hz as it is.
static const double OFFSET = -0.691;

typedef struct biquad {
  double forward[3], back[2];
  double state[2];
} biquad;

// The bilinear transform of (high s^2 + band s / q + low) / (s^2 + s / q + 1).
static biquad digital(double hertz, int64_t rate, double q, double high, double band, double low) {
  double k = tan(M_PI * hertz / (double)rate), scale = 1 + k / q + k * k;
  return (biquad){
      .forward = {(high + band * k / q + low * k * k) / scale, 2 * (low * k * k - high) / scale,
                  (high - band * k / q + low * k * k) / scale},
      .back = {2 * (k * k - 1) / scale, (1 - k / q + k * k) / scale}};
}

static double filter(biquad *stage, double x) {
  double y = stage->forward[0] * x + stage->state[0];
  stage->state[0] = stage->forward[1] * x - stage->back[0] * y + stage->state[1];
  stage->state[1] = stage->forward[2] * x - stage->back[1] * y;
  return y;
}

// The standard gives a shelf and a high-pass filter for 48 kHz. These analogue ones have its
// coefficients there, and so carry it to other rates.
static wf_array impulse_response(int64_t rate, int64_t taps) {
  biquad shelf =
      digital(1681.974450955533, rate, 0.7071752369554196, 1.584864701130855, 1.258720930232562, 1);
  biquad high_pass = digital(38.13547087602444, rate, 0.5003270373238773, 1.004994898714688, 0, 0);
  float *response = malloc((size_t)taps * sizeof *response);
  if (!response) return wf_error_array(WF_MEMORY_ERROR, "[loudness] out of memory");
  for (int64_t i = 0; i < taps; i++) response[i] = (float)filter(&high_pass, filter(&shelf, !i));
  return wf_wrap_data(response, (size_t)taps, WF_FLOAT32, WF_SHAPE(taps), free, response);
}

// A recursion is no array op. But the response falls below 1e-10 within 0.1 s, so the filter is a
// convolution, done in stretches that overlap by that much.
static wf_array k_weighted(wf_array audio, int64_t rate) {
  int64_t taps = rate / 10, points = 1, count = wf_dim(audio, -1);
  while (points < 4 * taps) points *= 2;
  int64_t hop = points - taps;
  wf_array padded = wf_pad(audio, .before = WF_INTS(taps), .axes = WF_AXES(-1),
                           .after = WF_INTS(wf_round_up(count, hop) - count));
  wf_array response = wf_rfft(impulse_response(rate, taps), .length = points);
  wf_array stretches = wf_irfft(wf_mul(wf_rfft(wf_signal_frames(padded, points, hop)), response));
  return wf_narrow(wf_flatten(wf_narrow(stretches, -1, taps, hop), .from = -2), -1, 0, count);
}

static wf_array channel_weights(int64_t channels, wf_array given) {
  static const float usual[][6] = {{1},
                                   {1, 1},
                                   {1, 1, 1},
                                   {1, 1, 1.41f, 1.41f},
                                   {1, 1, 1, 1.41f, 1.41f},
                                   {1, 1, 1, 0, 1.41f, 1.41f}};
  if (given && (wf_failed(given) || (wf_ndim(given) == 1 && wf_size(given) == channels))) {
    return wf_astype(given, WF_FLOAT32);
  }
  if (!given && channels > 0 && channels <= (int64_t)WF_COUNT_OF(usual)) {
    return wf_from_data(usual[channels - 1], (size_t)channels, WF_FLOAT32, WF_SHAPE(channels));
  }
  return wf_error_array(WF_VALUE_ERROR,
                        "[loudness] it needs a weight for each of %" PRId64 " channels", channels);
}

// The mean of the blocks' powers above `gate`, as (..., 1); 0 if there are none.
static wf_array gated_mean(wf_array powers, wf_array gate) {
  wf_array passes = wf_astype(wf_greater(powers, gate), WF_FLOAT32);
  wf_array sum = wf_sum(wf_mul(powers, passes), .axes = WF_AXES(-1), .keepdims = true);
  return wf_div(sum, wf_maximum(wf_sum(passes, .axes = WF_AXES(-1), .keepdims = true), 1));
}

// The power whose level is the loudness, as (..., 1).
static wf_array gated_power(wf_array audio, int64_t rate, const wf_loudness_options *options) {
  wf_loudness_options given;
  wf_copy_options(&given, sizeof given, options);
  if (wf_check_signal("loudness", audio) || wf_check_sample_rate("loudness", rate)) {
    return wf_last_error_array();
  }
  int64_t step = (rate + 5) / 10;
  if (rate < LEAST_RATE || wf_dim(audio, -1) < STEPS_PER_BLOCK * step) {
    return wf_error_array(WF_VALUE_ERROR,
                          "[loudness] it takes 0.4 seconds at %d Hz or more, not %" PRId64
                          " samples at %" PRId64 " Hz",
                          LEAST_RATE, wf_dim(audio, -1), rate);
  }
  audio = wf_atleast_2d(wf_astype(audio, WF_FLOAT32));
  if (wf_failed(audio)) return audio;
  wf_array weights = wf_expand_dims(channel_weights(wf_dim(audio, -2), given.weights), WF_AXES(1));
  wf_array squares = wf_square(wf_signal_frames(k_weighted(audio, rate), step, step));
  wf_array steps =
      wf_sum(wf_mul(wf_mean(squares, .axes = WF_AXES(-1)), weights), .axes = WF_AXES(-2));
  wf_array blocks = wf_mean(wf_signal_frames(steps, STEPS_PER_BLOCK, 1), .axes = WF_AXES(-1));

  wf_array absolute = wf_weak_float(pow(10, (-70 - OFFSET) / 10));
  return gated_mean(blocks, wf_maximum(wf_div(gated_mean(blocks, absolute), 10), absolute));
}

wf_array(wf_loudness)(wf_array audio, int64_t sample_rate, const wf_loudness_options *options) {
  WF_SCOPE;
  wf_array power = wf_squeeze(gated_power(audio, sample_rate, options), .axes = WF_AXES(-1));
  return wf_escape(wf_add(wf_mul(wf_log10(power), 10), OFFSET));
}

wf_array(wf_normalize_loudness)(wf_array audio, int64_t sample_rate, double target,
                                const wf_loudness_options *options) {
  if (!isfinite(target)) {
    return wf_error_array(WF_VALUE_ERROR, "[normalize_loudness] the target is not finite");
  }
  WF_SCOPE;
  double wanted = pow(10, (target - OFFSET) / 10);
  wf_array power = gated_power(audio, sample_rate, options);
  wf_array gain = wf_sqrt(wf_div(wanted, wf_where(wf_equal(power, 0), wanted, power)));
  if (wf_ndim(audio) > 1) gain = wf_expand_dims(gain, WF_AXES(-1));
  return wf_escape(wf_astype(wf_mul(audio, gain), wf_dtype_of(audio)));
}
