// Building and freeing the nodes of the lazy graph.
#include "core/node.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/clear.h"
#include "core/buffer.h"
#include "core/error.h"
#include "core/profile.h"
#include "core/shape.h"
#include "core/spare_nodes.h"
#include "core/statistics.h"
#include "core/trace.h"

static const wf_primitive data_primitive = {.name = "data", .role = WF_ROLE_DATA};
static const wf_primitive strided_data_primitive = {.name = "strided_data", .role = WF_ROLE_DATA};

// A loop frees and builds thousands of nodes at a time, which is more than malloc keeps at hand. So
// each thread keeps some that it has freed, in a list for each size. A sanitizer needs to see every
// node freed, and there none is kept.
enum { SIZE_STEP = 32, SIZE_COUNT = 16 };
#ifdef WF_SANITIZED
enum { MOST_SPARE_BYTES = 0 };
#else
enum { MOST_SPARE_BYTES = 4 << 20 };
#endif

typedef struct builder {
  uint64_t last_sequence;
  wf_array spares[SIZE_COUNT];  // linked by `next_dead`
  size_t spare_bytes;
  bool frees_at_end;  // of the thread
} builder;

static _Thread_local builder own_builder;
static pthread_key_t thread_end;
static bool has_thread_end;

// In a shared library each mention of a thread's variable is a call, which this makes just once.
static builder *thread_builder(void) {
  builder *own = &own_builder;
  __asm__("" : "+r"(own));
  return own;
}

void wf_free_spare_nodes(void) {
  builder *own = thread_builder();
  for (int i = 0; i < SIZE_COUNT; i++) {
    while (own->spares[i]) {
      wf_array spare = own->spares[i];
      own->spares[i] = spare->next_dead;
      free(spare);
    }
  }
  own->spare_bytes = 0;
}

static void end_thread(void *own) {
  ((builder *)own)->frees_at_end = false;
  wf_free_spare_nodes();
}

static void create_thread_end(void) {
  has_thread_end = pthread_key_create(&thread_end, end_thread) == 0;
}

static bool free_spares_at_end(builder *own) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, create_thread_end);
  return own->frees_at_end = has_thread_end && pthread_setspecific(thread_end, own) == 0;
}

static size_t steps_in(size_t bytes) { return (bytes + SIZE_STEP - 1) / SIZE_STEP; }

static wf_array allocate_node(builder *own, size_t bytes) {
  size_t steps = steps_in(bytes);
  if (!MOST_SPARE_BYTES || steps >= SIZE_COUNT) return malloc(bytes);
  wf_array node = own->spares[steps];
  if (!node) return malloc(steps * SIZE_STEP);
  own->spares[steps] = node->next_dead;
  own->spare_bytes -= steps * SIZE_STEP;
  // Kernels have usually run since the next one was freed, and pushed it out of the cache.
  for (size_t at = 0; node->next_dead && at < steps * SIZE_STEP; at += 64) {
    __builtin_prefetch((char *)node->next_dead + at, 1);
  }
  return node;
}

// For a node from wf_new_node, which ends with its attributes.
static void free_node(builder *own, wf_array node) {
  size_t steps = steps_in((size_t)((char *)node->attributes - (char *)node) + node->attribute_size);
  if (steps >= SIZE_COUNT || own->spare_bytes + steps * SIZE_STEP > MOST_SPARE_BYTES ||
      !(own->frees_at_end || free_spares_at_end(own))) {
    free(node);
    return;
  }
  node->next_dead = own->spares[steps];
  own->spares[steps] = node;
  own->spare_bytes += steps * SIZE_STEP;
}

static void link_inputs(builder *own, wf_array node, const wf_array *inputs) {
  uint64_t sequence = own->last_sequence;
  for (int i = 0; i < node->input_count; i++) {
    wf_array input = node->inputs[i] = inputs[i];
    atomic_fetch_add_explicit(&input->references, 1, memory_order_relaxed);
    if (input->sequence > sequence) sequence = input->sequence;
    if (input->symbolic && i < wf_operand_count(node)) node->symbolic = true;
    if (input->trace && !node->trace) node->trace = wf_inherit_trace(input->trace);
  }
  own->last_sequence = node->sequence = sequence + 1;
  if (node->trace) node->region = wf_current_region();
}

wf_array wf_new_node(const wf_primitive *primitive, const wf_type *type, const void *attributes,
                     size_t attribute_size, const wf_array *inputs, int input_count) {
  int64_t size;
  if (wf_checked_size(primitive->name, type, &size)) return NULL;
  // One allocation: the node, its shape, its strides, its inputs and its attributes.
  builder *own = thread_builder();
  size_t shape_size = type->ndim * sizeof(int64_t);
  wf_array node = allocate_node(
      own, sizeof *node + 2 * shape_size + input_count * sizeof(wf_array) + attribute_size);
  if (!node) {
    wf_out_of_memory();
    return NULL;
  }
  int64_t *shape = (int64_t *)(node + 1), *strides = shape + type->ndim;
  wf_array *own_inputs = (wf_array *)(strides + type->ndim);
  wf_clear(node, sizeof *node);
  atomic_init(&node->references, 1);
  node->primitive = primitive;
  node->dtype = type->dtype;
  node->ndim = type->ndim;
  node->size = size;
  node->shape = shape;
  node->attributes = own_inputs + input_count;
  node->attribute_size = (uint32_t)attribute_size;
  node->input_count = input_count;
  node->inputs = own_inputs;
  node->strides = strides;
  node->visit = -1;
  for (int axis = 0; axis < type->ndim; axis++) shape[axis] = type->shape[axis];
  if (attribute_size) memcpy(node->attributes, attributes, attribute_size);
  link_inputs(own, node, inputs);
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
  wf_type type;
  wf_clear(&type, sizeof type);
  type.dtype = a->dtype;
  type.ndim = a->ndim;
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

// Drops a reference, and puts a node that has no more on the list of those to free. No other thread
// can reach a node through the last reference, so that needs no locked instruction.
static void drop(wf_array a, wf_array *dead) {
  if (atomic_load_explicit(&a->references, memory_order_acquire) != 1 &&
      atomic_fetch_sub_explicit(&a->references, 1, memory_order_acq_rel) != 1) {
    return;
  }
  a->next_dead = *dead;
  *dead = a;
}

static __attribute__((noinline)) void free_dead(wf_array dead) {
  builder *own = thread_builder();
  while (dead) {
    wf_array node = dead, error = atomic_load_explicit(&node->error, memory_order_relaxed);
    dead = node->next_dead;
    for (int i = 0; i < node->input_count; i++) drop(node->inputs[i], &dead);
    if (error && error != node) drop(error, &dead);
    if (node->buffer) wf_buffer_release(node->buffer);
    error == node ? free(node) : free_node(own, node);
  }
}

void wf_release(wf_array a) {
  wf_array dead = NULL;
  if (a) drop(a, &dead);
  if (dead) free_dead(dead);
}

void wf_cut_inputs(wf_array a) {
  if (!a->input_count || wf_trace_is_active(a->trace)) return;
  while (a->input_count) wf_release(a->inputs[--a->input_count]);
}
