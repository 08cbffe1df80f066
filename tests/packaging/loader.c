// A user's program that knows only the path of libmlxc, and closes the library before it has ended.
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

typedef struct handle {
  void *ctx;
} handle;

#define FIND(library, name, result, ...) ((result(*)(__VA_ARGS__))dlsym(library, name))

// Gives NULL on success.
static void *square_seven(void *path) {
  void *library = dlopen(path, RTLD_NOW);
  if (!library) {
    fprintf(stderr, "%s\n", dlerror());
    return path;
  }
  handle stream = FIND(library, "mlx_default_gpu_stream_new", handle, void)();
  handle x = FIND(library, "mlx_array_new_int", handle, int)(7);
  int square = 0;
  FIND(library, "mlx_square", int, handle *, handle, handle)(&x, x, stream);
  FIND(library, "mlx_array_item_int32", int, int *, handle)(&square, x);
  FIND(library, "mlx_array_free", int, handle)(x);
  FIND(library, "mlx_stream_free", int, handle)(stream);
  return dlclose(library) || square != 49 ? path : NULL;
}

// The end of a thread runs code of the libraries that it has used.
int main(int count, char **arguments) {
  pthread_t thread;
  void *failure = NULL;
  return count != 2 || pthread_create(&thread, NULL, square_seven, arguments[1]) ||
         pthread_join(thread, &failure) || failure;
}
