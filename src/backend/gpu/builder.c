// Assembles the source and the slots of one launch.
#include "backend/gpu/builder.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "backend/gpu/library.h"
#include "base/util.h"

static const struct {
  const char *first_line, *prelude, *library, *math;
} dialects[] = {
    [WF_GPU_CUDA] = {"", wf_gpu_cuda_prelude_text, wf_gpu_cuda_library_text, ""},
    [WF_GPU_GLSL] = {"#version 460\n", wf_gpu_glsl_prelude_text, wf_gpu_glsl_library_text,
                     wf_gpu_glsl_math_text},
};

static const char *const number_names[] = {"i32", "u32", "i64", "u64", "f32", "f64"};

static wf_gpu_number number_of(wf_dtype dtype) {
  if (wf_dtype_is_float(dtype)) return dtype == WF_FLOAT64 ? WF_GPU_F64 : WF_GPU_F32;
  bool is_signed = dtype == WF_BOOL || wf_dtype_is_signed_integer(dtype);
  if (wf_dtype_size(dtype) == 8) return is_signed ? WF_GPU_I64 : WF_GPU_U64;
  return is_signed ? WF_GPU_I32 : WF_GPU_U32;
}

const char *wf_gpu_number_type(wf_gpu_builder *builder, wf_dtype dtype) {
  builder->numbers |= 1U << number_of(dtype);
  return number_names[number_of(dtype)];
}

const char *wf_gpu_bits_type(wf_dtype dtype) { return wf_dtype_size(dtype) == 8 ? "u64" : "u32"; }

void wf_gpu_constant(wf_gpu_builder *builder, const char *name, int64_t value) {
  const char *suffix = value > INT32_MAX || value < -INT32_MAX ? "L" : "";
  wf_text_printf(&builder->constants, "#define %s (%" PRId64 "%s)\n", name, value, suffix);
}

void wf_gpu_element_type(wf_gpu_builder *builder, wf_dtype dtype) {
  wf_text *text = &builder->constants;
  size_t width = 8 * wf_dtype_size(dtype);
  wf_gpu_constant(builder, "ELEMENT_SIZE", (int64_t)wf_dtype_size(dtype));
  wf_text_printf(text, "#define T %s\n", wf_gpu_number_type(builder, dtype));
  wf_text_printf(text, "#define BITS %s\n", wf_gpu_bits_type(dtype));
  wf_text_printf(text, "#define read_element read_%zu\n", width);
  wf_text_printf(text, "#define write_element write_%zu\n", width);
  wf_text_printf(text, "#define element_lane lane_%zu\n", width);
  wf_text_printf(text, "#define from_element from_%s\n", wf_dtype_name(dtype));
  wf_text_printf(text, "#define to_element to_%s\n", wf_dtype_name(dtype));
}

void wf_gpu_team(wf_gpu_builder *builder, int size) {
  wf_gpu_constant(builder, "TEAM", size);
  wf_gpu_constant(builder, "NEAR", wf_min64(size, builder->job->target->subgroup_size));
}

void wf_gpu_parameter(wf_gpu_builder *builder, const char *type, wf_gpu_slot slot,
                      const char *name_format, ...) {
  char name[64];
  va_list arguments;
  va_start(arguments, name_format);
  vsnprintf(name, sizeof name, name_format, arguments);
  va_end(arguments);
  wf_text_printf(&builder->parameters, "  SLOT %s %s;\n", type, name);
  if (builder->slot_count < WF_GPU_MAX_SLOTS) builder->slots[builder->slot_count] = slot;
  builder->slot_count++;
}

void wf_gpu_size(wf_gpu_builder *builder, const char *name, int64_t value) {
  wf_gpu_parameter(builder, "index", (wf_gpu_slot){.value = value}, "%s", name);
}

// Granlund and Montgomery's multiplier in the low word, and the shift in the high one.
static int64_t division_magic(uint64_t divisor) {
  uint64_t shift = 0;
  while (UINT64_C(1) << shift < divisor) shift++;
  uint64_t multiplier = (((UINT64_C(1) << shift) - divisor) << 32) / divisor + 1;
  return (int64_t)(shift << 32 | multiplier);
}

void wf_gpu_divisor(wf_gpu_builder *builder, const char *name, int64_t value) {
  wf_gpu_size(builder, name, value);
  if (builder->job->wide) return;
  wf_gpu_slot magic = {.value = division_magic((uint64_t)wf_max64(value, 1))};
  wf_gpu_parameter(builder, "u64", magic, "%s_magic", name);
}

