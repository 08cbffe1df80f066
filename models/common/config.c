// Reading settings from JSON objects, with a check of each one's type and range.
#include "common/config.h"

#include <math.h>
#include <string.h>

// The last member whose key is the `length` bytes at `key`.
static const wf_json *member(const wf_json *object, const char *key, size_t length) {
  if (!object || object->kind != WF_JSON_OBJECT) return NULL;
  for (size_t i = object->count; i-- > 0;) {
    const wf_json *item = &object->items[i];
    if (item->key_length == length && memcmp(item->key, key, length) == 0) return item;
  }
  return NULL;
}

const wf_json *wf_config_find(const wf_config *config, const char *key) {
  for (bool is_null = false; config && !is_null; config = config->behind) {
    for (const char *spelling = key; *spelling; spelling += *spelling == '|') {
      size_t length = strcspn(spelling, "|");
      const wf_json *value = member(config->object, spelling, length);
      if (value && value->kind != WF_JSON_NULL) return value;
      is_null |= value != NULL;
      spelling += length;
    }
  }
  return NULL;
}

void wf_config_reject(const wf_config *config, const char *key, const char *wanted) {
  const wf_json *value = wf_config_find(config, key);
  if (value) {
    wf_problem_note(config->problem, WF_VALUE_ERROR, "the setting '%s' must be %s", value->key,
                    wanted);
  } else {
    wf_problem_note(config->problem, WF_VALUE_ERROR, "the setting '%.*s' is missing",
                    (int)strcspn(key, "|"), key);
  }
}

void wf_config_forbid(const wf_config *config, const char *key) {
  const wf_json *value = wf_config_find(config, key);
  if (!value || (value->kind == WF_JSON_BOOL && !value->boolean)) return;
  wf_problem_note(config->problem, WF_UNSUPPORTED_ERROR, "the setting '%s' is not supported",
                  value->key);
}

double wf_config_as_number(const wf_json *value) {
  if (value->kind == WF_JSON_INTEGER) return (double)value->integer;
  if (value->kind == WF_JSON_UNSIGNED) return (double)value->unsigned_integer;
  return value->kind == WF_JSON_FLOAT ? value->real : NAN;
}

int64_t wf_config_int(const wf_config *config, const char *key, int64_t otherwise) {
  const wf_json *value = wf_config_find(config, key);
  if (!value) return otherwise;
  double number = wf_config_as_number(value);
  if (number >= 0 && number <= INT32_MAX && number == floor(number)) return (int64_t)number;
  wf_config_reject(config, key, "a whole number from 0 to 2147483647");
  return otherwise;
}

int64_t wf_config_size(const wf_config *config, const char *key, int64_t otherwise) {
  const wf_json *value = wf_config_find(config, key);
  double number = value ? wf_config_as_number(value) : (double)otherwise;
  if (number >= 1 && number <= WF_CONFIG_MAX_SIZE && number == floor(number)) {
    return (int64_t)number;
  }
  wf_config_reject(config, key, "a whole number from 1 to 16777216");
  return 1;
}

double wf_config_number(const wf_config *config, const char *key, double otherwise) {
  const wf_json *value = wf_config_find(config, key);
  if (!value) return otherwise;
  double number = wf_config_as_number(value);
  if (number >= 0 && isfinite(number)) return number;
  wf_config_reject(config, key, "a number that is not negative");
  return otherwise;
}

double wf_config_positive(const wf_config *config, const char *key, double otherwise) {
  const wf_json *value = wf_config_find(config, key);
  double number = value ? wf_config_as_number(value) : otherwise;
  if (number > 0 && isfinite(number)) return number;
  wf_config_reject(config, key, "a number above 0");
  return 1;
}

const wf_json *wf_config_typed(const wf_config *config, const char *key, wf_json_kind kind) {
  static const char *const kinds[] = {[WF_JSON_BOOL] = "true or false",
                                      [WF_JSON_INTEGER] = "a whole number",
                                      [WF_JSON_STRING] = "a string",
                                      [WF_JSON_ARRAY] = "a list",
                                      [WF_JSON_OBJECT] = "an object"};
  const wf_json *value = wf_config_find(config, key);
  if (!value || value->kind == kind) return value;
  wf_config_reject(config, key, kinds[kind]);
  return NULL;
}

bool wf_config_flag(const wf_config *config, const char *key, bool otherwise) {
  const wf_json *value = wf_config_typed(config, key, WF_JSON_BOOL);
  return value ? value->boolean : otherwise;
}

const char *wf_config_text(const wf_config *config, const char *key, const char *otherwise) {
  const wf_json *value = wf_config_typed(config, key, WF_JSON_STRING);
  return value ? value->string : otherwise;
}

const wf_json *wf_config_list(const wf_config *config, const char *key, wf_json_kind kind) {
  const char *wanted = kind == WF_JSON_STRING    ? "a list of strings"
                       : kind == WF_JSON_INTEGER ? "a list of whole numbers"
                                                 : "a list of numbers";
  const wf_json *list = wf_config_find(config, key);
  bool fits = !list || list->kind == WF_JSON_ARRAY;
  for (size_t i = 0; list && fits && i < list->count; i++) {
    const wf_json *item = &list->items[i];
    fits = kind == WF_JSON_FLOAT ? isfinite(wf_config_as_number(item)) : item->kind == kind;
  }
  if (!fits) wf_config_reject(config, key, wanted);
  return fits ? list : NULL;
}

wf_config wf_config_section(const wf_config *config, const char *key) {
  return (wf_config){wf_config_typed(config, key, WF_JSON_OBJECT), config, config->problem};
}
