// Softmax over rows as a kernel in Metal's language, with a gradient of its own. It runs on the CPU
// and on CUDA. WEFT_DEVICE chooses.
#include <stdio.h>
#include <weft/weft.h>

// One SIMD group, of 32 threads, takes each row.
static const char *const body =
    "uint lane = thread_index_in_simdgroup;\n"
    "x += thread_position_in_grid.y * N;\n"
    "y += thread_position_in_grid.y * N;\n"
    "float top = -INFINITY, sum = 0;\n"
    "for (uint i = lane; i < N; i += 32) top = max(top, x[i]);\n"
    "top = simd_max(top);\n"
    "for (uint i = lane; i < N; i += 32) sum += exp(x[i] - top);\n"
    "sum = simd_sum(sum);\n"
    "for (uint i = lane; i < N; i += 32) y[i] = T(exp(x[i] - top) / sum);\n";

static void forward(const wf_array *inputs, wf_array *outputs, void *kernel) {
  int64_t length = wf_dim(inputs[0], -1), rows = wf_size(inputs[0]) / length;
  outputs[0] =
      wf_kernel_apply(kernel, inputs, 1, .grid = WF_INTS(32, rows), .threadgroup = WF_INTS(32, 4),
                      .arguments = WF_TEMPLATES({"N", WF_TEMPLATE_INT, length}));
}

static void backward(const wf_array *inputs, const wf_array *outputs, const wf_array *cotangents,
                     wf_array *gradients, void *kernel) {
  (void)inputs, (void)kernel;
  wf_array weighted = wf_mul(cotangents[0], outputs[0]);
  gradients[0] =
      wf_sub(weighted, wf_mul(outputs[0], wf_sum(weighted, .axes = WF_AXES(-1), .keepdims = true)));
}

static wf_array loss_with_kernel(const wf_array *inputs, void *kernel) {
  wf_array y;
  wf_custom_call(
      WF_OPTIONS(wf_custom_function, .function = forward, .vjp = backward, .context = kernel),
      inputs, 1, &y, 1);
  return wf_sum(wf_square(y));
}

static wf_array loss_with_ops(const wf_array *inputs, void *unused) {
  (void)unused;
  return wf_sum(wf_square(wf_softmax(inputs[0], .axes = WF_AXES(-1))));
}

int main(void) {
  WF_SCOPE;
  wf_kernel *kernel = wf_kernel_new(
      "softmax", body, .inputs = WF_BUFFERS({.name = "x", .any_float = true, .same_as = "T"}),
      .outputs = WF_BUFFERS({.name = "y", .same_as = "T"}));
  wf_array x = wf_random_normal(WF_SHAPE(10, 100)), ours, theirs;
  wf_value_and_grad(loss_with_kernel, kernel, &x, 1, &ours);
  wf_value_and_grad(loss_with_ops, NULL, &x, 1, &theirs);
  wf_kernel_free(kernel);

  float difference;
  if (wf_read(wf_max(wf_abs(wf_sub(ours, theirs))), &difference, 1, WF_FLOAT32)) {
    fprintf(stderr, "%s\n", wf_last_error());
    return 1;
  }
  printf("the gradients differ by %.1e\n", difference);
  return !(difference < 1e-6F);
}
