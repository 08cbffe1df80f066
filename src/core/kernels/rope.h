// The kernel that finds the angles of rotary position embedding.
//
// A position times a rate is far too large to hold an angle's low bits in float32, so the kernel
// takes the whole turns off in higher precision. The rotation itself is a map.
//
// Input 0 is int64 offsets of any shape (...). Input 1, if there is one, is float32 or float64
// periods (pair_count). Both are row-major. For i < pair_count and t < length,
//
//   period = periods[i], or else base^(i / pair_count)
//   angle = (offset + t) * scale / period, less whole turns, within [-pi, pi]
//
// The result is (..., length, 2, pair_count), or (..., length, pair_count, 2) if `interleaves`. It
// holds -angle for the first feature of each pair, and the angle for the second.
#pragma once

#include <stdint.h>

typedef struct wf_rope_attributes {
  int64_t length, pair_count;
  double base, scale;  // finite, and the base is positive
  uint32_t interleaves;
  uint32_t dtype;  // of the result: float32 or float64
} wf_rope_attributes;
