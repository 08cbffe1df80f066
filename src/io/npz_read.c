// Checks an npz file, which is a zip archive of npy files, and describes its arrays.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/checksum.h"
#include "base/json.h"
#include "core/error.h"
#include "io/deflate.h"
#include "io/npy.h"
#include "io/zip.h"

typedef struct member {
  char *name;
  uint64_t size, packed_size;
  uint64_t header_at, data_at;
  uint32_t crc;
  bool is_deflated, claims_utf8;
} member;

typedef struct directory {
  uint64_t start, size, count;
} directory;

static wf_status damaged(const char *part) {
  return wf_fail(WF_IO_ERROR, "the archive's %s is damaged", part);
}

// The record at `offset`, if it lies within `bytes` and has that signature; else NULL.
static const uint8_t *record_at(wf_bytes bytes, uint64_t offset, const char *signature,
                                size_t size) {
  if (offset > bytes.size || size > bytes.size - offset) return NULL;
  return memcmp(bytes.data + offset, signature, 4) == 0 ? bytes.data + offset : NULL;
}

// Only a comment, whose length it gives, may follow the end record.
static const uint8_t *find_end(wf_bytes file) {
  for (size_t comment = 0; comment <= UINT16_MAX && comment + WF_ZIP_END_SIZE <= file.size;
       comment++) {
    const uint8_t *end =
        record_at(file, file.size - WF_ZIP_END_SIZE - comment, WF_ZIP_END, WF_ZIP_END_SIZE);
    if (end && wf_get_number(end + 20, 2) == comment) return end;
  }
  return NULL;
}

static wf_status find_directory(wf_bytes file, directory *d) {
  const uint8_t *end = find_end(file);
  if (!end) {
    if (!wf_starts_with(file, WF_ZIP_LOCAL)) return wf_refuse_content(file, "an npz file");
    return wf_fail(WF_IO_ERROR, "the file is cut short: the archive has no end record");
  }
  *d = (directory){wf_get_number(end + 16, 4), wf_get_number(end + 12, 4),
                   wf_get_number(end + 10, 2)};
  uint64_t limit = (uint64_t)(end - file.data);
  const uint8_t *locator =
      record_at(file, limit - WF_ZIP_LOCATOR_SIZE, WF_ZIP_LOCATOR, WF_ZIP_LOCATOR_SIZE);
  // What looks like a locator may be the end of the last entry's comment.
  end = locator ? record_at(file, wf_get_number(locator + 8, 8), WF_ZIP_END64, WF_ZIP_END64_SIZE)
                : NULL;
  if (end) {
    limit = (uint64_t)(end - file.data);
    *d = (directory){wf_get_number(end + 48, 8), wf_get_number(end + 40, 8),
                     wf_get_number(end + 32, 8)};
  }
  bool fits = d->start <= limit && d->size == limit - d->start;
  return fits && d->count <= d->size / WF_ZIP_ENTRY_SIZE ? WF_OK : damaged("end record");
}

// Replaces the numbers that are all ones with those of the zip64 field.
static wf_status widen(wf_bytes extra, member *m) {
  uint64_t *numbers[] = {&m->size, &m->packed_size, &m->header_at};
  for (size_t at = 0, length; extra.size - at >= 4; at += 4 + length) {
    length = wf_get_number(extra.data + at + 2, 2);
    if (length > extra.size - at - 4) return damaged("directory");
    if (wf_get_number(extra.data + at, 2) != WF_ZIP_EXTRA64) continue;
    for (size_t i = 0, used = 0; i < 3; i++) {
      if (*numbers[i] != UINT32_MAX) continue;
      if (used + 8 > length) return damaged("directory");
      *numbers[i] = wf_get_number(extra.data + at + 4 + used, 8);
      used += 8;
    }
    break;
  }
  return WF_OK;
}

// `members` is the part of the file before the directory.
static wf_status locate_data(wf_bytes members, member *m) {
  size_t name_length = strlen(m->name);
  const uint8_t *header =
      record_at(members, m->header_at, WF_ZIP_LOCAL, WF_ZIP_LOCAL_SIZE + name_length);
  if (!header || wf_get_number(header + 26, 2) != name_length ||
      memcmp(header + WF_ZIP_LOCAL_SIZE, m->name, name_length) != 0) {
    return wf_fail(WF_IO_ERROR, "'%s' is not where the archive's directory says", m->name);
  }
  m->data_at = m->header_at + WF_ZIP_LOCAL_SIZE + name_length + wf_get_number(header + 28, 2);
  bool fits = m->data_at <= members.size && m->packed_size <= members.size - m->data_at;
  if (fits &&
      (m->is_deflated ? m->size / WF_DEFLATE_RATIO <= m->packed_size : m->size == m->packed_size)) {
    return WF_OK;
  }
  return wf_fail(WF_IO_ERROR, "'%s' claims a size that the archive cannot hold", m->name);
}

