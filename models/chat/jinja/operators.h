// What Jinja's operators, subscripts and attributes do to values.
#pragma once

#include "chat/jinja/value.h"

typedef enum jinja_operator {
  JINJA_ADD,
  JINJA_SUBTRACT,
  JINJA_MULTIPLY,
  JINJA_DIVIDE,
  JINJA_FLOOR_DIVIDE,
  JINJA_MODULO,
  JINJA_POWER,
  JINJA_CONCATENATE,
  JINJA_EQUAL,
  JINJA_NOT_EQUAL,
  JINJA_LESS,
  JINJA_LESS_EQUAL,
  JINJA_GREATER,
  JINJA_GREATER_EQUAL,
  JINJA_IN,
  JINJA_NOT_IN,
} jinja_operator;

jinja_value jinja_operate(jinja_run *run, jinja_operator operation, jinja_value a, jinja_value b);
jinja_value jinja_negate(jinja_run *run, jinja_value x);

// `x[key]` tries an item and then a method; `x.name` tries a method and then an item. What is not
// found is undefined.
jinja_value jinja_item(jinja_run *run, jinja_value x, jinja_value key);
jinja_value jinja_attribute(jinja_run *run, jinja_value x, jinja_string name);

// `x[start:stop:step]`, any of which may be absent or none.
jinja_value jinja_slice(jinja_run *run, jinja_value x, jinja_value start, jinja_value stop,
                        jinja_value step);

int64_t jinja_length(jinja_run *run, jinja_value x);
