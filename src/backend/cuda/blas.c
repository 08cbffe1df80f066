// Describes a matmul to cuBLASLt, asks once for its best algorithm, and calls it.
//
// cuBLASLt is column-major, so a row-major C = A B is given to it as C' = B' A', which is the same
// memory with the inputs swapped.
#include "backend/cuda/blas.h"

#include <stdlib.h>
#include <string.h>

#include "backend/cuda/settings.h"
#include "backend/gpu/space.h"
#include "base/util.h"
#include "core/kernels/quantized.h"
#include "core/once.h"

typedef struct lt_functions {
  WF_LT_FUNCTIONS(WF_FUNCTION_MEMBER)
} lt_functions;

static lt_functions lt;
static wf_once loading = WF_ONCE_INIT;

// NVIDIA recommends this much for Hopper, and less for earlier GPUs.
enum { MAX_SCRATCH_BYTES = 32 << 20 };

static wf_status load_lt(void) {
#define SYMBOL(member, symbol, parameters) {#symbol, offsetof(lt_functions, member)},
  static const wf_symbol symbols[] = {WF_LT_FUNCTIONS(SYMBOL)};
#undef SYMBOL
  const wf_library library = {.title = "cuBLASLt",
                              .remedy = "install the CUDA toolkit or its libcublas package",
                              .symbols = symbols,
                              .symbol_count = WF_COUNT_OF(symbols)};
  return wf_cuda_load_toolkit(library, "cublasLt", &lt);
}

wf_status wf_blas_find_library(void) { return wf_run_once(&loading, load_lt); }

// Below this, the portable kernel takes a few microseconds, fuses its epilogue and joins a graph.
// A thin matrix costs as much as a whole tile, since reading the other one is what takes the time.
static bool is_large(const wf_gemm_shape *shape) {
  double work = (double)wf_max64(shape->m, 16) * (double)wf_max64(shape->n, 16) * (double)shape->k;
  return work * (double)shape->batch >= 0x1p26;
}

// cuBLASLt sums a few very long dot products in too few blocks to stay within float32's tolerance.
static bool is_long_dot_product(const wf_gemm_shape *shape, wf_dtype dtype) {
  return dtype == WF_FLOAT32 && shape->m <= 16 && shape->n <= 16 && shape->k > 65536;
}

static bool is_row_vector(const wf_operand *operand) {
  for (int axis = 0; axis < operand->ndim; axis++) {
    if (operand->shape[axis] > 1 && operand->strides[axis] != (axis == operand->ndim - 1))
      return false;
  }
  return true;
}

// Whether the epilogue only adds a bias, as cuBLASLt would. For halves it would skip the rounding
// before the addition, and its ReLU is not promised to keep NaN, so neither is used.
static bool only_adds_bias(const wf_step *step) {
  const wf_program *epilogue = step->epilogue;
  if (step->output.dtype != WF_FLOAT32 || epilogue->instruction_count != 3) return false;
  int64_t columns = step->output.shape[step->output.ndim - 1];
  if (epilogue->ndim == 0 || epilogue->shape[epilogue->ndim - 1] != columns) return false;
  const wf_instruction *code = epilogue->instructions;
  return epilogue->load_count == 1 && epilogue->store_count == 1 && epilogue->stored[0] == 2 &&
         (code[0].op == WF_OP_RESULT || code[1].op == WF_OP_RESULT) &&
         (code[0].op == WF_OP_LOAD || code[1].op == WF_OP_LOAD) && code[2].op == WF_OP_ADD &&
         code[2].arguments[0] != code[2].arguments[1] && epilogue->loads[0].alignment == 16 &&
         is_row_vector(&epilogue->loads[0]) && wf_gpu_is_row_major(&epilogue->stores[0]);
}

static unsigned element_type(wf_dtype dtype) {
  switch (dtype) {
  case WF_FLOAT16: return WF_CUDA_R_16F;
  case WF_BFLOAT16: return WF_CUDA_R_16BF;
  case WF_FLOAT64: return WF_CUDA_R_64F;
  default: return WF_CUDA_R_32F;
  }
}

