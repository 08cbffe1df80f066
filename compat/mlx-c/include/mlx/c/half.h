// The 16-bit floats: arithmetic types on Arm, where HAS_* is defined, and their bits elsewhere.
#ifndef MLX_HALF_H
#define MLX_HALF_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__ARM_FEATURE_FP16_SCALAR_ARITHMETIC) || defined(__aarch64__)
#define HAS_FLOAT16
typedef __fp16 float16_t;
#else
typedef uint16_t float16_t;
#endif

#if defined(__ARM_FEATURE_BF16) || defined(__aarch64__)
#define HAS_BFLOAT16
typedef __bf16 bfloat16_t;
#else
typedef uint16_t bfloat16_t;
#endif

#ifdef __cplusplus
}
#endif

#endif
