// The mixers that keep a state of fixed size: LFM2's gated convolution, and the gated delta net.
#include <math.h>

#include "base/util.h"
#include "lm/cache.h"
#include "lm/pass.h"

static wf_array recall(const wf_pass *pass, int64_t index, wf_state_part part, wf_ints shape,
                       wf_dtype dtype) {
  return pass->cache ? wf_cache_recall(pass->cache, index, part) : wf_zeros(shape, dtype);
}

// Convolves x (rows * count, channels) with what came before, giving (rows, count, channels).
static wf_array convolve(const wf_pass *pass, int64_t index, const wf_causal_conv *conv,
                         wf_array x) {
  int64_t channels = wf_dim(conv->taps, 0), reach = pass->lm->conv_width - 1;
  wf_array before = recall(pass, index, WF_CONV_STATE, WF_SHAPE(pass->rows, reach, channels),
                           pass->lm->info.dtype);
  x = wf_reshape(x, WF_SHAPE(pass->rows, pass->count, channels));
  wf_array all = wf_concatenate(WF_ARRAYS(before, x), 1);
  if (pass->cache) {
    wf_cache_keep(pass->cache, index, WF_CONV_STATE,
                  wf_copy(wf_narrow(all, 1, pass->count, reach)));
  }
  wf_array y = wf_conv1d(all, conv->taps, .groups = channels);
  return conv->bias ? wf_add(y, conv->bias) : y;
}

wf_array wf_mix_by_short_conv(const wf_pass *pass, int64_t index, wf_array x) {
  const wf_short_conv *layer = &pass->lm->layers[index].short_conv;
  int64_t width = pass->lm->width;
  wf_array all = wf_linear_apply(&layer->input, x);
  wf_array gated = wf_mul(wf_narrow(all, 1, 0, width), wf_narrow(all, 1, 2 * width, width));
  wf_array mixed = wf_reshape(convolve(pass, index, &layer->conv, gated), WF_SHAPE(-1, width));
  return wf_linear_apply(&layer->output, wf_mul(wf_narrow(all, 1, width, width), mixed));
}

// The gated delta rule (Yang, Kautz and Hatamizadeh, 2024). At each position a head's state S, of
// (key width, value width), decays and is then corrected towards giving the value for the key:
//
//     S = exp(g) S;   S = S + k^T beta (v - k S);   result = q S
//
// All are float32 (rows, heads, positions, width), where the width of g and beta is 1.
typedef struct delta_inputs {
  wf_array queries, keys, values, log_decays, strengths;
} delta_inputs;

static wf_array transposed(wf_array a) { return wf_swapaxes(a, -1, -2); }

static wf_array delta_step(delta_inputs in, wf_array *state) {
  wf_array decay = wf_exp(in.log_decays);
  wf_array error = wf_sub(in.values, wf_mul(wf_matmul(in.keys, *state), decay));
  wf_array correction = wf_mul(transposed(in.keys), wf_mul(error, in.strengths));
  *state = wf_add(wf_mul(*state, decay), correction);
  return wf_matmul(in.queries, *state);
}

// The inverse of I + A, for the part of A (..., size, size) below the diagonal. Diagonal blocks of
// twice the size are inverted at each step. Unlike a series in powers of A, that stays accurate
// when keys repeat.
static wf_array unit_lower_inverse(wf_array a, int64_t size) {
  wf_array columns = wf_arange(0, (double)size, 1, WF_INT32);
  wf_array distance = wf_bitwise_xor(wf_reshape(columns, WF_SHAPE(size, 1)), columns);
  a = wf_tril(a, .offset = -1);
  wf_array inverse = wf_sub(wf_identity(size, WF_FLOAT32), wf_where(wf_equal(distance, 1), a, 0));
  for (int level = 1; INT64_C(1) << level < size; level++) {
    wf_array corners = wf_where(wf_equal(wf_right_shift(distance, level), 1), a, 0);
    inverse = wf_sub(inverse, wf_matmul(wf_matmul(inverse, corners), inverse));
  }
  return inverse;
}

// (rows, heads, positions, width) as (rows, heads, chunks, size, width). Padding changes no state.
static wf_array in_chunks(wf_array a, int64_t size) {
  int64_t padding = wf_round_up(wf_dim(a, 2), size) - wf_dim(a, 2);
  if (padding) a = wf_pad(a, .after = WF_INTS(padding), .axes = WF_AXES(2));
  return wf_unflatten(a, 2, WF_SHAPE(-1, size));
}

static wf_array chunk_at(wf_array a, int64_t chunk) { return wf_narrow(a, 2, chunk, 1); }

