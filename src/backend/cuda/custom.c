// Lowers a user's kernel to launches, which are then cached and replayed like any others.
#include "backend/cuda/custom.h"

#include "backend/cuda/compiler.h"
#include "base/util.h"
#include "core/error.h"

enum { MAX_BLOCKS_ACROSS = 65535, MAX_BLOCK_DEPTH = 64, START_GROUP = 256, START_GROUPS = 8192 };

// What a check compiles for, if NVRTC knows it.
enum { CHECKED_ARCHITECTURE = 90 };

// custom_start.cu, embedded by the build.
static const char start_source[] = {
#include "custom_start.inc"
    0};

static wf_gpu_slot fixed(int64_t value) { return (wf_gpu_slot){WF_SLOT_FIXED, false, value}; }

static wf_gpu_slot slot_of(const wf_custom_buffer *buffer, bool written) {
  if (buffer->staged >= 0) return (wf_gpu_slot){WF_SLOT_WORKSPACE, written, buffer->staged};
  return (wf_gpu_slot){WF_SLOT_ADDRESS, written, buffer->operand->address};
}

static wf_status lower_start(const wf_custom_buffer *buffer, wf_arena *arena,
                             wf_gpu_launch *launch) {
  const wf_operand *source = buffer->copy_of;
  int64_t size = (int64_t)wf_dtype_size(buffer->operand->dtype);
  if (source) size = wf_min64(size, source->alignment);
  int64_t count = buffer->bytes / size;
  const wf_gpu_slot slots[] = {
      slot_of(buffer, true),
      source ? (wf_gpu_slot){WF_SLOT_ADDRESS, false, source->address} : fixed(0),
      fixed(source ? 0 : (int64_t)*buffer->fill), fixed(size), fixed(count)};
  *launch = (wf_gpu_launch){
      .name = "custom_start",
      .source = start_source,
      .source_length = sizeof start_source - 1,
      .groups = {(uint32_t)wf_min64(wf_ceil_div(count, START_GROUP), START_GROUPS), 1, 1},
      .group_size = START_GROUP,
      .slot_count = WF_COUNT_OF(slots),
      .slots = wf_arena_copy(arena, slots, sizeof slots)};
  return launch->slots ? WF_OK : wf_out_of_memory();
}

// CUDA's own dialect has the user's blocks.
static wf_status shape_blocks(const wf_custom_attributes *custom, const int64_t groups[3],
                              wf_gpu_launch *launch, wf_text *source) {
  int64_t block[3];
  for (int axis = 0; axis < 3; axis++) {
    block[axis] = wf_min64(custom->group[axis], custom->grid[axis]);
    launch->groups[axis] = (uint32_t)groups[axis];
  }
  if (groups[0] > INT32_MAX || wf_max64(groups[1], groups[2]) > MAX_BLOCKS_ACROSS ||
      block[2] > MAX_BLOCK_DEPTH) {
    return wf_fail(
        WF_VALUE_ERROR, "[%s] CUDA allows (%d,%d,%d) blocks, each at most %d threads deep",
        custom->code->name, INT32_MAX, MAX_BLOCKS_ACROSS, MAX_BLOCKS_ACROSS, MAX_BLOCK_DEPTH);
  }
  launch->group_size = (uint32_t)block[0];
  launch->group_height = (uint32_t)block[1];
  launch->group_depth = (uint32_t)block[2];
  launch->shared_bytes = (uint32_t)custom->code->shared_bytes;
  wf_text_printf(source, "#define WEFT_GROUP_SIZE %d\n",
                 (int)(custom->group[0] * custom->group[1] * custom->group[2]));
  return WF_OK;
}

