// Reading a model's image processor from its folder, and running it.
#include "media/image_processor.h"

#include <stdlib.h>
#include <string.h>
#include <weft/weft.h>

#include "base/result.h"
#include "base/util.h"
#include "common/failure.h"
#include "common/folder.h"

// A number stands for a square, or else for the shortest edge.
static wf_image_sizes read_sizes(const wf_config *config, const char *key, bool is_square) {
  const wf_json *value = wf_config_find(config, key);
  if (!value || value->kind != WF_JSON_OBJECT) {
    int64_t side = wf_config_size(config, key, 0);
    return is_square ? (wf_image_sizes){.height = side, .width = side}
                     : (wf_image_sizes){.shortest_edge = side};
  }
  const wf_config own = {value, NULL, config->problem};
  wf_image_sizes sizes = {0};
  if (wf_config_find(&own, "height|width")) {
    sizes.height = wf_config_size(&own, "height", 0);
    sizes.width = wf_config_size(&own, "width", 0);
  }
  if (wf_config_find(&own, "max_height|max_width")) {
    sizes.max_height = wf_config_size(&own, "max_height", 0);
    sizes.max_width = wf_config_size(&own, "max_width", 0);
  }
  sizes.shortest_edge = wf_config_int(&own, "shortest_edge", 0);
  sizes.longest_edge = wf_config_int(&own, "longest_edge", 0);
  return sizes;
}

static wf_image_sizes read_rectangle(const wf_config *config, const char *key) {
  wf_image_sizes sizes = read_sizes(config, key, true);
  if (!sizes.height) wf_config_reject(config, key, "a height and a width");
  return sizes;
}

// One number for all of red, green and blue, or a list of three.
static void read_colours(const wf_config *config, const char *key, float colours[3]) {
  const wf_json *value = wf_config_find(config, key);
  bool is_list = value && value->kind == WF_JSON_ARRAY;
  if (!value || (is_list && (!wf_config_list(config, key, WF_JSON_FLOAT) || value->count != 3))) {
    wf_config_reject(config, key, "a number, or a list of three");
    return;
  }
  for (int i = 0; i < 3; i++) {
    colours[i] =
        (float)(is_list ? wf_config_as_number(&value->items[i]) : wf_config_number(config, key, 0));
  }
}

static void read_common(const wf_config *config, wf_image_processor *processor) {
  static const wf_image_filter by_pillow_number[] = {WF_FILTER_NEAREST,  WF_FILTER_LANCZOS,
                                                     WF_FILTER_BILINEAR, WF_FILTER_BICUBIC,
                                                     WF_FILTER_BOX,      WF_FILTER_HAMMING};
  size_t filter = (size_t)wf_config_int(config, "resample", 2);
  if (filter >= WF_COUNT_OF(by_pillow_number)) wf_config_reject(config, "resample", "from 0 to 5");
  processor->resampling.size = sizeof processor->resampling;
  processor->resampling.filter = by_pillow_number[filter % WF_COUNT_OF(by_pillow_number)];
  processor->over_white = wf_config_flag(config, "do_convert_rgb", false);
  processor->resizes = wf_config_flag(config, "do_resize", true);
  processor->size = read_sizes(config, "size", wf_config_flag(config, "default_to_square", true));
  processor->splits = wf_config_flag(config, "do_image_splitting", true);

  bool rescales = wf_config_flag(config, "do_rescale", true);
  processor->scale = rescales ? (float)wf_config_number(config, "rescale_factor", 1.0 / 255) : 1;
  for (int i = 0; i < 3; i++) processor->deviation[i] = 1;
  if (!wf_config_flag(config, "do_normalize", true)) return;
  read_colours(config, "image_mean", processor->mean);
  read_colours(config, "image_std", processor->deviation);
  for (int i = 0; i < 3; i++) {
    if (!(processor->deviation[i] > 0)) wf_config_reject(config, "image_std", "above 0");
  }
}

static void read_plain(const wf_config *config, wf_image_processor *processor) {
  processor->fit = wf_fit_plainly;
  if (!processor->size.height && !processor->size.shortest_edge && !processor->size.max_height) {
    wf_config_reject(config, "size", "a height and a width, their maxima, or a shortest edge");
  }
  if (wf_config_flag(config, "do_center_crop", false)) {
    processor->crop = read_rectangle(config, "crop_size");
  }
  if (wf_config_flag(config, "do_pad", false) && wf_config_find(config, "pad_size")) {
    processor->pad = read_rectangle(config, "pad_size");
  }
}

static void read_convnext(const wf_config *config, wf_image_processor *processor) {
  processor->fit = wf_fit_convnext;
  if (!processor->size.shortest_edge) wf_config_reject(config, "size", "a shortest edge");
  processor->crop_share = wf_config_positive(config, "crop_pct", 0.875);
  if (processor->crop_share < 0.01) wf_config_reject(config, "crop_pct", "at least 0.01");
  wf_config_forbid(config, "do_center_crop");
}