// The same rule for many positions. Within a chunk, the corrections solve a triangular system that
// is linear in the state at its start, so only that state is passed on from chunk to chunk.
static wf_array delta_chunks(delta_inputs in, int64_t count, wf_array *state) {
  enum { CHUNK = 64 };
  int64_t size = wf_min64(count, CHUNK), chunk_count = wf_ceil_div(count, size);
  wf_array queries = in_chunks(in.queries, size), keys = in_chunks(in.keys, size);
  wf_array strengths = in_chunks(in.strengths, size);
  wf_array logs = wf_cumsum(in_chunks(in.log_decays, size), .axis = WF_INT(-2));
  wf_array total = wf_narrow(logs, -2, size - 1, 1), from_start = wf_exp(logs);
  wf_array between =
      wf_exp(wf_where(wf_tri(size, .dtype = WF_BOOL), wf_sub(logs, transposed(logs)), -INFINITY));

  wf_array strong_keys = wf_mul(keys, strengths);
  wf_array inverse =
      unit_lower_inverse(wf_mul(wf_matmul(strong_keys, transposed(keys)), between), size);
  wf_array wanted = wf_matmul(inverse, wf_mul(in_chunks(in.values, size), strengths));
  wf_array probes = wf_matmul(inverse, wf_mul(strong_keys, from_start));
  wf_array scores = wf_mul(wf_matmul(queries, transposed(keys)), between);
  wf_array late_queries = wf_mul(queries, from_start), decays = wf_exp(total);
  wf_array late_keys = transposed(wf_mul(keys, wf_exp(wf_sub(total, logs))));

  wf_array results = wf_zeros_like(wanted), s = wf_expand_dims(*state, WF_AXES(2));
  for (int64_t i = 0; i < chunk_count; i++) {
    wf_array errors = wf_sub(chunk_at(wanted, i), wf_matmul(chunk_at(probes, i), s));
    wf_array result =
        wf_add(wf_matmul(chunk_at(late_queries, i), s), wf_matmul(chunk_at(scores, i), errors));
    results = wf_narrow_update(results, result, 2, i);
    s = wf_add(wf_mul(s, chunk_at(decays, i)), wf_matmul(chunk_at(late_keys, i), errors));
  }
  *state = wf_copy(wf_squeeze(s, .axes = WF_AXES(2)));
  return wf_narrow(wf_flatten(results, .from = 2, .to = WF_INT(3)), 2, 0, count);
}

// Anything with the elements of (rows, count, heads, width), as float32 (rows, heads, count,
// width).
static wf_array wide_heads(const wf_pass *pass, wf_array x, int64_t width) {
  x = wf_reshape(wf_astype(x, WF_FLOAT32), WF_SHAPE(pass->rows, pass->count, -1, width));
  return wf_swapaxes(x, 1, 2);
}

// Queries or keys of that Euclidean `length`, repeated for each head that shares them.
static wf_array directions(const wf_pass *pass, wf_array x, double length) {
  const wf_lm *lm = pass->lm;
  double width = (double)lm->delta.key_width;
  x = wf_rms_norm(wide_heads(pass, x, lm->delta.key_width), .eps = WF_FLOAT(1e-6 / width));
  x = wf_mul(x, length / sqrt(width));
  int64_t sharing = lm->delta.head_count / lm->delta.key_head_count;
  if (sharing == 1) return x;
  return lm->delta.is_tiled ? wf_tile(x, WF_INTS(1, sharing, 1, 1))
                            : wf_repeat(x, sharing, .axis = WF_INT(1));
}

wf_array wf_mix_by_delta_net(const wf_pass *pass, int64_t index, wf_array x) {
  const wf_lm *lm = pass->lm;
  const wf_delta_net *layer = &lm->layers[index].delta_net;
  int64_t heads = lm->delta.head_count, key_width = lm->delta.key_width;
  int64_t width = lm->delta.value_width, keys = lm->delta.key_head_count * key_width;

  wf_array all = convolve(pass, index, &layer->conv, wf_linear_apply(&layer->input, x));
  all = lm->activation(wf_astype(all, WF_FLOAT32));
  wf_array steps = wf_logaddexp(wf_add(wf_linear_apply(&layer->step, x), layer->step_bias), 0);
  delta_inputs in = {
      .queries = directions(pass, wf_narrow(all, 2, 0, keys), 1 / sqrt((double)key_width)),
      .keys = directions(pass, wf_narrow(all, 2, keys, keys), 1),
      .values = wide_heads(pass, wf_narrow(all, 2, 2 * keys, heads * width), width),
      .log_decays = wide_heads(pass, wf_mul(steps, layer->decay_rate), 1),
      .strengths = wide_heads(pass, wf_sigmoid(wf_linear_apply(&layer->strength, x)), 1)};

  wf_array state = recall(pass, index, WF_DELTA_STATE,
                          WF_SHAPE(pass->rows, heads, key_width, width), WF_FLOAT32);
  wf_array mixed =
      pass->count == 1 ? delta_step(in, &state) : delta_chunks(in, pass->count, &state);
  if (pass->cache) wf_cache_keep(pass->cache, index, WF_DELTA_STATE, state);

  mixed = wf_norm_apply(&layer->norm, wf_astype(wf_swapaxes(mixed, 1, 2), lm->info.dtype));
  wf_array gate = lm->activation(wf_linear_apply(&layer->gate, x));
  return wf_linear_apply(&layer->output,
                         wf_mul(wf_reshape(mixed, WF_SHAPE(-1, heads * width)), gate));
}
