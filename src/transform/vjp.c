// Reverse-mode differentiation: a sweep back over the tape, with each primitive's rule.
#include "ops/slice.h"
#include "transform/checkpoint.h"
#include "transform/rules.h"

typedef struct sweep {
  const wf_tape *tape;
  const int64_t *regions;
  wf_array *cotangents, *twins;  // for each place
  wf_dtype *dtypes;              // that each cotangent must have once it is complete
  wf_array *gradients;           // for each input of the node at hand
  bool *wanted;
  bool *varies;       // for each place, whether a gradient can flow from it to an input of the call
  bool *only_sliced;  // and whether its cotangent is so far made of slices' that do not meet
} sweep;

static bool input_varies(const sweep *back, const wf_tape_entry *entry, int input) {
  int place = entry->inputs[input];
  return place >= 0 && back->varies[place] && wf_is_differentiable(entry->node->inputs[input]);
}

// What lies behind stop_gradient or an integer is a constant, whose op needs no gradient rule.
static void find_what_varies(sweep *back) {
  const wf_tape *tape = back->tape;
  for (size_t place = 0; place < tape->count; place++) {
    const wf_tape_entry *entry = &tape->entries[place];
    bool varies = place < tape->input_count || (!entry->node && back->varies[place - 1]);
    bool passes = !varies && entry->node && entry->node->primitive != &wf_stop_gradient_primitive;
    for (int i = 0; passes && i < entry->node->input_count; i++)
      varies |= input_varies(back, entry, i);
    back->varies[place] = varies;
  }
}

// Like any sum, that of 16-bit cotangents is kept in float32 and rounded once.
static wf_status accumulate(sweep *back, int place, wf_array cotangent, bool is_of_slice) {
  if (!cotangent) return WF_OK;
  if (wf_check(cotangent)) return wf_last_status();
  wf_array *total = &back->cotangents[place];
  back->dtypes[place] = cotangent->dtype;
  wf_array joined = *total ? NULL : cotangent;
  if (is_of_slice && back->only_sliced[place]) joined = wf_join_regions(*total, cotangent);
  back->only_sliced[place] = is_of_slice && joined;
  *total = joined ? joined : wf_add(wf_as_wide_float(*total), cotangent);
  return wf_check(*total);
}

// The complete cotangent of a place, or NULL.
static wf_array complete(sweep *back, int place) {
  wf_array *total = &back->cotangents[place];
  if (*total && (*total)->dtype != back->dtypes[place])
    *total = wf_astype(*total, back->dtypes[place]);
  return *total;
}

static wf_status visit(sweep *back, int place) {
  const wf_tape_entry *entry = &back->tape->entries[place];
  wf_array node = entry->node;
  bool reached = false, any_wanted = false;
  for (int i = 0; node && i < wf_result_count(node); i++)
    reached |= back->cotangents[place + i] != NULL;
  for (int i = 0; reached && i < node->input_count; i++) {
    back->wanted[i] = input_varies(back, entry, i);
    any_wanted |= back->wanted[i];
  }
  if (!any_wanted) return WF_OK;
  if (back->regions[place]) node = wf_recompute(back->tape, back->regions, place, back->twins);
  if (wf_failed(node) && node != entry->node) return wf_check(node);

  wf_setting setting = wf_imitate(node, NULL);
  wf_status status = WF_OK;
  for (int i = 0; !status && i < wf_result_count(node); i++) {
    if (complete(back, place + i)) status = wf_check(back->cotangents[place + i]);
  }
  bool is_part = node->primitive == &wf_slice_primitive && node->size < node->inputs[0]->size;
  if (!status) wf_pull_back(node, &back->cotangents[place], back->wanted, back->gradients);
  for (int i = 0; !status && i < node->input_count; i++) {
    if (back->wanted[i]) status = accumulate(back, entry->inputs[i], back->gradients[i], is_part);
  }
  wf_restore(setting);
  return status;
}

static wf_status run_backward(wf_tape *tape, const wf_array *seeds, wf_array *gradients) {
  sweep back = {tape,
                wf_find_regions(tape),
                WF_TAPE_NEW(tape, wf_array, tape->count),
                WF_TAPE_NEW(tape, wf_array, tape->count),
                WF_TAPE_NEW(tape, wf_dtype, tape->count),
                WF_TAPE_NEW(tape, wf_array, tape->most_inputs),
                WF_TAPE_NEW(tape, bool, tape->most_inputs),
                WF_TAPE_NEW(tape, bool, tape->count),
                WF_TAPE_NEW(tape, bool, tape->count)};
  if (!back.regions || !back.cotangents || !back.twins || !back.dtypes || !back.gradients ||
      !back.wanted || !back.varies || !back.only_sliced) {
    return WF_MEMORY_ERROR;
  }
  find_what_varies(&back);
  wf_status status = WF_OK;
  for (size_t i = 0; !status && i < tape->output_count; i++) {
    if (tape->outputs[i] >= 0) status = accumulate(&back, tape->outputs[i], seeds[i], false);
  }
  for (size_t i = tape->count; !status && i-- > tape->input_count;) status = visit(&back, (int)i);
  for (size_t i = 0; !status && i < tape->input_count; i++) gradients[i] = complete(&back, (int)i);
  return status;
}

