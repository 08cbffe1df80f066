// The functions whose files are in tests/data/functions. Between them they use every primitive.
//
// A file is written once, by `export_format_test --write`, and never again: it stands for the files
// that users have. For a new primitive, add a function and leave the others as they are.
#pragma once

#include "core/lock.h"
#include "core/walk.h"
#include "unit/expect.h"

// Every function takes one float32 array of this shape, and gives its results joined in a row.
#define SAVED_INPUT_SHAPE WF_SHAPE(4, 32)

static inline wf_array joined(const wf_array *parts, size_t count) {
  wf_array flat[32];
  for (size_t i = 0; i < count; i++) flat[i] = wf_flatten(wf_astype(parts[i], WF_FLOAT32));
  return wf_concatenate(flat, count, 0);
}
#define JOINED(...) joined(WF_ARRAYS(__VA_ARGS__))

static inline void negate(const wf_array *x, wf_array *y, void *context) {
  (void)context;
  y[0] = wf_neg(x[0]);
}

static inline wf_array saved_views(wf_array x) {
  wf_array part =
      wf_slice(x, .start = WF_INTS(3, 1), .stop = WF_INTS(0, 9), .step = WF_INTS(-1, 3));
  wf_array custom;
  wf_custom_call(WF_OPTIONS(wf_custom_function, .function = negate), &part, 1, &custom, 1);
  return JOINED(
      wf_contiguous(wf_transpose(wf_reshape(x, WF_SHAPE(2, 4, 16)), .axes = WF_AXES(1, 2, 0))),
      wf_narrow_update(x, wf_ones(WF_SHAPE(2, 32), WF_FLOAT32), 0, 1),
      wf_broadcast_to(wf_stop_gradient(custom), WF_SHAPE(2, 3, 3)));
}

static inline wf_array saved_maps(wf_array x) {
  wf_array z = wf_mul(wf_make_complex(x, 0.25), wf_weak_complex(1, -2));
  return JOINED(wf_where(wf_less(x, 0.1), wf_exp(x), wf_imag(z)),
                wf_remainder(wf_astype(wf_mul(x, 100), WF_INT16), -7),
                wf_add(wf_astype(x, WF_BFLOAT16), wf_arange(0, 32, 1, WF_FLOAT32)),
                wf_random_uniform(0, 1, WF_SHAPE(5)), ARRAY(WF_BOOL, WF_SHAPE(2), 0, 1));
}

static inline wf_array saved_reductions(wf_array x) {
  return JOINED(wf_sum(x, .axes = WF_AXES(1), .keepdims = true), wf_prod(x, .axes = WF_AXES(0)),
                wf_max(x), wf_min(x, .axes = WF_AXES(1)), wf_argmax(x, .axis = WF_INT(1)),
                wf_argmin(x, .axis = WF_INT(0)), wf_matmul(x, wf_transpose(x)));
}

static inline wf_array saved_indexing(wf_array x) {
  wf_array index = wf_reshape(INTS(3, -1, 0, 7), WF_SHAPE(4, 1));
  return JOINED(wf_take_along_axis(x, index, 1), wf_put_along_axis(x, index, 5, 1),
                wf_scatter_add_axis(x, index, 5, 1));
}

static inline wf_array pooled_convolution(const wf_array *x, void *context) {
  (void)context;
  wf_array y = wf_conv2d(x[0], x[1], .strides = WF_INTS(1, 2), .paddings = WF_INTS(2, 1),
                         .dilations = WF_INTS(2, 1), .groups = 2);
  return wf_sum(wf_max_pool2d(y, .windows = WF_INTS(2, 3), .stride = 1, .paddings = WF_INTS(1, 0)));
}

static inline wf_array saved_windows(wf_array x) {
  wf_array gradients[2], weight = wf_narrow(wf_flatten(x), 0, 0, 12);
  const wf_array inputs[] = {wf_reshape(x, WF_SHAPE(2, 4, 8, 2)),
                             wf_reshape(weight, WF_SHAPE(2, 2, 3, 1))};
  wf_array value = wf_value_and_grad(pooled_convolution, NULL, inputs, 2, gradients);
  return JOINED(value, gradients[0], gradients[1]);
}

static inline wf_array saved_order(wf_array x) {
  wf_array sorted = wf_sort(wf_flatten(x));
  return JOINED(wf_cumsum(x, .axis = WF_INT(0)), wf_cumprod(x, .axis = WF_INT(1), .reverse = true),
                wf_cummax(x), wf_cummin(x), wf_logcumsumexp(x), wf_topk(x, 3),
                wf_searchsorted(sorted, x), wf_searchsorted(sorted, x, .right = true));
}

