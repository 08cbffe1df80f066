// Reading a compiled function from a file, of which nothing is trusted.
#include <stdlib.h>
#include <string.h>

#include "base/checksum.h"
#include "base/file.h"
#include "core/error.h"
#include "core/outputs.h"
#include "core/scalar.h"
#include "ops/ops.h"
#include "transform/compiled.h"

// It remembers its first failure. After that, counts are 0, texts are empty and memory is NULL.
typedef struct reader {
  wf_source *source;
  size_t at, end;
  wf_status status;
  wf_arena scratch;
  wf_array *arrays;  // in the current scope
  size_t array_count;
} reader;

// Whether reading can go on.
static bool require(reader *in, bool holds, const char *problem) {
  if (!in->status && !holds) in->status = wf_fail(WF_IO_ERROR, "%s, at byte %zu", problem, in->at);
  return !in->status;
}

static void *allocate(reader *in, wf_arena *arena, size_t size) {
  void *memory = in->status ? NULL : wf_arena_alloc(arena, size);
  if (!memory && !in->status) in->status = wf_out_of_memory();
  return memory;
}

static const void *take(reader *in, size_t size) {
  if (!require(in, size <= in->end - in->at, "the contents end too soon")) return NULL;
  in->at += size;
  return in->source->bytes.data + in->at - size;
}

static void get_bytes(reader *in, void *into, size_t size) {
  const void *bytes = take(in, size);
  if (bytes) memcpy(into, bytes, size);
}

// A number below `limit`.
static uint32_t get_below(reader *in, uint64_t limit, const char *problem) {
  uint32_t value = 0;
  get_bytes(in, &value, sizeof value);
  return require(in, value < limit, problem) ? value : 0;
}

// The length of a list whose items take at least `item_size` bytes, which bounds what is allocated.
static size_t get_count(reader *in, size_t item_size) {
  size_t count = get_below(in, INT32_MAX, "a list is too long");
  return require(in, count <= (in->end - in->at) / item_size, "a list is too long") ? count : 0;
}

static const char *get_text(reader *in, wf_arena *arena) {
  size_t length = get_count(in, 1);
  char *text = allocate(in, arena, length + 1);
  if (!text) return "";
  get_bytes(in, text, length);
  return require(in, strlen(text) == length, "a text holds a NUL") ? text : "";
}

// Returns the set of variables that it uses.
static int get_type(reader *in, int variable_count, wf_type *type) {
  *type = (wf_type){.dtype = wf_dtype_from_name(get_text(in, &in->scratch))};
  require(in, type->dtype != WF_NO_DTYPE, "a dtype is unknown");
  type->ndim = (int)get_below(in, WF_MAX_NDIM + 1, "a shape has too many axes");
  get_bytes(in, type->shape, (size_t)type->ndim * sizeof(int64_t));
  int used = 0;
  for (int axis = 0; axis < type->ndim; axis++) {
    int64_t length = type->shape[axis];
    if (require(in, length >= -variable_count, "a length is negative") && length < 0)
      used |= 1 << (-1 - length);
  }
  return used;
}

static wf_array get_array(reader *in) {
  wf_type type;
  int64_t size = 0;
  get_type(in, 0, &type);
  require(in, in->status || !wf_checked_size("load", &type, &size), "an array is too large");
  take(in, -in->at % WF_FUNCTION_ALIGNMENT);
  const void *data = take(in, (size_t)size * wf_dtype_size(type.dtype));
  if (!data) return NULL;
  wf_ints shape = wf_type_shape(&type);
  // Copying makes each true a 1.
  wf_array a = type.dtype == WF_BOOL
                   ? wf_from_data(data, (size_t)size, WF_BOOL, shape)
                   : wf_wrap_data(data, (size_t)size, type.dtype, shape, wf_source_release,
                                  wf_source_retain(in->source));
  in->status = wf_check(a);
  return a;
}

static int *get_places(reader *in, wf_recipe *recipe, size_t *count) {
  *count = get_count(in, sizeof(uint32_t));
  int *places = allocate(in, &recipe->memory, *count * sizeof *places);
  for (size_t i = 0; places && i < *count; i++)
    places[i] = (int)get_below(in, recipe->place_count, "a value is used before it is made");
  return places;
}

