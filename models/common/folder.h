// The small files of a model's folder. A failure's message starts with the file's path.
//
// A question that the system fails to answer gets a yes, so that nothing is passed over in silence
// and the attempt to read it gives the cause.
#pragma once

#include <limits.h>
#include <weft/models/hub.h>

#include "base/file.h"
#include "base/json.h"

// The files of a folder of adapters. It has mlx-lm's weights, or else PEFT's.
#define WF_ADAPTER_CONFIG "adapter_config.json"
#define WF_ADAPTER_WEIGHTS "adapters.safetensors"
#define WF_PEFT_WEIGHTS "adapter_model.safetensors"

// wf_hub_resolve with a caller's options, which may be NULL, for a loader that knows whether it
// needs the weights.
char *wf_find_model(const char *model, const wf_hub_options *given, bool no_weights);

bool wf_is_folder(const char *path);

// The failure that errno tells of.
wf_status wf_path_failure(const char *path);

bool wf_ends_with(const char *name, const char *ending);

// snprintf for a path or a URL, which fails if it does not fit.
wf_status wf_format_path(char path[PATH_MAX], const char *format, ...) WF_PRINTF(2, 3);

// Makes `path` hold "folder/name".
wf_status wf_folder_path(const char *folder, const char *name, char path[PATH_MAX]);

// Whether the folder has an entry called `name`, even if that is a broken link.
bool wf_folder_has(const char *folder, const char *name);

// Visits the name of each entry, up to the first failure. A folder that is absent has none.
wf_status wf_folder_each(const char *folder, wf_status (*visit)(const char *name, void *context),
                         void *context);

// Removes a folder of plain files, as far as it can.
void wf_folder_remove(const char *folder);

// The JSON object, or list, in a file. Its values live in `arena`.
wf_status wf_read_json_object(const char *path, wf_arena *arena, wf_json *object);
wf_status wf_read_json_list(const char *path, wf_arena *arena, wf_json *list);

// The object in a file of a folder. One that is absent reads as an empty object.
wf_status wf_folder_read_json(const char *folder, const char *name, wf_arena *arena,
                              wf_json *object);

// Makes the folders above `path`. If it cannot, it gives false with errno set, and `failed` holds
// the one at fault.
bool wf_make_parents(const char *path, char failed[PATH_MAX]);

// Replaces a file whole, in a folder that is made if need be. The second prints a value.
wf_status wf_folder_write(const char *folder, const char *name, wf_bytes bytes);
wf_status wf_folder_write_json(const char *folder, const char *name, const wf_json *value);
