// Lowers attention and its gradient.
#include "core/kernels/attention.h"

#include <math.h>
#include <weft/array.h>

#include "backend/gpu/kernels.h"
#include "base/util.h"

extern const char wf_gpu_attention_tiles_text[], wf_gpu_attention_text[],
    wf_gpu_attention_heads_text[], wf_gpu_attention_decode_text[], wf_gpu_attention_merge_text[],
    wf_gpu_attention_grad_text[], wf_gpu_attention_matrices_text[];

enum {
  SIDE = 16,                   // of the square of threads
  LANES = 4,                   // of a thread's run of features
  PITCH = (SIDE + 1) * LANES,  // of a tile's rows in shared memory, which spreads them over banks
  MOST_SUMS = 64,              // that a thread keeps in registers
  PART_KEYS = 128,             // the fewest that are worth a group of their own
  MOST_PARTS = 64
};

// For attention_decode.kernel.
enum {
  MOST_DECODED_ROWS = 16,
  DECODED_TILE = 4,
  LARGEST_TEAM = 32,
  KEYS_EACH = 4,
  MOST_DECODED_PARTS = 32
};

typedef struct problem {
  int rank;  // of the leading axes
  int64_t head_count, key_heads, group, query_count, key_count, width, value_width;
} problem;

static problem problem_of(const wf_step *step) {
  int rank = step->inputs[0].ndim - 3;
  const int64_t *queries = step->inputs[0].shape + rank, *values = step->inputs[2].shape + rank;
  return (problem){.rank = rank,
                   .head_count = wf_gpu_element_count(rank + 1, step->inputs[2].shape),
                   .key_heads = values[0],
                   .group = queries[0] / values[0],
                   .query_count = queries[1],
                   .key_count = values[1],
                   .width = queries[2],
                   .value_width = values[2]};
}

bool wf_gpu_fits_attention(const wf_request *request) {
  return wf_dim(request->inputs[1], -1) + wf_dim(request->inputs[2], -1) <= 2 * MOST_SUMS * SIDE;
}

// Names the dtypes, and LOAD_WIDE and STORE_WIDE for arrays of the one that is computed in.
static void declare_types(wf_gpu_builder *builder) {
  wf_dtype dtype = builder->job->step->inputs[0].dtype;
  int bytes = (int)wf_dtype_size(wf_gpu_sum_dtype(dtype)), bits = 8 * bytes;
  wf_gpu_element_type(builder, dtype);
  wf_text_printf(&builder->constants,
                 "#define LOAD_WIDE(array, at) from_float%d(read_%d(ELEMENT(array, at, %d)))\n",
                 bits, bits, bytes);
  wf_text_printf(
      &builder->constants,
      "#define STORE_WIDE(array, at, x) write_%d(ELEMENT(array, at, %d), to_float%d(x))\n", bits,
      bytes, bits);
  wf_gpu_real(builder, "lowest", dtype, -INFINITY);
}

static void declare_result(wf_gpu_builder *builder, int output) {
  static const char *const names[] = {"result0", "result1", "result2"};
  wf_gpu_array(builder, names[output], &builder->job->step->outputs[output], true);
}

static void declare_parts(wf_gpu_builder *builder, bool written) {
  wf_gpu_parameter(builder, "address", (wf_gpu_slot){WF_SLOT_WORKSPACE, written, 0}, "parts");
}

// Declares each input, its last strides, and the function that finds an example in it.
static void declare_inputs(wf_gpu_builder *builder, int rank) {
  static const char *const names[] = {"queries", "keys",      "values", "mask",
                                      "lengths", "cotangent", "totals", "drifts"};
  static const char *const axes[] = {"head", "row", "column"};
  const wf_step *step = builder->job->step;
  wf_gpu_space space;
  wf_gpu_space_init(&space, "examples", rank, step->inputs[0].shape);
  for (int i = 0; i < step->input_count; i++) wf_gpu_space_add(&space, step->inputs[i].strides);
  wf_gpu_space_deal(&space, 1, 0, 0);
  wf_gpu_declare_space(builder, &space);
  for (int input = 0; input <= WF_ATTENTION_DRIFTS; input++) {
    int place = wf_attention_place(step->attributes, input);
    if (place < 0 || place >= step->input_count) continue;
    const wf_operand *operand = &step->inputs[place];
    wf_gpu_array(builder, names[input], operand, false);
    wf_gpu_print_offset_function(builder, &space, place, names[input]);
    for (int axis = rank; axis < operand->ndim; axis++) {
      wf_gpu_parameter(builder, "index", (wf_gpu_slot){.value = operand->strides[axis]},
                       "%s_%s_stride", names[input], axes[axis - rank]);
    }
  }
}

