// Times custom kernels in Metal against the same in CUDA on a GPU, and against C loops on the CPU.
#include <math.h>
#include <stdio.h>
#include <time.h>
#include <weft/weft.h>

#include "base/pool.h"

enum { COLUMNS = 4096, GROUP = 256, ROWS_PER_TASK = 16, CHAIN = 10, TRIES = 7 };

typedef struct contest {
  const char *name, *metal, *cuda;
  wf_kernel_callback loop;
  bool reduces;
} contest;

static void scale_rows(void *context, int64_t task, int thread) {
  (void)thread;
  const wf_kernel_work *work = context;
  const float *x = work->inputs[0].data;
  float *y = work->outputs[0].data;
  for (int64_t i = task * ROWS_PER_TASK * COLUMNS; i < (task + 1) * ROWS_PER_TASK * COLUMNS; i++)
    y[i] = 2 * x[i] + 1;
}

static void sum_rows(void *context, int64_t task, int thread) {
  (void)thread;
  const wf_kernel_work *work = context;
  const float *x = work->inputs[0].data;
  for (int64_t row = task * ROWS_PER_TASK; row < (task + 1) * ROWS_PER_TASK; row++) {
    float sum = 0;
    for (int64_t i = 0; i < COLUMNS; i++) sum += x[row * COLUMNS + i];
    ((float *)work->outputs[0].data)[row] = sum;
  }
}

static void scale_loop(const wf_kernel_work *work) {
  wf_parallel_for(work->inputs[0].shape.items[0] / ROWS_PER_TASK, scale_rows, (void *)work);
}

static void sum_loop(const wf_kernel_work *work) {
  wf_parallel_for(work->inputs[0].shape.items[0] / ROWS_PER_TASK, sum_rows, (void *)work);
}

static const contest contests[] = {
    {"elementwise", "uint i = thread_position_in_grid.x; y[i] = 2 * x[i] + 1;",
     "unsigned i = blockIdx.x * blockDim.x + threadIdx.x; y[i] = 2 * x[i] + 1;", scale_loop, false},
    {"row sum",
     "threadgroup float parts[8];\n"
     "uint row = threadgroup_position_in_grid.x, t = thread_index_in_threadgroup;\n"
     "float sum = 0;\n"
     "for (uint i = t; i < 4096; i += 256) sum += x[row * 4096 + i];\n"
     "sum = simd_sum(sum);\n"
     "if (t % 32 == 0) parts[t / 32] = sum;\n"
     "threadgroup_barrier(mem_flags::mem_threadgroup);\n"
     "if (t < 32) sum = simd_sum(t < 8 ? parts[t] : 0);\n"
     "if (t == 0) y[row] = sum;",
     "__shared__ float parts[8];\n"
     "unsigned row = blockIdx.x, t = threadIdx.x;\n"
     "float sum = 0;\n"
     "for (unsigned i = t; i < 4096; i += 256) sum += x[row * 4096 + i];\n"
     "for (int w = 16; w; w /= 2) sum += __shfl_xor_sync(~0u, sum, w);\n"
     "if (t % 32 == 0) parts[t / 32] = sum;\n"
     "__syncthreads();\n"
     "if (t >= 32) return;\n"
     "sum = t < 8 ? parts[t] : 0;\n"
     "for (int w = 16; w; w /= 2) sum += __shfl_xor_sync(~0u, sum, w);\n"
     "if (t == 0) y[row] = sum;",
     sum_loop, true}};

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

// The best time of a launch, in microseconds; NAN if it fails or is wrong. Frees the kernel.
static double measure(wf_kernel *kernel, const contest *row, wf_array x) {
  WF_SCOPE;
  int64_t rows = wf_dim(x, 0);
  wf_kernel_launch *launch = wf_kernel_prepare(
      kernel, &x, 1, .outputs = WF_OUTPUTS({.shape = row->reduces ? WF_SHAPE(rows) : wf_shape(x)}),
      .grid = WF_INTS(rows * (row->reduces ? GROUP : COLUMNS)), .threadgroup = WF_INTS(GROUP));
  wf_kernel_free(kernel);
  double best = INFINITY;
  for (int try = 0; try < TRIES; try++) {
    double start = now();
    for (int i = 0; i < CHAIN; i++) {
      WF_SCOPE;
      wf_array y;
      wf_kernel_launch_call(launch, &x, 1, &y, 1);
      (wf_default_stream().device.kind == WF_CPU ? wf_eval : wf_async_eval)(&y, 1);
    }
    wf_synchronize(wf_default_stream());
    best = fmin(best, (now() - start) / CHAIN * 1e6);
  }
  wf_array y, expected = row->reduces ? wf_sum(x, .axes = WF_AXES(1)) : wf_add(wf_mul(x, 2), 1);
  wf_kernel_launch_call(launch, &x, 1, &y, 1);
  wf_kernel_launch_free(launch);
  float error = NAN;
  if (wf_read(wf_max(wf_abs(wf_sub(y, expected))), &error, 1, WF_FLOAT32)) puts(wf_last_error());
  return error < 1e-2F ? best : NAN;
}

int main(void) {
  WF_SCOPE;
  wf_device device = wf_default_stream().device;
  bool is_cuda = device.kind == WF_CUDA, failed = false;
  wf_array x = wf_random_normal(WF_SHAPE(is_cuda ? 32768 : 512, COLUMNS));
  if (WF_EVAL(x)) return fprintf(stderr, "%s\n", wf_last_error()) > 0;
  printf("%s, float32 %s\n", wf_device_description(device), WF_INTS_TEXT(wf_shape(x)));
  wf_kernel_buffers in = WF_BUFFERS({.name = "x"}), out = WF_BUFFERS({.name = "y"});
  for (const contest *row = contests; row < contests + sizeof contests / sizeof *contests; row++) {
    double metal =
        measure(wf_kernel_new("metal", row->metal, .inputs = in, .outputs = out), row, x);
    double rival =
        measure(is_cuda ? wf_kernel_new("cuda", row->cuda, .inputs = in, .outputs = out,
                                        .language = WF_LANGUAGE_CUDA)
                        : wf_kernel_from_callback("loop", row->loop, .inputs = in, .outputs = out),
                row, x);
    printf("%-12s Metal %8.1f us   %s %8.1f us   ratio %.2f\n", row->name, metal,
           is_cuda ? "CUDA" : "C", rival, metal / rival);
    failed |= isnan(metal / rival);
  }
  return failed;
}
