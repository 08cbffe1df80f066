// wf_lm_convert: a model's weights and settings, written as mlx-lm lays them out.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <weft/models/convert.h>

#include "base/shards.h"
#include "base/util.h"
#include "common/failure.h"
#include "common/folder.h"
#include "common/json_edit.h"
#include "common/new_folder.h"
#include "lm/modules.h"

// A shard is computed as a whole, so this bounds the memory too.
enum { SHARD_BYTES = 1 << 29 };

typedef struct conversion {
  wf_lm_convert_options options;
  wf_problem problem;
  wf_json_editor editor;
  wf_json quantization;         // the usual format, and the modules that have another
  wf_quantized usual;           // without arrays; its bits are 0 until it is known
  WF_VECTOR(wf_dict *) shards;  // of lazy arrays
  int64_t shard_bytes, total_bytes;
} conversion;

static wf_status check_options(conversion *work) {
  const wf_lm_convert_options *given = &work->options;
  if (wf_check_model_dtype(given->dtype)) return wf_last_status();
  if (given->quantize && given->dequantize) {
    return wf_fail(WF_VALUE_ERROR, "ask to quantise or to dequantise, not both");
  }
  if (!given->quantize && (given->mode || given->bits || given->group_size)) {
    return wf_fail(WF_VALUE_ERROR, "a mode, bits or a group size is of use only when quantising");
  }
  if (!given->quantize) return WF_OK;
  if ((unsigned)given->mode > WF_QUANT_NVFP4) {
    return wf_fail(WF_UNSUPPORTED_ERROR, "a folder takes the modes affine, mxfp4, mxfp8 and nvfp4");
  }
  const wf_quant_info *info = wf_quant_mode_info(given->mode);
  work->usual =
      (wf_quantized){.mode = given->mode,
                     .bits = given->bits ? given->bits : info->bits,
                     .group_size = given->group_size ? given->group_size : info->block_length};
  wf_quantized trial = wf_quantize(wf_zeros(WF_SHAPE(128), WF_FLOAT32), .mode = given->mode,
                                   .bits = given->bits, .group_size = given->group_size);
  return wf_check(trial.data);
}

static wf_array in_dtype(const conversion *work, wf_array a) {
  bool changes = a && work->options.dtype && wf_dtype_is_float(wf_dtype_of(a));
  return changes ? wf_astype(a, work->options.dtype) : a;
}

// Quantising works on a float32 copy, so a large matrix goes a block of rows at a time.
static wf_matrix quantized(wf_array dense, wf_quantized format) {
  enum { BLOCK_SIZE = 1 << 23, MAX_BLOCKS = 64 };
  int64_t rows = wf_dim(dense, 0);
  int64_t step = wf_ceil_div(rows, wf_min64(wf_ceil_div(wf_size(dense), BLOCK_SIZE), MAX_BLOCKS));
  wf_array data[MAX_BLOCKS], scales[MAX_BLOCKS], biases[MAX_BLOCKS];
  size_t count = 0;
  for (int64_t start = 0; start < rows; start += step, count++) {
    wf_quantized block =
        wf_quantize(wf_narrow(dense, 0, start, wf_min64(step, rows - start)), .mode = format.mode,
                    .bits = format.bits, .group_size = format.group_size);
    data[count] = block.data;
    scales[count] = block.scales;
    biases[count] = block.biases;
  }
  format.data = wf_concatenate(data, count, 0);
  format.scales = wf_concatenate(scales, count, 0);
  if (format.mode == WF_QUANT_AFFINE) format.biases = wf_concatenate(biases, count, 0);
  return (wf_matrix){format, true};
}

static wf_matrix converted(const conversion *work, const wf_lm *lm, const char *name,
                           wf_matrix matrix) {
  if (matrix.is_quantized && (work->options.quantize || work->options.dequantize)) {
    wf_dtype dtype = work->options.dtype ? work->options.dtype : lm->info.dtype;
    matrix = (wf_matrix){.parts.data = wf_dequantize(matrix.parts, .dtype = dtype)};
  }
  matrix.parts.data = in_dtype(work, matrix.parts.data);
  matrix.parts.scales = in_dtype(work, matrix.parts.scales);
  matrix.parts.biases = in_dtype(work, matrix.parts.biases);
  // A router is small, and its errors change which experts are used.
  wf_quantized format =
      wf_ends_with(name, ".mlp.gate") ? (wf_quantized){.bits = 8, .group_size = 64} : work->usual;
  bool packs = work->options.quantize && !wf_failed(matrix.parts.data) &&
               wf_dim(matrix.parts.data, -1) % format.group_size == 0;
  return packs ? quantized(matrix.parts.data, format) : matrix;
}

