// Lowers dequantize, the gathered, segmented and quantised products, and products with few rows.
#include <stdlib.h>

#include "backend/gpu/kernels.h"
#include "base/util.h"
#include "core/kernels/quantized.h"

extern const char wf_gpu_quant_formats_text[], wf_gpu_dequantize_text[],
    wf_gpu_indexed_factors_text[], wf_gpu_indexed_matvec_text[], wf_gpu_weight_runs_text[],
    wf_gpu_rounded_runs_text[], wf_gpu_run_matvec_text[];

// A matvec thread sums in one chain, which at a greater depth would lose accuracy.
enum { MOST_MATVEC_ROWS = 8, DEEPEST_MATVEC = 1 << 16, MATVEC_GROUP_SIZE = 128 };

// For run_matvec.kernel. With more rows, a plain matmul is better off with tiles.
enum { SHALLOWEST_RUNS = 256, FEWEST_RUN_COLUMNS = 32, MOST_RUN_ROWS = 4 };

// Defines read_<name>, from_<name> and <name>_lane for elements of `dtype`.
static void name_storage(wf_gpu_builder *builder, const char *name, const char *size_name,
                         wf_dtype dtype) {
  size_t width = 8 * wf_dtype_size(dtype);
  wf_gpu_constant(builder, size_name, (int64_t)wf_dtype_size(dtype));
  wf_text_printf(&builder->constants, "#define read_%s read_%zu\n", name, width);
  wf_text_printf(&builder->constants, "#define %s_lane lane_%zu\n", name, width);
  wf_text_printf(&builder->constants, "#define from_%s from_%s\n", name, wf_dtype_name(dtype));
}

static void print_weights(wf_gpu_builder *builder, wf_quant_format format, const wf_operand *parts,
                          int64_t row_length) {
  static const char *const names[] = {"data", "scales", "biases"};
  int bytes = wf_quant_group_bytes(format);
  wf_text_printf(&builder->constants, "#define MODE_%s\n",
                 wf_quant_mode_info((wf_quant_mode)format.mode)->name);
  wf_gpu_constant(builder, "CODE_BITS", format.bits);
  wf_gpu_constant(builder, "OCTET_SHIFT", __builtin_ctz((unsigned)format.group_size / 8));
  wf_gpu_constant(builder, "GROUP_BYTES", bytes);
  wf_gpu_constant(builder, "ALIGNMENT", wf_min64(wf_min64(parts[0].alignment, bytes & -bytes), 4));
  for (int i = 0; i < wf_quant_part_count(format); i++) {
    wf_gpu_array(builder, names[i], &parts[i], false);
  }
  if (format.mode == WF_QUANT_AFFINE) name_storage(builder, "scale", "SCALE_SIZE", parts[1].dtype);
  wf_gpu_size(builder, "groups_per_row", row_length / format.group_size);
  wf_gpu_include(builder, wf_gpu_quant_formats_text);
}

wf_status wf_gpu_lower_dequantize(wf_gpu_job *job) {
  const wf_step *step = job->step;
  int64_t count = wf_gpu_element_count(step->output.ndim, step->output.shape);
  wf_gpu_builder builder = {.job = job};
  wf_gpu_element_type(&builder, WF_FLOAT32);
  print_weights(&builder, *(const wf_quant_format *)step->attributes, step->inputs, count);
  wf_gpu_constant(&builder, "LANES", wf_gpu_print_vector_finish(&builder, 0, 8));
  return wf_gpu_add_flat_launch(&builder, wf_gpu_dequantize_text, count / 8, 1);
}

wf_operand wf_gpu_decoded_weights(const wf_step *step, int64_t shape[3], int64_t strides[3]) {
  const wf_quantized_mm_attributes *how = step->attributes;
  const wf_operand *output = &step->output;
  int last = output->ndim - 1;  // a single product may lack the batch's axis
  int64_t depth = step->inputs[0].shape[last], columns = output->shape[last];
  shape[0] = output->shape[0], strides[0] = depth * columns;
  shape[last - 1] = depth, strides[last - 1] = how->transpose ? 1 : columns;
  shape[last] = columns, strides[last] = how->transpose ? depth : 1;
  return (wf_operand){output->dtype, output->ndim, shape, strides, WF_GPU_IN_WORKSPACE, 16};
}

