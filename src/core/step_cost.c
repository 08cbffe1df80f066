// What the profiler says of a step: its name, and the bytes and arithmetic that it cannot avoid.
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/util.h"
#include "core/kernels/attention.h"
#include "core/kernels/bands.h"
#include "core/kernels/fft.h"
#include "core/kernels/rowwise.h"
#include "core/profile.h"

// What does not fit is left out.
static WF_PRINTF(2, 3) void append(wf_profile_entry *entry, const char *format, ...) {
  size_t used = strlen(entry->name);
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(entry->name + used, sizeof entry->name - used, format, arguments);
  va_end(arguments);
}

static void append_shape(wf_profile_entry *entry, int ndim, const int64_t *shape) {
  append(entry, "(");
  for (int axis = 0; axis < ndim; axis++) append(entry, "%s%" PRId64, axis ? "," : "", shape[axis]);
  append(entry, ")");
}

static void append_ops(wf_profile_entry *entry, const char *lead, const wf_program *program) {
  bool any = false;
  for (int i = 0; program && i < program->instruction_count; i++) {
    int op = program->instructions[i].op;
    if (op >= WF_OP_COUNT) continue;
    append(entry, "%s%s", any ? " " : lead, wf_scalar_ops[op].name);
    any = true;
  }
  if (any) append(entry, "]");
}

// One kernel serves many ops, and a user knows only the ops.
static const char *op_name(const wf_step *step) {
  static const char *const names[WF_ROWWISE_OP_COUNT] = {
      [WF_ROWWISE_SOFTMAX] = "softmax",
      [WF_ROWWISE_LOG_SOFTMAX] = "log_softmax",
      [WF_ROWWISE_LOGSUMEXP] = "logsumexp",
      [WF_ROWWISE_RMS_NORM] = "rms_norm",
      [WF_ROWWISE_LAYER_NORM] = "layer_norm",
      [WF_ROWWISE_CROSS_ENTROPY] = "cross_entropy",
      [WF_ROWWISE_CROSS_ENTROPY_SLOPE] = "cross_entropy_grad",
      [WF_ROWWISE_RMS_NORM_GRAD] = "rms_norm_grad",
      [WF_ROWWISE_LAYER_NORM_GRAD] = "layer_norm_grad"};
  if (step->kernel != WF_KERNEL_ROWWISE) return step->name;
  return names[((const wf_rowwise_attributes *)step->attributes)->op];
}

static void write_name(const wf_step *step, wf_profile_entry *entry) {
  const wf_operand *result = step->kernel == WF_KERNEL_MAP ? step->program->stores
                             : step->output_count > 1      ? step->outputs
                                                           : &step->output;
  append(entry, "%s ", op_name(step));
  for (int i = 0; i < step->input_count && i < 2; i++) {
    append_shape(entry, step->inputs[i].ndim, step->inputs[i].shape);
  }
  if (step->kernel == WF_KERNEL_REDUCE) {
    append_shape(entry, step->program->ndim, step->program->shape);
  }
  bool has_source = step->input_count || step->kernel == WF_KERNEL_REDUCE;
  append(entry, "%s%s", has_source ? " -> " : "", wf_dtype_name(result->dtype));
  append_shape(entry, result->ndim, result->shape);
  append_ops(entry, " [", step->program);
  append_ops(entry, " then [", step->epilogue);
}

static double element_count(int ndim, const int64_t *shape) {
  double count = 1;
  for (int axis = 0; axis < ndim; axis++) count *= (double)shape[axis];
  return count;
}

static double size_of(const wf_operand *operand) {
  return element_count(operand->ndim, operand->shape);
}

static double length_from_end(const wf_operand *operand, int place) {
  return (double)operand->shape[operand->ndim - place];
}

// An axis that is broadcast counts once.
static double bytes_of(const wf_operand *operands, int count) {
  double total = 0;
  for (const wf_operand *operand = operands; count-- > 0; operand++) {
    double bytes = (double)wf_dtype_size(operand->dtype);
    for (int axis = 0; axis < operand->ndim; axis++) {
      if (!operand->strides || operand->strides[axis]) bytes *= (double)operand->shape[axis];
    }
    total += bytes;
  }
  return total;
}

