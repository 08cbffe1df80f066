// Checkpoints. The forward pass only marks nodes with a region. The backward pass gives their rules
// fresh twins, so nothing refers to the originals any more; and since the planner runs nodes in the
// order they were built, the twins are not computed before they are needed.
//
// A formula such as x * sigmoid(x) is a region too, unasked. Its gradient then keeps x alone, and
// the twins fuse into the maps that read them. So is a norm with the product that it feeds: its own
// gradient keeps its input, from which one pass gives all that the weights' gradients need.
#include "transform/checkpoint.h"

#include <stdlib.h>
#include <weft/transform.h>

#include "base/util.h"
#include "base/vector.h"
#include "core/attributes.h"
#include "core/error.h"
#include "core/kernels/collective.h"
#include "core/kernels/rowwise.h"
#include "core/map_node.h"
#include "core/scalar.h"
#include "core/trace.h"
#include "transform/rules.h"

wf_status wf_checkpoint(wf_function function, void *context, const wf_array *inputs,
                        size_t input_count, wf_array *outputs, size_t output_count) {
  uint32_t outer = wf_current_region();
  wf_swap_region(outer ? outer : wf_new_region());
  wf_status status = wf_call_function(
      &(wf_traced_call){function, context, inputs, input_count, outputs, output_count});
  wf_swap_region(outer);
  return status;
}

// The nearest place from which all the full-sized operands of the map at `place` are computed by
// maps alone, given the same for each earlier place; -1 if there is none nearby.
static int root_of(const wf_tape *tape, int place, const int *roots) {
  enum { LONGEST_FORMULA = 24 };
  const wf_tape_entry *entry = &tape->entries[place];
  wf_array node = entry->node;
  if (!node || node->primitive->role != WF_ROLE_MAP || node->region) return -1;
  int root = -1;
  for (int i = 0; i < node->input_count; i++) {
    if (node->inputs[i]->size < node->size) continue;
    int other = entry->inputs[i];
    if (root < 0) root = other;
    while (root != other && wf_min64(root, other) >= wf_max64(place - LONGEST_FORMULA, 0)) {
      int *later = root > other ? &root : &other;
      *later = roots[*later];
    }
    if (root != other || root < 0) return -1;
  }
  return root;
}

// Whether the gradient at `place` needs two arrays that both follow from a single one.
static bool needs_two_of_one(const wf_tape *tape, int place, const int *roots) {
  wf_array node = tape->entries[place].node;
  if (roots[place] < 0) return false;
  wf_scalar_op op = wf_op_of(node);
  if (op != WF_OP_MUL && op != WF_OP_DIV) return false;
  wf_array a = node->inputs[0], b = node->inputs[1];
  return a != b && a->size == b->size;
}

// Puts the maps between `last` and its root into a region of their own.
static void mark_formula(const wf_tape *tape, int last, int root, int64_t *regions) {
  regions[last] = -last;
  for (int place = last; place > root; place--) {
    const wf_tape_entry *entry = &tape->entries[place];
    for (int i = 0; regions[place] == -last && i < entry->node->input_count; i++) {
      bool is_inside = entry->inputs[i] > root && entry->node->inputs[i]->size == entry->node->size;
      if (is_inside) regions[entry->inputs[i]] = -last;
    }
  }
}

static bool is_norm(wf_array node) {
  return node->primitive->role == WF_ROLE_KERNEL && node->primitive->kernel == WF_KERNEL_ROWWISE &&
         wf_rowwise_is_norm(((const wf_rowwise_attributes *)node->attributes)->op);
}

static bool is_matmul(wf_array node) {
  return node->primitive->role == WF_ROLE_KERNEL && node->primitive->kernel == WF_KERNEL_MATMUL;
}

// Whether a node only rearranges, converts, scales or shifts its first input.
static bool is_affine(wf_array node) {
  if (node->primitive->role == WF_ROLE_VIEW) return node->size == node->inputs[0]->size;
  wf_scalar_op op = wf_op_of(node);
  if (op == WF_OP_CAST) return true;
  return (op == WF_OP_MUL || op == WF_OP_ADD) && node->inputs[0]->size == node->size &&
         node->inputs[1]->size < node->size;
}

