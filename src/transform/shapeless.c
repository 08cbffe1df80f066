// Making one recipe serve many lengths, with no help from the primitives.
//
// Lengths end up in attributes and constants. Traces at the example and one past it give each word
// of those as a function that is affine in each variable. That guess is then held against fresh
// traces: outwards along each variable, and at every corner of the box that this leaves. The
// recipe is good only within that box, so a clamp or a threshold bounds it rather than spoil it.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "base/vector.h"
#include "core/error.h"
#include "ops/ops.h"
#include "transform/recipe.h"

static const int64_t shortest = 2, longest = INT32_MAX;

typedef struct search {
  wf_recipe_request request;  // its types are `bound`
  wf_type *pattern, *bound;   // the inputs with variables, and with the lengths of one probe
  int count;
  int64_t examples[WF_MAX_VARIABLES];
  wf_recipe *recipe;
  const char *culprit;  // the op at which the last probe differed, or NULL if the function failed
  wf_status status;     // a failure that ends the search
} search;

static wf_recipe *probe(search *self, const int64_t *lengths) {
  wf_bind_lengths(self->pattern, self->request.input_count, lengths, self->bound);
  self->culprit = NULL;
  wf_recipe *recipe = self->status ? NULL : wf_record_recipe(&self->request);
  if (!recipe && wf_last_status() == WF_MEMORY_ERROR) self->status = WF_MEMORY_ERROR;
  return recipe;
}

// A function that makes a table from C data makes a new array each time.
static bool same_array(search *self, wf_array a, wf_array b) {
  if (a == b) return true;
  if (a->dtype != b->dtype || !wf_ints_equal(wf_shape(a), wf_shape(b))) return false;
  WF_SCOPE;
  const void *first = wf_data(wf_contiguous(a), a->dtype);
  const void *second = first ? wf_data(wf_contiguous(b), b->dtype) : NULL;
  if (!second) self->status = wf_last_status();
  return second && memcmp(first, second, (size_t)wf_nbytes(a)) == 0;
}

static bool same_step(search *self, const wf_recipe_step *a, const wf_recipe_step *b, bool wholly) {
  if (a->primitive != b->primitive || a->attribute_size != b->attribute_size ||
      a->input_count != b->input_count || a->output_count != b->output_count) {
    return false;
  }
  if (a->array) return same_array(self, a->array, b->array);
  return memcmp(a->inputs, b->inputs, (size_t)a->input_count * sizeof(int)) == 0 &&
         wf_op_name(a->primitive, a->attributes) == wf_op_name(b->primitive, b->attributes) &&
         (!wholly || memcmp(a->attributes, b->attributes, a->attribute_size) == 0);
}

// A step with no inputs means little to a user, so this names the first op that takes it.
static const char *blame(const wf_recipe *recipe, size_t index) {
  const wf_recipe_step *step = &recipe->steps[index];
  int place = (int)recipe->input_count;
  for (size_t i = 0; i < index; i++) place += wf_step_result_count(&recipe->steps[i]);
  for (size_t i = index + 1; !step->input_count && i < recipe->step_count; i++) {
    for (int j = 0; j < recipe->steps[i].input_count; j++) {
      if (recipe->steps[i].inputs[j] == place) step = &recipe->steps[i];
    }
  }
  return wf_op_name(step->primitive, step->attributes);
}

// Compares their form or, if `wholly`, their attributes too.
static bool same_recipe(search *self, const wf_recipe *a, const wf_recipe *b, bool wholly) {
  const wf_recipe *longer = a->step_count > b->step_count ? a : b, *other = longer == a ? b : a;
  for (size_t i = 0; i < longer->step_count; i++) {
    if (i < other->step_count && same_step(self, &a->steps[i], &b->steps[i], wholly)) continue;
    self->culprit = blame(longer, i);
    return false;
  }
  if (memcmp(a->outputs, b->outputs, a->output_count * sizeof(int)) == 0) return true;
  self->culprit = "an output";
  return false;
}

// Whether the recipe is what the function builds at `lengths`.
static bool holds_at(search *self, const int64_t *lengths) {
  wf_recipe *traced = probe(self, lengths);
  wf_recipe *guessed = traced ? wf_recipe_instance(self->recipe, lengths) : NULL;
  if (traced && !guessed) self->status = WF_MEMORY_ERROR;
  bool holds = guessed && same_recipe(self, guessed, traced, true);
  wf_recipe_release(traced);
  wf_recipe_release(guessed);
  return holds;
}

static wf_status refuse(search *self, int variable) {
  if (self->status) return self->status;
  return wf_fail(WF_UNSUPPORTED_ERROR,
                 "[compile] cannot be shapeless: %s does not follow length %" PRId64
                 " in a linear way; list that length in .fixed_lengths, or add a signature for "
                 "each shape",
                 self->culprit ? self->culprit : "the function", self->examples[variable]);
}

