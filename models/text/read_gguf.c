// The tokenizer in the metadata of a GGUF file.
#include <stdio.h>

#include "base/json.h"
#include "base/util.h"
#include "common/failure.h"
#include "text/tokenizer.h"

#define KEY(name) "tokenizer.ggml." name

enum { TYPE_NORMAL = 1, TYPE_UNKNOWN, TYPE_CONTROL, TYPE_USER_DEFINED, TYPE_UNUSED };

#define UPPER "[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}]"
#define LOWER "[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}]"
#define LEAD "[^\\r\\n\\p{L}\\p{N}]?"
#define CASED_WORDS(ending, numbers)                                              \
  LEAD UPPER "*" LOWER "+" ending "|" LEAD UPPER "+" LOWER "*" ending "|" numbers \
             "| ?[^\\s\\p{L}\\p{N}]+[\\r\\n/]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"

// A file holds only the name of its pre-tokenizer. These are the steps that the names stand for.
typedef struct pre_tokenizer {
  const char *names;  // with a space on both sides of each
  const char *words;  // a regular expression; default: GPT-2's
  bool composes, splits_digits, ignores_merges, adds_start;
} pre_tokenizer;

static const pre_tokenizer pre_tokenizers[] = {
    {.names = " gpt-2 gpt2 phi-2 "},
    {" smollm starcoder refact command-r ", .splits_digits = true},
    {" llama3 llama-v3 llama-bpe lfm2 ", WF_LLAMA3_WORDS, .ignores_merges = true,
     .adds_start = true},
    {" dbrx smaug-bpe ", .words = WF_LLAMA3_WORDS},
    {" qwen2 deepseek-r1-qwen ", WF_QWEN2_WORDS, .composes = true},
    {" qwen35 ", WF_QWEN3_5_WORDS, .composes = true},
    {" tekken ", CASED_WORDS("", "\\p{N}"), .ignores_merges = true, .adds_start = true},
    {" gpt-4o llama4 ", .words = CASED_WORDS("(?i:'s|'t|'re|'ve|'m|'ll|'d)?", "\\p{N}{1,3}")}};

typedef struct gguf {
  wf_tokenizer *tokenizer;
  const wf_dict *file;
  const wf_metadata *tokens;
  const int32_t *types;  // or NULL
  bool adds_start;       // unless the file says otherwise
  wf_status status;      // of the first failure
} gguf;

static bool flag(gguf *reader, const char *key, bool fallback) {
  int64_t value = fallback;
  if (!reader->status && wf_dict_get_metadata_value(reader->file, key)) {
    reader->status = wf_dict_get_metadata_int(reader->file, key, &value);
  }
  return value;
}

static wf_chars text_at(const wf_metadata *list, size_t i) {
  return (wf_chars){list->items[i].text, list->items[i].count};
}

static const wf_metadata *texts(gguf *reader, const char *key) {
  static const wf_metadata empty = {0};
  const wf_metadata *list = wf_dict_get_metadata_value(reader->file, key);
  if (!reader->status && (!list || list->kind != WF_METADATA_TEXTS)) {
    reader->status =
        wf_fail(WF_IO_ERROR, "%s is %s", key, list ? "not a list of strings" : "missing");
  }
  return reader->status ? &empty : list;
}

// A number for each token; NULL if they are absent.
static const void *numbers(gguf *reader, const char *key, wf_dtype dtype) {
  const wf_metadata *list = wf_dict_get_metadata_value(reader->file, key);
  if (!list || reader->status) return NULL;
  bool fits = list->dtype == dtype || (dtype == WF_INT32 && list->dtype == WF_UINT32);
  if (list->kind == WF_METADATA_NUMBERS && fits && list->count == reader->tokens->count) {
    return list->numbers;
  }
  reader->status =
      wf_fail(WF_IO_ERROR, "%s is not one %s for each token", key, wf_dtype_name(dtype));
  return NULL;
}

static int32_t type_of(const gguf *reader, size_t id) {
  return reader->types ? reader->types[id] : TYPE_NORMAL;
}

// An unused token only pads the vocabulary, so it has no spelling.
static void read_tokens(gguf *reader) {
  wf_vocabulary *vocabulary = &reader->tokenizer->vocabulary;
  reader->tokens = texts(reader, KEY("tokens"));
  reader->types = numbers(reader, KEY("token_type"), WF_INT32);
  size_t count = reader->tokens->count;
  if (!reader->status) reader->status = wf_vocabulary_extend(vocabulary, (int64_t)count);
  if (!reader->status) {
    reader->status = wf_tokenizer_allocated(wf_vocabulary_reserve(vocabulary, count));
  }
  for (size_t id = 0; id < count && !reader->status; id++) {
    wf_chars spelling = text_at(reader->tokens, id);
    if (type_of(reader, id) == TYPE_UNUSED) continue;
    reader->status = wf_is_utf8(spelling.data, spelling.length)
                         ? wf_vocabulary_add(vocabulary, spelling, (int64_t)id)
                         : wf_fail(WF_IO_ERROR, "token %zu is not UTF-8", id);
  }
}

