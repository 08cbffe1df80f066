// What the conformance table does not show of the fast ops: memory, steps, plans and transforms.
#include "base/pool.h"
#include "ops/attention.h"
#include "unit/expect.h"

static wf_array drawn(wf_ints shape) { return evaluated(wf_random_normal(shape)); }

static void expect_close(wf_array a, wf_array expected, double tolerance) {
  double *elements = elements_of(expected);
  expect_values(a, tolerance, elements, (size_t)wf_size(expected));
  free(elements);
}

// How much more memory than now is ever active while the arrays are evaluated.
static int64_t peak_growth(const wf_array *arrays, size_t count) {
  wf_memory_usage usage = {.size = sizeof usage};
  int64_t before = active_memory();
  assert_ok(wf_reset_peak_memory(wf_default_stream().device));
  assert_ok(wf_eval(arrays, count));
  assert_ok(wf_get_memory_usage(wf_default_stream().device, &usage));
  return usage.peak - before;
}

static wf_array causal_loss(const wf_array *x, void *unused) {
  (void)unused;
  return wf_sum(wf_square(wf_scaled_dot_product_attention(x[0], x[1], x[2], .causal = true)));
}

TEST(attention_and_its_gradient_never_store_the_scores) {
  const int64_t length = 4096, score_bytes = length * length * 4;
  wf_array x[3], gradients[3];
  for (int i = 0; i < 3; i++) x[i] = drawn(WF_SHAPE(1, length, 4));
  assert_ok(wf_check(wf_value_and_grad(causal_loss, NULL, x, 3, gradients)));
  int64_t tile_bytes = (int64_t)wf_thread_count() << 19;
  assert_in_range(peak_growth(gradients, 3), 1, score_bytes / 32 + tile_bytes);
}

TEST(attention_reads_part_of_a_cache_where_it_lies) {
  wf_array cache = drawn(WF_SHAPE(4096, 2, 64)), query = drawn(WF_SHAPE(4, 1, 64));
  wf_array keys = wf_swapaxes(wf_narrow(cache, 0, 5, 4000), 0, 1);
  wf_array result = wf_scaled_dot_product_attention(query, keys, keys);
  int64_t steps = statistics().steps;
  assert_ok(WF_EVAL(result));
  assert_int_equal(statistics().steps - steps, 1);
}

TEST(keys_past_the_length_are_never_read) {
  wf_array keys = ARRAY(WF_FLOAT32, WF_SHAPE(1, 3, 1), 1, 1, NAN), gradients[3];
  wf_array values = ARRAY(WF_FLOAT32, WF_SHAPE(1, 3, 1), 2, 4, NAN);
  for (int64_t count = 1; count < 40; count += 38) {
    wf_array queries = wf_ones(WF_SHAPE(1, count, 1), WF_FLOAT32);
    wf_array result = wf_scaled_dot_product_attention(queries, keys, values,
                                                      .key_lengths = wf_scalar(2, WF_INT32));
    expect_close(result, wf_mul(queries, 3), 1e-6);
  }
  wf_array x[] = {ARRAY(WF_FLOAT32, WF_SHAPE(1, 2, 1), NAN, 1), wf_narrow(keys, 1, 0, 1),
                  wf_narrow(values, 1, 0, 1)};
  expect_values(wf_value_and_grad(causal_loss, NULL, x, 3, gradients), 1e-6, NUMBERS(4));
  expect_values(gradients[2], 1e-6, NUMBERS(4));
}

TEST(a_nan_in_a_query_spoils_only_its_row) {
  wf_array keys = wf_ones(WF_SHAPE(1, 3, 1), WF_FLOAT32);
  wf_array queries = ARRAY(WF_FLOAT32, WF_SHAPE(1, 3, 1), 1, NAN, 2);
  expect_values(wf_scaled_dot_product_attention(queries, keys, keys), 1e-6, NUMBERS(1, NAN, 1));
}

TEST(the_decomposition_of_attention_agrees_with_its_kernel) {
  wf_attention_attributes how = {.scale = 0.5, .behind = 3, .has_mask = true, .has_lengths = true};
  wf_array inputs[] = {drawn(WF_SHAPE(2, 4, 5, 3)), drawn(WF_SHAPE(2, 2, 7, 3)),
                       drawn(WF_SHAPE(2, 2, 7, 6)), drawn(WF_SHAPE(2, 4, 5, 7)),
                       ARRAY(WF_INT64, WF_SHAPE(2), 6, 3)};
  wf_call call = {&how, inputs, 5, 2, sizeof how};
  wf_array fused[2], composite[2];
  assert_ok(wf_apply_all(&wf_attention_primitive, &call, fused));
  wf_attention_primitive.decompose_all(&call, composite);
  for (int i = 0; i < 2; i++) expect_close(fused[i], composite[i], 1e-5);
}

