// Fusion: which nodes are stored, and which are computed together.
//
// Nodes are visited last first, so all of a node's uses are known when its turn comes. It may join
// only the earliest group that uses it; if later ones use it too, that group also stores it. Groups
// therefore never depend on each other in a circle. A cheap map may instead join none, and be
// computed by each.
#include "core/shape.h"
#include "plan/draft.h"

// Up to this many elements, computing a broadcast value again for each costs less than a step.
enum { RECOMPUTE_LIMIT = 1 << 14 };

// A node is not fused through more views than this, so a use is handed on only so many times.
enum { MAX_PATH_LENGTH = 16 };

// A map that more readers than this want is stored, however cheap it is.
enum { MAX_RECOMPUTATIONS = 8 };

static wf_group *final_group(wf_group *group) {
  while (group->merged_into) group = group->merged_into;
  return group;
}

static int position_of(const wf_use *use) {
  if (!use->group) return INT_MAX;
  return final_group(use->group->owner ? use->group->owner : use->group)->position;
}

// Returns false if the node's latest use was the very same, so that one load serves both. A view
// has a load of its own, even if it changes nothing.
static bool add_use(wf_draft *draft, wf_planned *item, wf_use use) {
  const wf_use *latest = item->uses;
  if (latest && latest->access == use.access && latest->group == use.group &&
      latest->through_view == use.through_view && wf_same_path(latest->path, use.path)) {
    return false;
  }
  wf_use *added = WF_SCRATCH(draft, wf_use, 1);
  if (!added) return false;
  *added = use;
  added->next = item->uses;
  item->uses = added;
  return true;
}

static void read_in_program(wf_draft *draft, wf_array input, wf_group *group, const wf_path *path) {
  wf_planned *item = wf_planned_of(draft, input);
  wf_access access = draft->graph->fuse ? WF_ACCESS_INLINE : WF_ACCESS_LOAD;
  if (!add_use(draft, item, (wf_use){.access = access, .group = group, .path = path})) return;
  if (wf_is_constant(item->base)) {
    group->scalars++;
  } else {
    group->loads++;
  }
}

static bool has_room(const wf_path *path) {
  int length = 0;
  for (; path && length < MAX_PATH_LENGTH; path = path->next) length++;
  return length < MAX_PATH_LENGTH;
}

// A use that needs memory goes straight to the node that has it.
static void pass_through_view(wf_draft *draft, const wf_planned *view) {
  wf_array input = view->node->inputs[0];
  bool transparent = wf_view_is_transparent(view->node);
  for (const wf_use *use = view->uses; use; use = use->next) {
    wf_use passed = *use;
    passed.through_view = true;
    if (passed.access == WF_ACCESS_INLINE && !(transparent && has_room(use->path))) {
      passed.access = WF_ACCESS_LOAD;
    }
    bool inlines = passed.access == WF_ACCESS_INLINE;
    passed.path = inlines ? wf_extend_path(draft, input, view->node, use->path) : NULL;
    add_use(draft, inlines ? wf_planned_of(draft, input) : view->base, passed);
  }
}

static bool fits(int ops, int loads, int scalars, int stores) {
  return ops + loads + scalars <= WF_MAX_INSTRUCTIONS && loads <= WF_MAX_LOADS &&
         scalars <= WF_MAX_SCALARS && stores <= WF_MAX_STORES;
}

// Moves `early` into `late`, if nothing between them reads its results.
static bool merge(wf_group *early, wf_group *late) {
  if (!early->open || !late->open || early->first_use <= late->position) return false;
  bool commits = early->commits || late->commits, checks = early->checks || late->checks;
  if ((early->kernel && late->kernel) || (commits && (checks || early->kernel || late->kernel))) {
    return false;
  }
  wf_group both = *late;
  both.ops += early->ops;
  both.loads += early->loads;
  both.scalars += early->scalars;
  both.stores += early->stores;
  if (!fits(both.ops, both.loads, both.scalars, both.stores)) return false;
  both.commits = commits;
  both.checks = checks;
  if (early->kernel) both.kernel = early->kernel;
  if (early->first_use < both.first_use) both.first_use = early->first_use;
  *late = both;
  early->merged_into = late;
  return true;
}

// Groups that read a node element for element become one where they can, so that it need not be
// stored. This is what puts all of an optimizer's updates of a parameter into one step.
static void merge_readers(const wf_planned *item) {
  wf_group *target = NULL;
  for (const wf_use *use = item->uses; use; use = use->next) {
    if (use->access != WF_ACCESS_INLINE || use->path) continue;
    wf_group *group = final_group(use->group);
    if (!group->open || group == target) continue;
    if (!target || (target->position < group->position && merge(target, group))) {
      target = group;
    } else if (group->position < target->position) {
      merge(group, target);
    }
  }
}

