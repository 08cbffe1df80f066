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

static void emit(scheduler *self, wf_stage stage) { self->stages[self->stage_count++] = stage; }

static uint16_t take_buffer(scheduler *self) {
  return (uint16_t)(self->free_count ? self->free_buffers[--self->free_count]
                                     : self->place_count++);
}

static void finish_use(scheduler *self, int value) {
  if (--self->uses[value] == 0 && self->places[value] >= self->first_buffer) {
    self->free_buffers[self->free_count++] = self->places[value];
  }
}

// Gives the accumulator's value a place, if it has more than `served` uses to come.
static void spill(scheduler *self, int served) {
  int value = self->accumulator;
  if (value == NONE || self->uses[value] <= served || self->places[value] != NONE) return;
  uint16_t place = take_buffer(self);
  self->places[value] = (int16_t)place;
  emit(self, (wf_stage){wf_move_ops.store[4], .output = place});
}

// A narrow load waits until its value is needed, and then leaves it in the accumulator.
static void load_if_waiting(scheduler *self, int value) {
  if (self->accumulator == value || self->places[value] != NONE) return;
  const wf_value *load = &self->lowered->values[value];
  spill(self, 0);
  emit(self, (wf_stage){load->op->load, .inputs = {(uint16_t)self->places[load->operands[0]]}});
  self->accumulator = value;
}

static void fetch(scheduler *self, int value) {
  load_if_waiting(self, value);
  if (self->accumulator == value) return;
  spill(self, 0);
  emit(self,
       (wf_stage){wf_move_ops.load[WF_UINT32]->load, .inputs = {(uint16_t)self->places[value]}});
  self->accumulator = value;
}

// Operands with no place are in the accumulator, and those that an op lacks repeat its first.
static wf_stage stage_for(const scheduler *self, const wf_value *value, wf_stage_function *run) {
  wf_stage stage = {.run = run};
  for (int i = 0; i < 3; i++) {
    int place = self->places[value->operands[i]];
    stage.inputs[i] = place == NONE ? 0 : (uint16_t)place;
  }
  return stage;
}

static void schedule_loop(scheduler *self, int index) {
  const wf_value *value = &self->lowered->values[index];
  spill(self, 0);
  wf_stage stage = stage_for(self, value, value->op->loop);
  stage.output = take_buffer(self);
  emit(self, stage);
  self->places[index] = (int16_t)stage.output;
  self->accumulator = NONE;
  self->cost += LOOP_COST;
}

static void schedule_in_registers(scheduler *self, int index) {
  const wf_value *value = &self->lowered->values[index];
  int side = value->operand_count > 1 && value->operands[1] == self->accumulator;
  if (value->op->on_places && value->operands[side] != self->accumulator) {
    spill(self, 0);
    emit(self, stage_for(self, value, value->op->on_places));
  } else {
    fetch(self, value->operands[side]);
    spill(self, 1);
    emit(self, stage_for(self, value, value->op->on_operand[side]));
  }
  self->accumulator = index;
}

static void schedule_op(scheduler *self, int index) {
  const wf_value *value = &self->lowered->values[index];
  if (self->stage_count - self->last_pause >= LONGEST_CHAIN) {
    spill(self, 0);
    self->accumulator = NONE;
    self->last_pause = self->stage_count;
    emit(self, (wf_stage){.run = wf_move_ops.pause});
  }
  for (int i = value->operand_count - 1; i >= 0; i--) load_if_waiting(self, value->operands[i]);
  if (value->op->loop) {
    schedule_loop(self, index);
  } else {
    schedule_in_registers(self, index);
  }
  for (int i = 0; i < value->operand_count; i++) finish_use(self, value->operands[i]);
}

// Copies the 64-bit lanes of a value, as `a | a`.
static void copy_wide(scheduler *self, int value, uint16_t output) {
  uint16_t from = (uint16_t)self->places[value];
  spill(self, 0);
  emit(self,
       (wf_stage){wf_integer_ops[WF_OP_BITWISE_OR][WF_CLASS_U64]->loop, {from, from}, output});
  self->accumulator = NONE;
}

