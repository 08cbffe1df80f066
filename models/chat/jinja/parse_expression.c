// Parses expressions by recursive descent, from the tightest binding to the loosest.
#include "base/util.h"
#include "chat/jinja/parser.h"

static const jinja_token *advance(jinja_parser *in) {
  const jinja_token *token = in->token;
  in->token = token->next;
  return token;
}

static _Noreturn void fail_expecting(jinja_parser *in, const char *quote, const char *wanted) {
  in->run->line = in->token->line;
  jinja_string found = in->token->text;
  jinja_fail(in->run, "expected %s%s%s, not '%.*s'", quote, wanted, quote, JINJA_SHOW(found));
}

bool jinja_accept(jinja_parser *in, const char *text) {
  return jinja_sees(in, text) && advance(in);
}

void jinja_expect(jinja_parser *in, const char *text) {
  if (!jinja_accept(in, text)) fail_expecting(in, "'", text);
}

jinja_string jinja_expect_name(jinja_parser *in) {
  if (in->token->kind != JINJA_TOKEN_NAME) fail_expecting(in, "", "a name");
  return advance(in)->text;
}

void jinja_nest(jinja_parser *in) {
  if (++in->nesting <= JINJA_MAX_NESTING) return;
  in->run->line = in->token->line;
  jinja_fail(in->run, "brackets or blocks nest over %d deep", JINJA_MAX_NESTING);
}

jinja_node *jinja_new_node(jinja_parser *in, jinja_node_kind kind, jinja_node *first) {
  jinja_node *node = JINJA_NEW(in->run, jinja_node);
  *node = (jinja_node){.kind = kind, .line = in->token->line, .first = first};
  return node;
}

static jinja_node *nested(jinja_parser *in, jinja_rule rule) {
  jinja_nest(in);
  jinja_node *node = rule(in);
  in->nesting--;
  return node;
}

static jinja_node *constant(jinja_parser *in, jinja_value value) {
  jinja_node *node = jinja_new_node(in, JINJA_NODE_CONSTANT, NULL);
  node->constant = value;
  return node;
}

// Items with commas up to `closer`. A rule may give a chain of several nodes.
static jinja_node *parse_items(jinja_parser *in, jinja_rule item, const char *closer) {
  jinja_node *items = NULL, **tail = &items;
  while (!jinja_sees(in, closer)) {
    for (*tail = item(in); *tail;) tail = &(*tail)->next;
    if (!jinja_accept(in, ",")) break;
  }
  jinja_expect(in, closer);
  return items;
}

static jinja_node *parse_entry(jinja_parser *in) {
  jinja_node *key = jinja_parse_expression(in);
  jinja_expect(in, ":");
  key->next = jinja_parse_expression(in);
  return key;
}

static jinja_node *parse_argument(jinja_parser *in) {
  jinja_node *node;
  if (jinja_accept(in, "*")) {
    node = jinja_new_node(in, JINJA_NODE_SPREAD, NULL);
  } else if (jinja_accept(in, "**")) {
    node = jinja_new_node(in, JINJA_NODE_SPREAD_NAMED, NULL);
  } else if (jinja_token_is(in->token->next, "=")) {
    node = jinja_new_node(in, JINJA_NODE_KEYWORD, NULL);
    node->name = jinja_expect_name(in);
    advance(in);
  } else {
    return jinja_parse_expression(in);
  }
  node->first = jinja_parse_expression(in);
  return node;
}

static jinja_node *parse_constant(jinja_parser *in) {
  jinja_node *node = constant(in, in->token->constant);
  advance(in);
  while (node->constant.kind == JINJA_STRING && in->token->constant.kind == JINJA_STRING) {
    jinja_append(in->run, &node->constant.string, advance(in)->constant.string);
  }
  return node;
}

static jinja_node *parse_primary(jinja_parser *in) {
  if (in->token->kind == JINJA_TOKEN_CONSTANT) return parse_constant(in);
  if (jinja_accept(in, "true") || jinja_accept(in, "True")) return constant(in, jinja_bool(true));
  if (jinja_accept(in, "false") || jinja_accept(in, "False"))
    return constant(in, jinja_bool(false));
  if (jinja_accept(in, "none") || jinja_accept(in, "None")) return constant(in, jinja_none());
  jinja_node *node = jinja_new_node(in, JINJA_NODE_TUPLE, NULL);
  if (jinja_accept(in, "(")) {
    if (!jinja_sees(in, ")")) node = jinja_parse_tuple(in, jinja_parse_expression);
    jinja_expect(in, ")");
  } else if (jinja_accept(in, "[")) {
    node->kind = JINJA_NODE_LIST;
    node->items = parse_items(in, jinja_parse_expression, "]");
  } else if (jinja_accept(in, "{")) {
    node->kind = JINJA_NODE_DICT;
    node->items = parse_items(in, parse_entry, "}");
  } else {
    if (in->token->kind != JINJA_TOKEN_NAME) fail_expecting(in, "", "an expression");
    node->kind = JINJA_NODE_NAME;
    node->name = advance(in)->text;
  }
  return node;
}

