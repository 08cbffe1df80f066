// GGUF files and their contents, with quantised tensors in the forms that MLX gives them.
#include "files.h"

#define GGUF(handle) DICT(mlx_io_gguf, handle)

// `a` with its last `dropped` axes replaced by `lengths`.
static wf_array regroup(wf_array a, size_t dropped, wf_ints lengths) {
  if (wf_failed(a)) return a;
  int64_t shape[WF_MAX_NDIM + 2];
  size_t kept = wf_shape(a).count - dropped;
  memcpy(shape, wf_shape(a).items, kept * sizeof *shape);
  memcpy(shape + kept, lengths.items, lengths.count * sizeof *shape);
  return wf_reshape(a, (wf_ints){shape, kept + lengths.count});
}

static wf_array half_at(wf_array blocks, int64_t byte) {
  return wf_squeeze(wf_view(wf_narrow(blocks, -1, byte, 2), WF_FLOAT16), .axes = WF_AXES(-1));
}

// A block's byte i holds codes i and i + 16, and the affine mode's holds codes 2i and 2i + 1.
static wf_array pair_neighbours(wf_array bytes) {
  wf_array codes =
      wf_concatenate(WF_ARRAYS(wf_bitwise_and(bytes, 15), wf_right_shift(bytes, 4)), -1);
  wf_array even = wf_slice(codes, .step = WF_INTS(2), .axes = WF_AXES(-1));
  wf_array odd = wf_slice(codes, .start = WF_INTS(1), .step = WF_INTS(2), .axes = WF_AXES(-1));
  return wf_bitwise_or(even, wf_left_shift(odd, 4));
}

// A block of Q4_0, Q4_1 or Q8_0 is a scale, for Q4_1 a bias, and 32 codes: one affine group.
static wf_quantized as_affine(wf_quantized stored) {
  const wf_quant_info *info = wf_quant_mode_info(stored.mode);
  int64_t block_count = wf_dim(stored.data, -1) / info->block_bytes, code_bytes = 4 * info->bits;
  wf_array blocks = regroup(stored.data, 1, WF_SHAPE(block_count, info->block_bytes));
  wf_array scales = half_at(blocks, 0);
  wf_array biases =
      stored.mode == WF_QUANT_Q4_1 ? half_at(blocks, 2) : wf_mul(scales, -(1 << (info->bits - 1)));
  wf_array codes = wf_narrow(blocks, -1, info->block_bytes - code_bytes, code_bytes);
  codes = info->bits == 8 ? wf_bitwise_xor(codes, 0x80) : pair_neighbours(codes);
  wf_array words = wf_view(regroup(codes, 2, WF_SHAPE(block_count * code_bytes)), WF_UINT32);
  return (wf_quantized){
      .data = words, .scales = wf_contiguous(scales), .biases = wf_contiguous(biases)};
}

static wf_status convert(wf_dict *contents, const char *name) {
  wf_quantized stored = wf_dict_get_quantized(contents, name);
  const char *last = strrchr(name, '.');
  bool is_affine =
      stored.mode == WF_QUANT_Q4_0 || stored.mode == WF_QUANT_Q4_1 || stored.mode == WF_QUANT_Q8_0;
  if (!is_affine || !last || strcmp(last, ".weight") != 0) {
    return wf_dict_set(contents, name, wf_dequantize(stored, .dtype = WF_FLOAT16));
  }
  const mlxc_string *scales = mlxc_format("%.*s.scales", (int)(last - name), name);
  const mlxc_string *biases = mlxc_format("%.*s.biases", (int)(last - name), name);
  if (!scales || !biases) return WF_MEMORY_ERROR;
  if (wf_dict_find(contents, scales->text) >= 0 || wf_dict_find(contents, biases->text) >= 0) {
    return mlxc_refuse("the parts of the quantised tensor \"%s\" would replace other tensors",
                       name);
  }
  wf_quantized affine = as_affine(stored);
  if (wf_dict_set(contents, name, affine.data) ||
      wf_dict_set(contents, scales->text, affine.scales))
    return wf_last_status();
  return wf_dict_set(contents, biases->text, affine.biases);
}

static wf_status load(mlx_io_gguf *res, const char *file) {
  mlxc_map *contents = mlxc_new_map(wf_load(file, .format = WF_FORMAT_GGUF));
  for (size_t i = 0; contents && i < wf_dict_count(contents->dict); i++) {
    const char *name = wf_dict_name(contents->dict, i);
    if (wf_dict_is_quantized(contents->dict, name) && convert(contents->dict, name))
      return wf_last_status();
  }
  return mlxc_assign(res, contents);
}

static wf_status save(const char *file, const wf_dict *contents) {
  const char *path = mlxc_path(file, ".gguf");
  return path ? wf_save(path, contents, .format = WF_FORMAT_GGUF) : mlxc_refused();
}

int mlx_load_gguf(mlx_io_gguf *gguf, const char *file, mlx_stream s) {
  return CALL_ON(s, load(gguf, file));
}

int mlx_save_gguf(const char *file, mlx_io_gguf gguf) { return CALL(save(file, GGUF(gguf))); }

mlx_io_gguf mlx_io_gguf_new(void) { return MAKE(mlx_io_gguf, mlxc_new_map(wf_dict_new())); }

int mlx_io_gguf_free(mlx_io_gguf io) { return mlxc_free(io.ctx); }

