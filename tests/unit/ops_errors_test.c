// Each op refuses bad arguments with the right kind of error, and a message that names the cause.
#include "unit/testing.h"

#define F32(...) wf_zeros(WF_SHAPE(__VA_ARGS__), WF_FLOAT32)
#define I32(...) wf_zeros(WF_SHAPE(__VA_ARGS__), WF_INT32)
#define OF(dtype) wf_zeros(WF_SHAPE(2), dtype)
#define RANK_16 I32(1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1)

static void refused(wf_array result, wf_status kind, const char *message) {
  assert_string_equal(wf_failed(result) ? wf_error(result) : "no error", message);
  assert_int_equal(wf_error_kind(result), kind);
}

static void bad_value(wf_array result, const char *text) { refused(result, WF_VALUE_ERROR, text); }
static void bad_type(wf_array result, const char *text) { refused(result, WF_TYPE_ERROR, text); }
static void bad_index(wf_array result, const char *text) { refused(result, WF_INDEX_ERROR, text); }

TEST(maps_name_the_shapes_and_dtypes) {
  bad_value(wf_add(F32(2, 3), F32(4)), "[add] shapes (2,3) and (4) do not broadcast: 3 != 4");
  bad_value(wf_mul(OF(WF_COMPLEX64), F32(4)), "[mul] shapes (2) and (4) do not broadcast: 2 != 4");
  bad_value(wf_greater(F32(2), I32(3)), "[greater] shapes (2) and (3) do not broadcast: 2 != 3");
  bad_value(wf_where(I32(2), 1, F32(3)), "[where] shapes (2) and (3) do not broadcast: 2 != 3");
  bad_value(wf_add(OF(WF_UINT8), 256), "[add] 256 does not fit in uint8");
  bad_value(wf_greater(OF(WF_UINT32), -1), "[greater] -1 does not fit in uint32");
  bad_value(wf_clip(F32(2), NULL, NULL), "[clip] needs at least one bound");
  bad_type(wf_neg(OF(WF_BOOL)), "[neg] takes numbers, not bool");
  bad_type(wf_bitwise_or(I32(2), 1.0), "[bitwise_or] takes integers or bool, not float32");
  bad_type(wf_erf(OF(WF_COMPLEX64)), "[erf] takes real numbers, not complex64");
  bad_type(wf_astype(F32(2), (wf_dtype)99), "[astype] 99 is no dtype");
}

TEST(reductions_check_their_axes) {
  bad_value(wf_sum(F32(2), .axes = WF_AXES(1)), "[sum] axis 1 is out of range for rank 1");
  bad_value(wf_mean(F32(2, 2), .axes = WF_AXES(1, -1)), "[mean] axis 1 is named twice in (1,-1)");
  bad_value(wf_softmax(F32(), .axes = WF_AXES(0)), "[softmax] axis 0 is out of range for rank 0");
  bad_value(wf_min(F32(2, 0)), "[min] shape (2,0) has no elements to choose from");
  bad_value(wf_argmax(F32(0)), "[argmax] shape (0) has no elements to choose from");
  bad_value(wf_argmin(F32(5000000000)), "[argmin] uint32 cannot index 5000000000 elements");
}

