// Named arrays in the order they were added, with text metadata: what a file of tensors holds.
//
// A dictionary copies names and retains arrays. Many threads may read one while none changes it.
// NULL reads as an empty dictionary, and changing it is an error.
#ifndef WEFT_DICT_H
#define WEFT_DICT_H

#include <weft/error.h>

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

// Metadata is a second ordered list, from keys to text. A key or a text lives until its entry is
// replaced or cleared; one that is absent is NULL.
WF_API size_t wf_dict_metadata_count(const wf_dict *dict);
WF_API const char *wf_dict_metadata_key(const wf_dict *dict, size_t position);
WF_API const char *wf_dict_get_metadata(const wf_dict *dict, const char *key);
WF_API wf_status wf_dict_set_metadata(wf_dict *dict, const char *key, const char *text);

#endif
