// wav2vec2's network.
#include "speech/wav2vec2.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "media/audio.h"

enum { STRETCH = 128 };  // frames that the convolutions make at once

static const wf_encoder_names NAMES = {
    {"attention.q_proj", "attention.k_proj", "attention.v_proj", "attention.out_proj"},
    "layer_norm",
    "feed_forward.intermediate_dense",
    "feed_forward.output_dense",
    "final_layer_norm"};

// Reads a list with a size for each layer, and gives how many there are.
static size_t read_sizes(const wf_config *config, const char *key, size_t count, int64_t *sizes) {
  const wf_json *list = wf_config_list(config, key, WF_JSON_INTEGER);
  bool is_sound = list && list->count && list->count <= WF_MOST_WAVE_LAYERS;
  is_sound = is_sound && (!count || list->count == count);
  for (size_t i = 0; is_sound && i < list->count; i++) {
    sizes[i] = list->items[i].integer;
    is_sound = sizes[i] > 0 && sizes[i] <= WF_CONFIG_MAX_SIZE;
  }
  if (!is_sound) wf_config_reject(config, key, "a size for each of up to 16 layers");
  return is_sound ? list->count : 0;
}

// Gives the channels of the last.
static int64_t load_layers(wf_wav2vec2 *model, wf_loader *loader, const wf_config *config) {
  enum { LONGEST_REACH = 1 << 16 };
  int64_t widths[WF_MOST_WAVE_LAYERS], taps[WF_MOST_WAVE_LAYERS], strides[WF_MOST_WAVE_LAYERS];
  size_t count = read_sizes(config, "conv_dim", 0, widths);
  if (count) count = read_sizes(config, "conv_kernel", count, taps);
  if (count) count = read_sizes(config, "conv_stride", count, strides);
  const char *norm = wf_config_text(config, "feat_extract_norm", "group");
  model->norms_over_time = strcmp(norm, "layer") != 0;
  if (model->norms_over_time && strcmp(norm, "group") != 0) {
    wf_config_reject(config, "feat_extract_norm", "'group' or 'layer'");
  }
  int64_t width = model->hop = model->reach = 1;
  for (size_t i = 0; i < count && !loader->problem.status; width = widths[i++]) {
    char prefix[WF_NAME_SIZE], name[WF_NAME_SIZE];
    snprintf(prefix, sizeof prefix, "wav2vec2.feature_extractor.conv_layers.%zu", i);
    wf_wave_layer *layer = &model->layers[model->layer_count++];
    layer->stride = strides[i];
    layer->conv = wf_time_conv_load(loader, wf_module_name(name, prefix, "conv"),
                                    WF_SHAPE(widths[i], width, taps[i]),
                                    wf_config_flag(config, "conv_bias", false));
    if (i == 0 || !model->norms_over_time) {
      wf_module_name(name, prefix, "layer_norm");
      layer->norm = wf_loader_norm(loader, name, widths[i], true, 1e-5, 0);
    }
    model->reach += (taps[i] - 1) * model->hop;
    model->hop *= strides[i];
    if (model->reach > LONGEST_REACH || model->hop > model->reach) {
      wf_config_reject(config, "conv_stride", "within the kernels, for frames of up to 65536");
    }
  }
  return width;
}

// Its weight is stored as a direction and, for each tap, a length.
static void load_position_conv(wf_wav2vec2 *model, wf_loader *loader, const wf_config *config) {
  static const char module[] = "wav2vec2.encoder.pos_conv_embed.conv";
  int64_t width = model->encoder.settings.width;
  int64_t taps = wf_config_size(config, "num_conv_pos_embeddings", 128);
  model->position_groups = wf_config_size(config, "num_conv_pos_embedding_groups", 16);
  if (width % model->position_groups) {
    wf_config_reject(config, "num_conv_pos_embedding_groups", "a divisor of 'hidden_size'");
  }
  bool is_old = wf_loader_has(loader, module, ".weight_g");
  const char *holder = is_old ? module : "wav2vec2.encoder.pos_conv_embed.conv.parametrizations";
  const char *names[] = {is_old ? ".weight_g" : ".weight.original0",
                         is_old ? ".weight_v" : ".weight.original1"};
  wf_array length = wf_loader_array(loader, holder, names[0], WF_SHAPE(1, 1, taps));
  wf_array stored = wf_loader_read(loader, holder, names[1],
                                   WF_SHAPE(width, width / model->position_groups, taps));
  wf_array direction = wf_astype(stored, WF_FLOAT32);
  wf_array norm = wf_sqrt(wf_sum(wf_square(direction), .axes = WF_AXES(0, 1), .keepdims = true));
  wf_array weight = wf_astype(wf_mul(direction, wf_div(length, norm)), loader->dtype);
  model->position_conv.weight =
      wf_loader_keep(loader, holder, names[1], stored, wf_contiguous(wf_swapaxes(weight, 1, 2)));
  model->position_conv.bias = wf_loader_array(loader, module, ".bias", WF_SHAPE(width));
}