static void describe_format(const conversion *work, wf_json *object, wf_quantized format) {
  wf_json_set(&work->editor, object, "group_size", wf_json_of_integer(format.group_size));
  wf_json_set(&work->editor, object, "bits", wf_json_of_integer(format.bits));
  wf_json_set(&work->editor, object, "mode",
              wf_json_of_text(wf_quant_mode_info(format.mode)->name));
}

static void note_format(conversion *work, const char *module, wf_quantized format) {
  wf_quantized *usual = &work->usual;
  if (!usual->bits) *usual = (wf_quantized){format.mode, format.bits, format.group_size, .data = 0};
  if (!work->quantization.count) describe_format(work, &work->quantization, *usual);
  if (format.mode == usual->mode && format.bits == usual->bits &&
      format.group_size == usual->group_size) {
    return;
  }
  wf_json own = {.kind = WF_JSON_OBJECT};
  describe_format(work, &own, format);
  wf_json_set(&work->editor, &work->quantization, module, own);
}

static void add_array(conversion *work, const char *name, const char *suffix, wf_array a) {
  if (!a || work->problem.status) return;
  char whole[2 * WF_NAME_SIZE];
  snprintf(whole, sizeof whole, "%.*s%s", WF_NAME_SIZE, name, suffix);
  wf_problem_check(&work->problem,
                   wf_dict_set(work->shards.items[work->shards.count - 1], whole, a));
  work->shard_bytes += wf_nbytes(a);
  work->total_bytes += wf_nbytes(a);
}

// Starts a shard if the latest has no room for `bytes`.
static void make_room(conversion *work, int64_t bytes) {
  if (work->shards.count && (!work->shard_bytes || work->shard_bytes + bytes <= SHARD_BYTES))
    return;
  work->shard_bytes = 0;
  wf_dict *shard = wf_dict_new();
  bool is_kept =
      shard && !wf_dict_set_metadata(shard, "format", "mlx") && WF_PUSH(&work->shards, shard);
  if (!wf_problem_allocated(&work->problem, is_kept)) wf_dict_free(shard);
}

// What adapters make of a weight. A matrix keeps its format, unless another has been asked for.
static wf_matrix tuned(const conversion *work, const wf_lm *lm, const wf_loaded *weight) {
  wf_leaf leaf;
  wf_module *module = wf_lm_find_leaf(lm, weight->name, &leaf);
  wf_matrix stored = weight->stored;
  if (!module || !wf_module_is_tuned(module)) return stored;
  if (!weight->is_matrix) {
    wf_array value = module->values[leaf];
    if (value) stored.parts.data = wf_leaf_as_stored(lm, module, value, stored.parts.data);
    return stored;
  }
  wf_dtype dtype = stored.is_quantized ? lm->info.dtype : wf_dtype_of(stored.parts.data);
  wf_array dense =
      wf_astype(wf_module_fused(lm, module), work->options.dtype ? work->options.dtype : dtype);
  bool packs = stored.is_quantized && !work->options.quantize && !work->options.dequantize;
  return packs && !wf_failed(dense) ? quantized(dense, stored.parts)
                                    : (wf_matrix){.parts.data = dense};
}

static void add_weight(conversion *work, const wf_lm *lm, const wf_loaded *weight) {
  WF_SCOPE;
  char name[WF_NAME_SIZE];
  wf_mlx_name(lm, wf_bare_name(weight->name), name);
  wf_matrix matrix = tuned(work, lm, weight);
  if (!weight->is_matrix) {
    // Decay rates are exponentials of A_log, which needs all its bits.
    wf_array a = matrix.parts.data;
    make_room(work, 0);
    add_array(work, name, "", wf_ends_with(name, ".A_log") ? a : in_dtype(work, a));
    return;
  }
  matrix = converted(work, lm, name, matrix);
  make_room(work, wf_nbytes(matrix.parts.data));
  add_array(work, name, ".weight", matrix.parts.data);
  add_array(work, name, ".scales", matrix.parts.scales);
  add_array(work, name, ".biases", matrix.parts.biases);
  if (matrix.is_quantized) note_format(work, name, matrix.parts);
}

// A vision tower is small, and suffers more from quantising than a decoder. It stays dense.
static void add_tower(conversion *work, const wf_dict *file) {
  static const char *const parts[] = {"vision_model.", "vision_tower.", "connector.",
                                      "multi_modal_projector."};
  for (size_t i = 0; i < wf_dict_count(file); i++) {
    const char *name = wf_dict_name(file, i);
    bool belongs = false;
    for (size_t j = 0; j < WF_COUNT_OF(parts); j++) belongs |= strstr(name, parts[j]) != NULL;
    if (!belongs) continue;
    if (wf_ends_with(name, ".scales")) {
      wf_problem_note(&work->problem, WF_UNSUPPORTED_ERROR,
                      "the vision tower is quantised already; convert the original model");
    }
    make_room(work, wf_nbytes(wf_dict_at(file, i)));
    add_array(work, name, "", in_dtype(work, wf_dict_at(file, i)));
  }
}

