// Arithmetic, comparison and indexing, by Python's rules.
#include "chat/jinja/operators.h"

#include <math.h>

#include "base/util.h"
#include "chat/jinja/builtins.h"
#include "chat/jinja/evaluate.h"
#include "chat/jinja/print.h"

static bool power_overflows(int64_t base, int64_t exponent, int64_t *result) {
  for (*result = 1; exponent; exponent /= 2) {
    if (exponent % 2 && __builtin_mul_overflow(*result, base, result)) return true;
    if (exponent > 1 && __builtin_mul_overflow(base, base, &base)) return true;
  }
  return false;
}

static int64_t on_integers(jinja_run *run, jinja_operator operation, int64_t a, int64_t b) {
  int64_t result;
  bool overflows = false;
  switch (operation) {
  case JINJA_ADD: overflows = __builtin_add_overflow(a, b, &result); break;
  case JINJA_SUBTRACT: overflows = __builtin_sub_overflow(a, b, &result); break;
  case JINJA_MULTIPLY: overflows = __builtin_mul_overflow(a, b, &result); break;
  case JINJA_POWER: overflows = power_overflows(a, b, &result); break;
  default: {
    if (b == -1) return operation == JINJA_MODULO ? 0 : on_integers(run, JINJA_SUBTRACT, 0, a);
    bool rounded_up = a % b != 0 && (a < 0) != (b < 0);
    result = operation == JINJA_MODULO ? a % b + (rounded_up ? b : 0) : a / b - rounded_up;
  }
  }
  if (overflows) jinja_fail(run, "an integer does not fit in 64 bits");
  return result;
}

static double on_reals(jinja_operator operation, double a, double b) {
  switch (operation) {
  case JINJA_ADD: return a + b;
  case JINJA_SUBTRACT: return a - b;
  case JINJA_MULTIPLY: return a * b;
  case JINJA_DIVIDE: return a / b;
  case JINJA_POWER: return pow(a, b);
  default: {
    double rest = fmod(a, b);
    bool rounded_up = rest != 0 && (rest < 0) != (b < 0);
    if (operation == JINJA_MODULO) return rounded_up ? rest + b : copysign(rest, b);
    return copysign(round((a - rest) / b) - rounded_up, a / b);
  }
  }
}

static jinja_value on_numbers(jinja_run *run, jinja_operator operation, jinja_value a,
                              jinja_value b) {
  double x = jinja_as_real(run, a), y = jinja_as_real(run, b);
  bool divides = operation >= JINJA_DIVIDE && operation <= JINJA_MODULO;
  bool inverts = operation == JINJA_POWER && y < 0;
  if ((divides && y == 0) || (inverts && x == 0)) jinja_fail(run, "division by zero");
  if (jinja_is_integer(a) && jinja_is_integer(b) && operation != JINJA_DIVIDE && !inverts) {
    return jinja_integer(on_integers(run, operation, a.integer, b.integer));
  }
  return jinja_float(on_reals(operation, x, y));
}

jinja_value jinja_negate(jinja_run *run, jinja_value x) {
  if (x.kind == JINJA_FLOAT) return jinja_float(-x.real);
  return on_numbers(run, JINJA_SUBTRACT, jinja_integer(0), x);
}

static void extend(jinja_run *run, jinja_list *list, jinja_list more) {
  for (size_t i = 0; i < more.count; i++) jinja_push(run, list, more.items[i]);
}

static jinja_value add(jinja_run *run, jinja_value a, jinja_value b) {
  if (a.kind == JINJA_STRING) {
    if (b.kind != JINJA_STRING) jinja_fail_type(run, b, "a string to add to a string");
    if (a.is_markup || b.is_markup) a = jinja_escape(run, a), b = jinja_escape(run, b);
    jinja_append(run, &a.string, b.string);
    return a;
  }
  if (!jinja_is_list(a)) return on_numbers(run, JINJA_ADD, a, b);
  if (b.kind != a.kind) jinja_fail_type(run, b, jinja_type_name(a));
  extend(run, &a.list, b.list);
  return a;
}

static jinja_value multiply(jinja_run *run, jinja_value a, jinja_value b) {
  if (jinja_is_number(a) && !jinja_is_number(b)) return multiply(run, b, a);
  if (a.kind != JINJA_STRING && !jinja_is_list(a)) return on_numbers(run, JINJA_MULTIPLY, a, b);
  int64_t times = jinja_as_integer(run, b);
  jinja_value result = {.kind = a.kind, .is_markup = a.is_markup, .list = {0}};
  if (a.kind == JINJA_STRING) {
    jinja_append_repeated(run, &result.string, a.string, times);
  } else {
    for (int64_t i = 0; a.list.count && i < times; i++) extend(run, &result.list, a.list);
  }
  return result;
}

static bool contains(jinja_run *run, jinja_value whole, jinja_value part) {
  if (whole.kind == JINJA_DICT) return jinja_get(run, whole.dict, part);
  if (whole.kind == JINJA_STRING) {
    return jinja_find(run, whole.string, jinja_as_string(run, part), 0) >= 0;
  }
  jinja_list items = jinja_iterate(run, whole);
  for (size_t i = 0; i < items.count; i++) {
    if (jinja_equal(run, items.items[i], part)) return true;
  }
  return false;
}

