// Text from a file, a pipe or the keyboard. It loses a byte order mark, and the caller frees it.
#pragma once

#include <stdio.h>
#include <weft/error.h>

// Whether CRLF and CR become LF, as they do when Python reads text.
typedef enum line_ends { AS_WRITTEN, AS_LINE_FEEDS } line_ends;

// All of a file, or of the standard input for "-"; NULL, with the thread's latest failure set, if
// it cannot be read or is no text.
char *read_text_file(const char *path, line_ends ends);

// The same for any bytes, which stay as they are.
char *read_binary_file(const char *path, size_t *size);

// `word`, or for "-" the standard input; as above.
char *read_text_argument(const char *word, line_ends ends);

// Gives a line without its ending; NULL at the end of the input or after a signal. A terminal gets
// the prompt, and editing and history if libedit is installed.
wf_status read_line(const char *prompt, char **line);

// A file, or the standard input for "-", whose lines may end in LF, CRLF or CR.
typedef struct line_reader {
  FILE *file;
  const char *path;
  int ending;  // of the latest line
} line_reader;

wf_status open_lines(line_reader *lines, const char *path);
void close_lines(line_reader *lines);

// As read_line.
wf_status next_line(line_reader *lines, char **line);
