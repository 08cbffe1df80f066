// Escaping text for terminals and for JSON.
#include "output.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <weft/error.h>

// The length of the character at `text`, or 0 if that is not UTF-8.
static size_t decode(const uint8_t *text, size_t room, unsigned *code) {
  static const unsigned smallest[] = {0, 0, 0x80, 0x800, 0x10000};
  *code = text[0];
  if (*code < 0x80) return 1;
  size_t length = *code >= 0xf0 ? 4 : *code >= 0xe0 ? 3 : 2;
  if (*code < 0xc0 || *code >= 0xf8 || length > room) return 0;
  *code &= 0x7fU >> length;
  for (size_t i = 1; i < length; i++) {
    if ((text[i] & 0xc0) != 0x80) return 0;
    *code = *code << 6 | (text[i] & 0x3f);
  }
  bool is_surrogate = *code >= 0xd800 && *code <= 0xdfff;
  return *code < smallest[length] || *code > 0x10ffff || is_surrogate ? 0 : length;
}

bool is_utf8(const char *text) {
  unsigned code;
  for (size_t room = strlen(text), taken; room; text += taken, room -= taken) {
    if (!(taken = decode((const uint8_t *)text, room, &code))) return false;
  }
  return true;
}

// Includes the characters that break lines or turn the direction of text.
static bool is_control(unsigned code) {
  return code < 0x20 || (code >= 0x7f && code <= 0x9f) || (code >= 0x2028 && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069);
}

static size_t escape(FILE *out, const char *text, size_t length, bool is_json) {
  size_t width = 0;
  for (size_t i = 0, taken; i < length; i += taken ? taken : 1) {
    unsigned code;
    taken = decode((const uint8_t *)text + i, length - i, &code);
    char piece[16];
    if (!taken) {
      width += (size_t)(is_json ? snprintf(piece, sizeof piece, "\\ufffd")
                                : snprintf(piece, sizeof piece, "\\x%02x", (uint8_t)text[i]));
    } else if (code == '\n' || code == '\\' || (code == '"' && is_json)) {
      width += (size_t)snprintf(piece, sizeof piece, "\\%c", code == '\n' ? 'n' : text[i]);
    } else if (is_control(code)) {
      width += (size_t)snprintf(piece, sizeof piece, "\\u%04x", code);
    } else {
      snprintf(piece, sizeof piece, "%.*s", (int)taken, text + i);
      width++;
    }
    if (out) fputs(piece, out);
  }
  return width;
}

size_t print_escaped_bytes(FILE *out, const char *text, size_t length) {
  return escape(out, text, length, false);
}

size_t print_escaped(FILE *out, const char *text) { return escape(out, text, strlen(text), false); }

void print_prose(const char *text, size_t length) {
  if (!isatty(STDOUT_FILENO)) {
    fwrite(text, 1, length, stdout);
    return;
  }
  for (size_t i = 0, taken; i < length; i += taken ? taken : 1) {
    unsigned code;
    taken = decode((const uint8_t *)text + i, length - i, &code);
    bool is_safe = code == '\n' || code == '\t' || code > 0x9f || !is_control(code);
    if (is_safe) fwrite(text + i, 1, taken, stdout);
  }
}

void print_json_bytes(const char *text, size_t length) {
  putchar('"');
  escape(stdout, text, length, true);
  putchar('"');
}

void print_json_string(const char *text) {
  if (text) {
    print_json_bytes(text, strlen(text));
  } else {
    fputs("null", stdout);
  }
}

int report_failure(void) {
  fputs("weft: ", stderr);
  print_escaped(stderr, wf_last_error());
  fputc('\n', stderr);
  return EXIT_FAILURE;
}

wf_status fail_for_memory(void) { return wf_fail(WF_MEMORY_ERROR, "out of memory"); }

int report_no_memory(void) {
  fail_for_memory();
  return report_failure();
}
