// Looking into the containers of audio files.
#include "media/audio_container.h"

#include <string.h>

#include "base/file.h"
#include "base/util.h"
#include "media/ogg.h"

static bool read_at(wf_audio_file *file, int64_t offset, uint8_t *bytes, size_t count) {
  return wf_audio_file_read(file, offset, bytes, (int64_t)count) == (int64_t)count;
}

static bool spells(const uint8_t *bytes, const char *text) {
  return memcmp(bytes, text, strlen(text)) == 0;
}

static uint64_t number_at(const uint8_t *bytes, int width, bool is_big_endian) {
  uint64_t number = 0;
  for (int i = 0; i < width; i++) number = number << 8 | bytes[is_big_endian ? i : width - 1 - i];
  return number;
}

// A chunk is a name, a 32-bit size and that many bytes, padded to an even count. A program that
// writes to a pipe cannot know the size of the samples, and puts about 2^31 or 2^32 there. RF64
// puts all ones there, and has it in 64 bits in its first chunk.
static bool chunks_are_cut(wf_audio_file *file, const char *samples, bool is_big_endian) {
  enum { MOST_CHUNKS = 1000, NEAR = 1 << 24 };
  uint8_t head[8];
  uint8_t sizes[16] = {0};  // RF64's, of the file and of the samples
  int64_t offset = 12;
  for (int i = 0; i < MOST_CHUNKS; i++) {
    if (!read_at(file, offset, head, sizeof head)) return true;
    int64_t length = (int64_t)number_at(head + 4, 4, is_big_endian);
    if (spells(head, "ds64") && !read_at(file, offset + 8, sizes, sizeof sizes)) return true;
    if (spells(head, samples) && length == UINT32_MAX)
      return (int64_t)number_at(sizes + 8, 8, false) > file->size - offset - 8;
    bool is_unknown = length >= NEAR && (length + NEAR) % (1LL << 31) <= NEAR + 64;
    if (spells(head, samples)) return !is_unknown && offset + 8 + length > file->size;
    if (head[0] < ' ' || head[0] > '~') return false;  // not padded as it should be
    offset += 8 + length + length % 2;
  }
  return false;
}

static bool is_cut(wf_audio_file *file, const uint8_t *head) {
  bool is_wave = file->size < 12 || spells(head + 8, "WAVE");
  if ((spells(head, "RIFF") || spells(head, "RF64")) && is_wave)
    return chunks_are_cut(file, "data", false);
  if (spells(head, "RIFX") && is_wave) return chunks_are_cut(file, "data", true);
  return spells(head, "FORM") && spells(head + 8, "AIF") && chunks_are_cut(file, "SSND", true);
}

// The length of the tag that starts at `offset`, or 0. Those of ID3v2 and APE leave out their
// headers, and ID3v2's also its footer.
static int64_t tag_length(wf_audio_file *file, int64_t offset) {
  enum { ID3V1 = 128, ID3V2_HEADER = 10, HAS_FOOTER = 0x10, APE_HEADER = 32 };
  uint8_t head[16];
  if (!read_at(file, offset, head, sizeof head)) return 0;
  if (spells(head, "TAG")) return ID3V1;
  if (spells(head, "APETAGEX")) return APE_HEADER + (int64_t)number_at(head + 12, 4, false);
  if (!spells(head, "ID3")) return 0;
  int64_t length = 0;
  for (int i = 6; i < ID3V2_HEADER; i++) length = length << 7 | (head[i] & 0x7F);
  return ID3V2_HEADER + length + (head[5] & HAS_FOOTER ? ID3V2_HEADER : 0);
}

// Several tags may stand before the frames of an MP3 file, and after them.
static int64_t skip_tags(wf_audio_file *file, int64_t offset) {
  enum { MOST_TAGS = 16 };
  int64_t length = 1;
  for (int i = 0; i < MOST_TAGS && length; i++) offset += length = tag_length(file, offset);
  return offset;
}

void wf_container_skip_tags(wf_audio_file *file) {
  uint8_t first = 0;
  int64_t start = skip_tags(file, 0);
  if (!read_at(file, start, &first, 1) || first < 'A' || first > 'z') return;
  file->start += start;
  file->size -= start;
}

