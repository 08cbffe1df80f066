// The parts of `weft lora`. A function that fails leaves the cause as the thread's latest failure.
#pragma once

#include <weft/models.h>

#include "commands.h"

// The optimizer that the flags describe, with its schedule, for so many batches; NULL on failure.
wf_optimizer *optimizer_of(const invocation *call, int64_t iterations);

// A list of words that ends in NULL. Starts as {0}.
typedef struct word_list {
  char **words;
  size_t count;
} word_list;

// The flags that mean what a YAML file of mlx-lm's settings does. Of the optimizers that it has
// settings for, it takes those of `optimizer`, or with NULL of the one that it names.
wf_status read_lora_config(const char *path, const char *optimizer, word_list *flags);
void free_words(word_list *list);
