// Indexing: the examples of docs/indexing.md, repeated places, masks under vmap, and memory.
#include "unit/expect.h"

static wf_array counting(wf_ints shape) {
  int64_t size = 1;
  for (size_t i = 0; i < shape.count; i++) size *= shape.items[i];
  return wf_reshape(wf_arange(0, (double)size, 1, WF_FLOAT32), shape);
}

TEST(the_documented_subscripts_match_numpy) {
  wf_array a = counting(WF_SHAPE(3, 4)), rows = INTS(2, 0, 2), columns = INTS(1, 3, -1);
  assert_values(wf_index(a, WF_AT(1, -1)), 7);
  assert_values(wf_index(a, WF_AT(WF_ALL, WF_RANGE(1, 3))), 1, 2, 5, 6, 9, 10);
  assert_values(wf_index(a, WF_AT(WF_RANGE(WF_OPEN, WF_OPEN, -1), 0)), 8, 4, 0);
  expect_same(wf_index(a, WF_AT(WF_ELLIPSIS, WF_NEW_AXIS, 2)),
              ARRAY(WF_FLOAT32, WF_SHAPE(3, 1), 2, 6, 10));
  assert_values(wf_index(a, WF_AT(rows, columns)), 9, 3, 11);
  assert_values(wf_index(a, WF_AT(wf_greater(a, 8))), 9, 10, 11);
  assert_values(wf_index_update(a, WF_AT(wf_greater(a, 2)), 0), 0, 1, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0);
  assert_values(wf_index_update(a, WF_AT(rows, 0), 10, .op = WF_UPDATE_ADD), 10, 1, 2, 3, 4, 5, 6,
                7, 28, 9, 10, 11);
}

TEST(masks_mix_with_other_subscripts) {
  wf_array a = counting(WF_SHAPE(2, 2, 3));
  wf_array mask = ARRAY(WF_BOOL, WF_SHAPE(2, 3), 0, 1, 0, 1, 0, 1);
  expect_same(wf_index(a, WF_AT(WF_ALL, mask)),
              ARRAY(WF_FLOAT32, WF_SHAPE(2, 3), 1, 3, 5, 7, 9, 11));
  assert_values(wf_index_update(a, WF_AT(1, mask), FLOATS(-1, -2, -3)), 0, 1, 2, 3, 4, 5, 6, -1, 8,
                -2, 10, -3);
  expect_type(wf_index(a, WF_AT(wf_scalar(1, WF_BOOL))), WF_FLOAT32, "(1,2,2,3)");
  expect_type(wf_index(a, WF_AT(WF_ALL, wf_scalar(0, WF_BOOL))), WF_FLOAT32, "(2,0,2,3)");
}

TEST(bad_subscripts_name_their_cause) {
  wf_array a = counting(WF_SHAPE(3, 4));
  expect_failure(wf_index(a, WF_AT(0, 4)), WF_INDEX_ERROR, "4 is out of range for axis 1");
  expect_failure(wf_index(a, WF_AT(SIZE_MAX)), WF_INDEX_ERROR, "out of range for axis 0");
  expect_failure(wf_index(a, WF_AT(0, 0, 0)), WF_INDEX_ERROR, "does not have 3 axes");
  expect_failure(wf_index(a, WF_AT(WF_ELLIPSIS, WF_ELLIPSIS)), WF_INDEX_ERROR, "2 ellipses");
  expect_failure(wf_index(a, WF_AT(WF_RANGE(0, 2, 0))), WF_VALUE_ERROR, "step along axis 0 is 0");
  expect_failure(wf_index(a, WF_AT(FLOATS(1))), WF_TYPE_ERROR, "integer indices");
  expect_failure(wf_index(a, WF_AT(wf_ones(WF_SHAPE(4), WF_BOOL))), WF_INDEX_ERROR,
                 "mask of shape (4)");
  assert_true(wf_failed(wf_index_update(a, WF_AT((wf_array)NULL), 1)));
  assert_fails(WF_EVAL(wf_index(a, WF_AT(INTS(0), INTS(4)))), WF_INDEX_ERROR, "index 4 is out");
}

TEST(a_negative_label_is_refused_by_its_own_value) {
  assert_fails(WF_EVAL(wf_one_hot(INTS(3, -1), 10, WF_BOOL)), WF_INDEX_ERROR,
               "index -1 is out of range for an axis of length 10");
  assert_fails(WF_EVAL(wf_cross_entropy(counting(WF_SHAPE(2, 10)), INTS(3, -1))), WF_INDEX_ERROR,
               "index -1 is out of range for an axis of length 10");
}

