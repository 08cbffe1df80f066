// A model's weights as the modules that fine-tuning names, and what has been learnt for each.
//
// Names and layouts are mlx-lm's whatever file the model came from, so adapters suit every form of
// it. The functions that give arrays leave them to the current scope.
#pragma once

#include "lm/architecture.h"

// The tensors that a module may be given. The first two replace its own.
typedef enum wf_leaf {
  WF_LEAF_WEIGHT,
  WF_LEAF_BIAS,
  WF_LEAF_LORA_A,
  WF_LEAF_LORA_B,
  WF_LEAF_MAGNITUDE,
  WF_LEAF_COUNT
} wf_leaf;

enum { WF_MODULE_ARRAYS = 6 };

typedef struct wf_module {
  char name[WF_NAME_SIZE];  // such as "layers.3.mlp.up_proj", "embed_tokens" or "lm_head"
  const char *key;          // the end of that, within its layer
  wf_lm_part part;
  int64_t layer;  // -1 outside the layers

  // Where the decoder finds it, and what was there at first. Only a matrix has `linear`.
  wf_linear *linear, original;
  wf_array *weight, *bias;
  int64_t shape[3];  // of the weight
  size_t ndim;

  wf_array values[WF_LEAF_COUNT];   // retained; NULL where nothing has been learnt
  double scale;                     // of the low-rank product
  wf_array squared_norms;           // retained: of the weight's rows, for DoRA
  wf_array held[WF_MODULE_ARRAYS];  // retained: what the decoder has been given
} wf_module;

// Makes `lm->modules`, unless that has been done.
wf_status wf_lm_list_modules(wf_lm *lm);
void wf_lm_free_modules(wf_lm *lm);

// `name` without the prefixes that wrappers give it, such as "model.".
const char *wf_bare_name(const char *name);

// The module and the leaf that mlx-lm or PEFT mean by a tensor's name; NULL if there is none.
wf_module *wf_lm_find_leaf(const wf_lm *lm, const char *name, wf_leaf *leaf);

// What mlx-lm calls the weight with a bare name, and a module's tensor.
const char *wf_mlx_name(const wf_lm *lm, const char *bare, char name[WF_NAME_SIZE]);
const char *wf_leaf_name(const wf_lm *lm, const wf_module *module, wf_leaf leaf,
                         char name[WF_NAME_SIZE]);

// Whether mlx-lm stores a module's lora_a as (inputs, rank) and its lora_b as (rank, outputs).
static inline bool wf_is_plain_linear(const wf_module *module) {
  return module->ndim == 2 && module->part != WF_PART_EMBEDDING;
}

bool wf_module_is_tuned(const wf_module *module);

// The shape that a leaf must have, which lives in `room`.
wf_ints wf_leaf_shape(const wf_module *module, wf_leaf leaf, int64_t rank, int64_t room[3]);

// The rank of its low-rank product, or 0.
int64_t wf_module_rank(const wf_module *module);

// The float32 value of a weight, a bias or a magnitude with which the model is unchanged.
wf_array wf_leaf_start(const wf_lm *lm, wf_module *module, wf_leaf leaf);

// A weight or a bias as the model's own folder stores it; `like` is the one that is there.
wf_array wf_leaf_as_stored(const wf_lm *lm, const wf_module *module, wf_array value, wf_array like);

// Makes a module hold `value`, which may be NULL.
void wf_module_set(wf_module *module, wf_leaf leaf, wf_array value);

// Makes the decoder use `values` for as long as the current scope lasts, with this dropout.
void wf_module_lend(wf_lm *lm, wf_module *module, const wf_array values[WF_LEAF_COUNT],
                    double dropout, wf_array key);

// Makes it use the module's own values from now on, or with none, the original weights.
wf_status wf_module_apply(wf_lm *lm, wf_module *module);

// One dense float32 matrix that does what a tuned one does together with its adapter.
wf_array wf_module_fused(const wf_lm *lm, wf_module *module);

// Continues a checksum over all that has been learnt. With nothing, it stays as it is.
wf_status wf_lm_adapter_checksum(const wf_lm *lm, uint32_t *sum);
