// All of Weft's public API. common.h has the conventions that it follows.
#ifndef WEFT_WEFT_H
#define WEFT_WEFT_H

#include <weft/array.h>
#include <weft/common.h>
#include <weft/device.h>
#include <weft/dtype.h>
#include <weft/error.h>
#include <weft/eval.h>
#include <weft/grad.h>
#include <weft/memory.h>
#include <weft/scope.h>

#endif
