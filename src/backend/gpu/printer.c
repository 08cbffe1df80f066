// Prints the functions that load a program's inputs and store its results.
#include "backend/gpu/printer.h"

#include <stdio.h>

#include "backend/gpu/instruction.h"

enum { VECTOR_BYTES = 16, MAX_LANES = 8 };

static const wf_operand *operand_of(const wf_program *program, int operand) {
  int store = operand - program->load_count;
  return store < 0 ? &program->loads[operand] : &program->stores[store];
}

static int size_of(const wf_program *program, int operand) {
  return (int)wf_dtype_size(operand_of(program, operand)->dtype);
}

static bool allows_lanes(const wf_gpu_walk *walk, int lanes) {
  const wf_gpu_space *space = &walk->space;
  int inner = space->first_axis[walk->lane_range + 1] - 1;
  if (inner < space->first_axis[walk->lane_range] || space->shape[inner] % lanes) return false;
  for (int i = 0; i < space->operand_count; i++) {
    if (space->strides[i][inner] == 0) continue;
    int bytes = lanes * size_of(walk->program, i);
    if (space->strides[i][inner] != 1 || bytes > VECTOR_BYTES) return false;
    if (operand_of(walk->program, i)->alignment < bytes) return false;
    for (int axis = 0; axis < space->ndim; axis++) {
      if (axis != inner && space->strides[i][axis] % lanes) return false;
    }
  }
  return true;
}

int wf_gpu_widest_lanes(const wf_gpu_walk *walk) {
  int lanes = MAX_LANES;
  while (lanes > 1 && !allows_lanes(walk, lanes)) lanes /= 2;
  return lanes;
}

// Prints a call that reads or writes an operand, up to the value to write.
static void print_access(wf_gpu_builder *builder, const wf_gpu_walk *walk, int operand) {
  wf_text *text = &builder->functions;
  bool written = operand >= walk->program->load_count, vector = wf_gpu_is_vector(walk, operand);
  int size = size_of(walk->program, operand);
  char name[48];
  snprintf(name, sizeof name, "%s_array%d", walk->space.name, operand);
  wf_gpu_array(builder, name, operand_of(walk->program, operand), written);
  wf_text_printf(text, written ? "write_" : "read_");
  if (vector) {
    wf_text_printf(text, "vector(ELEMENT(%s, ", name);
  } else {
    wf_text_printf(text, "%d(ELEMENT(%s, ", 8 * size, name);
  }
  wf_gpu_print_offset(builder, &walk->space, operand);
  wf_text_printf(text, ", %d)", size);
  if (vector) wf_text_printf(text, ", %d", size * walk->lanes);
}

static int staged_start(const wf_gpu_walk *walk, int load) {
  return __builtin_popcount(walk->staged & ((1U << load) - 1)) * walk->staged_size;
}

static void print_stage(wf_gpu_builder *builder, const wf_gpu_walk *walk) {
  wf_text *text = &builder->functions;
  wf_text_printf(text, "FUNCTION void %s_stage(", walk->space.name);
  wf_gpu_print_positions(builder, &walk->space);
  wf_text_printf(text, ", i32 slot) {\n");
  wf_gpu_print_coordinates(builder, &walk->space);
  for (int i = 0; i < walk->program->load_count; i++) {
    if (!(walk->staged >> i & 1)) continue;
    wf_text_printf(text, "  staged[%d + slot] = ", staged_start(walk, i));
    print_access(builder, walk, i);
    wf_text_printf(text, ");\n");
  }
  wf_text_printf(text, "}\n");
}

