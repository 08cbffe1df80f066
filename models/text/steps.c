// Lists of steps, and the ones that several formats build.
#include "text/steps.h"

#include "base/util.h"

void wf_add_text_step(wf_text_steps *steps, wf_text_step step) {
  steps->has_overflowed |= steps->count == WF_TEXT_STEP_LIMIT;
  if (!steps->has_overflowed) steps->items[steps->count++] = step;
}

wf_status wf_text_steps_compile(wf_text_steps *steps) {
  if (steps->has_overflowed) {
    return wf_fail(WF_UNSUPPORTED_ERROR, "a sequence has more than %d steps", WF_TEXT_STEP_LIMIT);
  }
  for (size_t i = 0; i < steps->count; i++) {
    wf_text_step *step = &steps->items[i];
    wf_status status = step->kind == WF_STEP_CHARACTER_MAP ? wf_check_character_map(step->text)
                                                           : wf_pattern_compile(&step->pattern);
    if (status) return status;
  }
  return WF_OK;
}

void wf_text_steps_free(wf_text_steps *steps) {
  for (size_t i = 0; i < steps->count; i++) wf_pattern_free(&steps->items[i].pattern);
}

void wf_add_split(wf_text_steps *steps, wf_pattern pattern, wf_delimiters delimiters) {
  WF_ADD_STEP(steps, WF_STEP_SPLIT, .pattern = pattern, .delimiters = delimiters);
}

void wf_add_replace(wf_text_steps *steps, const char *from, const char *to) {
  WF_ADD_STEP(steps, WF_STEP_REPLACE, .pattern.source = wf_chars_of(from), .text = wf_chars_of(to));
}

void wf_add_bert_normalizer(wf_text_steps *steps, bool clean, bool space_ideographs,
                            bool strip_accents, bool lowercase) {
  if (clean) WF_ADD_STEP(steps, WF_STEP_BERT_CLEAN);
  if (space_ideographs) WF_ADD_STEP(steps, WF_STEP_SPACE_IDEOGRAPHS);
  if (strip_accents) WF_ADD_STEP(steps, WF_STEP_NFD);
  if (strip_accents) WF_ADD_STEP(steps, WF_STEP_DROP_NONSPACING_MARKS);
  if (lowercase) WF_ADD_STEP(steps, WF_STEP_LOWERCASE);
}

void wf_add_bert_splitter(wf_text_steps *steps) {
  wf_add_split(steps, (wf_pattern){.has = wf_is_white_space}, WF_DELIMITERS_REMOVED);
  wf_add_split(steps, (wf_pattern){.has = wf_is_punctuation}, WF_DELIMITERS_ISOLATED);
}

void wf_add_byte_level_splitter(wf_text_steps *steps, bool prefix_space, bool split) {
  wf_pattern words = WF_REGEX(
      "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+");
  if (prefix_space) wf_add_metaspace_splitter(steps, WF_CHARS(" "), WF_PREFIX_ALWAYS, false);
  if (split) wf_add_split(steps, words, WF_DELIMITERS_ISOLATED);
  WF_ADD_STEP(steps, WF_STEP_SPELL_BYTES);
}

void wf_add_metaspace_splitter(wf_text_steps *steps, wf_chars mark, wf_space_prefix prefix,
                               bool split) {
  WF_ADD_STEP(steps, WF_STEP_MARK_SPACES, .pattern.source = WF_CHARS(" "), .text = mark,
              .prefix = prefix);
  if (split) wf_add_split(steps, (wf_pattern){.source = mark}, WF_DELIMITERS_WITH_NEXT);
}

void wf_add_sentencepiece_decoder(wf_text_steps *steps, bool has_prefix_space) {
  wf_add_replace(steps, WF_SPACE_MARK, " ");
  WF_ADD_STEP(steps, WF_STEP_BYTE_FALLBACK);
  WF_ADD_STEP(steps, WF_STEP_FUSE);
  if (has_prefix_space) WF_ADD_STEP(steps, WF_STEP_STRIP, .text = WF_CHARS(" "), .left = 1);
}

void wf_add_cleanup(wf_text_steps *steps, bool contracts_do_not) {
  static const char *const rules[][2] = {
      {" .", "."},     {" ?", "?"},   {" !", "!"},   {" ,", ","},     {" ' ", "'"},
      {" n't", "n't"}, {" 'm", "'m"}, {" 's", "'s"}, {" 've", "'ve"}, {" 're", "'re"}};
  for (size_t i = 0; i < WF_COUNT_OF(rules); i++) wf_add_replace(steps, rules[i][0], rules[i][1]);
  if (contracts_do_not) wf_add_replace(steps, " do not", " don't");
}
