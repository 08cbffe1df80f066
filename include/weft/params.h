// A model's parameters: named arrays that its layers create the first time they run.
//
// A model is a plain function that takes a wf_params. Many threads may run it at once when every
// parameter exists and none is being changed or differentiated.
// Given NULL for a wf_params, a function fails.
#ifndef WEFT_PARAMS_H
#define WEFT_PARAMS_H

#include <weft/dict.h>
#include <weft/dtype.h>

typedef struct wf_params wf_params;

typedef struct wf_params_options {
  size_t size;
  uint64_t seed;   // a first value depends on this and its parameter's name, and on nothing else
  wf_dtype dtype;  // of new parameters (default float32); if set, loaded floats convert to it too
} wf_params_options;

// An empty set of parameters, or NULL. Free it with wf_params_free, which takes NULL too.
WF_API wf_params *wf_params_new(const wf_params_options *options);
WF_API void wf_params_free(wf_params *params);

// How many parameters there are, and their names in the order they were added; NULL past the end.
WF_API size_t wf_params_count(const wf_params *params);
WF_API const char *wf_params_name(const wf_params *params, size_t position);

// Whether there is a parameter called `name`.
WF_API bool wf_params_has(const wf_params *params, const char *name);

// A parameter's present value, or an error array. Training leaves the returned array as it is, so
// while it is held, the next step cannot reuse its memory.
WF_API wf_array wf_params_get(const wf_params *params, const char *name);

// Adds a parameter, or replaces one. A replacement must have the old shape, and takes the old
// dtype. It is an error to replace a parameter from inside a loss.
WF_API wf_status wf_params_set(wf_params *params, const char *name, wf_array value);

// Keeps the parameters that match `pattern` out of gradients and updates, or lets them back in.
// It also holds for those that are created later, and the latest call that matches a name wins.
// A pattern matches a whole name, or a layer that it is in: "encoder" matches "encoder.0.weight".
// `*` stands for any text and `|` separates alternatives, as in "*.bias|head".
WF_API wf_status wf_params_freeze(wf_params *params, const char *pattern);
WF_API wf_status wf_params_unfreeze(wf_params *params, const char *pattern);

// Whether there is a parameter `name` that gets a gradient: a float, neither frozen nor state.
WF_API bool wf_params_is_trainable(const wf_params *params, const char *name);

// Whether layers such as dropout and batch norm behave as in training.
typedef enum wf_params_mode {
  WF_MODE_AUTO = 0,  // only inside wf_train_step and wf_params_value_and_grad
  WF_MODE_TRAIN,
  WF_MODE_EVAL
} wf_params_mode;

// Sets the mode of the layers that run from now on, which may be a part of a loss.
WF_API wf_status wf_params_set_mode(wf_params *params, wf_params_mode mode);
WF_API bool wf_params_is_training(const wf_params *params);

// Gives a parameter's first value, of `shape`, drawing any random numbers from `key`.
typedef wf_array (*wf_initializer)(wf_ints shape, wf_array key, void *context);

typedef struct wf_param_options {
  size_t size;
  wf_initializer initializer;  // default: zeros
  void *context;               // for the initializer
  bool is_state;  // such as a running mean: it gets no gradient, and is created in float32 at least
} wf_param_options;

// For writing layers: the parameter called "layer.name" (just "name" if `layer` is NULL or empty),
// which is created if it is absent. If it has another shape, the error names it.
WF_API wf_array wf_param(wf_params *params, const char *layer, const char *name, wf_ints shape,
                         const wf_param_options *options);

// For writing layers: gives such state its next value, which has its shape. That takes effect with
// the step whose loss is running, or not at all; outside a loss this does nothing.
WF_API wf_status wf_param_advance(wf_params *params, const char *layer, const char *name,
                                  wf_array next);

// Writes the parameters as a safetensors file, in the way of wf_save_safetensors.
WF_API wf_status wf_params_save(const wf_params *params, const char *path);

typedef struct wf_params_load_options {
  size_t size;
  bool partial;  // the file may lack parameters: they keep their values, or are created as usual
} wf_params_load_options;

// Sets, as wf_params_set does, every array that wf_load_safetensors finds at `path`; on failure,
// none. The file must hold the whole model: a parameter that it lacks is an error, now if it
// exists, or else when a layer asks for it.
WF_API wf_status wf_params_load(wf_params *params, const char *path,
                                const wf_params_load_options *options);

// A model's loss on a batch: a single float. It runs in a scope of its own.
typedef wf_array (*wf_loss_function)(wf_params *params, const wf_array *batch, void *context);

// Returns loss(params, batch, context), and makes `gradients` hold its gradient for each trainable
// parameter, under the parameter's name. Nothing is evaluated. If the loss creates parameters, it
// is called a second time and its first result is dropped. On failure, `gradients` is empty and
// the parameters that this call created are gone.
WF_API wf_array wf_params_value_and_grad(wf_loss_function loss, wf_params *params,
                                         const wf_array *batch, size_t batch_count, void *context,
                                         wf_dict *gradients);

#ifdef WF_SUGAR
#define wf_params_new(...) WF_CALL_0(wf_params_new, wf_params_options, __VA_ARGS__)
#define wf_param(...) WF_CALL_4(wf_param, wf_param_options, __VA_ARGS__, )
#define wf_params_load(...) WF_CALL_2(wf_params_load, wf_params_load_options, __VA_ARGS__, )
#endif

#endif
