// Prepares a pipeline, and feeds its stages one tile after another.
#include "backend/cpu/pipeline/pipeline.h"

#include "backend/cpu/lanes.h"
#include "backend/cpu/prefetch.h"
#include "base/half.h"
#include "base/processors.h"
#include "base/util.h"

enum {
  LEAST_PREFETCHED = 1 << 13,  // elements
  LONGEST_SPAN = 8,
  SPAN_BYTES = 16384  // for the buffers of all ports together
};

// A port's tiles are found a span at a time. Those of one span lie evenly, in memory or the buffer.
typedef struct port_state {
  int64_t ready;      // tiles that are left in the span
  int64_t advance;    // in bytes, from one to the next
  int64_t lead;       // in bytes, from a tile to the memory that is fetched meanwhile
  int64_t unwritten;  // elements of a store that the buffer holds when the span ends
  char *buffer;
  bool is_supplied, prefetches;
  // A load that repeats is laid out once in the buffer, for a period and this many tiles. Each span
  // then starts `phase` elements in.
  int expanded_tiles, phase;
  wf_cursor cursor;  // past the span
} port_state;

// In memory it is followed by its tile and then by the buffers.
struct wf_frame {
  const wf_pipeline *pipeline;
  wf_tile *tile;
  port_state ports[];
};

