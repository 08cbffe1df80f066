// The parts of a zip archive that npz uses. Each member is a local header and its data. A directory
// of the members follows them, and an end record says where that is. Zip64 moves any number that
// does not fit into an extra field, and into a larger end record that a locator points to.
#pragma once

#define WF_ZIP_LOCAL "PK\3\4"
#define WF_ZIP_ENTRY "PK\1\2"
#define WF_ZIP_SIGNATURE "PK\5\5"
#define WF_ZIP_END "PK\5\6"
#define WF_ZIP_END64 "PK\6\6"
#define WF_ZIP_LOCATOR "PK\6\7"

// The lengths of those records, before their parts of varying length.
enum {
  WF_ZIP_LOCAL_SIZE = 30,
  WF_ZIP_ENTRY_SIZE = 46,
  WF_ZIP_SIGNATURE_SIZE = 6,
  WF_ZIP_END_SIZE = 22,
  WF_ZIP_END64_SIZE = 56,
  WF_ZIP_LOCATOR_SIZE = 20
};

enum { WF_ZIP_STORED = 0, WF_ZIP_DEFLATED = 8 };       // methods
enum { WF_ZIP_ENCRYPTED = 1, WF_ZIP_UTF8 = 1 << 11 };  // flags
enum { WF_ZIP_EXTRA64 = 1 };                           // the tag of zip64's extra field

#define WF_NPZ_SUFFIX ".npy"
