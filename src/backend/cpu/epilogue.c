// Sends a kernel's results through its epilogue.
#include "backend/cpu/epilogue.h"

#include "backend/cpu/pipeline/pipeline.h"
#include "backend/cpu/prefetch.h"
#include "base/util.h"

// The commonest epilogue, on float32 results: an optional bias along the row, an optional relu and
// a row-major store. It has a loop of its own, which costs little even on a narrow block.
typedef struct affine {
  bool applies, has_relu;
  const wf_operand *bias;
} affine;

struct wf_epilogue {
  wf_pipeline pipeline;
  int64_t row_length;
  int result_port;
  wf_dtype accumulator;
  const wf_operand *output;  // the first store
  bool only_copies;
  affine affine;
};

static bool is_row_vector(const wf_layout *layout, int64_t row_length) {
  return layout->ndim == 2 && layout->shape[0] == row_length && layout->strides[1] == 0 &&
         layout->strides[0] == layout->element_size;
}

static affine match_affine(const wf_epilogue *self, const wf_program *program) {
  const wf_instruction *instructions = program->instructions;
  const wf_port *ports = self->pipeline.ports;
  affine none = {0}, found = {.applies = true};
  wf_dtype dtype = self->output->dtype;
  if (self->accumulator != WF_FLOAT32 || (dtype != WF_FLOAT32 && dtype != WF_BFLOAT16)) return none;
  if (program->store_count != 1 || !wf_layout_is_contiguous(&ports[self->result_port + 1].layout)) {
    return none;
  }
  const wf_instruction *last = &instructions[program->stored[0]];
  if (last->op == WF_OP_RELU) {
    found.has_relu = true;
    last = &instructions[last->arguments[0]];
  }
  if (last->op == WF_OP_ADD) {
    const wf_instruction *load = &instructions[last->arguments[1]];
    last = &instructions[last->arguments[0]];
    if (load->op != WF_OP_LOAD) return none;
    if (!is_row_vector(&ports[load->arguments[0]].layout, self->row_length)) return none;
    found.bias = &program->loads[load->arguments[0]];
  }
  return last->op == WF_OP_RESULT ? found : none;
}

// The program of a step that has no epilogue.
static const wf_program *plain_store(const wf_step *step, wf_arena *arena) {
  struct {
    wf_program program;
    wf_instruction result;
    uint8_t stored;
  } *made = wf_arena_alloc(arena, sizeof *made);
  if (!made) return NULL;
  made->result = (wf_instruction){.op = WF_OP_RESULT, .dtype = (uint8_t)step->output.dtype};
  made->program = (wf_program){.ndim = step->output.ndim,
                               .shape = step->output.shape,
                               .instruction_count = 1,
                               .store_count = 1,
                               .instructions = &made->result,
                               .stores = &step->output,
                               .stored = &made->stored};
  return &made->program;
}

wf_status wf_epilogue_prepare(const wf_step *step, wf_dtype accumulator, int64_t row_length,
                              wf_arena *arena, const wf_epilogue **epilogue) {
  const wf_program *program = step->epilogue ? step->epilogue : plain_store(step, arena);
  wf_epilogue *self = WF_ARENA_NEW(arena, wf_epilogue, 1);
  if (!program || !self) return wf_cpu_out_of_memory();
  wf_status status =
      wf_pipeline_prepare(program, NULL, accumulator, step->fault_bit, arena, &self->pipeline);
  if (status != WF_OK) return status;

  self->row_length = row_length;
  self->result_port = program->load_count;
  self->accumulator = accumulator;
  self->output = program->stores;
  self->only_copies = wf_can_bypass_epilogue(step, accumulator);
  self->affine = match_affine(self, program);
  *epilogue = self;
  return WF_OK;
}

WF_INLINE f32v round_to(f32v value, bool is_bfloat16) {
  return is_bfloat16 ? (f32v)(f32v_nearest_bf16(value) & 0xffff0000) : value;
}

