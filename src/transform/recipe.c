// Keeping, matching and replaying recipes.
#include "transform/recipe.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "core/error.h"
#include "core/scalar.h"
#include "core/trace.h"
#include "ops/index.h"
#include "ops/random.h"
#include "transform/rules.h"

const wf_primitive wf_captured_primitive = {.name = "array", .role = WF_ROLE_DATA};
const wf_primitive wf_key_primitive = {.name = "implicit_key", .role = WF_ROLE_SYMBOL};

static wf_array refuse_gradient(wf_array node, wf_array cotangent, int input) {
  (void)node, (void)cotangent, (void)input;
  return wf_error_array(WF_UNSUPPORTED_ERROR,
                        "[custom_call] a loaded function has lost its custom rules, so it has no "
                        "derivative through them");
}

const wf_primitive wf_lost_rules_primitive = {.name = "lost_rules",
                                              .role = WF_ROLE_VIEW,
                                              .batches = true,
                                              .check = wf_check_unary,
                                              .infer = wf_infer_first_type,
                                              .index_map = wf_same_places,
                                              .vjp = refuse_gradient};

const char *wf_op_name(const wf_primitive *primitive, const void *attributes) {
  if (primitive->role != WF_ROLE_MAP) return primitive->name;
  return wf_scalar_ops[((const wf_map_attributes *)attributes)->op].name;
}

wf_recipe *wf_recipe_new(void) {
  wf_recipe *recipe = calloc(1, sizeof *recipe);
  if (!recipe) wf_out_of_memory();
  return wf_recipe_retain(recipe);
}

void *wf_recipe_copy(wf_recipe *recipe, const void *bytes, size_t size) {
  void *copy = wf_arena_alloc(&recipe->memory, size);
  if (!copy) wf_out_of_memory();
  return copy && bytes ? memcpy(copy, bytes, size) : copy;
}

wf_recipe *wf_recipe_retain(wf_recipe *recipe) {
  if (recipe) recipe->references++;
  return recipe;
}

void wf_recipe_release(wf_recipe *recipe) {
  while (recipe && --recipe->references == 0) {
    wf_recipe *source = recipe->source;
    for (size_t i = 0; !source && i < recipe->step_count; i++) wf_release(recipe->steps[i].array);
    wf_arena_free(&recipe->memory);
    free(recipe);
    recipe = source;
  }
}

void wf_recipe_take_step(wf_recipe *recipe) {
  const wf_recipe_step *step = &recipe->steps[recipe->step_count++];
  wf_retain(step->array);
  recipe->place_count += (size_t)wf_step_result_count(step);
  if (step->input_count > recipe->most_inputs) recipe->most_inputs = step->input_count;
}

wf_status wf_recipe_describe(wf_recipe *recipe) {
  wf_text text = {0};
  if (!recipe->input_count) wf_text_printf(&text, "no inputs");
  for (size_t i = 0; i < recipe->input_count; i++) {
    const wf_type *type = &recipe->input_types[i];
    const char *name = recipe->names[i];
    wf_text_printf(&text, "%s%s%s%s (", i ? ", " : "", name, *name ? ": " : "",
                   wf_dtype_name(type->dtype));
    for (int axis = 0; axis < type->ndim; axis++) {
      int64_t length = type->shape[axis];
      if (axis) wf_text_printf(&text, ",");
      if (length < 0) wf_text_printf(&text, "%c", 'a' + (int)(-1 - length));
      if (length >= 0) wf_text_printf(&text, "%" PRId64, length);
    }
    wf_text_printf(&text, ")");
  }
  for (int v = 0; v < recipe->variable_count; v++) {
    wf_text_printf(&text, "%s %" PRId64 " <= %c <= %" PRId64, v ? "," : " for",
                   recipe->variables[v].least, 'a' + v, recipe->variables[v].most);
  }
  if (!text.failed) recipe->text = wf_recipe_copy(recipe, text.data, text.length + 1);
  wf_text_free(&text);
  return recipe->text ? WF_OK : wf_out_of_memory();
}

static bool takes_input(const wf_recipe *recipe, const wf_type *type, wf_array input,
                        int64_t *lengths) {
  if (input->dtype != type->dtype || input->ndim != type->ndim) return false;
  for (int axis = 0; axis < type->ndim; axis++) {
    int64_t wanted = type->shape[axis], length = input->shape[axis];
    if (wanted < 0) {
      int64_t v = -1 - wanted;
      if (length < recipe->variables[v].least || length > recipe->variables[v].most) return false;
      if (!lengths[v]) lengths[v] = length;
      wanted = lengths[v];
    }
    if (length != wanted) return false;
  }
  return true;
}

bool wf_recipe_takes(const wf_recipe *recipe, const wf_array *inputs, size_t count,
                     const char *const *names, int64_t *lengths) {
  memset(lengths, 0, WF_MAX_VARIABLES * sizeof *lengths);
  bool takes = count == recipe->input_count;
  for (size_t i = 0; takes && i < count; i++) {
    takes = takes_input(recipe, &recipe->input_types[i], inputs[i], lengths) &&
            (!names || strcmp(names[i] ? names[i] : "", recipe->names[i]) == 0);
  }
  return takes;
}

