// Checking a recipe from a file, by working out the type of each place without building anything.
#include <stdlib.h>

#include "core/error.h"
#include "core/outputs.h"
#include "core/scalar.h"
#include "ops/ops.h"
#include "transform/recipe.h"

extern const wf_primitive wf_arange_primitive;

// What is known of the values at a place.
typedef struct knowledge {
  int64_t limit;      // if not 0, they lie in [0, limit)
  int64_t magnitude;  // if not 0, they are one constant, of this magnitude
} knowledge;

static bool infer_constant(const wf_call *call, wf_type *type) {
  const wf_recipe_constant *constant = call->attributes;
  if (!wf_call_has(call, 0, sizeof *constant)) return false;
  type->dtype = (wf_dtype)constant->dtype;
  size_t width = type->dtype == WF_BOOL ? 1 : 8 * wf_dtype_size(type->dtype);
  return constant->is_whole || width == 64 || (uint64_t)constant->value >> width == 0;
}

// Fills `types`, which has room for any pack and starts as zeros.
static bool infer(const wf_recipe_step *step, const wf_call *call, wf_type *types) {
  const wf_primitive *primitive = step->primitive;
  if (primitive == &wf_constant_primitive) return infer_constant(call, types);
  if (primitive == &wf_captured_primitive || primitive == &wf_key_primitive) {
    *types = step->array ? wf_type_of(step->array) : (wf_type){WF_UINT32, 1, {2}};
    return wf_call_has(call, 0, 0);
  }
  return (!primitive->check || primitive->check(call)) && !primitive->infer(call, types);
}

static bool has_valid_results(const wf_recipe_step *step, const wf_type *types) {
  int count = wf_step_result_count(step);
  for (int i = 0; i < count; i++) {
    if (wf_make_type("load", types[i].dtype, wf_type_shape(&types[i]), &(wf_type){0})) return false;
  }
  return types[count].dtype == WF_NO_DTYPE;
}

static knowledge learn(const wf_recipe_step *step, const wf_type *type, const knowledge *known) {
  const wf_primitive *primitive = step->primitive;
  if (type->dtype != WF_INT64) return (knowledge){0};
  if (primitive == &wf_constant_primitive) {
    int64_t value = ((const wf_recipe_constant *)step->attributes)->value;
    return (knowledge){0, value == INT64_MIN ? 0 : llabs(value)};
  }
  if (primitive == &wf_arange_primitive) return (knowledge){type->shape[0], 0};
  if (primitive->role == WF_ROLE_VIEW && !primitive->overlay) return known[step->inputs[0]];
  bool checks = primitive->role == WF_ROLE_MAP &&
                ((const wf_map_attributes *)step->attributes)->op == WF_OP_CHECK_INDEX;
  return (knowledge){checks ? known[step->inputs[1]].magnitude : 0, 0};
}

static void mark_unchecked(wf_recipe_step *step, const wf_call *call, const knowledge *known) {
  step->unchecked = 0;
  for (int i = 0; step->primitive->index_limit && i < step->input_count; i++) {
    int64_t limit = step->primitive->index_limit(call, i), proven = known[step->inputs[i]].limit;
    if (limit >= 0 && (!proven || proven > limit)) step->unchecked |= 1U << i;
  }
}

static wf_status verify(wf_recipe *recipe, wf_array *symbols, knowledge *known) {
  wf_array *operands = symbols + recipe->place_count;
  size_t place = 0;
  for (; place < recipe->input_count; place++) {
    int64_t size = 0;
    if (wf_checked_size("load", &recipe->input_types[place], &size))
      return wf_fail(WF_IO_ERROR, "input %zu is too large", place);
    symbols[place] = wf_recipe_symbol(&recipe->input_types[place]);
    if (wf_check(symbols[place])) return wf_last_status();
  }
  for (size_t i = 0; i < recipe->step_count; i++) {
    wf_recipe_step *step = &recipe->steps[i];
    for (int j = 0; j < step->input_count; j++) operands[j] = symbols[step->inputs[j]];
    wf_call call = {step->attributes, operands, step->input_count, step->output_count,
                    step->attribute_size};
    wf_type types[WF_MAX_OUTPUTS + 1] = {0};
    if (!infer(step, &call, types) || !has_valid_results(step, types)) {
      return wf_fail(WF_IO_ERROR, "step %zu, %s, does not fit its attributes or its inputs", i,
                     step->primitive->name);
    }
    mark_unchecked(step, &call, known);
    known[place] = learn(step, types, known);
    for (int j = 0; j < wf_step_result_count(step); j++) {
      symbols[place] = wf_recipe_symbol(&types[j]);
      if (wf_check(symbols[place++])) return wf_last_status();
    }
  }
  return WF_OK;
}

wf_status wf_verify_recipe(wf_recipe *recipe) {
  WF_SCOPE;
  wf_array *symbols =
      calloc(recipe->place_count + (size_t)recipe->most_inputs + 1, sizeof(wf_array));
  knowledge *known = calloc(recipe->place_count + 1, sizeof *known);
  wf_status status = symbols && known ? verify(recipe, symbols, known) : wf_out_of_memory();
  free(symbols);
  free(known);
  return status;
}
