// Runs the conformance table on the device and instruction set that the environment selects.
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "harness.h"

enum { MAX_ROWS = 4096, EXIT_USAGE = 2, EXIT_ABSENT = 77 };

static const char USAGE[] =
    "usage: conformance [options] [FILTER...]\n"
    "  FILTER       run only the cases whose description holds one of these texts\n"
    "  --list       print the cases and run nothing\n"
    "  --ops        print the ops that rows cover\n"
    "  --quick      run a sample\n"
    "  --glance     run one case of each row\n"
    "  --all        on a GPU, run every case that the CPU does\n"
    "  --shard I/N  run part I of N, counting from 0\n"
    "  --seed S     draw other values, samples and random programs\n"
    "  --verbose    print each case with its time\n";

static struct {
  bool lists_cases, lists_ops, is_quick, is_glance, runs_all, is_verbose;
  uint64_t seed, shard, shard_count;
  char **filters;
  int filter_count;
} settings = {.shard_count = 1};

static const row *table[MAX_ROWS];
static int row_count, passed, failed, skipped;

// The case that is running.
static char description[512];
static bool has_failed;

void add_rows(const row *rows, int count) {
  if (row_count + count > MAX_ROWS) {
    fprintf(stderr, "conformance: more than %d rows\n", MAX_ROWS);
    exit(EXIT_FAILURE);
  }
  for (int i = 0; i < count; i++) table[row_count++] = &rows[i];
}

bool fail(const char *format, ...) {
  if (has_failed) return false;
  has_failed = true;
  va_list arguments;
  va_start(arguments, format);
  printf("FAIL %s: ", description);
  vprintf(format, arguments);
  putchar('\n');
  va_end(arguments);
  return false;
}

void note(const char *format, ...) {
  if (!settings.is_verbose) return;
  va_list arguments;
  va_start(arguments, format);
  vprintf(format, arguments);
  putchar('\n');
  va_end(arguments);
}

static void report_crash(int signal_number) {
  const char *parts[] = {"FAIL ", description, ": crashed\n"};
  for (int i = 0; i < COUNT(parts); i++)
    if (write(STDOUT_FILENO, parts[i], strlen(parts[i])) < 0) break;
  raise(signal_number);
}

