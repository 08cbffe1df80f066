// The gated delta rule, one position at a time.
#include "core/error.h"
#include "core/outputs.h"
#include "ops/ops.h"

enum { QUERIES, KEYS, VALUES, DECAYS, STRENGTHS, INPUT_COUNT };

static wf_status check_shape(const char *name, wf_array a, wf_ints shape) {
  if (wf_check(a)) return wf_last_status();
  if (wf_ints_equal(wf_shape(a), shape)) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "[gated_delta] the %s must have shape %s, not %s", name,
                 WF_INTS_TEXT(shape), WF_INTS_TEXT(wf_shape(a)));
}

static wf_status check(const wf_array in[INPUT_COUNT], const wf_gated_delta_options *given) {
  for (int i = 0; i < INPUT_COUNT; i++) {
    if (wf_check(in[i])) return wf_last_status();
    if (!wf_dtype_is_float(in[i]->dtype))
      return wf_check(wf_refuse_dtype("gated_delta", "real floats", in[i]->dtype));
  }
  const int64_t *key = in[QUERIES]->shape, *value = in[VALUES]->shape;
  if (in[QUERIES]->ndim != 4 || in[VALUES]->ndim != 4 || !key[2] || value[2] % key[2]) {
    return wf_fail(WF_VALUE_ERROR,
                   "[gated_delta] needs four axes, and value heads that are a multiple of the key "
                   "heads, not %s and %s",
                   WF_INTS_TEXT(wf_shape(in[QUERIES])), WF_INTS_TEXT(wf_shape(in[VALUES])));
  }
  const int64_t gate[] = {key[0], key[1], value[2], key[3]};
  bool fails = check_shape("keys", in[KEYS], wf_shape(in[QUERIES])) ||
               check_shape("values", in[VALUES], WF_SHAPE(key[0], key[1], value[2], value[3])) ||
               check_shape("decays", in[DECAYS], (wf_ints){gate, in[DECAYS]->ndim == 4 ? 4 : 3}) ||
               check_shape("strengths", in[STRENGTHS], (wf_ints){gate, 3}) ||
               (given->mask && check_shape("mask", given->mask, (wf_ints){gate, 2})) ||
               (given->initial_state && check_shape("state", given->initial_state,
                                                    WF_SHAPE(key[0], value[2], value[3], key[3])));
  return fails ? wf_last_status() : WF_OK;
}

// Position t of (batch, positions, ...), which broadcasts with the state once it has these axes.
static wf_array at(wf_array a, int64_t t, wf_ints new_axes) {
  return wf_expand_dims(wf_index(a, WF_AT(WF_ALL, t)), new_axes);
}

static wf_array times_vector(wf_array state, wf_array vector) {
  return wf_sum(wf_mul(state, vector), .axes = WF_AXES(-1), .keepdims = true);
}

// Gives the result at position t, as (batch, heads, value_width, 1).
static wf_array step(const wf_array in[INPUT_COUNT], wf_array mask, int64_t t, wf_array *state) {
  wf_array key = at(in[KEYS], t, WF_AXES(2));
  wf_array next = wf_mul(*state, at(in[DECAYS], t, WF_AXES(2)));
  wf_array error = wf_sub(at(in[VALUES], t, WF_AXES(3)), times_vector(next, key));
  next = wf_add(next, wf_mul(wf_mul(error, at(in[STRENGTHS], t, WF_AXES(2, 3))), key));
  wf_array result = times_vector(next, at(in[QUERIES], t, WF_AXES(2)));
  wf_array is_seen = mask ? at(mask, t, WF_AXES(1, 2, 3)) : NULL;
  *state = mask ? wf_where(is_seen, next, *state) : next;
  return mask ? wf_where(is_seen, result, 0) : result;
}

static wf_array run(wf_array in[INPUT_COUNT], const wf_gated_delta_options *given,
                    wf_array *state) {
  wf_dtype dtype = in[QUERIES]->dtype, wide = wf_wide_dtype(dtype);
  const int64_t *key = in[QUERIES]->shape, *value = in[VALUES]->shape;
  wf_array results = wf_zeros(wf_shape(in[VALUES]), dtype);
  *state = given->initial_state ? wf_astype(given->initial_state, wide)
                                : wf_zeros(WF_SHAPE(key[0], value[2], value[3], key[3]), wide);
  if (in[DECAYS]->ndim == 3) in[DECAYS] = wf_expand_dims(in[DECAYS], WF_AXES(3));
  for (int i = 0; i < INPUT_COUNT; i++) {
    in[i] = wf_astype(in[i], wide);
    if (i <= KEYS) in[i] = wf_repeat(in[i], value[2] / key[2], .axis = WF_INT(2));
  }
  for (int64_t t = 0; t < key[1] && !wf_failed(results); t++)
    results = wf_narrow_update(results, wf_moveaxis(step(in, given->mask, t, state), 3, 1), 1, t);
  return results;
}

wf_array(wf_gated_delta)(wf_array queries, wf_array keys, wf_array values, wf_array decays,
                         wf_array strengths, const wf_gated_delta_options *options) {
  wf_gated_delta_options given;
  wf_copy_options(&given, sizeof given, options);
  wf_array in[INPUT_COUNT] = {queries, keys, values, decays, strengths}, results[2] = {0};
  wf_scope scope = wf_scope_open();
  wf_status status = check(in, &given);
  if (!status) results[0] = run(in, &given, &results[1]);
  wf_close_with(&scope, status, results, 2);
  if (given.final_state) *given.final_state = results[1];
  return results[0];
}
