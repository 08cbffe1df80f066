// Classifying, and images in prompts. tests/transformers/test_vision.py checks the values.
#include "models/tiny_vision.h"

TEST(classes_come_in_order_with_their_labels) {
  static const char *const settings[] = {VIT, RESNET, SIGLIP}, *const labels[] = {"cat", "dog",
                                                                                  "owl"};
  for (size_t i = 0; i < 3; i++) {
    wf_image_model *model = tiny_image_model(settings[i]);
    wf_class best[4];
    assert_ok(wf_classify(model, tiny_image(20, 30, 1), best, 4));
    assert_true(best[3].id == -1 && !best[3].label);
    assert_true(best[0].probability > best[1].probability);
    assert_true(best[1].probability > best[2].probability);
    assert_float_equal(best[0].probability + best[1].probability + best[2].probability, 1, 1e-6);
    for (int j = 0; j < 3; j++) assert_string_equal(best[j].label, labels[best[j].id]);
    assert_fails(wf_classify(model, tiny_image(2, 2, 1), best, 0), WF_VALUE_ERROR, "room");
    expect_type(wf_image_model_pixels(model, tiny_image(20, 30, 1)), WF_FLOAT32, "(1,16,16,3)");
    assert_fails(wf_classify(model, wf_image_load("absent"), best, 1), WF_IO_ERROR, "absent");
    wf_image_model_free(model);
  }
}

TEST(a_model_refuses_what_it_cannot_take) {
  wf_image_model *model = tiny_image_model(VIT);
  expect_failure(wf_image_model_logits(model, wf_zeros(WF_SHAPE(1, 3, 16, 16), WF_FLOAT32)),
                 WF_VALUE_ERROR, "(batch, height, width, 3)");
  expect_failure(wf_image_model_logits(model, wf_zeros(WF_SHAPE(1, 20, 16, 3), WF_FLOAT32)),
                 WF_VALUE_ERROR, "16 x 16 pixels");
  wf_image_model_free(model);
  assert_null(wf_vision_load("model"));
  assert_fails(wf_last_status(), WF_UNSUPPORTED_ERROR, "no images to the architecture 'vit'");
  put_image_model(RESNET ", \"depths\": [1]");
  assert_null(wf_image_model_load("model", .random_weights = true));
  assert_fails(wf_last_status(), WF_VALUE_ERROR, "'depths' must be as long as hidden_sizes");
  put_config(LLAMA);
  assert_null(wf_image_model_load("model"));
  assert_fails(wf_last_status(), WF_UNSUPPORTED_ERROR, "'llama' is not supported for images");
}

static wf_array rows_of(const wf_lm *lm, wf_array ids) {
  return wf_linear_look_up(&lm->embedding, ids, WF_FLOAT32);
}

TEST(a_tokens_own_embedding_reads_as_that_token) {
  wf_lm *lm = tiny_lm(LLAMA);
  wf_array ids = tiny_text(0, 6), hidden = wf_where(wf_greater(ids, 2), -7, ids);
  assert_alike(wf_lm_forward(lm, hidden, .embeddings = rows_of(lm, ids)), wf_lm_forward(lm, ids));
  expect_failure(wf_lm_forward(lm, ids, .embeddings = FLOATS(1)), WF_VALUE_ERROR,
                 "floats (1,6,32)");

  wf_prompt plain = {.tokens = {(int32_t[]){1, 20, 21, 22, 2, 23, 3}, 7}};
  wf_embedded parts[] = {{1, rows_of(lm, INTS(20, 21, 22)), 0}, {5, rows_of(lm, INTS(23)), 0}};
  wf_prompt mixed = {{(int32_t[]){1, 0, 0, 0, 2, 0, 3}, 7}, parts, 2};
  wf_array wanted = FIRST_CHOICE(lm, &plain, NULL, .cache = NULL);
  assert_alike(FIRST_CHOICE(lm, &mixed, NULL, .prefill_chunk = 2), wanted);
  assert_alike(FIRST_CHOICE(lm, &mixed, NULL, .draft = lm), wanted);
  assert_alike(
      first_choice(wf_generate_prompts(lm, ((wf_prompt[]){mixed, plain}), 2, .top_logprobs = 4),
                   NULL),
      wanted);

  parts[1].start = 6;
  assert_null(wf_generate_prompts(lm, &mixed, 1));
  assert_fails(wf_last_status(), WF_VALUE_ERROR, "before the last of the prompt's 7 tokens");
  parts[1].start = 3;
  assert_null(wf_generate_prompts(lm, &mixed, 1));
  parts[1] = (wf_embedded){5, wf_zeros(WF_SHAPE(1, 31), WF_FLOAT32), 0};
  assert_null(wf_generate_prompts(lm, &mixed, 1));
  assert_fails(wf_last_status(), WF_VALUE_ERROR, "floats (positions,32)");
  wf_lm_free(lm);
}

