// What the back ends share in running users' own kernels.
#include <string.h>

#include "base/util.h"
#include "core/kernels/custom.h"
#include "core/shape.h"

enum { VECTOR_ALIGNMENT = 16, STAGING_ALIGNMENT = 256 };

static wf_custom_buffer buffer_at(const wf_operand *operand) {
  int64_t bytes = (int64_t)wf_dtype_size(operand->dtype);
  for (int axis = 0; axis < operand->ndim; axis++) bytes *= operand->shape[axis];
  return (wf_custom_buffer){.operand = operand, .bytes = bytes, .staged = -1};
}

// A slice may start anywhere, and a vector load from it would fault, so it is read from a copy.
static void align_input(wf_custom_binding *binding, wf_custom_buffer *input) {
  const wf_operand *operand = input->operand;
  if (operand->alignment >= VECTOR_ALIGNMENT || input->bytes <= operand->alignment) return;
  if (!wf_is_dense(operand->ndim, operand->shape, operand->strides)) return;
  input->staged = (int64_t)binding->workspace_bytes;
  input->copy_of = operand;
  binding->workspace_bytes += (size_t)wf_round_up(input->bytes, STAGING_ALIGNMENT);
}

static void bind_results(const wf_step *step, wf_custom_binding *binding) {
  const wf_custom_attributes *launch = step->attributes;
  const wf_operand *next = step->output_count ? step->outputs : &step->output;
  for (int i = 0; i < launch->code->output_count; i++) {
    const wf_custom_result *result = &launch->results[i];
    const wf_operand *updated = result->updated < 0 ? NULL : &step->inputs[result->updated];
    wf_custom_buffer output = buffer_at(updated && launch->in_place ? updated : next++);
    output.written = true;
    if (updated) binding->buffers[result->updated] = output;
    if (updated && !launch->in_place) output.copy_of = updated;
    if (!updated && launch->fills) output.fill = &result->fill;
    binding->buffers[binding->count++] = output;
  }
}

static uint64_t *describe(const wf_operand *input, uint64_t *words) {
  int32_t lengths[WF_MAX_NDIM] = {0};
  for (int axis = 0; axis < input->ndim; axis++) {
    *words++ = (uint64_t)input->strides[axis];
    lengths[axis] = (int32_t)input->shape[axis];
  }
  size_t count = (size_t)wf_ceil_div(input->ndim, 2);
  memcpy(words, lengths, count * sizeof *words);
  return words + count;
}

void wf_custom_bind(const wf_step *step, wf_custom_binding *binding) {
  const wf_custom_attributes *launch = step->attributes;
  const wf_custom_code *code = launch->code;
  *binding = (wf_custom_binding){.count = code->input_count};
  for (int i = 0; i < code->input_count; i++) binding->buffers[i] = buffer_at(&step->inputs[i]);
  bind_results(step, binding);
  for (int axis = 0; axis < 3; axis++) {
    binding->words[axis] = (uint64_t)launch->grid[axis];
    binding->words[3 + axis] = (uint64_t)launch->group[axis];
  }
  uint64_t *words = binding->words + WF_CUSTOM_FIRST_ADDRESS + binding->count;
  for (int i = 0; i < code->input_count; i++) {
    if (code->uses_vectors) align_input(binding, &binding->buffers[i]);
    if (code->described >> i & 1) words = describe(binding->buffers[i].operand, words);
  }
}

void wf_custom_append_source(wf_text *text, const wf_custom_source *source) {
  for (const char *const *file = source->prelude; *file; file++) {
    wf_text_printf(text, "#line 1 \"<prelude>\"\n%s", *file);
  }
  wf_text_printf(text, "%s", source->text);
}

// An error inside the prelude's templates is followed or preceded by the line that used them.
static bool is_telling(const char *line, size_t length) {
  static const char *const marks[] = {"error:", "required from here", "requested here",
                                      " at line "};
  for (size_t i = 0; i < WF_COUNT_OF(marks); i++) {
    if (memmem(line, length, marks[i], strlen(marks[i]))) return true;
  }
  return false;
}

wf_status wf_custom_compile_error(const char *log) {
  wf_text lines = {0};
  for (const char *line = log; *line; line += strspn(line, "\n")) {
    size_t length = strcspn(line, "\n");
    if (is_telling(line, length)) wf_text_printf(&lines, "\n%.*s", (int)length, line);
    line += length;
  }
  wf_fail(WF_VALUE_ERROR, "[kernel] the source does not compile:%s%s", lines.data ? "" : "\n",
          lines.data ? lines.data : log);
  wf_text_free(&lines);
  return WF_VALUE_ERROR;
}