// The cotangent that goes into an output, or NULL for none.
static wf_array given_seed(wf_array output, size_t index, wf_array seed) {
  if (!seed || wf_failed(seed)) return seed;
  if (output->primitive == &wf_tuple_primitive)
    return wf_error_array(WF_TYPE_ERROR, "[vjp] output %zu is a tuple", index);
  if (!wf_ints_equal(wf_shape(seed), wf_shape(output))) {
    return wf_error_array(WF_VALUE_ERROR, "[vjp] output %zu has shape %s, but its cotangent has %s",
                          index, WF_INTS_TEXT(wf_shape(output)), WF_INTS_TEXT(wf_shape(seed)));
  }
  return wf_is_differentiable(output) ? wf_astype(seed, output->dtype) : NULL;
}

static wf_array unit_seed(wf_array output) {
  if (output->size != 1) {
    return wf_error_array(WF_VALUE_ERROR, "[grad] the function must give one value, not shape %s",
                          WF_INTS_TEXT(wf_shape(output)));
  }
  if (!wf_dtype_is_float(output->dtype)) {
    return wf_error_array(WF_TYPE_ERROR, "[grad] the function must give a float, not %s",
                          wf_dtype_name(output->dtype));
  }
  return wf_reshape(wf_scalar(1, output->dtype), wf_shape(output));
}

wf_status wf_sparse_vjp(const wf_traced_call *call, const wf_array *cotangents,
                        wf_array *gradients) {
  wf_tape tape = {0};
  wf_status status = wf_record(call, wf_tracer, NULL, &tape);
  wf_array *seeds = status ? NULL : WF_TAPE_NEW(&tape, wf_array, call->output_count);
  if (!seeds) status = wf_last_status();
  for (size_t i = 0; seeds && !status && i < call->output_count; i++) {
    wf_array output = call->outputs[i];
    seeds[i] = cotangents ? given_seed(output, i, cotangents[i]) : unit_seed(output);
    if (seeds[i]) status = wf_check(seeds[i]);
  }
  if (!status) status = run_backward(&tape, seeds, gradients);
  wf_tape_free(&tape);
  return status;
}

static wf_status vjp(const wf_traced_call *call, const wf_array *cotangents, wf_array *gradients,
                     wf_status status) {
  wf_scope scope = wf_scope_open();
  if (!status && call->input_count && (!gradients || gradients == call->inputs)) {
    status =
        wf_fail(WF_VALUE_ERROR, "[vjp] the list of gradients is NULL, or is the list of inputs");
  }
  if (!status) status = wf_sparse_vjp(call, cotangents, gradients);
  for (size_t i = 0; !status && i < call->input_count; i++) {
    if (!gradients[i]) gradients[i] = wf_zeros_like(call->inputs[i]);
  }
  return wf_close_with_both(&scope, status, call, gradients, call->input_count);
}

wf_status wf_vjp(wf_function function, void *context, const wf_array *inputs, size_t input_count,
                 const wf_array *cotangents, wf_array *outputs, size_t output_count,
                 wf_array *gradients) {
  wf_traced_call call = {function, context, inputs, input_count, outputs, output_count};
  return vjp(&call, cotangents, gradients,
             wf_first_failure(cotangents, output_count) ? wf_last_status() : WF_OK);
}

typedef struct scalar_call {
  wf_scalar_function function;
  void *context;
} scalar_call;

static void call_scalar(const wf_array *inputs, wf_array *outputs, void *context) {
  const scalar_call *call = context;
  outputs[0] = call->function(inputs, call->context);
}

wf_array wf_value_and_grad(wf_scalar_function function, void *context, const wf_array *inputs,
                           size_t input_count, wf_array *gradients) {
  wf_array value = NULL;
  scalar_call scalar = {function, context};
  wf_traced_call call = {function ? call_scalar : NULL, &scalar, inputs, input_count, &value, 1};
  vjp(&call, NULL, gradients, WF_OK);
  return value;
}
