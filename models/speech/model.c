// Loading a speech model, asking about it, and running it once.
#include "speech/model.h"

#include <stdlib.h>
#include <string.h>

#include "base/result.h"
#include "base/util.h"
#include "common/failure.h"
#include "common/folder.h"
#include "media/audio.h"

wf_time_conv wf_time_conv_load(wf_loader *loader, const char *module, wf_ints shape,
                               bool has_bias) {
  wf_array stored = wf_loader_read(loader, module, ".weight", shape);
  wf_array weight = wf_contiguous(wf_astype(wf_swapaxes(stored, 1, 2), loader->dtype));
  wf_time_conv conv = {.weight = wf_loader_keep(loader, module, ".weight", stored, weight)};
  if (has_bias) conv.bias = wf_loader_array(loader, module, ".bias", WF_SHAPE(shape.items[0]));
  return conv;
}

wf_array wf_time_conv_apply(const wf_time_conv *conv, wf_array x, const wf_conv_options *options) {
  x = (wf_conv1d)(x, conv->weight, options);
  return conv->bias ? wf_add(x, conv->bias) : x;
}

static wf_status find_architecture(wf_speech *speech, const wf_config *config) {
  static const wf_speech_architecture *const known[] = {&wf_whisper_architecture,
                                                        &wf_wav2vec2_architecture};
  const char *name = wf_config_text(config, "model_type", "");
  for (size_t i = 0; i < WF_COUNT_OF(known); i++) {
    if (strcmp(name, known[i]->name) == 0) speech->architecture = known[i];
  }
  if (speech->architecture) return WF_OK;
  return wf_fail(WF_UNSUPPORTED_ERROR,
                 "its model_type is '%.80s', and the speech models are whisper and wav2vec2", name);
}

static wf_status read_settings(wf_speech *speech, const char *folder, const char *name,
                               wf_config *config) {
  wf_json *object = WF_ARENA_NEW(&speech->arena, wf_json, 1);
  *config = (wf_config){object, NULL, &speech->loader.problem};
  return object ? wf_folder_read_json(folder, name, &speech->arena, object) : wf_no_memory();
}

// transformers 5 saves the preprocessor's settings as a part of the processor's.
static wf_status read_files(wf_speech *speech, wf_speech_files *files) {
  if (!wf_is_folder(files->folder) || !wf_folder_has(files->folder, "config.json")) {
    return wf_fail(WF_IO_ERROR, "it is no folder with a config.json");
  }
  wf_config processor;
  if (read_settings(speech, files->folder, "config.json", &files->config) ||
      read_settings(speech, files->folder, "preprocessor_config.json", &files->preprocessor) ||
      read_settings(speech, files->folder, "processor_config.json", &processor)) {
    return wf_last_status();
  }
  const wf_json *nested = wf_config_section(&processor, "feature_extractor").object;
  if (nested) files->preprocessor.object = nested;
  wf_loader_read_quantization(&speech->loader, &files->config);
  speech->info.sample_rate = wf_config_size(&files->preprocessor, "sampling_rate", 16000);
  if (speech->info.sample_rate < WF_LEAST_SAMPLE_RATE || speech->info.sample_rate > 192000) {
    wf_config_reject(&files->preprocessor, "sampling_rate", "from 1000 to 192000");
  }
  return wf_problem_raise(&speech->loader.problem);
}

static wf_status load(wf_speech *speech, const char *folder, const wf_speech_load_options *given) {
  WF_SCOPE;
  wf_loader *loader = &speech->loader;
  wf_speech_files files = {.folder = folder};
  if (wf_check_model_dtype(given->dtype)) return wf_last_status();
  if (read_files(speech, &files) || find_architecture(speech, &files.config) ||
      (!given->random_weights && !(loader->file = wf_load_safetensors(folder)))) {
    return wf_last_status();
  }
  const wf_speech_architecture *architecture = speech->architecture;
  loader->is_exact = given->dtype != WF_NO_DTYPE;
  loader->dtype =
      given->dtype ?: wf_loader_dtype_of(loader, architecture->first_module) ?: WF_FLOAT32;
  if (!(speech->network = calloc(1, architecture->network_size))) return wf_no_memory();
  if (architecture->load(speech, &files) || wf_loader_finish(loader)) return wf_last_status();
  speech->info.architecture = architecture->name;
  speech->info.dtype = loader->dtype;
  speech->info.parameter_count = loader->parameter_count;
  speech->info.weight_bytes = loader->bytes;
  return WF_OK;
}

wf_speech *(wf_speech_load)(const char *model, const wf_speech_load_options *options) {
  wf_speech_load_options given;
  wf_copy_options(&given, sizeof given, options);
  char *folder = wf_find_model(model, given.hub, given.random_weights);
  if (!folder) return NULL;
  wf_speech *speech = calloc(1, sizeof *speech);
  if (speech ? load(speech, folder, &given) || wf_loader_make_ready(&speech->loader)
             : wf_no_memory()) {
    wf_speech_free(speech);
    speech = NULL;
    wf_fail(wf_last_status(), "[speech_load] %s: %s", model, wf_last_error());
  }
  free(folder);
  return speech;
}

void wf_speech_free(wf_speech *speech) {
  if (!speech) return;
  if (speech->network) speech->architecture->free_network(speech->network);
  free(speech->network);
  wf_loader_free(&speech->loader);
  wf_arena_free(&speech->arena);
  free(speech);
}

wf_status wf_speech_get_info(const wf_speech *speech, wf_speech_info *info) {
  if (!speech) return wf_missing("speech_get_info", "model");
  wf_copy_result(info, &speech->info, sizeof speech->info);
  return WF_OK;
}

wf_array(wf_speech_forward)(const wf_speech *speech, wf_array audio,
                            const wf_speech_forward_options *options) {
  wf_speech_forward_options given;
  wf_copy_options(&given, sizeof given, options);
  if (!speech) wf_missing("speech_forward", "model");
  if (!speech || wf_check_signal("speech_forward", audio)) return wf_last_error_array();
  if (wf_ndim(audio) != 1) {
    return wf_error_array(WF_VALUE_ERROR, "[speech_forward] audio must be (samples), not %s",
                          WF_INTS_TEXT(wf_shape(audio)));
  }
  WF_SCOPE;
  return wf_escape(
      speech->architecture->forward(speech, wf_astype(audio, WF_FLOAT32), given.tokens));
}
