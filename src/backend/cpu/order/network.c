// A bitonic network over 1 to 16 vectors.
//
// Key i is in lane i / count of vector i % count, so that the short distances, which are the most
// frequent, compare whole vectors and need no shuffle.
#include "backend/cpu/order/network.h"

#include "base/util.h"

// Orders each key i and key i ^ partner, where `top` is the highest bit of `partner`.
WF_INLINE void exchange(u32v *v, int count, int partner, int top, bool wide) {
  int words = wide ? 2 : 1;
  i32v lanes = i32v_iota() ^ (partner / count * words);
  i32v is_later = (i32v_iota() & (top / count * words)) != 0;
  WF_UNROLL for (int i = 0; i < count; i++) {
    int other = i ^ (partner % count);
    if (other < i) continue;
    u32v mine = v[i], theirs = top < count ? v[other] : u32v_permute(v[other], lanes);
    u32v low = keys_extreme(mine, theirs, false, wide);
    u32v high = keys_extreme(mine, theirs, true, wide);
    v[other] = top < count ? high : u32v_permute(keys_select(is_later, low, high), lanes);
    v[i] = top < count ? low : keys_select(is_later, high, low);
  }
}

// Interleaves the two halves. Once for each bit of `count`, that puts the keys in memory's order.
WF_INLINE void interleave(u32v *v, int count, bool wide) {
  int words = wide ? 2 : 1;
  i32v key = i32v_iota() / words;
  i32v lanes = key / 2 * words + i32v_iota() % words + key % 2 * WF_LANES;
  u32v woven[WF_NETWORK_VECTORS];
  WF_UNROLL for (int i = 0; i < count; i++) {
    woven[i] = u32v_shuffle(v[i / 2], v[i / 2 + count / 2], lanes + i % 2 * (WF_LANES / 2));
  }
  WF_UNROLL for (int i = 0; i < count; i++) v[i] = woven[i];
}

WF_INLINE void sort_vectors(u32v *memory, int count, bool wide) {
  u32v v[WF_NETWORK_VECTORS];
  WF_UNROLL for (int i = 0; i < count; i++) v[i] = memory[i];
  int levels = __builtin_ctz((unsigned)(count * key_lanes(wide)));
  WF_UNROLL for (int level = 0; level < levels; level++) {
    WF_UNROLL for (int bit = level; bit >= 0; bit--) {
      exchange(v, count, bit == level ? (2 << bit) - 1 : 1 << bit, 1 << bit, wide);
    }
  }
  int rounds = __builtin_ctz((unsigned)count);
  WF_UNROLL for (int round = 0; round < rounds; round++) interleave(v, count, wide);
  WF_UNROLL for (int i = 0; i < count; i++) memory[i] = v[i];
}

WF_INLINE void sort_padded(char *keys, int64_t count, bool wide) {
  u32v v[WF_NETWORK_VECTORS], padding = keys_splat(highest_key(wide), wide);
  size_t words = (size_t)count * (wide ? 2 : 1), whole = words / WF_LANES, rest = words % WF_LANES;
  char *tail = keys + whole * WF_SIMD_BYTES;
  WF_UNROLL for (size_t i = 0; i < WF_NETWORK_VECTORS; i++) {
    v[i] = i < whole ? u32v_load(keys + i * WF_SIMD_BYTES) : padding;
  }
  if (rest) {
    v[whole] = keys_select(i32v_iota() < (int)rest, load_bytes(tail, 4 * rest), padding);
  }
  size_t vectors = whole + (rest > 0);
  if (vectors == 1) {
    sort_vectors(v, 1, wide);
  } else if (vectors <= 4) {
    sort_vectors(v, 4, wide);
  } else if (vectors <= 8) {
    sort_vectors(v, 8, wide);
  } else {
    sort_vectors(v, 16, wide);
  }
  WF_UNROLL for (size_t i = 0; i < WF_NETWORK_VECTORS; i++) {
    if (i < whole) u32v_store(keys + i * WF_SIMD_BYTES, v[i]);
  }
  if (rest) store_bytes(tail, v[whole], 4 * rest);
}

void wf_sort_few_keys(char *keys, int64_t count, bool wide) {
  if (count < 2) return;
  if (wide) {
    sort_padded(keys, count, true);
  } else {
    sort_padded(keys, count, false);
  }
}