void wf_bind_lengths(const wf_type *types, size_t count, const int64_t *lengths, wf_type *bound) {
  for (size_t i = 0; i < count; i++) {
    bound[i] = types[i];
    for (int axis = 0; axis < types[i].ndim; axis++) {
      if (types[i].shape[axis] < 0) bound[i].shape[axis] = lengths[-1 - types[i].shape[axis]];
    }
  }
}

static uint64_t formula_value(const wf_recipe *recipe, const wf_formula *formula,
                              const int64_t *lengths) {
  uint64_t total = 0;
  for (int set = 1; set < 1 << recipe->variable_count; set++) {
    uint64_t term = formula->terms[set];
    for (int v = 0; v < recipe->variable_count; v++) {
      if (set >> v & 1) term *= (uint64_t)(lengths[v] - recipe->variables[v].example);
    }
    total += term;
  }
  return total;
}

static bool fill_instance(wf_recipe *recipe, const wf_recipe *source, const int64_t *lengths) {
  recipe->input_types = WF_RECIPE_NEW(recipe, wf_type, source->input_count);
  recipe->steps = wf_recipe_copy(recipe, source->steps, source->step_count * sizeof *source->steps);
  if (!recipe->input_types || !recipe->steps) return false;
  wf_bind_lengths(source->input_types, source->input_count, lengths, recipe->input_types);
  for (size_t i = 0; i < source->formula_count; i++) {
    const wf_formula *formula = &source->formulas[i];
    wf_recipe_step *step = &recipe->steps[formula->step];
    if (step->attributes == source->steps[formula->step].attributes)
      step->attributes = wf_recipe_copy(recipe, step->attributes, step->attribute_size);
    if (!step->attributes) return false;
    uint64_t word;
    char *at = (char *)step->attributes + formula->word * sizeof word;
    memcpy(&word, at, sizeof word);
    word += formula_value(source, formula, lengths);
    memcpy(at, &word, sizeof word);
  }
  return true;
}

wf_recipe *wf_recipe_instance(wf_recipe *shapeless, const int64_t *lengths) {
  wf_recipe *recipe = wf_recipe_new();
  if (!recipe) return NULL;
  *recipe = (wf_recipe){.references = 1,
                        .source = wf_recipe_retain(shapeless),
                        .input_count = shapeless->input_count,
                        .output_count = shapeless->output_count,
                        .step_count = shapeless->step_count,
                        .place_count = shapeless->place_count,
                        .names = shapeless->names,
                        .outputs = shapeless->outputs,
                        .most_inputs = shapeless->most_inputs};
  if (fill_instance(recipe, shapeless, lengths)) return recipe;
  wf_recipe_release(recipe);
  return NULL;
}

// Bits do not go through a number, which could change a NaN.
static wf_array make_constant(const wf_recipe_constant *constant) {
  wf_type type = {.dtype = (wf_dtype)constant->dtype};
  if (constant->is_whole) return wf_integer_constant(constant->value, type.dtype);
  wf_constant_attributes attributes = {(wf_bits)constant->value,
                                       wf_load_number(&constant->value, type.dtype)};
  wf_array node =
      wf_new_node(&wf_constant_primitive, &type, &attributes, sizeof attributes, NULL, 0);
  return node ? wf_autorelease(node) : wf_last_error_array();
}

static void replay_step(const wf_recipe_step *step, wf_array *inputs, wf_array *results) {
  const wf_primitive *primitive = step->primitive;
  wf_call call = {step->attributes, inputs, step->input_count, step->output_count,
                  step->attribute_size};
  if (primitive == &wf_captured_primitive) {
    *results = step->array;
  } else if (primitive == &wf_constant_primitive) {
    *results = make_constant(step->attributes);
  } else if (primitive == &wf_key_primitive) {
    *results = wf_key_or_next("compile", NULL);
  } else {
    for (int i = 0; i < 32 && step->unchecked >> i; i++) {
      if (!(step->unchecked >> i & 1) || wf_first_failure(inputs, step->input_count)) continue;
      inputs[i] = wf_checked_indices(primitive->name, inputs[i], primitive->index_limit(&call, i));
    }
    wf_apply_any(primitive, call, results);
  }
}

wf_status wf_replay(const wf_recipe *recipe, const wf_array *inputs, wf_array *outputs) {
  wf_array *values =
      calloc(recipe->place_count + (size_t)recipe->most_inputs + 1, sizeof(wf_array));
  if (!values) return wf_out_of_memory();
  wf_array *operands = values + recipe->place_count, *next = values;
  for (size_t i = 0; i < recipe->input_count; i++) *next++ = wf_unchanged(inputs[i]);
  uint32_t outer = wf_current_region();
  wf_region_map regions = {0};
  wf_status status = WF_OK;
  for (size_t i = 0; !status && i < recipe->step_count; i++) {
    const wf_recipe_step *step = &recipe->steps[i];
    if (step->region && step->region != regions.from)
      regions = (wf_region_map){step->region, wf_new_region()};
    if (!outer) wf_swap_region(step->region ? regions.to : 0);
    for (int j = 0; j < step->input_count; j++) operands[j] = values[step->inputs[j]];
    replay_step(step, operands, next);
    status = wf_check(*next);
    next += wf_step_result_count(step);
  }
  wf_swap_region(outer);
  for (size_t i = 0; !status && i < recipe->output_count; i++)
    outputs[i] = values[recipe->outputs[i]];
  free(values);
  return status;
}
