// Drafts attention and its gradient for cuDNN.
//
// cuDNN runs them as one kernel only if it recognises the graph, so each operation here, even one
// that changes nothing, has the place and the types that its patterns expect. Every tensor is
// (batch, heads, rows, columns).
#include <math.h>

#include "backend/cuda/dnn_graph.h"
#include "backend/gpu/space.h"
#include "base/half.h"
#include "core/kernels/attention.h"

// cuDNN takes a tenth of a second or more to plan each shape. Round lengths are likely to come
// again, as in training. Others, such as a prompt's, must be large enough to repay it in one pass
// of a model.
enum { FEWEST_QUERIES = 128, ROUND_LENGTH = 64 };
static const double least_multiply_adds = 0x1p28, least_if_ragged = 0x1p36;

enum { BATCH, HEADS, ROWS, COLUMNS, RANK };
enum { FLOAT = WF_CUDNN_DATA_FLOAT, INT32 = WF_CUDNN_DATA_INT32, BOOLEAN = WF_CUDNN_DATA_BOOLEAN };

typedef struct sketch {
  wf_dnn_draft *draft;
  const wf_step *step;
  const wf_attention_attributes *how;
  unsigned narrow;  // the type of the queries
  int64_t query_count, key_count;
  wf_dnn_id queries, keys, scale;  // `keys` is transposed
} sketch;

static int64_t length_of(const wf_operand *matrices, int axis) {
  return matrices->shape[matrices->ndim - RANK + axis];
}

static const wf_operand *input_of(const wf_step *step, wf_attention_input input) {
  int place = wf_attention_place(step->attributes, input);
  return place >= 0 && place < step->input_count ? &step->inputs[place] : NULL;
}

static wf_dnn_tensor *tensor_of(const sketch *s, wf_dnn_id id) {
  return &s->draft->graph.tensors[id];
}

// An operand with the queries' leading axes. Where it lacks the last axis, it is a column.
static wf_dnn_id add_array(const sketch *s, const wf_operand *array) {
  int64_t shape[RANK], strides[RANK], reach = 1;
  for (int axis = COLUMNS, own = s->step->inputs[0].ndim - 1; axis >= 0; axis--, own--) {
    shape[axis] = own >= 0 && own < array->ndim ? array->shape[own] : 1;
    strides[axis] = shape[axis] > 1 ? array->strides[own] : reach;
    reach = wf_max64(reach, shape[axis] * strides[axis]);
  }
  return wf_dnn_add_tensor(s->draft, WF_DNN_ADDRESS, array->address, wf_dnn_type(array->dtype),
                           shape, strides);
}

static wf_dnn_id transpose_in_place(const sketch *s, wf_dnn_id id) {
  wf_dnn_tensor *tensor = tensor_of(s, id), before = *tensor;
  tensor->shape[ROWS] = before.shape[COLUMNS], tensor->shape[COLUMNS] = before.shape[ROWS];
  tensor->strides[ROWS] = before.strides[COLUMNS], tensor->strides[COLUMNS] = before.strides[ROWS];
  return id;
}

static wf_dnn_id add_value(const sketch *s, unsigned type, int64_t bits) {
  return wf_dnn_add_tensor(s->draft, WF_DNN_VALUE, bits, type, (int64_t[]){1, 1, 1, 1}, NULL);
}

static wf_dnn_id add_float(const sketch *s, float value) {
  return add_value(s, FLOAT, wf_float_bits(value));
}

// A virtual tensor of the shape of `like`, but for its `columns`.
static wf_dnn_id add_virtual(const sketch *s, unsigned type, wf_dnn_id like, int64_t columns) {
  const int64_t *shape = tensor_of(s, like)->shape;
  return wf_dnn_add_tensor(s->draft, WF_DNN_VIRTUAL, 0, type,
                           (int64_t[]){shape[BATCH], shape[HEADS], shape[ROWS], columns}, NULL);
}

static wf_dnn_id add_like(const sketch *s, unsigned type, wf_dnn_id like) {
  return add_virtual(s, type, like, tensor_of(s, like)->shape[COLUMNS]);
}

// With no output, it makes a virtual one like its first input, in the type that it computes in.
static wf_dnn_id pointwise(const sketch *s, wf_dnn_operation operation) {
  operation.kind = WF_CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR;
  if (!operation.output) operation.output = add_like(s, operation.type, operation.inputs[0]);
  return wf_dnn_add_operation(s->draft, operation);
}

