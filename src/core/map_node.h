// Asking a node which scalar op it carries.
#pragma once

#include "core/attributes.h"
#include "core/node.h"
#include "core/scalar.h"

// WF_OP_COUNT for a node that is no map.
static inline wf_scalar_op wf_op_of(wf_array node) {
  if (node->primitive->role != WF_ROLE_MAP) return WF_OP_COUNT;
  return (wf_scalar_op)((const wf_map_attributes *)node->attributes)->op;
}
