// The bodies of core/_shape.py: rearranging, cutting, joining and picking.
#include "binding.h"

OP(reshape, (a, shape), wf_reshape(ARRAY(a), INTS(shape)))
OP(reshape_spread, (a, shape), wf_reshape(ARRAY(a), INTS(shape)))
OP(unflatten, (a, axis, shape), wf_unflatten(ARRAY(a), SMALL(axis), INTS(shape)))
OP(squeeze, (a, axis), wf_squeeze(ARRAY(a), .axes = INTS(axis)))
OP(expand_dims, (a, axis), wf_expand_dims(ARRAY(a), INTS(axis)))
OP(transpose, (a, axes), wf_transpose(ARRAY(a), .axes = INTS(axes)))
OP(transpose_spread, (a, axes),
   wf_transpose(ARRAY(a), .axes = IS_GIVEN(axes) ? INTS(axes) : (wf_ints){0}))
OP(matrix_transpose, (a), wf_swapaxes(ARRAY(a), -1, -2))
OP(swapaxes, (a, axis1, axis2), wf_swapaxes(ARRAY(a), SMALL(axis1), SMALL(axis2)))
OP(moveaxis, (a, source, destination), wf_moveaxis(ARRAY(a), SMALL(source), SMALL(destination)))
OP(flip, (a, axis), wf_flip(ARRAY(a), .axes = INTS(axis)))
OP(broadcast_to, (a, shape), wf_broadcast_to(ARRAY(a), INTS(shape)))
OP(repeat, (array, repeats, axis), wf_repeat(ARRAY(array), INT(repeats), .axis = MAYBE_INT(axis)))
OP(tile, (a, reps), wf_tile(ARRAY(a), INTS(reps)))
OP(tril, (x, k), wf_tril(ARRAY(x), .offset = INT(k)))
OP(triu, (x, k), wf_triu(ARRAY(x), .offset = INT(k)))
OP(diag, (a, k), wf_diag(ARRAY(a), .offset = INT(k)))
OP(diagonal, (a, offset, axis1, axis2),
   wf_diagonal(ARRAY(a), .offset = INT(offset), .axes = WF_AXES(INT(axis1), INT(axis2))))
OP(trace, (a, offset, axis1, axis2, dtype),
   wf_trace(ARRAY(a), .offset = INT(offset), .axes = WF_AXES(INT(axis1), INT(axis2)),
            .dtype = DTYPE(dtype)))
OP(view, (a, dtype), wf_view(ARRAY(a), DTYPE(dtype)))
OP(contiguous, (a, allow_col_major),
   wf_contiguous(ARRAY(a), .allow_column_major = FLAG(allow_col_major)))
OP(own_copy, (a), wf_copy(ARRAY(a)))
OP(copy_after, (a, dependencies), wf_depends(ARRAY(a), SPREAD(dependencies)))
OP(as_strided, (a, shape, strides, offset),
   wf_as_strided(ARRAY(a), IS_GIVEN(shape) ? INTS(shape) : wf_shape(ARRAY(a)),
                 .strides = INTS(strides), .offset = INT(offset)))
OP(pad_ends, (a, before, after, mode, value),
   wf_pad(ARRAY(a), .before = INTS(before), .after = INTS(after),
          .mode = CHOICE(mode, "constant", "edge", "reflect", "symmetric"), .value = ARRAY(value)))
OP(stack, (arrays, axis), wf_stack(SPREAD(arrays), SMALL(axis)))

// MLX lets the run of axes reach past either end.
static wf_array flatten(wf_array a, int from, int to) {
  int rank = wf_ndim(a);
  if (!rank) return wf_flatten(a);
  return wf_flatten(a, .from = from < -rank ? 0 : from, .to = WF_INT(to >= rank ? -1 : to));
}

OP(flatten, (a, start_axis, end_axis), flatten(ARRAY(a), SMALL(start_axis), SMALL(end_axis)))

// MLX adds up the shifts that are given for one axis, or for none.
static wf_array roll(wf_array a, wf_ints shifts, wf_ints axes) {
  if (shifts.count == 1 || axes.count > 1) return wf_roll(a, shifts, .axes = axes);
  for (size_t i = 0; i < shifts.count; i++) a = wf_roll(a, WF_INTS(shifts.items[i]), .axes = axes);
  return a;
}