static jinja_node *parse_bound(jinja_parser *in) {
  bool is_left_out = jinja_sees(in, ":") || jinja_sees(in, "]");
  return is_left_out ? constant(in, jinja_none()) : jinja_parse_expression(in);
}

static jinja_node *parse_subscript(jinja_parser *in, jinja_node *subject) {
  jinja_node *node = jinja_new_node(in, JINJA_NODE_ITEM, subject), *start = parse_bound(in);
  if (jinja_accept(in, ":")) {
    node->kind = JINJA_NODE_SLICE;
    node->items = start;
    start->next = parse_bound(in);
    jinja_accept(in, ":");
    start->next->next = parse_bound(in);
  } else {
    node->second = start;
  }
  jinja_expect(in, "]");
  return node;
}

static jinja_node *parse_attribute(jinja_parser *in, jinja_node *subject) {
  bool is_index = in->token->constant.kind == JINJA_INTEGER;
  jinja_node *node = jinja_new_node(in, is_index ? JINJA_NODE_ITEM : JINJA_NODE_ATTRIBUTE, subject);
  if (is_index) {
    node->second = parse_constant(in);
  } else {
    node->name = jinja_expect_name(in);
  }
  return node;
}

static jinja_node *parse_call(jinja_parser *in, jinja_node *callee) {
  jinja_node *node = jinja_new_node(in, JINJA_NODE_CALL, callee);
  node->items = parse_items(in, parse_argument, ")");
  return node;
}

static jinja_node *parse_postfix(jinja_parser *in, jinja_node *node) {
  while (true) {
    if (jinja_accept(in, ".")) {
      node = parse_attribute(in, node);
    } else if (jinja_accept(in, "[")) {
      node = parse_subscript(in, node);
    } else if (jinja_accept(in, "(")) {
      node = parse_call(in, node);
    } else {
      return node;
    }
  }
}

jinja_node *jinja_parse_filter(jinja_parser *in, jinja_node *subject) {
  jinja_node *node = jinja_new_node(in, JINJA_NODE_FILTER, subject);
  node->name = jinja_expect_name(in);
  if (jinja_accept(in, "(")) node->items = parse_items(in, parse_argument, ")");
  return node;
}

// A test may have one argument with no brackets: `x is divisibleby 3`.
static bool sees_bare_argument(const jinja_parser *in) {
  if (in->token->kind == JINJA_TOKEN_SYMBOL) return jinja_sees(in, "[") || jinja_sees(in, "{");
  return !jinja_sees(in, "else") && !jinja_sees(in, "or") && !jinja_sees(in, "and");
}

static jinja_node *parse_test(jinja_parser *in, jinja_node *subject) {
  bool is_negated = jinja_accept(in, "not"), has_brackets = jinja_token_is(in->token->next, "(");
  jinja_node *node = jinja_parse_filter(in, subject);
  node->kind = JINJA_NODE_TEST;
  if (!has_brackets && sees_bare_argument(in)) node->items = parse_postfix(in, parse_primary(in));
  return is_negated ? jinja_new_node(in, JINJA_NODE_NOT, node) : node;
}

static jinja_node *parse_signed(jinja_parser *in) {
  bool is_negative = jinja_accept(in, "-");
  if (!is_negative && !jinja_accept(in, "+")) return parse_postfix(in, parse_primary(in));
  jinja_node *node = jinja_new_node(in, JINJA_NODE_SIGN, nested(in, parse_signed));
  node->operation = is_negative ? JINJA_SUBTRACT : JINJA_ADD;
  return node;
}

static jinja_node *parse_filtered(jinja_parser *in) {
  jinja_node *node = parse_signed(in);
  while (true) {
    if (jinja_accept(in, "|")) {
      node = jinja_parse_filter(in, node);
    } else if (jinja_accept(in, "is")) {
      node = parse_test(in, node);
    } else if (jinja_accept(in, "(")) {
      node = parse_call(in, node);
    } else {
      return node;
    }
  }
}

enum { COMPARISON, SUM, CONCATENATION, PRODUCT, POWER };

