// Reading and preparing images. tests/python/test_images.py has the comparison with Pillow.
#include "base/file.h"
#include "models/tiny_vision.h"

#define JPEG WEFT_TEST_DATA "/turned.jpg"
#define PNG WEFT_TEST_DATA "/palette.png"

static void need_libraries(void) {
  if (wf_find_library("libjpeg") || wf_find_library("libpng")) skip();
}

static wf_array pixel_at(wf_array image, int64_t row, int64_t column) {
  return wf_narrow(wf_narrow(image, 0, row, 1), 1, column, 1);
}

TEST(a_palette_with_transparency_gives_rgba) {
  need_libraries();
  wf_array image = wf_image_load(PNG);
  expect_type(image, WF_UINT8, "(2,3,4)");
  assert_values(wf_narrow(image, 0, 0, 1), 10, 20, 30, 255, 40, 50, 60, 128, 70, 80, 90, 0);
  assert_values(pixel_at(wf_image_load(PNG, .channels = 3), 1, 0), 70, 80, 90);
  assert_values(pixel_at(wf_image_load(PNG, .channels = 1), 0, 0), 18);
  assert_values(wf_narrow(wf_image_convert(image, 3, .over_white = true), 0, 0, 1), 10, 20, 30, 147,
                152, 157, 255, 255, 255);
}

TEST(a_photo_is_turned_upright) {
  need_libraries();
  wf_array image = wf_image_load(JPEG);
  expect_type(image, WF_UINT8, "(32,16,3)");
  expect_values(pixel_at(image, 2, 8), 3, NUMBERS(200, 0, 0));
  expect_values(pixel_at(image, 29, 8), 3, NUMBERS(0, 0, 200));
  expect_type(wf_image_load(JPEG, .ignore_orientation = true), WF_UINT8, "(16,32,3)");
}

TEST(a_file_is_known_by_its_bytes_and_not_its_name) {
  need_libraries();
  assert_int_equal(symlink(PNG, "named.jpg"), 0);
  expect_type(wf_image_load("named.jpg"), WF_UINT8, "(2,3,4)");
  put_text("a.jpg", "");
  expect_failure(wf_image_load("a.jpg"), WF_IO_ERROR, "a.jpg: it is empty");
  put_text("a.jpg", "<!DOCTYPE html>");
  expect_failure(wf_image_load("a.jpg"), WF_IO_ERROR, "an HTML page");
  put_text("a.jpg", "some notes");
  expect_failure(wf_image_load("a.jpg"), WF_IO_ERROR, "not a JPEG or PNG file");
  put_text("a.jpg", "RIFF....WEBPVP8 ");
  expect_failure(wf_image_load("a.jpg"), WF_UNSUPPORTED_ERROR, "WebP");
  expect_failure(wf_image_load("absent.png"), WF_IO_ERROR, "absent.png: No such file");
  expect_failure(wf_image_load(JPEG, .max_pixels = 511), WF_VALUE_ERROR,
                 "32 x 16 is past the limit");
  expect_failure(wf_image_load(PNG, .max_pixels = 5), WF_VALUE_ERROR, "limit of 5 pixels");
  expect_failure(wf_image_load(PNG, .channels = 2), WF_VALUE_ERROR, "1, 3 or 4 channels");
}

static void damage(const char *path) {
  wf_source *source = wf_source_open(path);
  wf_bytes file = source->bytes;
  expect_failure(wf_image_decode(file.data, file.size - 24), WF_IO_ERROR, "cut short");
  uint8_t *copy = malloc(file.size);
  size_t refused = 0;
  for (size_t i = 0; i < file.size; i++) {
    WF_SCOPE;
    memcpy(copy, file.data, file.size);
    copy[i] ^= 0xff;
    refused += wf_failed(wf_image_decode(copy, file.size, .max_pixels = 1 << 16));
  }
  assert_true(refused > file.size / 4);
  free(copy);
  wf_source_release(source);
}

TEST(damage_to_any_byte_is_survived) {
  need_libraries();
  damage(JPEG);
  damage(PNG);
}

