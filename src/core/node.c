// Building and freeing the nodes of the lazy graph.
#include "core/node.h"

#include <stdlib.h>
#include <string.h>

#include "core/buffer.h"
#include "core/error.h"
#include "core/profile.h"
#include "core/shape.h"
#include "core/statistics.h"
#include "core/trace.h"

static const wf_primitive data_primitive = {.name = "data", .role = WF_ROLE_DATA};
static const wf_primitive strided_data_primitive = {.name = "strided_data", .role = WF_ROLE_DATA};

static _Thread_local uint64_t last_sequence;

static void link_inputs(wf_array node, const wf_array *inputs) {
  uint64_t sequence = last_sequence;
  for (int i = 0; i < node->input_count; i++) {
    wf_array input = node->inputs[i] = wf_retain(inputs[i]);
    if (input->sequence > sequence) sequence = input->sequence;
    if (input->symbolic && i < wf_operand_count(node)) node->symbolic = true;
    if (input->trace && !node->trace) node->trace = wf_inherit_trace(input->trace);
  }
  last_sequence = node->sequence = sequence + 1;
  if (node->trace) node->region = wf_current_region();
}

wf_array wf_new_node(const wf_primitive *primitive, const wf_type *type, const void *attributes,
                     size_t attribute_size, const wf_array *inputs, int input_count) {
  int64_t size;
  if (wf_checked_size(primitive->name, type, &size)) return NULL;
  // One allocation: the node, its shape, its strides, its inputs and its attributes.
  size_t shape_size = type->ndim * sizeof(int64_t);
  wf_array node =
      malloc(sizeof *node + 2 * shape_size + input_count * sizeof(wf_array) + attribute_size);
  if (!node) {
    wf_out_of_memory();
    return NULL;
  }
  int64_t *shape = (int64_t *)(node + 1), *strides = shape + type->ndim;
  wf_array *own_inputs = (wf_array *)(strides + type->ndim);
  *node = (struct wf_node){.references = 1,
                           .primitive = primitive,
                           .dtype = type->dtype,
                           .ndim = type->ndim,
                           .size = size,
                           .shape = shape,
                           .attributes = own_inputs + input_count,
                           .attribute_size = (uint32_t)attribute_size,
                           .input_count = input_count,
                           .inputs = own_inputs,
                           .strides = strides,
                           .visit = -1};
  for (int axis = 0; axis < type->ndim; axis++) shape[axis] = type->shape[axis];
  if (attribute_size) memcpy(node->attributes, attributes, attribute_size);
  link_inputs(node, inputs);
  return node;
}

bool wf_choose_queue(const wf_primitive *primitive, const wf_call *call, const wf_type *type,
                     wf_queue *queue) {
  bool on_cpu = queue->context->device.kind == WF_CPU;
  if (primitive->role == WF_ROLE_VIEW || (on_cpu && primitive->kernel == WF_KERNEL_MAP))
    return true;
  wf_request request = {primitive->kernel, call->attributes, call->inputs, call->input_count, type};
  if (queue->context->backend->has_kernel(queue->context, &request)) return true;
  // A traced function may be replayed on any device, so the choice is left until then.
  for (int i = 0; i < call->input_count; i++) {
    if (call->inputs[i]->symbolic) return true;
  }
  if (primitive->decompose || primitive->decompose_all) return false;
  int64_t now = wf_profile_begin();
  if (now) wf_profile_end(now, WF_PROFILE_FALLBACK, queue->context, primitive->name, 0);
  queue->context = wf_host_context();
  wf_totals.fallbacks++;
  return true;
}

wf_array wf_apply(const wf_primitive *primitive, const void *attributes, size_t attribute_size,
                  const wf_array *inputs, int input_count) {
  wf_array failure = wf_first_failure(inputs, input_count);
  if (failure) return failure;
  wf_call call = {attributes, inputs, input_count, 0, attribute_size};
  wf_type type;
  wf_queue queue;
  if (primitive->infer(&call, &type) || wf_current_queue(&queue)) return wf_last_error_array();
  if (!wf_choose_queue(primitive, &call, &type, &queue)) {
    WF_SCOPE;
    return wf_escape(primitive->decompose(&call));
  }
  wf_array node = wf_new_node(primitive, &type, attributes, attribute_size, inputs, input_count);
  if (!node) return wf_last_error_array();
  node->queue = queue;
  return wf_autorelease(node);
}

wf_array wf_from_buffer(const wf_type *type, wf_buffer *buffer, int64_t offset) {
  wf_array node = wf_new_node(&data_primitive, type, NULL, 0, NULL, 0);
  if (!node) {
    wf_buffer_release(buffer);
    return wf_last_error_array();
  }
  node->buffer = buffer;
  node->offset = offset;
  wf_dense_strides(node->ndim, node->shape, node->strides);
  return wf_autorelease(node);
}

wf_array wf_from_strided_buffer(const wf_type *type, wf_buffer *buffer, int64_t offset,
                                const int64_t *strides) {
  wf_array node = wf_from_buffer(type, buffer, offset);
  if (wf_failed(node) || !node->size || wf_is_dense(node->ndim, node->shape, strides)) return node;
  node->primitive = &strided_data_primitive;
  memcpy(node->strides, strides, node->ndim * sizeof *strides);
  return node;
}

wf_type wf_type_of(wf_array a) {
  wf_type type = {.dtype = a->dtype, .ndim = a->ndim};
  for (int axis = 0; axis < a->ndim; axis++) type.shape[axis] = a->shape[axis];
  return type;
}

bool wf_is_known_dense(wf_array a) {
  if (a->primitive == &strided_data_primitive) return false;
  wf_role role = a->primitive->role;
  return role == WF_ROLE_VIEW ? a->primitive->dense : role != WF_ROLE_SYMBOL;
}

wf_array wf_retain(wf_array a) {
  if (a) atomic_fetch_add_explicit(&a->references, 1, memory_order_relaxed);
  return a;
}

// Drops a reference, and puts a node that has no more on the list of those to free.
static void drop(wf_array a, wf_array *dead) {
  if (atomic_fetch_sub_explicit(&a->references, 1, memory_order_acq_rel) != 1) return;
  a->next_dead = *dead;
  *dead = a;
}

void wf_release(wf_array a) {
  wf_array dead = NULL;
  if (a) drop(a, &dead);
  while (dead) {
    wf_array node = dead, error = atomic_load_explicit(&node->error, memory_order_relaxed);
    dead = node->next_dead;
    for (int i = 0; i < node->input_count; i++) drop(node->inputs[i], &dead);
    if (error && error != node) drop(error, &dead);
    if (node->buffer) wf_buffer_release(node->buffer);
    free(node);
  }
}

void wf_cut_inputs(wf_array a) {
  if (!a->input_count || wf_trace_is_active(a->trace)) return;
  while (a->input_count) wf_release(a->inputs[--a->input_count]);
}
