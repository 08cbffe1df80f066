// The bodies of core/fast.py: the layers of neural networks that are single ops.
#include "binding.h"

OP(rms_norm, (x, weight, eps),
   wf_rms_norm(ARRAY(x), .weight = ARRAY(weight), .eps = MAYBE_REAL(eps)))
OP(layer_norm, (x, weight, bias, eps),
   wf_layer_norm(ARRAY(x), .weight = ARRAY(weight), .bias = ARRAY(bias), .eps = MAYBE_REAL(eps)))
OP(cross_entropy, (logits, targets), wf_cross_entropy(ARRAY(logits), ARRAY(targets)))

static wf_array rope(wf_array a, wf_optional_float base, PyObject *offset,
                     wf_rope_options options) {
  if (base.is_set == (options.freqs != NULL))
    return wf_error_array(WF_VALUE_ERROR, "[rope] exactly one of base and freqs must be given");
  if (base.is_set && base.value == 0) return wf_error_array(WF_VALUE_ERROR, "[rope] the base is 0");
  options.size = sizeof options;
  options.base = base.value;
  if (is_array(offset)) {
    options.offsets = handle_of(offset);
  } else {
    options.offset = PyLong_AsLongLong(offset);
  }
  return (wf_rope)(a, &options);
}

OP(rope, (a, dims, traditional, base, scale, offset, freqs),
   rope(ARRAY(a), MAYBE_REAL(base), OBJECT(offset),
        (wf_rope_options){.dims = POSITIVE(dims),
                          .traditional = FLAG(traditional),
                          .freqs = ARRAY(freqs),
                          .scale = MAYBE_REAL(scale)}))

static wf_array attend(wf_array q, wf_array k, wf_array v, PyObject *mask,
                       wf_attention_options options) {
  if (options.window == 0 || options.window < -1)
    return wf_error_array(
        WF_VALUE_ERROR,
        "[scaled_dot_product_attention] window_size must be positive, or -1 for none");
  options.size = sizeof options;
  options.window += options.window < 0;
  options.mask = mask && is_array(mask) ? handle_of(mask) : NULL;
  options.causal = mask && !options.mask &&
                   choose(text_in(mask), "mask", (const char *const[]){"causal", NULL}) == 0;
  return (wf_scaled_dot_product_attention)(q, k, v, &options);
}

OP(scaled_dot_product_attention, (q, k, v, scale, window_size, mask, sinks),
   attend(ARRAY(q), ARRAY(k), ARRAY(v), OBJECT(mask),
          (wf_attention_options){
              .scale = MAYBE_REAL(scale), .window = INT(window_size), .sinks = ARRAY(sinks)}))

FUNCTION(gated_delta_update, (q, k, v, gamma, beta, initial_state, mask), ({
           wf_array results[2];
           results[0] = wf_gated_delta(ARRAY(q), ARRAY(k), ARRAY(v), ARRAY(gamma), ARRAY(beta),
                                       .initial_state = ARRAY(initial_state), .mask = ARRAY(mask),
                                       .final_state = results + 1);
           new_list((arrays){results, 2});
         }))
