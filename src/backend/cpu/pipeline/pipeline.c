// Prepares a pipeline, and feeds its stages one tile after another.
#include "backend/cpu/pipeline/pipeline.h"

#include "base/half.h"
#include "base/util.h"

enum {
  CACHE_LINE = 64,
  PREFETCH_BYTES = 2048,
  LEAST_PREFETCHED = 1 << 18,  // elements
  LEAST_STREAMED = 1 << 23
};

typedef struct port_state {
  int64_t ready;  // how many more tiles lie `advance` bytes beyond the one before
  int64_t advance;
  char *buffer;
  bool is_supplied;
  // A load that repeats is laid out once in the buffer, for a period and a tile. Each tile then
  // starts `phase` elements in, which is `shift` on from the last.
  bool is_expanded;
  int phase, shift;
  wf_cursor cursor;  // past the tiles that are ready
} port_state;

// In memory it is followed by its tile and then by the buffers.
struct wf_frame {
  const wf_pipeline *pipeline;
  wf_tile *tile;
  port_state ports[];
};

static const wf_layout *contiguous_layout(int element_size) {
  static const wf_layout layouts[] = {{2, 1, {INT64_MAX / 8, 1}, {1}},
                                      {2, 2, {INT64_MAX / 8, 1}, {2}},
                                      {2, 4, {INT64_MAX / 8, 1}, {4}},
                                      {2, 8, {INT64_MAX / 8, 1}, {8}}};
  return &layouts[__builtin_ctz((unsigned)element_size)];
}

static void describe_supplied(wf_port *port, wf_dtype dtype) {
  port->layout = *contiguous_layout((int)wf_dtype_size(dtype));
  port->address = -1;
}

static void describe_operand(wf_port *port, const wf_operand *operand, const wf_walk *walk) {
  int64_t strides[WF_MAX_NDIM];
  for (int i = 0; i < walk->ndim; i++) strides[i] = operand->strides[walk->axes[i]];
  wf_layout_of(walk->ndim, walk->shape, strides, wf_dtype_size(operand->dtype), &port->layout);
  port->address = operand->address;
  int64_t touched = 1;
  for (int i = 0; i < walk->ndim; i++) touched *= strides[i] ? walk->shape[i] : 1;
  port->prefetches = touched >= LEAST_PREFETCHED;
}

static int period_of(const wf_layout *layout) {
  int outermost = layout->ndim - 1;
  if (layout->shape[outermost] == 1 || layout->strides[outermost] != 0) return 0;
  int64_t period = 1;
  for (int axis = 0; axis < outermost; axis++) period *= layout->shape[axis];
  return period <= WF_TILE ? (int)period : 0;
}

static void describe_ports(const wf_program *program, const wf_walk *walk, wf_dtype result_dtype,
                           wf_port *port) {
  for (int i = 0; i < program->load_count; i++, port++) {
    describe_operand(port, &program->loads[i], walk);
    port->period = period_of(&port->layout);
  }
  if (result_dtype != WF_NO_DTYPE) describe_supplied(port++, result_dtype);
  for (int i = 0; i < program->store_count; i++)
    describe_operand(port++, &program->stores[i], walk);
  if (program->store_count == 0) {
    describe_supplied(port, program->instructions[program->instruction_count - 1].dtype);
  }
}

// Sizes the ports' buffers too.
static size_t measure_frame(wf_port *ports, int port_count, const wf_stages *stages) {
  size_t bytes = sizeof(wf_frame) + (size_t)port_count * sizeof(port_state) + sizeof(wf_tile) +
                 (size_t)stages->place_count * sizeof(char *) + CACHE_LINE +
                 (size_t)(stages->place_count - port_count) * (size_t)stages->buffer_bytes;
  for (wf_port *port = ports; port < ports + port_count; port++) {
    int elements = port->period ? 2 * WF_TILE : WF_TILE;
    port->buffer_bytes = elements * port->layout.element_size + WF_SIMD_BYTES;
    bytes += (size_t)port->buffer_bytes;
  }
  return bytes;
}

// An output too large for any cache need not be read into one before it is written.
static bool stream_large_stores(wf_lowered *lowered, wf_port *stores) {
  bool any = false;
  for (int i = 0; i < lowered->store_count; i++) {
    const wf_layout *layout = &stores[i].layout;
    if (stores[i].address < 0 || layout->element_size != 4) continue;
    if (!wf_layout_is_contiguous(layout) || layout->shape[0] < LEAST_STREAMED) continue;
    lowered->stores[i].stage = wf_move_ops.stream;
    stores[i].prefetches = false;
    any = true;
  }
  return any;
}

