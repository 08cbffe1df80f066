// What the engine knows about a primitive: one constant descriptor, defined beside its rules.
#pragma once

#include <weft/dtype.h>
#include <weft/error.h>

typedef struct wf_type wf_type;

// How the planner treats a primitive.
typedef enum wf_role {
  WF_ROLE_DATA,      // born evaluated
  WF_ROLE_SYMBOL,    // stands for an array while a transform traces; it cannot be evaluated
  WF_ROLE_CONSTANT,  // core/constant.h
  WF_ROLE_MAP,       // one scalar op per element; inputs broadcast to the node's shape
  WF_ROLE_VIEW,      // input 0 in another arrangement; other inputs are only for transforms
  WF_ROLE_ASSEMBLE,  // each input is written, in order, to a region of the output
  WF_ROLE_REDUCE,    // a kernel that reads its one input through a fused program
  WF_ROLE_KERNEL     // a kernel that reads its inputs from memory
} wf_role;

// The kernels that a back end may have. core/attributes.h says what each computes.
typedef enum wf_kernel_id {
  WF_KERNEL_MAP,
  WF_KERNEL_REDUCE,
  WF_KERNEL_ARANGE,
  WF_KERNEL_RANDOM_BITS,
  WF_KERNEL_FFT,
  WF_KERNEL_GATHER,
  WF_KERNEL_SCATTER,
  WF_KERNEL_SCAN,  // core/kernels/order.h
  WF_KERNEL_SORT,
  WF_KERNEL_SEARCH,
  WF_KERNEL_TRIANGULAR_SOLVE,  // core/kernels/linalg.h, which relies on the order of these seven
  WF_KERNEL_LU,
  WF_KERNEL_QR,
  WF_KERNEL_CHOLESKY,
  WF_KERNEL_EIGH,
  WF_KERNEL_EIG,
  WF_KERNEL_SVD,
  WF_KERNEL_MATMUL,
  WF_KERNEL_GATHER_MM,
  WF_KERNEL_SEGMENTED_MM,
  WF_KERNEL_QUANTIZED_MM,
  WF_KERNEL_DEQUANTIZE,
  WF_KERNEL_ROWWISE,
  WF_KERNEL_ROPE_ANGLES,
  WF_KERNEL_ATTENTION,
  WF_KERNEL_ATTENTION_GRAD,
  WF_KERNEL_CONV,
  WF_KERNEL_CONV_INPUT_GRAD,
  WF_KERNEL_CONV_WEIGHT_GRAD,
  WF_KERNEL_MAX_POOL,
  WF_KERNEL_MAX_UNPOOL,
  WF_KERNEL_ADD_PATCHES,
  WF_KERNEL_BANDS,   // core/kernels/bands.h
  WF_KERNEL_CUSTOM,  // core/kernels/custom.h
  WF_KERNEL_CUSTOM_UPDATE,
  WF_KERNEL_COLLECTIVE,  // core/kernels/collective.h
  WF_KERNEL_COUNT
} wf_kernel_id;

// Where the elements of a window lie in a whole. One step along the window's axis `a` moves
// `step[a]` along the whole's axis `axis[a]`; a step of 0 repeats. It starts as {0}.
typedef struct wf_index_map {
  int axis[WF_MAX_NDIM];
  int64_t step[WF_MAX_NDIM];
  // The window's first element, per axis of the whole; NULL for the origin. It points into the
  // node's attributes, past the bytes that plans depend on.
  const int64_t *start;
} wf_index_map;

// What a primitive's `infer` sees. No input has failed.
typedef struct wf_call {
  const void *attributes;
  const wf_array *inputs;
  int input_count;
  int output_count;  // 0 for a primitive with one plain result
  size_t attribute_size;
} wf_call;

// What a primitive's `vmap` sees: `node` as it is for one example, and inputs that stand for its
// own. Those that are `mapped`, of which there is at least one, have a first axis of `length`.
typedef struct wf_batch {
  wf_array node;
  const wf_array *inputs;
  const bool *mapped;
  int64_t length;
} wf_batch;

typedef struct wf_primitive {
  const char *name;
  wf_role role;
  wf_kernel_id kernel;  // for the reduce and kernel roles

  // How many leading bytes of the attributes are the same for every run of a plan. The rest are
  // read at each run, such as where a slice starts. 0 means all of them.
  size_t fixed_attribute_size;

  // The kernel works on a row-major copy of input 0, which the planner makes in the output, or
  // spares when input 0 has no other use.
  bool updates_first_input;

  // A view is always row-major: the planner copies an input that would not give that. A kernel
  // takes only row-major inputs, which its op sees to with wf_contiguous.
  bool dense;

  // The kernel may raise its step's fault, as a factorisation does for a singular matrix.
  bool can_fail;

  // It or its rules talk to other processes, so walks meet such nodes in the order they were built.
  bool keeps_turn;

  // The same attributes serve when every input gains the same leading axes, so vmap needs no rule.
  bool batches;

  // Checks the call and gives the result's type, or fails through wf_fail.
  wf_status (*infer)(const wf_call *call, wf_type *result);

  // Where `infer` trusts the op that built the call: whether a call from a file is one that an op
  // could have built. It may have any attributes and any number of inputs.
  bool (*check)(const wf_call *call);

  // For a kernel that trusts the values of an int64 input to lie in [0, limit): that limit, and -1
  // for its other inputs. Indices in a loaded function are checked against it.
  int64_t (*index_limit)(const wf_call *call, int input);

  // A view is a window on its input; an assembled node is the whole, and `input` a window on it.
  // A view that no index map describes returns false: it has its input's elements in row-major
  // order, and the planner copies them if strides cannot say so.
  bool (*index_map)(wf_array node, int input, wf_index_map *map);

  // In place of `index_map`, a view of the row-major bytes of its input, in any dtype: gives its
  // strides and returns its offset in bytes.
  int64_t (*overlay)(wf_array node, int64_t *strides);

  // Rules are written in ordinary ops, and run in a scope of the transform's.

  // The cotangent of one float or complex input, given the node's. It has the input's shape, or
  // one that the input broadcasts to and that the caller then sums; the caller also casts it to
  // the input's dtype. NULL means zero. Without a rule, the decomposition is differentiated.
  // It must be linear in `cotangent` and differentiable, since the jvp is derived from it.
  wf_array (*vjp)(wf_array node, wf_array cotangent, int input);

  // The results for all examples, along a first axis. Without a rule or if it gives NULL, and
  // unless it `batches`, the decomposition is mapped or, failing that, the examples are computed
  // one by one.
  wf_array (*vmap)(const wf_batch *batch);

  // The same result from other ops, for a back end that has no kernel. Without one, the node is
  // sent to the CPU and counted as a fallback.
  wf_array (*decompose)(const wf_call *call);

  // For a kernel with several results (core/outputs.h), whose `infer` fills a type for each.
  void (*decompose_all)(const wf_call *call, wf_array *outputs);

  // In place of `vjp`, for several results or for gradients that share work. It takes a cotangent
  // or NULL for each result, and sets the `gradients` that are `wanted`, which start as NULL.
  void (*vjp_all)(wf_array node, const wf_array *cotangents, const bool *wanted,
                  wf_array *gradients);
} wf_primitive;
