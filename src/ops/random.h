// The random words that every distribution starts from.
#pragma once

#include "ops/ops.h"

// `key`, checked; or for NULL, a new one from this thread's state.
wf_array wf_key_or_next(const char *op, wf_array key);

// uint32 words of `shape`, from a key that wf_key_or_next gave.
wf_array wf_random_words(const char *op, wf_array key, wf_ints shape);
