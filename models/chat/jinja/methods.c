// The methods of dicts, lists and loops, and how any value's method is found.
#include "chat/jinja/evaluate.h"

static jinja_value get(const jinja_call *call) {
  const jinja_value *found = jinja_get(call->run, call->self.dict, call->at[0]);
  return found ? *found : call->at[1].kind ? call->at[1] : jinja_none();
}

static jinja_value keys(const jinja_call *call) {
  return jinja_of_list(JINJA_LIST, jinja_iterate(call->run, call->self));
}

static jinja_value values(const jinja_call *call) {
  const jinja_dict *dict = call->self.dict;
  jinja_list all = {0};
  for (size_t i = 0; i < dict->count; i++) jinja_push(call->run, &all, dict->entries[i].value);
  return jinja_of_list(JINJA_LIST, all);
}

static jinja_value items(const jinja_call *call) {
  return jinja_of_list(JINJA_LIST, jinja_entries(call->run, call->self.dict));
}

// Nothing can change a list or a dict, so it serves as its own copy.
static jinja_value copy(const jinja_call *call) { return call->self; }

static jinja_value count(const jinja_call *call) {
  int64_t found = 0;
  for (size_t i = 0; i < call->self.list.count; i++) {
    found += jinja_equal(call->run, call->self.list.items[i], call->at[0]);
  }
  return jinja_integer(found);
}

static jinja_value index_of(const jinja_call *call) {
  for (size_t i = 0; i < call->self.list.count; i++) {
    if (jinja_equal(call->run, call->self.list.items[i], call->at[0])) return jinja_integer(i);
  }
  jinja_fail(call->run, "'index' does not find the value");
}

static jinja_value refuse_change(const jinja_call *call) {
  jinja_fail(call->run, "a template may not change a %s", jinja_type_name(call->self));
}

static jinja_value cycle(const jinja_call *call) {
  jinja_list choices = call->given->positional;
  if (!choices.count) jinja_fail(call->run, "'cycle' needs arguments");
  return choices.items[call->self.loop->index % choices.count];
}

static jinja_value changed(const jinja_call *call) {
  jinja_value now = jinja_of_list(JINJA_TUPLE, call->given->positional);
  bool is_same = jinja_equal(call->run, call->self.loop->last_changed, now);
  call->self.loop->last_changed = now;
  return jinja_bool(!is_same);
}

static const jinja_builtin dict_methods[] = {
    {"get", get, "key default?", 0},
    {"keys", keys, "", 0},
    {"values", values, "", 0},
    {"items", items, "", 0},
    {"copy", copy, "", 0},
    {"update", refuse_change, "*", 0},
    {"pop", refuse_change, "*", 0},
    {"setdefault", refuse_change, "*", 0},
    {0},
};

static const jinja_builtin list_methods[] = {
    {"count", count, "value", 0},
    {"index", index_of, "value", 0},
    {"copy", copy, "", 0},
    {"append", refuse_change, "*", 0},
    {"extend", refuse_change, "*", 0},
    {"insert", refuse_change, "*", 0},
    {"pop", refuse_change, "*", 0},
    {0},
};

static const jinja_builtin loop_methods[] = {
    {"cycle", cycle, "*", 0},
    {"changed", changed, "*", 0},
    {0},
};

jinja_value jinja_method(jinja_run *run, jinja_value x, jinja_string name) {
  static const jinja_builtin *const tables[JINJA_BUILTIN + 1] = {
      [JINJA_STRING] = jinja_string_methods,
      [JINJA_LIST] = list_methods,
      [JINJA_TUPLE] = list_methods,
      [JINJA_DICT] = dict_methods,
      [JINJA_LOOP] = loop_methods};
  const jinja_builtin *method = tables[x.kind] ? jinja_find_builtin(tables[x.kind], name) : NULL;
  if (!method) return (jinja_value){0};
  jinja_value *self = JINJA_NEW(run, jinja_value);
  *self = x;
  return (jinja_value){.kind = JINJA_BUILTIN, .builtin = method, .self = self};
}
