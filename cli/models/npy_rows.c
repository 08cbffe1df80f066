// Writes rows after room for a header, and the header last. wf_save would need them all in memory.
#include "npy_rows.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HEADER_BYTES = 128, PREAMBLE_BYTES = 10 };

static wf_status fail_to_write(const npy_rows *rows) {
  return wf_fail(WF_IO_ERROR, "%s: %s", rows->path, strerror(errno));
}

// Those of the old file, or else those that a new one would get.
static mode_t permissions(const struct stat *old) {
  if (old) return old->st_mode & 0777;
  mode_t mask = umask(0);
  umask(mask);
  return 0666 & ~mask;
}

wf_status begin_rows(npy_rows *rows, const char *path) {
  struct stat old;
  bool exists = stat(path, &old) == 0;
  rows->path = path;
  if (exists && !S_ISREG(old.st_mode)) return wf_fail(WF_IO_ERROR, "%s: it is no file", path);
  rows->target = exists ? realpath(path, NULL) : strdup(path);
  char *draft;
  if (!rows->target || asprintf(&draft, "%s.XXXXXX", rows->target) < 0) return fail_to_write(rows);
  int descriptor = mkstemp(draft);
  if (descriptor < 0) {
    wf_status status = fail_to_write(rows);
    free(draft);
    return status;
  }
  rows->draft = draft;
  fchmod(descriptor, permissions(exists ? &old : NULL));
  rows->file = fdopen(descriptor, "wb");
  return rows->file && fseek(rows->file, HEADER_BYTES, SEEK_SET) == 0 ? WF_OK : fail_to_write(rows);
}

wf_status add_rows(npy_rows *rows, const float *values, int64_t count, int64_t width) {
  size_t size = (size_t)(count * width);
  rows->count += count;
  rows->width = width;
  return fwrite(values, sizeof *values, size, rows->file) == size ? WF_OK : fail_to_write(rows);
}

// Version 1.0: the magic, the length of the rest, and a Python dict that spaces pad.
static bool write_header(const npy_rows *rows) {
  enum { REST = HEADER_BYTES - PREAMBLE_BYTES };
  char dict[REST];
  snprintf(dict, sizeof dict,
           "{'descr': '<f4', 'fortran_order': False, 'shape': (%" PRId64 ", %" PRId64 "), }",
           rows->count, rows->width);
  return fseek(rows->file, 0, SEEK_SET) == 0 &&
         fprintf(rows->file, "\x93NUMPY%c%c%c%c%-*s\n", 1, 0, REST, 0, REST - 1, dict) > 0 &&
         fflush(rows->file) == 0 && fsync(fileno(rows->file)) == 0;
}

wf_status end_rows(npy_rows *rows, wf_status status) {
  if (!status && !write_header(rows)) status = fail_to_write(rows);
  if (rows->file && fclose(rows->file) != 0 && !status) status = fail_to_write(rows);
  if (!status && rename(rows->draft, rows->target) != 0) status = fail_to_write(rows);
  if (status && rows->draft) unlink(rows->draft);
  free(rows->draft);
  free(rows->target);
  return status;
}
