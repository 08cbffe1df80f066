// Lowers reductions, in two passes when one would leave most of the device idle.
#include <stdlib.h>

#include "backend/gpu/kernels.h"
#include "base/util.h"

enum { KEPT, REDUCED };  // the ranges of the space

// A thread with more steps than the first is worth a second launch. Rounding errors would build up
// in a sum of more than the second. The third is for any reduction: lavapipe silently ends a
// thread's loops after 65,535 turns in all.
enum { LONG_WAIT = 32, LONGEST_SUM = 256, LONGEST_WALK = 1024 };

// With so few steps to an output, a tile takes less time than starting its group does.
enum { MOST_SHORT_STEPS = 4, SHORT_TILES_EACH = 8 };

// The constants and sizes of reduce.kernel.
typedef struct reduction {
  wf_gpu_walk walk;
  wf_reduce_op op;
  wf_dtype dtype;
  bool is_second_pass, rows;
  bool is_short;  // a thread takes all of an output's steps at once, as for a point's coordinates
  int reducers, tiles_each;
  int64_t kept_count, reduced_count;
  int64_t teams, steps;  // the same two in vectors
  int64_t tile_count, part_count, part_length;
} reduction;

static uint64_t identity_of(wf_reduce_op op, wf_dtype dtype) {
  bool is_long = wf_dtype_size(dtype) == 8,
       wants_lowest = op == WF_REDUCE_MAX || op == WF_REDUCE_ARGMAX;
  uint64_t sign = UINT64_C(1) << (is_long ? 63 : 31);
  if (op == WF_REDUCE_SUM) return 0;
  if (wf_dtype_is_float(dtype)) {
    if (op == WF_REDUCE_PROD) return is_long ? 0x3ff0000000000000 : 0x3f800000;
    return (is_long ? 0x7ff0000000000000 : 0x7f800000) | (wants_lowest ? sign : 0);
  }
  if (op == WF_REDUCE_PROD) return 1;
  if (wf_dtype_is_signed_integer(dtype)) return wants_lowest ? sign : sign - 1;
  return wants_lowest ? 0 : UINT64_MAX;
}

// Whether memory runs along the reduced axes, judged by the largest load that moves along both.
static bool runs_in_rows(const wf_program *program, uint32_t axes) {
  bool rows = true;
  int64_t most = 0;
  for (int i = 0; i < program->load_count; i++) {
    const wf_operand *load = &program->loads[i];
    int64_t size = 1, kept = 0, reduced = 0;
    for (int axis = 0; axis < load->ndim; axis++)
      size *= load->strides[axis] ? load->shape[axis] : 1;
    for (int axis = 0; axis < load->ndim; axis++) {
      if (load->shape[axis] > 1 && load->strides[axis])
        *(axes >> axis & 1 ? &reduced : &kept) = llabs(load->strides[axis]);
    }
    if (!kept || !reduced || size <= most) continue;
    rows = reduced <= kept;
    most = size;
  }
  return rows;
}

// Gives an output more threads while that helps to fill the device or to read whole cache lines.
static int choose_reducers(const wf_gpu_job *job, const reduction *plan, bool is_large) {
  int keepers = 1;
  while (!plan->rows && keepers < plan->teams && keepers < (is_large ? 32 : 8)) keepers *= 2;
  int reducers = 1;
  while (reducers * keepers < WF_GPU_GROUP_SIZE && 2 * reducers <= plan->steps) {
    bool widens_reads = plan->rows && reducers * plan->walk.lanes < 32;
    // Once there are threads enough, more would only add to the merging.
    bool is_busy = wf_gpu_is_filled(job, plan->teams * reducers / 4);
    bool is_long = plan->steps > (int64_t)reducers * (is_busy ? LONGEST_SUM : LONG_WAIT);
    bool is_idle = !wf_gpu_is_filled(job, plan->teams * reducers) && plan->steps > 4 * reducers;
    if (!widens_reads && !is_long && !is_idle) break;
    reducers *= 2;
  }
  return reducers;
}

static int64_t choose_part_count(const wf_gpu_job *job, const reduction *plan) {
  int64_t steps = wf_ceil_div(plan->steps, plan->reducers);
  if (plan->is_second_pass || steps <= LONG_WAIT) return 1;
  int64_t to_fill = 8 * job->target->multiprocessor_count / plan->tile_count;
  bool rounds = plan->op == WF_REDUCE_SUM && wf_dtype_is_float(plan->dtype);
  return wf_max64(wf_min64(to_fill, steps / 8),
                  wf_ceil_div(steps, rounds ? LONGEST_SUM : LONGEST_WALK));
}

static void plan_reduction(const wf_gpu_job *job, reduction *plan, uint32_t axes) {
  wf_gpu_walk *walk = &plan->walk;
  plan->dtype = walk->program->instructions[walk->program->instruction_count - 1].dtype;
  wf_gpu_space_of_program(&walk->space, "program", walk->program);
  wf_gpu_space_deal(&walk->space, 2, axes, 0);
  plan->kept_count = wf_gpu_range_size(&walk->space, KEPT);
  plan->reduced_count = wf_gpu_range_size(&walk->space, REDUCED);
  plan->rows = runs_in_rows(walk->program, axes);

  bool is_large = wf_gpu_is_filled(job, plan->kept_count * plan->reduced_count / 8);
  walk->lane_range = plan->rows ? REDUCED : KEPT;
  walk->lanes = is_large ? wf_gpu_widest_lanes(walk) : 1;
  int step = plan->rows ? walk->lanes : 1;
  plan->teams = plan->kept_count / (walk->lanes / step);
  plan->steps = plan->reduced_count / step;
  plan->is_short = is_large && plan->steps <= MOST_SHORT_STEPS &&
                   (!plan->rows || plan->reduced_count <= MOST_SHORT_STEPS);
  plan->reducers = plan->is_short ? 1 : choose_reducers(job, plan, is_large);
  bool takes_several =
      plan->is_short && wf_gpu_is_filled(job, plan->teams / (2 * SHORT_TILES_EACH));
  plan->tiles_each = takes_several ? SHORT_TILES_EACH : 1;
  plan->tile_count =
      wf_ceil_div(plan->teams, WF_GPU_GROUP_SIZE / plan->reducers * plan->tiles_each);

  int64_t part_steps = wf_ceil_div(wf_max64(plan->steps, 1), choose_part_count(job, plan));
  plan->part_length = wf_round_up(part_steps, plan->reducers) * step;
  plan->part_count = wf_max64(wf_ceil_div(plan->reduced_count, plan->part_length), 1);
}

