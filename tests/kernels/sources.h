// Reads the test's Metal files.
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "unit/testing.h"

// A program that was copied to another machine finds it from the root of the repository.
static inline const char *cases_library(void) {
  static char text[16384];
  FILE *file = fopen(KERNEL_SOURCES "/cases.metal", "r");
  if (!file) file = fopen("tests/kernels/cases.metal", "r");
  if (!file) fail_msg("cannot open tests/kernels/cases.metal");
  text[fread(text, 1, sizeof text - 1, file)] = '\0';
  fclose(file);
  return text;
}

// Tests keep their few kernels to the end.
static inline wf_kernel *kept(wf_kernel *kernel) {
  static wf_kernel *volatile kernels[64];
  static size_t count;
  if (!kernel) fail_msg("%s", wf_last_error());
  kernels[count] = kernel;
  return kernels[count++];
}

#define X_TO_Y .inputs = WF_BUFFERS({.name = "x"}), .outputs = WF_BUFFERS({.name = "y"})
