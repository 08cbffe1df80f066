// A Vulkan device whose driver's allocations take their turn to fail with the C allocator's, and
// whose objects count among its blocks.
#pragma once

// Makes it the thread's default. Gives 0, or else the status with which the program should end.
int open_fallible_device(void);

// Destroys the batches that the device keeps for reuse, so that the next run has to make its own.
void destroy_batches(void);

// Leaves the device with no kernel in memory, as in a new process.
void forget_kernels(void);
