// The npy format: a magic string, two bytes of version, the length of the header (2 bytes in
// version 1, 4 later), the header, which is a Python dictionary of "descr", "fortran_order" and
// "shape", and then the data.
#pragma once

#include "io/format.h"

#define WF_NPY_MAGIC "\223NUMPY"

// So many bytes tell how long the header is, and no file is shorter.
enum { WF_NPY_PREAMBLE = 12 };

// A writer pads the header to a multiple of this.
enum { WF_NPY_ALIGNMENT = 64 };

typedef struct wf_npy_header {
  wf_stored tensor;  // with no name; its shape points into this struct
  int64_t shape[WF_MAX_NDIM];
  size_t size;  // where the data starts
} wf_npy_header;

// Where the data starts, from the preamble alone.
wf_status wf_npy_header_size(wf_bytes bytes, size_t *size);

// Parses the header at the start of `bytes`.
wf_status wf_npy_parse(wf_bytes bytes, wf_npy_header *header);

// Fails unless a file of `size` bytes holds exactly the header and its data.
wf_status wf_npy_check_size(const wf_npy_header *header, uint64_t size);

// Appends everything that comes before the data of `a`.
void wf_npy_print_header(wf_text *text, wf_array a);