static void print_load(wf_gpu_builder *builder, const wf_gpu_walk *walk) {
  wf_text *text = &builder->functions;
  const wf_program *program = walk->program;
  const char *name = walk->space.name;
  wf_text_printf(text, "struct %s_inputs {\n  u32 faults;\n", name);
  for (int i = 0; i < program->load_count; i++) {
    const char *bits = wf_gpu_bits_type(program->loads[i].dtype);
    wf_text_printf(text, "  %s load%d;\n", wf_gpu_is_vector(walk, i) ? "u32x4" : bits, i);
  }
  wf_text_printf(text, "};\nFUNCTION %s_inputs %s_load(", name, name);
  wf_gpu_print_positions(builder, &walk->space);
  wf_text_printf(text, "%s) {\n  %s_inputs inputs;\n", walk->staged ? ", i32 slot" : "", name);
  wf_gpu_print_coordinates(builder, &walk->space);
  if (wf_gpu_has_op(program, WF_OP_COMMIT)) {
    wf_text_printf(text, "  inputs.faults = read_32(%s_fault);\n", name);
  } else {
    wf_text_printf(text, "  inputs.faults = 0u;\n");
  }
  for (int i = 0; i < program->load_count; i++) {
    wf_text_printf(text, "  inputs.load%d = ", i);
    if (walk->staged >> i & 1) {
      wf_text_printf(text, "%s(staged[%d + slot]", wf_gpu_bits_type(program->loads[i].dtype),
                     staged_start(walk, i));
    } else {
      print_access(builder, walk, i);
    }
    wf_text_printf(text, ");\n");
  }
  wf_text_printf(text, "  return inputs;\n}\n");
}

static void print_value(wf_gpu_builder *builder, const wf_gpu_walk *walk) {
  const char *name = walk->space.name;
  int last = walk->program->instruction_count - 1;
  wf_text_printf(&builder->functions, "FUNCTION %s %s_value(%s_inputs inputs, i32 lane) {\n",
                 wf_gpu_bits_type(walk->program->instructions[last].dtype), name, name);
  wf_gpu_print_instructions(builder, walk);
  wf_text_printf(&builder->functions, "  return v%d;\n}\n", last);
}

// `result` is the dtype of an epilogue's result, and otherwise unset.
static void print_store(wf_gpu_builder *builder, const wf_gpu_walk *walk, wf_dtype result) {
  wf_text *text = &builder->functions;
  const wf_program *program = walk->program;
  const char *name = walk->space.name;
  wf_text_printf(text, "FUNCTION void %s_store(%s_inputs inputs, ", name, name);
  wf_gpu_print_positions(builder, &walk->space);
  if (result)
    wf_text_printf(text, ", %s result", walk->lanes > 1 ? "u32x4" : wf_gpu_bits_type(result));
  wf_text_printf(text, ") {\n");
  wf_gpu_print_coordinates(builder, &walk->space);
  if (walk->lanes > 1) {
    for (int i = 0; i < program->store_count; i++) {
      wf_text_printf(text, "  u32x4 store%d = zero_vector();\n", i);
    }
    wf_text_printf(text, "  UNROLLED for (i32 lane = 0; lane < %d; lane++) {\n", walk->lanes);
  }
  wf_gpu_print_instructions(builder, walk);
  if (walk->lanes > 1) {
    for (int i = 0; i < program->store_count; i++) {
      wf_text_printf(text, "    set_lane(store%d, lane, %d, u64(v%d));\n", i,
                     size_of(program, program->load_count + i), program->stored[i]);
    }
    wf_text_printf(text, "  }\n");
  }
  for (int i = 0; i < program->store_count; i++) {
    wf_text_printf(text, "  ");
    print_access(builder, walk, program->load_count + i);
    wf_text_printf(text, walk->lanes > 1 ? ", store%d);\n" : ", v%d);\n",
                   walk->lanes > 1 ? i : program->stored[i]);
  }
  wf_text_printf(text, "}\n");
}

static void print_program(wf_gpu_builder *builder, const wf_gpu_walk *walk, wf_dtype result) {
  wf_gpu_declare_space(builder, &walk->space);
  wf_gpu_declare_instructions(builder, walk);
  if (walk->staged) print_stage(builder, walk);
  print_load(builder, walk);
  if (walk->program->store_count > 0) {
    print_store(builder, walk, result);
  } else {
    print_value(builder, walk);
  }
}

void wf_gpu_print_program(wf_gpu_builder *builder, const wf_gpu_walk *walk) {
  print_program(builder, walk, WF_NO_DTYPE);
}

