// The filters that go through a list, a dict or the characters of a string.
#include <stdlib.h>

#include "chat/jinja/builtins.h"
#include "chat/jinja/print.h"

static jinja_list items_of(const jinja_call *call) {
  jinja_list items = jinja_iterate(call->run, call->self);
  jinja_spend(call->run, items.count);
  return items;
}

static jinja_value key_in_path(jinja_run *run, jinja_string part) {
  jinja_spend_bytes(run, part.length);
  int64_t index = 0;
  for (size_t i = 0; i < part.length; i++) {
    if (part.bytes[i] < '0' || part.bytes[i] > '9' || i > 17) return jinja_of_string(part);
    index = 10 * index + part.bytes[i] - '0';
  }
  return part.length ? jinja_integer(index) : jinja_of_string(part);
}

static jinja_value item_or(jinja_run *run, jinja_value x, jinja_value key, jinja_value otherwise) {
  x = jinja_item(run, x, key);
  return x.kind == JINJA_UNDEFINED && jinja_is_given(otherwise) ? otherwise : x;
}

// Follows a path such as "function.name" or "parts.0", if one is given.
static jinja_value follow(jinja_run *run, jinja_value x, jinja_value path, jinja_value otherwise) {
  if (!jinja_is_given(path)) return x;
  if (path.kind != JINJA_STRING) return item_or(run, x, path, otherwise);
  for (size_t start = 0, end; start <= path.string.length; start = end + 1) {
    int64_t dot = jinja_find(run, path.string, jinja_literal("."), start);
    end = dot < 0 ? path.string.length : (size_t)dot;
    x = item_or(run, x, key_in_path(run, jinja_cut(path.string, start, end)), otherwise);
  }
  return x;
}

static jinja_value attribute_of(jinja_run *run, jinja_value x, jinja_value path) {
  return follow(run, x, path, jinja_none());
}

// What an item is compared by.
static jinja_value key_of(jinja_run *run, jinja_value x, jinja_value case_sensitive,
                          jinja_value path) {
  x = attribute_of(run, x, path);
  if (x.kind != JINJA_STRING || jinja_truth(case_sensitive)) return x;
  return jinja_of_string(jinja_change_case(run, x.string, JINJA_LOWER));
}

static jinja_value length(const jinja_call *call) {
  return jinja_integer(jinja_length(call->run, call->self));
}

static jinja_value to_list(const jinja_call *call) {
  return jinja_of_list(JINJA_LIST, jinja_iterate(call->run, call->self));
}

static jinja_value first_or_last(const jinja_call *call) {
  jinja_value x = call->self.kind == JINJA_STRING ? call->self : to_list(call);
  return jinja_item(call->run, x, jinja_integer(call->variant));
}

static jinja_value reverse(const jinja_call *call) {
  jinja_value x = call->self.kind == JINJA_STRING ? call->self : to_list(call);
  x = jinja_slice(call->run, x, jinja_none(), jinja_none(), jinja_integer(-1));
  if (x.kind == JINJA_LIST && call->self.kind != JINJA_GENERATOR) x.kind = JINJA_GENERATOR;
  return x;
}

static jinja_list entries_of(const jinja_call *call) {
  if (call->self.kind != JINJA_DICT) jinja_fail_type(call->run, call->self, "a dict");
  return jinja_entries(call->run, call->self.dict);
}

static jinja_value entries(const jinja_call *call) {
  bool is_undefined = call->self.kind == JINJA_UNDEFINED;
  return jinja_of_list(JINJA_GENERATOR, is_undefined ? (jinja_list){0} : entries_of(call));
}

static jinja_value join(const jinja_call *call) {
  jinja_run *run = call->run;
  jinja_list items = items_of(call);
  jinja_string separator = jinja_str(run, call->at[0]), result = {0};
  for (size_t i = 0; i < items.count; i++) {
    if (i) jinja_append(run, &result, separator);
    jinja_append(run, &result, jinja_str(run, attribute_of(run, items.items[i], call->at[1])));
  }
  return jinja_of_string(result);
}

static jinja_value sum(const jinja_call *call) {
  jinja_run *run = call->run;
  jinja_list items = items_of(call);
  jinja_value total = call->at[1].kind ? call->at[1] : jinja_integer(0);
  for (size_t i = 0; i < items.count; i++) {
    total = jinja_operate(run, JINJA_ADD, total, attribute_of(run, items.items[i], call->at[0]));
  }
  return total;
}

// The variant is 1 for the largest item and -1 for the smallest.
static jinja_value extreme(const jinja_call *call) {
  jinja_list items = items_of(call);
  jinja_entry best = {.value = jinja_undefined(jinja_literal("an item"))};
  for (size_t i = 0; i < items.count; i++) {
    jinja_value key = key_of(call->run, items.items[i], call->at[0], call->at[1]);
    if (!i || call->variant * jinja_order(call->run, key, best.key) > 0) {
      best = (jinja_entry){key, items.items[i]};
    }
  }
  return best.value;
}

static jinja_value unique(const jinja_call *call) {
  jinja_list items = items_of(call), kept = {0};
  jinja_dict seen = {0};
  for (size_t i = 0; i < items.count; i++) {
    jinja_put(call->run, &seen, key_of(call->run, items.items[i], call->at[0], call->at[1]),
              jinja_none());
    if (seen.count > kept.count) jinja_push(call->run, &kept, items.items[i]);
  }
  return jinja_of_list(JINJA_GENERATOR, kept);
}