TEST(decoding_steps_share_one_plan) {
  wf_array cache = drawn(WF_SHAPE(2, 64, 8)), query = drawn(WF_SHAPE(4, 1, 8));
  int64_t plans = statistics().plans;
  for (int position = 0; position < 9; position++) {
    WF_SCOPE;
    evaluated(wf_scaled_dot_product_attention(wf_rope(query, .offset = position), cache, cache,
                                              .key_lengths = wf_scalar(position + 1, WF_INT64)));
  }
  assert_int_equal(statistics().plans - plans, 1);
}

static wf_array mean_loss(const wf_array *logits, void *labels) {
  return wf_mean(wf_cross_entropy(*logits, labels));
}

static int64_t steps_of(const wf_array *arrays, size_t count) {
  int64_t before = statistics().steps;
  assert_ok(wf_eval(arrays, count));
  return statistics().steps - before;
}

TEST(fast_ops_take_few_steps) {
  wf_array x = drawn(WF_SHAPE(2, 100, 256)), weight = drawn(WF_SHAPE(256)), gradient;
  wf_array logits = drawn(WF_SHAPE(100, 10)), offsets = INTS(3, 9);
  wf_array labels = evaluated(wf_random_randint(0, 10, WF_SHAPE(100)));
  wf_array loss = wf_value_and_grad(mean_loss, labels, &logits, 1, &gradient);
  assert_in_range(steps_of(WF_ARRAYS(loss, gradient)), 1, 4);
  assert_int_equal(steps_of(WF_ARRAYS(wf_layer_norm(x, .weight = weight, .bias = weight))), 1);
  assert_int_equal(steps_of(WF_ARRAYS(wf_softmax(x, .axes = WF_AXES(-1)))), 1);
  assert_in_range(steps_of(WF_ARRAYS(wf_rope(x, .offsets = offsets))), 1, 3);
}

// Takes features (heads, positions, width) and a position.
static void block(const wf_array *x, wf_array *y, void *unused) {
  (void)unused;
  wf_array turned = wf_rope(wf_rms_norm(x[0]), .offsets = x[1]);
  *y = wf_layer_norm(wf_scaled_dot_product_attention(turned, turned, x[0], .causal = true));
  *y = wf_add(*y, wf_cross_entropy(wf_flatten(*y), x[1]));
}

TEST(vmap_gives_each_examples_result) {
  wf_array x[] = {drawn(WF_SHAPE(3, 2, 5, 8)), INTS(0, 70, 9)}, mapped, expected;
  assert_ok(wf_vmap(block, NULL, x, 2, &mapped, 1));
  for (int i = 0; i < 3; i++) {
    wf_array example[] = {wf_take(x[0], i, .axis = WF_INT(0)), wf_take(x[1], i)};
    block(example, &expected, NULL);
    expect_close(wf_take(mapped, i, .axis = WF_INT(0)), expected, 1e-4);
  }
}

TEST(jvp_matches_differences) {
  wf_array point = wf_astype(drawn(WF_SHAPE(2, 5, 8)), WF_FLOAT64), at = wf_scalar(7, WF_INT32);
  wf_array direction = wf_astype(drawn(WF_SHAPE(2, 5, 8)), WF_FLOAT64), y, tangent, above, below;
  assert_ok(
      wf_jvp(block, NULL, WF_ARRAYS(point, at), (wf_array[]){direction, at}, &y, 1, &tangent));
  block((wf_array[]){wf_add(point, wf_mul(direction, 1e-6)), at}, &above, NULL);
  block((wf_array[]){wf_sub(point, wf_mul(direction, 1e-6)), at}, &below, NULL);
  expect_close(tangent, wf_div(wf_sub(above, below), 2e-6), 1e-6);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(attention_and_its_gradient_never_store_the_scores),
      cmocka_unit_test(attention_reads_part_of_a_cache_where_it_lies),
      cmocka_unit_test(keys_past_the_length_are_never_read),
      cmocka_unit_test(a_nan_in_a_query_spoils_only_its_row),
      cmocka_unit_test(the_decomposition_of_attention_agrees_with_its_kernel),
      cmocka_unit_test(decoding_steps_share_one_plan),
      cmocka_unit_test(fast_ops_take_few_steps),
      cmocka_unit_test(vmap_gives_each_examples_result),
      cmocka_unit_test(jvp_matches_differences),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
