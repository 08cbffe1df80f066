// Evaluates expressions, and calls macros.
#include "chat/jinja/evaluate.h"

jinja_scope *jinja_new_scope(jinja_run *run, jinja_scope *outer) {
  jinja_scope *scope = JINJA_NEW(run, jinja_scope);
  scope->outer = outer;
  return scope;
}

static jinja_value look_up(jinja_run *run, const jinja_scope *scope, jinja_string name) {
  for (; scope; scope = scope->outer) {
    jinja_spend(run, !scope->variables.count);
    const jinja_value *found = jinja_get(run, &scope->variables, jinja_of_string(name));
    if (found) return *found;
  }
  const jinja_builtin *function = jinja_find_builtin(jinja_functions, name);
  if (!function) return jinja_undefined(name);
  return (jinja_value){.kind = JINJA_BUILTIN, .builtin = function};
}

static void spread_named(jinja_run *run, jinja_dict *named, jinja_value x) {
  if (x.kind != JINJA_DICT) jinja_fail_type(run, x, "a dict after **");
  for (size_t i = 0; i < x.dict->count; i++) {
    jinja_as_string(run, x.dict->entries[i].key);
    jinja_put(run, named, x.dict->entries[i].key, x.dict->entries[i].value);
  }
}

static jinja_arguments evaluate_items(jinja_run *run, jinja_scope *scope, const jinja_node *node) {
  jinja_arguments all = {0};
  jinja_enter(run);
  for (const jinja_node *item = node->items; item; item = item->next) {
    if (item->kind == JINJA_NODE_KEYWORD) {
      jinja_put(run, &all.named, jinja_of_string(item->name),
                jinja_evaluate(run, scope, item->first));
    } else if (item->kind == JINJA_NODE_SPREAD_NAMED) {
      spread_named(run, &all.named, jinja_evaluate(run, scope, item->first));
    } else if (item->kind == JINJA_NODE_SPREAD) {
      jinja_list more = jinja_iterate(run, jinja_evaluate(run, scope, item->first));
      for (size_t i = 0; i < more.count; i++) jinja_push(run, &all.positional, more.items[i]);
    } else {
      jinja_push(run, &all.positional, jinja_evaluate(run, scope, item));
    }
  }
  jinja_leave(run);
  return all;
}

// Gives the macro the named arguments that are not among its parameters.
static void bind_kwargs(jinja_run *run, jinja_scope *scope, const jinja_node *macro,
                        const jinja_dict *named, size_t positional_count) {
  jinja_dict *kwargs = JINJA_NEW(run, jinja_dict);
  for (size_t i = 0; i < named->count; i++) {
    jinja_entry entry = named->entries[i];
    const jinja_node *parameter = macro->items;
    size_t place = 0;
    for (; parameter && !jinja_same(parameter->name, entry.key.string); place++) {
      jinja_spend_bytes(run, parameter->name.length);
      parameter = parameter->next;
    }
    if (parameter && place >= positional_count) continue;
    bool is_caller = jinja_spells(entry.key.string, "caller");
    if (!is_caller && !macro->takes_kwargs) {
      jinja_fail(run, "'%.*s' takes no argument '%.*s'", JINJA_SHOW(macro->name),
                 JINJA_SHOW(entry.key.string));
    }
    jinja_put(run, is_caller ? &scope->variables : kwargs, entry.key, entry.value);
  }
  if (macro->takes_kwargs) {
    jinja_put(run, &scope->variables, jinja_of_text("kwargs"), jinja_of_dict(kwargs));
  }
}

static jinja_value call_macro(jinja_run *run, jinja_value callee, const jinja_arguments *given) {
  const jinja_node *macro = callee.definition;
  jinja_scope *scope = jinja_new_scope(run, callee.closure);
  jinja_list rest = given->positional;
  bind_kwargs(run, scope, macro, &given->named, rest.count);
  for (const jinja_node *parameter = macro->items; parameter; parameter = parameter->next) {
    jinja_value name = jinja_of_string(parameter->name), value = jinja_undefined(parameter->name);
    const jinja_value *named = jinja_get(run, &given->named, name);
    if (rest.count) {
      value = rest.items[0];
      rest = jinja_rest(rest);
    } else if (named) {
      value = *named;
    } else if (parameter->first) {
      value = jinja_evaluate(run, scope, parameter->first);
    }
    jinja_put(run, &scope->variables, name, value);
  }
  if (macro->takes_varargs) {
    jinja_put(run, &scope->variables, jinja_of_text("varargs"), jinja_of_list(JINJA_TUPLE, rest));
  } else if (rest.count) {
    jinja_fail(run, "'%.*s' is given too many arguments", JINJA_SHOW(macro->name));
  }
  return jinja_of_string(jinja_capture(run, scope, macro->body));
}

