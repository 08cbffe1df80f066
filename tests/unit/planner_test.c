// What the planner promises beside right values: fusion, reuse of plans and of memory.
#include "unit/testing.h"

// The number of steps that evaluating the arrays takes.
#define STEPS(...) steps_for(WF_ARRAYS(__VA_ARGS__))
static int64_t steps_for(const wf_array *arrays, size_t count) {
  int64_t before = statistics().steps;
  assert_ok(wf_eval(arrays, count));
  return statistics().steps - before;
}

static wf_array matrix(void) {
  return evaluated(wf_reshape(FLOATS(1, 2, 3, 4, 5, 6), WF_SHAPE(2, 3)));
}

TEST(maps_fuse_though_their_handles_are_held) {
  wf_array x = FLOATS(1, 2, 3), doubled = wf_mul(x, 2), y = wf_sub(wf_square(doubled), x);
  assert_int_equal(STEPS(y), 1);
  assert_values(y, 3, 14, 33);
  assert_false(wf_is_ready(doubled));
  assert_values(doubled, 2, 4, 6);
}

TEST(fusion_can_be_turned_off) {
  wf_array x = FLOATS(1, 2, 3), y = wf_sub(wf_square(wf_mul(x, 2)), x);
  assert_true(wf_set_fusion(false));
  int64_t steps = STEPS(y);
  assert_false(wf_set_fusion(true));
  assert_true(steps >= 3);
  assert_values(y, 3, 14, 33);
}

TEST(maps_fuse_through_views) {
  wf_array y = wf_add(wf_narrow(wf_transpose(wf_mul(matrix(), 10)), 0, 1, 2), 1);
  assert_int_equal(STEPS(y), 1);
  assert_values(y, 21, 51, 31, 61);
}

TEST(maps_fuse_into_and_out_of_a_reduction) {
  wf_array y = wf_add(wf_sum(wf_square(matrix()), .axes = WF_AXES(1)), 1);
  assert_int_equal(STEPS(y), 1);
  assert_values(y, 15, 78);
}

TEST(bias_and_relu_are_a_matmuls_epilogue) {
  wf_array a = matrix(), y = wf_relu(wf_add(wf_matmul(a, wf_transpose(a)), FLOATS(-20, 0)));
  assert_int_equal(STEPS(y), 1);
  assert_values(y, 0, 32, 12, 77);
}

TEST(results_that_share_work_are_one_step) {
  wf_array shared = wf_add(FLOATS(1, 2), 1), a = wf_mul(shared, 2), b = wf_mul(shared, 3);
  assert_int_equal(STEPS(a, b), 1);
  assert_values(a, 4, 6);
  assert_values(b, 6, 9);
}

TEST(a_cheap_map_is_computed_by_each_reader_and_never_stored) {
  wf_array centered = wf_sub(matrix(), FLOATS(1, 1, 2));
  wf_array rows = wf_sum(wf_square(centered), .axes = WF_AXES(1));
  wf_array columns = wf_sum(wf_transpose(centered), .axes = WF_AXES(1));
  assert_int_equal(STEPS(rows, columns), 3);  // what it subtracts is not small beside it
  centered = wf_sub(matrix(), 1);
  rows = wf_sum(wf_square(centered), .axes = WF_AXES(1));
  columns = wf_sum(wf_transpose(centered), .axes = WF_AXES(1));
  assert_int_equal(STEPS(rows, columns), 2);
  assert_values(rows, 5, 50);
  assert_values(columns, 3, 5, 7);
  assert_false(wf_is_ready(centered));
}

TEST(a_silu_is_computed_again_by_each_reader) {
  wf_array gate = wf_silu(matrix());
  wf_array rows = wf_sum(gate, .axes = WF_AXES(1));
  assert_int_equal(STEPS(rows, wf_sum(wf_transpose(gate), .axes = WF_AXES(1))), 2);
  assert_false(wf_is_ready(gate));
}

