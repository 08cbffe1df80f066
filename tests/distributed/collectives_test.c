// The collectives' values, order, rules and failures, in a job of any size.
#include "members.h"

#define FIRST .axes = WF_AXES(0)

// Whole numbers that every dtype holds, and whose sums are exact in bfloat16 and wrap in int8.
static wf_array samples(wf_dtype dtype, int64_t columns) {
  wf_array counts = wf_arange(0, (double)(size * size * 2 * columns), 1, WF_INT32);
  counts = wf_reshape(counts, WF_SHAPE(size, columns, 2 * size));
  wf_array all = wf_sub(wf_remainder(wf_mul(counts, 7), 31), 15);
  if (wf_dtype_is_integer(dtype)) all = wf_mul(all, 8);
  if (dtype == WF_BOOL) all = wf_greater(all, 7);
  all = wf_astype(all, dtype);
  if (dtype == WF_COMPLEX64)
    all = wf_mul(all, wf_from_data((float[]){1, -2}, 1, dtype, WF_SHAPE()));
  return wf_swapaxes(all, 1, 2);
}

static void check_values(wf_dtype dtype, int64_t columns) {
  WF_SCOPE;
  wf_array all = evaluated(samples(dtype, columns)), x = own_row(all);
  wf_array sum = wf_astype(wf_sum(all, FIRST), dtype);
  assert_same(wf_all_sum(x, world), sum);
  assert_same(wf_sum_scatter(x, world), own_part(sum, 0));
  assert_same(wf_all_max(x, world), wf_max(all, FIRST));
  assert_same(wf_all_min(x, world), wf_min(all, FIRST));
  assert_same(wf_all_gather(x, world), wf_reshape(all, WF_SHAPE(-1, columns)));
  if (size == 1) return;
  int partner = rank ^ 1;
  if (partner == size) return;
  wf_array sent = rank < partner ? wf_send(x, partner, world) : NULL;
  wf_array received = wf_recv_like(x, partner, world);
  if (!sent) sent = wf_send(x, partner, world);
  assert_ok(WF_EVAL(received, sent));
  assert_same(sent, x);
  assert_same(received, wf_squeeze(wf_narrow(all, 0, partner, 1), FIRST));
}

TEST(every_dtype_gives_what_one_process_would) {
  static const wf_dtype dtypes[] = {WF_BOOL,     WF_INT8,    WF_UINT8,   WF_INT16,    WF_UINT16,
                                    WF_INT32,    WF_UINT32,  WF_INT64,   WF_UINT64,   WF_FLOAT16,
                                    WF_BFLOAT16, WF_FLOAT32, WF_FLOAT64, WF_COMPLEX64};
  for (size_t i = 0; i < sizeof dtypes / sizeof *dtypes; i++) check_values(dtypes[i], 67);
}

TEST(scalars_and_empty_arrays_take_part) {
  assert_values(wf_all_sum(wf_scalar(rank + 1, WF_FLOAT32), world), size * (size + 1) / 2.0);
  assert_same(wf_all_gather(wf_scalar(rank, WF_INT32), world), wf_arange(0, size, 1, WF_INT32));
  wf_array empty = wf_zeros(WF_SHAPE(2, 0), WF_FLOAT32);
  assert_same(wf_all_gather(empty, world), wf_zeros(WF_SHAPE(2 * size, 0), WF_FLOAT32));
  assert_same(wf_all_max(empty, world), empty);
  assert_same(wf_neg(wf_all_sum(empty, world)), empty);
  if (size > 1 && rank < 2)
    assert_same(rank ? wf_recv_like(empty, 0, world) : wf_send(empty, 1, world), empty);
}

TEST(a_nan_on_any_rank_is_the_extreme) {
  wf_array x = FLOATS(rank ? 1 : NAN, rank == size - 1 ? -NAN : 1, -INFINITY, -1.5F - (float)rank);
  assert_same(wf_all_max(x, world), FLOATS(NAN, NAN, -INFINITY, -1.5F));
  assert_same(wf_all_min(x, world), FLOATS(NAN, NAN, -INFINITY, -0.5F - (float)size));
}

TEST(a_split_ranks_by_key) {
  wf_process_group *half = wf_process_group_split(world, rank % 2, -rank);
  int count = (size + 1 - rank % 2) / 2, highest = rank % 2 + 2 * (count - 1);
  assert_int_equal(wf_process_group_size(half), count);
  assert_int_equal(wf_process_group_rank(half), (highest - rank) / 2);
  assert_same(wf_all_gather(wf_scalar(rank, WF_INT32), half), wf_arange(highest, -1, -2, WF_INT32));
}

