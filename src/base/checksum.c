// CRC-32, sixteen bytes at a time.
#include "base/checksum.h"

#include <pthread.h>

enum { STEP = 16 };

// Row r has the remainder of each byte followed by r zero bytes.
static uint32_t remainders[STEP][256];

static void fill_remainders(void) {
  for (uint32_t byte = 0; byte < 256; byte++) {
    uint32_t value = byte;
    for (int row = 0; row < STEP; row++) {
      for (int bit = 0; bit < 8; bit++) value = value >> 1 ^ (value & 1 ? 0xedb88320 : 0);
      remainders[row][byte] = value;
    }
  }
}

uint32_t wf_checksum(uint32_t checksum, const void *bytes, size_t size) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, fill_remainders);
  const uint8_t *next = bytes;
  uint32_t state = ~checksum;
  for (; size >= STEP; size -= STEP, next += STEP) {
    uint32_t sum = 0;
    for (int i = 4; i < STEP; i++) sum ^= remainders[STEP - 1 - i][next[i]];
    for (int i = 0; i < 4; i++) sum ^= remainders[STEP - 1 - i][(next[i] ^ state >> 8 * i) & 0xff];
    state = sum;
  }
  for (; size; size--) state = state >> 8 ^ remainders[0][(state ^ *next++) & 0xff];
  return ~state;
}
