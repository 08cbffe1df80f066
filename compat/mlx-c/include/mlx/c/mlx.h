// The interface of mlx-c, on Weft. docs/mlx-c.md lists the differences.
//
// - A handle is a struct of one pointer, and is empty while that is NULL. A function sets a result
//   through a pointer to a handle, which may be empty or one of its own arguments. The caller frees
//   every handle once. Arguments are only borrowed.
// - A status is 0 for success; 1 for a failure, which goes to the handler (error.h) and leaves the
//   results as they were; or 2 for a missing key. Other functions fail with 0, NULL or an empty
//   handle.
// - An empty handle is a failure, except where a comment allows one.
#ifndef MLX_ALL_H
#define MLX_ALL_H

#include "mlx/c/array.h"
#include "mlx/c/closure.h"
#include "mlx/c/compile.h"
#include "mlx/c/cuda.h"
#include "mlx/c/device.h"
#include "mlx/c/distributed.h"
#include "mlx/c/distributed_group.h"
#include "mlx/c/error.h"
#include "mlx/c/export.h"
#include "mlx/c/fast.h"
#include "mlx/c/fft.h"
#include "mlx/c/graph_utils.h"
#include "mlx/c/half.h"
#include "mlx/c/io.h"
#include "mlx/c/io_types.h"
#include "mlx/c/linalg.h"
#include "mlx/c/map.h"
#include "mlx/c/memory.h"
#include "mlx/c/metal.h"
#include "mlx/c/ops.h"
#include "mlx/c/optional.h"
#include "mlx/c/random.h"
#include "mlx/c/stream.h"
#include "mlx/c/string.h"
#include "mlx/c/transforms.h"
#include "mlx/c/transforms_impl.h"
#include "mlx/c/vector.h"
#include "mlx/c/version.h"

#endif
