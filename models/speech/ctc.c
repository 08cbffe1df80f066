// Greedy CTC: from each frame's likeliest id to timed words and phrases, over chunks of a
// recording.
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#include "base/util.h"
#include "common/failure.h"
#include "common/folder.h"
#include "speech/transcription.h"
#include "speech/wav2vec2.h"

// A phrase ends at a pause, or before it outgrows a subtitle.
static const double PAUSE_SECONDS = 0.5, PHRASE_SECONDS = 7;

static const char *lowered(wf_arena *arena, const char *letter) {
  const uint8_t *from = (const uint8_t *)letter;
  uint8_t *lower = wf_arena_alloc(arena, 4 * strlen(letter) + 1), *to = lower;
  int32_t character;
  for (ptrdiff_t length; lower && *from && (length = utf8proc_iterate(from, -1, &character)) > 0;) {
    from += length;
    to += utf8proc_encode_char(utf8proc_tolower(character), to);
  }
  return (const char *)lower;
}

// A token's role is its spelling, or an object that holds it.
static const char *role_of(const wf_config *tokenizer, const char *key, const char *otherwise) {
  const wf_json *value = wf_config_find(tokenizer, key);
  value = wf_json_get(value, "content") ?: value;
  return value && value->kind == WF_JSON_STRING ? value->string : otherwise;
}

wf_status wf_ctc_load_letters(wf_speech *speech, const wf_speech_files *files) {
  wf_arena *arena = &speech->arena;
  wf_json vocabulary, settings;
  if (wf_folder_read_json(files->folder, "vocab.json", arena, &vocabulary) ||
      wf_folder_read_json(files->folder, "tokenizer_config.json", arena, &settings)) {
    return wf_last_status();
  }
  if (!vocabulary.count) return wf_fail(WF_IO_ERROR, "its vocab.json is missing or empty");
  wf_config tokenizer = {&settings, NULL, &speech->loader.problem};
  const char *blank = role_of(&tokenizer, "pad_token", "<pad>");
  const char *space = role_of(&tokenizer, "word_delimiter_token", "|");
  bool lowers = wf_config_flag(&tokenizer, "do_lower_case", false);

  int64_t size = speech->info.vocabulary_size;
  const char **letters = WF_ARENA_NEW(arena, const char *, (size_t)size);
  if (!letters) return wf_no_memory();
  for (int64_t id = 0; id < size; id++) letters[id] = "";
  for (const wf_json *entry = vocabulary.items; entry < vocabulary.items + vocabulary.count;
       entry++) {
    if (entry->kind != WF_JSON_INTEGER || entry->integer < 0) {
      return wf_fail(WF_VALUE_ERROR, "vocab.json gives '%.80s' no id", entry->key);
    }
    if (entry->integer >= size || strcmp(entry->key, blank) == 0) continue;
    const char *letter = strcmp(entry->key, space) == 0 ? " " : entry->key;
    if (!(letters[entry->integer] = lowers ? lowered(arena, letter) : letter)) {
      return wf_no_memory();
    }
  }
  int64_t padding = wf_config_int(&files->config, "pad_token_id", 0);
  if (!wf_json_get(&vocabulary, blank) && padding < size) letters[padding] = "";
  ((wf_wav2vec2 *)speech->network)->letters = letters;
  return WF_OK;
}

wf_status wf_ctc_start(wf_transcription *transcription, const wf_transcribe_options *options) {
  const wf_wav2vec2 *model = transcription->speech->network;
  wf_ctc_state *state = transcription->state;
  if (options->language || options->translate || options->prompt) {
    return wf_fail(WF_VALUE_ERROR,
                   "[transcribe] wav2vec2 takes no language or prompt, and does not translate");
  }
  double seconds = options->chunk_seconds != 0 ? options->chunk_seconds : 30;
  if (!(seconds >= 1 && seconds <= 300)) {
    return wf_fail(WF_VALUE_ERROR, "[transcribe] a chunk takes 1 to 300 seconds, not %g", seconds);
  }
  int64_t frames =
      llround(seconds * (double)transcription->speech->info.sample_rate / (double)model->hop);
  int64_t lost = wf_ceil_div(model->reach, model->hop);  // at a chunk's end
  state->chunk = wf_max64(frames, 6 * lost);
  state->margin = (state->chunk + 3) / 6;
  state->last_id = -1;
  return WF_OK;
}

