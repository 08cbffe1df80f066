// Each architecture of images on GPUs.
#include "each_gpu.h"
#include "tiny_vision.h"

static wf_array features_and_logits(const char *settings) {
  wf_image_model *model = tiny_image_model(settings);
  wf_array pixels = wf_random_uniform(-1, 1, WF_SHAPE(2, 16, 16, 3), .key = wf_random_key(1));
  wf_array both = evaluated(wf_concatenate(
      WF_ARRAYS(wf_image_model_features(model, pixels), wf_image_model_logits(model, pixels)), 1));
  wf_class best[2];
  assert_ok(wf_classify(model, tiny_image(20, 30, 1), best, 2));
  wf_image_model_free(model);
  return wf_concatenate(WF_ARRAYS(wf_flatten(both), FLOATS(best[0].probability, best[1].id)), 0);
}

// The image is split into two tiles.
static wf_array embeddings_and_choice(const char *settings) {
  wf_vision *vision = tiny_vision(settings);
  wf_lm *lm = tiny_lm(settings);
  wf_prompt prompt = {0};
  assert_ok(wf_vision_prompt(vision, "ab", WF_ARRAYS(tiny_image(24, 48, 1)), &prompt));
  assert_int_equal(prompt.embedded_count, 3);
  wf_array choice = FIRST_CHOICE(lm, &prompt, NULL, .cache = NULL);
  wf_array all = evaluated(wf_concatenate(WF_ARRAYS(wf_flatten(prompt.embedded[1].values),
                                                    wf_flatten(prompt.embedded[2].values), choice),
                                          0));
  wf_prompt_free(&prompt);
  wf_lm_free(lm);
  wf_vision_free(vision);
  return all;
}

static wf_array vit(void) { return features_and_logits(VIT); }
static wf_array resnet(void) { return features_and_logits(RESNET); }
static wf_array siglip(void) { return features_and_logits(SIGLIP); }
static wf_array idefics3(void) { return embeddings_and_choice(IDEFICS3); }
static wf_array lfm2_vl(void) { return embeddings_and_choice(LFM2_VL); }

// An argument is a pattern for the names of the tests to run.
int main(int count, char **arguments) {
  if (count > 1) cmocka_set_test_filter(arguments[1]);
  const struct CMUnitTest tests[] = {ON_EACH_GPU(vit), ON_EACH_GPU(resnet), ON_EACH_GPU(siglip),
                                     ON_EACH_GPU(idefics3), ON_EACH_GPU(lfm2_vl)};
  return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
