// The decoder: embeddings, blocks of a mixer and a feed-forward layer, and the output head.
#include <math.h>

#include "lm/cache.h"
#include "lm/pass.h"

// Anything with the elements of (rows, count, heads, width), as (rows, heads, count, width).
static wf_array by_head(wf_array x, const int64_t shape[4]) {
  if (shape[1] == 1) return wf_reshape(x, WF_SHAPE(shape[0], shape[2], 1, shape[3]));
  return wf_swapaxes(wf_reshape(x, (wf_ints){shape, 4}), 1, 2);
}

static wf_array by_token(const wf_pass *pass, wf_array x) {
  if (pass->count > 1) x = wf_swapaxes(x, 1, 2);
  return wf_reshape(x, WF_SHAPE(pass->rows * pass->count, -1));
}

// Queries or keys, normalised by head and turned to their positions.
static wf_array positioned(const wf_pass *pass, const wf_lm_layer *layer, const wf_norm *norm,
                           wf_array x, const int64_t shape[4]) {
  if (norm->weight) x = wf_norm_apply(norm, wf_reshape(x, (wf_ints){shape, 4}));
  return by_head(wf_turn(&pass->turns[layer->mixer], x, shape), shape);
}

typedef struct projections {
  wf_array queries, keys, values, gates;
} projections;

static projections project(const wf_lm *lm, const wf_lm_attention *attention, wf_array x) {
  int64_t width = lm->head_width, queries = lm->head_count * width;
  if (lm->traits.fused_attention) {
    int64_t keys = lm->key_head_count * width;
    wf_array all = wf_linear_apply(&attention->fused, x);
    return (projections){wf_narrow(all, 1, 0, queries), wf_narrow(all, 1, queries, keys),
                         wf_narrow(all, 1, queries + keys, keys), NULL};
  }
  projections made = {.queries = wf_linear_apply(&attention->query, x)};
  made.keys = wf_linear_apply(&attention->key, x);
  made.values = wf_linear_apply(&attention->value, x);
  if (lm->traits.gated_attention) {
    wf_array both = wf_reshape(made.queries, WF_SHAPE(-1, lm->head_count, 2 * width));
    made.queries = wf_narrow(both, 2, 0, width);
    made.gates = wf_flatten(wf_sigmoid(wf_narrow(both, 2, width, width)), .from = 1);
  }
  return made;
}

static wf_array mix_by_attention(const wf_pass *pass, int64_t index, wf_array x) {
  const wf_lm *lm = pass->lm;
  const wf_lm_layer *layer = &lm->layers[index];
  const wf_lm_attention *attention = &layer->attention;
  const int64_t query_shape[] = {pass->rows, pass->count, lm->head_count, lm->head_width};
  const int64_t key_shape[] = {pass->rows, pass->count, lm->key_head_count, lm->head_width};

  projections made = project(lm, attention, x);
  wf_array queries = positioned(pass, layer, &attention->query_norm, made.queries, query_shape);
  wf_visible seen = {.keys = positioned(pass, layer, &attention->key_norm, made.keys, key_shape),
                     .values = by_head(made.values, key_shape),
                     .window = layer->mixer == WF_SLIDING_ATTENTION ? lm->window : 0};
  if (pass->cache) {
    queries = wf_astype(queries, lm->cache_dtype);
    seen = wf_cache_extend(pass->cache, index, wf_astype(seen.keys, lm->cache_dtype),
                           wf_astype(seen.values, lm->cache_dtype));
  }
  wf_array mixed = wf_scaled_dot_product_attention(
      queries, seen.keys, seen.values, .scale = WF_FLOAT(attention->scale), .causal = true,
      .window = seen.window, .key_lengths = seen.lengths);
  mixed = wf_astype(by_token(pass, mixed), wf_dtype_of(x));
  return wf_linear_apply(&attention->output, made.gates ? wf_mul(mixed, made.gates) : mixed);
}

static wf_array mix(const wf_pass *pass, int64_t index, wf_array x) {
  switch (pass->lm->layers[index].mixer) {
  case WF_SHORT_CONV: return wf_mix_by_short_conv(pass, index, x);
  case WF_DELTA_NET: return wf_mix_by_delta_net(pass, index, x);
  default: return mix_by_attention(pass, index, x);
  }
}

static wf_array feed_densely(const wf_lm *lm, const wf_feed_forward *feed, wf_array x) {
  wf_array inner;
  if (lm->traits.no_gate) {
    inner = lm->activation(wf_linear_apply(&feed->up, x));
  } else if (lm->traits.fused_gate) {
    wf_array both = wf_linear_apply(&feed->up, x);
    wf_array gate = lm->activation(wf_narrow(both, 1, 0, lm->feed_width));
    inner = wf_mul(gate, wf_narrow(both, 1, lm->feed_width, lm->feed_width));
  } else {
    wf_array gate = lm->activation(wf_linear_apply(&feed->gate, x));
    inner = wf_mul(gate, wf_linear_apply(&feed->up, x));
  }
  return wf_linear_apply(&feed->down, inner);
}

