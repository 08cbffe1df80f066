// Lowers the steps of a plan to kernel launches, for CUDA and Vulkan alike.
//
// Kernels reach memory by device address in both dialects, so a launch has one argument: a block of
// 64-bit words, one for each slot.
//
//   CUDA: the entry point is WF_GPU_ENTRY, and takes the block by value. The source includes
//   nothing, uses only static shared memory, and must be compiled with --fmad=false.
//
//   GLSL: a compute shader for Vulkan 1.2, with the block as the uniform buffer at set 0, binding
//   0. Addresses come from vkGetBufferDeviceAddress. The device must have bufferDeviceAddress and
//   shaderInt64.
#pragma once

#include "base/arena.h"
#include "core/backend.h"

#define WF_GPU_ENTRY "wf_kernel"

typedef enum wf_gpu_dialect { WF_GPU_CUDA, WF_GPU_GLSL } wf_gpu_dialect;

// How a subgroup of WF_GPU_MATRIX_THREADS multiplies 16-bit matrices (see matrix_library.kernel).
typedef enum wf_gpu_matrices {
  WF_GPU_NO_MATRICES,
  WF_GPU_NV_MATRICES,       // VK_NV_cooperative_matrix, in float16
  WF_GPU_KHR_MATRICES,      // VK_KHR_cooperative_matrix, in float16
  WF_GPU_PTX_MATRICES,      // mma.sync, in float16 and bfloat16
  WF_GPU_EMULATED_MATRICES  // in plain arithmetic, to test those kernels on any device
} wf_gpu_matrices;

enum { WF_GPU_MATRIX_THREADS = 32 };

// What lowering needs to know about a device.
typedef struct wf_gpu_target {
  wf_gpu_dialect dialect;
  int architecture;          // CUDA's compute capability, such as 90; 0 for GLSL
  int subgroup_size;         // a power of two; 1 if it may vary, which keeps kernels from shuffling
  int multiprocessor_count;  // an estimate will do
  int max_group_size;        // at least 256
  int max_shared_bytes;      // at least 32768
  uint32_t max_groups[3];    // at least 65535 each
  bool has_int64_atomics;    // for GLSL, shaderBufferInt64Atomics
  bool whole_words;          // for GLSL: memory cannot be read or written 8 or 16 bits at a time
  bool keeps_loops;          // for GLSL: unrolling would cost more to compile than it saves
  bool may_cut_loops;        // for GLSL: it may end long loops early (see WF_GPU_LOOPS_CUT)
  bool has_byte_dots;        // one instruction sums four products of bytes
  bool has_half_arithmetic;  // for CUDA: it adds and multiplies float16 and bfloat16 as they are
  // For GLSL: it can be told to keep float32's subnormals; its infinities, NaN and signed zeros;
  // and, if not the first, to convert to and from float16 as IEEE says.
  bool keeps_subnormals, keeps_specials, converts_halves;
  wf_gpu_matrices matrices;
} wf_gpu_target;

// lavapipe gives a thread 65,535 turns for all its loops, and silently ends each later one after a
// single turn. A kernel that finds this to have happened leaves this number in wf_fault.kind.
enum { WF_GPU_LOOPS_CUT = 0xffff };

typedef enum wf_gpu_slot_kind {
  WF_SLOT_FIXED,      // `value` itself
  WF_SLOT_ADDRESS,    // wf_run.addresses[value]
  WF_SLOT_SCALAR,     // wf_run.scalars[value]
  WF_SLOT_WORKSPACE,  // wf_run.workspace plus `value` bytes
  WF_SLOT_FAULT       // the device address of the run's wf_fault
} wf_gpu_slot_kind;

typedef struct wf_gpu_slot {
  wf_gpu_slot_kind kind;
  bool written;  // the kernel may write the memory behind it
  int64_t value;
} wf_gpu_slot;

// Launches rarely have more than 40 slots, and never more than this.
enum { WF_GPU_MAX_SLOTS = 1024 };

// Most steps take one or two; a sort takes one more each time that its rows double.
enum { WF_GPU_MAX_LAUNCHES = 54 };