// Were two to change places, each would be summed with the other.
static void check_pair(wf_array first, wf_array second) {
  assert_values(first, size);
  assert_values(second, 100 * size);
}

TEST(they_run_as_built_whatever_the_targets_and_the_cached_plan) {
  for (int round = 0; round < 6; round++) {
    wf_array first = wf_all_sum(FLOATS(1), world), second = wf_all_sum(FLOATS(100), world);
    assert_ok(round >> rank % 2 & 1 ? WF_EVAL(second, first) : WF_EVAL(first, second));
    check_pair(first, second);
  }
}

TEST(they_run_as_built_after_an_update_that_only_some_have_evaluated) {
  wf_array state = wf_retain(FLOATS(0));
  assert_ok(wf_update(&state, FLOATS(1)));
  if (rank % 2) evaluated(state);
  wf_array first = wf_all_sum(state, world), second = wf_all_sum(FLOATS(100), world);
  assert_ok(WF_EVAL(first, second));
  check_pair(first, second);
  wf_release(state);
}

static wf_array slow_one(void) {
  return wf_reshape(wf_max(wf_sign(normal(WF_SHAPE(1 << 19), 1))), WF_SHAPE(1));
}

TEST(they_run_as_built_when_some_inputs_are_on_another_device) {
  wf_stream usual = wf_default_stream();
  wf_array one = wf_neg(FLOATS(-1));
  if (rank % 2) assert_ok(wf_set_default_device((wf_device){WF_CPU, 0}));
  one = wf_abs(one);
  assert_ok(wf_set_default_stream(usual));
  wf_array first = wf_all_sum(wf_abs(one), world), second = wf_all_sum(FLOATS(100), world);
  assert_ok(WF_EVAL(second, first));
  check_pair(first, second);
}

TEST(evals_on_two_streams_keep_their_order) {
  wf_stream usual = wf_default_stream(), other;
  assert_ok(wf_new_stream(usual.device, &other));
  wf_array first = wf_all_sum(rank % 2 ? slow_one() : FLOATS(1), world);
  assert_ok((rank % 2 ? wf_async_eval : wf_eval)(&first, 1) || wf_set_default_stream(other));
  wf_array second = wf_all_sum(FLOATS(100), world);
  assert_ok(WF_EVAL(second) || wf_set_default_stream(usual));
  check_pair(first, second);
}

static wf_array two_branches(const wf_array *x, void *unused) {
  (void)unused;
  wf_array a = wf_sum_gradients(x[0], world), b = wf_mul(wf_sum_gradients(x[1], world), 100);
  return wf_sum(rank % 2 ? wf_add(b, a) : wf_add(a, b));
}

TEST(gradients_keep_the_order_too) {
  wf_array slopes[2];
  wf_value_and_grad(two_branches, NULL, WF_ARRAYS(FLOATS(0), FLOATS(0)), slopes);
  assert_ok(wf_eval(slopes, 2));
  check_pair(slopes[0], slopes[1]);
}

// One function of all the ranks' rows, as they compute it together and as one process does.
static wf_array mix(wf_array sum, wf_array high, wf_array low, wf_array joined, wf_array parts) {
  wf_array weights = wf_reshape(wf_arange(0, 2.0 * size * size, 1, WF_FLOAT32), WF_SHAPE(-1, 2));
  wf_array total = wf_sum(wf_sin(wf_add(wf_mul(sum, high), low)));
  return wf_add(wf_add(total, wf_sum(wf_sin(wf_add(joined, weights)))), parts);
}

static wf_array together(const wf_array *x, void *unused) {
  (void)unused;
  wf_array part = wf_sum(wf_cos(wf_sum_scatter(*x, world)));
  return mix(wf_all_sum(*x, world), wf_all_max(*x, world), wf_all_min(*x, world),
             wf_all_gather(*x, world), wf_all_sum(part, world));
}

static wf_array alone(const wf_array *all, void *unused) {
  (void)unused;
  wf_array sum = wf_sum(*all, FIRST);
  return mix(sum, wf_max(*all, FIRST), wf_min(*all, FIRST), wf_reshape(*all, WF_SHAPE(-1, 2)),
             wf_sum(wf_cos(sum)));
}

static void value_of(const wf_array *x, wf_array *out, void *function) {
  *out = (*(wf_scalar_function *)function)(x, NULL);
}

static void gradient_of(const wf_array *x, wf_array *out, void *function) {
  wf_value_and_grad(*(wf_scalar_function *)function, NULL, x, 1, out);
}

