// Running a parsed template: expressions (evaluate.c) and statements (execute.c).
#pragma once

#include "chat/jinja/builtins.h"
#include "chat/jinja/syntax.h"

// Assignment is always to the innermost scope. Loops, macros and blocks open one; `if` does not.
typedef struct jinja_scope {
  jinja_dict variables;
  struct jinja_scope *outer;
} jinja_scope;

jinja_scope *jinja_new_scope(jinja_run *run, jinja_scope *outer);

jinja_value jinja_evaluate(jinja_run *run, jinja_scope *scope, const jinja_node *expression);

// What a list of statements writes.
jinja_string jinja_capture(jinja_run *run, jinja_scope *scope, const jinja_node *statements);

// The value of `loop` in a loop's body. Items are filtered only as they are needed, since the body
// may change what the filter reads.
typedef struct jinja_loop {
  const jinja_node *statement;
  jinja_scope *outer, *filter_scope;
  jinja_list source, kept;
  size_t examined;  // items of `source`
  size_t index;     // into `kept`
  int depth;
  jinja_value last_changed;
} jinja_loop;

// Such as loop.index; absent if there is no such attribute.
jinja_value jinja_loop_attribute(jinja_run *run, jinja_loop *loop, jinja_string name);

// `loop(items)` in a recursive loop.
jinja_string jinja_loop_recurse(jinja_run *run, const jinja_loop *loop, jinja_value items);