TEST(too_few_values_for_a_mask_are_an_index_error) {
  wf_array a = FLOATS(1, 2, 3), none = wf_zeros(WF_SHAPE(0), WF_FLOAT32);
  assert_int_equal(WF_EVAL(wf_masked_scatter(a, wf_greater(a, 0), FLOATS(7, 8))), WF_INDEX_ERROR);
  assert_int_equal(WF_EVAL(wf_masked_scatter(a, wf_greater(a, 2), none)), WF_INDEX_ERROR);
  assert_values(wf_masked_scatter(a, wf_greater(a, 3), none), 1, 2, 3);
}

static wf_array weighted_update(const wf_array *x, void *op) {
  wf_array y = wf_index_update(x[0], WF_AT(INTS(1, 0, 1, 1)), x[1], .op = *(wf_update_op *)op);
  return wf_sum(wf_mul(y, FLOATS(6, 60, 600)));
}

TEST(the_last_assignment_wins_and_ties_share) {
  wf_array x[] = {FLOATS(1, 5, 3), FLOATS(5, 2, 5, 4)}, gradients[2];
  assert_values(
      wf_value_and_grad(weighted_update, &(wf_update_op){WF_UPDATE_ASSIGN}, x, 2, gradients), 2052);
  assert_values(gradients[0], 0, 0, 600);
  assert_values(gradients[1], 0, 6, 0, 60);
  wf_value_and_grad(weighted_update, &(wf_update_op){WF_UPDATE_MAX}, x, 2, gradients);
  assert_values(gradients[0], 0, 20, 600);
  assert_values(gradients[1], 20, 6, 20, 0);
}

static wf_array total_of_maxima(const wf_array *x, void *reverse) {
  return wf_sum(wf_cummax(x[0], .reverse = *(bool *)reverse));
}

TEST(a_running_maximum_credits_the_latest_of_equals) {
  wf_array x = FLOATS(2, 1, 2, 0, 1), gradient;
  wf_value_and_grad(total_of_maxima, &(bool){false}, &x, 1, &gradient);
  assert_values(gradient, 2, 0, 3, 0, 0);
  wf_value_and_grad(total_of_maxima, &(bool){true}, &x, 1, &gradient);
  assert_values(gradient, 1, 0, 2, 0, 2);
}

static void use_mask(const wf_array *x, wf_array *y, void *which) {
  wf_array mask = wf_greater(x[0], 1);
  switch (*(int *)which) {
  case 0: *y = wf_nonzero(x[0]); break;
  case 1: *y = wf_unique(x[0]); break;
  case 2: *y = wf_masked_select(x[0], mask); break;
  case 3: *y = wf_index(x[0], WF_AT(mask)); break;
  default: *y = wf_index_update(x[0], WF_AT(mask), -1);
  }
}

TEST(vmap_refuses_only_shapes_that_depend_on_data) {
  wf_array x = counting(WF_SHAPE(2, 2)), y;
  int which = 0;
  for (; which < 4; which++) {
    assert_fails(wf_vmap(use_mask, &which, &x, 1, &y, 1), WF_VALUE_ERROR,
                 "needs values to know the shape");
  }
  assert_ok(wf_vmap(use_mask, &which, &x, 1, &y, 1));
  assert_values(y, 0, 1, -1, -1);
}

TEST(a_dynamic_update_does_not_copy_its_destination) {
  for (size_t axis_count = 1; axis_count <= 2; axis_count++) {
    wf_array cache = wf_retain(evaluated(wf_zeros(WF_SHAPE(64, 8), WF_FLOAT16)));
    for (int step = 0; step < 4; step++) {
      wf_scope scope = wf_scope_open();
      wf_array row = wf_full(WF_SHAPE(1, 8), step + 1, WF_FLOAT16);
      wf_array position = axis_count == 1 ? INTS(step) : INTS(step, 0);
      wf_ints axes = {(const int64_t[]){0, 1}, axis_count};
      cache = wf_retain(wf_slice_update_dynamic(wf_autorelease(cache), row, position, axes));
      wf_scope_close(&scope);
      int64_t before = statistics().in_place;
      assert_ok(WF_EVAL(cache));
      // The first array is still held by the test's scope.
      if (step > 0) assert_int_equal(statistics().in_place - before, 1);
    }
    assert_values(wf_index(wf_autorelease(cache), WF_AT(WF_RANGE(0, 5), -1)), 1, 2, 3, 4, 0);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_documented_subscripts_match_numpy),
      cmocka_unit_test(masks_mix_with_other_subscripts),
      cmocka_unit_test(bad_subscripts_name_their_cause),
      cmocka_unit_test(a_negative_label_is_refused_by_its_own_value),
      cmocka_unit_test(too_few_values_for_a_mask_are_an_index_error),
      cmocka_unit_test(the_last_assignment_wins_and_ties_share),
      cmocka_unit_test(a_running_maximum_credits_the_latest_of_equals),
      cmocka_unit_test(vmap_refuses_only_shapes_that_depend_on_data),
      cmocka_unit_test(a_dynamic_update_does_not_copy_its_destination),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
