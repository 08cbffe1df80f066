// Finds the command that is asked for, and runs it.
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <weft/error.h>

#include "command.h"
#include "output.h"

static int run_command(const command *subcommand, char **words, size_t most) {
  invocation call = {.command = subcommand,
                     .repeated = calloc(most, sizeof *call.repeated),
                     .settings = calloc(most, sizeof *call.settings)};
  int status = call.repeated && call.settings ? parse_invocation(words, &call) : report_no_memory();
  if (status < 0) status = subcommand->run(&call);
  free(call.repeated);
  free(call.settings);
  return status;
}

static int run(char **words, size_t most) {
  if (!*words) return print_overview(false);
  if (strcmp(*words, "--version") == 0) {
    printf("weft %s\n", wf_version());
    return EXIT_SUCCESS;
  }
  bool wants_help = asks_for_help(*words) || strcmp(*words, "help") == 0;
  if (wants_help && !*++words) return print_overview(true);
  for (const command *const *subcommand = commands; *subcommand; subcommand++) {
    if (strcmp(*words, (*subcommand)->name) != 0) continue;
    return wants_help ? print_help(*subcommand) : run_command(*subcommand, words + 1, most);
  }
  return misuse(NULL, "there is no command", *words);
}

// A file or a socket would otherwise take a closed stream's number, and get its output. Using the
// stream still fails, since it is opened the wrong way round.
static void occupy_closed_streams(void) {
  for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

int main(int count, char **words) {
  occupy_closed_streams();
  int status = run(words + (count > 0), (size_t)count);
  if (fflush(stdout) == 0 && !ferror(stdout)) return status;
  fprintf(stderr, "weft: cannot write the output: %s\n", strerror(errno));
  return EXIT_FAILURE;
}