wf_status wf_gpu_lower_weights(const wf_gpu_target *target, const wf_step *step, wf_arena *arena,
                               wf_gpu_lowering *lowering) {
  const wf_quantized_mm_attributes *how = step->attributes;
  int64_t shape[3], strides[3];
  wf_operand weights = wf_gpu_decoded_weights(step, shape, strides);
  const int64_t count = wf_gpu_element_count(weights.ndim, shape), stride = 1;
  const wf_step dequantize = {
      .kernel = WF_KERNEL_DEQUANTIZE,
      .name = "dequantize",
      .attributes = &how->format,
      .input_count = wf_quant_part_count(how->format),
      .inputs = step->inputs + 1,
      .output = {step->output.dtype, 1, &count, &stride, WF_GPU_IN_WORKSPACE, 16}};
  return wf_gpu_lower(target, &dequantize, arena, lowering);
}

// The stride of an axis counted from the end; 0 if it is missing or has length 1.
static int64_t stride_of(const wf_operand *operand, int from_end) {
  int axis = operand->ndim + from_end;
  return axis < 0 || operand->shape[axis] == 1 ? 0 : operand->strides[axis];
}

static bool runs_along_last_axis(const wf_operand *matrices) {
  int64_t down = llabs(stride_of(matrices, -2)), along = llabs(stride_of(matrices, -1));
  return down == 0 || (along != 0 && along <= down);
}

static void declare_left(wf_gpu_builder *builder, const wf_operand *left) {
  name_storage(builder, "stored", "STORED_SIZE", left->dtype);
  wf_gpu_array(builder, "left_array", left, false);
  wf_gpu_size(builder, "left_step", stride_of(left, -3));
  wf_gpu_size(builder, "left_down", stride_of(left, -2));
  wf_gpu_size(builder, "left_along", stride_of(left, -1));
}

static void declare_right(wf_gpu_builder *builder, const wf_quantized_mm_attributes *quantized,
                          const wf_gpu_product *product) {
  const wf_operand *right = &builder->job->step->inputs[1];
  bool is_deep = product->right_runs_deep;
  int64_t line_length = is_deep ? product->depth : product->columns;
  wf_gpu_constant(builder, "ALONG_DEPTH", is_deep);
  wf_gpu_constant(builder, "QUANTIZED", quantized != NULL);
  if (quantized) {
    wf_gpu_size(builder, "line_count", is_deep ? product->columns : product->depth);
    print_weights(builder, quantized->format, right, line_length);
    return;
  }
  wf_gpu_array(builder, "right_array", right, false);
  wf_gpu_size(builder, "line_length", line_length);
  wf_gpu_size(builder, "right_step", stride_of(right, -3));
  wf_gpu_size(builder, "right_down", stride_of(right, is_deep ? -1 : -2));
  wf_gpu_size(builder, "right_along", stride_of(right, is_deep ? -2 : -1));
}

static void declare_indices(wf_gpu_builder *builder, bool is_gathered) {
  const wf_step *step = builder->job->step;
  const wf_operand *last = &step->inputs[step->input_count - 1];
  wf_gpu_constant(builder, "GATHERED", is_gathered);
  if (is_gathered) {
    wf_gpu_array(builder, "lhs", last - 1, false);
    wf_gpu_size(builder, "lhs_step", stride_of(last - 1, -1));
    wf_gpu_array(builder, "rhs", last, false);
    wf_gpu_size(builder, "rhs_step", stride_of(last, -1));
  } else if (step->kernel == WF_KERNEL_SEGMENTED_MM) {
    wf_gpu_constant(builder, "SEGMENTED", true);
    wf_gpu_array(builder, "bounds", last, false);
    wf_gpu_size(builder, "bounds_step", stride_of(last, -2));
    wf_gpu_size(builder, "bounds_gap", stride_of(last, -1));
  }
}

