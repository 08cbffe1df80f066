// The tests that follow `is`.
#include "chat/jinja/builtins.h"
#include "chat/jinja/print.h"

// The variant is a set of kinds.
static jinja_value is_of_kind(const jinja_call *call) {
  return jinja_bool(call->variant >> call->self.kind & 1);
}

static jinja_value is_bool(const jinja_call *call) {
  return jinja_bool(call->self.kind == JINJA_BOOL && call->self.integer == call->variant);
}

static jinja_value compares(const jinja_call *call) {
  return jinja_operate(call->run, call->variant, call->self, call->at[0]);
}

// The variant is the remainder, of a division by 2 unless there is an argument.
static jinja_value leaves(const jinja_call *call) {
  jinja_value divisor = call->at[0].kind ? call->at[0] : jinja_integer(2);
  jinja_value rest = jinja_operate(call->run, JINJA_MODULO, call->self, divisor);
  return jinja_bool(jinja_equal(call->run, rest, jinja_integer(call->variant)));
}

static jinja_value has_case(const jinja_call *call) {
  return jinja_bool(jinja_has_case(call->run, jinja_str(call->run, call->self), call->variant));
}

static jinja_value is_same(const jinja_call *call) {
  jinja_value a = call->self, b = call->at[0];
  if (a.kind != b.kind || a.kind == JINJA_UNDEFINED) return jinja_bool(false);
  if (a.kind == JINJA_DICT) return jinja_bool(a.dict == b.dict);
  return jinja_bool(jinja_equal(call->run, a, b) &&
                    (!jinja_is_list(a) || a.list.items == b.list.items));
}

static jinja_value is_escaped(const jinja_call *call) { return jinja_bool(call->self.is_markup); }

static jinja_value names_filter(const jinja_call *call) {
  return jinja_bool(jinja_find_filter(jinja_str(call->run, call->self)));
}

static jinja_value names_test(const jinja_call *call) {
  return jinja_bool(jinja_find_builtin(jinja_tests, jinja_str(call->run, call->self)));
}

#define KIND(name) (1 << JINJA_##name)

// An undefined value has the methods of a sequence and of a function, so Jinja counts it as both.
enum { SEQUENCES = KIND(UNDEFINED) | KIND(STRING) | KIND(LIST) | KIND(TUPLE) | KIND(DICT) };

const jinja_builtin jinja_tests[] = {
    {"defined", is_of_kind, "", ~KIND(UNDEFINED)},
    {"undefined", is_of_kind, "", KIND(UNDEFINED)},
    {"none", is_of_kind, "", KIND(NONE)},
    {"boolean", is_of_kind, "", KIND(BOOL)},
    {"integer", is_of_kind, "", KIND(INTEGER)},
    {"float", is_of_kind, "", KIND(FLOAT)},
    {"number", is_of_kind, "", KIND(BOOL) | KIND(INTEGER) | KIND(FLOAT)},
    {"string", is_of_kind, "", KIND(STRING)},
    {"mapping", is_of_kind, "", KIND(DICT)},
    {"sequence", is_of_kind, "", SEQUENCES},
    {"iterable", is_of_kind, "", SEQUENCES | KIND(GENERATOR) | KIND(LOOP)},
    {"callable", is_of_kind, "", KIND(UNDEFINED) | KIND(LOOP) | KIND(MACRO) | KIND(BUILTIN)},
    {"true", is_bool, "", true},
    {"false", is_bool, "", false},
    {"even", leaves, "", 0},
    {"odd", leaves, "", 1},
    {"divisibleby", leaves, "num", 0},
    {"lower", has_case, "", JINJA_LOWER},
    {"upper", has_case, "", JINJA_UPPER},
    {"sameas", is_same, "other", 0},
    {"escaped", is_escaped, "", 0},
    {"filter", names_filter, "", 0},
    {"test", names_test, "", 0},
    {"in", compares, "seq", JINJA_IN},
    {"==", compares, "other", JINJA_EQUAL},
    {"eq", compares, "other", JINJA_EQUAL},
    {"equalto", compares, "other", JINJA_EQUAL},
    {"!=", compares, "other", JINJA_NOT_EQUAL},
    {"ne", compares, "other", JINJA_NOT_EQUAL},
    {"<", compares, "other", JINJA_LESS},
    {"lt", compares, "other", JINJA_LESS},
    {"lessthan", compares, "other", JINJA_LESS},
    {"<=", compares, "other", JINJA_LESS_EQUAL},
    {"le", compares, "other", JINJA_LESS_EQUAL},
    {">", compares, "other", JINJA_GREATER},
    {"gt", compares, "other", JINJA_GREATER},
    {"greaterthan", compares, "other", JINJA_GREATER},
    {">=", compares, "other", JINJA_GREATER_EQUAL},
    {"ge", compares, "other", JINJA_GREATER_EQUAL},
    {0},
};
