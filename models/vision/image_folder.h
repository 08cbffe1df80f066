// What the loading of every model of images begins and ends with.
#pragma once

#include <weft/models/image.h>

#include "common/loader.h"

// Starts as {0}, and must then stay where it is.
typedef struct wf_image_folder {
  char *path;
  wf_arena arena;
  wf_json json;      // config.json, in the arena
  wf_config config;  // the same, with the loader's problem
  const char *type;  // its model_type
  wf_loader loader;
  wf_image_processor *processor;
} wf_image_folder;

// Finds the folder and reads its config.json. No weights are downloaded yet.
wf_status wf_image_folder_open(wf_image_folder *folder, const char *model,
                               const wf_hub_options *hub);

typedef struct wf_image_folder_choices {
  wf_dtype dtype;
  bool random_weights, no_splitting;
  const wf_hub_options *hub;
} wf_image_folder_choices;

// Reads the image processor, and gives the loader its file.
wf_status wf_image_folder_fetch(wf_image_folder *folder, const char *model,
                                wf_image_folder_choices choices);

#define WF_PREFIXES(...) ((const char *const[]){__VA_ARGS__, NULL})

// The first of `prefixes`, which end in NULL, under which the file has `module`; failing that, the
// first. Unless a dtype was chosen, the loader takes that module's.
const char *wf_image_folder_find(wf_image_folder *folder, const char *const *prefixes,
                                 const char *module);

// Reports any problem, and computes the weights.
wf_status wf_image_folder_finish(wf_image_folder *folder);
void wf_image_folder_free(wf_image_folder *folder);
