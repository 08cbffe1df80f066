// The C allocator, wrapped at link time, so that a test can count its blocks and make it fail.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Makes the allocation after the next `count` fail; if `for_good`, all later ones too.
void fail_allocation(int64_t count, bool for_good);

// Lets allocations succeed again, and says whether any failed.
bool stop_failing(void);

// Blocks that are allocated and not freed.
int64_t live_blocks(void);

// Counts among them what another allocator has given or, if `change` is negative, taken back.
void count_blocks(int change);
