// Rotary position embedding: a primitive for the angles, and maps that turn the features by them.
#include "core/kernels/rope.h"

#include <inttypes.h>
#include <math.h>

#include "ops/ops.h"

static bool is_wide_float(wf_dtype dtype) { return dtype == WF_FLOAT32 || dtype == WF_FLOAT64; }

static bool is_valid(const wf_call *call) {
  const wf_rope_attributes *how = call->attributes;
  if (call->attribute_size != sizeof *how || call->output_count) return false;
  if (call->input_count < 1 || call->input_count > 2) return false;
  wf_array offsets = call->inputs[0], periods = call->input_count > 1 ? call->inputs[1] : NULL;
  if (periods && !(is_wide_float(periods->dtype) &&
                   wf_ints_equal(wf_shape(periods), WF_SHAPE(how->pair_count)))) {
    return false;
  }
  return offsets->dtype == WF_INT64 && offsets->ndim + 3 <= WF_MAX_NDIM && how->length > 0 &&
         how->pair_count > 0 && is_wide_float(how->dtype) && isfinite(how->scale) &&
         isfinite(how->base) && how->base > 0;
}

static wf_type split_into_pairs(wf_type type, const wf_rope_attributes *how) {
  type.shape[type.ndim++] = how->interleaves ? how->pair_count : 2;
  type.shape[type.ndim++] = how->interleaves ? 2 : how->pair_count;
  return type;
}

static wf_status infer(const wf_call *call, wf_type *result) {
  if (!is_valid(call)) {
    return wf_fail(WF_VALUE_ERROR, "[rope_angles] the inputs do not fit the attributes");
  }
  const wf_rope_attributes *how = call->attributes;
  wf_type positions = wf_type_of(call->inputs[0]);
  positions.dtype = how->dtype;
  positions.shape[positions.ndim++] = how->length;
  *result = split_into_pairs(positions, how);
  return WF_OK;
}

static wf_array decompose(const wf_call *call) {
  const wf_rope_attributes *how = call->attributes;
  wf_array pairs = wf_astype(wf_iota(how->pair_count, WF_INT64), WF_FLOAT64);
  wf_array periods = call->input_count > 1 ? wf_astype(call->inputs[1], WF_FLOAT64)
                                           : wf_power(how->base, wf_div(pairs, how->pair_count));
  wf_array positions =
      wf_add(wf_expand_dims(call->inputs[0], WF_AXES(-1)), wf_iota(how->length, WF_INT64));
  wf_array turns =
      wf_mul(wf_expand_dims(positions, WF_AXES(-1)), wf_div(how->scale / (2 * M_PI), periods));
  wf_array angles = wf_astype(wf_mul(wf_sub(turns, wf_round(turns)), 2 * M_PI), how->dtype);
  return wf_stack(WF_ARRAYS(wf_neg(angles), angles), how->interleaves ? -1 : -2);
}

// Offsets may have any shape. Periods that differ between examples are left to the decomposition.
static wf_array vmap(const wf_batch *batch) {
  wf_array node = batch->node;
  if (node->input_count > 1 && batch->mapped[1]) return NULL;
  wf_array inputs[2] = {wf_contiguous(batch->inputs[0])};
  if (node->input_count > 1) inputs[1] = batch->inputs[1];
  return wf_apply(node->primitive, node->attributes, node->attribute_size, inputs,
                  node->input_count);
}

const wf_primitive wf_rope_angles_primitive = {.name = "rope_angles",
                                               .role = WF_ROLE_KERNEL,
                                               .kernel = WF_KERNEL_ROPE_ANGLES,
                                               .dense = true,
                                               .infer = infer,
                                               .vmap = vmap,
                                               .decompose = decompose};

static wf_status check_frequencies(const wf_rope_options *given, int64_t pair_count) {
  if (!(given->base >= 0) || isinf(given->base) || !isfinite(given->scale.value)) {
    return wf_fail(WF_VALUE_ERROR,
                   "[rope] base %g and scale %g must be finite, and the base positive", given->base,
                   given->scale.value);
  }
  wf_array freqs = given->freqs;
  if (!freqs) return WF_OK;
  if (wf_check(freqs)) return wf_last_status();
  if (given->base != 0) return wf_fail(WF_VALUE_ERROR, "[rope] takes a base or freqs, not both");
  if (!wf_dtype_is_float(freqs->dtype)) {
    return wf_check(wf_refuse_dtype("rope", "real float freqs", freqs->dtype));
  }
  if (wf_ints_equal(wf_shape(freqs), WF_SHAPE(pair_count))) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "[rope] freqs must have shape (%" PRId64 "), not %s", pair_count,
                 WF_INTS_TEXT(wf_shape(freqs)));
}

