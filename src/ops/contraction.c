// Contracts labelled arrays in pairs, each pair as one matmul.
#include "ops/contraction.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

typedef struct contraction {
  const char *op;
  int64_t lengths[WF_LABEL_COUNT];
  int uses[WF_LABEL_COUNT];  // how many of the remaining factors, and the result, have a label
} contraction;

int wf_find_label(const wf_labels *labels, int label) {
  for (int i = 0; i < labels->count; i++) {
    if (labels->at[i] == label) return i;
  }
  return -1;
}

static bool has(const wf_labels *labels, int label) { return wf_find_label(labels, label) >= 0; }

static wf_labels joined(wf_labels first, const wf_labels *second) {
  for (int i = 0; i < second->count; i++) wf_push_label(&first, second->at[i]);
  return first;
}

static void count_uses(contraction *state, const wf_labels *labels, int change) {
  for (int i = 0; i < labels->count; i++) state->uses[labels->at[i]] += change;
}

static wf_status refuse_lengths(const char *op, int label, int64_t first, int64_t second) {
  const char letter[] = {(char)label, 0};
  return wf_fail(WF_VALUE_ERROR, "[%s] the axes of '%s' have lengths %" PRId64 " and %" PRId64, op,
                 label < WF_MAX_NDIM ? "..." : letter, first, second);
}

static wf_status note_lengths(contraction *state, const wf_factor *factor) {
  for (int axis = 0; axis < factor->labels.count; axis++) {
    int label = factor->labels.at[axis];
    int64_t length = factor->array->shape[axis], *known = &state->lengths[label];
    int64_t own = factor->array->shape[wf_find_label(&factor->labels, label)];
    if (own != length) return refuse_lengths(state->op, label, own, length);
    if (length == 1) continue;
    if (*known != 1 && *known != length) return refuse_lengths(state->op, label, *known, length);
    *known = length;
  }
  return WF_OK;
}

static void remove_label(wf_labels *labels, int place) {
  labels->count--;
  for (int i = place; i < labels->count; i++) labels->at[i] = labels->at[i + 1];
}

// Drops axes of length 1, which settles broadcasting, and takes the diagonals of repeated labels.
static void simplify(wf_factor *factor) {
  wf_labels *labels = &factor->labels;
  for (int axis = labels->count - 1; axis >= 0; axis--) {
    if (factor->array->shape[axis] == 1) remove_label(labels, axis);
  }
  factor->array = wf_squeeze(factor->array);
  for (int axis = 0; axis < labels->count; axis++) {
    int label = labels->at[axis], first = wf_find_label(labels, label);
    if (first == axis) continue;
    factor->array = wf_diagonal(factor->array, .axes = WF_AXES(first, axis));
    remove_label(labels, axis);
    remove_label(labels, first);
    wf_push_label(labels, label);
    axis -= 2;
  }
}

// Sums over the labels that nothing else has.
static void sum_lone_labels(const contraction *state, wf_factor *factor) {
  int64_t axes[WF_MAX_NDIM];
  size_t count = 0;
  for (int axis = factor->labels.count - 1; axis >= 0; axis--) {
    if (state->uses[factor->labels.at[axis]] > 1) continue;
    axes[count++] = axis;
    remove_label(&factor->labels, axis);
  }
  if (count) factor->array = wf_sum(factor->array, .axes = {axes, count});
}

// How the labels of two factors divide in (batch..., rows, summed) times (batch..., summed,
// columns).
typedef struct pairing {
  wf_labels batch, rows, summed, columns;
} pairing;

static pairing pair_up(const contraction *state, const wf_labels *left, const wf_labels *right) {
  pairing pair = {0};
  for (int i = 0; i < left->count; i++) {
    int label = left->at[i];
    wf_labels *shared = state->uses[label] > 2 ? &pair.batch : &pair.summed;
    wf_push_label(has(right, label) ? shared : &pair.rows, label);
  }
  for (int i = 0; i < right->count; i++) {
    if (!has(left, right->at[i])) wf_push_label(&pair.columns, right->at[i]);
  }
  return pair;
}

