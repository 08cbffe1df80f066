// A user's readers and writers, whose functions give no counts in older versions of mlx-c.
#include "../files.h"

#define HAS_COUNTS (WEFT_MLXC_ABI >= WEFT_MLXC_ABI_0_7_0)

typedef struct user_stream {
  mlxc_object base;
  void *descriptor;
  mlx_io_vtable table;
  size_t remaining;  // during a load; SIZE_MAX if it is not known
} user_stream;

static void destroy_stream(void *object) {
  const user_stream *stream = object;
  if (stream->table.free) stream->table.free(stream->descriptor);
}

static user_stream *new_stream(void *descriptor, mlx_io_vtable table) {
  user_stream *stream = mlxc_adopt(sizeof *stream, destroy_stream, table.free, descriptor);
  if (stream) *stream = (user_stream){stream->base, descriptor, table, 0};
  return stream;
}

static const char *label_of(const user_stream *stream) {
  const char *label =
      stream && stream->table.label ? stream->table.label(stream->descriptor) : NULL;
  return label ? label : "a stream";
}

static void *descriptor_of(const user_stream *stream) { return stream ? stream->descriptor : NULL; }

static bool is_good(const user_stream *stream) {
  return !stream->table.good || stream->table.good(stream->descriptor);
}

static bool can_use(const user_stream *stream, bool has_function) {
  if (has_function && (!stream->table.is_open || stream->table.is_open(stream->descriptor)) &&
      is_good(stream))
    return true;
  return !mlxc_refuse("%s is not open for this", label_of(stream));
}

// MLX never reads past the end, and readers that were written for it give nothing if asked to.
static size_t measure(const user_stream *stream) {
  const mlx_io_vtable *table = &stream->table;
  if (!table->tell || !table->seek) return SIZE_MAX;
  size_t start = table->tell(stream->descriptor);
  table->seek(stream->descriptor, 0, SEEK_END);
  size_t end = table->tell(stream->descriptor);
  if (end != start) table->seek(stream->descriptor, (int64_t)start, SEEK_SET);
  return end > start ? end - start : SIZE_MAX;
}

static int64_t read_some(void *context, void *bytes, size_t count) {
  user_stream *stream = context;
  if (count > stream->remaining) count = stream->remaining;
  if (!count) return 0;
#if HAS_COUNTS
  size_t taken = stream->table.read(stream->descriptor, bytes, count);
  if (taken > count) return -1;
#else
  if (stream->remaining == SIZE_MAX) return 0;
  size_t taken = count;
  stream->table.read(stream->descriptor, bytes, count);
  if (!is_good(stream) && taken < stream->remaining) return -1;
#endif
  if (stream->remaining != SIZE_MAX) stream->remaining -= taken;
  return (int64_t)taken;
}

static int64_t write_some(void *context, const void *bytes, size_t count) {
  const user_stream *stream = context;
#if HAS_COUNTS
  size_t taken = stream->table.write(stream->descriptor, bytes, count);
#else
  size_t taken = count;
  stream->table.write(stream->descriptor, bytes, count);
#endif
  return is_good(stream) && taken <= count ? (int64_t)taken : -1;
}

#define READER(handle) OPEN(mlx_io_reader, handle)
#define WRITER(handle) OPEN(mlx_io_writer, handle)

wf_reader mlxc_reader_in(mlx_io_reader handle) {
  user_stream *stream = READER(handle);
  if (stream && can_use(stream, stream->table.read)) stream->remaining = measure(stream);
  return (wf_reader){sizeof(wf_reader), read_some, stream, label_of(stream)};
}

wf_writer mlxc_writer_in(mlx_io_writer handle) {
  user_stream *stream = WRITER(handle);
  if (stream) can_use(stream, stream->table.write);
  return (wf_writer){sizeof(wf_writer), write_some, stream, label_of(stream)};
}

mlx_io_reader mlx_io_reader_new(void *desc, mlx_io_vtable vtable) {
  return MAKE(mlx_io_reader, new_stream(desc, vtable));
}

int mlx_io_reader_descriptor(void **desc, mlx_io_reader io) {
  return CALL(PUT(desc, descriptor_of(READER(io))));
}

int mlx_io_reader_tostring(mlx_string *str, mlx_io_reader io) {
  return CALL(mlxc_assign(str, mlxc_format("%s", label_of(READER(io)))));
}

int mlx_io_reader_free(mlx_io_reader io) { return mlxc_free(io.ctx); }

mlx_io_writer mlx_io_writer_new(void *desc, mlx_io_vtable vtable) {
  return MAKE(mlx_io_writer, new_stream(desc, vtable));
}

int mlx_io_writer_descriptor(void **desc, mlx_io_writer io) {
  return CALL(PUT(desc, descriptor_of(WRITER(io))));
}

int mlx_io_writer_tostring(mlx_string *str, mlx_io_writer io) {
  return CALL(mlxc_assign(str, mlxc_format("%s", label_of(WRITER(io)))));
}

int mlx_io_writer_free(mlx_io_writer io) { return mlxc_free(io.ctx); }
