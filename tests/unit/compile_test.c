// Compiled functions in one process and through a file, and pictures of graphs.
#include <pthread.h>
#include <stdatomic.h>

#include "core/node.h"
#include "runtime/devices.h"
#include "unit/scratch.h"

static atomic_int traces;

// Defines a function of x[] whose one output is the expression. `context` may point to an array.
#define FUNCTION(name, ...)                                         \
  static void name(const wf_array *x, wf_array *y, void *context) { \
    (void)x, (void)context;                                         \
    traces++;                                                       \
    y[0] = __VA_ARGS__;                                             \
  }
#define CAPTURED (*(wf_array *)context)

static wf_array ramp(wf_ints shape) {
  int64_t size = 1;
  for (size_t i = 0; i < shape.count; i++) size *= shape.items[i];
  return evaluated(wf_reshape(wf_sin(wf_arange(1, (double)size + 1, 1, WF_FLOAT32)), shape));
}

static wf_array call_with(wf_compiled *compiled, const wf_array *inputs, size_t count) {
  wf_array y;
  wf_compiled_call(compiled, inputs, count, &y, 1);
  return y;
}
#define CALL(compiled, ...) call_with(compiled, WF_ARRAYS(__VA_ARGS__))

static wf_array plainly(wf_function function, void *context, const wf_array *inputs, size_t count) {
  (void)count;
  wf_array y;
  function(inputs, &y, context);
  return y;
}

FUNCTION(through, CALL(context, x[0]))
static wf_array total_through(const wf_array *x, void *compiled) {
  return wf_sum(CALL(compiled, x[0]));
}

static wf_array gradient_of(wf_compiled *compiled, wf_array x) {
  wf_array gradient;
  wf_value_and_grad(total_through, compiled, &x, 1, &gradient);
  return gradient;
}

static wf_compiled *reloaded(wf_compiled *compiled) {
  assert_ok(wf_compiled_save(compiled, "function", NULL));
  wf_compiled_free(compiled);
  compiled = wf_compiled_load("function");
  assert_ok(!compiled);
  return compiled;
}

static wf_compiled *saved(wf_function function, void *context, bool shapeless,
                          const wf_array *examples, size_t count) {
  wf_compiled *compiled = wf_compile(function, context);
  assert_ok(wf_compiled_add_signature(compiled, examples, count, 1, .shapeless = shapeless));
  return reloaded(compiled);
}

static const char *signature_text(wf_compiled *compiled, size_t index) {
  wf_signature signature = {.size = sizeof signature};
  assert_ok(wf_compiled_get_signature(compiled, index, &signature));
  return signature.text;
}

FUNCTION(cube, wf_mul(wf_mul(x[0], x[0]), x[0]))
FUNCTION(layer, wf_mean(wf_tanh(wf_mul(wf_matmul(x[0], CAPTURED), 1.0 / 3)), .axes = WF_AXES(0)))
FUNCTION(scaled, wf_mul(x[0], CAPTURED))

TEST(a_function_is_traced_once_for_each_signature_and_keeps_its_bits) {
  wf_array weight = ramp(WF_SHAPE(3, 4));
  wf_compiled *compiled = wf_compile(layer, &weight);
  const wf_array inputs[] = {ramp(WF_SHAPE(5, 3)), ramp(WF_SHAPE(2, 3)),
                             wf_astype(ramp(WF_SHAPE(5, 3)), WF_FLOAT16)};
  for (int i = 0; i < 6; i++) {
    wf_array x = wf_mul(inputs[i % 3], i), expected = plainly(layer, &weight, &x, 1);
    traces = 0;
    expect_same(CALL(compiled, x), expected);
    assert_int_equal(traces, i < 3);
  }
  wf_compiled_free(compiled);
}

TEST(the_least_recently_used_signature_leaves_a_full_cache) {
  wf_compiled *compiled = wf_compile(cube, NULL, .capacity = 2);
  const int lengths[] = {1, 2, 1, 3, 1, 2}, expected[] = {1, 2, 2, 3, 3, 4};
  traces = 0;
  for (int i = 0; i < 6; i++) {
    assert_ok(wf_check(CALL(compiled, wf_ones(WF_SHAPE(lengths[i]), WF_FLOAT32))));
    assert_int_equal(traces, expected[i]);
  }
  wf_compiled_free(compiled);
}

