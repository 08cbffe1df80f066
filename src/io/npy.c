// Reads and writes npy files.
#include "io/npy.h"

#include <inttypes.h>
#include <string.h>

#include "base/util.h"

enum { LONGEST_HEADER = 1 << 20, VERSION_AT = 6, LENGTH_AT = 8 };

// NumPy has no bfloat16. MLX and ml_dtypes write it as two raw bytes.
static const char *const codes[] = {
    [WF_BOOL] = "b1",     [WF_UINT8] = "u1",    [WF_UINT16] = "u2",  [WF_UINT32] = "u4",
    [WF_UINT64] = "u8",   [WF_INT8] = "i1",     [WF_INT16] = "i2",   [WF_INT32] = "i4",
    [WF_INT64] = "i8",    [WF_FLOAT16] = "f2",  [WF_FLOAT32] = "f4", [WF_FLOAT64] = "f8",
    [WF_BFLOAT16] = "V2", [WF_COMPLEX64] = "c8"};

// The format takes whatever numpy.dtype does, so other writers use these letters, or a name.
static const char *const letters[] = {
    [WF_BOOL] = "?",    [WF_UINT8] = "B",    [WF_UINT16] = "H",  [WF_UINT32] = "I",
    [WF_UINT64] = "LQ", [WF_INT8] = "b",     [WF_INT16] = "h",   [WF_INT32] = "i",
    [WF_INT64] = "lq",  [WF_FLOAT16] = "e",  [WF_FLOAT32] = "f", [WF_FLOAT64] = "d",
    [WF_BFLOAT16] = "", [WF_COMPLEX64] = "F"};

static bool spells(const char *code, wf_dtype dtype) {
  if (code[0] && !code[1]) return strchr(letters[dtype], code[0]) != NULL;
  return strcmp(code, codes[dtype]) == 0 || strcmp(code, wf_dtype_name(dtype)) == 0;
}

static const struct {
  const char *letters, *description;
} refused[] = {{"O", "pickled Python objects"},
               {"SUa", "strings"},
               {"Mm", "dates or durations"},
               {"V", "raw bytes"},
               {"c", "complex numbers wider than complex64"},
               {"f", "extended-precision or 8-bit floats"}};

typedef struct scanner {
  const char *next, *end;
} scanner;

static void skip_spaces(scanner *s) {
  while (s->next < s->end && *s->next && strchr(" \t\r\n", *s->next)) s->next++;
}

static bool accept(scanner *s, const char *token) {
  skip_spaces(s);
  size_t length = strlen(token);
  if ((size_t)(s->end - s->next) < length || memcmp(s->next, token, length) != 0) return false;
  s->next += length;
  return true;
}

enum { LONGEST_STRING = 64 };

static bool accept_string(scanner *s, char string[LONGEST_STRING]) {
  if (!accept(s, "'") && !accept(s, "\"")) return false;
  char quote = s->next[-1];
  for (int length = 0; length < LONGEST_STRING && s->next < s->end && *s->next; length++) {
    string[length] = *s->next++;
    if (string[length] != quote) continue;
    string[length] = '\0';
    return true;
  }
  return false;
}

static bool accept_length(scanner *s, int64_t *length) {
  skip_spaces(s);
  const char *first = s->next;
  for (*length = 0; s->next < s->end && *s->next >= '0' && *s->next <= '9'; s->next++) {
    if (*length >= INT64_MAX / 10) return false;
    *length = *length * 10 + (*s->next - '0');
  }
  if (s->next == first) return false;
  accept(s, "L");  // from Python 2
  return true;
}

static wf_status malformed(const char *part) {
  return wf_fail(WF_IO_ERROR, "its header has a malformed %s", part);
}

