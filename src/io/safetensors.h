// The safetensors format: the length of the header as 8 little-endian bytes; the header, a JSON
// object from each tensor's name to {"dtype", "shape", "data_offsets": [begin, end]}, with strings
// under "__metadata__"; and the row-major, little-endian data, with no gap and no overlap.
//
// Failures give only their cause, as in base/file.h.
#pragma once

#include <weft/dict.h>
#include <weft/dtype.h>

#include "base/file.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "tensors are used as they are stored");

#define WF_SAFETENSORS_METADATA "__metadata__"

// The format's limit on the length of the header.
enum { WF_SAFETENSORS_LONGEST_HEADER = 100000000 };

// The format's name for a dtype, such as "F32".
const char *wf_safetensors_dtype_name(wf_dtype dtype);

// Adds the tensors and metadata of `source` to `arrays`. A name that is already there is an error.
wf_status wf_read_safetensors(wf_source *source, wf_dict *arrays);

wf_status wf_write_safetensors(const wf_sink *sink, const wf_dict *dict);
