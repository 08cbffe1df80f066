// Lowers a program over fourteen dtypes to lane ops over six classes.
//
// It freely adds values that may never be used; the scheduler drops them.
#include "backend/cpu/pipeline/compile.h"

// An instruction's value, ready to compute with and ready to move. The two differ only for
// float16, whose bits would not all survive a trip through float32.
typedef struct forms {
  int number, bits;
} forms;

static wf_lane_class class_of(wf_dtype dtype) {
  switch (dtype) {
  case WF_FLOAT16:
  case WF_BFLOAT16:
  case WF_FLOAT32: return WF_CLASS_F32;
  case WF_UINT32: return WF_CLASS_U32;
  case WF_FLOAT64: return WF_CLASS_F64;
  case WF_INT64: return WF_CLASS_I64;
  case WF_UINT64:
  case WF_COMPLEX64: return WF_CLASS_U64;
  default: return WF_CLASS_I32;
  }
}

static bool is_wide(wf_dtype dtype) { return wf_dtype_size(dtype) == 8; }

static const wf_lane_op *find_op(int op, wf_dtype dtype) {
  return (wf_dtype_is_float(dtype) ? wf_float_ops : wf_integer_ops)[op][class_of(dtype)];
}

static int add(wf_lowered *out, wf_value value) {
  out->values[out->count] = value;
  return out->count++;
}

static int uniform(wf_lowered *out, wf_uniform value) {
  return add(out, (wf_value){.kind = WF_VALUE_UNIFORM, .uniform = value});
}

static int literal(wf_lowered *out, wf_dtype dtype, uint64_t bits) {
  return uniform(out, (wf_uniform){WF_UNIFORM_LITERAL, dtype, bits});
}

static int apply(wf_lowered *out, const wf_lane_op *op, int count, int a, int b, int c) {
  return add(out, (wf_value){.kind = WF_VALUE_OP,
                             .op = op,
                             .operand_count = count,
                             .operands = {(int16_t)a, (int16_t)b, (int16_t)c}});
}

// A NULL op does nothing.
static int unary(wf_lowered *out, const wf_lane_op *op, int a) {
  return op ? apply(out, op, 1, a, a, a) : a;
}

static int with_literal(wf_lowered *out, int op, wf_dtype dtype, int a, uint64_t bits) {
  return apply(out, find_op(op, dtype), 2, a, literal(out, dtype, bits), a);
}

static int convert(wf_lowered *out, int a, wf_dtype from, wf_dtype to) {
  return unary(out, wf_move_ops.convert[class_of(from)][class_of(to)], a);
}

static forms exact(int value) { return (forms){value, value}; }

static forms rounded(wf_lowered *out, int value, wf_dtype dtype) {
  int number = unary(out, wf_move_ops.round[dtype], value);
  if (dtype != WF_FLOAT16) return exact(number);
  return (forms){number, unary(out, wf_move_ops.float16_to_bits, value)};
}

static forms from_bits(wf_lowered *out, int bits, wf_dtype dtype) {
  if (dtype != WF_FLOAT16) return exact(bits);
  return (forms){unary(out, wf_move_ops.float16_from_bits, bits), bits};
}

static forms load(wf_lowered *out, int port, wf_dtype dtype) {
  int memory = add(out, (wf_value){.kind = WF_VALUE_PORT, .port = port});
  if (wf_dtype_size(dtype) >= 4) return exact(memory);
  int number = unary(out, wf_move_ops.load[dtype], memory);
  if (dtype != WF_FLOAT16) return exact(number);
  return (forms){number, unary(out, wf_move_ops.load[WF_UINT16], memory)};
}

static forms scalar(wf_lowered *out, int index, wf_dtype dtype) {
  int number = uniform(out, (wf_uniform){WF_UNIFORM_SCALAR, dtype, (uint64_t)index});
  if (dtype != WF_FLOAT16) return exact(number);
  return (forms){number, uniform(out, (wf_uniform){WF_UNIFORM_SCALAR, WF_UINT16, (uint64_t)index})};
}

