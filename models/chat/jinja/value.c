// Lists, dicts, truth, equality and order.
#include "chat/jinja/value.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/util.h"

struct jinja_list_buffer {
  size_t used, capacity;
  jinja_value items[];
};

const char *jinja_type_name(jinja_value x) {
  static const char *const names[] = {[JINJA_ABSENT] = "nothing",   [JINJA_UNDEFINED] = "Undefined",
                                      [JINJA_NONE] = "NoneType",    [JINJA_BOOL] = "bool",
                                      [JINJA_INTEGER] = "int",      [JINJA_FLOAT] = "float",
                                      [JINJA_STRING] = "str",       [JINJA_LIST] = "list",
                                      [JINJA_TUPLE] = "tuple",      [JINJA_GENERATOR] = "generator",
                                      [JINJA_DICT] = "dict",        [JINJA_NAMESPACE] = "Namespace",
                                      [JINJA_LOOP] = "LoopContext", [JINJA_MACRO] = "Macro",
                                      [JINJA_BUILTIN] = "function"};
  return names[x.kind];
}

void jinja_fail_type(jinja_run *run, jinja_value x, const char *wanted) {
  if (x.kind == JINJA_UNDEFINED) jinja_fail(run, "'%.*s' is undefined", JINJA_SHOW(x.string));
  jinja_fail(run, "expected %s, not %s", wanted, jinja_type_name(x));
}

jinja_string jinja_as_string(jinja_run *run, jinja_value x) {
  if (x.kind != JINJA_STRING) jinja_fail_type(run, x, "a string");
  return x.string;
}

double jinja_as_real(jinja_run *run, jinja_value x) {
  if (!jinja_is_number(x)) jinja_fail_type(run, x, "a number");
  return x.kind == JINJA_FLOAT ? x.real : (double)x.integer;
}

int64_t jinja_as_integer(jinja_run *run, jinja_value x) {
  if (!jinja_is_integer(x)) jinja_fail_type(run, x, "an integer");
  return x.integer;
}

int64_t jinja_integer_or(jinja_run *run, jinja_value x, int64_t otherwise) {
  return jinja_is_given(x) ? jinja_as_integer(run, x) : otherwise;
}

void jinja_push(jinja_run *run, jinja_list *list, jinja_value item) {
  jinja_spend(run, 1);
  struct jinja_list_buffer *buffer = list->buffer;
  if (!buffer || buffer->used == buffer->capacity ||
      list->items + list->count != buffer->items + buffer->used) {
    size_t capacity = 2 * list->count + 2;
    buffer = jinja_allocate(run, sizeof *buffer + capacity * sizeof item, 1);
    buffer->capacity = capacity;
    buffer->used = list->count;
    if (list->count) memcpy(buffer->items, list->items, list->count * sizeof item);
    *list = (jinja_list){buffer->items, list->count, buffer};
  }
  buffer->items[buffer->used++] = item;
  list->count++;
}

static jinja_value pair_of(jinja_run *run, jinja_value first, jinja_value second) {
  jinja_list pair = {0};
  jinja_push(run, &pair, first);
  jinja_push(run, &pair, second);
  return jinja_of_list(JINJA_TUPLE, pair);
}

jinja_value *jinja_get(jinja_run *run, const jinja_dict *dict, jinja_value key) {
  if (key.kind == JINJA_LIST || key.kind == JINJA_DICT) jinja_fail_type(run, key, "a key");
  jinja_spend(run, dict->count / 4);
  for (size_t i = 0; i < dict->count; i++) {
    const jinja_value *other = &dict->entries[i].key;
    if (key.kind == JINJA_STRING && other->kind == JINJA_STRING) {
      if (key.string.length != other->string.length) continue;
      jinja_spend(run, key.string.length / 16);
      if (jinja_same(key.string, other->string)) return &dict->entries[i].value;
    } else if (jinja_equal(run, key, *other)) {
      return &dict->entries[i].value;
    }
  }
  return NULL;
}

