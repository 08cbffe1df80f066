// Building any op, or its gradient, survives the failure of any allocation.
#include "faults/allocator.h"
#include "unit/testing.h"

// Each op takes the last one's result, so that it meets error arrays from within and without.
static wf_array many_ops(const wf_array *inputs, void *unused) {
  (void)unused;
  wf_array x = wf_reshape(inputs[0], WF_SHAPE(2, 3));
  wf_array index = wf_random_randint(0, 2, WF_SHAPE(2, 1), .dtype = WF_UINT64);
  x = wf_mul(x, wf_random_uniform(0, 1, WF_SHAPE(3), .dtype = WF_FLOAT64));
  x = wf_astype(wf_where(wf_random_bernoulli(0.5), x, wf_round(x, .decimals = 1)), WF_FLOAT16);
  x = wf_scatter_add_axis(wf_put_along_axis(x, index, 1, 1), index, wf_take(x, index), 1);
  x = wf_add(wf_softmax(wf_clip(wf_power(x, x), 0, 1)), wf_one_hot(wf_argmax(x), 3, WF_BOOL));
  x = wf_slice_update(x, wf_logsumexp(x), .step = WF_INTS(-2));
  x = wf_add(x, wf_random_normal(WF_SHAPE(3), .dtype = WF_COMPLEX64));
  x = wf_fftshift(wf_irfft2(wf_rfft2(x, .lengths = WF_INTS(2, 67)), .lengths = WF_INTS(2, 3)));
  x = wf_random_shuffle(wf_random_truncated_normal(x, 9, wf_shape(x)), 0);
  x = wf_make_complex(x, wf_random_categorical(wf_flatten(x), .samples = WF_INT(3)));
  x = wf_matmul(wf_stack(WF_ARRAYS(x, wf_arctanh(x)), 0),
                wf_expand_dims(wf_transpose(x), WF_AXES(0)));
  x = wf_abs(wf_add(wf_div(x, wf_prod(x)), wf_sub(wf_max(x), wf_mean(x))));
  wf_array row = wf_narrow(wf_flatten(x), 0, 0, 2);
  x = wf_rope(wf_layer_norm(x, .weight = row, .bias = row), .freqs = wf_narrow(row, 0, 0, 1));
  x = wf_scaled_dot_product_attention(x, x, x, .mask = row, .sinks = row,
                                      .key_lengths = wf_argmax(x));
  x = wf_add(x, wf_cross_entropy(row, wf_argmax(row), .label_smoothing = 0.1));
  x = wf_max_pool1d(wf_conv1d(x, wf_swapaxes(x, 1, 2), .padding = 1), .window = 2, .stride = 1);
  x = wf_concatenate(WF_ARRAYS(wf_flatten(x), wf_arange(0, 3, 1, WF_FLOAT32),
                               wf_random_bits(WF_SHAPE(2), .dtype = WF_UINT8)),
                     0);
  return wf_add(wf_prod(x), wf_min(wf_narrow(x, 0, 1, 3)));
}

static wf_array quantized_ops(const wf_array *inputs, void *unused) {
  (void)unused;
  wf_array x = wf_broadcast_to(wf_sum(inputs[0]), WF_SHAPE(2, 32, 32));
  wf_array picks = wf_arange(0, 2, 1, WF_INT32), peak = wf_scalar(9, WF_FLOAT32);
  x = wf_gather_qmm(x, wf_quantize(x, .bits = 3, .group_size = 32), .rhs_indices = picks);
  x = wf_quantized_matmul(x, wf_quantize(x, .mode = WF_QUANT_Q4_0), .no_transpose = true);
  x = wf_add(x, wf_dequantize(wf_quantize(x, .group_size = 32), .dtype = WF_FLOAT64));
  x = wf_qqmm(x, wf_quantize(x, .mode = WF_QUANT_NVFP4, .global_scale = peak));
  x = wf_gather_qqmm(x, ((wf_quantized){.mode = WF_QUANT_MXFP8, .data = x}), .lhs_indices = picks);
  x = wf_block_masked_mm(x, x, .block_size = 1, .mask_lhs = x);
  x = wf_flatten(x, .from = 1);
  return wf_sum(wf_segmented_mm(x, wf_transpose(x), picks));
}