static wf_status parse_descr(scanner *s, wf_npy_header *header) {
  if (accept(s, "[")) return wf_fail(WF_UNSUPPORTED_ERROR, "it has a structured dtype");
  char descr[LONGEST_STRING];
  if (!accept_string(s, descr) || !descr[0]) return malformed("descr");
  const char *code = descr + (strchr("<>|=", descr[0]) != NULL);
  header->tensor.big_endian = descr[0] == '>';
  for (size_t dtype = WF_BOOL; dtype < WF_COUNT_OF(codes); dtype++) {
    if (!spells(code, (wf_dtype)dtype)) continue;
    header->tensor.dtype = (wf_dtype)dtype;
    return WF_OK;
  }
  for (size_t i = 0; i < WF_COUNT_OF(refused) && code[0]; i++) {
    if (!strchr(refused[i].letters, code[0])) continue;
    return wf_fail(WF_UNSUPPORTED_ERROR, "it has the unsupported dtype '%s': %s", descr,
                   refused[i].description);
  }
  return wf_fail(WF_UNSUPPORTED_ERROR, "it has the unknown dtype '%s'", descr);
}

static wf_status parse_order(scanner *s, wf_npy_header *header) {
  header->tensor.column_major = accept(s, "True");
  return header->tensor.column_major || accept(s, "False") ? WF_OK : malformed("fortran_order");
}

static wf_status parse_shape(scanner *s, wf_npy_header *header) {
  if (!accept(s, "(")) return malformed("shape");
  size_t ndim = 0;
  for (bool may_go_on = true; !accept(s, ")"); may_go_on = accept(s, ",")) {
    if (ndim == WF_MAX_NDIM) {
      return wf_fail(WF_UNSUPPORTED_ERROR, "it has more than %d axes", WF_MAX_NDIM);
    }
    if (!may_go_on || !accept_length(s, &header->shape[ndim++])) return malformed("shape");
  }
  header->tensor.shape = (wf_ints){header->shape, ndim};
  return WF_OK;
}

static wf_status parse_dictionary(scanner *s, wf_npy_header *header) {
  static const struct {
    const char *key;
    wf_status (*parse)(scanner *s, wf_npy_header *header);
  } fields[] = {{"descr", parse_descr}, {"fortran_order", parse_order}, {"shape", parse_shape}};
  bool seen[WF_COUNT_OF(fields)] = {0};
  if (!accept(s, "{")) return malformed("dictionary");
  for (bool may_go_on = true; !accept(s, "}"); may_go_on = accept(s, ",")) {
    char key[LONGEST_STRING];
    if (!may_go_on || !accept_string(s, key) || !accept(s, ":")) return malformed("dictionary");
    size_t i = 0;
    while (i < WF_COUNT_OF(fields) && strcmp(key, fields[i].key) != 0) i++;
    if (i == WF_COUNT_OF(fields) || seen[i]) {
      return wf_fail(WF_IO_ERROR, "its header has the unknown or repeated key '%s'", key);
    }
    seen[i] = true;
    if (fields[i].parse(s, header)) return wf_last_status();
  }
  for (size_t i = 0; i < WF_COUNT_OF(fields); i++) {
    if (!seen[i]) return wf_fail(WF_IO_ERROR, "its header lacks '%s'", fields[i].key);
  }
  skip_spaces(s);
  return s->next == s->end ? WF_OK : malformed("end");
}

static wf_status cut_short(void) {
  return wf_fail(WF_IO_ERROR, "the file is cut short in its header");
}

static size_t length_width(wf_bytes bytes) { return bytes.data[VERSION_AT] == 1 ? 2 : 4; }

