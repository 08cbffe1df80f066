// Kernels with several results. Their node is a pack: one array of bytes that holds all the
// results, each of which is a view of its part. The planner thus needs no notion of siblings, and
// asking for one result computes the others too.
#pragma once

#include "core/node.h"

enum { WF_MAX_OUTPUTS = 16 };

// As wf_apply, for a primitive with `output_count` results. On failure each is the error array.
wf_status wf_apply_all(const wf_primitive *primitive, const wf_call *call, wf_array *outputs);

// Ends a function with several results: closes its scope, which is the innermost, and lets them
// escape. If `status` or any of them is a failure, they all become that error, which it returns.
wf_status wf_close_with(wf_scope *scope, wf_status status, wf_array *outputs, size_t count);

// One result of a pack that still has its inputs, as it does in a rule.
wf_array wf_output(wf_array pack, int index);

// The types of a pack's results, and their offsets in bytes with the total after them.
void wf_pack_layout(wf_array pack, wf_type *types, int64_t *offsets);

// The view that wf_output gives.
extern const wf_primitive wf_output_primitive;

typedef struct wf_output_attributes {
  int64_t index, offset;
} wf_output_attributes;

// The call that built a node which still has its inputs.
static inline wf_call wf_call_of(wf_array node) {
  return (wf_call){node->attributes, node->inputs, node->input_count, node->output_count,
                   node->attribute_size};
}
