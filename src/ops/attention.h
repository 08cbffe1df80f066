// The attention primitive and its gradient, which core/kernels/attention.h describes.
#pragma once

#include "core/kernels/attention.h"
#include "core/outputs.h"
#include "ops/ops.h"

extern const wf_primitive wf_attention_primitive, wf_attention_grad_primitive;
