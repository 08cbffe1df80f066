// From ids to text, one id at a time. Each step of the decoder hands on what is settled, and holds
// back what a later token could change.
//
// A step takes tokens, until one fuses them. Those after it take the pieces of that one long token.
#include <stdlib.h>

#include "common/failure.h"
#include "text/tokenizer.h"

#define REPLACEMENT_CHARACTER WF_CHARS("\ufffd")

typedef struct stage {
  const wf_text_step *step;
  bool takes_pieces;
  size_t count;  // tokens seen; or for a strip of pieces, how much is settled on the left
  wf_text held, out;
} stage;

struct wf_detokenizer {
  const wf_tokenizer *tokenizer;
  bool skip_special;
  wf_matcher matcher;  // holds the first failure
  wf_text text, normal[2];
  size_t stage_count;
  stage stages[];
};

static wf_chars rest_of(wf_chars text, size_t start) {
  return wf_chars_cut(text, start, text.length);
}

static void drop_held(stage *current, size_t length) {
  if (length) {
    memmove(current->held.data, current->held.data + length, current->held.length -= length);
  }
}

// Hands on the characters among the held bytes. What is not UTF-8 becomes one U+FFFD for each
// broken character, or for each of its bytes.
static void release_characters(stage *current, bool is_end, bool marks_each_byte) {
  wf_chars bytes = wf_chars_in(&current->held);
  size_t at = 0;
  for (size_t length; at < bytes.length; at += length) {
    int missing;
    length = wf_measure_character(rest_of(bytes, at), &missing);
    if (missing > 0 && !is_end) break;
    if (missing && marks_each_byte) length = 1;
    wf_put_chars(&current->out,
                 missing ? REPLACEMENT_CHARACTER : wf_chars_cut(bytes, at, at + length));
  }
  drop_held(current, at);
}

// A token with a character from outside the byte alphabet is text as it stands.
static void read_bytes(stage *current, wf_chars token) {
  size_t start = current->held.length;
  for (size_t at = 0; at < token.length;) {
    int byte = wf_spelled_byte(wf_next_character(token, &at));
    if (byte < 0) {
      current->held.length = start;
      wf_put_chars(&current->held, token);
      break;
    }
    wf_text_append(&current->held, &(uint8_t){(uint8_t)byte}, 1);
  }
  release_characters(current, false, false);
}

static int hex_digit(char c) {
  if (c >= '0' && c <= '9') return c - '0';
  return (c | 0x20) >= 'a' && (c | 0x20) <= 'f' ? (c | 0x20) - 'a' + 10 : -1;
}

// Says whether the token, which may be such as <0x0A>, completes one.
static bool read_fallback(stage *current, wf_chars token) {
  bool is_byte = token.length == 6 && wf_chars_start_with(token, WF_CHARS("<0x")) &&
                 hex_digit(token.data[3]) >= 0 && hex_digit(token.data[4]) >= 0 &&
                 token.data[5] == '>';
  if (is_byte) {
    uint8_t byte = (uint8_t)(hex_digit(token.data[3]) * 16 + hex_digit(token.data[4]));
    wf_text_append(&current->held, &byte, 1);
  }
  release_characters(current, !is_byte, true);
  if (!is_byte) wf_put_chars(&current->out, token);
  return !is_byte || current->out.length;
}

static wf_chars strip_left(wf_chars text, wf_chars mark, size_t *count, size_t limit) {
  for (; *count < limit && wf_chars_start_with(text, mark); ++*count) {
    text = rest_of(text, mark.length);
  }
  return text;
}

static wf_chars strip_right(wf_chars text, wf_chars mark, size_t limit) {
  for (; limit && text.length >= mark.length; limit--, text.length -= mark.length) {
    if (!wf_chars_equal(rest_of(text, text.length - mark.length), mark)) break;
  }
  return text;
}

static void strip_piece(stage *current, wf_chars piece) {
  piece = strip_left(piece, current->step->text, &current->count, current->step->left);
  if (piece.length) current->count = current->step->left;
  wf_put_chars(&current->held, piece);
  wf_chars settled =
      strip_right(wf_chars_in(&current->held), current->step->text, current->step->right);
  wf_put_chars(&current->out, settled);
  drop_held(current, settled.length);
}

// Holds back an end that may be the start of a match.
static void replace_in_piece(stage *current, wf_chars piece, wf_matcher *matcher) {
  wf_chars from = current->step->pattern.source;
  wf_put_chars(&current->held, piece);
  wf_chars text = wf_chars_in(&current->held);
  size_t at = 0, done = 0;
  while (at < text.length) {
    if (wf_chars_start_with(rest_of(text, at), from)) {
      wf_put_chars(&current->out, wf_chars_cut(text, done, at));
      wf_put_counted(&current->out, current->step->text, matcher);
      done = at += from.length;
    } else if (wf_chars_start_with(from, rest_of(text, at))) {
      break;
    } else {
      at++;
    }
  }
  wf_put_chars(&current->out, wf_chars_cut(text, done, at));
  drop_held(current, at);
}

