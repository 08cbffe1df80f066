// A recipe: the whole graph of a function, apart from any nodes, so that it can be built again on
// other inputs and any device, compared with another, or saved.
//
// Values have places: first the inputs, then the results of each step in turn.
#pragma once

#include <weft/grad.h>

#include "base/arena.h"
#include "core/node.h"

// Besides an op's primitive, a step may have wf_constant_primitive or one of these.
extern const wf_primitive wf_captured_primitive;    // gives the step's `array`
extern const wf_primitive wf_key_primitive;         // draws an implicit random key
extern const wf_primitive wf_lost_rules_primitive;  // a result of a custom call, with no rules

// The attributes of a constant's step. A whole number is kept as one, since it may be a length.
typedef struct wf_recipe_constant {
  int64_t value;  // that number, or else the element's bits
  int32_t dtype, is_whole;
} wf_recipe_constant;

typedef struct wf_recipe_step {
  const wf_primitive *primitive;
  wf_array array;
  void *attributes;  // padded with zeros to whole 64-bit words
  size_t attribute_size;
  int *inputs;
  int input_count, output_count;  // as in a wf_call
  uint32_t region;                // its checkpoint, numbered from 1 within the recipe, or 0
  uint32_t unchecked;             // bit i: input i has indices that may be out of range
} wf_recipe_step;

enum { WF_MAX_VARIABLES = 6 };

// A length that may vary. In an input's shape, -1 - v stands for variable v.
typedef struct wf_variable {
  int64_t least, example, most;
} wf_variable;

// What is added, modulo 2^64, to one word of a step's attributes. For each set of variables, whose
// bits index `terms`, that is its term times how far each of them is from its example.
typedef struct wf_formula {
  uint32_t step, word;
  uint64_t *terms;  // the first is zero
} wf_formula;

// It does not change once it is shared.
typedef struct wf_recipe {
  atomic_size_t references;
  wf_arena memory;
  struct wf_recipe *source;  // the shapeless recipe that it borrows from, if it is an instance

  size_t input_count, output_count, step_count, place_count;
  wf_type *input_types;
  const char **names;
  wf_recipe_step *steps;
  int *outputs;
  int most_inputs;

  int variable_count;
  wf_variable variables[WF_MAX_VARIABLES];
  size_t formula_count;
  wf_formula *formulas;

  const char *text;  // its signature, once it has been described
} wf_recipe;

static inline int wf_step_result_count(const wf_recipe_step *step) {
  return step->output_count ? step->output_count : 1;
}

// These give NULL after recording the failure. Memory is zeroed, and lives as long as the recipe.
wf_recipe *wf_recipe_new(void);
void *wf_recipe_copy(wf_recipe *recipe, const void *bytes, size_t size);  // `bytes` may be NULL
#define WF_RECIPE_NEW(recipe, type, count) \
  ((type *)wf_recipe_copy(recipe, NULL, (count) * sizeof(type)))

wf_recipe *wf_recipe_retain(wf_recipe *recipe);
void wf_recipe_release(wf_recipe *recipe);

// Counts in the next step, which has been filled.
void wf_recipe_take_step(wf_recipe *recipe);

// Sets the recipe's `text`.
wf_status wf_recipe_describe(wf_recipe *recipe);

// Whether it takes `inputs`, and with what `lengths` for its variables. `names` may be NULL.
bool wf_recipe_takes(const wf_recipe *recipe, const wf_array *inputs, size_t count,
                     const char *const *names, int64_t *lengths);

// Copies `count` types, with `lengths` in place of their variables.
void wf_bind_lengths(const wf_type *types, size_t count, const int64_t *lengths, wf_type *bound);

// The recipe with no variables that `shapeless` stands for at `lengths`.
wf_recipe *wf_recipe_instance(wf_recipe *shapeless, const int64_t *lengths);

// Builds the graph in the current scope, on inputs that it takes. It has no variables.
wf_status wf_replay(const wf_recipe *recipe, const wf_array *inputs, wf_array *outputs);

// What messages call a node or a step: its scalar op, if it is a map.
const char *wf_op_name(const wf_primitive *primitive, const void *attributes);

// record.c

typedef struct wf_recipe_request {
  wf_function function;
  void *context;
  const wf_type *input_types;
  const char *const *names;  // it, or any of them, may be NULL
  size_t input_count, output_count;
} wf_recipe_request;

// A stand-in with no value, whose ops are never decomposed.
wf_array wf_recipe_symbol(const wf_type *type);

wf_recipe *wf_record_recipe(const wf_recipe_request *request);

// shapeless.c

// Gives a recipe with variables, then one for each set of them that it also serves at length 1.
// `recipes` starts as NULLs, and the caller releases them whether or not this fails.
wf_status wf_record_shapeless(const wf_recipe_request *request, wf_ints fixed_lengths,
                              wf_recipe *recipes[1 << WF_MAX_VARIABLES]);

// verify.c

// Fails unless every step of a recipe with no variables is one that an op could have built, and
// marks the indices that replaying must check. Its places have been checked.
wf_status wf_verify_recipe(wf_recipe *recipe);

// registry.c

// A primitive that files may name.
typedef struct wf_registered {
  const wf_primitive *primitive;
  bool packs;  // its results are a pack (core/outputs.h)
} wf_registered;

extern const wf_registered wf_registry[];
extern const size_t wf_registry_count;

// NULL if there is none of that name.
const wf_registered *wf_find_primitive(const char *name);
