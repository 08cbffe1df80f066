// Transforms of C functions beside the gradients of grad.h. They all nest, in any order.
//
// Each calls its function once, on this thread. On failure, every result is the error array.
// A list of results must not overlap a list of arguments.
#ifndef WEFT_TRANSFORM_H
#define WEFT_TRANSFORM_H

#include <weft/grad.h>

// Calls `function` on `inputs`, giving `outputs`, and pushes `tangents` (one per input, of its
// shape) forward to `output_tangents` (one per output, of its shape and dtype). The tangent of an
// input that is not a float is ignored, and an output that is not a float gets zeros.
WF_API wf_status wf_jvp(wf_function function, void *context, const wf_array *inputs,
                        size_t input_count, const wf_array *tangents, wf_array *outputs,
                        size_t output_count, wf_array *output_tangents);

// As an axis of wf_vmap: the array is the same for every example.
#define WF_UNMAPPED INT64_MIN

typedef struct wf_vmap_options {
  size_t size;
  wf_ints in_axes;   // where the examples lie in each input, or in all; default: 0
  wf_ints out_axes;  // where they go in each output, or in all; default: 0
} wf_vmap_options;

// Applies a function of one example to many at once. The function sees its inputs without the
// mapped axis, and cannot evaluate what depends on a mapped one. At least one input is mapped.
// Random numbers are the same for every example unless their key is mapped.
WF_API wf_status wf_vmap(wf_function function, void *context, const wf_array *inputs,
                         size_t input_count, wf_array *outputs, size_t output_count,
                         const wf_vmap_options *options);

// Calls `function`. A gradient through it computes its intermediate results again instead of
// keeping them, which trades time for memory. That includes gradients of arrays that it captures.
WF_API wf_status wf_checkpoint(wf_function function, void *context, const wf_array *inputs,
                               size_t input_count, wf_array *outputs, size_t output_count);

// A function with rules of its own. Each rule is optional, runs in a scope of its own, and reports
// a failure by setting a result to an error array. Transforms with no rule see through the
// function.
typedef struct wf_custom_function {
  size_t size;
  wf_function function;

  // Sets a gradient for each input, or leaves it NULL for zero. With this rule, arrays that the
  // function captures get no gradient through it.
  void (*vjp)(const wf_array *inputs, const wf_array *outputs, const wf_array *cotangents,
              wf_array *gradients, void *context);

  // Sets a tangent for each output, or leaves it NULL for zero.
  void (*jvp)(const wf_array *inputs, const wf_array *outputs, const wf_array *tangents,
              wf_array *output_tangents, void *context);

  // Computes all examples at once. They lie along the first axis of each input that is `mapped`,
  // and of every output.
  void (*vmap)(const wf_array *inputs, const bool *mapped, wf_array *outputs, void *context);

  // The rules may run after wf_custom_call has returned. `release`, which may be NULL, is called
  // once for each wf_custom_call, on any thread, when no rule can run any more.
  void *context;
  void (*release)(void *context);
} wf_custom_function;

// Calls a custom function, which has at least one output.
WF_API wf_status wf_custom_call(const wf_custom_function *custom, const wf_array *inputs,
                                size_t input_count, wf_array *outputs, size_t output_count);

// One output that stands for `count` arrays, for a function whose caller cannot know how many it
// will give. wf_jvp, wf_checkpoint and wf_compiled_call pass it on, and its tangent is a tuple too.
// A tuple has no value, holds no other tuple, and cannot be saved.
WF_API wf_array wf_tuple(const wf_array *items, size_t count);

// Lends the arrays of a tuple for as long as it lives. For anything else, NULL and a count of 0.
WF_API const wf_array *wf_tuple_items(wf_array tuple, size_t *count);

// Builds `arrays` again as `results`, on `inputs` in place of `stand_ins`: mapped inputs that a
// function of wf_vmap was given, and kept. Each input has its stand-in's shape and dtype. So a
// function can be called in one wf_vmap with no outputs, and be mapped later in another.
WF_API wf_status wf_rebuild(const wf_array *stand_ins, const wf_array *inputs, size_t input_count,
                            const wf_array *arrays, wf_array *results, size_t count);

#ifdef WF_SUGAR
#define wf_vmap(...) WF_VMAP(__VA_ARGS__, )
#define WF_VMAP(function, context, inputs, input_count, outputs, output_count, ...) \
  (wf_vmap)(function, context, inputs, input_count, outputs, output_count,          \
            WF_OPTIONS(wf_vmap_options, __VA_ARGS__))
#endif

#endif
