// The tokenizer classes of transformers. Each takes only the vocabulary from a folder's files, and
// builds its own steps from a few settings in tokenizer_config.json.
#include "base/util.h"
#include "text/reader.h"

static void clear(wf_tokenizer *tokenizer, wf_word_options options) {
  tokenizer->model.options = options;
  tokenizer->normalizer.count = tokenizer->splitter.count = tokenizer->decoder.count = 0;
}

static void build_byte_level(wf_tokenizer_reader *reader, const wf_json *config,
                             const wf_pattern *words) {
  wf_tokenizer *tokenizer = reader->tokenizer;
  clear(tokenizer, (wf_word_options){.unknown = -1});
  if (words) WF_ADD_STEP(&tokenizer->normalizer, WF_STEP_NFC);
  if (words) wf_add_split(&tokenizer->splitter, *words, WF_DELIMITERS_ISOLATED);
  bool prefix_space = wf_flag_member(reader, config, "add_prefix_space", false);
  wf_add_byte_level_splitter(&tokenizer->splitter, prefix_space, !words);
  WF_ADD_STEP(&tokenizer->decoder, WF_STEP_READ_BYTES);
}

static void build_gpt2(wf_tokenizer_reader *reader, const wf_json *config) {
  build_byte_level(reader, config, NULL);
}

static void build_qwen2(wf_tokenizer_reader *reader, const wf_json *config) {
  build_byte_level(reader, config, &WF_REGEX(WF_QWEN2_WORDS));
}

static void build_qwen3_5(wf_tokenizer_reader *reader, const wf_json *config) {
  build_byte_level(reader, config, &WF_REGEX(WF_QWEN3_5_WORDS));
}

static void build_llama(wf_tokenizer_reader *reader, const wf_json *config) {
  wf_tokenizer *tokenizer = reader->tokenizer;
  clear(tokenizer, (wf_word_options){.unknown = -1, .byte_fallback = true});
  bool prefix_space = wf_flag_member(reader, config, "add_prefix_space", true);
  wf_space_prefix prefix =
      wf_flag_member(reader, config, "legacy", false) ? WF_PREFIX_ALWAYS : WF_PREFIX_FIRST;
  wf_add_metaspace_splitter(&tokenizer->splitter, WF_CHARS(WF_SPACE_MARK),
                            prefix_space ? prefix : WF_PREFIX_NEVER, false);
  wf_add_sentencepiece_decoder(&tokenizer->decoder, prefix_space);
}

static void build_gemma(wf_tokenizer_reader *reader, const wf_json *config) {
  (void)config;
  wf_tokenizer *tokenizer = reader->tokenizer;
  int32_t unknown = wf_tokenizer_role(tokenizer, "unk_token");
  clear(tokenizer,
        (wf_word_options){.unknown = unknown, .fuse_unknown = true, .byte_fallback = true});
  wf_add_replace(&tokenizer->normalizer, " ", WF_SPACE_MARK);
  wf_add_sentencepiece_decoder(&tokenizer->decoder, false);
}

static void build_bert(wf_tokenizer_reader *reader, const wf_json *config) {
  wf_tokenizer *tokenizer = reader->tokenizer;
  int32_t unknown = wf_tokenizer_role(tokenizer, "unk_token");
  clear(tokenizer,
        (wf_word_options){.unknown = unknown, .prefix = WF_CHARS("##"), .longest_word = 100});
  bool lowercase = wf_flag_member(reader, config, "do_lower_case", true);
  wf_add_bert_normalizer(&tokenizer->normalizer, true,
                         wf_flag_member(reader, config, "tokenize_chinese_chars", true),
                         wf_flag_member(reader, config, "strip_accents", lowercase), lowercase);
  wf_add_bert_splitter(&tokenizer->splitter);
  WF_ADD_STEP(&tokenizer->decoder, WF_STEP_JOIN, .text = WF_CHARS("##"));
  wf_add_cleanup(&tokenizer->decoder, true);
}

