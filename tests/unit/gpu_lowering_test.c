// Lowers a broad sample of steps without a GPU: checks what their sources may depend on, and
// compiles each with NVRTC. The conformance table checks what the kernels compute.
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>
#include <dlfcn.h>
#include <string.h>

#include "backend/cuda/compiler.h"
#include "backend/cuda/solver.h"
#include "backend/gpu/gpu.h"
#include "backend/vulkan/glsl_module.h"
#include "base/util.h"
#include "core/kernels/attention.h"
#include "core/kernels/fft.h"
#include "core/kernels/quantized.h"
#include "core/kernels/rope.h"
#include "core/kernels/rowwise.h"
#include "gpu_steps.h"

static const wf_gpu_target hopper = {.dialect = WF_GPU_CUDA,
                                     .architecture = 90,
                                     .has_half_arithmetic = true,
                                     .subgroup_size = 32,
                                     .multiprocessor_count = 132,
                                     .max_group_size = 1024,
                                     .max_shared_bytes = 49152,
                                     .max_groups = {INT32_MAX, 65535, 65535},
                                     .has_byte_dots = true,
                                     .matrices = WF_GPU_PTX_MATRICES};

static wf_step scale(wf_operand x) {
  const wf_instruction *code = COPY(wf_instruction, {WF_OP_LOAD, x.dtype, {0}},
                                    {WF_OP_SCALAR, x.dtype, {0}}, {WF_OP_MUL, x.dtype, {0, 1}});
  return (wf_step){WF_KERNEL_MAP, "scale", .program = program_of(x, x.dtype, code, 3)};
}

static bool takes(wf_type_rule rule, wf_dtype dtype) {
  if (rule == WF_RULE_FLOAT || rule == WF_RULE_INTEGER) {
    return wf_dtype_is_float(dtype) == (rule == WF_RULE_FLOAT);
  }
  return rule == WF_RULE_NUMBER || rule == WF_RULE_COMPARE;
}

// Each op that takes the dtype, and a cast to each dtype. Nothing uses the values, so the compiler
// checks them all and spends no time on their code.
static wf_step every_op(wf_dtype dtype) {
  wf_instruction *code = WF_ARENA_NEW(&arena, wf_instruction, WF_MAX_INSTRUCTIONS);
  int count = 0;
  code[count++] = (wf_instruction){WF_OP_LOAD, dtype, {0}};
  for (int op = 0; op < WF_OP_COUNT; op++) {
    wf_type_rule rule = wf_scalar_ops[op].rule;
    if (!takes(rule, dtype)) continue;
    code[count++] = (wf_instruction){op, rule == WF_RULE_COMPARE ? WF_BOOL : dtype, {0}};
  }
  for (wf_dtype to = WF_BOOL; to < WF_COMPLEX64; to++) {
    code[count++] = (wf_instruction){WF_OP_CAST, to, {0}};
  }
  code[count++] = (wf_instruction){WF_OP_COMMIT, dtype, {0}};
  return (wf_step){WF_KERNEL_MAP, "ops",
                   .program = program_of(ARRAY(dtype, 9), dtype, code, count)};
}

static wf_step special_ops(void) {
  const wf_instruction *code =
      COPY(wf_instruction, {WF_OP_LOAD, WF_COMPLEX64, {0}}, {WF_OP_REAL, WF_FLOAT32, {0}},
           {WF_OP_IMAG, WF_FLOAT32, {0}}, {WF_OP_COMPLEX, WF_COMPLEX64, {2, 1}},
           {WF_OP_BITCAST, WF_INT64, {3}}, {WF_OP_SCALAR, WF_INT64, {0}},
           {WF_OP_CHECK_INDEX, WF_INT64, {4, 5}}, {WF_OP_LESS, WF_BOOL, {1, 2}},
           {WF_OP_WHERE, WF_INT64, {7, 6, 5}});
  return (wf_step){WF_KERNEL_MAP, "special",
                   .program = program_of(ARRAY(WF_COMPLEX64, 1 << 20), WF_INT64, code, 9)};
}

