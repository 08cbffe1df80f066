// Tracing a function on symbols, into a recipe. Unlike a tape, a recipe also has the nodes that
// depend on no input, since they hold lengths and belong on the device of each replay.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/constant.h"
#include "core/error.h"
#include "core/lock.h"
#include "core/trace.h"
#include "core/walk.h"
#include "ops/random.h"
#include "transform/custom.h"
#include "transform/recipe.h"
#include "transform/tape.h"

static const wf_primitive symbol_primitive = {.name = "compile", .role = WF_ROLE_SYMBOL};

typedef struct recording {
  wf_recipe *recipe;
  uint64_t trace, start;  // the function's nodes come after the sequence `start`
  bool is_nested;
  wf_node_list roots;  // its inputs, its outputs, and the keys that it draws, used or not
  uint32_t last_region, region_count;
} recording;

static wf_array new_symbol(const wf_primitive *primitive, const wf_type *type, uint64_t trace) {
  wf_array symbol = wf_symbol(primitive, type);
  if (wf_failed(symbol)) return symbol;
  symbol->symbolic = true;
  symbol->trace = trace;
  return symbol;
}

wf_array wf_recipe_symbol(const wf_type *type) { return new_symbol(&symbol_primitive, type, 0); }

static wf_array draw_key(void *context) {
  recording *record = context;
  wf_array key = new_symbol(&wf_key_primitive, &(wf_type){WF_UINT32, 1, {2}}, record->trace);
  if (wf_failed(key)) return key;
  if (!WF_PUSH(&record->roots, key)) return &wf_out_of_memory_node;
  return wf_retain(key);
}

static bool is_foreign(const recording *record, wf_array node) {
  return node->trace != record->trace && wf_trace_is_active(node->trace);
}

// Whether the recipe holds the node itself, rather than the way to build it.
static bool is_captured(const recording *record, wf_array node) {
  if (node->primitive == &wf_constant_primitive) return false;
  if (node->primitive == &wf_output_primitive && !node->buffer) node = node->inputs[0];
  if (node->primitive->role == WF_ROLE_SYMBOL && node->trace != record->trace) return true;
  return node->buffer || node->sequence <= record->start || is_foreign(record, node);
}

static int follow(wf_array node, const void *record) {
  if (is_captured(record, node)) return 0;
  return node->primitive == &wf_custom_output_primitive ? 1 : node->input_count;
}

static wf_recipe_constant constant_of(wf_array node) {
  const wf_constant_attributes *constant = node->attributes;
  wf_number whole = {WF_INT64, .integer = constant->number.integer};
  if (constant->number.dtype == WF_FLOAT64 && fabs(constant->number.real) < 0x1p53)
    whole.integer = (int64_t)constant->number.real;
  bool is_whole = wf_number_bits(whole, node->dtype) == constant->bits;
  return (wf_recipe_constant){is_whole ? whole.integer : (int64_t)constant->bits, node->dtype,
                              is_whole};
}

static wf_status describe_op(recording *record, wf_array node, const int *places,
                             wf_recipe_step *step) {
  *step = (wf_recipe_step){.primitive = node->primitive,
                           .attribute_size = node->attribute_size,
                           .input_count = follow(node, record),
                           .output_count = node->output_count};
  const void *attributes = node->attributes;
  wf_recipe_constant constant;
  if (node->primitive == &wf_constant_primitive) {
    constant = constant_of(node);
    attributes = &constant;
    step->attribute_size = sizeof constant;
  } else if (node->primitive == &wf_custom_output_primitive) {
    step->primitive = &wf_lost_rules_primitive;
    step->attribute_size = 0;
  }
  if (node->region) {
    record->region_count += node->region != record->last_region;
    record->last_region = node->region;
    step->region = record->region_count;
  }
  step->attributes = wf_recipe_copy(record->recipe, attributes, step->attribute_size);
  step->inputs = WF_RECIPE_NEW(record->recipe, int, (size_t)step->input_count);
  if (!step->attributes || !step->inputs) return WF_MEMORY_ERROR;
  for (int i = 0; i < step->input_count; i++) step->inputs[i] = places[node->inputs[i]->visit];
  return WF_OK;
}

// Gives `node` its place, and a step if it needs one.
static wf_status add_node(recording *record, wf_array node, int *places) {
  wf_recipe *recipe = record->recipe;
  wf_recipe_step *step = &recipe->steps[recipe->step_count];
  if (is_captured(record, node)) {
    if (is_foreign(record, node) || (record->is_nested && node->trace == record->trace)) {
      return wf_fail(WF_VALUE_ERROR,
                     "[compile] the function captures an array that a transform is tracing; pass "
                     "it as an input");
    }
    *step = (wf_recipe_step){.primitive = &wf_captured_primitive, .array = node};
  } else if (node->primitive == &wf_tracer_primitive || node->primitive == &wf_output_primitive) {
    const wf_output_attributes *part = node->attribute_size ? node->attributes : NULL;
    places[node->visit] = places[node->inputs[0]->visit] + (part ? (int)part->index : 0);
    return WF_OK;
  } else if (describe_op(record, node, places, step)) {
    return WF_MEMORY_ERROR;
  }
  places[node->visit] = (int)recipe->place_count;
  wf_recipe_take_step(recipe);
  return WF_OK;
}