TEST(captured_arrays_are_constants_until_the_cache_is_cleared) {
  wf_array weight = FLOATS(2);
  wf_compiled *compiled = wf_compile(scaled, &weight);
  assert_values(CALL(compiled, FLOATS(5)), 10);
  weight = FLOATS(3);
  assert_values(CALL(compiled, FLOATS(5)), 10);
  wf_compiled_clear(compiled);
  assert_values(CALL(compiled, FLOATS(5)), 15);
  wf_compiled_free(compiled);
}

typedef struct model {
  wf_array weight;
  wf_compiled *compiled;
  wf_status added;
} model;

static wf_array loss_of_weight(const wf_array *weight, void *context) {
  model *m = context;
  m->weight = weight[0];
  m->added = wf_compiled_add_signature(m->compiled, WF_ARRAYS(FLOATS(5)), 1);
  return wf_sum(CALL(m->compiled, FLOATS(5)));
}

TEST(a_captured_array_that_is_being_traced_is_never_stale) {
  model m = {.weight = FLOATS(2)};
  m.compiled = wf_compile(scaled, &m.weight);
  assert_values(CALL(m.compiled, FLOATS(5)), 10);
  wf_array gradient;
  assert_values(wf_value_and_grad(loss_of_weight, &m, WF_ARRAYS(FLOATS(3)), &gradient), 15);
  assert_values(gradient, 5);
  assert_fails(m.added, WF_VALUE_ERROR, "captures an array that a transform is tracing");
  wf_compiled_free(m.compiled);
}

FUNCTION(peeks, wf_add(x[0], wf_sum(x[0])), y[0] = WF_EVAL(y[0]) ? wf_last_error_array() : y[0])
FUNCTION(peeks_at_constants, wf_add(x[0], evaluated(wf_arange(0, 2, 1, WF_FLOAT32))))
FUNCTION(nothing, NULL)

static void count_release(void *count) { ++*(int *)count; }

TEST(bad_calls_are_errors) {
  wf_compiled *compiled = wf_compile(peeks, NULL);
  expect_failure(CALL(compiled, FLOATS(1)), WF_VALUE_ERROR, "depends on an input of compile");
  expect_failure(CALL(compiled, wf_reshape(FLOATS(1), WF_SHAPE(2))), WF_VALUE_ERROR, "[reshape]");
  assert_fails(wf_compiled_call(compiled, NULL, 0, NULL, 1), WF_VALUE_ERROR, "NULL");
  assert_fails(wf_compiled_save(compiled, "function", NULL), WF_VALUE_ERROR, "nothing to save");
  wf_compiled_free(compiled);
  expect_failure(CALL(compiled = wf_compile(nothing, NULL), FLOATS(1)), WF_VALUE_ERROR, "not set");
  wf_compiled_free(compiled);
  assert_values(CALL(compiled = wf_compile(peeks_at_constants, NULL), FLOATS(1, 1)), 1, 2);
  wf_compiled_free(compiled);
  expect_failure(CALL(NULL, FLOATS(1)), WF_VALUE_ERROR, "NULL");
  int releases = 0;
  assert_null(wf_compile(NULL, &releases, .release = count_release));
  wf_compiled_free(wf_compile(cube, &releases, .release = count_release));
  assert_int_equal(releases, 2);
}

static void noisy(const wf_array *x, wf_array *y, void *context) {
  (void)context;
  wf_array first = wf_random_normal(wf_shape(x[0]));
  wf_random_normal(WF_SHAPE(1));
  y[0] = wf_sub(wf_add(x[0], wf_random_normal(wf_shape(x[0]))), first);
}

TEST(implicit_keys_are_drawn_as_the_function_would_draw_them) {
  wf_array x = FLOATS(1, 2, 3);
  wf_random_seed(7);
  const wf_array expected[] = {plainly(noisy, NULL, &x, 1), plainly(noisy, NULL, &x, 1)};
  wf_compiled *forms[] = {wf_compile(noisy, NULL), saved(noisy, NULL, false, &x, 1)};
  for (int form = 0; form < 2; form++) {
    wf_random_seed(7);
    for (int i = 0; i < 2; i++) expect_same(CALL(forms[form], x), expected[i]);
    wf_compiled_free(forms[form]);
  }
}