// Of the file's normaliser, only the character map stays.
static void build_unigram(wf_tokenizer *tokenizer, wf_space_prefix prefix) {
  wf_chars map = {0}, mark = WF_CHARS(WF_SPACE_MARK);
  for (size_t i = tokenizer->normalizer.count; i-- > 0;) {
    if (tokenizer->normalizer.items[i].kind == WF_STEP_CHARACTER_MAP) {
      map = tokenizer->normalizer.items[i].text;
    }
  }
  clear(tokenizer, (wf_word_options){.unknown = tokenizer->model.options.unknown});
  if (map.data) WF_ADD_STEP(&tokenizer->normalizer, WF_STEP_CHARACTER_MAP, .text = map);
  wf_add_split(&tokenizer->splitter, (wf_pattern){.has = wf_is_white_space}, WF_DELIMITERS_REMOVED);
  wf_add_metaspace_splitter(&tokenizer->splitter, mark, prefix, true);
  WF_ADD_STEP(&tokenizer->decoder, WF_STEP_UNMARK_SPACES, .pattern.source = mark, .prefix = prefix);
}

static void build_t5(wf_tokenizer_reader *reader, const wf_json *config) {
  (void)config;
  build_unigram(reader->tokenizer, WF_PREFIX_ALWAYS);
}

static void build_xlm_roberta(wf_tokenizer_reader *reader, const wf_json *config) {
  bool prefix_space = wf_flag_member(reader, config, "add_prefix_space", true);
  build_unigram(reader->tokenizer, prefix_space ? WF_PREFIX_ALWAYS : WF_PREFIX_NEVER);
}

#define END_OF_TEXT "<|endoftext|>"
typedef const char *const roles[][2];
static roles gpt2_roles = {
    {"bos_token", END_OF_TEXT}, {"eos_token", END_OF_TEXT}, {"unk_token", END_OF_TEXT}, {0}};
static roles qwen_roles = {
    {"eos_token", END_OF_TEXT}, {"unk_token", END_OF_TEXT}, {"pad_token", END_OF_TEXT}, {0}};
static roles llama_roles = {
    {"bos_token", "<s>"}, {"eos_token", "</s>"}, {"unk_token", "<unk>"}, {0}};
static roles t5_roles = {
    {"eos_token", "</s>"}, {"unk_token", "<unk>"}, {"pad_token", "<pad>"}, {0}};
static roles gemma_roles = {{"bos_token", "<bos>"},   {"eos_token", "<eos>"},
                            {"unk_token", "<unk>"},   {"pad_token", "<pad>"},
                            {"mask_token", "<mask>"}, {0}};
static roles bert_roles = {{"unk_token", "[UNK]"}, {"sep_token", "[SEP]"},   {"pad_token", "[PAD]"},
                           {"cls_token", "[CLS]"}, {"mask_token", "[MASK]"}, {0}};
static roles roberta_roles = {
    {"bos_token", "<s>"},   {"eos_token", "</s>"}, {"unk_token", "<unk>"},   {"sep_token", "</s>"},
    {"pad_token", "<pad>"}, {"cls_token", "<s>"},  {"mask_token", "<mask>"}, {0}};
static roles mpnet_roles = {
    {"bos_token", "<s>"},   {"eos_token", "</s>"}, {"unk_token", "[UNK]"},   {"sep_token", "</s>"},
    {"pad_token", "<pad>"}, {"cls_token", "<s>"},  {"mask_token", "<mask>"}, {0}};

