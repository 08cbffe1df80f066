// The CPU's paths for arrays that outgrow the caches, at sizes too large for the conformance table.
#include <math.h>
#include <stdlib.h>

#include "unit/testing.h"

// Small integers, so that sums are exact.
static float value_at(int64_t i) { return (float)(i * 7 % 23 - 11); }

static wf_array numbers(int64_t rows, int64_t columns) {
  float *values = malloc((size_t)(rows * columns) * sizeof *values);
  assert_non_null(values);
  for (int64_t i = 0; i < rows * columns; i++) values[i] = value_at(i);
  wf_array a = wf_from_data(values, (size_t)(rows * columns), WF_FLOAT32, WF_SHAPE(rows, columns));
  free(values);
  return a;
}

static const float *floats_of(wf_array a) {
  const float *values = wf_data(a, WF_FLOAT32);
  assert_ok(!values);
  return values;
}

static bool is_on_cpu(void) { return wf_default_stream().device.kind == WF_CPU; }

// No row starts on a cache line but each sixteenth.
TEST(streamed_rows_of_an_odd_length_are_whole) {
  enum { ROWS = 2047, COLUMNS = 4099 };
  const float *y = floats_of(wf_add(wf_rms_norm(numbers(ROWS, COLUMNS)), 1));
  for (int64_t first = 0; first < (int64_t)ROWS * COLUMNS; first += COLUMNS) {
    double squares = 0;
    for (int64_t i = first; i < first + COLUMNS; i++) squares += value_at(i) * value_at(i);
    double scale = 1 / sqrt(squares / COLUMNS + 1e-5);
    for (int64_t i = first; i < first + COLUMNS; i++) {
      if (!(fabs(y[i] - (value_at(i) * scale + 1)) < 1e-5)) fail_msg("element %ld", (long)i);
    }
  }
}

TEST(a_streamed_transpose_has_ragged_edges) {
  enum { ROWS = 2064, COLUMNS = 2053 };
  const float *y = floats_of(wf_contiguous(wf_transpose(numbers(ROWS, COLUMNS))));
  for (int64_t i = 0; i < (int64_t)ROWS * COLUMNS; i++) {
    if (y[i] != value_at(i % ROWS * COLUMNS + i / ROWS)) fail_msg("element %ld", (long)i);
  }
}

TEST(an_intermediate_between_row_reductions_takes_only_a_band) {
  if (!is_on_cpu()) skip();
  enum { COUNT = 4099 };
  wf_array x = numbers(1, COUNT), y;
  {
    WF_SCOPE;
    wf_array apart = wf_sub(x, wf_transpose(x));
    wf_array above = wf_sub(apart, wf_min(apart, .axes = WF_AXES(1), .keepdims = true));
    y = wf_escape(wf_sum(above, .axes = WF_AXES(1)));
  }
  wf_memory_usage usage = {.size = sizeof usage};
  wf_cpu_info cpu = {.size = sizeof cpu};
  wf_device device = wf_default_stream().device;
  assert_ok(wf_reset_peak_memory(device) || wf_get_cpu_info(&cpu));
  const float *sums = floats_of(y);
  assert_ok(wf_get_memory_usage(device, &usage));
  assert_true(usage.peak - usage.active < (int64_t)cpu.threads << 19);
  float expected = 0;
  for (int64_t i = 0; i < COUNT; i++) expected += value_at(i) + 11;
  for (int64_t i = 0; i < COUNT; i++) assert_true(sums[i] == expected);
}

// The result takes over the input's memory, whose first row the sum of every row reads.
TEST(bands_do_not_overwrite_a_row_that_others_read) {
  enum { ROWS = 1031, COLUMNS = 1024 };
  wf_array y;
  {
    WF_SCOPE;
    wf_array x = evaluated(wf_add(numbers(ROWS, COLUMNS), 0));
    wf_array products = wf_mul(x, wf_narrow(x, 0, 0, 1));
    y = wf_escape(wf_add(x, wf_sum(products, .axes = WF_AXES(1), .keepdims = true)));
  }
  int64_t in_place = statistics().in_place;
  const float *results = floats_of(y);
  assert_int_equal(statistics().in_place, in_place + 1);
  for (int64_t first = 0; first < (int64_t)ROWS * COLUMNS; first += COLUMNS) {
    float sum = 0;
    for (int64_t i = 0; i < COLUMNS; i++) sum += value_at(first + i) * value_at(i);
    assert_true(results[first + 5] == value_at(first + 5) + sum);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(streamed_rows_of_an_odd_length_are_whole),
      cmocka_unit_test(a_streamed_transpose_has_ragged_edges),
      cmocka_unit_test(an_intermediate_between_row_reductions_takes_only_a_band),
      cmocka_unit_test(bands_do_not_overwrite_a_row_that_others_read),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
