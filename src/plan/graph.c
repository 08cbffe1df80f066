// Linearising the nodes of an eval, and writing the key under which their plan is cached.
#include <stdlib.h>
#include <string.h>

#include "core/buffer.h"
#include "core/error.h"
#include "core/shape.h"
#include "core/trace.h"
#include "plan/plan.h"

wf_status wf_graph_collect(wf_graph *graph, const wf_array *targets, size_t count) {
  wf_status status = wf_walk_in_turn(targets, count, wf_to_operands, NULL, &graph->order);
  for (size_t i = 0; !status && i < graph->order.count; i++) {
    const wf_primitive *primitive = graph->order.items[i]->primitive;
    if (primitive->role != WF_ROLE_SYMBOL) continue;
    status =
        wf_fail(WF_VALUE_ERROR, "[eval] the array depends on an input of %s, which has no value",
                primitive->name);
  }
  return status;
}

void wf_graph_free(wf_graph *graph) {
  wf_end_walk(&graph->order);
  free(graph->order.items);
  free(graph->flags);
  wf_text_free(&graph->key);
  *graph = (wf_graph){0};
}

int64_t wf_terms_value(const wf_graph *graph, const wf_term *terms) {
  int64_t offset = 0;
  for (const wf_term *term = terms; term; term = term->next) {
    const char *attributes = term->node < 0 ? NULL : graph->order.items[term->node]->attributes;
    offset += term->scale * (attributes ? *(const int64_t *)(attributes + term->at) : 1);
  }
  return offset;
}

// A GPU's copy of borrowed memory is aligned anew. The host's alignment still counts where it is
// less than an element may need, since a view that is planned for a GPU can be read on the host.
int wf_leaf_alignment(const wf_graph *graph, wf_array leaf) {
  uintptr_t start = leaf->buffer->borrowed ? (uintptr_t)leaf->buffer->host : 0;
  if (graph->queue.context->device.kind != WF_CPU) start %= sizeof(int64_t);
  return wf_alignment_of(leaf->offset | (int64_t)start);
}

// A constant is a scalar of the plan even if it has been evaluated.
static bool is_leaf(wf_array node) {
  return node->buffer && node->primitive->role != WF_ROLE_CONSTANT;
}

static bool is_reusable(wf_array leaf, wf_queue queue) {
  return (size_t)wf_nbytes(leaf) == leaf->buffer->bytes && leaf->offset == 0 &&
         wf_is_dense(leaf->ndim, leaf->shape, leaf->strides) &&
         wf_buffer_is_reusable(leaf->buffer, queue);
}

// `edges` is the number of its references that come from the graph itself.
static uint8_t flags_of(wf_array node, size_t edges, wf_queue queue) {
  if (node->primitive->role == WF_ROLE_CONSTANT) return 0;
  bool held = node->references > edges;
  if (is_leaf(node))
    return WF_NODE_LEAF | (!held && is_reusable(node, queue) ? WF_NODE_REUSABLE : 0);
  return (held ? WF_NODE_HELD : 0) | (node->was_fused ? WF_NODE_WAS_FUSED : 0) |
         (wf_trace_is_active(node->trace) ? WF_NODE_TRACED : 0);
}

static char *put(char *key, const void *bytes, size_t size) {
  memcpy(key, bytes, size);
  return key + size;
}

static char *put_ints(char *key, const int64_t *ints, int count) {
  for (int i = 0; i < count; i++) key = put(key, &ints[i], sizeof *ints);
  return key;
}

// An assembled array is row-major, so a start along an outer axis moves by whole rows. A cache can
// then be written at any position by one plan.
static int start_alignment(wf_array node, int axis, int64_t start) {
  uint64_t bytes = (uint64_t)start;
  if (node->primitive->role == WF_ROLE_ASSEMBLE) {
    bytes *= wf_dtype_size(node->dtype);
    while (++axis < node->ndim) bytes *= (uint64_t)node->shape[axis];
  }
  return wf_alignment_of((int64_t)bytes);
}

// Of the attributes that are read at run time, a plan depends only on the alignment that they give.
static char *put_attributes(char *key, wf_array node) {
  if (node->primitive->role == WF_ROLE_CONSTANT) return key;
  size_t fixed = node->primitive->fixed_attribute_size;
  if (!fixed) fixed = node->attribute_size;
  key = put(key, &node->attribute_size, sizeof node->attribute_size);
  key = put(key, node->attributes, fixed);
  for (size_t at = fixed; at + sizeof(int64_t) <= node->attribute_size; at += sizeof(int64_t)) {
    int64_t start = *(const int64_t *)((const char *)node->attributes + at);
    *key++ = (char)start_alignment(node, (int)((at - fixed) / sizeof start), start);
  }
  return key;
}

static char *put_node(char *key, const wf_graph *graph, wf_array node, uint8_t flags) {
  *key++ = (char)flags;
  *key++ = (char)node->dtype;
  *key++ = (char)node->ndim;
  *key++ = (char)node->output_count;
  key = put_ints(key, node->shape, node->ndim);
  if (flags & WF_NODE_LEAF) {
    *key++ = (char)wf_leaf_alignment(graph, node);
    return put_ints(key, node->strides, node->ndim);
  }
  key = put(key, &node->primitive, sizeof(const wf_primitive *));
  int count = wf_operand_count(node);
  key = put(key, &count, sizeof count);
  for (int i = 0; i < count; i++) key = put(key, &node->inputs[i]->visit, sizeof(int32_t));
  return put_attributes(key, node);
}

static size_t largest_record(wf_array node) {
  return 32 + 2 * sizeof(int64_t) * node->ndim + sizeof(int32_t) * node->input_count +
         node->attribute_size;
}

static bool write_key(wf_graph *graph, size_t capacity) {
  char *key = graph->key.data = malloc(sizeof(void *) + 1 + capacity);
  if (!key) return false;
  key = put(key, &graph->queue.context, sizeof(void *));
  *key++ = (char)graph->fuse;
  for (size_t i = 0; i < graph->order.count; i++) {
    key = put_node(key, graph, graph->order.items[i], graph->flags[i]);
  }
  graph->key.length = (size_t)(key - graph->key.data);
  return true;
}

wf_status wf_graph_describe(wf_graph *graph, const wf_array *targets, size_t count) {
  size_t node_count = graph->order.count, key_capacity = 0;
  size_t *edges = calloc(node_count, sizeof *edges);
  graph->flags = edges ? malloc(node_count) : NULL;
  if (!graph->flags) {
    free(edges);
    return wf_out_of_memory();
  }
  for (size_t i = node_count; i-- > 0;) {
    wf_array node = graph->order.items[i];
    graph->flags[i] = flags_of(node, edges[i], graph->queue);
    key_capacity += largest_record(node);
    for (int j = 0; j < wf_operand_count(node); j++) edges[node->inputs[j]->visit]++;
  }
  free(edges);
  for (size_t i = 0; i < count; i++) graph->flags[targets[i]->visit] |= WF_NODE_TARGET;
  return write_key(graph, key_capacity) ? WF_OK : wf_out_of_memory();
}
