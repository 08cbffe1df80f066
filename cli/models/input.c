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
#include <weft/error.h>

enum { MAX_TEXT_BYTES = 1 << 30, READ_SIZE = 1 << 16 };

// Gives why the file is no text, or NULL. `*text` is the caller's to free in either case.
static const char *read_all(FILE *file, char **text) {
  for (size_t length = 0, capacity = 0; length <= MAX_TEXT_BYTES;) {
    if (length + READ_SIZE >= capacity) {
      capacity = 2 * (capacity + READ_SIZE);
      char *larger = realloc(*text, capacity);
      if (!larger) return "out of memory";
      *text = larger;
    }
    size_t count = fread(*text + length, 1, READ_SIZE, file);
    if (memchr(*text + length, 0, count))
      return "it holds a NUL; save it as UTF-8 text, not UTF-16";
    length += count;
    (*text)[length] = '\0';
    if (count < READ_SIZE) return ferror(file) ? strerror(errno) : NULL;
  }
  return "it is larger than 1 GiB";
}

char *read_text_file(const char *path) {
  bool is_input = strcmp(path, "-") == 0;
  FILE *file = is_input ? stdin : fopen(path, "rb");
  char *text = NULL;
  const char *fault = file ? read_all(file, &text) : strerror(errno);
  if (file && !is_input) fclose(file);
  if (fault || !text) {
    wf_fail(WF_IO_ERROR, "%s: %s", is_input ? "the standard input" : path, fault);
    free(text);
    return NULL;
  }
  if (strncmp(text, "\xef\xbb\xbf", 3) == 0) memmove(text, text + 3, strlen(text) - 2);
  return text;
}

char *read_text_argument(const char *word) {
  if (strcmp(word, "-") == 0) return read_text_file(word);
  char *copy = strdup(word);
  if (!copy) wf_fail(WF_MEMORY_ERROR, "out of memory");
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

static char *read_plain_line(void) {
  char *line = NULL;
  size_t capacity = 0;
  ssize_t length = getline(&line, &capacity, stdin);
  if (length < 0) {
    free(line);
    clearerr(stdin);
    return NULL;
  }
  if (length && line[length - 1] == '\n') line[--length] = '\0';
  if (length && line[length - 1] == '\r') line[--length] = '\0';
  return line;
}

char *read_line(const char *prompt) {
  if (!isatty(STDIN_FILENO)) return read_plain_line();
  if (!editor.was_sought && isatty(STDOUT_FILENO)) find_editor();
  if (!editor.read) {
    fputs(prompt, stderr);
    return read_plain_line();
  }
  char *line = editor.read(prompt);
  if (line && *line) editor.remember(line);
  return line;
}