// A file from before these names has its architecture's.
static const pre_tokenizer *find_pre_tokenizer(gguf *reader) {
  const char *name = wf_dict_get_metadata(reader->file, KEY("pre"));
  const char *key = name ? name : wf_dict_get_metadata(reader->file, "general.architecture");
  char word[64];
  snprintf(word, sizeof word, " %s ", key ? key : "");
  for (size_t i = 0; i < WF_COUNT_OF(pre_tokenizers); i++) {
    if (strstr(pre_tokenizers[i].names, word)) return &pre_tokenizers[i];
  }
  reader->status =
      name ? wf_fail(WF_UNSUPPORTED_ERROR, KEY("pre") " \"%.100s\" is not supported", name)
           : wf_fail(WF_UNSUPPORTED_ERROR, KEY("pre") " is missing; convert the model again");
  return NULL;
}

static void read_byte_level(gguf *reader) {
  wf_tokenizer *tokenizer = reader->tokenizer;
  const pre_tokenizer *pre = find_pre_tokenizer(reader);
  if (!pre) return;
  reader->adds_start = pre->adds_start;
  tokenizer->model.options.ignore_merges = pre->ignores_merges;
  if (pre->composes) WF_ADD_STEP(&tokenizer->normalizer, WF_STEP_NFC);
  if (pre->splits_digits) {
    wf_add_split(&tokenizer->splitter, (wf_pattern){.has = wf_is_numeric}, WF_DELIMITERS_ISOLATED);
  }
  if (pre->words) {
    wf_pattern words = {.source = wf_chars_of(pre->words), .is_regex = true};
    wf_add_split(&tokenizer->splitter, words, WF_DELIMITERS_ISOLATED);
  }
  wf_add_byte_level_splitter(&tokenizer->splitter, flag(reader, KEY("add_space_prefix"), false),
                             !pre->words);
  WF_ADD_STEP(&tokenizer->decoder, WF_STEP_READ_BYTES);
  const wf_metadata *merges = texts(reader, KEY("merges"));
  if (!reader->status) {
    reader->status =
        wf_tokenizer_allocated(wf_pairs_reserve(&tokenizer->model.merges, merges->count));
  }
  for (size_t i = 0; i < merges->count && !reader->status; i++) {
    reader->status = wf_tokenizer_add_merge_line(tokenizer, text_at(merges, i));
  }
}

static void read_sentencepiece(gguf *reader) {
  wf_tokenizer *tokenizer = reader->tokenizer;
  wf_word_model *model = &tokenizer->model;
  reader->adds_start = true;
  model->kind = WF_MODEL_SCORED_BPE;
  model->options.byte_fallback = model->options.fuse_unknown = true;
  bool prefix_space = flag(reader, KEY("add_space_prefix"), true);
  if (prefix_space) WF_ADD_STEP(&tokenizer->normalizer, WF_STEP_PREPEND, .text = WF_CHARS(" "));
  wf_add_replace(&tokenizer->normalizer, " ", WF_SPACE_MARK);
  wf_add_sentencepiece_decoder(&tokenizer->decoder, prefix_space);
  const float *scores = numbers(reader, KEY("scores"), WF_FLOAT32);
  if (!reader->status) {
    reader->status = wf_tokenizer_allocated(WF_RESERVE(&model->scores, reader->tokens->count));
  }
  for (size_t id = 0; id < reader->tokens->count && !reader->status; id++) {
    model->scores.items[model->scores.count++] = scores ? scores[id] : 0;
    if (type_of(reader, id) == TYPE_UNKNOWN && model->options.unknown < 0) {
      model->options.unknown = (int32_t)id;
    }
  }
}

// The format has no place for a token's flags. Phi-3's own files have most swallow white space.
static bool strips_right(const gguf *reader, wf_chars spelling) {
  const char *architecture = wf_dict_get_metadata(reader->file, "general.architecture");
  if (!architecture || strcmp(architecture, "phi3") != 0) return false;
  return reader->tokenizer->model.kind == WF_MODEL_SCORED_BPE &&
         !wf_chars_equal(spelling, WF_CHARS("<unk>")) &&
         !wf_chars_equal(spelling, WF_CHARS("<s>")) &&
         !wf_chars_equal(spelling, WF_CHARS("<|endoftext|>"));
}

