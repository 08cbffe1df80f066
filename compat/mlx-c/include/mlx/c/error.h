// The handler that hears of every failure in the process.
#ifndef MLX_ERROR_H
#define MLX_ERROR_H

#ifdef __cplusplus
extern "C" {
#endif

typedef void (*mlx_error_handler_func)(const char *msg, void *data);

// The handler is called on the thread that failed, before the failing function returns. NULL
// restores the default, which prints the message and exits with 255. `dtor`, which may be NULL, is
// called with `data` when the handler has been replaced and is no longer running.
void mlx_set_error_handler(mlx_error_handler_func handler, void *data, void (*dtor)(void *));

// Sends a printf message to the handler, followed by " at FILE:LINE".
#define mlx_error(...) _mlx_error(__FILE__, __LINE__, __VA_ARGS__)
void _mlx_error(const char *file, int line, const char *fmt, ...);

#ifdef __cplusplus
}
#endif

#endif
