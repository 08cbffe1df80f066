// Checkpoints resume a run bit for bit, and refuse what does not fit.
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "unit/scratch.h"
#include "unit/training_run.h"

static run new_run(uint64_t seed) {
  run r;
  assert_ok(start_run(&r, seed));
  return r;
}

static void expect_same_parameters(run a, run b) {
  assert_int_equal(wf_params_count(a.params), wf_params_count(b.params));
  for (size_t i = 0; i < wf_params_count(a.params); i++) {
    const char *name = wf_params_name(a.params, i);
    expect_same(wf_params_get(b.params, name), wf_params_get(a.params, name));
  }
}

TEST(a_run_resumes_from_any_step_with_the_same_bits) {
  run unbroken = new_run(1);
  assert_ok(run_until(unbroken, 9));
  for (int stop = 0; stop < 8; stop++) {
    run first = new_run(1);
    assert_ok(run_until(first, stop) || wf_save_checkpoint("run", first.params, PARTS_OF(first)));
    // The second has other seeds, once there are parameters to load, and may have run already.
    run second = new_run(stop ? 2 : 1);
    assert_ok(run_until(second, stop % 3));
    assert_ok(wf_load_checkpoint("run", second.params, PARTS_OF(second)) || run_until(second, 9));
    expect_same_parameters(unbroken, second);
    end_run(first);
    end_run(second);
  }
  end_run(unbroken);
}

TEST(the_callers_own_state_comes_back) {
  run r = new_run(1);
  wf_dict *extra = wf_dict_new();
  assert_ok(wf_dict_set(extra, "parameters/best", FLOATS(0.25)));
  assert_ok(wf_dict_set_metadata(extra, "weft.checkpoint", "100%s \"é\""));
  assert_ok(wf_save_checkpoint("run", r.params, .extra = extra));
  assert_ok(wf_dict_set(extra, "stale", FLOATS(1)));
  assert_ok(wf_load_checkpoint("run", r.params, .extra = extra));
  assert_int_equal(wf_dict_count(extra), 1);
  assert_values(wf_dict_get(extra, "parameters/best"), 0.25);
  assert_string_equal(wf_dict_get_metadata(extra, "weft.checkpoint"), "100%s \"é\"");
  wf_dict_free(extra);
  end_run(r);
}

TEST(a_partial_checkpoint_leaves_out_what_is_frozen) {
  run r = new_run(1);
  wf_params *loaded = wf_params_new();
  assert_ok(wf_params_freeze(r.params, "hidden") || run_until(r, 2));
  assert_ok(wf_save_checkpoint("run", r.params, .partial = true) ||
            wf_load_checkpoint("run", loaded));
  assert_true(wf_params_has(loaded, "out.weight") && wf_params_has(loaded, "hidden.mean"));
  assert_false(wf_params_has(loaded, "hidden.weight"));
  assert_fails(wf_load_checkpoint("run", r.params), WF_VALUE_ERROR, "no 'hidden.weight'");
  assert_ok(wf_load_checkpoint("run", r.params, .partial = true));
  wf_params_free(loaded);
  end_run(r);
}

