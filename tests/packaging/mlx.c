// A user's program for libmlxc.
#include <mlx/c/mlx.h>

int main(void) {
  mlx_stream stream = mlx_default_cpu_stream_new();
  mlx_array x = mlx_array_new_int(7);
  int32_t square = 0;
  int status = mlx_multiply(&x, x, x, stream) || mlx_array_item_int32(&square, x);
  mlx_array_free(x);
  mlx_stream_free(stream);
  return status || square != 49;
}