static unsigned compute_type(wf_dtype dtype) {
  if (dtype == WF_FLOAT64) return WF_CUBLAS_COMPUTE_64F;
  bool rounds_inputs = dtype == WF_FLOAT32 && wf_cuda_allows_tf32();
  return rounds_inputs ? WF_CUBLAS_COMPUTE_32F_FAST_TF32 : WF_CUBLAS_COMPUTE_32F;
}

static unsigned set_option(const wf_blas_matmul *matmul, unsigned option, uint32_t value) {
  return lt.operation_set(matmul->operation, option, &value, sizeof value);
}

static unsigned set_bias(const wf_blas_matmul *matmul, uintptr_t address) {
  return lt.operation_set(matmul->operation, WF_CUBLASLT_MATMUL_DESC_BIAS_POINTER, &address,
                          sizeof address);
}

static unsigned describe_operation(wf_blas_matmul *matmul) {
  wf_dtype dtype = matmul->step->output.dtype;
  unsigned scale_type = dtype == WF_FLOAT64 ? WF_CUDA_R_64F : WF_CUDA_R_32F;
  unsigned result = lt.operation_create(&matmul->operation, compute_type(dtype), scale_type);
  const unsigned options[] = {WF_CUBLASLT_MATMUL_DESC_TRANSB, WF_CUBLASLT_MATMUL_DESC_TRANSA};
  for (int i = 0; i < 2 && !result; i++) {
    bool transposed = matmul->shape.inputs[i].transposed;
    result = set_option(matmul, options[i], transposed ? WF_CUBLAS_OP_T : WF_CUBLAS_OP_N);
  }
  if (result || !matmul->bias) return result;
  result = set_option(matmul, WF_CUBLASLT_MATMUL_DESC_EPILOGUE, WF_CUBLASLT_EPILOGUE_BIAS);
  // The heuristic learns the bias's alignment from this address, which it does not read.
  return result ? result : set_bias(matmul, (uintptr_t)matmul->bias->alignment);
}

static unsigned describe_matrix(wf_blas_matmul *matmul, int which, int64_t rows, int64_t columns,
                                const wf_gemm_input *matrix) {
  wf_lt_layout *layout = &matmul->layouts[which];
  unsigned result =
      lt.layout_create(layout, element_type(matmul->step->output.dtype),
                       (uint64_t)(matrix->transposed ? rows : columns),
                       (uint64_t)(matrix->transposed ? columns : rows), matrix->leading);
  int32_t batch = (int32_t)matmul->shape.batch;
  if (result || batch == 1) return result;
  result = lt.layout_set(*layout, WF_CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batch, sizeof batch);
  if (result) return result;
  return lt.layout_set(*layout, WF_CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                       &matrix->batch_stride, sizeof matrix->batch_stride);
}

// The power of two that divides the start of every row of every matrix of an operand.
static uint32_t alignment_of(const wf_blas_matmul *matmul, int alignment,
                             const wf_gemm_input *matrix) {
  uint64_t strides = (uint64_t)(matrix->leading | matrix->batch_stride);
  for (int axis = 0; axis < matmul->shape.outer_ndim; axis++) {
    strides |= (uint64_t)matrix->outer_strides[axis];
  }
  uint64_t bits = (uint64_t)alignment | strides * wf_dtype_size(matmul->step->output.dtype);
  return (uint32_t)(bits & -bits);
}

