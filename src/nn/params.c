// Named parameters: creating them on first use, saving and loading them, and their gradients.
#include "nn/params.h"

#include <stdlib.h>
#include <string.h>
#include <weft/weft.h>

enum { NAME_SIZE = 1024 };

static wf_status out_of_memory(void) { return wf_fail(WF_MEMORY_ERROR, "[params] out of memory"); }

static wf_status check_arguments(const wf_params *params, const char *name) {
  if (params && name) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "[params] the %s NULL", params ? "name is" : "parameters are");
}

bool wf_has_shape(wf_array a, wf_ints shape) {
  wf_ints own = wf_shape(a);
  if (own.count != shape.count) return false;
  return !own.count || memcmp(own.items, shape.items, own.count * sizeof *own.items) == 0;
}

wf_params *(wf_params_new)(const wf_params_options *options) {
  wf_params_options given;
  wf_copy_options(&given, sizeof given, options);
  if (given.dtype && !wf_dtype_is_float(given.dtype)) {
    wf_fail(WF_TYPE_ERROR, "[params] the dtype must be a float, not %s",
            wf_dtype_name(given.dtype));
    return NULL;
  }
  wf_params *params = malloc(sizeof *params);
  if (params) *params = (wf_params){.values = wf_dict_new(), .options = given};
  if (params && params->values) return params;
  free(params);
  out_of_memory();
  return NULL;
}

void wf_params_free(wf_params *params) {
  if (params) wf_dict_free(params->values);
  free(params);
}

size_t wf_params_count(const wf_params *params) {
  return params ? wf_dict_count(params->values) : 0;
}

const char *wf_params_name(const wf_params *params, size_t position) {
  return params ? wf_dict_name(params->values, position) : NULL;
}

bool wf_params_has(const wf_params *params, const char *name) {
  return params && wf_dict_find(params->values, name) >= 0;
}

static wf_array value_at(const wf_params *params, size_t position) {
  if (position < params->traced_count) return wf_autorelease(wf_retain(params->traced[position]));
  return wf_dict_at(params->values, position);
}

wf_array wf_params_get(const wf_params *params, const char *name) {
  if (check_arguments(params, name)) return wf_last_error_array();
  int64_t position = wf_dict_find(params->values, name);
  if (position >= 0) return value_at(params, (size_t)position);
  return wf_error_array(WF_VALUE_ERROR, "[params] there is no parameter '%s'", name);
}

// `value`, made fit to take the place of the parameter `name` if there is one.
static wf_array as_replacement(const wf_params *params, const char *name, wf_array value) {
  int64_t position = wf_dict_find(params->values, name);
  if (position < 0 || wf_failed(value)) return value;
  if ((size_t)position < params->traced_count) {
    return wf_error_array(WF_VALUE_ERROR, "[params] cannot replace '%s' inside a loss", name);
  }
  wf_array old = value_at(params, (size_t)position);
  if (wf_failed(old)) return old;
  if (wf_has_shape(value, wf_shape(old))) return wf_astype(value, wf_dtype_of(old));
  return wf_error_array(WF_VALUE_ERROR, "[params] '%s' has shape %s, but its new value has %s",
                        name, WF_INTS_TEXT(wf_shape(old)), WF_INTS_TEXT(wf_shape(value)));
}

wf_status wf_params_set(wf_params *params, const char *name, wf_array value) {
  WF_SCOPE;
  wf_status status = check_arguments(params, name);
  return status ? status : wf_dict_set(params->values, name, as_replacement(params, name, value));
}

// FNV-1a over the seed and the name. Every seeded model depends on it, so it must never change.
static uint64_t seed_for(uint64_t seed, const char *name) {
  const uint64_t prime = 0x100000001b3;
  uint64_t hash = 0xcbf29ce484222325;
  for (int shift = 0; shift < 64; shift += 8) hash = (hash ^ (seed >> shift & 0xff)) * prime;
  for (; *name; name++) hash = (hash ^ (uint8_t)*name) * prime;
  return hash;
}