// A node's uses, summed up.
typedef struct readers {
  const wf_use *first;  // one of those at the earliest position
  bool uniform;         // all of those are inline, in one group, along one path
  bool others;          // whether there are later ones
  int next_position;    // the earliest of the later ones
} readers;

static readers survey(const wf_planned *item) {
  readers found = {item->uses, true, false, INT_MAX};
  for (const wf_use *use = item->uses; use; use = use->next) {
    if (position_of(use) < position_of(found.first)) found.first = use;
  }
  for (const wf_use *use = item->uses; use; use = use->next) {
    int position = position_of(use);
    if (position > position_of(found.first)) {
      found.others = true;
      if (position < found.next_position) found.next_position = position;
    } else if (use->access != WF_ACCESS_INLINE || !found.uniform ||
               found.first->access != WF_ACCESS_INLINE ||
               final_group(use->group) != final_group(found.first->group) ||
               !wf_same_path(use->path, found.first->path)) {
      found.uniform = false;
    }
  }
  return found;
}

static const char *why_not_epilogue(const wf_draft *draft, wf_array node, const wf_group *group,
                                    bool in_order) {
  if (!in_order) return "it is read through a view or broadcast";
  if (!group->open || group->commits) return "its reader cannot be an epilogue";
  if (group->kernel) return "its reader is another kernel's epilogue";
  if (node->primitive->updates_first_input) return "it updates its input";
  wf_type type = wf_type_of(node);
  wf_request request = {node->primitive->kernel, node->attributes, node->inputs, node->input_count,
                        &type};
  const wf_context *context = draft->graph->queue.context;
  return context->backend->takes_epilogue(context, &request) ? NULL
                                                             : "its kernel takes no epilogue";
}

static int64_t group_size(const wf_group *group) {
  int64_t size = 1;
  for (size_t axis = 0; axis < group->shape.count; axis++) size *= group->shape.items[axis];
  return size;
}

// Whether a group's program has room to compute a map `times` over, in place of loading it.
static bool can_inline(const wf_draft *draft, wf_array node, const wf_group *group, int times) {
  int loads = group->loads - 1, scalars = group->scalars;
  for (int i = 0; i < node->input_count; i++) {
    bool scalar = wf_is_constant(wf_planned_of(draft, node->inputs[i])->base);
    *(scalar ? &scalars : &loads) += times;
  }
  return fits(group->ops + times, loads, scalars, 0);
}

static const char *why_not_inline(const wf_draft *draft, wf_array node, const wf_group *group) {
  if (wf_op_of(node) == WF_OP_COMMIT) return "it commits state";
  if (wf_op_of(node) == WF_OP_CHECK_INDEX && group->commits) return "its reader commits state";
  int64_t size = group_size(group);
  if (size > node->size && size > RECOMPUTE_LIMIT) return "it is broadcast";
  return can_inline(draft, node, group, 1) ? NULL : "its reader's program is full";
}

// Why `item` cannot join the first group that reads it; NULL if it can.
static const char *why_not_join(wf_draft *draft, const wf_planned *item, const readers *found) {
  wf_role role = item->node->primitive->role;
  if (!found->first->group) return "it was asked for";
  if (!draft->graph->fuse) return "fusion is off";
  if (item->copies || role == WF_ROLE_ASSEMBLE) return "it is put together in memory";
  if (found->first->access == WF_ACCESS_MEMORY) return "a kernel reads it";
  if (found->first->access == WF_ACCESS_LOAD) return "it is reshaped";
  if (!found->uniform) return "its first reader reads it in several ways";
  const wf_group *group = final_group(found->first->group);
  bool in_order = wf_path_keeps_order(draft, item, found->first->path);
  if (item->stored && (!in_order || !group->open || group->stores == WF_MAX_STORES)) {
    return "it must be stored, and its first reader cannot do that";
  }
  if (role == WF_ROLE_MAP) return why_not_inline(draft, item->node, group);
  return why_not_epilogue(draft, item->node, group, in_order);
}

static void start_group(wf_draft *draft, wf_planned *item, int first_use) {
  item->stored = true;
  item->group = WF_SCRATCH(draft, wf_group, 1);
  if (!item->group) return;
  *item->group = (wf_group){.position = item->position,
                            .first_use = first_use,
                            .shape = wf_shape(item->node),
                            .open = item->node->primitive->role == WF_ROLE_MAP,
                            .stores = 1};
}

static bool can_each_recompute(const wf_draft *draft, const wf_planned *item) {
  int count = 0;
  for (const wf_use *use = item->uses; use; use = use->next) count++;
  if (!item->recompute_ops || count > MAX_RECOMPUTATIONS) return false;
  for (const wf_use *use = item->uses; use; use = use->next) {
    if (use->access != WF_ACCESS_INLINE || !has_room(use->path)) return false;
    const wf_group *group = final_group(use->group);
    if (group_size(group) > item->node->size) return false;
    if (!can_inline(draft, item->node, group, count)) return false;
  }
  return true;
}

