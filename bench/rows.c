// The table of rows, on Weft's side. rows.py has the same names, and makes their inputs.
#include "rows.h"

#include <string.h>

static wf_array input(const bench_state *state, const char *name) {
  return wf_dict_get(state->inputs, name);
}

// This step's share of an input that is a pool of examples.
static wf_array next_batch(const bench_state *state, const char *name, int64_t size) {
  wf_array pool = input(state, name);
  int64_t count = wf_dim(pool, 0) / size;
  return wf_narrow(pool, 0, count ? state->step % count * size : 0, size);
}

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
  wf_array batch[] = {next_batch(state, "images", 100), next_batch(state, "labels", 100)};
  return wf_train_step(lenet_loss, state->params, state->optimizer, batch, 2, NULL);
}

static wf_array lenet_infer(bench_state *state) {
  return lenet(state->params, next_batch(state, "images", 1000));
}

static wf_array matmul(bench_state *state) {
  return wf_matmul(input(state, "a"), input(state, "b"));
}

static const bench_row rows[] = {
    {"lenet-train", lenet_train},
    {"lenet-infer", lenet_infer},
    {"matmul-1024", matmul},
};

const bench_row *bench_find_row(const char *name) {
  for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
    if (strcmp(rows[i].name, name) == 0) return &rows[i];
  }
  return NULL;
}