static void print_mask_bias(wf_gpu_builder *builder, wf_dtype dtype) {
  size_t size = wf_dtype_size(dtype);
  wf_text_printf(&builder->functions,
                 "FUNCTION T mask_bias(index at) {\n"
                 "  return from_%s(read_%zu(ELEMENT(mask, at, %zu)))%s;\n}\n",
                 wf_dtype_name(dtype), 8 * size, size,
                 dtype == WF_BOOL ? " != 0 ? T(0) : lowest" : "");
}

// How many of the other rows or keys of a tile each thread has.
static int others_each(const wf_step *step) { return step->inputs[0].dtype == WF_FLOAT64 ? 2 : 4; }

static int64_t sums_for(int64_t width) { return wf_round_up(wf_ceil_div(width, SIDE), LANES); }

// How many of its own, out of `count`: the most that registers and shared memory allow.
static int own_each(const wf_gpu_job *job, int64_t count, int64_t sums) {
  int others = others_each(job->step), each = count <= 2 * SIDE ? 1 : others;
  int size = (int)wf_dtype_size(wf_gpu_sum_dtype(job->step->inputs[0].dtype));
  int room = (job->target->max_shared_bytes / size - SIDE * SIDE) / (SIDE * PITCH);
  while (each > 1 && (each * sums > MOST_SUMS || each + others > room)) each /= 2;
  return each;
}

// Whether the queries, keys, values and any cotangent can be read a vector at a time.
static bool has_features_in_vectors(const wf_step *step) {
  for (int i = WF_ATTENTION_QUERIES; i <= WF_ATTENTION_VALUES; i++) {
    if (!wf_gpu_is_in_vectors(&step->inputs[i], step->inputs[i].ndim - 1)) return false;
  }
  if (step->kernel == WF_KERNEL_ATTENTION) return true;
  const wf_operand *cotangent =
      &step->inputs[wf_attention_place(step->attributes, WF_ATTENTION_COTANGENT)];
  return wf_gpu_is_in_vectors(cotangent, cotangent->ndim - 1);
}

// Declares all that attention_heads.kernel needs, and includes it.
static void declare_heads(wf_gpu_builder *builder, const problem *sizes, int64_t tiles) {
  const wf_step *step = builder->job->step;
  const wf_attention_attributes *how = step->attributes;
  builder->wants_registers = true;
  declare_types(builder);
  declare_inputs(builder, sizes->rank);
  if (how->has_mask) print_mask_bias(builder, step->inputs[WF_ATTENTION_MASK].dtype);
  wf_gpu_constant(builder, "HAS_MASK", how->has_mask != 0);
  wf_gpu_constant(builder, "HAS_LENGTHS", how->has_lengths != 0);
  wf_gpu_constant(builder, "WIDTH", sizes->width);
  wf_gpu_constant(builder, "VALUE_WIDTH", sizes->value_width);
  wf_gpu_divisor(builder, "tile_count", tiles);
  wf_gpu_divisor(builder, "key_heads", sizes->key_heads);
  wf_gpu_divisor(builder, "group", sizes->group);
  wf_gpu_size(builder, "query_count", sizes->query_count);
  wf_gpu_size(builder, "row_count", sizes->group * sizes->query_count);
  wf_gpu_size(builder, "key_count", sizes->key_count);
  wf_gpu_size(builder, "behind", wf_min64(how->behind, sizes->key_count));
  wf_gpu_size(builder, "ahead", wf_min64(how->ahead, sizes->query_count));
  wf_gpu_real(builder, "scale", step->inputs[0].dtype, how->scale);
  wf_gpu_include(builder, wf_gpu_attention_heads_text);
}