TEST(shape_ops_refuse_what_does_not_fit) {
  wf_array x = F32(2, 3);
  bad_value(wf_reshape(x, WF_SHAPE(4, -1)),
            "[reshape] the 6 elements of shape (2,3) do not make shape (4,-1)");
  bad_value(wf_reshape(F32(0), WF_SHAPE(0, -1)),
            "[reshape] the 0 elements of shape (0) do not make shape (0,-1)");
  bad_value(wf_reshape(x, WF_SHAPE(-1, -1)), "[reshape] shape (-1,-1) has more than one -1");
  bad_value(wf_flatten(x, .from = 1, .to = WF_INT(0)), "[flatten] axis 1 comes after axis 0");
  bad_value(wf_squeeze(x, .axes = WF_AXES(0)),
            "[squeeze] axis 0 of shape (2,3) does not have length 1");
  bad_value(wf_transpose(x, .axes = WF_AXES(0)), "[transpose] shape (2,3) needs 2 axes, not 1");
  bad_value(wf_broadcast_to(x, WF_SHAPE(3)),
            "[broadcast_to] shape (2,3) does not broadcast to (3)");
  bad_value(wf_slice(x, .step = WF_INTS(1, 0)), "[slice] the step along axis 1 is 0");
  bad_value(wf_slice(x, .start = WF_INTS(0), .stop = WF_INTS(1, 1)),
            "[slice] the lists have different lengths, 1 and 2");
  bad_value(wf_slice(x, .stop = WF_INTS(1, 1, 1)), "[slice] shape (2,3) does not have 3 axes");
  bad_value(wf_slice_update(x, F32(2), .stop = WF_INTS(1)),
            "[slice_update] shape (2) does not broadcast to (1,3)");
  bad_index(wf_narrow(x, 1, 2, 2), "[narrow] 2 elements from 2 do not fit axis 1 of shape (2,3)");
  bad_index(wf_narrow_update(x, F32(1, 3), 0, 2),
            "[narrow_update] 1 elements from 2 do not fit axis 0 of shape (2,3)");
  bad_value(wf_concatenate(WF_ARRAYS(x, x, F32(2, 4)), 0),
            "[concatenate] shapes (2,3) and (2,4) of arrays 0 and 2 do not match");
  bad_value(wf_stack(NULL, 0, 0), "[stack] takes 1 to 16777216 arrays, not 0");
}

TEST(ranks_and_sizes_are_bounded) {
  bad_value(wf_expand_dims(RANK_16, WF_AXES(0)),
            "[expand_dims] the result would have more than 16 axes");
  bad_value(wf_stack(WF_ARRAYS(RANK_16), 0), "[stack] the result would have more than 16 axes");
  bad_value(wf_one_hot(RANK_16, 2, WF_BOOL), "[one_hot] the result would have more than 16 axes");
  bad_value(wf_take(F32(2, 2), RANK_16, .axis = WF_INT(0)),
            "[take] the result would have more than 16 axes");
  bad_value(F32(65536, 65536, 65536, 65536),
            "[zeros] shape (65536,65536,65536,65536) of float32 is too large");
  wf_array huge = wf_zeros(WF_SHAPE(INT64_MAX / 2), WF_BOOL);
  bad_value(wf_concatenate(WF_ARRAYS(huge, huge, huge), 0),
            "[concatenate] the result is too large");
  bad_value(wf_arange(0, 1, 0, WF_INT32), "[arange] cannot count from 0 to 1 in steps of 0");
  bad_value(wf_arange(0, INFINITY, 1, WF_INT32),
            "[arange] cannot count from 0 to inf in steps of 1");
  bad_value(wf_random_bits(WF_SHAPE(5000000000)),
            "[random_bits] one key gives 2^32 words, not 5000000000");
}

