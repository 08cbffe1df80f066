// The bodies of core/_products.py and core/_quantize.py.
#include "binding.h"

OP(matmul, (a, b), wf_matmul(ARRAY(a), ARRAY(b)))
OP(inner, (a, b), wf_inner(ARRAY(a), ARRAY(b)))
OP(outer, (a, b), wf_outer(ARRAY(a), ARRAY(b)))
OP(kron, (a, b), wf_kron(ARRAY(a), ARRAY(b)))
OP(vecdot, (a, b, axis), wf_vecdot(ARRAY(a), ARRAY(b), .axis = MAYBE_INT(axis)))
OP(addmm, (c, a, b, alpha, beta),
   wf_addmm(ARRAY(c), ARRAY(a), ARRAY(b), .alpha = MAYBE_REAL(alpha), .beta = MAYBE_REAL(beta)))
OP(contract, (a, b, count, a_axes, b_axes),
   wf_tensordot(ARRAY(a), ARRAY(b), .count = MAYBE_INT(count), .a_axes = INTS(a_axes),
                .b_axes = INTS(b_axes)))
OP(einsum, (subscripts, operands), wf_einsum(TEXT(subscripts), SPREAD(operands)))
OP(hadamard_transform, (a, scale), wf_hadamard_transform(ARRAY(a), .scale = MAYBE_REAL(scale)))

static PyObject *einsum_order(const char *subscripts, arrays operands) {
  int(*pairs)[2] = scratch(operands.count, sizeof *pairs);
  if (!pairs || wf_einsum_order(subscripts, operands.items, operands.count, pairs))
    return raise_failure();
  return new_array(wf_from_data(pairs, 2 * (operands.count - 1), WF_INT32,
                                WF_SHAPE((int64_t)operands.count - 1, 2)));
}

FUNCTION(einsum_order, (subscripts, operands), einsum_order(TEXT(subscripts), ARRAYS(operands)))

#define PICKED .lhs_indices = ARRAY(lhs_indices), .rhs_indices = ARRAY(rhs_indices)

OP(gather_mm, (a, b, lhs_indices, rhs_indices), wf_gather_mm(ARRAY(a), ARRAY(b), PICKED))
OP(segmented_mm, (a, b, segments), wf_segmented_mm(ARRAY(a), ARRAY(b), ARRAY(segments)))
OP(block_masked_mm, (a, b, block_size, mask_out, mask_lhs, mask_rhs),
   wf_block_masked_mm(ARRAY(a), ARRAY(b), .block_size = POSITIVE(block_size),
                      .mask_out = ARRAY(mask_out), .mask_lhs = ARRAY(mask_lhs),
                      .mask_rhs = ARRAY(mask_rhs)))

// One number stands for all spatial axes.
static wf_ints for_each_axis(wf_array input, wf_ints given, int64_t room[3]) {
  int spatial = wf_ndim(input) - 2;
  if (given.count != 1 || spatial < 1 || spatial > 3) return given;
  room[0] = room[1] = room[2] = given.items[0];
  return (wf_ints){room, (size_t)spatial};
}

#define EACH(name) for_each_axis(ARRAY(input), INTS(name), (int64_t[3]){0})
#define WINDOW                                                                     \
  .strides = EACH(stride), .paddings = EACH(padding), .dilations = EACH(dilation), \
  .groups = POSITIVE(groups)
#define CONVOLUTION(name)                                      \
  OP(name, (input, weight, stride, padding, dilation, groups), \
     wf_##name(ARRAY(input), ARRAY(weight), WINDOW))
#define TRANSPOSED(name)                                                       \
  OP(name, (input, weight, stride, padding, dilation, output_padding, groups), \
     wf_##name(ARRAY(input), ARRAY(weight), WINDOW, .output_paddings = EACH(output_padding)))

OP(convolve, (a, v, mode), wf_convolve(ARRAY(a), ARRAY(v), CHOICE(mode, "full", "same", "valid")))
CONVOLUTION(conv1d)
CONVOLUTION(conv2d)
CONVOLUTION(conv3d)
TRANSPOSED(conv_transpose1d)
TRANSPOSED(conv_transpose2d)
TRANSPOSED(conv_transpose3d)
OP(correlate, (input, weight, stride, padding, end_padding, dilation, input_dilation, groups, flip),
   wf_conv_general(ARRAY(input), ARRAY(weight), WINDOW, .end_paddings = EACH(end_padding),
                   .input_dilations = EACH(input_dilation), .flip = FLAG(flip)))

#define FORMAT                                                                       \
  .mode = CHOICE(mode, "affine", "mxfp4", "mxfp8", "nvfp4"), .bits = POSITIVE(bits), \
  .group_size = POSITIVE(group_size)
#define WEIGHTS(...) \
  ((wf_quantized){FORMAT, .data = ARRAY(w), .scales = ARRAY(scales), __VA_ARGS__})

static PyObject *new_parts(wf_quantized w) {
  return new_list((arrays){(wf_array[]){w.data, w.scales, w.biases}, w.biases ? 3 : 2});
}

FUNCTION(quantize, (w, group_size, bits, mode, global_scale),
         new_parts(wf_quantize(ARRAY(w), FORMAT, .global_scale = ARRAY(global_scale))))
OP(dequantize, (w, scales, biases, group_size, bits, mode, global_scale, dtype),
   wf_dequantize(WEIGHTS(.biases = ARRAY(biases), .global_scale = ARRAY(global_scale)),
                 .dtype = DTYPE(dtype)))
OP(quantized_matmul, (x, w, scales, biases, transpose, group_size, bits, mode),
   wf_quantized_matmul(ARRAY(x), WEIGHTS(.biases = ARRAY(biases)),
                       .no_transpose = !FLAG(transpose)))
OP(gather_qmm,
   (x, w, scales, biases, lhs_indices, rhs_indices, transpose, group_size, bits, mode,
    global_scale),
   wf_gather_qmm(ARRAY(x), WEIGHTS(.biases = ARRAY(biases), .global_scale = ARRAY(global_scale)),
                 PICKED, .no_transpose = !FLAG(transpose)))
OP(qqmm, (x, w, scales, group_size, bits, mode, global_scale_x, global_scale_w),
   wf_qqmm(ARRAY(x), WEIGHTS(.global_scale = ARRAY(global_scale_w)),
           .global_scale = ARRAY(global_scale_x)))
OP(gather_qqmm,
   (x, w, scales, lhs_indices, rhs_indices, group_size, bits, mode, global_scale_x, global_scale_w),
   wf_gather_qqmm(ARRAY(x), WEIGHTS(.global_scale = ARRAY(global_scale_w)), PICKED,
                  .global_scale = ARRAY(global_scale_x)))
OP(to_fp8, (x), wf_to_fp8(ARRAY(x)))
OP(from_fp8, (x, dtype), wf_from_fp8(ARRAY(x), DTYPE(dtype)))
