// The ways to save a file: to a path or a writer, in any format.
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <weft/eval.h>
#include <weft/scope.h>

#include "base/util.h"
#include "core/error.h"
#include "io/format.h"

static wf_status (*const writers[])(const wf_sink *sink, const wf_saving *saving) = {
    [WF_FORMAT_SAFETENSORS] = wf_write_safetensors,
    [WF_FORMAT_NPY] = wf_write_npy,
    [WF_FORMAT_NPZ] = wf_write_npz,
    [WF_FORMAT_GGUF] = wf_write_gguf};

typedef struct request {
  const wf_dict *dict;
  wf_save_options options;
} request;

static wf_file_format format_of_path(const char *path) {
  const char *dot = strrchr(path, '.');
  for (wf_file_format format = 1; dot && format < WF_COUNT_OF(writers); format++) {
    if (strcasecmp(dot + 1, wf_file_format_name(format)) == 0) return format;
  }
  return WF_FORMAT_AUTO;
}

static wf_status check(const request *r) {
  wf_file_format format = r->options.format;
  if ((size_t)format >= WF_COUNT_OF(writers) || !writers[format]) {
    wf_fail(WF_VALUE_ERROR,
            "the option format, or a path's extension, must name safetensors, npy, npz or gguf");
    return WF_VALUE_ERROR;
  }
  if (r->options.compress && format != WF_FORMAT_NPZ) {
    return wf_fail(WF_VALUE_ERROR, "only npz can be compressed");
  }
  for (size_t i = 0; i < wf_dict_count(r->dict) && format != WF_FORMAT_GGUF; i++) {
    const char *name = wf_dict_name(r->dict, i);
    if (!wf_dict_is_quantized(r->dict, name)) continue;
    return wf_fail(WF_TYPE_ERROR, "'%s' is made of GGUF blocks; dequantise it, or save as GGUF",
                   name);
  }
  return WF_OK;
}

static wf_status produce(const wf_sink *sink, const void *context) {
  const request *r = context;
  size_t count = wf_dict_count(r->dict);
  wf_array *arrays = calloc(count + 1, sizeof(wf_array));
  if (!arrays) return wf_out_of_memory();
  WF_SCOPE;
  for (size_t i = 0; i < count; i++) arrays[i] = wf_dict_at(r->dict, i);
  wf_saving saving = {r->dict, arrays, count, r->options.compress};
  wf_status status = wf_eval(arrays, count);
  if (!status) status = writers[r->options.format](sink, &saving);
  free(arrays);
  return status;
}

static wf_status save(const char *op, const char *path, const wf_dict *arrays,
                      const wf_save_options *options) {
  if (!path || !arrays) return wf_fail(WF_VALUE_ERROR, "[%s] an argument is NULL", op);
  request r = {.dict = arrays};
  wf_copy_options(&r.options, sizeof r.options, options);
  if (!r.options.format) r.options.format = format_of_path(path);
  wf_status status = check(&r);
  if (!status) status = wf_replace_file(path, produce, &r);
  return status ? wf_fail(status, "[%s] %s: %s", op, path, wf_last_error()) : WF_OK;
}

wf_status(wf_save)(const char *path, const wf_dict *arrays, const wf_save_options *options) {
  return save("save", path, arrays, options);
}

wf_status wf_save_safetensors(const char *path, const wf_dict *arrays) {
  return save("save_safetensors", path, arrays,
              WF_OPTIONS(wf_save_options, .format = WF_FORMAT_SAFETENSORS));
}

wf_status wf_save_npy(const char *path, wf_array a) {
  wf_dict *arrays = wf_dict_new();
  wf_status status = arrays ? wf_dict_set(arrays, WF_UNNAMED, a) : wf_last_status();
  if (!status) {
    status = save("save_npy", path, arrays, WF_OPTIONS(wf_save_options, .format = WF_FORMAT_NPY));
  }
  wf_dict_free(arrays);
  return status;
}

static wf_status write_all(void *context, const void *bytes, size_t size) {
  const wf_writer *writer = context;
  for (size_t done = 0; done < size;) {
    int64_t count = writer->write(writer->context, (const char *)bytes + done, size - done);
    if (count < 1 || (size_t)count > size - done) return wf_fail(WF_IO_ERROR, "the writer failed");
    done += (size_t)count;
  }
  return WF_OK;
}

wf_status(wf_save_to)(const wf_writer *writer, const wf_dict *arrays,
                      const wf_save_options *options) {
  wf_writer own;
  wf_copy_options(&own, sizeof own, writer);
  if (!own.write) return wf_fail(WF_VALUE_ERROR, "[save] the writer needs a size and a function");
  if (!arrays) return wf_fail(WF_VALUE_ERROR, "[save] the dictionary is NULL");
  request r = {.dict = arrays};
  wf_copy_options(&r.options, sizeof r.options, options);
  wf_status status = check(&r);
  if (!status) status = produce(&(wf_sink){write_all, &own}, &r);
  if (!status) return WF_OK;
  return wf_fail(status, "[save] %s: %s", own.label ? own.label : "a writer", wf_last_error());
}