static void derivatives(const wf_array *x, wf_array *y, void *inner) {
  wf_array value, tangent, one = wf_ones_like(x[0]), mapped;
  wf_jvp(through, inner, x, 1, &one, &value, 1, &tangent);
  wf_vmap(through, inner, WF_ARRAYS(wf_stack(WF_ARRAYS(x[0], one), 0)), &mapped, 1);
  wf_checkpoint(through, inner, x, 1, &value, 1);
  y[0] = wf_concatenate(WF_ARRAYS(gradient_of(inner, x[0]), tangent, wf_flatten(mapped), value), 0);
}

TEST(compiled_and_loaded_functions_nest_with_every_transform) {
  wf_array x = FLOATS(2, 3);
  wf_compiled *inner[] = {wf_compile(cube, NULL), saved(cube, NULL, false, &x, 1),
                          saved(cube, NULL, true, WF_ARRAYS(FLOATS(1, 2, 3, 4)))};
  for (int i = 0; i < 3; i++) {
    assert_values(plainly(derivatives, inner[i], &x, 1), 12, 27, 12, 27, 8, 27, 1, 1, 8, 27);
    wf_compiled *outer[] = {wf_compile(derivatives, inner[i]),
                            saved(derivatives, inner[i], false, &x, 1)};
    for (int j = 0; j < 2; j++) {
      assert_values(CALL(outer[j], x), 12, 27, 12, 27, 8, 27, 1, 1, 8, 27);
      assert_values(gradient_of(outer[j], x), 48, 90);  // 12 x + 6 x^2
      wf_compiled_free(outer[j]);
    }
    wf_compiled_free(inner[i]);
  }
}

static void pass_straight(const wf_array *x, const wf_array *y, const wf_array *cotangents,
                          wf_array *gradients, void *context) {
  (void)x, (void)y, (void)context;
  gradients[0] = cotangents[0];
}

static void custom_cube(const wf_array *x, wf_array *y, void *context) {
  (void)context;
  wf_custom_call(WF_OPTIONS(wf_custom_function, .function = cube, .vjp = pass_straight), x, 1, y,
                 1);
}

FUNCTION(slope, gradient_of(context, x[0]))

TEST(custom_rules_hold_in_a_process_and_are_an_error_after_loading) {
  wf_array x = FLOATS(2);
  wf_compiled *compiled = wf_compile(custom_cube, NULL);
  assert_values(CALL(compiled, x), 8);
  assert_values(gradient_of(compiled, x), 1);
  wf_compiled *gradient = saved(slope, compiled, false, &x, 1);
  assert_values(CALL(gradient, x), 1);
  assert_ok(wf_compiled_add_signature(compiled, &x, 1, 1));
  compiled = reloaded(compiled);
  assert_values(CALL(compiled, x), 8);
  expect_failure(gradient_of(compiled, x), WF_UNSUPPORTED_ERROR, "lost its custom rules");
  wf_compiled_free(compiled);
  wf_compiled_free(gradient);
}

FUNCTION(waves, wf_sin(wf_sin(x[0])))
static void checkpointed(const wf_array *x, wf_array *y, void *context) {
  wf_checkpoint(waves, context, x, 1, y, 1);
}

// How many nodes compute a sine, for a function's value and its gradient.
static int count_sines(wf_function function) {
  wf_array x = FLOATS(1), both[2];
  wf_compiled *compiled = saved(function, NULL, false, &x, 1);
  both[0] = wf_value_and_grad(total_through, compiled, &x, 1, &both[1]);
  char *text = wf_format_graph(both, 2, .listing = true);
  int count = 0;
  for (const char *at = text; (at = strstr(at, "= sin(")); at++) count++;
  free(text);
  wf_compiled_free(compiled);
  return count;
}

TEST(a_loaded_checkpoint_is_still_computed_again) {
  assert_int_equal(count_sines(waves), 2);
  assert_int_equal(count_sines(checkpointed), 3);
}

static wf_array double_it(const wf_call *call) { return wf_mul(call->inputs[0], 2); }
static wf_status same_type(const wf_call *call, wf_type *type) {
  *type = wf_type_of(call->inputs[0]);
  return WF_OK;
}
static const wf_primitive doubler = {.name = "doubler",
                                     .role = WF_ROLE_KERNEL,
                                     .kernel = WF_KERNEL_MATMUL,
                                     .infer = same_type,
                                     .decompose = double_it};
