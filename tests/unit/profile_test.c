// The profiler: what it counts on each device, its limits, and the files that it writes.
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/json.h"
#include "lavapipe.h"
#include "scratch.h"
#include "testing.h"

static const char *program_path;

// The sum of the entries of a kind whose names start with `prefix`.
static wf_profile_entry total(wf_profile_kind kind, const char *prefix) {
  wf_profile_entry sum = {0}, entry = {.size = sizeof entry};
  for (size_t i = 0; i < wf_profile_entry_count(); i++) {
    assert_ok(wf_get_profile_entry(i, &entry));
    if (entry.kind != kind || strncmp(entry.name, prefix, strlen(prefix)) != 0) continue;
    sum.device = entry.device;
    sum.calls += entry.calls;
    sum.seconds += entry.seconds;
    sum.bytes += entry.bytes;
    sum.flops += entry.flops;
  }
  return sum;
}

static wf_array matrix(int64_t rows, int64_t columns) {
  static const float zeros[64 * 64];
  return wf_from_data(zeros, (size_t)(rows * columns), WF_FLOAT32, WF_SHAPE(rows, columns));
}

static void multiply(int times) {
  WF_SCOPE;
  wf_array a = matrix(20, 30), b = matrix(30, 40);
  for (int i = 0; i < times; i++) evaluated(wf_matmul(a, b));
}

static void use_device(const char *name) {
  wf_device device;
  if (wf_find_device(name, &device) != WF_OK) skip();
  assert_ok(wf_set_default_device(device));
}

static wf_json read_json(const char *path, wf_arena *arena) {
  wf_source *source = wf_source_open(path);
  assert_non_null(source);
  wf_json value;
  assert_ok(wf_json_parse((const char *)source->bytes.data, source->bytes.size, arena, &value));
  wf_source_release(source);
  return value;
}

static void assert_trace(const char *path, int kernel_count, int64_t dropped) {
  wf_arena arena = {0};
  wf_json trace = read_json(path, &arena);
  const wf_json *events = wf_json_get(&trace, "traceEvents");
  for (size_t i = 0; i < events->count; i++) {
    const wf_json *category = wf_json_get(&events->items[i], "cat");
    if (!category || strcmp(category->string, "kernel") != 0) continue;
    assert_true(wf_json_get(&events->items[i], "ts")->real >= 0);
    assert_true(wf_json_get(&events->items[i], "dur")->real > 0);
    kernel_count--;
  }
  assert_int_equal(kernel_count, 0);
  assert_int_equal(wf_json_get(wf_json_get(&trace, "otherData"), "dropped_events")->integer,
                   dropped);
  wf_arena_free(&arena);
}

static void counts_calls_bytes_and_flops(void **state) {
  use_device(*state);
  multiply(2);
  assert_ok(wf_start_profile());
  multiply(3);
  wf_stop_profile();
  multiply(1);
  wf_profile_entry product = total(WF_PROFILE_KERNEL, "matmul");
  assert_int_equal(product.device.kind, wf_default_stream().device.kind);
  assert_int_equal(product.calls, 3);
  assert_int_equal(product.flops, 3 * 2 * 20 * 30 * 40);
  assert_int_equal(product.bytes, 3 * 4 * (20 * 30 + 30 * 40 + 20 * 40));
  assert_true(product.seconds > 0 && product.seconds < 60);
  assert_int_equal(total(WF_PROFILE_PLAN, "").calls, 0);
  assert_int_equal(total(WF_PROFILE_TRANSFER, "upload").bytes,
                   product.device.kind == WF_CPU ? 0 : 4 * (20 * 30 + 30 * 40));
  assert_ok(wf_write_trace("trace.json"));
  assert_trace("trace.json", 3, 0);
}

// Three kernels make a CUDA graph, which a profiled run in between must not leave stale.
static void changes_no_result(void **state) {
  use_device(*state);
  for (int run = 0; run < 6; run++) {
    WF_SCOPE;
    if (run == 3) assert_ok(wf_start_profile());
    wf_array x = wf_cumsum(wf_add(FLOATS(1, 2, 3), run < 3 ? 0 : 10));
    assert_values(wf_sum(wf_cumsum(x)), run < 3 ? 15 : 115);
    if (run == 3) wf_stop_profile();
  }
}

static void new_shapes_compile_no_kernels(void **state) {
  use_device(*state);
  wf_statistics before = {0};
  for (int length = 33; length < 64; length++) {
    WF_SCOPE;
    if (length == 41) before = statistics();
    wf_array scores = wf_softmax(wf_matmul(matrix(length, 16), matrix(16, length)));
    evaluated(wf_sum(wf_tanh(scores), .axes = WF_AXES(0)));
  }
  assert_true(before.kernels > 0);
  assert_int_equal(statistics().plans - before.plans, 64 - 41);
  assert_int_equal(statistics().kernels, before.kernels);
  assert_int_equal(statistics().compiles, before.compiles);
}

TEST(names_a_shared_kernel_after_its_op) {
  use_device("cpu");
  assert_ok(wf_start_profile());
  evaluated(wf_layer_norm(wf_softmax(matrix(20, 30), .axes = WF_AXES(1))));
  wf_stop_profile();
  assert_int_equal(total(WF_PROFILE_KERNEL, "softmax (20,30)").calls, 1);
  assert_int_equal(total(WF_PROFILE_KERNEL, "layer_norm (20,30)").calls, 1);
}

