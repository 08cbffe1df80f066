// What WF_KERNEL_FFT computes, and how its lengths are factored.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Along the last axis of one row-major input, y[k] = scale * sum of x[j] exp(-2 pi i j k / length),
// or with a positive exponent if it `is_inverse`. Both are complex64, unless it `is_real`: then the
// length is even, the signal is float32, and the spectrum has only its first length / 2 + 1 terms,
// of which the first and last count as real. No row's results depend on another row.
typedef struct wf_fft_attributes {
  int64_t length;  // wf_fft_is_smooth
  float scale;
  uint16_t is_inverse, is_real;
} wf_fft_attributes;

enum { WF_FFT_LARGEST_PRIME = 61, WF_FFT_MAX_STAGES = 64 };

// The radix of the next stage, when stages for the factor `rest` remain: 4 or a prime, or 0 if it
// has no prime factor that is small enough.
static inline int wf_fft_radix(int64_t rest) {
  for (int radix = WF_FFT_LARGEST_PRIME; radix > 2; radix -= 2) {
    bool is_prime = (radix == 3 || radix % 3) && (radix == 5 || radix % 5) && radix != 49;
    if (is_prime && rest % radix == 0) return radix;
  }
  return rest % 4 == 0 ? 4 : rest % 2 == 0 ? 2 : 0;
}

// Whether a positive length has no prime factor above WF_FFT_LARGEST_PRIME.
static inline bool wf_fft_is_smooth(int64_t length) {
  for (int radix; (radix = wf_fft_radix(length));) length /= radix;
  return length == 1;
}

// Writes a smooth length as a product of `count` factors of about one size, and gives the largest.
static inline int64_t wf_fft_split(int64_t length, int count, int64_t *factors) {
  int64_t largest = 1;
  for (int i = 0; i < count; i++) factors[i] = 1;
  for (int radix; (radix = wf_fft_radix(length)); length /= radix) {
    int least = 0;
    for (int i = 1; i < count; i++) {
      if (factors[i] < factors[least]) least = i;
    }
    factors[least] *= radix;
    if (factors[least] > largest) largest = factors[least];
  }
  return largest;
}
