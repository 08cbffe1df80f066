// What the file formats share. A reader checks a source and describes each tensor in it, and the
// loading makes an array or a listing's entry of that. A writer turns a dictionary into bytes.
//
// Failures give only their cause, as in base/file.h.
#pragma once

#include <weft/io.h>

#include "base/arena.h"
#include "base/file.h"
#include "base/text.h"
#include "base/vector.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "tensors are used as they are stored");

// The name of an array that a file does not name.
#define WF_UNNAMED "arr_0"

// A wf_listing while it grows.
typedef struct wf_catalogue {
  wf_listing listing;
  WF_VECTOR(wf_listed_tensor) tensors;
  wf_arena arena;
} wf_catalogue;

typedef struct wf_loading {
  const char *path;       // NULL for a caller's reader
  wf_file_format format;  // as asked for, and then as found
  int64_t unpack_limit;   // as in wf_load_options
  wf_dict *arrays, *metadata;
  // Set for a listing. Readers then leave tensor data alone, and `arrays` holds only stand-ins.
  wf_catalogue *catalogue;
} wf_loading;

// A tensor as a file holds it.
typedef struct wf_stored {
  const char *name;
  const char *type;  // what a listing calls it, if not by its dtype; lives for ever
  wf_dtype dtype;    // of the array that it becomes
  wf_ints shape;
  int64_t bytes;
  float (*decode)(uint8_t bits);  // if it is 8-bit floats, which become bfloat16
  wf_quant_mode mode;             // if it is GGUF blocks, which become uint8; else 0
  bool big_endian, column_major;
} wf_stored;

// Adds a tensor whose bytes start at `offset` in `source`; the caller has checked that they are
// there and fit the shape. A name that is already there is an error.
wf_status wf_add_stored(wf_loading *loading, const wf_stored *tensor, wf_source *source,
                        size_t offset);

// Sets `bytes` to the size of a tensor. False if that, leaving out axes of length 0, passes 2^62.
bool wf_stored_size(wf_ints shape, int64_t width, int64_t *bytes);

// Fails if a file of `file_size` bytes may not unpack to `unpacked`.
wf_status wf_check_unpacking(const wf_loading *loading, size_t file_size, uint64_t unpacked);

// The failure for bytes that do not start as they should; `wanted` is such as "an npy file".
wf_status wf_refuse_content(wf_bytes bytes, const char *wanted);

// The little-endian number in `width` bytes, and back.
uint64_t wf_get_number(const uint8_t *bytes, size_t width);
void wf_put_number(wf_text *text, uint64_t number, size_t width);

bool wf_starts_with(wf_bytes bytes, const char *magic);

wf_status wf_read_safetensors(wf_loading *loading, wf_source *source);
wf_status wf_read_npy(wf_loading *loading, wf_source *source);
wf_status wf_read_npz(wf_loading *loading, wf_source *source);
wf_status wf_read_gguf(wf_loading *loading, wf_source *source);
wf_status wf_read_idx(wf_loading *loading, wf_source *source);

// What is to be written. The arrays have been evaluated.
typedef struct wf_saving {
  const wf_dict *dict;
  const wf_array *arrays;  // the dictionary's
  size_t count;
  bool compress;
} wf_saving;

// The row-major bytes of `a`, which last until the current scope closes; `data` is NULL on failure.
wf_bytes wf_bytes_of(wf_array a);

// Writes them. A view is copied, but only for as long as it is being written.
wf_status wf_write_array(const wf_sink *sink, wf_array a);

// Writes a text, unless building it ran out of memory.
wf_status wf_write_text(const wf_sink *sink, const wf_text *text);

wf_status wf_write_safetensors(const wf_sink *sink, const wf_saving *saving);
wf_status wf_write_npy(const wf_sink *sink, const wf_saving *saving);
wf_status wf_write_npz(const wf_sink *sink, const wf_saving *saving);
wf_status wf_write_gguf(const wf_sink *sink, const wf_saving *saving);