static void choose_group(wf_draft *draft, wf_planned *item) {
  if (item->node->primitive->role == WF_ROLE_MAP) merge_readers(item);
  readers found = survey(item);
  // A held node is recomputed at most once, so that no chain of lazy nodes grows from eval to eval.
  bool is_due = item->survives && item->flags & WF_NODE_WAS_FUSED;
  item->recomputed = found.others && !is_due && can_each_recompute(draft, item);
  if (item->recomputed) return;
  item->stored = found.others || is_due;
  item->reason = why_not_join(draft, item, &found);
  if (item->reason) {
    start_group(draft, item, position_of(found.first));
    return;
  }
  wf_group *group = item->group = final_group(found.first->group);
  item->path = found.first->path;
  group->loads--;
  group->stores += item->stored;
  if (found.next_position < group->first_use) group->first_use = found.next_position;
}

static void compute_in(wf_draft *draft, wf_array node, wf_group *group, const wf_path *path) {
  group->ops++;
  group->commits |= wf_op_of(node) == WF_OP_COMMIT;
  group->checks |= wf_op_of(node) == WF_OP_CHECK_INDEX;
  for (int i = 0; i < node->input_count; i++) {
    wf_array input = node->inputs[i];
    read_in_program(draft, input, group, wf_extend_path(draft, input, node, path));
  }
}

static void read_inputs_of_map(wf_draft *draft, const wf_planned *item) {
  if (!item->recomputed) compute_in(draft, item->node, item->group, item->path);
  for (const wf_use *use = item->uses; use && item->recomputed; use = use->next) {
    wf_group *group = final_group(use->group);
    group->loads--;
    compute_in(draft, item->node, group, use->path);
  }
}

static void read_inputs_of_kernel(wf_draft *draft, wf_planned *item) {
  wf_array node = item->node;
  const wf_primitive *primitive = node->primitive;
  item->group->kernel = item;
  item->group->ops++;
  item->part_count =
      primitive->role == WF_ROLE_KERNEL ? primitive->updates_first_input : wf_operand_count(node);
  item->parts = WF_SCRATCH(draft, wf_group, item->part_count);
  for (int i = 0; i < wf_operand_count(node) && !draft->failed; i++) {
    wf_array input = node->inputs[i];
    if (i < item->part_count) {
      input = wf_part_source(draft, item, i, &(wf_slot_layout){0});
      item->parts[i] = (wf_group){.owner = item->group, .shape = wf_shape(input)};
      read_in_program(draft, input, &item->parts[i], NULL);
    } else {
      add_use(draft, wf_planned_of(draft, input),
              (wf_use){.access = WF_ACCESS_MEMORY, .group = item->group});
    }
  }
}

// Programs take a constant as a scalar, so it is stored only for a kernel or the caller.
static void visit_constant(wf_draft *draft, wf_planned *item) {
  for (const wf_use *use = item->uses; use && !item->stored; use = use->next) {
    if (use->access == WF_ACCESS_MEMORY) start_group(draft, item, 0);
  }
}

static void visit(wf_draft *draft, wf_planned *item) {
  wf_array node = item->node;
  if (item->flags & WF_NODE_TARGET) add_use(draft, item, (wf_use){.access = WF_ACCESS_MEMORY});
  item->survives |= (item->flags & (WF_NODE_HELD | WF_NODE_TARGET)) != 0;
  if (item->flags & WF_NODE_LEAF || draft->failed) return;
  if (wf_is_constant(item)) {
    visit_constant(draft, item);
  } else if (item->base != item) {
    pass_through_view(draft, item);
  } else if (!item->uses) {
    item->recomputed = true;  // a reshape that its readers see past
  } else {
    choose_group(draft, item);
    if (draft->failed) return;
    if (node->primitive->role == WF_ROLE_MAP) {
      read_inputs_of_map(draft, item);
    } else {
      read_inputs_of_kernel(draft, item);
    }
  }
  // A node that stays lazy, or that a transform still needs, keeps its inputs alive.
  if (!item->survives || (item->stored && !(item->flags & WF_NODE_TRACED))) return;
  for (int i = 0; i < wf_operand_count(node); i++)
    wf_planned_of(draft, node->inputs[i])->survives = true;
}

void wf_fuse(wf_draft *draft) {
  for (int i = draft->count - 1; i >= 0 && !draft->failed; i--) visit(draft, draft->schedule[i]);
  for (int i = 0; i < draft->count && !draft->failed; i++) {
    wf_planned *item = draft->schedule[i];
    if (!item->group) continue;
    wf_group *group = item->group = final_group(item->group);
    *(group->members ? &group->last_member->next_member : &group->members) = item;
    group->last_member = item;
  }
}
