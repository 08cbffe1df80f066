// The orientation in EXIF data.
#include "fuzz/fuzz.h"
#include "media/bitmap.h"

static void add_seeds(void) {
  static const char big[] = "Exif\0\0MM\0*\0\0\0\x08\0\1\1\x12\0\3\0\0\0\1\0\6\0\0";
  static const char little[] = "II*\0\x08\0\0\0\1\0\x12\1\4\0\1\0\0\0\x08\0\0\0";
  add_seed(big, sizeof big - 1);
  add_seed(little, sizeof little - 1);
}

FUZZ_TARGET(exif, add_seeds, 1000)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  int orientation = wf_exif_orientation((wf_bytes){data, size});
  REQUIRE(orientation >= 0 && orientation <= 8);
  accepted_count += orientation > 0;
  return 0;
}
