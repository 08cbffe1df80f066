// What a fuzz target is made of. Each file of targets/ defines LLVMFuzzerTestOneInput, and names
// with FUZZ_TARGET a function that adds its seeds. docs/testing.md says how they are run.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weft/weft.h>

#include "base/file.h"
#include "base/text.h"
#include "base/util.h"
#include "base/vector.h"

typedef struct fuzz_target {
  const char *name;
  int (*try_input)(const uint8_t *data, size_t size);
  void (*add_seeds)(void);
  int mutant_count;  // that fuzz_test tries
} fuzz_target;

void register_target(fuzz_target target);

typedef WF_VECTOR(fuzz_target) fuzz_target_list;
extern fuzz_target_list fuzz_targets;

// What has been added.
typedef WF_VECTOR(wf_text) fuzz_seed_list;
extern fuzz_seed_list fuzz_seeds;

// fuzz_test holds every target, so there each one's entry point is its own.
#ifdef WEFT_LIBFUZZER
#define FUZZ_LINKAGE extern
#else
#define FUZZ_LINKAGE static
#endif

// Comes before the entry point.
#define FUZZ_TARGET(name, add_seeds, mutant_count)                                          \
  FUZZ_LINKAGE int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);                \
  __attribute__((constructor)) static void register_this(void) {                            \
    register_target((fuzz_target){#name, LLVMFuzzerTestOneInput, add_seeds, mutant_count}); \
  }

// Aborts, so that libFuzzer keeps the input.
#define REQUIRE(condition) ((condition) ? (void)0 : give_up(__FILE__, __LINE__, #condition))
_Noreturn void give_up(const char *file, int line, const char *condition);

// Counts an input that a parser took, or else checks that the refusal has a kind and a message.
bool is_accepted(bool succeeded);
extern size_t accepted_count;

// The path of a file in memory, which holds these bytes until the next call.
const char *input_path(const void *data, size_t size);

// A copy that ends in a NUL, and that the caller frees.
char *input_text(const uint8_t *data, size_t size);

// Appends a file of the format in `options`. False on failure, as when it would pass 1 MiB.
bool save_to_text(const wf_dict *dict, wf_save_options options, wf_text *text);

void add_seed(const void *data, size_t size);
void add_text_seed(const char *text);
void add_json_seed(const char *text);  // with ` in place of "
void add_dict_seed(const wf_dict *dict, wf_save_options options);
void add_file_seeds(const char *pattern);  // of paths beneath tests/

// A seed for each line of a file beneath tests/, between `before` and `after`.
void add_line_seeds(const char *path, const char *before, const char *after);
