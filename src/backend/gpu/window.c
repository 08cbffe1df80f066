// Lowers the kernels that slide a window: convolution, pooling, and their gradients.
#include <stdio.h>

#include "backend/gpu/kernels.h"
#include "base/util.h"

enum { DIRECT_GROUP_SIZE = 128, MAX_DIRECT_WEIGHTS = 4096, MAX_DIRECT_LINE = 96 };

// Declares what window.kernel needs, and includes it.
static void include_window(wf_gpu_builder *builder, const wf_window *window) {
  static const char *const constants[] = {"SIZE", "STRIDE", "DILATION", "PAD"};
  bool padded = false;
  for (int i = 0; i < WF_MAX_SPATIAL; i++) {
    int axis = i - (WF_MAX_SPATIAL - (int)window->rank);
    int64_t size = 1, stride = 1, dilation = 1, pad = 0, input = 1, output = 1;
    if (axis >= 0) {
      size = window->size[axis], stride = window->stride[axis], dilation = window->dilation[axis];
      pad = window->pad_low[axis], input = window->input[axis], output = window->output[axis];
    }
    padded |= pad > 0 || (output - 1) * stride + (size - 1) * dilation - pad >= input;
    const int64_t values[] = {wf_max64(size, 1), stride, dilation, pad};
    char name[16];
    for (size_t j = 0; j < WF_COUNT_OF(constants); j++) {
      snprintf(name, sizeof name, "%s_%c", constants[j], "ZYX"[i]);
      wf_gpu_constant(builder, name, values[j]);
    }
    snprintf(name, sizeof name, "input_%c", "zyx"[i]);
    wf_gpu_divisor(builder, name, input);
    snprintf(name, sizeof name, "output_%c", "zyx"[i]);
    wf_gpu_divisor(builder, name, output);
  }
  wf_gpu_constant(builder, "RANK", window->rank);
  wf_gpu_constant(builder, "PADDED", padded);
  wf_gpu_include(builder, wf_gpu_window_text);
}

static int64_t pixels_of(const wf_operand *operand) {
  return wf_gpu_element_count(operand->ndim - 1, operand->shape);
}

static int64_t channels_of(const wf_operand *operand) { return operand->shape[operand->ndim - 1]; }

// A convolution in the words of conv_terms.kernel.
typedef struct convolution {
  int64_t groups, source_channels, target_channels, pixels;
  int64_t depth;  // taps times source channels
  int64_t line;   // the same for the window's last axis
} convolution;

// The widest block of channels that leaves the device enough threads, or 0 if none will do.
static int choose_block(const wf_gpu_job *job, const convolution *conv) {
  bool has_few_channels = conv->target_channels <= 16 || conv->source_channels <= 4;
  if (!has_few_channels || conv->depth == 0 || conv->line > MAX_DIRECT_LINE) return 0;
  int chosen = 0;
  for (int block = 16; block >= 1; block--) {
    if (conv->target_channels % block || conv->depth * block > MAX_DIRECT_WEIGHTS) continue;
    if (chosen && block < 3) break;
    chosen = block;
    int64_t threads = conv->pixels * conv->groups * (conv->target_channels / block);
    if (wf_gpu_is_filled(job, 6 * threads)) break;
  }
  return chosen;
}

static wf_status add_direct(wf_gpu_builder *builder, const convolution *conv, int block) {
  const wf_operand *source = &builder->job->step->inputs[0];
  int lanes = source->alignment / (int)wf_dtype_size(source->dtype);
  while (lanes > 1 && conv->source_channels % lanes) lanes /= 2;
  int64_t blocks = conv->groups * (conv->target_channels / block);
  bool is_short = conv->line * block <= 256;
  int pixels = is_short && wf_gpu_is_filled(builder->job, conv->pixels * blocks / 2) ? 2 : 1;
  builder->wants_registers = true;
  wf_gpu_include(builder, wf_gpu_conv_terms_text);
  wf_gpu_constant(builder, "BLOCK", block);
  wf_gpu_constant(builder, "LANES", wf_max64(lanes, 1));
  wf_gpu_constant(builder, "PIXELS", pixels);
  wf_gpu_size(builder, "count", conv->pixels);
  int64_t group_count = blocks * wf_ceil_div(conv->pixels, (int64_t)pixels * DIRECT_GROUP_SIZE);
  return wf_gpu_add_launch(builder, wf_gpu_conv_direct_text, group_count, DIRECT_GROUP_SIZE);
}

