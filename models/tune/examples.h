// The inside of a set of examples.
#pragma once

#include <weft/models/tune.h>

#include "base/arena.h"
#include "base/vector.h"

// The ids from `first_target` on are predicted. There is at least one of those, and one before it.
typedef struct wf_example {
  size_t start;  // among all the ids
  int64_t length, first_target;
} wf_example;

struct wf_lm_examples {
  const wf_lm *lm;
  wf_lm_examples_options options;  // with every default filled in
  wf_arena arena;                  // holds their texts
  WF_VECTOR(int32_t) ids;
  WF_VECTOR(wf_example) list;
  int64_t cut, left_out;
};

// wf_lm_examples_add, whose failure gives only the cause.
wf_status wf_add_example(wf_lm_examples *examples, const int32_t *ids, size_t count,
                         size_t prompt_length);

// That they are for `lm`, and that there is one.
wf_status wf_check_examples(const char *name, const wf_lm *lm, const wf_lm_examples *examples);

uint32_t wf_examples_checksum(const wf_lm_examples *examples);