static void read_idefics3(const wf_config *config, wf_image_processor *processor) {
  processor->fit = wf_fit_idefics3;
  if (!processor->size.height && !processor->size.longest_edge) {
    wf_config_reject(config, "size", "a longest edge, or a height and a width");
  }
  wf_config tile = wf_config_section(config, "max_image_size");
  processor->tile_side = wf_config_size(&tile, "longest_edge", 0);
}

// transformers has this one only on torchvision. It takes no alpha, so Weft chooses white.
static void read_lfm2(const wf_config *config, wf_image_processor *processor) {
  enum { MAX_TILES = 1024, MAX_TOKEN_SIDE = 4096 };
  processor->fit = wf_fit_lfm2;
  processor->resampling.like_torchvision = processor->over_white = true;
  processor->tile_side = wf_config_size(config, "tile_size", 512);
  processor->patch_side = wf_config_size(config, "encoder_patch_size", 16);
  processor->token_side = processor->patch_side * wf_config_size(config, "downsample_factor", 2);
  processor->min_tokens = wf_config_size(config, "min_image_tokens", 64);
  processor->max_tokens = wf_config_size(config, "max_image_tokens", 256);
  processor->min_tiles = wf_config_size(config, "min_tiles", 2);
  processor->max_tiles = wf_config_size(config, "max_tiles", 10);
  processor->area_tolerance = wf_config_positive(config, "max_pixels_tolerance", 2);
  processor->has_thumbnail = wf_config_flag(config, "use_thumbnail", true);
  if (processor->token_side > MAX_TOKEN_SIDE) {
    wf_config_reject(config, "encoder_patch_size", "at most 4096 / downsample_factor");
  }
  if (processor->splits &&
      (processor->max_tiles < processor->min_tiles || processor->max_tiles > MAX_TILES)) {
    wf_config_reject(config, "max_tiles", "from min_tiles to 1024");
  }
}

#define JSON(...) #__VA_ARGS__

// clang-format off
#define OPENAI_DEFAULTS                                                                    \
  JSON({"size": 224, "default_to_square": false, "resample": 3, "do_convert_rgb": true,    \
        "do_center_crop": true, "crop_size": 224,                                          \
        "image_mean": [0.48145466, 0.4578275, 0.40821073],                                 \
        "image_std": [0.26862954, 0.26130258, 0.27577711]})
#define IDEFICS3_DEFAULTS                                                                  \
  JSON({"size": {"longest_edge": 1456}, "max_image_size": {"longest_edge": 364},           \
        "resample": 1, "do_convert_rgb": true, "image_mean": 0.5, "image_std": 0.5})

static const struct family {
  const char *name;        // what its classes' names start with
  const char *model_type;  // whose folders may leave that unsaid
  void (*read)(const wf_config *config, wf_image_processor *processor);
  const char *defaults;
} families[] = {
    {"ViT", "vit", read_plain, JSON({"size": 224, "image_mean": 0.5, "image_std": 0.5})},
    {"Siglip", "siglip", read_plain,
     JSON({"size": {"height": 224, "width": 224}, "default_to_square": false, "resample": 3,
           "do_convert_rgb": true, "image_mean": 0.5, "image_std": 0.5})},
    {"ConvNext", "resnet", read_convnext,
     JSON({"size": 384, "default_to_square": false, "resample": 3,
           "image_mean": 0.5, "image_std": 0.5})},
    {"DeiT", "deit", read_plain,
     JSON({"size": 256, "resample": 3, "do_center_crop": true, "crop_size": 224,
           "image_mean": 0.5, "image_std": 0.5})},
    {"CLIP", "clip", read_plain, OPENAI_DEFAULTS},
    {"Bit", "bit", read_plain, OPENAI_DEFAULTS},
    {"Idefics3", "idefics3", read_idefics3, IDEFICS3_DEFAULTS},
    {"SmolVLM", "smolvlm", read_idefics3, IDEFICS3_DEFAULTS},
    {"Lfm2Vl", "lfm2_vl", read_lfm2, JSON({"size": 512, "image_mean": 0.5, "image_std": 0.5})},
};
// clang-format on

// Such as ViTImageProcessor, ViTImageProcessorFast and the older ViTFeatureExtractor.
static bool is_class_of(const struct family *family, const char *name) {
  size_t length = strlen(family->name);
  if (strncmp(name, family->name, length) != 0) return false;
  return strncmp(name + length, "ImageProcessor", strlen("ImageProcessor")) == 0 ||
         strcmp(name + length, "FeatureExtractor") == 0;
}

