// The scalar ops of scalar_ops.def, as an enum and a table.
#pragma once

#include <weft/dtype.h>

typedef enum wf_scalar_op {
#define WF_SCALAR_OP(id, ...) WF_OP_##id,
#include "core/scalar_ops.def"
#undef WF_SCALAR_OP
  WF_OP_COUNT
} wf_scalar_op;

// Which dtypes an op takes. By the time a node is built, all its operands have the same one.
typedef enum wf_type_rule {
  WF_RULE_NUMBER,   // bool, integers and real floats; the result has their dtype
  WF_RULE_FLOAT,    // real floats; ops convert the others to float32
  WF_RULE_INTEGER,  // bool and integers
  WF_RULE_COMPARE,  // as NUMBER, giving bool
  WF_RULE_CONVERT,  // the node's dtype is the target
  WF_RULE_SPECIAL   // see the op's row
} wf_type_rule;

typedef struct wf_scalar_info {
  const char *name;
  int arity;
  wf_type_rule rule;
  const char *gpu_float, *gpu_integer;
} wf_scalar_info;

extern const wf_scalar_info wf_scalar_ops[WF_OP_COUNT];
