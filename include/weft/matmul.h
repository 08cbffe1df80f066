// Products of matrices.
#ifndef WEFT_MATMUL_H
#define WEFT_MATMUL_H

#include <weft/array.h>

// (..., M, K) times (..., K, N) gives (..., M, N); the leading axes broadcast. A 1-D `a` is a row
// and a 1-D `b` a column, whose axis of length 1 the result lacks. The operands must promote to a
// float or complex64. Sums of 16-bit floats are kept in float32. A transposed operand is not
// copied. Where the processor multiplies bfloat16 itself (AMX, AVX512-BF16), subnormal elements and
// sums, those below 2^-126, may count as zero; WEFT_ISA=avx512 keeps them.
WF_API wf_array wf_matmul(wf_array a, wf_array b);

#endif
