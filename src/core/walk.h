// Putting a graph in order, without recursion.
#pragma once

#include "base/vector.h"
#include "core/node.h"

typedef WF_VECTOR(wf_array) wf_node_list;

// How many of the first inputs of `node` a walk goes on to.
typedef int (*wf_walk_filter)(wf_array node, const void *context);

// The filter that goes on to what a node's value is computed from. It needs no context.
int wf_to_operands(wf_array node, const void *context);

// Fills the empty `order` with the nodes that `roots` reach, each after the inputs that were walked
// to, and sets each one's `visit` to its place. The caller holds the graph lock, and calls
// wf_end_walk before letting go of it, whether or not this fails.
wf_status wf_walk_graph(const wf_array *roots, size_t count, wf_walk_filter descend,
                        const void *context, wf_node_list *order);

// The same, and the nodes that keep their turn come in the order they were built. That order is
// then the same in all processes, however the rest of their graphs differ.
wf_status wf_walk_in_turn(const wf_array *roots, size_t count, wf_walk_filter descend,
                          const void *context, wf_node_list *order);

// Clears the nodes' `visit`. The list stays as it is.
void wf_end_walk(const wf_node_list *order);
