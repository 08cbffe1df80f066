// Lowers a Fourier transform to one pass of fft.kernel, or to several through the workspace.
#include "core/kernels/fft.h"

#include <inttypes.h>
#include <string.h>

#include "backend/gpu/kernels.h"
#include "base/util.h"

extern const char wf_gpu_fft_text[];

// The longest item and its roots fill the 32 KB of shared memory that every device has. The passes
// of a long row read columns, so a tile should hold several.
enum { LONGEST_ITEM = 2048, TILE_POINTS = 1024, LONGEST_COLUMN = 256, MAX_PASSES = 4 };

typedef struct pass {
  int index, count;
  int64_t length, span;  // as in the kernel
  int64_t point_count;   // of all rows
} pass;

static void print_stages(wf_text *text, int64_t length) {
  wf_text_printf(text, "#define STAGES");
  for (int64_t done = 1, radix; (radix = wf_fft_radix(length / done)); done *= radix) {
    if (radix == 4) {
      wf_text_printf(text, " join_four(%" PRId64 ");", done);
    } else {
      wf_text_printf(text, " join_any(%" PRId64 ", %" PRId64 ");", radix, done);
    }
  }
  wf_text_printf(text, "\n");
}

// Passes write the two halves of the workspace in turn.
static void declare_half(wf_gpu_builder *builder, const char *name, const pass *current,
                         bool written) {
  int64_t bytes = current->point_count * (int64_t)wf_dtype_size(WF_COMPLEX64);
  int64_t offset = (current->index - !written) % 2 * bytes;
  wf_gpu_parameter(builder, "address", (wf_gpu_slot){WF_SLOT_WORKSPACE, written, offset}, "%s",
                   name);
  size_t *needed = &builder->job->lowering->workspace_bytes;
  *needed = (size_t)wf_max64((int64_t)*needed, offset + bytes);
}

static wf_status add_pass(wf_gpu_job *job, const pass *current) {
  const wf_fft_attributes *transform = job->step->attributes;
  bool is_first = current->index == 0, is_last = current->index == current->count - 1;
  int64_t tile_items = wf_max64(TILE_POINTS / current->length, 1);
  wf_gpu_builder builder = {.job = job};
  wf_gpu_number_type(&builder, WF_FLOAT32);
  wf_gpu_constant(&builder, "LENGTH", current->length);
  wf_gpu_constant(&builder, "ITEMS", tile_items);
  // An odd pitch puts the same point of neighbouring items in different banks.
  wf_gpu_constant(&builder, "PITCH",
                  current->count > 1 && tile_items > 1 ? current->length | 1 : current->length);
  wf_gpu_constant(&builder, "IS_FIRST", is_first);
  wf_gpu_constant(&builder, "IS_LAST", is_last);
  wf_gpu_constant(&builder, "IS_REAL", transform->is_real != 0);
  wf_gpu_constant(&builder, "IS_INVERSE", transform->is_inverse != 0);
  print_stages(&builder.constants, current->length);
  if (is_first) {
    wf_gpu_array(&builder, "source", &job->step->inputs[0], false);
  } else {
    declare_half(&builder, "source", current, false);
  }
  if (is_last) {
    uint32_t scale;
    memcpy(&scale, &transform->scale, sizeof scale);
    wf_gpu_parameter(&builder, "f32", (wf_gpu_slot){.value = scale}, "scale");
    wf_gpu_print_finish(&builder, -1);
  } else {
    declare_half(&builder, "target", current, true);
  }
  int64_t item_count = current->point_count / current->length;
  wf_gpu_size(&builder, "points", transform->length);
  wf_gpu_size(&builder, "count", item_count);
  wf_gpu_divisor(&builder, "items", transform->length / current->length);
  wf_gpu_divisor(&builder, "span", current->span);
  return wf_gpu_add_launch(&builder, wf_gpu_fft_text, wf_ceil_div(item_count, tile_items),
                           WF_GPU_GROUP_SIZE);
}

wf_status wf_gpu_lower_fft(wf_gpu_job *job) {
  const wf_operand *output = &job->step->output;
  int64_t length = ((const wf_fft_attributes *)job->step->attributes)->length, factors[MAX_PASSES];
  pass current = {.count = 1,
                  .span = 1,
                  .point_count = wf_gpu_element_count(output->ndim - 1, output->shape) * length};
  while (wf_fft_split(length, current.count, factors) >
         (current.count == 1 || current.count == MAX_PASSES ? LONGEST_ITEM : LONGEST_COLUMN)) {
    if (current.count++ < MAX_PASSES) continue;
    return wf_fail(WF_UNSUPPORTED_ERROR, "[fft] a length of %" PRId64 " is too long for a GPU",
                   length);
  }
  wf_status status = WF_OK;
  for (; current.index < current.count && !status; current.span *= factors[current.index++]) {
    current.length = factors[current.index];
    status = add_pass(job, &current);
  }
  return status;
}
