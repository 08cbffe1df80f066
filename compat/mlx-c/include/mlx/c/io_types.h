// A caller's own sources and destinations of bytes, and the contents of GGUF files.
#ifndef MLX_IO_TYPES_H
#define MLX_IO_TYPES_H

#include <stdbool.h>
#include <stdint.h>

#include "mlx/c/config.h"
#include "mlx/c/stream.h"
#include "mlx/c/vector.h"

#ifdef __cplusplus
extern "C" {
#endif

// Each function takes the caller's descriptor. `seek` takes SEEK_SET, SEEK_CUR or SEEK_END. Only
// `read`, for a reader, or `write`, for a writer, must be there.
typedef struct mlx_io_vtable_ {
  bool (*is_open)(void *);
  bool (*good)(void *);
  size_t (*tell)(void *);
#if WEFT_MLXC_ABI >= WEFT_MLXC_ABI_0_7_0
  int (*seek)(void *, int64_t offset, int whence);
  size_t (*read)(void *, char *data, size_t count);
  size_t (*read_at_offset)(void *, char *data, size_t count, size_t offset);
  size_t (*write)(void *, const char *data, size_t count);
#else
  void (*seek)(void *, int64_t offset, int whence);
  void (*read)(void *, char *data, size_t count);
  void (*read_at_offset)(void *, char *data, size_t count, size_t offset);
  void (*write)(void *, const char *data, size_t count);
#endif
  const char *(*label)(void *);
  void (*free)(void *);
} mlx_io_vtable;

typedef struct mlx_io_reader_ {
  void *ctx;
} mlx_io_reader;

mlx_io_reader mlx_io_reader_new(void *desc, mlx_io_vtable vtable);
int mlx_io_reader_descriptor(void **desc, mlx_io_reader io);
int mlx_io_reader_free(mlx_io_reader io);
int mlx_io_reader_tostring(mlx_string *str, mlx_io_reader io);

typedef struct mlx_io_writer_ {
  void *ctx;
} mlx_io_writer;

mlx_io_writer mlx_io_writer_new(void *desc, mlx_io_vtable vtable);
int mlx_io_writer_descriptor(void **desc, mlx_io_writer io);
int mlx_io_writer_free(mlx_io_writer io);
int mlx_io_writer_tostring(mlx_string *str, mlx_io_writer io);

// Named arrays and metadata. A key that is absent gives status 2, and getting metadata as the wrong
// kind gives 3.
typedef struct mlx_io_gguf_ {
  void *ctx;
} mlx_io_gguf;

mlx_io_gguf mlx_io_gguf_new(void);
int mlx_io_gguf_free(mlx_io_gguf io);
int mlx_io_gguf_get_array(mlx_array *arr, mlx_io_gguf io, const char *key);
int mlx_io_gguf_get_keys(mlx_vector_string *keys, mlx_io_gguf io);
int mlx_io_gguf_get_metadata_array(mlx_array *arr, mlx_io_gguf io, const char *key);
int mlx_io_gguf_get_metadata_string(mlx_string *str, mlx_io_gguf io, const char *key);
int mlx_io_gguf_get_metadata_vector_string(mlx_vector_string *vstr, mlx_io_gguf io,
                                           const char *key);
int mlx_io_gguf_has_metadata_array(bool *flag, mlx_io_gguf io, const char *key);
int mlx_io_gguf_has_metadata_string(bool *flag, mlx_io_gguf io, const char *key);
int mlx_io_gguf_has_metadata_vector_string(bool *flag, mlx_io_gguf io, const char *key);
int mlx_io_gguf_set_array(mlx_io_gguf io, const char *key, mlx_array arr);
int mlx_io_gguf_set_metadata_array(mlx_io_gguf io, const char *key, mlx_array marr);
int mlx_io_gguf_set_metadata_string(mlx_io_gguf io, const char *key, const char *mstr);
int mlx_io_gguf_set_metadata_vector_string(mlx_io_gguf io, const char *key,
                                           mlx_vector_string mvstr);

#ifdef __cplusplus
}
#endif

#endif
