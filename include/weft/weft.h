// All of Weft's public API. common.h has the conventions that it follows.
#ifndef WEFT_WEFT_H
#define WEFT_WEFT_H

#include <weft/array.h>
#include <weft/assign.h>
#include <weft/batches.h>
#include <weft/common.h>
#include <weft/compare.h>
#include <weft/compile.h>
#include <weft/conv.h>
#include <weft/create.h>
#include <weft/device.h>
#include <weft/dict.h>
#include <weft/dlpack.h>
#include <weft/dtype.h>
#include <weft/error.h>
#include <weft/eval.h>
#include <weft/event.h>
#include <weft/fast.h>
#include <weft/fft.h>
#include <weft/grad.h>
#include <weft/index.h>
#include <weft/indexed_matmul.h>
#include <weft/io.h>
#include <weft/linalg.h>
#include <weft/math.h>
#include <weft/matmul.h>
#include <weft/memory.h>
#include <weft/nested.h>
#include <weft/nn.h>
#include <weft/optimizer.h>
#include <weft/params.h>
#include <weft/print.h>
#include <weft/products.h>
#include <weft/quantize.h>
#include <weft/random.h>
#include <weft/rearrange.h>
#include <weft/reduce.h>
#include <weft/scan.h>
#include <weft/scope.h>
#include <weft/shape.h>
#include <weft/sort.h>
#include <weft/subscript.h>
#include <weft/system.h>
#include <weft/transform.h>

#endif
