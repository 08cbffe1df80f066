// When Winograd's method pays, and how it finds and transforms the tiles of an image.
#include "backend/cpu/dense/winograd/winograd.h"

extern const wf_cpu_kernel WF_REAL_NAME(wf_conv), WF_REAL_NAME(wf_conv_input_grad),
    WF_REAL_NAME(wf_conv_weight_grad);

static const wf_cpu_kernel *direct_kernel(const wf_step *step) {
  switch (step->kernel) {
  case WF_KERNEL_CONV: return &WF_REAL_NAME(wf_conv);
  case WF_KERNEL_CONV_INPUT_GRAD: return &WF_REAL_NAME(wf_conv_input_grad);
  case WF_KERNEL_CONV_WEIGHT_GRAD: return &WF_REAL_NAME(wf_conv_weight_grad);
  default: return NULL;
  }
}

static wf_image image_of(const wf_operand *operand, int side) {
  return (wf_image){operand, operand->shape[1], operand->shape[2], operand->shape[3], .side = side};
}

wf_winograd wf_winograd_describe(const wf_step *step) {
  const int64_t *pad = ((const wf_conv_attributes *)step->attributes)->window.pad_low;
  bool gives_weights = step->kernel == WF_KERNEL_CONV_WEIGHT_GRAD;
  bool is_turned = step->kernel == WF_KERNEL_CONV_INPUT_GRAD;
  wf_winograd shared = {.input = image_of(&step->inputs[0], POINTS),
                        .output = image_of(gives_weights ? &step->inputs[1] : &step->output, TILE)};
  shared.input.top = is_turned ? pad[0] - (TAPS - 1) : -pad[0];
  shared.input.left = is_turned ? pad[1] - (TAPS - 1) : -pad[1];
  shared.tiles_down = wf_ceil_div(shared.output.height, TILE);
  shared.tiles_across = wf_ceil_div(shared.output.width, TILE);
  shared.tile_count = step->inputs[0].shape[0] * shared.tiles_down * shared.tiles_across;
  return shared;
}

bool wf_winograd_suits(const wf_step *step) {
  enum { FEWEST_CHANNELS = 16 };
  if (!direct_kernel(step) || step->output.dtype == WF_FLOAT64) return false;
  const wf_conv_attributes *how = step->attributes;
  if (how->window.rank != 2 || how->groups != 1) return false;
  for (int a = 0; a < 2; a++) {
    const wf_window *window = &how->window;
    if (window->size[a] != TAPS || window->stride[a] != 1 || window->dilation[a] != 1) return false;
  }
  wf_winograd shared = wf_winograd_describe(step);
  const wf_image *input = &shared.input, *output = &shared.output;
  if (wf_min64(input->channels, output->channels) < FEWEST_CHANNELS) return false;
  double pixels = (double)(step->inputs[0].shape[0] * output->height * output->width);
  double overhead =
      CHANNEL_OVERHEAD / (double)input->channels + CHANNEL_OVERHEAD / (double)output->channels;
  return PLANES * ((double)shared.tile_count * (1 + overhead) + TILE_OVERHEAD) <
         0.8 * TAPS * TAPS * pixels;
}

wf_status wf_winograd_prepare(wf_winograd *shared, const wf_step *step, wf_arena *arena,
                              wf_prepared *prepared) {
  int64_t channels = wf_max64(shared->input.channels, shared->output.channels);
  shared->zeros = WF_ARENA_NEW(arena, float, channels);
  if (!shared->zeros) return wf_cpu_out_of_memory();
  wf_prepared direct = {0};
  shared->direct = direct_kernel(step);
  wf_status status = shared->direct->prepare(step, arena, &direct);
  if (status != WF_OK) return status;
  shared->direct_state = direct.state;
  if (direct.workspace_bytes > prepared->workspace_bytes) {
    prepared->workspace_bytes = direct.workspace_bytes;
  }
  int64_t row_length = step->kernel == WF_KERNEL_CONV_WEIGHT_GRAD
                           ? shared->input.channels * TAPS * TAPS
                           : shared->output.channels;
  return wf_epilogue_prepare(step, WF_FLOAT32, row_length, arena, &shared->epilogue);
}

// The pixels at a tile's corner, from some channel on, by column and row.
typedef const void *tile_pixels[POINTS][POINTS];

WF_INLINE void transform_vector(wf_dtype dtype, int side, tile_pixels pixels, int64_t channel,
                                int64_t count, float *planes, int64_t stride) {
  f32v columns[POINTS][POINTS];
  for (int j = 0; j < side; j++) {
    f32v column[POINTS];
    WF_UNROLL for (int i = 0; i < side; i++) {
      column[i] = load_some_as_real(dtype, pixels[j][i], channel, count);
    }
    side == POINTS ? spread(column, columns[j]) : evaluate(column, side, columns[j]);
  }
  store_planes(columns, side, planes + channel, stride);
}

WF_INLINE void transform_tile(wf_dtype dtype, int side, tile_pixels pixels, int64_t channels,
                              float *planes, int64_t stride) {
  for (int64_t c = 0; c < channels; c += WF_LANES) {
    if (side == POINTS) {
      transform_vector(dtype, POINTS, pixels, c, channels - c, planes, stride);
    } else {
      transform_vector(dtype, TILE, pixels, c, channels - c, planes, stride);
    }
  }
}

void wf_winograd_transform(const wf_winograd *shared, const wf_image *image,
                           const wf_launch *launch, wf_range tiles, wf_range channels,
                           const wf_planes *layout, float *planes) {
  wf_dtype dtype = image->operand->dtype;
  const void *start = element_at(dtype, wf_address_of(launch, image->operand), channels.first);
  for (int64_t t = 0; t < tiles.count; t++, planes += layout->row_stride) {
    wf_corner corner = wf_corner_of(shared, tiles.first + t);
    tile_pixels pixels;
    for (int i = 0; i < POINTS; i++) {
      int64_t row = corner.row + image->top + i;
      for (int j = 0; j < POINTS; j++) {
        int64_t column = corner.column + image->left + j;
        bool inside = row >= 0 && row < image->height && column >= 0 && column < image->width;
        int64_t pixel = inside ? (corner.example * image->height + row) * image->width + column : 0;
        pixels[j][i] = inside ? element_at(dtype, start, pixel * image->channels) : shared->zeros;
      }
    }
    FOR_STORED_DTYPE(dtype, transform_tile, image->side, pixels, channels.count, planes,
                     layout->stride);
  }
}
