// The steps that text goes through. A normaliser rewrites it, a pre-tokenizer cuts it into words,
// and a decoder turns spellings back into text. Each of the three is a list of steps.
#pragma once

#include "text/pattern.h"

typedef enum wf_text_step_kind {
  // Normalisers
  WF_STEP_NFC,
  WF_STEP_NFD,
  WF_STEP_NFKC,
  WF_STEP_NFKD,
  WF_STEP_LOWERCASE,
  WF_STEP_DROP_MARKS,
  WF_STEP_DROP_NONSPACING_MARKS,
  WF_STEP_BERT_CLEAN,
  WF_STEP_NMT_CLEAN,
  WF_STEP_SPACE_IDEOGRAPHS,
  WF_STEP_TRIM,           // white space, on the `left` and on the `right`
  WF_STEP_PREPEND,        // `text`
  WF_STEP_CHARACTER_MAP,  // SentencePiece's, whose bytes are `text`
  WF_STEP_REPLACE,        // `pattern` by `text`; also a decoder
  WF_STEP_SPELL_BYTES,    // also a pre-tokenizer

  // Pre-tokenizers
  WF_STEP_SPLIT,        // at `pattern`, or with `invert` at what lies between its matches
  WF_STEP_MARK_SPACES,  // makes each space `text`, and puts one in front as `prefix` says

  // Decoders
  WF_STEP_READ_BYTES,     // the inverse of WF_STEP_SPELL_BYTES; it fuses too
  WF_STEP_BYTE_FALLBACK,  // reads tokens such as <0x0A>
  WF_STEP_FUSE,           // makes all tokens one
  WF_STEP_STRIP,          // `text` up to `left` times at the start, and `right` times at the end
  WF_STEP_UNMARK_SPACES,  // the inverse of WF_STEP_MARK_SPACES
  WF_STEP_JOIN,           // with spaces, but for a token that starts with `text`, if that is set
  WF_STEP_END_WORDS,      // makes `pattern` a space, or in the last token nothing
  WF_STEP_DROP_REPEATS
} wf_text_step_kind;

// What becomes of the delimiters in a split.
typedef enum wf_delimiters {
  WF_DELIMITERS_REMOVED,
  WF_DELIMITERS_ISOLATED,
  WF_DELIMITERS_WITH_PREVIOUS,
  WF_DELIMITERS_WITH_NEXT,
  WF_DELIMITERS_CONTIGUOUS
} wf_delimiters;

typedef enum wf_space_prefix { WF_PREFIX_ALWAYS, WF_PREFIX_FIRST, WF_PREFIX_NEVER } wf_space_prefix;

typedef struct wf_text_step {
  wf_text_step_kind kind;
  wf_pattern pattern;
  wf_chars text;
  size_t left, right;
  wf_delimiters delimiters;
  bool invert;
  wf_space_prefix prefix;
} wf_text_step;

// A pre-tokenizer recurses once for each step.
enum { WF_TEXT_STEP_LIMIT = 48 };

// Starts as {0}. Too many steps are remembered, so that one check covers all that are added.
typedef struct wf_text_steps {
  wf_text_step items[WF_TEXT_STEP_LIMIT];
  size_t count;
  bool has_overflowed;
} wf_text_steps;

void wf_add_text_step(wf_text_steps *steps, wf_text_step step);
#define WF_ADD_STEP(steps, ...) wf_add_text_step(steps, (wf_text_step){.kind = __VA_ARGS__})

// Needed once, after the last step is added.
wf_status wf_text_steps_compile(wf_text_steps *steps);
void wf_text_steps_free(wf_text_steps *steps);

// Components of tokenizer.json that are several steps, or that other formats need too.
void wf_add_split(wf_text_steps *steps, wf_pattern pattern, wf_delimiters delimiters);
void wf_add_replace(wf_text_steps *steps, const char *from, const char *to);
void wf_add_bert_normalizer(wf_text_steps *steps, bool clean, bool space_ideographs,
                            bool strip_accents, bool lowercase);
void wf_add_bert_splitter(wf_text_steps *steps);
void wf_add_byte_level_splitter(wf_text_steps *steps, bool prefix_space, bool split);
void wf_add_metaspace_splitter(wf_text_steps *steps, wf_chars mark, wf_space_prefix prefix,
                               bool split);
void wf_add_sentencepiece_decoder(wf_text_steps *steps, bool has_prefix_space);

// Takes the space from before punctuation and English contractions.
void wf_add_cleanup(wf_text_steps *steps, bool contracts_do_not);

// How some families cut text into words before they spell its bytes.
#define WF_WORDS_OF(letters, numbers)                                                             \
  "(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?[" letters "]+|" numbers "| ?[^\\s" letters \
  "\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"
#define WF_LLAMA3_WORDS WF_WORDS_OF("\\p{L}", "\\p{N}{1,3}")
#define WF_QWEN2_WORDS WF_WORDS_OF("\\p{L}", "\\p{N}")
#define WF_QWEN3_5_WORDS WF_WORDS_OF("\\p{L}\\p{M}", "\\p{N}")

// `text` after a normaliser's steps. The result may lie in either of the two `buffers`.
wf_chars wf_normalize_text(const wf_text_steps *steps, wf_chars text, wf_text buffers[2],
                           wf_matcher *matcher);

// A character map is checked once, and may then be applied.
wf_status wf_check_character_map(wf_chars map);
void wf_put_mapped(wf_text *out, wf_chars text, wf_chars bytes, wf_matcher *matcher);
