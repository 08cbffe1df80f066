// Parses a template's text and tags. The rule for a tag starts after its name and ends before the
// last "%}" that belongs to it.
#include "base/util.h"
#include "chat/jinja/parser.h"

static jinja_node *parse_statement(jinja_parser *in);

static bool sees_end_of_body(const jinja_parser *in) {
  if (!jinja_sees(in, "{%")) return in->token->kind == JINJA_TOKEN_END;
  const jinja_token *word = in->token->next;
  return jinja_token_is(word, "else") || jinja_token_is(word, "elif") ||
         (word->text.length > 3 && !memcmp(word->text.bytes, "end", 3));
}

static jinja_node *parse_statements(jinja_parser *in) {
  jinja_node *statements = NULL, **tail = &statements;
  while (!sees_end_of_body(in)) tail = jinja_link(tail, parse_statement(in));
  return statements;
}

// From the end of a tag to the name of the tag that ends its body.
static jinja_node *parse_body(jinja_parser *in) {
  jinja_accept(in, ":");
  jinja_expect(in, "%}");
  jinja_nest(in);
  jinja_node *body = parse_statements(in);
  in->nesting--;
  jinja_accept(in, "{%");
  return body;
}

// A body that `break` and `continue` may or may not leave.
static jinja_node *parse_body_in(jinja_parser *in, bool in_loop) {
  bool was_in_loop = in->in_loop;
  in->in_loop = in_loop;
  jinja_node *body = parse_body(in);
  in->in_loop = was_in_loop;
  return body;
}

static jinja_node *parse_name(jinja_parser *in) {
  jinja_node *node = jinja_new_node(in, JINJA_NODE_NAME, NULL);
  node->name = jinja_expect_name(in);
  return node;
}

// What may be assigned to: a name, a namespace's attribute, or a tuple of those.
static jinja_node *parse_target(jinja_parser *in) {
  if (jinja_accept(in, "(")) {
    jinja_nest(in);
    jinja_node *tuple = jinja_parse_tuple(in, parse_target);
    in->nesting--;
    jinja_expect(in, ")");
    return tuple;
  }
  jinja_node *node = parse_name(in);
  if (!jinja_accept(in, ".")) return node;
  node = jinja_new_node(in, JINJA_NODE_ATTRIBUTE, node);
  node->name = jinja_expect_name(in);
  return node;
}

static jinja_node *parse_if(jinja_parser *in) {
  jinja_node *first = NULL, **branch = &first;
  do {
    jinja_node *node = *branch = jinja_new_node(in, JINJA_NODE_IF, NULL);
    node->condition = jinja_parse_tuple(in, jinja_parse_disjunction);
    node->body = parse_body(in);
    branch = &node->otherwise;
  } while (jinja_accept(in, "elif"));
  if (jinja_accept(in, "else")) *branch = parse_body(in);
  jinja_expect(in, "endif");
  return first;
}

static jinja_node *parse_for(jinja_parser *in) {
  jinja_node *node = jinja_new_node(in, JINJA_NODE_FOR, jinja_parse_tuple(in, parse_target));
  jinja_expect(in, "in");
  node->second = jinja_parse_tuple(in, jinja_parse_disjunction);
  if (jinja_accept(in, "if")) node->condition = jinja_parse_expression(in);
  node->is_recursive = jinja_accept(in, "recursive");
  node->body = parse_body_in(in, true);
  if (jinja_accept(in, "else")) node->otherwise = parse_body(in);
  jinja_expect(in, "endfor");
  return node;
}

// Further filters and then a body, which `capture` gets.
static jinja_node *parse_captured(jinja_parser *in, jinja_node *capture, jinja_node *filtered,
                                  const char *closer) {
  while (jinja_accept(in, "|")) filtered = jinja_parse_filter(in, filtered);
  capture->body = parse_body_in(in, false);
  jinja_expect(in, closer);
  return filtered;
}

static jinja_node *parse_set(jinja_parser *in) {
  jinja_node *node = jinja_new_node(in, JINJA_NODE_SET, jinja_parse_tuple(in, parse_target));
  if (jinja_accept(in, "=")) {
    node->second = jinja_parse_tuple(in, jinja_parse_expression);
  } else {
    jinja_node *capture = jinja_new_node(in, JINJA_NODE_CAPTURE, NULL);
    node->second = parse_captured(in, capture, capture, "endset");
  }
  return node;
}

static jinja_node *parse_filter_block(jinja_parser *in) {
  jinja_node *capture = jinja_new_node(in, JINJA_NODE_CAPTURE, NULL);
  jinja_node *text = parse_captured(in, capture, jinja_parse_filter(in, capture), "endfilter");
  return jinja_new_node(in, JINJA_NODE_OUTPUT, text);
}

// transformers marks the assistant's text with this tag. It adds nothing to the output.
static jinja_node *parse_generation(jinja_parser *in) {
  jinja_node *node = jinja_new_node(in, JINJA_NODE_WITH, NULL);
  node->body = parse_body_in(in, false);
  jinja_expect(in, "endgeneration");
  return node;
}

