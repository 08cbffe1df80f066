// Strict JSON (RFC 8259): a parser whose values live in an arena, and quoting for writers.
#pragma once

#include <weft/error.h>

#include "base/arena.h"
#include "base/text.h"

// The limits of one text. A value takes 40 bytes.
enum { WF_JSON_MAX_DEPTH = 128, WF_JSON_MAX_BYTES = 1 << 28, WF_JSON_MAX_VALUES = 1 << 23 };

typedef enum wf_json_kind {
  WF_JSON_NULL,
  WF_JSON_BOOL,
  WF_JSON_INTEGER,   // written as an integer, and within int64
  WF_JSON_UNSIGNED,  // written as an integer, and within uint64 only
  WF_JSON_FLOAT,     // any other number; infinite if it is too large for a double
  WF_JSON_STRING,
  WF_JSON_ARRAY,
  WF_JSON_OBJECT
} wf_json_kind;

// Keys and strings are valid UTF-8 and end in a NUL. They may hold more NULs, from "\u0000".
typedef struct wf_json {
  wf_json_kind kind;
  const char *key;  // of an object's member
  size_t key_length;
  size_t count;  // a string's bytes, an array's items or an object's members
  union {
    bool boolean;
    int64_t integer;
    uint64_t unsigned_integer;
    double real;
    const char *string;
    const struct wf_json *items;  // in the order of the text, repeated keys included
  };
} wf_json;

// Parses one value, which may follow a byte order mark. `text` need not end in a NUL or outlive
// the call. A failure is a memory error or an I/O error such as "line 3, column 7: expected ':'",
// to which the caller adds what was being read.
wf_status wf_json_parse(const char *text, size_t length, wf_arena *arena, wf_json *value);

// The last member called `key`; NULL if there is none, or if `object` is NULL or no object.
const wf_json *wf_json_get(const wf_json *object, const char *key);

bool wf_is_utf8(const char *string, size_t length);

// Appends `string` as a JSON string, quotes included. False if it is not valid UTF-8.
bool wf_json_quote(wf_text *text, const char *string, size_t length);
