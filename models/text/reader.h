// Reading a tokenizer from the JSON files of a Hugging Face folder.
#pragma once

#include "base/json.h"
#include "text/tokenizer.h"

// The first failure is kept, so that one check covers many members. After it, values are defaults.
typedef struct wf_tokenizer_reader {
  wf_tokenizer *tokenizer;
  wf_status status;
} wf_tokenizer_reader;

void wf_reader_refuse(wf_tokenizer_reader *reader, wf_status kind, const char *format, ...)
    WF_PRINTF(3, 4);

// Notes a memory error unless `succeeded`. Says whether the status is WF_OK.
bool wf_reader_allocated(wf_tokenizer_reader *reader, bool succeeded);

static inline wf_chars wf_chars_of_json(const wf_json *string) {
  return (wf_chars){string->string, string->count};
}

// Members of an object, which may be NULL. One that is null is absent, and one of another kind is a
// failure. An absent one is NULL, unless it is needed: then it is a failure, and reads as empty.
const wf_json *wf_optional_member(wf_tokenizer_reader *reader, const wf_json *object,
                                  const char *key, wf_json_kind kind);
const wf_json *wf_needed_member(wf_tokenizer_reader *reader, const wf_json *object, const char *key,
                                wf_json_kind kind);
bool wf_flag_member(wf_tokenizer_reader *reader, const wf_json *object, const char *key,
                    bool fallback);
int64_t wf_count_member(wf_tokenizer_reader *reader, const wf_json *object, const char *key,
                        int64_t fallback);

// A copy that the tokenizer keeps. With `fallback` NULL, the member is needed.
wf_chars wf_text_member(wf_tokenizer_reader *reader, const wf_json *object, const char *key,
                        const char *fallback);

// The normaliser, pre-tokenizer and decoder of a tokenizer.json file.
void wf_read_text_steps(wf_tokenizer_reader *reader, const wf_json *file);

// All of such a file.
void wf_read_tokenizer_json(wf_tokenizer_reader *reader, const wf_json *file);

// An object from spellings to ids.
void wf_read_vocabulary(wf_tokenizer_reader *reader, const wf_json *object);

// Adds the token that an object with "content" and flags describes, as wf_tokenizer_add_token does.
// Returns its id.
int32_t wf_read_added_token(wf_tokenizer_reader *reader, const wf_json *token, int64_t id,
                            bool is_special);

// A class of transformers that builds its own steps, whatever tokenizer.json says.
typedef struct wf_tokenizer_class {
  const char *name;
  wf_word_model_kind model;
  const char *const (*roles)[2];  // names and default spellings, up to a NULL
  void (*build)(wf_tokenizer_reader *reader, const wf_json *config);
  const char *before, *after;  // the roles of its frame; with neither, it keeps the file's
} wf_tokenizer_class;

// The name of the class that transformers picks for a tokenizer_config.json and a config.json;
// NULL if they do not say.
const char *wf_choose_tokenizer_class(wf_tokenizer_reader *reader, const wf_json *config,
                                      const wf_json *model_config);

// NULL for any other name, and for NULL.
const wf_tokenizer_class *wf_find_tokenizer_class(const char *name);

// Whether a class is for the kind of vocabulary that has been read.
bool wf_tokenizer_class_fits(const wf_tokenizer_class *class, const wf_tokenizer *tokenizer);
