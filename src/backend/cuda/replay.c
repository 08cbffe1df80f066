// Builds, patches and launches CUDA graphs. A graph only saves time: when one cannot be had, the
// commands are launched directly.
#include "backend/cuda/replay.h"

#include <stdlib.h>
#include <string.h>

// Fewer launches than this cost no more than a patched graph.
enum { MIN_COMMANDS = 3 };

// A plan whose buffers keep overlapping in new ways gets a chain, which is right for any addresses.
enum { MAX_BRANCHED_BUILDS = 4 };

// The command as the driver takes it. `*argument` must outlive the result.
static wf_cu_kernel_node describe(const wf_command *command, void **argument) {
  const uint32_t *groups = command->launch.groups;
  uint32_t height = command->launch.group_height, depth = command->launch.group_depth;
  *argument = command->words;
  return (wf_cu_kernel_node){
      .function = command->kernel->handle,
      .grid = {groups[0], groups[1], groups[2]},
      .block = {command->launch.group_size, height ? height : 1, depth ? depth : 1},
      .shared_bytes = command->launch.shared_bytes,
      .arguments = argument};
}

unsigned wf_launch_command(const wf_command *command, uint64_t *words, wf_cu_stream queue) {
  void *argument;
  wf_cu_kernel_node node = describe(command, &argument);
  return wf_cu.launch(node.function, node.grid[0], node.grid[1], node.grid[2], node.block[0],
                      node.block[1], node.block[2], node.shared_bytes, queue, (void *[]){words},
                      NULL);
}

static unsigned launch_each(const wf_command *commands, size_t count, wf_cu_stream queue,
                            bool *queued) {
  for (size_t i = 0; i < count; i++) {
    unsigned result = wf_launch_command(&commands[i], commands[i].words, queue);
    if (result) return result;
    *queued = true;
  }
  return 0;
}

static bool add_node(wf_replay *replay, const wf_command *commands, int index) {
  int parents[WF_ORDER_MAX_COMMANDS] = {index - 1};
  int parent_count = replay->order ? wf_order_parents(replay->order, index, parents) : index > 0;
  wf_cu_node waits[WF_ORDER_MAX_COMMANDS];
  for (int i = 0; i < parent_count; i++) waits[i] = replay->nodes[parents[i]];
  void *argument;
  wf_cu_kernel_node node = describe(&commands[index], &argument);
  return wf_cu.graph_add_kernel(&replay->nodes[index], replay->graph, parent_count ? waits : NULL,
                                (size_t)parent_count, &node) == 0;
}

static void destroy_graph(wf_replay *replay) {
  if (replay->instance) wf_cu.instance_destroy(replay->instance);
  if (replay->graph) wf_cu.graph_destroy(replay->graph);
  replay->instance = NULL;
  replay->graph = NULL;
}

static bool build(wf_replay *replay, const wf_command *commands, int count) {
  destroy_graph(replay);
  if (++replay->build_count > MAX_BRANCHED_BUILDS) {
    free(replay->order);
    replay->order = NULL;
  }
  if (wf_cu.graph_create(&replay->graph, 0) != 0) return false;
  for (int i = 0; i < count; i++) {
    if (!add_node(replay, commands, i)) return false;
  }
  return wf_cu.instantiate(&replay->instance, replay->graph, 0) == 0;
}

static bool is_set_to(const char *value) {
  const char *setting = getenv("WEFT_CUDA_GRAPHS");
  return setting && strcmp(setting, value) == 0;
}

static bool build_first(wf_replay *replay, wf_command *commands, int count) {
  if (is_set_to("0")) return false;
  replay->nodes = (wf_cu_node *)calloc((size_t)count, sizeof(wf_cu_node));
  if (!replay->nodes) return false;
  if (count <= WF_ORDER_MAX_COMMANDS && !is_set_to("chain")) {
    replay->order = calloc((size_t)count, sizeof *replay->order);
  }
  if (replay->order) {
    for (int i = 0; i < count; i++) commands[i].moved = true;
    wf_order_tighten(replay->order, commands, count);
  }
  return build(replay, commands, count);
}

// Makes the graph match the commands. A patch does not reach launches that are already queued.
static bool update(wf_replay *replay, wf_command *commands, int count) {
  if (!replay->instance) return build_first(replay, commands, count);
  if (replay->order && wf_order_tighten(replay->order, commands, count)) {
    return build(replay, commands, count);
  }
  for (int i = 0; i < count; i++) {
    if (!commands[i].changed) continue;
    void *argument;
    wf_cu_kernel_node node = describe(&commands[i], &argument);
    if (wf_cu.instance_patch(replay->instance, replay->nodes[i], &node) != 0) return false;
  }
  return true;
}

unsigned wf_replay_run(wf_replay *replay, wf_command *commands, size_t count, wf_cu_stream queue,
                       bool *queued) {
  if (replay->mode == WF_REPLAY_GRAPH) {
    if (update(replay, commands, (int)count) &&
        wf_cu.instance_launch(replay->instance, queue) == 0) {
      *queued = true;
      return 0;
    }
    wf_replay_reset(replay);
    replay->mode = WF_REPLAY_DIRECT;
  }
  if (replay->mode == WF_REPLAY_UNSEEN && count >= MIN_COMMANDS) replay->mode = WF_REPLAY_GRAPH;
  return launch_each(commands, count, queue, queued);
}

void wf_replay_reset(wf_replay *replay) {
  destroy_graph(replay);
  free((void *)replay->nodes);
  free(replay->order);
  *replay = (wf_replay){0};
}
