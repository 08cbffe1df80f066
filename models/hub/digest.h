// The two hashes that name the hub's files: SHA-256 and SHA-1 (FIPS 180-4).
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef enum wf_digest_kind {
  WF_SHA1,
  WF_SHA256,
  WF_SHA256_PORTABLE,  // without the processor's SHA instructions, which WF_SHA256 uses if it can
} wf_digest_kind;

enum { WF_DIGEST_BLOCK = 64, WF_DIGEST_TEXT_SIZE = 65 };

typedef struct wf_digest {
  void (*compress)(uint32_t *state, const uint8_t *block);
  uint32_t state[8];
  int word_count;
  uint64_t length;
  uint8_t pending[WF_DIGEST_BLOCK];
} wf_digest;

wf_digest wf_digest_start(wf_digest_kind kind);
void wf_digest_add(wf_digest *digest, const void *bytes, size_t size);

// The hash in lower-case hexadecimal.
void wf_digest_finish(wf_digest *digest, char text[WF_DIGEST_TEXT_SIZE]);