// The same for attention_tiles.kernel.
static void declare_tiles(wf_gpu_builder *builder, const problem *sizes, int each, int64_t tiles) {
  const wf_step *step = builder->job->step;
  declare_heads(builder, sizes, tiles);
  wf_gpu_constant(builder, "QUERIES", WF_ATTENTION_QUERIES);
  wf_gpu_constant(builder, "KEYS", WF_ATTENTION_KEYS);
  wf_gpu_constant(builder, "VALUES", WF_ATTENTION_VALUES);
  wf_gpu_constant(builder, "COTANGENT", WF_ATTENTION_COTANGENT);
  wf_gpu_constant(builder, "IS_GRAD", step->kernel == WF_KERNEL_ATTENTION_GRAD);
  wf_gpu_constant(builder, "IN_VECTORS",
                  step->inputs[0].dtype != WF_FLOAT64 && has_features_in_vectors(step));
  wf_gpu_team(builder, SIDE);
  wf_gpu_constant(builder, "SIDE", SIDE);
  wf_gpu_constant(builder, "LANES", LANES);
  wf_gpu_constant(builder, "PITCH", PITCH);
  wf_gpu_constant(builder, "OWN_EACH", each);
  wf_gpu_constant(builder, "OTHERS_EACH", others_each(step));
  wf_gpu_include(builder, wf_gpu_attention_tiles_text);
}

static wf_status merge_parts(wf_gpu_job *job, const problem *sizes, int64_t part_count) {
  int64_t rows = sizes->head_count * sizes->group * sizes->query_count;
  job->lowering->workspace_bytes = (size_t)(rows * part_count * (sizes->value_width + 1)) *
                                   wf_dtype_size(job->step->outputs[1].dtype);
  wf_gpu_builder builder = {.job = job};
  declare_types(&builder);
  declare_parts(&builder, false);
  declare_result(&builder, 0);
  declare_result(&builder, 1);
  wf_gpu_size(&builder, "part_count", part_count);
  wf_gpu_divisor(&builder, "width", sizes->value_width);
  return wf_gpu_add_flat_launch(&builder, wf_gpu_attention_merge_text, rows * sizes->value_width,
                                1);
}

// Few rows cannot fill the device, so their keys are split too, into at most `most_parts`.
static wf_status add_forward(wf_gpu_builder *builder, const char *file, const problem *sizes,
                             int64_t items, int64_t most_parts) {
  wf_gpu_job *job = builder->job;
  int64_t to_fill = 4 * (int64_t)job->target->multiprocessor_count / items;
  int64_t parts = wf_max64(wf_min64(to_fill, most_parts), 1);
  wf_gpu_constant(builder, "SPLITS", parts > 1);
  wf_gpu_divisor(builder, "part_count", parts);
  if (parts > 1) {
    declare_parts(builder, true);
  } else {
    declare_result(builder, 0);
    declare_result(builder, 1);
  }
  wf_status status = wf_gpu_add_launch(builder, file, items * parts, SIDE * SIDE);
  return status || parts == 1 ? status : merge_parts(job, sizes, parts);
}

// The threads that attention_decode.kernel needs for a key, or 0 if it cannot take the step.
static int decoding_team(const wf_step *step, const problem *sizes) {
  wf_dtype dtype = step->inputs[0].dtype;
  if (dtype == WF_FLOAT64 || sizes->group * sizes->query_count > MOST_DECODED_ROWS) return 0;
  if (!has_features_in_vectors(step)) return 0;
  int64_t bytes = wf_max64(sizes->width, sizes->value_width) * (int64_t)wf_dtype_size(dtype);
  int team = 4;
  while (team * 16 < bytes) team *= 2;
  return team <= LARGEST_TEAM ? team : 0;
}

