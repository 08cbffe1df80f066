// Finding a builtin and binding its arguments; and the global functions.
#include "chat/jinja/builtins.h"

#include <time.h>

#include "chat/jinja/print.h"

const jinja_builtin *jinja_find_builtin(const jinja_builtin *table, jinja_string name) {
  for (; name.length && table->name; table++) {
    if (table->name[0] == name.bytes[0] && jinja_spells(name, table->name)) return table;
  }
  return NULL;
}

static void bind(jinja_call *call, const jinja_builtin *builtin) {
  const jinja_arguments *given = call->given;
  size_t count = 0, used = 0;
  for (const char *at = builtin->parameters; *at; at += strspn(at, "? "), count++) {
    jinja_string name = {at, strcspn(at, "? "), NULL};
    at += name.length;
    const jinja_value *x = count < given->positional.count
                               ? &given->positional.items[count]
                               : jinja_get(call->run, &given->named, jinja_of_string(name));
    if (!x && *at != '?') {
      jinja_fail(call->run, "'%s' needs the argument '%.*s'", builtin->name, JINJA_SHOW(name));
    }
    if (x) call->at[count] = *x, used++;
  }
  if (used < given->positional.count + given->named.count) {
    jinja_fail(call->run, "'%s' is given an argument that it does not take", builtin->name);
  }
}

jinja_value jinja_invoke(jinja_run *run, const jinja_builtin *builtin, jinja_value self,
                         const jinja_arguments *given) {
  jinja_call *call = &(jinja_call){run, self, .given = given, .variant = builtin->variant};
  if (*builtin->parameters != '*') bind(call, builtin);
  jinja_spend(run, 4);
  jinja_enter(run);
  jinja_value result = builtin->call(call);
  jinja_leave(run);
  return result;
}

const jinja_builtin *jinja_find_filter(jinja_string name) {
  const jinja_builtin *filter = jinja_find_builtin(jinja_scalar_filters, name);
  return filter ? filter : jinja_find_builtin(jinja_sequence_filters, name);
}

jinja_value jinja_filter(jinja_run *run, jinja_string name, jinja_value x,
                         const jinja_arguments *given) {
  const jinja_builtin *filter = jinja_find_filter(name);
  if (!filter) jinja_fail(run, "there is no filter '%.*s'", JINJA_SHOW(name));
  jinja_enter(run);  // `map` comes back here, with large frames between
  x = jinja_invoke(run, filter, x, given);
  jinja_leave(run);
  return x;
}

bool jinja_test(jinja_run *run, jinja_string name, jinja_value x, const jinja_arguments *given) {
  const jinja_builtin *test = jinja_find_builtin(jinja_tests, name);
  if (!test) jinja_fail(run, "there is no test '%.*s'", JINJA_SHOW(name));
  return jinja_truth(jinja_invoke(run, test, x, given));
}

static jinja_value range(const jinja_call *call) {
  jinja_run *run = call->run;
  int64_t start = jinja_as_integer(run, call->at[0]), stop = start;
  int64_t step = jinja_integer_or(run, call->at[2], 1);
  if (call->at[1].kind) {
    stop = jinja_as_integer(run, call->at[1]);
  } else {
    start = 0;
  }
  if (!step) jinja_fail(run, "a range's step is zero");
  jinja_list items = {0};
  for (int64_t i = start; step > 0 ? i < stop : i > stop;) {
    if (items.count == JINJA_MAX_RANGE)
      jinja_fail(run, "a range has over %d items", JINJA_MAX_RANGE);
    jinja_push(run, &items, jinja_integer(i));
    if (__builtin_add_overflow(i, step, &i)) break;
  }
  return jinja_of_list(JINJA_LIST, items);
}

// dict() and namespace(), from a dict or from pairs, and from named arguments.
static jinja_value make_dict(const jinja_call *call) {
  jinja_run *run = call->run;
  jinja_dict *dict = JINJA_NEW(run, jinja_dict);
  for (size_t i = 0; i < call->given->positional.count; i++) {
    jinja_value x = call->given->positional.items[i];
    jinja_list pairs = x.kind == JINJA_DICT ? jinja_entries(run, x.dict) : jinja_iterate(run, x);
    for (size_t j = 0; j < pairs.count; j++) {
      jinja_list pair = jinja_iterate(run, pairs.items[j]);
      if (pair.count != 2) jinja_fail(run, "a dict is made from pairs");
      jinja_put(run, dict, pair.items[0], pair.items[1]);
    }
  }
  const jinja_dict *named = &call->given->named;
  for (size_t i = 0; i < named->count; i++) {
    jinja_put(run, dict, named->entries[i].key, named->entries[i].value);
  }
  return (jinja_value){.kind = call->variant, .dict = dict};
}

static jinja_value raise_exception(const jinja_call *call) {
  jinja_string message = jinja_str(call->run, call->at[0]);
  jinja_fail(call->run, "%.*s", JINJA_SHOW(message));
}

static jinja_value strftime_now(const jinja_call *call) {
  jinja_run *run = call->run;
  jinja_string format = jinja_as_string(run, call->at[0]), result = {0};
  struct tm local;
  tzset();
  if (!localtime_r(&(time_t){run->now}, &local)) jinja_fail(run, "the date is out of range");
  // One directive at a time, so that the text between them keeps its origin.
  size_t copied = 0;
  for (int64_t start; (start = jinja_find(run, format, jinja_literal("%"), copied)) >= 0;) {
    size_t end = start + 1;
    if (end < format.length && memchr("-_0^#", format.bytes[end], 5)) end++;
    if (end == format.length) break;
    int32_t letter = jinja_next(format, &end);
    jinja_append(run, &result, jinja_cut(format, copied, start));
    char text[64] = "000000";  // Python's own %f; and its local time has no zone for %z and %Z
    size_t length = letter == 'f' ? 6 : 0;
    if (letter != 'f' && letter != 'z' && letter != 'Z') {
      length =
          strftime(text, sizeof text, jinja_terminated(run, jinja_cut(format, start, end)), &local);
    }
    jinja_append_bytes(run, &result, text, length, jinja_is_data(format, end - 1));
    jinja_spend(run, 16);
    copied = end;
  }
  jinja_append(run, &result, jinja_cut(format, copied, format.length));
  return jinja_of_string(result);
}

const jinja_builtin jinja_functions[] = {
    {"range", range, "start stop? step?", 0},
    {"dict", make_dict, "*", JINJA_DICT},
    {"namespace", make_dict, "*", JINJA_NAMESPACE},
    {"raise_exception", raise_exception, "message", 0},
    {"strftime_now", strftime_now, "format", 0},
    {0},
};
