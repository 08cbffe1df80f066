// The views that change nothing but what a transform sees. They cost nothing to run.
#include "ops/ops.h"
#include "transform/tape.h"

static wf_array block(wf_array node, wf_array cotangent, int input) {
  (void)node, (void)cotangent, (void)input;
  return NULL;
}

const wf_primitive wf_tracer_primitive = {.name = "tracer",
                                          .role = WF_ROLE_VIEW,
                                          .batches = true,
                                          .infer = wf_infer_first_type,
                                          .index_map = wf_same_places,
                                          .vjp = wf_pass_cotangent};

const wf_primitive wf_stop_gradient_primitive = {.name = "stop_gradient",
                                                 .role = WF_ROLE_VIEW,
                                                 .batches = true,
                                                 .check = wf_check_unary,
                                                 .infer = wf_infer_first_type,
                                                 .index_map = wf_same_places,
                                                 .vjp = block};

wf_array wf_tracer(wf_array input, size_t index, const void *context) {
  (void)index, (void)context;
  return wf_apply(&wf_tracer_primitive, NULL, 0, &input, 1);
}

wf_array wf_stop_gradient(wf_array a) {
  return wf_apply(&wf_stop_gradient_primitive, NULL, 0, &a, 1);
}
