// Finds the maps that are cheaper to compute again in each reader than to store.
//
// Reading such a map's sources moves no more bytes than reading the map would, so storing it buys
// nothing, and costs a pass over memory and the memory itself. A widened copy of an array is one,
// and so are an array less its mean, and the two factors of a SiLU that its gradient needs.
#include "plan/draft.h"

// A reader's program grows by at most this many ops.
enum { MAX_OPS = 12 };

// A source that is broadcast this many times over stays in a cache, and is not counted.
enum { SMALL_RATIO = 8 };

static bool is_cheap(wf_array node) {
  switch (wf_op_of(node)) {
  case WF_OP_CAST:
  case WF_OP_NEG:
  case WF_OP_ABS:
  case WF_OP_RELU:
  case WF_OP_ADD:
  case WF_OP_SUB:
  case WF_OP_MUL:
  case WF_OP_SIGMOID:
  case WF_OP_MAXIMUM:
  case WF_OP_MINIMUM: return true;
  default: return false;
  }
}

// A broadcast view has fewer bytes than elements.
static int64_t stored_bytes(const wf_planned *item) {
  if (wf_is_constant(item->base)) return 0;
  int64_t bytes = (int64_t)wf_dtype_size(item->node->dtype);
  for (int axis = 0; axis < item->node->ndim; axis++) {
    if (item->layout.strides[axis]) bytes *= item->node->shape[axis];
  }
  return bytes;
}

static bool add_source(wf_planned *item, const wf_planned *source) {
  for (int i = 0; i < item->source_count; i++) {
    if (item->sources[i] == source) return true;
  }
  if (item->source_count == WF_MAX_SOURCES) return false;
  item->sources[item->source_count++] = source;
  return true;
}

static void rate(wf_draft *draft, wf_planned *item) {
  wf_array node = item->node;
  if (item->flags & WF_NODE_LEAF || !is_cheap(node)) return;
  int64_t spare_bytes = stored_bytes(item);
  int ops = 1;
  for (int i = 0; i < node->input_count; i++) {
    const wf_planned *input = wf_planned_of(draft, node->inputs[i]);
    if (stored_bytes(input) / (int64_t)wf_dtype_size(input->node->dtype) <=
        node->size / SMALL_RATIO)
      continue;
    ops += input->recompute_ops;
    if (!input->recompute_ops && !add_source(item, input)) return;
    for (int j = 0; input->recompute_ops && j < input->source_count; j++) {
      if (!add_source(item, input->sources[j])) return;
    }
  }
  for (int i = 0; i < item->source_count; i++) spare_bytes -= stored_bytes(item->sources[i]);
  if (ops <= MAX_OPS && spare_bytes >= 0) item->recompute_ops = ops;
}

void wf_rate_recomputing(wf_draft *draft) {
  for (int i = 0; i < draft->count; i++) rate(draft, &draft->items[i]);
}
