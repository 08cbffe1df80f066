// Products, convolutions and quantised weights. Weft has no use for `sorted_indices`.
#include "values.h"

int mlx_matmul(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s) {
  return OP(res, s, wf_matmul(IN(a), IN(b)));
}

int mlx_inner(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s) {
  return OP(res, s, wf_inner(IN(a), IN(b)));
}

int mlx_outer(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s) {
  return OP(res, s, wf_outer(IN(a), IN(b)));
}

int mlx_kron(mlx_array *res, mlx_array a, mlx_array b, mlx_stream s) {
  return OP(res, s, wf_kron(IN(a), IN(b)));
}

int mlx_addmm(mlx_array *res, mlx_array c, mlx_array a, mlx_array b, float alpha, float beta,
              mlx_stream s) {
  return OP(res, s,
            wf_addmm(IN(c), IN(a), IN(b), .alpha = WF_FLOAT(alpha), .beta = WF_FLOAT(beta)));
}

int mlx_vecdot(mlx_array *res, mlx_array a, mlx_array b, int axis, mlx_stream s) {
  return OP(res, s, wf_vecdot(IN(a), IN(b), .axis = WF_INT(axis)));
}

int mlx_tensordot(mlx_array *res, mlx_array a, mlx_array b, const int *axes_a, size_t axes_a_num,
                  const int *axes_b, size_t axes_b_num, mlx_stream s) {
  return OP(res, s, wf_tensordot(IN(a), IN(b), .a_axes = INTS(axes_a), .b_axes = INTS(axes_b)));
}

int mlx_tensordot_axis(mlx_array *res, mlx_array a, mlx_array b, int axis, mlx_stream s) {
  return OP(res, s, wf_tensordot(IN(a), IN(b), .count = WF_INT(axis)));
}

int mlx_einsum(mlx_array *res, const char *subscripts, mlx_vector_array operands, mlx_stream s) {
  return DENSE_OP(res, s, wf_einsum(subscripts, SPREAD(operands)));
}

int mlx_hadamard_transform(mlx_array *res, mlx_array a, mlx_optional_float scale, mlx_stream s) {
  return OP(res, s, wf_hadamard_transform(IN(a), .scale = MAYBE_FLOAT(scale)));
}

#define PICKED .lhs_indices = MAYBE(lhs_indices), .rhs_indices = MAYBE(rhs_indices)

int mlx_gather_mm(mlx_array *res, mlx_array a, mlx_array b, mlx_array lhs_indices,
                  mlx_array rhs_indices, bool sorted_indices, mlx_stream s) {
  (void)sorted_indices;
  return OP(res, s, wf_gather_mm(IN(a), IN(b), PICKED));
}

int mlx_segmented_mm(mlx_array *res, mlx_array a, mlx_array b, mlx_array segments, mlx_stream s) {
  return OP(res, s, wf_segmented_mm(IN(a), IN(b), IN(segments)));
}

int mlx_block_masked_mm(mlx_array *res, mlx_array a, mlx_array b, int block_size,
                        mlx_array mask_out, mlx_array mask_lhs, mlx_array mask_rhs, mlx_stream s) {
  return OP(res, s,
            wf_block_masked_mm(IN(a), IN(b), .block_size = POSITIVE(block_size),
                               .mask_out = MAYBE(mask_out), .mask_lhs = MAYBE(mask_lhs),
                               .mask_rhs = MAYBE(mask_rhs)));
}

#define OF_1D(name) WF_INTS(name)
#define OF_2D(name) WF_INTS(name##_0, name##_1)
#define OF_3D(name) WF_INTS(name##_0, name##_1, name##_2)
#define WINDOW(of)                                                           \
  .strides = of(stride), .paddings = of(padding), .dilations = of(dilation), \
  .groups = POSITIVE(groups)

int mlx_conv1d(mlx_array *res, mlx_array input, mlx_array weight, int stride, int padding,
               int dilation, int groups, mlx_stream s) {
  return OP(res, s, wf_conv1d(IN(input), IN(weight), WINDOW(OF_1D)));
}

