// Optimizers and the training step. schedule.h varies the learning rate.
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
  bool nesterov;        // needs momentum, and no dampening
  double dampening;     // the share of each gradient that is kept out of the momentum
} wf_sgd_options;

// Gradient descent: v = momentum * v + g, then p -= learning_rate * v. NULL on failure.
WF_API wf_optimizer *wf_sgd(double learning_rate, const wf_sgd_options *options);

typedef struct wf_adam_options {
  size_t size;
  wf_optional_float beta1;  // default 0.9
  wf_optional_float beta2;  // default 0.999
  double eps;               // default 1e-8
  double weight_decay;      // adds this multiple of the parameter to its gradient
  bool no_bias_correction;  // as in MLX by default
} wf_adam_options;

// Adam, with bias correction. NULL on failure.
WF_API wf_optimizer *wf_adam(double learning_rate, const wf_adam_options *options);

// Adam with u = max(beta2 * u, |g|) in place of the root of the second moment. NULL on failure.
WF_API wf_optimizer *wf_adamax(double learning_rate, const wf_adam_options *options);

typedef struct wf_adamw_options {
  size_t size;
  wf_optional_float beta1;         // default 0.9
  wf_optional_float beta2;         // default 0.999
  double eps;                      // default 1e-8
  wf_optional_float weight_decay;  // default 0.01
  bool no_bias_correction;
} wf_adamw_options;

// Adam whose weight decay bypasses the moments: each update first multiplies the parameter by
// 1 - learning_rate * weight_decay. NULL on failure.
WF_API wf_optimizer *wf_adamw(double learning_rate, const wf_adamw_options *options);

typedef struct wf_rmsprop_options {
  size_t size;
  wf_optional_float alpha;  // default 0.99
  double eps;               // default 1e-8
  double weight_decay;      // adds this multiple of the parameter to its gradient
  double momentum;
  bool centered;  // divides by the gradient's running deviation, not its root mean square
} wf_rmsprop_options;

// v = alpha * v + (1 - alpha) * g^2, then p -= learning_rate * g / (sqrt(v) + eps). NULL on
// failure.
WF_API wf_optimizer *wf_rmsprop(double learning_rate, const wf_rmsprop_options *options);

typedef struct wf_adagrad_options {
  size_t size;
  double eps;           // default 1e-8
  double weight_decay;  // adds this multiple of the parameter to its gradient
} wf_adagrad_options;

// The same with v += g^2. NULL on failure.
WF_API wf_optimizer *wf_adagrad(double learning_rate, const wf_adagrad_options *options);

typedef struct wf_adadelta_options {
  size_t size;
  wf_optional_float rho;  // default 0.9
  double eps;             // default 1e-6
  double weight_decay;    // adds this multiple of the parameter to its gradient
} wf_adadelta_options;

// Scales the gradient by the running size of the steps over its own. The usual learning rate is 1.
// NULL on failure.
WF_API wf_optimizer *wf_adadelta(double learning_rate, const wf_adadelta_options *options);

typedef struct wf_lion_options {
  size_t size;
  wf_optional_float beta1;  // default 0.9
  wf_optional_float beta2;  // default 0.99
  double weight_decay;      // as in wf_adamw
} wf_lion_options;

// p -= learning_rate * sign(beta1 * m + (1 - beta1) * g), where m is a mean by beta2. NULL on
// failure.
WF_API wf_optimizer *wf_lion(double learning_rate, const wf_lion_options *options);

typedef struct wf_adafactor_options {
  size_t size;
  double beta1;           // of a mean of the updates; by default none is kept
  double decay_rate;      // negative: beta2 is 1 - step^decay_rate; default -0.8
  double eps;             // added to the squared gradient; default 1e-30
  double clip_threshold;  // for an update's root mean square; default 1
  double weight_decay;    // as in wf_adamw
  bool scale_parameter;   // multiplies the rate by the parameter's root mean square,
  double least_scale;     // or by this if it is more; default 1e-3
  bool relative_step;     // multiplies the rate by min(0.01, 1 / sqrt(step)),
  bool warmup;            // with 1e-6 * step in place of 0.01
} wf_adafactor_options;

// Keeps a matrix's second moment as one row and one column. The paper's settings, which are MLX's
// defaults, are a rate of 1 with .scale_parameter and .relative_step. NULL on failure.
WF_API wf_optimizer *wf_adafactor(double learning_rate, const wf_adafactor_options *options);

typedef struct wf_muon_options {
  size_t size;
  wf_optional_float momentum;      // default 0.95
  wf_optional_float weight_decay;  // adds this multiple of the parameter; default 0.01
  bool no_nesterov;
  int iterations;  // of Newton-Schulz, up to 100; default 5
} wf_muon_options;