static void add_program(const wf_program *program, wf_profile_entry *entry) {
  if (!program) return;
  entry->bytes += bytes_of(program->loads, program->load_count) +
                  bytes_of(program->stores, program->store_count);
  int op_count = 0;
  for (int i = 0; i < program->instruction_count; i++) {
    op_count += program->instructions[i].op < WF_OP_COUNT;
  }
  entry->flops += op_count * element_count(program->ndim, program->shape);
}

static double kernel_bytes(const wf_step *step) {
  if (step->kernel == WF_KERNEL_MAP) return 0;
  const wf_operand *in = step->inputs;
  if (step->kernel == WF_KERNEL_SCATTER) return bytes_of(in + 1, 2) + bytes_of(in + 2, 1);
  double written = step->epilogue ? 0 : bytes_of(&step->output, 1);
  if (step->kernel != WF_KERNEL_GATHER) return written + bytes_of(in, step->input_count);
  double picked = size_of(&step->output) * (double)wf_dtype_size(in->dtype);
  return written + fmin(picked, bytes_of(in, 1)) + bytes_of(in + 1, 1);
}

// Each element of y meets all the weights of its channel.
static double conv_flops(const wf_operand *y, const wf_operand *weights) {
  return weights->shape[0] ? 2 * size_of(y) * size_of(weights) / (double)weights->shape[0] : 0;
}

// The forward pass makes two products over the pairs that are seen, and the gradient five.
static double attention_flops(const wf_step *step) {
  const wf_attention_attributes *how = step->attributes;
  const wf_operand *queries = step->inputs, *values = &step->inputs[WF_ATTENTION_VALUES];
  int64_t query_count = queries->shape[queries->ndim - 2],
          key_count = values->shape[values->ndim - 2];
  double pairs = 0;
  for (int64_t position = key_count - query_count; position < key_count; position++) {
    int64_t first = wf_max64(position - how->behind, 0);
    pairs += (double)wf_max64(wf_min64(position + how->ahead + 1, key_count) - first, 0);
  }
  double width = length_from_end(queries, 1), value_width = length_from_end(values, 1);
  double depth =
      step->kernel == WF_KERNEL_ATTENTION ? width + value_width : 3 * width + 2 * value_width;
  return 2 * element_count(queries->ndim - 2, queries->shape) * pairs * depth;
}

static double fft_flops(const wf_step *step) {
  const wf_fft_attributes *fft = step->attributes;
  double rows = element_count(step->output.ndim - 1, step->output.shape);
  return (fft->is_real ? 2.5 : 5) * rows * (double)fft->length * log2((double)fft->length);
}

static double kernel_flops(const wf_step *step) {
  const wf_operand *in = step->inputs, *out = &step->output;
  switch (step->kernel) {
  case WF_KERNEL_REDUCE: return element_count(step->program->ndim, step->program->shape);
  case WF_KERNEL_SCAN: return size_of(out);
  case WF_KERNEL_MATMUL:
  case WF_KERNEL_GATHER_MM:
  case WF_KERNEL_QUANTIZED_MM: return 2 * size_of(out) * length_from_end(in, 1);
  case WF_KERNEL_CONV: return conv_flops(out, &in[1]);
  case WF_KERNEL_CONV_INPUT_GRAD: return conv_flops(&in[0], &in[1]);
  case WF_KERNEL_CONV_WEIGHT_GRAD: return conv_flops(&in[1], out);
  case WF_KERNEL_ATTENTION:
  case WF_KERNEL_ATTENTION_GRAD: return attention_flops(step);
  case WF_KERNEL_FFT: return fft_flops(step);
  default: return 0;
  }
}

// Bands are named after their steps, and count what those would if they ran apart.
static void describe_bands(const wf_bands *bands, wf_profile_entry *entry) {
  append(entry, "bands:");
  entry->bytes = entry->flops = 0;
  for (int i = 0; i < bands->step_count; i++) {
    wf_profile_entry part = {0};
    wf_describe_step(&bands->steps[i], &part);
    append(entry, "%s %s", i ? ";" : "", part.name);
    entry->bytes += part.bytes;
    entry->flops += part.flops;
  }
}

void wf_describe_step(const wf_step *step, wf_profile_entry *entry) {
  if (step->kernel == WF_KERNEL_BANDS) {
    describe_bands(step->attributes, entry);
    return;
  }
  write_name(step, entry);
  entry->bytes = kernel_bytes(step);
  entry->flops = kernel_flops(step);
  add_program(step->program, entry);
  add_program(step->epilogue, entry);
}