// The model is gone afterwards, so that only the shards hold what their evals compute.
static wf_status plan(conversion *work, const char *path, const wf_new_folder *folder) {
  wf_lm *lm = wf_lm_open(path, &(wf_lm_load_options){.adapter_path = work->options.adapter_path});
  if (!lm) return wf_last_status();
  work->editor = (wf_json_editor){&lm->arena, &work->problem};
  for (size_t i = 0; i < lm->loader.weights.count && !work->problem.status; i++) {
    const wf_loaded *weight = &lm->loader.weights.items[i];
    if (weight->stored.parts.data) add_weight(work, lm, weight);
  }
  // Adapters may have parted a head from the embeddings that it was tied to.
  if (!lm->is_tied && lm->head.weight.parts.data == lm->embedding.weight.parts.data) {
    add_weight(work, lm, &(wf_loaded){"lm_head", .is_matrix = true, .stored = lm->head.weight});
  }
  if (lm->has_tower) add_tower(work, lm->loader.file);
  wf_json config =
      wf_lm_converted_config(&work->editor, lm, work->options.dtype, &work->quantization);
  wf_problem_check(&work->problem, wf_folder_write_json(folder->draft, "config.json", &config));
  wf_lm_free(lm);
  return wf_problem_raise(&work->problem);
}

static wf_status write_shards(conversion *work, const wf_new_folder *folder) {
  wf_text index = {0};
  wf_text_printf(&index, "{\n  \"metadata\": {\"total_size\": %" PRId64 "},\n  \"weight_map\": {",
                 work->total_bytes);
  size_t count = work->shards.count;
  for (size_t i = 0; i < count; i++) {
    char name[80] = WF_WEIGHTS_NAME, path[PATH_MAX];
    if (count > 1) snprintf(name, sizeof name, WF_SHARD_NAME, (int64_t)i + 1, (int64_t)count);
    wf_dict *shard = work->shards.items[i];
    for (size_t j = 0; j < wf_dict_count(shard); j++) {
      wf_text_printf(&index, "%s\n    \"%s\": \"%s\"", i || j ? "," : "", wf_dict_name(shard, j),
                     name);
    }
    if (wf_folder_path(folder->draft, name, path) || wf_save_safetensors(path, shard)) {
      wf_text_free(&index);
      return wf_last_status();
    }
    wf_dict_clear(shard);
  }
  wf_text_printf(&index, "\n  }\n}\n");
  wf_bytes bytes = {(const uint8_t *)index.data, index.length};
  wf_status status =
      index.failed ? wf_no_memory() : wf_folder_write(folder->draft, WF_INDEX_NAME, bytes);
  wf_text_free(&index);
  return status;
}

static wf_status fill(conversion *work, const char *path, const wf_new_folder *folder) {
  static const char *const copied[] = {"generation_config.json",
                                       "tokenizer.json",
                                       "tokenizer_config.json",
                                       "tokenizer.model",
                                       "special_tokens_map.json",
                                       "added_tokens.json",
                                       "vocab.json",
                                       "merges.txt",
                                       "chat_template.jinja",
                                       "chat_template.json",
                                       "preprocessor_config.json",
                                       "processor_config.json",
                                       "LICENSE"};
  if (plan(work, path, folder)) return wf_last_status();
  for (size_t i = 0; i < WF_COUNT_OF(copied); i++) {
    if (wf_new_folder_copy(folder, copied[i], path)) return wf_last_status();
  }
  return write_shards(work, folder);
}

static wf_status convert(conversion *work, const char *model, const char *destination) {
  wf_new_folder folder;
  if (check_options(work) || wf_new_folder_begin(&folder, destination)) return wf_last_status();
  char *path = (wf_hub_resolve)(model, work->options.hub);
  wf_status status = path ? WF_OK : wf_last_status();
  if (path && !wf_is_folder(path)) {
    status = wf_fail(WF_UNSUPPORTED_ERROR,
                     "%s is a file, and only a folder converts; a GGUF file loads as it is", model);
  }
  status = wf_new_folder_end(&folder, status ? status : fill(work, path, &folder));
  free(path);
  return status;
}

wf_status(wf_lm_convert)(const char *model, const char *folder,
                         const wf_lm_convert_options *options) {
  WF_SCOPE;
  conversion work = {.quantization.kind = WF_JSON_OBJECT};
  wf_copy_options(&work.options, sizeof work.options, options);
  wf_status status = convert(&work, model, folder);
  for (size_t i = 0; i < work.shards.count; i++) wf_dict_free(work.shards.items[i]);
  free(work.shards.items);
  return status ? wf_fail(status, "[lm_convert] %s", wf_last_error()) : WF_OK;
}
