// A node of the lazy graph: what a wf_array points to.
#pragma once

#include <stdatomic.h>
#include <weft/array.h>
#include <weft/scope.h>

#include "core/backend.h"
#include "core/primitive.h"

// Members that are not marked never change once the node is built.
struct wf_node {
  atomic_size_t references;  // from scopes, wf_retain and the nodes that take it as an input
  const wf_primitive *primitive;
  wf_queue queue;  // where it is computed
  wf_dtype dtype;
  int ndim;
  int64_t size;
  int64_t *shape;
  void *attributes;  // the primitive's struct from core/attributes.h
  uint32_t attribute_size;
  int output_count;   // if not 0, it is a pack of that many results (core/outputs.h)
  uint32_t region;    // the checkpoint that it was built in (core/trace.h), or 0
  bool weak;          // a C number, which takes the dtype of its neighbour
  bool symbolic;      // computed from an input of wf_compile, so it will never be evaluated
  uint64_t trace;     // the outermost transform that it depends on (core/trace.h), or 0
  uint64_t sequence;  // above its inputs', and rising in the order that a thread builds nodes

  // The error array that says why it failed: itself, if it is one. Set at most once.
  _Atomic(wf_array) error;

  // The rest is guarded by the graph lock (core/lock.h). Evaluating a node gives it a buffer and,
  // unless a transform still needs them, drops its inputs.
  int input_count;
  wf_array *inputs;
  struct wf_buffer *buffer;
  int64_t offset;       // of the first element in the buffer, in bytes
  int64_t *strides;     // in elements
  uint64_t fault_mask;  // the faults of the buffer's writer that spoil this node (core/job.h)
  bool was_fused;       // an eval computed it without storing it
  int32_t visit;        // scratch for graph walks; -1 between them
  wf_array next_dead;   // while it is being freed
};

// A dtype and a shape: what a primitive infers from its inputs.
struct wf_type {
  wf_dtype dtype;
  int ndim;
  int64_t shape[WF_MAX_NDIM];
};

// The type of an array.
wf_type wf_type_of(wf_array a);

// Sets `type` from a caller's dtype and shape, which it checks. `op` begins any message.
wf_status wf_make_type(const char *op, wf_dtype dtype, wf_ints shape, wf_type *type);

// Builds the node that applies `primitive`, owned by the current scope. Gives the first failed
// input if there is one, and an error array if `infer` refuses or the size overflows. Attributes
// are compared as bytes, so their structs have no padding.
wf_array wf_apply(const wf_primitive *primitive, const void *attributes, size_t attribute_size,
                  const wf_array *inputs, int input_count);

// The node alone, for the few that wf_apply does not suit: retained, unchecked, and on no queue, so
// that it is computed wherever it is needed. NULL on failure.
wf_array wf_new_node(const wf_primitive *primitive, const wf_type *type, const void *attributes,
                     size_t attribute_size, const wf_array *inputs, int input_count);

// Builds an evaluated row-major node, owned by the current scope. It takes over the caller's
// reference to `buffer` (core/buffer.h), even on failure.
wf_array wf_from_buffer(const wf_type *type, struct wf_buffer *buffer, int64_t offset);

// The same, for elements that lie at any strides.
wf_array wf_from_strided_buffer(const wf_type *type, struct wf_buffer *buffer, int64_t offset,
                                const int64_t *strides);

// The first of `arrays` that is NULL or has failed, as an error array in the current scope; NULL
// if there is none. An op calls this before it looks into its arguments.
wf_array wf_first_failure(const wf_array *arrays, size_t count);

#define WF_PROPAGATE(...)                                                                 \
  do {                                                                                    \
    const wf_array wf_given[] = {__VA_ARGS__};                                            \
    wf_array wf_failure = wf_first_failure(wf_given, sizeof wf_given / sizeof(wf_array)); \
    if (wf_failure) return wf_failure;                                                    \
  } while (0)

// How many of a node's first inputs its value is computed from.
static inline int wf_operand_count(wf_array a) {
  if (a->buffer) return 0;
  return a->primitive->role == WF_ROLE_VIEW ? 1 : a->input_count;
}

// Where a call whose result has `type` runs. False if it should be decomposed instead.
bool wf_choose_queue(const wf_primitive *primitive, const wf_call *call, const wf_type *type,
                     wf_queue *queue);

// Whether `a` is certain to be row-major once evaluated.
bool wf_is_known_dense(wf_array a);

// Drops the inputs of an evaluated node, unless a transform needs them. Needs the graph lock.
void wf_cut_inputs(wf_array a);