void jinja_put(jinja_run *run, jinja_dict *dict, jinja_value key, jinja_value value) {
  jinja_value *old = jinja_get(run, dict, key);
  if (old) {
    *old = value;
    return;
  }
  if (dict->count == dict->capacity) {
    dict->capacity = 2 * dict->count + 2;
    jinja_entry *entries = jinja_allocate(run, dict->capacity, sizeof *entries);
    if (dict->count) memcpy(entries, dict->entries, dict->count * sizeof *entries);
    dict->entries = entries;
  }
  dict->entries[dict->count++] = (jinja_entry){key, value};
}

jinja_list jinja_entries(jinja_run *run, const jinja_dict *dict) {
  jinja_list pairs = {0};
  for (size_t i = 0; i < dict->count; i++) {
    jinja_push(run, &pairs, pair_of(run, dict->entries[i].key, dict->entries[i].value));
  }
  return pairs;
}

jinja_list jinja_iterate(jinja_run *run, jinja_value x) {
  jinja_list items = {0};
  if (jinja_is_list(x) || x.kind == JINJA_GENERATOR) return x.list;
  if (x.kind == JINJA_DICT) {
    for (size_t i = 0; i < x.dict->count; i++) jinja_push(run, &items, x.dict->entries[i].key);
  } else if (x.kind == JINJA_STRING) {
    for (size_t start = 0, at = 0; at < x.string.length; start = at) {
      jinja_next(x.string, &at);
      jinja_push(run, &items, jinja_of_string(jinja_cut(x.string, start, at)));
    }
  } else if (x.kind != JINJA_UNDEFINED) {
    jinja_fail_type(run, x, "something to loop over");
  }
  return items;
}

bool jinja_truth(jinja_value x) {
  switch (x.kind) {
  case JINJA_ABSENT:
  case JINJA_UNDEFINED:
  case JINJA_NONE: return false;
  case JINJA_BOOL:
  case JINJA_INTEGER: return x.integer != 0;
  case JINJA_FLOAT: return x.real != 0;
  case JINJA_STRING: return x.string.length > 0;
  case JINJA_LIST:
  case JINJA_TUPLE: return x.list.count > 0;
  case JINJA_DICT: return x.dict->count > 0;
  default: return true;
  }
}

// How many items at the start of two lists are equal.
static size_t common_prefix(jinja_run *run, jinja_list a, jinja_list b) {
  size_t i = 0;
  while (i < a.count && i < b.count && jinja_equal(run, a.items[i], b.items[i])) i++;
  return i;
}

static bool equal_dicts(jinja_run *run, const jinja_dict *a, const jinja_dict *b) {
  if (a->count != b->count) return false;
  for (size_t i = 0; i < a->count; i++) {
    const jinja_value *other = jinja_get(run, b, a->entries[i].key);
    if (!other || !jinja_equal(run, a->entries[i].value, *other)) return false;
  }
  return true;
}

static bool equal_of_one_kind(jinja_run *run, jinja_value a, jinja_value b) {
  switch (a.kind) {
  case JINJA_STRING: return a.string.length == b.string.length && jinja_order(run, a, b) == 0;
  case JINJA_LIST:
  case JINJA_TUPLE:
    return a.list.count == b.list.count && common_prefix(run, a.list, b.list) == a.list.count;
  case JINJA_GENERATOR: return a.list.items == b.list.items;
  case JINJA_DICT: return a.dict == b.dict || equal_dicts(run, a.dict, b.dict);
  case JINJA_NAMESPACE: return a.dict == b.dict;
  case JINJA_LOOP: return a.loop == b.loop;
  case JINJA_MACRO: return a.definition == b.definition;
  case JINJA_BUILTIN: return a.builtin == b.builtin;
  default: return true;
  }
}

bool jinja_equal(jinja_run *run, jinja_value a, jinja_value b) {
  jinja_enter(run);
  bool equal = jinja_is_number(a) && jinja_is_number(b)
                   ? jinja_order(run, a, b) == 0
                   : a.kind == b.kind && equal_of_one_kind(run, a, b);
  jinja_leave(run);
  return equal;
}

