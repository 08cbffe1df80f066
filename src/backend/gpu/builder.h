// Assembles the source and the slots of one launch.
//
// Kernels are written in what C++ and GLSL have in common: no pointers, casts as T(x), and no
// conversion left implicit if it narrows. The preludes in kernels/ define the rest, such as i32,
// `address`, FUNCTION, SHARED and BARRIER(). `index` is i32 when all of a step's offsets fit that,
// and otherwise i64. A source is, in order:
//
//   constants, which are in capitals and are part of the cache key
//   the dialect's prelude
//   those paragraphs of the libraries whose functions the rest mentions
//   the kernel's file, which declares its shared memory and ends in run(). Its line PRINTED_PART
//   stands for the parameters, which are in lower case, and for the functions that were printed.
#pragma once

#include "backend/gpu/gpu.h"
#include "base/text.h"

// The files of kernels/.
extern const char wf_gpu_cuda_prelude_text[], wf_gpu_cuda_library_text[],
    wf_gpu_glsl_prelude_text[], wf_gpu_glsl_library_text[], wf_gpu_glsl_math_text[],
    wf_gpu_common_library_text[], wf_gpu_float_library_text[], wf_gpu_integer_library_text[],
    wf_gpu_map_text[], wf_gpu_map_tiled_text[], wf_gpu_reduce_text[], wf_gpu_arange_text[],
    wf_gpu_random_bits_text[], wf_gpu_gather_text[], wf_gpu_scatter_text[], wf_gpu_product_text[],
    wf_gpu_matmul_factors_text[], wf_gpu_window_text[], wf_gpu_conv_terms_text[],
    wf_gpu_conv_direct_text[], wf_gpu_conv_depthwise_text[], wf_gpu_pool_text[];

enum {
  WF_GPU_GROUP_SIZE = 256,
  WF_GPU_IN_WORKSPACE = -1  // as an operand's address: at wf_gpu_job.workspace_offset
};

// The lowering of one step.
typedef struct wf_gpu_job {
  const wf_gpu_target *target;
  const wf_step *step;
  wf_arena *arena;
  wf_gpu_lowering *lowering;
  size_t workspace_offset;
  bool wide;  // `index` is i64
} wf_gpu_job;

// The types in which kernels compute.
typedef enum wf_gpu_number {
  WF_GPU_I32,
  WF_GPU_U32,
  WF_GPU_I64,
  WF_GPU_U64,
  WF_GPU_F32,
  WF_GPU_F64,
  WF_GPU_NUMBER_COUNT
} wf_gpu_number;

// Starts as {.job = job}, and must reach wf_gpu_add_launch, which reports any failure on the way.
typedef struct wf_gpu_builder {
  wf_gpu_job *job;
  wf_text constants, parameters, functions;
  bool in_place;             // it may write memory that it reads
  bool wants_registers;      // it has few threads, or much to keep in each
  bool wants_all_registers;  // so much that half as many threads may be resident
  uint32_t numbers;          // bit i: it computes in the wf_gpu_number i
  int slot_count;
  wf_gpu_slot slots[WF_GPU_MAX_SLOTS];
} wf_gpu_builder;

// The type in which a dtype is computed, whose library it brings in, and the type of its bits.
const char *wf_gpu_number_type(wf_gpu_builder *builder, wf_dtype dtype);
const char *wf_gpu_bits_type(wf_dtype dtype);

void wf_gpu_constant(wf_gpu_builder *builder, const char *name, int64_t value);

// Names what a kernel needs for its main dtype: the types T and BITS, ELEMENT_SIZE, read_element,
// write_element, element_lane, from_element, to_element, and LOAD and LOAD_BITS, of (array,
// offset).
void wf_gpu_element_type(wf_gpu_builder *builder, wf_dtype dtype);

// Makes teams of `size` neighbouring threads, a power of two, whose values of type T team_total
// merges. Names TEAM.
void wf_gpu_team(wf_gpu_builder *builder, int size);

// Declares a parameter of `type`, which takes the low end of its slot.
void wf_gpu_parameter(wf_gpu_builder *builder, const char *type, wf_gpu_slot slot,
                      const char *name_format, ...) WF_PRINTF(4, 5);

// Parameters of the usual kinds: an index, one that DIVIDE can take, and an operand's address.
void wf_gpu_size(wf_gpu_builder *builder, const char *name, int64_t value);
void wf_gpu_divisor(wf_gpu_builder *builder, const char *name, int64_t value);
void wf_gpu_array(wf_gpu_builder *builder, const char *name, const wf_operand *operand,
                  bool written);

// A parameter of the type in which the float `dtype` is computed.
void wf_gpu_real(wf_gpu_builder *builder, const char *name, wf_dtype dtype, double value);

// Adds the functions of a file to the printed part.
void wf_gpu_include(wf_gpu_builder *builder, const char *file);

// Ends the builder, and adds a launch of the kernel in `file` to the job.
wf_status wf_gpu_add_launch(wf_gpu_builder *builder, const char *file, int64_t group_count,
                            int group_size);

// Ends the builder with no launch, and returns `status`.
wf_status wf_gpu_abandon(wf_gpu_builder *builder, wf_status status);

// The same as wf_gpu_add_launch for a kernel that gives a thread to each `per_thread` of its
// parameter `count`.
wf_status wf_gpu_add_flat_launch(wf_gpu_builder *builder, const char *file, int64_t count,
                                 int per_thread);

// Whether `thread_count` threads are enough to keep the device busy.
static inline bool wf_gpu_is_filled(const wf_gpu_job *job, int64_t thread_count) {
  return thread_count >= (int64_t)job->target->multiprocessor_count * 1024;
}