int mlx_conv2d(mlx_array *res, mlx_array input, mlx_array weight, int stride_0, int stride_1,
               int padding_0, int padding_1, int dilation_0, int dilation_1, int groups,
               mlx_stream s) {
  return OP(res, s, wf_conv2d(IN(input), IN(weight), WINDOW(OF_2D)));
}

int mlx_conv3d(mlx_array *res, mlx_array input, mlx_array weight, int stride_0, int stride_1,
               int stride_2, int padding_0, int padding_1, int padding_2, int dilation_0,
               int dilation_1, int dilation_2, int groups, mlx_stream s) {
  return OP(res, s, wf_conv3d(IN(input), IN(weight), WINDOW(OF_3D)));
}

int mlx_conv_transpose1d(mlx_array *res, mlx_array input, mlx_array weight, int stride, int padding,
                         int dilation, int output_padding, int groups, mlx_stream s) {
  return OP(res, s,
            wf_conv_transpose1d(IN(input), IN(weight), WINDOW(OF_1D),
                                .output_paddings = OF_1D(output_padding)));
}

int mlx_conv_transpose2d(mlx_array *res, mlx_array input, mlx_array weight, int stride_0,
                         int stride_1, int padding_0, int padding_1, int dilation_0, int dilation_1,
                         int output_padding_0, int output_padding_1, int groups, mlx_stream s) {
  return OP(res, s,
            wf_conv_transpose2d(IN(input), IN(weight), WINDOW(OF_2D),
                                .output_paddings = OF_2D(output_padding)));
}

int mlx_conv_transpose3d(mlx_array *res, mlx_array input, mlx_array weight, int stride_0,
                         int stride_1, int stride_2, int padding_0, int padding_1, int padding_2,
                         int dilation_0, int dilation_1, int dilation_2, int output_padding_0,
                         int output_padding_1, int output_padding_2, int groups, mlx_stream s) {
  return OP(res, s,
            wf_conv_transpose3d(IN(input), IN(weight), WINDOW(OF_3D),
                                .output_paddings = OF_3D(output_padding)));
}

// One number stands for all spatial axes, and none for `usual`.
static wf_ints for_each_axis(wf_array x, const int *items, size_t count, int usual) {
  int spatial = wf_ndim(x) - 2;
  if (count > 1 || spatial < 1 || spatial > 3 || (count && !items)) return mlxc_ints(items, count);
  int value = count ? items[0] : usual;
  return mlxc_ints((const int[]){value, value, value}, (size_t)spatial);
}

#define EACH(list, usual) for_each_axis(IN(input), list, list##_num, usual)

int mlx_conv_general(mlx_array *res, mlx_array input, mlx_array weight, const int *stride,
                     size_t stride_num, const int *padding_lo, size_t padding_lo_num,
                     const int *padding_hi, size_t padding_hi_num, const int *kernel_dilation,
                     size_t kernel_dilation_num, const int *input_dilation,
                     size_t input_dilation_num, int groups, bool flip, mlx_stream s) {
  return DENSE_OP(
      res, s,
      wf_conv_general(
          IN(input), IN(weight), .strides = EACH(stride, 1), .paddings = EACH(padding_lo, 0),
          .end_paddings = EACH(padding_hi, 0), .dilations = EACH(kernel_dilation, 1),
          .input_dilations = EACH(input_dilation, 1), .groups = POSITIVE(groups), .flip = flip));
}

static wf_quantized weights_of(wf_array data, wf_array scales, wf_array biases,
                               wf_array global_scale, mlx_optional_int group_size,
                               mlx_optional_int bits, const char *mode) {
  return (wf_quantized){
      .mode = CHOICE(mode, "affine", "mxfp4", "mxfp8", "nvfp4"),
      .bits = bits.has_value ? mlxc_positive(bits.value, "bits") : 0,
      .group_size = group_size.has_value ? mlxc_positive(group_size.value, "group_size") : 0,
      .data = data,
      .scales = scales,
      .biases = biases,
      .global_scale = global_scale};
}

