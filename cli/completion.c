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

static void print_bash_values(const flag *option) {
  if (option->choices) printf("words='%s'", option->choices);
  if (option->kind == PATH_NAME) printf("compopt -o default");
  puts(" ;;");
}

static void print_bash_command(const command *subcommand) {
  const flag *option;
  for (size_t i = 0; (option = flag_at(subcommand, i)); i++) {
    if (!option->value) continue;
    printf("    %s:--%s:*", subcommand->name, option->name);
    if (option->alias) printf(" | %s:--%s:*", subcommand->name, option->alias);
    if (option->letter) printf(" | %s:-%c:*", subcommand->name, option->letter);
    printf(") ");
    print_bash_values(option);
  }
  printf("    %s:*%s) words='--help", subcommand->name, subcommand->operands->value ? ":-*" : "");
  for (size_t i = 0; (option = flag_at(subcommand, i)); i++) printf(" --%s", option->name);
  puts("' ;;");
  if (!subcommand->operands->value) return;
  printf("    %s:*) ", subcommand->name);
  print_bash_values(subcommand->operands);
}

static void print_bash(void) {
  printf(
      "_weft() {\n  local words= command=${COMP_WORDS[1]}\n"
      "  ((COMP_CWORD > 1)) || command=help\n  case $command:$3:$2 in\n    help:*) words='");
  for (const command *const *subcommand = commands; *subcommand; subcommand++)
    printf("%s ", (*subcommand)->name);
  puts("help' ;;");
  for (const command *const *subcommand = commands; *subcommand; subcommand++)
    print_bash_command(*subcommand);
  puts(
      "  esac\n  mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$2\")\n}\n"
      "complete -F _weft weft");
}

static void print_zsh_value(const flag *option) {
  if (option->value) printf(":%s:%s", option->value, option->kind == PATH_NAME ? "_files" : "");
  if (option->choices) printf("(%s)", option->choices);
  putchar('\'');
}

static void print_zsh(void) {
  puts("#compdef weft\n_weft() {\n  if ((CURRENT == 2)); then\n    local -a names=(");
  for (const command *const *subcommand = commands; *subcommand; subcommand++) {
    printf("      '%s:", (*subcommand)->name);
    print_quoted((*subcommand)->summary, "'\\''", "");
    puts("'");
  }
  puts(
      "    )\n    _describe command names\n    return\n  fi\n  shift words\n  ((CURRENT--))\n"
      "  case $words[1] in");
  for (const command *const *subcommand = commands; *subcommand; subcommand++) {
    printf("    %s) _arguments '--help'", (*subcommand)->name);
    const flag *option;
    for (size_t i = 0; (option = flag_at(*subcommand, i)); i++) {
      printf(" \\\n      '*--%s%s[", option->name, option->value ? "=" : "");
      print_quoted(option->help, "'\\''", "[]\\");
      putchar(']');
      print_zsh_value(option);
    }
    for (option = (*subcommand)->operands; option->value; option++) {
      printf(option->repeats ? " '*" : " '");
      print_zsh_value(option);
    }
    puts(" ;;");
  }
  puts("  esac\n}\nif [[ $funcstack[1] == _weft ]]; then _weft; else compdef _weft weft; fi");
}

static void print_fish_line(const command *subcommand, const flag *option) {
  printf("complete -c weft -n '__fish_seen_subcommand_from %s'", subcommand->name);
  if (option->name) printf(" -l %s%s", option->name, option->value ? " -r" : "");
  if (option->letter) printf(" -s %c", option->letter);
  printf(option->kind == PATH_NAME ? " -F" : " -f");
  if (option->choices) printf(" -a '%s'", option->choices);
  printf(" -d '");
  print_quoted(option->help ?: option->value, "\\'", "\\");
  puts("'");
}

static void print_fish(void) {
  puts("complete -c weft -f");
  for (const command *const *subcommand = commands; *subcommand; subcommand++) {
    printf("complete -c weft -n __fish_use_subcommand -a %s -d '", (*subcommand)->name);
    print_quoted((*subcommand)->summary, "\\'", "\\");
    puts("'");
    const flag *option;
    for (size_t i = 0; (option = flag_at(*subcommand, i)); i++)
      print_fish_line(*subcommand, option);
    for (option = (*subcommand)->operands; option->value; option++)
      print_fish_line(*subcommand, option);
  }
}

int run_completion(const invocation *call) {
  if (strcasecmp(call->operands[0], "bash") == 0) print_bash();
  if (strcasecmp(call->operands[0], "zsh") == 0) print_zsh();
  if (strcasecmp(call->operands[0], "fish") == 0) print_fish();
  return EXIT_SUCCESS;
}