static wf_step reduce(wf_reduce_op op, wf_operand x, uint32_t axes) {
  int64_t count = 1;
  for (int axis = 0; axis < x.ndim; axis++) count *= axes >> axis & 1 ? 1 : x.shape[axis];
  const wf_instruction *code = COPY(wf_instruction, {WF_OP_LOAD, x.dtype, {0}});
  return (wf_step){WF_KERNEL_REDUCE, "reduce", COPY(wf_reduce_attributes, {op, axes, 0}),
                   .output = ARRAY(op >= WF_REDUCE_ARGMAX ? WF_UINT32 : x.dtype, count),
                   .program = program_of(x, WF_NO_DTYPE, code, 1)};
}

static wf_step matmul(wf_dtype dtype, int64_t batch, int64_t m, int64_t k, int64_t n) {
  return with_bias_and_relu(
      kernel(WF_KERNEL_MATMUL, NULL, ARRAY(dtype, batch, m, n), 2,
             COPY(wf_operand, ARRAY(dtype, batch, m, k), ARRAY(dtype, batch, k, n))));
}

#define CONV(...) conv_in(WF_FLOAT32, __VA_ARGS__)

static wf_step pool(wf_kernel_id id, wf_dtype dtype, wf_window window, int input_count) {
  wf_operand x = ARRAY(dtype, 100, window.input[0], window.input[1], 6);
  wf_operand y = ARRAY(dtype, 100, window.output[0], window.output[1], 6);
  bool unpools = id == WF_KERNEL_MAX_UNPOOL;
  return kernel(id, COPY(wf_window, window), unpools ? x : y, input_count,
                COPY(wf_operand, x, unpools ? y : x));
}

static wf_step scatter(wf_scatter_op op, wf_dtype dtype) {
  return kernel(WF_KERNEL_SCATTER, COPY(wf_scatter_attributes, {1, op, false}), ARRAY(dtype, 5, 9),
                3, COPY(wf_operand, ARRAY(dtype, 5, 9), ARRAY(WF_INT64, 5, 3), ARRAY(dtype, 5, 3)));
}

// Four gathered products with eight quantised matrices of 256 by 512.
static wf_step quantized(wf_quant_mode mode, int bits, wf_dtype dtype, int64_t rows,
                         bool transpose) {
  wf_quant_format format = {mode, bits, wf_quant_mode_info(mode)->block_length};
  int64_t groups = 512 / format.group_size, bytes = groups * wf_quant_group_bytes(format);
  wf_operand scales = ARRAY(mode == WF_QUANT_AFFINE ? dtype : WF_UINT8, 8, 256, groups);
  wf_operand data =
      wf_is_gguf(format) ? ARRAY(WF_UINT8, 8, 256, bytes) : ARRAY(WF_UINT32, 8, 256, bytes / 4);
  wf_operand *inputs = COPY(wf_operand, ARRAY(dtype, 4, rows, transpose ? 512 : 256), data, scales,
                            scales, {0}, {0});
  int count = 3 + wf_quant_part_count(format);
  inputs[count - 2] = inputs[count - 1] = ARRAY(WF_INT64, 4);
  return kernel(WF_KERNEL_QUANTIZED_MM,
                COPY(wf_quantized_mm_attributes,
                     {format, transpose, .gathered = true, .may_round = dtype == WF_FLOAT16}),
                ARRAY(dtype, 4, rows, transpose ? 256 : 512), count, inputs);
}

