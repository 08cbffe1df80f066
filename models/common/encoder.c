// Loading and running the blocks of a transformer encoder.
#include "common/encoder.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

const char *wf_module_name(char whole[WF_NAME_SIZE], const char *prefix, const char *name) {
  snprintf(whole, WF_NAME_SIZE, "%.120s%s%.70s", prefix, *prefix ? "." : "", name);
  return whole;
}

static wf_linear load_linear(wf_loader *loader, const char *prefix, const char *name,
                             int64_t outputs, int64_t inputs, bool has_bias) {
  char module[WF_NAME_SIZE];
  return wf_loader_linear(loader, wf_module_name(module, prefix, name), WF_SHAPE(outputs, inputs),
                          has_bias);
}

wf_attention wf_attention_load(wf_loader *loader, const char *prefix,
                               const wf_attention_names *names, int64_t width, int64_t head_count,
                               wf_attention_biases biases) {
  if (width % head_count != 0) {
    wf_problem_note(&loader->problem, WF_VALUE_ERROR,
                    "a width of %" PRId64 " cannot be shared among %" PRId64 " heads", width,
                    head_count);
  }
  bool has_bias = biases != WF_ONLY_OUTPUT_BIAS;
  wf_attention attention = {.head_count = head_count};
  attention.query = load_linear(loader, prefix, names->query, width, width, has_bias);
  attention.key = load_linear(loader, prefix, names->key, width, width, biases == WF_ALL_BIASES);
  attention.value = load_linear(loader, prefix, names->value, width, width, has_bias);
  attention.output = load_linear(loader, prefix, names->output, width, width, true);
  return attention;
}

static wf_array by_head(const wf_attention *attention, wf_array x) {
  return wf_swapaxes(wf_unflatten(x, 2, WF_SHAPE(attention->head_count, -1)), 1, 2);
}

wf_array wf_attention_heads(const wf_attention *attention, const wf_linear *projection,
                            wf_array x) {
  return by_head(attention, wf_linear_apply(projection, x));
}

wf_array wf_attention_mix(const wf_attention *attention, wf_array queries, wf_array keys,
                          wf_array values, const wf_attention_options *visible) {
  wf_array mixed = (wf_scaled_dot_product_attention)(queries, keys, values, visible);
  return wf_linear_apply(&attention->output, wf_flatten(wf_swapaxes(mixed, 1, 2), .from = 2));
}

wf_array wf_attention_apply(const wf_attention *attention, wf_array x, wf_array source,
                            const wf_attention_options *visible) {
  wf_array queries = wf_attention_heads(attention, &attention->query, x);
  wf_array keys = wf_attention_heads(attention, &attention->key, source);
  wf_array values = wf_attention_heads(attention, &attention->value, source);
  return wf_attention_mix(attention, queries, keys, values, visible);
}

wf_activation wf_config_activation(const wf_config *config, const char *key,
                                   const char *otherwise) {
  const char *name = wf_config_text(config, key, otherwise);
  wf_activation activation = wf_activation_named(name);
  if (!activation) {
    wf_problem_note(config->problem, WF_UNSUPPORTED_ERROR,
                    "the activation '%.80s' is not supported", name);
  }
  return activation;
}

wf_encoder_settings wf_encoder_configure(const wf_config *config, wf_encoder_settings usual) {
  wf_encoder_settings settings = usual;
  settings.block_count = wf_config_size(config, "num_hidden_layers", usual.block_count);
  settings.width = wf_config_size(config, "hidden_size", usual.width);
  settings.head_count = wf_config_size(config, "num_attention_heads", usual.head_count);
  settings.feed_width = wf_config_size(config, "intermediate_size", usual.feed_width);
  settings.eps = wf_config_number(config, "layer_norm_eps", usual.eps);
  if (!usual.activation || wf_config_find(config, "hidden_act")) {
    settings.activation = wf_config_activation(config, "hidden_act", "gelu");
  }
  return settings;
}

static wf_encoder_block load_block(wf_loader *loader, const char *prefix,
                                   const wf_encoder_names *names,
                                   const wf_encoder_settings *settings) {
  int64_t width = settings->width;
  char module[WF_NAME_SIZE];
  wf_encoder_block block;
  block.attention = wf_attention_load(loader, prefix, &names->attention, width,
                                      settings->head_count, settings->biases);
  block.up = load_linear(loader, prefix, names->up, settings->feed_width, width, true);
  block.down = load_linear(loader, prefix, names->down, width, settings->feed_width, true);
  wf_module_name(module, prefix, names->attention_norm);
  block.attention_norm = wf_loader_norm(loader, module, width, true, settings->eps, 0);
  wf_module_name(module, prefix, names->feed_norm);
  block.feed_norm = wf_loader_norm(loader, module, width, true, settings->eps, 0);
  return block;
}

