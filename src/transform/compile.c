// Compiled functions: finding or making the recipe for a call.
#include <stdlib.h>
#include <string.h>

#include "base/result.h"
#include "base/text.h"
#include "core/error.h"
#include "core/trace.h"
#include "ops/ops.h"
#include "transform/compiled.h"
#include "transform/tape.h"

enum { DEFAULT_CAPACITY = 64 };

// What a recipe is looked up by.
typedef struct query {
  const wf_array *inputs;
  size_t input_count, output_count;  // SIZE_MAX outputs match any number
  const char *const *names;
  int64_t lengths[WF_MAX_VARIABLES];  // of the variables of the recipe that matched
} query;

wf_compiled *wf_compiled_new(void) {
  wf_compiled *compiled = calloc(1, sizeof *compiled);
  if (compiled && pthread_mutex_init(&compiled->lock, NULL) == 0) {
    compiled->options.capacity = DEFAULT_CAPACITY;
    return compiled;
  }
  free(compiled);
  wf_out_of_memory();
  return NULL;
}

wf_compiled *(wf_compile)(wf_function function, void *context, const wf_compile_options *options) {
  wf_compile_options given;
  wf_copy_options(&given, sizeof given, options);
  if (!given.capacity) given.capacity = DEFAULT_CAPACITY;
  if (!function) wf_fail(WF_VALUE_ERROR, "[compile] the function is NULL");
  wf_compiled *compiled = function ? wf_compiled_new() : NULL;
  if (!compiled) {
    if (given.release) given.release(context);
    return NULL;
  }
  compiled->function = function;
  compiled->context = context;
  compiled->options = given;
  return compiled;
}

static void release_all(wf_recipe_list list) {
  for (size_t i = 0; i < list.count; i++) wf_recipe_release(list.items[i]);
  free(list.items);
}

void wf_compiled_clear(wf_compiled *compiled) {
  if (!compiled) return;
  pthread_mutex_lock(&compiled->lock);
  wf_recipe_list cache = compiled->cache;
  compiled->cache = (wf_recipe_list){0};
  pthread_mutex_unlock(&compiled->lock);
  release_all(cache);
}

void wf_compiled_free(wf_compiled *compiled) {
  if (!compiled) return;
  release_all(compiled->cache);
  release_all(compiled->signatures);
  wf_dict_free(compiled->metadata);
  if (compiled->options.release) compiled->options.release(compiled->context);
  pthread_mutex_destroy(&compiled->lock);
  free(compiled);
}

// The last recipe that matches, or -1. Needs the lock.
static int64_t find(const wf_recipe_list *list, query *call, bool shapeless) {
  for (size_t i = list->count; i-- > 0;) {
    const wf_recipe *recipe = list->items[i];
    if ((recipe->variable_count > 0) == shapeless &&
        (call->output_count == SIZE_MAX || call->output_count == recipe->output_count) &&
        wf_recipe_takes(recipe, call->inputs, call->input_count, call->names, call->lengths)) {
      return (int64_t)i;
    }
  }
  return -1;
}

static wf_recipe *take_out(wf_recipe_list *list, size_t index) {
  wf_recipe *recipe = list->items[index];
  memmove(&list->items[index], &list->items[index + 1],
          (--list->count - index) * sizeof(wf_recipe *));
  return recipe;
}

// A retained recipe that is ready for the call, or NULL.
static wf_recipe *find_ready(wf_compiled *compiled, query *call) {
  pthread_mutex_lock(&compiled->lock);
  int64_t kept = find(&compiled->signatures, call, false);
  int64_t cached = kept < 0 ? find(&compiled->cache, call, false) : -1;
  wf_recipe *recipe = kept < 0 ? NULL : compiled->signatures.items[kept];
  if (cached >= 0) {
    recipe = take_out(&compiled->cache, (size_t)cached);
    compiled->cache.items[compiled->cache.count++] = recipe;
  }
  wf_recipe_retain(recipe);
  pthread_mutex_unlock(&compiled->lock);
  return recipe;
}

// Another thread may have made the same recipe meanwhile; that one then stays.
static wf_status remember(wf_compiled *compiled, query *call, wf_recipe *recipe) {
  wf_recipe_list *cache = &compiled->cache;
  pthread_mutex_lock(&compiled->lock);
  bool is_new = find(cache, call, false) < 0;
  wf_recipe *oldest =
      is_new && cache->count == compiled->options.capacity ? take_out(cache, 0) : NULL;
  bool ok = !is_new || WF_PUSH(cache, wf_recipe_retain(recipe));
  pthread_mutex_unlock(&compiled->lock);
  wf_recipe_release(oldest);
  return ok ? WF_OK : wf_out_of_memory();
}