// Momentum whose matrices (the first axis by the rest) are made nearly orthogonal. It is meant for
// hidden layers: give embeddings and vectors to a group. NULL on failure.
WF_API wf_optimizer *wf_muon(double learning_rate, const wf_muon_options *options);

// NULL is allowed.
WF_API void wf_optimizer_free(wf_optimizer *optimizer);

// The learning rate of later updates, which is finite and not negative. A schedule multiplies it.
WF_API double wf_optimizer_learning_rate(const wf_optimizer *optimizer);
WF_API wf_status wf_optimizer_set_learning_rate(wf_optimizer *optimizer, double learning_rate);

// How many updates have taken effect, as an int64 scalar.
WF_API wf_array wf_optimizer_steps(const wf_optimizer *optimizer);

// A parameter is in a group if it meets all that is set here.
typedef struct wf_optimizer_group_options {
  size_t size;
  const char *pattern;       // for its name, as in wf_params_freeze
  wf_optional_int max_ndim;  // 1 picks biases and the weights of norms
} wf_optimizer_group_options;

// Before the first update: has the rule and settings of `group`, a new optimizer, apply to some
// parameters. The first group that fits takes each. `optimizer` frees `group`, at once if this
// fails; until then its learning rate may be set. It follows the schedule of `optimizer` unless it
// has its own. The settings below count only on `optimizer`, and apply to all groups.
WF_API wf_status wf_optimizer_add_group(wf_optimizer *optimizer, wf_optimizer *group,
                                        const wf_optimizer_group_options *options);

// Gradients pass through the next three in this order.

// Makes only each `count`th step update the parameters, with the mean gradient of those steps.
WF_API wf_status wf_optimizer_set_accumulation(wf_optimizer *optimizer, int64_t count);

// Replaces or removes gradients, lazily, once for each update.
typedef wf_status (*wf_gradient_transform)(wf_dict *gradients, void *context);

// NULL turns it off.
WF_API wf_status wf_optimizer_set_transform(wf_optimizer *optimizer,
                                            wf_gradient_transform transform, void *context);

typedef struct wf_clipping_options {
  size_t size;
  double value;  // limits the magnitude of each element
  double norm;   // then limits the norm of them all, as wf_clip_grad_norm does
} wf_clipping_options;

// A limit of 0 is none.
WF_API wf_status wf_optimizer_set_clipping(wf_optimizer *optimizer,
                                           const wf_clipping_options *options);

// The norm that the latest update found before it clipped by norm, as a float32 scalar; else 0.
WF_API wf_array wf_optimizer_gradient_norm(const wf_optimizer *optimizer);

// An optimizer keeps each 16-bit parameter in float32 too, so that small updates add up. Turning
// that off saves 4 bytes an element.
WF_API wf_status wf_optimizer_set_master_weights(wf_optimizer *optimizer, bool enabled);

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

// For a step of your own: wf_params_value_and_grad, then wf_optimizer_update and _commit.

// Multiplies the gradients, lazily, by min(1, limit / (norm + 1e-6)), and returns that Euclidean
// norm of them all. On failure they are unchanged.
WF_API wf_array wf_clip_grad_norm(wf_dict *gradients, double limit);

// Updates, lazily, each parameter that has an entry in `gradients`, the state that the latest loss
// advanced, and the optimizer's own. On failure nothing changes.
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
#define wf_adamax(...) WF_CALL_1(wf_adamax, wf_adam_options, __VA_ARGS__, )
#define wf_rmsprop(...) WF_CALL_1(wf_rmsprop, wf_rmsprop_options, __VA_ARGS__, )
#define wf_adagrad(...) WF_CALL_1(wf_adagrad, wf_adagrad_options, __VA_ARGS__, )
#define wf_adadelta(...) WF_CALL_1(wf_adadelta, wf_adadelta_options, __VA_ARGS__, )
#define wf_lion(...) WF_CALL_1(wf_lion, wf_lion_options, __VA_ARGS__, )
#define wf_adafactor(...) WF_CALL_1(wf_adafactor, wf_adafactor_options, __VA_ARGS__, )
#define wf_muon(...) WF_CALL_1(wf_muon, wf_muon_options, __VA_ARGS__, )
#define wf_optimizer_add_group(...) \
  WF_CALL_2(wf_optimizer_add_group, wf_optimizer_group_options, __VA_ARGS__, )
#define wf_optimizer_set_clipping(...) \
  WF_CALL_1(wf_optimizer_set_clipping, wf_clipping_options, __VA_ARGS__, )
#endif

#endif
