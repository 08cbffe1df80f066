// A fast 64-bit hash for cache keys. It is not collision-proof: compare keys in full.
#pragma once

#include <stddef.h>
#include <stdint.h>

uint64_t wf_hash(const void *bytes, size_t length);
