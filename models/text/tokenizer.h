// What a tokenizer is made of, and how a reader of any format fills one in.
//
// Text is cut at added tokens, normalised, cut at the added tokens that are found in normal text,
// and split into words. The model turns each word into ids, and the frame goes around them all.
#pragma once

#include "base/arena.h"
#include "common/id_list.h"
#include "text/steps.h"
#include "text/vocabulary.h"

typedef enum wf_word_model_kind {
  WF_MODEL_BPE,         // merges pairs in the order of a list
  WF_MODEL_SCORED_BPE,  // SentencePiece's: merges the pair that makes the best-scored token
  WF_MODEL_WORDPIECE,
  WF_MODEL_UNIGRAM,
  WF_MODEL_WORDLEVEL
} wf_word_model_kind;

typedef struct wf_word_options {
  int32_t unknown;          // the id for what cannot be spelled, or -1
  bool needs_unknown;       // with no such id, BPE fails on a character instead of leaving it out
  bool fuse_unknown;        // a run of such characters gets that id once
  bool byte_fallback;       // or they are spelled with tokens such as <0x0A>
  bool ignore_merges;       // a word that is a token stays whole
  wf_chars prefix, suffix;  // of each piece but a word's first, and of its last
  size_t longest_word;      // in characters, for WordPiece
} wf_word_options;

// Turns a word into ids.
typedef struct wf_word_model {
  wf_word_model_kind kind;
  wf_word_options options;
  wf_pairs merges;
  uint32_t last_rank;
  WF_VECTOR(double) scores;  // by id

  // Derived from the above.
  wf_pairs trie;
  double unknown_score;
  int32_t byte_ids[256], character_ids[WF_BYTE_ALPHABET_END];
} wf_word_model;

// What is known of an id.
enum {
  WF_TOKEN_IN_MODEL = 1,
  WF_TOKEN_ADDED = 2,  // it is found in the text before the text is split
  WF_TOKEN_SPECIAL = 4,
  WF_TOKEN_NORMALIZED = 8,    // it is found in the normalised text
  WF_TOKEN_SINGLE_WORD = 16,  // but not within a word
  WF_TOKEN_STRIPS_LEFT = 32,  // it swallows the white space before it
  WF_TOKEN_STRIPS_RIGHT = 64
};

// Added tokens, by their spelling.
typedef struct wf_token_finder {
  wf_pairs trie;
  bool starts[256];  // whether one starts with that byte
} wf_token_finder;

// The ids that go around a text.
typedef struct wf_token_frame {
  wf_id_list before, after;
} wf_token_frame;

typedef struct wf_token_role {
  const char *name;
  int32_t id;
} wf_token_role;

typedef struct wf_named_template {
  const char *name, *source;
} wf_named_template;

struct wf_tokenizer {
  wf_arena arena;  // for the texts of steps, roles and templates
  wf_vocabulary vocabulary;
  WF_VECTOR(uint8_t) flags;  // by id
  wf_word_model model;
  wf_token_finder raw_tokens, normal_tokens;
  wf_text_steps normalizer, splitter, decoder;
  wf_token_frame frame;
  WF_VECTOR(wf_token_role) roles;  // of two with one name, the later one counts
  WF_VECTOR(wf_named_template) templates;
};

// A reader fills in the vocabulary and the model, seals them, adds the rest and concludes.
// Failures give only the cause.
wf_tokenizer *wf_tokenizer_new(void);
wf_status wf_tokenizer_seal_model(wf_tokenizer *tokenizer);

// A memory error unless `succeeded`.
wf_status wf_tokenizer_allocated(bool succeeded);

// A copy that ends in a NUL and lives as long as the tokenizer; NULL if memory ran out.
char *wf_tokenizer_keep(wf_tokenizer *tokenizer, wf_chars text);

// Adds the next merge, whose parts and result must be tokens. A line has a space between the parts.
wf_status wf_tokenizer_add_merge(wf_tokenizer *tokenizer, wf_chars left, wf_chars right);
wf_status wf_tokenizer_add_merge_line(wf_tokenizer *tokenizer, wf_chars line);

// Makes `spelling` an added token with those flags. It keeps an id that it has; or else it gets
// `*id` if that is free, or the one after the last. `*id` becomes its id, or -1 if it is empty.
wf_status wf_tokenizer_add_token(wf_tokenizer *tokenizer, wf_chars spelling, unsigned flags,
                                 int64_t *id);

// Both copy their texts.
wf_status wf_tokenizer_add_role(wf_tokenizer *tokenizer, const char *name, int32_t id);
wf_status wf_tokenizer_add_template(wf_tokenizer *tokenizer, wf_chars name, wf_chars source);

// Makes the frame the tokens of two roles, of which either may be NULL or have no token.
wf_status wf_tokenizer_frame_with(wf_tokenizer *tokenizer, const char *before, const char *after);

// Finishes a tokenizer that was read with `status`, or else frees it. A failure's message gets
// `name` in front, and `path` too unless that is NULL or there already.
wf_tokenizer *wf_tokenizer_conclude(wf_tokenizer *tokenizer, wf_status status, const char *name,
                                    const char *path);

// Fills in a new tokenizer from the metadata of a GGUF file.
wf_status wf_read_gguf_tokenizer(wf_tokenizer *tokenizer, const wf_dict *file);