static void visit_indexed(void (*visit)(wf_step)) {
  for (wf_quant_mode mode = 0; wf_quant_mode_info(mode); mode++) {
    visit(quantized(mode, wf_quant_mode_info(mode)->bits, WF_BFLOAT16, 1, true));
  }
  visit(quantized(WF_QUANT_AFFINE, 4, WF_FLOAT16, 1, true));
  visit(quantized(WF_QUANT_AFFINE, 3, WF_FLOAT32, 3, false));
  visit(quantized(WF_QUANT_AFFINE, 8, WF_FLOAT16, 100, true));
  visit(kernel(WF_KERNEL_DEQUANTIZE, COPY(wf_quant_format, {WF_QUANT_Q8_0, 8, 32}),
               ARRAY(WF_FLOAT32, 32), 1, COPY(wf_operand, ARRAY(WF_UINT8, 34))));
  wf_operand picks = ARRAY(WF_INT64, 4), huge = ARRAY(WF_FLOAT64, 1 << 24, 16, 16);
  visit(kernel(WF_KERNEL_GATHER_MM, NULL, ARRAY(WF_FLOAT64, 4, 2, 16), 4,
               COPY(wf_operand, ARRAY(WF_FLOAT64, 3, 2, 16), huge, picks, picks)));
  huge = strided(huge, COPY(int64_t, 256, 1, 16));
  visit(kernel(WF_KERNEL_GATHER_MM, NULL, ARRAY(WF_FLOAT64, 4, 2, 16), 4,
               COPY(wf_operand, ARRAY(WF_FLOAT64, 3, 2, 16), huge, picks, picks)));
  wf_operand square = ARRAY(WF_FLOAT16, 50, 50);
  visit(kernel(WF_KERNEL_SEGMENTED_MM, NULL, ARRAY(WF_FLOAT16, 4, 50, 50), 3,
               COPY(wf_operand, square, square, ARRAY(WF_INT64, 4, 2))));
}

static wf_step fft(int64_t rows, int64_t length, bool is_inverse, bool is_real) {
  wf_operand signal = ARRAY(is_real ? WF_FLOAT32 : WF_COMPLEX64, rows, length);
  wf_operand spectrum = ARRAY(WF_COMPLEX64, rows, is_real ? length / 2 + 1 : length);
  return kernel(WF_KERNEL_FFT, COPY(wf_fft_attributes, {length, 1, is_inverse, is_real}),
                is_inverse ? signal : spectrum, 1,
                COPY(wf_operand, is_inverse ? spectrum : signal));
}

static void visit_generated(void (*visit)(wf_step)) {
  for (wf_dtype dtype = WF_BOOL; dtype < WF_COMPLEX64; dtype++) visit(every_op(dtype));
  visit(special_ops());
  visit(scale(ARRAY(WF_BFLOAT16, 1 << 24)));
  visit(scale(ARRAY(WF_UINT8, (INT64_C(1) << 32) + 1)));
  visit(scale(strided(ARRAY(WF_FLOAT32, 7, 5, 3), COPY(int64_t, -1, 0, 7))));
  visit(scale(strided(ARRAY(WF_FLOAT32, 8192, 8192), COPY(int64_t, 1, 8192))));
  visit(scale(strided(ARRAY(WF_INT64, 3, 40, 50), COPY(int64_t, 2000, 1, 40))));
  visit(reduce(WF_REDUCE_SUM, ARRAY(WF_FLOAT32, 8192, 8192), 1));
  visit(with_bias_and_relu(reduce(WF_REDUCE_MAX, ARRAY(WF_FLOAT32, 100, 10), 2)));
  visit(reduce(WF_REDUCE_PROD, ARRAY(WF_INT64, 4, 5, 6, 7), 5));
  visit(reduce(WF_REDUCE_ARGMIN, ARRAY(WF_UINT32, INT64_C(1) << 31), 1));
  visit(reduce(WF_REDUCE_SUM, ARRAY(WF_FLOAT64, 3, 0), 2));
}

