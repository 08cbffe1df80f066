// Models of whole images: loading one, and its features, logits and likeliest classes.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weft/models/classify.h>

#include "base/result.h"
#include "base/util.h"
#include "common/failure.h"
#include "vision/image_folder.h"
#include "vision/resnet.h"
#include "vision/tower.h"

struct wf_image_model {
  wf_image_folder folder;
  wf_image_model_info info;
  wf_tower tower;
  wf_resnet resnet;  // in place of the tower, if it has a stem
  wf_linear classifier;
  bool is_multilabel;
};

static void load_vit(wf_image_model *model) {
  wf_image_folder *from = &model->folder;
  const char *prefix = wf_image_folder_find(from, WF_PREFIXES("vit", ""), "layernorm");
  wf_tower_load(&model->tower, WF_VIT, &from->config, &from->loader, prefix);
  wf_loader_ignore(&from->loader, "pooler.");
  wf_loader_ignore(&from->loader, "mask_token");
}

static void load_resnet(wf_image_model *model) {
  wf_image_folder *from = &model->folder;
  const char *prefix =
      wf_image_folder_find(from, WF_PREFIXES("resnet", ""), "embedder.embedder.convolution");
  wf_resnet_load(&model->resnet, &from->config, &from->loader, prefix);
}

// A whole SigLIP has a text tower too.
static void load_siglip(wf_image_model *model) {
  wf_image_folder *from = &model->folder;
  const char *prefix =
      wf_image_folder_find(from, WF_PREFIXES("vision_model", ""), "post_layernorm");
  wf_config config = wf_config_section(&from->config, "vision_config");
  wf_tower_load(&model->tower, WF_SIGLIP, &config, &from->loader, prefix);
  if (wf_config_flag(&config, "vision_use_head", true)) {
    wf_tower_load_head(&model->tower, &from->loader, prefix);
  }
  wf_loader_ignore(&from->loader, "text_model.");
  wf_loader_ignore(&from->loader, "logit_");
  wf_loader_ignore(&from->loader, ".position_ids");
}

static const struct architecture {
  const char *type, *classifier;
  void (*load)(wf_image_model *model);
} architectures[] = {{"vit", "classifier", load_vit},
                     {"resnet", "classifier.1", load_resnet},
                     {"siglip", "classifier", load_siglip},
                     {"siglip_vision_model", "classifier", load_siglip}};

static const struct architecture *find_architecture(const char *type) {
  for (size_t i = 0; i < WF_COUNT_OF(architectures); i++) {
    if (strcmp(type, architectures[i].type) == 0) return &architectures[i];
  }
  wf_fail(WF_UNSUPPORTED_ERROR,
          "the architecture '%.80s' is not supported for images; these are: vit, resnet, siglip",
          type);
  return NULL;
}

// A class that the settings do not name is called LABEL_0 and so on, as in transformers.
static bool read_labels(wf_image_model *model, const wf_json *names) {
  wf_arena *arena = &model->folder.arena;
  size_t count = (size_t)model->info.class_count;
  const char **labels = WF_ARENA_NEW(arena, const char *, count);
  for (size_t i = 0; labels && names && i < names->count; i++) {
    const wf_json *name = &names->items[i];
    char *end;
    unsigned long long id = strtoull(name->key, &end, 10);
    if (!*end && id < count && name->kind == WF_JSON_STRING) labels[id] = name->string;
  }
  for (size_t i = 0; labels && i < count; i++) {
    if (labels[i]) continue;
    char label[32];
    labels[i] =
        wf_arena_copy(arena, label, (size_t)snprintf(label, sizeof label, "LABEL_%zu", i) + 1);
    if (!labels[i]) return false;
  }
  model->info.labels = labels;
  return labels;
}

static void load_classifier(wf_image_model *model, const char *module) {
  wf_loader *loader = &model->folder.loader;
  const wf_config *config = &model->folder.config;
  if (loader->file && !wf_loader_has(loader, module, ".weight")) return;
  const wf_json *names = wf_config_typed(config, "id2label", WF_JSON_OBJECT);
  int64_t count =
      names && names->count ? (int64_t)names->count : wf_config_size(config, "num_labels", 2);
  model->classifier = wf_loader_linear(loader, module, WF_SHAPE(count, model->info.width), true);
  model->info.class_count = count;
  const char *problem_type = wf_config_text(config, "problem_type", "");
  model->is_multilabel = count == 1 || strcmp(problem_type, "multi_label_classification") == 0;
  if (!loader->problem.status) wf_problem_allocated(&loader->problem, read_labels(model, names));
}

static wf_status load(wf_image_model *model, const char *name,
                      const wf_image_model_load_options *given) {
  WF_SCOPE;
  wf_image_folder *from = &model->folder;
  if (wf_image_folder_open(from, name, given->hub)) return wf_last_status();
  const struct architecture *architecture = find_architecture(from->type);
  wf_image_folder_choices choices = {given->dtype, given->random_weights, .hub = given->hub};
  if (!architecture || wf_image_folder_fetch(from, name, choices)) return wf_last_status();
  architecture->load(model);
  model->info = (wf_image_model_info){.architecture = from->type,
                                      .dtype = from->loader.dtype,
                                      .width = wf_max64(model->tower.width, model->resnet.width),
                                      .processor = from->processor};
  load_classifier(model, architecture->classifier);
  model->info.parameter_count = from->loader.parameter_count;
  return wf_image_folder_finish(from);
}

