// mlx-lm's file of settings for fine-tuning, as the flags that mean the same.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "../output.h"
#include "input.h"
#include "lora.h"
#include "yaml.h"

typedef struct translation {
  char optimizer[32];
  word_list *flags;
} translation;

static wf_status note_optimizer(const char *path, const char *value, void *context) {
  translation *work = context;
  if (strcmp(path, "optimizer") == 0) {
    snprintf(work->optimizer, sizeof work->optimizer, "%s", value);
  }
  return WF_OK;
}

// What follows `start` in `text`, or NULL if that does not begin with it.
static const char *after(const char *text, const char *start) {
  return strncasecmp(text, start, strlen(start)) == 0 ? text + strlen(start) : NULL;
}

// The name of a setting's flag, but with underscores; NULL for one that has no effect here.
static const char *name_of(const translation *work, const char *path) {
  static const char *const renamed[][2] = {{"lr_schedule.name", "lr_schedule"},
                                           {"lr_schedule.arguments", "lr_arguments"},
                                           {"config", NULL},
                                           {"clear_cache_threshold", NULL},
                                           {"project_name", NULL},
                                           {"trust_remote_code", NULL}};
  for (size_t i = 0; i < COUNT_OF(renamed); i++) {
    if (strcmp(path, renamed[i][0]) == 0) return renamed[i][1];
  }
  const char *rest = after(path, "optimizer_config.");
  if (!rest) return after(path, "lora_parameters.") ?: after(path, "lr_schedule.") ?: path;
  rest = after(rest, work->optimizer);
  return rest ? after(rest, ".") : NULL;
}

static const flag *flag_named(const char *name) {
  const flag *option;
  for (size_t i = 0; (option = flag_at(&lora_command, i)); i++) {
    size_t at = 0;
    while (name[at] && option->name[at] == (name[at] == '_' ? '-' : name[at])) at++;
    if (!name[at] && !option->name[at]) break;
  }
  return option;
}

static wf_status add_word(word_list *list, const flag *option, const char *value) {
  size_t size = strlen(option->name) + strlen(value) + 4;
  char **longer = realloc(list->words, (list->count + 2) * sizeof *longer);
  if (longer) list->words = longer;
  char *word = longer ? malloc(size) : NULL;
  if (!word) return fail_for_memory();
  snprintf(word, size, "--%s%s%s", option->name, option->value ? "=" : "",
           option->value ? value : "");
  list->words[list->count++] = word;
  list->words[list->count] = NULL;
  return WF_OK;
}

static wf_status translate(const char *path, const char *value, void *context) {
  const translation *work = context;
  const char *name = name_of(work, path);
  if (!name) return WF_OK;
  const flag *option = flag_named(name);
  if (!option) {
    return wf_fail(WF_UNSUPPORTED_ERROR, "the setting '%s' is unknown, or not supported", path);
  }
  if (option->value || !strcasecmp(value, "true") || !strcasecmp(value, "yes")) {
    return add_word(work->flags, option, value);
  }
  if (!strcasecmp(value, "false") || !strcasecmp(value, "no")) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "the setting '%s' must be true or false", path);
}

wf_status read_lora_config(const char *path, const char *optimizer, word_list *flags) {
  char *text = read_text_file(path, AS_WRITTEN);
  if (!text) return wf_last_status();
  translation work = {.flags = flags};
  snprintf(work.optimizer, sizeof work.optimizer, "%s", optimizer ?: "adam");
  wf_status status = optimizer ? WF_OK : read_yaml(text, note_optimizer, &work);
  if (!status) status = read_yaml(text, translate, &work);
  free(text);
  return status ? wf_fail(status, "%s: %s", path, wf_last_error()) : WF_OK;
}

void free_words(word_list *list) {
  while (list->count) free(list->words[--list->count]);
  free(list->words);
}
