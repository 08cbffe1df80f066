// The places that a bool mask picks.
#pragma once

#include "ops/ops.h"

// The row-major places of its true elements, as int64. It evaluates the mask.
wf_array wf_true_places(const char *op, wf_array mask);

// Those places as indices along one of the mask's axes.
wf_array wf_indices_along(wf_array places, wf_array mask, int axis);

// An index error unless the mask is bool and has the shape of a's axes from `first` on.
wf_status wf_check_mask(const char *op, wf_array a, wf_array mask, int first);
