// Derivatives, vmap, compiled and saved functions, and graphs as text.
#include <pthread.h>

#include "support.h"
#include "unit/scratch.h"

typedef mlx_vector_array vector;

static int calls;

// From x and y to sum(x * x * y), x + y and a constant.
static int three_results(vector *outputs, vector inputs) {
  calls++;
  mlx_array x = item(inputs, 0), y = item(inputs, 1), product = RUN(mlx_square, x);
  OK(mlx_multiply(&product, product, y, cpu));
  return mlx_vector_array_set(outputs,
                              VECTOR(RUN(mlx_sum, product, false), RUN(mlx_add, x, y), SCALAR(7)));
}

static mlx_closure closure_of(int (*function)(vector *, vector)) {
  calls = 0;
  return KEEP(mlx_closure, mlx_closure_new_func(function));
}

#define X_AND_Y VECTOR(ROW(1, 2), ROW(3, 4))

static void expect_three_results(vector outputs) {
  assert_int_equal(mlx_vector_array_size(outputs), 3);
  HOLDS(item(outputs, 0), 19);
  HOLDS(item(outputs, 1), 4, 6);
  HOLDS(item(outputs, 2), 7);
}

MLX_TEST(vjp_and_jvp_take_any_number_of_outputs) {
  mlx_closure function = closure_of(three_results);
  vector *outputs = EMPTY(mlx_vector_array), *found = EMPTY(mlx_vector_array);
  OK(mlx_vjp(outputs, found, function, X_AND_Y, VECTOR(SCALAR(1), ROW(100, 200), SCALAR(1))));
  expect_three_results(*outputs);
  HOLDS(item(*found, 0), 106, 216);
  HOLDS(item(*found, 1), 101, 204);
  OK(mlx_jvp(outputs, found, function, X_AND_Y, VECTOR(ROW(1, 0), ROW(0, 10))));
  expect_three_results(*outputs);
  HOLDS(item(*found, 0), 46);
  HOLDS(item(*found, 1), 1, 10);
  HOLDS(item(*found, 2), 0);
  assert_int_equal(calls, 2);
  FAILS(mlx_vjp(outputs, found, function, X_AND_Y, VECTOR(SCALAR(1))), "gave 3 arrays, not 1");
  FAILS(mlx_jvp(outputs, found, function, X_AND_Y, VECTOR(ROW(1, 0))), "2 inputs have 1 tangents");
}

static int differentiate(vector *values, vector *gradients, mlx_closure function,
                         const int *positions, size_t count) {
  mlx_closure_value_and_grad both =
      GET(mlx_closure_value_and_grad, mlx_value_and_grad, function, positions, count);
  return mlx_closure_value_and_grad_apply(values, gradients, both, X_AND_Y);
}

MLX_TEST(value_and_grad_gives_all_outputs_and_calls_back_each_time) {
  mlx_closure function = closure_of(three_results);
  mlx_closure_value_and_grad both =
      GET(mlx_closure_value_and_grad, mlx_value_and_grad, function, LIST(-1));
  vector *values = EMPTY(mlx_vector_array), *gradients = EMPTY(mlx_vector_array);
  for (int i = 1; i <= 2; i++) {
    OK(mlx_closure_value_and_grad_apply(values, gradients, both, X_AND_Y));
    assert_true(calls == i && mlx_vector_array_size(*gradients) == 1);
    expect_three_results(*values);
    HOLDS(item(*gradients, 0), 1, 4);
  }
  OK(differentiate(values, gradients, GET(mlx_closure, mlx_checkpoint, function), LIST(1, 0)));
  HOLDS(item(*gradients, 0), 6, 16);
  HOLDS(item(*gradients, 1), 1, 4);
  FAILS(differentiate(values, gradients, function, LIST(2)), "[grad] there is no argument 2");
  FAILS(differentiate(values, gradients, function, LIST(1, -1)), "listed twice");
}

// x times the value that x has.
static int peeks(vector *outputs, vector inputs) {
  float value;
  return mlx_array_item_float32(&value, RUN(mlx_abs, item(inputs, 0))) ||
         mlx_vector_array_set_value(outputs, RUN(mlx_multiply, item(inputs, 0), SCALAR(value)));
}

MLX_TEST(a_function_may_evaluate_inside_vjp_but_not_inside_compile) {
  vector x = VECTOR(SCALAR(3)), *outputs = EMPTY(mlx_vector_array),
         *gradients = EMPTY(mlx_vector_array);
  OK(mlx_vjp(outputs, gradients, closure_of(peeks), x, VECTOR(SCALAR(1))));
  HOLDS(item(*gradients, 0), 3);
  mlx_closure compiled = GET(mlx_closure, mlx_compile, closure_of(peeks), false);
  assert_int_equal(mlx_closure_apply(outputs, compiled, x), 1);
  reports--;  // the item's own failure came first
  REPORTED("non-zero value");
}

