// Multi-head attention and transformer blocks.
#include <inttypes.h>
#include <stdio.h>
#include <weft/weft.h>

#include "nn/layer.h"
#include "nn/params.h"

static wf_array linear(const wf_layer *layer, const char *part, wf_array x, int64_t features,
                       bool bias) {
  char name[WF_NAME_SIZE];
  if (wf_join_names(layer->name, part, name)) return wf_last_error_array();
  return wf_nn_linear(layer->params, name, x, .features = features, .no_bias = !bias);
}

// Gives (..., heads, positions, width).
static wf_array project(const wf_layer *layer, const char *part, wf_array x, int64_t heads,
                        int64_t width, bool bias) {
  if (width > INT64_MAX / heads) {
    return wf_error_array(WF_VALUE_ERROR, "[%s] '%s' is too wide", layer->op, layer->name);
  }
  wf_array y = linear(layer, part, x, heads * width, bias);
  return wf_swapaxes(wf_unflatten(y, -1, WF_SHAPE(heads, width)), -2, -3);
}

static wf_status fill_defaults(const wf_layer *layer, wf_nn_attention_options *o) {
  if (wf_check_layer(layer, 2, "(..., positions, features)") ||
      wf_check_count(layer, "heads", o->heads)) {
    return wf_last_status();
  }
  if (!o->key_heads) o->key_heads = o->heads;
  if (!o->features) o->features = wf_dim(layer->x, -1);
  if (!o->width && o->features % o->heads) {
    return wf_fail(WF_VALUE_ERROR,
                   "[%s] '%s': %" PRId64 " heads do not divide %" PRId64 " features", layer->op,
                   layer->name, o->heads, o->features);
  }
  if (!o->width) o->width = o->features / o->heads;
  if (!o->value_width) o->value_width = o->width;
  if (!o->keys) o->keys = layer->x;
  if (!o->values) o->values = o->keys;
  bool is_bad = wf_check_count(layer, "key_heads", o->key_heads) ||
                wf_check_count(layer, "width", o->width) ||
                wf_check_count(layer, "value_width", o->value_width);
  return is_bad ? wf_last_status() : WF_OK;
}

wf_array(wf_nn_attention)(wf_params *params, const char *name, wf_array x,
                          const wf_nn_attention_options *options) {
  wf_nn_attention_options o;
  wf_copy_options(&o, sizeof o, options);
  wf_layer layer = {"attention", params, name, x};
  if (fill_defaults(&layer, &o)) return wf_last_error_array();
  WF_SCOPE;
  wf_array queries = project(&layer, "query_proj", x, o.heads, o.width, o.bias);
  wf_array keys = project(&layer, "key_proj", o.keys, o.key_heads, o.width, o.bias);
  wf_array values = project(&layer, "value_proj", o.values, o.key_heads, o.value_width, o.bias);
  if (o.rope) {
    queries = (wf_rope)(queries, o.rope);
    keys = (wf_rope)(keys, o.rope);
  }
  wf_array mixed =
      wf_scaled_dot_product_attention(queries, keys, values, .causal = o.causal, .mask = o.mask);
  mixed = wf_flatten(wf_swapaxes(mixed, -2, -3), .from = -2);
  return wf_escape(linear(&layer, "out_proj", mixed, o.features, o.bias));
}

typedef struct block {
  wf_layer layer;
  wf_nn_transformer_options options;
} block;

static wf_array norm(const wf_layer *layer, const char *part, wf_array x) {
  char name[WF_NAME_SIZE];
  if (wf_join_names(layer->name, part, name)) return wf_last_error_array();
  return wf_nn_layer_norm(layer->params, name, x);
}

static wf_array attend(const block *b, const char *part, wf_array x, wf_nn_attention_options how) {
  char name[WF_NAME_SIZE];
  if (wf_join_names(b->layer.name, part, name)) return wf_last_error_array();
  how.size = sizeof how;
  how.heads = b->options.heads;
  how.key_heads = b->options.key_heads;
  return wf_nn_dropout(b->layer.params, (wf_nn_attention)(b->layer.params, name, x, &how),
                       b->options.dropout);
}

static wf_array self_attention(const block *b, wf_array x) {
  const wf_nn_transformer_options *o = &b->options;
  wf_nn_attention_options how = {.causal = o->causal, .mask = o->mask, .rope = o->rope};
  return attend(b, o->memory ? "self_attention" : "attention", x, how);
}

static wf_array cross_attention(const block *b, wf_array x) {
  wf_nn_attention_options how = {.keys = b->options.memory, .mask = b->options.memory_mask};
  return attend(b, "cross_attention", x, how);
}

static wf_array feed_forward(const block *b, wf_array x) {
  const wf_nn_transformer_options *o = &b->options;
  int64_t features = wf_dim(b->layer.x, -1);
  wf_array y = linear(&b->layer, "linear1", x, o->hidden ? o->hidden : 4 * features, true);
  y = wf_nn_dropout(b->layer.params, (o->activation ? o->activation : wf_relu)(y), o->dropout);
  return linear(&b->layer, "linear2", y, features, true);
}

static wf_array residual(const block *b, const char *norm_name,
                         wf_array (*branch)(const block *, wf_array), wf_array x) {
  if (b->options.norm_last) return norm(&b->layer, norm_name, wf_add(x, branch(b, x)));
  return wf_add(x, branch(b, norm(&b->layer, norm_name, x)));
}

static void run_block(const wf_array *inputs, wf_array *outputs, void *context) {
  const block *b = context;
  wf_array x = residual(b, "ln1", self_attention, inputs[0]);
  if (b->options.memory) x = residual(b, "ln2", cross_attention, x);
  outputs[0] = residual(b, b->options.memory ? "ln3" : "ln2", feed_forward, x);
}

wf_array(wf_nn_transformer_block)(wf_params *params, const char *name, wf_array x,
                                  const wf_nn_transformer_options *options) {
  block b = {.layer = {"transformer", params, name, x}};
  wf_copy_options(&b.options, sizeof b.options, options);
  if (wf_check_layer(&b.layer, 2, "(..., positions, features)") ||
      wf_check_count(&b.layer, "features", wf_dim(x, -1))) {
    return wf_last_error_array();
  }
  WF_SCOPE;
  wf_array y;
  if (b.options.recompute) {
    wf_checkpoint(run_block, &b, &x, 1, &y, 1);
  } else {
    run_block(&x, &y, &b);
  }
  return wf_escape(y);
}

wf_array(wf_nn_transformer)(wf_params *params, const char *name, wf_array x, int64_t blocks,
                            const wf_nn_transformer_options *options) {
  wf_layer layer = {"transformer", params, name, x};
  if (wf_check_layer(&layer, 2, "(..., positions, features)") ||
      wf_check_count(&layer, "blocks", blocks)) {
    return wf_last_error_array();
  }
  WF_SCOPE;
  for (int64_t i = 0; i < blocks && !wf_failed(x); i++) {
    char part[32], joined[WF_NAME_SIZE];
    snprintf(part, sizeof part, "layers.%" PRId64, i);
    x = wf_join_names(name, part, joined) ? wf_last_error_array()
                                          : (wf_nn_transformer_block)(params, joined, x, options);
  }
  return wf_escape(norm(&layer, "ln", x));
}