static wf_array create(wf_params *params, const char *name, wf_ints shape,
                       const wf_param_options *options) {
  if (params->complete) {
    return wf_error_array(WF_VALUE_ERROR, "[params] the file that was loaded has no '%s'", name);
  }
  wf_param_options given;
  wf_copy_options(&given, sizeof given, options);
  WF_SCOPE;
  wf_array key = wf_random_key(seed_for(params->options.seed, name));
  wf_array value = given.initializer ? given.initializer(shape, key, given.context)
                                     : wf_zeros(shape, WF_FLOAT32);
  value = wf_astype(value, params->options.dtype ? params->options.dtype : WF_FLOAT32);
  if (!wf_failed(value) && !wf_has_shape(value, shape)) {
    value = wf_error_array(WF_VALUE_ERROR, "[params] '%s' needs shape %s; its initializer gave %s",
                           name, WF_INTS_TEXT(shape), WF_INTS_TEXT(wf_shape(value)));
  }
  return wf_escape(wf_dict_set(params->values, name, value) ? wf_last_error_array() : value);
}

// Writes "layer.name". Layers do this at every call, so it avoids the cost of snprintf.
static bool join_names(const char *layer, const char *name, char joined[NAME_SIZE]) {
  size_t layer_length = layer ? strlen(layer) : 0, name_size = strlen(name) + 1;
  if (layer_length + 1 + name_size > NAME_SIZE) return false;
  if (layer_length) {
    memcpy(joined, layer, layer_length);
    joined[layer_length++] = '.';
  }
  memcpy(joined + layer_length, name, name_size);
  return true;
}

wf_array(wf_param)(wf_params *params, const char *layer, const char *name, wf_ints shape,
                   const wf_param_options *options) {
  if (check_arguments(params, name)) return wf_last_error_array();
  if (shape.count && !shape.items) return wf_error_array(WF_VALUE_ERROR, "[params] a NULL shape");
  char joined[NAME_SIZE];
  if (!join_names(layer, name, joined)) {
    return wf_error_array(WF_VALUE_ERROR, "[params] a name must be under %d bytes", NAME_SIZE - 1);
  }
  int64_t position = wf_dict_find(params->values, joined);
  if (position < 0) return create(params, joined, shape, options);
  wf_array value = value_at(params, (size_t)position);
  if (wf_failed(value) || wf_has_shape(value, shape)) return value;
  return wf_error_array(WF_VALUE_ERROR, "[params] '%s' has shape %s, but its layer needs %s",
                        joined, WF_INTS_TEXT(wf_shape(value)), WF_INTS_TEXT(shape));
}

wf_status wf_params_save(const wf_params *params, const char *path) {
  wf_status status = check_arguments(params, "");
  return status ? status : wf_save_safetensors(path, params->values);
}

static void keep_first(wf_params *params, size_t count) {
  for (size_t i = wf_params_count(params); i > count; i--) {
    wf_dict_remove(params->values, wf_params_name(params, i - 1));
  }
}

// Fills `merged` with the present parameters, in their order, and then with what a file gave.
static wf_status merge(const wf_params *params, const wf_dict *loaded, bool partial,
                       wf_dict *merged) {
  WF_SCOPE;
  wf_status status = WF_OK;
  for (size_t i = 0; i < wf_params_count(params) && !status; i++) {
    const char *name = wf_params_name(params, i);
    if (!partial && wf_dict_find(loaded, name) < 0) {
      return wf_fail(WF_VALUE_ERROR, "[params] the file has no '%s'", name);
    }
    status = wf_dict_set(merged, name, wf_dict_at(params->values, i));
  }
  for (size_t i = 0; i < wf_dict_count(loaded) && !status; i++) {
    const char *name = wf_dict_name(loaded, i);
    wf_array value = wf_dict_at(loaded, i);
    if (params->options.dtype && wf_dtype_is_float(wf_dtype_of(value))) {
      value = wf_astype(value, params->options.dtype);
    }
    status = wf_dict_set(merged, name, as_replacement(params, name, value));
  }
  return status;
}

