// Defining and launching kernels: contracts, mistakes, callbacks, transforms and the CPU's
// compiler.
#include <sys/wait.h>

#include "kernel/translate.h"
#include "sources.h"
#include "unit/scratch.h"

static const char *const scale_body = "uint i = thread_position_in_grid.x; y[i] = N * x[i];";

static wf_kernel *declared_kernel(void) {
  return kept(wf_kernel_new("scale", scale_body,
                            .inputs = WF_BUFFERS({.name = "x", .any_float = true, .same_as = "T"},
                                                 {.name = "at", .dtype = WF_INT32}),
                            .outputs = WF_BUFFERS({.name = "y", .same_as = "T"}),
                            .parameters = WF_TEMPLATES({.name = "N", .kind = WF_TEMPLATE_INT},
                                                       {.name = "T", .kind = WF_TEMPLATE_DTYPE})));
}

#define THRICE \
  { "N", WF_TEMPLATE_INT, 3 }
#define REFUSED(kind, text, ...) assert_fails(wf_check(wf_kernel_apply(__VA_ARGS__)), kind, text)
#define UNDEFINED(made, text) assert_fails((made) ? WF_OK : wf_last_status(), WF_VALUE_ERROR, text)

TEST(a_launch_is_held_to_its_contracts) {
  wf_kernel *kernel = declared_kernel();
  wf_array in[] = {wf_astype(FLOATS(1, 2), WF_BFLOAT16), INTS(0)};
  wf_templates n = WF_TEMPLATES(THRICE);
  assert_int_equal(wf_dtype_of(wf_kernel_apply(kernel, in, 2, .arguments = n)), WF_BFLOAT16);
  REFUSED(WF_VALUE_ERROR, "[scale] it has 2 inputs, but is given 1", kernel, in, 1, .arguments = n);
  REFUSED(WF_TYPE_ERROR, "x must be a float, not int32", kernel, WF_ARRAYS(in[1], in[1]),
          .arguments = n);
  REFUSED(WF_TYPE_ERROR, "at must be int32, not bfloat16", kernel, WF_ARRAYS(in[0], in[0]),
          .arguments = n);
  REFUSED(WF_TYPE_ERROR, "y must have the dtype of T, which is bfloat16", kernel, in, 2,
          .arguments = n, .outputs = WF_OUTPUTS({.dtype = WF_FLOAT32}));
  REFUSED(WF_VALUE_ERROR, "1 output, but is given 2", kernel, in, 2, .arguments = n,
          .outputs = WF_OUTPUTS({.dtype = 0}, {.dtype = 0}));
  REFUSED(WF_VALUE_ERROR, "N is missing", kernel, in, 2);
  REFUSED(WF_VALUE_ERROR, "no template parameter called M", kernel, in, 2,
          .arguments = WF_TEMPLATES({"M", WF_TEMPLATE_INT, 1}));
  REFUSED(WF_VALUE_ERROR, "given twice", kernel, in, 2, .arguments = WF_TEMPLATES(THRICE, THRICE));
  REFUSED(WF_TYPE_ERROR, "N must be an int32", kernel, in, 2,
          .arguments = WF_TEMPLATES({"N", WF_TEMPLATE_BOOL, 1}));
  REFUSED(WF_TYPE_ERROR, "N must be an int32", kernel, in, 2,
          .arguments = WF_TEMPLATES({"N", WF_TEMPLATE_INT, INT64_MAX}));
  REFUSED(WF_TYPE_ERROR, "x must have the dtype of T", kernel, in, 2,
          .arguments = WF_TEMPLATES(THRICE, {"T", WF_TEMPLATE_DTYPE, WF_FLOAT16}));
  REFUSED(WF_INDEX_ERROR, "earlier", kernel,
          WF_ARRAYS(in[0], wf_error_array(WF_INDEX_ERROR, "earlier")));
  REFUSED(WF_VALUE_ERROR, "NULL", NULL, in, 2);
}

TEST(impossible_grids_are_refused) {
  wf_kernel *kernel = kept(wf_kernel_new("k", "", X_TO_Y));
  wf_array x = FLOATS(1);
  REFUSED(WF_VALUE_ERROR, "grid (4,0) has no threads", kernel, &x, 1, .grid = WF_INTS(4, 0));
  REFUSED(WF_VALUE_ERROR, "more than 4294967295 threads along an axis", kernel, &x, 1,
          .grid = WF_INTS(INT64_C(1) << 32));
  REFUSED(WF_VALUE_ERROR, "has more than", kernel, &x, 1,
          .grid = WF_INTS(1 << 30, 1 << 30, 1 << 30));
  REFUSED(WF_VALUE_ERROR, "1 to 3 lengths", kernel, &x, 1, .grid = WF_INTS(1, 1, 1, 1));
  REFUSED(WF_VALUE_ERROR, "(32,33) has more than 1024 threads", kernel, &x, 1,
          .threadgroup = WF_INTS(32, 33));
  REFUSED(WF_VALUE_ERROR, "no threads", kernel, &x, 1, .threadgroup = WF_INTS(-1));
  assert_ok(WF_EVAL(wf_kernel_apply(kernel, WF_ARRAYS(wf_zeros(WF_SHAPE(0, 3), WF_FLOAT32)))));
}

