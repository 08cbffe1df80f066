// Replacing several files of a folder as one, so that a failure or a kill leaves all old or all
// new.
//
// They are written in FOLDER/.weft-draft. The update happens when that is renamed to .weft-saved,
// from where they are then moved into place. Until they are, readers find them there, and the next
// update moves them first.
#pragma once

#include <limits.h>
#include <weft/error.h>

typedef struct wf_folder_update {
  const char *folder;
  int descriptor;                         // of the folder, with a lock against other updates
  char draft[PATH_MAX], saved[PATH_MAX];  // the new files are to be written in the first
} wf_folder_update;

// Makes the folder if need be, and waits for any other process's update of it.
wf_status wf_folder_update_begin(wf_folder_update *update, const char *folder);

// Gives the path where a file's new contents are to be written. It keeps the old one's permissions.
wf_status wf_folder_update_add(const wf_folder_update *update, const char *name,
                               char path[PATH_MAX]);

// Makes the update if `status` is WF_OK, and otherwise removes what was written.
wf_status wf_folder_update_end(wf_folder_update *update, wf_status status);

// For a reader: the path of a file's latest version, and whether there is any.
wf_status wf_folder_find_latest(const char *folder, const char *name, char path[PATH_MAX],
                                bool *exists);
