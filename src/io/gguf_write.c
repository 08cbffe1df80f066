// Writes GGUF, version 3, in the dictionary's order.
#include <string.h>

#include "base/util.h"
#include "io/gguf.h"

enum { VERSION = 3 };

static void put_string(wf_text *text, const char *string, size_t length) {
  wf_put_number(text, length, 8);
  wf_text_append(text, string, length);
}

// The type of a value that is no list, or of a list's items.
static uint64_t element_type(const wf_metadata *value) {
  if (value->kind == WF_METADATA_LISTS) return WF_GGUF_ARRAY;
  if (value->kind == WF_METADATA_TEXT || value->kind == WF_METADATA_TEXTS) return WF_GGUF_STRING;
  return (uint64_t)wf_gguf_number_type(value->dtype);
}

static bool is_list(const wf_metadata *value) {
  return value->kind != WF_METADATA_TEXT && value->kind != WF_METADATA_NUMBER;
}

static void put_value(wf_text *text, const wf_metadata *value) {
  if (is_list(value)) {
    wf_put_number(text, element_type(value), 4);
    wf_put_number(text, value->count, 8);
  }
  if (value->kind == WF_METADATA_TEXT) {
    put_string(text, value->text, value->count);
  } else if (value->dtype) {
    wf_text_append(text, value->numbers, value->count * wf_dtype_size(value->dtype));
  } else {
    for (size_t i = 0; i < value->count; i++) put_value(text, &value->items[i]);
  }
}

static void put_metadata(wf_text *text, const wf_dict *dict) {
  wf_put_number(text, wf_dict_metadata_count(dict), 8);
  for (size_t i = 0; i < wf_dict_metadata_count(dict); i++) {
    const char *key = wf_dict_metadata_key(dict, i);
    const wf_metadata *value = wf_dict_get_metadata_value(dict, key);
    put_string(text, key, strlen(key));
    wf_put_number(text, is_list(value) ? WF_GGUF_ARRAY : element_type(value), 4);
    put_value(text, value);
  }
}

static wf_status put_tensor(wf_text *text, const wf_saving *saving, size_t index, uint64_t offset) {
  const char *name = wf_dict_name(saving->dict, index);
  wf_array a = saving->arrays[index];
  const wf_quant_info *info =
      wf_dict_is_quantized(saving->dict, name)
          ? wf_quant_mode_info(wf_dict_get_quantized(saving->dict, name).mode)
          : NULL;
  int type = info ? info->gguf_type : wf_gguf_tensor_type(wf_dtype_of(a));
  if (type < 0) {
    return wf_fail(WF_TYPE_ERROR, "'%s' is %s, which GGUF does not have", name,
                   wf_dtype_name(wf_dtype_of(a)));
  }
  put_string(text, name, strlen(name));
  wf_put_number(text, (uint64_t)wf_ndim(a), 4);
  for (int axis = -1; axis >= -wf_ndim(a); axis--) {
    int64_t length = wf_dim(a, axis);
    if (info && axis == -1) length = length / info->block_bytes * info->block_length;
    wf_put_number(text, (uint64_t)length, 8);
  }
  wf_put_number(text, (uint64_t)type, 4);
  wf_put_number(text, offset, 8);
  return WF_OK;
}

// Writes the zeros that follow `size` bytes.
static wf_status pad(const wf_sink *sink, int64_t size, int64_t alignment) {
  static const char zeros[4096];
  for (int64_t left = wf_round_up(size, alignment) - size; left > 0;
       left -= (int64_t)sizeof zeros) {
    if (sink->write(sink->context, zeros, (size_t)wf_min64(left, sizeof zeros))) {
      return wf_last_status();
    }
  }
  return WF_OK;
}

static wf_status write_header(const wf_sink *sink, const wf_saving *saving, int64_t alignment) {
  wf_text header = {0};
  wf_text_printf(&header, WF_GGUF_MAGIC);
  wf_put_number(&header, VERSION, 4);
  wf_put_number(&header, saving->count, 8);
  put_metadata(&header, saving->dict);
  wf_status status = WF_OK;
  for (size_t i = 0, offset = 0; i < saving->count && !status; i++) {
    status = put_tensor(&header, saving, i, offset);
    offset += (size_t)wf_round_up(wf_nbytes(saving->arrays[i]), alignment);
  }
  if (!status) status = wf_write_text(sink, &header);
  if (!status) status = pad(sink, (int64_t)header.length, alignment);
  wf_text_free(&header);
  return status;
}

wf_status wf_write_gguf(const wf_sink *sink, const wf_saving *saving) {
  int64_t alignment;
  wf_status status = wf_gguf_alignment(saving->dict, &alignment);
  if (!status) status = write_header(sink, saving, alignment);
  for (size_t i = 0; i < saving->count && !status; i++) {
    status = wf_write_array(sink, saving->arrays[i]);
    if (!status) status = pad(sink, wf_nbytes(saving->arrays[i]), alignment);
  }
  return status;
}