double jinja_order(jinja_run *run, jinja_value a, jinja_value b) {
  if (jinja_is_integer(a) && jinja_is_integer(b)) {
    return (a.integer > b.integer) - (a.integer < b.integer);
  }
  if (jinja_is_number(a)) {
    double x = jinja_as_real(run, a), y = jinja_as_real(run, b);
    return x == y ? 0 : x - y;
  }
  if (a.kind == JINJA_STRING) {
    size_t common = wf_min64(a.string.length, jinja_as_string(run, b).length);
    jinja_spend(run, common / 16);
    int order = common ? memcmp(a.string.bytes, b.string.bytes, common) : 0;
    return order ? order : (double)a.string.length - (double)b.string.length;
  }
  if (!jinja_is_list(a)) jinja_fail_type(run, a, "something that has an order");
  if (b.kind != a.kind) jinja_fail_type(run, b, jinja_type_name(a));
  size_t i = common_prefix(run, a.list, b.list);
  if (i == a.list.count || i == b.list.count) return (double)a.list.count - (double)b.list.count;
  jinja_enter(run);
  double order = jinja_order(run, a.list.items[i], b.list.items[i]);
  jinja_leave(run);
  return order;
}

static void merge_sort(jinja_run *run, jinja_entry *entries, jinja_entry *spare, size_t count,
                       int sign) {
  if (count < 2) return;
  size_t half = count / 2, left = 0, right = half;
  jinja_spend(run, count);
  merge_sort(run, entries, spare, half, sign);
  merge_sort(run, entries + half, spare, count - half, sign);
  memcpy(spare, entries, half * sizeof *entries);
  for (size_t i = 0; left < half; i++) {
    bool overtakes = right < count && !jinja_equal(run, entries[right].key, spare[left].key) &&
                     sign * jinja_order(run, entries[right].key, spare[left].key) < 0;
    entries[i] = overtakes ? entries[right++] : spare[left++];
  }
}

void jinja_sort(jinja_run *run, jinja_entry *entries, size_t count, bool reverse) {
  jinja_entry *spare = jinja_allocate(run, count / 2, sizeof *spare);
  merge_sort(run, entries, spare, count, reverse ? -1 : 1);
}

jinja_value jinja_of_data(jinja_run *run, const char *bytes, size_t length) {
  jinja_string copy = {0};
  jinja_append_bytes(run, &copy, bytes, length, true);
  return jinja_of_string(copy);
}

static jinja_value of_unsigned(jinja_run *run, uint64_t x) {
  enum { SIZE = 21 };
  char *digits = jinja_allocate(run, SIZE, 1);
  snprintf(digits, SIZE, "%" PRIu64, x);
  return (jinja_value){.kind = JINJA_FLOAT, .real = (double)x, .digits = digits};
}

jinja_value jinja_of_json(jinja_run *run, const wf_json *json) {
  switch (json->kind) {
  case WF_JSON_BOOL: return jinja_bool(json->boolean);
  case WF_JSON_INTEGER: return jinja_integer(json->integer);
  case WF_JSON_UNSIGNED: return of_unsigned(run, json->unsigned_integer);
  case WF_JSON_FLOAT: return jinja_float(json->real);
  case WF_JSON_STRING: return jinja_of_data(run, json->string, json->count);
  case WF_JSON_ARRAY: {
    jinja_list list = {0};
    for (size_t i = 0; i < json->count; i++) {
      jinja_push(run, &list, jinja_of_json(run, &json->items[i]));
    }
    return jinja_of_list(JINJA_LIST, list);
  }
  case WF_JSON_OBJECT: {
    jinja_dict *dict = JINJA_NEW(run, jinja_dict);
    for (size_t i = 0; i < json->count; i++) {
      const wf_json *member = &json->items[i];
      jinja_put(run, dict, jinja_of_data(run, member->key, member->key_length),
                jinja_of_json(run, member));
    }
    return jinja_of_dict(dict);
  }
  default: return jinja_none();
  }
}
