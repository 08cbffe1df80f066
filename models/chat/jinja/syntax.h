// A parsed template.
#pragma once

#include "chat/jinja/operators.h"

// Beside each kind are the members that it uses. A list is a chain of nodes through `next`.
typedef enum jinja_node_kind {
  JINJA_NODE_CONSTANT,     // constant
  JINJA_NODE_NAME,         // name; as a macro's parameter, `first` is its default
  JINJA_NODE_LIST,         // [items]
  JINJA_NODE_TUPLE,        // (items)
  JINJA_NODE_DICT,         // {items}, keys and values in turn
  JINJA_NODE_ATTRIBUTE,    // first.name
  JINJA_NODE_ITEM,         // first[second]
  JINJA_NODE_SLICE,        // first[items], of which there are three
  JINJA_NODE_CALL,         // first(items)
  JINJA_NODE_FILTER,       // first | name(items); in a block, the innermost `first` is a CAPTURE
  JINJA_NODE_TEST,         // first is name(items)
  JINJA_NODE_NOT,          // not first
  JINJA_NODE_SIGN,         // operation first
  JINJA_NODE_BINARY,       // first operation second
  JINJA_NODE_COMPARISON,   // first items; each item is a BINARY with no `first`
  JINJA_NODE_AND,          // first and second
  JINJA_NODE_OR,           // first or second
  JINJA_NODE_CONDITIONAL,  // first if condition else second
  JINJA_NODE_CAPTURE,      // what `body` writes, as a string
  JINJA_NODE_CLOSURE,      // the macro name(items) with `body`

  // Among a call's items.
  JINJA_NODE_KEYWORD,       // name=first
  JINJA_NODE_SPREAD,        // *first
  JINJA_NODE_SPREAD_NAMED,  // **first

  // Statements. Those that are not here are spelled with these: a macro is a SET of a CLOSURE.
  JINJA_NODE_OUTPUT,  // {{ first }}
  JINJA_NODE_IF,      // if condition: body, else: otherwise
  JINJA_NODE_FOR,     // for first in second if condition: body, else: otherwise
  JINJA_NODE_SET,     // set first = second
  JINJA_NODE_WITH,    // with items, which are SETs: body
  JINJA_NODE_BREAK,
  JINJA_NODE_CONTINUE,
} jinja_node_kind;

typedef struct jinja_node {
  jinja_node_kind kind;
  int line;
  jinja_operator operation;
  bool is_recursive;                 // of a loop
  bool takes_varargs, takes_kwargs;  // of a macro
  jinja_string name;
  jinja_value constant;
  struct jinja_node *first, *second, *condition, *items, *body, *otherwise, *next;
} jinja_node;

// The template's list of statements.
const jinja_node *jinja_parse(jinja_run *run, jinja_string source);
