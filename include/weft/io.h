// Arrays in files: safetensors, npy, npz, GGUF and IDX. docs/files.md has the formats' details.
//
// A file is checked in full when it is opened, and a failure names the path and the cause.
// Large files are memory-mapped and hold no descriptor open. While its arrays live, such a file
// may be deleted or saved over by Weft, but another program must not rewrite it in place.
// A file is written aside, flushed to disk and then renamed, so a failure leaves an old one whole.
#ifndef WEFT_IO_H
#define WEFT_IO_H

#include <weft/dict.h>

typedef enum wf_file_format {
  WF_FORMAT_AUTO = 0,
  WF_FORMAT_SAFETENSORS,
  WF_FORMAT_NPY,
  WF_FORMAT_NPZ,
  WF_FORMAT_GGUF,
  WF_FORMAT_IDX
} wf_file_format;

// "safetensors", "npy", "npz", "gguf" or "idx"; NULL for any other value.
WF_API const char *wf_file_format_name(wf_file_format format);

typedef struct wf_load_options {
  size_t size;
  wf_file_format format;  // refuse any other; default: tell it from the content
  // The most bytes that compressed data may unpack to. Default: 1 GiB, or 100 times the size of the
  // file if that is more.
  int64_t unpack_limit;
  // Gives GGUF's quantised tensors as MLX does. A Q4_0, Q4_1 or Q8_0 tensor "x.weight" becomes
  // affine, in groups of 32, with "x.scales" and "x.biases" beside it. Any other becomes float16.
  bool mlx_weights;
} wf_load_options;

// The tensors and metadata of a file, in its order; NULL on failure. Free them with wf_dict_free.
// The one array of an npy or IDX file is called "arr_0". `path` may also be any part of a split
// GGUF file, which loads them all, or what wf_load_safetensors takes.
WF_API wf_dict *wf_load(const char *path, const wf_load_options *options);

typedef struct wf_save_options {
  size_t size;
  wf_file_format format;  // any but IDX; default: the one that the path's extension names
  bool compress;          // deflate the members of an npz file; an error for other formats
} wf_save_options;

// Evaluates `arrays` and writes them. npy takes exactly one array. It and npz have no place for
// metadata, and leave it out; safetensors takes only text. Only GGUF takes quantised entries, and
// of dtypes only floats and signed integers.
WF_API wf_status wf_save(const char *path, const wf_dict *arrays, const wf_save_options *options);

// A caller's own source of bytes. It is read in order, on the calling thread, during the load.
typedef struct wf_reader {
  size_t size;
  // Gives how many of `count` bytes it stored: 0 at the end, or below 0 on failure.
  int64_t (*read)(void *context, void *bytes, size_t count);
  void *context;
  const char *label;  // stands for the path in messages; may be NULL
} wf_reader;

// A caller's own destination, which likewise need not be able to seek.
typedef struct wf_writer {
  size_t size;
  // Gives how many of `count` bytes it took, and is called again for the rest; below 1 on failure.
  int64_t (*write)(void *context, const void *bytes, size_t count);
  void *context;
  const char *label;
} wf_writer;

// wf_load from a reader, into memory. Nothing is read past the end of an npy array, so several can
// follow one another. Any other format is read until the reader ends.
WF_API wf_dict *wf_load_from(const wf_reader *reader, const wf_load_options *options);

// wf_save to a writer. The format must be given.
WF_API wf_status wf_save_to(const wf_writer *writer, const wf_dict *arrays,
                            const wf_save_options *options);

// wf_load for a safetensors file. 8-bit floats widen to bfloat16, which holds them exactly.
// `path` may also be a sharded model's ".json" index, or a folder that holds
// model.safetensors.index.json or model.safetensors.
WF_API wf_dict *wf_load_safetensors(const char *path);

// wf_save as safetensors, whatever the extension. Names and metadata must be UTF-8.
WF_API wf_status wf_save_safetensors(const char *path, const wf_dict *arrays);

// One array from or to an npy file. No extension is added to `path`.
WF_API wf_array wf_load_npy(const char *path);
WF_API wf_status wf_save_npy(const char *path, wf_array a);

// The array in an IDX file, the format of MNIST, with the file's shape and element type. The file
// may be compressed with gzip, whatever its name. If there is none at `path`, this tries `path`
// with ".gz" added.
WF_API wf_array wf_load_idx(const char *path);

typedef struct wf_listed_tensor {
  const char *name;
  const char *type;  // as stored: a dtype's name, or one such as "F8_E4M3" or "Q4_K"
  wf_ints shape;     // in elements, for a quantised tensor too
  int64_t bytes;     // of its data, before any compression
} wf_listed_tensor;

typedef struct wf_listing {
  wf_file_format format;
  size_t count;
  const wf_listed_tensor *tensors;
  const wf_dict *metadata;  // it holds no arrays
} wf_listing;

// What wf_load would find at `path`, from the headers alone; NULL on failure. Tensor data is not
// unpacked or converted, nor checked against checksums. wf_listing_free takes NULL too.
WF_API wf_listing *wf_list_file(const char *path);
WF_API void wf_listing_free(wf_listing *listing);

#ifdef WF_SUGAR
#define wf_load(...) WF_CALL_1(wf_load, wf_load_options, __VA_ARGS__, )
#define wf_load_from(...) WF_CALL_1(wf_load_from, wf_load_options, __VA_ARGS__, )
#define wf_save(...) WF_CALL_2(wf_save, wf_save_options, __VA_ARGS__, )
#define wf_save_to(...) WF_CALL_2(wf_save_to, wf_save_options, __VA_ARGS__, )
#endif

#endif