void wf_gpu_array(wf_gpu_builder *builder, const char *name, const wf_operand *operand,
                  bool written) {
  wf_gpu_slot slot = {WF_SLOT_ADDRESS, written, operand->address};
  if (operand->address == WF_GPU_IN_WORKSPACE) {
    slot = (wf_gpu_slot){WF_SLOT_WORKSPACE, written, (int64_t)builder->job->workspace_offset};
  }
  wf_gpu_parameter(builder, "address", slot, "%s", name);
}

void wf_gpu_real(wf_gpu_builder *builder, const char *name, wf_dtype dtype, double value) {
  wf_gpu_slot slot = {0};
  float narrow = (float)value;
  if (dtype == WF_FLOAT64) {
    memcpy(&slot.value, &value, sizeof value);
  } else {
    memcpy(&slot.value, &narrow, sizeof narrow);
  }
  wf_gpu_parameter(builder, wf_gpu_number_type(builder, dtype), slot, "%s", name);
}

void wf_gpu_include(wf_gpu_builder *builder, const char *file) {
  wf_gpu_append_code(&builder->functions, file, strlen(file));
}

static void append_text(wf_text *text, const wf_text *more) {
  wf_text_append(text, more->data, more->length);
  text->failed |= more->failed;
}

static void append_body(wf_text *text, const wf_gpu_builder *builder, const char *file) {
  static const char marker[] = "\nPRINTED_PART\n";
  const char *printed = strstr(file, marker), *rest = printed + strlen(marker);
  wf_gpu_append_code(text, file, (size_t)(printed + 1 - file));
  wf_text_printf(text, "BEGIN_PARAMETERS\n");
  append_text(text, &builder->parameters);
  wf_text_printf(text, "END_PARAMETERS\n");
  append_text(text, &builder->functions);
  wf_gpu_append_code(text, rest, strlen(rest));
  wf_text_printf(text, "END_PROGRAM\n");
}

// Later libraries build on earlier ones, so they choose first.
static void append_libraries(wf_text *text, const wf_gpu_builder *builder, const wf_text *body) {
  enum { DIALECT, COMMON, MATH, INTEGER, FLOAT, LIBRARY_COUNT };
  wf_gpu_dialect dialect = builder->job->target->dialect;
  const char *libraries[] = {dialects[dialect].library, wf_gpu_common_library_text,
                             dialects[dialect].math, wf_gpu_integer_library_text,
                             builder->numbers >> WF_GPU_F32 ? wf_gpu_float_library_text : ""};
  wf_text users = {0}, chosen[LIBRARY_COUNT] = {0};
  append_text(&users, &builder->constants);
  append_text(&users, body);
  for (int i = LIBRARY_COUNT - 1; i >= 0; i--) {
    wf_gpu_choose_paragraphs(libraries[i], &users, &chosen[i]);
  }
  for (int i = DIALECT; i <= MATH; i++) append_text(text, &chosen[i]);
  for (int number = 0; number < WF_GPU_NUMBER_COUNT; number++) {
    const wf_text *functions = &chosen[number >= WF_GPU_F32 ? FLOAT : INTEGER];
    if (!(builder->numbers >> number & 1) || functions->length == 0) continue;
    const char *name = number_names[number], *width = name + 1;
    wf_text_printf(text, "#define N %s\n#define U u%s\n#define N_WIDTH %s\n", name, width, width);
    append_text(text, functions);
    wf_text_printf(text, "#undef N\n#undef U\n#undef N_WIDTH\n");
  }
  for (int i = 0; i < LIBRARY_COUNT; i++) {
    text->failed |= chosen[i].failed;
    wf_text_free(&chosen[i]);
  }
  wf_text_free(&users);
}

