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
  void (*advance)(recurrence *r, wf_array from_input, wf_array from_hidden);
} cell_kind;

static void rnn_cell(recurrence *r, wf_array from_input, wf_array from_hidden) {
  r->hidden = r->activation(wf_add(from_input, from_hidden));
}

static void gru_cell(recurrence *r, wf_array from_input, wf_array from_hidden) {
  wf_array x[3], h[3];
  wf_split(from_input, x, 3, .axis = -1);
  wf_split(from_hidden, h, 3, .axis = -1);
  wf_array reset = wf_sigmoid(wf_add(x[0], h[0])), update = wf_sigmoid(wf_add(x[1], h[1]));
  wf_array past = r->inner_bias ? wf_add(h[2], r->inner_bias) : h[2];
  wf_array news = wf_tanh(wf_add(x[2], wf_mul(reset, past)));
  r->hidden = wf_add(news, wf_mul(update, wf_sub(r->hidden, news)));
}

static void lstm_cell(recurrence *r, wf_array from_input, wf_array from_hidden) {
  enum { INPUT, FORGET, NEWS, OUTPUT, GATES };
  wf_array gate[GATES];
  wf_split(wf_add(from_input, from_hidden), gate, GATES, .axis = -1);
  r->cell = wf_add(wf_mul(wf_sigmoid(gate[FORGET]), r->cell),
                   wf_mul(wf_sigmoid(gate[INPUT]), wf_tanh(gate[NEWS])));
  r->hidden = wf_mul(wf_sigmoid(gate[OUTPUT]), wf_tanh(r->cell));
}

static wf_status check_options(const wf_layer *layer, const cell_kind *kind,
                               const wf_nn_recurrent_options *o) {
  if (wf_check_layer(layer, 2, "(..., positions, inputs)") ||
      wf_check_count(layer, "features", o->features)) {
    return wf_last_status();
  }
  const char *fault = NULL;
  if (!wf_dim(layer->x, -2)) fault = "needs at least one position";
  if (!kind->has_cell && (o->cell || o->last_cell)) fault = "has no cell";
  if (!kind->has_activation && o->activation) fault = "takes no activation";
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
                       const wf_nn_recurrent_options *o, recurrence *r) {
  int64_t width = kind->gates * o->features;
  double fan = (double)o->features;
  wf_array input_weight =
      wf_uniform_parameter(layer, kind->input_weight, WF_SHAPE(width, wf_dim(layer->x, -1)), fan);
  wf_array hidden_weight = wf_transpose(
      wf_uniform_parameter(layer, kind->hidden_weight, WF_SHAPE(width, o->features), fan));
  wf_array gates = wf_matmul(wf_moveaxis(layer->x, -2, 0), wf_transpose(input_weight));
  if (!o->no_bias)
    gates = wf_add(gates, wf_uniform_parameter(layer, kind->bias, WF_SHAPE(width), fan));
  if (!o->no_bias && kind->inner_bias) {
    r->inner_bias = wf_uniform_parameter(layer, kind->inner_bias, WF_SHAPE(o->features), fan);
  }
  if (wf_failed(gates)) return gates;

  size_t count = (size_t)wf_dim(layer->x, -2);
  wf_array *steps = calloc(count, sizeof(wf_array));
  if (!steps) return wf_error_array(WF_MEMORY_ERROR, "[%s] out of memory", layer->op);
  wf_unstack(gates, steps, count, 0);
  for (size_t done = 0; done < count; done++) {
    size_t position = o->reverse ? count - 1 - done : done;
    kind->advance(r, steps[position], wf_matmul(r->hidden, hidden_weight));
    steps[position] = r->hidden;
  }
  wf_array all = wf_stack(steps, count, -2);
  free(steps);
  return all;
}

static wf_array recurrent(const cell_kind *kind, wf_params *params, const char *name, wf_array x,
                          const wf_nn_recurrent_options *options) {
  wf_nn_recurrent_options o;
  wf_copy_options(&o, sizeof o, options);
  wf_layer layer = {kind->op, params, name, x};
  WF_SCOPE;
  recurrence r = {.activation = o.activation ? o.activation : wf_tanh};
  wf_array all = check_options(&layer, kind, &o) ? wf_last_error_array() : NULL;
  if (!all) {
    r.hidden = first_state(&layer, o.hidden, o.features);
    if (kind->has_cell) r.cell = first_state(&layer, o.cell, o.features);
    all = unroll(&layer, kind, &o, &r);
  }
  if (o.last_hidden) *o.last_hidden = wf_escape(wf_failed(all) ? all : r.hidden);
  if (o.last_cell) *o.last_cell = wf_escape(wf_failed(all) ? all : r.cell);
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