// Whether weight_runs.kernel has the format, and the data are aligned as it needs.
static bool has_runs(wf_quant_format format, const wf_operand *data, int64_t depth) {
  switch (format.mode) {
  case WF_QUANT_AFFINE: return (format.bits == 4 || format.bits == 8) && data->alignment == 16;
  case WF_QUANT_Q4_K: return data->alignment == 16;
  case WF_QUANT_Q4_0:
  case WF_QUANT_Q8_0:
  case WF_QUANT_Q6_K: return data->alignment >= 4 && depth / format.group_size % 2 == 0;
  default: return false;
  }
}

// How many weights a half of a run has, or 0 if run_matvec.kernel cannot take the step.
static int half_length(const wf_step *step) {
  const wf_operand *left = &step->inputs[0], *right = &step->inputs[1];
  int64_t depth = left->shape[left->ndim - 1];
  if (left->dtype == WF_FLOAT64 || depth < SHALLOWEST_RUNS || depth > DEEPEST_MATVEC) return 0;
  if (!wf_gpu_is_in_vectors(left, left->ndim - 1)) return 0;
  if (step->kernel == WF_KERNEL_QUANTIZED_MM) {
    const wf_quantized_mm_attributes *how = step->attributes;
    return how->transpose && has_runs(how->format, right, depth) ? 16 : 0;
  }
  int lanes = 16 / (int)wf_dtype_size(left->dtype);
  return wf_gpu_is_in_vectors(right, right->ndim - 2) && depth % (2 * lanes) == 0 ? lanes : 0;
}

bool wf_gpu_is_matvec(const wf_step *step) {
  const wf_operand *output = &step->output;
  int last = output->ndim - 1;
  int64_t batch_count = wf_gpu_element_count(last - 1, output->shape);
  bool has_own_matrices = batch_count == 1 || (output->shape[last - 2] == batch_count &&
                                               stride_of(step->inputs + 1, -3));
  return has_own_matrices && output->shape[last - 1] <= MOST_RUN_ROWS &&
         output->shape[last] >= FEWEST_RUN_COLUMNS && half_length(step);
}

// Ends a builder whose groups take tiles of that many rows and columns.
static wf_status add_tiles(wf_gpu_builder *builder, const char *file, const wf_gpu_product *product,
                           int rows, int columns) {
  int64_t row_tiles = wf_ceil_div(product->rows, rows);
  int64_t column_tiles = wf_ceil_div(product->columns, columns);
  builder->wants_registers = true;
  wf_gpu_constant(builder, "ROWS", rows);
  wf_gpu_size(builder, "rows", product->rows);
  wf_gpu_size(builder, "columns", product->columns);
  wf_gpu_divisor(builder, "row_tiles", row_tiles);
  wf_gpu_divisor(builder, "column_tiles", column_tiles);
  wf_gpu_print_finish(builder, product->column_axis);
  return wf_gpu_add_launch(builder, file, product->batch_count * row_tiles * column_tiles,
                           MATVEC_GROUP_SIZE);
}

static wf_status add_run_matvec(wf_gpu_builder *builder, const wf_gpu_product *product,
                                const wf_quantized_mm_attributes *quantized, int half) {
  int64_t run_count = product->depth / half / 2;
  int rows = product->rows <= 2 ? (int)product->rows : MOST_RUN_ROWS;
  int sharers = run_count >= 112 ? MATVEC_GROUP_SIZE : run_count >= 56 ? 64 : 32;
  bool rounds = quantized && quantized->may_round && builder->job->target->has_byte_dots;
  // A thread rounds the left factors once for all of its columns.
  int64_t all_columns = product->batch_count * product->columns;
  int width = rounds && wf_gpu_is_filled(builder->job, all_columns * sharers / 2) ? 8 : 4;
  // Decoding codes takes most of the instructions that there is time for, so where threads abound,
  // each spreads the cost of its start and its end over more runs.
  if (quantized && sharers > 32 &&
      wf_gpu_is_filled(builder->job, all_columns / width * sharers / 2))
    sharers /= 2;
  int mode = quantized ? quantized->format.mode : -1;
  wf_gpu_constant(builder, "HAS_BIAS", mode == WF_QUANT_AFFINE || mode == WF_QUANT_Q4_K);
  wf_gpu_constant(builder, "HALF", half);
  wf_gpu_constant(builder, "WIDTH", width);
  wf_gpu_constant(builder, "SHARERS", sharers);
  wf_gpu_team(builder, sharers / (rows * width));
  wf_gpu_size(builder, "run_count", run_count);
  wf_gpu_constant(builder, "ROUNDS", rounds);
  wf_gpu_include(builder, wf_gpu_weight_runs_text);
  if (rounds) wf_gpu_include(builder, wf_gpu_rounded_runs_text);
  return add_tiles(builder, wf_gpu_run_matvec_text, product, rows,
                   MATVEC_GROUP_SIZE / sharers * width);
}