static wf_array checkpointed(const wf_array *x, void *unused) {
  (void)unused;
  wf_array value;
  wf_checkpoint(value_of, &(wf_scalar_function){together}, x, 1, &value, 1);
  return value;
}

static wf_array result(wf_function way, wf_scalar_function function, wf_array x) {
  wf_array out;
  way(&x, &out, (void *)&function);
  return out;
}

static wf_array tangent(wf_function way, wf_scalar_function function, wf_array x, wf_array along) {
  wf_array out, change;
  assert_ok(wf_jvp(way, (void *)&function, &x, 1, &along, &out, 1, &change));
  return change;
}

static wf_array point(wf_ints shape, uint64_t seed) {
  return evaluated(wf_mul(normal(shape, seed), 0.2));
}

TEST(derivatives_are_those_of_the_whole) {
  wf_array all = point(WF_SHAPE(size, size, 2), 2), along = point(wf_shape(all), 3);
  wf_array x = own_row(all), slopes = own_row(result(gradient_of, alone, all));
  assert_close(result(gradient_of, together, x), slopes);
  assert_close(result(gradient_of, checkpointed, x), slopes);
  assert_close(tangent(value_of, together, x, own_row(along)),
               tangent(value_of, alone, all, along));
  assert_close(tangent(gradient_of, together, x, own_row(along)),
               own_row(tangent(gradient_of, alone, all, along)));
  wf_array tied = wf_ones_like(all);
  assert_close(result(gradient_of, together, own_row(tied)),
               own_row(result(gradient_of, alone, tied)));
}

TEST(they_map_over_examples) {
  wf_array all = point(WF_SHAPE(size, 3, size, 2), 4), x = own_row(all), got, wanted;
  assert_ok(wf_vmap(gradient_of, &(wf_scalar_function){together}, &x, 1, &got, 1));
  assert_ok(wf_vmap(gradient_of, &(wf_scalar_function){alone}, &all, 1, &wanted, 1,
                    .in_axes = WF_AXES(1), .out_axes = WF_AXES(1)));
  assert_close(got, own_row(wanted));
}

static void pass_on(const wf_array *x, wf_array *out, void *unused) {
  (void)unused;
  *out = rank == 0 ? wf_send(*x, 1, world) : rank == 1 ? wf_recv_like(*x, 0, world) : *x;
}

TEST(a_mapped_send_meets_a_mapped_receive) {
  if (size == 1) skip();
  wf_array sent = normal(WF_SHAPE(3, 2), 5), x = rank == 1 ? wf_zeros_like(sent) : sent, got;
  assert_ok(wf_vmap(pass_on, NULL, &x, 1, &got, 1));
  assert_same(got, sent);
}

TEST(a_compiled_function_communicates_at_each_call) {
  wf_scalar_function function = together;
  wf_compiled *compiled = wf_compile(value_of, (void *)&function);
  for (uint64_t seed = 0; seed < 3; seed++) {
    wf_array all = point(WF_SHAPE(size, size, 2), seed), x = own_row(all), got;
    assert_ok(wf_compiled_call(compiled, &x, 1, &got, 1));
    assert_close(got, alone(&all, NULL));
  }
  wf_compiled_free(compiled);
}

TEST(a_disagreement_fails_on_all_and_the_group_goes_on) {
  if (size == 1) skip();
  wf_array x = FLOATS(1, 2);
  assert_fails(WF_EVAL(wf_all_sum(rank ? x : FLOATS(1, 2, 3), world)), WF_VALUE_ERROR,
               "from 8 to 12 bytes");
  assert_fails(WF_EVAL(wf_all_sum(rank ? x : INTS(1, 2), world)), WF_VALUE_ERROR, "differ");
  assert_fails(WF_EVAL((rank ? wf_all_max : wf_all_min)(x, world)), WF_VALUE_ERROR, "differ");
  assert_values(wf_all_sum(x, world), size, 2 * size);
}

TEST(an_array_that_only_one_has_empty_is_a_disagreement) {
  if (size == 1) skip();
  wf_array (*const ops[])(wf_array, const wf_process_group *) = {wf_all_sum, wf_all_max,
                                                                 wf_all_gather, wf_sum_scatter};
  for (size_t i = 0; i < sizeof ops / sizeof *ops; i++) {
    wf_array x = wf_ones(WF_SHAPE(rank ? size : 0), WF_INT32);
    assert_fails(WF_EVAL(ops[i](x, world)), WF_VALUE_ERROR, "from 0 to");
    assert_values(wf_all_sum(FLOATS(100), world), 100 * size);
  }
  // Maps follow this one. Empty ones on another device have no step, and so no failure to give.
  wf_status status = WF_EVAL(wf_all_max(wf_ones(WF_SHAPE(rank ? 1 : 0), WF_FLOAT32), world));
  if (rank || wf_default_stream().device.kind == WF_CPU)
    assert_fails(status, WF_VALUE_ERROR, "from 0 to");
  assert_values(wf_all_sum(FLOATS(100), world), 100 * size);
}