wf_status wf_npy_header_size(wf_bytes bytes, size_t *size) {
  if (!wf_starts_with(bytes, WF_NPY_MAGIC)) return wf_refuse_content(bytes, "an npy file");
  if (bytes.size < WF_NPY_PREAMBLE) return cut_short();
  int major = bytes.data[VERSION_AT], minor = bytes.data[VERSION_AT + 1];
  if (major < 1 || major > 3 || minor != 0) {
    return wf_fail(WF_UNSUPPORTED_ERROR, "it has npy version %d.%d; 1.0 to 3.0 are known", major,
                   minor);
  }
  *size =
      LENGTH_AT + length_width(bytes) + wf_get_number(bytes.data + LENGTH_AT, length_width(bytes));
  if (*size <= LONGEST_HEADER) return WF_OK;
  return wf_fail(WF_IO_ERROR, "its header claims %zu bytes; the limit is %d", *size,
                 LONGEST_HEADER);
}

wf_status wf_npy_parse(wf_bytes bytes, wf_npy_header *header) {
  *header = (wf_npy_header){0};
  wf_status status = wf_npy_header_size(bytes, &header->size);
  if (status) return status;
  if (header->size > bytes.size) return cut_short();
  const char *text = (const char *)bytes.data;
  status = parse_dictionary(&(scanner){text + LENGTH_AT + length_width(bytes), text + header->size},
                            header);
  wf_stored *t = &header->tensor;
  if (status || wf_stored_size(t->shape, (int64_t)wf_dtype_size(t->dtype), &t->bytes))
    return status;
  return wf_fail(WF_IO_ERROR, "its header claims the impossible shape %s", WF_INTS_TEXT(t->shape));
}

wf_status wf_npy_check_size(const wf_npy_header *header, uint64_t size) {
  uint64_t needed = header->size + (uint64_t)header->tensor.bytes;
  if (size == needed) return WF_OK;
  if (size > needed)
    return wf_fail(WF_IO_ERROR, "%" PRIu64 " bytes follow the array", size - needed);
  return wf_fail(WF_IO_ERROR,
                 "the file is cut short: shape %s needs %" PRIu64 " bytes, and %" PRIu64
                 " are there",
                 WF_INTS_TEXT(header->tensor.shape), needed, size);
}

wf_status wf_read_npy(wf_loading *loading, wf_source *source) {
  wf_npy_header header;
  if (wf_npy_parse(source->bytes, &header) || wf_npy_check_size(&header, source->bytes.size)) {
    return wf_last_status();
  }
  header.tensor.name = WF_UNNAMED;
  return wf_add_stored(loading, &header.tensor, source, header.size);
}

// MLX depends on the spaces being where NumPy puts them.
void wf_npy_print_header(wf_text *text, wf_array a) {
  enum { PREFIX = LENGTH_AT + 2 };
  wf_text dictionary = {0};
  wf_dtype dtype = wf_dtype_of(a);
  wf_text_printf(&dictionary, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                 wf_dtype_size(dtype) == 1 ? '|' : '<', codes[dtype]);
  for (int axis = 0; axis < wf_ndim(a); axis++) {
    wf_text_printf(&dictionary, "%s%" PRId64, axis ? ", " : "", wf_dim(a, axis));
  }
  wf_text_printf(&dictionary, "%s), }", wf_ndim(a) == 1 ? "," : "");
  int padded = (int)wf_round_up(PREFIX + (int64_t)dictionary.length + 1, WF_NPY_ALIGNMENT) - PREFIX;
  text->failed |= dictionary.failed;
  wf_text_printf(text, WF_NPY_MAGIC);
  wf_put_number(text, 1, 2);
  wf_put_number(text, (uint64_t)padded, 2);
  if (!dictionary.failed) wf_text_printf(text, "%-*s\n", padded - 1, dictionary.data);
  wf_text_free(&dictionary);
}

wf_status wf_write_npy(const wf_sink *sink, const wf_saving *saving) {
  if (saving->count != 1) {
    return wf_fail(WF_VALUE_ERROR, "an npy file holds one array, not %zu", saving->count);
  }
  wf_text header = {0};
  wf_npy_print_header(&header, saving->arrays[0]);
  wf_status status = wf_write_text(sink, &header);
  wf_text_free(&header);
  return status ? status : wf_write_array(sink, saving->arrays[0]);
}
