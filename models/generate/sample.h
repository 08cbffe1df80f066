// What a generation shares with wf_sample.
#pragma once

#include <weft/models/sample.h>

// Fails, in the name of `caller`, unless the list that is called `name` holds ids of a vocabulary.
wf_status wf_check_ids(const char *caller, const char *name, const int32_t *tokens, size_t count,
                       int64_t vocabulary_size);

// Copies `given`, which may be NULL, and fills in every default. Fails, in the name of `caller`, if
// a setting is out of range.
wf_status wf_settle_sampling(const char *caller, const wf_sampling *given, int64_t vocabulary_size,
                             wf_sampling *settled);

// Whether settled sampling looks at the tokens so far.
static inline bool wf_has_penalties(const wf_sampling *sampling) {
  return sampling->repetition_penalty.value != 1 || sampling->presence_penalty != 0 ||
         sampling->frequency_penalty != 0;
}
