// Decoding a PNG file through libpng, which leaves by longjmp when it fails.
#include "base/png.h"

#include <setjmp.h>
#include <string.h>

#include "common/failure.h"
#include "media/bitmap.h"

enum { SIGNATURE_SIZE = 8, CHUNK_OVERHEAD = 12 };

typedef struct decoder {
  wf_png library;
  wf_png_reader *reader;
  wf_png_info *info;
  wf_bytes unread;
  jmp_buf exit;
} decoder;

// The callbacks are handed only the library's own struct.
static _Thread_local decoder *current;

static _Noreturn void on_error(wf_png_reader *reader, const char *message) {
  (void)reader;
  if (strstr(message, "memory")) {
    wf_no_memory();
  } else {
    wf_fail(WF_IO_ERROR, "the PNG file is damaged or of a rare kind (%s)", message);
  }
  longjmp(current->exit, 1);
}

// Warnings are about chunks that hold no pixels, such as a colour profile.
static void on_warning(wf_png_reader *reader, const char *message) { (void)reader, (void)message; }

static void supply(wf_png_reader *reader, uint8_t *bytes, size_t count) {
  (void)reader;
  wf_bytes *unread = &current->unread;
  if (count > unread->size) {
    wf_fail(WF_IO_ERROR, "the PNG file is cut short");
    longjmp(current->exit, 1);
  }
  memcpy(bytes, unread->data, count);
  *unread = (wf_bytes){unread->data + count, unread->size - count};
}

// A chunk is a length, a name, the data and a checksum. This one may also follow the pixels.
static int find_orientation(wf_bytes file) {
  for (size_t at = SIGNATURE_SIZE; file.size - at >= CHUNK_OVERHEAD;) {
    const uint8_t *chunk = file.data + at;
    size_t length = (size_t)chunk[0] << 24 | chunk[1] << 16 | chunk[2] << 8 | chunk[3];
    if (length > file.size - at - CHUNK_OVERHEAD) break;
    if (memcmp(chunk + 4, "eXIf", 4) == 0)
      return wf_exif_orientation((wf_bytes){chunk + 8, length});
    at += CHUNK_OVERHEAD + length;
  }
  return 0;
}

static wf_status decode(decoder *work, int64_t max_pixels, wf_bitmap *bitmap) {
  if (setjmp(work->exit)) return wf_last_status();
  const wf_png *png = &work->library;
  wf_png_reader *reader = work->reader =
      png->create_reader(WF_PNG_VERSION, NULL, on_error, on_warning);
  wf_png_info *info = work->info = reader ? png->create_info(reader) : NULL;
  if (!info) return wf_no_memory();
  png->set_input(reader, NULL, supply);
  png->read_info(reader, info);

  // Palettes, few bits and transparent colours all become 8-bit RGB or RGBA.
  png->expand(reader);
  png->strip_16(reader);
  png->grey_to_rgb(reader);
  int passes = png->handle_interlacing(reader);
  png->update_info(reader, info);
  *bitmap = (wf_bitmap){NULL, png->height(reader, info), png->width(reader, info),
                        png->channels(reader, info)};
  if (wf_bitmap_allocate(bitmap, max_pixels)) return wf_last_status();
  for (int pass = 0; pass < passes; pass++) {
    for (int64_t row = 0; row < bitmap->height; row++) {
      png->read_row(reader, bitmap->pixels + row * bitmap->width * bitmap->channels, NULL);
    }
  }
  return WF_OK;
}

wf_status wf_decode_png(wf_bytes file, int64_t max_pixels, wf_decoded *decoded) {
  decoder work = {.unread = file};
  if (wf_png_load(&work.library)) return wf_last_status();
  current = &work;
  wf_status status = decode(&work, max_pixels, &decoded->bitmap);
  work.library.destroy(&work.reader, &work.info, NULL);
  current = NULL;
  if (!status) decoded->orientation = find_orientation(file);
  return status;
}
