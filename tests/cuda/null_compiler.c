// A stand-in for libnvrtc.so.13 that takes no time, since it gives every source the same binary.
#include <stddef.h>

// NOLINTBEGIN(readability-identifier-naming): the names are the library's
#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#pragma GCC diagnostic ignored "-Wunused-parameter"

#define GIVES(name, value)     \
  unsigned name(int *result) { \
    *result = (value);         \
    return 0;                  \
  }
#define GIVES_ONE_BYTE(name)                         \
  unsigned name##Size(void *program, size_t *size) { \
    *size = 1;                                       \
    return 0;                                        \
  }                                                  \
  unsigned name(void *program, char *bytes) {        \
    *bytes = 0;                                      \
    return 0;                                        \
  }

// No real one has this version, so the kernel cache keeps their binaries apart.
unsigned nvrtcVersion(int *major, int *minor) {
  *major = *minor = 0;
  return 0;
}

unsigned nvrtcCreateProgram(void) { return 0; }
unsigned nvrtcDestroyProgram(void) { return 0; }
unsigned nvrtcCompileProgram(void) { return 0; }
GIVES(nvrtcGetNumSupportedArchs, 1)
GIVES(nvrtcGetSupportedArchs, 90)
GIVES_ONE_BYTE(nvrtcGetProgramLog)
GIVES_ONE_BYTE(nvrtcGetCUBIN)
GIVES_ONE_BYTE(nvrtcGetPTX)
// NOLINTEND(readability-identifier-naming)
