// Compiled kernels on disk, in WEFT_CACHE_DIR, else $XDG_CACHE_HOME/weft, else ~/.cache/weft.
//
// The cache only saves time. A folder that is absent, read-only or full of damaged files is a miss,
// never an error, and any number of threads and processes may share one.
#pragma once

#include "base/text.h"

// Fills the empty `binary` with what was written for this compiler and source, or returns false.
bool wf_disk_cache_read(const char *identity, const char *source, wf_text *binary);

void wf_disk_cache_write(const char *identity, const char *source, const wf_text *binary);