// A store may overwrite a load, so a value that is still only in its port is moved out first.
static void leave_port(scheduler *self, int store) {
  int value = self->lowered->stores[store].value;
  load_if_waiting(self, value);
  if (self->places[value] == NONE || self->places[value] >= self->lowered->input_ports) return;
  if (self->lowered->stores[store].stage) {
    fetch(self, value);
    self->places[value] = NONE;
  } else {
    uint16_t buffer = take_buffer(self);
    copy_wide(self, value, buffer);
    self->places[value] = (int16_t)buffer;
  }
}

static void schedule_store(scheduler *self, int store) {
  int value = self->lowered->stores[store].value;
  wf_stage_function *run = self->lowered->stores[store].stage;
  uint16_t port = (uint16_t)(self->lowered->input_ports + store);
  if (run) {
    fetch(self, value);
    emit(self, (wf_stage){run, .output = port});
  } else {
    copy_wide(self, value, port);
  }
  finish_use(self, value);
}

static void schedule_stores(scheduler *self) {
  const wf_lowered *lowered = self->lowered;
  for (int i = 0; i < lowered->store_count && lowered->store_count > 1; i++) leave_port(self, i);
  int first = 0;
  for (int i = 0; i < lowered->store_count; i++) {
    if (lowered->stores[i].value == self->accumulator) first = i;
  }
  for (int i = 0; i < lowered->store_count; i++) {
    schedule_store(self, (first + i) % lowered->store_count);
  }
}

static void finish(scheduler *self) {
  int last = self->stage_count - 1;
  if (last >= 0 && self->stages[last].run == wf_move_ops.store[4]) {
    self->stages[last].run = wf_move_ops.store_and_finish;
  } else {
    emit(self, (wf_stage){.run = wf_move_ops.finish});
  }
}

// Returns how many uniforms are used.
static int count_uses(scheduler *self) {
  const wf_lowered *lowered = self->lowered;
  memset(self->uses, 0, (size_t)lowered->count * sizeof *self->uses);
  for (int i = 0; i < lowered->store_count; i++) self->uses[lowered->stores[i].value]++;
  int uniform_count = 0;
  for (int index = lowered->count - 1; index >= 0; index--) {
    const wf_value *value = &lowered->values[index];
    if (self->uses[index] == 0) continue;
    for (int i = 0; i < value->operand_count; i++) self->uses[value->operands[i]]++;
    uniform_count += value->kind == WF_VALUE_UNIFORM;
  }
  return uniform_count;
}

wf_status wf_schedule(const wf_lowered *lowered, wf_arena *arena, wf_stages *stages) {
  scheduler self;
  self.lowered = lowered;
  self.accumulator = NONE;
  self.free_count = self.stage_count = self.last_pause = self.cost = 0;
  int port_count = lowered->input_ports + lowered->store_count, uniform_count = 0;
  self.first_buffer = self.place_count = port_count + count_uses(&self);
  wf_uniform *uniforms = WF_ARENA_NEW(arena, wf_uniform, self.first_buffer - port_count + 1);
  if (!uniforms) return wf_cpu_out_of_memory();

  for (int index = 0; index < lowered->count; index++) {
    const wf_value *value = &lowered->values[index];
    self.places[index] = NONE;
    if (self.uses[index] == 0) continue;
    if (value->kind == WF_VALUE_PORT) {
      self.places[index] = (int16_t)value->port;
    } else if (value->kind == WF_VALUE_UNIFORM) {
      self.places[index] = (int16_t)(port_count + uniform_count);
      uniforms[uniform_count++] = value->uniform;
    } else if (!value->op->load) {
      schedule_op(&self, index);
    }
  }
  schedule_stores(&self);
  finish(&self);

  *stages = (wf_stages){
      .first = wf_arena_copy(arena, self.stages, (size_t)self.stage_count * sizeof(wf_stage)),
      .uniforms = uniforms,
      .uniform_count = uniform_count,
      .place_count = self.place_count,
      .buffer_bytes = WF_TILE * (lowered->has_64_bits ? 8 : 4),
      .cost = self.cost + self.stage_count};
  return stages->first ? WF_OK : wf_cpu_out_of_memory();
}
