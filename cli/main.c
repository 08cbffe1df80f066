// Parses the command line by the table of commands, and prints help from it.
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weft/common.h>

#include "command.h"
#include "output.h"

static const flag help_flag = {"help", NULL, "show this help"};

static void print_flag(const flag *f) {
  int width = printf("  --%s %s", f->name, f->value ? f->value : "");
  printf("%*s%s\n", width < 14 ? 14 - width : 1, "", f->help);
}

static int print_overview(FILE *out) {
  fputs("Usage: weft COMMAND [FLAGS]\n\nCommands:\n", out);
  for (const command *c = commands; c->name; c++) fprintf(out, "  %-12s%s\n", c->name, c->summary);
  fputs("\n`weft COMMAND --help` describes one, and `weft --version` gives the version.\n", out);
  return out == stdout ? EXIT_SUCCESS : EXIT_USAGE;
}

static int print_help(const command *c) {
  printf("Usage: weft %s [FLAGS]", c->name);
  for (const char *const *operand = c->operands; *operand; operand++) printf(" %s", *operand);
  printf("\n\n%s.\n%s\n\nFlags:\n", c->summary, c->details);
  for (const flag *f = c->flags; f->name; f++) print_flag(f);
  print_flag(&help_flag);
  return EXIT_SUCCESS;
}

static int misuse(const command *c, const char *complaint, const char *word) {
  fprintf(stderr, "weft: %s ", complaint);
  print_escaped(stderr, word, strlen(word));
  fprintf(stderr, "; see `weft %s%s--help`\n", c ? c->name : "", c ? " " : "");
  return EXIT_USAGE;
}

static const flag *find_flag(const command *c, const char *name, size_t length) {
  for (const flag *f = c->flags; f->name; f++) {
    if (strlen(f->name) == length && strncmp(f->name, name, length) == 0) return f;
  }
  return NULL;
}

const char *flag_value(const invocation *call, const char *name) {
  const flag *f = find_flag(call->command, name, strlen(name));
  return f ? call->values[f - call->command->flags] : NULL;
}

// Takes `--name`, `--name=value` or `--name value`, and leaves `*words` at the last word of it.
static int take_flag(invocation *call, char ***words) {
  const command *c = call->command;
  const char *word = **words, *equals = strchr(word, '=');
  const flag *f = word[1] == '-' ? find_flag(c, word + 2, strcspn(word + 2, "=")) : NULL;
  if (!f) return misuse(c, "there is no flag", word);
  if (!f->value && equals) return misuse(c, "no value goes with", word);
  const char *value = !f->value ? "" : equals ? equals + 1 : *++*words;
  call->values[f - c->flags] = value;
  return value ? EXIT_SUCCESS : misuse(c, "a value must follow", word);
}

static bool asks_for_help(const char *word) {
  return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

static int run_command(const command *c, char **words) {
  invocation call = {.command = c};
  int count = 0;
  for (bool takes_flags = true; *words; words++) {
    if (!takes_flags || (*words)[0] != '-' || !(*words)[1]) {
      if (!c->operands[count]) return misuse(c, "did not expect", *words);
      call.operands[count++] = *words;
    } else if (strcmp(*words, "--") == 0) {
      takes_flags = false;
    } else if (asks_for_help(*words)) {
      return print_help(c);
    } else if (take_flag(&call, &words)) {
      return EXIT_USAGE;
    }
  }
  return c->operands[count] ? misuse(c, "expected", c->operands[count]) : c->run(&call);
}

static int run(char **words) {
  if (!*words) return print_overview(stderr);
  if (strcmp(*words, "--version") == 0) {
    printf("weft %s\n", wf_version());
    return EXIT_SUCCESS;
  }
  bool wants_help = asks_for_help(*words) || strcmp(*words, "help") == 0;
  if (wants_help && !*++words) return print_overview(stdout);
  for (const command *c = commands; c->name; c++) {
    if (strcmp(*words, c->name) == 0) return wants_help ? print_help(c) : run_command(c, words + 1);
  }
  return misuse(NULL, "there is no command", *words);
}

int main(int count, char **words) {
  int status = run(words + (count > 0));
  if (fflush(stdout) == 0 && !ferror(stdout)) return status;
  fprintf(stderr, "weft: cannot write the output: %s\n", strerror(errno));
  return EXIT_FAILURE;
}
