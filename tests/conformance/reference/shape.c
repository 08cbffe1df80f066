// References for ops that only move elements.
#include "reference.h"

slice whole_slice(dims shape) {
  slice part = {shape, {.count = shape.count}, {.count = shape.count}};
  for (int i = 0; i < shape.count; i++) part.step.at[i] = 1;
  return part;
}

slice narrowed(dims shape, int axis, int64_t start, int64_t length) {
  slice part = whole_slice(shape);
  axis = axis_from(axis, shape.count);
  part.start.at[axis] = start < 0 ? start + shape.at[axis] : start;
  part.shape.at[axis] = length;
  return part;
}

tensor ref_reshape(tensor a, dims shape) {
  for (int i = 0; i < shape.count; i++)
    if (shape.at[i] == -1) shape.at[i] = a.size / -size_of(shape);
  a.shape = shape;
  return a;
}

tensor ref_transpose(tensor a, dims axes) {
  dims shape = a.shape, from = a.shape;
  for (int i = 0; i < axes.count; i++) {
    axes.at[i] = axis_from(axes.at[i], axes.count);
    shape.at[i] = a.shape.at[axes.at[i]];
  }
  tensor out = zeros(a.dtype, shape);
  FOR_EACH_INDEX(index, place, shape) {
    for (int i = 0; i < axes.count; i++) from.at[axes.at[i]] = index.at[i];
    out.at[place] = *element_at(&a, &from);
  }
  return out;
}

tensor ref_swapaxes(tensor a, int first, int second) {
  dims axes = {.count = a.shape.count};
  for (int i = 0; i < axes.count; i++) axes.at[i] = i;
  axes.at[axis_from(first, axes.count)] = second;
  axes.at[axis_from(second, axes.count)] = first;
  return ref_transpose(a, axes);
}

tensor ref_broadcast(tensor a, dims shape) {
  tensor out = zeros(a.dtype, shape);
  FOR_EACH_INDEX(index, place, shape) out.at[place] = *element_at(&a, &index);
  return out;
}

static element *element_in(const tensor *a, const slice *part, const dims *index) {
  int64_t place = 0;
  for (int i = 0; i < index->count; i++)
    place = place * a->shape.at[i] + part->start.at[i] + index->at[i] * part->step.at[i];
  return &a->at[place];
}

tensor ref_slice(tensor a, const slice *part) {
  tensor out = zeros(a.dtype, part->shape);
  FOR_EACH_INDEX(index, place, part->shape) out.at[place] = *element_in(&a, part, &index);
  return out;
}

tensor ref_slice_update(tensor a, tensor update, const slice *part) {
  tensor out = rounded(a);
  if (update.dtype != a.dtype) update = ref_astype(update, a.dtype);
  FOR_EACH_INDEX(index, place, part->shape) {
    *element_in(&out, part, &index) = *element_at(&update, &index);
  }
  return out;
}

tensor ref_concatenate(const tensor *parts, int count, int axis) {
  dims shape = parts[0].shape;
  wf_dtype dtype = parts[0].dtype;
  axis = axis_from(axis, shape.count);
  for (int i = 1; i < count; i++) {
    shape.at[axis] += parts[i].shape.at[axis];
    dtype = promoted(dtype, parts[i].dtype);
  }
  tensor out = zeros(dtype, shape);
  int64_t start = 0;
  for (int i = 0; i < count; i++) {
    slice part = narrowed(shape, axis, start, parts[i].shape.at[axis]);
    out = ref_slice_update(out, parts[i], &part);
    start += parts[i].shape.at[axis];
  }
  return out;
}

int64_t place_of(element index, int64_t length) {
  return index.integer < 0 ? index.integer + length : index.integer;
}

tensor ref_take(tensor a, tensor indices, int axis) {
  dims shape = {0};
  int64_t outer = 1, inner = 1;
  axis = axis_from(axis, a.shape.count);
  for (int i = 0; i < axis; i++) outer *= shape.at[shape.count++] = a.shape.at[i];
  for (int i = 0; i < indices.shape.count; i++) shape.at[shape.count++] = indices.shape.at[i];
  for (int i = axis + 1; i < a.shape.count; i++) inner *= shape.at[shape.count++] = a.shape.at[i];
  tensor out = zeros(a.dtype, shape);
  element *next = out.at;
  int64_t length = a.shape.at[axis];
  for (int64_t i = 0; i < outer; i++)
    for (int64_t j = 0; j < indices.size; j++)
      for (int64_t k = 0; k < inner; k++)
        *next++ = a.at[(i * length + place_of(indices.at[j], length)) * inner + k];
  return out;
}
