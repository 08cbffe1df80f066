// Threefry-2x32 with 20 rounds (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3").
#pragma once

#include <stdint.h>

// Turns a pair of counters into a pair of random words, in place.
static inline void wf_threefry(const uint32_t key[2], uint32_t words[2]) {
  static const int rotations[2][4] = {{13, 15, 26, 6}, {17, 29, 16, 24}};
  const uint32_t schedule[3] = {key[0], key[1], key[0] ^ key[1] ^ 0x1BD11BDA};
  uint32_t x = words[0] + schedule[0], y = words[1] + schedule[1];
  for (uint32_t block = 0; block < 5; block++) {
    for (int round = 0; round < 4; round++) {
      int by = rotations[block % 2][round];
      x += y;
      y = (y << by | y >> (32 - by)) ^ x;
    }
    x += schedule[(block + 1) % 3];
    y += schedule[(block + 2) % 3] + block + 1;
  }
  words[0] = x;
  words[1] = y;
}
