// `weft completion`: the table of commands as a script for a shell's completion.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "command.h"

// Prints text between single quotes, with a backslash before each character of `special`.
static void print_quoted(const char *text, const char *quote, const char *special) {
  for (; *text; text++) {
    if (strchr(special, *text)) putchar('\\');
    printf(*text == '\'' ? "%s" : "%.1s", *text == '\'' ? quote : text);
  }
}

static void print_bash_values(const flag *f) {
  if (f->choices) printf("words='%s'", f->choices);
  if (f->kind == PATH_NAME) printf("compopt -o default");
  puts(" ;;");
}

static void print_bash_command(const command *c) {
  const flag *f;
  for (size_t i = 0; (f = flag_at(c, i)); i++) {
    if (!f->value) continue;
    printf("    %s:--%s:*", c->name, f->name);
    if (f->alias) printf(" | %s:--%s:*", c->name, f->alias);
    if (f->letter) printf(" | %s:-%c:*", c->name, f->letter);
    printf(") ");
    print_bash_values(f);
  }
  printf("    %s:*%s) words='--help", c->name, c->operands->value ? ":-*" : "");
  for (size_t i = 0; (f = flag_at(c, i)); i++) printf(" --%s", f->name);
  puts("' ;;");
  if (!c->operands->value) return;
  printf("    %s:*) ", c->name);
  print_bash_values(c->operands);
}

static void print_bash(void) {
  printf(
      "_weft() {\n  local words= command=${COMP_WORDS[1]}\n"
      "  ((COMP_CWORD > 1)) || command=help\n  case $command:$3:$2 in\n    help:*) words='");
  for (const command *const *c = commands; *c; c++) printf("%s ", (*c)->name);
  puts("help' ;;");
  for (const command *const *c = commands; *c; c++) print_bash_command(*c);
  puts(
      "  esac\n  mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$2\")\n}\n"
      "complete -F _weft weft");
}

static void print_zsh_value(const flag *f) {
  if (f->value) printf(":%s:%s", f->value, f->kind == PATH_NAME ? "_files" : "");
  if (f->choices) printf("(%s)", f->choices);
  putchar('\'');
}

static void print_zsh(void) {
  puts("#compdef weft\n_weft() {\n  if ((CURRENT == 2)); then\n    local -a names=(");
  for (const command *const *c = commands; *c; c++) {
    printf("      '%s:", (*c)->name);
    print_quoted((*c)->summary, "'\\''", "");
    puts("'");
  }
  puts(
      "    )\n    _describe command names\n    return\n  fi\n  shift words\n  ((CURRENT--))\n"
      "  case $words[1] in");
  for (const command *const *c = commands; *c; c++) {
    printf("    %s) _arguments '--help'", (*c)->name);
    const flag *f;
    for (size_t i = 0; (f = flag_at(*c, i)); i++) {
      printf(" \\\n      '*--%s%s[", f->name, f->value ? "=" : "");
      print_quoted(f->help, "'\\''", "[]\\");
      putchar(']');
      print_zsh_value(f);
    }
    for (f = (*c)->operands; f->value; f++) {
      printf(f->repeats ? " '*" : " '");
      print_zsh_value(f);
    }
    puts(" ;;");
  }
  puts("  esac\n}\nif [[ $funcstack[1] == _weft ]]; then _weft; else compdef _weft weft; fi");
}

static void print_fish_line(const command *c, const flag *f) {
  printf("complete -c weft -n '__fish_seen_subcommand_from %s'", c->name);
  if (f->name) printf(" -l %s%s", f->name, f->value ? " -r" : "");
  if (f->letter) printf(" -s %c", f->letter);
  printf(f->kind == PATH_NAME ? " -F" : " -f");
  if (f->choices) printf(" -a '%s'", f->choices);
  printf(" -d '");
  print_quoted(f->help ?: f->value, "\\'", "\\");
  puts("'");
}

static void print_fish(void) {
  puts("complete -c weft -f");
  for (const command *const *c = commands; *c; c++) {
    printf("complete -c weft -n __fish_use_subcommand -a %s -d '", (*c)->name);
    print_quoted((*c)->summary, "\\'", "\\");
    puts("'");
    const flag *f;
    for (size_t i = 0; (f = flag_at(*c, i)); i++) print_fish_line(*c, f);
    for (f = (*c)->operands; f->value; f++) print_fish_line(*c, f);
  }
}

int run_completion(const invocation *call) {
  if (strcasecmp(call->operands[0], "bash") == 0) print_bash();
  if (strcasecmp(call->operands[0], "zsh") == 0) print_zsh();
  if (strcasecmp(call->operands[0], "fish") == 0) print_fish();
  return EXIT_SUCCESS;
}
