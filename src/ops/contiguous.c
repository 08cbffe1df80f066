// The contiguous primitive: the same array, laid out row-major.
#include "ops/ops.h"

static const wf_primitive contiguous_primitive = {.name = "contiguous",
                                                  .role = WF_ROLE_VIEW,
                                                  .dense = true,
                                                  .batches = true,
                                                  .infer = wf_infer_first_type,
                                                  .index_map = wf_same_places,
                                                  .vjp = wf_pass_cotangent};

wf_array wf_contiguous(wf_array a) {
  WF_PROPAGATE(a);
  return wf_is_known_dense(a) ? wf_unchanged(a) : wf_apply(&contiguous_primitive, NULL, 0, &a, 1);
}