wf_status(wf_params_load)(wf_params *params, const char *path,
                          const wf_params_load_options *options) {
  wf_params_load_options given;
  wf_copy_options(&given, sizeof given, options);
  if (check_arguments(params, "")) return wf_last_status();
  wf_dict *loaded = wf_load_safetensors(path);
  if (!loaded) return wf_last_status();

  wf_dict *merged = wf_dict_new();
  wf_status status = merged ? merge(params, loaded, given.partial, merged) : wf_last_status();
  wf_dict_free(loaded);
  if (status) {
    wf_dict_free(merged);
    return wf_fail(status, "%s (loading %s)", wf_last_error(), path);
  }
  wf_dict_free(params->values);
  params->values = merged;
  params->complete = !given.partial;
  return WF_OK;
}

typedef struct loss_call {
  wf_loss_function loss;
  wf_params *params;
  const wf_array *batch;
  void *context;
  size_t count;  // of the parameters that are differentiated
} loss_call;

static wf_array call_loss(const wf_array *inputs, void *context) {
  const loss_call *call = context;
  wf_params *params = call->params;
  const wf_array *outer = params->traced;
  size_t outer_count = params->traced_count;
  params->traced = inputs;
  params->traced_count = call->count;
  wf_array value = call->loss(params, call->batch, call->context);
  params->traced = outer;
  params->traced_count = outer_count;
  return value;
}

// The loss, and its gradients for the parameters that exist before it is called.
static wf_array differentiate(loss_call *call, wf_dict *gradients) {
  size_t count = call->count = wf_params_count(call->params);
  wf_array *inputs = calloc(2 * count + 1, sizeof(wf_array));
  if (!inputs) return wf_error_array(WF_MEMORY_ERROR, "[params] out of memory");
  wf_array *slopes = inputs + count;
  WF_SCOPE;
  for (size_t i = 0; i < count; i++) inputs[i] = value_at(call->params, i);
  wf_array value = wf_value_and_grad(call_loss, call, inputs, count, slopes);
  for (size_t i = 0; i < count && !wf_failed(value); i++) {
    if (!wf_dtype_is_float(wf_dtype_of(inputs[i]))) continue;
    if (wf_dict_set(gradients, wf_params_name(call->params, i), slopes[i])) {
      value = wf_last_error_array();
    }
  }
  free(inputs);
  return wf_escape(value);
}

wf_array wf_params_value_and_grad(wf_loss_function loss, wf_params *params, const wf_array *batch,
                                  size_t batch_count, void *context, wf_dict *gradients) {
  wf_dict_clear(gradients);
  if (check_arguments(params, "")) return wf_last_error_array();
  if (!loss || !gradients || (batch_count && !batch)) {
    return wf_error_array(WF_VALUE_ERROR, "[params] the loss, batch or gradients are NULL");
  }
  for (size_t i = 0; i < batch_count; i++) {
    if (wf_check(batch[i])) return wf_last_error_array();
  }
  WF_SCOPE;
  size_t old_count = wf_params_count(params);
  loss_call call = {.loss = loss, .params = params, .batch = batch, .context = context};
  wf_array value = differentiate(&call, gradients);
  if (!wf_failed(value) && wf_params_count(params) > call.count) {
    value = differentiate(&call, gradients);
  }
  if (!wf_failed(value) && wf_params_count(params) > call.count) {
    value = wf_error_array(WF_VALUE_ERROR, "[params] the loss creates more at each call, as '%s'",
                           wf_params_name(params, call.count));
  }
  if (wf_check(value)) {
    // A batch of the wrong shape would otherwise fix the wrong shapes for good.
    keep_first(params, old_count);
    wf_dict_clear(gradients);
  }
  return wf_escape(value);
}
