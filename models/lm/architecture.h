// How a model's settings and weights are found: the table of architectures, and what reads it.
#pragma once

#include "common/json_edit.h"
#include "lm/model.h"

// The weights of the decoder. Those from WF_PART_BEFORE_MIXER on belong to a layer.
typedef enum wf_lm_part {
  WF_PART_EMBEDDING,
  WF_PART_POSITIONS,
  WF_PART_FINAL_NORM,
  WF_PART_HEAD,
  WF_PART_LAYERS,  // what comes before a layer's number
  WF_PART_BEFORE_MIXER,
  WF_PART_AFTER_MIXER,
  WF_PART_BEFORE_FEED,
  WF_PART_AFTER_FEED,
  WF_PART_QUERY,
  WF_PART_KEY,
  WF_PART_VALUE,
  WF_PART_FUSED,
  WF_PART_OUTPUT,
  WF_PART_QUERY_NORM,
  WF_PART_KEY_NORM,
  WF_PART_GATE,
  WF_PART_UP,
  WF_PART_DOWN,
  WF_PART_ROUTER,
  WF_PART_EXPERT_GATES,
  WF_PART_EXPERT_UPS,
  WF_PART_EXPERT_DOWNS,
  WF_PART_CONV_INPUT,
  WF_PART_CONV,
  WF_PART_CONV_OUTPUT,
  WF_PART_DELTA_INPUT,
  WF_PART_DELTA_GATE,
  WF_PART_DELTA_STRENGTH,
  WF_PART_DELTA_STEP,
  WF_PART_DELTA_STEP_BIAS,
  WF_PART_DELTA_DECAY,
  WF_PART_DELTA_CONV,
  WF_PART_DELTA_NORM,
  WF_PART_DELTA_OUTPUT,
  WF_PART_COUNT
} wf_lm_part;

typedef struct wf_part_name {
  const char *folder, *gguf;
} wf_part_name;

typedef struct wf_architecture {
  const char *name;       // config.json's model_type
  const char *text_name;  // the same for its text model alone, if it has others
  const char *gguf_name;  // general.architecture
  const char *defaults;   // JSON: what transformers assumes where it differs from Llama
  wf_lm_traits traits;

  // Reads the settings that are its own, after the common ones; may be NULL.
  void (*configure)(const wf_config *config, wf_lm *lm);
  wf_part_name names[WF_PART_COUNT];  // where they differ from the usual ones
} wf_architecture;

// The architecture with a model_type or a GGUF name; NULL, with an error that lists them, if none.
const wf_architecture *wf_find_architecture(const char *name, bool is_gguf);

const char *wf_name_of_part(const wf_architecture *architecture, wf_lm_part part, bool is_gguf);

// Fills in all that `lm->config` says: the architecture, its sizes, and each layer's kind.
wf_status wf_lm_configure(wf_lm *lm);

// Adds the end tokens and the way of sampling that generation_config.json, or the like, gives.
wf_status wf_lm_read_generation(wf_lm *lm, const wf_json *object);
void wf_lm_add_end_token(wf_lm *lm, int64_t id);

// Makes `lm->config` what config.json would be for the GGUF file of lm's loader.
wf_status wf_lm_translate_gguf(wf_lm *lm);

// `lm->config` for a copy of the model with that `quantization` object, and `dtype` if it is set.
wf_json wf_lm_converted_config(const wf_json_editor *editor, const wf_lm *lm, wf_dtype dtype,
                               const wf_json *quantization);

// Takes every weight from lm's loader, whose dtype it chooses unless that is set.
wf_status wf_lm_take_weights(wf_lm *lm);
