// Writes safetensors. The header keeps the dictionary's order. The data starts at a multiple of 8
// and has the widest dtypes first, so that every tensor is aligned with no gap between them.
#include <inttypes.h>
#include <string.h>

#include "base/json.h"
#include "io/safetensors.h"

enum { WIDEST = 8 };

static wf_status out_of_memory(void) { return wf_fail(WF_MEMORY_ERROR, "out of memory"); }

static size_t width_of(wf_array a) { return wf_dtype_size(wf_dtype_of(a)); }

static bool quote(wf_text *header, const char *text) {
  return wf_json_quote(header, text, strlen(text));
}

static wf_status print_metadata(wf_text *header, const wf_dict *dict) {
  wf_text_printf(header, "\"%s\":{", WF_SAFETENSORS_METADATA);
  for (size_t i = 0; i < wf_dict_metadata_count(dict); i++) {
    const char *key = wf_dict_metadata_key(dict, i);
    const wf_metadata *value = wf_dict_get_metadata_value(dict, key);
    if (value->kind != WF_METADATA_TEXT || strlen(value->text) != value->count) {
      return wf_fail(WF_TYPE_ERROR,
                     "the metadata '%s' is not text, and safetensors has no other kind", key);
    }
    if (i) wf_text_printf(header, ",");
    bool is_valid = quote(header, key);
    wf_text_printf(header, ":");
    if (!is_valid || !quote(header, value->text)) {
      return wf_fail(WF_VALUE_ERROR, "the metadata '%s' is not UTF-8", key);
    }
  }
  wf_text_printf(header, "}");
  return WF_OK;
}

static wf_status print_tensor(wf_text *header, const char *name, wf_array a, int64_t begin) {
  if (strcmp(name, WF_SAFETENSORS_METADATA) == 0) {
    return wf_fail(WF_VALUE_ERROR, "the name '%s' is reserved", name);
  }
  if (!quote(header, name)) return wf_fail(WF_VALUE_ERROR, "the name '%s' is not UTF-8", name);
  wf_text_printf(header, ":{\"dtype\":\"%s\",\"shape\":[",
                 wf_safetensors_dtype_name(wf_dtype_of(a)));
  wf_ints shape = wf_shape(a);
  for (size_t i = 0; i < shape.count; i++) {
    wf_text_printf(header, "%s%" PRId64, i ? "," : "", shape.items[i]);
  }
  wf_text_printf(header, "],\"data_offsets\":[%" PRId64 ",%" PRId64 "]}", begin,
                 begin + wf_nbytes(a));
  return WF_OK;
}

static wf_status print_header(wf_text *header, const wf_dict *dict, const wf_array *arrays) {
  // Where the next tensor of each width goes: at first, behind all the wider ones.
  int64_t next[WIDEST + 1] = {0};
  for (size_t i = 0; i < wf_dict_count(dict); i++) {
    for (size_t width = 0; width < width_of(arrays[i]); width++) {
      if (__builtin_add_overflow(next[width], wf_nbytes(arrays[i]), &next[width])) {
        return wf_fail(WF_VALUE_ERROR, "the arrays are too large for a file");
      }
    }
  }
  bool has_metadata = wf_dict_metadata_count(dict) > 0;
  wf_text_printf(header, "{");
  wf_status status = has_metadata ? print_metadata(header, dict) : WF_OK;
  for (size_t i = 0; i < wf_dict_count(dict) && !status; i++) {
    if (i || has_metadata) wf_text_printf(header, ",");
    int64_t *begin = &next[width_of(arrays[i])];
    status = print_tensor(header, wf_dict_name(dict, i), arrays[i], *begin);
    *begin += wf_nbytes(arrays[i]);
  }
  if (status) return status;
  wf_text_printf(header, "}%*s", (int)(WIDEST - 1 - header->length % WIDEST), "");
  if (header->failed) return out_of_memory();
  if (header->length <= WF_SAFETENSORS_LONGEST_HEADER) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "the names and metadata are longer than the format allows");
}

static wf_status write_header(const wf_sink *sink, const wf_dict *dict, const wf_array *arrays) {
  wf_text header = {0};
  wf_status status = print_header(&header, dict, arrays);
  uint64_t length = header.length;
  if (!status) status = sink->write(sink->context, &length, sizeof length);
  if (!status) status = sink->write(sink->context, header.data, header.length);
  wf_text_free(&header);
  return status;
}

wf_status wf_write_safetensors(const wf_sink *sink, const wf_saving *saving) {
  wf_status status = write_header(sink, saving->dict, saving->arrays);
  for (size_t width = WIDEST; width > 0; width /= 2) {
    for (size_t i = 0; i < saving->count && !status; i++) {
      if (width_of(saving->arrays[i]) == width) status = wf_write_array(sink, saving->arrays[i]);
    }
  }
  return status;
}
