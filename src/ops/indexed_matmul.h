// What products of picked matrices share, whether those are plain or quantised.
#pragma once

#include "core/kernels/quantized.h"
#include "ops/ops.h"

// Which matrices each of a batch of products takes.
typedef struct wf_picks {
  wf_array lhs, rhs;  // checked int64, of one axis
  wf_type batch;      // the shape that they had together
} wf_picks;

// Checks and broadcasts a caller's indices, either of which may be NULL, into the matrices of `a`
// and `b`.
wf_status wf_pick_matrices(const char *op, wf_array a, wf_array b, wf_array lhs, wf_array rhs,
                           wf_picks *picks);

// `a` as (count, rows, columns). An array of one axis is one row.
wf_array wf_as_matrices(wf_array a);

// Appends an axis to the type of a product.
wf_status wf_append_axis(const char *op, wf_type *type, int64_t length);

// Whether two inputs of a kernel are the lhs and rhs of core/kernels/quantized.h.
bool wf_are_picks(wf_array lhs, wf_array rhs);

// The gradient of a (A, M, K), given that of each product's left factor as (B, M, K).
wf_array wf_picked_lhs_gradient(wf_array a, wf_array lhs, wf_array gradients);

// The gradient (count, K, N) of the right factors, given the cotangent (B, M, N). It takes memory
// for each matrix, and not for each product.
wf_array wf_picked_rhs_gradient(wf_array a, wf_array lhs, wf_array rhs, int64_t count,
                                wf_array cotangent);

// For a vmap rule: input `input`, with any examples merged into its first axis. If `repeats`, an
// input that is not mapped is repeated for each.
wf_array wf_merge_matrices(const wf_batch *batch, int input, bool repeats);

// The indices of every example, in one axis. Each example's are `step` above the last one's.
wf_array wf_merge_picks(const wf_batch *batch, wf_array indices, int64_t step);

// The segmented mm of core/kernels/quantized.h.
wf_array wf_segmented_checked(wf_array a, wf_array b, wf_array bounds);

extern const wf_primitive wf_gather_mm_primitive, wf_segmented_mm_primitive;
