// im2col and col2im: a view of every window over an image, and the sum that is its adjoint.
#include <inttypes.h>

#include "base/util.h"
#include "ops/window.h"

// The patches of x (N, input..., C) are (N, output..., C, size...). Their window has no padding.
static wf_type patches_type(wf_array x, const wf_window *window) {
  wf_type type =
      wf_window_type(x->dtype, window, x->shape[0], window->output, x->shape[x->ndim - 1]);
  for (int axis = 0; axis < window->rank; axis++) type.shape[type.ndim++] = window->size[axis];
  return type;
}

static int64_t span(const wf_window *window, int axis) {
  return window->dilation[axis] * (window->size[axis] - 1) + 1;
}

static bool stays_inside(int64_t length, const wf_window *window, int axis) {
  const int64_t factors[] = {window->size[axis], window->stride[axis], window->dilation[axis]};
  for (int i = 0; i < 3; i++) {
    if (factors[i] < 1 || factors[i] > INT32_MAX) return false;
  }
  return window->input[axis] == length && span(window, axis) <= length &&
         window->output[axis] == (length - span(window, axis)) / window->stride[axis] + 1;
}

static wf_status infer(const wf_call *call, wf_type *result) {
  const wf_window *window = call->attributes;
  bool is_valid = call->input_count == 1 && call->attribute_size == sizeof *window &&
                  window->rank >= 1 && window->rank <= WF_MAX_SPATIAL &&
                  call->inputs[0]->ndim == window->rank + 2;
  for (int axis = 0; is_valid && axis < window->rank; axis++)
    is_valid = stays_inside(call->inputs[0]->shape[1 + axis], window, axis);
  if (!is_valid) return wf_fail(WF_VALUE_ERROR, "[patches] the window does not fit the input");
  *result = patches_type(call->inputs[0], window);
  return WF_OK;
}

static int64_t overlay(wf_array node, int64_t *strides) {
  const wf_window *window = node->attributes;
  wf_array x = node->inputs[0];
  wf_dense_strides(x->ndim, x->shape, strides);
  for (int axis = 0; axis < window->rank; axis++) {
    // A step that is never taken could overflow a stride.
    int64_t stride = strides[1 + axis];
    strides[x->ndim + axis] = window->size[axis] > 1 ? stride * window->dilation[axis] : 0;
    strides[1 + axis] = window->output[axis] > 1 ? stride * window->stride[axis] : 0;
  }
  return 0;
}

// Zeros of `length` along an axis, with the elements of `a` at every `step`th of the first places.
static wf_array spread(wf_array a, int axis, int64_t step, int64_t length) {
  WF_PROPAGATE(a);
  wf_type type = wf_type_of(a);
  type.shape[axis] = length;
  return wf_slice_update(wf_zeros(wf_type_shape(&type), a->dtype), a, .axes = WF_AXES(axis),
                         .stop = WF_INTS((a->shape[axis] - 1) * step + 1), .step = WF_INTS(step));
}

// Adds the taps of one spatial axis, which are the last axis of `patches`, to their places.
static wf_array fold_axis(wf_array patches, const wf_window *window, int axis) {
  int at = 1 + axis;
  int64_t length = window->input[axis], size = window->size[axis];
  int64_t stride = window->output[axis] > 1 ? window->stride[axis] : span(window, axis);
  int64_t dilation = window->dilation[axis];
  if (span(window, axis) <= stride) {
    // Windows do not overlap, so they are laid end to end.
    wf_array tiles = spread(wf_moveaxis(patches, -1, at + 1), at + 1, dilation, stride);
    wf_array line = wf_flatten(tiles, .from = at, .to = WF_INT(at + 1));
    int64_t covered = wf_min64(window->output[axis] * stride, length);
    return spread(wf_narrow(line, at, 0, covered), at, 1, length);
  }
  // Each tap has a row. Read back as shorter rows, row k has moved by k * dilation.
  wf_array rows = spread(wf_moveaxis(patches, -1, at), at + 1, stride, length + dilation);
  WF_PROPAGATE(rows);
  wf_array line =
      wf_narrow(wf_flatten(rows, .from = at, .to = WF_INT(at + 1)), at, 0, size * length);
  return wf_sum(wf_unflatten(line, at, WF_SHAPE(size, length)), .axes = WF_AXES(at));
}

static wf_array fold_axes(wf_array patches, const wf_window *window) {
  for (int axis = (int)window->rank - 1; axis >= 0; axis--)
    patches = fold_axis(patches, window, axis);
  return patches;
}

extern const wf_primitive wf_patches_primitive, wf_add_patches_primitive;

static wf_array add_patches(wf_array patches, const wf_window *window) {
  patches = wf_contiguous(patches);
  return wf_apply(&wf_add_patches_primitive, window, sizeof *window, &patches, 1);
}

static wf_array fold(wf_array patches, const wf_window *window) {
  WF_PROPAGATE(patches);
  wf_array wide = wf_astype(patches, wf_wide_dtype(patches->dtype));
  wf_array image = (wf_dtype_is_float(patches->dtype) ? add_patches : fold_axes)(wide, window);
  return wf_astype(image, patches->dtype);
}

static wf_array vjp(wf_array node, wf_array cotangent, int input) {
  (void)input;
  return fold(cotangent, node->attributes);
}

static wf_array vmap(const wf_batch *batch) {
  wf_array x = wf_merge_examples(batch, 0), node = batch->node;
  return wf_split_examples(batch,
                           wf_apply(node->primitive, node->attributes, sizeof(wf_window), &x, 1));
}