static void visit_portable(void (*visit)(wf_step)) {
  visit(kernel(WF_KERNEL_ARANGE, NULL, ARRAY(WF_INT64, 10), 0, NULL));
  visit(kernel(WF_KERNEL_RANDOM_BITS, NULL, ARRAY(WF_UINT32, 3, 5), 1,
               COPY(wf_operand, ARRAY(WF_UINT32, 3, 2))));
  visit(kernel(WF_KERNEL_GATHER, COPY(wf_gather_attributes, {0}), ARRAY(WF_FLOAT16, 4, 8), 2,
               COPY(wf_operand, ARRAY(WF_FLOAT16, 9, 8), ARRAY(WF_INT64, 4, 1))));
  visit(fft(7, 1, false, false));
  visit(fft(7, 2048, false, true));
  visit(fft(7, 366, true, true));
  visit(fft(1 << 12, 1 << 20, true, false));
  visit(scatter(WF_SCATTER_ASSIGN, WF_BOOL));
  visit(scatter(WF_SCATTER_ADD, WF_FLOAT32));
  visit(scatter(WF_SCATTER_ADD, WF_INT32));
  visit(scatter(WF_SCATTER_MAX, WF_INT64));
  visit(matmul(WF_FLOAT32, 1, 100, 256, 128));
  visit(matmul(WF_BFLOAT16, 1, 4, 100000, 5));
  visit(matmul(WF_FLOAT16, 3, 40000, 64, 40000));
  visit(matmul(WF_FLOAT64, 1, 1000, 256, 128));
  visit(CONV(WF_KERNEL_CONV, square_window(28, 5, 1, 0), 1000, 1, 6, 1));
  visit(CONV(WF_KERNEL_CONV, square_window(12, 5, 1, 0), 100, 6, 16, 1));
  visit(CONV(WF_KERNEL_CONV, square_window(56, 3, 1, 1), 8, 32, 32, 32));
  visit(CONV(WF_KERNEL_CONV_INPUT_GRAD, square_window(12, 5, 1, 0), 100, 6, 16, 1));
  visit(CONV(WF_KERNEL_CONV_INPUT_GRAD, square_window(56, 3, 2, 1), 8, 128, 128, 2));
  visit(CONV(WF_KERNEL_CONV_WEIGHT_GRAD, square_window(28, 5, 1, 0), 100, 1, 6, 1));
  visit(CONV(WF_KERNEL_CONV_WEIGHT_GRAD, square_window(56, 3, 1, 1), 8, 32, 32, 32));
  visit(pool(WF_KERNEL_MAX_POOL, WF_INT8, square_window(24, 2, 2, 0), 1));
  visit(pool(WF_KERNEL_MAX_POOL, WF_FLOAT32, square_window(24, 3, 2, 1), 2));
  visit(pool(WF_KERNEL_MAX_UNPOOL, WF_FLOAT32, square_window(24, 2, 2, 0), 2));
  visit(pool(WF_KERNEL_MAX_UNPOOL, WF_BFLOAT16, square_window(24, 3, 2, 1), 2));
}

static wf_step rowwise(wf_rowwise_op op, wf_dtype dtype, int64_t width) {
  wf_operand x = ARRAY(dtype, 100, width);
  return kernel(WF_KERNEL_ROWWISE, COPY(wf_rowwise_attributes, {.op = op}),
                wf_rowwise_reduces(op) ? ARRAY(dtype, 100) : x,
                1 + (wf_rowwise_takes_labels(op) || wf_rowwise_takes_cotangent(op)),
                COPY(wf_operand, x, wf_rowwise_takes_labels(op) ? ARRAY(WF_INT64, 100) : x));
}

static wf_step rope_angles(int input_count) {
  return kernel(WF_KERNEL_ROPE_ANGLES, COPY(wf_rope_attributes, {9, 32, 10000, 1, 0, WF_FLOAT32}),
                ARRAY(WF_FLOAT32, 3, 9, 2, 32), input_count,
                COPY(wf_operand, ARRAY(WF_INT64, 3), ARRAY(WF_FLOAT32, 32)));
}

static wf_step attention(wf_kernel_id id, wf_dtype dtype, wf_dtype mask, int64_t count) {
  wf_operand queries = ARRAY(dtype, 2, 8, count, 32), keys = ARRAY(dtype, 2, 2, 4096, 32);
  wf_operand totals = ARRAY(dtype == WF_FLOAT64 ? dtype : WF_FLOAT32, 2, 8, count);
  bool is_grad = id == WF_KERNEL_ATTENTION_GRAD;
  wf_step step = kernel(id, COPY(wf_attention_attributes, {1, 99, 0, true, true}),
                        ARRAY(WF_UINT8, 1 << 26), is_grad ? 8 : 5,
                        COPY(wf_operand, queries, keys, keys, ARRAY(mask, 2, 8, count, 4096),
                             ARRAY(WF_INT64, 2), queries, totals, totals));
  step.output_count = is_grad ? 3 : 2;
  step.outputs = COPY(wf_operand, queries, is_grad ? keys : totals, keys);
  return step;
}