// Each token goes through the experts that the router rates highest, weighted by those ratings.
static wf_array feed_experts(const wf_lm *lm, const wf_feed_forward *feed, wf_array x) {
  wf_array ratings = wf_astype(wf_linear_apply(&feed->router, x), WF_FLOAT32);
  wf_array picks = wf_stop_gradient(wf_argtopk(ratings, lm->experts.used));
  wf_array shares = lm->experts.normalizes
                        ? wf_softmax(wf_take_along_axis(ratings, picks, -1), .axes = WF_AXES(-1))
                        : wf_take_along_axis(wf_softmax(ratings, .axes = WF_AXES(-1)), picks, -1);

  wf_array rows = wf_reshape(x, WF_SHAPE(-1, 1, 1, lm->width));
  wf_array gate = lm->activation(wf_linear_apply_picked(&feed->gate, rows, picks));
  wf_array inner = wf_mul(gate, wf_linear_apply_picked(&feed->up, rows, picks));
  wf_array results = wf_linear_apply_picked(&feed->down, inner, picks);
  wf_array weighted = wf_mul(results, wf_expand_dims(shares, WF_AXES(2, 3)));
  return wf_astype(wf_sum(weighted, .axes = WF_AXES(1, 2)), wf_dtype_of(x));
}

static wf_array last_positions(const wf_pass *pass, wf_array x, int64_t last) {
  if (last == pass->count) return x;
  x = wf_reshape(x, WF_SHAPE(pass->rows, pass->count, -1));
  return wf_reshape(wf_narrow(x, 1, pass->count - last, last), WF_SHAPE(pass->rows * last, -1));
}

// Only the `last` positions of each row go on from the mixer.
static wf_array block(const wf_pass *pass, int64_t index, wf_array x, int64_t last) {
  const wf_lm_layer *layer = &pass->lm->layers[index];
  wf_array mixed = mix(pass, index, wf_norm_apply(&layer->before_mixer, x));
  x = last_positions(pass, wf_add(x, wf_norm_apply(&layer->after_mixer, mixed)), last);
  wf_array fed = (layer->has_experts ? feed_experts : feed_densely)(
      pass->lm, &layer->feed, wf_norm_apply(&layer->before_feed, x));
  return wf_add(x, wf_norm_apply(&layer->after_feed, fed));
}

static wf_array embed(const wf_pass *pass, wf_array tokens) {
  const wf_lm *lm = pass->lm;
  wf_array ids = pass->embeddings ? wf_maximum(tokens, 0) : tokens;
  wf_array x = wf_linear_look_up(&lm->embedding, ids, lm->info.dtype);
  if (lm->traits.scaled_embeddings) x = wf_mul(x, sqrt((double)lm->width));
  if (pass->embeddings) {
    wf_array is_given = wf_expand_dims(wf_less(tokens, 0), WF_AXES(2));
    x = wf_where(is_given, wf_astype(pass->embeddings, lm->info.dtype), x);
  }
  if (lm->traits.learned_positions) {
    wf_array positions = wf_arange(0, (double)pass->count, 1, WF_INT64);
    if (pass->cache) positions = wf_add(positions, wf_cache_lengths(pass->cache));
    x = wf_add(x, wf_linear_look_up(&lm->positions, positions, lm->info.dtype));
  }
  return wf_reshape(x, WF_SHAPE(-1, lm->width));
}

typedef struct block_call {
  const wf_pass *pass;
  int64_t index, last;
} block_call;

static void call_block(const wf_array *inputs, wf_array *outputs, void *context) {
  const block_call *call = context;
  outputs[0] = block(call->pass, call->index, inputs[0], call->last);
}

static wf_array recomputed_block(const wf_pass *pass, int64_t index, wf_array x, int64_t last) {
  wf_array y;
  wf_checkpoint(call_block, &(block_call){pass, index, last}, &x, 1, &y, 1);
  return y;
}

wf_array wf_decode(const wf_pass *pass, wf_array tokens, int64_t last) {
  const wf_lm *lm = pass->lm;
  wf_array x = embed(pass, tokens);
  for (int64_t i = 0; i < lm->layer_count; i++) {
    int64_t kept = i + 1 < lm->layer_count ? pass->count : last;
    x = (pass->recomputes ? recomputed_block : block)(pass, i, x, kept);
  }
  return pass->cache ? wf_cache_tie(pass->cache, x) : x;
}

wf_array wf_lm_logits(const wf_lm *lm, wf_array states) {
  wf_array logits = wf_linear_apply(&lm->head, wf_norm_apply(&lm->final_norm, states));
  if (lm->logit_cap > 0) logits = wf_mul(wf_tanh(wf_div(logits, lm->logit_cap)), lm->logit_cap);
  return logits;
}
