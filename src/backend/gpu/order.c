// Lowers scans, sorts and searches. A long axis takes more launches, but no other kernels.
#include "core/kernels/order.h"

#include "backend/gpu/kernels.h"
#include "base/util.h"

extern const char wf_gpu_scan_text[], wf_gpu_sort_keys_text[], wf_gpu_sort_runs_text[],
    wf_gpu_sort_merge_text[], wf_gpu_search_text[];

enum { ITEMS = 8, GROUP_BITS = 8, TILE_BITS = 11, MEMORY_LINE = 32 };
_Static_assert(1 << GROUP_BITS == WF_GPU_GROUP_SIZE, "GROUP_BITS follows the group size");

// The least power of two that holds `count`, as its exponent.
static int bits_for(int64_t count) {
  int bits = 0;
  while (INT64_C(1) << bits < count) bits++;
  return bits;
}

static wf_gpu_slot slot_of(const wf_operand *operand) {
  return (wf_gpu_slot){.kind = WF_SLOT_ADDRESS, .value = operand->address};
}

// More workspace, for `count` elements like the output's.
static wf_gpu_slot reserve(wf_gpu_job *job, int64_t count) {
  wf_gpu_slot slot = {.kind = WF_SLOT_WORKSPACE, .value = (int64_t)job->lowering->workspace_bytes};
  job->lowering->workspace_bytes += (size_t)count * wf_dtype_size(job->step->output.dtype);
  return slot;
}

static void declare_ends(wf_gpu_builder *builder, wf_gpu_slot source, wf_gpu_slot target) {
  target.written = true;
  wf_gpu_element_type(builder, builder->job->step->inputs[0].dtype);
  wf_gpu_parameter(builder, "address", source, "source");
  wf_gpu_parameter(builder, "address", target, "target");
}

// The sizes of scan.kernel.
typedef struct scan {
  int64_t outer, length, inner;
  bool reverse;
  int scanner_bits;
  int64_t part_count;
} scan;

// `carries` is NULL for the pass that writes totals.
static wf_status add_scan_pass(wf_gpu_job *job, const scan *sizes, wf_gpu_slot source,
                               wf_gpu_slot target, const wf_gpu_slot *carries) {
  static const char *const op_names[] = {"SUM", "PROD", "MAX", "MIN"};
  wf_gpu_builder builder = {.job = job};
  for (size_t i = 0; i < WF_COUNT_OF(op_names); i++) {
    wf_gpu_constant(&builder, op_names[i], (int64_t)i);
  }
  wf_gpu_constant(&builder, "OP", ((const wf_scan_attributes *)job->step->attributes)->op);
  wf_gpu_constant(&builder, "ITEMS", ITEMS);
  wf_gpu_constant(&builder, "TOTALS", !carries);
  declare_ends(&builder, source, target);
  if (carries) wf_gpu_parameter(&builder, "address", *carries, "carries");
  int keeper_bits = GROUP_BITS - sizes->scanner_bits;
  wf_gpu_size(&builder, "scanner_bits", sizes->scanner_bits);
  wf_gpu_size(&builder, "apart_bits", sizes->inner > 1 ? keeper_bits : 0);
  wf_gpu_size(&builder, "line_count", sizes->outer * sizes->inner);
  wf_gpu_size(&builder, "line_length", sizes->length);
  wf_gpu_size(&builder, "first_offset", sizes->reverse ? (sizes->length - 1) * sizes->inner : 0);
  wf_gpu_size(&builder, "stride", sizes->reverse ? -sizes->inner : sizes->inner);
  wf_gpu_divisor(&builder, "inner", sizes->inner);
  wf_gpu_divisor(&builder, "part_count", sizes->part_count);
  int64_t tiles = wf_ceil_div(sizes->outer * sizes->inner, 1 << keeper_bits);
  return wf_gpu_add_launch(&builder, wf_gpu_scan_text, tiles * sizes->part_count,
                           WF_GPU_GROUP_SIZE);
}

// Each level of the recursion shortens the axis at least 64 times.
static wf_status add_scan(wf_gpu_job *job, scan sizes, wf_gpu_slot source, wf_gpu_slot target) {
  int most_bits = GROUP_BITS - bits_for(wf_min64(sizes.inner, MEMORY_LINE));
  sizes.scanner_bits = (int)wf_min64(bits_for(wf_ceil_div(sizes.length, ITEMS)), most_bits);
  sizes.part_count = wf_ceil_div(sizes.length, ITEMS << sizes.scanner_bits);
  if (sizes.part_count == 1) return add_scan_pass(job, &sizes, source, target, &source);
  int64_t count = sizes.outer * sizes.part_count * sizes.inner;
  wf_gpu_slot totals = reserve(job, count), carries = reserve(job, count);
  scan of_totals = {.outer = sizes.outer, .length = sizes.part_count, .inner = sizes.inner};
  wf_status status = add_scan_pass(job, &sizes, source, totals, NULL);
  if (!status) status = add_scan(job, of_totals, totals, carries);
  return status ? status : add_scan_pass(job, &sizes, source, target, &carries);
}

