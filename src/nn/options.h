// The defaults of options.
#pragma once

#include <weft/common.h>

static inline double wf_float_or(wf_optional_float option, double otherwise) {
  return option.is_set ? option.value : otherwise;
}

static inline double wf_nonzero_or(double option, double otherwise) {
  return option != 0 ? option : otherwise;
}
