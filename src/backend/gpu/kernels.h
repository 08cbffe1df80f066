// The function that lowers each kernel, and what they offer one another.
#pragma once

#include "backend/gpu/printer.h"

wf_status wf_gpu_lower_map(wf_gpu_job *job);
wf_status wf_gpu_lower_reduce(wf_gpu_job *job);
wf_status wf_gpu_lower_arange(wf_gpu_job *job);
wf_status wf_gpu_lower_random_bits(wf_gpu_job *job);
wf_status wf_gpu_lower_fft(wf_gpu_job *job);
wf_status wf_gpu_lower_gather(wf_gpu_job *job);
wf_status wf_gpu_lower_scatter(wf_gpu_job *job);
wf_status wf_gpu_lower_scan(wf_gpu_job *job);
wf_status wf_gpu_lower_sort(wf_gpu_job *job);
wf_status wf_gpu_lower_search(wf_gpu_job *job);
wf_status wf_gpu_lower_matmul(wf_gpu_job *job);
wf_status wf_gpu_lower_indexed_matmul(wf_gpu_job *job);
wf_status wf_gpu_lower_dequantize(wf_gpu_job *job);
wf_status wf_gpu_lower_rowwise(wf_gpu_job *job);
wf_status wf_gpu_lower_rope_angles(wf_gpu_job *job);
wf_status wf_gpu_lower_attention(wf_gpu_job *job);  // and its gradient
wf_status wf_gpu_lower_conv(wf_gpu_job *job);       // and its gradients
wf_status wf_gpu_lower_pool(wf_gpu_job *job);       // and its adjoint

// Whether the kernel can take a request. Attention keeps a head's features in registers.
bool wf_gpu_fits_attention(const wf_request *request);
bool wf_gpu_fits_rope_angles(const wf_request *request);

// The dtype in which sums of a float dtype are kept.
static inline wf_dtype wf_gpu_sum_dtype(wf_dtype dtype) {
  return dtype == WF_FLOAT64 ? WF_FLOAT64 : WF_FLOAT32;
}

// Adds the second pass of a sum: the workspace holds `part_count` arrays of `dtype` with the
// output's shape, whose total is the step's result.
wf_status wf_gpu_sum_parts(wf_gpu_job *job, wf_dtype dtype, int64_t part_count);

// Whether the target multiplies squares of `dtype`. If so, the second includes
// matrix_library.kernel, and names MATRICES, from_half and to_half.
bool wf_gpu_has_matrices(const wf_gpu_target *target, wf_dtype dtype);
void wf_gpu_include_matrices(wf_gpu_builder *builder, wf_dtype dtype);

// The work of product.kernel.
typedef struct wf_gpu_product {
  int64_t batch_count, rows, columns, depth;
  bool left_runs_deep, right_runs_deep;  // neighbours in memory are neighbours along the depth
  bool left_in_octets, right_in_octets;  // and come in aligned eights, if they have 16 bits
  bool batch_in_columns;  // the output is (rows, batch, columns), not (batch, rows, columns)
  int column_axis;        // the output's first axis after the rows
} wf_gpu_product;

// Whether it goes to matrix_product.kernel instead.
bool wf_gpu_takes_matrices(const wf_gpu_job *job, const wf_gpu_product *product);

// Ends a builder that has the element type and all that the file of factor functions needs.
wf_status wf_gpu_add_product(wf_gpu_builder *builder, const char *factors,
                             const wf_gpu_product *product);

// The first sets a matmul's offsets from its sizes. The second adds its launches.
void wf_gpu_place_inner_matmul(wf_gpu_inner_matmul *matmul);
wf_status wf_gpu_add_inner_matmul(wf_gpu_job *job, const wf_gpu_inner_matmul *matmul);

// Ends a builder that has conv_terms.kernel, whose sums have `depth` terms.
wf_status wf_gpu_add_winograd(wf_gpu_builder *builder, int64_t depth);