TEST(resizing_weighs_the_neighbours) {
  wf_array row = ARRAY(WF_UINT8, WF_SHAPE(1, 2, 1), 0, 200);
  assert_values(wf_image_resize(row, 1, 4, .filter = WF_FILTER_BILINEAR), 0, 50, 150, 200);
  assert_values(wf_image_resize(row, 2, 4, .filter = WF_FILTER_NEAREST), 0, 0, 200, 200, 0, 0, 200,
                200);
  assert_values(wf_image_resize(wf_swapaxes(row, 0, 1), 1, 1, .filter = WF_FILTER_BOX), 100);
  // The hidden colour of the second pixel does not show.
  wf_array faded = ARRAY(WF_UINT8, WF_SHAPE(1, 2, 4), 255, 0, 0, 255, 0, 255, 0, 0);
  assert_values(wf_image_resize(faded, 1, 1), 255, 0, 0, 128);

  expect_failure(wf_image_resize(row, 0, 4), WF_VALUE_ERROR, "not 4 x 0");
  expect_failure(wf_image_resize(row, INT64_MAX, 2), WF_VALUE_ERROR, "178956970 pixels");
  expect_failure(wf_image_resize(row, 1, 1, .filter = 9), WF_VALUE_ERROR, "no filter 9");
  expect_failure(wf_image_resize(FLOATS(1), 1, 1), WF_TYPE_ERROR, "not float32 (1)");
}

TEST(crops_and_patches_move_whole_pixels) {
  wf_array x = wf_reshape(wf_arange(1, 9, 1, WF_INT32), WF_SHAPE(2, 4, 1));
  assert_values(wf_image_center_crop(x, 3, 1), 0, 2, 6);
  expect_type(wf_image_patches(x, 2), WF_INT32, "(1,2,4)");
  assert_values(wf_image_patches(x, 2), 1, 2, 5, 6, 3, 4, 7, 8);
  expect_failure(wf_image_patches(x, 4), WF_VALUE_ERROR, "does not divide 4 x 2");
  expect_failure(wf_image_center_crop(FLOATS(1), 1, 1), WF_VALUE_ERROR, "(..., height, width");
}

static wf_status process(const char *settings, wf_array image, wf_pixels *pixels) {
  mkdir("model", 0777);
  put_json("model/preprocessor_config.json", settings);
  wf_image_processor *processor = wf_image_processor_load("model");
  *pixels = (wf_pixels){.size = sizeof *pixels};
  wf_status status = wf_image_process(processor, image, pixels);
  wf_image_processor_free(processor);
  return status;
}

TEST(a_processor_follows_its_settings) {
  wf_pixels pixels;
  assert_ok(
      process("{`feature_extractor_type`: `ViTFeatureExtractor`, `size`: 1, `image_mean`: "
              "[0, 0.2, 0.4], `do_pad`: true, `pad_size`: {`height`: 1, `width`: 2}}",
              wf_full(WF_SHAPE(5, 7, 1), 51, WF_UINT8), &pixels));
  expect_values(pixels.whole, 1e-6, NUMBERS(0.4, 0, -0.4, 0, 0, 0));
  assert_null(pixels.tiles);
  assert_ok(
      process("{`image_processor_type`: `Idefics3ImageProcessor`, `size`: {`longest_edge`: 24},"
              " `max_image_size`: {`longest_edge`: 8}}",
              tiny_image(10, 20, 0), &pixels));
  expect_type(pixels.tiles, WF_FLOAT32, "(2,3,8,8,3)");
  expect_type(pixels.whole, WF_FLOAT32, "(8,8,3)");
}

TEST(wrong_settings_are_named) {
  static const char *const cases[][2] = {{"`size`: {`height`: 3}", "'width' is missing"},
                                         {"`size`: -1", "'size' must be"},
                                         {"`image_std`: [1, 0, 1]", "above 0"},
                                         {"`image_mean`: [1, 2]", "a list of three"},
                                         {"`resample`: 6", "from 0 to 5"},
                                         {"`size`: 16777216", "178956970 pixels"}};
  wf_pixels pixels;
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    char text[200];
    snprintf(text, sizeof text, "{`image_processor_type`: `ViTImageProcessorFast`, %s}",
             cases[i][0]);
    assert_fails(process(text, tiny_image(2, 2, 0), &pixels), WF_VALUE_ERROR, cases[i][1]);
  }
  assert_fails(
      process("{`image_processor_type`: `DetrImageProcessor`}", tiny_image(2, 2, 0), &pixels),
      WF_UNSUPPORTED_ERROR, "'DetrImageProcessor' is not supported");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_palette_with_transparency_gives_rgba),
      cmocka_unit_test(a_photo_is_turned_upright),
      cmocka_unit_test(a_file_is_known_by_its_bytes_and_not_its_name),
      cmocka_unit_test(damage_to_any_byte_is_survived),
      cmocka_unit_test(resizing_weighs_the_neighbours),
      cmocka_unit_test(crops_and_patches_move_whole_pixels),
      cmocka_unit_test(a_processor_follows_its_settings),
      cmocka_unit_test(wrong_settings_are_named)};
  return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