// Metal's groups are flat blocks, and so is its grid where CUDA's other two axes are too short.
static wf_status shape_groups(const wf_custom_attributes *custom, const int64_t groups[3],
                              wf_gpu_launch *launch, wf_text *source) {
  const int64_t *group = custom->group;
  bool is_flat = groups[0] > INT32_MAX || wf_max64(groups[1], groups[2]) > MAX_BLOCKS_ACROSS;
  int64_t total = groups[0] * groups[1] * groups[2];
  if (is_flat && total > INT32_MAX) {
    return wf_fail(WF_VALUE_ERROR, "[%s] the grid has more threadgroups than CUDA can launch",
                   custom->code->name);
  }
  bool is_even = true;
  for (int axis = 0; axis < 3; axis++) {
    launch->groups[axis] = (uint32_t)(!is_flat ? groups[axis] : axis == 0 ? total : 1);
    is_even &= custom->grid[axis] % group[axis] == 0;
  }
  launch->group_size = (uint32_t)(group[0] * group[1] * group[2]);
  wf_text_printf(source,
                 "#define WEFT_GROUP_SIZE %u\n#define WEFT_GROUP %d, %d, %d\n"
                 "#define WEFT_GRID_IS_EVEN %d\n#define WEFT_GRID_IS_FLAT %d\n",
                 launch->group_size, (int)group[0], (int)group[1], (int)group[2], is_even, is_flat);
  return WF_OK;
}

// All of a launch but its slots.
static wf_status lower_kernel(const wf_custom_attributes *custom, wf_arena *arena,
                              wf_gpu_launch *launch) {
  const wf_custom_code *code = custom->code;
  int64_t groups[3];
  for (int axis = 0; axis < 3; axis++) {
    groups[axis] = wf_ceil_div(custom->grid[axis], custom->group[axis]);
  }
  *launch = (wf_gpu_launch){.name = code->name, .slot_count = code->word_count};
  wf_text source = {0};
  wf_text_printf(&source, WF_CUDA_USERS_SOURCE);
  wf_status status = code->language == WF_LANGUAGE_CUDA
                         ? shape_blocks(custom, groups, launch, &source)
                         : shape_groups(custom, groups, launch, &source);
  wf_custom_append_source(&source, &code->cuda);
  launch->source = source.failed ? NULL : wf_arena_copy(arena, source.data, source.length + 1);
  launch->source_length = source.length;
  wf_text_free(&source);
  return status || launch->source ? status : wf_out_of_memory();
}

wf_status wf_cuda_lower_custom(const wf_step *step, wf_arena *arena, wf_custom_lowering *lowering) {
  const wf_custom_attributes *custom = step->attributes;
  wf_custom_binding binding;
  wf_custom_bind(step, &binding);
  lowering->launch_count = 0;
  lowering->workspace_bytes = binding.workspace_bytes;
  wf_gpu_slot *slots = WF_ARENA_NEW(arena, wf_gpu_slot, custom->code->word_count);
  if (!slots) return wf_out_of_memory();
  for (int i = 0; i < custom->code->word_count; i++) slots[i] = fixed((int64_t)binding.words[i]);
  for (int i = 0; i < binding.count; i++) {
    const wf_custom_buffer *buffer = &binding.buffers[i];
    slots[WF_CUSTOM_FIRST_ADDRESS + i] = slot_of(buffer, buffer->written);
    if (!buffer->bytes || !(buffer->copy_of || buffer->fill)) continue;
    wf_status status = lower_start(buffer, arena, &lowering->launches[lowering->launch_count++]);
    if (status) return status;
  }
  wf_gpu_launch *launch = &lowering->launches[lowering->launch_count++];
  wf_status status = lower_kernel(custom, arena, launch);
  launch->slots = slots;
  return status;
}

wf_status wf_cuda_check_custom(const wf_custom_code *code) {
  const wf_custom_attributes custom = {.code = code, .grid = {33, 1, 1}, .group = {32, 1, 1}};
  wf_cuda_compiler compiler;
  wf_arena arena = {0};
  wf_gpu_launch launch;
  wf_text binary = {0};
  wf_status status = wf_cuda_compiler_init(&compiler, CHECKED_ARCHITECTURE);
  if (status) return status;
  status = lower_kernel(&custom, &arena, &launch);
  const wf_cached_kernel *kernel = status ? NULL : wf_cuda_request_kernel(&compiler, &launch);
  status = kernel ? compiler.cache.compile(&compiler, kernel->source, &binary) : wf_last_status();
  wf_text_free(&binary);
  wf_arena_free(&arena);
  wf_kernel_cache_free(&compiler.cache);
  return status;
}