TEST(a_reshape_is_not_copied_on_its_way_into_a_concatenation) {
  wf_array a = matrix(), flat = wf_flatten(wf_transpose(a)), last = FLOATS(7);
  wf_array y = wf_concatenate(WF_ARRAYS(flat, last), 0);
  assert_int_equal(STEPS(y), 2);
  assert_values(y, 1, 4, 2, 5, 3, 6, 7);
  assert_values(flat, 1, 4, 2, 5, 3, 6);
}

static wf_array weigh_thirds(const wf_array *x, void *overlap) {
  wf_array total = wf_narrow(*x, 1, 2, 1);
  for (int i = 0; i < 2; i++) total = wf_add(total, wf_mul(wf_narrow(*x, 1, i, 1), i + 2));
  return wf_sum(overlap ? wf_add(wf_narrow(*x, 1, 1, 2), total) : total);
}

// The middle's gradient comes last, when the thirds have covered the array.
static wf_array weigh_thirds_and_middle(const wf_array *x, void *unused) {
  wf_array middle = wf_sum(wf_narrow(*x, 1, 1, 1));
  return wf_add(middle, weigh_thirds(x, unused));
}

TEST(gradients_of_slices_that_do_not_meet_are_written_into_one_array) {
  wf_array x = matrix(), gradient;
  wf_value_and_grad(weigh_thirds, NULL, &x, 1, &gradient);
  assert_int_equal(STEPS(gradient), 3);  // they cover it, so no zeros lie beneath them
  assert_values(gradient, 2, 3, 1, 2, 3, 1);
  wf_value_and_grad(weigh_thirds, &x, &x, 1, &gradient);
  assert_values(gradient, 4, 7, 3, 4, 7, 3);
  wf_value_and_grad(weigh_thirds_and_middle, NULL, &x, 1, &gradient);
  assert_values(gradient, 2, 4, 1, 2, 4, 1);
  x = wf_ones(WF_SHAPE(2, 4), WF_FLOAT32);
  wf_value_and_grad(weigh_thirds, NULL, &x, 1, &gradient);
  assert_values(gradient, 2, 3, 1, 0, 2, 3, 1, 0);
}

TEST(views_share_their_buffer) {
  wf_array a = matrix(), t = wf_transpose(a), row = wf_narrow(a, 0, 1, 1);
  wf_array flat = wf_reshape(a, WF_SHAPE(6)), wide = wf_broadcast_to(a, WF_SHAPE(4, 2, 3));
  assert_int_equal(STEPS(t, row, flat, wide), 0);
  const float *data = wf_data(a, WF_FLOAT32);
  wf_ints strides;
  assert_ptr_equal(wf_strided_data(t, &strides), data);
  assert_true(strides.items[0] == 1 && strides.items[1] == 3);
  assert_ptr_equal(wf_data(row, WF_FLOAT32), data + 3);
  assert_ptr_equal(wf_data(flat, WF_FLOAT32), data);
  assert_ptr_equal(wf_strided_data(wide, &strides), data);
  assert_int_equal(strides.items[0], 0);
}

TEST(a_reshape_that_strides_cannot_express_copies) {
  wf_array flat = wf_reshape(wf_transpose(matrix()), WF_SHAPE(6));
  assert_int_equal(STEPS(flat), 1);
  assert_values(flat, 1, 4, 2, 5, 3, 6);
}

TEST(scalars_and_slice_starts_do_not_change_the_plan) {
  wf_array x = evaluated(wf_arange(0, 4096, 1, WF_FLOAT32));
  int64_t plans = statistics().plans;
  for (int64_t i = 0; i < 100; i++) {
    WF_SCOPE;
    wf_array y = wf_mul(wf_narrow(x, 0, 16 * i, 2), (double)i);
    assert_true(wf_item(wf_sum(y)) == (double)((32 * i + 1) * i));
  }
  assert_int_equal(statistics().plans - plans, 1);
}

// Replaces the retained `*state` with `next`, outside of whose scope it is then evaluated.
static void replace(wf_array *state, wf_array next) {
  wf_retain(next);
  wf_release(*state);
  *state = next;
}

