// Writing a language model anew, in another dtype or quantised.
#ifndef WEFT_MODELS_CONVERT_H
#define WEFT_MODELS_CONVERT_H

#include <weft/models/hub.h>
#include <weft/quantize.h>

typedef struct wf_lm_convert_options {
  size_t size;
  wf_dtype dtype;  // of dense weights and of scales; default: the model's own

  // Quantises each matrix whose rows are whole groups. One that is quantised already goes by way of
  // its dense values.
  bool quantize;
  wf_quant_mode mode;    // one of MLX's four; default: affine
  int bits, group_size;  // as in wf_quantize

  bool dequantize;  // makes every matrix dense

  const wf_hub_options *hub;

  // Adapters to merge into the weights, as in wf_lm_load. A quantised matrix is quantised again.
  const char *adapter_path;
} wf_lm_convert_options;

// Writes the model in a Hugging Face or MLX folder to `folder`, with its configuration, its
// tokenizer and any vision tower that Weft runs, in a form that Weft and mlx-lm both load. `folder`
// must be new or empty, and appears only once it is whole. Weights are converted a few at a time,
// so memory stays bounded.
WF_API wf_status wf_lm_convert(const char *model, const char *folder,
                               const wf_lm_convert_options *options);

#ifdef WF_SUGAR
#define wf_lm_convert(...) WF_CALL_2(wf_lm_convert, wf_lm_convert_options, __VA_ARGS__, )
#endif

#endif