static bool is_depthwise(const convolution *conv) {
  return conv->groups > 1 && conv->target_channels <= 2 && conv->depth > 0 &&
         conv->depth <= MAX_DIRECT_WEIGHTS;
}

// Whether an input of the step is in aligned eights, in each group's `channels`.
static bool is_in_octets(const wf_gpu_builder *builder, int input, int64_t channels) {
  return builder->job->step->inputs[input].alignment == 16 && channels % 8 == 0;
}

static wf_status add_weight_grad(wf_gpu_builder *builder, const convolution *conv) {
  wf_gpu_job *job = builder->job;
  if (!is_depthwise(conv)) {
    const wf_gpu_product product = {
        .batch_count = conv->groups,
        .rows = conv->target_channels,
        .columns = conv->depth,
        .depth = conv->pixels,
        .left_in_octets = is_in_octets(builder, 1, conv->target_channels),
        .right_in_octets = is_in_octets(builder, 0, conv->source_channels),
        .column_axis = 1};
    return wf_gpu_add_product(builder, wf_gpu_conv_terms_text, &product);
  }
  wf_gpu_include(builder, wf_gpu_conv_terms_text);
  int64_t channels = conv->groups * conv->target_channels, part_pixels = 256;
  int64_t work = channels * conv->depth * conv->pixels;
  while (part_pixels > 16 && !wf_gpu_is_filled(job, work / part_pixels)) part_pixels /= 2;
  int64_t part_count = wf_max64(wf_ceil_div(conv->pixels, part_pixels), 1);
  wf_dtype dtype = wf_gpu_sum_dtype(job->step->output.dtype);
  wf_gpu_size(builder, "part_pixels", part_pixels);
  wf_gpu_size(builder, "pixel_count", conv->pixels);
  wf_gpu_print_partial_finish(builder, dtype, part_count * channels, conv->depth);
  wf_status status = wf_gpu_add_flat_launch(builder, wf_gpu_conv_depthwise_text,
                                            part_count * channels * conv->depth, 1);
  return status == WF_OK ? wf_gpu_sum_parts(job, dtype, part_count) : status;
}

// A convolution or its input gradient.
static wf_status add_sliding(wf_gpu_builder *builder, const convolution *conv) {
  const wf_step *step = builder->job->step;
  int block = choose_block(builder->job, conv), channel_axis = step->output.ndim - 1;
  if (is_depthwise(conv) || block) wf_gpu_print_finish(builder, channel_axis);
  if (is_depthwise(conv)) {
    wf_gpu_include(builder, wf_gpu_conv_terms_text);
    int64_t count = conv->pixels * channels_of(&step->output);
    return wf_gpu_add_flat_launch(builder, wf_gpu_conv_depthwise_text, count, 1);
  }
  if (block) return add_direct(builder, conv, block);
  bool is_forward = step->kernel == WF_KERNEL_CONV;
  const wf_gpu_product product = {
      .batch_count = conv->groups,
      .rows = conv->pixels,
      .columns = conv->target_channels,
      .depth = conv->depth,
      .left_runs_deep = true,
      .right_runs_deep = is_forward,
      .left_in_octets = is_in_octets(builder, 0, conv->source_channels),
      .right_in_octets = is_in_octets(builder, 1, is_forward ? conv->depth : conv->target_channels),
      .batch_in_columns = true,
      .column_axis = channel_axis};
  return wf_gpu_add_product(builder, wf_gpu_conv_terms_text, &product);
}

