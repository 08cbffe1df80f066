// Computing the nodes of a checkpoint again, for the backward pass.
#pragma once

#include "transform/tape.h"

// For each place, the region in which it is computed again, or 0. NULL if memory ran out.
const int64_t *wf_find_regions(wf_tape *tape);

// A new node like the one at `place`, which is in a region, built on new nodes like its ancestors
// in that region. `twins` remembers them by place, and starts as NULLs.
wf_array wf_recompute(const wf_tape *tape, const int64_t *regions, int place, wf_array *twins);
