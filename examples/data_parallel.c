// Trains one network on several processes, each of which takes its share of every batch:
//
//   mpirun -np 4 --bind-to none data_parallel
//
// With no launcher it is one process, and learns the same.
#include <stdio.h>
#include <weft/weft.h>

enum { BATCH = 960, STEPS = 300 };

static wf_array loss(wf_params *p, const wf_array *batch, void *unused) {
  (void)unused;
  wf_array x = wf_tanh(wf_nn_linear(p, "first", batch[0], .features = 32));
  x = wf_tanh(wf_nn_linear(p, "second", x, .features = 32));
  return wf_mean(wf_square(wf_sub(wf_nn_linear(p, "out", x, .features = 1), batch[1])));
}

static wf_status train(wf_params *params, wf_optimizer *adam, const wf_process_group *world) {
  int rank = wf_process_group_rank(world), size = wf_process_group_size(world);
  if (BATCH % size) return wf_fail(WF_VALUE_ERROR, "%d processes cannot share %d", size, BATCH);
  int64_t share = BATCH / size;
  for (int step = 1; step <= STEPS; step++) {
    WF_SCOPE;
    wf_array all = wf_random_uniform(-3, 3, WF_SHAPE(BATCH, 1), .key = wf_random_key(step));
    wf_array x = wf_narrow(all, 0, rank * share, share);
    wf_array value = wf_train_step(loss, params, adam, WF_ARRAYS(x, wf_sin(x)), NULL);
    if (wf_failed(value)) return wf_check(value);
    if (rank == 0 && step % 50 == 0) printf("step %d: loss %.6f\n", step, wf_item(value));
  }
  return WF_OK;
}

int main(void) {
  wf_process_group *world = wf_distributed_init();
  if (!world) return fprintf(stderr, "%s\n", wf_last_error()), 1;
  wf_params *params = wf_params_new(.seed = 1);  // so all start the same
  wf_optimizer *adam = wf_adam(0.003);
  bool failed = wf_optimizer_distribute(adam, world) || train(params, adam, world);
  if (failed) fprintf(stderr, "rank %d: %s\n", wf_process_group_rank(world), wf_last_error());
  wf_optimizer_free(adam);
  wf_params_free(params);
  return failed;
}