// How many loads of the program a thread has in flight: fewer if that would make much code.
static int choose_repeats(const reduction *plan) {
  const wf_gpu_walk *walk = &plan->walk;
  if (plan->is_short) return (int)plan->steps;
  int repeats = walk->lanes > 1 ? 4 : 8;
  while (repeats > 1 && repeats * walk->lanes * walk->program->instruction_count > 128)
    repeats /= 2;
  return repeats;
}

static wf_status add_pass(wf_gpu_job *job, const reduction *plan) {
  static const char *const op_names[] = {"SUM", "PROD", "MAX", "MIN", "ARGMAX", "ARGMIN"};
  wf_gpu_builder builder = {.job = job};
  for (size_t i = 0; i < WF_COUNT_OF(op_names); i++) {
    wf_gpu_constant(&builder, op_names[i], (int64_t)i);
  }
  wf_gpu_constant(&builder, "OP", plan->op);
  wf_gpu_constant(&builder, "ROWS", plan->rows);
  wf_gpu_constant(&builder, "LANES", plan->walk.lanes);
  wf_gpu_constant(&builder, "REPEATS", choose_repeats(plan));
  wf_gpu_constant(&builder, "IS_SHORT", plan->is_short);
  wf_gpu_constant(&builder, "TILES_EACH", plan->tiles_each);
  wf_gpu_constant(&builder, "REDUCERS", plan->reducers);
  wf_gpu_element_type(&builder, plan->dtype);
  wf_gpu_slot identity = {.value = (int64_t)identity_of(plan->op, plan->dtype)};
  wf_gpu_parameter(&builder, "u64", identity, "identity");
  wf_gpu_size(&builder, "kept_count", plan->kept_count);
  wf_gpu_size(&builder, "reduced_count", plan->reduced_count);
  wf_gpu_size(&builder, "part_length", plan->part_length);
  wf_gpu_divisor(&builder, "tile_count", plan->tile_count);
  wf_gpu_print_program(&builder, &plan->walk);

  bool is_first_pass = plan->part_count > 1, finds_place = plan->op >= WF_REDUCE_ARGMAX;
  if (is_first_pass) {
    wf_gpu_print_partial_finish(&builder, plan->dtype, plan->part_count * plan->kept_count, 0);
  } else {
    wf_gpu_print_finish(&builder, -1);
  }
  wf_gpu_constant(&builder, "FIRST_OF_TWO", finds_place && is_first_pass);
  wf_gpu_constant(&builder, "SECOND_OF_TWO", finds_place && plan->is_second_pass);
  if (finds_place && (is_first_pass || plan->is_second_pass)) {
    int64_t count = plan->kept_count * (is_first_pass ? plan->part_count : plan->reduced_count);
    int64_t start = count * (int64_t)wf_dtype_size(plan->dtype);
    wf_gpu_slot places = {WF_SLOT_WORKSPACE, is_first_pass, start};
    wf_gpu_parameter(&builder, "address", places, "part_places");
    job->lowering->workspace_bytes = (size_t)start + (size_t)count * sizeof(uint32_t);
  }
  return wf_gpu_add_launch(&builder, wf_gpu_reduce_text, plan->tile_count * plan->part_count,
                           WF_GPU_GROUP_SIZE);
}

static wf_status add_second_pass(wf_gpu_job *job, wf_reduce_op op, wf_dtype dtype,
                                 int64_t part_count) {
  int64_t count = wf_gpu_element_count(job->step->output.ndim, job->step->output.shape);
  const int64_t shape[] = {part_count, count}, strides[] = {count, 1};
  const wf_operand parts = {dtype, 2, shape, strides, WF_GPU_IN_WORKSPACE, 16};
  const wf_instruction load = {.op = WF_OP_LOAD, .dtype = dtype};
  const wf_program program = {.ndim = 2,
                              .shape = shape,
                              .instruction_count = 1,
                              .load_count = 1,
                              .instructions = &load,
                              .loads = &parts};
  reduction plan = {.walk.program = &program, .op = op, .is_second_pass = true};
  plan_reduction(job, &plan, 1);
  return add_pass(job, &plan);
}

wf_status wf_gpu_sum_parts(wf_gpu_job *job, wf_dtype dtype, int64_t part_count) {
  return add_second_pass(job, WF_REDUCE_SUM, dtype, part_count);
}

wf_status wf_gpu_lower_reduce(wf_gpu_job *job) {
  const wf_reduce_attributes *attributes = job->step->attributes;
  reduction plan = {.walk.program = job->step->program, .op = attributes->op};
  plan_reduction(job, &plan, attributes->axes);
  wf_status status = add_pass(job, &plan);
  if (status != WF_OK || plan.part_count == 1) return status;
  return add_second_pass(job, plan.op, plan.dtype, plan.part_count);
}
