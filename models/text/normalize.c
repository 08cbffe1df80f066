// Running a normaliser's steps.
#include <utf8proc.h>

#include "base/util.h"
#include "text/steps.h"

enum { DROPPED = -1 };

static int32_t clean_as_bert(int32_t code) {
  if (code == '\t' || code == '\n' || code == '\r') return ' ';
  utf8proc_category_t category = utf8proc_category(code);
  if (code == 0xfffd || category >= UTF8PROC_CATEGORY_CC) return DROPPED;
  return wf_is_white_space(code) ? ' ' : code;
}

static int32_t clean_as_nmt(int32_t code) {
  static const int32_t spaces[] = {'\t',   '\n',   '\f',   '\r',   0x1680, 0x200b, 0x200c, 0x200d,
                                   0x200e, 0x200f, 0x2028, 0x2029, 0x2581, 0xfeff, 0xfffd};
  for (size_t i = 0; i < WF_COUNT_OF(spaces); i++) {
    if (code == spaces[i]) return ' ';
  }
  return (code > 0 && code < ' ') || code == 0x7f || code == 0x8f || code == 0x9f ? DROPPED : code;
}

static int32_t drop_mark(int32_t code) {
  utf8proc_category_t category = utf8proc_category(code);
  return category >= UTF8PROC_CATEGORY_MN && category <= UTF8PROC_CATEGORY_ME ? DROPPED : code;
}

static int32_t drop_nonspacing_mark(int32_t code) {
  return utf8proc_category(code) == UTF8PROC_CATEGORY_MN ? DROPPED : code;
}

// Appends what `change` makes of each character.
static void put_changed(wf_text *out, wf_chars text, int32_t (*change)(int32_t)) {
  enum { DOTTED_CAPITAL_I = 0x130, DOT_ABOVE = 0x307 };  // the one whose lower case is two
  size_t done = 0;
  for (size_t start = 0, end = 0; start < text.length; start = end) {
    int32_t code = wf_next_character(text, &end), changed = change(code);
    if (changed == code) continue;
    wf_put_chars(out, wf_chars_cut(text, done, start));
    if (changed != DROPPED) wf_put_character(out, changed);
    if (code == DOTTED_CAPITAL_I) wf_put_character(out, DOT_ABOVE);
    done = end;
  }
  wf_put_chars(out, wf_chars_cut(text, done, text.length));
}

static bool is_ideograph(int32_t code) {
  static const int32_t ranges[][2] = {{0x3400, 0x4dbf},   {0x4e00, 0x9fff},   {0xf900, 0xfaff},
                                      {0x20000, 0x2a6df}, {0x2a700, 0x2b81f}, {0x2b920, 0x2ceaf},
                                      {0x2f800, 0x2fa1f}};
  for (size_t i = 0; i < WF_COUNT_OF(ranges) && code >= ranges[i][0]; i++) {
    if (code <= ranges[i][1]) return true;
  }
  return false;
}

static void put_spaced_ideographs(wf_text *out, wf_chars text) {
  size_t done = 0;
  for (size_t start = 0, end = 0; start < text.length; start = end) {
    int32_t code = wf_next_character(text, &end);
    if (!is_ideograph(code)) continue;
    wf_put_chars(out, wf_chars_cut(text, done, start));
    wf_put_character(out, ' ');
    wf_put_character(out, code);
    wf_put_character(out, ' ');
    done = end;
  }
  wf_put_chars(out, wf_chars_cut(text, done, text.length));
}

static wf_chars trimmed(wf_chars text, bool left, bool right) {
  if (right) text.length = wf_skip_white_space_back(text, text.length);
  return wf_chars_cut(text, left ? wf_skip_white_space(text, 0) : 0, text.length);
}

static void run_step(const wf_text_step *step, wf_chars text, wf_text *out, wf_matcher *matcher) {
  switch (step->kind) {
  case WF_STEP_NFC: wf_put_normal_form(out, text, true, false); break;
  case WF_STEP_NFD: wf_put_normal_form(out, text, false, false); break;
  case WF_STEP_NFKC: wf_put_normal_form(out, text, true, true); break;
  case WF_STEP_NFKD: wf_put_normal_form(out, text, false, true); break;
  case WF_STEP_LOWERCASE: put_changed(out, text, utf8proc_tolower); break;
  case WF_STEP_DROP_MARKS: put_changed(out, text, drop_mark); break;
  case WF_STEP_DROP_NONSPACING_MARKS: put_changed(out, text, drop_nonspacing_mark); break;
  case WF_STEP_BERT_CLEAN: put_changed(out, text, clean_as_bert); break;
  case WF_STEP_NMT_CLEAN: put_changed(out, text, clean_as_nmt); break;
  case WF_STEP_SPACE_IDEOGRAPHS: put_spaced_ideographs(out, text); break;
  case WF_STEP_TRIM: wf_put_chars(out, trimmed(text, step->left, step->right)); break;
  case WF_STEP_CHARACTER_MAP: wf_put_mapped(out, text, step->text, matcher); break;
  case WF_STEP_REPLACE: wf_put_replaced(out, text, &step->pattern, step->text, matcher); break;
  case WF_STEP_SPELL_BYTES: wf_spell_bytes(out, text); break;
  default:  // WF_STEP_PREPEND
    wf_put_chars(out, step->text);
    wf_put_chars(out, text);
  }
}

wf_chars wf_normalize_text(const wf_text_steps *steps, wf_chars text, wf_text buffers[2],
                           wf_matcher *matcher) {
  for (size_t i = 0; i < steps->count && text.length; i++) {
    wf_text *out = &buffers[i % 2];
    out->length = 0;
    run_step(&steps->items[i], text, out, matcher);
    wf_matcher_spend(matcher, out->length);
    text = wf_matcher_check(matcher, !out->failed) ? wf_chars_in(out) : WF_CHARS("");
  }
  return text;
}
