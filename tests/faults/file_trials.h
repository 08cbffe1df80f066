// Running work on the files of the current folder again and again, with each of its file calls or
// allocations failing in turn. Each run starts from the same files.
//
// A run must give an error that names the cause, or do what it does with no fault. It must leak no
// memory, descriptor or mapping, leave no file that is not whole, and succeed when it is run again.
#pragma once

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "faults/file_calls.h"
#include "faults/tree.h"
#include "faults/trials.h"

// What work does to files if it meets a fault. It fails the trial if the files are not so.
typedef void (*file_promise)(wf_status status);

typedef struct file_trial {
  wf_status (*work)(void);
  file_promise promise;
  tree before, after;  // a run with no fault

  file_fault fault;
  int64_t call;        // which meets the fault
  const char *failed;  // its name, if it was reached
  char title[64], message[1024];
} file_trial;

static file_trial current;

static inline wf_status work_with_fault(void) {
  fail_file_call(current.call, current.fault);
  wf_status status = current.work();
  current.failed = stop_failing_file_calls();
  snprintf(current.message, sizeof current.message, "%s", status ? wf_last_error() : "no error");
  return status;
}

#define fail_trial(format, ...) \
  fail_msg("%s (%s): " format, current.title, current.message, ##__VA_ARGS__)

// Checks that each file is as in one of two trees.
static inline void expect_files(const tree *one, const tree *other) {
  tree now = copy_tree();
  const char *stray = stray_path(&now, one, other);
  if (stray) fail_trial("%s is not as it should be", stray);
  free_tree(&now);
}

// An error leaves all files as they were.
static inline void all_or_nothing(wf_status status) {
  const tree *wanted = status ? &current.before : &current.after;
  expect_files(wanted, wanted);
}

// Each file is as it was, or as it would have become, and there is no error.
static inline void only_a_cache(wf_status status) {
  if (status) fail_trial("a cache gave an error");
  expect_files(&current.before, &current.after);
}

static inline void expect_success(void) {
  current.call = INT64_MAX;
  if (attempt(work_with_fault, INT64_MAX).status) fail_trial("it fails with no fault");
}

static inline trial attempt_on_files(int64_t allocation, int64_t call) {
  int64_t blocks = live_blocks(), files = open_files();
  current.call = call;
  trial run = attempt(work_with_fault, allocation);
  snprintf(current.title, sizeof current.title, "%s %lld, fault %d",
           current.failed ? current.failed : "allocation",
           (long long)(current.failed ? call : allocation), (int)current.fault);
  if (!returns_to(blocks)) fail_trial("a leak");
  if (open_files() != files) fail_trial("a file is still open or mapped");
  return run;
}

static inline void check_and_restore_files(wf_status status) {
  current.promise(status);
  tree now = copy_tree();
  bool is_done = !status && !stray_path(&now, &current.after, &current.after);
  free_tree(&now);
  if (!is_done) {
    expect_success();
    current.promise(WF_OK);
    if (current.promise == only_a_cache) expect_files(&current.after, &current.after);
  }
  restore_tree(&current.before);
}

// A question about a path that fails only once shows as whatever the next call on it finds.
static inline void check_error(wf_status status) {
  if (current.fault == INTERRUPTED || current.fault == CUT_SHORT) fail_trial("it gave up");
  if (status != WF_IO_ERROR) fail_trial("kind %d", status);
  bool is_question = !strcmp(current.failed, "stat") || !strcmp(current.failed, "lstat") ||
                     !strcmp(current.failed, "access");
  if (is_question && current.fault == CALL_FAILS) return;
  if (!strstr(current.message, strerror(error_of(current.fault)))) fail_trial("the cause is lost");
}

static inline void begin_trials(wf_status (*work)(void), file_promise promise) {
  current = (file_trial){work, promise, copy_tree(), .title = "the first run"};
  expect_success();
  current.after = copy_tree();
  restore_tree(&current.before);
}

// Leaves the files as a run with no fault does.
static inline void end_trials(void) {
  restore_tree(&current.after);
  free_tree(&current.before);
  free_tree(&current.after);
}

static inline int give_each_call(file_fault fault) {
  current.fault = fault;
  for (int call = 0;; call++) {
    wf_status status = attempt_on_files(INT64_MAX, call).status;
    bool reached = current.failed;
    if (status && !reached) fail_trial("it fails with no fault");
    if (status) check_error(status);
    check_and_restore_files(status);
    if (!reached) return call;
  }
}

// Returns how many runs met a fault. Work that writes is tried on both kinds of file system.
static inline int fail_each_file_call_of(wf_status (*work)(void), file_promise promise) {
  begin_trials(work, promise);
  bool writes =
      promise != only_a_cache && stray_path(&current.after, &current.before, &current.before);
  int count = 0;
  for (int refuses = writes; refuses >= 0; refuses--) {
    refuse_unnamed_files(refuses);
    for (file_fault fault = 0; fault < FILE_FAULT_COUNT; fault++) count += give_each_call(fault);
  }
  end_trials();
  return count;
}

// Returns how many runs gave a memory error.
static inline int fail_each_allocation_on_files(wf_status (*work)(void), file_promise promise) {
  begin_trials(work, promise);
  int errors = 0;
  for (trial run = {.allocation = -1, .reached = true}; run.reached;) {
    run = attempt_on_files(run.allocation + 1, INT64_MAX);
    if (run.status && (run.status != WF_MEMORY_ERROR || !run.reached))
      fail_trial("kind %d", run.status);
    errors += run.status != WF_OK;
    check_and_restore_files(run.status);
  }
  end_trials();
  return errors;
}

// Kills a process that does the work, before each call in turn. Returns how many it killed.
static inline int kill_at_each_file_call_of(wf_status (*work)(void), file_promise promise) {
  begin_trials(work, promise);
  current.fault = KILLED;
  int call = 0;
  for (;; call++) {
    current.call = call;
    snprintf(current.title, sizeof current.title, "a kill at call %d", call);
    int end;
    pid_t child = fork();
    if (child == 0) _exit((int)work_with_fault());
    assert_int_equal(waitpid(child, &end, 0), child);
    if (end == 0) break;
    if (!WIFSIGNALED(end) || WTERMSIG(end) != SIGKILL) fail_trial("it ends with status %d", end);
    check_and_restore_files(WF_IO_ERROR);
  }
  end_trials();
  return call;
}

// What work gives once it has compared its result with the right one.
static inline wf_status right_if(bool is_right) {
  return is_right ? WF_OK : wf_fail(WF_VALUE_ERROR, "the result is wrong");
}

// cmocka's set-up for a test that needs a folder of its own, within the scratch folder.
static inline int empty_the_folder(void **state) {
  (void)state;
  restore_tree(&(tree){0});
  return 0;
}

#define WITH_FILES(test) cmocka_unit_test_setup(test, empty_the_folder)
