// Finding, checking and keeping the weights of a model.
#include "common/loader.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/checksum.h"
#include "base/util.h"

wf_status wf_check_model_dtype(wf_dtype dtype) {
  if (!dtype || wf_dtype_is_float(dtype)) return WF_OK;
  return wf_fail(WF_TYPE_ERROR, "the dtype must be a float, not %s", wf_dtype_name(dtype));
}

static const char *joined(char whole[WF_NAME_SIZE], const char *name, const char *suffix) {
  snprintf(whole, WF_NAME_SIZE, "%.160s%.31s", name, suffix);
  return whole;
}

// Old checkpoints call a norm's weight and bias gamma and beta.
static int64_t position_of(const wf_loader *loader, const char *name, const char *suffix) {
  char whole[WF_NAME_SIZE];
  int64_t position = wf_dict_find(loader->file, joined(whole, name, suffix));
  const char *older = !strcmp(suffix, ".weight") ? ".gamma"
                      : !strcmp(suffix, ".bias") ? ".beta"
                                                 : 0;
  return position < 0 && older ? wf_dict_find(loader->file, joined(whole, name, older)) : position;
}

bool wf_loader_has(const wf_loader *loader, const char *name, const char *suffix) {
  return position_of(loader, name, suffix) >= 0;
}

static void mark_used(wf_loader *loader, size_t position) {
  if (!loader->was_used) loader->was_used = calloc(wf_dict_count(loader->file), sizeof(bool));
  if (wf_problem_allocated(&loader->problem, loader->was_used)) loader->was_used[position] = true;
}

// A tensor that must be there, unchecked.
static wf_array take(wf_loader *loader, const char *name, const char *suffix) {
  int64_t position = position_of(loader, name, suffix);
  if (position < 0) {
    wf_problem_note(&loader->problem, WF_VALUE_ERROR, "the weight '%s%s' is missing", name, suffix);
    return NULL;
  }
  mark_used(loader, (size_t)position);
  return wf_dict_at(loader->file, (size_t)position);
}

// Checks `dense`, which is a weight or stands for one, and counts its elements.
static bool admit(wf_loader *loader, const char *name, const char *suffix, wf_array dense,
                  wf_ints shape) {
  if (loader->problem.status) return false;
  wf_ints found = wf_shape(dense);
  if (wf_failed(dense)) {
    wf_problem_note(&loader->problem, wf_error_kind(dense), "the weight '%s%s': %s", name, suffix,
                    wf_error(dense));
  } else if (!wf_dtype_is_float(wf_dtype_of(dense))) {
    wf_problem_note(&loader->problem, WF_TYPE_ERROR, "the weight '%s%s' holds %s, not floats", name,
                    suffix, wf_dtype_name(wf_dtype_of(dense)));
  } else if (found.count != shape.count ||
             memcmp(found.items, shape.items, shape.count * sizeof(int64_t)) != 0) {
    wf_problem_note(&loader->problem, WF_VALUE_ERROR,
                    "the weight '%s%s' has shape %s, but the settings call for %s", name, suffix,
                    WF_INTS_TEXT(found), WF_INTS_TEXT(shape));
  }
  loader->parameter_count += wf_size(dense);
  return !loader->problem.status;
}

// Matrices keep the variance of what they multiply, and scales lie around 1. A name always gives
// the same values.
static wf_array made_up(const wf_loader *loader, const char *name, const char *suffix,
                        wf_ints shape) {
  bool is_scale = shape.count == 1 && strcmp(suffix, ".weight") == 0;
  double reach = shape.count > 1 ? sqrt(3.0 / (double)shape.items[shape.count - 1]) : 0.5;
  wf_array key = wf_random_key(wf_checksum((uint32_t)strlen(suffix), name, strlen(name)));
  wf_array values = wf_random_uniform(is_scale - reach, is_scale + reach, shape, .key = key);
  return wf_astype(values, loader->dtype);
}