typedef struct wf_gpu_launch {
  const char *name;  // for messages and profiles
  // The whole program, which is its cache key. It holds no address, no scalar's value and no size
  // that follows a batch or a sequence, and it fixes the group size.
  const char *source;
  size_t source_length;
  uint32_t groups[3];
  uint32_t group_size;  // groups are one-dimensional
  // Only a user's CUDA kernel has these: a group's other two lengths, or 0, and dynamic memory.
  uint32_t group_height, group_depth, shared_bytes;
  int slot_count;
  const wf_gpu_slot *slots;
} wf_gpu_launch;

// A float32 matmul between dense arrays of the workspace, which some of a step's launches compute.
// A back end may give it to a library instead.
typedef struct wf_gpu_inner_matmul {
  int64_t batch_count, rows, columns, depth;
  bool is_transposed[2];           // whether each factor's matrices are stored by columns
  size_t offsets[4];               // of the factors, of the result, and of what follows them
  int first_launch, launch_count;  // of which there are none if the step has no such matmul
} wf_gpu_inner_matmul;

// Each launch must see what those before it wrote.
typedef struct wf_gpu_lowering {
  int launch_count;
  wf_gpu_launch launches[WF_GPU_MAX_LAUNCHES];
  size_t workspace_bytes;  // from the start of wf_run.workspace; free again after the last launch
  wf_gpu_inner_matmul matmul;
} wf_gpu_lowering;

// A back end's answers to the questions of the same names in wf_backend.
bool wf_gpu_has_kernel(const wf_gpu_target *target, const wf_request *request);
bool wf_gpu_takes_epilogue(const wf_gpu_target *target, const wf_request *request);

// Lowers a step. Sources and slots live in `arena`. Fails if memory runs out, or as unsupported if
// the step needs something that the target lacks.
wf_status wf_gpu_lower(const wf_gpu_target *target, const wf_step *step, wf_arena *arena,
                       wf_gpu_lowering *lowering);

// Whether a matmul has so few rows, and such strides, that the portable kernel is bound by memory
// alone. No library can then beat it.
bool wf_gpu_is_matvec(const wf_step *step);

// Whether a convolution, or a gradient of one, goes by Winograd's method. Only tensor cores beat
// it.
bool wf_gpu_is_winograd(const wf_step *step);

// An inner matmul as a step in `arena`, whose addresses number its `offsets`; NULL without memory.
const wf_step *wf_gpu_inner_step(const wf_gpu_inner_matmul *matmul, wf_arena *arena);

// The store by which an epilogue keeps its kernel's result, row-major, among others; or NULL.
const wf_operand *wf_gpu_stored_result(const wf_step *step);

// Lowers only the epilogue of a step, for a kernel from elsewhere. That leaves its result in
// `stored_result` or, if that is NULL, row-major and `result_offset` bytes into the workspace, a
// multiple of 16. That is not counted in `workspace_bytes`.
wf_status wf_gpu_lower_epilogue(const wf_gpu_target *target, const wf_step *step,
                                const wf_operand *stored_result, size_t result_offset,
                                wf_arena *arena, wf_gpu_lowering *lowering);

// Lowers only the decoding of a quantised product's weights, for a product from elsewhere. They go
// to the start of the workspace, in the step's dtype and in the order in which they are stored.
wf_status wf_gpu_lower_weights(const wf_gpu_target *target, const wf_step *step, wf_arena *arena,
                               wf_gpu_lowering *lowering);

// Those weights as the right factor of a plain matmul, whose shape and strides go in the arrays.
wf_operand wf_gpu_decoded_weights(const wf_step *step, int64_t shape[3], int64_t strides[3]);

// Writes the `slot_count` words of a launch's argument for one run.
static inline void wf_gpu_fill_slots(const wf_gpu_launch *launch, const wf_run *run,
                                     uint64_t fault_address, uint64_t *words) {
  for (int i = 0; i < launch->slot_count; i++) {
    int64_t value = launch->slots[i].value;
    switch (launch->slots[i].kind) {
    case WF_SLOT_FIXED: words[i] = (uint64_t)value; break;
    case WF_SLOT_ADDRESS: words[i] = (uintptr_t)run->addresses[value]; break;
    case WF_SLOT_SCALAR: words[i] = run->scalars[value]; break;
    case WF_SLOT_WORKSPACE: words[i] = (uintptr_t)run->workspace + (uint64_t)value; break;
    case WF_SLOT_FAULT: words[i] = fault_address; break;
    }
  }
}
