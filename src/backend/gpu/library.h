// Picks from the kernel libraries what one kernel needs, which keeps its compilation short.
#pragma once

#include "base/text.h"

// Appends kernel text without its comments and blank lines.
void wf_gpu_append_code(wf_text *text, const char *code, size_t length);

// Appends to `chosen` the paragraphs of `library` that define a function or macro that `users`
// mentions, and those that they need in turn, which come earlier. Adds them to `users` too.
void wf_gpu_choose_paragraphs(const char *library, wf_text *users, wf_text *chosen);
