// Typed reading of a model's settings, as config.json holds them.
//
// A key may list spellings, as "dtype|torch_dtype". A value of the wrong type or range is noted in
// the problem and reads as a harmless one, so a reader checks once, at its end.
#pragma once

#include "base/json.h"
#include "common/problem.h"

// The greatest size that a setting may give. Products of two, and small multiples, cannot overflow.
enum { WF_CONFIG_MAX_SIZE = 1 << 24 };

// A JSON object, and where to look for the keys that it lacks. A null hides what lies behind it.
typedef struct wf_config {
  const wf_json *object;  // may be NULL
  const struct wf_config *behind;
  wf_problem *problem;
} wf_config;

// A value of any type; NULL if it is absent or null.
const wf_json *wf_config_find(const wf_config *config, const char *key);

// The same for a flag, an integer, a string, a list or an object, which it must be.
const wf_json *wf_config_typed(const wf_config *config, const char *key, wf_json_kind kind);

// Each gives `otherwise` for a value that is absent or null. Integers and numbers are not negative.
int64_t wf_config_int(const wf_config *config, const char *key, int64_t otherwise);
double wf_config_number(const wf_config *config, const char *key, double otherwise);
bool wf_config_flag(const wf_config *config, const char *key, bool otherwise);
const char *wf_config_text(const wf_config *config, const char *key, const char *otherwise);

// A value above 0, which must be there if `otherwise` is 0. A size is an integer up to the limit.
int64_t wf_config_size(const wf_config *config, const char *key, int64_t otherwise);
double wf_config_positive(const wf_config *config, const char *key, double otherwise);

// A list whose items are all of one kind, or NULL. WF_JSON_FLOAT stands for any numbers.
const wf_json *wf_config_list(const wf_config *config, const char *key, wf_json_kind kind);

// The object under `key`, which may be absent, with `config` behind it.
wf_config wf_config_section(const wf_config *config, const char *key);

// Notes that the value of `key` is not what is `wanted`, such as "an even number".
void wf_config_reject(const wf_config *config, const char *key, const char *wanted);

// Notes an unsupported error if `key` is set to anything but false.
void wf_config_forbid(const wf_config *config, const char *key);

// Any JSON number as a double; NaN for another value.
double wf_config_as_number(const wf_json *value);
