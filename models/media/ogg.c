// Walks the pages of an Ogg file (RFC 3533). libsndfile passes over a damaged or missing one in
// silence, and stops where a second file starts.
#include "media/ogg.h"

#include <string.h>

#include "base/util.h"

// A page is a head, a table of sizes, and as many bytes as the table adds up to.
#define CAPTURE "OggS"  // with its final zero, which is the version
enum { FLAGS = 5, POSITION = 6, STREAM = 14, NUMBER = 18, CHECKSUM = 22, ENTRIES = 26, HEAD = 27 };
enum { STARTS_STREAM = 2, ENDS_STREAM = 4 };
enum { LONGEST_PAGE = HEAD + 255 + 255 * 255 };

typedef struct walk {
  wf_audio_file *file;
  int64_t offset, length;    // the page that was read last ends at the first, and has the second
  uint32_t remainders[256];  // for the checksum
  uint8_t page[LONGEST_PAGE];
} walk;

static uint64_t field(const walk *w, int place, int width) {
  uint64_t number = 0;
  while (width--) number = number << 8 | w->page[place + width];
  return number;
}

// This is not zlib's CRC: its bits run the other way, and nothing is inverted.
static void fill_remainders(walk *w) {
  for (uint32_t byte = 0; byte < 256; byte++) {
    uint32_t rest = byte << 24;
    for (int bit = 0; bit < 8; bit++) rest = rest << 1 ^ (rest >> 31 ? 0x04C11DB7 : 0);
    w->remainders[byte] = rest;
  }
}

// It leaves zeros in the page's own checksum.
static uint32_t checksum(walk *w) {
  uint32_t sum = 0;
  memset(w->page + CHECKSUM, 0, 4);
  for (int64_t i = 0; i < w->length; i++) sum = sum << 8 ^ w->remainders[sum >> 24 ^ w->page[i]];
  return sum;
}

// Reads the bytes of the page from `start` up to `end`.
static bool read_part(walk *w, int64_t start, int64_t end) {
  return wf_audio_file_read(w->file, w->offset + start, w->page + start, end - start) ==
         end - start;
}

// Moves to where the next page starts, if there is one.
static bool find_page(walk *w) {
  enum { STRETCH = 512 };
  for (; w->offset < w->file->size; w->offset += STRETCH - sizeof CAPTURE) {
    int64_t count = wf_min64(w->file->size - w->offset, STRETCH);
    if (!read_part(w, 0, count)) return false;
    const uint8_t *found = memmem(w->page, (size_t)count, CAPTURE, sizeof CAPTURE);
    if (!found) continue;
    w->offset += found - w->page;
    return true;
  }
  return false;
}

// Reads the page, and moves past it.
static wf_container_state read_page(walk *w) {
  if (!read_part(w, 0, HEAD)) return WF_CONTAINER_CUT;
  int64_t body = HEAD + w->page[ENTRIES], end = body;
  if (!read_part(w, HEAD, body)) return WF_CONTAINER_CUT;
  for (int64_t i = HEAD; i < body; i++) end += w->page[i];
  if (!read_part(w, body, end)) return WF_CONTAINER_CUT;
  w->offset += end;
  w->length = end;
  uint64_t stated = field(w, CHECKSUM, 4);
  return checksum(w) == stated ? WF_CONTAINER_WHOLE : WF_CONTAINER_DAMAGED;
}

// Only a page that ends an Opus stream may leave out its last samples, and libsndfile fails on any
// other that does. But ffmpeg marks no end in the files that it cuts a sound into.
static void mark_end(walk *w) {
  w->page[FLAGS] |= ENDS_STREAM;
  uint32_t sum = checksum(w);
  for (int i = 0; i < 4; i++) w->page[CHECKSUM + i] = (uint8_t)(sum >> 8 * i);
  w->file->patch.offset = w->offset - w->length;
  w->file->patch.count = HEAD;
  memcpy(w->file->patch.bytes, w->page, HEAD);
}

// Two departures from the standard are let through, since recordings of live streams have them: the
// last page need not say that it is, and the numbers may jump between the headers and the sound.
// Only the first stream's numbers matter, as it is the one that is decoded.
wf_container_state wf_ogg_inspect(wf_audio_file *file) {
  walk w = {.file = file};
  fill_remainders(&w);
  uint64_t stream = 0;
  uint32_t next_number = 0;
  bool all_have_started = false, has_ended = false, is_opus = false;
  int64_t sound_pages = 0;
  for (int64_t expected = 0; expected < file->size; expected = w.offset) {
    // A tag may follow the end.
    if (!find_page(&w)) return has_ended ? WF_CONTAINER_WHOLE : WF_CONTAINER_CUT;
    bool has_skipped = w.offset != expected;
    wf_container_state state = read_page(&w);
    if (state != WF_CONTAINER_WHOLE) return state;
    // Streams that play together, such as sound and pictures, all start on the first pages.
    bool starts = w.page[FLAGS] & STARTS_STREAM;
    if (starts && all_have_started) return WF_CONTAINER_JOINED;
    if (has_skipped) return WF_CONTAINER_DAMAGED;
    all_have_started = !starts;
    has_ended = w.page[FLAGS] & ENDS_STREAM;
    if (expected == 0) {
      stream = field(&w, STREAM, 4);
      is_opus = memcmp(w.page + HEAD + 1, "OpusHead", 8) == 0;
    }
    if (field(&w, STREAM, 4) != stream) continue;
    if (sound_pages && field(&w, NUMBER, 4) != next_number) return WF_CONTAINER_DAMAGED;
    next_number = (uint32_t)field(&w, NUMBER, 4) + 1;
    sound_pages += (int64_t)field(&w, POSITION, 8) > 0;
  }
  // A lone page with that mark would have to start at time zero.
  if (is_opus && !has_ended && sound_pages > 1) mark_end(&w);
  return WF_CONTAINER_WHOLE;
}
