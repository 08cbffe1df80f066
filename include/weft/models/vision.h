// Images in the prompt of a language model that sees: SmolVLM and LFM2-VL.
//
// wf_lm_load gives such a model's decoder. Its vision tower is loaded apart, from the same folder,
// and makes prompts for wf_generate_prompts. Threads may share one.
#ifndef WEFT_MODELS_VISION_H
#define WEFT_MODELS_VISION_H

#include <weft/models/generate.h>
#include <weft/models/image.h>

typedef struct wf_vision wf_vision;

typedef struct wf_vision_load_options {
  size_t size;
  wf_dtype dtype;       // of the activations; default: that of the weights
  bool random_weights;  // make the weights up, in the shapes that config.json gives: for timing
  bool no_splitting;    // show each image as one tile, which is faster and loses detail
  const wf_hub_options *hub;
} wf_vision_load_options;

// Loads the tower, the image processor and the tokenizer for the thread's default device; NULL on
// failure. A model that does not see is an unsupported error.
WF_API wf_vision *wf_vision_load(const char *model, const wf_vision_load_options *options);
WF_API void wf_vision_free(wf_vision *vision);

// Replaces `*prompt`, which starts as {0}, with `count` images (models/image.h) and then `text`: as
// a user's message if the model has a chat template. On failure, it is unchanged.
WF_API wf_status wf_vision_prompt(const wf_vision *vision, const char *text, const wf_array *images,
                                  size_t count, wf_prompt *prompt);

// The two steps of that, for conversations and for images that are asked about more than once.
//
// The first replaces `*encoded` with what stands for one image: the tokens that frame its tiles,
// and their lazy embeddings. Those are computed once, when a generation first needs them.
WF_API wf_status wf_vision_encode(const wf_vision *vision, wf_array image, wf_prompt *encoded);

// The second replaces `*prompt` with `tokens`, in which each placeholder has become the next of
// `count` encoded images. A chat template writes the placeholders (see `image_counts` in
// models/chat.h). If there is none at all, the images come first, after any start token.
WF_API wf_status wf_vision_insert(const wf_vision *vision, const wf_tokens *tokens,
                                  const wf_prompt *encoded, size_t count, wf_prompt *prompt);

#ifdef WF_SUGAR
#define wf_vision_load(...) WF_CALL_1(wf_vision_load, wf_vision_load_options, __VA_ARGS__, )
#endif

#endif