wf_status wf_gpu_lower_scan(wf_gpu_job *job) {
  const wf_scan_attributes *how = job->step->attributes;
  const wf_operand *output = &job->step->output;
  int axis = output->ndim + how->axis;
  scan sizes = {.outer = wf_gpu_element_count(axis, output->shape),
                .length = output->shape[axis],
                .inner = wf_gpu_element_count(-how->axis - 1, output->shape + axis + 1),
                .reverse = how->reverse};
  return add_scan(job, sizes, slot_of(&job->step->inputs[0]), slot_of(output));
}

// What sort_keys.kernel needs, and the length of the rows of input 0.
static void declare_keys(wf_gpu_builder *builder, wf_gpu_slot source, wf_gpu_slot target) {
  const wf_operand *input = &builder->job->step->inputs[0];
  declare_ends(builder, source, target);
  wf_gpu_constant(builder, "IS_FLOAT", wf_dtype_is_float(input->dtype));
  wf_gpu_constant(builder, "IS_SIGNED", wf_dtype_is_signed_integer(input->dtype));
  wf_gpu_constant(builder, "INFINITY_BITS",
                  input->dtype == WF_FLOAT64 ? 0x7ff0000000000000 : 0x7f800000);
  wf_gpu_size(builder, "row_length", input->shape[input->ndim - 1]);
  wf_gpu_include(builder, wf_gpu_sort_keys_text);
}

// It always sorts whole rows. The passes go to and fro so that the last ends in the output.
wf_status wf_gpu_lower_sort(wf_gpu_job *job) {
  const wf_operand *output = &job->step->output;
  int64_t length = output->shape[output->ndim - 1];
  int64_t rows = wf_gpu_element_count(output->ndim - 1, output->shape);
  int row_bits = bits_for(length), run_bits = (int)wf_min64(row_bits, TILE_BITS);
  const wf_gpu_slot ends[] = {slot_of(output),
                              reserve(job, row_bits > run_bits ? rows * length : 0)};

  wf_gpu_builder builder = {.job = job};
  int64_t runs = wf_ceil_div(length, 1 << run_bits);
  declare_keys(&builder, slot_of(&job->step->inputs[0]), ends[(row_bits - run_bits) % 2]);
  wf_gpu_constant(&builder, "TILE", 1 << TILE_BITS);
  wf_gpu_size(&builder, "run_bits", run_bits);
  wf_gpu_size(&builder, "row_count", rows);
  wf_gpu_divisor(&builder, "runs_per_row", runs);
  int64_t tiles = wf_ceil_div(rows * runs, 1 << (TILE_BITS - run_bits));
  wf_status status = wf_gpu_add_launch(&builder, wf_gpu_sort_runs_text, tiles, WF_GPU_GROUP_SIZE);

  for (; !status && run_bits < row_bits; run_bits++) {
    int from = (row_bits - run_bits) % 2;
    int64_t threads = wf_ceil_div(length, ITEMS);
    builder = (wf_gpu_builder){.job = job};
    declare_keys(&builder, ends[from], ends[!from]);
    wf_gpu_constant(&builder, "ITEMS", ITEMS);
    wf_gpu_size(&builder, "run_bits", run_bits);
    wf_gpu_divisor(&builder, "threads_per_row", threads);
    status = wf_gpu_add_flat_launch(&builder, wf_gpu_sort_merge_text, rows * threads, 1);
  }
  return status;
}

wf_status wf_gpu_lower_search(wf_gpu_job *job) {
  const wf_step *step = job->step;
  const wf_operand *values = &step->inputs[1];
  wf_gpu_builder builder = {.job = job};
  declare_keys(&builder, slot_of(&step->inputs[0]), slot_of(&step->output));
  wf_gpu_array(&builder, "values", values, false);
  wf_gpu_size(&builder, "counts_equals", ((const wf_search_attributes *)step->attributes)->right);
  wf_gpu_divisor(&builder, "values_per_row", values->shape[values->ndim - 1]);
  int64_t count = wf_gpu_element_count(values->ndim, values->shape);
  return wf_gpu_add_flat_launch(&builder, wf_gpu_search_text, count, 1);
}