static wf_status load(wf_speech *speech, const wf_speech_files *files) {
  wf_wav2vec2 *model = speech->network;
  wf_loader *loader = &speech->loader;
  const wf_config *config = &files->config;
  if (loader->file && !wf_loader_has(loader, "lm_head", ".weight")) {
    return wf_fail(WF_UNSUPPORTED_ERROR,
                   "it has no CTC head; use one that was tuned to transcribe");
  }
  wf_config_forbid(config, "add_adapter");
  wf_config_forbid(config, "adapter_attn_dim");
  wf_loader_ignore(loader, "masked_spec_embed");
  model->standardizes = wf_config_flag(&files->preprocessor, "do_normalize", true);
  model->activation = wf_config_activation(config, "feat_extract_activation", "gelu");
  int64_t channels = load_layers(model, loader, config);

  wf_encoder_settings settings = wf_encoder_configure(config, (wf_encoder_settings){.eps = 1e-5});
  settings.norm_first = wf_config_flag(config, "do_stable_layer_norm", false);
  model->projection_norm = wf_loader_norm(loader, "wav2vec2.feature_projection.layer_norm",
                                          channels, true, settings.eps, 0);
  model->projection = wf_loader_linear(loader, "wav2vec2.feature_projection.projection",
                                       WF_SHAPE(settings.width, channels), true);
  wf_encoder_load(&model->encoder, loader, "wav2vec2.encoder.layers", &NAMES, settings);
  load_position_conv(model, loader, config);
  model->encoder_norm =
      wf_loader_norm(loader, "wav2vec2.encoder.layer_norm", settings.width, true, settings.eps, 0);
  int64_t size = speech->info.vocabulary_size = wf_config_size(config, "vocab_size", 0);
  model->head = wf_loader_linear(loader, "lm_head", WF_SHAPE(size, settings.width), true);
  return wf_problem_raise(&loader->problem) ?: wf_ctc_load_letters(speech, files);
}

static void free_network(void *network) { wf_encoder_free(&((wf_wav2vec2 *)network)->encoder); }

static wf_array standardized(wf_array x) {
  x = wf_sub(x, wf_mean(x));
  return wf_mul(x, wf_rsqrt(wf_add(wf_mean(wf_square(x)), 1e-7)));
}

static wf_array convolve(const wf_wave_layer *layer, wf_array x) {
  return wf_time_conv_apply(&layer->conv, x, WF_OPTIONS(wf_conv_options, .stride = layer->stride));
}

// The samples of x (1, time, 1) that give up to `count` frames from `first`.
static wf_array stretch_of(wf_array x, int64_t first, int64_t count, int64_t hop, int64_t reach) {
  int64_t start = first * hop;
  return wf_narrow(x, 1, start, wf_min64((count - 1) * hop + reach, wf_dim(x, 1) - start));
}

// The first layer's norm over all of time, as y * scale + shift for each channel.
typedef struct time_norm {
  wf_array scale, shift;
} time_norm;

// The convolution is linear, so the mean of its outputs is its output for the mean frame.
static time_norm measure_first_layer(const wf_wav2vec2 *model, wf_array x) {
  const wf_wave_layer *layer = model->layers;
  int64_t taps = wf_dim(layer->conv.weight, 1), step = STRETCH * model->hop / layer->stride;
  wf_array frames = wf_signal_frames(wf_flatten(x), taps, layer->stride);
  wf_array mean_frame = wf_reshape(wf_mean(frames, .axes = WF_AXES(0)), WF_SHAPE(1, taps, 1));
  wf_array mean = wf_astype(convolve(layer, mean_frame), WF_FLOAT32);
  wf_array squares = wf_zeros_like(mean);
  for (int64_t first = 0; first < wf_dim(frames, 0); first += step) {
    WF_SCOPE;
    wf_array y = convolve(layer, stretch_of(x, first, step, layer->stride, taps));
    squares = wf_escape(wf_add(squares, wf_sum(wf_square(wf_sub(y, mean)), .axes = WF_AXES(1))));
  }
  wf_array variance = wf_div(squares, (double)wf_dim(frames, 0));
  wf_array scale = wf_mul(layer->norm.weight, wf_rsqrt(wf_add(variance, layer->norm.eps)));
  return (time_norm){scale, wf_sub(layer->norm.bias, wf_mul(mean, scale))};
}

