// From what a kernel notes when it meets a fault to the error that a caller sees.
#pragma once

#include <weft/error.h>

#include "core/step.h"

// A retained error array that says what a fault is.
wf_array wf_describe_fault(const wf_fault *fault);