static wf_status check_offsets(wf_array x, wf_array offsets) {
  if (!offsets) return WF_OK;
  if (wf_check(offsets)) return wf_last_status();
  if (!wf_dtype_is_integer(offsets->dtype)) {
    return wf_check(wf_refuse_dtype("rope", "integer offsets", offsets->dtype));
  }
  bool is_per_example = x->ndim > 2 && offsets->size == x->shape[0];
  if (offsets->ndim <= 1 && (offsets->size == 1 || is_per_example)) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "[rope] offsets of shape %s do not fit the first axis of shape %s",
                 WF_INTS_TEXT(wf_shape(offsets)), WF_INTS_TEXT(wf_shape(x)));
}

// In a shape that broadcasts to the axes of `x` before the last two.
static wf_array offsets_of(wf_array x, const wf_rope_options *given) {
  wf_array offset = wf_integer_constant(given->offset, WF_INT64);
  if (!given->offsets) return offset;
  wf_type type = {.ndim = given->offsets->size == 1 ? 0 : x->ndim - 2};
  for (int axis = 0; axis < type.ndim; axis++) type.shape[axis] = axis ? 1 : x->shape[0];
  wf_array offsets = wf_astype(given->offsets, WF_INT64);
  if (given->offset) offsets = wf_add(offsets, offset);
  return wf_contiguous(wf_reshape(offsets, wf_type_shape(&type)));
}

// (a, b) becomes (a cos - b sin, b cos + a sin); the angles carry the signs.
static wf_array rotate(wf_array x, wf_array angles, const wf_rope_attributes *how) {
  WF_PROPAGATE(x);
  wf_type type = wf_type_of(x);
  type.ndim--;
  type = split_into_pairs(type, how);
  wf_array pairs = wf_reshape(x, wf_type_shape(&type));
  wf_array partners =
      wf_slice(pairs, .step = WF_INTS(-1), .axes = WF_AXES(how->interleaves ? -1 : -2));
  wf_array turned = wf_add(wf_mul(pairs, wf_cos(angles)), wf_mul(partners, wf_sin(angles)));
  return wf_reshape(wf_astype(turned, x->dtype), wf_shape(x));
}

wf_array(wf_rope)(wf_array x, const wf_rope_options *options) {
  wf_rope_options given;
  wf_copy_options(&given, sizeof given, options);
  WF_PROPAGATE(x);
  if (!wf_dtype_is_float(x->dtype)) return wf_refuse_dtype("rope", "real floats", x->dtype);
  if (x->ndim < 2 || x->ndim == WF_MAX_NDIM) {
    return wf_error_array(WF_VALUE_ERROR, "[rope] takes 2 to %d axes, not shape %s",
                          WF_MAX_NDIM - 1, WF_INTS_TEXT(wf_shape(x)));
  }
  int64_t width = wf_dim(x, -1), dims = given.dims ? given.dims : width;
  if (dims < 0 || dims > width || dims % 2) {
    return wf_error_array(WF_VALUE_ERROR,
                          "[rope] turns an even number of the %" PRId64 " features, not %" PRId64,
                          width, dims);
  }
  if (!given.scale.is_set) given.scale = WF_FLOAT(1);
  if (check_frequencies(&given, dims / 2) || check_offsets(x, given.offsets)) {
    return wf_last_error_array();
  }
  if (x->size == 0) return wf_unchanged(x);

  WF_SCOPE;
  wf_rope_attributes how = {.length = wf_dim(x, -2),
                            .pair_count = dims / 2,
                            .base = given.base > 0 ? given.base : 10000,
                            .scale = given.scale.value,
                            .interleaves = given.traditional,
                            .dtype = wf_wide_dtype(x->dtype)};
  wf_array inputs[2] = {offsets_of(x, &given)};
  if (given.freqs) inputs[1] = wf_contiguous(wf_as_wide_float(given.freqs));
  wf_array angles =
      wf_apply(&wf_rope_angles_primitive, &how, sizeof how, inputs, given.freqs ? 2 : 1);
  if (dims == width) return wf_escape(rotate(x, angles, &how));
  wf_array turned = rotate(wf_narrow(x, -1, 0, dims), angles, &how);
  return wf_escape(wf_concatenate(WF_ARRAYS(turned, wf_narrow(x, -1, dims, width - dims)), -1));
}