static const wf_tokenizer_class classes[] = {
    {"GPT2Tokenizer", WF_MODEL_BPE, gpt2_roles, build_gpt2, NULL, NULL},
    {"Qwen2Tokenizer", WF_MODEL_BPE, qwen_roles, build_qwen2, NULL, NULL},
    {"Qwen3_5Tokenizer", WF_MODEL_BPE, qwen_roles, build_qwen3_5, NULL, NULL},
    {"LlamaTokenizer", WF_MODEL_BPE, llama_roles, build_llama, NULL, NULL},
    {"GemmaTokenizer", WF_MODEL_BPE, gemma_roles, build_gemma, NULL, NULL},
    {"RobertaTokenizer", WF_MODEL_BPE, roberta_roles, build_gpt2, "cls_token", "sep_token"},
    {"BartTokenizer", WF_MODEL_BPE, roberta_roles, build_gpt2, "cls_token", "sep_token"},
    {"BertTokenizer", WF_MODEL_WORDPIECE, bert_roles, build_bert, "cls_token", "sep_token"},
    {"DistilBertTokenizer", WF_MODEL_WORDPIECE, bert_roles, build_bert, "cls_token", "sep_token"},
    {"MPNetTokenizer", WF_MODEL_WORDPIECE, mpnet_roles, build_bert, "cls_token", "sep_token"},
    {"T5Tokenizer", WF_MODEL_UNIGRAM, t5_roles, build_t5, NULL, "eos_token"},
    {"XLMRobertaTokenizer", WF_MODEL_UNIGRAM, roberta_roles, build_xlm_roberta, "bos_token",
     "eos_token"}};

#define AS_WRITTEN "TokenizersBackend"

// The class of a model's type, which counts if the tokenizer names none, or if it `overrules`.
static const struct {
  const char *type, *class;
  bool overrules;
} model_types[] = {{"bart", "RobertaTokenizer", false},
                   {"bert", "BertTokenizer", false},
                   {"distilbert", "BertTokenizer", false},
                   {"gemma", "GemmaTokenizer", false},
                   {"gemma2", "GemmaTokenizer", false},
                   {"gemma3", "GemmaTokenizer", false},
                   {"gemma3_text", "GemmaTokenizer", false},
                   {"gpt2", "GPT2Tokenizer", false},
                   {"mistral", AS_WRITTEN, true},
                   {"modernbert", AS_WRITTEN, true},
                   {"mpnet", "MPNetTokenizer", false},
                   {"phi3", AS_WRITTEN, true},
                   {"qwen2", "Qwen2Tokenizer", true},
                   {"qwen3", "Qwen2Tokenizer", false},
                   {"qwen3_5", "Qwen3_5Tokenizer", true},
                   {"qwen3_moe", "Qwen2Tokenizer", false},
                   {"roberta", "RobertaTokenizer", false},
                   {"smolvlm", AS_WRITTEN, true},
                   {"t5", "T5Tokenizer", false},
                   {"xlm-roberta", "XLMRobertaTokenizer", false}};

const wf_tokenizer_class *wf_find_tokenizer_class(const char *name) {
  for (size_t i = 0; name && i < WF_COUNT_OF(classes); i++) {
    size_t length = strlen(classes[i].name);
    if (strncmp(name, classes[i].name, length) != 0) continue;
    if (!name[length] || strcmp(name + length, "Fast") == 0) return &classes[i];
  }
  return NULL;
}

bool wf_tokenizer_class_fits(const wf_tokenizer_class *class, const wf_tokenizer *tokenizer) {
  // Some byte-level tokenizers name Llama's class by mistake.
  for (size_t i = 0; i < tokenizer->splitter.count && class->build == build_llama; i++) {
    if (tokenizer->splitter.items[i].kind == WF_STEP_SPELL_BYTES) return false;
  }
  return class->model == tokenizer->model.kind;
}

const char *wf_choose_tokenizer_class(wf_tokenizer_reader *reader, const wf_json *config,
                                      const wf_json *model_config) {
  const wf_json *named = wf_optional_member(reader, config, "tokenizer_class", WF_JSON_STRING);
  if (!named) named = wf_optional_member(reader, model_config, "tokenizer_class", WF_JSON_STRING);
  const wf_json *type = wf_optional_member(reader, model_config, "model_type", WF_JSON_STRING);
  for (size_t i = 0; type && i < WF_COUNT_OF(model_types); i++) {
    if (strcmp(type->string, model_types[i].type) != 0) continue;
    if (!named || model_types[i].overrules) return model_types[i].class;
  }
  return named ? named->string : NULL;
}
