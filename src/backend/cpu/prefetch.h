// Asking for memory before it is needed. Any address will do, in an array or not.
#pragma once

#include "backend/cpu/simd.h"

enum { WF_CACHE_LINE = 64, WF_PREFETCH_BYTES = 2048 };

// How far ahead to fetch in a loop that does little but read.
enum { WF_LONG_LEAD = 8192 };

// Fetches `bytes`, starting `lead` from `place`.
WF_INLINE void prefetch_at(const char *place, int64_t lead, int64_t bytes) {
  _Pragma("GCC unroll 4") for (int64_t at = 0; at < bytes; at += WF_CACHE_LINE) {
    __builtin_prefetch((const void *)((uintptr_t)place + (uintptr_t)(lead + at)));
  }
}

// Fetches what a stream that now reads `bytes` at `place` will read a little later.
WF_INLINE void prefetch_ahead(const char *place, int64_t bytes) {
  prefetch_at(place, WF_PREFETCH_BYTES, bytes);
}

// Fetches the line that is `bytes` from `place`, as far as the L2 cache.
WF_INLINE void prefetch_far(const void *place, int64_t bytes) {
  __builtin_prefetch((const void *)((uintptr_t)place + (uintptr_t)bytes), 0, 2);
}
