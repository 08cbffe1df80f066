// Builds graphs, and turns them into cuDNN's descriptors.
#include "backend/cuda/dnn_graph.h"

#include <string.h>

#include "backend/gpu/space.h"
#include "core/shape.h"

unsigned wf_dnn_type(wf_dtype dtype) {
  switch (dtype) {
  case WF_FLOAT16: return WF_CUDNN_DATA_HALF;
  case WF_BFLOAT16: return WF_CUDNN_DATA_BFLOAT16;
  case WF_INT32: return WF_CUDNN_DATA_INT32;
  default: return WF_CUDNN_DATA_FLOAT;
  }
}

wf_dnn_id wf_dnn_add_tensor(wf_dnn_draft *draft, wf_dnn_place place, int64_t value, unsigned type,
                            const int64_t *shape, const int64_t *strides) {
  wf_dnn_id id = ++draft->graph.tensor_count;
  wf_dnn_tensor *tensor = &draft->graph.tensors[id];
  size_t bytes = (size_t)draft->graph.rank * sizeof(int64_t);
  tensor->type = type;
  tensor->place = place;
  memcpy(tensor->shape, shape, bytes);
  if (strides) {
    memcpy(tensor->strides, strides, bytes);
  } else {
    wf_dense_strides(draft->graph.rank, shape, tensor->strides);
  }
  draft->values[id] = value;
  return id;
}

wf_dnn_id wf_dnn_add_scratch(wf_dnn_draft *draft, wf_dtype dtype, const int64_t *shape,
                             const int64_t *strides) {
  int64_t start = (int64_t)draft->workspace_bytes;
  int64_t bytes = wf_gpu_element_count(draft->graph.rank, shape) * (int64_t)wf_dtype_size(dtype);
  draft->workspace_bytes += (size_t)wf_round_up(bytes, 256);
  return wf_dnn_add_tensor(draft, WF_DNN_WORKSPACE, start, wf_dnn_type(dtype), shape, strides);
}

wf_dnn_id wf_dnn_add_operation(wf_dnn_draft *draft, wf_dnn_operation operation) {
  draft->graph.operations[draft->graph.operation_count++] = operation;
  return operation.output;
}

static void *describe_tensor(wf_dnn_pool *pool, const wf_dnn_graph *graph, int64_t id) {
  const wf_dnn_tensor *tensor = &graph->tensors[id];
  const bool is_virtual = tensor->place == WF_DNN_VIRTUAL, is_value = tensor->place == WF_DNN_VALUE;
  const int64_t alignment = 16;
  return WF_DNN_DESCRIBE(pool, TENSOR, WF_DNN_ONE(TENSOR_DATA_TYPE, DATA_TYPE, &tensor->type),
                         WF_DNN_MANY(TENSOR_DIMENSIONS, INT64, graph->rank, tensor->shape),
                         WF_DNN_MANY(TENSOR_STRIDES, INT64, graph->rank, tensor->strides),
                         WF_DNN_ONE(TENSOR_UNIQUE_ID, INT64, &id),
                         WF_DNN_ONE(TENSOR_BYTE_ALIGNMENT, INT64, &alignment),
                         WF_DNN_ONE(TENSOR_IS_VIRTUAL, BOOLEAN, &is_virtual),
                         WF_DNN_ONE(TENSOR_IS_BY_VALUE, BOOLEAN, &is_value));
}

// An operation with the descriptors of its tensors, of which those that it lacks are NULL.
typedef struct linked {
  const wf_dnn_operation *operation;
  void *in[3], *out;
} linked;

static const uint32_t float_type = WF_CUDNN_DATA_FLOAT;
static const float one = 1, zero = 0;

static void *describe_pointwise(wf_dnn_pool *pool, const linked *op) {
  const wf_dnn_operation *how = op->operation;
  const int64_t axis = how->axis;
  void *mode = WF_DNN_DESCRIBE(
      pool, POINTWISE, WF_DNN_ONE(POINTWISE_MODE, POINTWISE_MODE, &how->mode),
      WF_DNN_ONE(POINTWISE_MATH_PREC, DATA_TYPE, &how->type),
      WF_DNN_MANY(POINTWISE_AXIS, INT64, how->mode == WF_CUDNN_POINTWISE_GEN_INDEX, &axis));
  return WF_DNN_DESCRIBE(pool, OPERATION_POINTWISE,
                         WF_DNN_PART(OPERATION_POINTWISE_PW_DESCRIPTOR, mode),
                         WF_DNN_PART(OPERATION_POINTWISE_XDESC, op->in[0]),
                         WF_DNN_PART(OPERATION_POINTWISE_BDESC, op->in[1]),
                         WF_DNN_PART(OPERATION_POINTWISE_TDESC, op->in[2]),
                         WF_DNN_PART(OPERATION_POINTWISE_YDESC, op->out),
                         WF_DNN_ONE(OPERATION_POINTWISE_ALPHA1, FLOAT, &one),
                         WF_DNN_ONE(OPERATION_POINTWISE_ALPHA2, FLOAT, &one));
}

static void *describe_reduction(wf_dnn_pool *pool, const linked *op) {
  void *mode = WF_DNN_DESCRIBE(
      pool, REDUCTION, WF_DNN_ONE(REDUCTION_COMP_TYPE, DATA_TYPE, &float_type),
      WF_DNN_ONE(REDUCTION_OPERATOR, REDUCTION_OPERATOR_TYPE, &op->operation->mode));
  return WF_DNN_DESCRIBE(pool, OPERATION_REDUCTION, WF_DNN_PART(OPERATION_REDUCTION_DESC, mode),
                         WF_DNN_PART(OPERATION_REDUCTION_XDESC, op->in[0]),
                         WF_DNN_PART(OPERATION_REDUCTION_YDESC, op->out));
}

