// Random choices: of a class by its logit, and of an order.
#include "ops/random.h"

// Where uniform numbers fall among the running sums of one distribution, which takes no memory for
// each pair of a draw and a class.
static wf_array invert_sums(const char *op, wf_array logits, wf_array key, wf_ints shape) {
  WF_PROPAGATE(logits);
  // Comparing, and not only subtracting, lets an infinite logit win.
  wf_array most = wf_max(logits);
  wf_array weights = wf_where(wf_equal(logits, most), 1.0, wf_exp(wf_sub(logits, most)));
  // Sums that were rounded apart may differ across a weight of 0, which must get no share.
  wf_array sums = wf_cummax(wf_where(wf_greater(weights, 0), wf_cumsum(weights), 0.0));
  wf_array points =
      wf_mul(wf_unit_uniform(op, key, shape, logits->dtype), wf_take(sums, logits->size - 1));
  return wf_minimum(wf_searchsorted(sums, points, .right = true), logits->size - 1);
}

// The class whose logit is the greatest once each has Gumbel noise added. `axis` counts from the
// end, and the noise has `shape` around it.
static wf_array perturb_and_pick(const char *op, wf_array logits, int axis, wf_array key,
                                 wf_ints shape) {
  WF_PROPAGATE(logits);
  int64_t lengths[WF_MAX_NDIM + 1];
  int ndim = (int)shape.count + 1;
  for (int i = 0, from = 0; i < ndim; i++) {
    lengths[i] = i == ndim + axis ? wf_dim(logits, axis) : shape.items[from++];
  }
  wf_array noise = wf_gumbel_draw(op, key, (wf_ints){lengths, (size_t)ndim}, logits->dtype);
  return wf_argmax(wf_add(logits, noise), .axis = WF_INT(axis));
}

// Sets `result` to the type of the draws.
static wf_status categorical_type(const char *op, wf_array logits, int axis,
                                  const wf_categorical_options *given, wf_type *result) {
  if (logits->shape[axis] == 0)
    return wf_fail(WF_VALUE_ERROR, "[%s] there is no class to draw", op);
  if (given->shape.items && given->samples.is_set) {
    return wf_fail(WF_VALUE_ERROR, "[%s] takes a shape or a number of samples, not both", op);
  }
  wf_type batch = {0};
  for (int i = 0; i < logits->ndim; i++) {
    if (i != axis) batch.shape[batch.ndim++] = logits->shape[i];
  }
  if (given->samples.is_set) batch.shape[batch.ndim++] = given->samples.value;
  if (!given->shape.items) return wf_make_type(op, WF_UINT32, wf_type_shape(&batch), result);
  wf_status status = wf_make_type(op, WF_UINT32, given->shape, result);
  if (!status) status = wf_broadcast_into(op, result, wf_type_shape(&batch));
  if (status || wf_ints_equal(wf_type_shape(result), given->shape)) return status;
  return wf_fail(WF_VALUE_ERROR, "[%s] a batch of %s does not broadcast to %s", op,
                 WF_INTS_TEXT(wf_type_shape(&batch)), WF_INTS_TEXT(given->shape));
}

wf_array(wf_random_categorical)(wf_array logits, const wf_categorical_options *options) {
  const char *op = "random_categorical";
  WF_PROPAGATE(logits);
  if (logits->dtype == WF_COMPLEX64) return wf_refuse_dtype(op, "real numbers", logits->dtype);
  wf_categorical_options given;
  wf_copy_options(&given, sizeof given, options);
  int axis;
  wf_type result = {0};
  if (wf_resolve_axis(op, given.axis.is_set ? given.axis.value : -1, logits->ndim, &axis) ||
      categorical_type(op, logits, axis, &given, &result)) {
    return wf_last_error_array();
  }
  WF_SCOPE;
  wf_ints shape = wf_type_shape(&result);
  wf_array key = wf_key_or_next(op, given.key), wide = wf_as_wide_float(logits);
  // MLX chooses between the two in this way, and the same key should give its classes.
  if (logits->size == logits->shape[axis] && result.ndim > 0) {
    return wf_escape(invert_sums(op, wf_flatten(wide), key, shape));
  }
  if (given.samples.is_set) wide = wf_expand_dims(wide, WF_AXES(-1));
  axis -= logits->ndim + given.samples.is_set;
  return wf_escape(perturb_and_pick(op, wide, axis, key, shape));
}

static wf_array random_order(const char *op, int64_t count, const wf_permutation_options *options) {
  wf_permutation_options given;
  wf_copy_options(&given, sizeof given, options);
  return wf_argsort(wf_random_words(op, wf_key_or_next(op, given.key), WF_SHAPE(count)));
}

wf_array(wf_random_permutation)(int64_t count, const wf_permutation_options *options) {
  WF_SCOPE;
  return wf_escape(random_order("random_permutation", count, options));
}

wf_array(wf_random_shuffle)(wf_array a, int axis, const wf_permutation_options *options) {
  const char *op = "random_shuffle";
  WF_PROPAGATE(a);
  if (wf_resolve_axis(op, axis, a->ndim, &axis)) return wf_last_error_array();
  WF_SCOPE;
  return wf_escape(wf_take(a, random_order(op, a->shape[axis], options), .axis = WF_INT(axis)));
}
