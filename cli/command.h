// The table of commands, from which parsing, help, the manual page and shell completion all come.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <weft/common.h>

enum { EXIT_USAGE = 2, MAX_SECTIONS = 6, MAX_OPERANDS = 2 };

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

// The parser checks values, so that a mistake shows before any work is done.
typedef enum value_kind { ANY_TEXT, PATH_NAME, WHOLE_NUMBER, REAL_NUMBER, CHOICE } value_kind;

typedef struct flag {
  const char *name;   // without the dashes
  const char *value;  // what help calls its value; NULL for a switch
  const char *help;
  value_kind kind;
  double low, high;     // of a number
  const char *choices;  // with spaces between them; their case does not matter
  char letter;          // a short form
  const char *alias;    // a second name
  const char *needs;    // another flag, without which this one would do nothing and is refused
  bool is_required;
  bool repeats;  // of the last operand: there may be any number of it, or none
} flag;

// Lists end at their first empty entry.
typedef struct section {
  const char *title;
  const flag *flags;
} section;

typedef struct setting {
  const flag *flag;
  const char *value;  // "" for a switch
} setting;

typedef struct invocation {
  const struct command *command;
  const char *operands[MAX_OPERANDS];
  const char **repeated;  // the words of an operand that repeats
  size_t repeated_count;
  setting *settings;  // in the order they were given
  size_t setting_count;
} invocation;

typedef struct command {
  const char *name;
  flag operands[MAX_OPERANDS + 1];  // they have a `value` but no `name`
  const char *summary, *details;
  section sections[MAX_SECTIONS + 1];
  int (*run)(const invocation *call);  // gives the exit status
} command;

// Ends in NULL.
extern const command *const commands[];

#define JSON_FLAG \
  { .name = "json", .help = "print one JSON object" }

// A command's flags, numbered from 0 across its sections; NULL past the last.
const flag *flag_at(const command *subcommand, size_t index);

// Fills `call` from the words after the command's name. Its two lists have room for one item for
// each word. It gives an exit status, or -1 if the command is to run.
int parse_invocation(char **words, invocation *call);

// Reports a mistake on the command line, and gives the exit status for it. `subcommand` and `word`
// may be NULL.
int misuse(const command *subcommand, const char *complaint, const char *word);

// What was last given for a flag: its value, "" for a switch, or NULL.
const char *flag_value(const invocation *call, const char *name);
int64_t flag_integer(const invocation *call, const char *name, int64_t fallback);
double flag_real(const invocation *call, const char *name, double fallback);

// The same for an option of the library's, which is unset if the flag is not given.
wf_optional_int flag_optional_integer(const invocation *call, const char *name);
wf_optional_float flag_optional_real(const invocation *call, const char *name);

// Whether a flag's value is that word, in any case.
bool flag_is(const invocation *call, const char *name, const char *word);

// For a flag that may be repeated: its value number `index`, or NULL.
const char *flag_value_at(const invocation *call, const char *name, size_t index);

bool asks_for_help(const char *word);
int print_overview(bool was_asked_for);
int print_help(const command *subcommand);

int run_info(const invocation *call);
int run_inspect(const invocation *call);
int run_kernel(const invocation *call);
int run_manual(const invocation *call);
int run_completion(const invocation *call);
