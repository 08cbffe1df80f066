// Tokenizers small enough to work out on paper, and ways to write them to the current folder.
#pragma once

#include <weft/models.h>

#include "unit/scratch.h"

// Writes JSON that has ` in place of ".
static inline void put_json(const char *path, const char *text) {
  char *json = strdup(text);
  assert_non_null(json);
  for (char *quote = json; (quote = strchr(quote, '`'));) *quote = '"';
  put_text(path, json);
  free(json);
}

// Ġ is a space and Ċ a line feed. Ã and © are the bytes of é, and Ā is a NUL.
#define BYTE_VOCABULARY \
  "{`a`:0, `b`:1, `Ġ`:2, `Ċ`:3, `aa`:4, `ab`:5, `Ġab`:6, `Ã`:7, `©`:8, `<`:9, `>`:10, `Ā`:11}"
#define BYTE_LEVEL                                                                   \
  "{`model`: {`vocab`:" BYTE_VOCABULARY                                              \
  ", `merges`: [`a b`, [`a`, `a`], `Ġ ab`]},"                                       \
  " `pre_tokenizer`: {`type`:`ByteLevel`, `add_prefix_space`:false},"                \
  " `decoder`: {`type`:`ByteLevel`}, `normalizer`: {`type`:`NFC`},"                  \
  " `added_tokens`: [{`id`:12, `content`:`<a>`, `special`:true, `normalized`:true}," \
  "                  {`id`:13, `content`:`<b>`, `lstrip`:true, `rstrip`:true}],"     \
  " `post_processor`: {`type`:`RobertaProcessing`, `cls`:[`<a>`,12], `sep`:[`<a>`,12]}}"

#define UNIGRAM                                                                               \
  "{`model`: {`unk_id`:0, `vocab`: [[`<unk>`,0], [`</s>`,0], [`▁`,-2], [`a`,-3], [`b`,-3]," \
  "           [`▁a`,-2.5], [`ab`,-1], [`aa`,-5], [`<`,-9], [`/s>`,-9]]},"                   \
  " `pre_tokenizer`: {`type`:`Metaspace`, `replacement`:`▁`},"                              \
  " `decoder`: {`type`:`Metaspace`, `replacement`:`▁`},"                                    \
  " `added_tokens`: [{`id`:1, `content`:`</s>`, `special`:true}]}"

#define WORDPIECE_LINES "[UNK]\n[CLS]\n[SEP]\n[PAD]\n[MASK]\nun\n##do\n##d\n.\ncafe\n"

static inline void put_older_folders(void) {
  mkdir("bert", 0700);
  put_text("bert/vocab.txt", WORDPIECE_LINES);
  mkdir("gpt2", 0700);
  put_json("gpt2/vocab.json", BYTE_VOCABULARY);
  put_text("gpt2/merges.txt", "#version: 0.2\na b\na a\nĠ ab\n");
  put_json("gpt2/added_tokens.json", "{`<b>`: 13, `<a>`: 12}");
  put_json("gpt2/special_tokens_map.json", "{`bos_token`: {`content`:`<a>`}, `unk_token`: null}");
  put_json("gpt2/tokenizer_config.json", "{`add_bos_token`: true, `chat_template`: `Hi`}");
}

// `words` has a | after each.
static inline void set_texts(wf_dict *file, const char *key, const char *words) {
  wf_metadata items[32], list = {WF_METADATA_TEXTS, .items = items};
  for (const char *end; (end = strchr(words, '|')); words = end + 1) {
    items[list.count++] =
        (wf_metadata){WF_METADATA_TEXT, .count = (size_t)(end - words), .text = words};
  }
  assert_ok(wf_dict_set_metadata_value(file, key, &list));
}

static inline void set_numbers(wf_dict *file, const char *key, wf_dtype dtype, const void *numbers,
                               size_t count) {
  wf_metadata value = {count == 1 ? WF_METADATA_NUMBER : WF_METADATA_NUMBERS, dtype, count,
                       .numbers = numbers};
  assert_ok(wf_dict_set_metadata_value(file, key, &value));
}

static inline wf_dict *sentencepiece_gguf(void) {
  wf_dict *file = wf_dict_new();
  assert_ok(wf_dict_set_metadata(file, "tokenizer.ggml.model", "llama"));
  set_texts(file, "tokenizer.ggml.tokens",
            "<unk>|<s>|</s>|<0xC3>|<0xA9>|▁|a|b|▁a|ab|aa|<u>|[PAD12]|");
  set_numbers(file, "tokenizer.ggml.token_type", WF_INT32,
              (int32_t[]){2, 3, 3, 6, 6, 1, 1, 1, 1, 1, 1, 4, 5}, 13);
  set_numbers(file, "tokenizer.ggml.scores", WF_FLOAT32,
              (float[]){0, 0, 0, 0, 0, -9, -9, -9, -2, -1, -3, 0, 0}, 13);
  return file;
}

static inline wf_dict *byte_level_gguf(const char *pre) {
  wf_dict *file = wf_dict_new();
  assert_ok(wf_dict_set_metadata(file, "tokenizer.ggml.model", "gpt2"));
  assert_ok(wf_dict_set_metadata(file, "tokenizer.ggml.pre", pre));
  assert_ok(wf_dict_set_metadata(file, "tokenizer.chat_template", "Hi"));
  assert_ok(wf_dict_set_metadata(file, "tokenizer.chat_template.rag", "Look"));
  set_texts(file, "tokenizer.ggml.tokens", "1|11|1111|a|A|aA|aa|Ġ|Ċ|<s>|");
  set_texts(file, "tokenizer.ggml.merges", "1 1|11 11|a A|");
  set_numbers(file, "tokenizer.ggml.bos_token_id", WF_UINT32, &(uint32_t){9}, 1);
  return file;
}
