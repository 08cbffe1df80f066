// JSON values as text that Python reads back unchanged.
#pragma once

#include "base/json.h"
#include "base/text.h"

// Appends a value, with an object's members on lines of their own.
void wf_json_print(wf_text *text, const wf_json *value);