static int compare_sequences(const void *left, const void *right) {
  wf_array a = *(const wf_array *)left, b = *(const wf_array *)right;
  if (a->sequence != b->sequence) return a->sequence < b->sequence ? -1 : 1;
  return a->visit - b->visit;
}

// The planner runs nodes in the order they were built, and keys must be drawn in theirs, so steps
// keep that order.
static wf_status fill(recording *record, wf_node_list *order) {
  wf_recipe *recipe = record->recipe;
  recipe->steps = WF_RECIPE_NEW(recipe, wf_recipe_step, order->count);
  recipe->outputs = WF_RECIPE_NEW(recipe, int, recipe->output_count);
  int *places = calloc(order->count + 1, sizeof *places);
  wf_status status = recipe->steps && recipe->outputs && places ? WF_OK : WF_MEMORY_ERROR;
  if (status) wf_out_of_memory();
  // The inputs are the first roots, so the walk met them first.
  size_t first = recipe->place_count = recipe->input_count;
  for (size_t i = 0; !status && i < first; i++) places[i] = (int)i;
  if (order->count > first)
    qsort(order->items + first, order->count - first, sizeof(wf_array), compare_sequences);
  for (size_t i = first; !status && i < order->count; i++)
    status = add_node(record, order->items[i], places);
  for (size_t i = 0; !status && i < recipe->output_count; i++)
    recipe->outputs[i] = places[record->roots.items[first + i]->visit];
  free(places);
  return status;
}

static wf_status copy_signature(wf_recipe *recipe, const wf_recipe_request *request) {
  size_t count = recipe->input_count = request->input_count;
  recipe->output_count = request->output_count;
  recipe->input_types = wf_recipe_copy(recipe, request->input_types, count * sizeof(wf_type));
  recipe->names = WF_RECIPE_NEW(recipe, const char *, count);
  if (!recipe->input_types || !recipe->names) return WF_MEMORY_ERROR;
  for (size_t i = 0; i < count; i++) {
    const char *name = request->names ? request->names[i] : NULL;
    recipe->names[i] = name ? wf_recipe_copy(recipe, name, strlen(name) + 1) : "";
    if (!recipe->names[i]) return WF_MEMORY_ERROR;
  }
  return WF_OK;
}

// `arrays` has room for the inputs and the outputs.
static wf_status call_on_symbols(recording *record, const wf_recipe_request *request,
                                 wf_array *arrays) {
  wf_array marker = wf_recipe_symbol(&(wf_type){.dtype = WF_BOOL});
  if (wf_check(marker)) return wf_last_status();
  record->start = marker->sequence;
  for (size_t i = 0; i < request->input_count; i++)
    arrays[i] = new_symbol(&symbol_primitive, &request->input_types[i], record->trace);
  uint32_t region = wf_swap_region(0);
  wf_key_source keys = wf_swap_key_source((wf_key_source){draw_key, record});
  wf_status status = wf_call_function(
      &(wf_traced_call){request->function, request->context, arrays, request->input_count,
                        arrays + request->input_count, request->output_count});
  wf_swap_key_source(keys);
  wf_swap_region(region);
  return status;
}

static wf_status trace(recording *record, const wf_recipe_request *request) {
  size_t count = request->input_count + request->output_count;
  wf_array *arrays = calloc(count + 1, sizeof(wf_array));
  if (!arrays || !WF_RESERVE(&record->roots, count + 1)) {
    free(arrays);
    return wf_out_of_memory();
  }
  WF_SCOPE;
  record->roots.count = count;
  wf_status status = call_on_symbols(record, request, arrays);
  memcpy(record->roots.items, arrays, count * sizeof(wf_array));
  free(arrays);

  wf_node_list order = {0};
  wf_lock_graph();
  if (!status)
    status = wf_walk_graph(record->roots.items, record->roots.count, follow, record, &order);
  if (!status) status = fill(record, &order);
  wf_end_walk(&order);
  wf_unlock_graph();
  free(order.items);
  for (size_t i = count; i < record->roots.count; i++) wf_release(record->roots.items[i]);
  return status;
}

wf_recipe *wf_record_recipe(const wf_recipe_request *request) {
  recording record = {.recipe = wf_recipe_new(), .is_nested = wf_is_tracing()};
  if (!record.recipe) return NULL;
  wf_status status = copy_signature(record.recipe, request);
  if (!status) status = wf_begin_trace(&record.trace);
  if (!status) {
    status = trace(&record, request);
    wf_end_trace();
  }
  free(record.roots.items);
  if (!status) return record.recipe;
  wf_recipe_release(record.recipe);
  return NULL;
}
