// Making JSON values, and changing objects.
#pragma once

#include <string.h>

#include "base/json.h"
#include "common/problem.h"

// Where new values live, and where a lack of memory is noted.
typedef struct wf_json_editor {
  wf_arena *arena;
  wf_problem *problem;
} wf_json_editor;

// Zeroed memory that lives as long as the values; NULL if there is none.
void *wf_json_allocate(const wf_json_editor *editor, size_t bytes);

static inline wf_json wf_json_of_integer(int64_t value) {
  return (wf_json){.kind = WF_JSON_INTEGER, .integer = value};
}

static inline wf_json wf_json_of_float(double value) {
  return (wf_json){.kind = WF_JSON_FLOAT, .real = value};
}

static inline wf_json wf_json_of_flag(bool value) {
  return (wf_json){.kind = WF_JSON_BOOL, .boolean = value};
}

// It borrows `text`.
static inline wf_json wf_json_of_text(const char *text) {
  return (wf_json){.kind = WF_JSON_STRING, .count = strlen(text), .string = text};
}

// Gives `object` a new list of members, in which `key` has that value, or is gone. Other objects
// that shared the old list are unchanged.
void wf_json_set(const wf_json_editor *editor, wf_json *object, const char *key, wf_json value);
void wf_json_unset(const wf_json_editor *editor, wf_json *object, const char *key);

// Sets a list of `count` items, and gives them to fill in; NULL if there is no memory.
wf_json *wf_json_set_list(const wf_json_editor *editor, wf_json *object, const char *key,
                          size_t count);
