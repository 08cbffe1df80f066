// Named parameters: creating them on first use, and saving and loading them.
#include "nn/params.h"

#include <stdlib.h>
#include <string.h>
#include <weft/weft.h>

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
  if (params) {
    *params = (wf_params){wf_dict_new(), wf_dict_new(), wf_dict_new(), .options = given};
    if (params->values && params->states && params->advanced) return params;
  }
  wf_params_free(params);
  out_of_memory();
  return NULL;
}

void wf_params_free(wf_params *params) {
  if (!params) return;
  wf_dict_free(params->values);
  wf_dict_free(params->states);
  wf_dict_free(params->advanced);
  for (wf_freezing *earlier; params->freezing; params->freezing = earlier) {
    earlier = params->freezing->earlier;
    free(params->freezing);
  }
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

wf_array wf_params_at(const wf_params *params, size_t position) {
  if (position < params->traced_count) return wf_autorelease(wf_retain(params->traced[position]));
  return wf_dict_at(params->values, position);
}

wf_array wf_params_get(const wf_params *params, const char *name) {
  if (check_arguments(params, name)) return wf_last_error_array();
  int64_t position = wf_dict_find(params->values, name);
  if (position >= 0) return wf_params_at(params, (size_t)position);
  return wf_error_array(WF_VALUE_ERROR, "[params] there is no parameter '%s'", name);
}

// `value`, made fit to take the place of the parameter `name` if there is one.
static wf_array as_replacement(const wf_params *params, const char *name, wf_array value) {
  int64_t position = wf_dict_find(params->values, name);
  if (position < 0 || wf_failed(value)) return value;
  if ((size_t)position < params->traced_count) {
    return wf_error_array(WF_VALUE_ERROR, "[params] cannot replace '%s' inside a loss", name);
  }
  wf_array old = wf_params_at(params, (size_t)position);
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

static wf_array create(wf_params *params, const char *name, wf_ints shape, wf_param_options given) {
  if (params->complete) {
    return wf_error_array(WF_VALUE_ERROR, "[params] the file that was loaded has no '%s'", name);
  }
  WF_SCOPE;
  wf_array key = wf_random_key(seed_for(params->options.seed, name));
  wf_array value = given.initializer ? given.initializer(shape, key, given.context)
                                     : wf_zeros(shape, WF_FLOAT32);
  wf_dtype dtype = params->options.dtype ? params->options.dtype : WF_FLOAT32;
  value = wf_astype(value, given.is_state ? wf_promote_types(dtype, WF_FLOAT32) : dtype);
  if (!wf_failed(value) && !wf_has_shape(value, shape)) {
    value = wf_error_array(WF_VALUE_ERROR, "[params] '%s' needs shape %s; its initializer gave %s",
                           name, WF_INTS_TEXT(shape), WF_INTS_TEXT(wf_shape(value)));
  }
  return wf_escape(wf_dict_set(params->values, name, value) ? wf_last_error_array() : value);
}

// Layers do this at every call, so it avoids the cost of snprintf.
wf_status wf_join_names(const char *layer, const char *name, char joined[WF_NAME_SIZE]) {
  size_t layer_length = layer ? strlen(layer) : 0, name_size = strlen(name) + 1;
  if (layer_length + 1 + name_size > WF_NAME_SIZE) {
    return wf_fail(WF_VALUE_ERROR, "[params] a name must be under %d bytes", WF_NAME_SIZE - 1);
  }
  if (layer_length) {
    memcpy(joined, layer, layer_length);
    joined[layer_length++] = '.';
  }
  memcpy(joined + layer_length, name, name_size);
  return WF_OK;
}

// A file does not say which of its arrays are state, so a layer does each time it asks for one.
static wf_array as_state(wf_params *params, const char *name, wf_array value) {
  if (wf_dict_find(params->states, name) < 0 &&
      wf_dict_set(params->states, name, wf_weak_bool(true))) {
    return wf_last_error_array();
  }
  if (!params->traced) return value;
  bool has_advanced = wf_dict_find(params->advanced, name) >= 0;
  return has_advanced ? wf_dict_get(params->advanced, name) : wf_stop_gradient(value);
}

wf_array(wf_param)(wf_params *params, const char *layer, const char *name, wf_ints shape,
                   const wf_param_options *options) {
  wf_param_options given;
  wf_copy_options(&given, sizeof given, options);
  char joined[WF_NAME_SIZE];
  if (check_arguments(params, name) || wf_join_names(layer, name, joined)) {
    return wf_last_error_array();
  }
  if (shape.count && !shape.items) return wf_error_array(WF_VALUE_ERROR, "[params] a NULL shape");
  int64_t position = wf_dict_find(params->values, joined);
  wf_array value =
      position < 0 ? create(params, joined, shape, given) : wf_params_at(params, (size_t)position);
  if (wf_failed(value)) return value;
  if (!wf_has_shape(value, shape)) {
    return wf_error_array(WF_VALUE_ERROR, "[params] '%s' has shape %s, but its layer needs %s",
                          joined, WF_INTS_TEXT(wf_shape(value)), WF_INTS_TEXT(shape));
  }
  bool may_write = params->traced || position < 0;  // otherwise, other threads may be here too
  return given.is_state && may_write ? as_state(params, joined, value) : value;
}

wf_status wf_param_advance(wf_params *params, const char *layer, const char *name, wf_array next) {
  char joined[WF_NAME_SIZE];
  if (check_arguments(params, name) || wf_join_names(layer, name, joined) || wf_check(next)) {
    return wf_last_status();
  }
  if (!params->traced) return WF_OK;
  WF_SCOPE;
  wf_array old = wf_dict_get(params->values, joined);
  if (wf_dict_find(params->states, joined) < 0 || !wf_has_shape(old, wf_shape(next))) {
    return wf_fail(WF_VALUE_ERROR, "[params] '%s' is not state of shape %s", joined,
                   WF_INTS_TEXT(wf_shape(next)));
  }
  return wf_dict_set(params->advanced, joined, wf_astype(wf_stop_gradient(next), wf_dtype_of(old)));
}

wf_status wf_params_save(const wf_params *params, const char *path) {
  wf_status status = check_arguments(params, "");
  return status ? status : wf_save_safetensors(path, params->values);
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
    status = wf_dict_set(merged, name, as_replacement(params, name, wf_dict_at(loaded, i)));
  }
  return status;
}

wf_dict *wf_params_merged(const wf_params *params, const wf_dict *loaded, bool partial) {
  wf_dict *merged = wf_dict_new();
  if (merged && !merge(params, loaded, partial, merged)) return merged;
  wf_dict_free(merged);
  return NULL;
}

static wf_status convert_floats(wf_dict *arrays, wf_dtype dtype) {
  WF_SCOPE;
  wf_status status = WF_OK;
  for (size_t i = 0; dtype && i < wf_dict_count(arrays) && !status; i++) {
    wf_array value = wf_dict_at(arrays, i);
    if (wf_dtype_is_float(wf_dtype_of(value))) value = wf_astype(value, dtype);
    status = wf_dict_set(arrays, wf_dict_name(arrays, i), value);
  }
  return status;
}

wf_status(wf_params_load)(wf_params *params, const char *path,
                          const wf_params_load_options *options) {
  wf_params_load_options given;
  wf_copy_options(&given, sizeof given, options);
  if (check_arguments(params, "")) return wf_last_status();
  wf_dict *loaded = wf_load_safetensors(path), *merged = NULL;
  if (!loaded) return wf_last_status();
  if (wf_dict_get_metadata(loaded, WF_CHECKPOINT_KEY)) {
    wf_fail(WF_VALUE_ERROR, "[params] this is a checkpoint, which wf_load_checkpoint reads");
  } else if (!convert_floats(loaded, params->options.dtype)) {
    merged = wf_params_merged(params, loaded, given.partial);
  }
  wf_dict_free(loaded);
  if (!merged) return wf_fail(wf_last_status(), "%s (loading %s)", wf_last_error(), path);
  wf_dict_free(params->values);
  params->values = merged;
  params->complete = !given.partial;
  return WF_OK;
}
