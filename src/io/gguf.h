// The GGUF format: the magic, a 32-bit version, and 64-bit counts of tensors and of metadata; each
// metadata's key, type and value; each tensor's name, rank, lengths (the last axis first), type and
// offset; and, from the next multiple of the alignment, the data. A string has a 64-bit length.
#pragma once

#include "io/format.h"

#define WF_GGUF_MAGIC "GGUF"

// Types of metadata that are not numbers. An array has its items' type, a 64-bit count and then the
// items, which are arrays in turn if that is their type.
enum { WF_GGUF_STRING = 8, WF_GGUF_ARRAY = 9 };

// The dtype of a type of metadata or WF_NO_DTYPE, and back for a dtype that has one.
wf_dtype wf_gguf_number_dtype(uint64_t type);
int wf_gguf_number_type(wf_dtype dtype);

// Sets the dtype, mode and type name of `tensor`. A type that Weft lacks is refused by name.
wf_status wf_gguf_describe_type(uint64_t type, wf_stored *tensor);

// The tensor type of a dtype, or -1.
int wf_gguf_tensor_type(wf_dtype dtype);

// The alignment that some metadata asks for.
wf_status wf_gguf_alignment(const wf_dict *metadata, int64_t *alignment);

// Applies the option `mlx_weights` of wf_load to what was read.
wf_status wf_gguf_convert_for_mlx(wf_dict *arrays);
