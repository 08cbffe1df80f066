// The library's version, and option structs that grow.
#include <string.h>
#include <weft/common.h>

#define QUOTE(text) #text
#define VERSION_TEXT(major, minor, patch) QUOTE(major) "." QUOTE(minor) "." QUOTE(patch)

const char *wf_version(void) {
  return VERSION_TEXT(WF_VERSION_MAJOR, WF_VERSION_MINOR, WF_VERSION_PATCH);
}

void wf_copy_options(void *into, size_t size, const void *given) {
  size_t given_size = given ? *(const size_t *)given : 0;
  if (given_size > size) given_size = size;
  if (given_size) memcpy(into, given, given_size);
  memset((char *)into + given_size, 0, size - given_size);
}
