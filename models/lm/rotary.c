// The periods that each rope scaling gives, and turning queries and keys by them.
#include "lm/rotary.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <weft/weft.h>

#include "base/util.h"

enum { MAX_PAIRS = 2048 };

static double period_of(double base, int64_t pair, int64_t pair_count) {
  return pow(base, (double)pair / (double)pair_count);
}

static double clamp_to_unit(double value) { return fmin(fmax(value, 0), 1); }

// Mixes a pair's frequency with that `share` of the one that is `factor` times lower.
static void slow_down(wf_rotary *rotary, int64_t pair, double share) {
  rotary->periods[pair] = (float)(rotary->periods[pair] / (1 - share + share / rotary->factor));
}

static void extend_context(wf_rotary *rotary) {
  double length = fmin(rotary->factor * (double)rotary->original_length, WF_CONFIG_MAX_SIZE);
  rotary->context_length = wf_max64(rotary->context_length, (int64_t)length);
}

static void scale_linearly(const wf_config *config, wf_rotary *rotary) {
  rotary->factor = wf_config_positive(config, "factor", 0);
  for (int64_t i = 0; i < rotary->pair_count; i++) slow_down(rotary, i, 1);
}

static void scale_dynamically(const wf_config *config, wf_rotary *rotary) {
  rotary->factor = wf_config_positive(config, "factor", 0);
  rotary->original_length = rotary->context_length;
  rotary->is_dynamic = true;
  extend_context(rotary);
}

// Pairs that turn often within the original length stay, and those that turn seldom are slowed.
static void scale_as_llama3(const wf_config *config, wf_rotary *rotary) {
  rotary->factor = wf_config_positive(config, "factor", 0);
  double low = wf_config_positive(config, "low_freq_factor", 1);
  double high = wf_config_positive(config, "high_freq_factor", 4);
  for (int64_t i = 0; i < rotary->pair_count; i++) {
    double turns = (double)rotary->original_length / (2 * M_PI * rotary->periods[i]);
    slow_down(rotary, i, clamp_to_unit((high - turns) / (high - low)));
  }
}

// The pair, as a fraction, that makes so many turns within the original length.
static double pair_with_turns(const wf_rotary *rotary, double turns) {
  double period = (double)rotary->original_length / (2 * M_PI * turns);
  return (double)rotary->pair_count * log(period) / log(rotary->base);
}

static double yarn_magnitude(double factor, double weight) {
  return factor > 1 ? 0.1 * weight * log(factor) + 1 : 1;
}

static void scale_as_yarn(const wf_config *config, wf_rotary *rotary) {
  double first = pair_with_turns(rotary, wf_config_positive(config, "beta_fast", 32));
  double last = pair_with_turns(rotary, wf_config_positive(config, "beta_slow", 1));
  if (wf_config_flag(config, "truncate", true)) {
    first = floor(first);
    last = ceil(last);
  }
  first = fmax(first, 0);
  last = fmin(last, (double)(2 * rotary->pair_count - 1));
  for (int64_t i = 0; i < rotary->pair_count; i++) {
    slow_down(rotary, i,
              clamp_to_unit(((double)i - first) / (last == first ? 1e-3 : last - first)));
  }
  double over = wf_config_number(config, "mscale", 0);
  double under = wf_config_number(config, "mscale_all_dim", 0);
  double magnitude = yarn_magnitude(rotary->factor, 1);
  if (over > 0 && under > 0) {
    magnitude = yarn_magnitude(rotary->factor, over) / yarn_magnitude(rotary->factor, under);
  }
  rotary->magnitude = wf_config_positive(config, "attention_factor", magnitude);
  extend_context(rotary);
}

static void stretch(const wf_config *config, const char *key, const wf_rotary *rotary,
                    float *periods) {
  const wf_json *factors = wf_config_list(config, key, WF_JSON_FLOAT);
  bool fits = factors && factors->count == (size_t)rotary->pair_count;
  for (int64_t i = 0; fits && i < rotary->pair_count; i++) {
    double factor = wf_config_as_number(&factors->items[i]);
    periods[i] = (float)(period_of(rotary->base, i, rotary->pair_count) * factor);
    fits = factor > 0;
  }
  if (!fits) wf_config_reject(config, key, "a positive number for each pair of rotary features");
}

