// Parses a command's flags and operands by its row of the table, and answers what was given.
#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "command.h"
#include "output.h"

int misuse(const command *subcommand, const char *complaint, const char *word) {
  fprintf(stderr, "weft: %s%s", complaint, word ? " " : "");
  if (word) print_escaped(stderr, word);
  fprintf(stderr, "; see `weft %s%s--help`\n", subcommand ? subcommand->name : "",
          subcommand ? " " : "");
  return EXIT_USAGE;
}

const flag *flag_at(const command *subcommand, size_t index) {
  for (const section *group = subcommand->sections; group->title; group++) {
    for (const flag *option = group->flags; option->name; option++) {
      if (index-- == 0) return option;
    }
  }
  return NULL;
}

static bool spells(const char *word, size_t length, const char *name) {
  return name && strlen(name) == length && strncmp(name, word, length) == 0;
}

// `name` is the first `length` bytes of a word, dashes included.
static const flag *find_flag(const command *subcommand, const char *name, size_t length) {
  const flag *option;
  for (size_t i = 0; (option = flag_at(subcommand, i)); i++) {
    if (name[1] != '-' && name[1] == option->letter) break;
    if (name[1] != '-') continue;
    if (spells(name + 2, length - 2, option->name) || spells(name + 2, length - 2, option->alias)) {
      break;
    }
  }
  return option;
}

static bool is_choice(const char *choices, const char *value) {
  for (size_t length; (length = strcspn(choices, " "));
       choices += length + (choices[length] != 0)) {
    if (strlen(value) == length && strncasecmp(choices, value, length) == 0) return true;
  }
  return false;
}

static int check_value(const command *subcommand, const flag *option, const char *value) {
  char complaint[200], *end;
  int at = snprintf(complaint, sizeof complaint, option->name ? "--%s" : "%s",
                    option->name ?: option->value);
  size_t room = sizeof complaint - (size_t)at;
  if (option->kind == CHOICE && !is_choice(option->choices, value)) {
    snprintf(complaint + at, room, " takes one of \"%s\", not", option->choices);
    return misuse(subcommand, complaint, value);
  }
  if (option->kind != WHOLE_NUMBER && option->kind != REAL_NUMBER) return EXIT_SUCCESS;

  errno = 0;
  double number =
      option->kind == REAL_NUMBER ? strtod(value, &end) : (double)strtoll(value, &end, 10);
  if (end != value && !*end && !errno && number >= option->low && number <= option->high) {
    return EXIT_SUCCESS;
  }
  if (option->kind == REAL_NUMBER) {
    snprintf(complaint + at, room, " takes a number from %.10g to %.10g, not", option->low,
             option->high);
  } else {
    snprintf(complaint + at, room, " takes a whole number from %.0f to %lld, not", option->low,
             option->high < 0x1p63 ? (long long)option->high : LLONG_MAX);
  }
  return misuse(subcommand, complaint, value);
}

// Takes `--name`, `--name=value`, `--name value`, the same with `-n`, or `-n3`, and leaves
// `*words` at the last word of it.
static int take_flag(invocation *call, char ***words) {
  const command *subcommand = call->command;
  const char *word = **words, *rest = word + (word[1] == '-' ? strcspn(word, "=") : 2);
  const flag *option = find_flag(subcommand, word, (size_t)(rest - word));
  // `-prompt` is a slip for `--prompt`, and not `-p` with a value.
  bool is_slip = word[1] != '-' && isalpha((unsigned char)*rest);
  if (!option || is_slip) return misuse(subcommand, "there is no flag", word);
  if (!option->value && *rest) return misuse(subcommand, "no value goes with", word);
  const char *value = !option->value ? "" : *rest ? rest + (*rest == '=') : *++*words;
  if (!value) return misuse(subcommand, "a value must follow", word);
  call->settings[call->setting_count++] = (setting){option, value};
  return check_value(subcommand, option, value);
}

static int check_complete(const invocation *call, int operand_count) {
  const command *subcommand = call->command;
  const flag *option;
  for (size_t i = 0; (option = flag_at(subcommand, i)); i++) {
    bool is_given = flag_value(call, option->name);
    char complaint[100];
    if (option->is_required && !is_given) {
      snprintf(complaint, sizeof complaint, "expected --%s %s", option->name, option->value);
      return misuse(subcommand, complaint, NULL);
    }
    if (option->needs && is_given && !flag_value(call, option->needs)) {
      snprintf(complaint, sizeof complaint, "--%s needs --%s", option->name, option->needs);
      return misuse(subcommand, complaint, NULL);
    }
  }
  const flag *next = &subcommand->operands[operand_count];
  return next->value && !next->repeats ? misuse(subcommand, "expected", next->value) : -1;
}

bool asks_for_help(const char *word) {
  return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

int parse_invocation(char **words, invocation *call) {
  const command *subcommand = call->command;
  int count = 0;
  for (bool takes_flags = true; *words; words++) {
    if (!takes_flags || (*words)[0] != '-' || !(*words)[1]) {
      if (!subcommand->operands[count].value) return misuse(subcommand, "did not expect", *words);
      if (check_value(subcommand, &subcommand->operands[count], *words)) return EXIT_USAGE;
      if (subcommand->operands[count].repeats) {
        call->repeated[call->repeated_count++] = *words;
      } else {
        call->operands[count++] = *words;
      }
    } else if (strcmp(*words, "--") == 0) {
      takes_flags = false;
    } else if (asks_for_help(*words)) {
      return print_help(subcommand);
    } else if (take_flag(call, &words)) {
      return EXIT_USAGE;
    }
  }
  return check_complete(call, count);
}

const char *flag_value_at(const invocation *call, const char *name, size_t index) {
  for (size_t i = 0; i < call->setting_count; i++) {
    const setting *given = &call->settings[i];
    if (strcmp(given->flag->name, name) == 0 && index-- == 0) return given->value;
  }
  return NULL;
}

const char *flag_value(const invocation *call, const char *name) {
  for (size_t i = call->setting_count; i-- > 0;) {
    if (strcmp(call->settings[i].flag->name, name) == 0) return call->settings[i].value;
  }
  return NULL;
}

int64_t flag_integer(const invocation *call, const char *name, int64_t fallback) {
  const char *value = flag_value(call, name);
  return value ? strtoll(value, NULL, 10) : fallback;
}

double flag_real(const invocation *call, const char *name, double fallback) {
  const char *value = flag_value(call, name);
  return value ? strtod(value, NULL) : fallback;
}

wf_optional_int flag_optional_integer(const invocation *call, const char *name) {
  return (wf_optional_int){flag_integer(call, name, 0), flag_value(call, name) != NULL};
}

wf_optional_float flag_optional_real(const invocation *call, const char *name) {
  return (wf_optional_float){flag_real(call, name, 0), flag_value(call, name) != NULL};
}

bool flag_is(const invocation *call, const char *name, const char *word) {
  return strcasecmp(flag_value(call, name) ?: "", word) == 0;
}