wf_image_model *(wf_image_model_load)(const char *name,
                                      const wf_image_model_load_options *options) {
  wf_image_model_load_options given;
  wf_copy_options(&given, sizeof given, options);
  wf_image_model *model = calloc(1, sizeof *model);
  wf_status status = model ? load(model, name, &given) : wf_no_memory();
  if (!status) return model;
  if (!model || model->folder.path) {
    wf_fail(status, "[image_model_load] %s: %s", name, wf_last_error());
  }
  wf_image_model_free(model);
  return NULL;
}

void wf_image_model_free(wf_image_model *model) {
  if (!model) return;
  wf_tower_free(&model->tower);
  wf_resnet_free(&model->resnet);
  wf_image_folder_free(&model->folder);
  free(model);
}

wf_status wf_image_model_get_info(const wf_image_model *model, wf_image_model_info *info) {
  if (!model) return wf_missing("image_model_get_info", "model");
  wf_copy_result(info, &model->info, sizeof model->info);
  return WF_OK;
}

static wf_status check_pixels(const wf_image_model *model, wf_array pixels) {
  if (!model) return wf_missing("image_model", "model");
  if (wf_check(pixels)) return wf_last_status();
  bool are_floats = wf_dtype_is_float(wf_dtype_of(pixels));
  if (are_floats && wf_ndim(pixels) == 4 && wf_size(pixels) && wf_dim(pixels, 3) == 3) return WF_OK;
  return wf_fail(are_floats ? WF_VALUE_ERROR : WF_TYPE_ERROR,
                 "[image_model] pixels are floats (batch, height, width, 3), not %s %s",
                 wf_dtype_name(wf_dtype_of(pixels)), WF_INTS_TEXT(wf_shape(pixels)));
}

wf_array wf_image_model_features(const wf_image_model *model, wf_array pixels) {
  if (check_pixels(model, pixels)) return wf_last_error_array();
  if (model->resnet.stem.filters) return wf_resnet_apply(&model->resnet, pixels);
  WF_SCOPE;
  return wf_escape(wf_tower_pool(&model->tower, wf_tower_apply(&model->tower, pixels)));
}

static wf_status check_classifier(const wf_image_model *model, const char *name) {
  if (!model) return wf_missing(name, "model");
  if (model->info.class_count) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "[%s] this model gives only features: it has no classifier", name);
}

// SigLIP's classifier reads the mean of the patches, and not what its head pools.
wf_array wf_image_model_logits(const wf_image_model *model, wf_array pixels) {
  if (check_classifier(model, "image_model_logits") || check_pixels(model, pixels)) {
    return wf_last_error_array();
  }
  WF_SCOPE;
  wf_array features = model->tower.head.probe
                          ? wf_mean(wf_tower_apply(&model->tower, pixels), .axes = WF_AXES(1))
                          : wf_image_model_features(model, pixels);
  return wf_escape(wf_linear_apply(&model->classifier, features));
}

wf_array wf_image_model_pixels(const wf_image_model *model, wf_array image) {
  if (!model) return wf_missing("image_model_pixels", "model"), wf_last_error_array();
  WF_SCOPE;
  wf_pixels pixels = {.size = sizeof pixels};
  if (wf_image_process(model->info.processor, image, &pixels)) {
    return wf_escape(wf_last_error_array());
  }
  return wf_escape(wf_expand_dims(pixels.whole, WF_AXES(0)));
}

wf_status wf_classify(const wf_image_model *model, wf_array image, wf_class *best, size_t count) {
  if (check_classifier(model, "classify")) return wf_last_status();
  if (!best || !count) return wf_fail(WF_VALUE_ERROR, "[classify] there must be room for a class");
  WF_SCOPE;
  wf_array logits = wf_image_model_logits(model, wf_image_model_pixels(model, image));
  logits = wf_astype(wf_flatten(logits), WF_FLOAT32);
  wf_array order = wf_astype(wf_argsort(wf_neg(logits)), WF_INT32);
  wf_array shares = model->is_multilabel ? wf_sigmoid(logits) : wf_softmax(logits);
  const int32_t *ids = WF_EVAL(order, shares) ? NULL : wf_data(order, WF_INT32);
  const float *probabilities = ids ? wf_data(shares, WF_FLOAT32) : NULL;
  if (!probabilities) return wf_last_status();
  for (size_t i = 0; i < count; i++) {
    best[i] = (int64_t)i < model->info.class_count
                  ? (wf_class){ids[i], model->info.labels[ids[i]], probabilities[ids[i]]}
                  : (wf_class){.id = -1};
  }
  return WF_OK;
}
