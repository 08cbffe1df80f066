// Loads, starts and ends Open MPI.
#include "distributed/mpi.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>

#include "base/library.h"
#include "base/util.h"
#include "core/once.h"

wf_mpi_api wf_mpi;

static wf_status load(void) {
#define SYMBOL(member, symbol, ...) {#symbol, offsetof(wf_mpi_api, member)},
  static const wf_symbol symbols[] = {WF_MPI_FUNCTIONS(SYMBOL) WF_MPI_HANDLES(SYMBOL)};
  const wf_library library = {
      .title = "Open MPI",
      .remedy = "install openmpi-bin, or put the folder of mpirun's libraries on LD_LIBRARY_PATH",
      .files = (const char *const[]){"libmpi.so.40", "libmpi.40.dylib", NULL},
      .symbols = symbols,
      .symbol_count = WF_COUNT_OF(symbols),
      .has_plugins = true};
  return wf_library_load(&library, &wf_mpi);
}

wf_status wf_mpi_load(void) {
  static wf_once once = WF_ONCE_INIT;
  return wf_run_once(&once, load);
}

// Starting waits for all the processes, and Open MPI misses one that has already exited with 0. So
// a thread of its own does that, and may be left waiting. MPI wants the same thread to end it.
enum { DEFAULT_JOIN_SECONDS = 300, MOST_JOIN_SECONDS = 1000000 };

static struct {
  pthread_mutex_t mutex;
  pthread_cond_t changed;
  pthread_t thread;
  enum { IDLE, STARTING, STARTED, FINISHING } phase;
  int code;
} keeper = {.mutex = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

static void *keep_mpi(void *unused) {
  int code = wf_mpi.start(NULL, NULL, WF_MPI_THREAD_SERIALIZED, &(int){0});
  pthread_mutex_lock(&keeper.mutex);
  keeper.code = code;
  keeper.phase = STARTED;
  pthread_cond_broadcast(&keeper.changed);
  while (keeper.phase != FINISHING) pthread_cond_wait(&keeper.changed, &keeper.mutex);
  pthread_mutex_unlock(&keeper.mutex);
  wf_mpi.finish();
  return unused;
}

// The caller holds the keeper's mutex.
static wf_status start_within(long seconds) {
  int has_started = 0;
  if (keeper.phase == IDLE) {
    if (wf_mpi_has_finished()) return wf_fail(WF_DEVICE_ERROR, "the program has ended MPI");
    if (!wf_mpi.has_started(&has_started) && has_started) return WF_OK;
    if (pthread_create(&keeper.thread, NULL, keep_mpi, NULL))
      return wf_fail(WF_MEMORY_ERROR, "cannot start a thread for MPI");
    keeper.phase = STARTING;
  }
  struct timespec deadline;
  clock_gettime(CLOCK_REALTIME, &deadline);
  deadline.tv_sec += seconds;
  while (keeper.phase == STARTING) {
    if (pthread_cond_timedwait(&keeper.changed, &keeper.mutex, &deadline)) break;
  }
  if (keeper.phase != STARTING) return wf_mpi_check(keeper.code, "start MPI");
  return wf_fail(WF_DEVICE_ERROR,
                 "not every process has joined within %ld seconds; one may have ended, or else "
                 "raise WEFT_JOIN_SECONDS",
                 seconds);
}

// MPI may give less than it is asked for, and plain MPI_Init asks for a single thread.
static wf_status check_thread_level(void) {
  int level = 0;
  if (wf_mpi_check(wf_mpi.thread_level(&level), "ask MPI about threads")) return wf_last_status();
  if (level >= WF_MPI_THREAD_SERIALIZED) return WF_OK;
  return wf_fail(WF_DEVICE_ERROR,
                 "MPI was started for one thread, and Weft calls it from several: start it with "
                 "MPI_Init_thread and MPI_THREAD_SERIALIZED, or leave that to Weft");
}

wf_status wf_mpi_start(void) {
  const char *text = getenv("WEFT_JOIN_SECONDS");
  char *rest = "";
  long seconds = text && *text ? strtol(text, &rest, 10) : DEFAULT_JOIN_SECONDS;
  if (*rest || seconds < 1 || seconds > MOST_JOIN_SECONDS) {
    return wf_fail(WF_VALUE_ERROR, "WEFT_JOIN_SECONDS is \"%s\"; it must be a number from 1 to %d",
                   text, MOST_JOIN_SECONDS);
  }
  if (wf_mpi_load()) return wf_last_status();
  pthread_mutex_lock(&keeper.mutex);
  wf_status status = start_within(seconds);
  pthread_mutex_unlock(&keeper.mutex);
  return status ? status : check_thread_level();
}

void wf_mpi_finish(void) {
  pthread_mutex_lock(&keeper.mutex);
  bool is_ours = keeper.phase == STARTED;
  if (is_ours) keeper.phase = FINISHING;
  pthread_cond_broadcast(&keeper.changed);
  pthread_mutex_unlock(&keeper.mutex);
  if (is_ours) pthread_join(keeper.thread, NULL);
}

bool wf_mpi_has_finished(void) {
  int has_finished = 0;
  return wf_mpi.has_finished(&has_finished) || has_finished;
}

wf_status wf_mpi_check(int code, const char *action) {
  if (!code) return WF_OK;
  char cause[WF_MPI_MAX_ERROR_STRING] = "";
  wf_mpi.describe(code, cause, &(int){0});
  return wf_fail(WF_DEVICE_ERROR, "cannot %s: %s (MPI error %d)", action, cause, code);
}