TEST(products_and_windows_name_the_mismatch) {
  bad_type(wf_convolve(I32(4), I32(2), WF_CONVOLVE_FULL),
           "[convolve] takes real floats, not int32");
  bad_value(wf_stft(F32(8), 4, .norm = (wf_fft_norm)9), "[stft] 9 is no norm");
  bad_value(wf_matmul(F32(2, 3), F32(4, 5)), "[matmul] shapes (2,3) and (4,5): 3 != 4");
  bad_value(wf_matmul(F32(), F32(4)), "[matmul] shapes () and (4): each needs at least one axis");
  bad_value(wf_matmul(F32(2, 1, 1), F32(3, 1, 1)),
            "[matmul] shapes (2,1,1) and (3,1,1): the leading axes do not broadcast");
  bad_type(wf_matmul(I32(2), I32(2)), "[matmul] takes floats or complex64, not int32");

  wf_array x = F32(1, 8, 8, 4), w = F32(6, 3, 3, 4);
  bad_value(wf_conv2d(F32(8, 8, 4), w), "[conv2d] the input must be (N,H,W,C), not (8,8,4)");
  bad_value(wf_conv1d(x, w), "[conv1d] the weight needs 3 axes, but has shape (6,3,3,4)");
  bad_value(wf_conv2d(x, F32(6, 3, 3, 1)),
            "[conv2d] input (1,8,8,4) and weight (6,3,3,1): 4 != 1 channels (the last axis)");
  bad_value(wf_conv2d(x, w, .groups = 4),
            "[conv2d] 4 groups do not divide 4 input and 6 output channels");
  bad_value(wf_conv2d(x, w, .stride = -1),
            "[conv2d] the stride must be from 1 to 2^31 - 1, not -1");
  bad_value(wf_conv2d(x, w, .stride = 1, .strides = WF_INTS(1, 1)),
            "[conv2d] .stride and .strides are both set");
  bad_value(wf_conv2d(x, w, .paddings = WF_INTS(1)), "[conv2d] .paddings needs 2 values, not 1");
  bad_value(wf_conv2d(x, w, .dilation = 4),
            "[conv2d] the window spans 9, but axis 1 of input (1,8,8,4) has 8 with its padding");
  bad_value(wf_max_pool2d(x), "[max_pool2d] needs .window or .windows");
  bad_value(wf_max_pool2d(x, .window = 2, .padding = 2),
            "[max_pool2d] padding 2 leaves a window outside axis 1 of input (1,8,8,4)");
  bad_value(wf_max_pool1d(F32(1, 1, 1), .window = 2, .stride = 1, .padding = 2, .dilation = 2),
            "[max_pool1d] padding 2 leaves a window outside axis 1 of input (1,1,1)");
}

TEST(indices_and_keys_are_checked) {
  bad_value(wf_unique_sized(I32(3), 2, I32(2)),
            "[unique] the fill must be one element, not shape (2)");
  bad_type(wf_take(F32(3), F32(1)), "[take] takes integer indices, not float32");
  bad_index(wf_take(F32(0), 0), "[take] an empty axis has nothing to index");
  bad_value(wf_take_along_axis(F32(2, 3), I32(3, 1), 1),
            "[take_along_axis] indices of shape (3,1) do not fit shape (2,3) along axis 1");
  bad_value(wf_put_along_axis(F32(3), I32(2), F32(3), 0),
            "[put_along_axis] shape (3) does not broadcast to (2)");
  bad_value(wf_one_hot(I32(2), -1, WF_BOOL), "[one_hot] cannot have -1 classes");
  bad_type(wf_random_normal(WF_SHAPE(2), .key = I32(2)),
           "[random_normal] a key is uint32 (2), not int32 (2)");
  bad_value(wf_random_uniform(F32(3), 1, WF_SHAPE(2)),
            "[random_uniform] shape (3) does not broadcast to (2)");
  bad_value(wf_random_randint(0, 257, WF_SHAPE(2), .dtype = WF_UINT8),
            "[random_randint] the range reaches 256, which does not fit in uint8");
}

TEST(an_index_out_of_range_fails_at_eval) {
  wf_array x = F32(5), five = wf_full(WF_SHAPE(1), 5, WF_INT8);
  const wf_array results[] = {wf_take(x, 5),
                              wf_take(x, -6),
                              wf_take(x, wf_full(WF_SHAPE(1), UINT64_MAX, WF_UINT64)),
                              wf_take_along_axis(x, five, 0),
                              wf_put_along_axis(x, five, 1, 0),
                              wf_scatter_add_axis(x, five, 1, 0),
                              wf_one_hot(five, 5, WF_FLOAT32)};
  for (size_t i = 0; i < sizeof results / sizeof(wf_array); i++) {
    assert_false(wf_failed(results[i]));
    assert_int_equal(WF_EVAL(results[i]), WF_INDEX_ERROR);
  }
  assert_int_equal(WF_EVAL(wf_take(x, -5)), WF_OK);
}