static wf_labels labels_of_product(const pairing *pair) {
  return joined(joined(pair->batch, &pair->rows), &pair->columns);
}

static double size_of(const contraction *state, const wf_labels *labels) {
  double size = 1;
  for (int i = 0; i < labels->count; i++) size *= (double)state->lengths[labels->at[i]];
  return size;
}

// The factor with its axes in the order of `wanted`, and length 1 for the labels that it lacks.
static wf_array arrange(const contraction *state, const wf_factor *factor,
                        const wf_labels *wanted) {
  int64_t order[WF_MAX_NDIM], shape[2 * WF_MAX_NDIM];
  size_t ndim = 0;
  for (int i = 0; i < wanted->count; i++) {
    int axis = wf_find_label(&factor->labels, wanted->at[i]);
    shape[i] = axis < 0 ? 1 : state->lengths[wanted->at[i]];
    if (axis >= 0) order[ndim++] = axis;
  }
  wf_array ordered = wf_transpose(factor->array, .axes = {order, ndim});
  return wf_reshape(ordered, (wf_ints){shape, (size_t)wanted->count});
}

static wf_array as_matrices(const contraction *state, const wf_factor *factor,
                            const wf_labels *batch, const wf_labels *rows,
                            const wf_labels *columns) {
  wf_labels order = joined(joined(*batch, rows), columns);
  int64_t shape[WF_MAX_NDIM + 2];
  for (int i = 0; i < batch->count; i++) shape[i] = state->lengths[batch->at[i]];
  int64_t *matrix = shape + batch->count;
  matrix[0] = matrix[1] = 1;
  for (int i = batch->count; i < order.count; i++)
    matrix[i >= batch->count + rows->count] *= state->lengths[order.at[i]];
  return wf_reshape(arrange(state, factor, &order), (wf_ints){shape, (size_t)batch->count + 2});
}

// Matmul takes no integers, and a batch of dot products is faster as a fused sum.
static wf_array multiply_matrices(wf_array left, wf_array right, bool is_dot) {
  WF_PROPAGATE(left, right);
  if (wf_is_inexact(left->dtype) && !is_dot) return wf_matmul(left, right);
  wf_dtype wide = wf_wide_dtype(left->dtype);
  wf_array terms = wf_mul(wf_expand_dims(wf_astype(left, wide), WF_AXES(-1)),
                          wf_expand_dims(wf_astype(right, wide), WF_AXES(-3)));
  return wf_sum(terms, .axes = WF_AXES(-2));
}

static wf_factor multiply(const contraction *state, const wf_factor *left, const wf_factor *right) {
  pairing pair = pair_up(state, &left->labels, &right->labels);
  wf_factor product = {.labels = labels_of_product(&pair)};
  if (pair.summed.count == 0) {
    product.array =
        wf_mul(arrange(state, left, &product.labels), arrange(state, right, &product.labels));
    return product;
  }
  wf_array matrices =
      multiply_matrices(as_matrices(state, left, &pair.batch, &pair.rows, &pair.summed),
                        as_matrices(state, right, &pair.batch, &pair.summed, &pair.columns),
                        product.labels.count == pair.batch.count);
  int64_t shape[2 * WF_MAX_NDIM];
  for (int i = 0; i < product.labels.count; i++) shape[i] = state->lengths[product.labels.at[i]];
  product.array = wf_reshape(matrices, (wf_ints){shape, (size_t)product.labels.count});
  return product;
}

// The pair whose product is smallest beside the two themselves, and of such the smallest; false if
// none fits in an array. Factors that share no label come last, since their product sums nothing.
static bool choose_pair(const contraction *state, const wf_factor *factors, int count,
                        int chosen[2]) {
  double least = INFINITY, best_size = INFINITY;
  bool best_shares = false;
  for (int i = 0; i < count; i++) {
    for (int j = i + 1; j < count; j++) {
      pairing pair = pair_up(state, &factors[i].labels, &factors[j].labels);
      wf_labels labels = labels_of_product(&pair);
      bool shares = pair.batch.count + pair.summed.count > 0;
      double size = size_of(state, &labels);
      double growth =
          size - size_of(state, &factors[i].labels) - size_of(state, &factors[j].labels);
      bool is_better =
          shares == best_shares ? growth < least || (growth == least && size < best_size) : shares;
      if (labels.count > WF_MAX_NDIM || !is_better) continue;
      least = growth;
      best_size = size;
      best_shares = shares;
      chosen[0] = i;
      chosen[1] = j;
    }
  }
  return least < INFINITY;
}