// `count` elements of a row, at most one vector.
WF_INLINE void affine_vector(char *target, const float *values, const char *bias, int64_t count,
                             bool has_relu, bool is_bfloat16) {
  bool whole = count == WF_LANES;
  f32v value = round_to(whole ? f32v_load(values) : f32v_load_partial(values, count), is_bfloat16);
  if (bias && is_bfloat16) {
    value += f32v_from_bf16(whole ? u16v_load(bias) : u16v_load_partial(bias, count));
    value = round_to(value, true);
  } else if (bias) {
    value += whole ? f32v_load(bias) : f32v_load_partial(bias, count);
  }
  if (has_relu) value = f32v_larger((f32v){0}, value);
  if (is_bfloat16) {
    u16v bits = u32v_to_u16((u32v)value >> 16);
    whole ? u16v_store(target, bits) : u16v_store_partial(target, bits, count);
  } else {
    whole ? f32v_store(target, value) : f32v_store_partial(target, value, count);
  }
}

WF_INLINE void apply_affine(const wf_epilogue *self, const wf_launch *launch, wf_block block,
                            bool is_bfloat16) {
  int64_t size = is_bfloat16 ? 2 : 4, row_bytes = self->row_length * size;
  int64_t rest = block.columns % WF_LANES, whole = block.columns - rest;
  bool has_relu = self->affine.has_relu;
  char *first = wf_address_of(launch, self->output);
  first += block.row * row_bytes + block.column * size;
  const char *bias = NULL;
  if (self->affine.bias)
    bias = (char *)wf_address_of(launch, self->affine.bias) + block.column * size;
  for (int64_t row = 0; row < block.rows; row++) {
    const float *values = (const float *)block.values + row * block.stride;
    char *target = first + row * row_bytes;
    for (int64_t at = 0; at < whole; at += WF_LANES) {
      affine_vector(target + at * size, values + at, bias ? bias + at * size : NULL, WF_LANES,
                    has_relu, is_bfloat16);
    }
    if (rest == 0) continue;
    affine_vector(target + whole * size, values + whole, bias ? bias + whole * size : NULL, rest,
                  has_relu, is_bfloat16);
  }
}

// How far below a row of the block to fetch. What lies beside it may be another task's.
static int64_t rows_ahead(const wf_block *block) {
  return wf_ceil_div(WF_PREFETCH_BYTES / sizeof(float), wf_max64(block->columns, 1));
}

static void apply_pipeline(const wf_epilogue *self, const wf_launch *launch,
                           const wf_block *block) {
  wf_frame *frame = WF_FRAME(&self->pipeline, launch);
  int64_t start = block->row * self->row_length + block->column;
  size_t size = wf_dtype_size(self->accumulator);
  if (block->columns == self->row_length) {
    wf_layout layout;
    wf_layout_of(2, (int64_t[]){block->rows, block->columns}, (int64_t[]){block->stride, 1}, size,
                 &layout);
    wf_frame_supply(frame, self->result_port, block->values, &layout);
    wf_frame_run(frame, start, block->rows * block->columns);
    return;
  }
  if (block->rows > 1) wf_frame_fetch_ahead(frame, rows_ahead(block) * self->row_length);
  for (int64_t row = 0; row < block->rows; row++) {
    const char *values = (const char *)block->values + row * block->stride * (int64_t)size;
    wf_frame_supply(frame, self->result_port, values, NULL);
    wf_frame_run(frame, start + row * self->row_length, block->columns);
  }
}

void wf_epilogue_apply(const wf_epilogue *epilogue, const wf_launch *launch,
                       const wf_block *block) {
  // Only the pipeline fills its vectors from several short rows.
  bool short_packed_rows = block->columns == epilogue->row_length &&
                           block->stride == block->columns && block->columns < 4 * WF_LANES &&
                           block->columns % WF_LANES != 0;
  int64_t range = block->columns * (block->columns == epilogue->row_length ? block->rows : 1);
  bool streams = epilogue->pipeline.streamed_port >= 0 && range >= WF_LEAST_STREAMED_RANGE;
  if (!epilogue->affine.applies || short_packed_rows || streams) {
    apply_pipeline(epilogue, launch, block);
  } else if (epilogue->output->dtype == WF_BFLOAT16) {
    apply_affine(epilogue, launch, *block, true);
  } else {
    apply_affine(epilogue, launch, *block, false);
  }
}

void *wf_epilogue_bypass(const wf_epilogue *epilogue, const wf_launch *launch) {
  return epilogue->only_copies ? wf_address_of(launch, epilogue->output) : NULL;
}