TEST(a_file_that_does_not_fit_changes_nothing) {
  run saved = new_run(1), r = new_run(2);
  assert_ok(run_until(saved, 3) || wf_save_checkpoint("run", saved.params, PARTS_OF(saved)));
  wf_optimizer *sgd = wf_sgd(1);
  wf_batches *other = wf_batches_new(WF_ARRAYS(INTS(1, 2, 3)), 2);
  assert_fails(wf_load_checkpoint("run", r.params, .optimizer = sgd), WF_VALUE_ERROR,
               "'adamw adafactor', not 'sgd'");
  assert_fails(wf_load_checkpoint("run", r.params, .optimizer = r.optimizer, .batches = other),
               WF_VALUE_ERROR, "2 from 7 examples, not of 2 from 3");
  assert_fails(wf_params_load(r.params, "run"), WF_VALUE_ERROR, "wf_load_checkpoint");
  assert_ok(wf_params_save(saved.params, "weights") || wf_save_checkpoint("bare", saved.params));
  assert_fails(wf_load_checkpoint("weights", r.params), WF_IO_ERROR, "no checkpoint");
  assert_fails(wf_load_checkpoint("bare", r.params, PARTS_OF(r)), WF_IO_ERROR, "no optimizer");

  wf_dict *file = wf_load_safetensors("run");
  assert_ok(wf_dict_set(file, "run/waiting", FLOATS(1)) || wf_save_safetensors("run", file));
  assert_fails(wf_load_checkpoint("run", r.params, PARTS_OF(r)), WF_IO_ERROR, "is damaged");
  assert_ok(wf_dict_set_metadata(file, "weft.checkpoint", "2") || wf_save_safetensors("run", file));
  assert_fails(wf_load_checkpoint("run", r.params), WF_UNSUPPORTED_ERROR, "version 2");

  assert_int_equal(wf_params_count(r.params), 0);
  assert_values(wf_optimizer_steps(r.optimizer), 0);
  wf_dict_free(file);
  wf_batches_free(other);
  wf_optimizer_free(sgd);
  end_run(saved);
  end_run(r);
}

// The file is of seed 1 after three batches, and so half way through an accumulation.
TEST(a_file_of_version_1_still_resumes) {
  run unbroken = new_run(1), resumed;
  assert_ok(run_until(unbroken, 6));
  resumed = new_run(2);
  assert_ok(wf_load_checkpoint(WEFT_TEST_DATA "/checkpoint_1.safetensors", resumed.params,
                               PARTS_OF(resumed)));
  assert_int_equal(wf_batches_position(resumed.batches), 3);
  assert_ok(run_until(resumed, 6));
  for (size_t i = 0; i < wf_params_count(unbroken.params); i++) {
    const char *name = wf_params_name(unbroken.params, i);
    assert_true(wf_are_close(wf_params_get(resumed.params, name),
                             wf_params_get(unbroken.params, name), .atol = WF_FLOAT(0.01)));
  }
  end_run(unbroken);
  end_run(resumed);
}

static wf_status die_while_writing(void) {
  struct rlimit limit = {100, 100}, no_core = {0, 0};
  signal(SIGXFSZ, SIG_DFL);
  setrlimit(RLIMIT_CORE, &no_core);
  setrlimit(RLIMIT_FSIZE, &limit);
  wf_params *empty = wf_params_new();
  wf_dict *extra = wf_dict_new();
  wf_dict_set_metadata(extra, "note",
                       "long enough for the file to pass the limit, which kills the process");
  return wf_save_checkpoint("killed/run", empty, .extra = extra);
}

TEST(a_process_that_dies_while_saving_leaves_only_the_old_file) {
  run r = new_run(1);
  assert_int_equal(mkdir("killed", 0700), 0);
  assert_ok(run_until(r, 1) || wf_save_checkpoint("killed/run", r.params, PARTS_OF(r)));
  int ending = 0;
  pid_t child = fork();
  if (child == 0) _exit((int)die_while_writing());
  assert_int_equal(waitpid(child, &ending, 0), child);
  assert_true(WIFSIGNALED(ending) && WTERMSIG(ending) == SIGXFSZ);
  assert_ok(wf_load_checkpoint("killed/run", r.params, PARTS_OF(r)));
  end_run(r);

  int unnamed = open("killed", O_TMPFILE | O_WRONLY, 0600);
  if (unnamed < 0) skip();  // on this file system, a temporary file is left
  assert_int_equal(close(unnamed) || unlink("killed/run") || rmdir("killed"), 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_run_resumes_from_any_step_with_the_same_bits),
      cmocka_unit_test(the_callers_own_state_comes_back),
      cmocka_unit_test(a_partial_checkpoint_leaves_out_what_is_frozen),
      cmocka_unit_test(a_file_that_does_not_fit_changes_nothing),
      cmocka_unit_test(a_file_of_version_1_still_resumes),
      cmocka_unit_test(a_process_that_dies_while_saving_leaves_only_the_old_file),
  };
  return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