// The terms for one word, as finite differences over the corners. False if they are all zero.
static bool find_terms(wf_recipe *const *corners, int count, size_t step, size_t word,
                       uint64_t *terms) {
  for (int set = 0; set < 1 << count; set++) {
    const char *attributes = corners[set]->steps[step].attributes;
    memcpy(&terms[set], attributes + word * sizeof *terms, sizeof *terms);
  }
  for (int v = 0; v < count; v++) {
    for (int set = 0; set < 1 << count; set++) {
      if (set >> v & 1) terms[set] -= terms[set ^ 1 << v];
    }
  }
  uint64_t any = terms[0] = 0;
  for (int set = 1; set < 1 << count; set++) any |= terms[set];
  return any != 0;
}

static wf_status add_formulas(wf_recipe *const *corners, int count) {
  wf_recipe *recipe = corners[0];
  WF_VECTOR(wf_formula) formulas = {0};
  bool ok = true;
  for (size_t step = 0; step < recipe->step_count; step++) {
    for (size_t word = 0; ok && word * sizeof(uint64_t) < recipe->steps[step].attribute_size;
         word++) {
      uint64_t terms[1 << WF_MAX_VARIABLES];
      if (!find_terms(corners, count, step, word, terms)) continue;
      wf_formula formula = {(uint32_t)step, (uint32_t)word,
                            wf_recipe_copy(recipe, terms, sizeof *terms << count)};
      ok = formula.terms && WF_PUSH(&formulas, formula);
    }
  }
  if (ok)
    recipe->formulas = wf_recipe_copy(recipe, formulas.items, formulas.count * sizeof(wf_formula));
  recipe->formula_count = recipe->formulas ? formulas.count : 0;
  free(formulas.items);
  return recipe->formulas ? WF_OK : wf_out_of_memory();
}

// Sets the search's recipe, from traces at the example and one past it in each set of variables.
static wf_status guess(search *self) {
  wf_recipe *corners[1 << WF_MAX_VARIABLES] = {probe(self, self->examples)};
  wf_recipe *recipe = self->recipe = corners[0];
  if (!recipe) return wf_last_status();
  wf_status status = WF_OK;
  for (int set = 1; !status && set < 1 << self->count; set++) {
    int64_t lengths[WF_MAX_VARIABLES] = {0};
    for (int v = 0; v < self->count; v++) lengths[v] = self->examples[v] + (set >> v & 1);
    corners[set] = probe(self, lengths);
    if (!corners[set] || !same_recipe(self, recipe, corners[set], false))
      status = refuse(self, __builtin_ctz((unsigned)set));
  }
  if (!status) status = add_formulas(corners, self->count);
  for (int set = 1; set < 1 << self->count; set++) wf_recipe_release(corners[set]);
  for (size_t i = 0; i < recipe->input_count; i++) recipe->input_types[i] = self->pattern[i];
  recipe->variable_count = self->count;
  for (int v = 0; v < self->count; v++) recipe->variables[v].example = self->examples[v];
  return status;
}

static bool holds_along(search *self, int variable, int64_t length) {
  int64_t lengths[WF_MAX_VARIABLES];
  memcpy(lengths, self->examples, sizeof lengths);
  lengths[variable] = length;
  return holds_at(self, lengths);
}

// The last length at which the recipe holds, on the way from `good` to `bad`.
static int64_t bisect(search *self, int variable, int64_t good, int64_t bad) {
  while (llabs(bad - good) > 1) {
    int64_t middle = good + (bad - good) / 2;
    *(holds_along(self, variable, middle) ? &good : &bad) = middle;
  }
  return good;
}

// A graph that changes before the length has doubled is refused, as its range would be of no use.
static wf_status find_range(search *self, int variable) {
  int64_t example = self->examples[variable], least = example, most = example + 1;
  while (most < longest) {
    int64_t next = most < example + 3 ? most + 1 : wf_min64(2 * most - 3, longest);
    if (holds_along(self, variable, next)) {
      most = next;
      continue;
    }
    if (self->culprit && most < 2 * example) return refuse(self, variable);
    most = bisect(self, variable, most, next);
    break;
  }
  while (least > shortest) {
    int64_t next = least == example ? least - 1 : wf_max64(least / 2, shortest);
    if (!holds_along(self, variable, next)) {
      least = bisect(self, variable, least, next);
      break;
    }
    least = next;
  }
  self->recipe->variables[variable] = (wf_variable){least, example, most};
  return self->status;
}

