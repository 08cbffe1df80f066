// What Weft itself reads of an audio file, before libsndfile decodes it.
#include "media/audio_container.h"

#include <fcntl.h>
#include <unistd.h>

#include "fuzz/fuzz.h"

#define ADD_SEED(literal) add_seed(literal, sizeof(literal) - 1)

// Each argument is one byte. The checksum is left to mend_ogg_checksums.
#define OGG_PAGE(flags, position, stream, number) \
  "OggS\0" flags position "\0\0\0\0\0\0\0" stream "\0\0\0" number "\0\0\0sum.\1\10OpusHead"

static void add_seeds(void) {
  ADD_SEED("RIFF\x1a\0\0\0WAVELIST\1\0\0\0x\0data\4\0\0\0left");
  ADD_SEED(
      "FORM\0\0\0\x10"
      "AIFFSSND\0\0\0\4left");
  ADD_SEED("RF64\xff\xff\xff\xffWAVEds64\x08\0\0\0\x1c\0\0\0\0\0\0\0");
  ADD_SEED(OGG_PAGE("\2", "\0", "a", "\0") OGG_PAGE("\0", "\1", "a", "\1")
               OGG_PAGE("\4", "\2", "a", "\2") "TAG and a title");
  ADD_SEED(OGG_PAGE("\2", "\0", "a", "\0") OGG_PAGE("\2", "\0", "b", "\0")
               OGG_PAGE("\0", "\1", "a", "\1") OGG_PAGE("\0", "\2", "a", "\2"));
  ADD_SEED(
      "ID3\4\0\0\0\0\0\2..\xff\xfb\x90\0Xing\0\0\0\3\0\0\0\1\0\0\0\x38"
      "and the rest of the first frame, in MP3.");
}

FUZZ_TARGET(audio_container, add_seeds, 2000)

// Gives each whole page the checksum of its bytes, so that a mutant gets past that check.
static bool mend_ogg_checksums(uint8_t *bytes, size_t size) {
  enum { CHECKSUM = 22, ENTRIES = 26, HEAD = 27 };
  uint8_t *next = bytes, *end = bytes + size, *page;
  while ((page = memmem(next, (size_t)(end - next), "OggS", 4)) && end - page >= HEAD) {
    ptrdiff_t body = HEAD + page[ENTRIES], length = body;
    for (ptrdiff_t i = HEAD; i < body && i < end - page; i++) length += page[i];
    if (length > end - page) break;
    memset(page + CHECKSUM, 0, 4);
    uint32_t sum = 0;
    for (ptrdiff_t i = 0; i < length; i++) {
      sum ^= (uint32_t)page[i] << 24;
      for (int bit = 0; bit < 8; bit++) sum = sum << 1 ^ (sum >> 31 ? 0x04C11DB7 : 0);
    }
    for (int i = 0; i < 4; i++) page[CHECKSUM + i] = (uint8_t)(sum >> 8 * i);
    next = page + length;
  }
  return next != bytes;
}

static wf_container_state inspect(const uint8_t *data, size_t size) {
  wf_audio_file file = {open(input_path(data, size), O_RDONLY | O_CLOEXEC), .size = (int64_t)size};
  REQUIRE(file.descriptor >= 0);
  wf_container_skip_tags(&file);
  wf_container_state state = wf_container_inspect(&file);
  REQUIRE(!file.patch.count || wf_container_inspect(&file) == state);  // it spoils no page
  wf_mpeg_states_length(&file);
  REQUIRE(wf_container_explain(&file) == WF_IO_ERROR && !file.error);
  close(file.descriptor);
  return state;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  wf_container_state state = inspect(data, size);
  uint8_t *mended = malloc(size ? size : 1);
  REQUIRE(mended);
  memcpy(mended, data, size);
  if (mend_ogg_checksums(mended, size)) state = inspect(mended, size);
  free(mended);
  accepted_count += state == WF_CONTAINER_WHOLE;
  return 0;
}