// Parses the entry at the start of `rest`, and moves past it.
static wf_status parse_entry(wf_bytes *rest, wf_arena *arena, member *m) {
  const uint8_t *entry = record_at(*rest, 0, WF_ZIP_ENTRY, WF_ZIP_ENTRY_SIZE);
  if (!entry) return damaged("directory");
  const uint8_t *name = entry + WF_ZIP_ENTRY_SIZE;
  size_t name_length = wf_get_number(entry + 28, 2), extra_length = wf_get_number(entry + 30, 2);
  size_t size = WF_ZIP_ENTRY_SIZE + name_length + extra_length + wf_get_number(entry + 32, 2);
  if (size > rest->size || memchr(name, 0, name_length)) return damaged("directory");
  *rest = (wf_bytes){rest->data + size, rest->size - size};

  int method = (int)wf_get_number(entry + 10, 2);
  *m = (member){.name = wf_arena_alloc(arena, name_length + 1),
                .is_deflated = method == WF_ZIP_DEFLATED,
                .claims_utf8 = wf_get_number(entry + 8, 2) & WF_ZIP_UTF8,
                .crc = (uint32_t)wf_get_number(entry + 16, 4),
                .packed_size = wf_get_number(entry + 20, 4),
                .size = wf_get_number(entry + 24, 4),
                .header_at = wf_get_number(entry + 42, 4)};
  if (!m->name) return wf_out_of_memory();
  memcpy(m->name, name, name_length);
  if (entry[8] & WF_ZIP_ENCRYPTED)
    return wf_fail(WF_UNSUPPORTED_ERROR, "'%s' is encrypted", m->name);
  if (method != WF_ZIP_STORED && !m->is_deflated) {
    return wf_fail(WF_UNSUPPORTED_ERROR, "'%s' has compression method %d, which is not deflate",
                   m->name, method);
  }
  return widen((wf_bytes){name + name_length, extra_length}, m);
}

// Without the flag for UTF-8, a name is in IBM's code page 437. But Info-ZIP writes UTF-8 and no
// flag, so a name that can be that is taken for it.
static wf_status decode_name(wf_arena *arena, member *m) {
  static const uint16_t upper_half[] =
      u"ÇüéâäàåçêëèïîìÄÅÉæÆôöòûùÿÖÜ¢£¥₧ƒ"
      u"áíóúñÑªº¿⌐¬½¼¡«»░▒▓│┤╡╢╖╕╣║╗╝╜╛┐"
      u"└┴┬├─┼╞╟╚╔╩╦╠═╬╧╨╤╥╙╘╒╓╫╪┘┌█▄▌▐▀"
      u"αßΓπΣσµτΦΘΩδ∞φε∩≡±≥≤⌠⌡÷≈°∙·√ⁿ²■\u00a0";
  size_t length = strlen(m->name);
  if (wf_is_utf8(m->name, length)) return WF_OK;
  if (m->claims_utf8) return wf_fail(WF_IO_ERROR, "a name in the archive is not UTF-8");
  const uint8_t *from = (const uint8_t *)m->name;
  char *to = m->name = wf_arena_alloc(arena, 3 * length + 1);
  if (!to) return wf_out_of_memory();
  for (; *from; from++) {
    unsigned code = *from < 0x80 ? *from : upper_half[*from - 0x80];
    if (code >= 0x800) *to++ = (char)(0xE0 | code >> 12);
    if (code >= 0x80) *to++ = (char)((code >= 0x800 ? 0x80 : 0xC0) | (code >> 6 & 0x3F));
    *to++ = (char)(code >= 0x80 ? 0x80 | (code & 0x3F) : code);
  }
  return WF_OK;
}

// A directory may end in a digital signature, which is not checked.
static bool is_signature(wf_bytes rest) {
  const uint8_t *record = record_at(rest, 0, WF_ZIP_SIGNATURE, WF_ZIP_SIGNATURE_SIZE);
  return record && WF_ZIP_SIGNATURE_SIZE + wf_get_number(record + 4, 2) == rest.size;
}

static int by_offset(const void *left, const void *right) {
  const member *a = left, *b = right;
  return (a->header_at > b->header_at) - (a->header_at < b->header_at);
}

