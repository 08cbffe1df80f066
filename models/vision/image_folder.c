// Opening the folder of a model of images.
#include "vision/image_folder.h"

#include <stdlib.h>

#include "common/encoder.h"
#include "common/folder.h"
#include "media/image_processor.h"

static wf_status resolve(wf_image_folder *folder, const char *model, const wf_hub_options *given,
                         bool no_weights) {
  free(folder->path);
  folder->path = wf_find_model(model, given, no_weights);
  return folder->path ? WF_OK : wf_last_status();
}

wf_status wf_image_folder_open(wf_image_folder *folder, const char *model,
                               const wf_hub_options *hub) {
  if (resolve(folder, model, hub, true)) return wf_last_status();
  const char *path = folder->path;
  if (!wf_is_folder(path)) {
    return wf_fail(WF_UNSUPPORTED_ERROR, "it is a file, and a model of images is a folder");
  }
  if (!wf_folder_has(path, "config.json")) {
    return wf_fail(WF_IO_ERROR, "the folder has no config.json");
  }
  if (wf_folder_read_json(path, "config.json", &folder->arena, &folder->json)) {
    return wf_last_status();
  }
  folder->config = (wf_config){&folder->json, NULL, &folder->loader.problem};
  folder->type = wf_config_text(&folder->config, "model_type", NULL);
  if (!folder->type && wf_config_find(&folder->config, "pretrained_cfg")) {
    return wf_fail(WF_UNSUPPORTED_ERROR,
                   "timm's format is not supported; choose a model such as microsoft/resnet-50");
  }
  if (!folder->type) wf_config_reject(&folder->config, "model_type", "a string");
  return wf_problem_raise(&folder->loader.problem);
}

wf_status wf_image_folder_fetch(wf_image_folder *folder, const char *model,
                                wf_image_folder_choices choices) {
  if (wf_check_model_dtype(choices.dtype)) return wf_last_status();
  if (resolve(folder, model, choices.hub, choices.random_weights)) return wf_last_status();
  folder->processor = wf_image_processor_read(folder->path, choices.no_splitting);
  if (!folder->processor) return wf_last_status();
  wf_loader *loader = &folder->loader;
  loader->dtype = choices.dtype;
  loader->is_exact = choices.dtype != WF_NO_DTYPE;
  wf_loader_read_quantization(loader, &folder->config);
  if (choices.random_weights) return WF_OK;
  loader->file = wf_load_safetensors(folder->path);
  return loader->file ? WF_OK : wf_last_status();
}

const char *wf_image_folder_find(wf_image_folder *folder, const char *const *prefixes,
                                 const char *module) {
  wf_loader *loader = &folder->loader;
  char name[WF_NAME_SIZE];
  const char *const *found = prefixes;
  while (*found && !wf_loader_has(loader, wf_module_name(name, *found, module), ".weight")) found++;
  if (!loader->dtype) loader->dtype = wf_loader_dtype_of(loader, name);
  if (!loader->dtype) {
    wf_dtype named = wf_dtype_from_name(wf_config_text(&folder->config, "dtype|torch_dtype", ""));
    loader->dtype = wf_dtype_is_float(named) ? named : WF_FLOAT32;
  }
  return *found ? *found : *prefixes;
}

wf_status wf_image_folder_finish(wf_image_folder *folder) {
  wf_status status = wf_loader_finish(&folder->loader);
  return status ? status : wf_loader_make_ready(&folder->loader);
}

void wf_image_folder_free(wf_image_folder *folder) {
  wf_image_processor_free(folder->processor);
  wf_loader_free(&folder->loader);
  wf_arena_free(&folder->arena);
  free(folder->path);
}