static void join(stage *current, wf_chars token, bool is_first) {
  wf_chars prefix = current->step->text;
  bool continues_word = !is_first && prefix.data && wf_chars_start_with(token, prefix);
  if (!is_first && !continues_word) wf_put_character(&current->out, ' ');
  wf_put_chars(&current->out, rest_of(token, continues_word ? prefix.length : 0));
}

static void hold_only(stage *current, wf_chars token) {
  current->held.length = 0;
  wf_put_chars(&current->held, token);
}

// Says whether `out` now holds a token for the next step.
static bool take_token(stage *current, wf_chars token, wf_matcher *matcher) {
  const wf_text_step *step = current->step;
  bool is_first = current->count++ == 0;
  switch (step->kind) {
  case WF_STEP_READ_BYTES: read_bytes(current, token); break;
  case WF_STEP_BYTE_FALLBACK: return read_fallback(current, token);
  case WF_STEP_JOIN: join(current, token, is_first); break;
  case WF_STEP_REPLACE:
    wf_put_replaced(&current->out, token, &step->pattern, step->text, matcher);
    break;
  case WF_STEP_STRIP:
    token = strip_left(token, step->text, &(size_t){0}, step->left);
    wf_put_chars(&current->out, strip_right(token, step->text, step->right));
    break;
  case WF_STEP_UNMARK_SPACES: {
    wf_chars space = is_first && step->prefix != WF_PREFIX_NEVER ? WF_CHARS("") : WF_CHARS(" ");
    wf_put_replaced(&current->out, token, &step->pattern, space, matcher);
    break;
  }
  case WF_STEP_END_WORDS:
    wf_put_replaced(&current->out, wf_chars_in(&current->held), &step->pattern, WF_CHARS(" "),
                    matcher);
    hold_only(current, token);
    return !is_first;
  case WF_STEP_DROP_REPEATS:
    if (!is_first && wf_chars_equal(token, wf_chars_in(&current->held))) return false;
    hold_only(current, token);
    wf_put_chars(&current->out, token);
    break;
  default: wf_put_chars(&current->out, token);  // WF_STEP_FUSE
  }
  return true;
}

// Whether a step can work on pieces. Any other waits for the whole token.
static bool streams(const wf_text_step *step) {
  bool is_string = !step->pattern.is_regex && step->pattern.source.length;
  return step->kind == WF_STEP_FUSE || step->kind == WF_STEP_STRIP ||
         (step->kind == WF_STEP_REPLACE && is_string);
}

static void take_piece(stage *current, wf_chars piece, wf_matcher *matcher) {
  if (!streams(current->step)) {
    wf_put_chars(&current->held, piece);
  } else if (current->step->kind == WF_STEP_STRIP) {
    strip_piece(current, piece);
  } else if (current->step->kind == WF_STEP_REPLACE) {
    replace_in_piece(current, piece, matcher);
  } else {
    wf_put_chars(&current->out, piece);
  }
}

static bool is_sound(wf_detokenizer *detokenizer, const stage *current) {
  return wf_matcher_check(&detokenizer->matcher, !current->held.failed && !current->out.failed) &&
         wf_matcher_spend(&detokenizer->matcher, current->out.length);
}

// Runs the steps from `index` on.
static void feed(wf_detokenizer *detokenizer, size_t index, wf_chars text) {
  for (; index < detokenizer->stage_count; index++) {
    stage *current = &detokenizer->stages[index];
    current->out.length = 0;
    if (current->takes_pieces) take_piece(current, text, &detokenizer->matcher);
    bool has_output = current->takes_pieces || take_token(current, text, &detokenizer->matcher);
    if (!is_sound(detokenizer, current) || !has_output) return;
    text = wf_chars_in(&current->out);
  }
  wf_put_chars(&detokenizer->text, text);
}

// Puts what a step has held back into `out`.
static void release_held(stage *current, wf_matcher *matcher) {
  const wf_text_step *step = current->step;
  current->out.length = 0;
  if (current->takes_pieces && !streams(step)) {
    wf_text whole = current->held;
    current->held = (wf_text){0};
    take_token(current, wf_chars_in(&whole), matcher);
    wf_text_free(&whole);
  }
  if (step->kind == WF_STEP_READ_BYTES || step->kind == WF_STEP_BYTE_FALLBACK) {
    release_characters(current, true, step->kind == WF_STEP_BYTE_FALLBACK);
  } else if (step->kind == WF_STEP_END_WORDS) {
    wf_put_replaced(&current->out, wf_chars_in(&current->held), &step->pattern, WF_CHARS(""),
                    matcher);
  } else if (step->kind == WF_STEP_REPLACE) {
    wf_put_chars(&current->out, wf_chars_in(&current->held));
  }
  current->held.length = current->count = 0;
}

