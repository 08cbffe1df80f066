// Loops whose shapes change at every step, on the null driver: each step is planned anew, but few
// need a kernel that is new.
#include <stdlib.h>

#include "scratch.h"
#include "testing.h"

enum { WIDTH = 256, HEADS = 4, VOCABULARY = 1000 };

static wf_array dense(wf_dtype dtype, wf_ints shape) {
  return evaluated(wf_contiguous(wf_zeros(shape, dtype)));
}

#define REALS(...) dense(WF_FLOAT32, WF_SHAPE(__VA_ARGS__))
#define HALVES(...) dense(WF_BFLOAT16, WF_SHAPE(__VA_ARGS__))

static wf_array plain_attention(int64_t length) {
  wf_array x = REALS(HEADS, length, 64);
  wf_array scores = wf_add(wf_matmul(x, wf_swapaxes(x, 1, 2)), wf_triu(REALS(length, length)));
  return wf_matmul(wf_softmax(scores, .axes = WF_AXES(2)), x);
}

static wf_array prefill(int64_t length) {
  wf_array x = wf_rms_norm(HALVES(1, length, WIDTH), .weight = HALVES(WIDTH));
  x = wf_matmul(x, wf_transpose(HALVES(WIDTH, WIDTH)));
  x = wf_swapaxes(wf_unflatten(x, 2, WF_SHAPE(HEADS, WIDTH / HEADS)), 1, 2);
  return wf_scaled_dot_product_attention(x, x, x, .causal = true);
}

static wf_array decoding(int64_t length) {
  wf_array query = HALVES(1, HEADS, 1, 64);
  wf_array keys = wf_concatenate(WF_ARRAYS(HALVES(1, HEADS, length, 64), query), 2);
  wf_array scores = wf_softmax(wf_matmul(query, wf_swapaxes(keys, 2, 3)), .axes = WF_AXES(3));
  return wf_add(wf_matmul(scores, keys), wf_scaled_dot_product_attention(query, keys, keys));
}

static wf_array reductions(int64_t length) {
  wf_array x = REALS(length, 4 * length + length % 4);
  wf_array centred = wf_sub(x, wf_mean(x, .axes = WF_AXES(0)));
  return wf_add(wf_argmax(centred, .axis = WF_INT(1)), wf_sum(wf_square(x)));
}

static wf_array ordering(int64_t length) { return wf_cumsum(wf_sort(REALS(8, 9 * length))); }

static wf_array stencil(int64_t length) {
  int64_t side = 3 * length;
  wf_array grid = REALS(side + 2, side + 2), sum = wf_zeros(WF_SHAPE(side, side), WF_FLOAT32);
  for (int place = 1; place < 9; place += 2)
    sum = wf_add(sum, wf_narrow(wf_narrow(grid, 0, place / 3, side), 1, place % 3, side));
  return wf_slice_update(grid, sum, .start = WF_INTS(1, 1), .stop = WF_INTS(-1, -1));
}

static wf_array image_loss(const wf_array *inputs, void *unused) {
  (void)unused;
  wf_array x = wf_relu(wf_conv2d(inputs[0], inputs[1], .stride = 2, .padding = 1));
  x = wf_max_pool2d(x, .window = 3, .stride = 2, .padding = 1);
  return wf_mean(wf_conv2d(x, inputs[2], .padding = 1));
}

static wf_array language_loss(const wf_array *inputs, void *labels) {
  wf_array x = wf_layer_norm(inputs[0]);
  x = wf_add(x, wf_scaled_dot_product_attention(x, x, x, .causal = true));
  x = wf_tanh(wf_matmul(x, inputs[1]));
  return wf_mean(wf_cross_entropy(wf_matmul(x, inputs[2]), labels));
}

static wf_array with_gradients(wf_array (*loss)(const wf_array *, void *), void *context,
                               const wf_array *inputs) {
  wf_array gradients[3], value = wf_value_and_grad(loss, context, inputs, 3, gradients);
  return wf_depends(value, gradients, 3);
}

static wf_array images(int64_t length) {
  wf_array inputs[] = {REALS(2, length / 2, length, 3), REALS(32, 3, 3, 3), REALS(32, 3, 3, 32)};
  return with_gradients(image_loss, NULL, inputs);
}

static wf_array language(int64_t length) {
  wf_array inputs[] = {REALS(2, 1, length, 64), REALS(64, WIDTH), REALS(WIDTH, VOCABULARY)};
  return with_gradients(language_loss, dense(WF_INT32, WF_SHAPE(2, 1, length)), inputs);
}

// Tiles, teams and vectors go by powers of two, so a growing length meets a few of each.
static void few_steps_compile(void **state) {
  enum { SHORTEST = 220, STEPS = 60 };
  wf_array (*work)(int64_t) = *state;
  int compiling_steps = 0;
  for (int length = SHORTEST; length < SHORTEST + STEPS; length++) {
    WF_SCOPE;
    wf_array result = work(length);
    wf_statistics before = statistics();
    evaluated(result);
    assert_true(statistics().plans > before.plans);
    compiling_steps += statistics().kernels > before.kernels;
  }
  assert_in_range(compiling_steps, 1, STEPS / 10);
}

#define LOOP(work) \
  { "few_steps_of_" #work "_compile", few_steps_compile, .initial_state = work }

int main(void) {
  setenv("WEFT_CACHE_DIR", ".", true);
  setenv("WEFT_CUDNN", "0", true);
  setenv("WEFT_DEVICE", "cuda", true);
  const struct CMUnitTest tests[] = {LOOP(plain_attention), LOOP(prefill),  LOOP(decoding),
                                     LOOP(reductions),      LOOP(ordering), LOOP(stencil),
                                     LOOP(images),          LOOP(language)};
  return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
