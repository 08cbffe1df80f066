// Cutting a graph that spans devices into stages, each of which one plan can compute.
#pragma once

#include "plan/plan.h"

// Sets a collected graph's queue to that of its last node. False if it needs more than one device.
bool wf_find_graph_queue(wf_graph *graph);

// A retained node that must be evaluated before the next stage can be.
typedef struct wf_waypoint {
  wf_array node;
  wf_context *context;
  size_t stage;  // above those of the nodes that it takes from another device
  bool commits;
} wf_waypoint;

typedef WF_VECTOR(wf_waypoint) wf_waypoint_list;

// Lists the targets, and the nodes that another device reads, in an order that can be evaluated.
wf_status wf_find_waypoints(const wf_graph *graph, const wf_node_list *targets,
                            wf_waypoint_list *waypoints);

// Where the run of waypoints ends that has the stage and the device of the one at `first`.
size_t wf_stage_end(const wf_waypoint_list *waypoints, size_t first);
