// Recurrent layers. The input's share of the gates is one product for all positions, and a cell
// adds the hidden state's share at each.
#include <stdlib.h>
#include <weft/weft.h>

#include "nn/layer.h"

typedef struct recurrence {
  wf_array hidden, cell;
  wf_array inner_bias;  // a GRU's; may be NULL
  wf_activation activation;
} recurrence;

typedef struct cell_kind {
  const char *op, *input_weight, *hidden_weight, *bias, *inner_bias;
  int64_t gates;
  bool has_cell, has_activation;
  void (*advance)(recurrence *state, wf_array from_input, wf_array from_hidden);
} cell_kind;

static void rnn_cell(recurrence *state, wf_array from_input, wf_array from_hidden) {
  state->hidden = state->activation(wf_add(from_input, from_hidden));
}

static void gru_cell(recurrence *state, wf_array from_input, wf_array from_hidden) {
  wf_array x[3], h[3];
  wf_split(from_input, x, 3, .axis = -1);
  wf_split(from_hidden, h, 3, .axis = -1);
  wf_array reset = wf_sigmoid(wf_add(x[0], h[0])), update = wf_sigmoid(wf_add(x[1], h[1]));
  wf_array past = state->inner_bias ? wf_add(h[2], state->inner_bias) : h[2];
  wf_array news = wf_tanh(wf_add(x[2], wf_mul(reset, past)));
  state->hidden = wf_add(news, wf_mul(update, wf_sub(state->hidden, news)));
}

static void lstm_cell(recurrence *state, wf_array from_input, wf_array from_hidden) {
  enum { INPUT, FORGET, NEWS, OUTPUT, GATES };
  wf_array gate[GATES];
  wf_split(wf_add(from_input, from_hidden), gate, GATES, .axis = -1);
  state->cell = wf_add(wf_mul(wf_sigmoid(gate[FORGET]), state->cell),
                       wf_mul(wf_sigmoid(gate[INPUT]), wf_tanh(gate[NEWS])));
  state->hidden = wf_mul(wf_sigmoid(gate[OUTPUT]), wf_tanh(state->cell));
}

static wf_status check_options(const wf_layer *layer, const cell_kind *kind,
                               const wf_nn_recurrent_options *options) {
  if (wf_check_layer(layer, 2, "(..., positions, inputs)") ||
      wf_check_count(layer, "features", options->features)) {
    return wf_last_status();
  }
  const char *fault = NULL;
  if (!wf_dim(layer->x, -2)) fault = "needs at least one position";
  if (!kind->has_cell && (options->cell || options->last_cell)) fault = "has no cell";
  if (!kind->has_activation && options->activation) fault = "takes no activation";
  return fault ? wf_fail(WF_VALUE_ERROR, "[%s] '%s' %s", layer->op, layer->name, fault) : WF_OK;
}

// `given`, or zeros, in the shape (..., features).
static wf_array first_state(const wf_layer *layer, wf_array given, int64_t features) {
  int64_t shape[WF_MAX_NDIM];
  int leading = wf_ndim(layer->x) - 2;
  for (int i = 0; i < leading; i++) shape[i] = wf_dim(layer->x, i);
  shape[leading] = features;
  return wf_full(((wf_ints){shape, (size_t)leading + 1}), given ? given : wf_weak_int(0),
                 wf_dtype_of(layer->x));
}

static wf_array unroll(const wf_layer *layer, const cell_kind *kind,
                       const wf_nn_recurrent_options *options, recurrence *state) {
  int64_t width = kind->gates * options->features;
  double fan = (double)options->features;
  wf_array input_weight =
      wf_uniform_parameter(layer, kind->input_weight, WF_SHAPE(width, wf_dim(layer->x, -1)), fan);
  wf_array hidden_weight = wf_transpose(
      wf_uniform_parameter(layer, kind->hidden_weight, WF_SHAPE(width, options->features), fan));
  wf_array gates = wf_matmul(wf_moveaxis(layer->x, -2, 0), wf_transpose(input_weight));
  if (!options->no_bias)
    gates = wf_add(gates, wf_uniform_parameter(layer, kind->bias, WF_SHAPE(width), fan));
  if (!options->no_bias && kind->inner_bias) {
    state->inner_bias =
        wf_uniform_parameter(layer, kind->inner_bias, WF_SHAPE(options->features), fan);
  }
  if (wf_failed(gates)) return gates;

  size_t count = (size_t)wf_dim(layer->x, -2);
  wf_array *steps = calloc(count, sizeof(wf_array));
  if (!steps) return wf_error_array(WF_MEMORY_ERROR, "[%s] out of memory", layer->op);
  wf_unstack(gates, steps, count, 0);
  for (size_t done = 0; done < count; done++) {
    size_t position = options->reverse ? count - 1 - done : done;
    kind->advance(state, steps[position], wf_matmul(state->hidden, hidden_weight));
    steps[position] = state->hidden;
  }
  wf_array all = wf_stack(steps, count, -2);
  free(steps);
  return all;
}

static wf_array recurrent(const cell_kind *kind, wf_params *params, const char *name, wf_array x,
                          const wf_nn_recurrent_options *options) {
  wf_nn_recurrent_options given;
  wf_copy_options(&given, sizeof given, options);
  wf_layer layer = {kind->op, params, name, x};
  WF_SCOPE;
  recurrence state = {.activation = given.activation ? given.activation : wf_tanh};
  wf_array all = check_options(&layer, kind, &given) ? wf_last_error_array() : NULL;
  if (!all) {
    state.hidden = first_state(&layer, given.hidden, given.features);
    if (kind->has_cell) state.cell = first_state(&layer, given.cell, given.features);
    all = unroll(&layer, kind, &given, &state);
  }
  if (given.last_hidden) *given.last_hidden = wf_escape(wf_failed(all) ? all : state.hidden);
  if (given.last_cell) *given.last_cell = wf_escape(wf_failed(all) ? all : state.cell);
  return wf_escape(all);
}

wf_array(wf_nn_rnn)(wf_params *params, const char *name, wf_array x,
                    const wf_nn_recurrent_options *options) {
  static const cell_kind rnn = {
      "rnn", "Wxh", "Whh", "bias", .gates = 1, .has_activation = true, .advance = rnn_cell};
  return recurrent(&rnn, params, name, x, options);
}

wf_array(wf_nn_gru)(wf_params *params, const char *name, wf_array x,
                    const wf_nn_recurrent_options *options) {
  static const cell_kind gru = {"gru", "Wx", "Wh", "b", "bhn", .gates = 3, .advance = gru_cell};
  return recurrent(&gru, params, name, x, options);
}

wf_array(wf_nn_lstm)(wf_params *params, const char *name, wf_array x,
                     const wf_nn_recurrent_options *options) {
  static const cell_kind lstm = {
      "lstm", "Wx", "Wh", "bias", .gates = 4, .has_cell = true, .advance = lstm_cell};
  return recurrent(&lstm, params, name, x, options);
}
