// The thread pool.
//
// One job runs at a time. Its indices are dealt out in equal shares, so that a thread meets the
// same data in one job after another; a thread that has finished its share takes from the others.
// The caller waits only for workers that have joined, so one that is asleep or has no processor
// delays nobody.
#include "base/pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <time.h>

#include "base/processors.h"
#include "base/util.h"

enum { STACK_BYTES = 8 << 20, SPIN_NANOSECONDS = 300000, POLLS_BETWEEN_CLOCKS = 256 };

// The door holds how many workers are inside the job, and above that whether more may enter.
enum { INSIDE = 0xffff, OPEN = 0x10000 };

// The notice holds how many shares the latest job has, and above that its number.
enum { SHARES = 0xffff, NEXT_JOB = 0x10000 };

typedef struct share {
  _Alignas(128) _Atomic int64_t next;
  int64_t end;
} share;

static struct {
  // Idle workers watch a line of its own, so that those who pass the door do not disturb them.
  _Alignas(128) _Atomic uint64_t notice;

  // The job changes only while the door is shut, and after all who found it open have left.
  _Alignas(128) _Atomic uint64_t door;
  wf_task task;
  void *context;
  int share_count;
  share shares[WF_MAX_THREADS];

  _Alignas(128) atomic_bool busy;  // its holder owns the job and `worker_count`
  int worker_count;
  atomic_int numbered_workers, sleeping_workers;
  atomic_bool caller_sleeps;
  pthread_mutex_t mutex;
  pthread_cond_t job_opened, job_emptied;
} pool;

static pthread_once_t once = PTHREAD_ONCE_INIT;
static int thread_count;
static bool may_start_workers;

// Also runs in a child of fork, where no worker exists and any lock may be held.
static void reset(void) {
  pool.door = pool.notice = 0;
  pool.busy = pool.caller_sleeps = false;
  pool.numbered_workers = pool.sleeping_workers = pool.worker_count = 0;
  pthread_mutex_init(&pool.mutex, NULL);
  pthread_cond_init(&pool.job_opened, NULL);
  pthread_cond_init(&pool.job_emptied, NULL);
  may_start_workers = true;
}

static void initialise(void) {
  int requested = wf_requested_threads();
  thread_count = requested > 0 ? requested : (int)wf_min64(wf_usable_processors(), WF_MAX_THREADS);
  reset();
  if (pthread_atfork(NULL, NULL, reset) != 0) may_start_workers = false;
}

int wf_thread_count(void) {
  pthread_once(&once, initialise);
  return thread_count;
}

static void relax(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("isb");
#endif
}

static int64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

typedef bool (*pool_test)(uint64_t last_notice);

static bool has_new_job(uint64_t last_notice) { return pool.notice != last_notice; }

static bool is_empty(uint64_t last_notice) {
  (void)last_notice;
  return (pool.door & INSIDE) == 0;
}

// False if it is time to sleep instead. A polite thread lets any other have its processor.
static bool spin_until(pool_test test, uint64_t last_notice, bool polite) {
  for (int64_t deadline = 0;;) {
    for (int poll = 0; poll < POLLS_BETWEEN_CLOCKS; poll++) {
      if (test(last_notice)) return true;
      relax();
    }
    if (deadline == 0) deadline = now() + SPIN_NANOSECONDS;
    if (polite) sched_yield();
    if (now() > deadline) return false;
  }
}

// A sleeper announces itself before its last look at the pool, and a waker changes the pool before
// it looks for sleepers, so one always sees the other.
static void sleep_until(pool_test test, uint64_t last_notice, pthread_cond_t *condition) {
  pthread_mutex_lock(&pool.mutex);
  while (!test(last_notice)) pthread_cond_wait(condition, &pool.mutex);
  pthread_mutex_unlock(&pool.mutex);
}

static void wake(pthread_cond_t *condition) {
  pthread_mutex_lock(&pool.mutex);
  pthread_mutex_unlock(&pool.mutex);
  pthread_cond_broadcast(condition);
}

static void do_tasks(int thread) {
  for (int i = 0; i < pool.share_count; i++) {
    share *from = &pool.shares[(thread + i) % pool.share_count];
    while (atomic_load_explicit(&from->next, memory_order_relaxed) < from->end) {
      int64_t index = atomic_fetch_add_explicit(&from->next, 1, memory_order_relaxed);
      if (index < from->end) pool.task(pool.context, index, thread);
    }
  }
}

static void *work(void *unused) {
  int thread = ++pool.numbered_workers;
  for (uint64_t notice = 0;;) {
    if (!spin_until(has_new_job, notice, true)) {
      pool.sleeping_workers++;
      sleep_until(has_new_job, notice, &pool.job_opened);
      pool.sleeping_workers--;
    }
    notice = pool.notice;
    if (thread >= (int)(notice & SHARES)) continue;
    // Stepping in and then looking never has to be retried, however many come at once.
    if (pool.door++ & OPEN) do_tasks(thread);
    if ((--pool.door & INSIDE) == 0 && pool.caller_sleeps) wake(&pool.job_emptied);
  }
  return unused;
}

// Starts as many as the system allows. They leave the program's signals to its own threads.
static void start_workers(void) {
  may_start_workers = false;
  pthread_attr_t attributes;
  if (pthread_attr_init(&attributes) != 0) return;
  pthread_attr_setstacksize(&attributes, STACK_BYTES);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  sigset_t blocked, before;
  sigfillset(&blocked);
  const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
  for (size_t i = 0; i < WF_COUNT_OF(faults); i++) sigdelset(&blocked, faults[i]);
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  pthread_t worker;
  while (pool.worker_count < thread_count - 1 &&
         pthread_create(&worker, &attributes, work, NULL) == 0) {
    pool.worker_count++;
  }
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  pthread_attr_destroy(&attributes);
}

static void open_job(int64_t count, wf_task task, void *context) {
  pool.task = task;
  pool.context = context;
  pool.share_count = (int)wf_min64(count, pool.worker_count + 1);
  int64_t each = count / pool.share_count, extra = count % pool.share_count, start = 0;
  for (int i = 0; i < pool.share_count; i++) {
    atomic_store_explicit(&pool.shares[i].next, start, memory_order_relaxed);
    start += each + (i < extra);
    pool.shares[i].end = start;
  }
  pool.door += OPEN;
  pool.notice = (pool.notice & ~(uint64_t)SHARES) + NEXT_JOB + (uint64_t)pool.share_count;
  if (pool.sleeping_workers > 0) wake(&pool.job_opened);
}

static void close_job(void) {
  pool.door -= OPEN;
  if (spin_until(is_empty, 0, false)) return;
  pool.caller_sleeps = true;
  sleep_until(is_empty, 0, &pool.job_emptied);
  pool.caller_sleeps = false;
}

void wf_parallel_for(int64_t count, wf_task task, void *context) {
  if (count <= 1 || wf_thread_count() == 1 || atomic_exchange(&pool.busy, true)) {
    for (int64_t index = 0; index < count; index++) task(context, index, 0);
    return;
  }
  if (may_start_workers) start_workers();
  open_job(count, task, context);
  do_tasks(0);
  close_job();
  atomic_store_explicit(&pool.busy, false, memory_order_release);
}