static wf_status add_matvec(wf_gpu_builder *builder, const wf_gpu_product *product) {
  const wf_operand *left = &builder->job->step->inputs[0];
  bool is_deep = product->right_runs_deep;
  int rows = product->rows == 1 ? 1 : 4, width = is_deep ? 4 : 8;
  int team = !is_deep || product->depth <= 128 ? 16 : product->depth < 2048 ? 32 : 128;
  wf_gpu_constant(builder, "WIDTH", width);
  wf_gpu_constant(builder, "TEAM", team);
  wf_gpu_constant(builder, "LEFT_IN_VECTORS",
                  is_deep && wf_gpu_is_in_vectors(left, left->ndim - 1) && product->depth % 8 == 0);
  wf_gpu_size(builder, "depth", product->depth);
  return add_tiles(builder, wf_gpu_indexed_matvec_text, product, rows,
                   MATVEC_GROUP_SIZE / team * width);
}

// A segment may begin at any depth.
static bool is_in_octets(const wf_step *step, int input, bool runs_deep) {
  const wf_operand *factor = &step->inputs[input];
  int axis = factor->ndim - (runs_deep == (input == 0) ? 1 : 2);
  return !(runs_deep && step->kernel == WF_KERNEL_SEGMENTED_MM) &&
         wf_gpu_is_in_vectors(factor, axis);
}

wf_status wf_gpu_lower_indexed_matmul(wf_gpu_job *job) {
  const wf_step *step = job->step;
  const wf_operand *left = &step->inputs[0];
  const wf_quantized_mm_attributes *quantized =
      step->kernel == WF_KERNEL_QUANTIZED_MM ? step->attributes : NULL;
  int last = step->output.ndim - 1;
  wf_gpu_product product = {
      .batch_count = wf_gpu_element_count(last - 1, step->output.shape),
      .rows = step->output.shape[last - 1],
      .columns = step->output.shape[last],
      .depth = left->shape[left->ndim - 1],
      .left_runs_deep = runs_along_last_axis(left),
      .right_runs_deep = quantized ? quantized->transpose : !runs_along_last_axis(left + 1),
      .column_axis = last};
  wf_gpu_builder builder = {.job = job};
  wf_gpu_element_type(&builder, wf_gpu_sum_dtype(step->output.dtype));
  declare_left(&builder, left);
  declare_right(&builder, quantized, &product);
  declare_indices(&builder, quantized ? quantized->gathered : step->kernel == WF_KERNEL_GATHER_MM);
  bool is_matvec = step->kernel != WF_KERNEL_SEGMENTED_MM && product.rows <= MOST_MATVEC_ROWS &&
                   !wf_gpu_takes_matrices(job, &product) && product.depth <= DEEPEST_MATVEC;
  if (!is_matvec) {
    product.left_in_octets = is_in_octets(step, 0, product.left_runs_deep);
    product.right_in_octets = quantized || is_in_octets(step, 1, product.right_runs_deep);
    return wf_gpu_add_product(&builder, wf_gpu_indexed_factors_text, &product);
  }
  wf_gpu_include(&builder, wf_gpu_indexed_factors_text);
  int half = product.right_runs_deep ? half_length(step) : 0;
  return half ? add_run_matvec(&builder, &product, quantized, half)
              : add_matvec(&builder, &product);
}
