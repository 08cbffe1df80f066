// Activation functions. relu, sigmoid, tanh, softmax and log_softmax are in math.h.
//
// They take real numbers and keep a float's dtype; bool and integers give float32. They are written
// in plain ops, so they fuse with their neighbours. Except in silu, 16-bit floats are rounded once.
#ifndef WEFT_ACTIVATION_H
#define WEFT_ACTIVATION_H

#include <weft/array.h>

// What a layer takes as its activation.
typedef wf_array (*wf_activation)(wf_array x);

// relu(x)^2, and min(relu(x), 6).
WF_API wf_array wf_relu2(wf_array x);
WF_API wf_array wf_relu6(wf_array x);

// x where it is positive, and elsewhere slope * x. The usual slope is 0.01. In prelu it is an array
// that broadcasts with x.
WF_API wf_array wf_leaky_relu(wf_array x, double slope);
WF_API wf_array wf_prelu(wf_array x, wf_array slope);

// x where it is positive, and elsewhere alpha * (exp(x) - 1) or, for celu, alpha * (exp(x / alpha)
// - 1). The usual alpha is 1. selu is 1.0507 * elu(x, 1.6733).
WF_API wf_array wf_elu(wf_array x, double alpha);
WF_API wf_array wf_celu(wf_array x, double alpha);
WF_API wf_array wf_selu(wf_array x);

// x times the normal distribution function; its approximation with tanh, which MLX calls
// gelu_approx; and x * sigmoid(1.702 * x), which is MLX's gelu_fast_approx and CLIP's quick_gelu.
WF_API wf_array wf_gelu(wf_array x);
WF_API wf_array wf_gelu_tanh(wf_array x);
WF_API wf_array wf_gelu_sigmoid(wf_array x);

// x * sigmoid(x), x * tanh(softplus(x)) and x * relu6(x + 3) / 6.
WF_API wf_array wf_silu(wf_array x);
WF_API wf_array wf_mish(wf_array x);
WF_API wf_array wf_hardswish(wf_array x);

// log(1 + exp(x)), log(sigmoid(x)) and x / (1 + |x|).
WF_API wf_array wf_softplus(wf_array x);
WF_API wf_array wf_log_sigmoid(wf_array x);
WF_API wf_array wf_softsign(wf_array x);

// x kept to [-1, 1]. For other bounds there is wf_clip.
WF_API wf_array wf_hard_tanh(wf_array x);

// Zero where |x| <= threshold, which is usually 0.5. Elsewhere x, which softshrink moves that far
// towards zero.
WF_API wf_array wf_hard_shrink(wf_array x, double threshold);
WF_API wf_array wf_softshrink(wf_array x, double threshold);

// 1 where x >= threshold, and 0 elsewhere: MLX's step.
WF_API wf_array wf_binary_step(wf_array x, double threshold);

// softmax(-x) along an axis.
WF_API wf_array wf_softmin(wf_array x, int axis);

// a * sigmoid(b), for the first half a and the second half b of an axis of even length.
WF_API wf_array wf_glu(wf_array x, int axis);

#endif
