// The calls that ask about Metal itself, which Weft has no back end for.
#include "values.h"

// Takes the argument that a function has no use for.
static wf_status no_metal(const void *unused) {
  (void)unused;
  return mlxc_refuse("there is no Metal back end in Weft");
}

int mlx_metal_is_available(bool *res) { return CALL(PUT(res, false)); }

int mlx_metal_get_metallib_path(mlx_string *res) { return CALL(no_metal(res)); }

int mlx_metal_set_metallib_path(const char *path) { return CALL(no_metal(path)); }

int mlx_metal_start_capture(const char *path) { return CALL(no_metal(path)); }

int mlx_metal_stop_capture(void) { return CALL(no_metal(NULL)); }