static void visit_fast(void (*visit)(wf_step)) {
  visit(rowwise(WF_ROWWISE_SOFTMAX, WF_FLOAT16, 50000));
  visit(rowwise(WF_ROWWISE_LOG_SOFTMAX, WF_FLOAT64, 100));
  visit(rowwise(WF_ROWWISE_CROSS_ENTROPY, WF_FLOAT32, 10));
  visit(with_bias_and_relu(rowwise(WF_ROWWISE_RMS_NORM, WF_BFLOAT16, 576)));
  visit(rowwise(WF_ROWWISE_LAYER_NORM_GRAD, WF_FLOAT32, INT64_C(1) << 26));
  visit(rope_angles(1));
  visit(rope_angles(2));
  visit(attention(WF_KERNEL_ATTENTION, WF_BFLOAT16, WF_BOOL, 100000));
  visit(attention(WF_KERNEL_ATTENTION, WF_FLOAT64, WF_FLOAT64, 1));
  visit(attention(WF_KERNEL_ATTENTION_GRAD, WF_FLOAT16, WF_FLOAT32, 100));
}

// The steps that take most of the time when a large language model decodes.
static void visit_decoding(void (*visit)(wf_step)) {
  wf_operand weights = strided(ARRAY(WF_BFLOAT16, 4096, 14336), COPY(int64_t, 1, 4096));
  visit(kernel(WF_KERNEL_MATMUL, NULL, ARRAY(WF_BFLOAT16, 1, 14336), 2,
               COPY(wf_operand, ARRAY(WF_BFLOAT16, 1, 4096), weights)));
  wf_operand queries = ARRAY(WF_BFLOAT16, 1, 32, 1, 128),
             keys = ARRAY(WF_BFLOAT16, 1, 8, 2048, 128);
  wf_step step = kernel(
      WF_KERNEL_ATTENTION, COPY(wf_attention_attributes, {1, 9999, 0, false, true}),
      ARRAY(WF_UINT8, 1 << 14), 4, COPY(wf_operand, queries, keys, keys, ARRAY(WF_INT64, 1)));
  step.output_count = 2;
  step.outputs = COPY(wf_operand, queries, ARRAY(WF_FLOAT32, 1, 32, 1));
  visit(step);
}

static void visit_squares(void (*visit)(wf_step)) {
  visit(matmul(WF_FLOAT16, 1, 4096, 4096, 4096));
  visit(conv_in(WF_FLOAT16, WF_KERNEL_CONV_WEIGHT_GRAD, square_window(56, 3, 1, 1), 8, 64, 64, 1));
  visit(quantized(WF_QUANT_AFFINE, 4, WF_FLOAT16, 4096, true));
  visit(attention(WF_KERNEL_ATTENTION, WF_FLOAT16, WF_BOOL, 100));
}

static wf_gpu_lowering lower(const wf_gpu_target *target, wf_step step) {
  wf_gpu_lowering lowering;
  if (wf_gpu_lower(target, &step, &arena, &lowering) != WF_OK) fail_msg("%s", wf_last_error());
  assert_true(lowering.launch_count > 0);
  return lowering;
}

static void compile_launches(const wf_gpu_lowering *lowering) {
  wf_cuda_compiler compiler;
  assert_int_equal(wf_cuda_compiler_init(&compiler, hopper.architecture), WF_OK);
  for (int i = 0; i < lowering->launch_count; i++) {
    wf_text binary = {0};
    wf_status status = compiler.cache.compile(&compiler, lowering->launches[i].source, &binary);
    wf_text_free(&binary);
    if (status != WF_OK) fail_msg("%s", wf_last_error());
  }
}

static void compile_step(wf_step step) {
  wf_gpu_lowering lowering = lower(&hopper, step);
  compile_launches(&lowering);
}

