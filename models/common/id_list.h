// A growing list of token ids.
#pragma once

#include <stdint.h>

#include "base/vector.h"

typedef WF_VECTOR(int32_t) wf_id_list;
