// Index spaces: how a kernel's few flat positions become offsets into strided arrays.
#include "backend/gpu/space.h"

#include <stdio.h>

int64_t wf_gpu_element_count(int ndim, const int64_t *shape) {
  int64_t count = 1;
  for (int axis = 0; axis < ndim; axis++) count *= shape[axis];
  return count;
}

bool wf_gpu_is_row_major(const wf_operand *operand) {
  int64_t stride = 1;
  for (int axis = operand->ndim - 1; axis >= 0; stride *= operand->shape[axis--]) {
    if (operand->shape[axis] > 1 && operand->strides[axis] != stride) return false;
  }
  return true;
}

bool wf_gpu_is_in_vectors(const wf_operand *operand, int axis) {
  int64_t lanes = 16 / (int64_t)wf_dtype_size(operand->dtype);
  for (int other = 0; other < operand->ndim; other++) {
    if (other != axis && operand->shape[other] > 1 && operand->strides[other] % lanes) return false;
  }
  return operand->alignment == 16 && operand->strides[axis] == 1 &&
         operand->shape[axis] % lanes == 0;
}

void wf_gpu_space_init(wf_gpu_space *space, const char *name, int ndim, const int64_t *shape) {
  *space = (wf_gpu_space){.name = name, .ndim = ndim};
  for (int axis = 0; axis < ndim; axis++) space->shape[axis] = shape[axis];
}

int64_t *wf_gpu_space_add(wf_gpu_space *space, const int64_t *strides) {
  int64_t *added = space->strides[space->operand_count++];
  for (int axis = 0; axis < space->ndim; axis++) added[axis] = strides[axis];
  return added;
}

int64_t *wf_gpu_space_add_dense(wf_gpu_space *space, const int64_t *shape) {
  int64_t *added = space->strides[space->operand_count++], stride = 1;
  for (int axis = space->ndim - 1; axis >= 0; axis--) {
    added[axis] = stride;
    stride *= shape[axis];
  }
  return added;
}

void wf_gpu_space_of_program(wf_gpu_space *space, const char *name, const wf_program *program) {
  wf_gpu_space_init(space, name, program->ndim, program->shape);
  for (int i = 0; i < program->load_count; i++) wf_gpu_space_add(space, program->loads[i].strides);
  for (int i = 0; i < program->store_count; i++) {
    wf_gpu_space_add(space, program->stores[i].strides);
  }
}

void wf_gpu_space_deal(wf_gpu_space *space, int range_count, uint32_t second, uint32_t third) {
  const wf_gpu_space before = *space;
  const uint32_t masks[] = {~(second | third), second, third};
  space->range_count = range_count;
  space->ndim = 0;
  for (int range = 0; range < range_count; range++) {
    int first = space->ndim, rank = 0;
    int64_t *strides[WF_GPU_MAX_OPERANDS];
    for (int i = 0; i < space->operand_count; i++) strides[i] = space->strides[i] + first;
    for (int axis = 0; axis < before.ndim; axis++) {
      if (!(masks[range] >> axis & 1)) continue;
      space->shape[first + rank] = before.shape[axis];
      for (int i = 0; i < space->operand_count; i++) strides[i][rank] = before.strides[i][axis];
      rank++;
    }
    space->ndim +=
        wf_collapse_axes(rank, space->shape + first, strides, space->operand_count, NULL);
    space->first_axis[range + 1] = space->ndim;
  }
}

int64_t wf_gpu_range_size(const wf_gpu_space *space, int range) {
  int first = space->first_axis[range];
  return wf_gpu_element_count(space->first_axis[range + 1] - first, space->shape + first);
}

int64_t wf_gpu_inner_stride(const wf_gpu_space *space, int range, int operand) {
  int last = space->first_axis[range + 1] - 1;
  return last < space->first_axis[range] ? 0 : space->strides[operand][last];
}

void wf_gpu_declare_space(wf_gpu_builder *builder, const wf_gpu_space *space) {
  for (int range = 0; range < space->range_count; range++) {
    for (int axis = space->first_axis[range] + 1; axis < space->first_axis[range + 1]; axis++) {
      char name[48];
      snprintf(name, sizeof name, "%s_length%d", space->name, axis);
      wf_gpu_divisor(builder, name, space->shape[axis]);
    }
  }
}

void wf_gpu_print_positions(wf_gpu_builder *builder, const wf_gpu_space *space) {
  for (int range = 0; range < space->range_count; range++) {
    wf_text_printf(&builder->functions, "%sindex i%d", range ? ", " : "", range);
  }
}

// Each coordinate starts as the position within its own axis and those outside it.
void wf_gpu_print_coordinates(wf_gpu_builder *builder, const wf_gpu_space *space) {
  wf_text *text = &builder->functions;
  for (int range = 0; range < space->range_count; range++) {
    int first = space->first_axis[range], last = space->first_axis[range + 1] - 1;
    if (last <= first) continue;
    wf_text_printf(text, "  index c%d = i%d;\n", last, range);
    for (int axis = last; axis > first; axis--) {
      wf_text_printf(text, "  index c%d = DIVIDE(c%d, %s_length%d);\n", axis - 1, axis, space->name,
                     axis);
      wf_text_printf(text, "  c%d -= c%d * %s_length%d;\n", axis, axis - 1, space->name, axis);
    }
  }
}

static void print_term(wf_gpu_builder *builder, const wf_gpu_space *space, int operand, int axis,
                       char letter, int number) {
  int64_t stride = space->strides[operand][axis];
  if (stride != 0) wf_text_printf(&builder->functions, " + %c%d", letter, number);
  if (stride == 0 || stride == 1) return;
  char name[48];
  snprintf(name, sizeof name, "%s_stride%d_%d", space->name, operand, axis);
  wf_gpu_size(builder, name, stride);
  wf_text_printf(&builder->functions, " * %s", name);
}

void wf_gpu_print_offset(wf_gpu_builder *builder, const wf_gpu_space *space, int operand) {
  const int64_t *strides = space->strides[operand];
  wf_text_printf(&builder->functions, "0");
  for (int range = 0; range < space->range_count; range++) {
    int first = space->first_axis[range], last = space->first_axis[range + 1] - 1;
    bool is_even = last >= first;  // it needs no coordinates
    for (int axis = first; axis < last; axis++) {
      is_even &= strides[axis] == strides[axis + 1] * space->shape[axis + 1];
    }
    if (is_even) print_term(builder, space, operand, last, 'i', range);
    for (int axis = first; axis <= last && !is_even; axis++) {
      print_term(builder, space, operand, axis, 'c', axis);
    }
  }
}

void wf_gpu_print_offset_function(wf_gpu_builder *builder, const wf_gpu_space *space, int operand,
                                  const char *name) {
  wf_text_printf(&builder->functions, "FUNCTION index %s_offset(", name);
  wf_gpu_print_positions(builder, space);
  wf_text_printf(&builder->functions, ") {\n");
  wf_gpu_print_coordinates(builder, space);
  wf_text_printf(&builder->functions, "  return ");
  wf_gpu_print_offset(builder, space, operand);
  wf_text_printf(&builder->functions, ";\n}\n");
}
