// Tiny speech models with made-up weights, in the current folder, and a sound for them to hear.
#pragma once

#include "models/tiny_tokenizers.h"

// Whisper's window is 800 samples, and a timestamp counts 32. wav2vec2's frames are 20 apart.
enum { TINY_RATE = 4000, TINY_WINDOW = 800, TINY_TICK = 32 };
// Text has most of the ids, as in a real model, so that made-up weights write some.
enum {
  END = 300,
  START,
  ENGLISH,
  FRENCH,
  TRANSLATE,
  TRANSCRIBE,
  PREVIOUS,
  NO_SPEECH,
  NO_TIMES,
  FIRST_TIME,
  WHISPER_VOCABULARY = FIRST_TIME + TINY_WINDOW / TINY_TICK + 1
};

// `settings` follow the usual ones, and may replace some.
static inline wf_speech *load_tiny(const char *folder, const char *usual, const char *settings) {
  char path[64], text[1024];
  snprintf(path, sizeof path, "%s/config.json", folder);
  snprintf(text, sizeof text, "{%s%s%s}", usual, *settings ? ", " : "", settings);
  put_json(path, text);
  snprintf(path, sizeof path, "%s/preprocessor_config.json", folder);
  put_json(path, "{`sampling_rate`: 4000, `n_fft`: 32, `hop_length`: 16}");
  return wf_speech_load(folder, .random_weights = true);
}

// Its text is "a", "b", a space, and then words.
static inline void put_whisper_tokenizer(const char *path) {
  static const char *const specials[] = {"endoftext",   "startoftranscript", "en",
                                         "fr",          "translate",         "transcribe",
                                         "startofprev", "nospeech",          "notimestamps"};
  char text[8192] =
      "{`pre_tokenizer`: {`type`:`ByteLevel`, `add_prefix_space`:false},"
      " `decoder`: {`type`:`ByteLevel`},"
      " `model`: {`merges`: [], `vocab`: {`a`:0, `b`:1, `Ġ`:2";
  char *at = text + strlen(text), *end = text + sizeof text;
  for (int id = 3; id < END; id++) at += snprintf(at, (size_t)(end - at), ", `Ġw%d`:%d", id, id);
  for (int id = END; id < FIRST_TIME; id++) {
    at += snprintf(at, (size_t)(end - at), ", `<|%s|>`:%d", specials[id - END], id);
  }
  snprintf(at, (size_t)(end - at), "}}}");
  put_json(path, text);
}

static inline wf_speech *tiny_whisper(const char *settings) {
  mkdir("whisper", 0777);
  put_whisper_tokenizer("whisper/tokenizer.json");
  return load_tiny("whisper",
                   "`model_type`: `whisper`, `vocab_size`: 335, `d_model`: 16, `num_mel_bins`: 8,"
                   " `encoder_layers`: 1, `encoder_attention_heads`: 2, `encoder_ffn_dim`: 32,"
                   " `decoder_layers`: 2, `decoder_attention_heads`: 2, `decoder_ffn_dim`: 32,"
                   " `max_source_positions`: 25, `max_target_positions`: 16,"
                   " `is_multilingual`: true, `tie_word_embeddings`: false,"
                   " `max_initial_timestamp_index`: 2, `begin_suppress_tokens`: [2, 300],"
                   " `suppress_tokens`: [301, 302, 303, 304, 305, 306, 307]",
                   settings);
}

static inline wf_speech *tiny_wav2vec2(const char *settings) {
  mkdir("wav2vec2", 0777);
  put_json("wav2vec2/vocab.json", "{`<pad>`: 0, `|`: 1, `A`: 2, `É`: 3}");
  return load_tiny("wav2vec2",
                   "`model_type`: `wav2vec2`, `vocab_size`: 4, `hidden_size`: 16,"
                   " `num_hidden_layers`: 1, `num_attention_heads`: 2, `intermediate_size`: 32,"
                   " `conv_dim`: [8, 8], `conv_kernel`: [10, 6], `conv_stride`: [5, 4],"
                   " `num_conv_pos_embeddings`: 4, `num_conv_pos_embedding_groups`: 2",
                   settings);
}

// Noise that swells and fades, as speech does.
static inline wf_array tiny_sound(int64_t count) {
  wf_array swell = wf_sin(wf_div(wf_arange(0, (double)count, 1, WF_FLOAT32), 700));
  wf_array noise = wf_random_uniform(-0.5, 0.5, WF_SHAPE(count), .key = wf_random_key(1));
  return evaluated(wf_mul(noise, swell));
}

// Options with which Whisper keeps its first text, however poor.
#define GREEDY \
  .temperatures = (const double[]){0}, .temperature_count = 1, .no_speech_threshold = WF_FLOAT(1)
