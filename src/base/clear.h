// Zeroing a small struct on a hot path.
#pragma once

#include <string.h>

// For a constant size. From about 100 bytes gcc would use `rep stos`, which is slow to start.
static inline __attribute__((always_inline)) void wf_clear(void *memory, size_t bytes) {
  enum { PIECE = 64 };
#pragma GCC unroll 8
  for (size_t at = 0; at < bytes; at += PIECE) {
    memset((char *)memory + at, 0, bytes - at < PIECE ? bytes - at : PIECE);
  }
}
