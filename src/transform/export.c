// Writing a compiled function to a file. docs/transforms.md has the format.
#include <stdlib.h>
#include <string.h>

#include "base/checksum.h"
#include "base/file.h"
#include "base/text.h"
#include "core/error.h"
#include "ops/ops.h"
#include "transform/compiled.h"

typedef struct contents {
  wf_compiled *compiled;
  const wf_dict *metadata;
  size_t recipe_count;
  WF_VECTOR(wf_array) arrays;  // each captured array once
} contents;

// It remembers its first failure, and then writes no more.
typedef struct writer {
  const wf_sink *sink;
  wf_text pending;
  uint64_t size;
  uint32_t checksum;
  wf_status status;
} writer;

static void put_bytes(writer *out, const void *bytes, size_t size) {
  if (size) wf_text_append(&out->pending, bytes, size);
  out->size += size;
}

static void send(writer *out, const void *bytes, size_t size) {
  if (out->status || !size) return;
  out->checksum = wf_checksum(out->checksum, bytes, size);
  out->status = out->sink->write(out->sink->context, bytes, size);
}

static void flush(writer *out) {
  if (!out->status && out->pending.failed) out->status = wf_out_of_memory();
  send(out, out->pending.data, out->pending.length);
  out->pending.length = 0;
}

static void put_count(writer *out, size_t count) {
  if (count > UINT32_MAX && !out->status)
    out->status = wf_fail(WF_VALUE_ERROR, "a text or a list is longer than the format allows");
  put_bytes(out, &(uint32_t){(uint32_t)count}, sizeof(uint32_t));
}

static void put_text(writer *out, const char *text) {
  put_count(out, strlen(text));
  put_bytes(out, text, strlen(text));
}

static void put_type(writer *out, const wf_type *type) {
  put_text(out, wf_dtype_name(type->dtype));
  put_count(out, (size_t)type->ndim);
  put_bytes(out, type->shape, (size_t)type->ndim * sizeof(int64_t));
}

static void put_places(writer *out, const int *places, size_t count) {
  put_count(out, count);
  for (size_t i = 0; i < count; i++) put_count(out, (size_t)places[i]);
}

static void put_array(writer *out, wf_array a) {
  static const char zeros[WF_FUNCTION_ALIGNMENT];
  wf_type type = wf_type_of(a);
  put_type(out, &type);
  put_bytes(out, zeros, -out->size % WF_FUNCTION_ALIGNMENT);
  flush(out);
  if (out->status || !a->size) return;
  WF_SCOPE;
  const void *data = wf_data(wf_contiguous(a), a->dtype);
  if (!data) out->status = wf_last_status();
  send(out, data, (size_t)wf_nbytes(a));
  out->size += (uint64_t)wf_nbytes(a);
}

// The count of arrays, if `a` is not among them.
static size_t position_of(const contents *all, wf_array a) {
  size_t position = 0;
  while (position < all->arrays.count && all->arrays.items[position] != a) position++;
  return position;
}

static void put_step(writer *out, const contents *all, const wf_recipe_step *step) {
  put_text(out, step->primitive->name);
  if (step->array) {
    put_count(out, position_of(all, step->array));
    return;
  }
  // A scalar op's number is no part of the format, so its name stands in for it.
  size_t skipped = step->primitive->role == WF_ROLE_MAP ? sizeof(wf_map_attributes) : 0;
  if (skipped) put_text(out, wf_op_name(step->primitive, step->attributes));
  put_count(out, step->attribute_size - skipped);
  put_bytes(out, (const char *)step->attributes + skipped, step->attribute_size - skipped);
  put_places(out, step->inputs, (size_t)step->input_count);
  put_count(out, (size_t)step->output_count);
  put_count(out, step->region);
}

static void put_recipe(writer *out, const contents *all, const wf_recipe *recipe) {
  put_count(out, (size_t)recipe->variable_count);
  put_bytes(out, recipe->variables, (size_t)recipe->variable_count * sizeof(wf_variable));
  put_count(out, recipe->input_count);
  for (size_t i = 0; i < recipe->input_count; i++) {
    put_text(out, recipe->names[i]);
    put_type(out, &recipe->input_types[i]);
  }
  put_count(out, recipe->step_count);
  for (size_t i = 0; i < recipe->step_count; i++) put_step(out, all, &recipe->steps[i]);
  put_places(out, recipe->outputs, recipe->output_count);
  put_count(out, recipe->formula_count);
  for (size_t i = 0; i < recipe->formula_count; i++) {
    const wf_formula *formula = &recipe->formulas[i];
    put_count(out, formula->step);
    put_count(out, formula->word);
    put_bytes(out, formula->terms + 1,
              (sizeof(uint64_t) << recipe->variable_count) - sizeof(uint64_t));
  }
  flush(out);
}

static wf_status produce(const wf_sink *sink, const void *context) {
  const contents *all = context;
  writer out = {.sink = sink};
  put_bytes(&out, WF_FUNCTION_MAGIC, WF_FUNCTION_MAGIC_SIZE);
  put_count(&out, WF_FUNCTION_VERSION);
  put_count(&out, wf_dict_metadata_count(all->metadata));
  for (size_t i = 0; i < wf_dict_metadata_count(all->metadata); i++) {
    const char *key = wf_dict_metadata_key(all->metadata, i);
    put_text(&out, key);
    put_text(&out, wf_dict_get_metadata(all->metadata, key));
  }
  put_count(&out, all->arrays.count);
  for (size_t i = 0; i < all->arrays.count; i++) put_array(&out, all->arrays.items[i]);
  put_count(&out, all->recipe_count);
  for (size_t i = 0; i < all->recipe_count; i++)
    put_recipe(&out, all, wf_signature_at(all->compiled, i));
  put_count(&out, out.checksum);
  flush(&out);
  wf_text_free(&out.pending);
  return out.status;
}

static wf_status gather_arrays(contents *all, const wf_recipe *recipe) {
  for (size_t i = 0; i < recipe->step_count; i++) {
    const wf_recipe_step *step = &recipe->steps[i];
    const wf_registered *entry = wf_find_primitive(step->primitive->name);
    if (!entry || entry->primitive != step->primitive) {
      return wf_fail(WF_UNSUPPORTED_ERROR, "%s cannot be saved", step->primitive->name);
    }
    bool is_new = step->array && position_of(all, step->array) == all->arrays.count;
    if (is_new && !WF_PUSH(&all->arrays, step->array)) return wf_out_of_memory();
  }
  return WF_OK;
}

wf_status wf_compiled_save(wf_compiled *compiled, const char *path, const wf_dict *metadata) {
  if (!path || !compiled) return wf_fail(WF_VALUE_ERROR, "[compiled_save] an argument is NULL");
  contents all = {compiled, metadata, wf_compiled_signature_count(compiled), {0}};
  wf_status status = WF_OK;
  if (!all.recipe_count)
    status = wf_fail(WF_VALUE_ERROR, "there is nothing to save before wf_compiled_add_signature");
  for (size_t i = 0; !status && i < all.recipe_count; i++)
    status = gather_arrays(&all, wf_signature_at(compiled, i));
  if (!status) status = wf_eval(all.arrays.items, all.arrays.count);
  if (!status) status = wf_replace_file(path, produce, &all);
  free(all.arrays.items);
  return status ? wf_fail(status, "[compiled_save] %s: %s", path, wf_last_error()) : WF_OK;
}
