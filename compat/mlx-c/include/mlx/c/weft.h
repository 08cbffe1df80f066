// Passing arrays between mlx-c's interface and Weft's own. Nothing is copied or evaluated.
#ifndef MLX_WEFT_H
#define MLX_WEFT_H

#include <weft/common.h>

#include "mlx/c/array.h"

#ifdef __cplusplus
extern "C" {
#endif

// The array that `arr` holds, which the current scope owns; an error array if `arr` is empty.
wf_array mlx_array_to_weft(mlx_array arr);

// Makes `res` hold `a`. An error array is reported to the handler, and gives status 1.
int mlx_array_from_weft(mlx_array *res, wf_array a);

#ifdef __cplusplus
}
#endif

#endif
