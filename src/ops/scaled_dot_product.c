// Scaled dot-product attention: from a caller's arguments to the attention primitive.
#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "ops/attention.h"
#include "ops/slice.h"

#define OP "scaled_dot_product_attention"

// More queries are a prompt, whose plan is made once and which a vendor's library may take.
enum { MAX_DECODING_QUERIES = 8 };

static wf_status check_shapes(wf_array queries, wf_array keys, wf_array values) {
  int rank = queries->ndim;
  const char *problem = NULL;
  if (rank < 3 || keys->ndim != rank || values->ndim != rank) {
    problem = "each must be (...,heads,count,width)";
  } else if (!wf_ints_equal((wf_ints){keys->shape, rank - 1}, (wf_ints){values->shape, rank - 1})) {
    problem = "keys and values may differ only in width";
  } else if (!wf_ints_equal((wf_ints){queries->shape, rank - 3},
                            (wf_ints){keys->shape, rank - 3})) {
    problem = "the leading axes differ";
  } else if (wf_dim(queries, -1) != wf_dim(keys, -1) || wf_dim(keys, -1) == 0) {
    problem = "queries and keys need one width, which is not 0";
  } else if (wf_dim(keys, -3) == 0 || wf_dim(queries, -3) % wf_dim(keys, -3)) {
    problem = "the queries' heads must be a multiple of the keys'";
  }
  if (!problem) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "[" OP "] queries %s, keys %s and values %s: %s",
                 WF_INTS_TEXT(wf_shape(queries)), WF_INTS_TEXT(wf_shape(keys)),
                 WF_INTS_TEXT(wf_shape(values)), problem);
}

// Checks an optional array, and that it broadcasts to `shape`.
static wf_status check_extra(const char *name, wf_array a, bool (*accepts)(wf_dtype),
                             wf_ints shape) {
  if (!a) return WF_OK;
  if (wf_check(a)) return wf_last_status();
  if (!accepts(a->dtype)) {
    return wf_fail(WF_TYPE_ERROR, "[" OP "] %s cannot be %s", name, wf_dtype_name(a->dtype));
  }
  if (!wf_check_broadcast(OP, a, shape)) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "[" OP "] %s of shape %s cannot be broadcast to %s", name,
                 WF_INTS_TEXT(wf_shape(a)), WF_INTS_TEXT(shape));
}

static bool can_mask(wf_dtype dtype) { return dtype == WF_BOOL || wf_dtype_is_float(dtype); }

static wf_status check_options(const wf_attention_options *given, wf_ints scores) {
  if (given->window < 0) {
    return wf_fail(WF_VALUE_ERROR, "[" OP "] the window %" PRId64 " is negative", given->window);
  }
  wf_ints batch = {scores.items, scores.count - 3}, heads = {scores.items, scores.count - 2};
  if (check_extra("a mask", given->mask, can_mask, scores) ||
      check_extra("sinks", given->sinks, wf_dtype_is_float, heads) ||
      check_extra("key_lengths", given->key_lengths, wf_dtype_is_integer, batch)) {
    return wf_last_status();
  }
  return WF_OK;
}

static wf_attention_attributes attributes_of(const wf_attention_options *given, int64_t width) {
  bool has_window = given->window > 0 && given->window < WF_ATTENTION_UNBOUNDED;
  int64_t reach = has_window ? given->window - 1 : WF_ATTENTION_UNBOUNDED;
  return (wf_attention_attributes){
      .scale = given->scale.is_set ? given->scale.value : 1 / sqrt((double)width),
      .behind = reach,
      .ahead = given->causal ? 0 : reach,
      .has_mask = given->mask != NULL,
      .has_lengths = given->key_lengths != NULL};
}

