// Writes npz files. Every member uses zip64, so that small and huge files take one path, and its
// data is aligned, so that a stored one can be used where it is mapped.
#include <string.h>
#include <weft/scope.h>

#include "base/checksum.h"
#include "base/json.h"
#include "core/error.h"
#include "io/deflate.h"
#include "io/npy.h"
#include "io/zip.h"

// The version of the format that zip64 needs; the earliest date, which keeps files reproducible;
// and the tag of an extra field that states the data's alignment and pads to it.
enum { VERSION = 45, JANUARY_1_1980 = 0x21, ALIGNMENT_TAG = 0xa11e };

typedef struct archive {
  const wf_sink *sink;
  uint64_t written;
  wf_text directory;
} archive;

typedef struct member {
  const char *name;
  int method;
  uint32_t crc;
  uint64_t size, packed_size;
} member;

static size_t name_length(const char *name) { return strlen(name) + strlen(WF_NPZ_SUFFIX); }

static wf_status check_name(const char *name) {
  if (name_length(name) > UINT16_MAX) {
    return wf_fail(WF_VALUE_ERROR, "the name that begins '%.40s' is too long", name);
  }
  if (wf_is_utf8(name, strlen(name))) return WF_OK;
  return wf_fail(WF_VALUE_ERROR, "the name '%s' is not UTF-8", name);
}

// The fields that a local header and an entry of the directory have in common.
static void put_description(wf_text *text, const member *m, size_t extra_length) {
  wf_put_number(text, VERSION, 2);
  wf_put_number(text, WF_ZIP_UTF8, 2);
  wf_put_number(text, (uint64_t)m->method, 2);
  wf_put_number(text, 0, 2);  // midnight
  wf_put_number(text, JANUARY_1_1980, 2);
  wf_put_number(text, m->crc, 4);
  wf_put_number(text, UINT64_MAX, 8);  // both sizes are in the zip64 field
  wf_put_number(text, name_length(m->name), 2);
  wf_put_number(text, extra_length, 2);
}

static void put_name_and_sizes(wf_text *text, const member *m, size_t field_length) {
  wf_text_printf(text, "%s%s", m->name, WF_NPZ_SUFFIX);
  wf_put_number(text, WF_ZIP_EXTRA64, 2);
  wf_put_number(text, field_length, 2);
  wf_put_number(text, m->size, 8);
  wf_put_number(text, m->packed_size, 8);
}

static void put_local_header(wf_text *text, const member *m, uint64_t offset) {
  enum { SIZES = 16, EXTRA = 4 + SIZES + 6 };
  size_t padding = -(offset + WF_ZIP_LOCAL_SIZE + name_length(m->name) + EXTRA) % WF_NPY_ALIGNMENT;
  wf_text_printf(text, WF_ZIP_LOCAL);
  put_description(text, m, EXTRA + padding);
  put_name_and_sizes(text, m, SIZES);
  wf_put_number(text, ALIGNMENT_TAG, 2);
  wf_put_number(text, 2 + padding, 2);
  wf_put_number(text, WF_NPY_ALIGNMENT, 2);
  wf_text_append(text, (const char[WF_NPY_ALIGNMENT]){0}, padding);
}

static void put_entry(wf_text *text, const member *m, uint64_t offset) {
  enum { SIZES_AND_OFFSET = 24 };
  wf_text_printf(text, WF_ZIP_ENTRY);
  wf_put_number(text, VERSION, 2);
  put_description(text, m, 4 + SIZES_AND_OFFSET);
  wf_text_append(text, (const char[10]){0}, 10);  // no comment, the first disk, no attributes
  wf_put_number(text, UINT32_MAX, 4);
  put_name_and_sizes(text, m, SIZES_AND_OFFSET);
  wf_put_number(text, offset, 8);
}

static wf_status write_member(archive *zip, const member *m, const wf_bytes *pieces, size_t count) {
  wf_text header = {0};
  put_local_header(&header, m, zip->written);
  put_entry(&zip->directory, m, zip->written);
  zip->written += header.length + m->packed_size;
  wf_status status = wf_write_text(zip->sink, &header);
  wf_text_free(&header);
  for (size_t i = 0; i < count && !status; i++) {
    status = zip->sink->write(zip->sink->context, pieces[i].data, pieces[i].size);
  }
  return status;
}

static wf_bytes bytes_of_text(const wf_text *text) {
  return (wf_bytes){(const uint8_t *)text->data, text->length};
}

static wf_status write_array(archive *zip, const char *name, wf_array a, bool compress) {
  WF_SCOPE;
  wf_bytes data = wf_bytes_of(a);
  if (!data.data) return wf_last_status();
  wf_text header = {0}, packed = {0};
  wf_npy_print_header(&header, a);
  wf_bytes pieces[] = {bytes_of_text(&header), data};
  wf_status status = header.failed ? wf_out_of_memory() : WF_OK;
  if (!status && compress) status = wf_deflate(pieces, 2, &packed);
  member m = {
      .name = name,
      .method = compress ? WF_ZIP_DEFLATED : WF_ZIP_STORED,
      .crc = wf_checksum(wf_checksum(0, pieces[0].data, pieces[0].size), data.data, data.size),
      .size = header.length + data.size};
  m.packed_size = compress ? packed.length : m.size;
  if (compress) pieces[0] = bytes_of_text(&packed);
  if (!status) status = write_member(zip, &m, pieces, compress ? 1 : 2);
  wf_text_free(&header);
  wf_text_free(&packed);
  return status;
}

static uint64_t clamp(uint64_t number, uint64_t limit) { return number < limit ? number : limit; }

// Appends the end records to a directory that starts at `start`. NumPy knows an empty archive only
// if it starts with the plain one.
static void put_end(wf_text *text, uint64_t start, uint64_t count) {
  uint64_t size = text->length;
  if (count) {
    wf_text_printf(text, WF_ZIP_END64);
    wf_put_number(text, WF_ZIP_END64_SIZE - 12, 8);
    wf_put_number(text, VERSION, 2);
    wf_put_number(text, VERSION, 2);
    wf_put_number(text, 0, 8);  // disk numbers
    wf_put_number(text, count, 8);
    wf_put_number(text, count, 8);
    wf_put_number(text, size, 8);
    wf_put_number(text, start, 8);
    wf_text_printf(text, WF_ZIP_LOCATOR);
    wf_put_number(text, 0, 4);
    wf_put_number(text, start + size, 8);
    wf_put_number(text, 1, 4);  // disks
  }
  wf_text_printf(text, WF_ZIP_END);
  wf_put_number(text, 0, 4);  // disk numbers
  wf_put_number(text, clamp(count, UINT16_MAX), 2);
  wf_put_number(text, clamp(count, UINT16_MAX), 2);
  wf_put_number(text, clamp(size, UINT32_MAX), 4);
  wf_put_number(text, clamp(start, UINT32_MAX), 4);
  wf_put_number(text, 0, 2);  // no comment
}

wf_status wf_write_npz(const wf_sink *sink, const wf_saving *saving) {
  archive zip = {.sink = sink};
  wf_status status = WF_OK;
  for (size_t i = 0; i < saving->count && !status; i++) {
    status = check_name(wf_dict_name(saving->dict, i));
  }
  for (size_t i = 0; i < saving->count && !status; i++) {
    status = write_array(&zip, wf_dict_name(saving->dict, i), saving->arrays[i], saving->compress);
  }
  put_end(&zip.directory, zip.written, saving->count);
  if (!status) status = wf_write_text(sink, &zip.directory);
  wf_text_free(&zip.directory);
  return status;
}
