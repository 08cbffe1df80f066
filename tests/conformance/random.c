// The harness's own random numbers: SplitMix64, started from the seed and a case's name.
#include "harness.h"

static uint64_t state;

uint64_t random_bits(void) {
  uint64_t bits = state += 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

void seed_random(uint64_t seed, const char *name) {
  state = seed;
  for (; *name; name++) state = random_bits() ^ (unsigned char)*name;
}

uint64_t random_state(void) { return state; }
void set_random_state(uint64_t saved) { state = saved; }

int64_t random_below(int64_t limit) { return (int64_t)(random_bits() % (uint64_t)limit); }

double random_between(double low, double high) {
  return low + (high - low) * (double)(random_bits() >> 11) * 0x1p-53;
}