wf_recipe *wf_signature_at(wf_compiled *compiled, size_t index) {
  pthread_mutex_lock(&compiled->lock);
  wf_recipe *recipe = index < compiled->signatures.count ? compiled->signatures.items[index] : NULL;
  pthread_mutex_unlock(&compiled->lock);
  return recipe;
}

static wf_status refuse_signature(wf_compiled *compiled, const query *call) {
  wf_text text = {0};
  wf_text_printf(&text, "%s", call->input_count ? "" : "no inputs");
  for (size_t i = 0; i < call->input_count; i++) {
    const char *name = call->names && call->names[i] ? call->names[i] : "";
    wf_text_printf(&text, "%s%s%s%s %s", i ? ", " : "", name, *name ? ": " : "",
                   wf_dtype_name(call->inputs[i]->dtype), WF_INTS_TEXT(wf_shape(call->inputs[i])));
  }
  if (call->output_count != SIZE_MAX) wf_text_printf(&text, " -> %zu outputs", call->output_count);
  const wf_recipe *recipe;
  for (size_t i = 0; (recipe = wf_signature_at(compiled, i)); i++) {
    wf_text_printf(&text, "; %s %s -> %zu outputs", i ? "or" : "there is", recipe->text,
                   recipe->output_count);
  }
  wf_status status = text.failed
                         ? wf_out_of_memory()
                         : wf_fail(WF_VALUE_ERROR, "[compile] no signature for %s", text.data);
  wf_text_free(&text);
  return status;
}

static wf_status find_signature(wf_compiled *compiled, query *call, size_t *index) {
  pthread_mutex_lock(&compiled->lock);
  int64_t found = find(&compiled->signatures, call, false);
  if (found < 0) found = find(&compiled->signatures, call, true);
  pthread_mutex_unlock(&compiled->lock);
  if (found < 0) return refuse_signature(compiled, call);
  *index = (size_t)found;
  return WF_OK;
}

// A file's formulas are trusted no more than its steps, so each instance is verified.
static wf_status instantiate(wf_compiled *compiled, query *call, wf_recipe **recipe) {
  size_t index = 0;
  if (find_signature(compiled, call, &index)) return wf_last_status();
  *recipe = wf_recipe_instance(wf_signature_at(compiled, index), call->lengths);
  wf_status status = *recipe ? wf_verify_recipe(*recipe) : WF_MEMORY_ERROR;
  return status ? wf_fail(status, "[compile] at these lengths, %s", wf_last_error()) : WF_OK;
}

// `recipes` is as for wf_record_shapeless, or has one element if `shapeless` is NULL.
static wf_status trace(const wf_compiled *compiled, const query *call,
                       const wf_signature_options *shapeless, wf_recipe **recipes) {
  wf_type *types = calloc(call->input_count + 1, sizeof *types);
  if (!types) return wf_out_of_memory();
  for (size_t i = 0; i < call->input_count; i++) types[i] = wf_type_of(call->inputs[i]);
  wf_recipe_request request = {compiled->function, compiled->context, types,
                               call->names,        call->input_count, call->output_count};
  wf_status status = WF_OK;
  if (shapeless) {
    status = wf_record_shapeless(&request, shapeless->fixed_lengths, recipes);
  } else {
    *recipes = wf_record_recipe(&request);
    if (!*recipes) status = wf_last_status();
  }
  free(types);
  return status;
}

static bool is_inside_transform(const query *call) {
  bool is_inside = wf_is_tracing();
  for (size_t i = 0; i < call->input_count; i++)
    is_inside |= wf_trace_is_active(call->inputs[i]->trace);
  return is_inside;
}

static wf_status call_directly(const wf_compiled *compiled, const query *call, wf_array *outputs) {
  wf_array *inputs = calloc(call->input_count + 1, sizeof(wf_array));
  if (!inputs) return wf_out_of_memory();
  for (size_t i = 0; i < call->input_count; i++) inputs[i] = wf_unchanged(call->inputs[i]);
  wf_status status =
      wf_call_function(&(wf_traced_call){compiled->function, compiled->context, inputs,
                                         call->input_count, outputs, call->output_count});
  free(inputs);
  return status;
}

static wf_status run(wf_compiled *compiled, query *call, wf_array *outputs) {
  // Only the function can tell whether it now captures something that the transform is tracing.
  if (compiled->function && is_inside_transform(call))
    return call_directly(compiled, call, outputs);
  wf_recipe *recipe = find_ready(compiled, call);
  wf_status status = WF_OK;
  if (!recipe) {
    status = compiled->function ? trace(compiled, call, NULL, &recipe)
                                : instantiate(compiled, call, &recipe);
    if (!status) status = remember(compiled, call, recipe);
  }
  if (!status) status = wf_replay(recipe, call->inputs, outputs);
  wf_recipe_release(recipe);
  return status;
}

