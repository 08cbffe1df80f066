// Ops in the style of an mlx-c client, which keeps every handle until its step ends.
#pragma once

#include <mlx/c/mlx.h>
#include <mlx/c/weft.h>

static mlx_stream stream;
static mlx_array handles[512];
static size_t handle_count;

// Failures go to the default handler, which exits.
#define OP(op, ...)                                \
  (*({                                             \
    mlx_array *result_ = &handles[handle_count++]; \
    op(result_, __VA_ARGS__, stream);              \
    result_;                                       \
  }))
#define INTS(...) (const int[]){__VA_ARGS__}, sizeof((int[]){__VA_ARGS__}) / sizeof(int)

static inline mlx_array keep(mlx_array handle) { return handles[handle_count++] = handle; }

static inline mlx_array item(mlx_vector_array vector, size_t index) {
  mlx_array handle = mlx_array_new();
  mlx_vector_array_get(&handle, vector, index);
  return keep(handle);
}

static inline void end_step(void) {
  for (; handle_count; handles[handle_count] = mlx_array_new())
    mlx_array_free(handles[--handle_count]);
}