// A mask keeps its dtype where the kernel can read that, which spares a copy.
static wf_array mask_for(wf_array mask, wf_dtype dtype, wf_ints scores) {
  bool is_readable = mask->dtype == WF_BOOL || wf_wide_dtype(mask->dtype) == wf_wide_dtype(dtype);
  return wf_broadcast_for(OP, is_readable ? mask : wf_astype(mask, wf_wide_dtype(dtype)), scores);
}

static wf_array lengths_for(wf_array lengths, wf_ints scores) {
  if (lengths->dtype == WF_UINT64) {
    lengths = wf_minimum(lengths, wf_integer_constant(INT64_MAX, WF_UINT64));
  }
  return wf_broadcast_for(OP, wf_astype(lengths, WF_INT64),
                          (wf_ints){scores.items, scores.count - 3});
}

// A sink leaves the keys the share exp(totals) / (exp(totals) + exp(sink)) of the weight. The floor
// keeps -infinity from being subtracted from itself.
static wf_array drain(wf_array result, wf_array totals, wf_array sinks) {
  WF_PROPAGATE(result, totals);
  wf_array sink = wf_maximum(wf_astype(sinks, totals->dtype), -FLT_MAX);
  wf_array share = wf_sigmoid(wf_sub(totals, wf_expand_dims(sink, WF_AXES(-1))));
  return wf_astype(wf_mul(result, wf_expand_dims(share, WF_AXES(-1))), result->dtype);
}

// Decoding attends to a slice of a cache that is longer at each step. Given the whole cache and the
// length as a value, all those steps have one plan.
static void see_whole_cache(wf_array *keys, wf_array *values, wf_attention_options *given) {
  if (given->mask || given->key_lengths || wf_failed(*keys) || wf_failed(*values)) return;
  int axis = (*keys)->ndim - 2;
  wf_array all_keys = wf_prefix_source(*keys, axis), all_values = wf_prefix_source(*values, axis);
  if (!all_keys || !all_values || all_keys->shape[axis] != all_values->shape[axis]) return;
  given->key_lengths = wf_integer_constant((*keys)->shape[axis], WF_INT64);
  *keys = all_keys;
  *values = all_values;
}

wf_array(wf_scaled_dot_product_attention)(wf_array queries, wf_array keys, wf_array values,
                                          const wf_attention_options *options) {
  wf_attention_options given;
  wf_copy_options(&given, sizeof given, options);
  WF_PROPAGATE(queries, keys, values);
  wf_dtype dtype = wf_common_dtype(WF_ARRAYS(queries, keys, values));
  if (!wf_dtype_is_float(dtype)) return wf_refuse_dtype(OP, "real floats", dtype);
  if (check_shapes(queries, keys, values)) return wf_last_error_array();
  wf_type score_type = wf_type_of(queries), result_type = score_type;
  score_type.shape[score_type.ndim - 1] = wf_dim(keys, -2);
  result_type.shape[result_type.ndim - 1] = wf_dim(values, -1);
  wf_ints scores = wf_type_shape(&score_type);
  if (check_options(&given, scores)) return wf_last_error_array();
  if (queries->size == 0 || values->size == 0) return wf_zeros(wf_type_shape(&result_type), dtype);

  WF_SCOPE;
  wf_array inputs[5] = {wf_astype(queries, dtype), wf_astype(keys, dtype),
                        wf_astype(values, dtype)};
  if (wf_dim(queries, -2) <= MAX_DECODING_QUERIES) see_whole_cache(&inputs[1], &inputs[2], &given);
  wf_attention_attributes how = attributes_of(&given, wf_dim(keys, -1));
  wf_call call = {&how, inputs, 3, 2, sizeof how};
  if (given.mask) inputs[call.input_count++] = mask_for(given.mask, dtype, scores);
  if (given.key_lengths) inputs[call.input_count++] = lengths_for(given.key_lengths, scores);
  wf_array outputs[2];
  wf_apply_all(&wf_attention_primitive, &call, outputs);
  return wf_escape(given.sinks ? drain(outputs[0], outputs[1], given.sinks) : outputs[0]);
}
