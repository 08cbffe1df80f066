// Drafts convolution and its two gradients for cuDNN, which names the axes channels first and
// finds the groups from the shapes.
#include "backend/cuda/dnn_graph.h"
#include "backend/cuda/settings.h"
#include "backend/gpu/space.h"
#include "core/shape.h"

// With less work or fewer channels, the portable kernel ends about as soon as a call to cuDNN does,
// and it fuses its epilogue and joins a graph.
enum { LEAST_MULTIPLY_ADDS = 1 << 27, FEWEST_CHANNELS = 17 };

// cuDNN has at least two spatial axes, so a single one follows an axis of length 1.
static int missing_axes(const wf_window *window) { return window->rank == 1; }

static wf_dnn_id add_array(wf_dnn_draft *draft, const wf_step *step, const wf_operand *array) {
  int missing = missing_axes(step->attributes), last = array->ndim - 1;
  int64_t dense[WF_DNN_MAX_RANK];
  wf_dense_strides(array->ndim, array->shape, dense);
  int64_t shape[WF_DNN_MAX_RANK] = {array->shape[0], array->shape[last], 1};
  int64_t strides[WF_DNN_MAX_RANK] = {dense[0], 1, dense[0]};
  for (int axis = 1; axis < last; axis++) {
    shape[1 + missing + axis] = array->shape[axis];
    strides[1 + missing + axis] = dense[axis];
  }
  if (array == &step->output && step->epilogue) {
    return wf_dnn_add_scratch(draft, array->dtype, shape, strides);
  }
  return wf_dnn_add_tensor(draft, WF_DNN_ADDRESS, array->address, wf_dnn_type(array->dtype), shape,
                           strides);
}

// Most of cuDNN's kernels want the same padding at both ends, so that is chosen where it gives the
// right length. False if the window leaves out places that cuDNN would visit.
static bool set_window(wf_dnn_graph *graph, const wf_window *window) {
  graph->window.stride[0] = graph->window.dilation[0] = 1;
  for (int axis = 0, at = missing_axes(window); axis < window->rank; axis++, at++) {
    int64_t stride = window->stride[axis], low = window->pad_low[axis];
    int64_t least = (window->output[axis] - 1) * stride +
                    (window->size[axis] - 1) * window->dilation[axis] + 1 - window->input[axis] -
                    low;
    int64_t high = wf_min64(wf_max64(low, least), least + stride - 1);
    if (low < 0 || high < 0) return false;
    graph->window.stride[at] = stride;
    graph->window.dilation[at] = window->dilation[axis];
    graph->window.pad_low[at] = low;
    graph->window.pad_high[at] = high;
  }
  return true;
}

static int64_t size_of(const wf_operand *array) {
  return wf_gpu_element_count(array->ndim, array->shape);
}

static bool is_small(const wf_operand *w, const wf_operand *y, int64_t groups) {
  double work = (double)size_of(y) * (double)size_of(w) / (double)w->shape[0];
  bool is_depthwise = groups == w->shape[0] && w->shape[w->ndim - 1] == 1;
  return work < LEAST_MULTIPLY_ADDS || w->shape[0] / (is_depthwise ? 1 : groups) < FEWEST_CHANNELS;
}

const char *wf_dnn_draft_conv(const wf_step *step, bool at_any_size, wf_dnn_draft *draft) {
  const wf_conv_attributes *how = step->attributes;
  const wf_operand *first = &step->inputs[0], *second = &step->inputs[1], *out = &step->output;
  const wf_operand *x = first, *w = second, *y = out;
  wf_dnn_operation conv = {.kind = WF_CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR};
  if (step->kernel == WF_KERNEL_CONV_INPUT_GRAD) {
    conv.kind = WF_CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR;
    x = out, y = first;
  } else if (step->kernel == WF_KERNEL_CONV_WEIGHT_GRAD) {
    conv.kind = WF_CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR;
    w = out, y = second;
  }
  if (out->dtype == WF_FLOAT64) return "it is in float64";
  bool is_exact = out->dtype == WF_FLOAT32 && !wf_cuda_allows_tf32();
  if (is_exact && out == w) return "its long sums would lose float32's accuracy";
  if (!size_of(first) || !size_of(second)) return "an input is empty";
  if (!at_any_size && is_exact && wf_gpu_is_winograd(step)) return "Winograd's method is faster";
  if (!at_any_size && is_small(w, y, how->groups)) return "it is small, or has few channels";
  if (first->alignment < 16 || second->alignment < 16 || (!step->epilogue && out->alignment < 16)) {
    return "an operand is not aligned to 16 bytes";
  }
  if (!set_window(&draft->graph, &how->window)) return "it has negative padding";
  draft->graph.rank = x->ndim + missing_axes(&how->window);
  draft->graph.forbids_tensor_cores = is_exact;
  conv.inputs[0] = add_array(draft, step, x);
  conv.inputs[1] = add_array(draft, step, w);
  conv.inputs[2] = add_array(draft, step, y);
  wf_dnn_add_operation(draft, conv);
  return NULL;
}
