// LeNet-5's training step and inference. The size is the batch's.
#include "row.h"

static wf_array lenet(wf_params *p, wf_array x) {
  x = wf_max_pool2d(wf_relu(wf_nn_conv2d(p, "conv1", x, .channels = 6, .kernel = 5)), .window = 2);
  x = wf_max_pool2d(wf_relu(wf_nn_conv2d(p, "conv2", x, .channels = 16, .kernel = 5)), .window = 2);
  x = wf_relu(wf_nn_linear(p, "fc1", wf_flatten(x, .from = 1), .features = 128));
  x = wf_relu(wf_nn_linear(p, "fc2", x, .features = 84));
  return wf_nn_linear(p, "out", x, .features = 10);
}

static wf_array lenet_loss(wf_params *p, const wf_array *batch, void *context) {
  (void)context;
  return wf_mean(wf_cross_entropy(lenet(p, batch[0]), batch[1]));
}

static wf_array lenet_train(bench_state *state) {
  if (!state->optimizer) state->optimizer = wf_sgd(0.01, .momentum = 0.9);
  wf_array batch[] = {bench_next_batch(state, "images", state->size[0]),
                      bench_next_batch(state, "labels", state->size[0])};
  return wf_train_step(lenet_loss, state->params, state->optimizer, batch, 2, NULL);
}
BENCH_ROW("lenet-train", lenet_train)

static wf_array lenet_infer(bench_state *state) {
  return lenet(state->params, bench_next_batch(state, "images", state->size[0]));
}
BENCH_ROW("lenet-infer", lenet_infer)