static bool is_gguf_block(const wf_loader *loader, const char *name, const char *suffix,
                          wf_quantized *blocks) {
  char whole[WF_NAME_SIZE];
  if (!wf_dict_is_quantized(loader->file, joined(whole, name, suffix))) return false;
  *blocks = wf_dict_get_quantized(loader->file, whole);
  return true;
}

wf_array wf_loader_read(wf_loader *loader, const char *name, const char *suffix, wf_ints shape) {
  if (loader->problem.status) return NULL;
  wf_array a = loader->file ? take(loader, name, suffix) : made_up(loader, name, suffix, shape);
  wf_quantized blocks;
  if (is_gguf_block(loader, name, suffix, &blocks)) a = wf_dequantize(blocks);
  return admit(loader, name, suffix, a, shape) ? a : NULL;
}

// MLX's entry has two names. Under the second, other tools describe formats of their own.
void wf_loader_read_quantization(wf_loader *loader, const wf_config *config) {
  wf_config section = wf_config_section(config, "quantization|quantization_config");
  section.behind = NULL;
  const char *method = wf_config_text(&section, "quant_method", NULL);
  if (method) {
    wf_problem_note(config->problem, WF_UNSUPPORTED_ERROR,
                    "weights quantised by '%.80s' are not supported; use the original model, or an "
                    "MLX or GGUF version",
                    method);
  }
  loader->quantization = section.object;
}

// Sets the mode, bits and group size that config.json gives a module. False if it is to stay dense.
static bool find_format(wf_loader *loader, const char *module, wf_quantized *format) {
  const wf_json *own = wf_json_get(loader->quantization, module);
  if (!loader->quantization || (own && own->kind == WF_JSON_BOOL && !own->boolean)) return false;
  wf_config config = {own && own->kind == WF_JSON_OBJECT ? own : loader->quantization, NULL,
                      &loader->problem};
  const char *mode = wf_config_text(&config, "mode", "affine");
  if (wf_quant_mode_from_name(mode, &format->mode) || format->mode > WF_QUANT_NVFP4) {
    wf_problem_note(&loader->problem, WF_UNSUPPORTED_ERROR,
                    "the quantisation mode '%.80s' is not supported", mode);
    return false;
  }
  const wf_quant_info *info = wf_quant_mode_info(format->mode);
  format->bits = (int)wf_config_size(&config, "bits", info->bits);
  format->group_size = (int)wf_config_size(&config, "group_size", info->block_length);
  return true;
}

static wf_matrix made_up_matrix(wf_loader *loader, const char *module, wf_ints shape) {
  wf_quantized format = {0};
  wf_matrix matrix = {.parts.data = made_up(loader, module, ".weight", shape)};
  if (find_format(loader, module, &format) && shape.items[shape.count - 1] % format.group_size == 0)
    matrix = (wf_matrix){wf_quantize(matrix.parts.data, .mode = format.mode, .bits = format.bits,
                                     .group_size = format.group_size),
                         true};
  return matrix;
}

static wf_matrix stored_matrix(wf_loader *loader, const char *module) {
  wf_matrix matrix = {.parts.data = take(loader, module, ".weight")};
  matrix.is_quantized = is_gguf_block(loader, module, ".weight", &matrix.parts);
  if (matrix.is_quantized || !wf_loader_has(loader, module, ".scales")) return matrix;
  if (!find_format(loader, module, &matrix.parts)) {
    wf_problem_note(&loader->problem, WF_VALUE_ERROR,
                    "'%s' is quantised, but the setting 'quantization' does not say how", module);
  }
  matrix.is_quantized = true;
  matrix.parts.scales = take(loader, module, ".scales");
  if (matrix.parts.mode == WF_QUANT_AFFINE) matrix.parts.biases = take(loader, module, ".biases");
  return matrix;
}