static wf_status give_keys(mlx_vector_string *keys, const wf_dict *contents) {
  size_t count = wf_dict_count(contents);
  const char **names = mlxc_scratch(count, sizeof *names);
  for (size_t i = 0; names && i < count; i++) names[i] = wf_dict_name(contents, i);
  return mlxc_give_texts(keys, names, count);
}

int mlx_io_gguf_get_keys(mlx_vector_string *keys, mlx_io_gguf io) {
  return CALL(give_keys(keys, GGUF(io)));
}

int mlx_io_gguf_get_array(mlx_array *arr, mlx_io_gguf io, const char *key) {
  return CALL(mlxc_give_named(arr, GGUF(io), key));
}

int mlx_io_gguf_set_array(mlx_io_gguf io, const char *key, mlx_array arr) {
  return CALL(wf_dict_set(GGUF(io), key, IN(arr)));
}

// Finds metadata of a kind, for which one number counts as a list. Gives 0 or the reason why not.
static int find(const wf_dict *contents, const char *key, wf_metadata_kind kind,
                const wf_metadata **value) {
  *value = GIVEN(key) ? wf_dict_get_metadata_value(contents, key) : NULL;
  if (!*value) return MLXC_MISSING;
  bool is_number = (*value)->kind == WF_METADATA_NUMBER;
  return (is_number ? WF_METADATA_NUMBERS : (*value)->kind) == kind ? WF_OK : MLXC_OTHER_KIND;
}

static int has(bool *flag, const wf_dict *contents, const char *key, wf_metadata_kind kind) {
  const wf_metadata *value;
  int status = find(contents, key, kind, &value);
  PUT(flag, status == WF_OK);
  return value ? WF_OK : status;
}

static int get(void *res, const wf_dict *contents, const char *key, wf_metadata_kind kind) {
  const wf_metadata *value;
  int status = find(contents, key, kind, &value);
  if (status) return status;
  if (kind == WF_METADATA_TEXT) return mlxc_assign(res, mlxc_format("%s", value->text));
  if (kind == WF_METADATA_NUMBERS) {
    wf_ints shape = {&(int64_t){(int64_t)value->count}, value->kind == WF_METADATA_NUMBERS};
    return mlxc_give(res, wf_from_data(value->numbers, value->count, value->dtype, shape));
  }
  const char **texts = mlxc_scratch(value->count, sizeof *texts);
  for (size_t i = 0; texts && i < value->count; i++) texts[i] = value->items[i].text;
  return mlxc_give_texts(res, texts, value->count);
}

static wf_status set_numbers(wf_dict *contents, const char *key, wf_array a) {
  if (wf_ndim(a) > 1)
    return mlxc_refuse("metadata cannot have shape %s", WF_INTS_TEXT(wf_shape(a)));
  wf_metadata value = {wf_ndim(a) ? WF_METADATA_NUMBERS : WF_METADATA_NUMBER, wf_dtype_of(a),
                       (size_t)wf_size(a), .numbers = wf_data(wf_contiguous(a), wf_dtype_of(a))};
  return value.numbers ? wf_dict_set_metadata_value(contents, key, &value) : wf_last_status();
}

static wf_status set_texts(wf_dict *contents, const char *key, mlx_vector_string strings) {
  size_t count;
  const char **texts = mlxc_texts_in(strings, &count);
  wf_metadata *items = mlxc_scratch(count, sizeof *items);
  if (mlxc_refused()) return mlxc_refused();
  for (size_t i = 0; i < count; i++)
    items[i] = (wf_metadata){WF_METADATA_TEXT, .count = strlen(texts[i]), .text = texts[i]};
  return wf_dict_set_metadata_value(
      contents, key, &(wf_metadata){WF_METADATA_TEXTS, .count = count, .items = items});
}

int mlx_io_gguf_has_metadata_array(bool *flag, mlx_io_gguf io, const char *key) {
  return CALL(has(flag, GGUF(io), key, WF_METADATA_NUMBERS));
}

int mlx_io_gguf_has_metadata_string(bool *flag, mlx_io_gguf io, const char *key) {
  return CALL(has(flag, GGUF(io), key, WF_METADATA_TEXT));
}

int mlx_io_gguf_has_metadata_vector_string(bool *flag, mlx_io_gguf io, const char *key) {
  return CALL(has(flag, GGUF(io), key, WF_METADATA_TEXTS));
}

int mlx_io_gguf_get_metadata_array(mlx_array *arr, mlx_io_gguf io, const char *key) {
  return CALL(get(arr, GGUF(io), key, WF_METADATA_NUMBERS));
}

int mlx_io_gguf_get_metadata_string(mlx_string *str, mlx_io_gguf io, const char *key) {
  return CALL(get(str, GGUF(io), key, WF_METADATA_TEXT));
}

int mlx_io_gguf_get_metadata_vector_string(mlx_vector_string *vstr, mlx_io_gguf io,
                                           const char *key) {
  return CALL(get(vstr, GGUF(io), key, WF_METADATA_TEXTS));
}

int mlx_io_gguf_set_metadata_array(mlx_io_gguf io, const char *key, mlx_array marr) {
  return CALL(set_numbers(GGUF(io), key, IN(marr)));
}

int mlx_io_gguf_set_metadata_string(mlx_io_gguf io, const char *key, const char *mstr) {
  return CALL(wf_dict_set_metadata(GGUF(io), key, mstr));
}

int mlx_io_gguf_set_metadata_vector_string(mlx_io_gguf io, const char *key,
                                           mlx_vector_string mvstr) {
  return CALL(set_texts(GGUF(io), key, mvstr));
}
