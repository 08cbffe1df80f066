// Functions, filters, tests and methods. Each is a row in a table that ends with an empty row.
#pragma once

#include "chat/jinja/operators.h"

enum { JINJA_MAX_PARAMETERS = 4 };

typedef struct jinja_arguments {
  jinja_list positional;
  jinja_dict named;  // by strings
} jinja_arguments;

typedef struct jinja_call {
  jinja_run *run;
  jinja_value self;                      // what is filtered or tested, or a method's object
  jinja_value at[JINJA_MAX_PARAMETERS];  // by the row's parameters; absent where not given
  const jinja_arguments *given;
  int variant;
} jinja_call;

typedef struct jinja_builtin {
  const char *name;
  jinja_value (*call)(const jinja_call *call);

  // Names with spaces between; an optional one ends in '?'. With "*", it reads `given` itself.
  const char *parameters;
  int variant;  // tells rows apart that share a function
} jinja_builtin;

extern const jinja_builtin jinja_functions[], jinja_tests[];
extern const jinja_builtin jinja_scalar_filters[], jinja_sequence_filters[];
extern const jinja_builtin jinja_string_methods[];

// NULL if the table has no such row.
const jinja_builtin *jinja_find_builtin(const jinja_builtin *table, jinja_string name);

jinja_value jinja_invoke(jinja_run *run, const jinja_builtin *builtin, jinja_value self,
                         const jinja_arguments *given);

jinja_value jinja_filter(jinja_run *run, jinja_string name, jinja_value x,
                         const jinja_arguments *given);
bool jinja_test(jinja_run *run, jinja_string name, jinja_value x, const jinja_arguments *given);

// The row of a filter, or NULL.
const jinja_builtin *jinja_find_filter(jinja_string name);

// A method bound to `x`; absent if it has none of that name.
jinja_value jinja_method(jinja_run *run, jinja_value x, jinja_string name);

// The lines of `string`, as Python's splitlines finds them.
jinja_list jinja_lines(jinja_run *run, jinja_string string, bool keep_ends);

// All but the first item of a list that has some.
static inline jinja_list jinja_rest(jinja_list list) {
  return (jinja_list){list.items + 1, list.count - 1, list.buffer};
}
