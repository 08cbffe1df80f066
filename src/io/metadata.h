// Copying values of metadata.
#pragma once

#include <weft/dict.h>

// Checks a caller's value and copies all of it into one block, which free() frees; NULL on failure.
// Numbers need not be aligned. In the copy they are, and only they have a dtype.
wf_metadata *wf_copy_metadata(const char *key, const wf_metadata *value);
