// The files of one commit of a repository.
#pragma once

#include "base/json.h"
#include "base/vector.h"

enum { WF_HUB_COMMIT_LENGTH = 40 };

// The hashes are hexadecimal, or NULL: a gated model's are hidden.
typedef struct wf_hub_file {
  const char *name;  // its path in the repository, which passes wf_hub_is_safe_name
  int64_t size;
  const char *git_hash;
  const char *lfs_hash;  // SHA-256 of the contents, if the file is in LFS
  const char *xet_hash;  // kept only for Python's sake
} wf_hub_file;

// Starts as {0}.
typedef struct wf_hub_listing {
  wf_arena arena;
  WF_VECTOR(wf_hub_file) files;
} wf_hub_listing;

// Makes it empty.
void wf_hub_listing_free(wf_hub_listing *listing);

// Whether a relative path stays within its folder, and is fit to print.
bool wf_hub_is_safe_name(const char *name, size_t length);

bool wf_hub_is_hex(const char *text, size_t length);

// NULL if there is no such file.
const wf_hub_file *wf_hub_listing_find(const wf_hub_listing *listing, const char *name);

// Adds one page of the hub's /tree route, which must live in the listing's arena.
wf_status wf_hub_listing_add_page(wf_hub_listing *listing, const wf_json *page);

// The cache's trees/COMMIT.json. One that is absent or of another version reads as empty, and one
// that is damaged also fails.
wf_status wf_hub_listing_read(wf_hub_listing *listing, const char *path);
wf_status wf_hub_listing_format(const wf_hub_listing *listing, wf_text *text);

// Adds the files that a snapshot has, with no hashes.
wf_status wf_hub_listing_scan(wf_hub_listing *listing, const char *snapshot);