static inline wf_array saved_products(wf_array x) {
  wf_array stack = wf_reshape(x, WF_SHAPE(2, 2, 32)), picks = INTS(1, 0, 1);
  // Quantising is made of other ops, so the file needs only its results.
  wf_quantized fixed =
      wf_quantize(wf_reshape(wf_sin(wf_arange(0, 128, 1, WF_FLOAT32)), wf_shape(stack)), .bits = 3,
                  .group_size = 32);
  assert_ok(WF_EVAL(fixed.data, fixed.scales, fixed.biases));
  return JOINED(wf_gather_mm(stack, wf_swapaxes(stack, 1, 2), .lhs_indices = picks,
                             .rhs_indices = INTS(0, 0, 1)),
                wf_segmented_mm(x, wf_transpose(x), wf_reshape(INTS(0, 5, 5, 32), WF_SHAPE(2, 2))),
                wf_dequantize(fixed), wf_quantized_matmul(x, fixed),
                wf_gather_qmm(x, fixed, .rhs_indices = picks),
                wf_quantized_matmul(wf_narrow(stack, 2, 0, 2), fixed, .no_transpose = true));
}

static inline wf_array saved_overlays(wf_array x) {
  return JOINED(
      wf_view(wf_astype(wf_mul(x, 100), WF_INT16), WF_INT8),
      wf_as_strided(x, WF_SHAPE(3, 5), .strides = WF_INTS(7, -1), .offset = 9),
      wf_im2col(wf_reshape(x, WF_SHAPE(1, 8, 8, 2)), .windows = WF_INTS(2, 3), .stride = 2),
      wf_scatter_max(x, WF_ARRAYS(INTS(2, 2)), wf_zeros(WF_SHAPE(2, 1, 32), WF_FLOAT32),
                     WF_AXES(0)));
}

static inline wf_array saved_patches(wf_array x) {
  return wf_col2im(wf_reshape(x, WF_SHAPE(16, 8)), WF_SHAPE(1, 5, 5, 2), .window = 2);
}

static inline wf_array attention_loss(const wf_array *x, void *context) {
  (void)context;
  wf_array heads = wf_rope(wf_reshape(wf_layer_norm(x[0]), WF_SHAPE(1, 2, 4, 16)), .offset = 3);
  wf_array mixed = wf_scaled_dot_product_attention(heads, heads, heads, .causal = true);
  return wf_mean(
      wf_cross_entropy(wf_rms_norm(wf_reshape(mixed, WF_SHAPE(4, 32))), INTS(3, 0, 31, 7)));
}

static inline wf_array saved_fast(wf_array x) {
  wf_array gradient, value = wf_value_and_grad(attention_loss, NULL, &x, 1, &gradient);
  return JOINED(value, gradient, wf_softmax(x), wf_log_softmax(x),
                wf_logsumexp(x, .axes = WF_AXES(1)));
}

// Factors are taken where their signs and their order are settled.
static inline wf_array saved_linalg(wf_array x) {
  wf_array diagonal = wf_mul(wf_one_hot(INTS(0, 1, 2, 3), 4, WF_FLOAT32), FLOATS(1, 2, 3, 4));
  wf_array a = wf_add(wf_div(wf_matmul(x, wf_transpose(x)), 32), diagonal), q, r;
  wf_linalg_qr(a, &q, &r);
  return JOINED(wf_linalg_solve(a, x), wf_log(wf_linalg_det(a)), wf_linalg_cholesky(a), wf_abs(r),
                wf_linalg_svdvals(a), wf_linalg_pinv(a), wf_linalg_eigvalsh(a),
                wf_sort(wf_real(wf_linalg_eigvals(a))));
}

static inline wf_array saved_fourier(wf_array x) {
  return JOINED(wf_imag(wf_fft(x)), wf_imag(wf_ifft(x)), wf_imag(wf_rfft(x)), wf_irfft(wf_rfft(x)));
}

static inline wf_array saved_shapeless(wf_array x) { return JOINED(wf_mean(x), wf_transpose(x)); }

static const struct saved_function {
  const char *name;
  wf_array (*function)(wf_array x);
  bool shapeless;
} saved_functions[] = {
    {"views", saved_views, false},           {"maps", saved_maps, false},
    {"reductions", saved_reductions, false}, {"indexing", saved_indexing, false},
    {"windows", saved_windows, false},       {"order", saved_order, false},
    {"products", saved_products, false},     {"overlays", saved_overlays, false},
    {"patches", saved_patches, false},       {"fast", saved_fast, false},
    {"linalg", saved_linalg, false},         {"fourier", saved_fourier, false},
    {"shapeless", saved_shapeless, true},
};

static inline int operands(wf_array node, const void *context) {
  (void)context;
  return wf_operand_count(node);
}

// An edited file may ask for a great deal of honest work.
static inline bool is_little_work(wf_array y) {
  wf_node_list order = {0};
  wf_lock_graph();
  bool small = wf_walk_graph(&y, 1, operands, NULL, &order) == WF_OK;
  for (size_t i = 0; i < order.count; i++) small &= order.items[i]->size < 1 << 16;
  wf_end_walk(&order);
  wf_unlock_graph();
  free(order.items);
  return small;
}