static wf_array multiply_all(contraction *state, wf_factor *factors, int count,
                             const wf_labels *result, int (*pairs)[2]) {
  int numbers[WF_MAX_FACTORS];
  for (int i = 0; i < count; i++) numbers[i] = i;
  for (int next = count; count > 1; count--, next++) {
    int chosen[2] = {0};
    if (!choose_pair(state, factors, count, chosen)) {
      return wf_error_array(WF_VALUE_ERROR, "[%s] a partial product would have more than %d axes",
                            state->op, WF_MAX_NDIM);
    }
    wf_factor *left = &factors[chosen[0]], *right = &factors[chosen[1]];
    wf_factor product = multiply(state, left, right);
    WF_PROPAGATE(product.array);
    count_uses(state, &left->labels, -1);
    count_uses(state, &right->labels, -1);
    count_uses(state, &product.labels, 1);
    *left = product;
    *right = factors[count - 1];
    if (pairs) memcpy(*pairs++, (int[]){numbers[chosen[0]], numbers[chosen[1]]}, sizeof *pairs);
    numbers[chosen[0]] = next;
    numbers[chosen[1]] = numbers[count - 1];
  }
  return arrange(state, factors, result);
}

static wf_dtype result_dtype(const wf_factor *factors, int count, const wf_labels *result) {
  wf_array arrays[WF_MAX_FACTORS] = {0};
  bool sums = false;
  for (int i = 0; i < count; i++) {
    arrays[i] = factors[i].array;
    for (int axis = 0; axis < factors[i].labels.count; axis++)
      sums |= !has(result, factors[i].labels.at[axis]);
  }
  wf_dtype dtype = wf_common_dtype(arrays, (size_t)count);
  return sums && !wf_is_inexact(dtype) ? wf_wide_dtype(dtype) : dtype;
}

// Whether the work is a single op, so that no partial result would be rounded.
static bool takes_one_step(const contraction *state, int count) {
  for (int label = 0; count == 2 && label < WF_LABEL_COUNT; label++) {
    if (state->uses[label] == 1 && state->lengths[label] != 1) return false;
  }
  return count <= 2;
}

wf_array wf_contract(const char *op, wf_factor *factors, int count, const wf_labels *result,
                     int (*pairs)[2]) {
  if (result->count > WF_MAX_NDIM) {
    return wf_error_array(WF_VALUE_ERROR, "[%s] the result would have more than %d axes", op,
                          WF_MAX_NDIM);
  }
  contraction state = {.op = op};
  for (int label = 0; label < WF_LABEL_COUNT; label++) state.lengths[label] = 1;
  for (int i = 0; i < count; i++) {
    if (note_lengths(&state, &factors[i])) return wf_last_error_array();
  }
  wf_dtype dtype = result_dtype(factors, count, result);
  WF_SCOPE;
  count_uses(&state, result, 1);
  for (int i = 0; i < count; i++) {
    factors[i].array = wf_convert(op, factors[i].array, dtype);
    if (wf_failed(factors[i].array)) return wf_escape(factors[i].array);
    simplify(&factors[i]);
    count_uses(&state, &factors[i].labels, 1);
  }
  wf_dtype work = takes_one_step(&state, count) ? dtype : wf_wide_dtype(dtype);
  for (int i = 0; i < count; i++) {
    factors[i].array = wf_astype(factors[i].array, work);
    sum_lone_labels(&state, &factors[i]);
  }
  return wf_escape(wf_astype(multiply_all(&state, factors, count, result, pairs), dtype));
}