static const wf_layout *contiguous_layout(int element_size) {
  static const wf_layout layouts[] = {{2, 1, {INT64_MAX / 8, 1}, {1}, NULL},
                                      {2, 2, {INT64_MAX / 8, 1}, {2}, NULL},
                                      {2, 4, {INT64_MAX / 8, 1}, {4}, NULL},
                                      {2, 8, {INT64_MAX / 8, 1}, {8}, NULL}};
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

// Whether a port seldom has a whole tile in a row.
static bool is_scattered(const wf_layout *layout) {
  if (layout->strides[0] != layout->element_size && layout->strides[0] != 0) return true;
  return layout->shape[1] > 1 && layout->shape[0] < 4 * WF_TILE && layout->shape[0] % WF_TILE != 0;
}

// The rows of a kernel's results may come in any layout.
static bool may_be_scattered(const wf_port *port) {
  return port->address < 0 || is_scattered(&port->layout);
}

// Gives the ports their patterns and the sizes of their buffers. False if memory runs out.
static bool equip_ports(wf_port *ports, int port_count, wf_arena *arena) {
  int64_t tile_bytes = 1;
  for (wf_port *port = ports; port < ports + port_count; port++) {
    tile_bytes += may_be_scattered(port) ? WF_TILE * port->layout.element_size : 0;
  }
  int span = (int)wf_max64(1, wf_min64(LONGEST_SPAN, SPAN_BYTES / tile_bytes));
  for (wf_port *port = ports; port < ports + port_count; port++) {
    port->span = may_be_scattered(port) ? span : 1;
    int tiles = port->span + (port->period != 0);
    port->buffer_bytes = tiles * WF_TILE * port->layout.element_size + WF_SIMD_BYTES;
    port->walked = port->period ? &port->layout : wf_layout_with_pattern(&port->layout, arena);
    if (!port->walked) return false;
  }
  return true;
}

static size_t measure_frame(const wf_port *ports, int port_count, const wf_stages *stages) {
  size_t bytes = sizeof(wf_frame) + (size_t)port_count * sizeof(port_state) + sizeof(wf_tile) +
                 (size_t)stages->place_count * sizeof(char *) + WF_CACHE_LINE +
                 (size_t)(stages->place_count - port_count) * (size_t)stages->buffer_bytes;
  for (int i = 0; i < port_count; i++) bytes += (size_t)ports[i].buffer_bytes;
  return bytes;
}

// An output too large for the cache need not be read into it before it is written. Returns the
// port of the first such store, or -1.
static int stream_large_stores(wf_lowered *lowered, wf_port *ports) {
  int first = -1;
  for (int i = lowered->store_count - 1; i >= 0; i--) {
    wf_port *port = &ports[lowered->input_ports + i];
    if (port->address < 0 || port->layout.element_size != 4) continue;
    if (!wf_layout_is_contiguous(&port->layout)) continue;
    if (4 * port->layout.shape[0] < wf_uncacheable_bytes()) continue;
    lowered->stores[i].stage = wf_move_ops.stream;
    port->prefetches = false;
    first = lowered->input_ports + i;
  }
  return first;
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
  if (!equip_ports(ports, port_count, arena)) return wf_cpu_out_of_memory();
  pipeline->streamed_port = stream_large_stores(&lowered, ports);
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
  buffer += -(uintptr_t)buffer % WF_CACHE_LINE;
  for (int i = 0; i < pipeline->port_count; i++) {
    const wf_port *port = &pipeline->ports[i];
    port_state *state = &frame->ports[i];
    state->buffer = buffer;
    state->is_supplied = false;
    state->lead = WF_PREFETCH_BYTES;
    state->ready = state->unwritten = state->expanded_tiles = 0;
    state->cursor.layout = port->walked;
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
  frame->ports[port].expanded_tiles = 0;
}

void wf_frame_supply(wf_frame *frame, int port, const void *base, const wf_layout *layout) {
  wf_cursor *cursor = &frame->ports[port].cursor;
  wf_frame_move(frame, port, base);
  cursor->layout = layout ? layout : contiguous_layout(cursor->layout->element_size);
  frame->ports[port].is_supplied = true;
}

void wf_frame_fetch_ahead(wf_frame *frame, int64_t elements) {
  for (int i = 0; i < frame->pipeline->port_count; i++) {
    frame->ports[i].lead = elements * frame->pipeline->ports[i].layout.element_size;
  }
}

static void expand(port_state *state, int period) {
  int64_t size = state->cursor.layout->element_size;
  int64_t bytes = (period + (int64_t)state->expanded_tiles * WF_TILE) * size;
  wf_cursor_seek(&state->cursor, 0);
  wf_cursor_read(&state->cursor, state->buffer, period);
  for (int64_t filled = period * size; filled < bytes; filled *= 2) {
    memcpy(state->buffer + filled, state->buffer, (size_t)wf_min64(filled, bytes - filled));
  }
}

static void start_port(port_state *state, const wf_port *port, int64_t start, int64_t count) {
  int period = state->is_supplied ? 0 : port->period;
  if (period && !state->expanded_tiles && count >= period + WF_TILE) {
    int64_t worthwhile = WF_TILE % period ? wf_max64(count / WF_TILE / 4, 1) : 1;
    state->expanded_tiles = (int)wf_min64(port->span, worthwhile);
    expand(state, period);
  }
  if (period && state->expanded_tiles) {
    state->phase = (int)(start % period);
  } else {
    wf_cursor_seek(&state->cursor, state->is_supplied ? 0 : start);
  }
}

// Each of the next three starts a span, for which `left` elements remain, and returns its place.

static char *find_repeats(port_state *state, int period, int64_t left) {
  int64_t size = state->cursor.layout->element_size;
  char *place = state->buffer + state->phase * size;
  bool stands_still = WF_TILE % period == 0;
  int64_t count = stands_still ? left : wf_min64(left, (int64_t)state->expanded_tiles * WF_TILE);
  state->ready = wf_ceil_div(count, WF_TILE);
  state->advance = stands_still ? 0 : WF_TILE * size;
  state->phase = (int)((state->phase + count) % period);
  return place;
}

static char *find_in_buffer(port_state *state, int span, bool is_input, int64_t left) {
  int size = state->cursor.layout->element_size;
  int64_t count = wf_min64(left, (int64_t)span * WF_TILE);
  state->ready = wf_ceil_div(count, WF_TILE);
  state->advance = (int64_t)WF_TILE * size;
  state->unwritten = is_input ? 0 : count;
  if (!is_input) return state->buffer;
  // Stale bits in the padding could be subnormals, which are slow.
  if (count % WF_TILE)
    fill(state->buffer + count / WF_TILE * state->advance, (u32v){0}, WF_TILE * size);
  wf_cursor_read(&state->cursor, state->buffer, count);
  return state->buffer;
}

static char *find_span(port_state *state, const wf_port *port, bool is_input, int64_t left) {
  wf_cursor *cursor = &state->cursor;
  const wf_layout *layout = cursor->layout;
  state->prefetches = false;
  if (state->expanded_tiles) return find_repeats(state, port->period, left);
  if (layout->pattern || (port->span > 1 && is_scattered(layout))) {
    return find_in_buffer(state, port->span, is_input, left);
  }
  int64_t tiles = wf_min64(left, wf_cursor_left_in_run(cursor)) / WF_TILE;
  char *place = state->buffer;
  if (tiles > 0 && layout->strides[0] == layout->element_size) {
    place = cursor->base + cursor->offset;
    state->prefetches = port->prefetches;
  } else if (tiles > 0 && layout->strides[0] == 0 && is_input) {
    u32v repeated = u32v_repeat(cursor->base + cursor->offset, layout->element_size);
    fill(place, repeated, WF_TILE * layout->element_size);
  } else {
    return find_in_buffer(state, 1, is_input, left);
  }
  state->ready = tiles;
  state->advance = WF_TILE * layout->strides[0];
  wf_cursor_step(cursor, 0, tiles * WF_TILE);
  return place;
}

// Loop stages leave the padding of their buffers alone, and other stages then compute on it.
static void clear_buffers(const wf_frame *frame) {
  const wf_stages *stages = &frame->pipeline->stages;
  for (int i = frame->pipeline->port_count + stages->uniform_count; i < stages->place_count; i++) {
    fill(frame->tile->places[i], (u32v){0}, stages->buffer_bytes);
  }
}

// Half of a tile's worth, which spreads the fetching over two passes.
WF_INLINE void fetch_upcoming(wf_upcoming *upcoming) {
  enum { BYTES = WF_TILE * sizeof(float) / 2 };
  if (upcoming->end - upcoming->next < BYTES) return;
  for (int at = 0; at < BYTES; at += WF_CACHE_LINE) __builtin_prefetch(upcoming->next + at, 0, 2);
  upcoming->next += BYTES;
}

// A port whose place moves from tile to tile. Each place is computed from the start: adding to the
// one in memory stalls some processors at every tile.
typedef struct mover {
  char **place, *start;
  int64_t advance, lead;  // the lead is 0 if it fetches nothing
} mover;

WF_INLINE void move_to_tile(const mover *port, int64_t tile) {
  char *place = port->start + tile * port->advance;
  *port->place = place;
  if (!port->lead) return;
  // The usual size is a constant, which unrolls the loop.
  if (__builtin_expect(port->advance == 4 * WF_TILE, 1)) {
    prefetch_at(place, port->lead - 4 * WF_TILE, 4 * WF_TILE);
  } else {
    prefetch_at(place, port->lead - port->advance, port->advance);
  }
}

// Runs `count` elements, which lie within every port's span.
static void run_tiles(wf_frame *frame, int64_t count) {
  wf_tile *tile = frame->tile;
  const wf_stage *first = frame->pipeline->stages.first;
  wf_upcoming *upcoming = tile->launch->upcoming;
  mover movers[WF_MAX_PORTS], *end = movers;
  for (int i = 0; i < frame->pipeline->port_count; i++) {
    const port_state *state = &frame->ports[i];
    if (state->advance == 0) continue;
    *end++ = (mover){&tile->places[i], tile->places[i], state->advance,
                     state->prefetches ? state->lead : 0};
  }
  tile->count = WF_TILE;
  for (int64_t done = 1; count > 0; count -= WF_TILE, done++) {
    if (__builtin_expect(count < WF_TILE, 0)) tile->count = (int)count;
    for (const wf_stage *stage = first; stage;) stage = wf_start_stage(stage, tile);
    for (const mover *port = movers; port < end; port++) move_to_tile(port, done);
    if (upcoming) fetch_upcoming(upcoming);
  }
}

// Goes on for `count` elements from where the ports stand.
static void run_spans(wf_frame *frame, int64_t count) {
  const wf_pipeline *pipeline = frame->pipeline;
  if (count < WF_TILE) clear_buffers(frame);
  for (int64_t left = count, tiles; left > 0; left -= tiles * WF_TILE) {
    tiles = INT64_MAX;
    for (int i = 0; i < pipeline->port_count; i++) {
      port_state *state = &frame->ports[i];
      if (state->ready == 0) {
        frame->tile->places[i] =
            find_span(state, &pipeline->ports[i], i < pipeline->input_count, left);
      }
      tiles = wf_min64(tiles, state->ready);
    }
    run_tiles(frame, wf_min64(left, tiles * WF_TILE));
    for (port_state *state = frame->ports; state < frame->ports + pipeline->port_count; state++) {
      state->ready -= tiles;
      if (state->ready > 0 || state->unwritten == 0) continue;
      wf_cursor_write(&state->cursor, state->buffer, state->unwritten);
      state->unwritten = 0;
    }
  }
}

// A store that overwrites a load finds its memory in the cache already.
static bool should_stream(const wf_frame *frame, int64_t count) {
  const wf_pipeline *pipeline = frame->pipeline;
  if (pipeline->streamed_port < 0 || count < WF_LEAST_STREAMED_RANGE) return false;
  for (int i = 0; i < pipeline->input_count; i++) {
    if (frame->ports[i].cursor.base == frame->ports[pipeline->streamed_port].cursor.base)
      return false;
  }
  return true;
}

void wf_frame_run(wf_frame *frame, int64_t start, int64_t count) {
  const wf_pipeline *pipeline = frame->pipeline;
  for (int i = 0; i < pipeline->port_count; i++) {
    start_port(&frame->ports[i], &pipeline->ports[i], start, count);
  }
  frame->tile->streams = false;
  if (!should_stream(frame, count)) {
    run_spans(frame, count);
    return;
  }
  // Only whole cache lines are streamed.
  const wf_cursor *store = &frame->ports[pipeline->streamed_port].cursor;
  int64_t head = (int64_t)(-(uintptr_t)(store->base + store->offset) % WF_CACHE_LINE / 4);
  int64_t body = (count - head) / WF_TILE * WF_TILE;
  if (head > 0) run_spans(frame, head);
  frame->tile->streams = true;
  run_spans(frame, body);
  finish_streaming();
  frame->tile->streams = false;
  if (head + body < count) run_spans(frame, count - head - body);
}
