// Turning fused groups into the slots, programs and steps of a plan.
#include <string.h>

#include "core/job.h"
#include "core/kernels/collective.h"
#include "core/outputs.h"
#include "core/shape.h"
#include "plan/draft.h"

// A program while it is written.
typedef struct writer {
  wf_draft *draft;
  const wf_group *group;
  wf_program program;
  wf_instruction instructions[WF_MAX_INSTRUCTIONS];
  wf_operand loads[WF_MAX_LOADS], stores[WF_MAX_STORES];
  struct fetched {  // by a load, or by computing it again
    const wf_planned *item;
    const wf_path *path;
    int instruction;
  } fetched[WF_MAX_INSTRUCTIONS];
  int fetched_count;
  int scalars[WF_MAX_SCALARS], scalar_instructions[WF_MAX_SCALARS];
  uint8_t stored[WF_MAX_STORES];
} writer;

static void *keep(wf_draft *draft, const void *source, size_t bytes) {
  void *copy = WF_KEEP(draft, char, bytes);
  return copy && bytes && !draft->failed ? memcpy(copy, source, bytes) : copy;
}

static int64_t *keep_ints(wf_draft *draft, const int64_t *ints, size_t count) {
  return keep(draft, ints, count * sizeof *ints);
}

static wf_operand operand(wf_draft *draft, const wf_planned *base, wf_dtype dtype, int ndim,
                          const int64_t *kept_shape, wf_slot_layout layout) {
  int address = base->slot;
  if (layout.terms) {
    address = (int)draft->addresses.count;
    if (!WF_PUSH(&draft->addresses, (wf_address){base->slot, layout.terms})) draft->failed = true;
  }
  return (wf_operand){dtype,      ndim,
                      kept_shape, keep_ints(draft, layout.strides, ndim),
                      address,    wf_alignment_in(draft, base, layout.terms)};
}

static wf_operand whole_operand(wf_draft *draft, const wf_planned *item) {
  wf_array node = item->node;
  return operand(draft, item->base, node->dtype, node->ndim,
                 keep_ints(draft, node->shape, node->ndim), item->layout);
}

static int append(writer *out, int op, wf_dtype dtype, const int arguments[3]) {
  out->instructions[out->program.instruction_count] =
      (wf_instruction){(uint8_t)op,
                       (uint8_t)dtype,
                       {(uint8_t)arguments[0], (uint8_t)arguments[1], (uint8_t)arguments[2]}};
  return out->program.instruction_count++;
}

static int scalar(writer *out, wf_planned *constant) {
  wf_plan *plan = out->draft->plan;
  if (constant->scalar < 0) {
    constant->scalar = plan->scalar_count++;
    plan->scalars[constant->scalar] = constant->node->visit;
  }
  for (int i = 0; i < out->program.scalar_count; i++) {
    if (out->scalars[i] == constant->scalar) return out->scalar_instructions[i];
  }
  int index = out->program.scalar_count++;
  out->scalars[index] = constant->scalar;
  return out->scalar_instructions[index] =
             append(out, WF_OP_SCALAR, constant->node->dtype, (int[3]){index});
}

static int load(writer *out, const wf_planned *item, const wf_path *path) {
  int index = out->program.load_count++;
  out->loads[index] = operand(out->draft, item->base, item->node->dtype, out->program.ndim,
                              out->program.shape, wf_follow_path(out->draft, item->layout, path));
  return append(out, WF_OP_LOAD, item->node->dtype, (int[3]){index});
}

static int write_map(writer *out, wf_array node, const wf_path *path);