// Saturates to an integer that is wide enough, and then clamps that.
static int float_to_integer(wf_lowered *out, int a, wf_dtype from, wf_dtype to) {
  if (is_wide(to)) return convert(out, convert(out, a, from, WF_FLOAT64), WF_FLOAT64, to);
  if (!is_wide(from) && wf_dtype_size(to) == 4) return convert(out, a, from, to);
  wf_dtype between = is_wide(from) ? WF_INT64 : WF_INT32;
  bool is_signed = wf_dtype_is_signed_integer(to);
  uint64_t greatest = (UINT64_C(1) << (8 * wf_dtype_size(to) - is_signed)) - 1;
  a = with_literal(out, WF_OP_MINIMUM, between, convert(out, a, from, between), greatest);
  a = with_literal(out, WF_OP_MAXIMUM, between, a, is_signed ? ~greatest : 0);
  return convert(out, a, between, to);
}

// Narrows the result of comparing two values of `dtype`.
static forms comparison(wf_lowered *out, int value, wf_dtype dtype) {
  return exact(is_wide(dtype) ? convert(out, value, WF_INT64, WF_BOOL) : value);
}

static forms cast(wf_lowered *out, forms a, wf_dtype from, wf_dtype to) {
  if (from == to) return a;
  if (to == WF_BOOL) {
    return comparison(out, with_literal(out, WF_OP_NOT_EQUAL, from, a.number, 0), from);
  }
  if (wf_dtype_is_float(from) && !wf_dtype_is_float(to)) {
    return exact(float_to_integer(out, a.number, from, to));
  }
  return rounded(out, convert(out, a.number, from, to), to);
}

// bfloat16 lies in the high half of its lane, and other small types in the low bits.
static forms bitcast(wf_lowered *out, forms a, wf_dtype from, wf_dtype to) {
  int bits = a.bits;
  if (from == WF_BFLOAT16) bits = with_literal(out, WF_OP_RIGHT_SHIFT, WF_UINT32, bits, 16);
  if (to == WF_BFLOAT16) return exact(with_literal(out, WF_OP_LEFT_SHIFT, WF_UINT32, bits, 16));
  return to == WF_FLOAT16 ? from_bits(out, bits, to) : rounded(out, bits, to);
}

static forms choose(wf_lowered *out, int condition, forms a, forms b, wf_dtype dtype) {
  const wf_lane_op *op = is_wide(dtype) ? wf_move_ops.where_64 : wf_move_ops.where_32;
  if (is_wide(dtype)) condition = convert(out, condition, WF_BOOL, WF_INT64);
  int number = apply(out, op, 3, condition, a.number, b.number);
  if (dtype != WF_FLOAT16) return exact(number);
  return (forms){number, apply(out, op, 3, condition, a.bits, b.bits)};
}

static int make_complex(wf_lowered *out, int real, int imaginary) {
  int low = convert(out, real, WF_UINT32, WF_UINT64);
  int high = convert(out, imaginary, WF_UINT32, WF_UINT64);
  high = with_literal(out, WF_OP_LEFT_SHIFT, WF_UINT64, high, 32);
  return apply(out, find_op(WF_OP_BITWISE_OR, WF_UINT64), 2, low, high, low);
}

// Whether the result is always one of the operands, or zero.
static bool needs_no_rounding(int op) {
  return op == WF_OP_RELU || op == WF_OP_MAXIMUM || op == WF_OP_MINIMUM;
}

static forms compute(wf_lowered *out, int op, const forms *operands, wf_dtype dtype) {
  const wf_scalar_info *info = &wf_scalar_ops[op];
  int a = operands[0].number, b = operands[info->arity - 1].number;
  // As a product, a square would need a copy of its operand in a place.
  bool squares = op == WF_OP_MUL && a == b && class_of(dtype) == WF_CLASS_F32;
  int value = squares ? unary(out, wf_move_ops.square, a)
                      : apply(out, find_op(op, dtype), info->arity, a, b, a);
  if (info->rule == WF_RULE_COMPARE) return comparison(out, value, dtype);
  return needs_no_rounding(op) && dtype != WF_FLOAT16 ? exact(value) : rounded(out, value, dtype);
}