// Moves one corner of the box towards the example until the recipe holds there. True if it moved.
static bool pull_in_corner(search *self, int set) {
  for (bool moved = false;; moved = true) {
    int64_t lengths[WF_MAX_VARIABLES] = {0}, *bounds[WF_MAX_VARIABLES];
    bool is_example = true;
    for (int v = 0; v < self->count; v++) {
      wf_variable *variable = &self->recipe->variables[v];
      bounds[v] = set >> v & 1 ? &variable->most : &variable->least;
      lengths[v] = *bounds[v];
      is_example &= lengths[v] == self->examples[v];
    }
    if (is_example || self->status || holds_at(self, lengths)) return moved;
    for (int v = 0; v < self->count; v++)
      *bounds[v] = self->examples[v] + (lengths[v] - self->examples[v]) / 2;
  }
}

// Sets the search's recipe, which the caller releases whether or not this fails.
static wf_status fit(search *self) {
  wf_status status = guess(self);
  for (int v = 0; !status && v < self->count; v++) status = find_range(self, v);
  for (bool moved = !status; moved;) {
    moved = false;
    for (int set = 0; set < 1 << self->count; set++) moved |= pull_in_corner(self, set);
  }
  return status ? status : self->status;
}

static bool contains(wf_ints list, int64_t value) {
  for (size_t i = 0; list.items && i < list.count; i++) {
    if (list.items[i] == value) return true;
  }
  return false;
}

// Makes a variable of each of the `lengths` in `types`, except that those in the set `ones` are 1.
static void set_pattern(search *self, const wf_type *types, wf_ints lengths, int ones) {
  self->count = 0;
  for (size_t i = 0; i < self->request.input_count; i++) self->pattern[i] = types[i];
  for (size_t v = 0; v < lengths.count; v++) {
    bool is_one = ones >> v & 1;
    for (size_t i = 0; i < self->request.input_count; i++) {
      for (int axis = 0; axis < types[i].ndim; axis++) {
        if (types[i].shape[axis] == lengths.items[v])
          self->pattern[i].shape[axis] = is_one ? 1 : -1 - self->count;
      }
    }
    if (!is_one) self->examples[self->count++] = lengths.items[v];
  }
}

static bool can_grow(search *self, const wf_type *types, int64_t length) {
  set_pattern(self, types, WF_INTS(length), 0);
  wf_recipe *grown = probe(self, (int64_t[WF_MAX_VARIABLES]){length + 1});
  bool grows = grown != NULL;
  wf_recipe_release(grown);
  return grows;
}

// Finds the distinct lengths that can vary.
static wf_status choose_variables(search *self, const wf_type *types, wf_ints fixed,
                                  int64_t *lengths, size_t *count) {
  WF_VECTOR(int64_t) seen = {0};
  for (size_t i = 0; i < self->request.input_count; i++) {
    for (int axis = 0; !self->status && axis < types[i].ndim; axis++) {
      int64_t length = types[i].shape[axis];
      if (length < shortest || length >= longest || contains(fixed, length) ||
          contains((wf_ints){seen.items, seen.count}, length)) {
        continue;
      }
      if (!WF_PUSH(&seen, length)) self->status = wf_out_of_memory();
      if (!can_grow(self, types, length)) continue;
      if (*count < WF_MAX_VARIABLES) {
        lengths[(*count)++] = length;
      } else {
        self->status = wf_fail(WF_UNSUPPORTED_ERROR,
                               "[compile] cannot be shapeless in more than %d lengths; list the "
                               "others in .fixed_lengths",
                               WF_MAX_VARIABLES);
      }
    }
  }
  free(seen.items);
  return self->status;
}

// Ops leave out nodes that an axis of length 1 does not need, so such axes get their own recipes.
wf_status wf_record_shapeless(const wf_recipe_request *request, wf_ints fixed_lengths,
                              wf_recipe *recipes[1 << WF_MAX_VARIABLES]) {
  search self = {.request = *request,
                 .pattern = calloc(2 * request->input_count + 1, sizeof(wf_type))};
  if (!self.pattern) return wf_out_of_memory();
  self.request.input_types = self.bound = self.pattern + request->input_count;
  wf_saved_failure earlier;
  wf_save_failure(&earlier);
  int64_t lengths[WF_MAX_VARIABLES];
  size_t count = 0;
  wf_status status = choose_variables(&self, request->input_types, fixed_lengths, lengths, &count);
  for (int ones = 0; !status && ones < 1 << count; ones++) {
    set_pattern(&self, request->input_types, (wf_ints){lengths, count}, ones);
    status = fit(&self);
    if (!status) *recipes++ = wf_recipe_retain(self.recipe);
    wf_recipe_release(self.recipe);
    if (ones && status != WF_MEMORY_ERROR) status = self.status;
  }
  free(self.pattern);
  if (!status) wf_restore_failure(&earlier);
  return status;
}