#define WEIGHTS(scales, biases, global_scale) \
  weights_of(IN(w), scales, biases, global_scale, group_size, bits, mode)

static wf_status quantize(mlx_vector_array *res, wf_quantized dense) {
  wf_quantized w = wf_quantize(dense.data, .mode = dense.mode, .bits = dense.bits,
                               .group_size = dense.group_size, .global_scale = dense.global_scale);
  return mlxc_give_arrays(
      res, (mlxc_arrays){(wf_array[]){w.data, w.scales, w.biases}, w.biases ? 3 : 2});
}

int mlx_quantize(mlx_vector_array *res, mlx_array w, mlx_optional_int group_size,
                 mlx_optional_int bits, const char *mode, mlx_array global_scale, mlx_stream s) {
  return CALL_ON(s, quantize(res, WEIGHTS(NULL, NULL, MAYBE(global_scale))));
}

int mlx_dequantize(mlx_array *res, mlx_array w, mlx_array scales, mlx_array biases,
                   mlx_optional_int group_size, mlx_optional_int bits, const char *mode,
                   mlx_array global_scale, mlx_optional_dtype dtype, mlx_stream s) {
  return OP(res, s,
            wf_dequantize(WEIGHTS(IN(scales), MAYBE(biases), MAYBE(global_scale)),
                          .dtype = MAYBE_DTYPE(dtype)));
}

int mlx_quantized_matmul(mlx_array *res, mlx_array x, mlx_array w, mlx_array scales,
                         mlx_array biases, bool transpose, mlx_optional_int group_size,
                         mlx_optional_int bits, const char *mode, mlx_stream s) {
  return OP(res, s,
            wf_quantized_matmul(IN(x), WEIGHTS(IN(scales), MAYBE(biases), NULL),
                                .no_transpose = !transpose));
}

int mlx_gather_qmm(mlx_array *res, mlx_array x, mlx_array w, mlx_array scales, mlx_array biases,
                   mlx_array lhs_indices, mlx_array rhs_indices, bool transpose,
                   mlx_optional_int group_size, mlx_optional_int bits, const char *mode,
                   bool sorted_indices, mlx_stream s) {
  (void)sorted_indices;
  return OP(res, s,
            wf_gather_qmm(IN(x), WEIGHTS(IN(scales), MAYBE(biases), NULL), PICKED,
                          .no_transpose = !transpose));
}

int mlx_qqmm(mlx_array *res, mlx_array x, mlx_array w, mlx_array w_scales,
             mlx_optional_int group_size, mlx_optional_int bits, const char *mode,
             mlx_array global_scale_x, mlx_array global_scale_w, mlx_stream s) {
  return OP(res, s,
            wf_qqmm(IN(x), WEIGHTS(MAYBE(w_scales), NULL, MAYBE(global_scale_w)),
                    .global_scale = MAYBE(global_scale_x)));
}

int mlx_gather_qqmm(mlx_array *res, mlx_array x, mlx_array w, mlx_array scales_w,
                    mlx_array lhs_indices, mlx_array rhs_indices, mlx_optional_int group_size,
                    mlx_optional_int bits, const char *mode, mlx_array global_scale_x,
                    mlx_array global_scale_w, bool sorted_indices, mlx_stream s) {
  (void)sorted_indices;
  return OP(res, s,
            wf_gather_qqmm(IN(x), WEIGHTS(MAYBE(scales_w), NULL, MAYBE(global_scale_w)), PICKED,
                           .global_scale = MAYBE(global_scale_x)));
}

int mlx_to_fp8(mlx_array *res, mlx_array x, mlx_stream s) { return OP(res, s, wf_to_fp8(IN(x))); }

int mlx_from_fp8(mlx_array *res, mlx_array x, mlx_dtype dtype, mlx_stream s) {
  return OP(res, s, wf_from_fp8(IN(x), DTYPE(dtype)));
}