// False if the op has no vector function for `from`, the dtype of its first operand.
static bool lower_op(wf_lowered *out, const wf_instruction *instruction, const forms *operands,
                     wf_dtype from, forms *result) {
  wf_dtype to = instruction->dtype;
  int a = operands[0].number, b = operands[1].number;
  switch (instruction->op) {
  case WF_OP_CAST: *result = cast(out, operands[0], from, to); break;
  case WF_OP_BITCAST: *result = bitcast(out, operands[0], from, to); break;
  case WF_OP_WHERE: *result = choose(out, a, operands[1], operands[2], to); break;
  case WF_OP_COMPLEX: *result = exact(make_complex(out, a, b)); break;
  case WF_OP_REAL: *result = exact(convert(out, a, WF_UINT64, WF_UINT32)); break;
  case WF_OP_IMAG:
    a = with_literal(out, WF_OP_RIGHT_SHIFT, WF_UINT64, a, 32);
    *result = exact(convert(out, a, WF_UINT64, WF_UINT32));
    break;
  case WF_OP_CHECK_INDEX: *result = exact(apply(out, wf_move_ops.check_index, 2, a, b, a)); break;
  case WF_OP_COMMIT: {
    int faulted = uniform(out, (wf_uniform){WF_UNIFORM_FAULTED, WF_BOOL, 0});
    *result = choose(out, faulted, operands[1], operands[0], to);
    break;
  }
  default:
    if (from == WF_COMPLEX64 || !find_op(instruction->op, from)) return false;
    *result = compute(out, instruction->op, operands, from);
  }
  return true;
}

static void add_store(wf_lowered *out, forms value, wf_dtype dtype) {
  out->stores[out->store_count].value = value.bits;
  out->stores[out->store_count++].stage = is_wide(dtype) ? NULL
                                          : dtype == WF_BFLOAT16
                                              ? wf_move_ops.store_bfloat16
                                              : wf_move_ops.store[wf_dtype_size(dtype)];
}

wf_status wf_lower(const wf_program *program, wf_dtype result_dtype, wf_lowered *lowered) {
  lowered->count = lowered->store_count = 0;
  lowered->input_ports = program->load_count + (result_dtype != WF_NO_DTYPE);
  lowered->has_64_bits = false;
  const wf_instruction *instructions = program->instructions;
  forms values[WF_MAX_INSTRUCTIONS];
  for (int i = 0; i < program->instruction_count; i++) {
    const uint8_t *arguments = instructions[i].arguments;
    int op = instructions[i].op;
    wf_dtype dtype = instructions[i].dtype;
    lowered->has_64_bits |= is_wide(dtype);
    if (op == WF_OP_LOAD) {
      values[i] = load(lowered, arguments[0], dtype);
    } else if (op == WF_OP_SCALAR) {
      values[i] = scalar(lowered, program->scalars[arguments[0]], dtype);
    } else if (op == WF_OP_RESULT) {
      forms result = load(lowered, program->load_count, result_dtype);
      values[i] = cast(lowered, result, result_dtype, dtype);
    } else {
      forms operands[] = {values[arguments[0]], values[arguments[1]], values[arguments[2]]};
      wf_dtype from = instructions[arguments[0]].dtype;
      if (!lower_op(lowered, &instructions[i], operands, from, &values[i])) {
        return wf_fail(WF_UNSUPPORTED_ERROR, "[%s] the CPU has no kernel for %s",
                       wf_scalar_ops[op].name, wf_dtype_name(from));
      }
    }
  }
  int last = program->instruction_count - 1;
  for (int i = 0; i < program->store_count; i++) {
    add_store(lowered, values[program->stored[i]], instructions[program->stored[i]].dtype);
  }
  if (program->store_count == 0) add_store(lowered, values[last], instructions[last].dtype);
  return WF_OK;
}