static void scale_as_longrope(const wf_config *config, wf_rotary *rotary) {
  rotary->long_periods = rotary->periods + rotary->pair_count;
  stretch(config, "short_factor", rotary, rotary->periods);
  stretch(config, "long_factor", rotary, rotary->long_periods);
  double growth = log(fmax(rotary->factor, 1)) / log((double)rotary->original_length);
  rotary->magnitude = wf_config_positive(config, "attention_factor", sqrt(1 + growth));
}

static void scale(const wf_config *config, wf_rotary *rotary) {
  static const struct {
    const char *name;
    void (*apply)(const wf_config *config, wf_rotary *rotary);
  } scalings[] = {{"linear", scale_linearly},      {"dynamic", scale_dynamically},
                  {"llama3", scale_as_llama3},     {"yarn", scale_as_yarn},
                  {"longrope", scale_as_longrope}, {"su", scale_as_longrope}};
  const char *name = wf_config_text(config, "rope_type|type", "default");
  if (strcmp(name, "default") == 0) return;
  // Early Phi-3 files call longrope "yarn".
  if (strcmp(name, "yarn") == 0 && wf_config_find(config, "long_factor")) name = "longrope";
  for (size_t i = 0; i < WF_COUNT_OF(scalings); i++) {
    if (strcmp(name, scalings[i].name) != 0) continue;
    scalings[i].apply(config, rotary);
    return;
  }
  wf_problem_note(config->problem, WF_UNSUPPORTED_ERROR,
                  "the rope scaling '%.80s' is not supported", name);
}

void wf_rotary_read(const wf_config *config, const char *base_key, int64_t head_width,
                    int64_t context_length, wf_arena *arena, wf_rotary *rotary) {
  double share = wf_config_positive(config, "partial_rotary_factor", 1);
  int64_t width = share <= 1 ? (int64_t)((double)head_width * share) : 0;
  if (width < 2 || width % 2 || width / 2 > MAX_PAIRS) {
    wf_problem_note(config->problem, WF_VALUE_ERROR,
                    "the settings 'head_dim' and 'partial_rotary_factor' must give an even number "
                    "of rotary features, from 2 to %d",
                    2 * MAX_PAIRS);
    return;
  }
  int64_t original = wf_config_size(config, "original_max_position_embeddings", context_length);
  *rotary = (wf_rotary){
      .pair_count = width / 2,
      .interleaves = wf_config_flag(config, "rope_traditional", false),
      .base = wf_config_positive(config, base_key, 10000),
      .factor = wf_config_positive(config, "factor", (double)context_length / (double)original),
      .magnitude = 1,
      .context_length = context_length,
      .periods = WF_ARENA_NEW(arena, float, (size_t)width),
      .original_length = original};
  if (!wf_problem_allocated(config->problem, rotary->periods)) return;
  for (int64_t i = 0; i < rotary->pair_count; i++) {
    rotary->periods[i] = (float)period_of(rotary->base, i, rotary->pair_count);
  }
  scale(config, rotary);
}

static bool has_outgrown(const wf_rotary *rotary, int64_t length) {
  return (rotary->is_dynamic || rotary->long_periods) && length > rotary->original_length;
}

static wf_array periods_at(const wf_rotary *rotary, int64_t length) {
  int64_t count = rotary->pair_count;
  if (!has_outgrown(rotary, length)) return rotary->usual_periods;
  if (rotary->long_periods) {
    return wf_from_data(rotary->long_periods, (size_t)count, WF_FLOAT32, WF_SHAPE(count));
  }
  double excess = (double)length / (double)rotary->original_length - 1;
  double base =
      rotary->base * pow(1 + rotary->factor * excess, (double)count / (double)(count - 1));
  float periods[MAX_PAIRS];
  for (int64_t i = 0; i < count; i++) periods[i] = (float)period_of(base, i, count);
  return wf_from_data(periods, (size_t)count, WF_FLOAT32, WF_SHAPE(count));
}

