// Whisper's network.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/failure.h"
#include "speech/whisper_decode.h"

enum { SHORTLIST = 64 };

static const wf_encoder_names ENCODER_NAMES = {
    {"self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj", "self_attn.out_proj"},
    "self_attn_layer_norm",
    "fc1",
    "fc2",
    "final_layer_norm"};
static const wf_attention_names CROSS_NAMES = {"encoder_attn.q_proj", "encoder_attn.k_proj",
                                               "encoder_attn.v_proj", "encoder_attn.out_proj"};

static wf_norm load_norm(wf_loader *loader, const char *prefix, const char *name, int64_t width) {
  char module[WF_NAME_SIZE];
  return wf_loader_norm(loader, wf_module_name(module, prefix, name), width, true, 1e-5, 0);
}

static void load_encoder(wf_whisper *whisper, wf_loader *loader, const wf_config *config,
                         int64_t bands) {
  wf_encoder_settings settings = {
      .block_count = wf_config_size(config, "encoder_layers", 0),
      .width = wf_config_size(config, "d_model", 0),
      .head_count = wf_config_size(config, "encoder_attention_heads", 0),
      .feed_width = wf_config_size(config, "encoder_ffn_dim", 0),
      .activation = wf_config_activation(config, "activation_function", "gelu"),
      .eps = 1e-5,
      .norm_first = true,
      .biases = WF_NO_KEY_BIAS};
  int64_t width = settings.width;
  whisper->convs[0] =
      wf_time_conv_load(loader, "model.encoder.conv1", WF_SHAPE(width, bands, 3), true);
  whisper->convs[1] =
      wf_time_conv_load(loader, "model.encoder.conv2", WF_SHAPE(width, width, 3), true);
  whisper->sound_positions = wf_loader_array(loader, "model.encoder.embed_positions", ".weight",
                                             WF_SHAPE(whisper->frame_count / 2, width));
  wf_encoder_load(&whisper->encoder, loader, "model.encoder.layers", &ENCODER_NAMES, settings);
  whisper->encoder_norm = load_norm(loader, "model.encoder", "layer_norm", width);
}

static wf_whisper_block load_block(wf_loader *loader, const wf_config *config, int64_t index,
                                   int64_t width) {
  int64_t heads = wf_config_size(config, "decoder_attention_heads", 0);
  int64_t inner = wf_config_size(config, "decoder_ffn_dim", 0);
  char prefix[WF_NAME_SIZE], name[WF_NAME_SIZE];
  snprintf(prefix, sizeof prefix, "model.decoder.layers.%" PRId64, index);
  wf_whisper_block block;
  block.self =
      wf_attention_load(loader, prefix, &ENCODER_NAMES.attention, width, heads, WF_NO_KEY_BIAS);
  block.cross = wf_attention_load(loader, prefix, &CROSS_NAMES, width, heads, WF_NO_KEY_BIAS);
  block.up =
      wf_loader_linear(loader, wf_module_name(name, prefix, "fc1"), WF_SHAPE(inner, width), true);
  block.down =
      wf_loader_linear(loader, wf_module_name(name, prefix, "fc2"), WF_SHAPE(width, inner), true);
  block.self_norm = load_norm(loader, prefix, "self_attn_layer_norm", width);
  block.cross_norm = load_norm(loader, prefix, "encoder_attn_layer_norm", width);
  block.feed_norm = load_norm(loader, prefix, "final_layer_norm", width);
  return block;
}

static wf_status load_decoder(wf_speech *speech, const wf_config *config) {
  wf_whisper *whisper = speech->network;
  wf_loader *loader = &speech->loader;
  int64_t width = whisper->encoder.settings.width;
  wf_ints table = WF_SHAPE(speech->info.vocabulary_size, width);
  whisper->embedding = wf_loader_linear(loader, "model.decoder.embed_tokens", table, false);
  whisper->text_positions = wf_loader_linear(loader, "model.decoder.embed_positions",
                                             WF_SHAPE(whisper->context_length, width), false);
  bool is_tied = wf_config_flag(config, "tie_word_embeddings", true);
  whisper->head = is_tied ? whisper->embedding : wf_loader_linear(loader, "proj_out", table, false);
  wf_loader_ignore(loader, "proj_out");
  int64_t count = wf_config_size(config, "decoder_layers", 0);
  for (int64_t i = 0; i < count && !loader->problem.status; i++) {
    if (!WF_PUSH(&whisper->blocks, load_block(loader, config, i, width))) return wf_no_memory();
  }
  whisper->decoder_norm = load_norm(loader, "model.decoder", "layer_norm", width);
  return wf_problem_raise(&loader->problem);
}

