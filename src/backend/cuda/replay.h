// Queues a list of commands: one by one at first, and from then on as a CUDA graph in which only
// the nodes whose arguments changed are patched.
#pragma once

#include "backend/cuda/driver.h"
#include "backend/cuda/order.h"

// Starts as {0}.
typedef struct wf_replay {
  enum { WF_REPLAY_UNSEEN, WF_REPLAY_GRAPH, WF_REPLAY_DIRECT } mode;
  wf_cu_graph graph;  // patching names its nodes, so it outlives instantiation
  wf_cu_instance instance;
  wf_cu_node *nodes;
  wf_command_set *order;  // NULL when the graph is one chain
  int build_count;
} wf_replay;

// Takes the same commands each time, bound once since the last. Returns the driver's code, and sets
// `*queued` if anything reached the queue.
unsigned wf_replay_run(wf_replay *replay, wf_command *commands, size_t count, wf_cu_stream queue,
                       bool *queued);

// Queues one command by itself, with these arguments. Returns the driver's code.
unsigned wf_launch_command(const wf_command *command, uint64_t *words, wf_cu_stream queue);

// Leaves it as it started. Runs that are queued are not harmed.
void wf_replay_reset(wf_replay *replay);
