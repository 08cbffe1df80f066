// Orders lowered values into stages, and decides which lie in the accumulator and which in places.
#include "backend/cpu/pipeline/compile.h"

enum {
  NONE = -1,
  // Without optimisation a tail call is a call, so a chain of stages must unwind now and then.
  LONGEST_CHAIN = 32,
  // A value needs at most a spill, a load, another spill and its op; pauses are rarer.
  MAX_STAGES = 4 * WF_MAX_VALUES,
  LOOP_COST = 6
};

typedef struct scheduler {
  const wf_lowered *lowered;
  int16_t uses[WF_MAX_VALUES];    // that are still to come
  int16_t places[WF_MAX_VALUES];  // or NONE
  int accumulator;                // the value that it holds, or NONE
  int first_buffer, place_count;
  int16_t free_buffers[WF_MAX_VALUES];
  int free_count;
  wf_stage stages[MAX_STAGES];
  int stage_count, last_pause, cost;
} scheduler;

static void emit(scheduler *s, wf_stage stage) { s->stages[s->stage_count++] = stage; }

static uint16_t take_buffer(scheduler *s) {
  return (uint16_t)(s->free_count ? s->free_buffers[--s->free_count] : s->place_count++);
}

static void finish_use(scheduler *s, int value) {
  if (--s->uses[value] == 0 && s->places[value] >= s->first_buffer) {
    s->free_buffers[s->free_count++] = s->places[value];
  }
}

// Gives the accumulator's value a place, if it has more than `served` uses to come.
static void spill(scheduler *s, int served) {
  int value = s->accumulator;
  if (value == NONE || s->uses[value] <= served || s->places[value] != NONE) return;
  uint16_t place = take_buffer(s);
  s->places[value] = (int16_t)place;
  emit(s, (wf_stage){wf_move_ops.store[4], .output = place});
}

// A narrow load waits until its value is needed, and then leaves it in the accumulator.
static void load_if_waiting(scheduler *s, int value) {
  if (s->accumulator == value || s->places[value] != NONE) return;
  const wf_value *load = &s->lowered->values[value];
  spill(s, 0);
  emit(s, (wf_stage){load->op->load, .inputs = {(uint16_t)s->places[load->operands[0]]}});
  s->accumulator = value;
}

static void fetch(scheduler *s, int value) {
  load_if_waiting(s, value);
  if (s->accumulator == value) return;
  spill(s, 0);
  emit(s, (wf_stage){wf_move_ops.load[WF_UINT32]->load, .inputs = {(uint16_t)s->places[value]}});
  s->accumulator = value;
}

// Operands with no place are in the accumulator, and those that an op lacks repeat its first.
static wf_stage stage_for(const scheduler *s, const wf_value *value, wf_stage_function *run) {
  wf_stage stage = {.run = run};
  for (int i = 0; i < 3; i++) {
    int place = s->places[value->operands[i]];
    stage.inputs[i] = place == NONE ? 0 : (uint16_t)place;
  }
  return stage;
}

static void schedule_loop(scheduler *s, int index) {
  const wf_value *value = &s->lowered->values[index];
  spill(s, 0);
  wf_stage stage = stage_for(s, value, value->op->loop);
  stage.output = take_buffer(s);
  emit(s, stage);
  s->places[index] = (int16_t)stage.output;
  s->accumulator = NONE;
  s->cost += LOOP_COST;
}

static void schedule_in_registers(scheduler *s, int index) {
  const wf_value *value = &s->lowered->values[index];
  int side = value->operand_count > 1 && value->operands[1] == s->accumulator;
  fetch(s, value->operands[side]);
  spill(s, 1);
  emit(s, stage_for(s, value, value->op->on_operand[side]));
  s->accumulator = index;
}

static void schedule_op(scheduler *s, int index) {
  const wf_value *value = &s->lowered->values[index];
  if (s->stage_count - s->last_pause >= LONGEST_CHAIN) {
    spill(s, 0);
    s->accumulator = NONE;
    s->last_pause = s->stage_count;
    emit(s, (wf_stage){.run = wf_move_ops.pause});
  }
  for (int i = value->operand_count - 1; i >= 0; i--) load_if_waiting(s, value->operands[i]);
  if (value->op->loop) {
    schedule_loop(s, index);
  } else {
    schedule_in_registers(s, index);
  }
  for (int i = 0; i < value->operand_count; i++) finish_use(s, value->operands[i]);
}

