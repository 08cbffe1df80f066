// The table of commands as help, and as a manual page.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weft/common.h>

#include "command.h"

enum { LINE_WIDTH = 79, HELP_COLUMN = 30, TEXT_ROOM = 400 };

static const char *spell_flag(const flag *option, char text[TEXT_ROOM]) {
  int at = option->letter ? snprintf(text, TEXT_ROOM, "-%c, ", option->letter) : 0;
  snprintf(text + at, (size_t)(TEXT_ROOM - at), "--%s%s%s%s%s", option->name,
           option->alias ? ", --" : "", option->alias ?: "", option->value ? " " : "",
           option->value ?: "");
  return text;
}

static const char *describe_flag(const flag *option, char text[TEXT_ROOM]) {
  int at = option->needs ? snprintf(text, TEXT_ROOM, "with --%s: ", option->needs) : 0;
  snprintf(text + at, (size_t)(TEXT_ROOM - at), option->choices ? "%s [%s]" : "%s", option->help,
           option->choices);
  return text;
}

static const char *spell_usage(const command *subcommand, char text[TEXT_ROOM]) {
  int at = snprintf(text, TEXT_ROOM, "weft %s", subcommand->name);
  const flag *option;
  for (size_t i = 0; (option = flag_at(subcommand, i)); i++) {
    if (!option->is_required) continue;
    at += snprintf(text + at, (size_t)(TEXT_ROOM - at), " --%s %s", option->name, option->value);
  }
  if (subcommand->sections->title) at += snprintf(text + at, (size_t)(TEXT_ROOM - at), " [FLAGS]");
  for (option = subcommand->operands; option->value; option++) {
    at += snprintf(text + at, (size_t)(TEXT_ROOM - at), " %s%s", option->value,
                   option->repeats ? "..." : "");
  }
  return text;
}

// The line has reached `indent` already.
static void print_wrapped(const char *text, int indent) {
  for (int column = indent; *text; text += *text == ' ') {
    int length = (int)strcspn(text, " ");
    if (column > indent && column + 1 + length > LINE_WIDTH) {
      column = printf("\n%*s", indent, "") - 1;
    }
    column += printf(column > indent ? " %.*s" : "%.*s", length, text);
    text += length;
  }
  putchar('\n');
}

int print_overview(bool was_asked_for) {
  FILE *out = was_asked_for ? stdout : stderr;
  fputs("Usage: weft COMMAND [FLAGS]\n\nCommands:\n", out);
  for (const command *const *subcommand = commands; *subcommand; subcommand++) {
    fprintf(out, "  %-12s%s\n", (*subcommand)->name, (*subcommand)->summary);
  }
  fputs("\n`weft COMMAND --help` describes one, and `weft --version` gives the version.\n", out);
  return was_asked_for ? EXIT_SUCCESS : EXIT_USAGE;
}

int print_help(const command *subcommand) {
  char text[TEXT_ROOM];
  printf("Usage: %s\n\n%s.\n", spell_usage(subcommand, text), subcommand->summary);
  print_wrapped(subcommand->details, 0);
  for (const section *group = subcommand->sections; group->title; group++) {
    printf("\n%s:\n", group->title);
    for (const flag *option = group->flags; option->name; option++) {
      int width = printf("  %s", spell_flag(option, text));
      if (width > HELP_COLUMN - 2) width = printf("\n") - 1;
      printf("%*s", HELP_COLUMN - width, "");
      print_wrapped(describe_flag(option, text), HELP_COLUMN);
    }
  }
  return EXIT_SUCCESS;
}

// Prints `request`, and then a line of text in which nothing is special to roff.
static void print_roff(const char *request, const char *text) {
  printf("%s\\&", request);
  for (; *text; text++) printf(*text == '-' ? "\\-" : *text == '\\' ? "\\e" : "%c", *text);
  putchar('\n');
}

static void print_manual_entry(const command *subcommand) {
  char text[TEXT_ROOM];
  print_roff(".SS ", spell_usage(subcommand, text));
  snprintf(text, sizeof text, "%s.", subcommand->summary);
  print_roff("", text);
  print_roff("", subcommand->details);
  for (const section *group = subcommand->sections; group->title; group++) {
    print_roff(".PP\n.I ", group->title);
    for (const flag *option = group->flags; option->name; option++) {
      print_roff(".TP\n.B ", spell_flag(option, text));
      print_roff("", describe_flag(option, text));
    }
  }
}

int run_manual(const invocation *call) {
  (void)call;
  static const char *const variables[][2] = {
      {"WEFT_DEVICE", "The device: cpu, cuda or vulkan. By default it is the best one found."},
      {"WEFT_THREADS", "How many threads compute on the CPU."},
      {"HF_HOME, HF_HUB_CACHE", "Where downloaded models are kept."},
      {"HF_TOKEN", "The access token for gated and private models."},
      {"HF_ENDPOINT, HF_HUB_OFFLINE", "Another hub to download from, or none."}};
  printf(
      ".TH WEFT 1 \"\" \"Weft %s\"\n.SH NAME\nweft \\- run and inspect machine\\-learning models\n"
      ".SH SYNOPSIS\n.B weft\n.I COMMAND\n[\\fIFLAGS\\fR]\n.SH COMMANDS\n",
      wf_version());
  for (const command *const *subcommand = commands; *subcommand; subcommand++)
    print_manual_entry(*subcommand);
  puts(".SH ENVIRONMENT");
  for (size_t i = 0; i < COUNT_OF(variables); i++) {
    print_roff(".TP\n.B ", variables[i][0]);
    print_roff("", variables[i][1]);
  }
  puts(".SH EXIT STATUS\n0 for success, 1 for a failure and 2 for a mistake on the command line.");
  return EXIT_SUCCESS;
}