wf_status wf_gpu_lower_conv(wf_gpu_job *job) {
  const wf_step *step = job->step;
  const wf_conv_attributes *attributes = step->attributes;
  const wf_window *window = &attributes->window;
  bool is_weight_grad = step->kernel == WF_KERNEL_CONV_WEIGHT_GRAD;
  const wf_operand *target = is_weight_grad ? &step->inputs[1] : &step->output;
  convolution conv = {.groups = attributes->groups,
                      .source_channels = channels_of(&step->inputs[0]) / attributes->groups,
                      .target_channels = channels_of(target) / attributes->groups,
                      .pixels = pixels_of(target)};
  conv.depth = wf_gpu_element_count((int)window->rank, window->size) * conv.source_channels;
  conv.line = window->size[window->rank - 1] * conv.source_channels;

  wf_gpu_builder builder = {.job = job};
  wf_gpu_constant(&builder, "INPUT_GRAD", step->kernel == WF_KERNEL_CONV_INPUT_GRAD);
  wf_gpu_constant(&builder, "WEIGHT_GRAD", is_weight_grad);
  wf_gpu_constant(&builder, "GROUPS", conv.groups);
  wf_gpu_constant(&builder, "SOURCE_CHANNELS", wf_max64(conv.source_channels, 1));
  wf_gpu_constant(&builder, "TARGET_CHANNELS", conv.target_channels);
  wf_gpu_element_type(&builder, step->output.dtype);
  wf_gpu_array(&builder, "source", &step->inputs[0], false);
  wf_gpu_array(&builder, "other", &step->inputs[1], false);
  include_window(&builder, window);
  if (wf_gpu_is_winograd(step)) {
    wf_gpu_include(&builder, wf_gpu_conv_terms_text);
    return wf_gpu_add_winograd(&builder, is_weight_grad ? conv.pixels : conv.depth);
  }
  return is_weight_grad ? add_weight_grad(&builder, &conv) : add_sliding(&builder, &conv);
}

// How many channels a thread of a pooling kernel may take.
static int pool_lanes(const wf_gpu_job *job, int pick_size) {
  const wf_step *step = job->step;
  const wf_operand *source = &step->inputs[0];
  if (!wf_gpu_is_filled(job, pixels_of(source) * channels_of(source) / 8)) return 1;
  int alignment = (int)wf_min64(source->alignment, step->inputs[step->input_count - 1].alignment);
  int size = (int)wf_max64((int64_t)wf_dtype_size(source->dtype), pick_size), lanes = 8;
  while (lanes > 1 && (lanes * size > alignment || channels_of(source) % lanes)) lanes /= 2;
  return lanes;
}

static wf_status add_pool_pass(wf_gpu_job *job, int pick_size, bool finds_picks) {
  const wf_step *step = job->step;
  wf_gpu_builder builder = {.job = job};
  wf_gpu_constant(&builder, "UNPOOL", step->kernel == WF_KERNEL_MAX_UNPOOL);
  wf_gpu_constant(&builder, "HAS_OTHER", step->input_count > 1);
  wf_gpu_constant(&builder, "PICK_SIZE", pick_size);
  wf_gpu_constant(&builder, "FINDS_PICKS", finds_picks);
  wf_gpu_constant(&builder, "CHANNELS", channels_of(&step->output));
  wf_gpu_element_type(&builder, step->output.dtype);
  wf_gpu_array(&builder, "source", &step->inputs[0], false);
  if (step->input_count > 1) wf_gpu_array(&builder, "other", &step->inputs[1], false);
  if (pick_size)
    wf_gpu_parameter(&builder, "address", (wf_gpu_slot){WF_SLOT_WORKSPACE, finds_picks, 0},
                     "picks");
  include_window(&builder, step->attributes);
  int lanes = pool_lanes(job, pick_size);
  if (!finds_picks) lanes = wf_gpu_print_vector_finish(&builder, step->output.ndim - 1, lanes);
  wf_gpu_constant(&builder, "LANES", lanes);
  const wf_operand *target = finds_picks ? &step->inputs[1] : &step->output;
  int64_t count = pixels_of(target) * channels_of(target);
  if (finds_picks) job->lowering->workspace_bytes = (size_t)(count * pick_size);
  return wf_gpu_add_flat_launch(&builder, wf_gpu_pool_text, count, lanes);
}

// In one pass the adjoint searches a window once for each of its taps, which only small ones
// afford.
wf_status wf_gpu_lower_pool(wf_gpu_job *job) {
  const wf_window *window = job->step->attributes;
  int64_t taps = wf_gpu_element_count((int)window->rank, window->size);
  if (job->step->kernel != WF_KERNEL_MAX_UNPOOL || taps <= 4) return add_pool_pass(job, 0, false);
  int pick_size = taps <= UINT8_MAX ? 1 : 4;
  wf_status status = add_pool_pass(job, pick_size, true);
  return status == WF_OK ? add_pool_pass(job, pick_size, false) : status;
}
