// Whisper's special tokens, its languages, and the tokens that it may not write.
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/util.h"
#include "common/failure.h"
#include "common/folder.h"
#include "speech/whisper.h"

static const struct {
  char code[4], name[16];
} LANGUAGE_NAMES[] = {{"af", "Afrikaans"},      {"am", "Amharic"},     {"ar", "Arabic"},
                      {"as", "Assamese"},       {"az", "Azerbaijani"}, {"ba", "Bashkir"},
                      {"be", "Belarusian"},     {"bg", "Bulgarian"},   {"bn", "Bengali"},
                      {"bo", "Tibetan"},        {"br", "Breton"},      {"bs", "Bosnian"},
                      {"ca", "Catalan"},        {"cs", "Czech"},       {"cy", "Welsh"},
                      {"da", "Danish"},         {"de", "German"},      {"el", "Greek"},
                      {"en", "English"},        {"es", "Spanish"},     {"et", "Estonian"},
                      {"eu", "Basque"},         {"fa", "Persian"},     {"fi", "Finnish"},
                      {"fo", "Faroese"},        {"fr", "French"},      {"gl", "Galician"},
                      {"gu", "Gujarati"},       {"ha", "Hausa"},       {"haw", "Hawaiian"},
                      {"he", "Hebrew"},         {"hi", "Hindi"},       {"hr", "Croatian"},
                      {"ht", "Haitian Creole"}, {"hu", "Hungarian"},   {"hy", "Armenian"},
                      {"id", "Indonesian"},     {"is", "Icelandic"},   {"it", "Italian"},
                      {"ja", "Japanese"},       {"jw", "Javanese"},    {"ka", "Georgian"},
                      {"kk", "Kazakh"},         {"km", "Khmer"},       {"kn", "Kannada"},
                      {"ko", "Korean"},         {"la", "Latin"},       {"lb", "Luxembourgish"},
                      {"ln", "Lingala"},        {"lo", "Lao"},         {"lt", "Lithuanian"},
                      {"lv", "Latvian"},        {"mg", "Malagasy"},    {"mi", "Maori"},
                      {"mk", "Macedonian"},     {"ml", "Malayalam"},   {"mn", "Mongolian"},
                      {"mr", "Marathi"},        {"ms", "Malay"},       {"mt", "Maltese"},
                      {"my", "Myanmar"},        {"ne", "Nepali"},      {"nl", "Dutch"},
                      {"nn", "Nynorsk"},        {"no", "Norwegian"},   {"oc", "Occitan"},
                      {"pa", "Punjabi"},        {"pl", "Polish"},      {"ps", "Pashto"},
                      {"pt", "Portuguese"},     {"ro", "Romanian"},    {"ru", "Russian"},
                      {"sa", "Sanskrit"},       {"sd", "Sindhi"},      {"si", "Sinhala"},
                      {"sk", "Slovak"},         {"sl", "Slovenian"},   {"sn", "Shona"},
                      {"so", "Somali"},         {"sq", "Albanian"},    {"sr", "Serbian"},
                      {"su", "Sundanese"},      {"sv", "Swedish"},     {"sw", "Swahili"},
                      {"ta", "Tamil"},          {"te", "Telugu"},      {"tg", "Tajik"},
                      {"th", "Thai"},           {"tk", "Turkmen"},     {"tl", "Tagalog"},
                      {"tr", "Turkish"},        {"tt", "Tatar"},       {"uk", "Ukrainian"},
                      {"ur", "Urdu"},           {"uz", "Uzbek"},       {"vi", "Vietnamese"},
                      {"yi", "Yiddish"},        {"yo", "Yoruba"},      {"yue", "Cantonese"},
                      {"zh", "Chinese"},        {"zh", "Mandarin"},    {"my", "Burmese"},
                      {"ht", "Haitian"}};

int64_t wf_whisper_find_language(const wf_speech *speech, const char *name) {
  const wf_whisper *whisper = speech->network;
  int64_t place = wf_tokenizer_find(whisper->tokenizer, name) - whisper->ids.first_language;
  if (place >= 0 && place < (int64_t)speech->info.language_count) return place;
  for (size_t i = 0; i < WF_COUNT_OF(LANGUAGE_NAMES); i++) {
    if (strcasecmp(name, LANGUAGE_NAMES[i].name) == 0) name = LANGUAGE_NAMES[i].code;
  }
  for (size_t i = 0; i < speech->info.language_count; i++) {
    if (strcasecmp(name, speech->info.languages[i]) == 0) return (int64_t)i;
  }
  return -1;
}