TEST(an_input_with_no_other_holder_is_overwritten) {
  wf_array state = NULL;
  int64_t in_place = statistics().in_place;
  for (int i = 0; i <= 10; i++) {
    wf_scope scope = wf_scope_open();
    replace(&state, state ? wf_add(state, 1) : FLOATS(0, 5));
    wf_scope_close(&scope);
    assert_ok(WF_EVAL(state));
  }
  assert_int_equal(statistics().in_place - in_place, 10);
  assert_values(wf_autorelease(state), 10, 15);
}

TEST(an_input_that_a_view_or_a_lazy_node_can_see_is_not_overwritten) {
  for (int lazy = 0; lazy < 2; lazy++) {
    wf_scope scope = wf_scope_open();
    wf_array x = FLOATS(1, 2);
    wf_array witness =
        wf_escape(lazy ? wf_neg(wf_neg(x)) : evaluated(wf_reshape(x, WF_SHAPE(2, 1))));
    wf_array y = wf_escape(wf_add(x, 10));
    wf_scope_close(&scope);
    assert_values(y, 11, 12);
    assert_values(witness, 1, 2);
  }
}

TEST(a_cache_that_grows_by_slice_updates_is_never_copied) {
  enum { CAPACITY = 64, WIDTH = 16 };
  wf_array cache = NULL;
  int64_t in_place = statistics().in_place;
  for (int64_t position = 0; position < CAPACITY; position++) {
    WF_SCOPE;
    wf_scope inner = wf_scope_open();
    wf_array old = cache ? cache : wf_zeros(WF_SHAPE(CAPACITY, WIDTH), WF_FLOAT32);
    wf_array key = wf_full(WF_SHAPE(1, WIDTH), (double)position, WF_FLOAT32);
    replace(&cache, wf_narrow_update(old, key, 0, position));
    wf_array total = wf_escape(wf_sum(wf_narrow(cache, 0, 0, position + 1)));
    wf_scope_close(&inner);
    assert_int_equal(STEPS(total), position ? 2 : 3);
    assert_true(wf_item(total) == (double)(WIDTH * position * (position + 1)) / 2);
  }
  assert_int_equal(statistics().in_place - in_place, CAPACITY - 1);
  wf_release(cache);
}

TEST(one_plan_copies_only_the_border_of_a_large_update_wherever_it_lies) {
  enum { SIDE = 300, INSIDE = SIDE - 2 };
  wf_array count = wf_arange(0, SIDE * SIDE, 1, WF_INT32);
  wf_array grid = evaluated(wf_reshape(count, WF_SHAPE(SIDE, SIDE)));
  wf_array inside = evaluated(wf_full(WF_SHAPE(INSIDE, INSIDE), -1, WF_INT32));
  int64_t plans = statistics().plans;
  for (int top = 0; top <= 2; top++) {
    int left = 1;  // since a plan knows how its addresses are aligned
    wf_array updated = wf_slice_update(grid, inside, .start = WF_INTS(top, left),
                                       .stop = WF_INTS(top + INSIDE, left + INSIDE));
    assert_int_equal(STEPS(updated), 3);  // the ends of each axis, and the inside
    const int32_t *got = wf_data(updated, WF_INT32);
    for (int i = 0; i < SIDE * SIDE; i++) {
      int row = i / SIDE - top, column = i % SIDE - left;
      bool is_inside = row >= 0 && row < INSIDE && column >= 0 && column < INSIDE;
      assert_int_equal(got[i], is_inside ? -1 : i);
    }
  }
  assert_int_equal(statistics().plans - plans, 1);
}

TEST(a_border_is_computed_from_views_around_a_reversed_update) {
  enum { SIDE = 300, INSIDE = SIDE - 3 };
  wf_array count = wf_arange(0, SIDE * SIDE, 1, WF_INT32);
  wf_array grid = evaluated(wf_reshape(count, WF_SHAPE(SIDE, SIDE)));
  wf_array inside = evaluated(wf_reshape(wf_arange(0, INSIDE, 1, WF_INT32), WF_SHAPE(INSIDE, 1)));
  wf_array updated =
      wf_slice_update(wf_neg(wf_flip(wf_transpose(grid), .axes = WF_AXES(0))), inside,
                      .start = WF_INTS(INSIDE), .stop = WF_INTS(0), .step = WF_INTS(-1));
  assert_int_equal(STEPS(updated), 2);  // the first and last rows, and the inside
  const int32_t *got = wf_data(updated, WF_INT32);
  for (int i = 0; i < SIDE * SIDE; i++) {
    int row = i / SIDE, outside = -(i % SIDE * SIDE + SIDE - 1 - row);
    assert_int_equal(got[i], row >= 1 && row <= INSIDE ? INSIDE - row : outside);
  }
}