FUNCTION(doubled, wf_apply(&doubler, NULL, 0, x, 1))

static bool only_maps(const wf_context *context, const wf_request *request) {
  (void)context;
  return request->kernel == WF_KERNEL_MAP;
}
static bool everything(const wf_context *context, const wf_request *request) {
  (void)context, (void)request;
  return true;
}

TEST(each_replay_takes_the_callers_stream_and_its_kernels) {
  static const wf_backend poor = {.has_kernel = only_maps}, rich = {.has_kernel = everything};
  wf_context devices[] = {{.backend = &poor, .device.kind = WF_CPU},
                          {.backend = &rich, .device.kind = WF_CPU}};
  wf_compiled *compiled = wf_compile(doubled, NULL);
  wf_array x = FLOATS(1);
  traces = 0;
  for (int i = 0; i < 3; i++) {
    wf_queue earlier = wf_swap_queue((wf_queue){&devices[i % 2], 100 + i});
    wf_array y = CALL(compiled, x);
    wf_swap_queue(earlier);
    assert_string_equal(y->primitive->name, i % 2 ? "doubler" : "map");
    assert_int_equal(y->queue.stream, 100 + i);
  }
  assert_int_equal(traces, 1);
  assert_ok(wf_compiled_add_signature(compiled, &x, 1, 1));
  assert_fails(wf_compiled_save(compiled, "function", NULL), WF_UNSUPPORTED_ERROR,
               "doubler cannot be saved");
  wf_compiled_free(compiled);
}

static void *call_often(void *compiled) {
  for (int i = 0; i < 60; i++) {
    WF_SCOPE;
    int length = 1 + i % 5;
    if (wf_item(wf_sum(CALL(compiled, wf_full(WF_SHAPE(length), 2, WF_FLOAT32)))) != 8 * length)
      return compiled;
    if (i % 16 == 0) wf_compiled_clear(compiled);
  }
  return NULL;
}

TEST(threads_share_a_function) {
  wf_compiled *forms[] = {wf_compile(cube, NULL, .capacity = 2),
                          saved(cube, NULL, true, WF_ARRAYS(FLOATS(1, 2)))};
  pthread_t threads[6];
  for (int i = 0; i < 6; i++)
    assert_int_equal(pthread_create(&threads[i], NULL, call_often, forms[i % 2]), 0);
  for (int i = 0; i < 6; i++) {
    void *failure;
    pthread_join(threads[i], &failure);
    assert_null(failure);
  }
  wf_compiled_free(forms[0]);
  wf_compiled_free(forms[1]);
}

TEST(a_file_keeps_signatures_names_and_metadata) {
  wf_array weight = wf_transpose(ramp(WF_SHAPE(4, 3))), x = ramp(WF_SHAPE(2, 3)), y;
  wf_compiled *compiled = wf_compile(layer, &weight);
  assert_ok(wf_compiled_add_signature(compiled, &x, 1, 1, .names = (const char *[]){"x"}));
  assert_ok(wf_compiled_add_signature(compiled, WF_ARRAYS(ramp(WF_SHAPE(5, 3)), INTS(1)), 1));
  wf_dict *metadata = wf_dict_new();
  assert_ok(wf_dict_set_metadata(metadata, "note", "100%s \"é\""));
  assert_ok(wf_compiled_save(compiled, "function", metadata));
  assert_fails(wf_compiled_save(compiled, "no/folder", NULL), WF_IO_ERROR, "no/folder");
  wf_dict_free(metadata);
  wf_compiled_free(compiled);

  compiled = wf_compiled_load("function");
  assert_string_equal(wf_dict_get_metadata(wf_compiled_metadata(compiled), "note"), "100%s \"é\"");
  assert_int_equal(wf_compiled_signature_count(compiled), 2);
  assert_string_equal(signature_text(compiled, 1), "float32 (5,3), int32 (1)");
  size_t index = 9;
  assert_ok(wf_compiled_find_signature(compiled, &x, 1, &index, .names = (const char *[]){"x"}));
  assert_int_equal(index, 0);
  assert_fails(wf_compiled_call(compiled, &x, 1, &y, 1, .names = (const char *[]){"z"}),
               WF_VALUE_ERROR, "for z: float32 (2,3) -> 1 outputs; there is x: float32 (2,3)");
  expect_failure(CALL(compiled, ramp(WF_SHAPE(3, 3))), WF_VALUE_ERROR, "no signature");
  assert_fails(wf_compiled_add_signature(compiled, &x, 1, 1), WF_VALUE_ERROR, "loaded");
  y = CALL(compiled, x);
  wf_compiled_free(compiled);
  weight = wf_contiguous(weight);
  expect_same(y, plainly(layer, &weight, &x, 1));
}

