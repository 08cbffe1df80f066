// A fast 64-bit hash for cache keys.
#include "base/hash.h"

#include <string.h>

static uint64_t mix(uint64_t state, uint64_t word) {
  state = (state ^ word) * 0x9e3779b97f4a7c15U;
  return state ^ state >> 32;
}

uint64_t wf_hash(const void *bytes, size_t length) {
  // Four independent lanes hide the latency of the multiplication.
  uint64_t lanes[4] = {length, 1, 2, 3};
  const char *next = bytes;
  for (; length >= sizeof lanes; length -= sizeof lanes, next += sizeof lanes) {
    uint64_t words[4];
    memcpy(words, next, sizeof words);
    for (int i = 0; i < 4; i++) lanes[i] = mix(lanes[i], words[i]);
  }
  uint64_t tail[4] = {0};
  if (length) memcpy(tail, next, length);
  uint64_t hash = 0;
  for (int i = 0; i < 4; i++) hash = mix(hash, mix(lanes[i], tail[i]));
  return hash;
}