TEST(one_plan_writes_a_row_at_any_position) {
  wf_array cache = wf_retain(evaluated(wf_zeros(WF_SHAPE(17, 4), WF_FLOAT32)));
  int64_t plans = statistics().plans;
  for (int position = 0; position < 17; position++) {
    wf_scope scope = wf_scope_open();
    wf_array row = wf_full(WF_SHAPE(1, 4), (double)position, WF_FLOAT32);
    replace(&cache, wf_narrow_update(cache, row, 0, position));
    wf_scope_close(&scope);
    assert_ok(WF_EVAL(cache));
  }
  assert_in_range(statistics().plans - plans, 1, 2);
  assert_true(wf_item(wf_sum(cache)) == 4 * 136);
  wf_release(cache);
}

TEST(one_plan_attends_to_any_filled_part_of_a_cache) {
  wf_array cache = wf_retain(evaluated(wf_zeros(WF_SHAPE(1, 32, 4), WF_FLOAT32)));
  wf_array query = evaluated(wf_zeros(WF_SHAPE(1, 1, 4), WF_FLOAT32));
  int64_t plans = statistics().plans;
  for (int position = 1; position < 31; position++) {
    WF_SCOPE;
    wf_scope step = wf_scope_open();
    wf_array row = wf_full(WF_SHAPE(1, 1, 4), (double)position, WF_FLOAT32);
    replace(&cache, wf_narrow_update(cache, row, 1, position));
    wf_array filled = wf_narrow(cache, 1, 0, position + 1);
    wf_array mean = wf_escape(wf_mean(wf_scaled_dot_product_attention(query, filled, filled)));
    wf_scope_close(&step);
    assert_float_equal(wf_item(mean), position / 2.0, 1e-4);
  }
  assert_in_range(statistics().plans - plans, 1, 2);
  wf_release(cache);
}

TEST(plans_outlast_cached_memory) {
  wf_array x = evaluated(wf_ones(WF_SHAPE(1021, 67), WF_FLOAT32));
  int64_t plans = statistics().plans;
  for (int i = 0; i < 3; i++) {
    wf_scope scope = wf_scope_open();
    assert_ok(WF_EVAL(wf_neg(x)));
    wf_scope_close(&scope);
    wf_free_cached_memory();
    wf_memory_usage usage = {.size = sizeof usage};
    assert_ok(wf_get_memory_usage(wf_default_stream().device, &usage));
    assert_int_equal(usage.cached, 0);
  }
  assert_int_equal(statistics().plans - plans, 1);
}

// The megabytes that an array of so many takes.
static int64_t megabytes_for(int64_t megabytes) {
  WF_SCOPE;
  int64_t before = active_memory();
  evaluated(wf_contiguous(wf_zeros(WF_SHAPE(megabytes << 20), WF_UINT8)));
  return (active_memory() - before) >> 20;
}

TEST(large_blocks_are_rounded_up_only_once_their_sizes_vary) {
  wf_free_cached_memory();
  assert_int_equal(megabytes_for(66), 66);
  assert_int_equal(megabytes_for(65), 66);
  assert_int_equal(megabytes_for(67), 68);
  assert_int_equal(megabytes_for(68), 68);
  assert_int_equal(megabytes_for(130), 130);
  assert_int_equal(megabytes_for(132), 136);
  wf_free_cached_memory();
}

TEST(a_large_block_is_the_smallest_in_the_cache_that_will_do) {
  wf_free_cached_memory();
  assert_int_equal(megabytes_for(66), 66);
  assert_int_equal(megabytes_for(68), 68);
  assert_int_equal(megabytes_for(66), 66);
  wf_free_cached_memory();
}