#define POINTWISE(s, name, in_type, ...) \
  pointwise(s, (wf_dnn_operation){.mode = WF_CUDNN_POINTWISE_##name, .type = in_type, __VA_ARGS__})
#define APPLY(s, name, in_type, ...) POINTWISE(s, name, in_type, .inputs = {__VA_ARGS__})

static wf_dnn_id reduce(const sketch *s, unsigned mode, wf_dnn_id input, wf_dnn_id output) {
  return wf_dnn_add_operation(
      s->draft, (wf_dnn_operation){.kind = WF_CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR,
                                   .mode = mode,
                                   .inputs = {input},
                                   .output = output});
}

static wf_dnn_id reduce_rows(const sketch *s, unsigned mode, wf_dnn_id input) {
  return reduce(s, mode, input, add_virtual(s, FLOAT, input, 1));
}

static wf_dnn_id transpose(const sketch *s, unsigned type, wf_dnn_id input) {
  const wf_dnn_tensor *like = tensor_of(s, input);
  wf_dnn_id output =
      wf_dnn_add_tensor(s->draft, WF_DNN_VIRTUAL, 0, type, like->shape, like->strides);
  return wf_dnn_add_operation(
      s->draft, (wf_dnn_operation){.kind = WF_CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR,
                                   .inputs = {input},
                                   .output = transpose_in_place(s, output)});
}

static void multiply(const sketch *s, wf_dnn_id a, wf_dnn_id b, wf_dnn_id product) {
  wf_dnn_add_operation(s->draft,
                       (wf_dnn_operation){.kind = WF_CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR,
                                          .inputs = {a, b},
                                          .output = product});
}

static wf_dnn_id index_along(const sketch *s, wf_dnn_id scores, int axis) {
  return POINTWISE(s, GEN_INDEX, FLOAT, .axis = axis, .inputs = {scores},
                   .output = add_like(s, INT32, scores));
}

static wf_dnn_id keep_where(const sketch *s, wf_dnn_id scores, wf_dnn_id is_seen) {
  wf_dnn_id lowest = add_float(s, -INFINITY);
  return APPLY(s, BINARY_SELECT, FLOAT, scores, lowest, is_seen);
}

static wf_dnn_id hide_future(const sketch *s, wf_dnn_id scores) {
  if (s->how->ahead != 0) return scores;
  wf_dnn_id position = index_along(s, scores, ROWS), key = index_along(s, scores, COLUMNS);
  if (s->key_count != s->query_count) {
    wf_dnn_id keys = add_value(s, INT32, s->key_count);
    wf_dnn_id queries = add_value(s, INT32, s->query_count);
    position = APPLY(s, ADD, INT32, position, keys);
    position = APPLY(s, SUB, INT32, position, queries);
  }
  return keep_where(s, scores, APPLY(s, CMP_GE, BOOLEAN, position, key));
}

static wf_dnn_id add_scores(const sketch *s) {
  wf_dnn_id dots = add_virtual(s, FLOAT, s->queries, s->key_count);
  multiply(s, s->queries, s->keys, dots);
  return APPLY(s, MUL, FLOAT, dots, s->scale);
}

static void add_forward(const sketch *s) {
  wf_dnn_id values = add_array(s, input_of(s->step, WF_ATTENTION_VALUES));
  wf_dnn_id result = add_array(s, &s->step->outputs[0]),
            totals = add_array(s, &s->step->outputs[1]);
  wf_dnn_id scores = hide_future(s, add_scores(s));
  wf_dnn_id peaks = reduce_rows(s, WF_CUDNN_REDUCE_TENSOR_MAX, scores);
  wf_dnn_id shifted = APPLY(s, SUB, FLOAT, scores, peaks), powers = APPLY(s, EXP, FLOAT, shifted);
  wf_dnn_id sums = reduce_rows(s, WF_CUDNN_REDUCE_TENSOR_ADD, powers),
            logs = APPLY(s, LOG, FLOAT, sums);
  POINTWISE(s, ADD, FLOAT, .inputs = {peaks, logs}, .output = totals);
  wf_dnn_id weights = add_like(s, s->narrow, powers);
  POINTWISE(s, DIV, FLOAT, .inputs = {powers, sums}, .output = weights);
  multiply(s, weights, values, result);
}

// The gradient of the keys or the values, to which each head of a group adds.
static void add_key_gradient(const sketch *s, wf_dnn_id by_query, wf_dnn_id factor, int output) {
  wf_dnn_id by_key = transpose(s, s->narrow, by_query),
            result = add_array(s, &s->step->outputs[output]);
  const int64_t *shape = tensor_of(s, result)->shape;
  bool is_grouped = shape[HEADS] != tensor_of(s, by_key)->shape[HEADS];
  wf_dnn_id by_head = is_grouped ? add_virtual(s, s->narrow, by_key, shape[COLUMNS]) : result;
  multiply(s, by_key, factor, by_head);
  if (is_grouped) reduce(s, WF_CUDNN_REDUCE_TENSOR_ADD, by_head, result);
}

static void add_backward(const sketch *s) {
  const wf_step *step = s->step;
  wf_dnn_id values = transpose_in_place(s, add_array(s, input_of(step, WF_ATTENTION_VALUES)));
  wf_dnn_id cotangent = add_array(s, input_of(step, WF_ATTENTION_COTANGENT));
  wf_dnn_id result = add_array(s, input_of(step, WF_ATTENTION_RESULT));
  wf_dnn_id totals = add_array(s, input_of(step, WF_ATTENTION_TOTALS));
  wf_dnn_id drifts = wf_dnn_add_scratch(s->draft, WF_FLOAT32, tensor_of(s, totals)->shape, NULL);
  wf_dnn_id dots =
      reduce_rows(s, WF_CUDNN_REDUCE_TENSOR_ADD, APPLY(s, MUL, FLOAT, cotangent, result));
  POINTWISE(s, MUL, FLOAT, .inputs = {dots, add_float(s, 1)}, .output = drifts);

  wf_dnn_id scores = add_scores(s), logs = hide_future(s, APPLY(s, SUB, FLOAT, scores, totals));
  wf_dnn_id weights = APPLY(s, EXP, FLOAT, logs);
  add_key_gradient(s, weights, cotangent, 2);

  wf_dnn_id slopes = add_like(s, FLOAT, weights);
  multiply(s, cotangent, values, slopes);
  slopes = APPLY(s, SUB, FLOAT, slopes, drifts);
  slopes = APPLY(s, MUL, FLOAT, slopes, weights);
  slopes = APPLY(s, MUL, FLOAT, slopes, s->scale);
  add_key_gradient(s, slopes, s->queries, 1);

  wf_dnn_id keys = transpose(s, FLOAT, s->keys);
  wf_dnn_id sums = wf_dnn_add_scratch(s->draft, WF_FLOAT32, tensor_of(s, s->queries)->shape, NULL);
  multiply(s, slopes, keys, sums);
  POINTWISE(s, IDENTITY, FLOAT, .inputs = {sums}, .output = add_array(s, &step->outputs[0]));
}

// Whether the strides are positive, and the rows are aligned vectors unless it `is_column`.
static bool is_plain(const wf_operand *array, bool is_column) {
  for (int axis = 0; axis < array->ndim; axis++) {
    if (array->shape[axis] > 1 && array->strides[axis] <= 0) return false;
  }
  if (!is_column) return wf_gpu_is_in_vectors(array, array->ndim - 1);
  return array->alignment == 16 && wf_gpu_is_row_major(array);
}

static const char *find_misfit(const wf_step *step, int64_t query_count, int64_t key_count) {
  const wf_attention_attributes *how = step->attributes;
  const wf_operand *queries = step->inputs;
  if (wf_dtype_size(queries->dtype) != 2) return "it is not in float16 or bfloat16";
  if (how->has_mask) return "it has a mask";
  if (how->behind < key_count || (how->ahead && how->ahead < query_count)) return "it has a window";
  if (!how->ahead && query_count > key_count) return "it has queries before the first key";
  // cuDNN scales the greatest product rather than each.
  if (!(how->scale > 0)) return "its scale is not positive";
  if (queries->ndim > RANK && wf_gpu_element_count(queries->ndim - RANK, queries->shape) > 1) {
    return "it has several batch axes";
  }
  bool is_grad = step->kernel == WF_KERNEL_ATTENTION_GRAD;
  if (is_grad && !input_of(step, WF_ATTENTION_RESULT)) return "its totals have a cotangent";
  if (is_grad && query_count % 128) return "128 does not divide its count of queries";
  // cuDNN goes wrong on a length below the count of queries, or on NaN past a length. Both are in
  // the data, which a plan cannot see.
  if (how->has_lengths) return "it has key lengths";
  for (int input = 0; input < WF_ATTENTION_INPUT_COUNT; input++) {
    const wf_operand *array = input_of(step, input);
    if (!array || input == WF_ATTENTION_DRIFTS) continue;
    if (!is_plain(array, input == WF_ATTENTION_TOTALS))
      return "an input's rows are not aligned vectors";
  }
  return NULL;
}

const char *wf_dnn_draft_attention(const wf_step *step, bool at_any_size, wf_dnn_draft *draft) {
  const wf_operand *queries = &step->inputs[WF_ATTENTION_QUERIES],
                   *keys = &step->inputs[WF_ATTENTION_KEYS];
  sketch s = {draft,
              step,
              step->attributes,
              wf_dnn_type(queries->dtype),
              .query_count = length_of(queries, ROWS),
              .key_count = length_of(keys, ROWS)};
  double work = (double)wf_gpu_element_count(queries->ndim, queries->shape) * (double)s.key_count;
  bool is_ragged = s.query_count % ROUND_LENGTH || s.key_count % ROUND_LENGTH;
  double least = is_ragged ? least_if_ragged : least_multiply_adds;
  if (s.query_count < FEWEST_QUERIES || (!at_any_size && work < least)) return "it is small";
  const char *misfit = find_misfit(step, s.query_count, s.key_count);
  if (misfit) return misfit;
  draft->graph.rank = RANK;
  s.queries = add_array(&s, queries);
  s.keys = transpose_in_place(&s, add_array(&s, keys));
  s.scale = add_float(&s, (float)s.how->scale);
  (step->kernel == WF_KERNEL_ATTENTION ? add_forward : add_backward)(&s);
  return NULL;
}