MLX_TEST(vmap_traces_once_and_replaces_with_any_examples) {
  vector *stand_ins = EMPTY(mlx_vector_array), *traced = EMPTY(mlx_vector_array);
  mlx_array y = ROW(1, 10);
  OK(mlx_detail_vmap_trace(stand_ins, traced, closure_of(three_results), VECTOR(counting(2, 5), y),
                           LIST(1, -1)));
  assert_true(mlx_vector_array_size(*stand_ins) == 1 && mlx_array_size(item(*traced, 1)) == 2);
  vector mapped = GET(mlx_vector_array, mlx_detail_vmap_replace, VECTOR(counting(2, 3), y),
                      *stand_ins, *traced, LIST(1, -1), LIST(0, 1, -1));
  HOLDS(item(mapped, 0), 90, 161, 254);
  HOLDS(item(mapped, 1), 1, 2, 3, 13, 14, 15);
  HOLDS(item(mapped, 2), 7);
  assert_int_equal(calls, 1);
  FAILS(mlx_detail_vmap_replace(&mapped, VECTOR(counting(3, 3), y), *stand_ins, *traced,
                                LIST(1, -1), LIST(0, 0, 0)),
        "its stand-in is float32 (2)");
  FAILS(mlx_detail_vmap_replace(&mapped, VECTOR(counting(2, 3), y), *stand_ins, *traced,
                                LIST(1, -1), LIST(0)),
        "3 outputs have 1 axes");
}

// The sum over the rows of x of three_results' first.
static int over_rows(vector *outputs, vector inputs) {
  vector *stand_ins = EMPTY(mlx_vector_array), *traced = EMPTY(mlx_vector_array);
  OK(mlx_detail_vmap_trace(stand_ins, traced, closure_of(three_results), inputs, LIST(0, -1)));
  OK(mlx_detail_vmap_replace(traced, inputs, *stand_ins, *traced, LIST(0, -1), LIST(0, 0, 0)));
  return mlx_vector_array_set_value(outputs, RUN(mlx_sum, item(*traced, 0), false));
}

MLX_TEST(vmap_works_inside_other_transforms) {
  vector inputs = VECTOR(counting(2, 2), ROW(1, 10)), *outputs = EMPTY(mlx_vector_array),
         *gradients = EMPTY(mlx_vector_array);
  OK(mlx_vjp(outputs, gradients, closure_of(over_rows), inputs, VECTOR(SCALAR(1))));
  HOLDS(item(*gradients, 0), 0, 20, 4, 60);
  HOLDS(item(*gradients, 1), 4, 10);
  OK(mlx_closure_apply(outputs, GET(mlx_closure, mlx_compile, closure_of(over_rows), false),
                       inputs));
  HOLDS(item(*outputs, 0), 104);
}

// How many times an apply calls back.
static int traces(mlx_closure compiled) {
  int before = calls;
  expect_three_results(GET(mlx_vector_array, mlx_closure_apply, compiled, X_AND_Y));
  return calls - before;
}

MLX_TEST(compile_traces_once_for_each_shape_unless_it_is_disabled) {
  mlx_closure compiled = GET(mlx_closure, mlx_compile, closure_of(three_results), false);
  assert_true(traces(compiled) == 1 && traces(compiled) == 0);
  HOLDS(item(GET(mlx_vector_array, mlx_closure_apply, compiled, VECTOR(ROW(2), ROW(5))), 0), 20);
  assert_true(calls == 2 && traces(compiled) == 0);
  assert_true(mlx_disable_compile() == 0 && traces(compiled) == 1);
  assert_true(mlx_enable_compile() == 0 && traces(compiled) == 0);
  assert_true(mlx_set_compile_mode(MLX_COMPILE_MODE_DISABLED) == 0 && traces(compiled) == 1);
  assert_true(mlx_set_compile_mode(MLX_COMPILE_MODE_NO_FUSE) == 0 && traces(compiled) == 0);
}

// As in mlx-rs, each call has a closure of its own.
static int traces_under(uintptr_t id, uint64_t constant) {
  mlx_closure closure = mlx_closure_new_func(three_results);
  OK(mlx_detail_compile(&closure, closure, id, false, &constant, 1));
  int count = traces(closure);
  mlx_closure_free(closure);
  return count;
}

static void *trace_elsewhere(void *count) {
  *(int *)count = traces_under(1, 0);
  return NULL;
}

MLX_TEST(a_thread_keeps_traces_by_id_and_constants) {
  assert_int_equal(traces_under(1, 0), 1);
  assert_int_equal(traces_under(1, 0), 0);
  assert_int_equal(traces_under(1, 5), 1);
  assert_int_equal(traces_under(2, 0), 1);
  pthread_t thread;
  int elsewhere = 0;
  pthread_create(&thread, NULL, trace_elsewhere, &elsewhere);
  pthread_join(thread, NULL);
  assert_true(elsewhere == 1 && traces_under(1, 0) == 0);
}

