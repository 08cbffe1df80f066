// Users' own kernels, as src/kernel/ hands them to a back end.
//
// WF_KERNEL_CUSTOM runs compiled source or a callback. No back end has WF_KERNEL_CUSTOM_UPDATE,
// which is always decomposed. Compiled source takes one block of 64-bit words:
//
//   the grid (3), the group (3), the address of each input and each output, and then for each input
//   that is `described` its strides, and its lengths as int32, two to a word.
#pragma once

#include <weft/kernel.h>

#include "base/text.h"
#include "core/node.h"

enum { WF_CUSTOM_FIRST_ADDRESS = 6, WF_CUSTOM_MAX_WORDS = 512 };

// C++ for one kind of device.
typedef struct wf_custom_source {
  const char *const *prelude;  // files that come first, ending in NULL
  const char *text;            // NULL if that device cannot run it
} wf_custom_source;

// A kernel for one set of dtypes and template arguments. Equal ones are the same object, which
// lives as long as the process, so attributes and plans may simply point to it.
typedef struct wf_custom_code {
  const char *name;
  wf_kernel_language language;
  wf_custom_source cpu, cuda;
  wf_kernel_callback callback;  // in place of source
  wf_templates arguments;       // for the callback
  int input_count, output_count, word_count;
  uint64_t described;  // a bit for each input
  int shared_bytes;
  bool strided;       // its inputs need not be row-major
  bool synchronizes;  // its threads wait for each other
  bool uses_vectors;  // so it may load 16 aligned bytes at once
} wf_custom_code;

typedef struct wf_custom_result {
  wf_type type;
  int64_t updated;  // the input that it starts as, or -1
  uint64_t fill;    // one element, from the lowest byte
} wf_custom_result;

typedef struct wf_custom_attributes {
  const wf_custom_code *code;
  void *context;  // the callback's
  int64_t grid[3], group[3];
  int32_t fills;  // results that update no input start as their `fill`
  // Updates are written to the inputs themselves, which are private copies. The step's outputs are
  // then the other results, and one byte more that nothing reads.
  int32_t in_place;
  wf_custom_result results[];
} wf_custom_attributes;

// Where a kernel finds one of its buffers, and what must be put there first.
typedef struct wf_custom_buffer {
  const wf_operand *operand;
  int64_t bytes;
  int64_t staged;  // if not -1, it lies this far into the workspace, and not at the operand
  const wf_operand *copy_of;
  const uint64_t *fill;
  bool written;
} wf_custom_buffer;

// Its inputs and then its outputs.
typedef struct wf_custom_binding {
  int count;
  wf_custom_buffer buffers[WF_MAX_KERNEL_INPUTS + WF_MAX_KERNEL_OUTPUTS];
  uint64_t words[WF_CUSTOM_MAX_WORDS];  // all but the addresses
  size_t workspace_bytes;
} wf_custom_binding;

void wf_custom_bind(const wf_step *step, wf_custom_binding *binding);

// Appends the whole of a source.
void wf_custom_append_source(wf_text *text, const wf_custom_source *source);

// Fails with the lines of a compiler's `log` that say what is wrong and where.
wf_status wf_custom_compile_error(const char *log);
