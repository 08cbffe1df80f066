// Closures of each kind, called directly and as the rules of a custom function.
#include "support.h"

typedef mlx_vector_array vector;

// Each function has a twin that counts its calls in a payload.
#define FUNCTION(name, parameters, ...)                                    \
  static int name(WITHOUT_PARENTHESES parameters);                         \
  static int name##_counted(WITHOUT_PARENTHESES parameters, void *calls) { \
    count_call(calls);                                                     \
    return name(__VA_ARGS__);                                              \
  }                                                                        \
  static int name(WITHOUT_PARENTHESES parameters)
#define WITHOUT_PARENTHESES(...) __VA_ARGS__

FUNCTION(squared, (vector * outputs, vector inputs), outputs, inputs) {
  assert_null(outputs->ctx);
  return mlx_vector_array_set_value(outputs, RUN(mlx_square, item(inputs, 0)));
}

FUNCTION(shifted, (vector * outputs, vector inputs, mlx_map_string_to_array named), outputs, inputs,
         named) {
  mlx_array shift = GET(mlx_array, mlx_map_string_to_array_get, named, "shift");
  return mlx_vector_array_set_value(outputs, RUN(mlx_add, item(inputs, 0), shift));
}

FUNCTION(both, (vector * values, vector *gradients, vector inputs), values, gradients, inputs) {
  return squared(values, inputs) || mlx_vector_array_set(gradients, inputs);
}

// The rules are wrong on purpose, so that their results can be told from the function's own.
FUNCTION(vjp_rule, (vector * gradients, vector inputs, vector cotangents, vector outputs),
         gradients, inputs, cotangents, outputs) {
  mlx_array product = RUN(mlx_multiply, item(inputs, 0), item(cotangents, 0));
  return mlx_vector_array_set_value(gradients, RUN(mlx_subtract, product, item(outputs, 0)));
}

FUNCTION(jvp_rule,
         (vector * pushed, vector inputs, vector tangents, const int *positions, size_t count),
         pushed, inputs, tangents, positions, count) {
  assert_true(count == 1 && positions[0] == 0);
  return mlx_vector_array_set_value(pushed, RUN(mlx_subtract, item(inputs, 0), item(tangents, 0)));
}

FUNCTION(vmap_rule,
         (vector * outputs, mlx_vector_int *out_axes, vector inputs, const int *axes, size_t count),
         outputs, out_axes, inputs, axes, count) {
  assert_true(count == 1 && axes[0] == 0);
  return mlx_vector_array_set_value(outputs, RUN(mlx_transpose, item(inputs, 0))) ||
         mlx_vector_int_set_value(out_axes, 1);
}

static void add_hundred(void *counter) { *(int *)counter += 100; }

