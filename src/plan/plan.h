// The planner: from the lazy nodes of one eval to a plan, which the eval then binds and launches.
//
// A plan refers to nodes by their place in the graph's order, so it serves every graph with the
// same key. Everything here needs the graph lock, apart from retaining and releasing a plan.
#pragma once

#include "base/arena.h"
#include "base/text.h"
#include "core/map_node.h"
#include "core/walk.h"

// What a plan depends on about a node, beside its op and type.
enum {
  WF_NODE_TARGET = 1,     // the eval was asked for it
  WF_NODE_HELD = 2,       // something outside the eval can still reach it afterwards
  WF_NODE_WAS_FUSED = 4,  // and an earlier eval has already computed it without storing it
  WF_NODE_LEAF = 8,       // it is already evaluated
  WF_NODE_REUSABLE = 16,  // a leaf that fills its buffer and is its only owner
  WF_NODE_TRACED = 32     // it will keep its inputs, for a transform
};

typedef struct wf_graph {
  wf_node_list order;  // inputs first
  wf_queue queue;
  bool fuse;
  struct wf_job *spoiler;  // for the runtime: a job whose faults count as an input's, or NULL
  uint8_t *flags;
  wf_text key;  // all that its plan depends on, as bytes
} wf_graph;

// Fills `graph->order` with `targets` and all that they need, down to evaluated nodes.
wf_status wf_graph_collect(wf_graph *graph, const wf_array *targets, size_t count);

// Works out the flags and the key of a collected graph whose `queue` and `fuse` are set.
wf_status wf_graph_describe(wf_graph *graph, const wf_array *targets, size_t count);

// Ends the walk, while the nodes are still alive, and frees the graph. A second call does nothing.
void wf_graph_free(wf_graph *graph);

// A part of a byte offset that is known only at run time: `scale` times the int64 that lies `at`
// bytes into the attributes of `node`, or just `scale` if that is -1.
typedef struct wf_term {
  int node, at;
  int64_t scale;
  const struct wf_term *next;
} wf_term;

typedef enum wf_slot_kind {
  WF_SLOT_LEAF,    // the memory of an evaluated node
  WF_SLOT_BUFFER,  // a new buffer, which outlives the run
  WF_SLOT_ARENA,   // a part of the run's one temporary allocation
  WF_SLOT_ALIAS    // the memory of another slot, taken over in place
} wf_slot_kind;

// The memory of one stored node.
typedef struct wf_slot {
  wf_slot_kind kind;
  int node;
  int home;  // the slot that owns the memory: itself, unless it is an alias
  int64_t bytes, arena_offset;
  int first_step, last_step;  // that use it; -1 if none does
  bool overwritten;           // another slot takes it over
} wf_slot;

// Where an operand starts. The first `slot_count` addresses are the slots themselves.
typedef struct wf_address {
  int slot;
  const wf_term *terms;
} wf_address;

// A node that the run leaves evaluated.
typedef struct wf_result {
  int node;
  wf_address address;
  const int64_t *strides;
} wf_result;

typedef struct wf_plan {
  atomic_size_t references;
  wf_arena memory;  // holds all of the below
  wf_context *context;
  void *executable;

  wf_step *steps;
  wf_slot *slots;
  wf_address *addresses;
  wf_result *results;  // in the graph's order
  int *scalars;        // the constant behind each of wf_run.scalars
  int *fused;          // nodes that stay lazy though they are computed
  int step_count, slot_count, address_count, result_count, scalar_count, fused_count;
  int in_place_count;

  int64_t arena_bytes;  // the shared workspace begins here
  size_t workspace_bytes;
  double effort;  // about how many nanoseconds a slow CPU needs; 0 until someone asks

  uint32_t *fault_bits;  // for each node, the fault that it can raise; NULL if none can
  bool commits;          // whether any node is a commit
  bool communicates;     // or a collective
} wf_plan;

// The plan of a described graph, retained: from the cache, or else made and prepared now.
wf_status wf_find_plan(const wf_graph *graph, wf_plan **plan);
void wf_plan_release(wf_plan *plan);
void wf_forget_plans(void);

// The offset in bytes that `terms` give for this graph.
int64_t wf_terms_value(const wf_graph *graph, const wf_term *terms);

// The alignment of an evaluated node's first element, on the graph's device.
int wf_leaf_alignment(const wf_graph *graph, wf_array leaf);

// The largest power of two, up to 16, that divides `value`.
static inline int wf_alignment_of(int64_t value) { return 1 << __builtin_ctzll(value | 16); }