static int32_t find_id(wf_speech *speech, const char *token) {
  int32_t id = wf_tokenizer_find(((wf_whisper *)speech->network)->tokenizer, token);
  if (id >= 0 && id < speech->info.vocabulary_size) return id;
  wf_problem_note(&speech->loader.problem, WF_VALUE_ERROR, "the vocabulary lacks %s", token);
  return 0;
}

// Versions spell the token for no speech differently, and older tokenizers have no timestamps.
static wf_status find_ids(wf_speech *speech, const wf_config *generation, wf_whisper_ids *ids) {
  ids->end = find_id(speech, "<|endoftext|>");
  ids->start = find_id(speech, "<|startoftranscript|>");
  ids->translate = find_id(speech, "<|translate|>");
  ids->transcribe = find_id(speech, "<|transcribe|>");
  ids->previous = find_id(speech, "<|startofprev|>");
  ids->no_timestamps = find_id(speech, "<|notimestamps|>");
  ids->first_language = ids->start + 1;
  ids->no_speech = ids->no_timestamps - 1;
  ids->first_time = ids->no_timestamps + 1;
  int64_t latest = wf_config_int(generation, "max_initial_timestamp_index", WF_CONFIG_MAX_SIZE);
  ids->latest_opening_time = ids->first_time + (int32_t)wf_min64(latest, WF_CONFIG_MAX_SIZE);
  if (wf_problem_raise(&speech->loader.problem)) return wf_last_status();
  bool is_in_order = ids->end < ids->start && ids->first_language < ids->translate &&
                     ids->translate < ids->no_speech &&
                     ids->first_time < speech->info.vocabulary_size;
  return is_in_order ? WF_OK : wf_fail(WF_VALUE_ERROR, "the special tokens are not in their order");
}

// Their tokens are spelled as "<|en|>", and English is the first.
static wf_status list_languages(wf_speech *speech) {
  const wf_whisper *whisper = speech->network;
  const wf_whisper_ids *ids = &whisper->ids;
  size_t count = whisper->is_multilingual ? (size_t)(ids->translate - ids->first_language) : 1;
  const char **codes = WF_ARENA_NEW(&speech->arena, const char *, count);
  if (!codes) return wf_no_memory();
  for (size_t i = 0; i < count; i++) {
    const char *token = wf_tokenizer_spell(whisper->tokenizer, ids->first_language + (int32_t)i);
    size_t length = token ? strlen(token) : 0;
    if (length < 5) return wf_fail(WF_VALUE_ERROR, "the vocabulary lacks a language's token");
    char *code = wf_arena_alloc(&speech->arena, length - 3);
    if (!code) return wf_no_memory();
    codes[i] = memcpy(code, token + 2, length - 4);
  }
  speech->info.languages = codes;
  speech->info.language_count = count;
  return WF_OK;
}

// Adds the ids that a setting lists to `bans`, and gives those as an array that is retained.
static wf_array with_bans(float *bans, int64_t size, const wf_config *generation, const char *key) {
  const wf_json *list = wf_config_list(generation, key, WF_JSON_FLOAT);
  for (size_t i = 0; list && i < list->count; i++) {
    double id = wf_config_as_number(&list->items[i]);
    if (id >= 0 && id < (double)size) bans[(int64_t)id] = -INFINITY;
  }
  return wf_retain(wf_from_data(bans, (size_t)size, WF_FLOAT32, WF_SHAPE(size)));
}

wf_status wf_whisper_load_vocabulary(wf_speech *speech, const wf_speech_files *files) {
  enum { LEAST_MULTILINGUAL_SIZE = 51865 };
  wf_whisper *whisper = speech->network;
  int64_t size = speech->info.vocabulary_size;
  wf_json object;
  wf_config generation = {&object, &files->config, files->config.problem};
  if (wf_folder_read_json(files->folder, "generation_config.json", &speech->arena, &object) ||
      !(whisper->tokenizer = wf_tokenizer_load(files->folder)) ||
      find_ids(speech, &generation, &whisper->ids)) {
    return wf_last_status();
  }
  whisper->is_multilingual =
      wf_config_flag(&generation, "is_multilingual", size >= LEAST_MULTILINGUAL_SIZE);
  whisper->language = wf_config_text(&generation, "language", NULL);

  float *bans = calloc((size_t)size, sizeof *bans);
  if (!bans) return wf_no_memory();
  whisper->bans = with_bans(bans, size, &generation, "suppress_tokens");
  whisper->opening_bans = with_bans(bans, size, &generation, "begin_suppress_tokens");
  free(bans);
  return wf_check(whisper->bans) ?: wf_check(whisper->opening_bans) ?: list_languages(speech);
}
