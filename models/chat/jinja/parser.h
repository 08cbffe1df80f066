// What the parsers of statements and of expressions share.
#pragma once

#include "chat/jinja/lexer.h"
#include "chat/jinja/syntax.h"

typedef struct jinja_parser {
  jinja_run *run;
  const jinja_token *token;
  int nesting;
  bool in_loop;
} jinja_parser;

static inline bool jinja_token_is(const jinja_token *token, const char *text) {
  return (token->kind == JINJA_TOKEN_NAME || token->kind == JINJA_TOKEN_SYMBOL) &&
         jinja_spells(token->text, text);
}

// Whether the next token is that word or symbol; the second also takes it, and the third insists.
static inline bool jinja_sees(const jinja_parser *in, const char *text) {
  return jinja_token_is(in->token, text);
}
bool jinja_accept(jinja_parser *in, const char *text);
void jinja_expect(jinja_parser *in, const char *text);
jinja_string jinja_expect_name(jinja_parser *in);

// Counts one more level of nesting; the caller undoes that.
void jinja_nest(jinja_parser *in);

jinja_node *jinja_new_node(jinja_parser *in, jinja_node_kind kind, jinja_node *first);

// Puts `node` at the end of a list, and returns the list's new end.
static inline jinja_node **jinja_link(jinja_node **tail, jinja_node *node) {
  *tail = node;
  return &node->next;
}

typedef jinja_node *(*jinja_rule)(jinja_parser *in);

jinja_node *jinja_parse_expression(jinja_parser *in);

// An expression with no `if` at its top.
jinja_node *jinja_parse_disjunction(jinja_parser *in);

// One `item`, or a tuple of several with commas and no brackets.
jinja_node *jinja_parse_tuple(jinja_parser *in, jinja_rule item);

// `name(arguments)`, applied to `subject`.
jinja_node *jinja_parse_filter(jinja_parser *in, jinja_node *subject);
