// GGUF files and their contents, with quantised tensors in the forms that MLX gives them.
#include "files.h"

#define GGUF(handle) DICT(mlx_io_gguf, handle)

static wf_status load(mlx_io_gguf *res, const char *file) {
  return mlxc_assign(res,
                     mlxc_new_map(wf_load(file, .format = WF_FORMAT_GGUF, .mlx_weights = true)));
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