// On the CPU, most of a small model's step goes in reading the head. Its rows for text get a copy
// in 8 bits, which is enough to find the few that matter.
static wf_status sketch_head(wf_whisper *whisper, const wf_loader *loader) {
  wf_array weight = whisper->head.weight.parts.data;
  if (loader->is_exact || whisper->head.weight.is_quantized || wf_dim(weight, 1) % 32 ||
      whisper->ids.end < 4 * SHORTLIST || wf_default_stream().device.kind != WF_CPU) {
    return WF_OK;
  }
  wf_scope scope = wf_scope_open();
  whisper->sketch = wf_quantize(wf_narrow(weight, 0, 0, whisper->ids.end), .mode = WF_QUANT_Q8_0);
  wf_retain(whisper->sketch.data);
  wf_scope_close(&scope);
  return WF_EVAL(whisper->sketch.data);
}

static wf_status load(wf_speech *speech, const wf_speech_files *files) {
  wf_whisper *whisper = speech->network;
  const wf_config *config = &files->config;
  int64_t bands = wf_config_size(config, "num_mel_bins", 80);
  speech->info.vocabulary_size = wf_config_size(config, "vocab_size", 0);
  whisper->context_length = wf_config_size(config, "max_target_positions", 448);
  whisper->frame_count = 2 * wf_config_size(config, "max_source_positions", 1500);
  whisper->frame_length = wf_config_size(&files->preprocessor, "n_fft", 400);
  whisper->hop = wf_config_size(&files->preprocessor, "hop_length", 160);
  if (whisper->context_length < 12) wf_config_reject(config, "max_target_positions", "12 or more");
  if (whisper->frame_length % 2 || whisper->frame_length < 2 * whisper->hop) {
    wf_config_reject(&files->preprocessor, "n_fft", "even, and at least twice 'hop_length'");
  }
  load_encoder(whisper, &speech->loader, config, bands);
  if (load_decoder(speech, config)) return wf_last_status();
  whisper->mel_filters =
      wf_retain(wf_mel_filters(speech->info.sample_rate, whisper->frame_length, .bands = bands));
  return wf_check(whisper->mel_filters) ?: wf_whisper_load_vocabulary(speech, files)
                                       ?: sketch_head(whisper, &speech->loader);
}

static void free_network(void *network) {
  wf_whisper *whisper = network;
  wf_release(whisper->mel_filters);
  wf_release(whisper->opening_bans);
  wf_release(whisper->bans);
  wf_release(whisper->sketch.data);
  wf_encoder_free(&whisper->encoder);
  free(whisper->blocks.items);
  wf_tokenizer_free(whisper->tokenizer);
}

wf_array wf_whisper_log_mel(const wf_whisper *whisper, wf_array signal) {
  wf_array power =
      wf_spectrogram(signal, whisper->frame_length, .hop = whisper->hop, .no_centering = true);
  return wf_log10(wf_maximum(wf_matmul(power, whisper->mel_filters), 1e-10));
}

wf_array wf_whisper_features(const wf_whisper *whisper, wf_array log_mel, wf_array peak) {
  wf_array features = wf_div(wf_add(wf_maximum(log_mel, wf_sub(peak, 8)), 4), 4);
  features = wf_pad(features, .after = WF_INTS(whisper->frame_count - wf_dim(log_mel, 0), 0));
  return wf_expand_dims(wf_astype(features, wf_dtype_of(whisper->sound_positions)), WF_AXES(0));
}

