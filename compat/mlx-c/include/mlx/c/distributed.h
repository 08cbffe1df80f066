// Collectives. An empty group stands for that of all processes.
#ifndef MLX_DISTRIBUTED_H
#define MLX_DISTRIBUTED_H

#include "mlx/c/array.h"
#include "mlx/c/distributed_group.h"
#include "mlx/c/stream.h"

#ifdef __cplusplus
extern "C" {
#endif

// As the functions of weft/distributed.h. With one member, each gives `x`.
int mlx_distributed_all_gather(mlx_array *res, mlx_array x, mlx_distributed_group group,
                               mlx_stream s);
int mlx_distributed_all_max(mlx_array *res, mlx_array x, mlx_distributed_group group, mlx_stream s);
int mlx_distributed_all_min(mlx_array *res, mlx_array x, mlx_distributed_group group, mlx_stream s);
int mlx_distributed_all_sum(mlx_array *res, mlx_array x, mlx_distributed_group group, mlx_stream s);
int mlx_distributed_sum_scatter(mlx_array *res, mlx_array x, mlx_distributed_group group,
                                mlx_stream s);

// The other rank cannot be this process's own.
int mlx_distributed_send(mlx_array *res, mlx_array x, int dst, mlx_distributed_group group,
                         mlx_stream s);
int mlx_distributed_recv(mlx_array *res, const int *shape, size_t shape_num, mlx_dtype dtype,
                         int src, mlx_distributed_group group, mlx_stream s);
int mlx_distributed_recv_like(mlx_array *res, mlx_array x, int src, mlx_distributed_group group,
                              mlx_stream s);

#ifdef __cplusplus
}
#endif

#endif
