// First values for parameters, with MLX's formulas. Each is a wf_initializer that gives float32:
//
//   wf_nn_linear(p, "fc", x, .features = 8, .initializer = wf_init_he_normal,
//                .context = WF_INIT(.gain = sqrt(2)));
//
// The context is NULL or a wf_init_options. Called directly, they take NULL for a key too.
#ifndef WEFT_INITIALIZER_H
#define WEFT_INITIALIZER_H

#include <weft/params.h>

typedef struct wf_init_options {
  size_t size;
  double value;            // constant
  double mean;             // normal, sparse
  wf_optional_float std;   // normal, sparse; default: 1
  double low;              // uniform
  wf_optional_float high;  // uniform; default: 1
  double gain;             // multiplies Glorot's, He's and orthogonal; default: 1
  bool fan_out;            // He's: counts the outputs of an input, not the inputs of an output
  double sparsity;         // sparse: the share of each row that is zero, rounded up
} wf_init_options;

#ifndef __cplusplus
#define WF_INIT(...) (&(wf_init_options){.size = sizeof(wf_init_options), __VA_ARGS__})
#endif

// For any shape.
WF_API wf_array wf_init_constant(wf_ints shape, wf_array key, void *context);
WF_API wf_array wf_init_normal(wf_ints shape, wf_array key, void *context);
WF_API wf_array wf_init_uniform(wf_ints shape, wf_array key, void *context);

// For (outputs, window..., inputs). The variance is 2 / (fan in + fan out) for Glorot's, and
// 1 / fan for He's, who recommends a gain of sqrt(2) before a ReLU.
WF_API wf_array wf_init_glorot_normal(wf_ints shape, wf_array key, void *context);
WF_API wf_array wf_init_glorot_uniform(wf_ints shape, wf_array key, void *context);
WF_API wf_array wf_init_he_normal(wf_ints shape, wf_array key, void *context);
WF_API wf_array wf_init_he_uniform(wf_ints shape, wf_array key, void *context);

// For matrices: ones on the diagonal; normal numbers with zeros at random places; and orthonormal
// rows or columns, whichever are fewer, which needs LAPACK.
WF_API wf_array wf_init_identity(wf_ints shape, wf_array key, void *context);
WF_API wf_array wf_init_sparse(wf_ints shape, wf_array key, void *context);
WF_API wf_array wf_init_orthogonal(wf_ints shape, wf_array key, void *context);

#endif