static const struct family *find_family(const wf_config *own, const wf_config *model) {
  const char *name = wf_config_text(own, "image_processor_type|feature_extractor_type", NULL);
  const char *type = wf_config_text(model, "model_type", "");
  for (const struct family *row = families; row < families + WF_COUNT_OF(families); row++) {
    if (name ? is_class_of(row, name) : strcmp(type, row->model_type) == 0) return row;
  }
  if (!name) wf_config_reject(own, "image_processor_type", "a string");
  wf_problem_note(own->problem, WF_UNSUPPORTED_ERROR,
                  "the image processor '%.80s' is not supported", name ? name : "");
  return NULL;
}

// Newer folders keep the settings inside processor_config.json.
static wf_status read_folder(const char *path, wf_arena *arena, wf_image_processor *processor) {
  wf_json alone, outer, model, defaults;
  if (!wf_is_folder(path)) return wf_fail(WF_UNSUPPORTED_ERROR, "only a folder has image settings");
  if (wf_folder_read_json(path, "preprocessor_config.json", arena, &alone) ||
      wf_folder_read_json(path, "processor_config.json", arena, &outer) ||
      wf_folder_read_json(path, "config.json", arena, &model)) {
    return wf_last_status();
  }
  const wf_json *nested = wf_json_get(&outer, "image_processor");
  if (!nested && !wf_folder_has(path, "preprocessor_config.json")) {
    return wf_fail(WF_IO_ERROR, "the folder has no preprocessor_config.json");
  }
  wf_problem problem = {0};
  wf_config config = {nested ? nested : &alone, NULL, &problem};
  const struct family *family = find_family(&config, &(wf_config){&model, NULL, &problem});
  if (!family) return wf_problem_raise(&problem);
  if (wf_json_parse(family->defaults, strlen(family->defaults), arena, &defaults)) {
    return wf_last_status();
  }
  const wf_config assumed = {&defaults, NULL, &problem};
  config.behind = &assumed;
  read_common(&config, processor);
  family->read(&config, processor);
  return wf_problem_raise(&problem);
}

wf_image_processor *wf_image_processor_read(const char *path, bool no_splitting) {
  wf_arena arena = {0};
  wf_image_processor *processor = calloc(1, sizeof *processor);
  wf_status status = processor ? read_folder(path, &arena, processor) : wf_no_memory();
  wf_arena_free(&arena);
  if (processor && !status) {
    processor->splits &= !no_splitting;
    return processor;
  }
  free(processor);
  return NULL;
}

wf_image_processor *(wf_image_processor_load)(const char *model,
                                              const wf_image_processor_load_options *options) {
  wf_image_processor_load_options given;
  wf_copy_options(&given, sizeof given, options);
  char *path = wf_find_model(model, given.hub, true);
  if (!path) return NULL;
  wf_image_processor *processor = wf_image_processor_read(path, given.no_splitting);
  free(path);
  if (!processor) {
    wf_fail(wf_last_status(), "[image_processor_load] %s: %s", model, wf_last_error());
  }
  return processor;
}

void wf_image_processor_free(wf_image_processor *processor) { free(processor); }

static wf_array normalized(const wf_image_processor *processor, wf_array bytes) {
  wf_array mean = wf_from_data(processor->mean, 3, WF_FLOAT32, WF_SHAPE(3));
  wf_array deviation = wf_from_data(processor->deviation, 3, WF_FLOAT32, WF_SHAPE(3));
  return wf_div(wf_sub(wf_mul(wf_astype(bytes, WF_FLOAT32), processor->scale), mean), deviation);
}

// With zeros, below and to the right.
static wf_array padded(const wf_image_sizes *to, wf_array x) {
  if (!to->height || wf_failed(x)) return x;
  int64_t rows = to->height - wf_dim(x, 0), columns = to->width - wf_dim(x, 1);
  if (rows >= 0 && columns >= 0) return wf_pad(x, .after = WF_INTS(rows, columns, 0));
  return wf_error_array(WF_VALUE_ERROR, "[image_process] an image of shape %s exceeds pad_size",
                        WF_INTS_TEXT(wf_shape(x)));
}

wf_status wf_image_process(const wf_image_processor *processor, wf_array image, wf_pixels *pixels) {
  if (!processor) return wf_missing("image_process", "processor");
  if (!pixels) return wf_fail(WF_VALUE_ERROR, "[image_process] `pixels` is NULL");
  WF_SCOPE;
  image = wf_image_convert(image, 3, .over_white = processor->over_white);
  if (wf_check(image)) return wf_last_status();
  wf_pixels made = {.size = sizeof made};
  processor->fit(processor, image, &made);
  if (made.whole) {
    made.whole = wf_escape(padded(&processor->pad, normalized(processor, made.whole)));
  }
  if (made.tiles) made.tiles = wf_escape(normalized(processor, made.tiles));
  if ((made.whole && wf_check(made.whole)) || (made.tiles && wf_check(made.tiles))) {
    return wf_last_status();
  }
  wf_copy_result(pixels, &made, sizeof made);
  return WF_OK;
}
