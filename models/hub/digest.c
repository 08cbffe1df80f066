// SHA-256 and SHA-1, which share their padding and differ in how they compress a block.
#include "hub/digest.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#ifdef __x86_64__
#include <cpuid.h>
#include <immintrin.h>
#endif

// The fractions of the cube roots of the first 64 primes.
static const uint32_t ROUND_CONSTANTS[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2};

static uint32_t rotate_right(uint32_t x, int bits) { return x >> bits | x << (32 - bits); }

static void load_words(uint32_t *words, const uint8_t *block) {
  for (int i = 0; i < 16; i++, block += 4) {
    words[i] = (uint32_t)block[0] << 24 | block[1] << 16 | block[2] << 8 | block[3];
  }
}

static void compress_sha1(uint32_t *state, const uint8_t *block) {
  static const uint32_t constants[] = {0x5a827999, 0x6ed9eba1, 0x8f1bbcdc, 0xca62c1d6};
  uint32_t w[16], a = state[0], b = state[1], c = state[2], d = state[3], e = state[4];
  load_words(w, block);
#pragma GCC unroll 80
  for (int t = 0; t < 80; t++) {
    if (t >= 16) {
      w[t % 16] =
          rotate_right(w[(t - 3) % 16] ^ w[(t - 8) % 16] ^ w[(t - 14) % 16] ^ w[t % 16], 31);
    }
    uint32_t mixed = t < 20        ? (b & c) | (~b & d)
                     : t / 20 == 2 ? (b & c) | (d & (b | c))
                                   : b ^ c ^ d;
    uint32_t next = rotate_right(a, 27) + mixed + e + constants[t / 20] + w[t % 16];
    e = d, d = c, c = rotate_right(b, 2), b = a, a = next;
  }
  state[0] += a, state[1] += b, state[2] += c, state[3] += d, state[4] += e;
}

static void compress_sha256(uint32_t *state, const uint8_t *block) {
  uint32_t w[16], a = state[0], b = state[1], c = state[2], d = state[3];
  uint32_t e = state[4], f = state[5], g = state[6], h = state[7];
  load_words(w, block);
#pragma GCC unroll 64
  for (int t = 0; t < 64; t++) {
    if (t >= 16) {
      uint32_t x = w[(t - 15) % 16], y = w[(t - 2) % 16];
      w[t % 16] += (rotate_right(x, 7) ^ rotate_right(x, 18) ^ x >> 3) + w[(t - 7) % 16] +
                   (rotate_right(y, 17) ^ rotate_right(y, 19) ^ y >> 10);
    }
    uint32_t first = h + (rotate_right(e, 6) ^ rotate_right(e, 11) ^ rotate_right(e, 25)) +
                     ((e & f) | (~e & g)) + ROUND_CONSTANTS[t] + w[t % 16];
    uint32_t second = (rotate_right(a, 2) ^ rotate_right(a, 13) ^ rotate_right(a, 22)) +
                      ((a & b) | (c & (a | b)));
    h = g, g = f, f = e, e = d + first, d = c, c = b, b = a, a = first + second;
  }
  state[0] += a, state[1] += b, state[2] += c, state[3] += d;
  state[4] += e, state[5] += f, state[6] += g, state[7] += h;
}

#ifdef __x86_64__
// The instructions hold the state as (a, b, e, f) and (c, d, g, h), from the highest lane down.
__attribute__((target("sha,ssse3"))) static void compress_sha256_x86(uint32_t *state,
                                                                     const uint8_t *block) {
  const __m128i big_endian = _mm_set_epi8(12, 13, 14, 15, 8, 9, 10, 11, 4, 5, 6, 7, 0, 1, 2, 3);
  __m128i *halves = (__m128i *)state, w[4];
  __m128i abcd = _mm_shuffle_epi32(_mm_loadu_si128(halves), 0x1B);
  __m128i efgh = _mm_shuffle_epi32(_mm_loadu_si128(halves + 1), 0x1B);
  __m128i abef = _mm_unpackhi_epi64(efgh, abcd), cdgh = _mm_unpacklo_epi64(efgh, abcd);
#pragma GCC unroll 16
  for (int i = 0; i < 16; i++) {
    if (i < 4) {
      w[i] = _mm_shuffle_epi8(_mm_loadu_si128((const __m128i *)block + i), big_endian);
    } else {
      __m128i latest = w[(i + 3) % 4], seventh = _mm_alignr_epi8(latest, w[(i + 2) % 4], 4);
      __m128i partial = _mm_add_epi32(_mm_sha256msg1_epu32(w[i % 4], w[(i + 1) % 4]), seventh);
      w[i % 4] = _mm_sha256msg2_epu32(partial, latest);
    }
    __m128i terms = _mm_add_epi32(w[i % 4], _mm_loadu_si128((const __m128i *)ROUND_CONSTANTS + i));
    cdgh = _mm_sha256rnds2_epu32(cdgh, abef, terms);
    abef = _mm_sha256rnds2_epu32(abef, cdgh, _mm_unpackhi_epi64(terms, terms));
  }
  abcd = _mm_add_epi32(abcd, _mm_unpackhi_epi64(cdgh, abef));
  efgh = _mm_add_epi32(efgh, _mm_unpacklo_epi64(cdgh, abef));
  _mm_storeu_si128(halves, _mm_shuffle_epi32(abcd, 0x1B));
  _mm_storeu_si128(halves + 1, _mm_shuffle_epi32(efgh, 0x1B));
}

static bool has_sha_instructions(void) {
  unsigned a, b, c, d;
  return __get_cpuid_count(7, 0, &a, &b, &c, &d) && b & bit_SHA;
}
#endif

wf_digest wf_digest_start(wf_digest_kind kind) {
  if (kind == WF_SHA1) {
    return (wf_digest){compress_sha1,
                       {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0},
                       .word_count = 5};
  }
  wf_digest digest = {compress_sha256,
                      {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c,
                       0x1f83d9ab, 0x5be0cd19},
                      .word_count = 8};
#ifdef __x86_64__
  if (kind == WF_SHA256 && has_sha_instructions()) digest.compress = compress_sha256_x86;
#endif
  return digest;
}

void wf_digest_add(wf_digest *digest, const void *bytes, size_t size) {
  for (const uint8_t *next = bytes; size;) {
    size_t held = digest->length % WF_DIGEST_BLOCK, room = WF_DIGEST_BLOCK - held;
    size_t taken = size < room ? size : room;
    if (taken < WF_DIGEST_BLOCK) memcpy(digest->pending + held, next, taken);
    if (taken == room) digest->compress(digest->state, held ? digest->pending : next);
    digest->length += taken, next += taken, size -= taken;
  }
}

void wf_digest_finish(wf_digest *digest, char text[WF_DIGEST_TEXT_SIZE]) {
  uint64_t bits = digest->length * 8;
  wf_digest_add(digest, "\x80", 1);
  while (digest->length % WF_DIGEST_BLOCK != WF_DIGEST_BLOCK - 8) wf_digest_add(digest, "", 1);
  for (int shift = 56; shift >= 0; shift -= 8) wf_digest_add(digest, &(uint8_t){bits >> shift}, 1);
  for (int i = 0; i < digest->word_count; i++) snprintf(text + 8 * i, 9, "%08x", digest->state[i]);
}
