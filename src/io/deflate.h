// Deflate, bare as in a zip archive or within gzip. A failure gives only its cause, as in
// base/file.h.
#pragma once

#include "base/file.h"
#include "base/text.h"

// No stream unpacks to more than this many times its size.
enum { WF_DEFLATE_RATIO = 1032 };

bool wf_is_gzip(wf_bytes bytes);

// Unpacks at most `limit` bytes; NULL on failure. Memory grows with what is really there, not with
// `limit`. gzip's checksums are verified when there are fewer than `limit` bytes.
wf_source *wf_gunzip(wf_bytes packed, size_t limit);
wf_source *wf_inflate(wf_bytes packed, size_t limit);

// Appends `count` pieces to `packed` as one bare stream.
wf_status wf_deflate(const wf_bytes *pieces, size_t count, wf_text *packed);
