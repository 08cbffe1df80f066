// Computing the nodes of a checkpoint again, for the backward pass.
#pragma once

#include "transform/tape.h"

// A new node like the one at `place`, which is in a region, built on new nodes like its ancestors
// in that region. `twins` remembers them by place, and starts as NULLs.
wf_array wf_recompute(const wf_tape *tape, int place, wf_array *twins);