static wf_array composite_ops(const wf_array *inputs, void *unused) {
  (void)unused;
  wf_array x = wf_narrow(inputs[0], 0, 0, 4);
  wf_array parts[2];
  x = wf_pad(wf_pad(wf_diag(x), .before = WF_INTS(1)), .after = WF_INTS(5), .mode = WF_PAD_REFLECT);
  wf_split(wf_roll(wf_triu(x), WF_INTS(1)), parts, 2);
  x = wf_einsum("ii,ij,kj->k", WF_ARRAYS(wf_inner(parts[0], parts[1]), parts[0], parts[1]));
  wf_meshgrid(WF_ARRAYS(wf_diff(x), wf_hanning(2)), parts);
  x = wf_kron(wf_addmm(parts[0], wf_eye(2), parts[1]), wf_linspace(0, 1, 2));
  x = wf_atleast_3d(wf_hadamard_transform(wf_repeat(wf_nan_to_num(x), 3)));
  x = wf_avg_pool1d(wf_conv_transpose1d(x, x, .stride = 2), .window = 6);
  x = wf_col2im(wf_im2col(x, .window = 2), WF_SHAPE(1, 23, 1), .window = 2);
  x = wf_scaled_add(x, wf_allclose(x, wf_array_equal(x, x)), wf_std(x));
  x = wf_depends(wf_as_strided(wf_add_n(WF_ARRAYS(x, wf_vecdot(x, x))), WF_SHAPE(2, 2)), parts, 2);
  return wf_trace(x);
}

static wf_array linalg_ops(const wf_array *inputs, void *unused) {
  (void)unused;
  wf_array x = wf_reshape(inputs[0], WF_SHAPE(2, 3)), a, b, c;
  wf_linalg_lu(x, &a, &b, &c);
  wf_linalg_qr(wf_linalg_cross(x, wf_stop_gradient(c)), &a, &b);
  wf_linalg_svd(wf_matmul(a, b), &a, &b, &c, .reduced = true);
  x = wf_matmul(wf_mul(a, b), wf_matmul(c, wf_linalg_pinv(c)));
  wf_linalg_eigh(wf_linalg_cholesky_inv(wf_linalg_cholesky(x)), &a, &b);
  x = wf_linalg_solve(wf_linalg_inv(b), wf_stack(WF_ARRAYS(b, wf_mul(a, b)), 0));
  wf_linalg_slogdet(wf_make_complex(x, x), &a, &b);
  x = wf_add(wf_linalg_det(x), wf_linalg_norm(x, .nuclear = true, .axes = WF_AXES(0, 1)));
  return wf_linalg_norm(wf_add(x, wf_mul(a, b)), .order = WF_FLOAT(3));
}

static wf_status build(wf_array (*ops)(const wf_array *, void *), wf_array x) {
  WF_SCOPE;
  wf_array gradient;
  wf_value_and_grad(ops, NULL, &x, 1, &gradient);
  return wf_error_kind(gradient);
}

static void fail_each_allocation(wf_array (*ops)(const wf_array *, void *)) {
  wf_array x = FLOATS(1, 2, 3, 4, 5, 6);
  assert_ok(build(ops, x));
  wf_clear_caches();
  int64_t blocks = live_blocks();
  for (int64_t allocation = 0;; allocation++) {
    fail_allocation(allocation, false);
    wf_status status = build(ops, x);
    if (!stop_failing()) break;
    // A node that nothing used may fail unseen.
    if (status) assert_int_equal(status, WF_MEMORY_ERROR);
    wf_clear_caches();
    assert_int_equal(live_blocks(), blocks);
  }
}

TEST(each_failed_allocation_is_a_memory_error_and_leaks_nothing) { fail_each_allocation(many_ops); }
TEST(quantized_ops_survive_each_failed_allocation) { fail_each_allocation(quantized_ops); }
TEST(composite_ops_survive_each_failed_allocation) { fail_each_allocation(composite_ops); }
TEST(linalg_ops_survive_each_failed_allocation) { fail_each_allocation(linalg_ops); }

// An error array that had been freed would give its memory to the next one.
TEST(an_error_from_converting_the_keys_of_attention_outlives_the_call) {
  wf_array queries = wf_ones(WF_SHAPE(1, 2, 3), WF_FLOAT32);
  wf_array keys = wf_ones(WF_SHAPE(1, 2, 3), WF_FLOAT16);
  for (int64_t allocation = 0;; allocation++) {
    WF_SCOPE;
    wf_clear_caches();
    fail_allocation(allocation, false);
    wf_array result = wf_scaled_dot_product_attention(queries, keys, keys);
    if (!stop_failing()) break;
    wf_error_array(WF_TYPE_ERROR, "%s", wf_last_error());
    if (wf_failed(result)) assert_int_equal(wf_error_kind(result), WF_MEMORY_ERROR);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(each_failed_allocation_is_a_memory_error_and_leaks_nothing),
      cmocka_unit_test(quantized_ops_survive_each_failed_allocation),
      cmocka_unit_test(composite_ops_survive_each_failed_allocation),
      cmocka_unit_test(linalg_ops_survive_each_failed_allocation),
      cmocka_unit_test(an_error_from_converting_the_keys_of_attention_outlives_the_call),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
