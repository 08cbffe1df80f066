// The stacks of fibers: 256 KiB each above a guard, made on demand and kept for the process.
#pragma once

#include <weft/error.h>

// Sees to it that `count` stacks exist, so that taking that many cannot fail.
wf_status wf_reserve_stacks(int count);

// Gives the tops of as many as were once reserved. It waits if no more can be made.
void wf_take_stacks(void **tops, int count);
void wf_return_stacks(void *const *tops, int count);
