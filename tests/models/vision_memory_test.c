// Reading images and showing them to models, with each allocation failing in turn.
#include "faults/trials.h"
#include "models/tiny_vision.h"

static wf_array image;
static wf_vision *vision;
static wf_lm *lm;

static wf_status read_and_resize(void) {
  WF_SCOPE;
  wf_array photo = wf_image_load(WEFT_TEST_DATA "/turned.jpg", .channels = 4);
  if (wf_check(wf_image_resize(photo, 5, 7))) return wf_last_status();
  return wf_check(wf_image_convert(wf_image_load(WEFT_TEST_DATA "/palette.png"), 1));
}

// The tests of the engine cover the eval.
static wf_status load_and_build(void) {
  WF_SCOPE;
  wf_image_model *model = wf_image_model_load("model", .random_weights = true);
  wf_status status =
      wf_check(wf_image_model_logits(model, wf_zeros(WF_SHAPE(1, 16, 16, 3), WF_FLOAT32)));
  wf_image_model_free(model);
  return status;
}

static wf_status ask(void) {
  WF_SCOPE;
  wf_prompt prompt = {0};
  wf_status status = wf_vision_prompt(vision, "ab", &image, 1, &prompt);
  wf_generation *generation = status ? NULL : wf_generate_prompts(lm, &prompt, 1);
  status = wf_generation_status(generation);
  wf_generation_free(generation);
  wf_prompt_free(&prompt);
  return status;
}

TEST(reading_images_survives_any_failed_allocation) {
  if (wf_find_library("libjpeg") || wf_find_library("libpng")) skip();
  assert_true(fail_each_allocation_of(read_and_resize) > 10);
}

TEST(loading_a_classifier_survives_any_failed_allocation) {
  put_image_model(RESNET ", \"hidden_sizes\": [8], \"depths\": [1], \"layer_type\": \"basic\"");
  assert_true(fail_each_allocation_of(load_and_build) > 10);
}

TEST(making_a_prompt_survives_any_failed_allocation) {
  vision = tiny_vision(IDEFICS3);
  lm = tiny_lm(IDEFICS3);
  image = tiny_image(8, 16, 1);
  assert_true(fail_each_allocation_of(ask) > 10);
  wf_lm_free(lm);
  wf_vision_free(vision);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(reading_images_survives_any_failed_allocation),
      cmocka_unit_test(loading_a_classifier_survives_any_failed_allocation),
      cmocka_unit_test(making_a_prompt_survives_any_failed_allocation)};
  return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
