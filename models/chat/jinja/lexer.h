// A template's source as tokens, with its white space trimmed and its comments gone.
#pragma once

#include "chat/jinja/value.h"

typedef enum jinja_token_kind {
  JINJA_TOKEN_END,
  JINJA_TOKEN_TEXT,
  JINJA_TOKEN_NAME,
  JINJA_TOKEN_SYMBOL,  // an operator, a bracket, or one of {{ }} {% %}
  JINJA_TOKEN_CONSTANT,
} jinja_token_kind;

typedef struct jinja_token {
  jinja_token_kind kind;
  int line;
  jinja_string text;
  jinja_value constant;
  const struct jinja_token *next;  // the end follows itself
} jinja_token;

const jinja_token *jinja_lex(jinja_run *run, jinja_string source);
