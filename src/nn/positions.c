// Encodings of position that have no parameters.
#include <inttypes.h>
#include <math.h>
#include <weft/weft.h>

#include "nn/floats.h"
#include "nn/options.h"

wf_array(wf_sinusoidal)(wf_array positions, int64_t features,
                        const wf_sinusoidal_options *options) {
  wf_sinusoidal_options given;
  wf_copy_options(&given, sizeof given, options);
  double lowest = wf_nonzero_or(given.min_frequency, 1e-4),
         highest = wf_nonzero_or(given.max_frequency, 1);
  if (wf_check(positions)) return wf_last_error_array();
  if (features < 2 || features % 2) {
    return wf_error_array(WF_VALUE_ERROR,
                          "[sinusoidal] needs an even count of features, not %" PRId64, features);
  }
  if (!isfinite(log(lowest) + log(highest))) {
    return wf_error_array(WF_VALUE_ERROR, "[sinusoidal] frequencies %g and %g must be above 0",
                          lowest, highest);
  }
  WF_SCOPE;
  wf_array t = wf_expand_dims(wf_widened_real("sinusoidal", positions), WF_AXES(-1));
  if (wf_failed(t)) return wf_escape(t);
  wf_array frequencies =
      wf_exp(wf_linspace(log(highest), log(lowest), features / 2, .dtype = wf_dtype_of(t)));
  wf_array angles = wf_mul(t, given.full_turns ? wf_mul(frequencies, 2 * M_PI) : frequencies);
  wf_array waves[] = {wf_sin(angles), wf_cos(angles)};
  wf_array y = wf_concatenate(WF_ARRAYS(waves[given.cos_first], waves[!given.cos_first]), -1);
  return wf_escape(wf_mul(y, wf_float_or(given.scale, sqrt(2 / (double)features))));
}

// For n heads, a power of two, the slopes are 2^(-8k / n) with k = 1 to n. Further heads take
// those between them, at k = 1/2, 3/2 and so on.
static wf_array alibi_slopes(int64_t heads) {
  double n = exp2(floor(log2((double)heads)));
  wf_array whole = wf_arange(1, n + 1, 1, WF_FLOAT32);
  wf_array between = wf_arange(0.5, (double)heads - n, 1, WF_FLOAT32);
  return wf_power(2, wf_mul(wf_concatenate(WF_ARRAYS(whole, between), 0), -8 / n));
}

wf_array wf_alibi(int64_t heads, int64_t queries, int64_t keys) {
  if (heads < 1 || queries < 0 || keys < 0 || (heads | queries | keys) > INT32_MAX) {
    return wf_error_array(WF_VALUE_ERROR, "[alibi] there is no mask of shape %s",
                          WF_INTS_TEXT(WF_SHAPE(heads, queries, keys)));
  }
  WF_SCOPE;
  wf_array rows = wf_arange((double)(keys - queries), (double)keys, 1, WF_FLOAT32);
  wf_array columns = wf_arange(0, (double)keys, 1, WF_FLOAT32);
  wf_array distances = wf_abs(wf_sub(wf_expand_dims(rows, WF_AXES(1)), columns));
  return wf_escape(
      wf_mul(wf_reshape(alibi_slopes(heads), WF_SHAPE(heads, 1, 1)), wf_neg(distances)));
}