static void generated_kernels_compile_with_nvrtc(void **state) {
  (void)state;
  if (wf_cuda_find_compiler() != WF_OK) skip();
  visit_generated(compile_step);
}

static void portable_kernels_compile_with_nvrtc(void **state) {
  (void)state;
  if (wf_cuda_find_compiler() != WF_OK) skip();
  visit_portable(compile_step);
  visit_fast(compile_step);
}

static void indexed_and_quantized_kernels_compile_with_nvrtc(void **state) {
  (void)state;
  if (wf_cuda_find_compiler() != WF_OK) skip();
  visit_indexed(compile_step);
  visit_decoding(compile_step);
}

static void kernels_of_squares_compile_with_nvrtc(void **state) {
  (void)state;
  if (wf_cuda_find_compiler() != WF_OK) skip();
  visit_squares(compile_step);
}

static __typeof__(wf_glsl_compile) *compile_glsl;
static wf_gpu_matrices glsl_matrices;

static void append(void *text, const void *bytes, size_t length) {
  wf_text_append(text, bytes, length);
}

static void compile_with_glslang(wf_step step) {
  wf_gpu_target target = hopper;
  target.dialect = WF_GPU_GLSL;
  target.matrices = glsl_matrices;
  target.has_half_arithmetic = false;
  target.keeps_specials = target.converts_halves = true;
  const char *source = lower(&target, step).launches[0].source;
  assert_non_null(strstr(source, "#define MATRICES"));
  wf_text output = {0};
  if (!compile_glsl(source, append, &output)) fail_msg("%s", output.data);
  wf_text_free(&output);
}

// lavapipe has no cooperative matrices, so nothing else compiles these.
static void kernels_of_squares_compile_with_glslang(void **state) {
  (void)state;
  char *program = realpath("/proc/self/exe", NULL);
  wf_text path = {0};
  if (program)
    wf_text_printf(&path, "%.*s/../lib/libweft-glsl.so", (int)(strrchr(program, '/') - program),
                   program);
  void *module = path.length ? dlopen(path.data, RTLD_NOW) : NULL;
  wf_text_free(&path);
  free(program);
  if (!module) skip();
  __typeof__(wf_glsl_start) *start;
  __typeof__(wf_glsl_has_khr_matrices) *has_khr_matrices;
  *(void **)&start = dlsym(module, "wf_glsl_start");
  *(void **)&has_khr_matrices = dlsym(module, "wf_glsl_has_khr_matrices");
  *(void **)&compile_glsl = dlsym(module, "wf_glsl_compile");
  assert_non_null(start());
  wf_gpu_matrices last = has_khr_matrices() ? WF_GPU_KHR_MATRICES : WF_GPU_NV_MATRICES;
  for (glsl_matrices = WF_GPU_NV_MATRICES; glsl_matrices <= last; glsl_matrices++) {
    visit_squares(compile_with_glslang);
  }
}

static void the_kernels_around_cusolver_compile_with_nvrtc(void **state) {
  (void)state;
  if (wf_cuda_find_compiler() != WF_OK) skip();
  compile_launches(&(wf_gpu_lowering){
      .launch_count = 2,
      .launches = {{.source = wf_solver_begin_source}, {.source = wf_solver_end_source}}});
}

static void the_kernels_before_libraries_compile_with_nvrtc(void **state) {
  (void)state;
  if (wf_cuda_find_compiler() != WF_OK) skip();
  wf_step step = quantized(WF_QUANT_Q4_K, 4, WF_BFLOAT16, 100, true);
  wf_gpu_lowering lowering;
  assert_int_equal(wf_gpu_lower_weights(&hopper, &step, &arena, &lowering), WF_OK);
  compile_launches(&lowering);
}

static void an_epilogue_alone_compiles_with_nvrtc(void **state) {
  (void)state;
  if (wf_cuda_find_compiler() != WF_OK) skip();
  wf_step step = matmul(WF_BFLOAT16, 1, 4096, 4096, 4096);
  wf_gpu_lowering lowering;
  assert_int_equal(wf_gpu_lower_epilogue(&hopper, &step, NULL, 0, &arena, &lowering), WF_OK);
  assert_int_equal(lowering.launch_count, 1);
  compile_launches(&lowering);
}

