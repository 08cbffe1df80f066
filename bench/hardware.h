// What the CPU can do at best, measured by plain loops that owe nothing to Weft's kernels.
#pragma once

#include <stdbool.h>
#include <stdint.h>

double bench_now(void);

// Sets up the work that a step stands for: `kind` is "copy" or "read" of `amount` bytes, or
// `amount` "flops". False for another kind, or if memory runs out. NULL only frees the last one.
bool bench_set_limit(const char *kind, int64_t amount);

// The seconds that `steps` such steps take on Weft's threads and instruction set; < 0 on failure.
double bench_time_limit(int64_t steps);