// Leaves `*count` at zero if cuBLASLt has no algorithm.
static unsigned choose(wf_lt_handle handle, const wf_blas_matmul *matmul,
                       const wf_gemm_input *result_matrix, wf_lt_choice *choice, int *count) {
  const wf_operand *inputs = matmul->inputs;
  const wf_gemm_input *matrices = matmul->shape.inputs;
  uint32_t result_alignment =
      alignment_of(matmul, matmul->output ? matmul->output->alignment : 16, result_matrix);
  const uint32_t wishes[][2] = {
      {WF_CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES,
       alignment_of(matmul, inputs[1].alignment, &matrices[1])},
      {WF_CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
       alignment_of(matmul, inputs[0].alignment, &matrices[0])},
      {WF_CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, result_alignment},
      {WF_CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, result_alignment},
      // Partial sums stay in the accumulator's type.
      {WF_CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, WF_CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE}};
  const uint64_t scratch = MAX_SCRATCH_BYTES;

  wf_lt_preference preference = NULL;
  unsigned result = lt.preference_create(&preference);
  if (result) return result;
  result = lt.preference_set(preference, WF_CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &scratch,
                             sizeof scratch);
  for (size_t i = 0; i < WF_COUNT_OF(wishes) && !result; i++) {
    result = lt.preference_set(preference, wishes[i][0], &wishes[i][1], sizeof(uint32_t));
  }
  const wf_lt_layout *layouts = matmul->layouts;
  if (!result) {
    result = lt.choose(handle, matmul->operation, layouts[1], layouts[0], layouts[2], layouts[2],
                       preference, 1, choice, count);
  }
  lt.preference_destroy(preference);
  return result;
}

static unsigned describe(wf_cuda_device *device, wf_blas_matmul *matmul, bool *is_supported) {
  const wf_gemm_shape *shape = &matmul->shape;
  const wf_gemm_input result_matrix = {.leading = shape->n, .batch_stride = shape->m * shape->n};
  wf_lt_choice choice = {0};
  int count = 0;
  unsigned result = device->blas ? 0 : lt.create(&device->blas);
  if (!result) result = describe_operation(matmul);
  if (!result) result = describe_matrix(matmul, 0, shape->m, shape->k, &shape->inputs[0]);
  if (!result) result = describe_matrix(matmul, 1, shape->k, shape->n, &shape->inputs[1]);
  if (!result) result = describe_matrix(matmul, 2, shape->m, shape->n, &result_matrix);
  if (!result) result = choose(device->blas, matmul, &result_matrix, &choice, &count);
  *is_supported = !result && count > 0 && choice.status == 0;
  matmul->algorithm = choice.algorithm;
  matmul->workspace_bytes = matmul->weight_bytes + matmul->result_bytes + choice.workspace_bytes;
  return result;
}

// The bytes of the result that one call computes.
static int64_t call_bytes(const wf_blas_matmul *matmul) {
  const wf_gemm_shape *shape = &matmul->shape;
  return shape->batch * shape->m * shape->n * (int64_t)wf_dtype_size(matmul->step->output.dtype);
}

static void place_result(wf_blas_matmul *matmul) {
  const wf_step *step = matmul->step;
  if (!step->epilogue) {
    matmul->output = &step->output;
  } else if (matmul->shape.batch == 1 && only_adds_bias(step)) {
    matmul->bias = &step->epilogue->loads[0];
    matmul->output = &step->epilogue->stores[0];
  } else {
    matmul->output = wf_gpu_stored_result(step);
  }
  if (!matmul->output) {
    matmul->result_bytes = (size_t)wf_round_up(matmul->shape.call_count * call_bytes(matmul), 256);
  }
}

// The inputs of the plain product that a quantised one is, once its weights are decoded. False if
// it is better off with the portable kernels.
static bool decode_weights(wf_blas_matmul *matmul) {
  enum { FEWEST_ROWS = 9 };
  const wf_step *step = matmul->step;
  const wf_quantized_mm_attributes *how = step->attributes;
  int64_t rows = step->output.shape[step->output.ndim - 2];
  if (wf_cuda_use_of_decoded_weights() == WF_USE_NEVER || how->gathered || rows < FEWEST_ROWS)
    return false;
  wf_operand weights = wf_gpu_decoded_weights(step, matmul->weight_shape, matmul->weight_strides);
  matmul->inputs[1] = weights;
  int64_t bytes =
      wf_gpu_element_count(weights.ndim, weights.shape) * (int64_t)wf_dtype_size(weights.dtype);
  matmul->weight_bytes = (size_t)wf_round_up(bytes, 256);
  return true;
}