// Takes an operator of that level, as a node with no operands yet; NULL if there is none.
static jinja_node *accept_operator(jinja_parser *in, int level) {
  static const struct {
    const char *symbol;
    int level;
  } operators[] = {[JINJA_ADD] = {"+", SUM},
                   [JINJA_SUBTRACT] = {"-", SUM},
                   [JINJA_MULTIPLY] = {"*", PRODUCT},
                   [JINJA_DIVIDE] = {"/", PRODUCT},
                   [JINJA_FLOOR_DIVIDE] = {"//", PRODUCT},
                   [JINJA_MODULO] = {"%", PRODUCT},
                   [JINJA_POWER] = {"**", POWER},
                   [JINJA_CONCATENATE] = {"~", CONCATENATION},
                   [JINJA_EQUAL] = {"==", COMPARISON},
                   [JINJA_NOT_EQUAL] = {"!=", COMPARISON},
                   [JINJA_LESS] = {"<", COMPARISON},
                   [JINJA_LESS_EQUAL] = {"<=", COMPARISON},
                   [JINJA_GREATER] = {">", COMPARISON},
                   [JINJA_GREATER_EQUAL] = {">=", COMPARISON},
                   [JINJA_IN] = {"in", COMPARISON},
                   [JINJA_NOT_IN] = {"not", COMPARISON}};
  for (size_t i = 0; i < WF_COUNT_OF(operators); i++) {
    if (operators[i].level != level || !jinja_accept(in, operators[i].symbol)) continue;
    if (i == JINJA_NOT_IN) jinja_expect(in, "in");
    jinja_node *node = jinja_new_node(in, JINJA_NODE_BINARY, NULL);
    node->operation = i;
    return node;
  }
  return NULL;
}

static jinja_node *parse_binary(jinja_parser *in, int level) {
  if (level > POWER) return parse_filtered(in);
  jinja_node *left = parse_binary(in, level + 1);
  for (jinja_node *node; (node = accept_operator(in, level)); left = node) {
    node->first = left;
    node->second = parse_binary(in, level + 1);
  }
  return left;
}

static jinja_node *parse_comparison(jinja_parser *in) {
  jinja_node *first = parse_binary(in, SUM), *links = NULL, **tail = &links;
  for (jinja_node *link; (link = accept_operator(in, COMPARISON)); tail = jinja_link(tail, link)) {
    link->second = parse_binary(in, SUM);
  }
  if (!links) return first;
  jinja_node *node = jinja_new_node(in, JINJA_NODE_COMPARISON, first);
  node->items = links;
  return node;
}

static jinja_node *parse_negation(jinja_parser *in) {
  if (!jinja_accept(in, "not")) return parse_comparison(in);
  return jinja_new_node(in, JINJA_NODE_NOT, nested(in, parse_negation));
}

static jinja_node *parse_logical(jinja_parser *in, const char *word, jinja_node_kind kind,
                                 jinja_rule operand) {
  jinja_node *node = operand(in);
  while (jinja_accept(in, word)) {
    node = jinja_new_node(in, kind, node);
    node->second = operand(in);
  }
  return node;
}

static jinja_node *parse_conjunction(jinja_parser *in) {
  return parse_logical(in, "and", JINJA_NODE_AND, parse_negation);
}

jinja_node *jinja_parse_disjunction(jinja_parser *in) {
  return parse_logical(in, "or", JINJA_NODE_OR, parse_conjunction);
}

static jinja_node *parse_conditional(jinja_parser *in) {
  jinja_node *node = jinja_parse_disjunction(in);
  while (jinja_accept(in, "if")) {
    node = jinja_new_node(in, JINJA_NODE_CONDITIONAL, node);
    node->condition = jinja_parse_disjunction(in);
    node->second = jinja_accept(in, "else")
                       ? jinja_parse_expression(in)
                       : constant(in, jinja_undefined(jinja_literal("an 'if' with no 'else'")));
  }
  return node;
}

jinja_node *jinja_parse_expression(jinja_parser *in) { return nested(in, parse_conditional); }

jinja_node *jinja_parse_tuple(jinja_parser *in, jinja_rule item) {
  jinja_node *first = item(in), **tail = &first->next;
  if (!jinja_sees(in, ",")) return first;
  while (jinja_accept(in, ",") && !jinja_sees(in, ")") && !jinja_sees(in, "}}") &&
         !jinja_sees(in, "%}") && !jinja_sees(in, "in")) {
    tail = jinja_link(tail, item(in));
  }
  jinja_node *tuple = jinja_new_node(in, JINJA_NODE_TUPLE, NULL);
  tuple->items = first;
  return tuple;
}