void wf_ctc_free_state(void *ctc_state) {
  wf_ctc_state *state = ctc_state;
  wf_text_free(&state->text);
  free(state->words.items);
}

wf_status wf_ctc_finish(wf_transcription *transcription) {
  wf_ctc_state *state = transcription->state;
  size_t count = state->words.count;
  if (!count) return WF_OK;
  wf_timed_word *words =
      wf_arena_copy(&transcription->arena, state->words.items, count * sizeof *words);
  char *text = wf_arena_copy(&transcription->arena, state->text.data, state->text.length + 1);
  if (!words || !text) return wf_out_of_memory("transcribe");
  for (size_t i = 0; i < count; i++) {
    *text++ = '\0';
    words[i].text = text;
    text += strcspn(text, " ");
  }
  state->words.count = state->text.length = 0;
  return wf_transcription_add(
      transcription, (wf_segment){words[0].start, words[count - 1].end, state->text.data, words,
                                  .word_count = count});
}

static wf_status start_word(wf_transcription *transcription, double now) {
  wf_ctc_state *state = transcription->state;
  const wf_timed_word *words = state->words.items;
  size_t count = state->words.count;
  bool ends_phrase =
      count && (now - words[count - 1].end >= PAUSE_SECONDS || now - words->start > PHRASE_SECONDS);
  if (ends_phrase && wf_ctc_finish(transcription)) return wf_last_status();
  wf_text_append(&state->text, " ", 1);
  return WF_PUSH(&state->words, (wf_timed_word){.start = now}) ? WF_OK
                                                               : wf_out_of_memory("transcribe");
}

wf_status wf_ctc_take(wf_transcription *transcription, int64_t frame, int32_t id) {
  const wf_wav2vec2 *model = transcription->speech->network;
  wf_ctc_state *state = transcription->state;
  const char *letter = model->letters[id];
  bool is_new = id != state->last_id;
  state->last_id = id;
  if (*letter == ' ') state->is_in_word = false;
  if (*letter == ' ' || !*letter) return WF_OK;

  double rate = (double)transcription->speech->info.sample_rate;
  if (!state->is_in_word && start_word(transcription, (double)(frame * model->hop) / rate)) {
    return wf_last_status();
  }
  state->is_in_word = true;
  state->words.items[state->words.count - 1].end = (double)((frame + 1) * model->hop) / rate;
  if (is_new) wf_text_append(&state->text, letter, strlen(letter));
  return state->text.failed ? wf_out_of_memory("transcribe") : WF_OK;
}

// Takes in the frames of a chunk from `first`, up to `end` if it has that many.
static wf_status take_frames(wf_transcription *transcription, wf_samples samples, int64_t first,
                             int64_t end) {
  const wf_ctc_state *state = transcription->state;
  wf_array best = wf_argmax(wf_speech_forward(transcription->speech, wf_samples_array(samples)),
                            .axis = WF_INT(1));
  const int32_t *ids = wf_data(wf_astype(best, WF_INT32), WF_INT32);
  if (!ids) return wf_last_status();
  for (int64_t i = first; i < wf_min64(end, wf_size(best)); i++) {
    if (wf_ctc_take(transcription, state->frame + i, ids[i])) return wf_last_status();
  }
  return WF_OK;
}

wf_status wf_ctc_advance(wf_transcription *transcription) {
  const wf_wav2vec2 *model = transcription->speech->network;
  wf_ctc_state *state = transcription->state;
  int64_t length = state->chunk * model->hop;
  wf_samples samples;
  if (wf_recording_get(&transcription->recording, state->frame * model->hop, length + 1,
                       &samples)) {
    return wf_last_status();
  }
  transcription->is_finished = samples.count <= length;
  samples.count = wf_min64(samples.count, length);
  int64_t end = transcription->is_finished ? state->chunk : state->chunk - state->margin;
  if (samples.count < model->reach ||
      wf_sound_of(samples, transcription->speech->info.sample_rate) == WF_SOUND_SILENT) {
    state->is_in_word = false;
    state->last_id = -1;
  } else if (take_frames(transcription, samples, state->frame ? state->margin : 0, end)) {
    return wf_last_status();
  }
  transcription->heard = (state->frame + end) * model->hop;
  state->frame += state->chunk - 2 * state->margin;
  return transcription->is_finished ? wf_ctc_finish(transcription) : WF_OK;
}
