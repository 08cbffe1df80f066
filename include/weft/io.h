// Arrays in files: safetensors and IDX.
//
// A file is checked in full when it is opened, and a failure names the path and the cause.
// Large files are memory-mapped and hold no descriptor open. While its arrays live, such a file
// may be deleted or saved over by Weft, but another program must not rewrite it in place.
#ifndef WEFT_IO_H
#define WEFT_IO_H

#include <weft/dict.h>

// The tensors and metadata of a safetensors file, in the order of its header; NULL on failure.
// Free the result with wf_dict_free. 8-bit floats widen to bfloat16, which holds them exactly.
// `path` may also be a sharded model's ".json" index, or a folder that holds
// model.safetensors.index.json or model.safetensors.
WF_API wf_dict *wf_load_safetensors(const char *path);

// Evaluates `arrays` and writes them with their metadata. Names and metadata must be UTF-8. The
// file is written aside, flushed to disk and then renamed, so a failure leaves an old file whole.
WF_API wf_status wf_save_safetensors(const char *path, const wf_dict *arrays);

// The array in an IDX file, the format of MNIST, with the file's shape and element type. The file
// may be compressed with gzip, whatever its name. If there is none at `path`, this tries `path`
// with ".gz" added.
WF_API wf_array wf_load_idx(const char *path);

#endif
