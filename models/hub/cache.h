// A repository's folder in the cache that huggingface_hub keeps too:
//
//     CACHEDIR.TAG
//     models--OWNER--NAME/blobs/HASH                 contents; HASH.incomplete while they arrive
//     models--OWNER--NAME/snapshots/COMMIT/FILE      a link to a blob
//     models--OWNER--NAME/trees/COMMIT.json          every file that the commit has
//     models--OWNER--NAME/refs/REVISION              a commit's hash
//     .locks/models--OWNER--NAME/HASH.lock           held with flock by whoever writes the blob
#pragma once

#include <limits.h>

#include "hub/listing.h"

typedef struct wf_hub_repository {
  char name[200];  // "owner/name", or only a name
  char folder[PATH_MAX], locks[PATH_MAX];
  char commit[WF_HUB_COMMIT_LENGTH + 1];  // empty until it is known
  char snapshot[PATH_MAX];
} wf_hub_repository;

// Finds the folders for `repository->name`, and the commit if the cache knows the revision.
wf_status wf_hub_cache_open(wf_hub_repository *repository, const char *revision);

// Fails if the repository has a folder that is read-only, as in a cache that is shared.
wf_status wf_hub_cache_check_writable(const wf_hub_repository *repository);

// Tells backup tools to skip the cache, if it can.
void wf_hub_cache_write_tag(const wf_hub_repository *repository);

wf_status wf_hub_cache_set_commit(wf_hub_repository *repository, const char *commit);

// Records that the revision is the repository's commit.
wf_status wf_hub_cache_write_ref(const wf_hub_repository *repository, const char *revision);

// The listing stays empty if the cache has none, or after a failure.
wf_status wf_hub_cache_read_listing(const wf_hub_repository *repository, wf_hub_listing *listing);
wf_status wf_hub_cache_write_listing(const wf_hub_repository *repository,
                                     const wf_hub_listing *listing);

// Whether a path, or the snapshot, has a file at its full size. They fail if that cannot be told.
wf_status wf_hub_find_whole(const char *path, int64_t size, bool *is_whole);
wf_status wf_hub_cache_find(const wf_hub_repository *repository, const wf_hub_file *file,
                            bool *is_whole);

// Puts the blob called `hash` into the snapshot.
wf_status wf_hub_cache_link(const wf_hub_repository *repository, const char *name,
                            const char *hash);

// Makes the folders that a file at `path` needs.
wf_status wf_hub_make_parents(const char *path);

// Fails with errno's reason why `path` cannot be written, and the remedy.
wf_status wf_hub_write_failure(const char *path);
