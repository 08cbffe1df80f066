// Simplifying the index space of a step.
#include "core/step.h"

static bool continues(int outer, int inner, const int64_t *shape, int64_t *const *strides,
                      int count) {
  for (int i = 0; i < count; i++) {
    if (strides[i][outer] != strides[i][inner] * shape[inner]) return false;
  }
  return true;
}

int wf_collapse_axes(int ndim, int64_t *shape, int64_t *const *strides, int count,
                     uint32_t *classes) {
  uint32_t before = classes ? *classes : 0, after = 0;
  int rank = 0;
  for (int axis = 0; axis < ndim; axis++) {
    if (shape[axis] == 1) continue;
    uint32_t class = before >> axis & 1;
    if (rank > 0 && (after >> (rank - 1) & 1) == class &&
        continues(rank - 1, axis, shape, strides, count)) {
      shape[rank - 1] *= shape[axis];
    } else {
      after |= class << rank;
      shape[rank++] = shape[axis];
    }
    for (int i = 0; i < count; i++) strides[i][rank - 1] = strides[i][axis];
  }
  if (classes) *classes = after;
  return rank;
}
