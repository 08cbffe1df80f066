// An MLP with one hidden layer, trained on one batch by plain gradient descent.
#include <math.h>
#include <weft/weft.h>

#include "handles.h"
#include "loops.h"

enum { BATCH = 64, CLASSES = 10, WEIGHTS = 4, IMAGES = WEIGHTS, LABELS, ARRAYS };
static const float rate = 0.05F;

static wf_array native[ARRAYS];
static mlx_array theirs[ARRAYS];
static mlx_closure_value_and_grad loss_and_gradients;

static void start_native(int width) {
  WF_SCOPE;
  wf_random_seed(1);
  wf_optional_float scale = WF_FLOAT(1 / sqrt(width));
  native[0] = wf_random_normal(WF_SHAPE(width, width), .scale = scale);
  native[1] = wf_random_normal(WF_SHAPE(width), .scale = scale);
  native[2] = wf_random_normal(WF_SHAPE(width, CLASSES), .scale = scale);
  native[3] = wf_random_normal(WF_SHAPE(CLASSES), .scale = scale);
  native[IMAGES] = wf_random_normal(WF_SHAPE(BATCH, width));
  native[LABELS] = wf_random_randint(0, CLASSES, WF_SHAPE(BATCH));
  for (int i = 0; i < ARRAYS; i++) WF_EVAL(wf_retain(native[i]));
}

static wf_array native_loss(const wf_array *w, void *unused) {
  (void)unused;
  wf_array hidden = wf_maximum(wf_add(wf_matmul(native[IMAGES], w[0]), w[1]), 0);
  return wf_mean(wf_cross_entropy(wf_add(wf_matmul(hidden, w[2]), w[3]), native[LABELS]));
}

static wf_array build_step(void) {
  WF_SCOPE;
  wf_array gradients[WEIGHTS];
  wf_array loss = wf_value_and_grad(native_loss, NULL, native, WEIGHTS, gradients);
  for (int i = 0; i < WEIGHTS; i++) {
    wf_array old = wf_autorelease(native[i]);
    native[i] = wf_retain(wf_sub(old, wf_mul(gradients[i], rate)));
  }
  return wf_escape(loss);
}

static double step_native(void) {
  WF_SCOPE;
  wf_array loss = build_step();
  return WF_EVAL(native[0], native[1], native[2], native[3], loss) ? NAN : wf_item(loss);
}

static void stop_native(void) {
  for (int i = 0; i < ARRAYS; i++) wf_release(native[i]);
}

static int their_loss(mlx_vector_array *outputs, mlx_vector_array w) {
  mlx_array x = OP(mlx_matmul, theirs[IMAGES], item(w, 0));
  x = OP(mlx_add, x, item(w, 1));
  x = OP(mlx_maximum, x, keep(mlx_array_new_float(0)));
  x = OP(mlx_matmul, x, item(w, 2));
  x = OP(mlx_add, x, item(w, 3));
  x = OP(mlx_fast_cross_entropy, x, theirs[LABELS]);
  return mlx_vector_array_set_value(outputs, OP(mlx_mean, x, false));
}

static void start_theirs(int width) {
  start_native(width);
  for (int i = 0; i < ARRAYS; i++) mlx_array_from_weft(&theirs[i], native[i]);
  stop_native();
  stream = mlx_default_gpu_stream_new();
  mlx_closure loss = mlx_closure_new_func(their_loss);
  mlx_value_and_grad(&loss_and_gradients, loss, INTS(0, 1, 2, 3));
  mlx_closure_free(loss);
}

static double step_theirs(void) {
  mlx_vector_array weights = mlx_vector_array_new_data(theirs, WEIGHTS);
  mlx_vector_array results = mlx_vector_array_new(), gradients = mlx_vector_array_new();
  mlx_closure_value_and_grad_apply(&results, &gradients, loss_and_gradients, weights);
  for (size_t i = 0; i < WEIGHTS; i++) {
    mlx_array change = OP(mlx_multiply, item(gradients, i), keep(mlx_array_new_float(rate)));
    mlx_array_set(&theirs[i], OP(mlx_subtract, theirs[i], change));
  }
  mlx_vector_array_append_data(results, theirs, WEIGHTS);
  mlx_eval(results);
  float loss = NAN;
  mlx_array_item_float32(&loss, item(results, 0));
  mlx_vector_array_free(weights);
  mlx_vector_array_free(results);
  mlx_vector_array_free(gradients);
  end_step();
  return loss;
}

static void stop_theirs(void) {
  for (int i = 0; i < ARRAYS; i++) {
    keep(theirs[i]);
    theirs[i] = mlx_array_new();
  }
  end_step();
  mlx_closure_value_and_grad_free(loss_and_gradients);
  loss_and_gradients = mlx_closure_value_and_grad_new();
  mlx_stream_free(stream);
}

const loop training[] = {{"training", start_native, step_native, stop_native},
                         {"training", start_theirs, step_theirs, stop_theirs}};
