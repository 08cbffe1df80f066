// The safetensors format: the length of the header as 8 little-endian bytes; the header, a JSON
// object from each tensor's name to {"dtype", "shape", "data_offsets": [begin, end]}, with strings
// under "__metadata__"; and the row-major, little-endian data, with no gap and no overlap.
#pragma once

#include "io/format.h"

#define WF_SAFETENSORS_METADATA "__metadata__"

// The format's limit on the length of the header.
enum { WF_SAFETENSORS_LONGEST_HEADER = 100000000 };

// The format's name for a dtype, such as "F32".
const char *wf_safetensors_dtype_name(wf_dtype dtype);

// Whether the first nine bytes could be those of such a file.
bool wf_resembles_safetensors(wf_bytes bytes);

// Whether `path` is a model's folder or the index of its shards; and loading one that is.
bool wf_is_safetensors_model(const char *path);
wf_status wf_read_safetensors_model(wf_loading *loading);
