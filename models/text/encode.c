// From text to ids: finding added tokens, and running the pre-tokenizer on what lies between them.
#include <stdlib.h>

#include "common/failure.h"
#include "text/encoder.h"

// A part of the text, and whether the whole text starts with it.
typedef struct part {
  wf_chars text;
  bool is_first;
} part;

static part subpart(part whole, size_t start, size_t end) {
  return (part){wf_chars_cut(whole.text, start, end), whole.is_first && start == 0};
}

static void split_into_words(wf_text_encoder *encoder, size_t index, part input);

// A split in progress. The stretches of its input, delimiters or not, join into words.
typedef struct split {
  wf_text_encoder *encoder;
  size_t index;  // of its step
  part input;
  size_t start, end;  // of the word so far
  bool ends_in_delimiter;
} split;

static bool joins(wf_delimiters rule, bool previous_is_delimiter, bool is_delimiter) {
  switch (rule) {
  case WF_DELIMITERS_WITH_PREVIOUS: return is_delimiter && !previous_is_delimiter;
  case WF_DELIMITERS_WITH_NEXT: return previous_is_delimiter && !is_delimiter;
  case WF_DELIMITERS_CONTIGUOUS: return is_delimiter == previous_is_delimiter;
  default: return false;
  }
}

static void end_word(split *splitting) {
  split_into_words(splitting->encoder, splitting->index + 1,
                   subpart(splitting->input, splitting->start, splitting->end));
  splitting->start = splitting->end;
}

static void add_stretch(split *splitting, size_t end, bool is_match) {
  const wf_text_step *step = &splitting->encoder->tokenizer->splitter.items[splitting->index];
  bool is_delimiter = is_match != step->invert;
  if (!joins(step->delimiters, splitting->ends_in_delimiter, is_delimiter)) end_word(splitting);
  if (is_delimiter && step->delimiters == WF_DELIMITERS_REMOVED) splitting->start = end;
  splitting->end = end;
  splitting->ends_in_delimiter = is_delimiter;
}

static void run_split(wf_text_encoder *encoder, size_t index, part input) {
  const wf_pattern *pattern = &encoder->tokenizer->splitter.items[index].pattern;
  split splitting = {.encoder = encoder, .index = index, .input = input};
  wf_search search = {.pattern = pattern, .text = input.text, .matcher = &encoder->matcher};
  while (wf_search_next(&search)) {
    if (search.match.start > splitting.end) add_stretch(&splitting, search.match.start, false);
    add_stretch(&splitting, search.match.end, true);
  }
  if (input.text.length > splitting.end) add_stretch(&splitting, input.text.length, false);
  end_word(&splitting);
}

static void mark_spaces(wf_text_encoder *encoder, const wf_text_step *step, part input,
                        wf_text *out) {
  bool has_prefix = input.text.data[0] == ' ' || wf_chars_start_with(input.text, step->text);
  bool needs_prefix =
      step->prefix == WF_PREFIX_ALWAYS || (step->prefix == WF_PREFIX_FIRST && input.is_first);
  if (needs_prefix && !has_prefix) wf_put_chars(out, step->text);
  wf_put_replaced(out, input.text, &step->pattern, step->text, &encoder->matcher);
}

// Runs the pre-tokenizer's steps from `index` on, and the model on each word.
static void split_into_words(wf_text_encoder *encoder, size_t index, part input) {
  const wf_text_steps *steps = &encoder->tokenizer->splitter;
  if (!input.text.length || encoder->matcher.status) return;
  if (input.text.length >= INT32_MAX) {
    encoder->matcher.status = wf_fail(WF_VALUE_ERROR, "the text takes 2 GiB or more");
  } else if (index == steps->count) {
    wf_encode_word(encoder, input.text);
  } else if (steps->items[index].kind == WF_STEP_SPLIT) {
    run_split(encoder, index, input);
  } else {
    wf_text *out = &encoder->words[index];
    out->length = 0;
    if (steps->items[index].kind == WF_STEP_SPELL_BYTES) {
      wf_spell_bytes(out, input.text);
    } else {
      mark_spaces(encoder, &steps->items[index], input, out);
    }
    wf_matcher_spend(&encoder->matcher, out->length);
    wf_matcher_check(&encoder->matcher, !out->failed);
    split_into_words(encoder, index + 1, (part){wf_chars_in(out), input.is_first});
  }
}