wf_matrix wf_loader_read_matrix(wf_loader *loader, const char *module, wf_ints shape) {
  if (loader->problem.status) return (wf_matrix){0};
  wf_matrix matrix =
      loader->file ? stored_matrix(loader, module) : made_up_matrix(loader, module, shape);
  // This is never evaluated. Building it checks that the parts fit together.
  wf_array dense = matrix.is_quantized ? wf_dequantize(matrix.parts) : matrix.parts.data;
  return admit(loader, module, ".weight", dense, shape) ? matrix : (wf_matrix){0};
}

wf_dtype wf_loader_dtype_of(const wf_loader *loader, const char *module) {
  int64_t position = position_of(loader, module, ".scales");
  bool has_scales = position >= 0;
  if (!has_scales) position = position_of(loader, module, ".weight");
  if (position < 0) return WF_NO_DTYPE;
  wf_dtype dtype = wf_dtype_of(wf_dict_at(loader->file, (size_t)position));
  return wf_dtype_is_float(dtype) ? dtype : WF_NO_DTYPE;
}

static bool record(wf_loader *loader, const wf_loaded *weight) {
  if (loader->problem.status) return false;
  if (wf_problem_check(&loader->problem, wf_check(weight->made))) return false;
  if (!wf_problem_allocated(&loader->problem, WF_PUSH(&loader->weights, *weight))) return false;
  const wf_quantized *parts = &weight->stored.parts;
  wf_retain(parts->data);
  wf_retain(weight->made);
  loader->bytes += wf_nbytes(weight->made);
  if (parts->scales) loader->bytes += wf_nbytes(wf_retain(parts->scales));
  if (parts->biases) loader->bytes += wf_nbytes(wf_retain(parts->biases));
  return true;
}

wf_array wf_loader_keep(wf_loader *loader, const char *name, const char *suffix, wf_array stored,
                        wf_array made) {
  wf_loaded weight = {.stored.parts.data = stored, .made = made};
  joined(weight.name, name, suffix);
  return record(loader, &weight) ? made : NULL;
}

wf_linear wf_loader_keep_matrix(wf_loader *loader, const char *module, wf_matrix stored) {
  if (loader->problem.status) return (wf_linear){0};
  if (!stored.is_quantized && loader->is_exact) {
    stored.parts.data = wf_astype(stored.parts.data, loader->dtype);
  }
  wf_linear layer = {.weight = stored, .rounds = !loader->is_exact};
  if (!stored.is_quantized) layer.transposed = wf_swapaxes(stored.parts.data, -1, -2);
  wf_loaded weight = {.is_matrix = true, .stored = stored};
  weight.made = stored.is_quantized ? stored.parts.data : layer.transposed;
  joined(weight.name, module, "");
  return record(loader, &weight) ? layer : (wf_linear){0};
}

wf_array wf_loader_array(wf_loader *loader, const char *name, const char *suffix, wf_ints shape) {
  wf_array stored = wf_loader_read(loader, name, suffix, shape);
  return wf_loader_keep(loader, name, suffix, stored, wf_astype(stored, loader->dtype));
}

void wf_loader_add_bias(wf_loader *loader, const char *module, int64_t width, wf_linear *layer) {
  layer->bias = wf_loader_array(loader, module, ".bias", WF_SHAPE(width));
}

wf_linear wf_loader_linear(wf_loader *loader, const char *module, wf_ints shape, bool has_bias) {
  wf_matrix stored = wf_loader_read_matrix(loader, module, shape);
  wf_linear layer = wf_loader_keep_matrix(loader, module, stored);
  if (has_bias) wf_loader_add_bias(loader, module, shape.items[0], &layer);
  return layer;
}