// Writes the keys and the values that each block of the decoder attends to.
static void encode(const wf_whisper *whisper, wf_array x, wf_array *sound) {
  wf_activation gelu = wf_activation_named("gelu");
  for (int i = 0; i < 2; i++) {
    x = gelu(wf_time_conv_apply(&whisper->convs[i], x,
                                WF_OPTIONS(wf_conv_options, .stride = i + 1, .padding = 1)));
  }
  x = wf_encoder_apply(&whisper->encoder, wf_add(x, whisper->sound_positions), NULL);
  x = wf_norm_apply(&whisper->encoder_norm, x);
  for (size_t i = 0; i < whisper->blocks.count; i++) {
    const wf_attention *cross = &whisper->blocks.items[i].cross;
    sound[2 * i] = wf_contiguous(wf_attention_heads(cross, &cross->key, x));
    sound[2 * i + 1] = wf_contiguous(wf_attention_heads(cross, &cross->value, x));
  }
}

static void replace(wf_array *held, wf_array with) {
  wf_retain(with);
  wf_release(*held);
  *held = with;
}

static wf_status remember_sound(const wf_whisper *whisper, wf_array features,
                                wf_whisper_memory *memory) {
  WF_SCOPE;
  if (!memory->sound) memory->sound = calloc(4 * whisper->blocks.count, sizeof(wf_array));
  if (!memory->sound) return wf_out_of_memory("whisper");
  memory->count = 2 * whisper->blocks.count;
  memory->text = memory->sound + memory->count;
  memory->length = 0;
  for (size_t i = 0; i < memory->count; i++) wf_release(memory->sound[i]);
  encode(whisper, features, memory->sound);
  for (size_t i = 0; i < memory->count; i++) {
    wf_array like = wf_retain(memory->sound[i]);
    wf_ints room = WF_SHAPE(1, wf_dim(like, 1), whisper->context_length, wf_dim(like, 3));
    if (!memory->text[i]) {
      replace(&memory->text[i], wf_contiguous(wf_zeros(room, wf_dtype_of(like))));
    }
  }
  for (size_t i = 0; i < 2 * memory->count; i++) {
    if (wf_check(memory->sound[i])) return wf_last_status();
  }
  return WF_OK;
}

wf_status wf_whisper_listen(const wf_whisper *whisper, wf_array features,
                            wf_whisper_memory *memory) {
  return remember_sound(whisper, features, memory) ?: wf_eval(memory->sound, 2 * memory->count);
}

void wf_whisper_memory_free(wf_whisper_memory *memory) {
  for (size_t i = 0; i < 2 * memory->count; i++) wf_release(memory->sound[i]);
  free(memory->sound);
}

static wf_array attend_to_text(const wf_attention *self, wf_array x, wf_array text[2],
                               int64_t start, wf_array length) {
  replace(&text[0], wf_narrow_update(text[0], wf_attention_heads(self, &self->key, x), 2, start));
  replace(&text[1], wf_narrow_update(text[1], wf_attention_heads(self, &self->value, x), 2, start));
  return wf_attention_mix(self, wf_attention_heads(self, &self->query, x), text[0], text[1],
                          WF_OPTIONS(wf_attention_options, .causal = true, .key_lengths = length));
}

static wf_array attend_to_sound(const wf_attention *cross, wf_array x, const wf_array sound[2]) {
  return wf_attention_mix(cross, wf_attention_heads(cross, &cross->query, x), sound[0], sound[1],
                          NULL);
}

// What the head takes, (last, width), for the last of `ids` (count).
static wf_array decode(const wf_whisper *whisper, wf_whisper_memory *memory, wf_array ids,
                       int64_t last) {
  WF_SCOPE;
  wf_dtype dtype = wf_dtype_of(whisper->sound_positions);
  int64_t start = memory->length, count = wf_size(ids);
  memory->length += count;
  wf_array length = wf_full(WF_SHAPE(1), memory->length, WF_INT64);
  wf_array positions = wf_add(wf_arange(0, (double)count, 1, WF_INT64), start);
  wf_array x = wf_add(wf_linear_look_up(&whisper->embedding, ids, dtype),
                      wf_linear_look_up(&whisper->text_positions, positions, dtype));
  x = wf_expand_dims(x, WF_AXES(0));
  for (size_t i = 0; i < whisper->blocks.count; i++) {
    const wf_whisper_block *block = &whisper->blocks.items[i];
    x = wf_add(x, attend_to_text(&block->self, wf_norm_apply(&block->self_norm, x),
                                 &memory->text[2 * i], start, length));
    x = wf_add(x, attend_to_sound(&block->cross, wf_norm_apply(&block->cross_norm, x),
                                  &memory->sound[2 * i]));
    wf_array inner = wf_linear_apply(&block->up, wf_norm_apply(&block->feed_norm, x));
    x = wf_add(x, wf_linear_apply(&block->down, whisper->encoder.settings.activation(inner)));
  }
  x = wf_reshape(wf_narrow(x, 1, count - last, last), WF_SHAPE(last, -1));
  return wf_escape(wf_norm_apply(&whisper->decoder_norm, x));
}

