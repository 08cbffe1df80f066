// Turning a program into stages, in two passes: lowering to lane ops, and scheduling them.
#pragma once

#include "backend/cpu/pipeline/stage.h"

#define wf_lower WF_ISA_NAME(wf_lower)
#define wf_schedule WF_ISA_NAME(wf_schedule)

// The first places are the ports, where elements enter and leave as they are in memory: the
// program's loads, then its WF_OP_RESULT if it has one, then its stores.
enum { WF_MAX_PORTS = WF_MAX_LOADS + 1 + WF_MAX_STORES };

// A tile whose lanes are all alike, filled in once for each run.
typedef struct wf_uniform {
  enum { WF_UNIFORM_LITERAL, WF_UNIFORM_SCALAR, WF_UNIFORM_FAULTED } kind;
  wf_dtype dtype;
  uint64_t value;  // a literal's bits, or a scalar's index in wf_run.scalars
} wf_uniform;

// No instruction lowers to more than eight values.
enum { WF_MAX_VALUES = 8 * WF_MAX_INSTRUCTIONS + WF_MAX_PORTS };

typedef struct wf_value {
  enum { WF_VALUE_PORT, WF_VALUE_UNIFORM, WF_VALUE_OP } kind;
  int port;
  wf_uniform uniform;
  const wf_lane_op *op;
  int operand_count;
  int16_t operands[3];  // earlier values
} wf_value;

typedef struct wf_lowered {
  int count, input_ports, store_count;
  bool has_64_bits;
  struct {
    int value;
    wf_stage_function *stage;  // NULL for 64-bit elements
  } stores[WF_MAX_STORES];
  wf_value values[WF_MAX_VALUES];
} wf_lowered;

// WF_OP_RESULT arrives as `result_dtype`, which is WF_NO_DTYPE if the program has none. A program
// with no stores gets one, for its last instruction.
wf_status wf_lower(const wf_program *program, wf_dtype result_dtype, wf_lowered *lowered);

// After the ports come the uniforms, and then the buffers for values in between.
typedef struct wf_stages {
  const wf_stage *first;
  const wf_uniform *uniforms;
  int uniform_count, place_count;
  int buffer_bytes;  // of each place past the ports
  int cost;          // of a tile, where a short stage counts 1
} wf_stages;

wf_status wf_schedule(const wf_lowered *lowered, wf_arena *arena, wf_stages *stages);
