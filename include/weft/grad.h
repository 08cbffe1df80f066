// Reverse-mode gradients of C functions. They nest, so derivatives of any order are available.
// A list of results must not overlap a list of arguments.
#ifndef WEFT_GRAD_H
#define WEFT_GRAD_H

#include <weft/error.h>

// A function from arrays to arrays. It runs in a scope of its own, sets every output, and reports
// a failure by setting an output to an error array. It may evaluate arrays.
typedef void (*wf_function)(const wf_array *inputs, wf_array *outputs, void *context);

// A function from arrays to one array.
typedef wf_array (*wf_scalar_function)(const wf_array *inputs, void *context);

// Calls `function` on `inputs`, giving `outputs`, and pulls `cotangents` (one per output, of its
// shape) back to `gradients` (one per input, of its shape and dtype). An input that is neither a
// float nor complex or that no output depends on gets zeros. On failure, all results are the error
// array.
WF_API wf_status wf_vjp(wf_function function, void *context, const wf_array *inputs,
                        size_t input_count, const wf_array *cotangents, wf_array *outputs,
                        size_t output_count, wf_array *gradients);

// Returns the value of `function`, which must be a single float, and sets `gradients` to its
// gradient for each input. On failure, the value and all gradients are the error array.
WF_API wf_array wf_value_and_grad(wf_scalar_function function, void *context,
                                  const wf_array *inputs, size_t input_count, wf_array *gradients);

// `a`, as a constant: no gradient flows through it.
WF_API wf_array wf_stop_gradient(wf_array a);

#endif
