// What the files about files share.
#pragma once

#include "values.h"

// files.c

// `file`, with `extension` added unless it ends so; NULL after a refusal.
const char *mlxc_path(const char *file, const char *extension);

// versioned/streams.c

// A user's reader or writer as one of Weft's, for the length of the call. Unusable after a refusal.
wf_reader mlxc_reader_in(mlx_io_reader handle);
wf_writer mlxc_writer_in(mlx_io_writer handle);
