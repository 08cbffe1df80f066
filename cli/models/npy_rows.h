// A .npy file of float32 rows that are written as they come, whose number is known only at the end.
// The file appears whole or not at all.
#pragma once

#include <stdio.h>
#include <weft/error.h>

// Starts as {0}.
typedef struct npy_rows {
  const char *path;
  char *target, *draft;  // where `path` leads, and the file that will take its place
  FILE *file;
  int64_t count, width;
} npy_rows;

wf_status begin_rows(npy_rows *rows, const char *path);
wf_status add_rows(npy_rows *rows, const float *values, int64_t count, int64_t width);

// Puts the file in its place if `status` is WF_OK, and otherwise removes it.
wf_status end_rows(npy_rows *rows, wf_status status);
