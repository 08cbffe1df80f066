// Building a graph again with arrays in place of its symbols.
#include <weft/transform.h>

#include "ops/ops.h"
#include "transform/rules.h"

static wf_status check_inputs(const wf_array *stand_ins, const wf_array *inputs, size_t count) {
  if (wf_first_failure(stand_ins, count) || wf_first_failure(inputs, count))
    return wf_last_status();
  for (size_t i = 0; i < count; i++) {
    wf_array old = stand_ins[i], new = inputs[i];
    if (old->primitive->role != WF_ROLE_SYMBOL || old->input_count) {
      return wf_fail(WF_VALUE_ERROR, "[rebuild] stand-in %zu is no mapped input of vmap", i);
    }
    if (old->dtype == new->dtype && wf_ints_equal(wf_shape(old), wf_shape(new))) continue;
    return wf_fail(WF_VALUE_ERROR, "[rebuild] input %zu is %s %s, but its stand-in is %s %s", i,
                   wf_dtype_name(new->dtype), WF_INTS_TEXT(wf_shape(new)),
                   wf_dtype_name(old->dtype), WF_INTS_TEXT(wf_shape(old)));
  }
  return WF_OK;
}

// `call` has the stand-ins and the arrays to build again.
static wf_status rebuild(wf_tape *tape, const wf_traced_call *call, const wf_array *inputs,
                         wf_array *results) {
  wf_array *values = WF_TAPE_NEW(tape, wf_array, tape->count + (size_t)tape->most_inputs);
  if (!values) return WF_MEMORY_ERROR;
  wf_array *operands = values + tape->count;
  for (size_t i = 0; i < tape->input_count; i++) values[i] = wf_unchanged(inputs[i]);
  wf_region_map regions = {0};
  for (size_t place = tape->input_count; place < tape->count; place++) {
    const wf_tape_entry *entry = &tape->entries[place];
    if (!entry->node) continue;
    for (int i = 0; i < entry->node->input_count; i++)
      operands[i] = entry->inputs[i] < 0 ? entry->node->inputs[i] : values[entry->inputs[i]];
    wf_setting setting = wf_imitate(entry->node, &regions);
    wf_reapply(entry->node, operands, &values[place]);
    wf_restore(setting);
  }
  for (size_t i = 0; i < tape->output_count; i++)
    results[i] = tape->outputs[i] < 0 ? call->outputs[i] : values[tape->outputs[i]];
  return WF_OK;
}

wf_status wf_rebuild(const wf_array *stand_ins, const wf_array *inputs, size_t input_count,
                     const wf_array *arrays, wf_array *results, size_t count) {
  if (count && !results) return wf_fail(WF_VALUE_ERROR, "[rebuild] the list of results is NULL");
  wf_traced_call call = {NULL, NULL, stand_ins, input_count, (wf_array *)arrays, count};
  wf_tape tape = {0};
  wf_scope scope = wf_scope_open();
  wf_status status = wf_first_failure(arrays, count) ? wf_last_status()
                                                     : check_inputs(stand_ins, inputs, input_count);
  if (!status) status = wf_record_past(&call, &tape);
  if (!status) status = rebuild(&tape, &call, inputs, results);
  wf_tape_free(&tape);
  return wf_close_with(&scope, status, results, count);
}