TEST(update_keeps_a_state_that_it_cannot_replace) {
  wf_array first = F32(2), held = wf_retain(first);
  assert_int_equal(wf_update(&held, F32(3)), WF_VALUE_ERROR);
  assert_string_equal(wf_last_error(),
                      "[update] the state is float32 (2), but its next value is float32 (3)");
  assert_int_equal(wf_update(&held, I32(2)), WF_TYPE_ERROR);
  assert_int_equal(wf_update(&held, wf_take(F32(0), 0)), WF_INDEX_ERROR);
  assert_int_equal(wf_update(NULL, first), WF_VALUE_ERROR);
  assert_ptr_equal(held, first);
  wf_release(held);
}

TEST(every_op_passes_a_failure_on) {
  wf_array error = wf_error_array(WF_IO_ERROR, "the cause"), x = F32(2), i = I32(2);
  const wf_array failures[] = {error, NULL};
  for (int which = 0; which < 2; which++) {
    wf_array e = failures[which];
    // clang-format off
    const wf_array results[] = {
        wf_astype(e, WF_INT8), wf_add(e, x), wf_add(1, e), wf_add(e, e), wf_neg(e), wf_exp(e),
        wf_square(e), wf_reciprocal(e), wf_floor(e), wf_round(e), wf_clip(e, 0, 1), wf_isnan(e),
        wf_isinf(e), wf_isfinite(e), wf_greater(x, e), wf_logical_not(e), wf_logical_or(x, e),
        wf_bitwise_invert(e), wf_left_shift(i, e), wf_where(x, x, e), wf_real(e), wf_imag(e),
        wf_conjugate(e), wf_make_complex(x, e), wf_softmax(e), wf_logsumexp(e), wf_sum(e),
        wf_argmax(e), wf_reshape(e, WF_SHAPE()), wf_flatten(e), wf_squeeze(e), wf_transpose(e),
        wf_expand_dims(e, WF_AXES(0)), wf_swapaxes(e, 0, 0), wf_broadcast_to(e, WF_SHAPE(2)),
        wf_contiguous(e), wf_slice(e), wf_slice_update(x, e), wf_narrow(e, 0, 0, 0),
        wf_narrow_update(x, e, 0, 0), wf_concatenate(WF_ARRAYS(x, e), 0), wf_zeros_like(e),
        wf_ones_like(e), wf_full_like(x, e), wf_full(WF_SHAPE(), e, WF_NO_DTYPE), wf_take(x, e),
        wf_take_along_axis(e, i, 0), wf_put_along_axis(x, i, e, 0), wf_one_hot(e, 2, WF_BOOL),
        wf_matmul(x, e), wf_conv1d(x, e), wf_max_pool1d(e), wf_random_split(e, 2),
        wf_random_uniform(0, e, WF_SHAPE()), wf_random_randint(e, 1, WF_SHAPE()),
        wf_random_bernoulli(e)};
    // clang-format on
    for (size_t k = 0; k < sizeof results / sizeof(wf_array); k++) {
      assert_non_null(results[k]);
      assert_true(wf_failed(results[k]));
      if (e) refused(results[k], WF_IO_ERROR, "the cause");
    }
  }
  refused(wf_random_normal(WF_SHAPE(2), .key = error), WF_IO_ERROR, "the cause");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(maps_name_the_shapes_and_dtypes),
      cmocka_unit_test(reductions_check_their_axes),
      cmocka_unit_test(shape_ops_refuse_what_does_not_fit),
      cmocka_unit_test(ranks_and_sizes_are_bounded),
      cmocka_unit_test(products_and_windows_name_the_mismatch),
      cmocka_unit_test(indices_and_keys_are_checked),
      cmocka_unit_test(an_index_out_of_range_fails_at_eval),
      cmocka_unit_test(update_keeps_a_state_that_it_cannot_replace),
      cmocka_unit_test(every_op_passes_a_failure_on),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