wf_norm wf_loader_norm(wf_loader *loader, const char *module, int64_t width, bool has_bias,
                       double eps, double offset) {
  wf_array stored = wf_loader_read(loader, module, ".weight", WF_SHAPE(width));
  wf_array weight = offset != 0 ? wf_add(wf_astype(stored, WF_FLOAT32), offset) : stored;
  wf_norm norm = {.eps = eps};
  norm.weight = wf_loader_keep(loader, module, ".weight", stored, wf_astype(weight, loader->dtype));
  if (has_bias) norm.bias = wf_loader_array(loader, module, ".bias", WF_SHAPE(width));
  return norm;
}

void wf_loader_ignore(wf_loader *loader, const char *text) {
  for (size_t i = 0; i < wf_dict_count(loader->file); i++) {
    if (strstr(wf_dict_name(loader->file, i), text)) mark_used(loader, i);
  }
}

wf_status wf_loader_finish(wf_loader *loader) {
  for (size_t i = 0; i < wf_dict_count(loader->file) && !loader->problem.status; i++) {
    if (loader->was_used && loader->was_used[i]) continue;
    wf_problem_note(&loader->problem, WF_VALUE_ERROR,
                    "the weight '%.200s' is unexpected: the settings have no place for it",
                    wf_dict_name(loader->file, i));
  }
  loader->quantization = NULL;
  return wf_problem_raise(&loader->problem);
}

// One weight at a time, so that temporaries stay small and layers share their plans.
static wf_status evaluate(wf_loader *loader) {
  for (size_t i = 0; i < loader->weights.count; i++) {
    const wf_loaded *weight = &loader->weights.items[i];
    const wf_quantized *parts = &weight->stored.parts;
    wf_array arrays[4] = {weight->made};
    size_t count = 1;
    if (weight->is_matrix) arrays[count++] = parts->data;
    if (parts->scales) arrays[count++] = parts->scales;
    if (parts->biases) arrays[count++] = parts->biases;
    if (wf_eval(arrays, count)) return wf_last_status();
  }
  return WF_OK;
}

// Mapped weights take none of the CPU's allowance, but a GPU must hold them all.
wf_status wf_loader_make_ready(wf_loader *loader) {
  wf_device device = wf_default_stream().device;
  wf_memory_usage usage = {.size = sizeof usage};
  if (wf_get_memory_usage(device, &usage)) return wf_last_status();
  int64_t room = wf_max64(usage.limit - usage.active, 0);
  double megabytes = (double)loader->bytes / 1e6;
  if (device.kind != WF_CPU && loader->bytes > room) {
    return wf_fail(WF_MEMORY_ERROR, "its weights take %.0f MB, and %s has room for %.0f MB",
                   megabytes, wf_device_description(device), (double)room / 1e6);
  }
  wf_status status = evaluate(loader);
  if (status != WF_MEMORY_ERROR) return status;
  return wf_fail(status, "out of memory for its %.0f MB of weights", megabytes);
}

static void release(const wf_loaded *weight) {
  wf_release(weight->stored.parts.data);
  wf_release(weight->stored.parts.scales);
  wf_release(weight->stored.parts.biases);
  wf_release(weight->made);
}

void wf_loader_free(wf_loader *loader) {
  for (size_t i = 0; i < loader->weights.count; i++) release(&loader->weights.items[i]);
  free(loader->weights.items);
  free(loader->was_used);
  wf_dict_free(loader->file);
}

// A sum, so that it does not depend on how the tensors are ordered or sharded.
wf_status wf_loader_fingerprint(const wf_loader *loader, uint32_t *sum) {
  enum { SAMPLE_BYTES = 1024 };
  WF_SCOPE;
  *sum = 0;
  for (size_t i = 0; i < wf_dict_count(loader->file); i++) {
    wf_array a = wf_dict_at(loader->file, i);
    const void *bytes = wf_data(a, wf_dtype_of(a));
    if (!bytes && wf_last_status() == WF_MEMORY_ERROR) return WF_MEMORY_ERROR;
    if (bytes) *sum += wf_checksum(0, bytes, (size_t)wf_min64(wf_nbytes(a), SAMPLE_BYTES));
  }
  return WF_OK;
}
