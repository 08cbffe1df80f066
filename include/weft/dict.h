// Named arrays in the order they were added, with metadata: what a file of tensors holds.
//
// A dictionary copies names and retains arrays. Many threads may read one while none changes it.
// NULL reads as an empty dictionary, and changing it is an error.
#ifndef WEFT_DICT_H
#define WEFT_DICT_H

#include <weft/quantize.h>

typedef struct wf_dict wf_dict;

// An empty dictionary, or NULL. Free it with wf_dict_free, which takes NULL too.
WF_API wf_dict *wf_dict_new(void);
WF_API void wf_dict_free(wf_dict *dict);

// How many arrays it holds.
WF_API size_t wf_dict_count(const wf_dict *dict);

// The position of the array called `name`, or -1.
WF_API int64_t wf_dict_find(const wf_dict *dict, const char *name);

// The name at a position, which lives until its entry is removed; NULL past the end.
WF_API const char *wf_dict_name(const wf_dict *dict, size_t position);

// The array at a position, or with a name; an error array if there is none.
WF_API wf_array wf_dict_at(const wf_dict *dict, size_t position);
WF_API wf_array wf_dict_get(const wf_dict *dict, const char *name);

// Adds `value` at the end, or replaces the array called `name` where it stands. An error array is
// refused with its own failure. Replacing allocates nothing, so it has no other way to fail.
WF_API wf_status wf_dict_set(wf_dict *dict, const char *name, wf_array value);

// Removes the array called `name`, and says whether there was one. Later ones move up.
WF_API bool wf_dict_remove(wf_dict *dict, const char *name);

// Removes every array and all metadata.
WF_API void wf_dict_clear(wf_dict *dict);

// Exchanges all that two dictionaries hold, which cannot fail. With NULL, it does nothing.
WF_API void wf_dict_swap(wf_dict *a, wf_dict *b);

// An entry may hold the blocks of a GGUF type. wf_dict_get then gives their bytes, and wf_dict_set
// makes it a plain array again.
WF_API bool wf_dict_is_quantized(const wf_dict *dict, const char *name);

// Such an entry with its mode. For any other, `data` is an error array.
WF_API wf_quantized wf_dict_get_quantized(const wf_dict *dict, const char *name);

// Like wf_dict_set. MLX's modes are a value error, since their parts are separate arrays.
WF_API wf_status wf_dict_set_quantized(wf_dict *dict, const char *name, wf_quantized value);

// Metadata is a second ordered list, from keys to values. A key or a value lives until its entry is
// replaced or removed; one that is absent is NULL.
WF_API size_t wf_dict_metadata_count(const wf_dict *dict);
WF_API const char *wf_dict_metadata_key(const wf_dict *dict, size_t position);
WF_API bool wf_dict_remove_metadata(wf_dict *dict, const char *key);

// Values that are text, as all of safetensors' are. Getting any other kind gives NULL.
WF_API const char *wf_dict_get_metadata(const wf_dict *dict, const char *key);
WF_API wf_status wf_dict_set_metadata(wf_dict *dict, const char *key, const char *text);

typedef enum wf_metadata_kind {
  WF_METADATA_TEXT = 1,  // `count` bytes at `text`, which may include NULs
  WF_METADATA_NUMBER,    // one element of `dtype` at `numbers`; `count` is 1
  WF_METADATA_NUMBERS,   // a list of `count` of them
  WF_METADATA_TEXTS,     // a list of `count` texts at `items`
  WF_METADATA_LISTS      // a list of `count` lists, of any of the three kinds, at `items`
} wf_metadata_kind;

// How deep lists may nest.
#define WF_METADATA_MAX_DEPTH 16

// Any value that a GGUF file can hold. In a dictionary, a NUL follows each text.
typedef struct wf_metadata {
  wf_metadata_kind kind;
  wf_dtype dtype;  // of numbers: bool, an integer, float32 or float64
  size_t count;
  union {
    const char *text;
    const void *numbers;
    const struct wf_metadata *items;
  };
} wf_metadata;

// Values of any kind. Setting one copies all of it.
WF_API const wf_metadata *wf_dict_get_metadata_value(const wf_dict *dict, const char *key);
WF_API wf_status wf_dict_set_metadata_value(wf_dict *dict, const char *key,
                                            const wf_metadata *value);

// A value that is one number, whatever its width: a bool or an integer within int64 for the first,
// and any for the second. An absent key is a value error, and any other value a type error.
WF_API wf_status wf_dict_get_metadata_int(const wf_dict *dict, const char *key, int64_t *number);
WF_API wf_status wf_dict_get_metadata_float(const wf_dict *dict, const char *key, double *number);

#endif