TEST(names_fallbacks_and_misses) {
  use_device("vulkan");
  wf_statistics before = statistics();
  assert_ok(wf_start_profile());
  evaluated(wf_astype(wf_cosh(FLOATS(1, 2)), WF_FLOAT64));
  wf_stop_profile();
  assert_int_equal(total(WF_PROFILE_FALLBACK, "").calls, 1);
  assert_int_equal(total(WF_PROFILE_PLAN, "").calls, 2);
  assert_int_equal(total(WF_PROFILE_COMPILE, "").calls, 1);
  assert_int_equal(statistics().kernels - before.kernels, 1);
  assert_int_equal(total(WF_PROFILE_TRANSFER, "download").bytes, 8);
}

TEST(totals_go_on_when_the_trace_is_full) {
  use_device("cpu");
  multiply(1);
  assert_ok(wf_start_profile(.max_events = WF_INT(4)));
  multiply(10);
  wf_stop_profile();
  assert_int_equal(total(WF_PROFILE_KERNEL, "matmul").calls, 10);
  assert_ok(wf_write_trace("full.json"));
  assert_trace("full.json", 4, 6);
}

TEST(names_past_the_limit_share_an_entry) {
  use_device("cpu");
  assert_ok(wf_start_profile());
  for (int length = 1; length <= 4200; length++) {
    WF_SCOPE;
    evaluated(wf_neg(wf_broadcast_to(FLOATS(1), WF_SHAPE(length))));
  }
  wf_stop_profile();
  assert_int_equal(wf_profile_entry_count(), 4096 + 1);
  assert_int_equal(total(WF_PROFILE_KERNEL, "").calls, 4200);
}

static void *multiply_on_the_cpu(void *unused) {
  wf_set_default_device((wf_device){WF_CPU, 0});
  multiply(50);
  return unused;
}

TEST(threads_add_to_one_profile) {
  pthread_t threads[4];
  assert_ok(wf_start_profile());
  for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, multiply_on_the_cpu, NULL);
  assert_ok(wf_write_profile("while_running.txt"));
  for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
  wf_stop_profile();
  assert_int_equal(total(WF_PROFILE_KERNEL, "matmul").calls, 200);
}

TEST(bad_arguments_are_errors) {
  assert_fails(wf_start_profile(.max_events = WF_INT(-1)), WF_VALUE_ERROR, "max_events is -1");
  assert_fails(wf_write_trace(NULL), WF_VALUE_ERROR, "NULL");
  assert_fails(wf_write_trace("no/such.json"), WF_IO_ERROR, "[write_trace] no/such.json: No such");
  wf_profile_entry entry = {.size = sizeof entry};
  assert_fails(wf_get_profile_entry(wf_profile_entry_count(), &entry), WF_INDEX_ERROR, "no entry");
}

TEST(the_environment_asks_for_a_report_at_exit) {
  pid_t child = fork();
  if (child == 0) {
    char *settings[] = {"WEFT_DEVICE=cpu", "WEFT_PROFILE=1", "WEFT_TRACE=at exit%s.json", NULL};
    if (freopen("table.txt", "w", stderr)) execle(program_path, "child", "work", NULL, settings);
    _exit(1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  assert_int_equal(status, 0);
  assert_trace("at exit%s.json", 7, 0);
  char table[2048] = "";
  FILE *file = fopen("table.txt", "r");
  assert_true(fread(table, 1, sizeof table - 1, file) > 0);
  assert_int_equal(fclose(file), 0);
  assert_non_null(strstr(table, "in 7 kernel calls\nplan-cache misses: 1, kernel-cache misses: 0"));
  assert_non_null(strstr(table, "matmul (20,30)(30,40) -> float32(20,40)\n"));
}

#define ON(device, test) \
  { #test "_on_" device, test, .initial_state = (device) }

// An argument is a pattern for the names of the tests to run.
int main(int count, char **arguments) {
  if (count > 1 && strcmp(arguments[1], "work") == 0) {
    multiply(7);
    return 0;
  }
  if (count > 1) cmocka_set_test_filter(arguments[1]);
  program_path = realpath(arguments[0], NULL);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_environment_asks_for_a_report_at_exit),
      ON("cpu", counts_calls_bytes_and_flops),
      ON("vulkan", counts_calls_bytes_and_flops),
      ON("cuda", counts_calls_bytes_and_flops),
      ON("vulkan", changes_no_result),
      ON("cuda", changes_no_result),
      ON("vulkan", new_shapes_compile_no_kernels),
      ON("cuda", new_shapes_compile_no_kernels),
      cmocka_unit_test(names_a_shared_kernel_after_its_op),
      cmocka_unit_test(names_fallbacks_and_misses),
      cmocka_unit_test(totals_go_on_when_the_trace_is_full),
      cmocka_unit_test(names_past_the_limit_share_an_entry),
      cmocka_unit_test(threads_add_to_one_profile),
      cmocka_unit_test(bad_arguments_are_errors),
  };
  return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
