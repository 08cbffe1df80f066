// The layers of neural networks that are single ops.
#include "values.h"

int mlx_fast_cross_entropy(mlx_array *res, mlx_array logits, mlx_array targets, mlx_stream s) {
  return OP(res, s, wf_cross_entropy(IN(logits), IN(targets)));
}

int mlx_fast_layer_norm(mlx_array *res, mlx_array x, mlx_array weight, mlx_array bias, float eps,
                        mlx_stream s) {
  return OP(
      res, s,
      wf_layer_norm(IN(x), .weight = MAYBE(weight), .bias = MAYBE(bias), .eps = WF_FLOAT(eps)));
}

int mlx_fast_rms_norm(mlx_array *res, mlx_array x, mlx_array weight, float eps, mlx_stream s) {
  return OP(res, s, wf_rms_norm(IN(x), .weight = MAYBE(weight), .eps = WF_FLOAT(eps)));
}

static double base_of(mlx_optional_float base, mlx_array freqs) {
  if (base.has_value == (freqs.ctx != NULL))
    mlxc_refuse("[rope] exactly one of base and freqs must be given");
  if (base.has_value && base.value == 0) mlxc_refuse("[rope] the base is 0");
  return base.has_value ? base.value : 0;
}

#define ROTATION                                                                    \
  .dims = POSITIVE(dims), .traditional = traditional, .base = base_of(base, freqs), \
  .freqs = MAYBE(freqs), .scale = WF_FLOAT(scale)

int mlx_fast_rope(mlx_array *res, mlx_array x, int dims, bool traditional, mlx_optional_float base,
                  float scale, int offset, mlx_array freqs, mlx_stream s) {
  return OP(res, s, wf_rope(IN(x), ROTATION, .offset = offset));
}

int mlx_fast_rope_dynamic(mlx_array *res, mlx_array x, int dims, bool traditional,
                          mlx_optional_float base, float scale, mlx_array offset, mlx_array freqs,
                          mlx_stream s) {
  return OP(res, s, wf_rope(IN(x), ROTATION, .offsets = IN(offset)));
}

wf_array mlxc_attention(mlx_array queries, mlx_array keys, mlx_array values, float scale,
                        const char *mask_mode, mlx_array mask, mlx_array sinks) {
  bool causal = CHOICE(mask_mode, "causal", "", "array") == 0;
  if (causal && mask.ctx) mlxc_refuse("a causal mask takes no array");
  return wf_scaled_dot_product_attention(IN(queries), IN(keys), IN(values),
                                         .scale = WF_FLOAT(scale), .causal = causal,
                                         .mask = MAYBE(mask), .sinks = MAYBE(sinks));
}
