// The contiguous primitive: the same array, laid out row-major.
#include "ops/ops.h"

static wf_status infer(const wf_call *call, wf_type *result) {
  *result = wf_type_of(call->inputs[0]);
  return WF_OK;
}

static bool index_map(wf_array node, int input, wf_index_map *map) {
  (void)input;
  wf_identity_map(node->ndim, map);
  return true;
}

static wf_array vjp(wf_array node, wf_array cotangent, int input) {
  (void)node, (void)input;
  return cotangent;
}

static const wf_primitive contiguous_primitive = {.name = "contiguous",
                                                  .role = WF_ROLE_VIEW,
                                                  .dense = true,
                                                  .infer = infer,
                                                  .index_map = index_map,
                                                  .vjp = vjp};

wf_array wf_contiguous(wf_array a) {
  WF_PROPAGATE(a);
  return wf_is_known_dense(a) ? wf_unchanged(a) : wf_apply(&contiguous_primitive, NULL, 0, &a, 1);
}