OP(roll, (a, shift, axis), roll(ARRAY(a), INTS(shift), INTS(axis)))

static wf_array concatenate(arrays parts, bool has_axis, int axis) {
  for (size_t i = 0; !has_axis && i < parts.count; i++) parts.items[i] = wf_flatten(parts.items[i]);
  return wf_concatenate(parts.items, parts.count, axis);
}

OP(concatenate, (arrays, axis), concatenate(ARRAYS(arrays), IS_GIVEN(axis), SMALL(axis)))

static arrays room_for_parts(int64_t count, short_list *room) {
  return count <= WF_MAX_NDIM ? (arrays){room->arrays, (size_t)count} : new_arrays((size_t)count);
}

// No room is made for more parts than the axis can have.
static PyObject *split(wf_array a, const argument *cuts, int axis) {
  bool is_count = cuts->integer;
  int64_t count = is_count ? cuts->ints.items[0] : (int64_t)cuts->ints.count + 1,
          length = wf_dim(a, axis);
  if (is_count && (count < 1 || (length && count > length)))
    return PyErr_Format(PyExc_ValueError, "[split] %lld equal parts do not divide length %lld",
                        (long long)count, (long long)length);
  short_list room;
  arrays parts = room_for_parts(count, &room);
  wf_ints places = is_count ? (wf_ints){0} : cuts->ints;
  return wf_split(a, parts.items, parts.count, .axis = axis, .at = places) ? raise_failure()
                                                                           : new_list(parts);
}

static PyObject *unstack(wf_array a, int axis) {
  short_list room;
  arrays parts = room_for_parts(wf_dim(a, axis), &room);
  return wf_unstack(a, parts.items, parts.count, axis) ? raise_failure() : new_tuple(parts);
}

static PyObject *broadcast(arrays inputs) {
  arrays results = new_arrays(inputs.count);
  wf_broadcast_arrays(inputs.items, results.count, results.items);
  return new_tuple(results);
}

// One array gives one, and any other number a list.
static PyObject *apply_to_each(wf_array (*op)(wf_array a), arrays inputs) {
  for (size_t i = 0; i < inputs.count; i++) inputs.items[i] = op(inputs.items[i]);
  return inputs.count == 1 ? new_array(inputs.items[0]) : new_list(inputs);
}

FUNCTION(split, (a, indices_or_sections, axis),
         split(ARRAY(a), &given->indices_or_sections, SMALL(axis)))
FUNCTION(unstack, (x, axis), unstack(ARRAY(x), SMALL(axis)))
FUNCTION(broadcast_arrays, (arrays), broadcast(ARRAYS(arrays)))
FUNCTION(atleast_1d, (arys), apply_to_each(wf_atleast_1d, ARRAYS(arys)))
FUNCTION(atleast_2d, (arys), apply_to_each(wf_atleast_2d, ARRAYS(arys)))
FUNCTION(atleast_3d, (arys), apply_to_each(wf_atleast_3d, ARRAYS(arys)))

static wf_array in_shape_of(wf_array model, wf_array a) { return wf_reshape(a, wf_shape(model)); }

OP(take, (a, indices, axis), wf_take(ARRAY(a), ARRAY(indices), .axis = MAYBE_INT(axis)))
OP(take_along_axis, (a, indices, axis),
   wf_take_along_axis(FLAT_WITHOUT_AXIS(a), ARRAY(indices), SMALL(axis)))
OP(put_along_axis, (a, indices, values, axis),
   IS_GIVEN(axis) ? wf_put_along_axis(ARRAY(a), ARRAY(indices), ARRAY(values), SMALL(axis))
                  : in_shape_of(ARRAY(a), wf_put_along_axis(wf_flatten(ARRAY(a)), ARRAY(indices),
                                                            ARRAY(values), 0)))
OP(slice, (a, start_indices, axes, slice_size),
   wf_slice_dynamic(ARRAY(a), ARRAY(start_indices), INTS(axes), INTS(slice_size)))
OP(slice_update, (a, update, start_indices, axes),
   wf_slice_update_dynamic(ARRAY(a), ARRAY(update), ARRAY(start_indices), INTS(axes)))
