// Functions whose outputs cannot be counted before they run: tuples, and graphs that are rebuilt.
#include "unit/expect.h"

static void as_tuple(const wf_array *inputs, wf_array *outputs, void *calls) {
  ++*(int *)calls;
  outputs[0] = wf_tuple(WF_ARRAYS(wf_square(inputs[0]), wf_scalar(7, WF_INT32)));
}

static wf_array item(wf_array tuple, size_t index) {
  size_t count;
  const wf_array *items = wf_tuple_items(tuple, &count);
  assert_int_equal(count, 2);
  return items[index];
}

TEST(jvp_and_compiled_functions_pass_a_tuple_on) {
  int calls = 0;
  wf_array x = FLOATS(2, 3), seed = FLOATS(1, 10), output, tangent;
  assert_ok(wf_jvp(as_tuple, &calls, &x, 1, &seed, &output, 1, &tangent));
  assert_values(item(output, 0), 4, 9);
  assert_values(item(tangent, 0), 4, 60);
  assert_values(item(tangent, 1), 0);
  wf_array whole = INTS(2, 3);
  assert_ok(wf_jvp(as_tuple, &calls, &whole, 1, &whole, &output, 1, &tangent));
  assert_values(item(tangent, 0), 0, 0);

  wf_compiled *compiled = wf_compile(as_tuple, &calls);
  assert_ok(wf_compiled_call(compiled, &x, 1, &output, 1) ||
            wf_compiled_call(compiled, &seed, 1, &output, 1));
  assert_int_equal(calls, 3);
  assert_values(item(output, 0), 1, 100);
  assert_values(item(output, 1), 7);
  assert_ok(wf_compiled_add_signature(compiled, &x, 1, 1));
  assert_fails(wf_compiled_save(compiled, "never written", NULL), WF_UNSUPPORTED_ERROR,
               "tuple cannot be saved");
  wf_compiled_free(compiled);
}

TEST(all_else_refuses_a_tuple) {
  int calls = 0;
  wf_array x = FLOATS(2, 3), tuple = wf_tuple(&x, 1), output, gradient;
  assert_fails(wf_vjp(as_tuple, &calls, &x, 1, &x, &output, 1, &gradient), WF_TYPE_ERROR,
               "is a tuple");
  assert_fails(wf_vmap(as_tuple, &calls, &x, 1, &output, 1), WF_TYPE_ERROR, "is a tuple");
  assert_fails(WF_EVAL(wf_add(tuple, 1)), WF_VALUE_ERROR, "tuple");
  expect_failure(wf_tuple(&tuple, 1), WF_TYPE_ERROR, "item 0 is a tuple");
  expect_failure(wf_tuple(WF_ARRAYS(x, wf_reshape(x, WF_SHAPE(3)))), WF_VALUE_ERROR, "[reshape]");
  size_t count = 5;
  assert_true(!wf_tuple_items(x, &count) && count == 0);
  assert_true(wf_tuple_items(wf_tuple(NULL, 0), &count) && count == 0);
}

// Keeps its input, and its input's attention to two fixed keys, whose kernel has several results.
static void keep_graph(const wf_array *inputs, wf_array *outputs, void *context) {
  (void)outputs;
  wf_array *kept = context, keys = wf_zeros(WF_SHAPE(1, 2, 1), WF_FLOAT32);
  wf_array values = wf_reshape(inputs[0], WF_SHAPE(1, 2, 1));
  kept[0] = wf_retain(inputs[0]);
  kept[1] = wf_retain(wf_scaled_dot_product_attention(keys, keys, values));
}

TEST(a_kept_graph_is_rebuilt_on_other_inputs) {
  wf_array examples = wf_zeros(WF_SHAPE(5, 2), WF_FLOAT32), kept[2], results[2];
  assert_ok(wf_vmap(keep_graph, kept, &examples, 1, NULL, 0));
  wf_array x = FLOATS(2, 4), longer = FLOATS(1, 2, 3);
  assert_ok(wf_rebuild(kept, &x, 1, kept, results, 2));
  assert_values(results[0], 2, 4);
  assert_values(results[1], 3, 3);
  assert_fails(wf_rebuild(kept, &longer, 1, kept, results, 2), WF_VALUE_ERROR,
               "stand-in is float32 (2)");
  assert_true(wf_failed(results[1]));
  assert_fails(wf_rebuild(&x, &x, 1, kept, results, 2), WF_VALUE_ERROR, "no mapped input");
  wf_release(kept[0]);
  wf_release(kept[1]);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(jvp_and_compiled_functions_pass_a_tuple_on),
      cmocka_unit_test(all_else_refuses_a_tuple),
      cmocka_unit_test(a_kept_graph_is_rebuilt_on_other_inputs),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
