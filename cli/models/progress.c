// A progress bar that redraws in place on a terminal, and stays out of the way in a log.
#include "progress.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>
#include <weft/memory.h>

#include "../output.h"

enum { BAR_WIDTH = 24, NAME_WIDTH = 32 };

bool is_verbose = true;
static bool is_drawn;
static volatile sig_atomic_t interrupted;

double seconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

// At most ten times a second.
static bool is_time_to_draw(void) {
  static int64_t last;
  int64_t tenths = (int64_t)(seconds_now() * 10);
  bool is_time = tenths != last && is_verbose && isatty(STDERR_FILENO);
  last = tenths;
  return is_time;
}

static void draw_bar(const char *name, int64_t done, int64_t total) {
  fputs("\r\033[K", stderr);
  print_escaped_bytes(stderr, name, strnlen(name, NAME_WIDTH));
  fputs(" [", stderr);
  for (int i = 1; i <= BAR_WIDTH; i++) {
    fputc(total && (double)done / (double)total * BAR_WIDTH >= i ? '#' : ' ', stderr);
  }
  fputs("] ", stderr);
  is_drawn = true;
}

void end_progress(void) {
  if (is_drawn) fputs("\r\033[K", stderr);
  is_drawn = false;
}

bool show_download(const char *file, int64_t done, int64_t total, void *unused) {
  (void)unused;
  if (done == total && done && is_verbose) {
    end_progress();
    fputs("downloaded ", stderr);
    print_escaped(stderr, file);
    bool is_large = total >= 1000000;
    fprintf(stderr, ", %.1f %s\n", (double)total / (is_large ? 1e6 : 1e3), is_large ? "MB" : "kB");
  } else if (is_time_to_draw()) {
    draw_bar(file, done, total);
    fprintf(stderr, "%.0f of %.0f MB", (double)done / 1e6, (double)total / 1e6);
  }
  return !interrupted;
}

bool show_tokens(int64_t done, int64_t total, void *activity) {
  if (done == total) {
    end_progress();
  } else if (is_time_to_draw()) {
    draw_bar(activity, done, total);
    fprintf(stderr, "%lld of %lld tokens", (long long)done, (long long)total);
  }
  return !interrupted;
}

static bool is_time_to_log(void) {
  static time_t last;
  time_t now = time(NULL);
  if (!last) last = now;
  if (now - last < 10) return false;
  last = now;
  return is_verbose;
}

bool show_count(const char *activity, int64_t done, int64_t total, const char *unit) {
  bool is_log = !isatty(STDERR_FILENO);
  if (!(is_log ? is_time_to_log() : is_time_to_draw())) return !interrupted;
  if (is_log) {
    fprintf(stderr, "%s: ", activity);
  } else {
    draw_bar(activity, done, total);
  }
  fprintf(stderr, "%lld ", (long long)done);
  if (total) fprintf(stderr, "of %lld ", (long long)total);
  fprintf(stderr, "%s%s", unit, is_log ? "\n" : "");
  return !interrupted;
}

static void note_interrupt(int number) {
  if (interrupted) {
    signal(number, SIG_DFL);
    raise(number);
  }
  interrupted = 1;
}

void catch_interrupts(void) {
  sigaction(SIGINT, &(struct sigaction){.sa_handler = note_interrupt, .sa_flags = SA_RESTART},
            NULL);
}

void catch_interrupts_of_input(void) {
  sigaction(SIGINT, &(struct sigaction){.sa_handler = note_interrupt}, NULL);
}

bool was_interrupted(void) { return interrupted; }
void forget_interrupt(void) { interrupted = 0; }

int64_t peak_memory(void) {
  wf_device device = wf_default_stream().device;
  wf_memory_usage usage = {.size = sizeof usage};
  if (device.kind != WF_CPU && !wf_get_memory_usage(device, &usage)) return usage.peak;
  struct rusage resources;
  return getrusage(RUSAGE_SELF, &resources) == 0 ? resources.ru_maxrss * 1024 : 0;
}
