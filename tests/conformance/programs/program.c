// Runs a random program: builds its ops, and holds, releases, updates and evaluates them at random.
// With --verbose it prints each step.
#include "program.h"

#include <stdio.h>
#include <string.h>

enum { FUSED_PASSES = 3 };

static void release(program *p, int i) {
  note("  release v%d", p->held[i].name);
  wf_release(p->held[i].array);
  p->held_count--;
  memmove(&p->held[i], &p->held[i + 1], (p->held_count - i) * sizeof(value));
}

static bool check_held(const program *p, int i) {
  char what[48];
  snprintf(what, sizeof what, "v%d", p->held[i].name);
  note("  read %s", what);
  return expect(what, p->held[i].array, p->held[i].host, (tolerance){.any_zero_sign = true});
}

static void hold(program *p, value v) {
  wf_retain(v.array);
  if (p->held_count == MAX_HELD) release(p, (int)random_below(MAX_HELD));
  p->held[p->held_count++] = v;
}

static void add_input(program *p) {
  WF_SCOPE;
  dims shape = {0};
  for (int64_t rank = random_below(8) ? 2 + random_below(2) : random_below(2); rank > 0; rank--) {
    int64_t length = p->lengths[random_below(COUNT(p->lengths))];
    if (size_of(shape) * length <= p->size_limit) shape.at[shape.count++] = length;
  }
  hold(p, new_input(p, shape, p->dtype));
}

// Mostly extends the newest value, and often lets go of it, which is what lets ops fuse.
static void add_op(program *p, int release_percent) {
  WF_SCOPE;
  int i = random_below(3) ? p->held_count - 1 : (int)random_below(p->held_count);
  value result = random_op(p, p->held[i]);
  wf_autorelease(wf_retain(result.array));  // it may be the operand itself
  if (random_below(100) < release_percent) release(p, i);
  hold(p, result);
}

static bool update_state(program *p) {
  WF_SCOPE;
  value *state = &p->held[random_below(p->held_count)], next = random_update(p, *state);
  note("  update v%d with v%d", state->name, next.name);
  if (wf_update(&state->array, next.array) != WF_OK) return fail("%s", wf_last_error());
  next.array = state->array;
  *state = next;
  return true;
}

// Results that are not read now are checked later, after other evals could have harmed them.
static bool evaluate(program *p, int percent) {
  wf_array targets[MAX_HELD];
  int chosen[MAX_HELD], count = 0;
  for (int i = 0; i < p->held_count; i++) {
    if (random_below(100) >= (i == p->held_count - 1 ? 90 : percent)) continue;
    note("  eval v%d", p->held[i].name);
    targets[count] = p->held[i].array;
    chosen[count++] = i;
  }
  bool waits = random_below(4);
  note(waits ? "  run" : "  start");
  if ((waits ? wf_eval : wf_async_eval)(targets, count) != WF_OK)
    return fail("%s", wf_last_error());
  for (int i = 0; i < count; i++)
    if (random_below(2) && !check_held(p, chosen[i])) return false;
  return true;
}

static bool run_steps(program *p) {
  int release_percent = 30 + 30 * (int)random_below(3);
  int64_t eval_period = 4 + random_below(16);
  add_input(p);
  for (int64_t steps = 4 + random_below(p->size_limit > 10000 ? 16 : 40); steps > 0; steps--) {
    if (random_below(eval_period) == 0) {
      if (!evaluate(p, 10 + 30 * (int)random_below(3))) return false;
    } else if (random_below(14) == 0) {
      add_input(p);
    } else if (random_below(12) == 0) {
      if (!update_state(p)) return false;
    } else if (p->held_count > 1 && random_below(8) == 0) {
      release(p, (int)random_below(p->held_count));
    } else {
      add_op(p, release_percent);
    }
  }
  if (!evaluate(p, 50 * (int)random_below(3))) return false;
  while (p->held_count > 0) {
    int i = (int)random_below(p->held_count);
    if (!check_held(p, i)) return false;
    release(p, i);
  }
  return true;
}

// The same structure runs on fresh data each time, and last with fusion off.
static void check_program(const int64_t *lengths, int length_count, int64_t size_limit) {
  static const wf_dtype dtypes[] = {WF_FLOAT32, WF_FLOAT32, WF_FLOAT32, WF_BFLOAT16, WF_INT32};
  program start = {.size_limit = size_limit, .dtype = dtypes[random_below(COUNT(dtypes))]};
  for (int i = 0; i < COUNT(start.lengths); i++)
    start.lengths[i] = lengths[random_below(length_count)];
  uint64_t data = random_bits(), structure = random_state();
  bool is_right = true;
  for (int pass = 0; pass <= FUSED_PASSES && is_right; pass++) {
    note("pass %d, fusion %s", pass, pass < FUSED_PASSES ? "on" : "off");
    size_t mark = memory_mark();
    program p = start;
    p.data_state = data + pass;
    set_random_state(structure);
    bool was_fusing = wf_set_fusion(pass < FUSED_PASSES);
    is_right = run_steps(&p);
    wf_set_fusion(was_fusing);
    while (p.held_count > 0) release(&p, 0);
    free_since(mark);
  }
}

static void check_small_program(void) {
  static const int64_t lengths[] = {1, 2, 3, 4, 4, 5, 6, 8, 17};
  check_program(lengths, COUNT(lengths), 1000);
}

// Large enough that an overwritten input is not already in registers, and that threads take part.
static void check_large_program(void) {
  static const int64_t lengths[] = {3, 40, 129, 200, 256};
  check_program(lengths, COUNT(lengths), 65536);
}

static const row random_programs[] = {
    {.name = "program/small", .test = check_small_program, .repeats = 2000},
    {.name = "program/large", .test = check_large_program, .repeats = 40, .is_large = true},
};

REGISTER(random_programs)
