// The contiguous primitive: the same array, laid out row-major.
#include "core/lock.h"
#include "ops/ops.h"

const wf_primitive wf_contiguous_primitive = {.name = "contiguous",
                                              .role = WF_ROLE_VIEW,
                                              .dense = true,
                                              .batches = true,
                                              .check = wf_check_unary,
                                              .infer = wf_infer_first_type,
                                              .index_map = wf_same_places,
                                              .vjp = wf_pass_cotangent};

// Whether a lazy array is a row-major one with its axes reversed.
static bool reverses_dense_input(wf_array a) {
  wf_index_map map = {0};
  if (a->primitive->role != WF_ROLE_VIEW || !a->primitive->index_map) return false;
  wf_array whole = a->inputs[0];
  bool is_dense = whole->buffer ? wf_is_dense(whole->ndim, whole->shape, whole->strides)
                                : wf_is_known_dense(whole);
  bool reverses = is_dense && whole->ndim == a->ndim && a->primitive->index_map(a, 0, &map);
  for (int axis = 0; reverses && axis < a->ndim; axis++) {
    int source = a->ndim - 1 - axis;
    reverses =
        map.axis[axis] == source && map.step[axis] == 1 && a->shape[axis] == whole->shape[source];
  }
  return reverses;
}

static bool has_column_major_strides(wf_array a) {
  int64_t stride = 1;
  for (int axis = 0; axis < a->ndim; axis++) {
    if (a->shape[axis] > 1 && a->strides[axis] != stride) return false;
    stride *= a->shape[axis];
  }
  return true;
}

static bool is_known_column_major(wf_array a) {
  wf_lock_graph();
  bool is_known = a->buffer ? has_column_major_strides(a) : reverses_dense_input(a);
  wf_unlock_graph();
  return is_known;
}

wf_array(wf_contiguous)(wf_array a, const wf_contiguous_options *options) {
  WF_PROPAGATE(a);
  wf_contiguous_options given;
  wf_copy_options(&given, sizeof given, options);
  if (given.allow_column_major && is_known_column_major(a)) return wf_unchanged(a);
  return wf_is_known_dense(a) ? wf_unchanged(a)
                              : wf_apply(&wf_contiguous_primitive, NULL, 0, &a, 1);
}