static bool overlaps_plain_span(const wf_tokenize_options *options, wf_text_span span) {
  size_t low = 0, high = options->plain_span_count;
  while (low < high) {
    size_t middle = low + (high - low) / 2;
    if (options->plain_spans[middle].end <= span.start) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  for (; low < options->plain_span_count && options->plain_spans[low].start < span.end; low++) {
    if (options->plain_spans[low].start < options->plain_spans[low].end) return true;
  }
  return false;
}

static bool is_within_word(wf_chars text, wf_text_span span) {
  return (span.start > 0 && wf_is_word_character(wf_previous_character(text, &span.start))) ||
         (span.end < text.length && wf_is_word_character(wf_next_character(text, &span.end)));
}

// Plain spans are places in the raw text, so with them every special token is looked for there.
static bool is_found_in_normal_text(const wf_text_encoder *encoder, unsigned flags) {
  bool must_be_placed = flags & WF_TOKEN_SPECIAL && encoder->options->plain_span_count;
  return flags & WF_TOKEN_NORMALIZED && !must_be_placed;
}

// The longest added token at `span->start`, or -1. `span->end` becomes where the search goes on.
static int32_t added_token_at(const wf_text_encoder *encoder, wf_chars text, bool is_normal,
                              wf_text_span *span) {
  const wf_tokenizer *tokenizer = encoder->tokenizer;
  const wf_token_finder *finder = is_normal ? &tokenizer->normal_tokens : &tokenizer->raw_tokens;
  int32_t id = -1;
  span->end = span->start + 1;
  if (!finder->starts[(uint8_t)text.data[span->start]]) return -1;
  for (wf_trie_walk walk = {.end = span->start}; wf_trie_next(&finder->trie, text, &walk);) {
    unsigned flags = tokenizer->flags.items[walk.id];
    if (is_found_in_normal_text(encoder, flags) != is_normal) continue;
    wf_text_span found = {span->start, walk.end};
    if (flags & WF_TOKEN_SPECIAL && overlaps_plain_span(encoder->options, found)) continue;
    id = walk.id;
    *span = found;
  }
  unsigned flags = id < 0 ? 0 : tokenizer->flags.items[id];
  if (flags & WF_TOKEN_SPECIAL && !encoder->options->parse_special) return -1;
  return flags & WF_TOKEN_SINGLE_WORD && is_within_word(text, *span) ? -1 : id;
}

static void encode_part(wf_text_encoder *encoder, part input, bool is_normal);

// For text that holds no added token of its kind.
static void encode_between_tokens(wf_text_encoder *encoder, part input, bool is_normal) {
  if (is_normal) {
    split_into_words(encoder, 0, input);
    return;
  }
  const wf_text_steps *steps = &encoder->tokenizer->normalizer;
  input.text = wf_normalize_text(steps, input.text, encoder->normal, &encoder->matcher);
  encode_part(encoder, input, true);
}

// `input` is the whole raw text, or a part of it that has been normalised.
static void encode_part(wf_text_encoder *encoder, part input, bool is_normal) {
  size_t done = 0, length = input.text.length;
  for (wf_text_span span = {0}; span.start < length; span.start = span.end) {
    int32_t id = added_token_at(encoder, input.text, is_normal, &span);
    if (id < 0) continue;
    unsigned flags = encoder->tokenizer->flags.items[id];
    part before = subpart(input, done, span.start);
    if (flags & WF_TOKEN_STRIPS_LEFT) {
      before.text.length = wf_skip_white_space_back(before.text, before.text.length);
    }
    if (flags & WF_TOKEN_STRIPS_RIGHT) span.end = wf_skip_white_space(input.text, span.end);
    encode_between_tokens(encoder, before, is_normal);
    wf_emit_id(encoder, id);
    done = span.end;
  }
  encode_between_tokens(encoder, subpart(input, done, length), is_normal);
}

static void emit_all(wf_text_encoder *encoder, const wf_id_list *ids) {
  for (size_t i = 0; i < ids->count; i++) wf_emit_id(encoder, ids->items[i]);
}

// Leaves room within the limit for the `after` ids that are still to come.
static void shorten(wf_text_encoder *encoder, size_t before, size_t after) {
  const wf_tokenize_options *options = encoder->options;
  size_t limit = (size_t)options->max_tokens, whole = encoder->ids.count + after, lost = 0;
  if (limit && whole > limit) lost = whole - limit;
  if (lost && limit <= before + after && !encoder->matcher.status) {
    encoder->matcher.status =
        wf_fail(WF_VALUE_ERROR, "a limit of %zu tokens leaves no room for text", limit);
  }
  if (encoder->matcher.status) return;
  encoder->ids.count -= lost;
  if (options->lost_tokens) *options->lost_tokens = (int64_t)lost;
}

// Frees all but the ids.
static void free_scratch(wf_text_encoder *encoder) {
  wf_matcher_free(&encoder->matcher);
  for (size_t i = 0; i < 2; i++) wf_text_free(&encoder->normal[i]);
  for (size_t i = 0; i < encoder->tokenizer->splitter.count; i++) wf_text_free(&encoder->words[i]);
  wf_text_free(&encoder->piece);
  free(encoder->symbols.items);
  free(encoder->queue.items);
  free(encoder->paths.items);
}

static wf_status check_text(wf_chars text, const wf_tokenize_options *options) {
  if (text.length >= INT32_MAX) return wf_fail(WF_VALUE_ERROR, "the text takes 2 GiB or more");
  for (size_t at = 0, length; at < text.length; at += length) {
    int missing;
    length = wf_measure_character(wf_chars_cut(text, at, text.length), &missing);
    if (missing) return wf_fail(WF_VALUE_ERROR, "the text is not UTF-8 at byte %zu", at);
  }
  if (options->plain_span_count && !options->plain_spans) {
    return wf_fail(WF_VALUE_ERROR, "the plain spans are NULL");
  }
  for (size_t i = 0, done = 0; i < options->plain_span_count;
       done = options->plain_spans[i++].end) {
    wf_text_span span = options->plain_spans[i];
    if (span.start >= done && span.start <= span.end && span.end <= text.length) continue;
    return wf_fail(WF_VALUE_ERROR, "plain span %zu is out of order, or outside the text", i);
  }
  return WF_OK;
}

wf_status(wf_tokenize)(const wf_tokenizer *tokenizer, const char *text, wf_tokens *tokens,
                       const wf_tokenize_options *given) {
  wf_tokenize_options options;
  wf_copy_options(&options, sizeof options, given);
  if (!tokenizer || !text) return wf_missing("tokenize", tokenizer ? "text" : "tokenizer");
  if (!tokens) return wf_fail(WF_VALUE_ERROR, "[tokenize] the tokens are NULL");
  if (options.length.is_set && options.length.value < 0) {
    return wf_fail(WF_VALUE_ERROR, "[tokenize] the length is negative");
  }
  if (options.max_tokens < 0) return wf_fail(WF_VALUE_ERROR, "[tokenize] the limit is negative");
  wf_chars whole = {text, options.length.is_set ? (size_t)options.length.value : strlen(text)};
  if (check_text(whole, &options)) return wf_fail(WF_VALUE_ERROR, "[tokenize] %s", wf_last_error());

  wf_text_encoder encoder = {.tokenizer = tokenizer,
                             .options = &options,
                             .matcher.given = whole.length,
                             .hides_special = !options.parse_special || options.plain_span_count};
  if (!options.no_special_tokens) emit_all(&encoder, &tokenizer->frame.before);
  size_t before = encoder.ids.count;
  encode_part(&encoder, (part){whole, true}, false);
  shorten(&encoder, before, options.no_special_tokens ? 0 : tokenizer->frame.after.count);
  if (!options.no_special_tokens) emit_all(&encoder, &tokenizer->frame.after);
  free_scratch(&encoder);
  if (encoder.matcher.status) {
    free(encoder.ids.items);
    return wf_fail(encoder.matcher.status, "[tokenize] %s", wf_last_error());
  }
  wf_tokens_free(tokens);
  *tokens = (wf_tokens){encoder.ids.items, encoder.ids.count};
  return WF_OK;
}

void wf_tokens_free(wf_tokens *tokens) {
  if (!tokens) return;
  free(tokens->ids);
  *tokens = (wf_tokens){0};
}