// The instruction that gives the elements of `input` along `path`. It recurses only as deep as a
// program is long.
static int value_of(writer *out, wf_array input, const wf_path *path) {
  const wf_planned *item = wf_planned_of(out->draft, input);
  if (wf_is_constant(item->base)) return scalar(out, item->base);
  if (item->base->group == out->group) return item->base->instruction;
  while (item->base->recomputed && item != item->base) {
    path = wf_extend_path(out->draft, item->node->inputs[0], item->node, path);
    item = wf_planned_of(out->draft, item->node->inputs[0]);
  }
  for (const struct fetched *had = out->fetched; had < out->fetched + out->fetched_count; had++) {
    if (had->item == item && wf_same_path(had->path, path)) return had->instruction;
  }
  if (out->draft->failed) return 0;
  int instruction = item->recomputed ? write_map(out, item->node, path) : load(out, item, path);
  out->fetched[out->fetched_count++] = (struct fetched){item, path, instruction};
  return instruction;
}

static void store(writer *out, int instruction, const wf_planned *item, wf_slot_layout layout) {
  int index = out->program.store_count++;
  out->stored[index] = (uint8_t)instruction;
  out->stores[index] = operand(out->draft, item, out->instructions[instruction].dtype,
                               out->program.ndim, out->program.shape, layout);
}

static int write_map(writer *out, wf_array node, const wf_path *path) {
  int arguments[3] = {0};
  for (int i = 0; i < node->input_count; i++) {
    wf_array input = node->inputs[i];
    arguments[i] = value_of(out, input, wf_extend_path(out->draft, input, node, path));
  }
  wf_scalar_op op = wf_op_of(node);
  if (op == WF_OP_CAST && node->dtype == node->inputs[0]->dtype) return arguments[0];
  return append(out, op, node->dtype, arguments);
}

// The bit of the step that is being written.
static uint32_t fault_bit(const wf_draft *draft) {
  return 1U << draft->faulting_steps % WF_STEP_FAULTS;
}

static void note_faults(wf_draft *draft, wf_array node) {
  wf_plan *plan = draft->plan;
  plan->commits |= wf_op_of(node) == WF_OP_COMMIT;
  if (wf_op_of(node) != WF_OP_CHECK_INDEX && !node->primitive->can_fail) return;
  if (!plan->fault_bits) plan->fault_bits = WF_KEEP(draft, uint32_t, draft->count);
  if (plan->fault_bits) plan->fault_bits[node->visit] = fault_bit(draft);
  draft->step_can_fault = true;
}

// The program of a group. A part's program ends in `result`, which it writes to `destination` at
// `layout` if that is not NULL.
static wf_program *write_program(wf_draft *draft, const wf_group *group, wf_array result,
                                 const wf_planned *destination, wf_slot_layout layout) {
  writer out;
  out.draft = draft;
  out.group = group;
  out.fetched_count = 0;
  out.program = (wf_program){.ndim = (int)group->shape.count,
                             .shape = keep_ints(draft, group->shape.items, group->shape.count)};
  for (wf_planned *item = group->members; item && !draft->failed; item = item->next_member) {
    if (item == group->kernel) {
      item->instruction = append(&out, WF_OP_RESULT, item->node->dtype, (int[3]){0});
    } else if (wf_is_constant(item)) {
      item->instruction = scalar(&out, item);
    } else {
      item->instruction = write_map(&out, item->node, item->path);
      note_faults(draft, item->node);
    }
    if (item->stored) {
      store(&out, item->instruction, item, wf_follow_path(draft, item->layout, item->path));
    }
  }
  if (draft->failed) return NULL;
  if (result) {
    int instruction = value_of(&out, result, NULL);
    if (destination) store(&out, instruction, destination, layout);
  }
  wf_program *program = &out.program;
  program->instructions =
      keep(draft, out.instructions, program->instruction_count * sizeof *out.instructions);
  program->loads = keep(draft, out.loads, program->load_count * sizeof *out.loads);
  program->scalars = keep(draft, out.scalars, program->scalar_count * sizeof *out.scalars);
  program->stores = keep(draft, out.stores, program->store_count * sizeof *out.stores);
  program->stored = keep(draft, out.stored, program->store_count);
  return keep(draft, program, sizeof *program);
}

