// Lowers a float32 3x3 convolution, or a gradient of one, by Winograd's F(4x4, 3x3).
//
// Both inputs are transformed into 36 planes, each a matrix of squares by channels. The planes are
// multiplied pair by pair, which takes a quarter of the direct method's multiplications, and the
// products are transformed back. Weights count as images of one square.
#include "backend/gpu/kernels.h"
#include "base/util.h"

extern const char wf_gpu_winograd_squares_text[], wf_gpu_winograd_enter_text[],
    wf_gpu_winograd_leave_text[];

enum { TAPS = 3, TILE = 4, POINTS = 6, PLANES = POINTS * POINTS };
enum { IMAGES, HEIGHT, WIDTH, CHANNELS };

// With fewer, the transforms cost more than the multiplications that they save.
enum { FEWEST_CHANNELS = 32, FEWEST_SQUARES = 16 };

// The weights' gradient sums this many squares at a time, which gives few weights enough groups.
enum { PART_SQUARES = 512 };

// How an array is cut. Squares past the last image are zeros.
typedef struct cutting {
  const wf_operand *array;
  int side;
  int64_t down, across, squares;
  int64_t pad[2];
  bool flips;
} cutting;

static cutting cut(const wf_operand *array, int side, const wf_operand *tiled) {
  int64_t down = wf_ceil_div(tiled->shape[HEIGHT], TILE);
  int64_t across = wf_ceil_div(tiled->shape[WIDTH], TILE);
  return (cutting){array, side, down, across, .squares = tiled->shape[IMAGES] * down * across};
}

static int64_t plane_size(const cutting *cuts) {
  return cuts->squares * cuts->array->shape[CHANNELS];
}

// The images that squares of TILE pixels cover.
static const wf_operand *tiled_images(const wf_step *step) {
  return step->kernel == WF_KERNEL_CONV_WEIGHT_GRAD ? &step->inputs[1] : &step->output;
}

bool wf_gpu_is_winograd(const wf_step *step) {
  const wf_conv_attributes *how = step->attributes;
  const wf_window *window = &how->window;
  if (step->output.dtype != WF_FLOAT32 || window->rank != 2 || how->groups != 1) return false;
  for (int axis = 0; axis < 2; axis++) {
    if (window->size[axis] != TAPS || window->stride[axis] != 1 || window->dilation[axis] != 1) {
      return false;
    }
  }
  const wf_operand *tiled = tiled_images(step);
  int64_t squares = cut(tiled, TILE, tiled).squares;
  int64_t pixels = wf_gpu_element_count(CHANNELS, tiled->shape);
  return wf_min64(step->inputs[0].shape[CHANNELS], tiled->shape[CHANNELS]) >= FEWEST_CHANNELS &&
         squares >= FEWEST_SQUARES && 2 * pixels >= squares * TILE * TILE;
}

static wf_status add_transform(wf_gpu_builder *builder, const char *file, const cutting *cuts,
                               wf_gpu_slot planes) {
  const int64_t *shape = cuts->array->shape;
  wf_gpu_constant(builder, "SIDE", cuts->side);
  wf_gpu_parameter(builder, "address", planes, "planes");
  wf_gpu_size(builder, "height", shape[HEIGHT]);
  wf_gpu_size(builder, "width", shape[WIDTH]);
  wf_gpu_divisor(builder, "channels", shape[CHANNELS]);
  wf_gpu_divisor(builder, "squares_down", cuts->down);
  wf_gpu_divisor(builder, "squares_across", cuts->across);
  wf_gpu_include(builder, wf_gpu_winograd_squares_text);
  builder->wants_registers = true;
  return wf_gpu_add_flat_launch(builder, file, plane_size(cuts), 1);
}

static wf_status enter(wf_gpu_job *job, const cutting *cuts, size_t offset) {
  wf_gpu_builder builder = {.job = job};
  wf_gpu_element_type(&builder, WF_FLOAT32);
  wf_gpu_constant(&builder, "FLIPS", cuts->flips);
  wf_gpu_array(&builder, "images", cuts->array, false);
  wf_gpu_size(&builder, "image_count", cuts->array->shape[IMAGES]);
  wf_gpu_size(&builder, "pad_y", cuts->pad[0]);
  wf_gpu_size(&builder, "pad_x", cuts->pad[1]);
  return add_transform(&builder, wf_gpu_winograd_enter_text, cuts,
                       (wf_gpu_slot){WF_SLOT_WORKSPACE, true, (int64_t)offset});
}

wf_status wf_gpu_add_winograd(wf_gpu_builder *builder, int64_t depth) {
  wf_gpu_job *job = builder->job;
  const wf_step *step = job->step;
  const wf_window *window = step->attributes;
  const wf_operand *second = &step->inputs[1], *tiled = tiled_images(step);
  bool is_weight_grad = step->kernel == WF_KERNEL_CONV_WEIGHT_GRAD;
  cutting source = cut(&step->inputs[0], POINTS, tiled);
  cutting other = cut(second, is_weight_grad ? TILE : TAPS, second);
  cutting result = cut(&step->output, is_weight_grad ? TAPS : TILE, &step->output);
  other.flips = step->kernel == WF_KERNEL_CONV_INPUT_GRAD;
  for (int axis = 0; axis < 2; axis++) {
    source.pad[axis] = other.flips ? TAPS - 1 - window->pad_low[axis] : window->pad_low[axis];
  }

  int64_t parts = is_weight_grad ? wf_ceil_div(source.squares, PART_SQUARES) : 1;
  wf_gpu_inner_matmul matmul = {.batch_count = PLANES * parts,
                                .rows = result.squares,
                                .columns = step->output.shape[CHANNELS],
                                .depth = step->inputs[0].shape[CHANNELS],
                                .is_transposed = {is_weight_grad, step->kernel == WF_KERNEL_CONV}};
  if (is_weight_grad) {
    matmul.depth = wf_round_up(wf_ceil_div(source.squares, parts), 8);
    source.squares = other.squares = parts * matmul.depth;
  }
  wf_gpu_place_inner_matmul(&matmul);
  wf_status status = enter(job, &source, matmul.offsets[is_weight_grad]);
  if (status == WF_OK) status = enter(job, &other, matmul.offsets[!is_weight_grad]);
  if (status == WF_OK) status = wf_gpu_add_inner_matmul(job, &matmul);
  if (status != WF_OK) return wf_gpu_abandon(builder, status);

  wf_gpu_size(builder, "part_count", parts);
  wf_gpu_size(builder, "depth", depth);
  wf_gpu_print_finish(builder, CHANNELS);
  return add_transform(builder, wf_gpu_winograd_leave_text, &result,
                       (wf_gpu_slot){WF_SLOT_WORKSPACE, false, (int64_t)matmul.offsets[2]});
}