TEST(a_large_block_that_fits_the_limit_is_not_rounded_past_it) {
  wf_device device = wf_default_stream().device;
  wf_memory_usage usage = {.size = sizeof usage};
  assert_ok(wf_get_memory_usage(device, &usage));
  for (int64_t cached = 130; cached <= 136; cached += 6) {
    wf_free_cached_memory();
    assert_int_equal(megabytes_for(cached), cached);
    assert_ok(wf_set_memory_limit(device, active_memory() + (133 << 20)));
    assert_int_equal(megabytes_for(132), 132);
    assert_ok(wf_set_memory_limit(device, usage.limit));
  }
  wf_free_cached_memory();
}

TEST(a_held_chain_that_is_never_asked_for_does_not_grow) {
  wf_array state = wf_retain(FLOATS(0));
  int64_t plans = statistics().plans;
  for (int i = 1; i <= 300; i++) {
    WF_SCOPE;
    replace(&state, wf_add(state, 1));
    assert_true(wf_item(wf_mul(state, 2)) == 2 * i);
  }
  assert_true(statistics().plans - plans <= 4);
  wf_release(state);
}

TEST(a_held_chain_of_views_does_not_grow) {
  wf_array state = wf_retain(matrix());
  int64_t plans = statistics().plans;
  for (int i = 1; i <= 300; i++) {
    WF_SCOPE;
    replace(&state, wf_slice(state, .step = WF_INTS(-1)));
    assert_true(wf_item(wf_sum(wf_narrow(state, 0, 0, 1))) == (i % 2 ? 15 : 6));
  }
  assert_true(statistics().plans - plans <= 8);
  wf_release(state);
}

TEST(every_link_of_a_long_chain_of_views_can_be_read) {
  enum { LENGTH = 2000 };
  wf_array rest = wf_neg(wf_arange(0, LENGTH + 1, 1, WF_INT32)), total = INTS(0);
  for (int i = 0; i < LENGTH; i++) {
    total = wf_sub(total, wf_narrow(rest, 0, 0, 1));
    rest = wf_narrow(rest, 0, 1, LENGTH - i);
  }
  assert_values(total, LENGTH * (LENGTH - 1) / 2.0);
}

TEST(a_view_that_changes_nothing_counts_towards_a_programs_loads) {
  wf_array total = FLOATS(0, 0);
  for (int i = 1; i <= 40; i++) {
    wf_array x = FLOATS((float)i, 1), squared = wf_square(x);
    total = wf_add(total, wf_sub(squared, wf_stop_gradient(x)));
  }
  assert_values(total, 22140 - 820, 0);
}

TEST(temporaries_share_the_arena) {
  enum { SIDE = 256, BYTES = SIDE * SIDE * 4 };
  wf_array half = evaluated(wf_full(WF_SHAPE(SIDE, SIDE), 1.0 / SIDE, WF_FLOAT32)), peaks[2];
  int64_t used[2];
  for (int i = 0; i < 2; i++) {
    wf_scope scope = wf_scope_open();
    wf_array x = half;
    for (int layer = 0; layer < (i ? 40 : 4); layer++) x = wf_matmul(x, half);
    peaks[i] = wf_escape(wf_max(x));
    wf_scope_close(&scope);
    wf_memory_usage usage = {.size = sizeof usage};
    assert_ok(wf_reset_peak_memory(wf_default_stream().device));
    assert_true(wf_item(peaks[i]) == 1.0 / SIDE);
    assert_ok(wf_get_memory_usage(wf_default_stream().device, &usage));
    used[i] = usage.peak - usage.active;
  }
  assert_true(used[0] >= BYTES && used[1] <= used[0] + BYTES);
}