// Members that share their bytes are how a small archive unpacks without bound.
static wf_status check_layout(const wf_loading *loading, size_t file_size, const member *members,
                              size_t count, wf_arena *arena) {
  member *sorted = wf_arena_copy(arena, members, count * sizeof *members);
  if (!sorted) return wf_out_of_memory();
  qsort(sorted, count, sizeof *sorted, by_offset);
  uint64_t unpacked = 0;
  for (const member *m = sorted; m < sorted + count; m++) {
    if (m > sorted && m->header_at < m[-1].data_at + m[-1].packed_size) {
      return wf_fail(WF_IO_ERROR, "'%s' and '%s' overlap", m[-1].name, m->name);
    }
    if (m->is_deflated) unpacked += m->size;
  }
  return wf_check_unpacking(loading, file_size, unpacked);
}

// Unpacks no more than the header.
static wf_status parse_packed_header(wf_bytes packed, wf_npy_header *header) {
  size_t size = 0;
  wf_source *start = wf_inflate(packed, WF_NPY_PREAMBLE);
  wf_status status = start ? wf_npy_header_size(start->bytes, &size) : wf_last_status();
  wf_source_release(start);
  if (status) return status;
  start = wf_inflate(packed, size > WF_NPY_PREAMBLE ? size : WF_NPY_PREAMBLE);
  status = start ? wf_npy_parse(start->bytes, header) : wf_last_status();
  wf_source_release(start);
  return status;
}

static wf_status check_data(const member *m, wf_bytes data) {
  if (data.size != m->size) {
    return wf_fail(WF_IO_ERROR, "it does not unpack to the %" PRIu64 " bytes that it claims",
                   m->size);
  }
  if (wf_checksum(0, data.data, data.size) == m->crc) return WF_OK;
  return wf_fail(WF_IO_ERROR, "it is damaged: its CRC does not match");
}

static wf_status read_member(wf_loading *loading, wf_source *source, const member *m) {
  wf_bytes packed = {source->bytes.data + m->data_at, m->packed_size};
  wf_npy_header header = {0};
  if ((m->is_deflated ? parse_packed_header : wf_npy_parse)(packed, &header) ||
      wf_npy_check_size(&header, m->size)) {
    return wf_last_status();
  }
  header.tensor.name = m->name;
  if (loading->catalogue || !m->is_deflated) {
    if (!loading->catalogue && check_data(m, packed)) return wf_last_status();
    return wf_add_stored(loading, &header.tensor, source, m->data_at + header.size);
  }
  wf_source *unpacked = wf_inflate(packed, m->size + 1);
  wf_status status = unpacked ? check_data(m, unpacked->bytes) : wf_last_status();
  if (!status) status = wf_add_stored(loading, &header.tensor, unpacked, header.size);
  wf_source_release(unpacked);
  return status;
}

static bool ends_with(const char *text, const char *suffix) {
  size_t length = strlen(text);
  return length >= strlen(suffix) && strcmp(text + length - strlen(suffix), suffix) == 0;
}

static wf_status read_members(wf_loading *loading, wf_source *source, const member *members,
                              size_t count) {
  for (const member *m = members; m < members + count; m++) {
    if (m->size == 0 && ends_with(m->name, "/")) continue;  // a folder
    if (ends_with(m->name, "data.pkl")) {
      return wf_fail(WF_UNSUPPORTED_ERROR,
                     "the file is a pickled PyTorch checkpoint; convert it to safetensors");
    }
    if (!ends_with(m->name, WF_NPZ_SUFFIX)) {
      return wf_fail(WF_IO_ERROR, "the archive holds '%s', which is no npy file", m->name);
    }
    m->name[strlen(m->name) - strlen(WF_NPZ_SUFFIX)] = '\0';
    wf_status status = read_member(loading, source, m);
    if (status) return wf_fail(status, "in '%s%s', %s", m->name, WF_NPZ_SUFFIX, wf_last_error());
  }
  return WF_OK;
}

static wf_status read_archive(wf_loading *loading, wf_source *source, wf_arena *arena) {
  wf_bytes file = source->bytes;
  directory d = {0};
  if (find_directory(file, &d)) return wf_last_status();
  member *members = WF_ARENA_NEW(arena, member, d.count);
  if (!members) return wf_out_of_memory();
  wf_bytes rest = {file.data + d.start, d.size};
  for (member *m = members; m < members + d.count; m++) {
    if (parse_entry(&rest, arena, m) || locate_data((wf_bytes){file.data, d.start}, m) ||
        decode_name(arena, m)) {
      return wf_last_status();
    }
  }
  if (rest.size && !is_signature(rest)) return damaged("directory");
  if (check_layout(loading, file.size, members, d.count, arena)) return wf_last_status();
  return read_members(loading, source, members, d.count);
}

wf_status wf_read_npz(wf_loading *loading, wf_source *source) {
  wf_arena arena = {0};
  wf_status status = read_archive(loading, source, &arena);
  wf_arena_free(&arena);
  return status;
}