static void *describe_matmul(wf_dnn_pool *pool, const linked *op) {
  const double padding = 0;
  void *mode = WF_DNN_DESCRIBE(pool, MATMUL, WF_DNN_ONE(MATMUL_COMP_TYPE, DATA_TYPE, &float_type),
                               WF_DNN_ONE(MATMUL_PADDING_VALUE, DOUBLE, &padding));
  return WF_DNN_DESCRIBE(pool, OPERATION_MATMUL, WF_DNN_PART(OPERATION_MATMUL_DESC, mode),
                         WF_DNN_PART(OPERATION_MATMUL_ADESC, op->in[0]),
                         WF_DNN_PART(OPERATION_MATMUL_BDESC, op->in[1]),
                         WF_DNN_PART(OPERATION_MATMUL_CDESC, op->out));
}

static void *describe_conv(wf_dnn_pool *pool, const wf_dnn_graph *graph, const linked *op) {
  const uint32_t correlation = WF_CUDNN_CROSS_CORRELATION;
  const int64_t rank = graph->rank - 2;
  void *window =
      WF_DNN_DESCRIBE(pool, CONVOLUTION, WF_DNN_ONE(CONVOLUTION_COMP_TYPE, DATA_TYPE, &float_type),
                      WF_DNN_ONE(CONVOLUTION_CONV_MODE, CONVOLUTION_MODE, &correlation),
                      WF_DNN_ONE(CONVOLUTION_SPATIAL_DIMS, INT64, &rank),
                      WF_DNN_MANY(CONVOLUTION_PRE_PADDINGS, INT64, rank, graph->window.pad_low),
                      WF_DNN_MANY(CONVOLUTION_POST_PADDINGS, INT64, rank, graph->window.pad_high),
                      WF_DNN_MANY(CONVOLUTION_DILATIONS, INT64, rank, graph->window.dilation),
                      WF_DNN_MANY(CONVOLUTION_FILTER_STRIDES, INT64, rank, graph->window.stride));
#define ATTRIBUTES(stem, x, w, y)                                    \
  WF_DNN_PART(OPERATION_CONVOLUTION_##stem##_##x, op->in[0]),        \
      WF_DNN_PART(OPERATION_CONVOLUTION_##stem##_##w, op->in[1]),    \
      WF_DNN_PART(OPERATION_CONVOLUTION_##stem##_##y, op->in[2]),    \
      WF_DNN_PART(OPERATION_CONVOLUTION_##stem##_CONV_DESC, window), \
      WF_DNN_ONE(OPERATION_CONVOLUTION_##stem##_ALPHA, FLOAT, &one), \
      WF_DNN_ONE(OPERATION_CONVOLUTION_##stem##_BETA, FLOAT, &zero)
  switch (op->operation->kind) {
  case WF_CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR:
    return WF_DNN_DESCRIBE(pool, OPERATION_CONVOLUTION_FORWARD, ATTRIBUTES(FORWARD, X, W, Y));
  case WF_CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR:
    return WF_DNN_DESCRIBE(pool, OPERATION_CONVOLUTION_BACKWARD_DATA,
                           ATTRIBUTES(BWD_DATA, DX, W, DY));
  default:
    return WF_DNN_DESCRIBE(pool, OPERATION_CONVOLUTION_BACKWARD_FILTER,
                           ATTRIBUTES(BWD_FILTER, X, DW, DY));
  }
#undef ATTRIBUTES
}

static void *describe_operation(wf_dnn_pool *pool, const wf_dnn_graph *graph,
                                const wf_dnn_operation *operation, void *const *tensors) {
  linked op = {.operation = operation, .out = tensors[operation->output]};
  for (int i = 0; i < 3; i++) op.in[i] = tensors[operation->inputs[i]];
  switch (operation->kind) {
  case WF_CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR: return describe_pointwise(pool, &op);
  case WF_CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR: return describe_reduction(pool, &op);
  case WF_CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR: return describe_matmul(pool, &op);
  case WF_CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR:
    return WF_DNN_DESCRIBE(pool, OPERATION_RESHAPE, WF_DNN_PART(OPERATION_RESHAPE_XDESC, op.in[0]),
                           WF_DNN_PART(OPERATION_RESHAPE_YDESC, op.out));
  default: return describe_conv(pool, graph, &op);
  }
}

void *wf_dnn_describe_graph(wf_dnn_pool *pool, const wf_dnn_graph *graph, wf_dnn_handle handle) {
  void *tensors[WF_DNN_MAX_TENSORS + 1] = {0}, *operations[WF_DNN_MAX_OPERATIONS];
  for (int id = 1; id <= graph->tensor_count; id++) tensors[id] = describe_tensor(pool, graph, id);
  for (int i = 0; i < graph->operation_count; i++) {
    operations[i] = describe_operation(pool, graph, &graph->operations[i], tensors);
  }
  return WF_DNN_DESCRIBE(
      pool, OPERATIONGRAPH,
      WF_DNN_MANY(OPERATIONGRAPH_OPS, BACKEND_DESCRIPTOR, graph->operation_count,
                  (const void *)operations),
      WF_DNN_MANY(OPERATIONGRAPH_HANDLE, HANDLE, handle != NULL, (const void *)&handle));
}
