// Text from a file, a pipe or the keyboard.
#pragma once

#include <stdbool.h>

// All of a file, or of the standard input for "-", without a byte order mark; NULL, with the
// thread's latest failure set, if it cannot be read or is no text. The caller frees it.
char *read_text_file(const char *path);

// `word`, or for "-" the standard input; as above.
char *read_text_argument(const char *word);

// A line without its ending, which the caller frees; NULL at the end of the input or after a
// signal. A terminal gets the prompt, and editing and history if libedit is installed.
char *read_line(const char *prompt);
