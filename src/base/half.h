// float16 and bfloat16, stored as their bits, to and from float. Rounding is to nearest, ties to
// even.
#pragma once

#include <stdint.h>
#include <string.h>

static inline uint32_t wf_float_bits(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

static inline float wf_float_from_bits(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static inline float wf_bf16_to_float(uint16_t bits) {
  return wf_float_from_bits((uint32_t)bits << 16);
}

static inline uint16_t wf_float_to_bf16(float value) {
  uint32_t bits = wf_float_bits(value);
  if ((bits & 0x7fffffff) > 0x7f800000) return (uint16_t)(bits >> 16 | 0x40);
  return (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

static inline float wf_f16_to_float(uint16_t bits) {
  uint32_t sign = (uint32_t)(bits & 0x8000) << 16, magnitude = (uint32_t)(bits & 0x7fff) << 13;
  if (magnitude >= 0x0f800000) return wf_float_from_bits(sign | 0x7f800000 | magnitude);
  return wf_float_from_bits(sign | wf_float_bits(wf_float_from_bits(magnitude) * 0x1p112F));
}

static inline uint16_t wf_float_to_f16(float value) {
  uint32_t sign = wf_float_bits(value) >> 16 & 0x8000, bits = wf_float_bits(value) & 0x7fffffff;
  if (bits > 0x7f800000) return (uint16_t)(sign | 0x7e00);
  if (bits >= 0x47800000) return (uint16_t)(sign | 0x7c00);
  // Adding a half lines a subnormal's bits up with the end of the float, and rounds them.
  if (bits < 0x38800000) {
    return (uint16_t)(sign | (wf_float_bits(wf_float_from_bits(bits) + 0.5F) - 0x3f000000));
  }
  return (uint16_t)(sign | (bits - 0x38000000 + 0xfff + (bits >> 13 & 1)) >> 13);
}
