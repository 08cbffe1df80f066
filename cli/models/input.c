// Reads whole texts, and lines through libedit, which is loaded at run time.
#include "input.h"

#include <dlfcn.h>
#include <errno.h>
#include <langinfo.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../output.h"

enum { MAX_INPUT_BYTES = 1 << 30, MAX_LINE_BYTES = 1 << 26, READ_SIZE = 1 << 16 };

static const char HOLDS_NUL[] = "it holds a NUL; save it as UTF-8 text, not UTF-16";
static bool was_input_taken;

static wf_status fail_to_read(const char *path, const char *fault) {
  return wf_fail(WF_IO_ERROR, "%s: %s", strcmp(path, "-") ? path : "the standard input", fault);
}

// Two flags cannot both have all of the standard input, and the second would get nothing.
static wf_status check_input_is_free(void) {
  return was_input_taken ? fail_to_read("-", "it can be read only once; use a file") : WF_OK;
}

static void drop_byte_order_mark(char *text) {
  if (strncmp(text, "\xef\xbb\xbf", 3) == 0) memmove(text, text + 3, strlen(text) - 2);
}

static void make_line_feeds(char *text) {
  for (const char *from = text; (*text = *from++); text++) {
    if (*text != '\r') continue;
    *text = '\n';
    from += *from == '\n';
  }
}

// Gives why the file is of no use, or NULL. `*bytes` is the caller's to free in either case.
static const char *read_all(FILE *file, bool is_text, char **bytes, size_t *size) {
  for (size_t capacity = *size = 0; *size <= MAX_INPUT_BYTES;) {
    if (*size + READ_SIZE >= capacity) {
      capacity = 2 * (capacity + READ_SIZE);
      char *larger = realloc(*bytes, capacity);
      if (!larger) return "out of memory";
      *bytes = larger;
    }
    size_t count = fread(*bytes + *size, 1, READ_SIZE, file);
    if (is_text && memchr(*bytes + *size, 0, count)) return HOLDS_NUL;
    *size += count;
    (*bytes)[*size] = '\0';
    if (count < READ_SIZE) return ferror(file) ? strerror(errno) : NULL;
  }
  return "it is larger than 1 GiB";
}

static char *read_file(const char *path, bool is_text, size_t *size) {
  bool is_input = strcmp(path, "-") == 0;
  if (is_input && check_input_is_free()) return NULL;
  was_input_taken |= is_input;
  FILE *file = is_input ? stdin : fopen(path, "rb");
  char *bytes = NULL;
  const char *fault = file ? read_all(file, is_text, &bytes, size) : strerror(errno);
  if (file && !is_input) fclose(file);
  if (bytes && !fault) return bytes;
  fail_to_read(path, fault);
  free(bytes);
  return NULL;
}

char *read_binary_file(const char *path, size_t *size) { return read_file(path, false, size); }

char *read_text_file(const char *path, line_ends ends) {
  size_t size;
  char *text = read_file(path, true, &size);
  if (text) drop_byte_order_mark(text);
  if (text && ends == AS_LINE_FEEDS) make_line_feeds(text);
  return text;
}

char *read_text_argument(const char *word, line_ends ends) {
  if (strcmp(word, "-") == 0) return read_text_file(word, ends);
  char *copy = strdup(word);
  if (!copy) fail_for_memory();
  return copy;
}

static struct {
  bool was_sought;
  char *(*read)(const char *prompt);
  int (*remember)(const char *line);
} editor;

static void find_editor(void) {
  editor.was_sought = true;
  void *library = dlopen("libedit.so.2", RTLD_NOW) ?: dlopen("libedit.so.0", RTLD_NOW);
  if (!library) return;
  editor.remember = (int (*)(const char *))dlsym(library, "add_history");
  if (editor.remember) editor.read = (char *(*)(const char *))dlsym(library, "readline");
  // In any other locale, libedit drops or misreads what is not ASCII.
  setlocale(LC_CTYPE, "");
  if (strcmp(nl_langinfo(CODESET), "UTF-8") != 0) setlocale(LC_CTYPE, "C.UTF-8");
}

wf_status open_lines(line_reader *lines, const char *path) {
  bool is_input = strcmp(path, "-") == 0;
  if (is_input && check_input_is_free()) return wf_last_status();
  was_input_taken |= is_input;
  *lines = (line_reader){is_input ? stdin : fopen(path, "rb"), .path = path};
  return lines->file ? WF_OK : fail_to_read(path, strerror(errno));
}

void close_lines(line_reader *lines) {
  if (lines->file && lines->file != stdin) fclose(lines->file);
}

// Copies a line, and gives what ended it: LF, CR, a NUL or EOF; or another byte if it is too long.
static int copy_line(line_reader *lines, FILE *into) {
  int byte = getc(lines->file);
  if (byte == '\n' && lines->ending == '\r') byte = getc(lines->file);
  for (size_t room = MAX_LINE_BYTES; byte > 0 && byte != '\n' && byte != '\r' && room; room--) {
    if (putc(byte, into) == EOF) break;
    byte = getc(lines->file);
  }
  return lines->ending = byte;
}

wf_status next_line(line_reader *lines, char **line) {
  size_t length = 0;
  *line = NULL;
  FILE *memory = open_memstream(line, &length);
  if (!memory) return fail_to_read(lines->path, "out of memory");
  int ending = copy_line(lines, memory);
  bool is_interrupted = ferror(lines->file) && errno == EINTR;
  const char *fault = ferror(lines->file) && !is_interrupted ? strerror(errno) : NULL;
  if (!ending) fault = HOLDS_NUL;
  if (ending > 0 && ending != '\n' && ending != '\r') fault = "a line is longer than 64 MiB";
  if (ferror(memory)) fault = "out of memory";
  if (fclose(memory) != 0) fault = "out of memory";
  clearerr(lines->file);
  if (!fault) drop_byte_order_mark(*line);
  if (fault || is_interrupted || (ending == EOF && !**line)) {
    free(*line);
    *line = NULL;
  }
  return fault ? fail_to_read(lines->path, fault) : WF_OK;
}

static wf_status read_plain_line(char **line) {
  static line_reader input = {.path = "-"};
  input.file = stdin;
  return next_line(&input, line);
}

wf_status read_line(const char *prompt, char **line) {
  *line = NULL;
  if (!isatty(STDIN_FILENO)) return check_input_is_free() ?: read_plain_line(line);
  if (!editor.was_sought && isatty(STDOUT_FILENO)) find_editor();
  if (!editor.read) {
    fputs(prompt, stderr);
    return read_plain_line(line);
  }
  *line = editor.read(prompt);
  if (*line && **line) editor.remember(*line);
  return WF_OK;
}