// Copies the source into the job's arena; NULL if memory ran out.
static const char *assemble(const wf_gpu_builder *builder, const char *file, size_t *length) {
  const wf_gpu_job *job = builder->job;
  const char *prelude = dialects[job->target->dialect].prelude;
  wf_text body = {0}, text = {0};
  append_body(&body, builder, file);
  wf_text_printf(&text, "%s#define index %s\n", dialects[job->target->dialect].first_line,
                 job->wide ? "i64" : "i32");
  if (job->target->whole_words) wf_text_printf(&text, "#define WHOLE_WORDS\n");
  if (job->target->keeps_loops) wf_text_printf(&text, "#define KEEPS_LOOPS\n");
  if (job->target->keeps_subnormals) wf_text_printf(&text, "#define KEEPS_SUBNORMALS\n");
  if (job->target->keeps_specials) wf_text_printf(&text, "#define KEEPS_SPECIALS\n");
  if (job->target->converts_halves) wf_text_printf(&text, "#define CONVERTS_HALVES\n");
  append_text(&text, &builder->constants);
  wf_gpu_append_code(&text, prelude, strlen(prelude));
  append_libraries(&text, builder, &body);
  append_text(&text, &body);
  const char *source = text.failed ? NULL : wf_arena_copy(job->arena, text.data, text.length + 1);
  *length = text.length;
  wf_text_free(&body);
  wf_text_free(&text);
  return source;
}

static wf_status add_launch(wf_gpu_builder *builder, const char *file, int64_t group_count,
                            int group_size) {
  const wf_gpu_job *job = builder->job;
  const wf_gpu_target *target = job->target;
  const char *name = job->step->name;
  int64_t grid_rows = wf_ceil_div(group_count, target->max_groups[0]);
  if (grid_rows > (target->dialect == WF_GPU_GLSL ? target->max_groups[1] : 1)) {
    return wf_fail(WF_UNSUPPORTED_ERROR, "[%s] %" PRId64 " groups are more than the GPU launches",
                   name, group_count);
  }
  if (builder->slot_count > WF_GPU_MAX_SLOTS) {
    return wf_fail(WF_UNSUPPORTED_ERROR, "[%s] a kernel with %d parameters is too large", name,
                   builder->slot_count);
  }
  if (builder->numbers >> WF_GPU_F64 && target->dialect == WF_GPU_GLSL) {
    return wf_fail(WF_UNSUPPORTED_ERROR, "[%s] Vulkan devices do not compute in float64", name);
  }
  wf_gpu_launch launch = {
      .name = name,
      .groups = {(uint32_t)wf_ceil_div(group_count, grid_rows), (uint32_t)grid_rows, 1},
      .group_size = (uint32_t)group_size,
      .slot_count = builder->slot_count,
      .slots = wf_arena_copy(job->arena, builder->slots,
                             (size_t)builder->slot_count * sizeof(wf_gpu_slot))};
  launch.source = assemble(builder, file, &launch.source_length);
  if (!launch.source || !launch.slots) {
    return wf_fail(WF_MEMORY_ERROR, "[%s] out of memory while writing a kernel", name);
  }
  job->lowering->launches[job->lowering->launch_count++] = launch;
  return WF_OK;
}

wf_status wf_gpu_add_launch(wf_gpu_builder *builder, const char *file, int64_t group_count,
                            int group_size) {
  wf_gpu_constant(builder, "GROUP_SIZE", group_size);
  wf_gpu_constant(builder, "WIDE", builder->job->wide);
  wf_gpu_constant(builder, "IN_PLACE", builder->in_place);
  wf_gpu_constant(builder, "WANTS_REGISTERS",
                  builder->wants_registers + builder->wants_all_registers);
  if (builder->job->target->may_cut_loops) {
    // All would write the same, so it counts as no write, which would put the launches in order.
    wf_gpu_parameter(builder, "address", (wf_gpu_slot){.kind = WF_SLOT_FAULT}, "loop_fault");
    wf_gpu_constant(builder, "LOOPS_CUT", WF_GPU_LOOPS_CUT);
  }
  // As a whole word, the last parameter makes the block as long as its slots.
  wf_gpu_parameter(builder, "i64", (wf_gpu_slot){.value = group_count}, "group_count");
  wf_status status = group_count > 0 ? add_launch(builder, file, group_count, group_size) : WF_OK;
  return wf_gpu_abandon(builder, status);
}

wf_status wf_gpu_abandon(wf_gpu_builder *builder, wf_status status) {
  wf_text_free(&builder->constants);
  wf_text_free(&builder->parameters);
  wf_text_free(&builder->functions);
  return status;
}

wf_status wf_gpu_add_flat_launch(wf_gpu_builder *builder, const char *file, int64_t count,
                                 int per_thread) {
  wf_gpu_size(builder, "count", count);
  int64_t group_count = wf_ceil_div(count, (int64_t)per_thread * WF_GPU_GROUP_SIZE);
  return wf_gpu_add_launch(builder, file, group_count, WF_GPU_GROUP_SIZE);
}
