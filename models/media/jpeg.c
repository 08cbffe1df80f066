// Decoding a JPEG file through libjpeg, which leaves by longjmp when it fails.
#include "base/jpeg.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include "common/failure.h"
#include "media/bitmap.h"

#ifdef WF_HAS_JPEG
#include <jerror.h>

// Encoders write about ten. Each costs a pass over the image, however few bytes it has.
enum { MAX_SCANS = 256 };

typedef struct decoder {
  struct jpeg_decompress_struct state;  // first, so that the callbacks find the rest
  struct jpeg_error_mgr errors;
  struct jpeg_progress_mgr progress;
  wf_jpeg library;
  jmp_buf exit;
} decoder;

static _Noreturn void on_error(j_common_ptr state) {
  char message[JMSG_LENGTH_MAX];
  state->err->format_message(state, message);
  switch (state->err->msg_code) {
  case JERR_OUT_OF_MEMORY: wf_no_memory(); break;
  case JWRN_JPEG_EOF: wf_fail(WF_IO_ERROR, "the JPEG file is cut short"); break;
  default: wf_fail(WF_IO_ERROR, "the JPEG file is damaged or of a rare kind (%s)", message);
  }
  longjmp(((decoder *)state)->exit, 1);
}

// After most warnings, libjpeg makes up the pixels that it has lost. These few lose none.
static void on_message(j_common_ptr state, int level) {
  int code = state->err->msg_code;
  bool is_harmless = code == JWRN_EXTRANEOUS_DATA || code == JWRN_JFIF_MAJOR ||
                     code == JWRN_ADOBE_XFORM || code == JWRN_NOT_SEQUENTIAL;
  if (level < 0 && !is_harmless) on_error(state);
}

static void on_progress(j_common_ptr state) {
  decoder *work = (decoder *)state;
  if (work->state.input_scan_number <= MAX_SCANS) return;
  wf_fail(WF_VALUE_ERROR, "the JPEG file is past the limit of %d scans", MAX_SCANS);
  longjmp(work->exit, 1);
}

// Files hold inks inverted, as Photoshop writes them, so each is the light that its ink leaves.
static void inks_to_rgb(wf_bitmap *bitmap) {
  for (int64_t i = 0; i < bitmap->height * bitmap->width; i++) {
    uint8_t inks[4];
    memcpy(inks, &bitmap->pixels[4 * i], sizeof inks);
    for (int j = 0; j < 3; j++) {
      bitmap->pixels[3 * i + j] = (uint8_t)(inks[3] - wf_scale_byte(255 - inks[j], inks[3]));
    }
  }
  bitmap->channels = 3;
}

static int orientation_in(jpeg_saved_marker_ptr markers) {
  int orientation = 0;
  for (jpeg_saved_marker_ptr at = markers; at && !orientation; at = at->next) {
    orientation = wf_exif_orientation((wf_bytes){at->data, at->data_length});
  }
  return orientation;
}

static wf_status decode(decoder *work, wf_bytes file, int64_t max_pixels, wf_decoded *decoded) {
  if (setjmp(work->exit)) return wf_last_status();
  struct jpeg_decompress_struct *state = &work->state;
  const wf_jpeg *library = &work->library;
  library->create(state, JPEG_LIB_VERSION, sizeof *state);
  state->progress = &work->progress;
  library->set_input(state, file.data, file.size);
  library->save_markers(state, JPEG_APP0 + 1, 0xffff);
  library->read_header(state, TRUE);
  decoded->orientation = orientation_in(state->marker_list);

  bool has_inks = state->out_color_space == JCS_CMYK;
  if (!has_inks) state->out_color_space = JCS_RGB;
  wf_bitmap *bitmap = &decoded->bitmap;
  *bitmap = (wf_bitmap){NULL, state->image_height, state->image_width, has_inks ? 4 : 3};
  if (wf_bitmap_allocate(bitmap, max_pixels)) return wf_last_status();
  library->start(state);
  while (state->output_scanline < state->output_height) {
    uint8_t *row = bitmap->pixels + state->output_scanline * bitmap->width * bitmap->channels;
    library->read_rows(state, &row, 1);
  }
  if (has_inks) inks_to_rgb(bitmap);
  return WF_OK;
}

wf_status wf_decode_jpeg(wf_bytes file, int64_t max_pixels, wf_decoded *decoded) {
  decoder work = {.progress.progress_monitor = on_progress};
  if (wf_jpeg_load(&work.library)) return wf_last_status();
  work.state.err = work.library.standard_errors(&work.errors);
  work.errors.error_exit = on_error;
  work.errors.emit_message = on_message;
  wf_status status = decode(&work, file, max_pixels, decoded);
  work.library.destroy(&work.state);
  return status;
}

#else

wf_status wf_decode_jpeg(wf_bytes file, int64_t max_pixels, wf_decoded *decoded) {
  (void)file, (void)max_pixels, (void)decoded;
  return wf_jpeg_load(NULL);
}

#endif