// The axis of `space` that starts where `axis` of `output` does, of which it may be a part.
static int matching_axis(const wf_gpu_space *space, const wf_operand *output, int axis) {
  int64_t rows = wf_gpu_element_count(axis, output->shape);
  int found = 0;
  for (int64_t covered = 1; covered < rows; found++) covered *= space->shape[found];
  return found;
}

// Returns the lanes of the result that finish takes.
static int print_finish(wf_gpu_builder *builder, const wf_operand *output,
                        const wf_program *epilogue, int column_axis, int most_lanes) {
  const wf_instruction result = {.op = WF_OP_RESULT, .dtype = output->dtype};
  const uint8_t stored = 0;
  const wf_program plain = {.instruction_count = 1,
                            .store_count = 1,
                            .instructions = &result,
                            .stores = output,
                            .stored = &stored};
  wf_gpu_walk walk = {
      .program = epilogue ? epilogue : &plain, .lanes = most_lanes, .lane_range = 1};
  if (epilogue) {
    wf_gpu_space_of_program(&walk.space, "epilogue", epilogue);
  } else {
    wf_gpu_space_init(&walk.space, "epilogue", output->ndim, output->shape);
    wf_gpu_space_add_dense(&walk.space, output->shape);
  }
  bool flat = column_axis < 0;
  uint32_t columns = flat ? 0 : UINT32_MAX << matching_axis(&walk.space, output, column_axis);
  wf_gpu_space_deal(&walk.space, flat ? 1 : 2, columns, 0);
  while (walk.lanes > 1 && !allows_lanes(&walk, walk.lanes)) walk.lanes /= 2;
  print_program(builder, &walk, output->dtype);

  wf_text *text = &builder->functions;
  const char *positions = flat ? "i0" : "i0, i1";
  wf_text_printf(text, "#define to_result to_%s\n", wf_dtype_name(output->dtype));
  wf_text_printf(text, "FUNCTION void finish(");
  wf_gpu_print_positions(builder, &walk.space);
  wf_text_printf(text, ", %s result) {\n  epilogue_store(epilogue_load(%s), %s, result);\n}\n",
                 walk.lanes > 1 ? "u32x4" : wf_gpu_bits_type(output->dtype), positions, positions);
  return walk.lanes;
}

void wf_gpu_print_finish(wf_gpu_builder *builder, int column_axis) {
  const wf_step *step = builder->job->step;
  print_finish(builder, &step->output, step->epilogue, column_axis, 1);
}

int wf_gpu_print_vector_finish(wf_gpu_builder *builder, int column_axis, int most_lanes) {
  const wf_step *step = builder->job->step;
  int size = (int)wf_dtype_size(step->output.dtype);
  if (most_lanes * size > VECTOR_BYTES) most_lanes = VECTOR_BYTES / size;
  int lanes = print_finish(builder, &step->output, step->epilogue, column_axis, most_lanes);
  wf_gpu_constant(builder, "RESULT_SIZE", size);
  wf_text *text = &builder->functions;
  wf_text_printf(text, "FUNCTION void finish_vector(index row, index column, u32x4 results) {\n");
  if (lanes > 1) {
    wf_text_printf(text, "  finish(row, column, results);\n}\n");
  } else {
    wf_text_printf(text, "  finish(row, column, lane_%d(results, 0));\n}\n", 8 * size);
  }
  return lanes;
}

void wf_gpu_print_partial_finish(wf_gpu_builder *builder, wf_dtype dtype, int64_t rows,
                                 int64_t columns) {
  const int64_t shape[] = {rows, columns};
  const wf_operand partial = {
      .dtype = dtype, .ndim = columns ? 2 : 1, .shape = shape, .address = WF_GPU_IN_WORKSPACE};
  builder->job->lowering->workspace_bytes =
      (size_t)wf_gpu_element_count(partial.ndim, shape) * wf_dtype_size(dtype);
  print_finish(builder, &partial, NULL, columns ? 1 : -1, 1);
}
