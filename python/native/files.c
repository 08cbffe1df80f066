// Loading and saving named arrays, by path or through a Python file object.
#include "binding.h"

static bool set_texts(wf_dict *dict, const char *key, PyObject *list) {
  size_t count = (size_t)PyList_Size(list);
  wf_metadata *items = scratch(count, sizeof *items);
  for (size_t i = 0; items && i < count; i++) {
    const char *text = text_in(PyList_GetItem(list, (Py_ssize_t)i));
    if (!text) return false;
    items[i] = (wf_metadata){WF_METADATA_TEXT, .count = strlen(text), .text = text};
  }
  return items && !wf_dict_set_metadata_value(
                      dict, key, &(wf_metadata){WF_METADATA_TEXTS, .count = count, .items = items});
}

static bool set_numbers(wf_dict *dict, const char *key, wf_array a) {
  if (wf_ndim(a) > 1)
    return REFUSE(PyExc_ValueError, "the metadata '%s' has more than one axis", key);
  wf_metadata value = {wf_ndim(a) ? WF_METADATA_NUMBERS : WF_METADATA_NUMBER, wf_dtype_of(a),
                       (size_t)wf_size(a), .numbers = wf_data(wf_contiguous(a), wf_dtype_of(a))};
  return value.numbers && !wf_dict_set_metadata_value(dict, key, &value);
}

static bool set_metadata(wf_dict *dict, const char *key, PyObject *value) {
  if (is_array(value)) return set_numbers(dict, key, handle_of(value));
  if (PyList_Check(value)) return set_texts(dict, key, value);
  const char *text = text_in(value);
  return text && !wf_dict_set_metadata(dict, key, text);
}

static bool set_array(wf_dict *dict, const char *name, PyObject *value) {
  if (!is_array(value)) return REFUSE(PyExc_TypeError, "'%s' is not an array", name);
  return !wf_dict_set(dict, name, handle_of(value));
}

static bool set_each(wf_dict *dict, PyObject *entries,
                     bool (*set)(wf_dict *, const char *, PyObject *)) {
  if (!PyDict_Check(entries))
    return REFUSE(PyExc_TypeError, "%R is not a dictionary", Py_TYPE(entries));
  PyObject *key, *value;
  for (Py_ssize_t at = 0; PyDict_Next(entries, &at, &key, &value);) {
    const char *name = text_in(key);
    if (!name || !set(dict, name, value)) return false;
  }
  return true;
}

wf_dict *dict_of(PyObject *named, PyObject *metadata) {
  wf_dict *dict = wf_dict_new();
  if (dict && set_each(dict, named, set_array) &&
      (!metadata || set_each(dict, metadata, set_metadata)))
    return dict;
  raise_failure();
  wf_dict_free(dict);
  return NULL;
}

static PyObject *new_text(const char *text, size_t length) {
  return PyUnicode_DecodeUTF8(text, (Py_ssize_t)length, "surrogateescape");
}

static PyObject *new_metadata(const wf_metadata *value) {
  if (value->kind == WF_METADATA_TEXT) return new_text(value->text, value->count);
  if (value->kind == WF_METADATA_NUMBER || value->kind == WF_METADATA_NUMBERS) {
    wf_ints shape = {&(int64_t){(int64_t)value->count}, value->kind == WF_METADATA_NUMBERS};
    return new_array(wf_from_data(value->numbers, value->count, value->dtype, shape));
  }
  PyObject *list = PyList_New((Py_ssize_t)value->count);
  for (size_t i = 0; list && i < value->count; i++) {
    PyObject *item = new_metadata(&value->items[i]);
    if (!item || PyList_SetItem(list, (Py_ssize_t)i, item)) Py_CLEAR(list);
  }
  return list;
}

// Takes `value`, which is NULL after an exception.
static bool put(PyObject *entries, const char *name, PyObject *value) {
  OWNED *taken = value;
  OWNED *key = taken ? new_text(name, strlen(name)) : NULL;
  return key && !PyDict_SetItem(entries, key, taken);
}

static PyObject *new_contents(const wf_dict *dict) {
  OWNED *named = PyDict_New();
  OWNED *metadata = PyDict_New();
  bool ok = named && metadata;
  for (size_t i = 0; ok && i < wf_dict_count(dict); i++)
    ok = put(named, wf_dict_name(dict, i), new_array(wf_dict_at(dict, i)));
  for (size_t i = 0; ok && i < wf_dict_metadata_count(dict); i++) {
    const char *key = wf_dict_metadata_key(dict, i);
    ok = put(metadata, key, new_metadata(wf_dict_get_metadata_value(dict, key)));
  }
  return ok ? PyTuple_Pack(2, named, metadata) : NULL;
}

// A file object is given copies, which it may keep; so it is asked for no more than this at once.
enum { PIECE = 1 << 24 };

static int64_t read_piece(void *file, void *bytes, size_t count) {
  Py_ssize_t wanted = count < PIECE ? (Py_ssize_t)count : PIECE, length;
  OWNED *piece = PyErr_Occurred() ? NULL : PyObject_CallMethod(file, "read", "n", wanted);
  char *data;
  if (!piece || PyBytes_AsStringAndSize(piece, &data, &length) || length > wanted) return -1;
  memcpy(bytes, data, (size_t)length);
  return length;
}

static int64_t write_piece(void *file, const void *bytes, size_t count) {
  Py_ssize_t offered = count < PIECE ? (Py_ssize_t)count : PIECE;
  OWNED *taken = PyErr_Occurred() ? NULL : PyObject_CallMethod(file, "write", "y#", bytes, offered);
  return !taken ? -1 : taken == Py_None ? offered : PyLong_AsLongLong(taken);
}

// `file` is a path as bytes, or a file object.
static PyObject *load(PyObject *file, wf_file_format format) {
  const char *path = PyBytes_Check(file) ? text_in(file) : NULL;
  if (PyErr_Occurred()) return NULL;
  wf_reader reader = {sizeof reader, read_piece, file, "the file"};
  const wf_load_options *options =
      WF_OPTIONS(wf_load_options, .format = format, .mlx_weights = true);
  wf_dict *dict = path ? WITHOUT_GIL((wf_load)(path, options)) : (wf_load_from)(&reader, options);
  PyObject *contents = dict ? new_contents(dict) : raise_failure();
  wf_dict_free(dict);
  return contents;
}

static wf_status save(PyObject *file, wf_dict *dict, wf_file_format format, bool compress) {
  const char *path = dict && PyBytes_Check(file) ? text_in(file) : NULL;
  wf_writer writer = {sizeof writer, write_piece, file, "the file"};
  const wf_save_options *options =
      WF_OPTIONS(wf_save_options, .format = format, .compress = compress);
  wf_status failure = PyErr_Occurred() ? WF_VALUE_ERROR
                      : path           ? WITHOUT_GIL((wf_save)(path, dict, options))
                                       : (wf_save_to)(&writer, dict, options);
  wf_dict_free(dict);
  return failure;
}

#define FORMAT (WF_FORMAT_SAFETENSORS + CHOICE(format, "safetensors", "npy", "npz", "gguf"))

FUNCTION(read_file, (file, format), load(OBJECT(file), FORMAT))
ACTION(write_file, (file, format, named, metadata, compress),
       save(OBJECT(file), dict_of(OBJECT(named), OBJECT(metadata)), FORMAT, FLAG(compress)))
