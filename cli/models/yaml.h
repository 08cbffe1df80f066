// A YAML file of settings, as a flat list. It is read by libyaml, which is loaded when it is
// needed.
#pragma once

#include <weft/error.h>

// Hears of each value that is not null. `path` is the keys that lead to it, with dots between them,
// and a list's `value` is its items, with commas. A failure ends the reading.
typedef wf_status (*yaml_listener)(const char *path, const char *value, void *context);

// Reads mappings, nested to a few levels, of scalars and of lists of scalars. A failure's message
// starts with the line.
wf_status read_yaml(const char *text, yaml_listener hear, void *context);
