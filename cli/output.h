// Printing text that came from a file or a user, which must not be able to steer the terminal.
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <weft/error.h>

bool is_utf8(const char *text);

// Prints with escapes for backslashes, control characters and bytes that are not UTF-8. Returns how
// many characters that takes; with `out` NULL, it only counts them.
size_t print_escaped(FILE *out, const char *text);
size_t print_escaped_bytes(FILE *out, const char *text, size_t length);

// Prints a model's text as it is, except that a terminal gets no control character but newlines and
// tabs.
void print_prose(const char *text, size_t length);

// Prints a JSON string, in which a byte that is not UTF-8 becomes U+FFFD.
void print_json_bytes(const char *text, size_t length);

// The same for a C string; NULL is null.
void print_json_string(const char *text);

// Prints the library's latest failure to the standard error, and returns the exit status for it.
int report_failure(void);
int report_no_memory(void);

// Makes a lack of memory the library's latest failure.
wf_status fail_for_memory(void);