// Sets the inputs and the shape, and returns whether cuBLASLt should be asked.
static bool is_for_blas(wf_blas_matmul *matmul) {
  const wf_step *step = matmul->step;
  bool is_quantized = step->kernel == WF_KERNEL_QUANTIZED_MM;
  if (!is_quantized && (step->kernel != WF_KERNEL_MATMUL || wf_gpu_is_matvec(step))) return false;
  memcpy(matmul->inputs, step->inputs, sizeof matmul->inputs);
  if (is_quantized && !decode_weights(matmul)) return false;
  if (!wf_gemm_shape_of(&(wf_step){.inputs = matmul->inputs}, &matmul->shape)) return false;
  if (is_quantized && wf_cuda_use_of_decoded_weights() == WF_USE_ALWAYS) return true;
  return is_large(&matmul->shape) && !is_long_dot_product(&matmul->shape, step->output.dtype);
}

wf_status wf_blas_prepare(wf_cuda_device *device, const wf_step *step, wf_blas_matmul **matmul) {
  *matmul = NULL;
  if (!is_for_blas(&(wf_blas_matmul){.step = step}) || !wf_try_once(&loading, load_lt))
    return WF_OK;

  wf_blas_matmul *made = calloc(1, sizeof *made);
  unsigned result = WF_CUBLAS_STATUS_ALLOC_FAILED;
  bool is_supported = false;
  if (made) {
    made->step = step;
    is_for_blas(made);
    place_result(made);
    result = describe(device, made, &is_supported);
  }
  if (is_supported) {
    *matmul = made;
    return WF_OK;
  }
  wf_blas_free(made);
  if (result != WF_CUBLAS_STATUS_ALLOC_FAILED) return WF_OK;
  return wf_fail(WF_MEMORY_ERROR, "[matmul] out of memory while preparing cuBLASLt");
}

wf_status wf_blas_run(wf_cuda_device *device, const wf_blas_matmul *matmul, const wf_run *run,
                      bool *queued) {
  static const float float_one = 1;
  static const double double_one = 1, zero = 0;  // a double's zero is a float's too
  const wf_step *step = matmul->step;
  const void *one = step->output.dtype == WF_FLOAT64 ? (const void *)&double_one : &float_one;
  int64_t size = (int64_t)wf_dtype_size(step->output.dtype);
  const char *a = run->addresses[step->inputs[0].address];
  const char *b = matmul->weight_bytes ? run->workspace : run->addresses[step->inputs[1].address];
  char *c = matmul->output ? run->addresses[matmul->output->address]
                           : (char *)run->workspace + matmul->weight_bytes;
  size_t taken = matmul->weight_bytes + matmul->result_bytes,
         scratch_bytes = matmul->workspace_bytes - taken;
  void *scratch = scratch_bytes ? (char *)run->workspace + taken : NULL;
  const wf_lt_layout *layouts = matmul->layouts;

  unsigned result =
      matmul->bias ? set_bias(matmul, (uintptr_t)run->addresses[matmul->bias->address]) : 0;
  for (int64_t call = 0; call < matmul->shape.call_count && !result; call++) {
    result = lt.matmul(
        device->blas, matmul->operation, one, b + size * wf_gemm_offset(&matmul->shape, 1, call),
        layouts[1], a + size * wf_gemm_offset(&matmul->shape, 0, call), layouts[0], &zero, c,
        layouts[2], c, layouts[2], &matmul->algorithm, scratch, scratch_bytes, device->queue);
    *queued |= result == 0;
    c += call_bytes(matmul);
  }
  if (result == 0) return WF_OK;
  return wf_fail(result == WF_CUBLAS_STATUS_ALLOC_FAILED ? WF_MEMORY_ERROR : WF_DEVICE_ERROR,
                 "[matmul] cuBLASLt failed with status %u", result);
}

void wf_blas_free(wf_blas_matmul *matmul) {
  if (!matmul) return;
  if (matmul->operation) lt.operation_destroy(matmul->operation);
  for (size_t i = 0; i < WF_COUNT_OF(matmul->layouts); i++) {
    if (matmul->layouts[i]) lt.layout_destroy(matmul->layouts[i]);
  }
  free(matmul);
}