// Leaves alone the handlers of a sanitizer, which says more.
static void watch_for_crashes(void) {
  static const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
  for (int i = 0; i < COUNT(signals); i++) {
    struct sigaction old, action = {.sa_handler = report_crash, .sa_flags = SA_RESETHAND};
    if (sigaction(signals[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL)
      sigaction(signals[i], &action, NULL);
  }
}

static void describe(const test_case *c) {
  static const char *const checks[] = {"values", "error", "vjp", "jvp", "second-order", "vmap"};
  static const char *const layouts[] = {"row-major", "transposed", "broadcast", "reversed",
                                        "sliced",    "strided",    "mixed"};
  if (c->check == OWN_TEST)
    snprintf(description, sizeof description, "%s #%d.", c->row->name, c->repeat);
  else
    snprintf(description, sizeof description, "%s %s %s %s%s [%s]", c->row->name, checks[c->check],
             wf_dtype_name(c->dtype), c->is_lazy ? "lazy-" : "", layouts[c->layout], c->form);
}

static bool is_selected(const test_case *c) {
  bool matches = settings.filter_count == 0;
  for (int i = 0; i < settings.filter_count; i++)
    matches |= strstr(description, settings.filters[i]) != NULL;
  // The cases of one row and dtype share kernels, so they share a shard.
  seed_random((uint64_t)c->repeat << 8 | c->dtype, c->row->name);
  return matches && random_bits() % settings.shard_count == settings.shard;
}

static bool device_has(wf_dtype dtype) {
  WF_SCOPE;
  wf_array one = wf_scalar(1, dtype);
  return WF_EVAL(wf_add(one, one)) != WF_UNSUPPORTED_ERROR;
}

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static int64_t count_fallbacks(void) {
  wf_statistics now = {.size = sizeof now};
  wf_get_statistics(&now);
  return now.fallbacks;
}

static void run_case(const test_case *c) {
  if ((c->dtype == WF_FLOAT64 && !device_has(c->dtype)) ||
      (c->row->can_run && !c->row->can_run())) {
    skipped++;
    return;
  }
  WF_SCOPE;
  size_t mark = memory_mark();
  double start = seconds();
  int64_t fallbacks = count_fallbacks();
  seed_random(settings.seed, description);
  has_failed = false;
  switch (c->check) {
  case VALUES: check_values(c); break;
  case REFUSAL: check_refusal(c); break;
  case VMAP: check_vmap(c); break;
  case VJP:
  case JVP:
  case SECOND_ORDER: check_gradient(c); break;
  case OWN_TEST: c->row->test(); break;
  }
  free_since(mark);
  if (count_fallbacks() > fallbacks) note("on the CPU, in part: %s", description);
  *(has_failed ? &failed : &passed) += 1;
  if (settings.is_verbose) printf("%9.2f ms %s\n", 1e3 * (seconds() - start), description);
}

static void visit(test_case c) {
  uint64_t state = random_state();  // a filter must not change which cases are derived
  describe(&c);
  if (is_selected(&c)) {
    if (settings.lists_cases)
      puts(description);
    else
      run_case(&c);
  }
  set_random_state(state);
}

static bool parse_number(const char *text, char ending, uint64_t *value) {
  char *end;
  if (!text || *text < '0' || *text > '9') return false;
  *value = strtoull(text, &end, 10);
  return *end == ending;
}

static bool parse_shard(const char *text) {
  return parse_number(text, '/', &settings.shard) &&
         parse_number(strchr(text, '/') + 1, '\0', &settings.shard_count) &&
         settings.shard < settings.shard_count;
}

static bool parse_arguments(char **argument) {
  settings.filters = argument;
  for (; *argument; argument++) {
    if (strcmp(*argument, "--list") == 0)
      settings.lists_cases = true;
    else if (strcmp(*argument, "--ops") == 0)
      settings.lists_ops = true;
    else if (strcmp(*argument, "--quick") == 0)
      settings.is_quick = true;
    else if (strcmp(*argument, "--glance") == 0)
      settings.is_glance = settings.is_quick = true;
    else if (strcmp(*argument, "--all") == 0)
      settings.runs_all = true;
    else if (strcmp(*argument, "--verbose") == 0)
      settings.is_verbose = true;
    else if (strcmp(*argument, "--seed") == 0) {
      if (!parse_number(*++argument, '\0', &settings.seed)) return false;
    } else if (strcmp(*argument, "--shard") == 0) {
      if (!parse_shard(*++argument)) return false;
    } else if (**argument == '-')
      return false;
    else
      settings.filters[settings.filter_count++] = *argument;
  }
  return true;
}

// Whether the device and the instruction set that were asked for are the ones in use.
static bool announce_device(void) {
  wf_device device = wf_default_stream().device;
  const char *name = device.kind ? wf_device_description(device) : NULL, *isa = getenv("WEFT_ISA");
  if (!name) {
    printf("no device: %s\n", wf_last_error());
    return false;
  }
  if (device.kind == WF_CPU && isa && *isa && !strstr(name, isa)) {
    printf("no %s on this %s\n", isa, name);
    return false;
  }
  printf("%s, seed %" PRIu64 "\n", name, settings.seed);
  return true;
}

static int by_name(const void *a, const void *b) {
  return strcmp((*(const row *const *)a)->name, (*(const row *const *)b)->name);
}

static void list_ops(void) {
  for (int i = 0; i < row_count; i++) {
    const row *r = table[i];
    printf("%.*s %s\n", (int)strcspn(r->name, "/"), r->name, r->covers ? r->covers : "");
  }
}

static void run_table(void) {
  // On a GPU each new kernel has to be compiled, so fewer combinations run there.
  bool compiles = wf_default_stream().device.kind > WF_CPU && !settings.runs_all;
  breadth extent = settings.is_quick ? (compiles ? SAMPLE : COVER) : (compiles ? COVER : CROSS);
  if (settings.is_glance) extent = GLANCE;
  for (int i = 0; i < row_count; i++) {
    seed_random(settings.seed, table[i]->name);
    if (derive_cases(table[i], extent, settings.is_quick, visit)) continue;
    printf("FAIL %s: it needs dtypes and readable forms, one of them small\n", table[i]->name);
    failed++;
  }
}

int main(int argc, char **argv) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  if (argc < 1 || !parse_arguments(argv + 1)) {
    fputs(USAGE, stderr);
    return EXIT_USAGE;
  }
  qsort(table, row_count, sizeof(const row *), by_name);
  if (settings.lists_ops) {
    list_ops();
    return EXIT_SUCCESS;
  }
  if (!settings.lists_cases && !announce_device()) return EXIT_ABSENT;
  watch_for_crashes();
  run_table();
  if (settings.lists_cases) return failed ? EXIT_FAILURE : EXIT_SUCCESS;
  bool ran_nothing = passed + failed + skipped == 0 && settings.shard_count == 1;
  if (ran_nothing) puts("no case matches");
  printf("%d passed, %d failed, %d skipped\n", passed, failed, skipped);
  return failed || ran_nothing ? EXIT_FAILURE : EXIT_SUCCESS;
}
