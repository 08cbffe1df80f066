// What the tests that every process of a job runs have in common. Expected values are computed in
// one process, from all the ranks' inputs.
#pragma once

#include <stdlib.h>

#include "unit/testing.h"

static wf_process_group *world;
static int rank, size;

// EXPECTED_SIZE and WEFT_TRANSPORT keep a job that has fallen apart from passing as many of one.
static inline int join(void **state) {
  (void)state;
  world = wf_distributed_init();
  assert_ok(!world);
  rank = wf_process_group_rank(world);
  size = wf_process_group_size(world);
  assert_int_equal(size, strtol(getenv("EXPECTED_SIZE") ?: "1", NULL, 10));
  if (strcmp(getenv("WEFT_TRANSPORT") ?: "", "nccl") == 0)
    assert_int_equal(wf_process_group_transport(world), WF_TRANSPORT_NCCL);
  return 0;
}

#define assert_same(a, b)                                                           \
  do {                                                                              \
    wf_array actual_ = evaluated(a), wanted_ = (b);                                 \
    assert_int_equal(wf_dtype_of(actual_), wf_dtype_of(wanted_));                   \
    assert_true(wf_item(wf_array_equal(actual_, wanted_, .equal_nan = true)) == 1); \
  } while (0)

#define assert_close(a, b)                                                 \
  do {                                                                     \
    wf_array actual_ = evaluated(a), wanted_ = (b);                        \
    assert_int_equal(wf_size(actual_), wf_size(wanted_));                  \
    double error_ = wf_item(wf_max(wf_abs(wf_sub(actual_, wanted_))));     \
    if (!(error_ <= 1e-5)) fail_msg("rank %d is off by %g", rank, error_); \
  } while (0)

static inline wf_array normal(wf_ints shape, uint64_t seed) {
  return wf_random_normal(shape, .key = wf_random_key(seed));
}

// This rank's share of an axis.
static inline wf_array own_part(wf_array all, int axis) {
  int64_t length = wf_dim(all, axis) / size;
  return wf_narrow(all, axis, rank * length, length);
}

// This rank's row of an array that has one for each.
static inline wf_array own_row(wf_array all) {
  return wf_squeeze(own_part(all, 0), .axes = WF_AXES(0));
}
