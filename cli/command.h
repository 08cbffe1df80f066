// The table of commands, from which parsing and help both come.
#pragma once

#include <stdbool.h>

enum { EXIT_USAGE = 2, MAX_FLAGS = 32, MAX_OPERANDS = 4 };

typedef struct flag {
  const char *name;   // without the dashes
  const char *value;  // what help calls its value; NULL for a switch
  const char *help;
} flag;

typedef struct invocation {
  const struct command *command;
  const char *operands[MAX_OPERANDS];
  const char *values[MAX_FLAGS];  // for each of the command's flags
} invocation;

// Lists end at their first empty entry.
typedef struct command {
  const char *name;
  const char *operands[MAX_OPERANDS + 1];  // all are required
  const char *summary, *details;
  flag flags[MAX_FLAGS + 1];
  int (*run)(const invocation *call);  // gives the exit status
} command;

extern const command commands[];

// What was given for a flag: its value, "" for a switch, or NULL.
const char *flag_value(const invocation *call, const char *name);

int run_info(const invocation *call);
int run_inspect(const invocation *call);