static wf_status lower_decoding(wf_gpu_job *job, const problem *sizes, int team) {
  int64_t rows = sizes->group * sizes->query_count, tiles = wf_ceil_div(rows, DECODED_TILE);
  int64_t rounds = wf_ceil_div(sizes->key_count, SIDE * SIDE / team * KEYS_EACH);
  // A second launch takes as long as a second round.
  int64_t most_parts = rounds <= 2 ? 1 : wf_min64(rounds, MOST_DECODED_PARTS);
  // While the device has room, rows end sooner apart, though each then reads the keys.
  while (tiles < rows &&
         sizes->head_count * tiles * most_parts <= job->target->multiprocessor_count) {
    tiles = wf_min64(2 * tiles, rows);
  }
  tiles = wf_ceil_div(rows, wf_ceil_div(rows, tiles));
  wf_gpu_builder builder = {.job = job};
  declare_heads(&builder, sizes, tiles);
  wf_gpu_team(&builder, team);
  wf_gpu_constant(&builder, "ROWS", wf_ceil_div(rows, tiles));
  wf_gpu_constant(&builder, "KEYS_EACH", KEYS_EACH);
  return add_forward(&builder, wf_gpu_attention_decode_text, sizes, sizes->head_count * tiles,
                     most_parts);
}

// Fewer rows are better off with their keys split. Wider heads would not fit in registers.
static bool takes_matrices(const wf_gpu_job *job, const problem *sizes) {
  const wf_step *step = job->step;
  return wf_gpu_has_matrices(job->target, step->inputs[0].dtype) &&
         sizes->group * sizes->query_count > 2 * SIDE && has_features_in_vectors(step) &&
         step->outputs[0].alignment == 16 && wf_min64(sizes->width, sizes->value_width) > 0 &&
         sizes->width + sizes->value_width <= 320;
}

static wf_status lower_with_matrices(wf_gpu_job *job, const problem *sizes) {
  const int group_size = 4 * WF_GPU_MATRIX_THREADS;
  int64_t tiles = wf_ceil_div(sizes->group * sizes->query_count, group_size / 2);
  wf_gpu_builder builder = {.job = job, .wants_all_registers = sizes->value_width > 64};
  declare_heads(&builder, sizes, tiles);
  wf_gpu_include_matrices(&builder, job->step->inputs[0].dtype);
  declare_result(&builder, 0);
  declare_result(&builder, 1);
  return wf_gpu_add_launch(&builder, wf_gpu_attention_matrices_text, sizes->head_count * tiles,
                           group_size);
}

static wf_status lower_forward(wf_gpu_job *job, const problem *sizes) {
  int team = decoding_team(job->step, sizes);
  if (team) return lower_decoding(job, sizes, team);
  if (takes_matrices(job, sizes)) return lower_with_matrices(job, sizes);
  int64_t rows = sizes->group * sizes->query_count;
  int each = own_each(job, rows, sums_for(sizes->value_width));
  int64_t tiles = wf_ceil_div(rows, (int64_t)each * SIDE);
  wf_gpu_builder builder = {.job = job};
  declare_tiles(&builder, sizes, each, tiles);
  return add_forward(&builder, wf_gpu_attention_text, sizes, sizes->head_count * tiles,
                     rows > 2 * SIDE ? 1 : wf_min64(sizes->key_count / PART_KEYS, MOST_PARTS));
}

static wf_status lower_grad(wf_gpu_job *job, const problem *sizes, bool owns_keys) {
  int64_t count = owns_keys ? sizes->key_count : sizes->group * sizes->query_count;
  int each =
      own_each(job, count, sums_for(sizes->width) + (owns_keys ? sums_for(sizes->value_width) : 0));
  int64_t tiles = wf_ceil_div(count, (int64_t)each * SIDE);
  wf_gpu_builder builder = {.job = job};
  declare_tiles(&builder, sizes, each, tiles);
  wf_gpu_constant(&builder, "OWNS_KEYS", owns_keys);
  declare_result(&builder, owns_keys ? 1 : 0);
  if (owns_keys) declare_result(&builder, 2);
  return wf_gpu_add_launch(&builder, wf_gpu_attention_grad_text, sizes->head_count * tiles,
                           SIDE * SIDE);
}

wf_status wf_gpu_lower_attention(wf_gpu_job *job) {
  problem sizes = problem_of(job->step);
  // Kernels add up positions and limits, each of which may be as large as a count.
  job->wide |= sizes.query_count + sizes.key_count > INT32_MAX / 4;
  if (job->step->kernel == WF_KERNEL_ATTENTION) return lower_forward(job, &sizes);
  wf_status status = lower_grad(job, &sizes, false);
  return status ? status : lower_grad(job, &sizes, true);
}
