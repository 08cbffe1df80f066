// What Weft itself reads of an audio file, before libsndfile decodes it.
#include "media/audio_container.h"

#include <fcntl.h>
#include <unistd.h>

#include "fuzz/fuzz.h"

#define ADD_SEED(literal) add_seed(literal, sizeof(literal) - 1)

static void add_seeds(void) {
  ADD_SEED("RIFF\x1a\0\0\0WAVELIST\1\0\0\0x\0data\4\0\0\0left");
  ADD_SEED(
      "FORM\0\0\0\x10"
      "AIFFSSND\0\0\0\4left");
  ADD_SEED("RF64\xff\xff\xff\xffWAVEds64\x08\0\0\0\x1c\0\0\0\0\0\0\0");
  ADD_SEED(
      "OggS\0\4position"
      "name"
      "page"
      "\xd4\x53\xa4\x48"
      "\1\4left");
  ADD_SEED(
      "ID3\4\0\0\0\0\0\2..\xff\xfb\x90\0Xing\0\0\0\3\0\0\0\1\0\0\0\x38"
      "and the rest of the first frame, in MP3.");
}

FUZZ_TARGET(audio_container, add_seeds, 2000)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  wf_audio_file file = {open(input_path(data, size), O_RDONLY | O_CLOEXEC), .size = (int64_t)size};
  REQUIRE(file.descriptor >= 0);
  wf_container_skip_tags(&file);
  accepted_count += wf_container_inspect(&file) == WF_CONTAINER_WHOLE;
  wf_mpeg_states_length(&file);
  REQUIRE(wf_container_explain(&file) == WF_IO_ERROR && !file.error);
  close(file.descriptor);
  return 0;
}
