// Text to token ids and back, as Hugging Face's tokenizers do it. Threads may share a tokenizer.
#ifndef WEFT_MODELS_TOKENIZER_H
#define WEFT_MODELS_TOKENIZER_H

#include <weft/dict.h>
#include <weft/models/hub.h>

typedef struct wf_tokenizer wf_tokenizer;

// Token ids that their holder owns. Starts as {0}.
typedef struct wf_tokens {
  int32_t *ids;
  size_t count;
} wf_tokens;

// Frees the ids and makes `tokens` empty.
WF_API void wf_tokens_free(wf_tokens *tokens);

typedef struct wf_tokenizer_load_options {
  size_t size;
  const wf_hub_options *hub;
} wf_tokenizer_load_options;

// The tokenizer of a model, or the one in a tokenizer.json file; NULL on failure.
WF_API wf_tokenizer *wf_tokenizer_load(const char *model, const wf_tokenizer_load_options *options);

// The tokenizer in the metadata of a GGUF file. It keeps no pointer into `file`.
WF_API wf_tokenizer *wf_tokenizer_from_gguf(const wf_dict *file);
WF_API void wf_tokenizer_free(wf_tokenizer *tokenizer);

// One more than the largest id.
WF_API int32_t wf_tokenizer_size(const wf_tokenizer *tokenizer);

// The id of a token as the vocabulary spells it, such as "<|im_end|>", or -1.
WF_API int32_t wf_tokenizer_find(const wf_tokenizer *tokenizer, const char *token);

// How the vocabulary spells an id, or NULL. It lives as long as the tokenizer.
WF_API const char *wf_tokenizer_spell(const wf_tokenizer *tokenizer, int32_t id);

// Whether an id is a special token, such as "<|im_end|>".
WF_API bool wf_tokenizer_is_special(const wf_tokenizer *tokenizer, int32_t id);

// The id that has a role in the tokenizer's configuration, such as "bos_token", "eos_token",
// "pad_token" or "unk_token"; -1 if none has.
WF_API int32_t wf_tokenizer_role(const wf_tokenizer *tokenizer, const char *role);

// The Jinja source of the chat template with that name, or of the default one if `name` is NULL;
// NULL if there is none. It lives as long as the tokenizer.
WF_API const char *wf_tokenizer_chat_template(const wf_tokenizer *tokenizer, const char *name);

// The bytes of a text from `start` up to `end`.
typedef struct wf_text_span {
  size_t start, end;
} wf_text_span;

typedef struct wf_tokenize_options {
  size_t size;
  wf_optional_int length;  // of the text in bytes; default: up to its NUL
  bool no_special_tokens;  // add none around the text, as the model otherwise may ask for

  // Text that spells a special token, such as "<|im_end|>", becomes that token, as it does in
  // transformers. By default it stays text.
  bool parse_special;

  // With `parse_special`, the parts of the text that a user typed, in order. No special token is
  // found that overlaps one.
  const wf_text_span *plain_spans;
  size_t plain_span_count;

  // If above 0, the text loses tokens from its end until the result, with the special tokens around
  // it, has no more than this. `lost_tokens`, if set, gets how many it lost.
  int64_t max_tokens;
  int64_t *lost_tokens;
} wf_tokenize_options;

// Replaces `*tokens` with the ids of `text`. Text that is not UTF-8 is a value error. On failure,
// `*tokens` is unchanged.
WF_API wf_status wf_tokenize(const wf_tokenizer *tokenizer, const char *text, wf_tokens *tokens,
                             const wf_tokenize_options *options);

typedef struct wf_detokenize_options {
  size_t size;
  bool skip_special;  // leave special tokens out
  size_t *length;     // if set, gets the text's length, since a token may stand for a NUL
} wf_detokenize_options;

// The text of `ids`; NULL on failure. Bytes that are not UTF-8 become U+FFFD. An id that the
// vocabulary lacks gives no text, since models often have more outputs than tokens.
WF_API char *wf_detokenize(const wf_tokenizer *tokenizer, const int32_t *ids, size_t count,
                           const wf_detokenize_options *options);

// Turns ids into text one at a time. Its pieces are whole characters, and join to what
// wf_detokenize gives for all the ids.
typedef struct wf_detokenizer wf_detokenizer;

typedef struct wf_detokenizer_options {
  size_t size;
  bool skip_special;
} wf_detokenizer_options;

// `tokenizer` must outlive it. NULL on failure.
WF_API wf_detokenizer *wf_detokenizer_new(const wf_tokenizer *tokenizer,
                                          const wf_detokenizer_options *options);
WF_API void wf_detokenizer_free(wf_detokenizer *detokenizer);

// The text that `id` completes, which may be empty; NULL on failure. It lives until the next call.
// `length` may be NULL.
WF_API const char *wf_detokenizer_push(wf_detokenizer *detokenizer, int32_t id, size_t *length);

// The text that was held back. The next id starts a new text.
WF_API const char *wf_detokenizer_finish(wf_detokenizer *detokenizer, size_t *length);

#ifdef WF_SUGAR
#define wf_tokenizer_load(...) \
  WF_CALL_1(wf_tokenizer_load, wf_tokenizer_load_options, __VA_ARGS__, )
#define wf_tokenize(...) WF_CALL_3(wf_tokenize, wf_tokenize_options, __VA_ARGS__, )
#define wf_detokenize(...) WF_CALL_3(wf_detokenize, wf_detokenize_options, __VA_ARGS__, )
#define wf_detokenizer_new(...) WF_CALL_1(wf_detokenizer_new, wf_detokenizer_options, __VA_ARGS__, )
#endif

#endif
