// The convolution kernels, for the ops that are built on them.
#pragma once

#include "ops/window.h"

// Fails unless x and `weight` promote to a real float, have `rank` spatial axes, and have channels
// that fit `groups`.
wf_status wf_check_conv(const char *op, int rank, wf_array x, wf_array weight, int64_t groups);

// The conv and input-grad kernels of core/attributes.h, on inputs of any layout.
wf_array wf_apply_conv(const wf_conv_attributes *how, wf_array x, wf_array weight);
wf_array wf_apply_conv_adjoint(const wf_conv_attributes *how, wf_array y, wf_array weight);