static jinja_node *parse_with(jinja_parser *in) {
  jinja_node *node = jinja_new_node(in, JINJA_NODE_WITH, NULL), **tail = &node->items;
  while (!jinja_sees(in, "%}")) {
    if (node->items) jinja_expect(in, ",");
    jinja_node *set = jinja_new_node(in, JINJA_NODE_SET, parse_target(in));
    jinja_expect(in, "=");
    set->second = jinja_parse_expression(in);
    tail = jinja_link(tail, set);
  }
  node->body = parse_body(in);
  jinja_expect(in, "endwith");
  return node;
}

static jinja_node *parse_parameters(jinja_parser *in) {
  jinja_node *parameters = NULL, **tail = &parameters;
  jinja_expect(in, "(");
  while (!jinja_accept(in, ")")) {
    if (parameters) jinja_expect(in, ",");
    jinja_node *parameter = parse_name(in);
    if (jinja_accept(in, "=")) parameter->first = jinja_parse_expression(in);
    tail = jinja_link(tail, parameter);
  }
  return parameters;
}

// A macro takes further arguments only if its body mentions them.
static void parse_macro_body(jinja_parser *in, jinja_node *closure, const char *closer) {
  const jinja_token *start = in->token;
  closure->body = parse_body_in(in, false);
  for (const jinja_token *token = start; token != in->token; token = token->next) {
    jinja_spend(in->run, 1);
    closure->takes_varargs |= jinja_token_is(token, "varargs");
    closure->takes_kwargs |= jinja_token_is(token, "kwargs");
  }
  jinja_expect(in, closer);
}

static jinja_node *parse_macro(jinja_parser *in) {
  jinja_node *node = jinja_new_node(in, JINJA_NODE_SET, parse_name(in));
  jinja_node *closure = node->second = jinja_new_node(in, JINJA_NODE_CLOSURE, NULL);
  closure->name = node->first->name;
  closure->items = parse_parameters(in);
  parse_macro_body(in, closure, "endmacro");
  return node;
}

// The block becomes a macro, which the call gets as its argument `caller`.
static jinja_node *parse_call_block(jinja_parser *in) {
  jinja_node *closure = jinja_new_node(in, JINJA_NODE_CLOSURE, NULL);
  jinja_node *argument = jinja_new_node(in, JINJA_NODE_KEYWORD, closure);
  closure->name = argument->name = jinja_literal("caller");
  if (jinja_sees(in, "(")) closure->items = parse_parameters(in);
  jinja_node *call = jinja_parse_expression(in);
  in->run->line = call->line;
  if (call->kind != JINJA_NODE_CALL) jinja_fail(in->run, "'call' needs a call of a macro");
  argument->next = call->items;
  call->items = argument;
  parse_macro_body(in, closure, "endcall");
  return jinja_new_node(in, JINJA_NODE_OUTPUT, call);
}

static jinja_node *parse_jump(jinja_parser *in, jinja_node_kind kind) {
  if (!in->in_loop) jinja_fail(in->run, "'break' and 'continue' belong directly in a loop");
  return jinja_new_node(in, kind, NULL);
}

static jinja_node *parse_break(jinja_parser *in) { return parse_jump(in, JINJA_NODE_BREAK); }
static jinja_node *parse_continue(jinja_parser *in) { return parse_jump(in, JINJA_NODE_CONTINUE); }

static jinja_node *parse_tag(jinja_parser *in) {
  static const struct {
    const char *name;
    jinja_rule parse;
  } tags[] = {{"if", parse_if},
              {"for", parse_for},
              {"set", parse_set},
              {"macro", parse_macro},
              {"call", parse_call_block},
              {"filter", parse_filter_block},
              {"with", parse_with},
              {"break", parse_break},
              {"continue", parse_continue},
              {"generation", parse_generation}};
  in->run->line = in->token->line;
  jinja_string name = jinja_expect_name(in);
  for (size_t i = 0; i < WF_COUNT_OF(tags); i++) {
    if (jinja_spells(name, tags[i].name)) return tags[i].parse(in);
  }
  jinja_fail(in->run, "the tag '%.*s' is unknown, or out of place", JINJA_SHOW(name));
}

static jinja_node *parse_statement(jinja_parser *in) {
  jinja_node *node;
  if (jinja_accept(in, "{{")) {
    node = jinja_new_node(in, JINJA_NODE_OUTPUT, jinja_parse_tuple(in, jinja_parse_expression));
    jinja_expect(in, "}}");
  } else if (jinja_accept(in, "{%")) {
    node = parse_tag(in);
    jinja_expect(in, "%}");
  } else {
    node = jinja_new_node(in, JINJA_NODE_OUTPUT, jinja_new_node(in, JINJA_NODE_CONSTANT, NULL));
    node->first->constant = jinja_of_string(in->token->text);
    in->token = in->token->next;
  }
  return node;
}

const jinja_node *jinja_parse(jinja_run *run, jinja_string source) {
  if (source.length > JINJA_MAX_SOURCE) {
    jinja_fail(run, "the template is longer than %d MiB", JINJA_MAX_SOURCE >> 20);
  }
  if (!wf_is_utf8(source.bytes, source.length)) jinja_fail(run, "the template is not UTF-8");
  jinja_parser in = {.run = run, .token = jinja_lex(run, source)};
  jinja_node *statements = parse_statements(&in);
  if (jinja_accept(&in, "{%")) parse_tag(&in);  // which fails: it ends a block that is not open
  return statements;
}
