// The thread pool, with more threads than a small machine has processors.
#include "base/pool.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/launcher.h"
#include "base/processors.h"
#include "unit/testing.h"

enum { THREADS = 4, MOST_TASKS = 1000 };

// Plain fields, so that ThreadSanitizer checks the ordering that the pool promises.
typedef struct tally {
  int runs[MOST_TASKS];
  int runs_by_thread[THREADS];
} tally;

static void count_run(void *context, int64_t index, int thread) {
  tally *counts = context;
  counts->runs[index]++;
  counts->runs_by_thread[thread]++;
}

static bool runs_each_once(int count) {
  tally counts = {0};
  wf_parallel_for(count, count_run, &counts);
  int total = 0;
  for (int i = 0; i < THREADS; i++) total += counts.runs_by_thread[i];
  for (int i = 0; i < MOST_TASKS; i++) {
    if (counts.runs[i] != (i < count)) return false;
  }
  return total == count;
}

static void pause_for(long milliseconds) {
  nanosleep(&(struct timespec){.tv_nsec = milliseconds * 1000000}, NULL);
}

// No task ends until all have begun, or ten seconds have passed.
static void meet(void *context, int64_t index, int thread) {
  (void)index;
  atomic_int *present = context, all = (1 << THREADS) - 1;
  *present |= 1 << thread;
  for (int waited = 0; *present != all && waited < 10000; waited++) pause_for(1);
  if (thread != 0) pause_for(5);  // long enough for the caller to fall asleep
}

static bool all_threads_take_part(void) {
  atomic_int present = 0;
  wf_parallel_for(THREADS, meet, &present);
  return present == (1 << THREADS) - 1;
}

TEST(every_index_runs_once) {
  assert_int_equal(wf_thread_count(), THREADS);
  for (int count = 0; count <= MOST_TASKS; count++) assert_true(runs_each_once(count));
}

TEST(idle_workers_sleep_and_wake) {
  assert_true(all_threads_take_part());
  pause_for(50);
  clock_t before = clock();
  pause_for(200);
  assert_true(clock() - before < CLOCKS_PER_SEC / 20);
  assert_true(all_threads_take_part());
}

static void run_inner_loop(void *failures, int64_t index, int thread) {
  (void)thread;
  if (!runs_each_once((int)index)) ++*(atomic_int *)failures;
}

TEST(a_task_may_run_a_loop) {
  atomic_int failures = 0;
  wf_parallel_for(100, run_inner_loop, &failures);
  assert_int_equal(failures, 0);
}

static void *run_many_loops(void *failures) {
  for (int count = 0; count < MOST_TASKS; count++) run_inner_loop(failures, count, 0);
  return NULL;
}

TEST(many_threads_may_call_at_once) {
  atomic_int failures = 0;
  pthread_t callers[8];
  for (int i = 0; i < 8; i++) {
    assert_int_equal(pthread_create(&callers[i], NULL, run_many_loops, &failures), 0);
  }
  for (int i = 0; i < 8; i++) pthread_join(callers[i], NULL);
  assert_int_equal(failures, 0);
}

TEST(a_child_forked_during_a_job_gets_its_own_workers) {
#if defined(__SANITIZE_THREAD__)
  skip();  // ThreadSanitizer lets no child of a threaded process start threads
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
  skip();
#endif
#endif
  assert_true(all_threads_take_part());
  atomic_int failures = 0;
  pthread_t caller;
  assert_int_equal(pthread_create(&caller, NULL, run_many_loops, &failures), 0);
  for (int i = 0; i < 5; i++) {
    pid_t child = fork();
    if (child == 0) _exit(!(runs_each_once(MOST_TASKS) && all_threads_take_part()));
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
  }
  pthread_join(caller, NULL);
  assert_int_equal(failures, 0);
}

TEST(a_process_knows_its_place_under_mpirun_and_under_srun) {
  setenv("SLURM_LOCALID", "2", 1);
  assert_int_equal(wf_local_process_rank(), 0);
  setenv("PMIX_RANK", "6", 1);
  assert_int_equal(wf_local_process_rank(), 2);
  setenv("OMPI_COMM_WORLD_LOCAL_RANK", "1", 1);
  assert_int_equal(wf_local_process_rank(), 1);
  unsetenv("SLURM_LOCALID");
  unsetenv("PMIX_RANK");
  unsetenv("OMPI_COMM_WORLD_LOCAL_RANK");
}

TEST(a_process_knows_how_many_share_its_machine) {
  static const struct {
    const char *counts, *machine;
    int wanted;
  } rows[] = {{"4", "0", 4},       {"4(x2),3", "1", 4},    {"4(x2),3", "2", 3},
              {"4(x2),3", "3", 1}, {"2,16(x12)", "9", 16}, {"-2(x", "0", 1}};
  setenv("PMIX_RANK", "6", 1);
  for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
    setenv("SLURM_STEP_TASKS_PER_NODE", rows[i].counts, 1);
    setenv("SLURM_NODEID", rows[i].machine, 1);
    assert_int_equal(wf_local_process_count(), rows[i].wanted);
  }
  setenv("SLURM_STEP_TASKS_PER_NODE", "4", 1);
  setenv("OMPI_COMM_WORLD_LOCAL_SIZE", "2", 1);
  assert_int_equal(wf_local_process_count(), 2);
  unsetenv("OMPI_COMM_WORLD_LOCAL_SIZE");
  unsetenv("PMIX_RANK");
  assert_int_equal(wf_local_process_count(), 1);
  unsetenv("SLURM_STEP_TASKS_PER_NODE");
  unsetenv("SLURM_NODEID");
}

TEST(the_affinity_limits_the_processors) {
#ifdef __linux__
  cpu_set_t before, one;
  assert_int_equal(sched_getaffinity(0, sizeof before, &before), 0);
  assert_in_range(wf_usable_processors(), 1, CPU_COUNT(&before));
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
  assert_int_equal(wf_usable_processors(), 1);
  assert_int_equal(sched_setaffinity(0, sizeof before, &before), 0);
#else
  skip();
#endif
}

int main(void) {
  setenv("WEFT_THREADS", "4", 1);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_index_runs_once),
      cmocka_unit_test(idle_workers_sleep_and_wake),
      cmocka_unit_test(a_task_may_run_a_loop),
      cmocka_unit_test(many_threads_may_call_at_once),
      cmocka_unit_test(a_child_forked_during_a_job_gets_its_own_workers),
      cmocka_unit_test(a_process_knows_how_many_share_its_machine),
      cmocka_unit_test(a_process_knows_its_place_under_mpirun_and_under_srun),
      cmocka_unit_test(the_affinity_limits_the_processors),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
