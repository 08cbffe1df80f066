// Prints the instructions of a program.
//
// Values pass between instructions as bits. That rounds each to its dtype, and lets the ops that
// only move data keep a NaN's payload; compilers remove the conversions that change nothing.
#include "backend/gpu/instruction.h"

#include <inttypes.h>

bool wf_gpu_has_op(const wf_program *program, int op) {
  for (int i = 0; i < program->instruction_count; i++) {
    if (program->instructions[i].op == op) return true;
  }
  return false;
}

void wf_gpu_declare_instructions(wf_gpu_builder *builder, const wf_gpu_walk *walk) {
  const wf_program *program = walk->program;
  const char *name = walk->space.name;
  for (int i = 0; i < program->scalar_count; i++) {
    wf_gpu_slot slot = {.kind = WF_SLOT_SCALAR, .value = program->scalars[i]};
    wf_gpu_parameter(builder, "u64", slot, "%s_scalar%d", name, i);
  }
  bool checks = wf_gpu_has_op(program, WF_OP_CHECK_INDEX);
  if (checks || wf_gpu_has_op(program, WF_OP_COMMIT)) {
    wf_gpu_parameter(builder, "address", (wf_gpu_slot){WF_SLOT_FAULT, checks, 0}, "%s_fault", name);
  }
  if (checks) {
    wf_gpu_slot slot = {.value = builder->job->step->fault_bit};
    wf_gpu_parameter(builder, "u32", slot, "%s_fault_bit", name);
  }
}

static uint64_t all_bits_of(wf_dtype dtype) {
  return UINT64_MAX >> (64 - 8 * wf_dtype_size(dtype));
}

// Prints the expression of an instruction that works on bits; false if it needs numbers.
static bool print_move(wf_text *text, const wf_gpu_walk *walk, const wf_instruction *instruction) {
  const char *name = walk->space.name;
  int a = instruction->arguments[0], b = instruction->arguments[1], c = instruction->arguments[2];
  size_t width = 8 * wf_dtype_size(instruction->dtype);
  switch (instruction->op) {
  case WF_OP_LOAD:
    if (wf_gpu_is_vector(walk, a)) {
      wf_text_printf(text, "lane_%zu(inputs.load%d, lane)", width, a);
    } else {
      wf_text_printf(text, "inputs.load%d", a);
    }
    return true;
  case WF_OP_SCALAR:
    wf_text_printf(text, "%s(%s_scalar%d & 0x%" PRIx64 "ul)", wf_gpu_bits_type(instruction->dtype),
                   name, a, all_bits_of(instruction->dtype));
    return true;
  case WF_OP_RESULT:
    if (walk->lanes > 1) {
      wf_text_printf(text, "lane_%zu(result, lane)", width);
    } else {
      wf_text_printf(text, "result");
    }
    return true;
  case WF_OP_CAST:
    if (walk->program->instructions[a].dtype != instruction->dtype) return false;
    wf_text_printf(text, "v%d", a);
    return true;
  case WF_OP_BITCAST: wf_text_printf(text, "v%d", a); return true;
  case WF_OP_WHERE: wf_text_printf(text, "v%d != 0u ? v%d : v%d", a, b, c); return true;
  case WF_OP_COMMIT: wf_text_printf(text, "inputs.faults == 0u ? v%d : v%d", a, b); return true;
  case WF_OP_COMPLEX: wf_text_printf(text, "join_words(v%d, v%d)", a, b); return true;
  case WF_OP_REAL: wf_text_printf(text, "u32(v%d)", a); return true;
  case WF_OP_IMAG: wf_text_printf(text, "u32(v%d >> 32)", a); return true;
  case WF_OP_CHECK_INDEX:
    wf_text_printf(text, "check_index(i64(v%d), i64(v%d), %s_fault, %s_fault_bit)", a, b, name,
                   name);
    return true;
  default: return false;
  }
}

static void print_cast(wf_gpu_builder *builder, wf_dtype from, wf_dtype to) {
  wf_text *text = &builder->functions;
  const char *source = wf_gpu_number_type(builder, from), *target = wf_gpu_number_type(builder, to);
  if (to == WF_BOOL) {
    wf_text_printf(text, "i32(a != %s(0))", source);
  } else if (wf_dtype_is_float(from) && wf_dtype_is_integer(to)) {
    bool is_signed = wf_dtype_is_signed_integer(to);
    uint64_t high = all_bits_of(to) >> is_signed, low = is_signed ? ~high : 0;
    wf_text_printf(text, "SATURATE(%s, %s, a, %s(0x%" PRIx64 "ul), %s(0x%" PRIx64 "ul))", source,
                   target, target, low, target, high);
  } else {
    wf_text_printf(text, "%s(a)", target);
  }
}

// Prints a block that opens the operands as a, b and c, and closes the result into v<number>.
static void print_arithmetic(wf_gpu_builder *builder, const wf_program *program, int number) {
  wf_text *text = &builder->functions;
  const wf_instruction *instruction = &program->instructions[number];
  const wf_scalar_info *info = &wf_scalar_ops[instruction->op];
  wf_dtype operands = program->instructions[instruction->arguments[0]].dtype;
  wf_text_printf(text, "0u; {");
  for (int i = 0; i < info->arity; i++) {
    wf_text_printf(text, " %s %c = from_%s(v%d);", wf_gpu_number_type(builder, operands), 'a' + i,
                   wf_dtype_name(operands), instruction->arguments[i]);
  }
  const char *type = wf_gpu_number_type(builder, instruction->dtype);
  wf_text_printf(text, " %s%s r = ", wf_dtype_is_float(instruction->dtype) ? "EXACT " : "", type);
  if (instruction->op == WF_OP_CAST) {
    print_cast(builder, operands, instruction->dtype);
  } else {
    wf_text_printf(text, "%s(%s)", type,
                   wf_dtype_is_float(operands) ? info->gpu_float : info->gpu_integer);
  }
  wf_text_printf(text, "; v%d = to_%s(r); }\n", number, wf_dtype_name(instruction->dtype));
}

// Prints a call of the library's function for this op on halves; false if there is none.
static bool print_half_arithmetic(wf_gpu_builder *builder, const wf_instruction *instruction) {
  int op = instruction->op;
  bool is_half = instruction->dtype == WF_FLOAT16 || instruction->dtype == WF_BFLOAT16;
  if (!builder->job->target->has_half_arithmetic || !is_half) return false;
  if (op != WF_OP_ADD && op != WF_OP_SUB && op != WF_OP_MUL && op != WF_OP_ERF) return false;
  wf_text *text = &builder->functions;
  wf_text_printf(text, "%s_%s(", wf_scalar_ops[op].name, wf_dtype_name(instruction->dtype));
  for (int i = 0; i < wf_scalar_ops[op].arity; i++)
    wf_text_printf(text, "%sv%d", i ? ", " : "", instruction->arguments[i]);
  wf_text_printf(text, ")");
  return true;
}

void wf_gpu_print_instructions(wf_gpu_builder *builder, const wf_gpu_walk *walk) {
  wf_text *text = &builder->functions;
  for (int i = 0; i < walk->program->instruction_count; i++) {
    const wf_instruction *instruction = &walk->program->instructions[i];
    wf_text_printf(text, "    %s v%d = ", wf_gpu_bits_type(instruction->dtype), i);
    if (print_move(text, walk, instruction) || print_half_arithmetic(builder, instruction)) {
      wf_text_printf(text, ";\n");
    } else {
      print_arithmetic(builder, walk->program, i);
    }
  }
}
