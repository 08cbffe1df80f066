// Gather and scatter on checked indices. Each is the other's gradient.
#pragma once

#include "ops/ops.h"

// A caller's indices into an axis of `length` as int64 that count from the start. Evaluating them
// reports any that is out of range, and leaves it harmless.
wf_array wf_checked_indices(const char *op, wf_array indices, int64_t length);

// The same for places that never count from the end, such as labels.
wf_array wf_checked_places(const char *op, wf_array places, int64_t length);

// The shape over which `indices` pick from `a`: theirs along `*axis`, which this resolves, and the
// two broadcast together off it.
wf_status wf_picked_type(const char *op, wf_array a, wf_array indices, int *axis, wf_type *type);

// The gather of core/attributes.h.
wf_array wf_gather_checked(wf_array source, wf_array index, int axis);

// Its scatter, for any dtype that `a` and `updates` share. `index` broadcasts to `updates`.
wf_array wf_scatter_checked(wf_scatter_op op, wf_array a, wf_array index, wf_array updates,
                            int axis);

// Assignment where no place is written twice, or none that is read, which spares finding the last.
wf_array wf_put_distinct(wf_array a, wf_array index, wf_array updates, int axis);

// What a scatter makes of one update, element by element.
wf_array wf_combine(wf_scatter_op op, wf_array a, wf_array update);