wf_status wf_pipeline_prepare(const wf_program *program, const wf_walk *walk, wf_dtype result_dtype,
                              uint32_t fault_bit, wf_arena *arena, wf_pipeline *pipeline) {
  wf_walk whole = {.ndim = program->ndim};
  for (int axis = 0; axis < program->ndim; axis++) {
    whole.axes[axis] = axis;
    whole.shape[axis] = program->shape[axis];
  }
  wf_lowered lowered;
  wf_status status = wf_lower(program, result_dtype, &lowered);
  if (status != WF_OK) return status;
  int port_count = lowered.input_ports + lowered.store_count;
  wf_port *ports = WF_ARENA_NEW(arena, wf_port, port_count);
  if (!ports) return wf_cpu_out_of_memory();
  describe_ports(program, walk ? walk : &whole, result_dtype, ports);
  *pipeline = (wf_pipeline){.ports = ports,
                            .input_count = lowered.input_ports,
                            .port_count = port_count,
                            .fault_bit = fault_bit};
  // An epilogue's blocks are too short to stream.
  pipeline->streams =
      result_dtype == WF_NO_DTYPE && stream_large_stores(&lowered, ports + lowered.input_ports);
  status = wf_schedule(&lowered, arena, &pipeline->stages);
  pipeline->frame_bytes = measure_frame(ports, port_count, &pipeline->stages);
  return status;
}

// An element, as a lane of its class.
static uint64_t to_lane(uint64_t bits, wf_dtype dtype) {
  switch (dtype) {
  case WF_BOOL: return (uint8_t)bits != 0;
  case WF_UINT8: return (uint8_t)bits;
  case WF_UINT16: return (uint16_t)bits;
  case WF_INT8: return (uint32_t)(int8_t)bits;
  case WF_INT16: return (uint32_t)(int16_t)bits;
  case WF_FLOAT16: return wf_float_bits(wf_f16_to_float((uint16_t)bits));
  case WF_BFLOAT16: return bits << 16;
  default: return bits;
  }
}

// `bytes` is an even number of vectors.
WF_INLINE void fill(char *buffer, u32v value, int bytes) {
  for (int at = 0; at < bytes; at += 2 * WF_SIMD_BYTES) {
    u32v_store(buffer + at, value);
    u32v_store(buffer + at + WF_SIMD_BYTES, value);
    __asm__ volatile("");  // or compilers would call memset
  }
}

static void fill_uniform(char *buffer, const wf_uniform *uniform, const wf_launch *launch) {
  uint64_t bits = uniform->kind == WF_UNIFORM_SCALAR    ? launch->run->scalars[uniform->value]
                  : uniform->kind == WF_UNIFORM_FAULTED ? launch->faulted
                                                        : uniform->value;
  bits = to_lane(bits, uniform->dtype);
  if (wf_dtype_size(uniform->dtype) == 8) {
    fill(buffer, (u32v)i64v_splat((int64_t)bits), 8 * WF_TILE);
  } else {
    fill(buffer, u32v_splat((uint32_t)bits), 4 * WF_TILE);
  }
}

wf_frame *wf_frame_open(const wf_pipeline *pipeline, const wf_launch *launch, void *memory) {
  const wf_stages *stages = &pipeline->stages;
  wf_frame *frame = memory;
  wf_tile *tile = (wf_tile *)(frame->ports + pipeline->port_count);
  frame->pipeline = pipeline;
  frame->tile = tile;
  tile->launch = launch;
  tile->fault_bit = pipeline->fault_bit;
  char *buffer = (char *)(tile->places + stages->place_count);
  buffer += -(uintptr_t)buffer % CACHE_LINE;
  for (int i = 0; i < pipeline->port_count; i++) {
    const wf_port *port = &pipeline->ports[i];
    port_state *state = &frame->ports[i];
    state->buffer = buffer;
    state->is_supplied = state->is_expanded = false;
    state->cursor.layout = &port->layout;
    state->cursor.base = port->address < 0 ? NULL : launch->run->addresses[port->address];
    buffer += port->buffer_bytes;
  }
  char **places = tile->places + pipeline->port_count;
  for (int i = 0; i < stages->place_count - pipeline->port_count; i++) {
    places[i] = buffer + (size_t)i * (size_t)stages->buffer_bytes;
    if (i < stages->uniform_count) fill_uniform(places[i], &stages->uniforms[i], launch);
  }
  return frame;
}

void wf_frame_move(wf_frame *frame, int port, const void *base) {
  frame->ports[port].cursor.base = (char *)base;
  frame->ports[port].is_expanded = false;
}