TEST(a_prepared_launch_takes_only_its_own_types) {
  wf_kernel *kernel = wf_kernel_new("k", "", X_TO_Y);
  wf_kernel_launch *launch = wf_kernel_prepare(kernel, WF_ARRAYS(FLOATS(1, 2)));
  wf_kernel_free(kernel);
  wf_array y;
  assert_ok(wf_kernel_launch_call(launch, WF_ARRAYS(FLOATS(3, 4)), &y, 1));
  assert_fails(wf_kernel_launch_call(launch, WF_ARRAYS(FLOATS(3)), &y, 1), WF_VALUE_ERROR,
               "prepared for float32 (2)");
  assert_fails(wf_kernel_launch_call(launch, WF_ARRAYS(INTS(3, 4)), &y, 1), WF_TYPE_ERROR,
               "is int32");
  assert_true(wf_failed(y));
  wf_kernel_launch_free(launch);
}

TEST(bad_definitions_are_refused) {
  wf_kernel_buffers x = WF_BUFFERS({.name = "x"});
  UNDEFINED(wf_kernel_new("k", NULL, X_TO_Y), "NULL");
  UNDEFINED(wf_kernel_new("k", "", .inputs = x), "no outputs");
  UNDEFINED(wf_kernel_new("k", "", .inputs = x, .outputs = x), "two buffers are called x");
  UNDEFINED(wf_kernel_new("k", "", .outputs = WF_BUFFERS({.name = "a b"})), "no identifier");
  UNDEFINED(wf_kernel_new("k", "", .outputs = WF_BUFFERS({.name = "y", .updates = "x"})),
            "is no input");
  UNDEFINED(wf_kernel_new("k", "", .outputs = {x.items, 17}), "the limit is 16");
  UNDEFINED(wf_kernel_new("k", "", X_TO_Y, .language = WF_LANGUAGE_CUDA, .shared_memory = 1 << 20),
            "49152");
  UNDEFINED(wf_kernel_from_library("none", cases_library()),
            "it has attributes, lanes, divergence");
  UNDEFINED(wf_kernel_from_library("lanes", cases_library(), X_TO_Y), "no buffer of its own for x");
  UNDEFINED(
      wf_kernel_from_library("totals", cases_library(), .outputs = WF_BUFFERS({.name = "sums"})),
      "total, at [[buffer(2)]], has no input or output");
  assert_null(wf_kernel_from_library("k", "kernel void k(texture2d<float> t [[texture(0)]]) {}"));
  assert_fails(wf_last_status(), WF_UNSUPPORTED_ERROR, "the parameter t");
}

TEST(a_library_binds_buffers_by_index) {
  const char *source =
      "\xEF\xBB\xBF#include <metal_stdlib>\r\n"
      "kernel void axpy(constant float& a [[buffer(7)]], device float* y [[ buffer(2) ]],\r\n"
      "                 device const float* x, uint i [[thread_position_in_grid]]) {\r\n"
      "  y[i] += a * x[i];  // it's an update\r\n}";
  wf_kernel *kernel = kept(
      wf_kernel_from_library("axpy", source,
                             .inputs = WF_BUFFERS({.name = "old", .index = WF_INT(2)},
                                                  {.name = "a"}, {.name = "v", .index = WF_INT(3)}),
                             .outputs = WF_BUFFERS({.name = "y"})));
  assert_values(wf_kernel_apply(kernel, WF_ARRAYS(FLOATS(1, 2), FLOATS(10), FLOATS(3, 4))), 31, 42);
  REFUSED(WF_TYPE_ERROR, "x must be float32", kept(wf_kernel_from_library("axpy", source)),
          WF_ARRAYS(INTS(1), FLOATS(1)));
}

static void cube_work(const wf_kernel_work *work) {
  const float *x = work->inputs[0].data;
  float *y = work->outputs[0].data;
  for (int64_t i = 0; i < work->inputs[0].element_count; i++) {
    y[i] = (float)work->arguments.items[0].value * x[i] * x[i] * x[i];
  }
  ++*(int *)work->context;
}

