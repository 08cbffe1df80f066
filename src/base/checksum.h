// CRC-32, as zip, gzip and PNG have it.
#pragma once

#include <stddef.h>
#include <stdint.h>

// Continues `checksum`, which is 0 at the start, over more bytes.
uint32_t wf_checksum(uint32_t checksum, const void *bytes, size_t size);