static wf_step growing_step(int kind, int64_t batch) {
  if (kind == 0) return scale(ARRAY(WF_FLOAT32, batch, 3));
  if (kind == 1) return reduce(WF_REDUCE_SUM, ARRAY(WF_FLOAT32, 8, batch), 2);
  if (kind == 2) return matmul(WF_FLOAT32, 1, batch, batch, 84);
  return CONV(WF_KERNEL_CONV + kind - 3, square_window(12, 5, 1, 0), batch, 6, 16, 1);
}

// Tiles and teams go by powers of two, so a size that doubles may cross a threshold or two.
static void a_growing_batch_reuses_its_kernels(void **state) {
  (void)state;
  enum { KINDS = 6, MOST_KERNELS = 3 };
  for (int kind = 0; kind < KINDS; kind++) {
    const char *seen[MOST_KERNELS] = {0};
    for (int64_t batch = 100; batch < 200; batch++) {
      wf_gpu_lowering lowering = lower(&hopper, growing_step(kind, batch));
      for (int i = 0; i < lowering.launch_count; i++) {
        const char *source = lowering.launches[i].source;
        int at = 0;
        while (at < MOST_KERNELS && seen[at] && strcmp(seen[at], source) != 0) at++;
        if (at == MOST_KERNELS) fail_msg("step %d has too many kernels", kind);
        if (at < MOST_KERNELS) seen[at] = source;
      }
    }
  }
}

static void long_sums_with_few_outputs_fill_the_device(void **state) {
  (void)state;
  const wf_step steps[] = {
      reduce(WF_REDUCE_SUM, ARRAY(WF_FLOAT32, 1 << 24), 1), matmul(WF_FLOAT32, 1, 4, 100000, 5),
      CONV(WF_KERNEL_CONV_WEIGHT_GRAD, square_window(28, 5, 1, 0), 100, 1, 6, 1)};
  for (size_t i = 0; i < WF_COUNT_OF(steps); i++) {
    wf_gpu_lowering lowering = lower(&hopper, steps[i]);
    assert_int_equal(lowering.launch_count, 2);
    assert_true(lowering.launches[0].groups[0] >= (uint32_t)hopper.multiprocessor_count);
    assert_true(lowering.workspace_bytes > 0);
  }
}

static void vulkan_grids_fold_to_fit_their_limit(void **state) {
  (void)state;
  wf_gpu_target target = hopper;
  target.dialect = WF_GPU_GLSL;
  target.max_groups[0] = 65535;
  int64_t count = INT64_C(1) << 30;
  wf_gpu_launch launch =
      lower(&target, kernel(WF_KERNEL_ARANGE, NULL, ARRAY(WF_INT32, count), 0, NULL)).launches[0];
  assert_true(launch.groups[0] <= 65535 && launch.groups[1] <= 65535);
  assert_true((int64_t)launch.groups[0] * launch.groups[1] * launch.group_size >= count);
}

// An argument is a pattern for the names of the tests to run.
int main(int count, char **arguments) {
  if (count > 1) cmocka_set_test_filter(arguments[1]);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(generated_kernels_compile_with_nvrtc),
      cmocka_unit_test(portable_kernels_compile_with_nvrtc),
      cmocka_unit_test(indexed_and_quantized_kernels_compile_with_nvrtc),
      cmocka_unit_test(kernels_of_squares_compile_with_nvrtc),
      cmocka_unit_test(kernels_of_squares_compile_with_glslang),
      cmocka_unit_test(the_kernels_before_libraries_compile_with_nvrtc),
      cmocka_unit_test(an_epilogue_alone_compiles_with_nvrtc),
      cmocka_unit_test(the_kernels_around_cusolver_compile_with_nvrtc),
      cmocka_unit_test(a_growing_batch_reuses_its_kernels),
      cmocka_unit_test(long_sums_with_few_outputs_fill_the_device),
      cmocka_unit_test(vulkan_grids_fold_to_fit_their_limit),
  };
  return cmocka_run_group_tests(tests, NULL, free_samples);
}