static void flush(wf_detokenizer *detokenizer) {
  for (size_t i = 0; i < detokenizer->stage_count; i++) {
    stage *current = &detokenizer->stages[i];
    release_held(current, &detokenizer->matcher);
    if (is_sound(detokenizer, current) && current->out.length) {
      feed(detokenizer, i + 1, wf_chars_in(&current->out));
    }
  }
}

static void feed_id(wf_detokenizer *detokenizer, int32_t id) {
  const wf_tokenizer *tokenizer = detokenizer->tokenizer;
  wf_chars spelling = wf_vocabulary_spell(&tokenizer->vocabulary, id);
  if (!spelling.data) return;
  unsigned flags = tokenizer->flags.items[id];
  if (detokenizer->skip_special && flags & WF_TOKEN_SPECIAL) return;
  detokenizer->matcher.given += spelling.length + 1;
  if (flags & WF_TOKEN_NORMALIZED) {
    spelling = wf_normalize_text(&tokenizer->normalizer, spelling, detokenizer->normal,
                                 &detokenizer->matcher);
  }
  feed(detokenizer, 0, spelling);
}

// The text since the last call, which the next one replaces.
static char *take_text(wf_detokenizer *detokenizer, size_t *length) {
  wf_text *text = &detokenizer->text;
  wf_text_append(text, "", 0);
  if (!wf_matcher_check(&detokenizer->matcher, !text->failed)) {
    if (detokenizer->matcher.status == WF_MEMORY_ERROR) {
      wf_out_of_memory("detokenize");
    } else {
      wf_fail(
          detokenizer->matcher.status,
          "[detokenize] the tokenizer's steps take too long, or write too much, on these tokens");
    }
    return NULL;
  }
  if (length) *length = text->length;
  text->length = 0;
  return text->data;
}

wf_detokenizer *(wf_detokenizer_new)(const wf_tokenizer *tokenizer,
                                     const wf_detokenizer_options *given) {
  wf_detokenizer_options options;
  wf_copy_options(&options, sizeof options, given);
  if (!tokenizer) return wf_missing("detokenize", "tokenizer"), NULL;
  const wf_text_steps *steps = &tokenizer->decoder;
  wf_detokenizer *detokenizer = calloc(1, sizeof *detokenizer + steps->count * sizeof(stage));
  if (!detokenizer) return wf_out_of_memory("detokenize"), NULL;
  detokenizer->tokenizer = tokenizer;
  detokenizer->skip_special = options.skip_special;
  detokenizer->stage_count = steps->count;
  bool is_fused = false;
  for (size_t i = 0; i < steps->count; i++) {
    detokenizer->stages[i] = (stage){.step = &steps->items[i], .takes_pieces = is_fused};
    is_fused |= steps->items[i].kind == WF_STEP_FUSE || steps->items[i].kind == WF_STEP_READ_BYTES;
  }
  return detokenizer;
}

void wf_detokenizer_free(wf_detokenizer *detokenizer) {
  if (!detokenizer) return;
  for (size_t i = 0; i < detokenizer->stage_count; i++) {
    wf_text_free(&detokenizer->stages[i].held);
    wf_text_free(&detokenizer->stages[i].out);
  }
  wf_text_free(&detokenizer->text);
  for (size_t i = 0; i < 2; i++) wf_text_free(&detokenizer->normal[i]);
  wf_matcher_free(&detokenizer->matcher);
  free(detokenizer);
}

const char *wf_detokenizer_push(wf_detokenizer *detokenizer, int32_t id, size_t *length) {
  if (!detokenizer) return wf_missing("detokenize", "detokenizer"), NULL;
  feed_id(detokenizer, id);
  return take_text(detokenizer, length);
}

const char *wf_detokenizer_finish(wf_detokenizer *detokenizer, size_t *length) {
  if (!detokenizer) return wf_missing("detokenize", "detokenizer"), NULL;
  flush(detokenizer);
  return take_text(detokenizer, length);
}

char *(wf_detokenize)(const wf_tokenizer *tokenizer, const int32_t *ids, size_t count,
                      const wf_detokenize_options *given) {
  wf_detokenize_options options;
  wf_copy_options(&options, sizeof options, given);
  if (tokenizer && count && !ids) {
    return wf_fail(WF_VALUE_ERROR, "[detokenize] the ids are NULL"), NULL;
  }
  wf_detokenizer *detokenizer = wf_detokenizer_new(tokenizer, .skip_special = options.skip_special);
  if (!detokenizer) return NULL;
  for (size_t i = 0; i < count; i++) feed_id(detokenizer, ids[i]);
  flush(detokenizer);
  char *text = take_text(detokenizer, options.length);
  if (text) detokenizer->text = (wf_text){0};
  wf_detokenizer_free(detokenizer);
  return text;
}
