// What the transforms do with one node, whichever rules its primitive has.
#pragma once

#include "transform/tape.h"

// Sets `results` to what `node` would give on other inputs. Inputs are made row-major where its
// kernel needs that. A failure shows as error arrays.
void wf_reapply(wf_array node, const wf_array *inputs, wf_array *results);

// The same, for a call that no node holds.
void wf_apply_any(const wf_primitive *primitive, wf_call call, wf_array *results);

// One result of a node that has several, and still has its inputs.
wf_array wf_result_of(wf_array node, int index);

// Whether the primitive has a decomposition, and that as a function whose context is the node.
bool wf_can_decompose(wf_array node);
void wf_decompose(const wf_array *inputs, wf_array *outputs, void *node);

// Given a cotangent or NULL for each of the node's results, sets each of the `wanted` gradients to
// one of its input's shape and dtype, to an error array, or to NULL for zero.
void wf_pull_back(wf_array node, const wf_array *cotangents, const bool *wanted,
                  wf_array *gradients);

// wf_vjp for use by rules: a cotangent or a gradient may be NULL, for zero. With no `cotangents` at
// all, the one output is a loss. The results live in the current scope, and are unset on failure.
wf_status wf_sparse_vjp(const wf_traced_call *call, const wf_array *cotangents,
                        wf_array *gradients);

// A checkpoint's region as it is replayed. Each replay gets regions of its own. Starts as {0}.
typedef struct wf_region_map {
  uint32_t from, to;
} wf_region_map;

// Where ops go, and which region they belong to.
typedef struct wf_setting {
  wf_queue queue;
  uint32_t region;
} wf_setting;

// Makes later ops run where `node` does and, if `regions` is not NULL, belong to its checkpoint.
// Returns the setting to go back to.
wf_setting wf_imitate(wf_array node, wf_region_map *regions);
void wf_restore(wf_setting setting);
