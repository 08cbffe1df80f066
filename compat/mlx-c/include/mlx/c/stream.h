// Streams: where ops run. Any thread may use any stream, and one ends with its last handle.
#ifndef MLX_STREAM_H
#define MLX_STREAM_H

#include <stdbool.h>

#include "mlx/c/device.h"
#include "mlx/c/vector.h"

#ifdef __cplusplus
extern "C" {
#endif

// An empty handle, and new streams. The last two are the same.
mlx_stream mlx_stream_new(void);
mlx_stream mlx_stream_new_device(mlx_device dev);
mlx_stream mlx_stream_new_thread_unsafe(mlx_device dev);

int mlx_stream_set(mlx_stream *stream, mlx_stream src);
int mlx_stream_free(mlx_stream stream);
bool mlx_stream_equal(mlx_stream lhs, mlx_stream rhs);
int mlx_stream_get_device(mlx_device *dev, mlx_stream stream);
int mlx_stream_get_index(int *index, mlx_stream stream);
int mlx_stream_tostring(mlx_string *str, mlx_stream stream);

// Each thread has a default stream for each device.
int mlx_get_default_stream(mlx_stream *stream, mlx_device dev);
int mlx_set_default_stream(mlx_stream stream);
mlx_stream mlx_default_cpu_stream_new(void);
mlx_stream mlx_default_gpu_stream_new(void);

// A token that stands for another stream on each thread that asks.
typedef struct mlx_stream_thread_local_ {
  void *ctx;
} mlx_stream_thread_local;

mlx_stream_thread_local mlx_stream_thread_local_new(mlx_device dev);
int mlx_stream_thread_local_free(mlx_stream_thread_local tls);
int mlx_stream_thread_local_set(mlx_stream_thread_local *tls, mlx_stream_thread_local src);
int mlx_stream_from_thread_local(mlx_stream *res, mlx_stream_thread_local tls);

// Waits for the evals that were started on a stream.
int mlx_synchronize(mlx_stream stream);
int mlx_synchronize_default(void);
int mlx_synchronize_thread_local(mlx_stream_thread_local tls);

// The streams that are alive, in the order they were made.
int mlx_get_streams(mlx_vector_stream *res);

// Waits for this thread's default and thread-local streams, and forgets them.
int mlx_clear_streams(void);

#ifdef __cplusplus
}
#endif

#endif
