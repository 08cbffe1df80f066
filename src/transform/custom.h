// Functions with rules of their own, as the other transforms meet them.
//
// A call leaves a node that is never evaluated. Its inputs are the function's inputs, then its
// outputs, then an array that owns the rules. Each result is a view of an output that also refers
// to that node.
#pragma once

#include "core/outputs.h"

extern const wf_primitive wf_custom_primitive, wf_custom_output_primitive;

// Builds such a node from its attributes and inputs, and gives its results.
wf_status wf_attach_rules(const wf_call *call, wf_array *results);
wf_array wf_custom_output(wf_array node, int index);

// `tangents` has one for each input of the node, or NULL for zero; so will `results`.
wf_status wf_custom_jvp(wf_array node, const wf_array *tangents, wf_array *results);
wf_status wf_custom_vmap(const wf_batch *batch, wf_array *results);
