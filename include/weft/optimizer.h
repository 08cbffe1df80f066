// Optimizers, with PyTorch's arithmetic, and the training step.
//
// An optimizer's state, its count of steps included, is arrays that change together with the
// parameters or not at all. It is float32, or float64 for float64 parameters. Settings reach the
// kernels as run-time values, so a new learning rate compiles nothing. One thread at a time may
// use an optimizer. Given NULL for one, a function fails.
#ifndef WEFT_OPTIMIZER_H
#define WEFT_OPTIMIZER_H

#include <weft/params.h>

typedef struct wf_optimizer wf_optimizer;

typedef struct wf_sgd_options {
  size_t size;
  double momentum;
  double weight_decay;  // adds this multiple of the parameter to its gradient
  bool nesterov;        // needs momentum
} wf_sgd_options;

// Gradient descent: v = momentum * v + g, then p -= learning_rate * v. NULL on failure.
WF_API wf_optimizer *wf_sgd(double learning_rate, const wf_sgd_options *options);

typedef struct wf_adam_options {
  size_t size;
  wf_optional_float beta1;  // default 0.9
  wf_optional_float beta2;  // default 0.999
  double epsilon;           // default 1e-8
  double weight_decay;      // adds this multiple of the parameter to its gradient
} wf_adam_options;

// Adam, with bias correction. NULL on failure.
WF_API wf_optimizer *wf_adam(double learning_rate, const wf_adam_options *options);

typedef struct wf_adamw_options {
  size_t size;
  wf_optional_float beta1;         // default 0.9
  wf_optional_float beta2;         // default 0.999
  double epsilon;                  // default 1e-8
  wf_optional_float weight_decay;  // default 0.01
} wf_adamw_options;

// Adam whose weight decay bypasses the moments: each update first multiplies the parameter by
// 1 - learning_rate * weight_decay. NULL on failure.
WF_API wf_optimizer *wf_adamw(double learning_rate, const wf_adamw_options *options);

// NULL is allowed.
WF_API void wf_optimizer_free(wf_optimizer *optimizer);

// The learning rate of later updates, which is finite and not negative.
WF_API double wf_optimizer_learning_rate(const wf_optimizer *optimizer);
WF_API wf_status wf_optimizer_set_learning_rate(wf_optimizer *optimizer, double learning_rate);

// How many updates have taken effect, as an int64 scalar.
WF_API wf_array wf_optimizer_steps(const wf_optimizer *optimizer);

// One step of training: the gradient of loss(params, batch, context), the optimizer's update, and
// one eval of it all that reuses the memory of the parameters and the state. Returns the loss from
// before the update. `loss` is called twice in a step in which it creates parameters.
//
// A step that fails changes no parameter and no state, and the next one may go ahead. On the CPU
// the step is done when this returns, and the result shows any failure. On a GPU this starts the
// step and waits for the one before. A failure found while running, such as a bad label, then
// shows when that step's loss is read or, if nobody has read it, as the result of the next call,
// whose own step still takes effect.
WF_API wf_array wf_train_step(wf_loss_function loss, wf_params *params, wf_optimizer *optimizer,
                              const wf_array *batch, size_t batch_count, void *context);

// For a step of your own: wf_params_value_and_grad, then these two.

// Updates, lazily, each parameter that has an entry in `gradients`, and the optimizer's state. On
// failure nothing changes.
WF_API wf_status wf_optimizer_update(wf_optimizer *optimizer, wf_params *params,
                                     const wf_dict *gradients);

// Starts one eval of the parameters, the optimizer's state and `count` other arrays, as
// wf_async_eval does. If it cannot start, the latest update is undone.
// Memory is reused only if the gradients and the scope that built the update are gone by now.
WF_API wf_status wf_optimizer_commit(wf_optimizer *optimizer, wf_params *params,
                                     const wf_array *others, size_t count);

#ifdef WF_SUGAR
#define wf_sgd(...) WF_CALL_1(wf_sgd, wf_sgd_options, __VA_ARGS__, )
#define wf_adam(...) WF_CALL_1(wf_adam, wf_adam_options, __VA_ARGS__, )
#define wf_adamw(...) WF_CALL_1(wf_adamw, wf_adamw_options, __VA_ARGS__, )
#endif

#endif
