// The pass over a kernel's source, and the reading of a Metal file's functions. Nothing is
// compiled.
#include "fuzz/fuzz.h"
#include "kernel/signature.h"
#include "kernel/translate.h"

// The file of test kernels, cut after each function.
static void add_seeds(void) {
  add_file_seeds("kernels/cases.metal");
  wf_text file = fuzz_seeds.items[--fuzz_seeds.count];
  for (const char *start = file.data, *end; (end = strstr(start, "\n}\n")); start = end + 3) {
    add_seed(start, (size_t)(end + 3 - start));
  }
  wf_text_free(&file);
}

static size_t count_lines(const char *text) {
  size_t count = 0;
  for (; *text; text++) count += *text == '\n';
  return count;
}

// A compiler's messages give the user's own lines only if none is added or lost.
static void translate(const char *source, wf_kernel_language language, wf_device_kind device) {
  wf_text text = {0};
  if (!wf_translate_kernel("k", source, language, device, &text, &(wf_features){0})) {
    REQUIRE(!text.failed && count_lines(text.data) == count_lines(source));
  }
  wf_text_free(&text);
}

FUZZ_TARGET(metal, add_seeds, 1000)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  char *source = input_text(data, size);
  translate(source, WF_LANGUAGE_METAL, WF_CPU);
  translate(source, WF_LANGUAGE_METAL, WF_CUDA);
  translate(source, WF_LANGUAGE_CUDA, WF_CUDA);
  wf_tokens tokens = wf_tokenize_source(source);
  const char *name = wf_token_text(&tokens, wf_next_kernel_function(&tokens, -1));
  wf_kernel *kernel = wf_kernel_from_library(name, source);
  is_accepted(kernel);
  wf_kernel_free(kernel);
  wf_free_source_tokens(&tokens);
  free(source);
  return 0;
}
