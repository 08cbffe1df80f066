// The table of scalar ops.
#include "core/scalar.h"

const wf_scalar_info wf_scalar_ops[WF_OP_COUNT] = {
#define WF_SCALAR_OP(id, name, arity, rule, gpu_float, gpu_integer) \
  {#name, arity, WF_RULE_##rule, gpu_float, gpu_integer},
#include "core/scalar_ops.def"
#undef WF_SCALAR_OP
};