static void mark_released(void *count) { *(int *)count += 100; }

static void cube(const wf_array *inputs, wf_array *outputs, void *kernel) {
  outputs[0] = wf_kernel_apply(kernel, inputs, 1, .arguments = WF_TEMPLATES(THRICE));
}

TEST(a_callback_keeps_its_context_until_it_has_run) {
  int count = 0;
  wf_scope scope = wf_scope_open();
  wf_kernel *kernel = wf_kernel_from_callback("cube", cube_work, X_TO_Y, .context = &count,
                                              .release = mark_released);
  wf_array y;
  cube((wf_array[]){wf_slice(FLOATS(1, 9, 2), .step = WF_INTS(2))}, &y, kernel);
  wf_kernel_free(kernel);
  assert_int_equal(count, 0);
  assert_values(y, 3, 24);
  wf_scope_close(&scope);
  assert_int_equal(count, 101);
  assert_null(
      wf_kernel_from_callback("cube", NULL, X_TO_Y, .context = &count, .release = mark_released));
  assert_int_equal(count, 201);
}

static void cube_vjp(const wf_array *inputs, const wf_array *outputs, const wf_array *cotangents,
                     wf_array *gradients, void *kernel) {
  (void)outputs, (void)kernel;
  gradients[0] = wf_mul(cotangents[0], wf_mul(wf_square(inputs[0]), 9));
}

static void cube_with_rule(const wf_array *inputs, wf_array *outputs, void *kernel) {
  wf_custom_call(
      WF_OPTIONS(wf_custom_function, .function = cube, .vjp = cube_vjp, .context = kernel), inputs,
      1, outputs, 1);
}

TEST(kernels_work_with_transforms_but_are_never_saved) {
  int count = 0;
  wf_kernel *kernel = kept(wf_kernel_from_callback("cube", cube_work, X_TO_Y, .context = &count));
  wf_array x = FLOATS(1, 2), ones = FLOATS(1, 1), y, gradient;
  assert_fails(wf_vjp(cube, kernel, &x, 1, &ones, &y, 1, &gradient), WF_UNSUPPORTED_ERROR,
               "cube has no gradient");
  assert_ok(wf_vjp(cube_with_rule, kernel, &x, 1, &ones, &y, 1, &gradient));
  assert_values(y, 3, 24);
  assert_values(gradient, 9, 36);
  assert_ok(wf_vmap(cube, kernel, WF_ARRAYS(wf_reshape(FLOATS(1, 2, 3, 4), WF_SHAPE(2, 2))), &y, 1,
                    .in_axes = WF_AXES(1)));
  assert_values(y, 3, 81, 24, 192);

  wf_compiled *compiled = wf_compile(cube, kernel);
  assert_ok(wf_compiled_add_signature(compiled, &x, 1, 1));
  assert_ok(wf_compiled_call(compiled, &ones, 1, &y, 1));
  assert_values(y, 3, 3);
  assert_fails(wf_compiled_save(compiled, "cube.weft", NULL), WF_UNSUPPORTED_ERROR,
               "custom_kernel cannot be saved");
  wf_compiled_free(compiled);
}

TEST(a_missing_compiler_is_named_and_a_later_try_succeeds) {
  wf_kernel *kernel = kept(wf_kernel_new("odd name \"%s\"\n", "y[0] = x[0] + 1;", X_TO_Y));
  wf_array y = wf_kernel_apply(kernel, WF_ARRAYS(FLOATS(1)));
  setenv("WEFT_CXX", "no-such-compiler; true", 1);
  assert_fails(WF_EVAL(y), WF_DEVICE_ERROR, "compiler \"no-such-compiler;\": No such file");
  unsetenv("WEFT_CXX");
  assert_values(y, 2);
}

TEST(another_process_finds_a_kernel_on_disk) {
  wf_kernel *kernel = kept(wf_kernel_new("cached", "y[0] = 4;", X_TO_Y));
  setenv("WEFT_CACHE_DIR", "cache", 1);
  if (fork() == 0) _exit(wf_kernel_check(kernel) != WF_OK || statistics().compiles == 0);
  int status = 1;
  wait(&status);
  assert_int_equal(status, 0);
  int64_t compiles = statistics().compiles;
  assert_values(wf_kernel_apply(kernel, WF_ARRAYS(FLOATS(1))), 4);
  assert_int_equal(statistics().compiles, compiles);
}