FUNCTION(flat_mean, wf_add(wf_flatten(wf_transpose(x[0])), wf_mean(x[0])))
FUNCTION(rolled,
         wf_concatenate(WF_ARRAYS(wf_slice(x[0], .start = WF_INTS(-1)), x[0], wf_ones_like(x[0])),
                        0))
FUNCTION(attends, wf_matmul(wf_softmax(wf_matmul(x[0], wf_transpose(x[0]))), x[0]))
FUNCTION(picks, wf_add(wf_take(x[0], INTS(-1, 0), .axis = WF_INT(0)),
                       wf_arange(0, (double)wf_dim(x[0], 1), 1, WF_FLOAT32)))
FUNCTION(squeezes, wf_sum(wf_squeeze(x[0]), .axes = WF_AXES(0)))

TEST(a_shapeless_function_is_right_at_other_lengths) {
  const wf_function functions[] = {flat_mean, rolled, attends, picks, squeezes};
  const int64_t shapes[][2] = {{4, 9}, {9, 4}, {2, 2}, {1, 7}, {7, 1}, {33, 65}};
  for (size_t f = 0; f < sizeof functions / sizeof *functions; f++) {
    wf_compiled *compiled = saved(functions[f], NULL, true, WF_ARRAYS(ramp(WF_SHAPE(4, 9))));
    for (size_t s = 0; s < sizeof shapes / sizeof *shapes; s++) {
      wf_array x = ramp((wf_ints){shapes[s], 2});
      expect_same(CALL(compiled, x), plainly(functions[f], NULL, &x, 1));
    }
    wf_compiled_free(compiled);
  }
}

FUNCTION(head, wf_slice(x[0], .stop = WF_INTS(3)))
FUNCTION(branches, wf_dim(x[0], 0) > 500 ? wf_neg(x[0]) : wf_abs(x[0]))
FUNCTION(cut_to_other, wf_slice(x[0], .stop = WF_INTS(wf_dim(x[1], 0))))

TEST(a_shapeless_function_refuses_lengths_where_its_graph_would_differ) {
  wf_array weight = ramp(WF_SHAPE(3, 4));
  wf_compiled *compiled = saved(layer, &weight, true, WF_ARRAYS(ramp(WF_SHAPE(5, 3))));
  assert_string_equal(signature_text(compiled, 0), "float32 (a,3) for 2 <= a <= 2147483647");
  assert_string_equal(signature_text(compiled, 1), "float32 (1,3)");
  expect_failure(CALL(compiled, ramp(WF_SHAPE(0, 3))), WF_VALUE_ERROR, "no signature");
  wf_compiled_free(compiled);

  compiled = saved(head, NULL, true, WF_ARRAYS(ramp(WF_SHAPE(20))));
  assert_string_equal(signature_text(compiled, 0), "float32 (a) for 4 <= a <= 2147483647");
  wf_compiled_free(compiled);
  compiled = saved(branches, NULL, true, WF_ARRAYS(ramp(WF_SHAPE(20))));
  assert_string_equal(signature_text(compiled, 0), "float32 (a) for 2 <= a <= 500");
  wf_compiled_free(compiled);

  compiled = saved(cut_to_other, NULL, true, WF_ARRAYS(ramp(WF_SHAPE(16)), ramp(WF_SHAPE(4))));
  int served = 0;
  for (int i = 0; i < 18 * 18; i++) {
    const wf_array x[] = {wf_zeros(WF_SHAPE(i / 18), WF_FLOAT32),
                          wf_zeros(WF_SHAPE(i % 18), WF_FLOAT32)};
    wf_array y = call_with(compiled, x, 2);
    served += !wf_failed(y);
    if (!wf_failed(y)) assert_int_equal(wf_size(y), i / 18 < i % 18 ? i / 18 : i % 18);
  }
  assert_true(served > 50);
  wf_compiled_free(compiled);
}