// Runs the statements that follow for a closure `made` of each form.
#define FOR_BOTH_FORMS(type, function, ...)                                            \
  do {                                                                                 \
    int calls = 0;                                                                     \
    type forms[] = {type##_new_func(function),                                         \
                    type##_new_func_payload(function##_counted, &calls, add_hundred)}; \
    for (int form = 0; form < 2; form++) {                                             \
      type made = type##_new();                                                        \
      assert_null(made.ctx);                                                           \
      OK(type##_set(&made, forms[form]) || type##_free(forms[form]));                  \
      __VA_ARGS__;                                                                     \
      assert_int_equal(calls, form);                                                   \
      OK(type##_free(made));                                                           \
    }                                                                                  \
    assert_int_equal(calls, 101);                                                      \
  } while (0)

MLX_TEST(each_kind_calls_its_function_and_frees_its_payload_once) {
  vector x = VECTOR(ROW(2, 3)), y = VECTOR(ROW(10, 20)), *first = EMPTY(mlx_vector_array),
         *second = EMPTY(mlx_vector_array);
  mlx_map_string_to_array named = KEEP(mlx_map_string_to_array, mlx_map_string_to_array_new());
  OK(mlx_map_string_to_array_insert(named, "shift", SCALAR(5)));
  FOR_BOTH_FORMS(mlx_closure, squared, {
    OK(mlx_closure_apply(first, made, x));
    HOLDS(item(*first, 0), 4, 9);
  });
  FOR_BOTH_FORMS(mlx_closure_kwargs, shifted, {
    OK(mlx_closure_kwargs_apply(first, made, x, named));
    HOLDS(item(*first, 0), 7, 8);
  });
  FOR_BOTH_FORMS(mlx_closure_value_and_grad, both, {
    OK(mlx_closure_value_and_grad_apply(first, second, made, x));
    HOLDS(item(*first, 0), 4, 9);
    HOLDS(item(*second, 0), 2, 3);
  });
  FOR_BOTH_FORMS(mlx_closure_custom, vjp_rule, {
    OK(mlx_closure_custom_apply(first, made, x, y, x));
    HOLDS(item(*first, 0), 18, 57);
  });
  FOR_BOTH_FORMS(mlx_closure_custom_jvp, jvp_rule, {
    OK(mlx_closure_custom_jvp_apply(first, made, x, y, LIST(0)));
    HOLDS(item(*first, 0), -8, -17);
  });
  FOR_BOTH_FORMS(mlx_closure_custom_vmap, vmap_rule, {
    mlx_vector_int axes = mlx_vector_int_new();
    int axis = 0;
    OK(mlx_closure_custom_vmap_apply(first, &axes, made, VECTOR(counting(2, 2)), LIST(0)));
    OK(mlx_vector_int_get(&axis, axes, 0) || mlx_vector_int_free(axes));
    assert_int_equal(axis, 1);
    HOLDS(item(*first, 0), 0, 2, 1, 3);
  });
}

static int negated(mlx_array *output, mlx_array input) { return mlx_negative(output, input, cpu); }

MLX_TEST(a_unary_closure_takes_one_input_which_its_result_may_replace) {
  mlx_closure closure = KEEP(mlx_closure, mlx_closure_new_unary(negated));
  vector x = VECTOR(ROW(1, 2));
  OK(mlx_closure_apply(&x, closure, x));
  HOLDS(item(x, 0), -1, -2);
  FAILS(mlx_closure_apply(&x, closure, VECTOR(ROW(1), ROW(2))), "cannot take 2 inputs");
}

static int give_status(vector *outputs, vector inputs, void *status) {
  if (*(int *)status) mlx_vector_array_set(outputs, inputs);
  return *(int *)status;
}

MLX_TEST(a_failing_callback_gives_status_1) {
  int status = 7;
  mlx_closure closure = KEEP(mlx_closure, mlx_closure_new_func_payload(give_status, &status, NULL));
  vector x = VECTOR(SCALAR(1)), *first = EMPTY(mlx_vector_array), *second = EMPTY(mlx_vector_array);
  FAILS(mlx_closure_apply(first, closure, x), "non-zero value 7");
  FAILS(mlx_vjp(first, second, closure, x, x), "non-zero value 7");
  FAILS(mlx_jvp(first, second, closure, x, x), "non-zero value 7");
  FAILS(mlx_detail_vmap_trace(first, second, closure, VECTOR(ROW(1, 2)), LIST(0)),
        "non-zero value 7");
  FAILS(mlx_closure_apply(first, GET(mlx_closure, mlx_compile, closure, false), x),
        "non-zero value 7");
  mlx_closure_value_and_grad gradient =
      GET(mlx_closure_value_and_grad, mlx_value_and_grad, closure, LIST(0));
  FAILS(mlx_closure_value_and_grad_apply(first, second, gradient, x), "non-zero value 7");
  status = 0;
  FAILS(mlx_closure_apply(first, closure, x), "did not set its result");
  assert_true(!first->ctx && !second->ctx);
}

// Squares its input, and empties the vector that its caller passed.
static int spoil(vector *outputs, vector inputs, void *passed) {
  return squared(outputs, inputs) || mlx_vector_array_set_data(passed, NULL, 0);
}

// A vector of one number, which nothing else holds.
static vector refill(vector *passed) {
  mlx_array x = mlx_array_new_float(3);
  OK(mlx_vector_array_set_value(passed, x) || mlx_array_free(x));
  return *passed;
}

MLX_TEST(a_callback_may_assign_to_the_vector_of_its_arguments) {
  vector *x = EMPTY(mlx_vector_array), *outputs = EMPTY(mlx_vector_array),
         *found = EMPTY(mlx_vector_array);
  mlx_closure closure = KEEP(mlx_closure, mlx_closure_new_func_payload(spoil, x, NULL));
  OK(mlx_vjp(outputs, found, closure, refill(x), refill(x)));
  HOLDS(item(*found, 0), 18);
  OK(mlx_jvp(outputs, found, closure, refill(x), refill(x)));
  HOLDS(item(*found, 0), 18);
  OK(mlx_closure_value_and_grad_apply(
      outputs, found, GET(mlx_closure_value_and_grad, mlx_value_and_grad, closure, LIST(0)),
      refill(x)));
  HOLDS(item(*found, 0), 6);
  OK(mlx_closure_apply(outputs, GET(mlx_closure, mlx_compile, closure, false), refill(x)));
  HOLDS(item(*outputs, 0), 9);
}

MLX_TEST(a_payload_lives_until_the_last_derived_closure_is_freed) {
  int calls = 0;
  mlx_closure closure = mlx_closure_new_func_payload(squared_counted, &calls, add_hundred);
  mlx_closure_value_and_grad gradient = mlx_closure_value_and_grad_new();
  OK(mlx_compile(&closure, closure, false) || mlx_checkpoint(&closure, closure));
  OK(mlx_value_and_grad(&gradient, closure, LIST(0)) || mlx_closure_free(closure));
  vector *gradients = EMPTY(mlx_vector_array);
  OK(mlx_closure_value_and_grad_apply(EMPTY(mlx_vector_array), gradients, gradient,
                                      VECTOR(SCALAR(3))));
  assert_int_equal(calls, 1);
  OK(mlx_closure_value_and_grad_free(gradient));
  assert_int_equal(calls, 101);
  HOLDS(item(*gradients, 0), 6);
}

static mlx_array map_rows(mlx_closure closure, mlx_array rows) {
  vector inputs = VECTOR(rows), *stand_ins = EMPTY(mlx_vector_array),
         *outputs = EMPTY(mlx_vector_array);
  OK(mlx_detail_vmap_trace(stand_ins, outputs, closure, inputs, LIST(0)));
  return item(GET(mlx_vector_array, mlx_detail_vmap_replace, inputs, *stand_ins, *outputs, LIST(0),
                  LIST(0)),
              0);
}

MLX_TEST(a_custom_function_uses_the_rules_that_it_has) {
  mlx_closure plain = KEEP(mlx_closure, mlx_closure_new_func(squared));
  mlx_closure_custom backward = mlx_closure_custom_new_func(vjp_rule);
  mlx_closure_custom_jvp forward = mlx_closure_custom_jvp_new_func(jvp_rule);
  mlx_closure_custom_vmap mapping = mlx_closure_custom_vmap_new_func(vmap_rule);
  mlx_closure one = GET(mlx_closure, mlx_custom_vjp, plain, backward);
  mlx_closure two =
      GET(mlx_closure, mlx_custom_function, plain, mlx_closure_custom_new(), forward, mapping);
  OK(mlx_closure_custom_free(backward) || mlx_closure_custom_jvp_free(forward) ||
     mlx_closure_custom_vmap_free(mapping));

  vector x = VECTOR(ROW(2, 3)), seed = VECTOR(ROW(10, 20)), *outputs = EMPTY(mlx_vector_array),
         *found = EMPTY(mlx_vector_array);
  OK(mlx_vjp(outputs, found, one, x, seed));
  HOLDS(item(*outputs, 0), 4, 9);
  HOLDS(item(*found, 0), 16, 51);
  OK(mlx_vjp(outputs, found, two, x, seed));
  HOLDS(item(*found, 0), 40, 120);
  OK(mlx_jvp(outputs, found, two, x, seed));
  HOLDS(item(*found, 0), -8, -17);
  HOLDS(map_rows(one, counting(2, 3)), 0, 1, 4, 9, 16, 25);
  HOLDS(map_rows(two, counting(2, 3)), 0, 1, 2, 3, 4, 5);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(each_kind_calls_its_function_and_frees_its_payload_once),
      cmocka_unit_test(a_unary_closure_takes_one_input_which_its_result_may_replace),
      cmocka_unit_test(a_failing_callback_gives_status_1),
      cmocka_unit_test(a_callback_may_assign_to_the_vector_of_its_arguments),
      cmocka_unit_test(a_payload_lives_until_the_last_derived_closure_is_freed),
      cmocka_unit_test(a_custom_function_uses_the_rules_that_it_has),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