static void add_step(wf_draft *draft, wf_planned *item, wf_step step) {
  wf_plan *plan = draft->plan;
  step.name = item->node->primitive->name;
  step.fault_bit = fault_bit(draft);
  draft->faulting_steps += draft->step_can_fault;
  draft->step_can_fault = false;
  draft->step_items[plan->step_count] = item;
  plan->steps[plan->step_count++] = step;
}

static const wf_operand *packed_outputs(wf_draft *draft, const wf_planned *item) {
  wf_array pack = item->node;
  wf_type types[WF_MAX_OUTPUTS];
  int64_t offsets[WF_MAX_OUTPUTS + 1], strides[WF_MAX_NDIM];
  wf_pack_layout(pack, types, offsets);
  wf_operand *outputs = WF_KEEP(draft, wf_operand, pack->output_count);
  for (int i = 0; outputs && i < pack->output_count; i++) {
    const wf_type *type = &types[i];
    wf_dense_strides(type->ndim, type->shape, strides);
    outputs[i] =
        operand(draft, item, type->dtype, type->ndim, keep_ints(draft, type->shape, type->ndim),
                (wf_slot_layout){strides, wf_add_offset(draft, NULL, offsets[i]), type->dtype});
  }
  return outputs;
}

static void emit_kernel(wf_draft *draft, const wf_group *group) {
  wf_planned *item = group->kernel;
  wf_array node = item->node;
  wf_step step = {.kernel = node->primitive->kernel,
                  .attributes = keep(draft, node->attributes, node->attribute_size),
                  .output = whole_operand(draft, item),
                  .output_count = node->output_count,
                  .outputs = node->output_count ? packed_outputs(draft, item) : NULL,
                  .can_fail = node->primitive->can_fail};
  note_faults(draft, node);
  if (node->primitive->role == WF_ROLE_REDUCE) {
    step.program =
        write_program(draft, &item->parts[0], node->inputs[0], NULL, (wf_slot_layout){0});
  } else {
    wf_operand *inputs = WF_KEEP(draft, wf_operand, node->input_count);
    for (int i = 0; inputs && i < node->input_count; i++) {
      inputs[i] = i < item->part_count
                      ? step.output
                      : whole_operand(draft, wf_planned_of(draft, node->inputs[i]));
    }
    step.input_count = node->input_count;
    step.inputs = inputs;
  }
  if (group->members != group->last_member) {
    step.output.address = -1;
    step.epilogue = write_program(draft, group, NULL, NULL, (wf_slot_layout){0});
  }
  add_step(draft, item, step);
}

static void emit_group(wf_draft *draft, const wf_group *group) {
  wf_planned *kernel = group->kernel;
  if (!kernel) {
    const wf_program *program = write_program(draft, group, NULL, NULL, (wf_slot_layout){0});
    add_step(draft, group->last_member, (wf_step){.kernel = WF_KERNEL_MAP, .program = program});
    return;
  }
  wf_role role = kernel->node->primitive->role;
  for (int i = 0; role != WF_ROLE_REDUCE && i < kernel->part_count; i++) {
    wf_slot_layout layout;
    wf_array source = wf_part_source(draft, kernel, i, &layout);
    if (source->size == 0) continue;
    const wf_program *program = write_program(draft, &kernel->parts[i], source, kernel, layout);
    add_step(draft, kernel, (wf_step){.kernel = WF_KERNEL_MAP, .program = program});
  }
  if (role == WF_ROLE_REDUCE || role == WF_ROLE_KERNEL) emit_kernel(draft, group);
}

static void add_slot(wf_draft *draft, wf_planned *item) {
  wf_slot_kind kind = item->flags & WF_NODE_LEAF ? WF_SLOT_LEAF : WF_SLOT_ARENA;
  item->slot = draft->plan->slot_count++;
  draft->plan->slots[item->slot] =
      (wf_slot){.kind = kind,
                .node = item->node->visit,
                .home = item->slot,
                .bytes = wf_nbytes(item->copies ? item->node->inputs[0] : item->node),
                .first_step = -1,
                .last_step = -1};
  if (!WF_PUSH(&draft->addresses, (wf_address){item->slot, NULL})) draft->failed = true;
}

