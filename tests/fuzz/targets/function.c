// Saved functions. One that loads is called, and evaluated if that is little work.
#include "base/checksum.h"
#include "fuzz/fuzz.h"
#include "transform/compiled.h"
#include "unit/saved_functions.h"

static void add_seeds(void) { add_file_seeds("data/functions/*.weft"); }

// A mutant would not get past a wrong checksum.
static wf_compiled *load_with_right_checksum(const uint8_t *data, size_t size) {
  if (size < sizeof(uint32_t)) return wf_compiled_load(input_path(data, size));
  uint32_t checksum = wf_checksum(0, data, size - sizeof checksum);
  wf_text file = {0};
  wf_text_append(&file, data, size - sizeof checksum);
  wf_text_append(&file, &checksum, sizeof checksum);
  wf_compiled *compiled = wf_compiled_load(input_path(file.data, file.length));
  wf_text_free(&file);
  return compiled;
}

static void call(wf_compiled *compiled, wf_ints shape) {
  WF_SCOPE;
  wf_array steps = wf_arange(0, (double)(shape.items[0] * shape.items[1]), 1, WF_FLOAT32);
  wf_array x = wf_reshape(wf_sin(steps), shape), y;
  if (!wf_compiled_call(compiled, &x, 1, &y, 1) && is_little_work(y)) WF_EVAL(y);
}

FUZZ_TARGET(function, add_seeds, 1500)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  wf_compiled *compiled = load_with_right_checksum(data, size);
  if (!is_accepted(compiled)) return 0;
  call(compiled, SAVED_INPUT_SHAPE);
  call(compiled, WF_SHAPE(7, 3));
  wf_compiled_free(compiled);
  return 0;
}
