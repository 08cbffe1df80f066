// The concatenate primitive, and stacking with it.
#include <stdlib.h>

#include "ops/ops.h"

// Keeps the size of the attributes within 32 bits at any rank.
enum { MAX_PIECES = 1 << 24 };

typedef struct placement {
  int64_t axis;
  int64_t starts[];  // for each input, where it begins along every axis of the result
} placement;

static const int64_t *start_of(const placement *places, int ndim, int input) {
  return places->starts + (size_t)input * (size_t)ndim;
}

static wf_status infer(const wf_call *call, wf_type *result) {
  const placement *places = call->attributes;
  int last = call->input_count - 1;
  *result = wf_type_of(call->inputs[last]);
  result->shape[places->axis] += start_of(places, result->ndim, last)[places->axis];
  return WF_OK;
}

static bool index_map(wf_array node, int input, wf_index_map *map) {
  wf_identity_map(node->ndim, map);
  map->start = start_of(node->attributes, node->ndim, input);
  return true;
}

static wf_array vjp(wf_array node, wf_array cotangent, int input) {
  const placement *places = node->attributes;
  int axis = (int)places->axis;
  return wf_narrow(cotangent, axis, start_of(places, node->ndim, input)[axis],
                   node->inputs[input]->shape[axis]);
}

static wf_array vmap(const wf_batch *batch) {
  size_t count = (size_t)batch->node->input_count;
  wf_array *pieces = calloc(count, sizeof(wf_array));
  if (!pieces) return wf_error_array(WF_MEMORY_ERROR, "[concatenate] out of memory");
  for (size_t i = 0; i < count; i++) pieces[i] = wf_batched_input(batch, (int)i);
  wf_array result =
      wf_concatenate(pieces, count, (int)((const placement *)batch->node->attributes)->axis + 1);
  free(pieces);
  return result;
}

// Fails unless all the shapes agree off `free_axis`, which may be -1 for none.
static wf_status check_shapes(const char *op, const wf_array *arrays, size_t count, int free_axis) {
  int64_t total = 0;
  for (size_t i = 0; i < count; i++) {
    bool agrees = arrays[i]->ndim == arrays[0]->ndim;
    for (int axis = 0; agrees && axis < arrays[0]->ndim; axis++) {
      agrees = axis == free_axis || arrays[i]->shape[axis] == arrays[0]->shape[axis];
    }
    if (!agrees) {
      return wf_fail(WF_VALUE_ERROR, "[%s] shapes %s and %s of arrays 0 and %zu do not match", op,
                     WF_INTS_TEXT(wf_shape(arrays[0])), WF_INTS_TEXT(wf_shape(arrays[i])), i);
    }
    if (free_axis >= 0 && __builtin_add_overflow(total, arrays[i]->shape[free_axis], &total)) {
      return wf_fail(WF_VALUE_ERROR, "[%s] the result is too large", op);
    }
  }
  return WF_OK;
}

static bool check(const wf_call *call) {
  if (call->input_count < 2) return false;
  const placement *places = call->attributes;
  size_t count = (size_t)call->input_count;
  int ndim = call->inputs[0]->ndim;
  bool fits = call->attribute_size == sizeof *places + count * (size_t)ndim * sizeof(int64_t) &&
              places->axis >= 0 && places->axis < ndim &&
              !check_shapes("concatenate", call->inputs, count, (int)places->axis);
  int64_t start = 0;
  for (int i = 0; fits && i < call->input_count; i++) {
    fits = call->inputs[i]->dtype == call->inputs[0]->dtype;
    for (int axis = 0; axis < ndim; axis++)
      fits &= start_of(places, ndim, i)[axis] == (axis == places->axis ? start : 0);
    start += call->inputs[i]->shape[places->axis];
  }
  return fits;
}

const wf_primitive wf_concatenate_primitive = {.name = "concatenate",
                                               .role = WF_ROLE_ASSEMBLE,
                                               .fixed_attribute_size = offsetof(placement, starts),
                                               .check = check,
                                               .infer = infer,
                                               .index_map = index_map,
                                               .vjp = vjp,
                                               .vmap = vmap};

// Fills `pieces` and `places`, which have room for `count` inputs of rank `ndim`.
static void lay_out(const char *op, const wf_array *arrays, size_t count, int ndim,
                    wf_array *pieces, placement *places) {
  wf_dtype dtype = wf_common_dtype(arrays, count);
  bool stacks = ndim > arrays[0]->ndim;
  int64_t start = 0;
  for (size_t i = 0; i < count; i++) {
    pieces[i] = wf_convert(op, arrays[i], dtype);
    if (stacks) pieces[i] = wf_expand_dims(pieces[i], WF_AXES(places->axis));
    places->starts[i * (size_t)ndim + (size_t)places->axis] = start;
    start += stacks ? 1 : arrays[i]->shape[places->axis];
  }
}

static wf_array join(const char *op, bool stacks, const wf_array *arrays, size_t count, int axis) {
  if (!arrays || count == 0 || count > MAX_PIECES) {
    return wf_error_array(WF_VALUE_ERROR, "[%s] takes 1 to %d arrays, not %zu", op, MAX_PIECES,
                          arrays ? count : 0);
  }
  wf_array failure = wf_first_failure(arrays, count);
  if (failure) return failure;
  int ndim = arrays[0]->ndim + stacks;
  if (ndim > WF_MAX_NDIM) {
    return wf_error_array(WF_VALUE_ERROR, "[%s] the result would have more than %d axes", op,
                          WF_MAX_NDIM);
  }
  if (wf_resolve_axis(op, axis, ndim, &axis) ||
      check_shapes(op, arrays, count, stacks ? -1 : axis)) {
    return wf_last_error_array();
  }

  size_t bytes = sizeof(placement) + count * (size_t)ndim * sizeof(int64_t);
  placement *places = calloc(1, bytes + count * sizeof(wf_array));
  if (!places) return wf_error_array(WF_MEMORY_ERROR, "[%s] out of memory", op);
  wf_array *pieces = (wf_array *)(places->starts + count * (size_t)ndim);
  places->axis = axis;
  WF_SCOPE;
  lay_out(op, arrays, count, ndim, pieces, places);
  wf_array result = count == 1
                        ? pieces[0]
                        : wf_apply(&wf_concatenate_primitive, places, bytes, pieces, (int)count);
  free(places);
  return wf_escape(result);
}

wf_array wf_concatenate(const wf_array *arrays, size_t count, int axis) {
  return join("concatenate", false, arrays, count, axis);
}

wf_array wf_stack(const wf_array *arrays, size_t count, int axis) {
  return join("stack", true, arrays, count, axis);
}