static void refuse_name(reader *in, const char *name) {
  if (in->status) return;
  in->status = wf_fail(WF_UNSUPPORTED_ERROR, "it uses the op '%s', which Weft %s does not have",
                       name, wf_version());
}

static wf_map_attributes get_scalar_op(reader *in) {
  const char *name = get_text(in, &in->scratch);
  for (int op = 0; op < WF_OP_COUNT; op++) {
    if (strcmp(wf_scalar_ops[op].name, name) == 0) return (wf_map_attributes){op};
  }
  refuse_name(in, name);
  return (wf_map_attributes){0};
}

static void get_attributes(reader *in, wf_recipe *recipe, wf_recipe_step *step) {
  wf_map_attributes map = {0};
  size_t skipped = step->primitive->role == WF_ROLE_MAP ? sizeof map : 0;
  if (skipped) map = get_scalar_op(in);
  step->attribute_size = skipped + get_count(in, 1);
  step->attributes = allocate(in, &recipe->memory, step->attribute_size);
  if (!step->attributes) return;
  memcpy(step->attributes, &map, skipped);
  get_bytes(in, (char *)step->attributes + skipped, step->attribute_size - skipped);
}

static void get_step(reader *in, wf_recipe *recipe) {
  wf_recipe_step *step = &recipe->steps[recipe->step_count];
  const char *name = get_text(in, &in->scratch);
  const wf_registered *entry = wf_find_primitive(name);
  if (!entry) {
    refuse_name(in, name);
    return;
  }
  step->primitive = entry->primitive;
  if (step->primitive == &wf_captured_primitive) {
    uint32_t position = get_below(in, in->array_count, "an array is missing");
    if (!in->status) step->array = in->arrays[position];
  } else {
    size_t input_count = 0;
    get_attributes(in, recipe, step);
    step->inputs = get_places(in, recipe, &input_count);
    step->input_count = (int)input_count;
    step->output_count = (int)get_below(in, WF_MAX_OUTPUTS + 1, "a step has too many results");
    require(in, (step->output_count > 0) == entry->packs, "a step has the wrong number of results");
    get_bytes(in, &step->region, sizeof step->region);
  }
  if (require(in, recipe->place_count < INT32_MAX - WF_MAX_OUTPUTS, "there are too many steps"))
    wf_recipe_take_step(recipe);
}

static void get_signature(reader *in, wf_recipe *recipe) {
  int count = (int)get_below(in, WF_MAX_VARIABLES + 1, "there are too many variables"), used = 0;
  recipe->variable_count = count;
  for (int v = 0; v < count; v++) {
    wf_variable *range = &recipe->variables[v];
    get_bytes(in, range, sizeof *range);
    require(in, range->least > 0 && range->least <= range->example && range->example <= range->most,
            "a variable has a wrong range");
  }
  recipe->place_count = recipe->input_count = get_count(in, 3 * sizeof(uint32_t));
  recipe->names = allocate(in, &recipe->memory, recipe->input_count * sizeof(char *));
  recipe->input_types = allocate(in, &recipe->memory, recipe->input_count * sizeof(wf_type));
  for (size_t i = 0; !in->status && i < recipe->input_count; i++) {
    recipe->names[i] = get_text(in, &recipe->memory);
    used |= get_type(in, count, &recipe->input_types[i]);
  }
  require(in, used == (1 << count) - 1, "a variable is in no input");
}

static void get_formulas(reader *in, wf_recipe *recipe) {
  size_t size = sizeof(uint64_t) << recipe->variable_count;
  recipe->formula_count = get_count(in, size);
  recipe->formulas = allocate(in, &recipe->memory, recipe->formula_count * sizeof(wf_formula));
  for (size_t i = 0; !in->status && i < recipe->formula_count; i++) {
    wf_formula *formula = &recipe->formulas[i];
    formula->step = get_below(in, recipe->step_count, "a formula has no step");
    if (in->status) return;
    size_t words = (recipe->steps[formula->step].attribute_size + 7) / 8;
    formula->word = get_below(in, words, "a formula has no attribute");
    formula->terms = allocate(in, &recipe->memory, size);
    if (formula->terms) get_bytes(in, formula->terms + 1, size - sizeof(uint64_t));
  }
}