// The logits are exact for the likeliest text that is allowed, and for all that is no text.
static wf_array apply_sketched_head(const wf_whisper *whisper, wf_array x) {
  wf_array weight = whisper->head.weight.parts.data;
  int64_t end = whisper->ids.end;
  wf_array rough = wf_quantized_matmul(x, whisper->sketch, .round_activations = true);
  wf_array picks = wf_argtopk(wf_add(rough, wf_narrow(whisper->bans, 0, 0, end)), SHORTLIST);
  wf_array picked = wf_take(weight, wf_flatten(picks), .axis = WF_INT(0));
  wf_array text = wf_put_along_axis(rough, picks, wf_matmul(x, wf_transpose(picked)), 1);
  wf_array others = wf_narrow(whisper->head.transposed, 1, end, wf_dim(weight, 0) - end);
  return wf_concatenate(WF_ARRAYS(text, wf_matmul(x, others)), 1);
}

wf_array wf_whisper_read(const wf_whisper *whisper, wf_whisper_memory *memory, const int32_t *ids,
                         size_t count) {
  wf_array text = wf_from_data(ids, count, WF_INT32, WF_SHAPE((int64_t)count));
  if (wf_failed(text)) return text;
  WF_SCOPE;
  wf_array x = decode(whisper, memory, text, 1);
  x = whisper->sketch.data ? apply_sketched_head(whisper, x) : wf_linear_apply(&whisper->head, x);
  return wf_escape(wf_astype(x, WF_FLOAT32));
}

static wf_array forward(const wf_speech *speech, wf_array audio, wf_array tokens) {
  const wf_whisper *whisper = speech->network;
  int64_t window = whisper->frame_count * whisper->hop, half = whisper->frame_length / 2;
  if (tokens && wf_failed(tokens)) return tokens;
  if (!tokens || wf_ndim(tokens) != 1 || !wf_dtype_is_integer(wf_dtype_of(tokens)) ||
      wf_size(tokens) < 1 || wf_size(tokens) > whisper->context_length || wf_size(audio) > window) {
    return wf_error_array(WF_VALUE_ERROR,
                          "[speech_forward] Whisper takes up to %" PRId64
                          " samples, and a list of 1 to %" PRId64 " integer `tokens`",
                          window, whisper->context_length);
  }
  audio = wf_pad(audio, .after = WF_INTS(window - wf_size(audio)));
  wf_array log_mel = wf_whisper_log_mel(
      whisper, wf_pad(audio, .before = WF_INTS(half), .after = WF_INTS(half - whisper->hop),
                      .mode = WF_PAD_REFLECT));
  wf_whisper_memory memory = {0};
  wf_array logits =
      remember_sound(whisper, wf_whisper_features(whisper, log_mel, wf_max(log_mel)), &memory)
          ? wf_last_error_array()
          : wf_linear_apply(&whisper->head, decode(whisper, &memory, tokens, wf_size(tokens)));
  wf_whisper_memory_free(&memory);
  return logits;
}

const wf_speech_architecture wf_whisper_architecture = {.name = "whisper",
                                                        .first_module = "model.encoder.conv1",
                                                        .network_size = sizeof(wf_whisper),
                                                        .state_size = sizeof(wf_whisper_state),
                                                        .load = load,
                                                        .free_network = free_network,
                                                        .forward = forward,
                                                        .start = wf_whisper_start,
                                                        .advance = wf_whisper_advance,
                                                        .free_state = wf_whisper_free_state};
