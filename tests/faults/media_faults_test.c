// Reading images, and reading and writing audio, with each file call or allocation failing in turn.
#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <weft/models/audio.h>
#include <weft/models/image.h>

#include "base/audio_libraries.h"
#include "base/file.h"
#include "faults/file_trials.h"
#include "unit/scratch.h"

enum { RATE = 8000, LENGTH = 9000 };  // which is more than two of the reader's blocks

// libsndfile does not free its decoder when it fails to read a Vorbis header, and gives no handle.
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void) { return "leak:vorbis_info_init"; }
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static const char *path;
static wf_array wanted;  // what a run with no fault reads; other tests check its values

static wf_status compare(wf_array got) {
  bool is_same;
  if (wf_check(got)) return wf_last_status();
  if (wf_size(got) != wf_size(wanted)) return right_if(false);
  return wf_item_bool(wf_all(wf_equal(got, wanted)), &is_same) ?: right_if(is_same);
}

static wf_status load_image(void) { return compare(wf_image_load(path, .channels = 3)); }

TEST(an_image_loads_whole_or_gives_an_error) {
  const char *paths[] = {WEFT_TEST_DATA "/turned.jpg", WEFT_TEST_DATA "/palette.png"};
  for (int i = 0; i < 2; i++) {
    assert_ok(wf_check(wanted = wf_image_load(path = paths[i], .channels = 3)));
    assert_true(fail_each_file_call_of(load_image, all_or_nothing) > 5);
  }
}

static wf_status load_processor(void) {
  wf_image_processor *processor = wf_image_processor_load("model");
  wf_pixels pixels = {.size = sizeof pixels};
  wf_array image = wf_zeros(WF_SHAPE(9, 9, 3), WF_UINT8);
  wf_status status = processor ? wf_image_process(processor, image, &pixels) : wf_last_status();
  wf_image_processor_free(processor);
  return status ?: right_if(wf_size(pixels.whole) == 3 * 4 * 5);
}

TEST(an_image_processor_loads_whole_or_gives_an_error) {
  assert_int_equal(mkdir("model", 0777), 0);
  put_text("model/preprocessor_config.json",
           "{\"image_processor_type\": \"ViTImageProcessor\", "
           "\"size\": {\"height\": 4, \"width\": 5}}");
  assert_true(fail_each_file_call_of(load_processor, all_or_nothing) > 5);
}

static float tone[LENGTH];

// False if this libsndfile cannot write the format.
static bool put_sound(int format) {
  enum { SFM_WRITE = 0x20 };
  wf_sndfile library;
  if (wf_sndfile_load(&library)) return false;
  int64_t (*write_frames)(void *, const float *, int64_t);
  *(void **)&write_frames = dlsym(dlopen("libsndfile.so.1", RTLD_NOW), "sf_writef_float");
  wf_sndfile_info info = {.sample_rate = RATE, .channels = 1, .format = format};
  void *file = library.open(open("sound", O_RDWR | O_CREAT | O_TRUNC, 0666), SFM_WRITE, &info, 1);
  if (!file) return false;
  assert_int_equal(write_frames(file, tone, LENGTH), LENGTH);
  assert_int_equal(library.close(file), 0);
  return true;
}

// A read that fails must not pass for the end of a file that may be cut.
static wf_status load_sound(void) { return compare(wf_audio_load("sound", .allow_cut = true)); }

static wf_status read_sound_twice(void) {
  wf_audio_reader *reader = wf_audio_open("sound");
  wf_status status = wf_check(wf_audio_read(reader, 5000)) ?: wf_audio_rewind(reader);
  if (!status) status = compare(wf_audio_read(reader, 2 * LENGTH));
  wf_audio_close(reader);
  return status;
}

static void try_sound(wf_status (*work)(void)) {
  assert_ok(wf_check(wanted = wf_audio_load("sound")));
  assert_true(wf_size(wanted) >= LENGTH);
  assert_true(fail_each_file_call_of(work, all_or_nothing) > 20);
}

enum { WAV = 0x10002, FLAC = 0x170002, VORBIS = 0x200060, MP3 = 0x230082 };

TEST(a_sound_loads_whole_or_gives_an_error) {
  const int formats[] = {WAV, FLAC, VORBIS, MP3};
  for (int i = 0; i < 4; i++) {
    if (!put_sound(formats[i])) skip();
    try_sound(load_sound);
  }
}

// Nothing in such a file tells that its end has not been reached.
TEST(an_mp3_that_states_no_length_loads_whole_or_gives_an_error) {
  if (!put_sound(MP3)) skip();
  wf_source *source = wf_source_open("sound");
  uint8_t *table = memmem(source->bytes.data, source->bytes.size, "Xing", 4);
  assert_non_null(table);
  memset(table, 0, 4);
  put_bytes("sound", "w", source->bytes.data, source->bytes.size);
  wf_source_release(source);
  try_sound(load_sound);
}

TEST(a_reader_rewinds_or_gives_an_error) {
  if (!put_sound(WAV)) skip();
  try_sound(read_sound_twice);
  assert_true(fail_each_allocation_on_files(read_sound_twice, all_or_nothing) > 5);
}

static wf_status save_sound(void) {
  return wf_audio_save("sound.wav", wf_from_data(tone, LENGTH, WF_FLOAT32, WF_SHAPE(LENGTH)), RATE);
}

TEST(a_sound_is_saved_whole_or_not_at_all) {
  put_text("sound.wav", "an older one");
  assert_true(fail_each_file_call_of(save_sound, all_or_nothing) > 40);
}

int main(void) {
  setenv("HF_HUB_CACHE", ".", 1);
  setenv("HF_HUB_OFFLINE", "1", 1);
  for (int i = 0; i < LENGTH; i++) tone[i] = sinf((float)i / 3) / 2;
  const struct CMUnitTest tests[] = {
      WITH_FILES(an_image_loads_whole_or_gives_an_error),
      WITH_FILES(an_image_processor_loads_whole_or_gives_an_error),
      WITH_FILES(a_sound_loads_whole_or_gives_an_error),
      WITH_FILES(an_mp3_that_states_no_length_loads_whole_or_gives_an_error),
      WITH_FILES(a_reader_rewinds_or_gives_an_error),
      WITH_FILES(a_sound_is_saved_whole_or_not_at_all),
  };
  return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
