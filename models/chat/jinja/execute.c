// Executes statements: output, branches, assignments and loops.
#include "chat/jinja/evaluate.h"
#include "chat/jinja/print.h"

typedef enum flow { ONWARD, BREAK, CONTINUE } flow;

static flow execute(jinja_run *run, jinja_scope *scope, const jinja_node *statements,
                    jinja_string *output);

static void assign(jinja_run *run, jinja_scope *scope, const jinja_node *target, jinja_value x) {
  jinja_spend(run, 1);
  if (target->kind == JINJA_NODE_NAME) {
    jinja_put(run, &scope->variables, jinja_of_string(target->name), x);
  } else if (target->kind == JINJA_NODE_ATTRIBUTE) {
    jinja_value owner = jinja_evaluate(run, scope, target->first);
    if (owner.kind != JINJA_NAMESPACE) jinja_fail_type(run, owner, "a namespace to assign to");
    jinja_put(run, owner.dict, jinja_of_string(target->name), x);
  } else {
    jinja_list items = jinja_iterate(run, x);
    const jinja_node *part = target->items;
    for (; part && items.count; part = part->next, items = jinja_rest(items)) {
      assign(run, scope, part, items.items[0]);
    }
    if (part || items.count) jinja_fail(run, "too %s values to unpack", part ? "few" : "many");
  }
}

// Whether the loop has an item at `index`.
static bool reaches(jinja_run *run, jinja_loop *loop, size_t index) {
  jinja_enter(run);  // the filter may ask for the loop's own length
  while (loop->kept.count <= index && loop->examined < loop->source.count) {
    jinja_value item = loop->source.items[loop->examined++];
    assign(run, loop->filter_scope, loop->statement->first, item);
    if (jinja_truth(jinja_evaluate(run, loop->filter_scope, loop->statement->condition))) {
      jinja_push(run, &loop->kept, item);
    }
  }
  jinja_leave(run);
  return index < loop->kept.count;
}

jinja_value jinja_loop_attribute(jinja_run *run, jinja_loop *loop, jinja_string name) {
  size_t i = loop->index;
  if (jinja_spells(name, "index")) return jinja_integer(i + 1);
  if (jinja_spells(name, "index0")) return jinja_integer(i);
  if (jinja_spells(name, "first")) return jinja_bool(i == 0);
  if (jinja_spells(name, "last")) return jinja_bool(!reaches(run, loop, i + 1));
  if (jinja_spells(name, "depth")) return jinja_integer(loop->depth + 1);
  if (jinja_spells(name, "depth0")) return jinja_integer(loop->depth);
  if (jinja_spells(name, "previtem")) return i ? loop->kept.items[i - 1] : jinja_undefined(name);
  if (jinja_spells(name, "nextitem")) {
    return reaches(run, loop, i + 1) ? loop->kept.items[i + 1] : jinja_undefined(name);
  }
  reaches(run, loop, SIZE_MAX);
  if (jinja_spells(name, "length")) return jinja_integer(loop->kept.count);
  if (jinja_spells(name, "revindex")) return jinja_integer(loop->kept.count - i);
  if (jinja_spells(name, "revindex0")) return jinja_integer(loop->kept.count - i - 1);
  return (jinja_value){0};
}

static flow execute_loop(jinja_run *run, jinja_scope *outer, const jinja_node *statement,
                         jinja_value items, int depth, jinja_string *output) {
  jinja_loop *loop = JINJA_NEW(run, jinja_loop);
  *loop = (jinja_loop){.statement = statement, .outer = outer, .depth = depth};
  *(statement->condition ? &loop->source : &loop->kept) = jinja_iterate(run, items);
  if (statement->condition) loop->filter_scope = jinja_new_scope(run, outer);

  // Jinja runs `else` unless some pass gets to the end of the body.
  bool finished_a_pass = false;
  jinja_scope *scope = jinja_new_scope(run, outer);
  flow how = ONWARD;
  for (size_t i = 0; how != BREAK && reaches(run, loop, i); i++) {
    loop->index = i;
    scope->variables.count = 0;
    jinja_value state = {.kind = JINJA_LOOP, .loop = loop};
    jinja_put(run, &scope->variables, jinja_of_text("loop"), state);
    assign(run, scope, statement->first, loop->kept.items[i]);
    how = execute(run, scope, statement->body, output);
    finished_a_pass |= how == ONWARD;
  }
  scope->variables.count = 0;
  return finished_a_pass ? ONWARD : execute(run, scope, statement->otherwise, output);
}

jinja_string jinja_loop_recurse(jinja_run *run, const jinja_loop *loop, jinja_value items) {
  if (!loop->statement->is_recursive) jinja_fail(run, "the loop is not marked 'recursive'");
  jinja_string output = {0};
  execute_loop(run, loop->outer, loop->statement, items, loop->depth + 1, &output);
  return output;
}

// Follows a chain of `elif` without recursion, however long it is.
static const jinja_node *chosen_branch(jinja_run *run, jinja_scope *scope, const jinja_node *node) {
  while (!jinja_truth(jinja_evaluate(run, scope, node->condition))) {
    node = node->otherwise;
    if (!node || node->kind != JINJA_NODE_IF || node->next) return node;
  }
  return node->body;
}

static flow execute_one(jinja_run *run, jinja_scope *scope, const jinja_node *node,
                        jinja_string *output) {
  switch (node->kind) {
  case JINJA_NODE_OUTPUT:
    jinja_append(run, output, jinja_str(run, jinja_evaluate(run, scope, node->first)));
    return ONWARD;
  case JINJA_NODE_IF: return execute(run, scope, chosen_branch(run, scope, node), output);
  case JINJA_NODE_FOR:
    return execute_loop(run, scope, node, jinja_evaluate(run, scope, node->second), 0, output);
  case JINJA_NODE_SET:
    assign(run, scope, node->first, jinja_evaluate(run, scope, node->second));
    return ONWARD;
  case JINJA_NODE_WITH: {
    jinja_scope *inner = jinja_new_scope(run, scope);
    for (const jinja_node *set = node->items; set; set = set->next) {
      assign(run, inner, set->first, jinja_evaluate(run, scope, set->second));
    }
    return execute(run, inner, node->body, output);
  }
  default: return node->kind == JINJA_NODE_BREAK ? BREAK : CONTINUE;
  }
}

static flow execute(jinja_run *run, jinja_scope *scope, const jinja_node *statements,
                    jinja_string *output) {
  flow how = ONWARD;
  jinja_enter(run);
  for (const jinja_node *node = statements; node && how == ONWARD; node = node->next) {
    run->line = node->line;
    how = execute_one(run, scope, node, output);
  }
  jinja_leave(run);
  return how;
}

jinja_string jinja_capture(jinja_run *run, jinja_scope *scope, const jinja_node *statements) {
  jinja_string output = {0};
  execute(run, scope, statements, &output);
  return output;
}
