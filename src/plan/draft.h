// A plan in the making, and the passes that fill it in, in the order that they run.
#pragma once

#include <limits.h>

#include "core/kernels/bands.h"
#include "plan/plan.h"

typedef struct wf_planned wf_planned;
typedef struct wf_group wf_group;

// Where a node's elements lie in the slot of its base.
typedef struct wf_slot_layout {
  int64_t *strides;
  const wf_term *terms;
  wf_dtype dtype;  // of what is stored, which a path may lead through casts
} wf_slot_layout;

// The way from a node's indices to those of the group that computes it: a list of views and
// broadcasts, innermost first. NULL means that they are the same.
typedef struct wf_path {
  wf_array from, to;  // `to` is a view of `from`, or a map that broadcasts it
  const struct wf_path *next;
} wf_path;

typedef enum wf_access {
  WF_ACCESS_INLINE,  // by a program, which could compute the node itself
  WF_ACCESS_LOAD,    // by a program, from memory or as a scalar
  WF_ACCESS_MEMORY   // by a kernel or by the caller, from memory
} wf_access;

// One reading of a node, directly or through views.
typedef struct wf_use {
  wf_access access;
  wf_group *group;  // NULL for the caller
  const wf_path *path;
  struct wf_use *next;
  bool through_view;
} wf_use;

// Nodes that one step computes together. A group runs at the position of its last node.
struct wf_group {
  wf_group *merged_into;
  wf_group *owner;  // for a part, the group whose step or steps it belongs to
  int position;
  int first_use;  // the earliest position at which another group reads what it stores
  wf_ints shape;

  wf_planned *kernel;  // the node that is not a map, if there is one; the members are its epilogue
  wf_planned *members, *last_member;

  bool open;     // it may take further stores, and a kernel
  bool commits;  // it tests the run's faults, so nothing in it may raise one
  bool checks;
  int ops, loads, scalars, stores;  // upper bounds, for the caps on a program
};

enum { WF_MAX_SOURCES = 3 };

// What the passes learn about one node.
struct wf_planned {
  wf_array node;
  uint8_t flags;
  int position;  // in the schedule

  wf_planned
      *base;  // whose slot holds its elements: itself, unless it is a view that does not copy
  wf_slot_layout layout;
  bool copies;  // a view that strides cannot express

  // Set by recompute.c: the ops that a reader would compute to have the node, which are 0 if it is
  // best stored, and the large arrays that it would load for them.
  int recompute_ops, source_count;
  const wf_planned *sources[WF_MAX_SOURCES];
  bool recomputed;  // by each of its readers; it then has no group

  wf_use *uses;
  wf_group *group;
  const wf_path *path;
  // Programs that feed a node which is not a map: the input of a reduction or of a view that
  // copies, each input of an assembled node, or the first input of a kernel that updates it.
  wf_group *parts;
  int part_count;
  wf_planned *next_member;
  bool stored;
  bool survives;       // it can still be reached after the eval
  const char *reason;  // why it was not fused into the group that reads it

  int slot;
  int scalar;       // for a constant, its place in wf_run.scalars
  int instruction;  // its place in its group's program
};

typedef struct wf_draft {
  const wf_graph *graph;
  wf_plan *plan;
  wf_arena scratch;
  bool failed;  // out of memory; a pass may stop early
  int count;
  wf_planned *items;      // in the graph's order
  wf_planned **schedule;  // in the order of running
  WF_VECTOR(wf_address) addresses;
  int faulting_steps;       // that have been written
  bool step_can_fault;      // the one that is being written
  wf_planned **step_items;  // for each step, the node that it is named after
  wf_bands **step_bands;    // and those that it runs in, or NULL
} wf_draft;

static inline wf_planned *wf_planned_of(const wf_draft *draft, wf_array node) {
  return &draft->items[node->visit];
}

static inline bool wf_is_constant(const wf_planned *item) {
  return item->node->primitive->role == WF_ROLE_CONSTANT;
}

// The slot that an operand lies in, and the one that owns that memory.
static inline wf_slot *wf_slot_of(const wf_plan *plan, const wf_operand *operand) {
  return &plan->slots[plan->addresses[operand->address].slot];
}

static inline wf_slot *wf_home_of(const wf_plan *plan, const wf_operand *operand) {
  return &plan->slots[wf_slot_of(plan, operand)->home];
}

// Zeroed memory from `arena`; NULL, and the draft marked as failed, if there is none.
static inline void *wf_draft_alloc(wf_draft *draft, wf_arena *arena, size_t bytes) {
  void *memory = wf_arena_alloc(arena, bytes);
  if (!memory) draft->failed = true;
  return memory;
}
#define WF_SCRATCH(draft, type, count) \
  ((type *)wf_draft_alloc(draft, &(draft)->scratch, sizeof(type) * (count)))
#define WF_KEEP(draft, type, count) \
  ((type *)wf_draft_alloc(draft, &(draft)->plan->memory, sizeof(type) * (count)))

// layout.c: gives every node a base and a layout, as if all that are not views were stored.
void wf_lay_out(wf_draft *draft);

// `terms`, and a fixed number of bytes more.
const wf_term *wf_add_offset(wf_draft *draft, const wf_term *terms, int64_t bytes);

// The alignment, in every run, of the place that `terms` give in the slot of `base`.
int wf_alignment_in(const wf_draft *draft, const wf_planned *base, const wf_term *terms);

// Whether strides on a view's input can follow it, so that the input may be fused through it.
bool wf_view_is_transparent(wf_array view);

// The path of `input` as `reader` sees it, when `reader` has `path`.
const wf_path *wf_extend_path(wf_draft *draft, wf_array input, wf_array reader,
                              const wf_path *path);
bool wf_same_path(const wf_path *a, const wf_path *b);

// A layout of the node at the start of `path`, as the group at its end sees it.
wf_slot_layout wf_follow_path(wf_draft *draft, wf_slot_layout layout, const wf_path *path);

// Whether `path` meets each element of `item` once, in row-major order, as splitting an axis does.
bool wf_path_keeps_order(wf_draft *draft, const wf_planned *item, const wf_path *path);

// The node that the part for `input` of `item` reads, and in `*layout` where it is written in that
// item's slot. It is that input, or the input of a reshape that the part makes needless.
wf_array wf_part_source(wf_draft *draft, const wf_planned *item, int input, wf_slot_layout *layout);

// recompute.c: finds the maps that cost less to compute again than to store.
void wf_rate_recomputing(wf_draft *draft);

// fuse.c: decides which nodes are stored, and which are computed together.
void wf_fuse(wf_draft *draft);

// emit.c: writes the plan's slots, steps and results.
void wf_emit(wf_draft *draft);

// place.c: lets results take over dying inputs, and packs the rest into the arena.
void wf_place(wf_draft *draft);

// pack.c: gives each temporary its offset; and does so again, with the steps' own workspaces among
// them, once the back end has asked for those.
void wf_pack(wf_draft *draft);
void wf_pack_with_workspaces(wf_draft *draft, const size_t *own_bytes);

// band.c: finds steps that can take turns on bands of rows, for place.c, which then gives them
// memory; and after all other passes makes one step of each such run.
void wf_find_bands(wf_draft *draft);
void wf_join_bands(wf_draft *draft);

// border.c: leaves out the copying of what a large update then overwrites.
void wf_copy_only_borders(wf_draft *draft);

// explain.c: prints the plan to standard error if WEFT_EXPLAIN asks for it.
void wf_explain(const wf_draft *draft);

// build.c: runs the passes and has the back end prepare the steps.
wf_status wf_build_plan(const wf_graph *graph, wf_plan **made);
