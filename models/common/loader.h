// A model's weights by name, dense or quantised, each checked against the shape that it must have.
//
// A loader owns the arrays that it gives out, so a model keeps it. Once its problem is set, it
// gives NULL for them; wf_loader_finish reports that. A "module" is a name without its ".weight".
#pragma once

#include "base/vector.h"
#include "common/config.h"
#include "common/layers.h"

// Room for the name of any weight.
enum { WF_NAME_SIZE = 192 };

// A caller may leave a model's dtype unset, or choose a float.
wf_status wf_check_model_dtype(wf_dtype dtype);

// A weight as it is stored, and the array that was made of it for the model to use.
typedef struct wf_loaded {
  char name[WF_NAME_SIZE];  // a module's, if `is_matrix`
  bool is_matrix;
  wf_matrix stored;
  wf_array made;
} wf_loaded;

// Starts as {0}, with the first four members set.
typedef struct wf_loader {
  wf_dict *file;                // which it frees; with NULL, weights are made up
  const wf_json *quantization;  // MLX's entry of config.json, or NULL; needed only while loading
  wf_dtype dtype;               // of the activations, and so of all but matrices
  bool is_exact;                // dense matrices take `dtype` too, and no product rounds

  wf_problem problem;
  WF_VECTOR(wf_loaded) weights;
  bool *was_used;  // for each tensor of the file
  int64_t parameter_count, bytes;
} wf_loader;

void wf_loader_free(wf_loader *loader);

// Sets `quantization` from a model's settings.
void wf_loader_read_quantization(wf_loader *loader, const wf_config *config);

// Whether the file has a tensor called `name` followed by `suffix`.
bool wf_loader_has(const wf_loader *loader, const char *name, const char *suffix);

// The dtype in which a module's matrix is best multiplied; WF_NO_DTYPE if there is none.
wf_dtype wf_loader_dtype_of(const wf_loader *loader, const char *module);

// A linear layer or a table of embeddings whose weights have `shape`.
wf_linear wf_loader_linear(wf_loader *loader, const char *module, wf_ints shape, bool has_bias);

// A norm. Its weight is what is stored plus `offset`.
wf_norm wf_loader_norm(wf_loader *loader, const char *module, int64_t width, bool has_bias,
                       double eps, double offset);

// Any other tensor, in the loader's dtype.
wf_array wf_loader_array(wf_loader *loader, const char *name, const char *suffix, wf_ints shape);

// The steps that those are made of, for weights that need more work. The first two read, and the
// current scope owns what they give. The others record a weight under a name, and keep it.
wf_array wf_loader_read(wf_loader *loader, const char *name, const char *suffix, wf_ints shape);
wf_matrix wf_loader_read_matrix(wf_loader *loader, const char *module, wf_ints shape);
wf_array wf_loader_keep(wf_loader *loader, const char *name, const char *suffix, wf_array stored,
                        wf_array made);
wf_linear wf_loader_keep_matrix(wf_loader *loader, const char *module, wf_matrix stored);

// The bias of a layer that wf_loader_keep_matrix gave.
void wf_loader_add_bias(wf_loader *loader, const char *module, int64_t width, wf_linear *layer);

// Lets the file hold tensors whose names contain `text`, though the model does not use them.
void wf_loader_ignore(wf_loader *loader, const char *text);

// Reports the first problem, or else a tensor of the file that nothing has asked for.
wf_status wf_loader_finish(wf_loader *loader);

// Checks that the default device has room for the weights, and computes what was made of them,
// which costs nothing for those that are used as they lie.
wf_status wf_loader_make_ready(wf_loader *loader);

// A number that tells one file's weights from another's, from the first bytes of each tensor. Saved
// files hold it, so it must never change.
wf_status wf_loader_fingerprint(const wf_loader *loader, uint32_t *sum);
