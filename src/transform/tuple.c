// Tuples: one output of a function that stands for any number of arrays.
#include <weft/transform.h>

#include "transform/tape.h"

const wf_primitive wf_tuple_primitive = {.name = "tuple", .role = WF_ROLE_SYMBOL};

wf_array wf_tuple(const wf_array *items, size_t count) {
  if (count > INT32_MAX)
    return wf_error_array(WF_VALUE_ERROR, "[tuple] %zu items are too many", count);
  wf_array failure = wf_first_failure(items, count);
  if (failure) return failure;
  for (size_t i = 0; i < count; i++) {
    if (items[i]->primitive == &wf_tuple_primitive)
      return wf_error_array(WF_TYPE_ERROR, "[tuple] item %zu is a tuple", i);
  }
  wf_array tuple =
      wf_new_node(&wf_tuple_primitive, &(wf_type){.dtype = WF_UINT8}, NULL, 0, items, (int)count);
  return tuple ? wf_autorelease(tuple) : wf_last_error_array();
}

const wf_array *wf_tuple_items(wf_array tuple, size_t *count) {
  if (count) *count = 0;
  if (wf_check(tuple)) return NULL;
  if (tuple->primitive != &wf_tuple_primitive) {
    wf_fail(WF_TYPE_ERROR, "[tuple_items] the array is no tuple");
    return NULL;
  }
  if (count) *count = (size_t)tuple->input_count;
  return tuple->inputs;
}