void wf_encoder_load(wf_encoder *encoder, wf_loader *loader, const char *prefix,
                     const wf_encoder_names *names, wf_encoder_settings settings) {
  encoder->settings = settings;
  for (int64_t i = 0; i < settings.block_count && !loader->problem.status; i++) {
    WF_SCOPE;
    char numbered[WF_NAME_SIZE];
    snprintf(numbered, sizeof numbered, "%.100s.%" PRId64, prefix, i);
    wf_encoder_block block = load_block(loader, numbered, names, &settings);
    wf_problem_allocated(&loader->problem, WF_PUSH(&encoder->blocks, block));
  }
}

void wf_encoder_free(wf_encoder *encoder) {
  free(encoder->blocks.items);
  *encoder = (wf_encoder){0};
}

static wf_array feed(const wf_encoder *encoder, const wf_encoder_block *block, wf_array x) {
  wf_array inner = encoder->settings.activation(wf_linear_apply(&block->up, x));
  return wf_linear_apply(&block->down, inner);
}

// Gives (tokens, heads, width / heads) for the run at token `start` of the three projections.
static wf_array attend_to_run(const wf_attention *attention, const wf_array projected[3],
                              int64_t start, struct wf_run run, wf_attention_options visible) {
  wf_array heads[3];
  for (int i = 0; i < 3; i++) {
    wf_array part = wf_narrow(projected[i], 0, start, run.count * run.length);
    heads[i] = by_head(attention, wf_reshape(part, WF_SHAPE(run.count, run.length, -1)));
  }
  if (visible.mask) {
    visible.mask = wf_narrow(wf_narrow(visible.mask, 1, 0, run.length), 2, 0, run.length);
  }
  wf_array mixed = (wf_scaled_dot_product_attention)(heads[0], heads[1], heads[2], &visible);
  return wf_reshape(wf_swapaxes(mixed, 1, 2),
                    WF_SHAPE(run.count * run.length, attention->head_count, -1));
}

static wf_array attend(const wf_attention *attention, wf_array x, const wf_packing *packing,
                       const wf_attention_options *visible) {
  if (!packing) return wf_attention_apply(attention, x, x, visible);
  wf_array projected[3] = {wf_linear_apply(&attention->query, x),
                           wf_linear_apply(&attention->key, x),
                           wf_linear_apply(&attention->value, x)};
  wf_array *parts = calloc(packing->run_count, sizeof(wf_array));
  if (!parts) return wf_error_array(WF_MEMORY_ERROR, "out of memory");
  int64_t start = 0;
  for (size_t i = 0; i < packing->run_count; i++) {
    parts[i] = attend_to_run(attention, projected, start, packing->runs[i], *visible);
    start += packing->runs[i].count * packing->runs[i].length;
  }
  wf_array mixed = wf_concatenate(parts, packing->run_count, 0);
  free(parts);
  return wf_linear_apply(&attention->output, wf_flatten(mixed, .from = 1));
}

// Its scope closes, so that no handle keeps an intermediate from being fused or overwritten.
static wf_array apply_block(const wf_encoder *encoder, const wf_encoder_block *block, wf_array x,
                            const wf_packing *packing, const wf_attention_options *visible) {
  WF_SCOPE;
  if (encoder->settings.norm_first) {
    wf_array normed = wf_norm_apply(&block->attention_norm, x);
    x = wf_add(x, attend(&block->attention, normed, packing, visible));
    return wf_escape(wf_add(x, feed(encoder, block, wf_norm_apply(&block->feed_norm, x))));
  }
  x = wf_add(x, attend(&block->attention, x, packing, visible));
  x = wf_norm_apply(&block->attention_norm, x);
  return wf_escape(wf_norm_apply(&block->feed_norm, wf_add(x, feed(encoder, block, x))));
}

wf_array wf_encoder_apply_packed(const wf_encoder *encoder, wf_array x, const wf_packing *packing,
                                 const wf_attention_options *visible) {
  WF_SCOPE;
  for (size_t i = 0; i < encoder->blocks.count; i++) {
    x = apply_block(encoder, &encoder->blocks.items[i], x, packing, visible);
  }
  return wf_escape(x);
}

wf_array wf_encoder_apply(const wf_encoder *encoder, wf_array x,
                          const wf_attention_options *visible) {
  return wf_encoder_apply_packed(encoder, x, NULL, visible);
}