static wf_status check_query(const wf_compiled *compiled, const query *call) {
  if (!compiled) return wf_fail(WF_VALUE_ERROR, "[compile] the compiled function is NULL");
  return wf_first_failure(call->inputs, call->input_count) ? wf_last_status() : WF_OK;
}

static wf_status check_output_count(size_t count) {
  if (count <= INT32_MAX) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "[compile] a function cannot have %zu outputs", count);
}

wf_status(wf_compiled_call)(wf_compiled *compiled, const wf_array *inputs, size_t input_count,
                            wf_array *outputs, size_t output_count,
                            const wf_compiled_call_options *options) {
  wf_compiled_call_options given;
  wf_copy_options(&given, sizeof given, options);
  if (output_count && !outputs)
    return wf_fail(WF_VALUE_ERROR, "[compile] the list of outputs is NULL");
  if (check_output_count(output_count)) return WF_VALUE_ERROR;
  query call = {inputs, input_count, output_count, given.names, {0}};
  wf_scope scope = wf_scope_open();
  wf_status status = check_query(compiled, &call);
  if (!status) status = run(compiled, &call, outputs);
  return wf_close_with(&scope, status, outputs, output_count);
}

wf_status wf_keep_signatures(wf_compiled *compiled, wf_recipe *const *recipes, size_t count) {
  for (size_t i = 0; i < count; i++) {
    if (wf_recipe_describe(recipes[i])) return WF_MEMORY_ERROR;
  }
  wf_recipe_list *list = &compiled->signatures;
  pthread_mutex_lock(&compiled->lock);
  bool ok = WF_RESERVE(list, list->count + count);
  for (size_t i = 0; ok && i < count; i++)
    list->items[list->count++] = wf_recipe_retain(recipes[i]);
  pthread_mutex_unlock(&compiled->lock);
  return ok ? WF_OK : wf_out_of_memory();
}

wf_status(wf_compiled_add_signature)(wf_compiled *compiled, const wf_array *examples,
                                     size_t input_count, size_t output_count,
                                     const wf_signature_options *options) {
  wf_signature_options given;
  wf_copy_options(&given, sizeof given, options);
  query call = {examples, input_count, output_count, given.names, {0}};
  WF_SCOPE;
  if (check_query(compiled, &call) || check_output_count(output_count)) return wf_last_status();
  if (!compiled->function) {
    return wf_fail(WF_VALUE_ERROR, "[compile] a loaded function cannot be traced again");
  }
  wf_recipe *recipes[(1 << WF_MAX_VARIABLES) + 1] = {0};
  wf_status status = trace(compiled, &call, given.shapeless ? &given : NULL, recipes);
  size_t count = 0;
  while (recipes[count]) count++;
  if (!status) status = wf_keep_signatures(compiled, recipes, count);
  for (size_t i = 0; i < count; i++) wf_recipe_release(recipes[i]);
  return status;
}

size_t wf_compiled_signature_count(wf_compiled *compiled) {
  if (!compiled) return 0;
  pthread_mutex_lock(&compiled->lock);
  size_t count = compiled->signatures.count;
  pthread_mutex_unlock(&compiled->lock);
  return count;
}

wf_status wf_compiled_get_signature(wf_compiled *compiled, size_t index, wf_signature *signature) {
  if (!compiled || !signature) return wf_fail(WF_VALUE_ERROR, "[compile] an argument is NULL");
  const wf_recipe *recipe = wf_signature_at(compiled, index);
  if (!recipe) return wf_fail(WF_INDEX_ERROR, "[compile] there is no signature %zu", index);
  wf_signature all = {sizeof all, recipe->input_count, recipe->output_count, recipe->names,
                      recipe->text};
  wf_copy_result(signature, &all, sizeof all);
  return WF_OK;
}

wf_status(wf_compiled_find_signature)(wf_compiled *compiled, const wf_array *inputs,
                                      size_t input_count, size_t *index,
                                      const wf_compiled_call_options *options) {
  wf_compiled_call_options given;
  wf_copy_options(&given, sizeof given, options);
  if (!index) return wf_fail(WF_VALUE_ERROR, "[compile] the index is NULL");
  query call = {inputs, input_count, SIZE_MAX, given.names, {0}};
  WF_SCOPE;
  return check_query(compiled, &call) ? wf_last_status() : find_signature(compiled, &call, index);
}

const wf_dict *wf_compiled_metadata(const wf_compiled *compiled) {
  return compiled ? compiled->metadata : NULL;
}