// The convolution packs 2.4 MB of weights, when 4 MB are free and another 4 are still in use.
TEST(a_workspace_borrows_a_gap_in_the_arena) {
  enum { SIDE = 1024, CHANNELS = 256, BYTES = SIDE * SIDE * 4 };
  wf_device device = wf_default_stream().device;
  if (device.kind != WF_CPU) skip();
  wf_array column = evaluated(wf_ones(WF_SHAPE(SIDE, 1), WF_FLOAT32)), row = wf_transpose(column);
  wf_array weights = evaluated(wf_ones(WF_SHAPE(CHANNELS, 3, 3, CHANNELS), WF_FLOAT32));
  wf_scope scope = wf_scope_open();
  wf_array kept = wf_matmul(column, row), spent = wf_matmul(column, wf_mul(row, 2));
  wf_array means = wf_mean(wf_reshape(spent, WF_SHAPE(1, 1, 1, CHANNELS, -1)), .axes = WF_AXES(4));
  wf_array y = wf_conv2d(means, weights, .padding = 1);
  wf_array least = wf_escape(wf_min(wf_mul(kept, wf_min(y))));
  wf_scope_close(&scope);
  assert_ok(wf_reset_peak_memory(device));
  assert_true(wf_item(least) == 2 * CHANNELS);
  wf_memory_usage usage = {.size = sizeof usage};
  assert_ok(wf_get_memory_usage(device, &usage));
  assert_in_range(usage.peak - usage.active, 2 * BYTES, 2 * BYTES + BYTES / 4);
}

static wf_array chain(const wf_array *inputs, void *length) {
  wf_array y = inputs[0];
  for (int i = 0; i < *(int *)length; i++) y = i % 2 ? wf_add(y, 1) : wf_neg(y);
  return y;
}

TEST(a_gradient_goes_through_a_million_ops) {
  int length = 1000000;
  wf_array x = wf_scalar(3, WF_FLOAT32), gradient;
  wf_array value = wf_value_and_grad(chain, &length, &x, 1, &gradient);
  assert_ok(WF_EVAL(value, gradient));
  assert_true(wf_item(value) == 3 && wf_item(gradient) == 1);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(maps_fuse_though_their_handles_are_held),
      cmocka_unit_test(fusion_can_be_turned_off),
      cmocka_unit_test(maps_fuse_through_views),
      cmocka_unit_test(maps_fuse_into_and_out_of_a_reduction),
      cmocka_unit_test(bias_and_relu_are_a_matmuls_epilogue),
      cmocka_unit_test(results_that_share_work_are_one_step),
      cmocka_unit_test(a_cheap_map_is_computed_by_each_reader_and_never_stored),
      cmocka_unit_test(a_silu_is_computed_again_by_each_reader),
      cmocka_unit_test(gradients_of_slices_that_do_not_meet_are_written_into_one_array),
      cmocka_unit_test(a_reshape_is_not_copied_on_its_way_into_a_concatenation),
      cmocka_unit_test(views_share_their_buffer),
      cmocka_unit_test(a_reshape_that_strides_cannot_express_copies),
      cmocka_unit_test(scalars_and_slice_starts_do_not_change_the_plan),
      cmocka_unit_test(an_input_with_no_other_holder_is_overwritten),
      cmocka_unit_test(an_input_that_a_view_or_a_lazy_node_can_see_is_not_overwritten),
      cmocka_unit_test(a_cache_that_grows_by_slice_updates_is_never_copied),
      cmocka_unit_test(one_plan_copies_only_the_border_of_a_large_update_wherever_it_lies),
      cmocka_unit_test(a_border_is_computed_from_views_around_a_reversed_update),
      cmocka_unit_test(one_plan_writes_a_row_at_any_position),
      cmocka_unit_test(one_plan_attends_to_any_filled_part_of_a_cache),
      cmocka_unit_test(plans_outlast_cached_memory),
      cmocka_unit_test(large_blocks_are_rounded_up_only_once_their_sizes_vary),
      cmocka_unit_test(a_large_block_is_the_smallest_in_the_cache_that_will_do),
      cmocka_unit_test(a_large_block_that_fits_the_limit_is_not_rounded_past_it),
      cmocka_unit_test(a_held_chain_that_is_never_asked_for_does_not_grow),
      cmocka_unit_test(a_held_chain_of_views_does_not_grow),
      cmocka_unit_test(every_link_of_a_long_chain_of_views_can_be_read),
      cmocka_unit_test(a_view_that_changes_nothing_counts_towards_a_programs_loads),
      cmocka_unit_test(temporaries_share_the_arena),
      cmocka_unit_test(a_workspace_borrows_a_gap_in_the_arena),
      cmocka_unit_test(a_gradient_goes_through_a_million_ops),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
