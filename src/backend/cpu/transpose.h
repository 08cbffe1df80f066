// Transposing a matrix of elements of any size.
#pragma once

#include "backend/cpu/kernel.h"

#define wf_transpose_block WF_ISA_NAME(wf_transpose_block)

// target[row][column] = source[column][row]. Strides are in bytes, between the contiguous lines of
// each. It is not blocked, so the matrix should fit in the cache.
void wf_transpose_block(char *target, int64_t target_stride, const char *source,
                        int64_t source_stride, int64_t rows, int64_t columns, int element_size);