TEST(a_cache_tells_two_images_apart) {
  wf_vision *vision = tiny_vision(IDEFICS3);
  wf_lm *lm = tiny_lm(IDEFICS3);
  wf_prompt first = {0}, second = {0};
  assert_ok(wf_vision_prompt(vision, "ab", WF_ARRAYS(tiny_image(9, 20, 1)), &first));
  assert_ok(wf_vision_prompt(vision, "ab", WF_ARRAYS(tiny_image(9, 20, 2)), &second));
  assert_memory_equal(first.tokens.ids, second.tokens.ids, first.tokens.count * sizeof(int32_t));

  wf_lm_cache *cache = wf_lm_cache_new(lm);
  wf_array wanted = FIRST_CHOICE(lm, &first, NULL, .cache = cache);
  assert_ok(wf_lm_cache_save(cache, "cache.safetensors"));
  wf_lm_cache_free(cache);
  cache = wf_lm_cache_load(lm, "cache.safetensors");

  // The same image, encoded anew, is not even shown to the tower.
  int64_t cached;
  assert_ok(wf_vision_prompt(vision, "ab", WF_ARRAYS(tiny_image(9, 20, 1)), &first));
  assert_alike(FIRST_CHOICE(lm, &first, &cached, .cache = cache), wanted);
  assert_int_equal(cached, first.tokens.count - 1);
  assert_false(wf_is_ready(first.embedded->values));

  wf_array other = FIRST_CHOICE(lm, &second, &cached, .cache = cache);
  assert_int_equal(cached, second.embedded->start);
  assert_alike(other, FIRST_CHOICE(lm, &second, NULL, .cache = NULL));
  assert_true(relative_error(other, wanted) > 1e-3);
  wf_prompt_free(&first);
  wf_prompt_free(&second);
  wf_lm_cache_free(cache);
  wf_lm_free(lm);
  wf_vision_free(vision);
}

static bool stop_at_once(int64_t done, int64_t total, void *context) {
  (void)done, (void)total, (void)context;
  return false;
}

TEST(progress_can_stop_between_tiles) {
  wf_vision *vision = tiny_vision(LFM2_VL);
  wf_lm *lm = tiny_lm(LFM2_VL);
  wf_prompt prompt = {0};
  assert_ok(wf_vision_prompt(vision, "ab", WF_ARRAYS(tiny_image(24, 48, 1)), &prompt));
  wf_vision_free(vision);
  wf_generation *generation = wf_generate_prompts(lm, &prompt, 1, .progress = stop_at_once);
  assert_null(wf_generation_next(generation));
  assert_ok(wf_generation_status(generation));
  assert_true(wf_is_ready(prompt.embedded[0].values));
  assert_false(wf_is_ready(prompt.embedded[1].values));
  wf_generation_free(generation);
  wf_prompt_free(&prompt);
  wf_lm_free(lm);
}

TEST(images_go_where_the_placeholders_are) {
  wf_vision *vision = tiny_vision(LFM2_VL);
  wf_prompt image = {0}, prompt = {0};
  assert_ok(wf_vision_encode(vision, tiny_image(16, 24, 1), &image));
  expect_type(image.embedded->values, WF_FLOAT32, "(6,32)");
  size_t start = image.embedded->start, length = image.tokens.count;
  wf_tokens text = {(int32_t[]){1, PLACEHOLDER, 2, PLACEHOLDER, 3}, 5};
  assert_ok(wf_vision_insert(vision, &text, (wf_prompt[]){image, image}, 2, &prompt));
  assert_int_equal(prompt.tokens.count, 3 + 2 * length);
  assert_int_equal(prompt.embedded[1].start, 2 + length + start);
  assert_fails(wf_vision_insert(vision, &text, &image, 1, &prompt), WF_VALUE_ERROR,
               "has 2 of '<a>', for 1 image");
  assert_int_equal(prompt.embedded_count, 2);

  text.count = 1;
  assert_ok(wf_vision_insert(vision, &text, &image, 1, &prompt));
  assert_int_equal(prompt.embedded->start, start);
  assert_int_equal(prompt.tokens.ids[length], 1);

  // What a user types is no placeholder.
  assert_ok(wf_vision_prompt(vision, "<a>", WF_ARRAYS(tiny_image(16, 24, 1)), &prompt));
  assert_int_equal(prompt.embedded_count, 1);
  wf_prompt_free(&prompt);
  wf_prompt_free(&image);
  wf_vision_free(vision);
}

TEST(a_template_that_reads_only_blocks_loses_no_text) {
  put_model_that_sees(IDEFICS3);
  wf_tokenizer *tokenizer = wf_tokenizer_load("model");
  wf_chat_message messages[] = {{"user", "one"}, {"assistant", "two"}};
  char *plain = wf_chat_render(tokenizer, messages, 2);
  char *seeing = wf_chat_render(tokenizer, messages, 2, .image_counts = (size_t[]){2, 0});
  assert_string_equal(plain, "aaoneaatwo>");
  assert_string_equal(seeing, "aa<a><a>oneaatwo>");
  free(plain);
  free(seeing);
  wf_tokenizer_free(tokenizer);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(classes_come_in_order_with_their_labels),
      cmocka_unit_test(a_model_refuses_what_it_cannot_take),
      cmocka_unit_test(a_tokens_own_embedding_reads_as_that_token),
      cmocka_unit_test(a_cache_tells_two_images_apart),
      cmocka_unit_test(progress_can_stop_between_tiles),
      cmocka_unit_test(images_go_where_the_placeholders_are),
      cmocka_unit_test(a_template_that_reads_only_blocks_loses_no_text)};
  return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