static void mark_added_tokens(gguf *reader) {
  for (size_t id = 0; id < reader->tokens->count; id++) {
    int32_t type = type_of(reader, id);
    if (type < TYPE_UNKNOWN || type > TYPE_USER_DEFINED) continue;
    uint8_t *flags = &reader->tokenizer->flags.items[id];
    *flags |= WF_TOKEN_ADDED | (type == TYPE_USER_DEFINED ? 0 : WF_TOKEN_SPECIAL);
    if (strips_right(reader, text_at(reader->tokens, id))) *flags |= WF_TOKEN_STRIPS_RIGHT;
  }
}

static void read_roles(gguf *reader) {
  static const struct {
    const char *role, *key;
    int64_t sentencepiece_default;
  } roles[] = {
      {"bos_token", KEY("bos_token_id"), 1},        {"eos_token", KEY("eos_token_id"), 2},
      {"unk_token", KEY("unknown_token_id"), 0},    {"pad_token", KEY("padding_token_id"), -1},
      {"sep_token", KEY("seperator_token_id"), -1}, {"mask_token", KEY("mask_token_id"), -1},
      {"eot_token", KEY("eot_token_id"), -1},       {"eom_token", KEY("eom_token_id"), -1}};
  wf_tokenizer *tokenizer = reader->tokenizer;
  for (size_t i = 0; i < WF_COUNT_OF(roles) && !reader->status; i++) {
    int64_t id = tokenizer->model.kind == WF_MODEL_SCORED_BPE ? roles[i].sentencepiece_default : -1;
    if (wf_dict_get_metadata_value(reader->file, roles[i].key)) {
      reader->status = wf_dict_get_metadata_int(reader->file, roles[i].key, &id);
    }
    // Converters write -1, signed or not, for a role that has no token.
    if (reader->status || id < 0 || id >= wf_tokenizer_size(tokenizer)) continue;
    reader->status = wf_tokenizer_add_role(tokenizer, roles[i].role, (int32_t)id);
  }
}

static void read_templates(gguf *reader) {
  wf_chars prefix = WF_CHARS("tokenizer.chat_template");
  for (size_t i = 0; i < wf_dict_metadata_count(reader->file) && !reader->status; i++) {
    const char *key = wf_dict_metadata_key(reader->file, i);
    if (!wf_chars_start_with(wf_chars_of(key), prefix)) continue;
    const char *rest = key + prefix.length, *source = wf_dict_get_metadata(reader->file, key);
    if (!source || (*rest && *rest != '.')) continue;
    wf_chars name = *rest ? wf_chars_of(rest + 1) : WF_CHARS("default");
    reader->status = wf_tokenizer_add_template(reader->tokenizer, name, wf_chars_of(source));
  }
}

wf_status wf_read_gguf_tokenizer(wf_tokenizer *tokenizer, const wf_dict *file) {
  const char *model = wf_dict_get_metadata(file, KEY("model"));
  if (!model) return wf_fail(WF_IO_ERROR, "there is no tokenizer: " KEY("model") " is missing");
  bool is_byte_level = strcmp(model, "gpt2") == 0;
  if (!is_byte_level && strcmp(model, "llama") != 0) {
    return wf_fail(WF_UNSUPPORTED_ERROR, KEY("model") " \"%.100s\" is not supported", model);
  }
  gguf reader = {.tokenizer = tokenizer, .file = file};
  read_tokens(&reader);
  if (!reader.status) (is_byte_level ? read_byte_level : read_sentencepiece)(&reader);
  if (reader.status || wf_tokenizer_seal_model(tokenizer)) return wf_last_status();
  mark_added_tokens(&reader);
  read_roles(&reader);
  read_templates(&reader);
  const char *before = flag(&reader, KEY("add_bos_token"), reader.adds_start) ? "bos_token" : NULL;
  const char *after = flag(&reader, KEY("add_eos_token"), false) ? "eos_token" : NULL;
  return reader.status ? reader.status : wf_tokenizer_frame_with(tokenizer, before, after);
}

wf_tokenizer *wf_tokenizer_from_gguf(const wf_dict *file) {
  if (!file) return wf_missing("tokenizer_from_gguf", "file"), NULL;
  wf_tokenizer *tokenizer = wf_tokenizer_new();
  wf_status status = tokenizer ? wf_read_gguf_tokenizer(tokenizer, file) : WF_MEMORY_ERROR;
  return wf_tokenizer_conclude(tokenizer, status, "tokenizer_from_gguf", NULL);
}
