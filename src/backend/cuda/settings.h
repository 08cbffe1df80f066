// What the environment says about the use of NVIDIA's libraries. It is read for each new plan.
#pragma once

#include <stdbool.h>

// The values 0, 1 and "all" of a variable.
typedef enum wf_cuda_use { WF_USE_NEVER, WF_USE_WHERE_FASTER, WF_USE_ALWAYS } wf_cuda_use;

wf_cuda_use wf_cuda_use_of_cudnn(void);

// Of cuBLASLt for quantised products, on weights that are decoded into the workspace.
wf_cuda_use wf_cuda_use_of_decoded_weights(void);

bool wf_cuda_allows_tf32(void);
bool wf_cuda_explains(void);