void wf_frame_supply(wf_frame *frame, int port, const void *base, const wf_layout *layout) {
  wf_cursor *cursor = &frame->ports[port].cursor;
  wf_frame_move(frame, port, base);
  cursor->layout = layout ? layout : contiguous_layout(cursor->layout->element_size);
  frame->ports[port].is_supplied = true;
}

static void start_port(port_state *state, int period, int64_t start, int64_t count) {
  state->ready = 0;
  if (period && !state->is_supplied && !state->is_expanded && count >= period + WF_TILE) {
    wf_cursor_seek(&state->cursor, 0);
    wf_cursor_read(&state->cursor, state->buffer, period + WF_TILE);
    state->is_expanded = true;
    state->shift = WF_TILE % period;
  }
  if (period && state->is_expanded) {
    state->phase = (int)(start % period);
  } else {
    wf_cursor_seek(&state->cursor, state->is_supplied ? 0 : start);
  }
}

// Finds the place of a port's next tile, and of as many more as follow evenly. `left` elements of
// the range remain. Returns whether the place is a buffer that must be written back.
static bool find_tile(wf_frame *frame, int port, int64_t left) {
  port_state *state = &frame->ports[port];
  wf_cursor *cursor = &state->cursor;
  char **place = &frame->tile->places[port];
  int size = cursor->layout->element_size;
  state->advance = 0;
  if (state->is_expanded) {
    int period = frame->pipeline->ports[port].period;
    *place = state->buffer + (ptrdiff_t)state->phase * size;
    state->phase += state->shift - (state->phase + state->shift >= period ? period : 0);
    if (state->shift == 0) state->ready = left / WF_TILE;
    return false;
  }
  bool is_input = port < frame->pipeline->input_count;
  int64_t stride = cursor->layout->strides[0];
  int64_t tiles = wf_min64(left, wf_cursor_left_in_run(cursor)) / WF_TILE;
  *place = state->buffer;
  if (tiles > 0 && stride == size) {
    *place = cursor->base + cursor->offset;
    state->advance = (int64_t)WF_TILE * size;
  } else if (tiles > 0 && stride == 0 && is_input) {
    wf_cursor repeating = *cursor;
    wf_cursor_read(&repeating, state->buffer, WF_TILE);
  } else {
    // Stale bits in the padding could be subnormals, which are slow.
    if (is_input && left < WF_TILE) fill(state->buffer, (u32v){0}, WF_TILE * size);
    if (is_input) wf_cursor_read(cursor, state->buffer, wf_min64(left, WF_TILE));
    return !is_input;
  }
  state->ready = tiles - 1;
  wf_cursor_step(cursor, 0, tiles * WF_TILE);
  return false;
}

// Loop stages leave the padding of their buffers alone, and other stages then compute on it.
static void clear_buffers(const wf_frame *frame) {
  const wf_stages *stages = &frame->pipeline->stages;
  for (int i = frame->pipeline->port_count + stages->uniform_count; i < stages->place_count; i++) {
    fill(frame->tile->places[i], (u32v){0}, stages->buffer_bytes);
  }
}

WF_INLINE void prefetch_ahead(const char *place, int64_t bytes) {
  for (int64_t at = 0; at < bytes; at += CACHE_LINE) {
    __builtin_prefetch((const void *)((uintptr_t)place + PREFETCH_BYTES + (uintptr_t)at));
  }
}

void wf_frame_run(wf_frame *frame, int64_t start, int64_t count) {
  const wf_pipeline *pipeline = frame->pipeline;
  wf_tile *tile = frame->tile;
  int port_count = pipeline->port_count;
  for (int i = 0; i < port_count; i++) {
    start_port(&frame->ports[i], pipeline->ports[i].period, start, count);
  }
  if (count < WF_TILE) clear_buffers(frame);
  for (int64_t left = count; left > 0; left -= WF_TILE) {
    tile->count = (int)wf_min64(left, WF_TILE);
    uint64_t buffered = 0;
    for (int i = 0; i < port_count; i++) {
      port_state *state = &frame->ports[i];
      if (state->ready == 0) {
        buffered |= (uint64_t)find_tile(frame, i, left) << i;
      } else {
        state->ready--;
        tile->places[i] += state->advance;
      }
      if (pipeline->ports[i].prefetches) prefetch_ahead(tile->places[i], state->advance);
    }
    for (const wf_stage *stage = pipeline->stages.first; stage;)
      stage = wf_start_stage(stage, tile);
    for (; buffered; buffered &= buffered - 1) {
      port_state *state = &frame->ports[__builtin_ctzll(buffered)];
      wf_cursor_write(&state->cursor, state->buffer, tile->count);
    }
  }
  if (pipeline->streams) finish_streaming();
}
