// Reads a form's text, and gives rows its options.
#include <stdlib.h>
#include <string.h>

#include "harness.h"

// Reads "(2,3)" or "2", and returns what follows; NULL if it is neither.
static const char *parse_list(const char *text, dims *list) {
  bool has_brackets = *text == '(';
  text += has_brackets;
  while (*text != ')') {
    char *end;
    if (list->count == WF_MAX_NDIM) return NULL;
    list->at[list->count++] = strtoll(text, &end, 10);
    if (end == text) return NULL;
    if (!has_brackets) return end;
    text = end + (*end == ',');
  }
  return text + 1;
}

static bool skip_word(const char **text, const char *word) {
  size_t length = strcspn(*text, " ");
  if (length != strlen(word) || strncmp(*text, word, length) != 0) return false;
  *text += length;
  return true;
}

static const char *parse_option(const char *text, form *f) {
  size_t length = strcspn(text, "= ");
  if (text[length] != '=' || length >= sizeof f->options->name || f->option_count == MAX_OPTIONS)
    return NULL;
  struct option *entry = &f->options[f->option_count++];
  memcpy(entry->name, text, length);
  return parse_list(text + length + 1, &entry->value);
}

static const char *parse_word(const char *text, form *f) {
  if (*text == '(' || skip_word(&text, "number")) {
    if (f->input_count == MAX_INPUTS) return NULL;
    if (*text == '(') return parse_list(text, &f->shapes[f->input_count++]);
    f->is_number[f->input_count++] = true;
  } else if (skip_word(&text, "large")) {
    f->is_large = true;
  } else if (skip_word(&text, "fails=value")) {
    f->failure = WF_VALUE_ERROR;
  } else if (skip_word(&text, "fails=type")) {
    f->failure = WF_TYPE_ERROR;
  } else if (skip_word(&text, "fails=index")) {
    f->failure = WF_INDEX_ERROR;
  } else {
    return parse_option(text, f);
  }
  return text;
}

bool parse_form(const char *text, wf_dtype dtype, form *f) {
  *f = (form){.text = text, .dtype = dtype};
  while (text && *text) text = *text == ' ' ? text + 1 : parse_word(text, f);
  return text != NULL;
}

bool all_options_were_read(const form *f) {
  for (int i = 0; i < f->option_count; i++)
    if (!f->options[i].was_read) return fail("the row never reads `%s`", f->options[i].name);
  return true;
}

wf_ints option_list(form *f, const char *name) {
  for (int i = 0; i < f->option_count; i++) {
    if (strcmp(f->options[i].name, name) != 0) continue;
    f->options[i].was_read = true;
    return ints_of(&f->options[i].value);
  }
  return (wf_ints){0};
}

int64_t option_at(form *f, const char *name, int i, int64_t otherwise) {
  wf_ints list = option_list(f, name);
  return list.count ? list.items[list.count == 1 ? 0 : i] : otherwise;
}

int64_t option(form *f, const char *name, int64_t otherwise) {
  return option_at(f, name, 0, otherwise);
}