typedef struct mpeg_table {
  bool has_length;
  int64_t end;  // of the frames, or 0
} mpeg_table;

// The first frame may hold a table in place of sound: a name, flags, and then
// the counts of frames and of bytes that the flags promise.
static mpeg_table read_mpeg_table(wf_audio_file *file) {
  enum { HAS_FRAMES = 1, HAS_BYTES = 2 };
  uint8_t bytes[56];
  int64_t start = skip_tags(file, 0);
  if (!read_at(file, start, bytes, sizeof bytes) || bytes[0] != 0xFF) return (mpeg_table){0};
  for (const uint8_t *at = bytes + 4; at + 16 <= bytes + sizeof bytes; at++) {
    if ((!spells(at, "Xing") && !spells(at, "Info")) || !(at[7] & HAS_FRAMES)) continue;
    return (mpeg_table){true, at[7] & HAS_BYTES ? start + (int64_t)number_at(at + 12, 4, true) : 0};
  }
  return (mpeg_table){0};
}

bool wf_mpeg_states_length(wf_audio_file *file) { return read_mpeg_table(file).has_length; }

// More than a frame or two must follow, since encoders differ in what they count.
static bool more_frames_follow(wf_audio_file *file, int64_t end) {
  enum { SLACK = 4096 };
  uint8_t next[2];
  end = skip_tags(file, end);
  if (end + SLACK > file->size || !read_at(file, end, next, sizeof next)) return false;
  return next[0] == 0xFF && next[1] >= 0xE0;
}

wf_container_state wf_container_inspect(wf_audio_file *file) {
  uint8_t head[12] = {0};
  if (wf_audio_file_read(file, 0, head, sizeof head) < 4) return WF_CONTAINER_WHOLE;
  if (spells(head, "OggS")) return wf_ogg_inspect(file);
  if (is_cut(file, head)) return WF_CONTAINER_CUT;
  int64_t end = read_mpeg_table(file).end;
  return end && more_frames_follow(file, end) ? WF_CONTAINER_JOINED : WF_CONTAINER_WHOLE;
}

const char *wf_container_foreign_kind(wf_audio_file *file) {
  enum { OGG_PACKET = 28 };  // the first, which names the first stream's codec
  static const struct {
    size_t offset;
    const char *mark, *kind;
  } others[] = {{4, "ftyp", "an MP4 or M4A"},
                {0, "\x1A\x45\xDF\xA3", "a WebM or Matroska"},
                {0, "\xFF\xF1", "an AAC"},
                {0, "\xFF\xF9", "an AAC"},
                {8, "AVI ", "an AVI"},
                {0, "\x30\x26\xB2\x75", "a WMA"},
                {0, "#!AMR", "an AMR"},
                {OGG_PACKET, "\177FLAC", "an Ogg FLAC"},
                {OGG_PACKET, "Speex   ", "an Ogg Speex"},
                {OGG_PACKET, "\200theora", "an Ogg Theora"},
                {OGG_PACKET, "fishead", "an Ogg Skeleton"}};
  uint8_t head[64] = {0};
  wf_audio_file_read(file, 0, head, sizeof head);
  for (size_t i = 0; i < WF_COUNT_OF(others); i++) {
    if (spells(head + others[i].offset, others[i].mark)) return others[i].kind;
  }
  return NULL;
}

wf_status wf_container_explain(wf_audio_file *file) {
  const char *kind = wf_container_foreign_kind(file);
  if (kind) {
    return wf_fail(WF_IO_ERROR,
                   "it is %s file, which libsndfile does not read; convert it, as with "
                   "`ffmpeg -i FILE sound.wav`",
                   kind);
  }
  uint8_t head[512];
  int64_t count = wf_audio_file_read(file, 0, head, sizeof head);
  const char *impostor = wf_impostor((wf_bytes){head, (size_t)count});
  if (impostor) return wf_fail(WF_IO_ERROR, "it is %s", impostor);
  return wf_fail(WF_IO_ERROR, "it is not audio in a known format, such as WAV, FLAC, MP3 or Ogg");
}
