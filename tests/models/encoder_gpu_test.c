// The shared encoder on GPUs, in both orders of its norms.
#include "common/encoder.h"
#include "each_gpu.h"

static wf_array encoded(bool norm_first, const wf_attention_options *visible) {
  static const wf_encoder_names names = {{"q", "k", "v", "o"}, "first", "up", "down", "second"};
  wf_encoder_settings settings = {
      2, 32, 2, 64, wf_activation_named("gelu"), 1e-5, norm_first, .biases = WF_NO_KEY_BIAS};
  wf_loader loader = {.dtype = WF_FLOAT32};
  wf_encoder encoder = {0};
  wf_encoder_load(&encoder, &loader, "blocks", &names, settings);
  assert_ok(wf_loader_finish(&loader) || wf_loader_make_ready(&loader));
  wf_array x = wf_random_uniform(-1, 1, WF_SHAPE(2, 11, 32), .key = wf_random_key(1));
  wf_array y = evaluated(wf_encoder_apply(&encoder, x, visible));
  wf_encoder_free(&encoder);
  wf_loader_free(&loader);
  return y;
}

static wf_array norms_first(void) { return encoded(true, NULL); }

static wf_array norms_last_with_padding(void) {
  return encoded(false,
                 &(wf_attention_options){sizeof(wf_attention_options), .key_lengths = INTS(11, 4)});
}

// An argument is a pattern for the names of the tests to run.
int main(int count, char **arguments) {
  if (count > 1) cmocka_set_test_filter(arguments[1]);
  const struct CMUnitTest tests[] = {ON_EACH_GPU(norms_first),
                                     ON_EACH_GPU(norms_last_with_padding)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
