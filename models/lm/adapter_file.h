// Reading adapters as mlx-lm and PEFT save them. docs/fine-tuning.md describes both formats.
#pragma once

#include "lm/modules.h"

// Gives lm's modules the values at `path`: a folder of adapters, or one file of weights in it. The
// decoder does not use them yet. With `needs_config` false a file may be alone, and the modules'
// scales are then left as they are.
wf_status wf_lm_read_adapters(wf_lm *lm, const char *path, bool needs_config);

// Makes the decoder use the values of every module, and computes what that takes.
wf_status wf_lm_apply_adapters(wf_lm *lm);