const wf_primitive wf_patches_primitive = {.name = "patches",
                                           .role = WF_ROLE_VIEW,
                                           .infer = infer,
                                           .overlay = overlay,
                                           .vjp = vjp,
                                           .vmap = vmap};

static wf_status infer_sum(const wf_call *call, wf_type *result) {
  const wf_window *window = call->attributes;
  bool is_valid = wf_call_has(call, 1, sizeof *window) && wf_is_valid_window(window) &&
                  call->inputs[0]->ndim == 2 * window->rank + 2 &&
                  (call->inputs[0]->dtype == WF_FLOAT32 || call->inputs[0]->dtype == WF_FLOAT64);
  for (int axis = 0; is_valid && axis < window->rank; axis++) {
    const int64_t *shape = call->inputs[0]->shape;
    is_valid = stays_inside(window->input[axis], window, axis) && window->pad_low[axis] == 0 &&
               shape[1 + axis] == window->output[axis] &&
               shape[window->rank + 2 + axis] == window->size[axis];
  }
  if (!is_valid) return wf_fail(WF_VALUE_ERROR, "[add_patches] the window does not fit the input");
  wf_array patches = call->inputs[0];
  *result = wf_window_type(patches->dtype, window, patches->shape[0], window->input,
                           patches->shape[window->rank + 1]);
  return WF_OK;
}

static wf_array sum_vjp(wf_array node, wf_array cotangent, int input) {
  (void)input;
  return wf_apply(&wf_patches_primitive, node->attributes, sizeof(wf_window), &cotangent, 1);
}

static wf_array sum_vmap(const wf_batch *batch) {
  return wf_split_examples(batch,
                           add_patches(wf_merge_examples(batch, 0), batch->node->attributes));
}

static wf_array decompose_sum(const wf_call *call) {
  return fold_axes(call->inputs[0], call->attributes);
}

const wf_primitive wf_add_patches_primitive = {.name = "add_patches",
                                               .role = WF_ROLE_KERNEL,
                                               .kernel = WF_KERNEL_ADD_PATCHES,
                                               .infer = infer_sum,
                                               .vjp = sum_vjp,
                                               .dense = true,
                                               .vmap = sum_vmap,
                                               .decompose = decompose_sum};

// What im2col and col2im both need to know.
typedef struct patching {
  wf_window window;                     // over the padded image
  int64_t padding[WF_MAX_SPATIAL + 2];  // for every axis of the image
  wf_type patches;
  int64_t rows, columns;
} patching;

static wf_status find_patches(const char *op, wf_array x, const wf_patch_options *options,
                              patching *how) {
  wf_patch_options given;
  wf_copy_options(&given, sizeof given, options);
  wf_window_request request = {.rank = x->ndim - 2,
                               .size = {given.window, given.windows},
                               .stride = {given.stride, given.strides},
                               .padding = {given.padding, given.paddings},
                               .dilation = {given.dilation, given.dilations}};
  *how = (patching){.rows = 1, .columns = 1};
  wf_window *window = &how->window;
  if (wf_make_window(op, x, &request, window)) return WF_VALUE_ERROR;
  for (int axis = 0; axis < window->rank; axis++) {
    how->padding[1 + axis] = window->pad_low[axis];
    window->input[axis] += 2 * window->pad_low[axis];
    window->pad_low[axis] = 0;
  }
  how->patches = patches_type(x, window);
  int64_t size;
  if (wf_checked_size(op, &how->patches, &size)) return WF_VALUE_ERROR;
  for (int axis = 0; axis < how->patches.ndim; axis++) {
    *(axis <= window->rank ? &how->rows : &how->columns) *= how->patches.shape[axis];
  }
  return WF_OK;
}

wf_array(wf_im2col)(wf_array x, const wf_patch_options *options) {
  WF_PROPAGATE(x);
  patching how;
  if (find_patches("im2col", x, options, &how)) return wf_last_error_array();
  WF_SCOPE;
  wf_ints padding = {how.padding, (size_t)x->ndim};
  wf_array padded = wf_pad(x, .before = padding, .after = padding);
  wf_array patches = wf_apply(&wf_patches_primitive, &how.window, sizeof how.window, &padded, 1);
  return wf_escape(wf_reshape(patches, WF_SHAPE(how.rows, how.columns)));
}

wf_array(wf_col2im)(wf_array columns, wf_ints shape, const wf_patch_options *options) {
  WF_PROPAGATE(columns);
  WF_SCOPE;
  wf_array image = wf_broadcast_for("col2im", wf_zero(columns->dtype), shape);
  if (wf_failed(image)) return wf_escape(image);
  patching how;
  if (find_patches("col2im", image, options, &how)) return wf_escape(wf_last_error_array());
  if (!wf_ints_equal(wf_shape(columns), WF_SHAPE(how.rows, how.columns))) {
    return wf_escape(wf_error_array(
        WF_VALUE_ERROR, "[col2im] an image of shape %s needs (%" PRId64 ",%" PRId64 "), not %s",
        WF_INTS_TEXT(shape), how.rows, how.columns, WF_INTS_TEXT(wf_shape(columns))));
  }
  image = fold(wf_reshape(columns, wf_type_shape(&how.patches)), &how.window);
  for (int axis = 1; axis <= how.window.rank; axis++)
    image = wf_narrow(image, axis, how.padding[axis], shape.items[axis]);
  return wf_escape(image);
}
