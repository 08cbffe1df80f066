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

static wf_status fill_defaults(const wf_layer *layer, wf_nn_attention_options *options) {
  if (wf_check_layer(layer, 2, "(..., positions, features)") ||
      wf_check_count(layer, "heads", options->heads)) {
    return wf_last_status();
  }
  if (!options->key_heads) options->key_heads = options->heads;
  if (!options->features) options->features = wf_dim(layer->x, -1);
  if (!options->width && options->features % options->heads) {
    return wf_fail(WF_VALUE_ERROR,
                   "[%s] '%s': %" PRId64 " heads do not divide %" PRId64 " features", layer->op,
                   layer->name, options->heads, options->features);
  }
  if (!options->width) options->width = options->features / options->heads;
  if (!options->value_width) options->value_width = options->width;
  if (!options->keys) options->keys = layer->x;
  if (!options->values) options->values = options->keys;
  bool is_bad = wf_check_count(layer, "key_heads", options->key_heads) ||
                wf_check_count(layer, "width", options->width) ||
                wf_check_count(layer, "value_width", options->value_width);
  return is_bad ? wf_last_status() : WF_OK;
}

wf_array(wf_nn_attention)(wf_params *params, const char *name, wf_array x,
                          const wf_nn_attention_options *options) {
  wf_nn_attention_options given;
  wf_copy_options(&given, sizeof given, options);
  wf_layer layer = {"attention", params, name, x};
  if (fill_defaults(&layer, &given)) return wf_last_error_array();
  WF_SCOPE;
  wf_array queries = project(&layer, "query_proj", x, given.heads, given.width, given.bias);
  wf_array keys = project(&layer, "key_proj", given.keys, given.key_heads, given.width, given.bias);
  wf_array values =
      project(&layer, "value_proj", given.values, given.key_heads, given.value_width, given.bias);
  if (given.rope) {
    queries = (wf_rope)(queries, given.rope);
    keys = (wf_rope)(keys, given.rope);
  }
  wf_array mixed = wf_scaled_dot_product_attention(queries, keys, values, .causal = given.causal,
                                                   .mask = given.mask);
  mixed = wf_flatten(wf_swapaxes(mixed, -2, -3), .from = -2);
  return wf_escape(linear(&layer, "out_proj", mixed, given.features, given.bias));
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

static wf_array attend(const block *self, const char *part, wf_array x,
                       wf_nn_attention_options how) {
  char name[WF_NAME_SIZE];
  if (wf_join_names(self->layer.name, part, name)) return wf_last_error_array();
  how.size = sizeof how;
  how.heads = self->options.heads;
  how.key_heads = self->options.key_heads;
  return wf_nn_dropout(self->layer.params, (wf_nn_attention)(self->layer.params, name, x, &how),
                       self->options.dropout);
}

static wf_array self_attention(const block *self, wf_array x) {
  const wf_nn_transformer_options *options = &self->options;
  wf_nn_attention_options how = {
      .causal = options->causal, .mask = options->mask, .rope = options->rope};
  return attend(self, options->memory ? "self_attention" : "attention", x, how);
}

static wf_array cross_attention(const block *self, wf_array x) {
  wf_nn_attention_options how = {.keys = self->options.memory, .mask = self->options.memory_mask};
  return attend(self, "cross_attention", x, how);
}

static wf_array feed_forward(const block *self, wf_array x) {
  const wf_nn_transformer_options *options = &self->options;
  int64_t features = wf_dim(self->layer.x, -1);
  wf_array y =
      linear(&self->layer, "linear1", x, options->hidden ? options->hidden : 4 * features, true);
  y = wf_nn_dropout(self->layer.params, (options->activation ? options->activation : wf_relu)(y),
                    options->dropout);
  return linear(&self->layer, "linear2", y, features, true);
}

static wf_array residual(const block *self, const char *norm_name,
                         wf_array (*branch)(const block *, wf_array), wf_array x) {
  if (self->options.norm_last) return norm(&self->layer, norm_name, wf_add(x, branch(self, x)));
  return wf_add(x, branch(self, norm(&self->layer, norm_name, x)));
}

static void run_block(const wf_array *inputs, wf_array *outputs, void *context) {
  const block *self = context;
  wf_array x = residual(self, "ln1", self_attention, inputs[0]);
  if (self->options.memory) x = residual(self, "ln2", cross_attention, x);
  outputs[0] = residual(self, self->options.memory ? "ln3" : "ln2", feed_forward, x);
}

wf_array(wf_nn_transformer_block)(wf_params *params, const char *name, wf_array x,
                                  const wf_nn_transformer_options *options) {
  block self = {.layer = {"transformer", params, name, x}};
  wf_copy_options(&self.options, sizeof self.options, options);
  if (wf_check_layer(&self.layer, 2, "(..., positions, features)") ||
      wf_check_count(&self.layer, "features", wf_dim(x, -1))) {
    return wf_last_error_array();
  }
  WF_SCOPE;
  wf_array y;
  if (self.options.recompute) {
    wf_checkpoint(run_block, &self, &x, 1, &y, 1);
  } else {
    run_block(&x, &y, &self);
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
