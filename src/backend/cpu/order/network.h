// Sorting a few vectors of keys in registers.
#pragma once

#include "backend/cpu/kernel.h"
#include "backend/cpu/order/keys.h"

#define wf_sort_few_keys WF_ISA_NAME(wf_sort_few_keys)

enum { WF_NETWORK_VECTORS = 16 };

// Sorts keys that fill at most WF_NETWORK_VECTORS vectors.
void wf_sort_few_keys(char *keys, int64_t count, bool wide);
