// Attention for the few queries of decoding, which would leave most lanes of a panel empty.
#pragma once

#include "backend/cpu/dense/real/attention.h"

#define wf_decoding_prepare WF_REAL_NAME(wf_decoding_prepare)
#define wf_decoding_run WF_REAL_NAME(wf_decoding_run)

typedef struct wf_decoding wf_decoding;

// Leaves `decoding` NULL if the step has too many rows, or keys or values with scattered features.
wf_status wf_decoding_prepare(const wf_attention *shared, wf_arena *arena, wf_prepared *prepared,
                              const wf_decoding **decoding);

void wf_decoding_run(const wf_decoding *plan, const wf_launch *launch);