FUNCTION(halves, wf_max_pool1d(x[0], .window = 2))
FUNCTION(by_root, wf_mul(x[0], 1 / sqrt((double)wf_size(x[0]))))

TEST(a_length_that_an_op_does_not_follow_linearly_is_refused_or_fixed) {
  wf_array x = ramp(WF_SHAPE(3, 8, 1));
  wf_compiled *compiled = wf_compile(by_root, NULL);
  assert_fails(wf_compiled_add_signature(compiled, &x, 1, 1, .shapeless = true),
               WF_UNSUPPORTED_ERROR, "mul does not follow length");
  wf_compiled_free(compiled);
  compiled = wf_compile(halves, NULL);
  assert_fails(wf_compiled_add_signature(compiled, &x, 1, 1, .shapeless = true),
               WF_UNSUPPORTED_ERROR, "max_pool does not follow length 8");
  assert_ok(wf_compiled_add_signature(compiled, &x, 1, 1, .shapeless = true,
                                      .fixed_lengths = WF_INTS(8)));
  compiled = reloaded(compiled);
  x = ramp(WF_SHAPE(11, 8, 1));
  expect_same(CALL(compiled, x), plainly(halves, NULL, &x, 1));
  wf_compiled_free(compiled);
}

TEST(a_graph_is_drawn_with_its_names_escaped) {
  wf_array x = FLOATS(1, 2), y = wf_sub(x, 0.5);
  wf_dict *names = wf_dict_new();
  assert_ok(wf_dict_set(names, "a\"];\\N&\n%s", x));
  char *text = wf_format_graph(&y, 1, .names = names);
  assert_string_equal(text,
                      "digraph {\n"
                      "  n0 [label=\"a\\\"];\\\\N&amp;\\\\x0a%s\\narray\\nfloat32 (2)\"];\n"
                      "  n1 [label=\"0.5\\nfloat32 ()\"];\n"
                      "  n2 [label=\"sub\\nfloat32 (2)\", shape=box, peripheries=2];\n"
                      "  n0 -> n2 [label=0];\n"
                      "  n1 -> n2 [label=1];\n"
                      "}\n");
  free(text);
  wf_dict_free(names);

  char written[128] = {0};
  FILE *file = fmemopen(written, sizeof written, "w");
  assert_ok(wf_write_graph(file, &y, 1, .listing = true));
  assert_string_equal(written,
                      "n0 = array: float32 (2)\nn1 = 0.5: float32 ()\n"
                      "n2 = sub(n0, n1): float32 (2) output\n");
  assert_fails(wf_write_graph(file, &y, 1), WF_IO_ERROR, "[write_graph]");
  fclose(file);
  assert_null(wf_format_graph(WF_ARRAYS(wf_reshape(x, WF_SHAPE(3)))));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_function_is_traced_once_for_each_signature_and_keeps_its_bits),
      cmocka_unit_test(the_least_recently_used_signature_leaves_a_full_cache),
      cmocka_unit_test(captured_arrays_are_constants_until_the_cache_is_cleared),
      cmocka_unit_test(a_captured_array_that_is_being_traced_is_never_stale),
      cmocka_unit_test(bad_calls_are_errors),
      cmocka_unit_test(implicit_keys_are_drawn_as_the_function_would_draw_them),
      cmocka_unit_test(compiled_and_loaded_functions_nest_with_every_transform),
      cmocka_unit_test(custom_rules_hold_in_a_process_and_are_an_error_after_loading),
      cmocka_unit_test(a_loaded_checkpoint_is_still_computed_again),
      cmocka_unit_test(each_replay_takes_the_callers_stream_and_its_kernels),
      cmocka_unit_test(threads_share_a_function),
      cmocka_unit_test(a_file_keeps_signatures_names_and_metadata),
      cmocka_unit_test(a_shapeless_function_is_right_at_other_lengths),
      cmocka_unit_test(a_shapeless_function_refuses_lengths_where_its_graph_would_differ),
      cmocka_unit_test(a_length_that_an_op_does_not_follow_linearly_is_refused_or_fixed),
      cmocka_unit_test(a_graph_is_drawn_with_its_names_escaped),
  };
  return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
