// A folder that appears whole or not at all: it is filled under another name, and then renamed.
#pragma once

#include <limits.h>

#include "base/file.h"

typedef struct wf_new_folder {
  char path[PATH_MAX];
  char draft[PATH_MAX];  // where its files are written
} wf_new_folder;

// Fails if there is anything at `path` but an empty folder.
wf_status wf_new_folder_begin(wf_new_folder *folder, const char *path);

// Adds a copy of the file with that name in another folder, if there is one.
wf_status wf_new_folder_copy(const wf_new_folder *folder, const char *name, const char *from);

// Puts the folder in its place if `status` is WF_OK, and otherwise removes what was written.
wf_status wf_new_folder_end(wf_new_folder *folder, wf_status status);