// Copies the 64-bit lanes of a value, as `a | a`.
static void copy_wide(scheduler *s, int value, uint16_t output) {
  uint16_t from = (uint16_t)s->places[value];
  spill(s, 0);
  emit(s, (wf_stage){wf_integer_ops[WF_OP_BITWISE_OR][WF_CLASS_U64]->loop, {from, from}, output});
  s->accumulator = NONE;
}

// A store may overwrite a load, so a value that is still only in its port is moved out first.
static void leave_port(scheduler *s, int store) {
  int value = s->lowered->stores[store].value;
  load_if_waiting(s, value);
  if (s->places[value] == NONE || s->places[value] >= s->lowered->input_ports) return;
  if (s->lowered->stores[store].stage) {
    fetch(s, value);
    s->places[value] = NONE;
  } else {
    uint16_t buffer = take_buffer(s);
    copy_wide(s, value, buffer);
    s->places[value] = (int16_t)buffer;
  }
}

static void schedule_store(scheduler *s, int store) {
  int value = s->lowered->stores[store].value;
  wf_stage_function *run = s->lowered->stores[store].stage;
  uint16_t port = (uint16_t)(s->lowered->input_ports + store);
  if (run) {
    fetch(s, value);
    emit(s, (wf_stage){run, .output = port});
  } else {
    copy_wide(s, value, port);
  }
  finish_use(s, value);
}

static void schedule_stores(scheduler *s) {
  const wf_lowered *lowered = s->lowered;
  for (int i = 0; i < lowered->store_count && lowered->store_count > 1; i++) leave_port(s, i);
  int first = 0;
  for (int i = 0; i < lowered->store_count; i++) {
    if (lowered->stores[i].value == s->accumulator) first = i;
  }
  for (int i = 0; i < lowered->store_count; i++) {
    schedule_store(s, (first + i) % lowered->store_count);
  }
}

// Returns how many uniforms are used.
static int count_uses(scheduler *s) {
  const wf_lowered *lowered = s->lowered;
  memset(s->uses, 0, (size_t)lowered->count * sizeof *s->uses);
  for (int i = 0; i < lowered->store_count; i++) s->uses[lowered->stores[i].value]++;
  int uniform_count = 0;
  for (int index = lowered->count - 1; index >= 0; index--) {
    const wf_value *value = &lowered->values[index];
    if (s->uses[index] == 0) continue;
    for (int i = 0; i < value->operand_count; i++) s->uses[value->operands[i]]++;
    uniform_count += value->kind == WF_VALUE_UNIFORM;
  }
  return uniform_count;
}

wf_status wf_schedule(const wf_lowered *lowered, wf_arena *arena, wf_stages *stages) {
  scheduler s;
  s.lowered = lowered;
  s.accumulator = NONE;
  s.free_count = s.stage_count = s.last_pause = s.cost = 0;
  int port_count = lowered->input_ports + lowered->store_count, uniform_count = 0;
  s.first_buffer = s.place_count = port_count + count_uses(&s);
  wf_uniform *uniforms = WF_ARENA_NEW(arena, wf_uniform, s.first_buffer - port_count + 1);
  if (!uniforms) return wf_cpu_out_of_memory();

  for (int index = 0; index < lowered->count; index++) {
    const wf_value *value = &lowered->values[index];
    s.places[index] = NONE;
    if (s.uses[index] == 0) continue;
    if (value->kind == WF_VALUE_PORT) {
      s.places[index] = (int16_t)value->port;
    } else if (value->kind == WF_VALUE_UNIFORM) {
      s.places[index] = (int16_t)(port_count + uniform_count);
      uniforms[uniform_count++] = value->uniform;
    } else if (!value->op->load) {
      schedule_op(&s, index);
    }
  }
  schedule_stores(&s);
  emit(&s, (wf_stage){.run = wf_move_ops.finish});

  *stages =
      (wf_stages){.first = wf_arena_copy(arena, s.stages, (size_t)s.stage_count * sizeof(wf_stage)),
                  .uniforms = uniforms,
                  .uniform_count = uniform_count,
                  .place_count = s.place_count,
                  .buffer_bytes = WF_TILE * (lowered->has_64_bits ? 8 : 4),
                  .cost = s.cost + s.stage_count};
  return stages->first ? WF_OK : wf_cpu_out_of_memory();
}