jinja_value jinja_operate(jinja_run *run, jinja_operator operation, jinja_value a, jinja_value b) {
  switch (operation) {
  case JINJA_ADD: return add(run, a, b);
  case JINJA_MULTIPLY: return multiply(run, a, b);
  case JINJA_CONCATENATE:
    return add(run, jinja_of_string(jinja_str(run, a)), jinja_of_string(jinja_str(run, b)));
  case JINJA_EQUAL: return jinja_bool(jinja_equal(run, a, b));
  case JINJA_NOT_EQUAL: return jinja_bool(!jinja_equal(run, a, b));
  case JINJA_LESS: return jinja_bool(jinja_order(run, a, b) < 0);
  case JINJA_LESS_EQUAL: return jinja_bool(jinja_order(run, a, b) <= 0);
  case JINJA_GREATER: return jinja_bool(jinja_order(run, a, b) > 0);
  case JINJA_GREATER_EQUAL: return jinja_bool(jinja_order(run, a, b) >= 0);
  case JINJA_IN: return jinja_bool(contains(run, b, a));
  case JINJA_NOT_IN: return jinja_bool(!contains(run, b, a));
  default:
    if (operation != JINJA_MODULO || a.kind != JINJA_STRING)
      return on_numbers(run, operation, a, b);
    return jinja_of_string(jinja_percent(run, a.string, b));
  }
}

int64_t jinja_length(jinja_run *run, jinja_value x) {
  if (x.kind == JINJA_STRING) return (int64_t)jinja_count_characters(run, x.string);
  if (x.kind == JINJA_DICT) return (int64_t)x.dict->count;
  if (x.kind == JINJA_UNDEFINED) return 0;
  if (!jinja_is_list(x)) jinja_fail_type(run, x, "something with a length");
  return (int64_t)x.list.count;
}

// Items or characters from `start` up to `stop`, which are in range.
static jinja_value part_of(jinja_run *run, jinja_value x, int64_t start, int64_t stop) {
  if (x.kind == JINJA_STRING) {
    x.string = jinja_cut(x.string, jinja_offset_of(run, x.string, start),
                         jinja_offset_of(run, x.string, stop));
    return x;
  }
  if (start >= stop) return jinja_of_list(x.kind, (jinja_list){0});
  return jinja_of_list(x.kind, (jinja_list){x.list.items + start, stop - start, x.list.buffer});
}

// Absent if there is no such item.
static jinja_value find_item(jinja_run *run, jinja_value x, jinja_value key) {
  if (x.kind == JINJA_UNDEFINED) jinja_fail_type(run, x, "a value");
  if (x.kind == JINJA_DICT || x.kind == JINJA_NAMESPACE) {
    bool is_key = key.kind != JINJA_LIST && key.kind != JINJA_DICT;
    const jinja_value *found = is_key ? jinja_get(run, x.dict, key) : NULL;
    if (found) return *found;
  } else if (x.kind == JINJA_LOOP && key.kind == JINJA_STRING) {
    return jinja_loop_attribute(run, x.loop, key.string);
  } else if (jinja_is_integer(key) && (jinja_is_list(x) || x.kind == JINJA_STRING)) {
    int64_t length = jinja_length(run, x), index = key.integer + (key.integer < 0 ? length : 0);
    if (index >= 0 && index < length) {
      return jinja_is_list(x) ? x.list.items[index] : part_of(run, x, index, index + 1);
    }
  }
  return (jinja_value){0};
}

jinja_value jinja_item(jinja_run *run, jinja_value x, jinja_value key) {
  jinja_value found = find_item(run, x, key);
  if (!found.kind && key.kind == JINJA_STRING) found = jinja_method(run, x, key.string);
  if (found.kind) return found;
  return jinja_undefined(key.kind == JINJA_STRING ? key.string : jinja_literal("an item"));
}

jinja_value jinja_attribute(jinja_run *run, jinja_value x, jinja_string name) {
  jinja_value found = jinja_method(run, x, name);
  if (!found.kind) found = find_item(run, x, jinja_of_string(name));
  return found.kind ? found : jinja_undefined(name);
}

static int64_t slice_bound(jinja_run *run, jinja_value given, int64_t otherwise, int64_t length,
                           bool backwards) {
  if (!jinja_is_given(given)) return otherwise;
  int64_t bound = jinja_as_integer(run, given);
  return wf_min64(wf_max64(bound < 0 ? bound + length : bound, -backwards), length - backwards);
}

jinja_value jinja_slice(jinja_run *run, jinja_value x, jinja_value start, jinja_value stop,
                        jinja_value step) {
  if (!jinja_is_list(x) && x.kind != JINJA_STRING) jinja_fail_type(run, x, "a list or a string");
  int64_t length = jinja_length(run, x), stride = jinja_integer_or(run, step, 1);
  if (!stride) jinja_fail(run, "a slice's step is zero");
  bool backwards = stride < 0;
  int64_t from = slice_bound(run, start, backwards ? length - 1 : 0, length, backwards);
  int64_t to = slice_bound(run, stop, backwards ? -1 : length, length, backwards);
  if (stride == 1) return part_of(run, x, from, to);

  stride = wf_min64(stride, length + 1);
  jinja_list items = jinja_iterate(run, x);
  jinja_value result = {.kind = x.kind, .list = {0}};
  for (int64_t i = from; backwards ? i > to : i < to; i += stride) {
    if (x.kind == JINJA_STRING) {
      jinja_append(run, &result.string, items.items[i].string);
    } else {
      jinja_push(run, &result.list, items.items[i]);
    }
  }
  return result;
}