static jinja_list sorted(jinja_run *run, jinja_list items, jinja_value reversed,
                         jinja_value case_sensitive, jinja_value path) {
  jinja_entry *keyed = jinja_allocate(run, items.count, sizeof *keyed);
  for (size_t i = 0; i < items.count; i++) {
    keyed[i] = (jinja_entry){key_of(run, items.items[i], case_sensitive, path), items.items[i]};
  }
  jinja_sort(run, keyed, items.count, jinja_truth(reversed));
  jinja_list result = {0};
  for (size_t i = 0; i < items.count; i++) jinja_push(run, &result, keyed[i].value);
  return result;
}

// With several attributes, as in "role,name", the sorts run from the last to the first.
static jinja_value sort(const jinja_call *call) {
  jinja_list items = items_of(call);
  jinja_value paths = call->at[2];
  while (paths.kind == JINJA_STRING) {
    int64_t comma = jinja_find_last(call->run, paths.string, jinja_literal(","));
    if (comma < 0) break;
    jinja_value last = jinja_of_string(jinja_cut(paths.string, comma + 1, paths.string.length));
    items = sorted(call->run, items, call->at[0], call->at[1], last);
    paths.string = jinja_cut(paths.string, 0, comma);
  }
  return jinja_of_list(JINJA_LIST, sorted(call->run, items, call->at[0], call->at[1], paths));
}

static jinja_value sort_dict(const jinja_call *call) {
  jinja_string by = call->at[1].kind ? jinja_str(call->run, call->at[1]) : jinja_literal("key");
  if (!jinja_spells(by, "key") && !jinja_spells(by, "value"))
    jinja_fail(call->run, "'dictsort' sorts by 'key' or by 'value'");
  jinja_value place = jinja_integer(jinja_spells(by, "value"));
  return jinja_of_list(JINJA_LIST,
                       sorted(call->run, entries_of(call), call->at[2], call->at[0], place));
}

static jinja_value batch(const jinja_call *call) {
  jinja_run *run = call->run;
  jinja_list items = items_of(call), rows = {0};
  int64_t size = jinja_as_integer(run, call->at[0]);
  if (size < 1) jinja_fail(run, "a batch needs at least one item");
  for (size_t i = 0; i < items.count;) {
    jinja_list row = {0};
    while (row.count < (size_t)size && (i < items.count || jinja_is_given(call->at[1]))) {
      jinja_push(run, &row, i < items.count ? items.items[i++] : call->at[1]);
    }
    jinja_push(run, &rows, jinja_of_list(JINJA_LIST, row));
  }
  return jinja_of_list(JINJA_GENERATOR, rows);
}

// `map` and `select` take anything false, such as none, as an empty list.
static jinja_list items_if_any(const jinja_call *call) {
  return jinja_truth(call->self) ? items_of(call) : (jinja_list){0};
}

static jinja_value take_first(jinja_run *run, jinja_arguments *given, const char *missing) {
  if (!given->positional.count) jinja_fail(run, "%s", missing);
  jinja_value first = given->positional.items[0];
  given->positional = jinja_rest(given->positional);
  return first;
}

static jinja_value map(const jinja_call *call) {
  jinja_run *run = call->run;
  jinja_list items = items_if_any(call), results = {0};
  jinja_arguments rest = *call->given;
  const jinja_value *path = jinja_get(run, &rest.named, jinja_of_text("attribute"));
  const jinja_value *otherwise = jinja_get(run, &rest.named, jinja_of_text("default"));
  bool filters = rest.positional.count || !path;
  jinja_string name = {0};
  if (filters) name = jinja_as_string(run, take_first(run, &rest, "'map' needs a filter's name"));
  for (size_t i = 0; i < items.count; i++) {
    jinja_value x = items.items[i];
    x = filters ? jinja_filter(run, name, x, &rest)
                : follow(run, x, *path, otherwise ? *otherwise : jinja_none());
    jinja_push(run, &results, x);
  }
  return jinja_of_list(JINJA_GENERATOR, results);
}

enum { KEEPS = 1, BY_ATTRIBUTE = 2 };

static jinja_value choose(const jinja_call *call) {
  jinja_run *run = call->run;
  jinja_list items = items_if_any(call), kept = {0};
  jinja_arguments rest = *call->given;
  jinja_value path = {0}, test = {0};
  if (call->variant & BY_ATTRIBUTE) path = take_first(run, &rest, "an attribute's name is missing");
  if (rest.positional.count) test = take_first(run, &rest, "");
  for (size_t i = 0; i < items.count; i++) {
    jinja_value x = attribute_of(run, items.items[i], path);
    bool passes =
        test.kind ? jinja_test(run, jinja_as_string(run, test), x, &rest) : jinja_truth(x);
    if (passes == (call->variant & KEEPS)) jinja_push(run, &kept, items.items[i]);
  }
  return jinja_of_list(JINJA_GENERATOR, kept);
}

const jinja_builtin jinja_sequence_filters[] = {
    {"length", length, "", 0},
    {"count", length, "", 0},
    {"list", to_list, "", 0},
    {"items", entries, "", 0},
    {"join", join, "d? attribute?", 0},
    {"first", first_or_last, "", 0},
    {"last", first_or_last, "", -1},
    {"reverse", reverse, "", 0},
    {"map", map, "*", 0},
    {"select", choose, "*", KEEPS},
    {"reject", choose, "*", 0},
    {"selectattr", choose, "*", KEEPS | BY_ATTRIBUTE},
    {"rejectattr", choose, "*", BY_ATTRIBUTE},
    {"unique", unique, "case_sensitive? attribute?", 0},
    {"sort", sort, "reverse? case_sensitive? attribute?", 0},
    {"dictsort", sort_dict, "case_sensitive? by? reverse?", 0},
    {"min", extreme, "case_sensitive? attribute?", -1},
    {"max", extreme, "case_sensitive? attribute?", 1},
    {"sum", sum, "attribute? start?", 0},
    {"batch", batch, "linecount fill_with?", 0},
    {0},
};