static bool is_view_of_view(const wf_draft *draft, const wf_planned *item) {
  if (item->base == item) return false;
  const wf_planned *input = wf_planned_of(draft, item->node->inputs[0]);
  return input->base != input;
}

// Targets are left evaluated, and so is whatever is stored and can be reached afterwards. A view
// that is met for the second time is too, or a loop could add to a chain of them for ever.
static bool is_result(const wf_planned *item) {
  if (item->flags & WF_NODE_LEAF) return false;
  if (item->flags & WF_NODE_TARGET) return true;
  const wf_planned *base = item->base;
  if (!item->survives || wf_is_constant(base)) return false;
  if (base == item) return item->stored;
  return item->flags & WF_NODE_WAS_FUSED && (base->stored || base->flags & WF_NODE_LEAF);
}

// A single view is no chain, and evaluating it would only change the next plan's key.
static bool stays_lazy(const wf_draft *draft, const wf_planned *item) {
  return item->survives && !is_result(item) &&
         (item->group || item->recomputed ? !item->stored : is_view_of_view(draft, item));
}

static void add_result(wf_draft *draft, const wf_planned *item) {
  wf_plan *plan = draft->plan;
  wf_slot *slot = &plan->slots[item->base->slot];
  if (slot->kind == WF_SLOT_ARENA) slot->kind = WF_SLOT_BUFFER;
  plan->results[plan->result_count++] =
      (wf_result){item->node->visit,
                  {item->base->slot, item->layout.terms},
                  keep_ints(draft, item->layout.strides, item->node->ndim)};
}

static void reserve(wf_draft *draft) {
  size_t slots = 0, steps = 0, results = 0, scalars = 0, fused = 0;
  for (const wf_planned *item = draft->items; item < draft->items + draft->count; item++) {
    slots += item->stored || item->flags & WF_NODE_LEAF;
    steps += item->stored + item->part_count;
    results += is_result(item);
    scalars += wf_is_constant(item);
    fused += stays_lazy(draft, item);
  }
  wf_plan *plan = draft->plan;
  plan->slots = WF_KEEP(draft, wf_slot, slots);
  plan->steps = WF_KEEP(draft, wf_step, steps);
  plan->results = WF_KEEP(draft, wf_result, results);
  plan->scalars = WF_KEEP(draft, int, scalars);
  plan->fused = WF_KEEP(draft, int, fused);
  draft->step_items = WF_SCRATCH(draft, wf_planned *, steps);
}

// An empty result takes no work. But other processes may have something to send, and would meet
// this one's next collective instead.
static bool needs_step(const wf_planned *item) {
  const wf_planned *kernel = item->group->kernel;
  return item->node->size || (kernel && wf_is_collective(kernel->node->primitive));
}

void wf_emit(wf_draft *draft) {
  wf_plan *plan = draft->plan;
  reserve(draft);
  for (int i = 0; i < draft->count && !draft->failed; i++) {
    wf_planned *item = &draft->items[i];
    if (item->stored || item->flags & WF_NODE_LEAF) add_slot(draft, item);
    if (is_result(item)) add_result(draft, item);
    if (stays_lazy(draft, item)) plan->fused[plan->fused_count++] = i;
  }
  for (int i = 0; i < draft->count && !draft->failed; i++) {
    const wf_planned *item = draft->schedule[i];
    bool ends_group = item->stored && item->group->position == i;
    if (ends_group && needs_step(item)) emit_group(draft, item->group);
  }
  plan->address_count = (int)draft->addresses.count;
  plan->addresses = keep(draft, draft->addresses.items, plan->address_count * sizeof(wf_address));
}