// A call, a filter or a test.
static jinja_value evaluate_call(jinja_run *run, jinja_scope *scope, const jinja_node *node) {
  jinja_value x = jinja_evaluate(run, scope, node->first);
  jinja_arguments given = evaluate_items(run, scope, node);
  if (node->kind == JINJA_NODE_FILTER) return jinja_filter(run, node->name, x, &given);
  if (node->kind == JINJA_NODE_TEST) return jinja_bool(jinja_test(run, node->name, x, &given));
  if (x.kind == JINJA_MACRO) return call_macro(run, x, &given);
  if (x.kind == JINJA_LOOP && given.positional.count == 1) {
    return jinja_of_string(jinja_loop_recurse(run, x.loop, given.positional.items[0]));
  }
  if (x.kind != JINJA_BUILTIN) jinja_fail_type(run, x, "something to call");
  return jinja_invoke(run, x.builtin, x.self ? *x.self : jinja_none(), &given);
}

static jinja_value evaluate_container(jinja_run *run, jinja_scope *scope, const jinja_node *node) {
  jinja_list items = evaluate_items(run, scope, node).positional;
  if (node->kind == JINJA_NODE_LIST) return jinja_of_list(JINJA_LIST, items);
  if (node->kind == JINJA_NODE_TUPLE) return jinja_of_list(JINJA_TUPLE, items);
  jinja_dict *dict = JINJA_NEW(run, jinja_dict);
  for (size_t i = 0; i < items.count; i += 2)
    jinja_put(run, dict, items.items[i], items.items[i + 1]);
  return jinja_of_dict(dict);
}

static bool holds(jinja_run *run, jinja_scope *scope, jinja_value left, const jinja_node *links) {
  for (const jinja_node *link = links; link; link = link->next) {
    jinja_value right = jinja_evaluate(run, scope, link->second);
    if (!jinja_truth(jinja_operate(run, link->operation, left, right))) return false;
    left = right;
  }
  return true;
}

// The nodes that begin by evaluating `first`.
static jinja_value evaluate_operator(jinja_run *run, jinja_scope *scope, const jinja_node *node) {
  jinja_value x = jinja_evaluate(run, scope, node->first);
  switch (node->kind) {
  case JINJA_NODE_ATTRIBUTE: return jinja_attribute(run, x, node->name);
  case JINJA_NODE_ITEM: return jinja_item(run, x, jinja_evaluate(run, scope, node->second));
  case JINJA_NODE_SLICE: {
    const jinja_value *bounds = evaluate_items(run, scope, node).positional.items;
    return jinja_slice(run, x, bounds[0], bounds[1], bounds[2]);
  }
  case JINJA_NODE_NOT: return jinja_bool(!jinja_truth(x));
  case JINJA_NODE_SIGN:
    x = jinja_negate(run, x);
    return node->operation == JINJA_ADD ? jinja_negate(run, x) : x;
  case JINJA_NODE_COMPARISON: return jinja_bool(holds(run, scope, x, node->items));
  case JINJA_NODE_AND: return jinja_truth(x) ? jinja_evaluate(run, scope, node->second) : x;
  case JINJA_NODE_OR: return jinja_truth(x) ? x : jinja_evaluate(run, scope, node->second);
  default: return jinja_operate(run, node->operation, x, jinja_evaluate(run, scope, node->second));
  }
}

static jinja_value evaluate_node(jinja_run *run, jinja_scope *scope, const jinja_node *node) {
  switch (node->kind) {
  case JINJA_NODE_CONSTANT: return node->constant;
  case JINJA_NODE_NAME: return look_up(run, scope, node->name);
  case JINJA_NODE_LIST:
  case JINJA_NODE_TUPLE:
  case JINJA_NODE_DICT: return evaluate_container(run, scope, node);
  case JINJA_NODE_CALL:
  case JINJA_NODE_FILTER:
  case JINJA_NODE_TEST: return evaluate_call(run, scope, node);
  case JINJA_NODE_CONDITIONAL: {
    bool is_true = jinja_truth(jinja_evaluate(run, scope, node->condition));
    return jinja_evaluate(run, scope, is_true ? node->first : node->second);
  }
  case JINJA_NODE_CAPTURE:
    return jinja_of_string(jinja_capture(run, jinja_new_scope(run, scope), node->body));
  case JINJA_NODE_CLOSURE:
    return (jinja_value){.kind = JINJA_MACRO, .definition = node, .closure = scope};
  default: return evaluate_operator(run, scope, node);
  }
}

jinja_value jinja_evaluate(jinja_run *run, jinja_scope *scope, const jinja_node *expression) {
  int outer_line = run->line;
  run->line = expression->line;
  jinja_enter(run);
  jinja_value value = evaluate_node(run, scope, expression);
  jinja_leave(run);
  run->line = outer_line;
  return value;
}