static wf_array apply_layers(const wf_wav2vec2 *model, time_norm norm, wf_array x) {
  WF_SCOPE;
  for (size_t i = 0; i < model->layer_count; i++) {
    x = convolve(&model->layers[i], x);
    x = i == 0 && norm.scale ? wf_astype(wf_add(wf_mul(x, norm.scale), norm.shift), wf_dtype_of(x))
                             : wf_norm_apply(&model->layers[i].norm, x);
    x = model->activation(x);
  }
  return wf_escape(x);
}

// From samples (1, time, 1) to frames (1, time, channels). The first layers' outputs take 10 MB for
// each second, so it goes a stretch at a time.
static wf_array extract_features(const wf_wav2vec2 *model, wf_array x) {
  if (wf_failed(x)) return x;
  WF_SCOPE;
  time_norm norm = model->norms_over_time ? measure_first_layer(model, x) : (time_norm){0};
  int64_t frames = (wf_dim(x, 1) - model->reach) / model->hop + 1;
  size_t count = (size_t)wf_ceil_div(frames, STRETCH);
  wf_array *parts = calloc(count, sizeof(wf_array));
  if (!parts) return wf_escape(wf_error_array(WF_MEMORY_ERROR, "[speech_forward] out of memory"));
  for (size_t i = 0; i < count; i++) {
    wf_array samples = stretch_of(x, (int64_t)i * STRETCH, STRETCH, model->hop, model->reach);
    parts[i] = apply_layers(model, norm, samples);
  }
  x = wf_concatenate(parts, count, 1);
  free(parts);
  return wf_escape(x);
}

static wf_array with_positions(const wf_wav2vec2 *model, wf_array x) {
  wf_array mixed = wf_time_conv_apply(
      &model->position_conv, x,
      WF_OPTIONS(wf_conv_options, .padding = wf_dim(model->position_conv.weight, 1) / 2,
                 .groups = model->position_groups));
  return wf_add(x, model->activation(wf_narrow(mixed, 1, 0, wf_dim(x, 1))));
}

static wf_array forward(const wf_speech *speech, wf_array audio, wf_array tokens) {
  const wf_wav2vec2 *model = speech->network;
  if (tokens || wf_size(audio) < model->reach) {
    return wf_error_array(WF_VALUE_ERROR,
                          "[speech_forward] wav2vec2 takes %" PRId64
                          " samples or more, and no `tokens`",
                          model->reach);
  }
  wf_array x = wf_reshape(audio, WF_SHAPE(1, -1, 1));
  x = wf_astype(model->standardizes ? standardized(x) : x, speech->info.dtype);
  x = extract_features(model, x);
  x = wf_linear_apply(&model->projection, wf_norm_apply(&model->projection_norm, x));
  x = with_positions(model, x);
  bool norms_last = model->encoder.settings.norm_first;
  if (!norms_last) x = wf_norm_apply(&model->encoder_norm, x);
  x = wf_encoder_apply(&model->encoder, x, NULL);
  if (norms_last) x = wf_norm_apply(&model->encoder_norm, x);
  return wf_squeeze(wf_linear_apply(&model->head, x), .axes = WF_AXES(0));
}

const wf_speech_architecture wf_wav2vec2_architecture = {.name = "wav2vec2",
                                                         .first_module = "lm_head",
                                                         .network_size = sizeof(wf_wav2vec2),
                                                         .state_size = sizeof(wf_ctc_state),
                                                         .load = load,
                                                         .free_network = free_network,
                                                         .forward = forward,
                                                         .start = wf_ctc_start,
                                                         .advance = wf_ctc_advance,
                                                         .free_state = wf_ctc_free_state};
