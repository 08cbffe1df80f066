// Reads the subscripts of an Einstein summation into labels.
#include <string.h>

#include "ops/contraction.h"

// The subscripts of one array.
typedef struct term {
  wf_labels letters;
  int ellipsis;  // how many letters come before it, or -1 if there is none
} term;

static bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

// Reads up to a comma, an arrow or the end, and leaves `*cursor` there.
static wf_status read_term(const char *subscripts, const char **cursor, term *read) {
  *read = (term){.ellipsis = -1};
  const char *at = *cursor;
  for (; *at && *at != ',' && strncmp(at, "->", 2) != 0; at++) {
    if (is_letter(*at)) {
      if (read->letters.count == WF_MAX_NDIM) {
        return wf_fail(WF_VALUE_ERROR, "[einsum] \"%s\" gives an array more than %d axes",
                       subscripts, WF_MAX_NDIM);
      }
      wf_push_label(&read->letters, *at);
    } else if (strncmp(at, "...", 3) == 0 && read->ellipsis < 0) {
      read->ellipsis = read->letters.count;
      at += 2;
    } else if (*at != ' ') {
      return wf_fail(WF_VALUE_ERROR, "[einsum] cannot read \"%s\" from \"%s\" on", subscripts, at);
    }
  }
  *cursor = at;
  return WF_OK;
}

// The axes of an ellipsis are numbered from its end, so that they line up as in broadcasting.
static wf_labels expand(const term *read, int ellipsis_axes) {
  wf_labels labels = {0};
  for (int i = 0; i <= read->letters.count; i++) {
    for (int back = ellipsis_axes; i == read->ellipsis && back > 0; back--)
      wf_push_label(&labels, back - 1);
    if (i < read->letters.count) wf_push_label(&labels, read->letters.at[i]);
  }
  return labels;
}

typedef struct equation {
  const char *subscripts, *cursor;
  int occurrences[WF_LABEL_COUNT];
  int ellipsis_axes;  // the most that an operand has
} equation;

static wf_status read_operand(equation *state, int index, wf_factor *factor) {
  term read;
  if (read_term(state->subscripts, &state->cursor, &read)) return WF_VALUE_ERROR;
  int unnamed = factor->array->ndim - read.letters.count;
  if (unnamed < 0 || (unnamed > 0 && read.ellipsis < 0)) {
    return wf_fail(
        WF_VALUE_ERROR, "[einsum] \"%s\" names %d axes of operand %d, which has shape %s",
        state->subscripts, read.letters.count, index, WF_INTS_TEXT(wf_shape(factor->array)));
  }
  factor->labels = expand(&read, unnamed);
  for (int i = 0; i < read.letters.count; i++) state->occurrences[read.letters.at[i]]++;
  if (unnamed > state->ellipsis_axes) state->ellipsis_axes = unnamed;
  return WF_OK;
}

static wf_labels implicit_result(const equation *state) {
  wf_labels result = expand(&(term){.ellipsis = 0}, state->ellipsis_axes);
  // One label too many is enough to have it refused.
  for (int label = 'A'; label <= 'z' && result.count <= WF_MAX_NDIM; label++) {
    if (state->occurrences[label] == 1) wf_push_label(&result, label);
  }
  return result;
}

static wf_status read_result(equation *state, wf_labels *result) {
  const char *subscripts = state->subscripts;
  term read;
  state->cursor += strlen("->");
  if (read_term(subscripts, &state->cursor, &read)) return WF_VALUE_ERROR;
  if (*state->cursor) {
    return wf_fail(WF_VALUE_ERROR, "[einsum] \"%s\" has more than one result", subscripts);
  }
  if (state->ellipsis_axes && read.ellipsis < 0) {
    return wf_fail(WF_VALUE_ERROR, "[einsum] the result of \"%s\" lacks the \"...\"", subscripts);
  }
  for (int i = 0; i < read.letters.count; i++) {
    int letter = read.letters.at[i];
    bool is_repeated = wf_find_label(&read.letters, letter) != i;
    if (state->occurrences[letter] && !is_repeated) continue;
    return wf_fail(WF_VALUE_ERROR, "[einsum] the result of \"%s\" has '%c'%s", subscripts, letter,
                   is_repeated ? " twice" : ", which no operand has");
  }
  *result = expand(&read, state->ellipsis_axes);
  return WF_OK;
}

static wf_array einsum(const char *subscripts, const wf_array *operands, size_t count,
                       int (*pairs)[2]) {
  if (!subscripts) return wf_error_array(WF_VALUE_ERROR, "[einsum] the subscripts are NULL");
  if (!operands || count == 0 || count > WF_MAX_FACTORS) {
    return wf_error_array(WF_VALUE_ERROR, "[einsum] takes 1 to %d operands, not %zu",
                          WF_MAX_FACTORS, operands ? count : 0);
  }
  wf_array failure = wf_first_failure(operands, count);
  if (failure) return failure;
  equation state = {.subscripts = subscripts, .cursor = subscripts};
  wf_factor factors[WF_MAX_FACTORS];
  for (size_t i = 0; i < count; i++) {
    factors[i].array = operands[i];
    if (read_operand(&state, (int)i, &factors[i])) return wf_last_error_array();
    bool has_more = *state.cursor == ',';
    if (has_more != (i + 1 < count)) {
      return wf_error_array(WF_VALUE_ERROR, "[einsum] \"%s\" needs %s operands than the %zu given",
                            subscripts, has_more ? "more" : "fewer", count);
    }
    state.cursor += has_more;
  }
  wf_labels result = implicit_result(&state);
  if (*state.cursor && read_result(&state, &result)) return wf_last_error_array();
  return wf_contract("einsum", factors, (int)count, &result, pairs);
}

wf_array wf_einsum(const char *subscripts, const wf_array *operands, size_t count) {
  return einsum(subscripts, operands, count, NULL);
}

wf_status wf_einsum_order(const char *subscripts, const wf_array *operands, size_t count,
                          int (*pairs)[2]) {
  WF_SCOPE;
  return wf_check(einsum(subscripts, operands, count, pairs));
}
