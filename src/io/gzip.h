// Unpacking gzip, with a zlib that is loaded on first use.
#pragma once

#include "base/file.h"

bool wf_is_gzip(const wf_source *source);

// Unpacks at most `limit` bytes into `*bytes`, which the caller frees whatever the outcome. Memory
// grows with what is really there, not with `limit`. Checksums are verified when there are fewer
// than `limit` bytes. A failure gives only its cause, as in base/file.h.
wf_status wf_gunzip(const wf_source *source, size_t limit, uint8_t **bytes, size_t *size);