static void assert_translation(const char *metal, const char *expected) {
  wf_text text = {0};
  assert_ok(wf_translate_kernel("k", metal, WF_LANGUAGE_METAL, WF_CUDA, &text, &(wf_features){0}));
  char *end = text.data;
  for (const char *c = text.data; *c; c++) {
    if (*c != ' ' || (end > text.data && end[-1] != ' ')) *end++ = *c;
  }
  *end = '\0';
  assert_string_equal(text.data, expected);
  wf_text_free(&text);
}

TEST(a_write_to_part_of_a_swizzle_is_refused_and_not_lost) {
  wf_kernel *kernel =
      kept(wf_kernel_new("part", "float4 v = x[0]; v.zw[0] = 9; y[0] = v.z;", X_TO_Y));
  assert_fails(wf_kernel_check(kernel), WF_VALUE_ERROR, "part:1:");
}

TEST(the_token_pass_rewrites_only_what_is_not_cpp) {
  assert_translation("threadgroup vec<T, 4> a[2], b;",
                     "WEFT_SHARED WEFT_ALIGNED vec<T, 4> a[2], b;");
  assert_translation("threadgroup vec<T, 4>* a = b;", "vec<T, 4>* a = b;");
  assert_translation("void f(threadgroup T a[2], threadgroup T (&b)[2]);",
                     "void f( T a[2], T (&b)[2]);");
  assert_translation("constant int const a; constant int* const b;",
                     "int const a; const int* const b;");
  assert_translation("1. 1e-3 0x1e 0x1p3 2.5f 3 1u .5H",
                     "1.f 1e-3f 0x1e 0x1p3f 2.5f 3 1u half(.5f)");
  assert_translation("\"device 1.0\" /* thread */ // constant 'a",
                     "\"device 1.0\" /* thread */ // constant 'a");
  assert_translation("#include <metal_stdlib>\n#define A \\\n 1.0\n#if 1",
                     "\n#define A \\\n 1.0f\n#if 1");
  assert_translation("( ] [[a \"", "( ] [[a \"");
  assert_translation("_Pragma(\"a\\\nb\") x", "\\\n x");
}

// `start`, and then `count` of `piece`, and then as many of `end`.
static wf_text repeated(const char *start, const char *piece, const char *end, int count) {
  wf_text text = {0};
  wf_text_printf(&text, "%s", start);
  for (int i = 0; i < 2 * count; i++) wf_text_printf(&text, "%s", i < count ? piece : end);
  return text;
}

// For each of these, the time to read it would grow as the square of its length.
TEST(a_tangled_source_is_refused_at_once) {
  static const char *const cases[][3] = {{"", "constant ", ""},
                                         {"", "threadgroup ", ""},
                                         {"struct s {", "xy ", ".zw"},
                                         {"void f() {", "simd_sum(", ")"},
                                         {"void f() {", "do ", "simd_sum()"}};
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    wf_text source = repeated(cases[i][0], cases[i][1], cases[i][2], 5000);
    wf_kernel *kernel = kept(wf_kernel_new("knot", source.data, X_TO_Y));
    REFUSED(WF_VALUE_ERROR, "[knot] the source nests too deep", kernel, WF_ARRAYS(FLOATS(1)));
    wf_text_free(&source);
  }
  wf_text source = repeated("", "f(", "){}", 5000);
  UNDEFINED(wf_kernel_from_library("f", source.data), "[f] the source nests too deep");
  assert_fails(wf_kernel_check_library(source.data), WF_VALUE_ERROR, "nests too deep");
  wf_text_free(&source);
}

TEST(a_long_table_is_no_tangle) {
  wf_text source = repeated("", "1, ", "", 100000);
  assert_translation(source.data, source.data);
  wf_text_free(&source);
}

int main(void) {
  setenv("WEFT_DEVICE", "cpu", 1);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_launch_is_held_to_its_contracts),
      cmocka_unit_test(impossible_grids_are_refused),
      cmocka_unit_test(a_prepared_launch_takes_only_its_own_types),
      cmocka_unit_test(bad_definitions_are_refused),
      cmocka_unit_test(a_library_binds_buffers_by_index),
      cmocka_unit_test(a_callback_keeps_its_context_until_it_has_run),
      cmocka_unit_test(kernels_work_with_transforms_but_are_never_saved),
      cmocka_unit_test(a_missing_compiler_is_named_and_a_later_try_succeeds),
      cmocka_unit_test(another_process_finds_a_kernel_on_disk),
      cmocka_unit_test(a_write_to_part_of_a_swizzle_is_refused_and_not_lost),
      cmocka_unit_test(a_tangled_source_is_refused_at_once),
      cmocka_unit_test(a_long_table_is_no_tangle),
      cmocka_unit_test(the_token_pass_rewrites_only_what_is_not_cpp)};
  return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
