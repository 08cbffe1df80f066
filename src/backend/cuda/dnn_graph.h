// A step as a graph of cuDNN's operations. It is plain data, and so is its own cache key.
#pragma once

#include "backend/cuda/dnn_library.h"
#include "core/step.h"

enum { WF_DNN_MAX_RANK = 2 + WF_MAX_SPATIAL, WF_DNN_MAX_TENSORS = 56, WF_DNN_MAX_OPERATIONS = 36 };

// Tensors are numbered from 1, and 0 is none.
typedef int wf_dnn_id;

typedef enum wf_dnn_place {
  WF_DNN_VIRTUAL,    // never stored
  WF_DNN_ADDRESS,    // at wf_run.addresses[value]
  WF_DNN_WORKSPACE,  // `value` bytes into the workspace
  WF_DNN_VALUE       // a scalar, whose bits are the low ones of `value`
} wf_dnn_place;

typedef struct wf_dnn_tensor {
  uint32_t type, place;
  int64_t shape[WF_DNN_MAX_RANK], strides[WF_DNN_MAX_RANK];
} wf_dnn_tensor;

typedef struct wf_dnn_operation {
  uint32_t kind;        // a type of descriptor
  uint32_t mode, type;  // of a pointwise operation or a reduction, and what it computes in
  int32_t axis;         // whose index is generated
  wf_dnn_id inputs[3];  // for a convolution or a gradient of one: x, w and y
  wf_dnn_id output;
} wf_dnn_operation;

// Starts as zeros, apart from `rank`, which all of its tensors have.
typedef struct wf_dnn_graph {
  int32_t rank, tensor_count, operation_count;
  bool forbids_tensor_cores;
  struct {
    int64_t stride[WF_MAX_SPATIAL], dilation[WF_MAX_SPATIAL];
    int64_t pad_low[WF_MAX_SPATIAL], pad_high[WF_MAX_SPATIAL];
  } window;
  wf_dnn_tensor tensors[WF_DNN_MAX_TENSORS + 1];
  wf_dnn_operation operations[WF_DNN_MAX_OPERATIONS];
} wf_dnn_graph;

// A graph, with where one step keeps its tensors.
typedef struct wf_dnn_draft {
  wf_dnn_graph graph;
  int64_t values[WF_DNN_MAX_TENSORS + 1];  // what each tensor's place says
  size_t workspace_bytes;                  // that they take
} wf_dnn_draft;

unsigned wf_dnn_type(wf_dtype dtype);

// These add a tensor. NULL strides are row-major, and one in the workspace takes its next bytes.
wf_dnn_id wf_dnn_add_tensor(wf_dnn_draft *draft, wf_dnn_place place, int64_t value, unsigned type,
                            const int64_t *shape, const int64_t *strides);
wf_dnn_id wf_dnn_add_scratch(wf_dnn_draft *draft, wf_dtype dtype, const int64_t *shape,
                             const int64_t *strides);

// Returns the operation's output.
wf_dnn_id wf_dnn_add_operation(wf_dnn_draft *draft, wf_dnn_operation operation);

// Makes the graph's descriptor, and those of its parts. `handle` may be NULL.
void *wf_dnn_describe_graph(wf_dnn_pool *pool, const wf_dnn_graph *graph, wf_dnn_handle handle);

// These draft a step and give NULL, or else say why it is not one for cuDNN.
const char *wf_dnn_draft_conv(const wf_step *step, bool at_any_size, wf_dnn_draft *draft);
const char *wf_dnn_draft_attention(const wf_step *step, bool at_any_size, wf_dnn_draft *draft);
