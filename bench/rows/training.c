// Training steps of ResNet-18 and of a small GPT. training.py says what the sizes mean.
#include <math.h>
#include <stdio.h>

#include "row.h"

enum { HEAD_WIDTH = 64 };

typedef struct name {
  char text[32];
} name;

static name name_in(int block, const char *layer) {
  name made;
  snprintf(made.text, sizeof made.text, "%d.%s", block, layer);
  return made;
}

static wf_array per_channel(wf_params *p, const char *layer, const char *kind, wf_array x) {
  return wf_param(p, layer, kind, WF_SHAPE(wf_dim(x, -1)));
}

// A convolution and its batch norm, which is computed in float32.
static wf_array normed_conv(wf_params *p, const char *layer, wf_array x, int64_t channels,
                            int64_t kernel, int64_t stride) {
  wf_array y = wf_astype(wf_nn_conv2d(p, layer, x, .channels = channels, .kernel = kernel,
                                      .stride = stride, .padding = kernel / 2, .no_bias = true),
                         WF_FLOAT32);
  y = wf_sub(y, wf_mean(y, .axes = WF_AXES(0, 1, 2)));
  wf_array variance = wf_mean(wf_square(y), .axes = WF_AXES(0, 1, 2));
  wf_array scale = wf_mul(per_channel(p, layer, "scale", y), wf_rsqrt(wf_add(variance, 1e-5)));
  return wf_astype(wf_add(wf_mul(y, scale), per_channel(p, layer, "shift", y)), wf_dtype_of(x));
}

static wf_array resnet_loss(wf_params *p, const wf_array *batch, void *context) {
  (void)context;
  wf_array x = wf_relu(normed_conv(p, "stem", batch[0], 64, 7, 2));
  x = wf_max_pool2d(x, .window = 3, .stride = 2, .padding = 1);
  for (int block = 0; block < 8; block++) {
    int64_t channels = 64 << block / 2, stride = channels / wf_dim(x, -1);
    wf_array y = wf_relu(normed_conv(p, name_in(block, "first").text, x, channels, 3, stride));
    y = normed_conv(p, name_in(block, "second").text, y, channels, 3, 1);
    if (stride > 1) x = normed_conv(p, name_in(block, "skip").text, x, channels, 1, stride);
    x = wf_relu(wf_add(x, y));
  }
  wf_array logits = wf_nn_linear(p, "out", wf_mean(x, .axes = WF_AXES(1, 2)), .features = 1000);
  return wf_mean(wf_cross_entropy(logits, batch[1]));
}

static wf_array resnet_train(bench_state *state) {
  if (!state->optimizer) state->optimizer = wf_sgd(1e-3, .momentum = 0.9, .weight_decay = 1e-4);
  wf_array batch[] = {bench_next_batch(state, "images", state->size[0]),
                      bench_next_batch(state, "labels", state->size[0])};
  return wf_train_step(resnet_loss, state->params, state->optimizer, batch, 2, NULL);
}
BENCH_ROW("resnet-train", resnet_train)

static wf_array norm(wf_params *p, const char *layer, wf_array x, wf_dtype dtype) {
  return wf_astype(wf_layer_norm(x, .weight = per_channel(p, layer, "scale", x),
                                 .bias = per_channel(p, layer, "shift", x)),
                   dtype);
}

static wf_array self_attention(wf_array qkv) {
  int64_t width = wf_dim(qkv, -1) / 3;
  wf_array heads[3];
  for (int i = 0; i < 3; i++) {
    wf_array part = wf_narrow(qkv, -1, i * width, width);
    heads[i] = wf_swapaxes(wf_unflatten(part, -1, WF_SHAPE(width / HEAD_WIDTH, HEAD_WIDTH)), 1, 2);
  }
  wf_array mixed = wf_scaled_dot_product_attention(heads[0], heads[1], heads[2], .causal = true);
  return wf_flatten(wf_swapaxes(mixed, 1, 2), .from = 2);
}

static wf_array gelu(wf_array x) {
  return wf_mul(wf_mul(x, 0.5), wf_add(wf_erf(wf_mul(x, M_SQRT1_2)), 1));
}

// The residual stream is float32, and the layers compute in the dtype of the input "precision".
static wf_array gpt_loss(wf_params *p, const wf_array *batch, void *context) {
  const bench_state *state = context;
  wf_dtype dtype = wf_dtype_of(bench_input(state, "precision"));
  wf_array embedding = wf_params_get(p, "tokens.weight");
  wf_array x = wf_take(embedding, batch[0], .axis = WF_INT(0));
  x = wf_add(x, wf_params_get(p, "positions.weight"));
  int64_t width = wf_dim(x, -1);
  for (int block = 0; block < state->size[2]; block++) {
    wf_array y = norm(p, name_in(block, "norm1").text, x, dtype);
    y = wf_nn_linear(p, name_in(block, "qkv").text, y, .features = 3 * width, .no_bias = true);
    y = self_attention(y);
    x = wf_add(x, wf_nn_linear(p, name_in(block, "mix").text, y, .features = width));
    y = norm(p, name_in(block, "norm2").text, x, dtype);
    y = gelu(wf_nn_linear(p, name_in(block, "up").text, y, .features = 4 * width));
    x = wf_add(x, wf_nn_linear(p, name_in(block, "down").text, y, .features = width));
  }
  wf_array logits = wf_matmul(norm(p, "norm", x, dtype), wf_transpose(wf_astype(embedding, dtype)));
  return wf_mean(wf_cross_entropy(logits, batch[1]));
}

static wf_array gpt_train(bench_state *state) {
  if (!state->optimizer) state->optimizer = wf_adamw(3e-4);
  wf_array batch[] = {bench_next_batch(state, "tokens", state->size[0]),
                      bench_next_batch(state, "labels", state->size[0])};
  return wf_train_step(gpt_loss, state->params, state->optimizer, batch, 2, state);
}
BENCH_ROW("gpt-train", gpt_train)