TEST(a_bad_call_is_refused) {
  wf_array x = wf_zeros(WF_SHAPE(size + 1), WF_FLOAT32);
  assert_fails(wf_check(wf_all_sum(x, NULL)), WF_VALUE_ERROR, "[all_sum] the group is NULL");
  assert_fails(wf_check(wf_send(x, size, world)), WF_VALUE_ERROR, "has no rank");
  assert_fails(wf_check(wf_recv_like(x, rank, world)), WF_VALUE_ERROR, "this process itself");
  assert_fails(wf_check(wf_sum_scatter(wf_sum(x), world)), WF_VALUE_ERROR, "no first axis");
  assert_null(wf_process_group_split(world, -1, 0));
  assert_null(wf_distributed_init(.transport = 9));
  if (size > 1) assert_fails(wf_check(wf_sum_scatter(x, world)), WF_VALUE_ERROR, "not divide");
}

TEST(arrays_of_several_pieces_arrive_whole) {
  check_values(WF_BFLOAT16, (5 << 20) / size + 3);
  check_values(WF_FLOAT64, (3 << 19) / size + 3);
}

// Rank 0 marks the first and the last of more than 2^31 elements.
static wf_array long_row(void) {
  int64_t count = (INT64_C(1) << 31) + 5;
  wf_array ends = wf_full(WF_SHAPE(1), wf_scalar(rank ? 0 : 9, WF_UINT8), WF_UINT8);
  wf_array middle = wf_broadcast_to(wf_scalar(rank + 1, WF_UINT8), WF_SHAPE(count - 2));
  return wf_concatenate(WF_ARRAYS(ends, middle, ends), 0);
}

static void check_long(wf_array (*op)(void), int middle) {
  wf_scope scope = wf_scope_open();
  wf_array row = wf_escape(op());
  wf_scope_close(&scope);
  int64_t count = wf_size(evaluated(row));
  assert_values(wf_narrow(row, 0, count - 2, 2), middle, 9);
  assert_values(wf_min(wf_narrow(row, 0, 1, count - 2)), middle);
  assert_values(wf_max(wf_narrow(row, 0, 1, count - 2)), middle);
}

static wf_array long_maximum(void) { return wf_all_max(long_row(), world); }
static wf_array long_message(void) {
  return rank ? wf_recv_like(long_row(), 0, world) : wf_send(long_row(), 1, world);
}

TEST(a_reduction_counts_past_int) { check_long(long_maximum, size); }
TEST(a_message_counts_past_int) {
  if (size > 1 && rank < 2) check_long(long_message, 1);
}

int main(int count, char **words) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(scalars_and_empty_arrays_take_part),
      cmocka_unit_test(a_nan_on_any_rank_is_the_extreme),
      cmocka_unit_test(a_split_ranks_by_key),
      cmocka_unit_test(they_run_as_built_whatever_the_targets_and_the_cached_plan),
      cmocka_unit_test(they_run_as_built_after_an_update_that_only_some_have_evaluated),
      cmocka_unit_test(they_run_as_built_when_some_inputs_are_on_another_device),
      cmocka_unit_test(evals_on_two_streams_keep_their_order),
      cmocka_unit_test(gradients_keep_the_order_too),
      cmocka_unit_test(derivatives_are_those_of_the_whole),
      cmocka_unit_test(they_map_over_examples),
      cmocka_unit_test(a_mapped_send_meets_a_mapped_receive),
      cmocka_unit_test(a_compiled_function_communicates_at_each_call),
      cmocka_unit_test(a_disagreement_fails_on_all_and_the_group_goes_on),
      cmocka_unit_test(an_array_that_only_one_has_empty_is_a_disagreement),
      cmocka_unit_test(a_bad_call_is_refused),
      cmocka_unit_test(every_dtype_gives_what_one_process_would),
  };
  const struct CMUnitTest large[] = {
      cmocka_unit_test(arrays_of_several_pieces_arrive_whole),
      cmocka_unit_test(a_reduction_counts_past_int),
      cmocka_unit_test(a_message_counts_past_int),
  };
  if (count > 1 && strcmp(words[1], "large") == 0) return cmocka_run_group_tests(large, join, NULL);
  return cmocka_run_group_tests(tests, join, NULL);
}
