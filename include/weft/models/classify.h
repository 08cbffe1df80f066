// Models of whole images: ViT, ResNet and SigLIP's vision tower. Threads may share one.
#ifndef WEFT_MODELS_CLASSIFY_H
#define WEFT_MODELS_CLASSIFY_H

#include <weft/models/image.h>

typedef struct wf_image_model wf_image_model;

typedef struct wf_image_model_load_options {
  size_t size;
  wf_dtype dtype;       // of the activations; default: that of the weights
  bool random_weights;  // make the weights up, in the shapes that config.json gives: for timing
  const wf_hub_options *hub;
} wf_image_model_load_options;

// Loads a model and its image processor for the thread's default device; NULL on failure. An
// architecture or setting that Weft lacks is refused by name.
WF_API wf_image_model *wf_image_model_load(const char *model,
                                           const wf_image_model_load_options *options);
WF_API void wf_image_model_free(wf_image_model *model);

// Pointers in it live as long as the model.
typedef struct wf_image_model_info {
  size_t size;
  const char *architecture;  // config.json's model_type, such as "vit"
  wf_dtype dtype;            // of the activations
  int64_t width;             // of an image's features
  int64_t class_count;       // 0 if it has no classifier
  const char *const *labels;
  const wf_image_processor *processor;
  int64_t parameter_count;
} wf_image_model_info;

// Fills `info`, whose `size` the caller has set.
WF_API wf_status wf_image_model_get_info(const wf_image_model *model, wf_image_model_info *info);

// The pixels (1, height, width, 3) that the model's own processor makes of an image
// (models/image.h).
WF_API wf_array wf_image_model_pixels(const wf_image_model *model, wf_array image);

// The lazy features (batch, width) of such float `pixels` (batch, height, width, 3): ViT's class
// token, ResNet's mean over the image, or what SigLIP's head pools.
WF_API wf_array wf_image_model_features(const wf_image_model *model, wf_array pixels);

// Their lazy logits (batch, classes).
WF_API wf_array wf_image_model_logits(const wf_image_model *model, wf_array pixels);

typedef struct wf_class {
  int64_t id;
  const char *label;   // lives as long as the model
  double probability;  // by a softmax, or a sigmoid if several classes may hold at once
} wf_class;

// Fills `best` with the `count` likeliest classes of an image, in that order. If the model has
// fewer, the rest get an id of -1 and no label.
WF_API wf_status wf_classify(const wf_image_model *model, wf_array image, wf_class *best,
                             size_t count);

#ifdef WF_SUGAR
#define wf_image_model_load(...) \
  WF_CALL_1(wf_image_model_load, wf_image_model_load_options, __VA_ARGS__, )
#endif

#endif