// A row of x's, times the weights (2,2), plus the argument called "bias".
static int layer(vector *outputs, vector inputs, mlx_map_string_to_array named) {
  mlx_array *y = EMPTY(mlx_array),
            bias = GET(mlx_array, mlx_map_string_to_array_get, named, "bias");
  mlx_array weights = mlx_array_new_data((float[]){0, 1, 2, 3}, LIST(2, 2), MLX_FLOAT32);
  int status = mlx_matmul(y, item(inputs, 0), weights, cpu) || mlx_add(y, *y, bias, cpu) ||
               mlx_vector_array_set_value(outputs, *y);
  return mlx_array_free(weights) || status;
}

static mlx_map_string_to_array keyword(const char *name, float value) {
  mlx_map_string_to_array map = KEEP(mlx_map_string_to_array, mlx_map_string_to_array_new());
  OK(mlx_map_string_to_array_insert(map, name, SCALAR(value)));
  return map;
}

MLX_TEST(functions_are_saved_with_each_signature) {
  const char *path = "function.mlxfn";
  OK(mlx_export_function(path, closure_of(three_results), X_AND_Y, false));
  mlx_imported_function loaded = mlx_imported_function_new(path);
  expect_three_results(GET(mlx_vector_array, mlx_imported_function_apply, loaded, X_AND_Y));
  vector shorter = VECTOR(ROW(2), ROW(5));
  FAILS(mlx_imported_function_apply(EMPTY(mlx_vector_array), loaded, shorter), "no signature");
  OK(mlx_imported_function_free(loaded));

  mlx_function_exporter exporter =
      mlx_function_exporter_new(path, closure_of(three_results), false);
  OK(mlx_function_exporter_apply(exporter, X_AND_Y) ||
     mlx_function_exporter_apply_kwargs(exporter, shorter, keyword("unused", 0)));
  OK(mlx_function_exporter_free(exporter));
  loaded = mlx_imported_function_new(path);
  expect_three_results(GET(mlx_vector_array, mlx_imported_function_apply, loaded, X_AND_Y));
  HOLDS(item(GET(mlx_vector_array, mlx_imported_function_apply_kwargs, loaded, shorter,
                 keyword("unused", 1)),
             0),
        20);
  OK(mlx_imported_function_free(loaded));
  assert_null(mlx_imported_function_new("absent").ctx);
  REPORTED("absent");
}

MLX_TEST(a_shapeless_function_is_saved_with_its_keywords) {
  const char *path = "layer.mlxfn";
  mlx_closure_kwargs closure = mlx_closure_kwargs_new_func(layer);
  OK(mlx_export_function_kwargs(path, closure, VECTOR(counting(3, 2)), keyword("bias", 0), true));
  OK(mlx_closure_kwargs_free(closure));
  mlx_imported_function loaded = mlx_imported_function_new(path);
  vector x = VECTOR(counting(4, 2)), *y = EMPTY(mlx_vector_array);
  OK(mlx_imported_function_apply_kwargs(y, loaded, x, keyword("bias", 100)));
  HOLDS(item(*y, 0), 102, 103, 106, 111, 110, 119, 114, 127);
  FAILS(mlx_imported_function_apply_kwargs(y, loaded, x, keyword("other", 1)), "no signature");
  OK(mlx_imported_function_free(loaded));
}

static void expect_graph(int (*write)(FILE *, mlx_node_namer, vector), mlx_node_namer namer,
                         mlx_array output, const char *expected) {
  char text[1000] = "";
  FILE *file = fmemopen(text, sizeof text, "w");
  OK(write(file, namer, VECTOR(output)));
  fclose(file);
  if (!strstr(text, expected)) fail_msg("%s", text);
}

MLX_TEST(graphs_are_written_with_their_names) {
  mlx_array x = ROW(1, 2), y = RUN(mlx_exp, x);
  mlx_node_namer namer = mlx_node_namer_new();
  const char *name;
  OK(mlx_node_namer_set_name(namer, x, "input") || mlx_node_namer_get_name(&name, namer, y));
  assert_string_equal(name, "B");
  expect_graph(mlx_print_graph, namer, y, "\"input\"\nn1 = exp(n0): float32 (2) \"B\" output\n");
  expect_graph(mlx_export_to_dot, namer, y, "digraph {\n  n0 [label=\"input");
  OK(mlx_node_namer_free(namer));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(vjp_and_jvp_take_any_number_of_outputs),
      cmocka_unit_test(value_and_grad_gives_all_outputs_and_calls_back_each_time),
      cmocka_unit_test(a_function_may_evaluate_inside_vjp_but_not_inside_compile),
      cmocka_unit_test(vmap_traces_once_and_replaces_with_any_examples),
      cmocka_unit_test(vmap_works_inside_other_transforms),
      cmocka_unit_test(compile_traces_once_for_each_shape_unless_it_is_disabled),
      cmocka_unit_test(a_thread_keeps_traces_by_id_and_constants),
      cmocka_unit_test(functions_are_saved_with_each_signature),
      cmocka_unit_test(a_shapeless_function_is_saved_with_its_keywords),
      cmocka_unit_test(graphs_are_written_with_their_names),
  };
  return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