// Turning the pair (1, 0) gives its cosine and sine: (rows, count, 1, 2, pairs), or (..., pairs,
// 2).
static wf_array turned_units(const wf_rotary *rotary, int64_t rows, int64_t count,
                             const wf_rope_options *where) {
  int64_t pairs = rotary->pair_count;
  wf_ints shape =
      rotary->interleaves ? WF_SHAPE(rows, count, 1, pairs, 2) : WF_SHAPE(rows, count, 1, 2, pairs);
  wf_array unit = wf_mul(wf_arange(1, -1, -1, WF_FLOAT32), rotary->magnitude);
  if (!rotary->interleaves) unit = wf_reshape(unit, WF_SHAPE(2, 1));
  wf_array units = wf_reshape(wf_broadcast_to(unit, shape), WF_SHAPE(rows, count, 2 * pairs));
  wf_rope_options how = *where;
  how.traditional = rotary->interleaves;
  return wf_reshape((wf_rope)(units, &how), shape);
}

static wf_turns turns_of(const wf_rotary *rotary, wf_array turned) {
  int axis = rotary->interleaves ? -1 : -2;
  wf_array cosines = wf_narrow(turned, axis, 0, 1), sines = wf_narrow(turned, axis, 1, 1);
  return (wf_turns){rotary, wf_concatenate(WF_ARRAYS(cosines, cosines), axis),
                    wf_concatenate(WF_ARRAYS(wf_neg(sines), sines), axis)};
}

static wf_array turned_row(const wf_rotary *rotary, int64_t start, int64_t count, int64_t length) {
  return turned_units(
      rotary, 1, count,
      WF_OPTIONS(wf_rope_options, .freqs = periods_at(rotary, length), .offset = start));
}

wf_turns wf_turns_from(const wf_rotary *rotary, int64_t start, int64_t count, int64_t length) {
  return turns_of(rotary, turned_row(rotary, start, count, length));
}

wf_turns wf_turns_for_rows(const wf_rotary *rotary, const int64_t *starts, int64_t rows,
                           int64_t count) {
  wf_array offsets = wf_from_data(starts, (size_t)rows, WF_INT64, WF_SHAPE(rows));
  wf_array turned =
      turned_units(rotary, rows, count,
                   WF_OPTIONS(wf_rope_options, .freqs = rotary->usual_periods, .offsets = offsets));
  for (int64_t row = 0; row < rows; row++) {
    int64_t length = starts[row] + count;
    if (!has_outgrown(rotary, length)) continue;
    turned = wf_narrow_update(turned, turned_row(rotary, starts[row], count, length), 0, row);
  }
  return turns_of(rotary, turned);
}

// (a, b) becomes (a cos - b sin, b cos + a sin).
static wf_array turn_all(const wf_turns *turns, wf_array x, const int64_t shape[4]) {
  int64_t count = turns->rotary->pair_count;
  bool interleaves = turns->rotary->interleaves;
  wf_array pairs = wf_reshape(
      x, WF_SHAPE(shape[0], shape[1], shape[2], interleaves ? count : 2, interleaves ? 2 : count));
  wf_array partners = wf_slice(pairs, .step = WF_INTS(-1), .axes = WF_AXES(interleaves ? -1 : -2));
  return wf_astype(wf_add(wf_mul(pairs, turns->cosines), wf_mul(partners, turns->sines)),
                   wf_dtype_of(x));
}

wf_array wf_turn(const wf_turns *turns, wf_array x, const int64_t shape[4]) {
  if (!turns->rotary) return x;
  int64_t width = 2 * turns->rotary->pair_count;
  if (width == shape[3]) return turn_all(turns, x, shape);
  x = wf_reshape(x, (wf_ints){shape, 4});
  wf_array turned = turn_all(turns, wf_narrow(x, -1, 0, width), shape);
  return wf_concatenate(
      WF_ARRAYS(wf_flatten(turned, .from = 3), wf_narrow(x, -1, width, shape[3] - width)), -1);
}