static wf_status verify_example(wf_recipe *recipe) {
  if (!recipe->variable_count) return wf_verify_recipe(recipe);
  int64_t lengths[WF_MAX_VARIABLES];
  for (int v = 0; v < WF_MAX_VARIABLES; v++) lengths[v] = recipe->variables[v].example;
  wf_recipe *instance = wf_recipe_instance(recipe, lengths);
  wf_status status = instance ? wf_verify_recipe(instance) : WF_MEMORY_ERROR;
  wf_recipe_release(instance);
  return status;
}

static void get_recipe(reader *in, wf_compiled *compiled) {
  wf_recipe *recipe = wf_recipe_new();
  if (!recipe) {
    in->status = WF_MEMORY_ERROR;
    return;
  }
  get_signature(in, recipe);
  size_t step_count = get_count(in, 2 * sizeof(uint32_t));
  recipe->steps = allocate(in, &recipe->memory, step_count * sizeof(wf_recipe_step));
  while (!in->status && recipe->step_count < step_count) get_step(in, recipe);
  recipe->outputs = get_places(in, recipe, &recipe->output_count);
  get_formulas(in, recipe);
  if (!in->status) in->status = verify_example(recipe);
  if (!in->status) in->status = wf_keep_signatures(compiled, &recipe, 1);
  wf_recipe_release(recipe);
}

static wf_status check_envelope(const wf_source *source) {
  uint32_t version, checksum;
  size_t least = WF_FUNCTION_MAGIC_SIZE + sizeof version + sizeof checksum;
  if (source->bytes.size < least ||
      memcmp(source->bytes.data, WF_FUNCTION_MAGIC, WF_FUNCTION_MAGIC_SIZE) != 0) {
    const char *impostor = wf_impostor(source->bytes);
    return wf_fail(WF_IO_ERROR, "the file is %s", impostor ? impostor : "not a saved function");
  }
  memcpy(&version, source->bytes.data + WF_FUNCTION_MAGIC_SIZE, sizeof version);
  if (version != WF_FUNCTION_VERSION) {
    return wf_fail(WF_UNSUPPORTED_ERROR,
                   "the file has format version %u, but Weft %s reads up to %d", version,
                   wf_version(), WF_FUNCTION_VERSION);
  }
  size_t end = source->bytes.size - sizeof checksum;
  memcpy(&checksum, source->bytes.data + end, sizeof checksum);
  if (checksum == wf_checksum(0, source->bytes.data, end)) return WF_OK;
  return wf_fail(WF_IO_ERROR, "the checksum is wrong, so the file is damaged or cut short");
}

static wf_status read_function(wf_source *source, wf_compiled *compiled) {
  if (check_envelope(source)) return wf_last_status();
  WF_SCOPE;
  reader in = {.source = source,
               .at = WF_FUNCTION_MAGIC_SIZE + sizeof(uint32_t),
               .end = source->bytes.size - sizeof(uint32_t)};
  for (size_t left = get_count(&in, 2 * sizeof(uint32_t)); !in.status && left; left--) {
    const char *key = get_text(&in, &in.scratch), *text = get_text(&in, &in.scratch);
    if (!in.status) in.status = wf_dict_set_metadata(compiled->metadata, key, text);
  }
  in.array_count = get_count(&in, 2 * sizeof(uint32_t));
  in.arrays = allocate(&in, &in.scratch, in.array_count * sizeof(wf_array));
  for (size_t i = 0; !in.status && i < in.array_count; i++) in.arrays[i] = get_array(&in);
  for (size_t left = get_count(&in, sizeof(uint32_t)); !in.status && left; left--)
    get_recipe(&in, compiled);
  require(&in, in.at == in.end, "bytes are left over");
  wf_arena_free(&in.scratch);
  return in.status;
}

wf_compiled *wf_compiled_load(const char *path) {
  if (!path) {
    wf_fail(WF_VALUE_ERROR, "[compiled_load] the path is NULL");
    return NULL;
  }
  wf_compiled *compiled = wf_compiled_new();
  if (compiled) compiled->metadata = wf_dict_new();
  wf_source *source = compiled && compiled->metadata ? wf_source_open(path) : NULL;
  wf_status status = source ? read_function(source, compiled) : wf_last_status();
  wf_source_release(source);
  if (!status) return compiled;
  wf_compiled_free(compiled);
  wf_fail(status, "[compiled_load] %s: %s", path, wf_last_error());
  return NULL;
}