// The region of the norm that `place` is or follows from, given those before it; else 0. A product
// ends the region. Its rule reads only its inputs, so its own twin is never computed.
static int64_t region_of_norm(const wf_tape *tape, int place, const int64_t *regions) {
  const wf_tape_entry *entry = &tape->entries[place];
  if (is_norm(entry->node)) return -place;
  if (!is_matmul(entry->node) && !is_affine(entry->node)) return 0;
  int source = entry->inputs[0];
  if (source < 0 || regions[source] >= 0 || is_matmul(tape->entries[source].node)) return 0;
  return regions[source];
}

const int64_t *wf_find_regions(wf_tape *tape) {
  int64_t *regions = WF_TAPE_NEW(tape, int64_t, tape->count);
  int *roots = WF_TAPE_NEW(tape, int, tape->count);
  if (!regions || !roots) return NULL;
  for (int place = 0; place < (int)tape->count; place++) {
    wf_array node = tape->entries[place].node;
    bool is_input = place < (int)tape->input_count;
    regions[place] = 0;
    // A twin of a collective would be a second one, which the other processes may not expect.
    if (node && !is_input && !wf_is_collective(node->primitive)) {
      regions[place] = node->region ? node->region : region_of_norm(tape, place, regions);
    }
    roots[place] = is_input ? -1 : root_of(tape, place, roots);
  }
  for (int place = (int)tape->count - 1; place >= 0; place--) {
    if (!regions[place] && needs_two_of_one(tape, place, roots)) {
      mark_formula(tape, place, roots[place], regions);
    }
  }
  return regions;
}

// The entry behind one input of the entry at `place`, if it is in the same region; else -1.
static int input_in_region(const wf_tape *tape, const int64_t *regions, int place, int input) {
  int source = tape->entries[place].inputs[input];
  while (source >= 0 && !tape->entries[source].node) source--;
  return source >= 0 && regions[source] == regions[place] ? source : -1;
}

// For an entry whose inputs in its region have their twins. `inputs` is scratch.
static wf_array make_twin(const wf_tape *tape, const int64_t *regions, int place,
                          const wf_array *twins, wf_array *inputs) {
  const wf_tape_entry *entry = &tape->entries[place];
  wf_array node = entry->node;
  for (int i = 0; i < node->input_count; i++) {
    int source = input_in_region(tape, regions, place, i);
    inputs[i] =
        source < 0 ? node->inputs[i] : wf_result_of(twins[source], entry->inputs[i] - source);
    WF_PROPAGATE(inputs[i]);
  }
  wf_type type = wf_type_of(node);
  wf_array twin = wf_new_node(node->primitive, &type, node->attributes, node->attribute_size,
                              inputs, node->input_count);
  if (!twin) return wf_last_error_array();
  twin->queue = node->queue;
  twin->output_count = node->output_count;
  return wf_autorelease(twin);
}

wf_array wf_recompute(const wf_tape *tape, const int64_t *regions, int place, wf_array *twins) {
  if (twins[place]) return twins[place];
  WF_VECTOR(int) stack = {0};
  wf_array *inputs = calloc((size_t)tape->most_inputs, sizeof(wf_array));
  bool ok = inputs && WF_PUSH(&stack, place);
  while (ok && stack.count) {
    size_t depth = stack.count;
    int top = stack.items[depth - 1];
    for (int i = 0; ok && !twins[top] && i < tape->entries[top].node->input_count; i++) {
      int source = input_in_region(tape, regions, top, i);
      if (source >= 0 && !twins[source]) ok = WF_PUSH(&stack, source);
    }
    if (!ok || stack.count > depth) continue;
    if (!twins[top]) twins[top] = make_twin(tape, regions, top, twins, inputs);
    stack.count--;
  }
  free(stack.items);
  free(inputs);
  return ok ? twins[place] : &wf_out_of_memory_node;
}
