// A template's values, which behave as Python's do.
#pragma once

#include "base/json.h"
#include "chat/jinja/string.h"

typedef enum jinja_kind {
  JINJA_ABSENT,  // an argument that was not given; templates never see it
  JINJA_UNDEFINED,
  JINJA_NONE,
  JINJA_BOOL,
  JINJA_INTEGER,
  JINJA_FLOAT,
  JINJA_STRING,
  JINJA_LIST,
  JINJA_TUPLE,
  JINJA_GENERATOR,  // what filters such as `map` give: a list that is true even when it is empty
  JINJA_DICT,
  JINJA_NAMESPACE,  // a dict whose entries may be assigned to
  JINJA_LOOP,
  JINJA_MACRO,
  JINJA_BUILTIN,
} jinja_kind;

typedef struct jinja_value jinja_value;

// An immutable view that grows as a string does. Starts as {0}.
typedef struct jinja_list {
  const jinja_value *items;
  size_t count;
  struct jinja_list_buffer *buffer;
} jinja_list;

// Entries in the order of their insertion. Starts as {0}.
typedef struct jinja_dict {
  struct jinja_entry *entries;
  size_t count, capacity;
} jinja_dict;

struct jinja_value {
  jinja_kind kind;
  bool is_markup;  // a string from `safe` or `escape`: what is added to it is escaped for HTML
  union {
    int64_t integer;  // a bool too
    struct {
      double real;
      const char *digits;  // how it prints, if it stands for an integer beyond int64
    };
    jinja_string string;  // if undefined: the name that was looked for
    jinja_list list;
    jinja_dict *dict;
    struct jinja_loop *loop;
    struct {
      const struct jinja_node *definition;
      struct jinja_scope *closure;
    };
    struct {
      const struct jinja_builtin *builtin;
      const jinja_value *self;  // of a method
    };
  };
};

typedef struct jinja_entry {
  jinja_value key, value;
} jinja_entry;

static inline jinja_value jinja_none(void) { return (jinja_value){.kind = JINJA_NONE}; }
static inline jinja_value jinja_undefined(jinja_string name) {
  return (jinja_value){.kind = JINJA_UNDEFINED, .string = name};
}
static inline jinja_value jinja_bool(bool x) {
  return (jinja_value){.kind = JINJA_BOOL, .integer = x};
}
static inline jinja_value jinja_integer(int64_t x) {
  return (jinja_value){.kind = JINJA_INTEGER, .integer = x};
}
static inline jinja_value jinja_float(double x) {
  return (jinja_value){.kind = JINJA_FLOAT, .real = x};
}
static inline jinja_value jinja_of_string(jinja_string x) {
  return (jinja_value){.kind = JINJA_STRING, .string = x};
}
static inline jinja_value jinja_of_text(const char *x) { return jinja_of_string(jinja_literal(x)); }
static inline jinja_value jinja_of_list(jinja_kind kind, jinja_list x) {
  return (jinja_value){.kind = kind, .list = x};
}
static inline jinja_value jinja_of_dict(jinja_dict *x) {
  return (jinja_value){.kind = JINJA_DICT, .dict = x};
}

static inline bool jinja_is_integer(jinja_value x) {
  return x.kind == JINJA_BOOL || x.kind == JINJA_INTEGER;
}
static inline bool jinja_is_number(jinja_value x) {
  return jinja_is_integer(x) || x.kind == JINJA_FLOAT;
}
static inline bool jinja_is_list(jinja_value x) {
  return x.kind == JINJA_LIST || x.kind == JINJA_TUPLE;
}
static inline bool jinja_is_given(jinja_value x) {
  return x.kind != JINJA_ABSENT && x.kind != JINJA_NONE;
}

// Python's name for the type.
const char *jinja_type_name(jinja_value x);

// Fails because `x` is not `wanted`, such as "a string"; or, if so, because it is undefined.
_Noreturn void jinja_fail_type(jinja_run *run, jinja_value x, const char *wanted);

// These fail on any other type. An argument that is absent or none gives `otherwise`.
jinja_string jinja_as_string(jinja_run *run, jinja_value x);
double jinja_as_real(jinja_run *run, jinja_value x);
int64_t jinja_as_integer(jinja_run *run, jinja_value x);
int64_t jinja_integer_or(jinja_run *run, jinja_value x, int64_t otherwise);

void jinja_push(jinja_run *run, jinja_list *list, jinja_value item);

// The value under a key, or NULL. The pointer lasts until the next jinja_put.
jinja_value *jinja_get(jinja_run *run, const jinja_dict *dict, jinja_value key);
void jinja_put(jinja_run *run, jinja_dict *dict, jinja_value key, jinja_value value);

// A dict's (key, value) tuples.
jinja_list jinja_entries(jinja_run *run, const jinja_dict *dict);

// What a loop over `x` meets: items, keys or characters.
jinja_list jinja_iterate(jinja_run *run, jinja_value x);

bool jinja_truth(jinja_value x);
bool jinja_equal(jinja_run *run, jinja_value a, jinja_value b);

// Negative, zero or positive as `a` is below, equal to or above `b`; NaN if one of them is.
double jinja_order(jinja_run *run, jinja_value a, jinja_value b);

// Sorts entries by their keys, stably. Keys that are equal need have no order.
void jinja_sort(jinja_run *run, jinja_entry *entries, size_t count, bool reverse);

// A copy of text from the caller, with every byte marked as data.
jinja_value jinja_of_data(jinja_run *run, const char *bytes, size_t length);

// The same for every string and key in a JSON value.
jinja_value jinja_of_json(jinja_run *run, const wf_json *json);
